/* Released kernels that were found to give wrong results. Databases that hold them stay in use, so
 * the library passes over them. */
#pragma once

#include "db/db.h"

/* The fix raises the family's launch version, and a row names the kernels from before it. */
struct withdrawal {
    const char *architecture; /* NULL for all */
    const char *fields[4];    /* such as "pipeline=v4": the instance has each of them */
    int32_t last_launch_version;
};

/* Ended by a row with no fields. */
extern const struct withdrawal withdrawals[];

bool is_withdrawn(const struct withdrawal *rows, const char *architecture,
                  const struct db_kernel *kernel);
