/* Finds the main loops that a search has not timed yet. */
#include "tuner/tune/main_loops.h"

#include "tuner/tune/attempt.h"

enum { MOST_RETRIED_SLOWDOWN = 3 };

struct loop_tally {
    const struct instance *example;
    size_t untried; /* the first such candidate; SIZE_MAX for none */
    size_t passed, failed;
};

static bool has_same_loop(const struct instance *a, const struct instance *b)
{
    return a->family == b->family &&
           instance_get(a, ROLE_PIPELINE) == instance_get(b, ROLE_PIPELINE) &&
           instance_get(a, ROLE_SCHEDULER) == instance_get(b, ROLE_SCHEDULER);
}

/* Each further try costs a compilation, which a loop far behind the best is not worth. */
static bool deserves_a_try(const struct candidates *candidates, const struct loop_tally *loop)
{
    if (loop->passed || loop->failed >= MOST_FAILURES_IN_A_LOOP || loop->untried == SIZE_MAX)
        return false;
    return !loop->failed || candidates->items[loop->untried].estimate_us <=
                                MOST_RETRIED_SLOWDOWN * candidates->items[0].estimate_us;
}

static size_t tally_loops(const struct candidates *candidates,
                          const struct candidate_result *results,
                          struct loop_tally loops[MOST_MAIN_LOOPS])
{
    size_t loop_count = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        const struct instance *instance = &candidates->items[i].instance;
        size_t at = 0;
        while (at < loop_count && !has_same_loop(loops[at].example, instance))
            at++;
        if (at == MOST_MAIN_LOOPS)
            continue;
        if (at == loop_count)
            loops[loop_count++] = (struct loop_tally){instance, SIZE_MAX};
        enum candidate_state state = results ? results[i].state : UNTRIED;
        loops[at].passed += state == PASSED;
        loops[at].failed += state == FAILED;
        if (state == UNTRIED && loops[at].untried == SIZE_MAX)
            loops[at].untried = i;
    }
    return loop_count;
}

size_t main_loops_untimed(const struct candidates *candidates,
                          const struct candidate_result *results, size_t indices[MOST_MAIN_LOOPS])
{
    struct loop_tally loops[MOST_MAIN_LOOPS];
    size_t loop_count = tally_loops(candidates, results, loops), count = 0;
    for (const struct loop_tally *loop = loops; loop < loops + loop_count; loop++)
        if (deserves_a_try(candidates, loop))
            indices[count++] = loop->untried;
    return count;
}

static bool has_kernel_of(const struct candidates *candidates, const size_t *indices, size_t count,
                          size_t index)
{
    for (size_t i = 0; i < count; i++)
        if (candidates->items[indices[i]].kernel == candidates->items[index].kernel)
            return true;
    return false;
}

size_t main_loops_retries(const struct candidates *candidates,
                          const struct candidate_result *results, size_t failed,
                          size_t indices[MOST_FAILURES_IN_A_LOOP])
{
    struct loop_tally loops[MOST_MAIN_LOOPS], loop = {.untried = SIZE_MAX};
    const struct instance *instance = &candidates->items[failed].instance;
    for (size_t i = tally_loops(candidates, results, loops); i-- > 0;)
        if (has_same_loop(loops[i].example, instance))
            loop = loops[i];

    size_t count = 0;
    for (; loop.untried < candidates->count && deserves_a_try(candidates, &loop); loop.untried++) {
        if (results[loop.untried].state != UNTRIED ||
            !has_same_loop(&candidates->items[loop.untried].instance, instance) ||
            has_kernel_of(candidates, indices, count, loop.untried))
            continue;
        indices[count++] = loop.untried;
        loop.failed++;
    }
    return count;
}
