/* The supply of compiled kernels for a run on GPUs, and the threads that keep every core adding to
 * it. A free core takes what a hunt wishes for most at that moment. If none wishes for anything, it
 * takes the openings of the problems that come next. Any thread may call these. */
#pragma once

#include "tuner/tune/candidates.h"
#include "tuner/tune/tuning.h"

/* Bits, so that a filter is a mask. A kernel that does not compile is ready too. */
enum kernel_state {
    KERNEL_ABSENT = 1,
    KERNEL_COMPILING = 2,
    KERNEL_READY = 4,
};

#define MOST_WISHES 128

/* Starts compiling. Release the result with supply_close(), after a failure too. */
cktune_status supply_open(struct tuning *tuning, struct supply **out);

/* Takes NULL. Waits for the kernels that are compiling. */
void supply_close(struct supply *supply);

/* Replaces the wishes of the hunt on the run's GPU number `seat` with these candidates' kernels,
 * the most wanted first. */
void supply_wish(struct supply *supply, size_t seat, const struct candidates *candidates,
                 const size_t *indices, size_t count);

/* Looks in the cache for these candidates' kernels, once in a run for each. */
void supply_recall(struct supply *supply, const struct candidates *candidates);

/* Writes the state of each candidate's kernel. */
void supply_survey(struct supply *supply, const struct candidates *candidates, uint8_t *states);

/* What a kernel has lately taken to compile. */
double supply_compiling_s(struct supply *supply);
