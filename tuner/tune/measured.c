/* Tuning on one GPU: what to compile and what to measure next.
 *
 * A kernel takes about a second to compile, and a candidate some milliseconds to time. A search
 * with a budget in time is therefore eager: it measures the best candidate whose kernel is ready,
 * and asks the compile queue for the best of the rest. A search with a budget in candidates
 * measures them in the order in which they were proposed, so that the same seed and times give the
 * same choices. A random search does too, to stay unbiased. */
#include "src/util/numbers.h"
#include "tuner/tune/finalists.h"
#include "tuner/tune/gpu_search.h"
#include "tuner/tune/initial_candidates.h"
#include "tuner/tune/main_loops.h"
#include "tuner/tune/odd_sizes.h"
#include "tuner/tune/tuning_db.h"
#include "tuner/tune/vendor_search.h"
#include "tuner/util/clock.h"

enum { TRIES_PER_QUALITY = 4, LEAST_READY_KERNELS = 10 };
#define REQUEST_PERIOD_S 0.03

static bool is_guided(const struct gpu_search *search)
{
    return search->attempt.tuning->options->strategy == STRATEGY_GUIDED;
}

/* The budget is extended until one candidate has passed. */
static bool needs_a_pass(const struct gpu_search *search)
{
    return search->best_us == 0 && search->tried < MOST_FAILURES;
}

static bool trial_fits(const struct gpu_search *search)
{
    return budget_fits_trial(&search->budget, search->trial_s, search->tried);
}

/* Whether there is time for a candidate that will be ready in `wait_s` seconds. */
static bool has_time(const struct gpu_search *search, double wait_s)
{
    return needs_a_pass(search) || search->tried_kernels < search->budget.least_kernels ||
           (now_s() + wait_s < search->budget.deadline_s && trial_fits(search));
}

static bool has_room(const struct gpu_search *search)
{
    return search->tried + search->queued < search->budget.most_candidates ||
           (needs_a_pass(search) && search->queued == 0);
}

static size_t count_passed(const struct attempt *attempt, int qualities)
{
    size_t count = 0;
    for (size_t i = 0; i < attempt->candidates.count; i++)
        count += attempt->results[i].state == PASSED &&
                 attempt_has(attempt, &attempt->candidates.items[i].instance, qualities);
    return count;
}

static void queue_if_room(struct gpu_search *search, size_t index)
{
    if (index < search->attempt.candidates.count && has_room(search))
        gpu_search_enqueue(search, index);
}

/* Queues the cost model's first choice, its first choice that meets every constraint, and the
 * winners of similar problems. If such a winner is not a candidate here, the best candidate with
 * its kernel is queued instead. */
static cktune_status queue_likely_winners(struct gpu_search *search)
{
    const struct candidates *candidates = &search->attempt.candidates;
    size_t plain = 0;
    while (plain < candidates->count &&
           !attempt_has(&search->attempt, &candidates->items[plain].instance, ALL_QUALITIES))
        plain++;
    queue_if_room(search, 0);
    queue_if_room(search, plain);

    struct instance winners[SIMILAR_WINNERS];
    size_t count = 0;
    TRY(tuning_db_similar_winners(&search->attempt, winners, &count));
    for (size_t i = 0; i < count; i++) {
        uint64_t kernel = kernel_identity(&winners[i]);
        size_t index = candidates_find(candidates, &winners[i]);
        for (size_t j = 0; j < candidates->count && index == candidates->count; j++)
            if (candidates->items[j].kernel == kernel)
                index = j;
        queue_if_room(search, index);
    }
    return CKTUNE_OK;
}

/* Queues a candidate of each main loop, with or without room in the budget. They come early, so
 * that the search can follow up a loop that is faster than its estimate. They are added to the
 * least count of kernels, which is meant for the search's own choices. */
static void queue_main_loops(struct gpu_search *search)
{
    size_t indices[MOST_MAIN_LOOPS];
    size_t count =
        main_loops_untimed(&search->attempt.candidates, search->attempt.results, indices);
    size_t queued_before = search->queued;
    for (size_t i = 0; i < count; i++)
        gpu_search_enqueue(search, indices[i]);
    if (search->budget.least_kernels > 0)
        search->budget.least_kernels += search->queued - queued_before;
}

/* Times the main loops whose candidate failed, or was not compiled before the time was up. */
static cktune_status finish_main_loops(struct gpu_search *search)
{
    _Static_assert(MOST_MAIN_LOOPS <= MOST_REQUESTS, "the queue must hold one of each");
    const struct attempt *attempt = &search->attempt;
    while (search->best_us > 0) {
        search->queued = main_loops_untimed(&attempt->candidates, attempt->results, search->queue);
        if (search->queued == 0)
            break;
        gpu_search_request_kernels(search, 0);
        while (search->queued > 0) {
            search_take(search->state, search->queue[0]);
            TRY(gpu_search_measure_queued(search, 0));
        }
    }
    return CKTUNE_OK;
}

static cktune_status search_in_order(struct gpu_search *search)
{
    /* A guided search must not choose most of a small budget before it has learned anything. */
    size_t longest = MOST_REQUESTS;
    if (is_guided(search)) {
        longest = (size_t)smaller((int64_t)search->budget.most_candidates / 3 + 1, 48);
        struct initial_candidates initial;
        TRY(initial_candidates_choose(&search->attempt.candidates, search->attempt.tuning->options,
                                      &initial));
        for (size_t i = 0; i < initial.count; i++)
            queue_if_room(search, initial.indices[i]);
    }

    while (has_time(search, 0)) {
        size_t index = 0;
        while (search->queued < longest && has_room(search) &&
               gpu_search_propose(search, (struct candidate_filter){CODE_IN_ANY_STATE}, &index))
            search->queue[search->queued++] = index;
        if (search->queued == 0)
            break;
        gpu_search_request_kernels(search, 0);
        TRY(gpu_search_measure_queued(search, 0));
    }
    return CKTUNE_OK;
}

/* Measures one candidate whose kernel is compiled, if there is one. Past the deadline it takes only
 * new kernels, since only those count toward `least_kernels`. */
static cktune_status measure_any_ready(struct gpu_search *search, bool *measured)
{
    *measured = true;
    for (size_t slot = 0; slot < search->queued; slot++)
        if (search->code_states[search->queue[slot]] == CODE_READY)
            return gpu_search_measure_queued(search, slot);
    struct candidate_filter ready = {
        CODE_READY, .new_kernel = now_s() >= search->budget.deadline_s && !needs_a_pass(search)};
    size_t index = 0;
    *measured = gpu_search_propose(search, ready, &index);
    return *measured ? gpu_search_measure(search, index) : CKTUNE_OK;
}

/* Stops requesting kernels once they would be ready too late, so the cores compile for the next
 * problems. */
static cktune_status search_eagerly(struct gpu_search *search)
{
    struct tuning *tuning = search->attempt.tuning;
    double requested_s = 0;
    while (has_time(search, 0)) {
        gpu_search_poll(search);
        bool requesting = has_time(search, compile_queue_compiling_s(tuning->compile_queue));
        if (now_s() >= requested_s + REQUEST_PERIOD_S) {
            gpu_search_request_kernels(search, requesting ? 2 * (size_t)tuning->options->jobs : 0);
            requested_s = now_s();
        }
        bool measured = false;
        TRY(measure_any_ready(search, &measured));
        if (measured)
            continue;
        if (!gpu_search_has(
                search, (struct candidate_filter){CODE_COMPILING | (requesting ? CODE_ABSENT : 0)}))
            break;
        if (!gpu_search_has(search, (struct candidate_filter){CODE_COMPILING}))
            requested_s = 0; /* the cores have nothing of this problem's, so ask again at once */
        nap_ms(3);
    }
    return CKTUNE_OK;
}

/* If compiling used up the whole budget, the kernels that are ready are still tried. A trial costs
 * about a hundredth of a compilation. */
static cktune_status try_compiled_kernels(struct gpu_search *search)
{
    size_t index = 0;
    while (search->tried_kernels < LEAST_READY_KERNELS && trial_fits(search)) {
        gpu_search_poll(search);
        if (!gpu_search_propose(search, (struct candidate_filter){CODE_READY, .new_kernel = true},
                                &index))
            break;
        TRY(gpu_search_measure(search, index));
    }
    return CKTUNE_OK;
}

/* Measures a few candidates with these qualities. The search may have tried only split-K, which
 * some lookups' constraints rule out. */
static cktune_status cover(struct gpu_search *search, int qualities)
{
    size_t index = 0;
    for (size_t passed = count_passed(&search->attempt, qualities);
         passed < (trial_fits(search) ? TRIES_PER_QUALITY : 1) &&
         gpu_search_propose(search, (struct candidate_filter){CODE_READY, qualities}, &index);
         passed++)
        TRY(gpu_search_measure(search, index));
    return CKTUNE_OK;
}

static cktune_status spend_budget(struct gpu_search *search)
{
    const struct options *options = search->attempt.tuning->options;
    if (options->budget.count || options->strategy == STRATEGY_RANDOM)
        return search_in_order(search);

    TRY(search_eagerly(search));
    TRY(try_compiled_kernels(search));
    for (int qualities = OUR_OWN - 1; qualities > 0; qualities--)
        TRY(cover(search, qualities));
    return CKTUNE_OK;
}

/* With `family=vendor`, the first of our own that passes is stored beside the winner. */
static cktune_status explore_vendor_alone(struct gpu_search *search, struct attempt *algorithms)
{
    TRY(vendor_search_run(search, algorithms));
    for (size_t i = 0; i < search->attempt.candidates.count && needs_a_pass(search); i++)
        if (search_take(search->state, i))
            TRY(gpu_search_measure(search, i));
    return CKTUNE_OK;
}

/* The vendor's algorithms take their share of a count first. Otherwise they run while our first
 * kernels compile. */
static cktune_status explore(struct gpu_search *search, struct attempt *algorithms)
{
    const struct tuning *tuning = search->attempt.tuning;
    TRY(attempt_submit_general(&search->attempt));
    TRY(odd_sizes_submit(&search->attempt));
    if (tuning->vendor_use == VENDOR_ALONE)
        return explore_vendor_alone(search, algorithms);
    if (tuning->options->budget.count)
        TRY(vendor_search_run(search, algorithms));
    if (is_guided(search)) {
        TRY(queue_likely_winners(search));
        queue_main_loops(search);
    }
    if (!tuning->options->budget.count) {
        gpu_search_request_kernels(search,
                                   is_guided(search) ? 2 * (size_t)tuning->options->jobs : 0);
        TRY(vendor_search_run(search, algorithms));
    }
    TRY(spend_budget(search));
    return is_guided(search) ? finish_main_loops(search) : CKTUNE_OK;
}

static void tune_all(struct tuning *tuning, const struct tuning_gpu *gpu)
{
    for (struct tuning_task *task = tuning_claim(tuning); task; task = tuning_claim(tuning)) {
        struct gpu_search search;
        struct attempt algorithms = {0};
        cktune_status status = gpu_search_open(tuning, task, gpu, &search);
        if (status == CKTUNE_OK)
            status = explore(&search, &algorithms);
        compile_queue_request(tuning->compile_queue, gpu->gpu_index, NULL, NULL, 0);
        if (status == CKTUNE_OK)
            status = vendor_search_join(&search, &algorithms);
        if (status == CKTUNE_OK)
            status = run_final_round(&search.attempt, gpu->trials);
        tuning_end_task(tuning, task, status);
        attempt_close(&algorithms);
        gpu_search_close(&search);
    }
}

void tune_by_measurement(struct tuning *tuning, size_t gpu_index)
{
    int ordinal = tuning->workload->ordinals[gpu_index];
    uint64_t seed = (uint64_t)tuning->options->seed;
    struct tuning_gpu gpu = {.gpu_index = gpu_index};
    cktune_status status =
        is_among_stored(tuning)
            ? gpu_trials_open_stored(tuning->pool, tuning->stored_kernels.databases, ordinal, seed,
                                     &gpu.trials)
            : gpu_trials_open(tuning->pool, ordinal, seed, &gpu.trials);
    if (status != CKTUNE_OK) {
        set_message("GPU %d is left out: %s", ordinal, cktune_message());
        tuning_warn(tuning, NULL);
    } else if (is_among_stored(tuning)) {
        tune_among_stored(tuning, gpu.trials);
    } else {
        if (wants_invariance(tuning->options))
            gpu_trials_check_invariance(gpu.trials, tuning->pool, tuning->target);
        tune_all(tuning, &gpu);
    }
    gpu_trials_close(gpu.trials);
}
