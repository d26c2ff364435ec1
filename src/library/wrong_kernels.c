/* Keeps the wrong kernels by a hash of their identity, which is the same in every database. */
#include "src/library/wrong_kernels.h"
#include "db/scan.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

static bool is_wrong_or_faulted(const char *cause)
{
    return strncmp(cause, WRONG_CAUSE, strlen(WRONG_CAUSE)) == 0 ||
           strncmp(cause, FAULTED_CAUSE, strlen(FAULTED_CAUSE)) == 0;
}

bool failed_as_wrong_kernel(const struct db_record *record)
{
    return record->failure && is_wrong_or_faulted(record->failure);
}

static uint64_t identity_of(const struct db_kernel *kernel)
{
    return XXH3_64bits_withSeed(kernel->instance, strlen(kernel->instance),
                                (uint64_t)kernel->build + (uint64_t)kernel->launch_version);
}

struct layer_reading {
    struct map *kernels;
    size_t layer;
};

static cktune_status add_failure(void *context, const struct db_kernel *kernel, const char *cause,
                                 bool measured)
{
    const struct layer_reading *reading = context;
    if (!is_wrong_or_faulted(cause))
        return CKTUNE_OK;
    struct wrong_kernel *wrong = map_get(reading->kernels, identity_of(kernel));
    if (wrong) {
        wrong->on_a_card |= measured;
        return CKTUNE_OK;
    }
    wrong = malloc(sizeof *wrong);
    if (!wrong)
        return out_of_memory();
    *wrong = (struct wrong_kernel){reading->layer, measured};
    cktune_status status = map_add(reading->kernels, identity_of(kernel), wrong);
    if (status != CKTUNE_OK)
        free(wrong);
    return status;
}

cktune_status wrong_kernels_read(struct map *kernels, struct db *db, size_t layer,
                                 const char *architecture)
{
    return db_failures(db, architecture, add_failure, &(struct layer_reading){kernels, layer});
}

const struct wrong_kernel *wrong_kernels_find(const struct map *kernels,
                                              const struct db_kernel *kernel)
{
    return kernels->count ? map_get(kernels, identity_of(kernel)) : NULL;
}
