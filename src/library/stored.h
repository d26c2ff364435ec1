/* Turns targets, problems and instances into what a database stores. */
#pragma once

#include "db/db.h"
#include "src/instance/instance.h"

/* The result points into `target`. Estimates are stored with no model of card. */
struct db_target stored_target(const struct target *target, cktune_basis basis);

/* Takes a problem in normal form. Release the result with stored_problem_free(). */
cktune_status stored_problem(const cktune_problem *problem, struct db_problem *out);
void stored_problem_free(struct db_problem *problem);

#define BASELINE_NOISE 1.01 /* times that differ by less than this factor count as equal */

static inline bool is_slower_than_baseline(double time_us, double baseline_us)
{
    return time_us > BASELINE_NOISE * baseline_us;
}

/* Holds the strings of one record. */
struct instance_names {
    char instance[CKTUNE_INSTANCE_BYTES];
    char kernel[CKTUNE_INSTANCE_BYTES];
};

/* Fills in what follows from an instance that solves the problem: the record's `instance`,
 * `kernel.instance`, `kernel.launch_version`, `estimate_us`, `workspace_bytes` and
 * `deterministic`. The record borrows from `names`. */
void stored_instance(const struct instance *instance, const cktune_problem *problem,
                     const struct target *target, struct instance_names *names,
                     struct db_record *record);

/* The part of that which needs no problem: the names and the launch version. */
void stored_names(const struct instance *instance, struct instance_names *names,
                  struct db_record *record);
