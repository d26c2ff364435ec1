/* Times kernels by replaying captured graphs between device events.
 *
 * In a model a call lies between kernels that are not ours, so it cannot hide its start behind the
 * end of the last call, as it would in a loop of its own. In the graphs a small spacer kernel
 * therefore follows each call. A call's time is what it adds to a graph of the spacers alone.
 *
 * One lone launch gives a rough time, which sets how many calls go into a graph of about 400 us.
 * Each replay of the graph is one sample, and the result is their median. A candidate that is
 * clearly slower than the best so far is dropped after the lone launch or after three samples.
 * Finalists are replayed in turns, so that a drift of the clock or the temperature affects all
 * alike. */
#include "tuner/timing/timing.h"

#include "src/driver/driver.h"
#include "src/util/numbers.h"
#include "tuner/util/sort.h"

#include <math.h>
#include <stdlib.h>

/* A graph runs for about this long, so that the cost of starting it is lost in it. */
#define GRAPH_US 400.0
#define MOST_CALLS 32

#define SPACERS_TIMED 64
#define LEAST_US 0.01 /* noise must not make the time of an empty launch negative */

/* A lone launch takes up to this much longer than one in a graph. */
#define LONE_LAUNCH_US 30.0

/* Timing stops after one launch if a candidate takes over HOPELESS times the best time so far, and
 * after the first rounds if it takes over BEHIND times. */
#define HOPELESS 2.0
#define BEHIND 1.15

/* A launch that takes this long hides all noise, so it needs no graph and few rounds. */
#define LONG_LAUNCH_US 100e3

#define FIRST_ROUNDS 3
#define MOST_ROUNDS 40

/* The time that is spent on one candidate, within a least and a most count of rounds. */
static const struct effort {
    double time_us;
    int64_t least, most;
} search_effort = {4e3, 2, 8}, race_effort = {30e3, 10, MOST_ROUNDS},
  brief_race_effort = {6e3, 5, 15};

struct timer {
    struct timed_calls calls;
    struct verifier *verifier; /* NULL after timer_open_calls(), which has no rotation either */
    struct device *device;
    void *stream;
    struct rotation rotation;
    bool brief;
    double spacer_us;                           /* for each spacer in a graph of nothing else */
    void *events[2 * MOST_RACED * MOST_ROUNDS]; /* each made when it is first needed */
};

struct timed_graph {
    void *handle;
    int64_t calls;
    double lone_us;
    double samples_us[MOST_ROUNDS];
    size_t sample_count;
};

static double quantile(const double *sorted, size_t count, double share)
{
    double place = share * (double)(count - 1);
    double below = sorted[(size_t)floor(place)];
    return below + (place - floor(place)) * (sorted[(size_t)ceil(place)] - below);
}

struct timing timing_of_samples(double *samples_us, size_t count)
{
    sort_doubles(samples_us, count);
    return (struct timing){quantile(samples_us, count, 0.5),
                           (quantile(samples_us, count, 0.75) - quantile(samples_us, count, 0.25)) /
                               2};
}

static cktune_status mark(struct timer *timer, size_t event)
{
    if (!timer->events[event])
        TRY(driver_event_create(timer->device, &timer->events[event]));
    return driver_event_record(timer->device, timer->events[event], timer->stream);
}

static cktune_status elapsed_us(const struct timer *timer, size_t turn, double *time_us)
{
    return driver_elapsed_us(timer->device, timer->events[2 * turn], timer->events[2 * turn + 1],
                             time_us);
}

static double without_spacer(const struct timer *timer, double time_us)
{
    return fmax(time_us - timer->spacer_us, LEAST_US);
}

static cktune_status reserve_workspace(const struct timer *timer, struct timed_kernel candidate)
{
    return timer->verifier ? verifier_reserve(timer->verifier, candidate.instance) : CKTUNE_OK;
}

static cktune_status queue_between_calls(const struct timer *timer, int64_t call)
{
    if (timer->calls.restore)
        TRY(timer->calls.restore(timer->calls.context, call));
    return backend_queue_spacer(timer->calls.backend);
}

static cktune_status queue_calls(struct timer *timer, struct timed_kernel candidate, int64_t count)
{
    TRY(reserve_workspace(timer, candidate));
    for (int64_t call = 0; call < count; call++) {
        TRY(timer->calls.queue(timer->calls.context, candidate, call));
        TRY(queue_between_calls(timer, call));
    }
    return CKTUNE_OK;
}

static cktune_status time_lone_launch(struct timer *timer, struct timed_kernel candidate,
                                      struct timed_graph *graph)
{
    TRY(reserve_workspace(timer, candidate));
    TRY(mark(timer, 0));
    TRY(queue_calls(timer, candidate, 1));
    TRY(mark(timer, 1));
    TRY(elapsed_us(timer, 0, &graph->lone_us));
    graph->lone_us = without_spacer(timer, graph->lone_us);
    return CKTUNE_OK;
}

/* A graph goes through the copies a whole number of times, and only once if there is ballast. */
static cktune_status capture(struct timer *timer, struct timed_kernel candidate, double call_us,
                             struct timed_graph *graph)
{
    struct rotation_plan plan = timer->calls.plan;
    int64_t wanted = (int64_t)ceil(fmin(GRAPH_US / fmax(call_us, 1), MOST_CALLS));
    graph->calls = plan.ballast_bytes ? plan.copies : round_up(wanted, plan.copies);
    TRY(driver_capture_begin(timer->device, timer->stream));
    cktune_status status = queue_calls(timer, candidate, graph->calls);
    cktune_status ended = driver_capture_end(timer->device, timer->stream, &graph->handle);
    return status == CKTUNE_OK ? ended : status;
}

/* The order is reversed in every other round, so that no kernel always follows the same one. */
static size_t candidate_in_turn(size_t turn, size_t count)
{
    return turn / count % 2 ? count - 1 - turn % count : turn % count;
}

/* All is queued before anything is waited for, behind a round that warms up: the GPU never waits
 * for the host between two events. */
static cktune_status run_rounds(struct timer *timer, struct timed_graph *graphs, size_t count,
                                int64_t rounds)
{
    size_t turns = (size_t)rounds * count;
    for (size_t i = 0; i < count; i++)
        TRY(driver_graph_launch(timer->device, graphs[i].handle, timer->stream));
    for (size_t turn = 0; turn < turns; turn++) {
        TRY(rotation_sweep(timer->calls.backend, timer->calls.plan, timer->calls.ballast));
        TRY(mark(timer, 2 * turn));
        TRY(driver_graph_launch(timer->device, graphs[candidate_in_turn(turn, count)].handle,
                                timer->stream));
        TRY(mark(timer, 2 * turn + 1));
    }
    for (size_t turn = 0; turn < turns; turn++) {
        struct timed_graph *graph = &graphs[candidate_in_turn(turn, count)];
        double time_us = 0;
        TRY(elapsed_us(timer, turn, &time_us));
        graph->samples_us[graph->sample_count++] =
            without_spacer(timer, time_us / (double)graph->calls);
    }
    return CKTUNE_OK;
}

static cktune_status time_spacers(struct timer *timer)
{
    struct timed_graph graph = {.calls = SPACERS_TIMED};
    TRY(driver_capture_begin(timer->device, timer->stream));
    cktune_status status = CKTUNE_OK;
    for (int i = 0; status == CKTUNE_OK && i < SPACERS_TIMED; i++)
        status = queue_between_calls(timer, i);
    cktune_status ended = driver_capture_end(timer->device, timer->stream, &graph.handle);
    status = status == CKTUNE_OK ? ended : status;
    if (status == CKTUNE_OK)
        status = run_rounds(timer, &graph, 1, FIRST_ROUNDS);
    if (status == CKTUNE_OK)
        timer->spacer_us = timing_of_samples(graph.samples_us, graph.sample_count).time_us;
    driver_graph_destroy(timer->device, graph.handle);
    return status;
}

/* Closes the timer unless the status and this both succeed. */
static cktune_status finish_opening(struct timer *timer, cktune_status status, struct timer **out)
{
    timer->device = timer->calls.backend->device;
    timer->stream = timer->calls.backend->stream;
    if (status == CKTUNE_OK)
        status = time_spacers(timer);
    if (status == CKTUNE_OK)
        *out = timer;
    else
        timer_close(timer);
    return status;
}

static cktune_status queue_operation(void *context, struct timed_kernel candidate, int64_t call)
{
    const struct timer *timer = context;
    cktune_buffers buffers = rotation_buffers(&timer->rotation, call);
    return launch(candidate.kernel, candidate.instance, &timer->verifier->problem, &buffers,
                  timer->stream);
}

cktune_status timer_open(struct verifier *verifier, struct timer **out)
{
    struct timer *timer = calloc(1, sizeof *timer);
    *out = NULL;
    if (!timer)
        return out_of_memory();
    timer->verifier = verifier;
    cktune_status status = rotation_open(verifier, &timer->rotation);
    timer->calls = (struct timed_calls){
        &verifier->backend, timer->rotation.plan,
        status == CKTUNE_OK ? rotation_ballast(&timer->rotation) : NULL, timer, queue_operation};
    return finish_opening(timer, status, out);
}

cktune_status timer_open_calls(const struct timed_calls *calls, struct timer **out)
{
    struct timer *timer = calloc(1, sizeof *timer);
    *out = NULL;
    if (!timer)
        return out_of_memory();
    timer->calls = *calls;
    return finish_opening(timer, CKTUNE_OK, out);
}

void timer_close(struct timer *timer)
{
    if (!timer)
        return;
    for (size_t i = 0; i < COUNT_OF(timer->events); i++)
        driver_event_destroy(timer->device, timer->events[i]);
    rotation_close(&timer->rotation);
    free(timer);
}

void timer_be_brief(struct timer *timer)
{
    timer->brief = true;
}

static int64_t rounds_for(const struct effort *effort, double graph_us)
{
    double rounds = fmin(effort->time_us / fmax(graph_us, 1), (double)effort->most);
    return graph_us > LONG_LAUNCH_US ? 2 : larger(effort->least, (int64_t)rounds);
}

/* In brief timing no verification has warmed the kernel up, and a first launch is slow. So the
 * rival's time sets the count of calls, or with no rival a second launch does. */
static cktune_status measure(struct timer *timer, struct timed_kernel candidate, double rival_us,
                             struct timed_graph *graph, struct timing *out)
{
    bool rivalled = rival_us > 0;
    if (timer->brief && !rivalled)
        TRY(queue_calls(timer, candidate, 1));
    TRY(time_lone_launch(timer, candidate, graph));
    double hopeless_us = rivalled ? HOPELESS * rival_us + LONE_LAUNCH_US : INFINITY;
    double enough_us = fmin(hopeless_us, LONG_LAUNCH_US);
    if (graph->lone_us > enough_us) {
        /* Once more, as the host may have been held up between the events. */
        double first_us = graph->lone_us;
        TRY(time_lone_launch(timer, candidate, graph));
        *out = (struct timing){fmin(first_us, graph->lone_us), fabs(first_us - graph->lone_us)};
        out->cut_short = out->time_us > hopeless_us;
        if (out->time_us > enough_us)
            return CKTUNE_OK;
    }
    TRY(capture(timer, candidate, timer->brief && rivalled ? rival_us : graph->lone_us, graph));
    TRY(run_rounds(timer, graph, 1, FIRST_ROUNDS));
    *out = timing_of_samples(graph->samples_us, graph->sample_count);
    out->cut_short = rivalled && out->time_us - out->spread_us > BEHIND * rival_us;
    if (out->cut_short || timer->brief)
        return CKTUNE_OK;
    TRY(run_rounds(timer, graph, 1,
                   rounds_for(&search_effort, out->time_us * (double)graph->calls)));
    *out = timing_of_samples(graph->samples_us, graph->sample_count);
    return CKTUNE_OK;
}

cktune_status timer_measure(struct timer *timer, struct timed_kernel candidate, double rival_us,
                            struct timing *out)
{
    struct timed_graph graph = {0};
    cktune_status status = measure(timer, candidate, rival_us, &graph, out);
    driver_graph_destroy(timer->device, graph.handle);
    return status;
}

/* The lone launches also grow the workspace to its largest before any graph holds its address. All
 * graphs have the same count of calls, so the cost of starting one falls on all alike. */
static cktune_status race(struct timer *timer, const struct timed_kernel *candidates,
                          struct timed_graph *graphs, size_t count)
{
    double fastest_us = INFINITY;
    for (size_t i = 0; i < count; i++) {
        TRY(time_lone_launch(timer, candidates[i], &graphs[i]));
        fastest_us = fmin(fastest_us, graphs[i].lone_us);
    }
    for (size_t i = 0; i < count; i++)
        TRY(capture(timer, candidates[i], fastest_us, &graphs[i]));
    const struct effort *effort = timer->brief ? &brief_race_effort : &race_effort;
    return run_rounds(timer, graphs, count,
                      rounds_for(effort, fastest_us * (double)graphs[0].calls));
}

cktune_status timer_race(struct timer *timer, const struct timed_kernel *candidates, size_t count,
                         struct timing *out)
{
    struct timed_graph graphs[MOST_RACED] = {0};
    cktune_status status = count > 0 ? race(timer, candidates, graphs, count) : CKTUNE_OK;
    for (size_t i = 0; i < count; i++) {
        if (status == CKTUNE_OK)
            out[i] = timing_of_samples(graphs[i].samples_us, graphs[i].sample_count);
        driver_graph_destroy(timer->device, graphs[i].handle);
    }
    return status;
}
