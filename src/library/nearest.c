/* Chooses a stored kernel and its launch parameters for a problem that was never tuned.
 *
 * The cost model is too slow to run on every stored kernel, so only about twenty instances are
 * scored (see ranking.c), in four steps: the fastest instances of the neighbours, the kernels that
 * the prefilter picks, other kernels with the tile of the best so far, and other launch parameters
 * for the best few.
 *
 * The measurements of all cards and layers are ranked together: the neighbours are the nearest of
 * them all. Estimates are ranked apart, and must win by a wide margin. For a problem with a bias
 * or an activation, plain problems are neighbours too, where their kernels take those at launch. */
#include "src/library/ranking.h"
#include "src/library/sources.h"
#include "src/tiled/mapping.h"
#include "src/util/numbers.h"

#include <math.h>

enum {
    BEST_RECORDS = 4,  /* to score of the nearest neighbour; fewer of the others */
    SCORED_GROUPS = 6, /* from the prefilter; one kernel of each is scored */
    ALIKE_KERNELS = 2  /* more to score from the best kernel's group */
};

/* A launch parameter other than split-K is changed only if the model predicts this gain. */
#define OTHER_LAUNCH_MARGIN 1.02

/* The factor by which a kernel from a database of estimates must score better than a measured one.
 */
#define ESTIMATE_MARGIN 1.5

/* Added to the distance of a problem that was tuned on another model of card: half an octave. */
#define OTHER_MODEL_DISTANCE 0.25f

/* Records, kernels and instances lie all over the heap. Each is prefetched a step before it is
 * used, so that its cache misses overlap other work. */
static void prefetch(const void *start, size_t bytes)
{
    enum { CACHE_LINE_BYTES = 64 };
    if (!start)
        return;
    for (size_t offset = 0; offset < bytes; offset += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)start + offset);
    __builtin_prefetch((const char *)start + bytes - 1);
    __asm__ volatile(""); /* GCC drops the calls of a function that does nothing but prefetch */
}

static void prefetch_kernel(const struct kernel *kernel)
{
    prefetch(kernel, offsetof(struct kernel, wins));
}

/* The farther the neighbour, the fewer of its records are scored. */
static size_t records_to_score(const struct ranking *ranking, size_t neighbour)
{
    return (size_t)smaller(ranking->neighbours.nearest[neighbour].indexed->record_count,
                           larger(BEST_RECORDS / ((int64_t)neighbour + 1), 1));
}

static void prefetch_neighbours(const struct ranking *ranking)
{
    for (size_t i = 0; i < ranking->neighbours.count; i++)
        for (size_t j = 0; j < records_to_score(ranking, i); j++) {
            prefetch_kernel(ranking->records[i][j].kernel);
            prefetch(ranking->records[i][j].instance, sizeof(struct cached_instance));
        }
}

static cktune_status try_record(struct ranking *ranking, struct indexed_record *record)
{
    TRY(kernel_read_instance(record->kernel, record->instance_id, &record->instance));
    if (record->instance)
        ranking_try_stored(ranking, record->instance, 0);
    return CKTUNE_OK;
}

static cktune_status try_neighbours(struct ranking *ranking)
{
    for (size_t i = 0; i < ranking->neighbours.count; i++)
        for (size_t j = 0; j < records_to_score(ranking, i); j++)
            TRY(try_record(ranking, &ranking->records[i][j]));
    return CKTUNE_OK;
}

/* Scores the kernel with the launch parameters of its best record, but for `split` if that is set.
 */
static cktune_status try_kernel(struct ranking *ranking, struct kernel *kernel, int32_t split,
                                bool *serves)
{
    TRY(kernel_read_instance(kernel, kernel->best_instance_id, &kernel->best_instance));
    *serves = kernel->best_instance && ranking_try_stored(ranking, kernel->best_instance, split);
    return CKTUNE_OK;
}

/* Scores the first kernel that can serve in each of the prefilter's cheapest groups. It takes them
 * in batches, to prefetch each batch, until enough groups have served or none is left. */
static cktune_status try_cheapest_groups(struct ranking *ranking, struct prefilter *prefilter)
{
    for (size_t wanted = SCORED_GROUPS, count = 1; wanted > 0 && count > 0;) {
        const struct kernel_group *groups[SCORED_GROUPS];
        int32_t splits[SCORED_GROUPS];
        for (count = 0;
             count < wanted && (groups[count] = prefilter_next(prefilter, &splits[count])); count++)
            prefetch_kernel(groups[count]->kernels[0]);
        for (size_t i = 0; i < count; i++)
            prefetch(groups[i]->kernels[0]->best_instance, sizeof(struct cached_instance));
        for (size_t i = 0; i < count; i++) {
            bool serves = false;
            for (size_t j = 0; j < groups[i]->count && !serves; j++)
                TRY(try_kernel(ranking, groups[i]->kernels[j], splits[i], &serves));
            wanted -= serves;
        }
    }
    return CKTUNE_OK;
}

/* The kernels of a group differ in what only the cost model sees, such as stages and clusters. */
static cktune_status try_kernels_like_best(struct ranking *ranking,
                                           const struct prefilter *prefilter)
{
    const struct kernel_group *group = prefilter_group_of(prefilter, ranking->best[0].kernel);
    int32_t split = instance_get(&ranking->best[0].instance, ROLE_SPLIT);
    for (size_t i = 0, scored = 0; group && i < group->count && scored < ALIKE_KERNELS; i++) {
        if (ranking_has_tried(ranking, group->kernels[i]))
            continue;
        bool serves;
        TRY(try_kernel(ranking, group->kernels[i], split, &serves));
        scored += serves;
    }
    return CKTUNE_OK;
}

/* Scores each with its default launch parameters. */
static void try_kernels(struct ranking *ranking, struct kernel *const *kernels, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (kernel_is_usable(kernels[i]))
            ranking_score(ranking, kernels[i], &kernels[i]->instance, 1);
}

static void try_values(struct ranking *ranking, struct scored_instance candidate,
                       const struct parameter *row, double margin)
{
    int32_t *field = &candidate.instance.value[row->index], first = *field;
    struct value_list values;
    values.count = 0;
    row->list_values(&candidate.instance, &ranking->query, &values);
    for (int i = 0; i < values.count; i++) {
        *field = values.value[i];
        if (*field != first &&
            !instance_config_error(&candidate.instance, ranking->query.target->architecture))
            ranking_score(ranking, candidate.kernel, &candidate.instance, margin);
    }
}

/* Tries other values of split-K for each finalist, since that can change their order. Then tries
 * the other launch parameters, one at a time, for the best finalist only. Where those were
 * measured, the model chooses them no better, and they stay. */
static void try_launches(struct ranking *ranking)
{
    struct scored_instance finalists[FINALISTS];
    memcpy(finalists, ranking->best, sizeof finalists);
    for (size_t i = 0; i < ranking->count; i++) {
        const struct instance *instance = &finalists[i].instance;
        const struct parameter *split =
            parameter_with_role(family_of(instance)->parameters, ROLE_SPLIT);
        if (split && split->list_values &&
            (instance->value[split->index] > 1 || instance_get(instance, ROLE_REDUCTION)))
            try_values(ranking, finalists[i], split, 1);
    }
    if (ranking->measured)
        return;
    const struct parameter *row = family_of(&ranking->best[0].instance)->parameters;
    for (; row->key; row++)
        if (row->at_launch && row->list_values && row->role != ROLE_SPLIT &&
            row->role != ROLE_PREFETCH)
            try_values(ranking, ranking->best[0], row, OTHER_LAUNCH_MARGIN);
}

/* How much farther a source's problems count, in squared octaves, for being tuned on another card.
 */
static float card_distance(const struct target *own, const struct target *stored)
{
    float octaves = log2f((float)stored->compute_units / (float)own->compute_units);
    return octaves * octaves + (strcmp(stored->model, own->model) != 0 ? OTHER_MODEL_DISTANCE : 0);
}

/* Merges a source's nearest problems into those of the sources before it. */
static void add_neighbours(struct ranking *ranking, const struct record_index *index, float farther)
{
    struct neighbourhood own, *all = &ranking->neighbours;
    float limit = all->count == NEIGHBOURS ? all->nearest[NEIGHBOURS - 1].distance : INFINITY;
    index_neighbours(index, ranking->request->position, limit - farther, &own);
    for (struct neighbour *next = own.nearest; next < own.nearest + own.count; next++) {
        next->distance += farther;
        if (all->count == NEIGHBOURS && next->distance >= all->nearest[NEIGHBOURS - 1].distance)
            return;
        size_t at = all->count < NEIGHBOURS ? all->count++ : NEIGHBOURS - 1;
        for (; at > 0 && all->nearest[at - 1].distance > next->distance; at--) {
            all->nearest[at] = all->nearest[at - 1];
            ranking->records[at] = ranking->records[at - 1];
        }
        all->nearest[at] = *next;
        ranking->records[at] = &index->records[next->indexed->first_record];
        prefetch(ranking->records[at], next->indexed->record_count * sizeof *index->records);
    }
}

static cktune_status find_neighbours(struct ranking *ranking)
{
    const struct target *first = NULL; /* the most trusted card that has such problems */
    for (size_t i = 0; i < index_count(ranking->request); i++) {
        const struct source *source = source_at(ranking->request, i);
        const struct record_index *index;
        TRY(index_at(ranking->request, ranking->measured, i, &index));
        if (!index || index->problem_count == 0)
            continue;
        first = first ? first : &source->target;
        add_neighbours(ranking, index, card_distance(first, &source->target));
    }
    ranking_weigh_neighbours(ranking);
    return CKTUNE_OK;
}

/* `rival` is the best measured kernel, if this ranks the estimates. Where their nearest winner does
 * not even match it, no other is likely to beat it by ESTIMATE_MARGIN, and none is ranked. */
static cktune_status rank_tuned_kernels(struct ranking *ranking,
                                        const struct scored_instance *rival)
{
    TRY(find_neighbours(ranking));
    if (ranking->neighbours.count == 0)
        return CKTUNE_OK;
    if (rival->kernel) {
        for (size_t i = 0; i < ranking->neighbours.count && ranking->count == 0; i++)
            TRY(try_record(ranking, ranking->records[i]));
        if (ranking->count > 0 && ranking->best[0].time_us >= rival->time_us) {
            ranking->count = 0;
            return CKTUNE_OK;
        }
    }
    struct prefilter *prefilter;
    TRY(prefilter_of(ranking->request, ranking->measured, &prefilter));
    prefetch_neighbours(ranking);
    prefilter_rank(prefilter, &ranking->query, &ranking->request->signature);
    TRY(try_neighbours(ranking));
    TRY(try_cheapest_groups(ranking, prefilter));
    if (ranking->count > 0)
        return try_kernels_like_best(ranking, prefilter);
    try_kernels(ranking, prefilter->kernels, prefilter->kernel_count);
    return CKTUNE_OK;
}

static cktune_status rank_general_kernels(struct ranking *ranking)
{
    for (size_t i = 0; i < index_count(ranking->request); i++) {
        const struct record_index *index;
        TRY(index_at(ranking->request, ranking->measured, i, &index));
        if (index)
            try_kernels(ranking, index->general, index->general_count);
    }
    return CKTUNE_OK;
}

/* Reads the index of every source first, because a kernel's `verified` is the best in any of
 * them. */
cktune_status choose_nearest(const struct lookup_request *request, cktune_match match,
                             struct answer *answer)
{
    cktune_binding *binding = request->binding;
    struct scored_instance best = {0};
    TRY(read_indexes(request));
    struct mapping_cache mappings;
    mappings.count = 0;
    const struct query query = {&request->problem, &binding->target, .mappings = &mappings};
    for (int measured = 1; measured >= 0; measured--) {
        struct ranking ranking = {request, query, measured};
        TRY(match == CKTUNE_MATCH_NEAREST ? rank_tuned_kernels(&ranking, &best)
                                          : rank_general_kernels(&ranking));
        if (ranking.count == 0)
            continue;
        try_launches(&ranking);
        if (!best.kernel || ranking.best[0].score * ESTIMATE_MARGIN < best.score)
            best = ranking.best[0];
    }
    if (!best.kernel)
        return CKTUNE_OK;
    struct cached_instance *cached;
    TRY(kernel_add_instance(best.kernel, &best.instance, &cached));
    *answer =
        (struct answer){cached, .time_us = best.time_us, .match = (uint8_t)match,
                        .basis = CKTUNE_ESTIMATED, .verified = (uint8_t)best.kernel->verified};
    return CKTUNE_OK;
}

static cktune_status visit_kernel(const struct ranking *ranking, struct kernel *kernel,
                                  uint32_t instance_id, stored_kernel_visitor *visit, void *context)
{
    struct cached_instance *cached = NULL;
    TRY(kernel_read_instance(kernel, instance_id, &cached));
    return cached ? visit(context, cached, ranking_correction(ranking, kernel)) : CKTUNE_OK;
}

cktune_status visit_stored_kernels(const struct lookup_request *request,
                                   stored_kernel_visitor *visit, void *context)
{
    for (int measured = 1; measured >= 0; measured--) {
        struct ranking ranking = {
            request, {&request->problem, &request->binding->target}, measured};
        TRY(find_neighbours(&ranking));
        for (size_t i = 0; i < ranking.neighbours.count; i++)
            TRY(visit_kernel(&ranking, ranking.records[i]->kernel, ranking.records[i]->instance_id,
                             visit, context));
        for (size_t i = 0; i < index_count(request); i++) {
            const struct record_index *index;
            TRY(index_at(request, measured, i, &index));
            for (size_t j = 0; index && j < index->tuned_count + index->general_count; j++) {
                struct kernel *kernel = j < index->tuned_count
                                            ? index->tuned[j]
                                            : index->general[j - index->tuned_count];
                TRY(visit_kernel(&ranking, kernel, kernel->best_instance_id, visit, context));
            }
        }
    }
    return CKTUNE_OK;
}
