/* What the search for one problem may spend. */
#pragma once

#include "tuner/tune/tuning.h"

struct search_budget {
    size_t most_candidates;
    size_t least_kernels; /* to try even if the deadline has passed */
    double deadline_s;
    double end_s; /* of the time that the user gave, with the final round; else INFINITY */
};

/* Starts the task's clock. Call it once for each task. */
struct search_budget budget_start(struct tuning *tuning, const struct tuning_task *task);

/* How fast the GPUs are to go through the list, by the times that the user gave; 0 with none. */
double budget_problems_per_s(const struct tuning *tuning);

/* Whether one more trial, and the final round after it, would end in time. `trial_s` is what one
 * takes, and `tried` their count so far. Quick trials always fit. */
bool budget_fits_trial(const struct search_budget *budget, double trial_s, size_t tried);
