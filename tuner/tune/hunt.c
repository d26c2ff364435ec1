/* The moves of a hunt. */
#include "tuner/tune/hunt.h"

#include "tuner/tune/clock.h"
#include "tuner/tune/ledger.h"
#include "tuner/tune/opening.h"
#include "tuner/tune/trial_log.h"

#include <math.h>
#include <stdlib.h>

#define SAVING_PERIOD_S 2.0

static const struct candidate *candidate_at(const struct hunt *hunt, size_t index)
{
    return &hunt->attempt.candidates.items[index];
}

static void tell(struct hunt *hunt, size_t index)
{
    const struct finding *finding = &hunt->attempt.findings[index];
    bool passed = finding->standing == PASSED;
    search_tell(hunt->search, index, passed ? finding->time_us : INFINITY);
    if (passed && (hunt->best_us == 0 || finding->time_us < hunt->best_us))
        hunt->best_us = finding->time_us;

    hunt->tried++;
    if (hunt->kernel_tried[index])
        return;
    hunt->tried_kernels++;
    for (size_t i = 0; i < hunt->attempt.candidates.count; i++)
        hunt->kernel_tried[i] |= candidate_at(hunt, i)->kernel == candidate_at(hunt, index)->kernel;
}

/* What an earlier run found counts against the budget, unless this one is to go on from there. */
static void replay_findings(struct hunt *hunt)
{
    for (size_t i = 0; i < hunt->attempt.candidates.count; i++) {
        enum standing standing = hunt->attempt.findings[i].standing;
        if (standing != PASSED && standing != FAILED)
            continue;
        search_take(hunt->search, i);
        tell(hunt, i);
    }
    if (hunt->attempt.tuning->options->retune)
        hunt->tried = hunt->tried_kernels = 0;
}

cktune_status hunt_open(struct tuning *tuning, struct task *task, const struct bench *bench,
                        struct hunt *out)
{
    *out =
        (struct hunt){.bench = bench, .spending = spending_start(tuning, task), .saved_s = now_s()};
    TRY(attempt_open(tuning, task, &out->attempt));
    size_t count = out->attempt.candidates.count;
    out->kernel_states = calloc(count, sizeof *out->kernel_states);
    out->kernel_tried = calloc(count, sizeof *out->kernel_tried);
    out->allowed = calloc(count, sizeof *out->allowed);
    if (!out->kernel_states || !out->kernel_tried || !out->allowed)
        return out_of_memory();
    supply_recall(tuning->supply, &out->attempt.candidates);
    hunt_survey(out);
    TRY(opening_search(&out->attempt.candidates, tuning->options, &out->search));
    replay_findings(out);
    return CKTUNE_OK;
}

void hunt_close(struct hunt *hunt)
{
    search_close(hunt->search);
    attempt_close(&hunt->attempt);
    free(hunt->kernel_states);
    free(hunt->kernel_tried);
    free(hunt->allowed);
    *hunt = (struct hunt){0};
}

void hunt_survey(struct hunt *hunt)
{
    supply_survey(hunt->attempt.tuning->supply, &hunt->attempt.candidates, hunt->kernel_states);
}

/* It leaves each candidate's result in `allowed`. */
bool hunt_has(struct hunt *hunt, struct filter filter)
{
    const struct attempt *attempt = &hunt->attempt;
    bool any = false;
    for (size_t i = 0; i < attempt->candidates.count; i++) {
        hunt->allowed[i] = attempt->findings[i].standing == UNTRIED &&
                           (hunt->kernel_states[i] & filter.kernel_states) &&
                           !(filter.new_kernel && hunt->kernel_tried[i]) &&
                           attempt_has(attempt, &candidate_at(hunt, i)->instance, filter.qualities);
        any |= hunt->allowed[i];
    }
    return any;
}

bool hunt_propose(struct hunt *hunt, struct filter filter, size_t *index)
{
    return hunt_has(hunt, filter) && search_propose(hunt->search, hunt->allowed, index);
}

void hunt_insist(struct hunt *hunt, size_t index)
{
    if (hunt->attempt.findings[index].standing == UNTRIED && search_take(hunt->search, index))
        hunt->queue[hunt->queued++] = index;
}

/* The candidates that promise most, one for each kernel; of equals, the model's choice. */
struct shortlist {
    size_t *indices;
    double promises[MOST_WISHES];
    size_t count, room;
};

static void shortlist_offer(struct shortlist *list, const struct hunt *hunt, size_t index)
{
    double promise = search_promise(hunt->search, index);
    size_t at = 0;
    while (at < list->count &&
           candidate_at(hunt, list->indices[at])->kernel != candidate_at(hunt, index)->kernel)
        at++;
    if (at == list->room)
        at--;
    if (at < list->count && promise <= list->promises[at])
        return;
    list->count += at == list->count;
    for (; at > 0 && list->promises[at - 1] < promise; at--) {
        list->indices[at] = list->indices[at - 1];
        list->promises[at] = list->promises[at - 1];
    }
    list->indices[at] = index;
    list->promises[at] = promise;
}

void hunt_wish(struct hunt *hunt, size_t more)
{
    size_t indices[MOST_WISHES];
    memcpy(indices, hunt->queue, hunt->queued * sizeof *indices);
    size_t room = MOST_WISHES - hunt->queued;
    struct shortlist list = {.indices = indices + hunt->queued, .room = more < room ? more : room};
    if (list.room > 0 && hunt_has(hunt, (struct filter){KERNEL_ABSENT}))
        for (size_t i = 0; i < hunt->attempt.candidates.count; i++)
            if (hunt->allowed[i])
                shortlist_offer(&list, hunt, i);
    supply_wish(hunt->attempt.tuning->supply, hunt->bench->seat, &hunt->attempt.candidates, indices,
                hunt->queued + list.count);
}

static cktune_status run_trial(struct hunt *hunt, size_t index, struct compiled *compiled)
{
    struct attempt *attempt = &hunt->attempt;
    const struct candidate *candidate = candidate_at(hunt, index);
    struct trial_result result = {0};
    cktune_status status = attempt_compile(attempt, &candidate->instance, compiled);
    double started_s = now_s();
    if (status == CKTUNE_ERROR_UNSUPPORTED) {
        attempt_fail(attempt, index, cktune_message());
    } else {
        TRY(status);
        struct trial_candidate trial = {candidate->instance, compiled->code, compiled->bytes};
        TRY(gpu_trial(hunt->bench->trials, attempt->problem, &trial, hunt->best_us, &result));
        if (result.verdict.kind == OUTCOME_VERIFIED)
            attempt_pass(attempt, index, result.time_us, result.spread_us);
        else
            attempt_fail_trial(attempt, index, &result.verdict);
    }
    attempt->task->tried++;
    trial_log_write(attempt, index, result.cut_short ? "rough" : "search", &compiled->resources,
                    started_s);

    /* A commit waits for the disk, so only what was dear to find out is saved at once. */
    if (result.verdict.kind == OUTCOME_VERIFIED && now_s() < hunt->saved_s + SAVING_PERIOD_S)
        return CKTUNE_OK;
    hunt->saved_s = now_s();
    return ledger_save(attempt);
}

cktune_status hunt_measure(struct hunt *hunt, size_t index)
{
    if (hunt->attempt.findings[index].standing == UNTRIED) {
        struct compiled compiled;
        cktune_status status = run_trial(hunt, index, &compiled);
        compiled_free(&compiled);
        TRY(status);
    }
    tell(hunt, index);
    return CKTUNE_OK;
}

cktune_status hunt_measure_queued(struct hunt *hunt, size_t place)
{
    size_t index = hunt->queue[place];
    hunt->queued--;
    memmove(&hunt->queue[place], &hunt->queue[place + 1], (hunt->queued - place) * sizeof index);
    return hunt_measure(hunt, index);
}
