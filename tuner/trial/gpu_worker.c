/* Verifies and times candidates, in a process of its own. It ends with all that it holds. */
#include "tuner/trial/gpu_worker.h"

#include "src/driver/driver.h"
#include "tuner/timing/timing.h"
#include "tuner/verify/verifier.h"

_Static_assert(MOST_RUNNERS >= MOST_FINALISTS, "all finalists run in one race");

struct bench {
    struct device *device;
    struct verifier_options options;
    struct verifier *verifier;
    struct timer *timer; /* made when it is first needed */
};

static cktune_status open_gpu(struct bench *bench, const struct gpu_request *request,
                              struct part code)
{
    TRY(driver_open(request->ordinal, &bench->device));
    bench->options.seed = request->seed;
    TRY(driver_stream_create(bench->device, &bench->options.stream));
    return bench->device->calls->load(bench->device, code.bytes, code.count,
                                      &bench->options.module);
}

static cktune_status prepare(struct bench *bench, const struct part *parts)
{
    cktune_problem problem = problem_from_parts(parts);
    timer_close(bench->timer);
    bench->timer = NULL;
    verifier_close(bench->verifier);
    return verifier_open(bench->device, &problem, &bench->options, &bench->verifier);
}

static cktune_status time_runners(struct bench *bench, const struct gpu_request *request,
                                  const struct runner *runners, size_t count,
                                  struct trial_result *results)
{
    struct timing timings[MOST_RUNNERS];
    if (!bench->timer)
        TRY(timer_open(bench->verifier, &bench->timer));
    cktune_status status = request->task == GPU_RACE
                               ? timer_race(bench->timer, runners, count, timings)
                               : timer_measure(bench->timer, *runners, request->rival_us, timings);
    if (status != CKTUNE_OK)
        results->verdict = verifier_blame(bench->verifier, status);
    for (size_t i = 0; status == CKTUNE_OK && i < count; i++) {
        results[i].time_us = timings[i].time_us;
        results[i].spread_us = timings[i].spread_us;
        results[i].cut_short = timings[i].cut_short;
    }
    return CKTUNE_OK;
}

static cktune_status run_loaded(struct bench *bench, const struct gpu_request *request,
                                const struct runner *runners, size_t count,
                                struct trial_result *results)
{
    if (request->task != GPU_RACE)
        TRY(verifier_check(bench->verifier, runners->kernel, runners->instance, &results->verdict));
    if (request->task == GPU_VERIFY || results->verdict.kind != OUTCOME_VERIFIED)
        return CKTUNE_OK;
    return time_runners(bench, request, runners, count, results);
}

/* What goes wrong in a race is the verdict of its first runner, whoever is at fault. */
static cktune_status run(struct bench *bench, const struct gpu_request *request,
                         const struct part *parts, size_t count, struct trial_result *results)
{
    struct loaded_kernel kernels[MOST_RUNNERS] = {0};
    struct runner runners[MOST_RUNNERS] = {0};
    cktune_status status = CKTUNE_OK;
    for (size_t i = 0; status == CKTUNE_OK && i < count; i++) {
        runners[i] = (struct runner){&kernels[i], parts[2 * i].bytes};
        status =
            kernel_load(bench->device, parts[2 * i + 1].bytes, parts[2 * i + 1].count, &kernels[i]);
    }
    if (status == CKTUNE_OK) {
        status = run_loaded(bench, request, runners, count, results);
    } else {
        results->verdict = verifier_blame(bench->verifier, status);
        status = CKTUNE_OK;
    }
    for (size_t i = 0; i < count; i++)
        kernel_unload(&kernels[i]);
    return status;
}

static cktune_status handle(void *bench, const struct message *message,
                            struct trial_result *results)
{
    const struct gpu_request *request = message->parts[0].bytes;
    if (request->task == GPU_OPEN)
        return open_gpu(bench, request, message->parts[1]);
    if (request->task == GPU_PREPARE)
        return prepare(bench, message->parts + 1);
    return run(bench, request, message->parts + 1, message->part_count / 2, results);
}

void serve_gpu(int channel)
{
    struct bench bench = {0};
    answer_requests(channel, handle, &bench);
}
