/* Turns --budget and --total-budget, or their absence, into limits for one problem. */
#include "tuner/tune/budget.h"
#include "tuner/search/search.h"
#include "tuner/tune/clock.h"

#include <math.h>

/* With no budget given: this long, but no fewer and no more candidates than these. */
#define DEFAULT_SECONDS 2.5
enum { DEFAULT_LEAST = 32, DEFAULT_MOST = 512 };

/* Of a time that is given, this much is left for the final. */
#define FINAL_SECONDS 0.3

static bool takes_default(const struct options *options)
{
    return !(options->given & (OPTION(BUDGET) | OPTION(TOTAL_BUDGET))) &&
           options->strategy != STRATEGY_EXHAUSTIVE;
}

struct spending spending_plan(const struct options *options)
{
    if (takes_default(options))
        return (struct spending){0, DEFAULT_MOST, DEFAULT_LEAST, INFINITY};
    return (struct spending){0, options->budget.count ? (size_t)options->budget.count : SIZE_MAX, 1,
                             INFINITY};
}

void spending_start_clock(struct spending *spending, struct tuning *tuning, const struct task *task)
{
    const struct options *options = tuning->options;
    double seconds = options->budget.seconds > 0 ? options->budget.seconds : INFINITY;
    if (options->total_budget.seconds > 0)
        seconds = fmin(seconds, tuning_share_s(tuning, task));
    spending->deadline_s =
        now_s() + (takes_default(options) ? DEFAULT_SECONDS : seconds - FINAL_SECONDS);
}

bool spending_allows(const struct spending *spending, double wait_s)
{
    return spending->taken < spending->most &&
           (spending->taken < spending->least || now_s() + wait_s < spending->deadline_s);
}
