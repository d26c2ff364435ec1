/* The public structs that begin with their size, so that they can grow. */
#pragma once

#include "db/status.h"

/* These functions know one size of each. One that grows must go on taking its former size. */
_Static_assert(sizeof(cktune_target) == 32 && sizeof(cktune_constraints) == 40 &&
                   sizeof(cktune_choice) == 104 && sizeof(cktune_traits) == 224 &&
                   sizeof(cktune_buffers) == 144,
               "accept the released sizes of the public structs");

/* Checks a struct that the library will fill. `bytes` is its size in this version. */
static inline cktune_status sized_check(const void *given, size_t bytes, const char *name)
{
    enum { LARGEST = 4096 };
    if (!given)
        return failure(CKTUNE_ERROR_ARGUMENT, "the %s is NULL", name);
    size_t size = *(const size_t *)given;
    if (size < bytes || size > LARGEST)
        return failure(CKTUNE_ERROR_ARGUMENT, "the size of the %s is %zu; set it to its sizeof",
                       name, size);
    return CKTUNE_OK;
}

/* Checks a struct that the library reads. One from a later header passes if it uses none of the
 * later fields. */
static inline cktune_status sized_accept(const void *given, size_t bytes, const char *name)
{
    TRY(sized_check(given, bytes, name));
    for (size_t i = bytes; i < *(const size_t *)given; i++)
        if (((const char *)given)[i])
            return failure(CKTUNE_ERROR_UNSUPPORTED, "the %s uses a field of a newer cktune", name);
    return CKTUNE_OK;
}

/* Fills a struct that sized_check() passed. It keeps its size, and later fields become zero. */
static inline void sized_write(void *out, const void *value, size_t bytes)
{
    size_t size = *(size_t *)out;
    memcpy(out, value, bytes);
    if (size > bytes)
        memset((char *)out + bytes, 0, size - bytes);
    *(size_t *)out = size;
}
