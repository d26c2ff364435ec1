/* Tuning on one GPU: when to compile and what to measure, so that neither the cores nor the GPU
 * wait. While a problem ends, the next one's first kernels are already compiling.
 *
 * With a budget in candidates the queue is served in order, so the same times give the same
 * choices. A guided hunt that goes by the clock is eager instead: it takes whichever kernel is
 * done, and while none is, it slips in candidates whose kernels it already has. */
#include "src/numbers.h"
#include "tuner/tune/clock.h"
#include "tuner/tune/finalists.h"
#include "tuner/tune/hunt.h"
#include "tuner/tune/ledger.h"

#include <stdlib.h>

enum {
    /* Slipping in more than this would use up the count before the compilers have had their say. */
    SLIPPED_AT_FIRST = 16,
    SLIPPED_PER_KERNEL = 4,

    TRIES_PER_QUALITY = 4
};

static bool is_guided(const struct hunt *hunt)
{
    return hunt->attempt.tuning->options->strategy == STRATEGY_GUIDED;
}

static bool is_eager(const struct hunt *hunt)
{
    return is_guided(hunt) && !hunt->attempt.tuning->options->budget.count;
}

/* A budget stretches until one candidate has passed. */
static bool has_room(const struct hunt *hunt, double wait_s)
{
    return (hunt->best_us == 0 && hunt->pending_count == 0 &&
            hunt->spending.taken < MOST_FAILURES) ||
           spending_allows(&hunt->spending, wait_s);
}

static size_t count_passed(const struct attempt *attempt, int qualities)
{
    size_t count = 0;
    for (size_t i = 0; i < attempt->candidates.count; i++)
        count += attempt->findings[i].standing == PASSED &&
                 attempt_has(attempt, &attempt->candidates.items[i].instance, qualities);
    return count;
}

/* The last of a count goes to a candidate that meets every constraint, if none has so far. */
static bool propose_for_queue(struct hunt *hunt, size_t *index)
{
    if (is_eager(hunt))
        return hunt_propose(hunt, KERNEL_ABSENT, 0, index);
    if (is_guided(hunt) && hunt->spending.taken + 1 == hunt->spending.most &&
        count_passed(&hunt->attempt, ALL_QUALITIES) == 0 &&
        hunt_propose(hunt, KERNEL_IN_ANY_STATE, ALL_QUALITIES, index))
        return true;
    return hunt_propose(hunt, KERNEL_IN_ANY_STATE, 0, index);
}

/* `*more` says whether the hunt may yet want other kernels. */
static cktune_status fill_queue(struct hunt *hunt, bool *more)
{
    /* A guided search must not choose most of a small budget before it has learned anything. */
    size_t longest = SIZE_MAX;
    if (is_guided(hunt) && !is_eager(hunt))
        longest = (size_t)smaller((int64_t)hunt->spending.most / 3 + 1, 64);

    for (;;) {
        size_t index = 0;
        *more = has_room(hunt, hunt->bench->compiling_s);
        if (!*more || hunt->queued_kernels >= hunt->bench->depth || hunt->pending_count >= longest)
            return CKTUNE_OK;
        *more = propose_for_queue(hunt, &index);
        if (!*more)
            return CKTUNE_OK;
        TRY(hunt_enqueue(hunt, index));
    }
}

/* Measures one candidate, or waits a little. `*more` is false once there is nothing to wait for. */
static cktune_status step(struct hunt *hunt, bool wants_kernels, bool *more)
{
    const struct spending *spending = &hunt->spending;
    bool owed = hunt->best_us == 0 || spending->taken - hunt->pending_count < spending->least;
    bool late = now_s() >= spending->deadline_s;
    *more = hunt->pending_count > 0 && (owed || !late);
    if (!is_eager(hunt) || (late && hunt->pending_count > 0))
        return *more ? hunt_measure_pending(hunt, 0) : CKTUNE_OK;

    size_t place = hunt_first_compiled(hunt);
    if (place < hunt->pending_count)
        return hunt_measure_pending(hunt, place);
    size_t index = 0;
    size_t slips = SLIPPED_AT_FIRST + SLIPPED_PER_KERNEL * hunt->measured_kernels;
    if ((hunt->slipped_in < slips || !wants_kernels) && has_room(hunt, 0) &&
        hunt_propose(hunt, KERNEL_READY, 0, &index)) {
        hunt->slipped_in++;
        *more = true;
        return hunt_measure(hunt, index);
    }
    if (*more)
        nap_ms(3);
    return CKTUNE_OK;
}

/* For each winner of a similar problem: that instance, else its kernel's best by the model. */
static cktune_status take_hints(struct hunt *hunt)
{
    const struct candidates *candidates = &hunt->attempt.candidates;
    struct instance winners[SIMILAR_WINNERS];
    size_t count = 0;
    TRY(ledger_similar_winners(&hunt->attempt, winners, &count));
    for (size_t i = 0; i < count && has_room(hunt, 0); i++) {
        uint64_t kernel = kernel_identity(&winners[i]);
        size_t index = candidates_find(candidates, &winners[i]);
        for (size_t j = 0; j < candidates->count && index == candidates->count; j++)
            if (candidates->items[j].kernel == kernel)
                index = j;
        if (index < candidates->count && hunt_take(hunt, index))
            TRY(hunt_enqueue(hunt, index));
    }
    return CKTUNE_OK;
}

/* Queues the first kernels, the model's own choice ahead of them. */
static cktune_status prepare(struct hunt *hunt)
{
    bool more = false;
    if (is_guided(hunt) && has_room(hunt, 0) && hunt_take(hunt, 0))
        TRY(hunt_enqueue(hunt, 0));
    TRY(fill_queue(hunt, &more));
    return attempt_submit_general(&hunt->attempt);
}

/* Starts the clock, and measures until the hunt needs no more kernels compiled. */
static cktune_status explore(struct hunt *hunt)
{
    spending_start_clock(&hunt->spending, hunt->attempt.tuning, hunt->attempt.task);
    hunt->saved_s = now_s();
    for (size_t place = 0; place < hunt->pending_count; place++)
        hunt->pending[place].queued_s = 0;
    hunt_note_ready_kernels(hunt);
    if (is_guided(hunt))
        TRY(take_hints(hunt));

    for (bool more = true; more;) {
        bool wants_kernels = false;
        TRY(fill_queue(hunt, &wants_kernels));
        if (!wants_kernels && hunt->best_us > 0)
            break;
        TRY(step(hunt, wants_kernels, &more));
    }
    return CKTUNE_OK;
}

/* The search may have kept to splits of k, which some callers cannot take. */
static cktune_status cover(struct hunt *hunt, int qualities)
{
    size_t index = 0;
    for (size_t tries = 0; tries < TRIES_PER_QUALITY; tries++) {
        size_t passed = count_passed(&hunt->attempt, qualities);
        bool found = passed < TRIES_PER_QUALITY &&
                     (hunt_propose(hunt, KERNEL_READY, qualities, &index) ||
                      (passed == 0 && hunt_propose(hunt, KERNEL_IN_ANY_STATE, qualities, &index)));
        if (!found)
            break;
        TRY(hunt_measure(hunt, index));
    }
    return CKTUNE_OK;
}

static cktune_status conclude(struct hunt *hunt)
{
    for (bool more = true; more;)
        TRY(step(hunt, false, &more));
    for (int qualities = ALL_QUALITIES; qualities > 0 && is_eager(hunt); qualities--)
        TRY(cover(hunt, qualities));
    return hold_final(&hunt->attempt, hunt->bench->trials);
}

/* Leaves the hunt zeroed if no task is left. */
static void open_next(struct tuning *tuning, struct bench *bench, struct hunt *hunt)
{
    for (struct task *task = tuning_claim(tuning); task; task = tuning_claim(tuning)) {
        cktune_status status = hunt_open(tuning, task, bench, hunt);
        if (status == CKTUNE_OK)
            status = prepare(hunt);
        if (status == CKTUNE_OK)
            return;
        tuning_settle(tuning, task, status);
        hunt_close(hunt);
    }
}

static void hunt_all(struct tuning *tuning, struct bench *bench)
{
    struct hunt hunts[2] = {0};
    open_next(tuning, bench, &hunts[0]);
    for (int turn = 0; hunts[turn].attempt.task; turn = !turn) {
        struct hunt *hunt = &hunts[turn];
        cktune_status status = explore(hunt);
        if (status != CKTUNE_OK)
            tuning_settle(tuning, hunt->attempt.task, status);
        open_next(tuning, bench, &hunts[!turn]);
        if (status == CKTUNE_OK)
            tuning_settle(tuning, hunt->attempt.task, conclude(hunt));
        hunt_close(hunt);
    }
}

void tune_by_measurement(struct tuning *tuning, int ordinal)
{
    /* A few more kernels than workers keeps each one fed. Far more would all be chosen before the
     * search has learned anything. */
    enum { DEEPEST = 48 };
    int64_t workers = divide_up(tuning->options->jobs, (int64_t)tuning->workload->gpu_count);
    struct bench bench = {.depth = (size_t)smaller(workers + workers / 8 + 1, DEEPEST)};
    if (gpu_trials_open(tuning->pool, ordinal, (uint64_t)tuning->options->seed, &bench.trials) ==
        CKTUNE_OK) {
        hunt_all(tuning, &bench);
    } else {
        set_message("GPU %d is left out: %s", ordinal, cktune_message());
        tuning_warn(tuning, NULL);
    }
    gpu_trials_close(bench.trials);
    free(bench.kernels);
}
