/* Fast reads of many rows, from which a lookup builds its index. */
#pragma once

#include "db/db.h"

/* A visitor's arguments are valid during the call only. An error ends the visit. */
typedef cktune_status db_target_visitor(void *context, const struct db_target *target,
                                        int64_t target_id);

cktune_status db_targets(struct db *db, const char *architecture, db_target_visitor *visit,
                         void *context);

typedef cktune_status db_kernel_visitor(void *context, const char *architecture,
                                        const struct db_kernel *kernel);

/* Visits the kernels whose code is stored, in order of id. `architecture` may be NULL for all. */
cktune_status db_kernels(struct db *db, const char *architecture, db_kernel_visitor *visit,
                         void *context);

typedef cktune_status db_failure_visitor(void *context, const struct db_kernel *kernel,
                                         const char *cause, bool measured);

/* Visits each record of the architecture that has failed. In format 1, that reads all records. */
cktune_status db_failures(struct db *db, const char *architecture, db_failure_visitor *visit,
                          void *context);

/* The fields of a record that the index needs. */
struct db_point {
    int64_t morton_code;
    uint32_t kernel, instance; /* ids */
    float time_us, estimate_us;
    int8_t verified; /* CKTUNE_EMULATED for an old record that was verified */
    bool won, general, failed;
};

/* The records of a target and a kind, in order of Morton code, without the estimates that were
 * never verified. Do not call it inside a transaction that writes. The caller frees `*points`. */
cktune_status db_points(struct db *db, int64_t target_id, int64_t kind, struct db_point **points,
                        size_t *count);

typedef cktune_status db_instance_visitor(void *context, int64_t id, const char *text);

/* Visits the strings of the instances whose ids are from `first` to `last`. */
cktune_status db_instances(struct db *db, int64_t first, int64_t last, db_instance_visitor *visit,
                           void *context);
