/* The compile queue. Each of --jobs threads takes the next requested kernel, from the GPUs in turn,
 * and waits while the compile pool builds it. With no request it takes a kernel of a later
 * problem (see lookahead.c).
 *
 * The code stays in the compile pool's cache. The queue only tracks each kernel's state. */
#include "tuner/tune/compile_queue.h"

#include "src/util/map.h"
#include "tuner/tune/lookahead.h"
#include "tuner/util/clock.h"

#include <stdlib.h>

struct kernel_requests {
    struct candidate items[MOST_REQUESTS];
    size_t next, count;
};

struct compile_queue {
    struct tuning *tuning;
    struct lookahead lookahead;
    pthread_t *threads;
    size_t thread_count;

    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t requested;
    bool closing;
    struct map states; /* an enum code_state for each kernel that was looked for or requested */
    double compiling_s;
    size_t next_gpu;
    struct kernel_requests requests[];
};

/* ---- These need the queue's lock ---- */

static enum code_state state_of(const struct compile_queue *queue, uint64_t kernel)
{
    const enum code_state *state = map_get(&queue->states, kernel);
    return state ? *state : CODE_ABSENT;
}

/* Sets the state of an absent kernel, and returns where it is kept. Returns NULL, and changes
 * nothing, if the kernel is not absent or memory is short. */
static enum code_state *advance(struct compile_queue *queue, uint64_t kernel, enum code_state to)
{
    if (state_of(queue, kernel) != CODE_ABSENT)
        return NULL;
    enum code_state *state = map_get(&queue->states, kernel);
    if (!state) {
        state = malloc(sizeof *state);
        if (!state || map_add(&queue->states, kernel, state) != CKTUNE_OK) {
            free(state);
            return NULL;
        }
    }
    *state = to;
    return state;
}

/* Takes the next request, from each GPU in turn. */
static bool take_request(struct compile_queue *queue, struct candidate *out)
{
    size_t gpu_count = queue->tuning->workload->gpu_count;
    for (size_t i = 0; i < gpu_count; i++) {
        struct kernel_requests *requests = &queue->requests[queue->next_gpu++ % gpu_count];
        if (requests->next < requests->count) {
            *out = requests->items[requests->next++];
            return true;
        }
    }
    return false;
}

/* Compiles the kernel if it is absent, and releases the lock meanwhile. It ignores a failure, which
 * the search gets when it asks for the code. */
static void compile(struct compile_queue *queue, const struct candidate *candidate)
{
    char source[SOURCE_BYTES];
    enum code_state *state = advance(queue, candidate->kernel, CODE_COMPILING);
    if (!state)
        return;
    pthread_mutex_unlock(&queue->lock);
    struct compile_request request = tuning_request(queue->tuning, &candidate->instance, source);
    double started_s = now_s();
    bool cached = compile_is_cached(queue->tuning->pool, &request);
    if (!cached) {
        struct compiled compiled;
        (void)compile_wait(queue->tuning->pool, &request, &compiled);
        compiled_free(&compiled);
    }
    pthread_mutex_lock(&queue->lock);
    *state = CODE_READY;
    if (!cached)
        queue->compiling_s += (now_s() - started_s - queue->compiling_s) / 8;
}

static void *keep_compiling(void *argument)
{
    struct compile_queue *queue = argument;
    bool more_ahead = true;
    pthread_mutex_lock(&queue->lock);
    while (!queue->closing) {
        struct candidate candidate;
        bool found = take_request(queue, &candidate);
        if (!found && more_ahead) {
            double compiling_s = queue->compiling_s;
            pthread_mutex_unlock(&queue->lock);
            found = more_ahead =
                lookahead_next(&queue->lookahead, queue->tuning, compiling_s, &candidate);
            pthread_mutex_lock(&queue->lock);
        } else if (!found) {
            pthread_cond_wait(&queue->requested, &queue->lock);
        }
        if (found)
            compile(queue, &candidate);
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

/* ---- The interface ---- */

cktune_status compile_queue_open(struct tuning *tuning, struct compile_queue **out)
{
    size_t jobs = (size_t)tuning->options->jobs;
    struct compile_queue *queue =
        calloc(1, sizeof *queue + tuning->workload->gpu_count * sizeof *queue->requests);
    *out = queue;
    if (!queue)
        return out_of_memory();
    queue->tuning = tuning;
    pthread_mutex_init(&queue->lookahead.lock, NULL);
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->requested, NULL);
    queue->threads = calloc(jobs, sizeof *queue->threads);
    if (!queue->threads)
        return out_of_memory();
    int error = 0;
    while (queue->thread_count < jobs && !error) {
        error = pthread_create(&queue->threads[queue->thread_count], NULL, keep_compiling, queue);
        queue->thread_count += !error;
    }
    return queue->thread_count > 0
               ? CKTUNE_OK
               : failure(CKTUNE_ERROR_SYSTEM, "cannot start a thread: %s", strerror(error));
}

void compile_queue_close(struct compile_queue *queue)
{
    if (!queue)
        return;
    pthread_mutex_lock(&queue->lock);
    queue->closing = true;
    pthread_cond_broadcast(&queue->requested);
    pthread_mutex_unlock(&queue->lock);
    for (size_t i = 0; i < queue->thread_count; i++)
        pthread_join(queue->threads[i], NULL);
    map_free(&queue->states, free);
    free(queue->threads);
    free(queue);
}

void compile_queue_request(struct compile_queue *queue, size_t gpu_index,
                           const struct candidates *candidates, const size_t *indices, size_t count)
{
    struct kernel_requests *requests = &queue->requests[gpu_index];
    pthread_mutex_lock(&queue->lock);
    requests->next = 0;
    requests->count = 0;
    for (size_t i = 0; i < count && requests->count < MOST_REQUESTS; i++)
        if (state_of(queue, candidates->items[indices[i]].kernel) == CODE_ABSENT)
            requests->items[requests->count++] = candidates->items[indices[i]];
    if (requests->count > 0)
        pthread_cond_broadcast(&queue->requested);
    pthread_mutex_unlock(&queue->lock);
}

void compile_queue_find_cached(struct compile_queue *queue, const struct candidates *candidates)
{
    pthread_mutex_lock(&queue->lock);
    for (size_t i = 0; i < candidates->count; i++) {
        const struct candidate *candidate = &candidates->items[i];
        if (map_get(&queue->states, candidate->kernel))
            continue;
        char source[SOURCE_BYTES];
        pthread_mutex_unlock(&queue->lock);
        struct compile_request request =
            tuning_request(queue->tuning, &candidate->instance, source);
        bool cached = compile_is_cached(queue->tuning->pool, &request);
        pthread_mutex_lock(&queue->lock);
        advance(queue, candidate->kernel, cached ? CODE_READY : CODE_ABSENT);
    }
    pthread_mutex_unlock(&queue->lock);
}

void compile_queue_states(struct compile_queue *queue, const struct candidates *candidates,
                          uint8_t *states)
{
    pthread_mutex_lock(&queue->lock);
    for (size_t i = 0; i < candidates->count; i++)
        states[i] = (uint8_t)state_of(queue, candidates->items[i].kernel);
    pthread_mutex_unlock(&queue->lock);
}

double compile_queue_compiling_s(struct compile_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    double seconds = queue->compiling_s;
    pthread_mutex_unlock(&queue->lock);
    return seconds;
}
