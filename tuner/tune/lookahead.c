/* Walks ahead of the GPUs through the list of problems.
 *
 * A search waits for one kernel of each main loop and for the kernel for odd sizes, whatever its
 * budget. So those come first, and then the search's initial candidates.
 *
 * With `--budget 0.5s`, a problem is over before a kernel has compiled. The cores would fall behind
 * the GPU, which would then wait for them. So a problem that will soon begin gets only its first
 * few candidates, and the cores go on to a later one. */
#include "tuner/tune/lookahead.h"

#include "tuner/tune/budget.h"
#include "tuner/tune/odd_sizes.h"

enum { REQUIRED_CANDIDATES = 8 };

/* A problem will soon begin if it is less than this many times a compilation away. */
#define LEAD_COMPILATIONS 2.0

static void add(struct lookahead *lookahead, const struct instance *instance)
{
    lookahead->kernels[lookahead->count++] =
        (struct candidate){*instance, .kernel = kernel_identity(instance)};
}

static cktune_status list_kernels(struct lookahead *lookahead, struct attempt *attempt)
{
    const struct options *options = attempt->tuning->options;
    const struct candidates *candidates = &attempt->candidates;
    TRY(candidates_list(attempt->problem, attempt->tuning->target, options->settings,
                        options->setting_count, &attempt->candidates));

    size_t loops[MOST_MAIN_LOOPS];
    size_t loop_count =
        options->strategy == STRATEGY_GUIDED ? main_loops_untimed(candidates, NULL, loops) : 0;
    for (size_t i = 0; i < loop_count; i++)
        add(lookahead, &candidates->items[loops[i]].instance);

    struct instance odd;
    bool has_odd;
    TRY(odd_sizes_first(attempt, &odd, &has_odd));
    if (has_odd)
        add(lookahead, &odd);
    lookahead->required_count = lookahead->count + REQUIRED_CANDIDATES;

    struct initial_candidates initial;
    TRY(initial_candidates_choose(candidates, options, &initial));
    for (size_t i = 0; i < initial.count; i++)
        add(lookahead, &candidates->items[initial.indices[i]].instance);
    return CKTUNE_OK;
}

/* Near the end of the list no problem is far enough away, so the cores stay where they are. */
static bool should_leave(const struct lookahead *lookahead, struct tuning *tuning,
                         double compiling_s)
{
    size_t task = lookahead->next_task - 1;
    if (lookahead->next == lookahead->count || tuning_first_waiting(tuning, task) != task)
        return true;
    if (lookahead->next < lookahead->required_count)
        return false;
    size_t far_enough = tuning_first_waiting(tuning, 0) +
                        (size_t)(LEAD_COMPILATIONS * compiling_s * budget_problems_per_s(tuning));
    return task < far_enough && far_enough < tuning->task_count;
}

/* A problem with no candidates has no kernels here. Its own search will report the error. */
static bool go_to_next_task(struct lookahead *lookahead, struct tuning *tuning)
{
    size_t index = tuning_first_waiting(tuning, lookahead->next_task);
    lookahead->next_task = index + 1;
    lookahead->next = lookahead->count = 0;
    if (index == tuning->task_count)
        return false;
    struct tuning_task *task = &tuning->tasks[index];
    struct attempt attempt = {tuning, task, &task->item->problem};
    (void)list_kernels(lookahead, &attempt);
    attempt_close(&attempt);
    return true;
}

bool lookahead_next(struct lookahead *lookahead, struct tuning *tuning, double compiling_s,
                    struct candidate *out)
{
    pthread_mutex_lock(&lookahead->lock);
    bool more = true;
    while (more && should_leave(lookahead, tuning, compiling_s))
        more = go_to_next_task(lookahead, tuning);
    if (more)
        *out = lookahead->kernels[lookahead->next++];
    pthread_mutex_unlock(&lookahead->lock);
    return more;
}
