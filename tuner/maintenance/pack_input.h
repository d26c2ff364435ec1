/* A database's kernels and tuned problems, and what each problem would lose with each kernel. */
#pragma once

#include "db/db.h"
#include "src/instance/instance.h"
#include "src/util/map.h"
#include "tuner/maintenance/selection.h"

/* A kernel that has its code and a verified record. */
struct pack_kernel {
    size_t index;                            /* in `choices` */
    const struct architecture *architecture; /* NULL if this version does not know the kernel */
    struct instance instance;
};

/* A problem that has a winner on a target. */
struct pack_problem {
    struct target target;
    struct db_problem stored;
    size_t kind; /* its number among the kinds of all architectures */
};

struct pack_input {
    struct db *db;
    struct map kernels; /* by id */
    struct kernel_choice
        *choices; /* one for each kernel, all kept; the general ones are required */
    struct pack_problem *problems;
    size_t problem_count;
    struct map kinds; /* their numbers */
    size_t variant_count;
};

/* Release it with pack_input_free(), after a failure too. */
cktune_status pack_input_read(struct db *db, struct pack_input *out);
void pack_input_free(struct pack_input *input);

/* Fills in each choice's `served`, with the problems and their kinds. `with_variants` adds a
 * variant for each quality that a problem's winner lacks and another record has. Call it once. */
cktune_status pack_input_add_losses(struct pack_input *input, bool with_variants);
