/* Databases of real problems and instances, with times that a test makes up, and lookups in them.
 * The target is gfx950's largest chip unless a field says otherwise. */
#pragma once

#include "src/instance/instance.h"
#include "tests/support/records.h"

struct stock {
    cktune_problem problem; /* in any form */
    struct instance instance;
    const char *architecture;
    int compute_units;
    const char *model;  /* makes it a measurement, verified on a device */
    double time_us;     /* 0 for the cost model's */
    double baseline_us; /* above 0, the problem gets a measured baseline too */
    bool runner_up, general, old, without_code;
    bool renewed; /* an estimate that is verified on a device */
    const char *failure;
    const void *code; /* NULL for its kernel's string */
    size_t code_bytes;
};

/* Adds a record to a file of the scratch folder, which is made if it is missing. */
void stock(const char *name, const struct stock *item);

/* A packed bf16 GEMM, in normal form. */
cktune_problem gemm_of(int64_t m, int64_t n, int64_t k);

struct target default_target(void);

enum need { ANY_NEEDS, NEEDS_WORKSPACE, NEEDS_NO_WORKSPACE, NEEDS_ANY_ORDER };

/* Of the candidates with this need, in the model's order, the best of kernel number `rank`. */
struct instance candidate_of(const cktune_problem *problem, enum need need, size_t rank);

struct instance general_of(const cktune_problem *problem);

/* Two tuned problems with a runner-up each, and the general kernel. */
void stock_small_database(const char *name);

struct client {
    cktune_databases *databases;
    cktune_binding *binding;
};

/* Opens that file alone. `model` may be NULL. */
struct client client_open(const char *name, int compute_units, const char *model);
void client_close(struct client *client);

/* Fails the test unless the lookup gives this match and, if it is not NULL, this instance. */
cktune_choice assert_served(const struct client *client, cktune_problem problem,
                            const cktune_constraints *constraints, cktune_match match,
                            const struct instance *instance);
