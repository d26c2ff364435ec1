/* The moves of a hunt. */
#include "tuner/tune/hunt.h"

#include "tuner/tune/clock.h"
#include "tuner/tune/ledger.h"
#include "tuner/tune/trial_log.h"

#include <math.h>
#include <stdlib.h>

#define COMPILED_BONUS 0.97 /* on the estimate of a candidate whose kernel is there */
#define SAVING_PERIOD_S 2.0

static const struct candidate *candidate_at(const struct hunt *hunt, size_t index)
{
    return &hunt->attempt.candidates.items[index];
}

static int compare_kernels(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a;
    uint64_t right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static bool bench_has(const struct bench *bench, uint64_t kernel)
{
    return bench->kernels &&
           bsearch(&kernel, bench->kernels, bench->kernel_count, sizeof kernel, compare_kernels);
}

static cktune_status bench_add(struct bench *bench, uint64_t kernel)
{
    if (bench_has(bench, kernel))
        return CKTUNE_OK;
    uint64_t *kernels = realloc(bench->kernels, (bench->kernel_count + 1) * sizeof *kernels);
    if (!kernels)
        return out_of_memory();
    size_t at = bench->kernel_count++;
    for (; at > 0 && kernels[at - 1] > kernel; at--)
        kernels[at] = kernels[at - 1];
    kernels[at] = kernel;
    bench->kernels = kernels;
    return CKTUNE_OK;
}

static void set_kernel_state(struct hunt *hunt, size_t index, enum kernel_state state)
{
    for (size_t i = 0; i < hunt->attempt.candidates.count; i++)
        if (candidate_at(hunt, i)->kernel == candidate_at(hunt, index)->kernel)
            hunt->kernel_states[i] = (uint8_t)state;
}

void hunt_note_ready_kernels(struct hunt *hunt)
{
    for (size_t i = 0; i < hunt->attempt.candidates.count; i++)
        if (bench_has(hunt->bench, candidate_at(hunt, i)->kernel))
            hunt->kernel_states[i] = KERNEL_READY;
}

static void tell(struct hunt *hunt, size_t index)
{
    const struct finding *finding = &hunt->attempt.findings[index];
    bool passed = finding->standing == PASSED;
    search_tell(hunt->search, index, passed ? finding->time_us : INFINITY);
    if (passed && (hunt->best_us == 0 || finding->time_us < hunt->best_us))
        hunt->best_us = finding->time_us;
}

static cktune_status open_search(struct hunt *hunt)
{
    const struct options *options = hunt->attempt.tuning->options;
    size_t count = hunt->attempt.candidates.count;
    int32_t(*points)[SPACE_AXES] = calloc(count, sizeof *points);
    double *prior = calloc(count, sizeof *prior);
    cktune_status status = points && prior ? CKTUNE_OK : out_of_memory();
    for (size_t i = 0; i < count && status == CKTUNE_OK; i++) {
        space_coordinates(&candidate_at(hunt, i)->instance, points[i]);
        prior[i] = candidate_at(hunt, i)->estimate_us *
                   (hunt->kernel_states[i] == KERNEL_READY ? COMPILED_BONUS : 1);
    }
    if (status == CKTUNE_OK)
        status =
            search_open(&(struct search_space){count, SPACE_AXES, points[0], prior},
                        (enum strategy)options->strategy, (uint64_t)options->seed, &hunt->search);
    free(points);
    free(prior);
    return status;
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
        hunt->spending.taken += !hunt->attempt.tuning->options->retune;
    }
}

cktune_status hunt_open(struct tuning *tuning, struct task *task, struct bench *bench,
                        struct hunt *out)
{
    *out = (struct hunt){.bench = bench, .spending = spending_plan(tuning->options)};
    TRY(attempt_open(tuning, task, &out->attempt));
    size_t count = out->attempt.candidates.count;
    out->kernel_states = calloc(count, sizeof *out->kernel_states);
    out->allowed = calloc(count, sizeof *out->allowed);
    out->pending = calloc(count, sizeof *out->pending);
    if (!out->kernel_states || !out->allowed || !out->pending)
        return out_of_memory();
    hunt_note_ready_kernels(out);
    TRY(open_search(out));
    replay_findings(out);
    return CKTUNE_OK;
}

void hunt_close(struct hunt *hunt)
{
    search_close(hunt->search);
    attempt_close(&hunt->attempt);
    free(hunt->kernel_states);
    free(hunt->allowed);
    free(hunt->pending);
    *hunt = (struct hunt){0};
}

bool hunt_propose(struct hunt *hunt, enum kernel_state state, int qualities, size_t *index)
{
    const struct attempt *attempt = &hunt->attempt;
    for (size_t i = 0; i < attempt->candidates.count; i++)
        hunt->allowed[i] = attempt->findings[i].standing == UNTRIED &&
                           (state == KERNEL_IN_ANY_STATE || hunt->kernel_states[i] == state) &&
                           attempt_has(attempt, &candidate_at(hunt, i)->instance, qualities);
    bool found = search_propose(hunt->search, hunt->allowed, index);
    hunt->spending.taken += found;
    return found;
}

bool hunt_take(struct hunt *hunt, size_t index)
{
    bool taken =
        hunt->attempt.findings[index].standing == UNTRIED && search_take(hunt->search, index);
    hunt->spending.taken += taken;
    return taken;
}

cktune_status hunt_enqueue(struct hunt *hunt, size_t index)
{
    bool first = hunt->kernel_states[index] == KERNEL_ABSENT;
    hunt->pending[hunt->pending_count++] = (struct pending){index, now_s(), first};
    if (!first)
        return CKTUNE_OK;
    hunt->queued_kernels++;
    set_kernel_state(hunt, index, KERNEL_QUEUED);
    return attempt_submit(&hunt->attempt, &candidate_at(hunt, index)->instance);
}

size_t hunt_first_compiled(const struct hunt *hunt)
{
    size_t at = 0;
    while (at < hunt->pending_count &&
           !attempt_is_compiled(&hunt->attempt,
                                &candidate_at(hunt, hunt->pending[at].index)->instance))
        at++;
    return at;
}

static cktune_status run_trial(struct hunt *hunt, size_t index, struct compiled *compiled)
{
    struct attempt *attempt = &hunt->attempt;
    const struct candidate *candidate = candidate_at(hunt, index);
    struct trial_result result = {0};
    cktune_status status = attempt_compile(attempt, &candidate->instance, compiled);
    if (status == CKTUNE_ERROR_UNSUPPORTED) {
        attempt_fail(attempt, index, cktune_message());
    } else {
        TRY(status);
        TRY(bench_add(hunt->bench, candidate->kernel));
        struct trial_candidate trial = {candidate->instance, compiled->code, compiled->bytes};
        TRY(gpu_trial(hunt->bench->trials, attempt->problem, &trial, hunt->best_us, &result));
        if (result.verdict.kind == OUTCOME_VERIFIED)
            attempt_pass(attempt, index, result.time_us, result.spread_us);
        else
            attempt_fail_trial(attempt, index, &result.verdict);
    }
    attempt->task->tried++;
    trial_log_write(attempt, index, result.cut_short ? "rough" : "search", &compiled->resources);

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
    if (hunt->kernel_states[index] != KERNEL_READY)
        set_kernel_state(hunt, index, KERNEL_READY);
    tell(hunt, index);
    return CKTUNE_OK;
}

cktune_status hunt_measure_pending(struct hunt *hunt, size_t place)
{
    struct pending pending = hunt->pending[place];
    hunt->pending_count--;
    memmove(&hunt->pending[place], &hunt->pending[place + 1],
            (hunt->pending_count - place) * sizeof pending);
    TRY(hunt_measure(hunt, pending.index));
    if (!pending.first)
        return CKTUNE_OK;
    hunt->queued_kernels--;
    hunt->measured_kernels++;
    if (pending.queued_s > 0)
        hunt->bench->compiling_s += (now_s() - pending.queued_s - hunt->bench->compiling_s) / 4;
    return CKTUNE_OK;
}
