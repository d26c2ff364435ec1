/* Turns --budget and --total-budget, or their absence, into limits for one problem. */
#include "tuner/tune/budget.h"
#include "tuner/util/clock.h"

#include <math.h>

/* The default budget: search for this long, and go on until this many kernels are tried. The count
 * matters when there are few cores or the problem is large. */
#define DEFAULT_SECONDS 2.5
enum { DEFAULT_KERNELS = 20 };

/* This much of a given time is reserved for the final round. */
#define FINAL_SECONDS 0.3

/* The same three for --strategy stored. A problem is meant to take 0.3 s with its final round. */
#define STORED_SECONDS 0.21
enum { STORED_CANDIDATES = 20 };
#define STORED_FINAL_SECONDS 0.08

/* A trial that takes longer is planned for. Besides its leaders, the final round tries the kernels
 * for odd sizes and for any sizes. */
#define QUICK_TRIAL_SECONDS 0.06
enum { USUAL_FINALISTS = 6, EXTRA_KERNELS = 2 };

struct search_budget budget_start(struct tuning *tuning, const struct tuning_task *task)
{
    const struct options *options = tuning->options;
    bool given = options->given & (OPTION(BUDGET) | OPTION(TOTAL_BUDGET));
    if (!given && is_among_stored(tuning))
        return (struct search_budget){SIZE_MAX, STORED_CANDIDATES, now_s() + STORED_SECONDS,
                                      INFINITY};
    if (!given && options->strategy != STRATEGY_EXHAUSTIVE)
        return (struct search_budget){SIZE_MAX, DEFAULT_KERNELS, now_s() + DEFAULT_SECONDS,
                                      INFINITY};

    double seconds = options->budget.seconds > 0 ? options->budget.seconds : INFINITY;
    if (options->total_budget.seconds > 0)
        seconds = fmin(seconds, tuning_share_s(tuning, task));
    double final_s = is_among_stored(tuning) ? STORED_FINAL_SECONDS : FINAL_SECONDS;
    return (struct search_budget){options->budget.count ? (size_t)options->budget.count : SIZE_MAX,
                                  0, now_s() + seconds - final_s, now_s() + seconds};
}

double budget_problems_per_s(const struct tuning *tuning)
{
    double each_s = tuning->options->budget.seconds, all_s = tuning->options->total_budget.seconds;
    return fmax(each_s > 0 ? (double)tuning->workload->gpu_count / each_s : 0,
                all_s > 0 ? (double)tuning->progress.total / all_s : 0);
}

bool budget_fits_trial(const struct search_budget *budget, double trial_s, size_t tried)
{
    double trials = 1 + fmin((double)tried + 1, USUAL_FINALISTS) + EXTRA_KERNELS;
    return trial_s < QUICK_TRIAL_SECONDS || now_s() + trials * trial_s < budget->end_s;
}
