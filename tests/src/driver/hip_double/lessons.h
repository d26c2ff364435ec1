/* Where the double finds the host's form of a code object. */
#pragma once

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

static inline void lesson_path(const void *code, size_t bytes, char path[PATH_MAX])
{
    const char *folder = getenv("HIP_DOUBLE_KERNELS");
    (void)snprintf(path, PATH_MAX, "%s/%016llx.so", folder ? folder : ".",
                   (unsigned long long)XXH3_64bits(code, bytes));
}
