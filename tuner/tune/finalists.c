/* The final: the best few candidates and the stored winner are verified and timed again, side by
 * side, since the least of many quick times is partly luck. */
#include "tuner/tune/finalists.h"

#include "tuner/timing/timing.h"
#include "tuner/tune/clock.h"
#include "tuner/tune/ledger.h"
#include "tuner/tune/sibling.h"
#include "tuner/tune/trial_log.h"

#include <math.h>

enum { LEADERS = 5 };
#define WITHIN_REACH 1.08 /* of the best time: a slower candidate will not win by timing again */
#define OTHER_LOOP_REACH 1.15

/* The fastest that passed and has the qualities, and that may be a finalist already only if
 * `entered_too`. The count of candidates if there is none. */
static size_t fastest(const struct attempt *attempt, int qualities, bool entered_too)
{
    size_t best = attempt->candidates.count;
    for (size_t i = 0; i < attempt->candidates.count; i++) {
        const struct instance *instance = &attempt->candidates.items[i].instance;
        if (attempt->findings[i].standing == PASSED &&
            (best == attempt->candidates.count ||
             attempt->findings[i].time_us < attempt->findings[best].time_us) &&
            (entered_too || attempt_find_keeper(attempt, instance) == attempt->keeper_count) &&
            attempt_has(attempt, instance, qualities))
            best = i;
    }
    return best;
}

/* The final may bring the card to its power limit. That slows one main loop more than another, and
 * the leaders are often all alike. So this is the best with another loop than the leader's, with
 * the benefit of its spread; or the count of candidates. */
static size_t best_other_loop(const struct attempt *attempt, size_t leader)
{
    const struct instance *leading = &attempt->candidates.items[leader].instance;
    size_t best = attempt->candidates.count;
    double best_us = OTHER_LOOP_REACH * attempt->findings[leader].time_us;
    for (size_t i = 0; i < attempt->candidates.count; i++) {
        const struct instance *instance = &attempt->candidates.items[i].instance;
        const struct finding *finding = &attempt->findings[i];
        if (finding->standing == PASSED && finding->time_us - finding->spread_us < best_us &&
            (instance->family != leading->family || instance->scheduler != leading->scheduler)) {
            best = i;
            best_us = finding->time_us - finding->spread_us;
        }
    }
    return best;
}

static cktune_status enter(struct attempt *attempt, size_t index)
{
    if (index == attempt->candidates.count)
        return CKTUNE_OK;
    const struct instance *instance = &attempt->candidates.items[index].instance;
    if (attempt_find_keeper(attempt, instance) < attempt->keeper_count)
        return CKTUNE_OK;
    struct keeper *keeper = &attempt->keepers[attempt->keeper_count++];
    *keeper = (struct keeper){*instance};
    return attempt_compile(attempt, instance, &keeper->compiled);
}

/* Of this build, the incumbent stands for its candidate too. Of another, both may run. */
static cktune_status enter_incumbent(struct attempt *attempt)
{
    const struct incumbent *incumbent = &attempt->incumbent;
    if (!incumbent->present || incumbent->failure[0])
        return CKTUNE_OK;
    size_t at = attempt->keeper_count;
    if (incumbent->kernel.build == db_build(&attempt->tuning->run))
        at = attempt_find_keeper(attempt, &incumbent->instance);
    if (at < attempt->keeper_count) {
        attempt->keepers[at].incumbent = true;
        return CKTUNE_OK;
    }
    attempt->keepers[attempt->keeper_count++] =
        (struct keeper){.instance = incumbent->instance, .incumbent = true};
    return ledger_read_incumbent(attempt, &attempt->keepers[at].compiled);
}

static cktune_status enter_finalists(struct attempt *attempt)
{
    size_t leader = fastest(attempt, 0, true);
    if (leader == attempt->candidates.count)
        return attempt_give_up(attempt);
    double reach_us = WITHIN_REACH * attempt->findings[leader].time_us;
    for (size_t next = leader; attempt->keeper_count < LEADERS; next = fastest(attempt, 0, false)) {
        if (next == attempt->candidates.count || attempt->findings[next].time_us > reach_us)
            break;
        TRY(enter(attempt, next));
    }
    TRY(enter(attempt, best_other_loop(attempt, leader)));
    for (int qualities = 1; qualities <= ALL_QUALITIES; qualities++)
        TRY(enter(attempt, fastest(attempt, qualities, true)));
    return enter_incumbent(attempt);
}

/* The finalist's index among the candidates. Their count if it is none, or is another build's. */
static size_t candidate_of(const struct attempt *attempt, const struct keeper *keeper)
{
    if (keeper->incumbent && attempt->incumbent.kernel.build != db_build(&attempt->tuning->run))
        return attempt->candidates.count;
    return candidates_find(&attempt->candidates, &keeper->instance);
}

static void strike_out(struct attempt *attempt, const struct keeper *keeper,
                       const struct verdict *verdict, double started_s)
{
    if (keeper->incumbent)
        verdict_cause(verdict, attempt->incumbent.failure);
    size_t index = candidate_of(attempt, keeper);
    if (index == attempt->candidates.count)
        return;
    attempt_fail_trial(attempt, index, verdict);
    trial_log_write(attempt, index, "final", &keeper->compiled.resources, started_s);
}

/* The median, over the finalists, of their time in the final over that in the search. A card that
 * reaches its power limit only in the longer final is some 10% slower there. */
static double drift(const struct attempt *attempt)
{
    double ratios[MOST_FINALISTS];
    size_t count = 0;
    for (size_t i = 0; i < attempt->keeper_count; i++) {
        size_t index = candidate_of(attempt, &attempt->keepers[i]);
        if (index < attempt->candidates.count && attempt->findings[index].standing == PASSED &&
            !attempt->findings[index].settled)
            ratios[count++] = attempt->keepers[i].time_us / attempt->findings[index].time_us;
    }
    return count > 0 ? timing_of_samples(ratios, count).time_us : 1;
}

/* Finalists get their new times. The rest are corrected by the drift, so that all of a problem's
 * times compare, and none of them comes out ahead of the final's best. */
static void settle_times(struct attempt *attempt, double started_s)
{
    double ratio = drift(attempt);
    double best_us = INFINITY;
    for (size_t i = 0; i < attempt->keeper_count; i++)
        best_us = fmin(best_us, attempt->keepers[i].time_us);
    for (size_t i = 0; i < attempt->candidates.count; i++) {
        struct finding *finding = &attempt->findings[i];
        if (finding->standing != PASSED)
            continue;
        double time_us = fmax(finding->time_us * (finding->settled ? 1 : ratio), best_us);
        if (time_us != finding->time_us)
            attempt_pass(attempt, i, time_us, finding->spread_us);
    }
    for (size_t i = 0; i < attempt->keeper_count; i++) {
        const struct keeper *keeper = &attempt->keepers[i];
        size_t index = candidate_of(attempt, keeper);
        if (index == attempt->candidates.count || attempt->findings[index].standing == SHUNNED)
            continue;
        attempt_pass(attempt, index, keeper->time_us, keeper->spread_us);
        trial_log_write(attempt, index, "final", &keeper->compiled.resources, started_s);
    }
}

static cktune_status run_final(struct attempt *attempt, struct gpu_trials *trials, bool *all_passed)
{
    struct trial_candidate finalists[MOST_FINALISTS] = {0};
    struct trial_result results[MOST_FINALISTS];
    for (size_t i = 0; i < attempt->keeper_count; i++) {
        const struct keeper *keeper = &attempt->keepers[i];
        finalists[i] = (struct trial_candidate){keeper->instance, keeper->compiled.code,
                                                keeper->compiled.bytes};
    }
    double started_s = now_s();
    TRY(gpu_trial_finalists(trials, attempt->problem, finalists, attempt->keeper_count, results));

    *all_passed = true;
    for (size_t i = 0; i < attempt->keeper_count; i++) {
        struct keeper *keeper = &attempt->keepers[i];
        const struct verdict *verdict = &results[i].verdict;
        /* That is no reason to strike a winner out. */
        if (keeper->incumbent && verdict->kind == OUTCOME_NO_MEMORY)
            return failure(CKTUNE_ERROR_MEMORY, "the stored winner cannot be timed again: %s",
                           verdict->message);
        keeper->time_us = results[i].time_us;
        keeper->spread_us = results[i].spread_us;
        if (verdict->kind != OUTCOME_VERIFIED) {
            strike_out(attempt, keeper, verdict, started_s);
            *all_passed = false;
        }
    }
    if (*all_passed)
        settle_times(attempt, started_s);
    return CKTUNE_OK;
}

static void drop_keeper(struct attempt *attempt, size_t at)
{
    compiled_free(&attempt->keepers[at].compiled);
    attempt->keepers[at] = attempt->keepers[--attempt->keeper_count];
}

static bool is_clearly_ahead(const struct keeper *one, const struct keeper *other)
{
    return is_clearly_faster(one->time_us, one->spread_us, other->time_us, other->spread_us);
}

/* One record cannot hold two builds of an instance: the new one stays unless it is slower. */
static void settle_builds(struct attempt *attempt)
{
    if (attempt->keeper_count < 2)
        return;
    size_t last = attempt->keeper_count - 1;
    size_t same = attempt_find_keeper(attempt, &attempt->keepers[last].instance);
    if (same == last)
        return;
    if (is_clearly_ahead(&attempt->keepers[last], &attempt->keepers[same])) {
        drop_keeper(attempt, same);
    } else {
        drop_keeper(attempt, last);
        attempt->keepers[same].incumbent = true;
        attempt->incumbent.kernel.build = db_build(&attempt->tuning->run);
    }
}

/* Among the finalists that the settings allow. The incumbent yields only to a clear lead. */
static size_t best_keeper(const struct attempt *attempt, int qualities)
{
    const struct keeper *keepers = attempt->keepers;
    size_t best = attempt->keeper_count;
    size_t incumbent = attempt->keeper_count;
    for (size_t i = 0; i < attempt->keeper_count; i++) {
        if (!attempt_has(attempt, &keepers[i].instance, qualities) ||
            candidates_find(&attempt->candidates, &keepers[i].instance) ==
                attempt->candidates.count)
            continue;
        if (best == attempt->keeper_count || keepers[i].time_us < keepers[best].time_us)
            best = i;
        if (keepers[i].incumbent)
            incumbent = i;
    }
    if (incumbent < attempt->keeper_count && !is_clearly_ahead(&keepers[best], &keepers[incumbent]))
        return incumbent;
    return best;
}

/* Only the best of each quality and the incumbent are stored with their code. */
static void drop_losers(struct attempt *attempt)
{
    bool needed[MOST_FINALISTS + 1] = {0};
    for (int qualities = 0; qualities <= ALL_QUALITIES; qualities++)
        needed[best_keeper(attempt, qualities)] = true;
    for (size_t i = attempt->keeper_count; i-- > 0;)
        if (!needed[i] && !attempt->keepers[i].incumbent)
            drop_keeper(attempt, i);
}

static cktune_status time_spare(void *trials, struct attempt *attempt, struct keeper *keeper,
                                struct verdict *out)
{
    struct trial_candidate trial = {keeper->instance, keeper->compiled.code,
                                    keeper->compiled.bytes};
    struct trial_result result;
    double rival_us = attempt->keepers[0].time_us;
    TRY(gpu_trial(trials, attempt->problem, &trial, rival_us, &result));
    keeper->time_us = result.time_us;
    keeper->spread_us = result.spread_us;
    *out = result.verdict;
    return CKTUNE_OK;
}

cktune_status hold_final(struct attempt *attempt, struct gpu_trials *trials)
{
    /* Each failure removes a finalist for good, and the final is held again without it. */
    for (;;) {
        bool all_passed = false;
        TRY(enter_finalists(attempt));
        TRY(run_final(attempt, trials, &all_passed));
        if (all_passed)
            break;
        while (attempt->keeper_count > 0)
            drop_keeper(attempt, 0);
        TRY(ledger_save(attempt));
    }
    settle_builds(attempt);
    drop_losers(attempt);

    size_t best = best_keeper(attempt, 0);
    TRY(sibling_add(attempt, attempt->keepers[best].time_us, time_spare, trials));
    TRY(attempt_add_general(attempt, time_spare, trials));
    return ledger_finish(attempt, best);
}
