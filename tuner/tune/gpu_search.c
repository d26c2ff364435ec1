/* The steps of a search on a GPU. They join three parts: the search strategy, which proposes
 * candidates; the compile queue, which compiles their kernels; and the GPU worker, which verifies
 * and times them. */
#include "tuner/tune/gpu_search.h"

#include "tuner/tune/initial_candidates.h"
#include "tuner/tune/main_loops.h"
#include "tuner/tune/trial_log.h"
#include "tuner/tune/tuning_db.h"
#include "tuner/util/clock.h"

#include <math.h>
#include <stdlib.h>

#define SAVING_PERIOD_S 2.0

static const struct candidate *candidate_at(const struct gpu_search *search, size_t index)
{
    return &search->attempt.candidates.items[index];
}

static void tell(struct gpu_search *search, size_t index)
{
    const struct candidate_result *result = &search->attempt.results[index];
    bool passed = result->state == PASSED;
    search_tell(search->state, index, passed ? result->time_us : INFINITY);
    if (passed && (search->best_us == 0 || result->time_us < search->best_us))
        search->best_us = result->time_us;

    search->tried++;
    if (search->kernel_tried[index])
        return;
    search->tried_kernels++;
    for (size_t i = 0; i < search->attempt.candidates.count; i++)
        search->kernel_tried[i] |=
            candidate_at(search, i)->kernel == candidate_at(search, index)->kernel;
}

/* Gives the strategy the results of earlier runs. They count against the budget, except with
 * --retune. */
static void replay_results(struct gpu_search *search)
{
    for (size_t i = 0; i < search->attempt.candidates.count; i++) {
        enum candidate_state state = search->attempt.results[i].state;
        if (state != PASSED && state != FAILED)
            continue;
        search_take(search->state, i);
        tell(search, i);
    }
    if (search->attempt.tuning->options->retune)
        search->tried = search->tried_kernels = 0;
}

cktune_status gpu_search_open(struct tuning *tuning, struct tuning_task *task,
                              const struct tuning_gpu *gpu, struct gpu_search *out)
{
    *out =
        (struct gpu_search){.gpu = gpu, .budget = budget_start(tuning, task), .saved_s = now_s()};
    TRY(attempt_open(tuning, task, &out->attempt));
    size_t count = out->attempt.candidates.count;
    out->code_states = calloc(count, sizeof *out->code_states);
    out->kernel_tried = calloc(count, sizeof *out->kernel_tried);
    out->allowed = calloc(count, sizeof *out->allowed);
    if (!out->code_states || !out->kernel_tried || !out->allowed)
        return out_of_memory();
    compile_queue_find_cached(tuning->compile_queue, &out->attempt.candidates);
    gpu_search_poll(out);
    TRY(candidates_open_search(&out->attempt.candidates, tuning->options, &out->state));
    replay_results(out);
    return CKTUNE_OK;
}

void gpu_search_close(struct gpu_search *search)
{
    search_close(search->state);
    attempt_close(&search->attempt);
    free(search->code_states);
    free(search->kernel_tried);
    free(search->allowed);
    *search = (struct gpu_search){0};
}

void gpu_search_poll(struct gpu_search *search)
{
    compile_queue_states(search->attempt.tuning->compile_queue, &search->attempt.candidates,
                         search->code_states);
}

/* Also leaves in `allowed` whether each candidate passes the filter. */
bool gpu_search_has(struct gpu_search *search, struct candidate_filter filter)
{
    const struct attempt *attempt = &search->attempt;
    bool any = false;
    for (size_t i = 0; i < attempt->candidates.count; i++) {
        search->allowed[i] =
            attempt->results[i].state == UNTRIED && (search->code_states[i] & filter.code_states) &&
            !(filter.new_kernel && search->kernel_tried[i]) &&
            attempt_has(attempt, &candidate_at(search, i)->instance, filter.qualities);
        any |= search->allowed[i];
    }
    return any;
}

bool gpu_search_propose(struct gpu_search *search, struct candidate_filter filter, size_t *index)
{
    return gpu_search_has(search, filter) && search_propose(search->state, search->allowed, index);
}

void gpu_search_enqueue(struct gpu_search *search, size_t index)
{
    if (search->attempt.results[index].state == UNTRIED && search_take(search->state, index))
        search->queue[search->queued++] = index;
}

/* The candidates with the greatest expected improvement, one for each kernel. Ties keep the cost
 * model's order. */
struct top_candidates {
    size_t *indices;
    double improvements[MOST_REQUESTS];
    size_t count, room;
};

static void top_candidates_add(struct top_candidates *list, const struct gpu_search *search,
                               size_t index)
{
    double improvement = search_expected_improvement(search->state, index);
    size_t at = 0;
    while (at < list->count &&
           candidate_at(search, list->indices[at])->kernel != candidate_at(search, index)->kernel)
        at++;
    if (at == list->room)
        at--;
    if (at < list->count && improvement <= list->improvements[at])
        return;
    list->count += at == list->count;
    for (; at > 0 && list->improvements[at - 1] < improvement; at--) {
        list->indices[at] = list->indices[at - 1];
        list->improvements[at] = list->improvements[at - 1];
    }
    list->indices[at] = index;
    list->improvements[at] = improvement;
}

void gpu_search_request_kernels(struct gpu_search *search, size_t more)
{
    size_t indices[MOST_REQUESTS];
    memcpy(indices, search->queue, search->queued * sizeof *indices);
    size_t room = MOST_REQUESTS - search->queued;
    struct top_candidates list = {.indices = indices + search->queued,
                                  .room = more < room ? more : room};
    if (list.room > 0 && gpu_search_has(search, (struct candidate_filter){CODE_ABSENT}))
        for (size_t i = 0; i < search->attempt.candidates.count; i++)
            if (search->allowed[i])
                top_candidates_add(&list, search, i);
    compile_queue_request(search->attempt.tuning->compile_queue, search->gpu->gpu_index,
                          &search->attempt.candidates, indices, search->queued + list.count);
}

static cktune_status run_trial(struct gpu_search *search, struct attempt *attempt, size_t index,
                               double rival_us, struct compiled *compiled)
{
    const struct candidate *candidate = &attempt->candidates.items[index];
    struct trial_result result = {0};
    cktune_status status = attempt_compile(attempt, &candidate->instance, compiled);
    double started_s = now_s();
    if (status == CKTUNE_ERROR_UNSUPPORTED) {
        attempt_fail(attempt, index, cktune_message());
    } else {
        TRY(status);
        struct trial_candidate trial = {candidate->instance, compiled->code, compiled->bytes};
        TRY(gpu_trial(search->gpu->trials, attempt->problem, &trial, rival_us, &result));
        if (result.verdict.kind == OUTCOME_VERIFIED)
            attempt_pass(attempt, index, result.time_us, result.spread_us);
        else
            attempt_fail_trial(attempt, index, &result.verdict);
    }
    if (attempt->results[index].state == PASSED)
        search->trial_s =
            fmin(search->trial_s > 0 ? search->trial_s : INFINITY, now_s() - started_s);
    attempt->task->tried++;
    trial_log_write(attempt, index, result.cut_short ? "rough" : "search", &compiled->resources,
                    started_s);

    /* A commit waits for the disk, so failures are saved at once and times only periodically. */
    if (result.verdict.kind == OUTCOME_VERIFIED && now_s() < search->saved_s + SAVING_PERIOD_S)
        return CKTUNE_OK;
    search->saved_s = now_s();
    return tuning_db_save(attempt);
}

cktune_status gpu_search_try(struct gpu_search *search, struct attempt *attempt, size_t index,
                             double rival_us)
{
    struct compiled compiled;
    cktune_status status = run_trial(search, attempt, index, rival_us, &compiled);
    compiled_free(&compiled);
    return status;
}

/* A guided search tries more of a main loop whose candidate failed. Often several spill alike, so
 * they all start compiling now, and the search need not wait for each in turn. */
static cktune_status submit_retries(const struct attempt *attempt, size_t failed)
{
    size_t indices[MOST_FAILURES_IN_A_LOOP];
    size_t count = attempt->tuning->options->strategy == STRATEGY_GUIDED
                       ? main_loops_retries(&attempt->candidates, attempt->results, failed, indices)
                       : 0;
    for (size_t i = 0; i < count; i++)
        TRY(attempt_submit(attempt, &attempt->candidates.items[indices[i]].instance));
    return CKTUNE_OK;
}

cktune_status gpu_search_measure(struct gpu_search *search, size_t index)
{
    if (search->attempt.results[index].state == UNTRIED)
        TRY(gpu_search_try(search, &search->attempt, index, search->best_us));
    tell(search, index);
    bool failed = search->attempt.results[index].state == FAILED;
    return failed ? submit_retries(&search->attempt, index) : CKTUNE_OK;
}

cktune_status gpu_search_measure_queued(struct gpu_search *search, size_t slot)
{
    size_t index = search->queue[slot];
    search->queued--;
    memmove(&search->queue[slot], &search->queue[slot + 1], (search->queued - slot) * sizeof index);
    return gpu_search_measure(search, index);
}
