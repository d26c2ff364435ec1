/* What the search for one problem may spend. */
#pragma once

#include "tuner/tune/tuning.h"

struct spending {
    size_t taken; /* candidates, those that wait for their kernels too */
    size_t most;
    size_t least; /* to be made up even once the time has passed */
    double deadline_s;
};

/* The clock does not run yet. */
struct spending spending_plan(const struct options *options);

void spending_start_clock(struct spending *spending, struct tuning *tuning,
                          const struct task *task);

/* Whether there is room for a candidate that cannot be measured for `wait_s`. */
bool spending_allows(const struct spending *spending, double wait_s);
