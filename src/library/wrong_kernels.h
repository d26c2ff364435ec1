/* The kernels that a binding's databases record as having given a wrong result, or as having
 * faulted. Such a record needs no code, so it can speak of a kernel in another database. */
#pragma once

#include "db/db.h"
#include "src/util/map.h"

/* How the failure of such a record starts. */
#define WRONG_CAUSE "wrong"
#define FAULTED_CAUSE "faulted"

struct wrong_kernel {
    size_t first_layer; /* that records it */
    bool on_a_card;     /* and not only in the emulator */
};

bool failed_as_wrong_kernel(const struct db_record *record);

/* Adds those of one database. Call it for the layers in order. Free the map's values with free().
 */
cktune_status wrong_kernels_read(struct map *kernels, struct db *db, size_t layer,
                                 const char *architecture);

/* NULL for a kernel that is not among them. */
const struct wrong_kernel *wrong_kernels_find(const struct map *kernels,
                                              const struct db_kernel *kernel);
