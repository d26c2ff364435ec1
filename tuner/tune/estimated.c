/* Tuning without a GPU: the first candidate in the model's order that compiles, does not spill and
 * passes in the emulator. Nothing but the problem, the target and the settings decides it. */
#include "src/model.h"
#include "tuner/tune/clock.h"
#include "tuner/tune/ledger.h"
#include "tuner/tune/trial_log.h"

enum { RUNNERS_UP = 4 };

static cktune_status emulate(void *emulator, struct attempt *attempt, struct keeper *keeper,
                             struct verdict *out)
{
    const struct target *target = attempt->tuning->target;
    keeper->time_us = model_time_us(&keeper->instance, attempt->problem, target);
    return emulator_trial(emulator, target, attempt->problem, &keeper->instance, out);
}

/* Makes the candidate a keeper, or records why not. */
static cktune_status try_candidate(struct attempt *attempt, struct emulator_trials *emulator,
                                   size_t index)
{
    struct keeper keeper = {attempt->candidates.items[index].instance};
    struct verdict verdict = {0};
    double started_s = now_s();
    cktune_status status = attempt_compile(attempt, &keeper.instance, &keeper.compiled);
    if (status == CKTUNE_OK)
        status = emulate(emulator, attempt, &keeper, &verdict);

    if (status == CKTUNE_ERROR_UNSUPPORTED)
        attempt_fail(attempt, index, cktune_message());
    else if (status == CKTUNE_OK && verdict.kind != OUTCOME_VERIFIED)
        attempt_fail_trial(attempt, index, &verdict);
    else if (status == CKTUNE_OK)
        attempt_pass(attempt, index, keeper.time_us, 0);
    attempt->task->tried++;

    enum standing standing = attempt->findings[index].standing;
    if (standing != UNTRIED)
        trial_log_write(attempt, index, "search", &keeper.compiled.resources, started_s);
    if (standing == PASSED)
        attempt->keepers[attempt->keeper_count++] = keeper;
    else
        compiled_free(&keeper.compiled);
    return standing == FAILED ? ledger_save(attempt) : status;
}

/* Makes a keeper of the best candidate that has these qualities, if there is one. */
static cktune_status keep_best(struct attempt *attempt, struct emulator_trials *emulator,
                               int qualities)
{
    const struct tuning *tuning = attempt->tuning;
    size_t failures = 0;
    for (size_t i = 0; i < attempt->candidates.count && failures < MOST_FAILURES; i++) {
        const struct finding *finding = &attempt->findings[i];
        if (finding->standing == SHUNNED ||
            !attempt_has(attempt, &attempt->candidates.items[i].instance, qualities))
            continue;
        bool fresh = finding->standing == UNTRIED;
        if (fresh)
            TRY(try_candidate(attempt, emulator, i));
        if (finding->standing == PASSED)
            break;
        failures += fresh || !tuning->options->retune;
    }
    return CKTUNE_OK;
}

static void rank_runners_up(struct attempt *attempt)
{
    size_t ranked = 0;
    for (size_t i = 0; i < attempt->candidates.count && ranked < RUNNERS_UP; i++) {
        struct finding *finding = &attempt->findings[i];
        if (finding->standing != UNTRIED)
            continue;
        finding->standing = RANKED;
        finding->time_us = attempt->candidates.items[i].estimate_us;
        finding->unsaved = true;
        ranked++;
    }
}

/* A keeper is void once its kernel has failed with other launch parameters. */
static bool drop_void_keepers(struct attempt *attempt)
{
    size_t count = attempt->keeper_count;
    attempt->keeper_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct keeper *keeper = &attempt->keepers[i];
        size_t index = candidates_find(&attempt->candidates, &keeper->instance);
        if (attempt->findings[index].standing == PASSED)
            attempt->keepers[attempt->keeper_count++] = *keeper;
        else
            compiled_free(&keeper->compiled);
    }
    return attempt->keeper_count < count;
}

static cktune_status estimate(struct attempt *attempt, struct emulator_trials *emulator)
{
    do {
        TRY(keep_best(attempt, emulator, 0));
        if (attempt->keeper_count == 0)
            return attempt_give_up(attempt);
        for (int qualities = 1; qualities <= ALL_QUALITIES; qualities++)
            TRY(keep_best(attempt, emulator, qualities));
    } while (drop_void_keepers(attempt));

    size_t best = 0;
    while (attempt->findings[best].standing != PASSED)
        best++;
    rank_runners_up(attempt);
    TRY(attempt_add_general(attempt, emulate, emulator));
    return ledger_finish(attempt,
                         attempt_find_keeper(attempt, &attempt->candidates.items[best].instance));
}

void tune_by_estimate(struct tuning *tuning, struct emulator_trials *emulator)
{
    for (struct task *task = tuning_claim(tuning); task; task = tuning_claim(tuning)) {
        struct attempt attempt;
        cktune_status status = attempt_open(tuning, task, &attempt);
        if (status == CKTUNE_OK)
            status = estimate(&attempt, emulator);
        tuning_settle(tuning, task, status);
        attempt_close(&attempt);
    }
}
