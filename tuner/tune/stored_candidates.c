/* Orders the stored kernels for one problem.
 *
 * First comes what a lookup serves, with no constraint and with each, so that the search ends no
 * worse than that. The other kernels follow by a lookup's score: the cost model's time at the best
 * split-K, corrected by the model's error on the nearest tuned problems. A lookup scores a few
 * dozen kernels, and this scores them all, in about a millisecond. A kernel moves down a little for
 * each better one with the same tile, since the model errs alike on all of those. */
#include "tuner/tune/stored_candidates.h"

#include "src/instance/family.h"
#include "src/instance/model.h"
#include "src/library/choose.h"
#include "src/library/served.h"
#include "src/util/numbers.h"
#include "tuner/util/array.h"

#include <math.h>

#define SAME_TILE 1.01 /* a factor on the score */

struct ranked_kernel {
    struct candidate candidate;
    double score;
};

struct kernel_ranking {
    cktune_binding *binding;
    struct query query;
    struct ranked_kernel *kernels; /* at first, some several times */
    size_t count;
};

static struct candidate candidate_of(const struct kernel *kernel, bool passed_on_device,
                                     const struct instance *instance, const struct query *query)
{
    bool modelled = family_of(instance)->time_us;
    return (struct candidate){*instance,
                              modelled ? model_time_us(instance, query->problem, query->target) : 0,
                              kernel_identity(instance), kernel, passed_on_device};
}

size_t stored_candidates_vary(const struct candidate *candidate, const struct parameter *row,
                              const struct query *query, struct candidate out[MOST_VALUES])
{
    struct value_list values = {0};
    struct instance instance = candidate->instance;
    size_t count = 0;
    if (row && row->at_launch && row->list_values)
        row->list_values(&instance, query, &values);
    for (int i = 0; i < values.count; i++) {
        instance.value[row->index] = values.value[i];
        if (values.value[i] != candidate->instance.value[row->index] &&
            !instance_rejection(&instance, query->problem, query->target))
            out[count++] =
                candidate_of(candidate->stored, candidate->passed_on_device, &instance, query);
    }
    return count;
}

/* The launch parameters of a record, with the split-K that the model finds best for this problem.
 * The estimate is infinite if no split solves it. */
static struct candidate best_split(const struct cached_instance *cached, const struct query *query)
{
    const struct instance *instance = &cached->instance;
    struct candidate best = {*instance, INFINITY, .stored = cached->kernel,
                             cached->kernel->verified == CKTUNE_ON_DEVICE},
                     splits[MOST_VALUES];
    if (signature_rejection(&instance->signature, query->problem))
        return best;
    if (!instance_rejection(instance, query->problem, query->target))
        best = candidate_of(cached->kernel, best.passed_on_device, instance, query);
    size_t count = stored_candidates_vary(
        &best, parameter_with_role(family_of(instance)->parameters, ROLE_SPLIT), query, splits);
    for (size_t i = 0; i < count; i++)
        if (splits[i].estimate_us < best.estimate_us)
            best = splits[i];
    return best;
}

static cktune_status add_kernel(void *context, const struct cached_instance *cached,
                                double correction)
{
    struct kernel_ranking *ranking = context;
    struct candidate candidate = best_split(cached, &ranking->query);
    if (isinf(candidate.estimate_us))
        return CKTUNE_OK;
    TRY(ARRAY_MAKE_ROOM(ranking->kernels, ranking->count));
    ranking->kernels[ranking->count++] =
        (struct ranked_kernel){candidate, candidate.estimate_us * correction};
    return CKTUNE_OK;
}

static cktune_status add_kernels(void *context)
{
    struct kernel_ranking *ranking = context;
    struct lookup_request request;
    ranking->count = 0;
    TRY(request_make(ranking->binding, ranking->query.problem, NULL, &request));
    return visit_stored_kernels(&request, add_kernel, ranking);
}

static int compare_scores(const void *a, const void *b)
{
    const struct ranked_kernel *left = a, *right = b;
    if (left->score != right->score)
        return left->score < right->score ? -1 : 1;
    return memcmp(&left->candidate.instance, &right->candidate.instance, sizeof(struct instance));
}

static bool has_same_tile(const struct instance *a, const struct instance *b)
{
    return a->family == b->family && instance_get(a, ROLE_TILE) == instance_get(b, ROLE_TILE);
}

static int compare_tiles(const void *a, const void *b)
{
    const struct instance *left = &((const struct ranked_kernel *)a)->candidate.instance;
    const struct instance *right = &((const struct ranked_kernel *)b)->candidate.instance;
    if (has_same_tile(left, right))
        return compare_scores(a, b);
    return left->family != right->family
               ? left->family - right->family
               : instance_get(left, ROLE_TILE) - instance_get(right, ROLE_TILE);
}

/* Keeps each kernel once, with its best score, and sorts them. */
static void put_in_order(struct kernel_ranking *ranking)
{
    struct ranked_kernel *kernels = ranking->kernels;
    size_t kept = 0, tile_start = 0;
    qsort(kernels, ranking->count, sizeof *kernels, compare_tiles);
    for (size_t i = 0; i < ranking->count; i++) {
        if (!has_same_tile(&kernels[i].candidate.instance, &kernels[tile_start].candidate.instance))
            tile_start = kept;
        size_t same = tile_start;
        while (same < kept && kernels[same].candidate.kernel != kernels[i].candidate.kernel)
            same++;
        if (same < kept)
            continue;
        kernels[kept] = kernels[i];
        kernels[kept].score *= pow(SAME_TILE, (double)(kept - tile_start));
        kept++;
    }
    ranking->count = kept;
    qsort(kernels, kept, sizeof *kernels, compare_scores);
}

/* Two databases may hold two builds of one kernel. All its launches then take the first. */
static cktune_status add_candidate(struct candidates *list, size_t served_count,
                                   struct candidate candidate)
{
    for (size_t i = 0; i < served_count; i++) {
        if (list->items[i].kernel != candidate.kernel)
            continue;
        if (memcmp(&list->items[i].instance, &candidate.instance, sizeof candidate.instance) == 0)
            return CKTUNE_OK;
        candidate.stored = list->items[i].stored;
        candidate.passed_on_device = list->items[i].passed_on_device;
    }
    TRY(ARRAY_MAKE_ROOM(list->items, list->count));
    list->items[list->count++] = candidate;
    return CKTUNE_OK;
}

static cktune_status add_served(const struct kernel_ranking *ranking, struct candidates *list)
{
    enum { SIZE = sizeof(cktune_constraints) };
    static const cktune_constraints constraints[] = {
        {SIZE},
        {SIZE, .determinism = CKTUNE_RUN_TO_RUN},
        {SIZE, .limit_workspace = 1},
        {SIZE, .exact_non_finite = 1},
        {SIZE, .determinism = CKTUNE_RUN_TO_RUN, .limit_workspace = 1, .exact_non_finite = 1}};
    for (size_t i = 0; i < COUNT_OF(constraints); i++) {
        cktune_choice choice = {sizeof choice};
        const struct cached_instance *cached;
        cktune_status status = cktune_lookup(ranking->binding, ranking->query.problem,
                                             i > 0 ? &constraints[i] : NULL, &choice);
        if (status == CKTUNE_ERROR_NOT_FOUND && i > 0)
            continue;
        TRY(status);
        TRY(served_cached(&choice, &cached));
        TRY(add_candidate(list, list->count,
                          candidate_of(cached->kernel, choice.verified == CKTUNE_ON_DEVICE,
                                       &cached->instance, &ranking->query)));
    }
    return CKTUNE_OK;
}

cktune_status stored_candidates_list(const struct stored_kernels *stored,
                                     const cktune_problem *problem, struct candidates *out)
{
    struct kernel_ranking ranking = {stored->binding, {problem, &stored->binding->target}};
    *out = (struct candidates){0};
    TRY(add_served(&ranking, out));
    size_t served_count = out->count;
    cktune_status status = databases_run(stored->databases, add_kernels, &ranking);
    if (status == CKTUNE_OK && ranking.count > 0)
        put_in_order(&ranking);
    for (size_t i = 0; status == CKTUNE_OK && i < ranking.count; i++)
        status = add_candidate(out, served_count, ranking.kernels[i].candidate);
    free(ranking.kernels);
    return status;
}
