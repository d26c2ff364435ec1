/* Builds the index of one source and one kind of problem.
 *
 * The database gives the records as compact points, sorted by Morton code. One pass over them
 * counts each kernel's wins, marks the instances that failed, and keeps the fastest
 * RECORDS_PER_PROBLEM kernels of each problem with their residuals. The first lookup of an unseen
 * problem of this kind pays for that pass; later ones use the index in memory. */
#include "src/library/index.h"
#include "db/scan.h"
#include "src/custom/configuration.h"
#include "src/instance/family.h"
#include "src/util/numbers.h"

#include <math.h>
#include <stdlib.h>

/* Adds the kernel to a list of the index that is being built, unless `*listed_in` says that it is
 * there. */
static void list_once(struct kernel *kernel, uint32_t *listed_in, struct kernel **list,
                      size_t *count)
{
    if (*listed_in != kernel->kernel_cache->index_count)
        list[(*count)++] = kernel;
    *listed_in = kernel->kernel_cache->index_count;
}

static cktune_status mark_failed(struct kernel *kernel, uint32_t instance_id)
{
    struct cached_instance *cached = NULL;
    TRY(kernel_read_instance(kernel, instance_id, &cached));
    if (cached)
        cached->failed = kernel->any_failed = true;
    return CKTUNE_OK;
}

/* Updates the point's kernel, and says whether the point belongs in the index. Failures, a
 * vendor's algorithms and custom kernels do not, and a general kernel does only where it won. */
static cktune_status update_kernel(struct kernel_cache *cache, struct record_index *index,
                                   const struct db_point *point, bool *is_indexed)
{
    struct kernel *kernel = map_get(&cache->kernels, point->kernel);
    *is_indexed = false;
    if (!kernel || (kernel_is_usable(kernel) && (instance_is_vendors(&kernel->instance) ||
                                                 instance_is_custom(&kernel->instance))))
        return CKTUNE_OK;
    if (point->failed)
        return mark_failed(kernel, point->instance);
    kernel->verified = (int32_t)larger(kernel->verified, point->verified);
    if (point->won || !kernel->wins) {
        kernel->best_instance_id = point->instance;
        kernel->best_instance = NULL;
    }
    kernel->wins += point->won;
    index->any_epilogue |=
        kernel_is_usable(kernel) && instance_takes_any_epilogue(&kernel->instance);
    if (point->general)
        list_once(kernel, &kernel->general_in, index->general, &index->general_count);
    *is_indexed = point->won || !point->general;
    if (*is_indexed)
        list_once(kernel, &kernel->tuned_in, index->tuned, &index->tuned_count);
    return CKTUNE_OK;
}

/* The point that won, or else the fastest. */
static const struct db_point *fastest(const struct db_point *points, size_t count)
{
    const struct db_point *best = points;
    for (const struct db_point *point = points + 1; point < points + count; point++)
        if (point->won != best->won ? point->won : point->time_us < best->time_us)
            best = point;
    return best;
}

static float residual(const struct db_point *point, const struct db_point *winner)
{
    float value = logf(point->time_us / point->estimate_us * winner->estimate_us / winner->time_us);
    return isfinite(value) ? value : 0;
}

/* Drops the points of one kernel, and returns how many are left. */
static size_t drop_kernel(struct db_point *points, size_t count, uint32_t kernel)
{
    size_t left = 0;
    for (size_t i = 0; i < count; i++)
        if (points[i].kernel != kernel)
            points[left++] = points[i];
    return left;
}

static void add_problem(struct kernel_cache *cache, struct record_index *index,
                        struct db_point *points, size_t count)
{
    struct indexed_problem *indexed = &index->problems[index->problem_count++];
    *indexed = (struct indexed_problem){place_position(points->morton_code),
                                        (uint32_t)index->record_count};
    const struct db_point winner = *fastest(points, count);
    indexed->time_us = winner.time_us;
    for (; count > 0 && indexed->record_count < RECORDS_PER_PROBLEM; indexed->record_count++) {
        const struct db_point *point = fastest(points, count);
        index->records[index->record_count++] =
            (struct indexed_record){map_get(&cache->kernels, point->kernel), NULL, point->instance,
                                    indexed->record_count ? residual(point, &winner) : 0};
        count = drop_kernel(points, count, point->kernel);
    }
}

static cktune_status add_points(struct kernel_cache *cache, struct record_index *index,
                                struct db_point *points, size_t count)
{
    size_t kernels = cache->kernels.count;
    cache->index_count++;
    index->problems = malloc((count + 1) * sizeof *index->problems);
    index->records = malloc((count + 1) * sizeof *index->records);
    index->tuned = malloc((kernels + 1) * sizeof(struct kernel *));
    index->general = malloc((kernels + 1) * sizeof(struct kernel *));
    if (!index->problems || !index->records || !index->tuned || !index->general)
        return out_of_memory();

    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t kept = 0;
        for (int64_t morton_code = points[first].morton_code;
             end < count && points[end].morton_code == morton_code; end++) {
            bool is_indexed;
            TRY(update_kernel(cache, index, &points[end], &is_indexed));
            if (is_indexed)
                points[first + kept++] = points[end];
        }
        if (kept)
            add_problem(cache, index, points + first, kept);
    }
    TRY(index_make_tree(index));
    size_t usable = 0;
    for (size_t i = 0; i < index->tuned_count; i++)
        if (kernel_is_usable(index->tuned[i]))
            index->tuned[usable++] = index->tuned[i];
    index->tuned_count = usable;
    return CKTUNE_OK;
}

/* A lookup that must first read the instances that it scores takes twice as long. An index of a
 * prebuilt database's size reads them all in a few milliseconds. A larger one leaves them. */
static cktune_status read_instances(struct record_index *index)
{
    enum { MOST_RECORDS = 8192 };
    if (index->record_count > MOST_RECORDS)
        return CKTUNE_OK;
    for (size_t i = 0; i < index->record_count; i++) {
        struct indexed_record *record = &index->records[i];
        TRY(kernel_read_instance(record->kernel, record->instance_id, &record->instance));
    }
    for (size_t i = 0; i < index->tuned_count; i++) {
        struct kernel *kernel = index->tuned[i];
        TRY(kernel_read_instance(kernel, kernel->best_instance_id, &kernel->best_instance));
    }
    return CKTUNE_OK;
}

static cktune_status read_index(struct source *source, int64_t kind, struct record_index *index)
{
    struct db_point *points;
    size_t count;
    TRY(db_points(source->kernel_cache->db, source->target_id, kind, &points, &count));
    cktune_status status = count ? kernel_cache_read_all(source->kernel_cache) : CKTUNE_OK;
    if (status == CKTUNE_OK)
        status = add_points(source->kernel_cache, index, points, count);
    free(points);
    return status == CKTUNE_OK ? read_instances(index) : status;
}

cktune_status index_of(struct source *source, int64_t kind, const struct record_index **out)
{
    *out = map_get(&source->indexes, (uint64_t)kind);
    if (*out)
        return CKTUNE_OK;
    struct record_index *index = calloc(1, sizeof *index);
    if (!index)
        return out_of_memory();
    cktune_status status = read_index(source, kind, index);
    if (status == CKTUNE_OK)
        status = map_add(&source->indexes, (uint64_t)kind, index);
    if (status == CKTUNE_OK)
        *out = index;
    else
        index_free(index);
    return status;
}

void index_free(void *value)
{
    struct record_index *index = value;
    free(index->problems);
    index_free_tree(index);
    free(index->records);
    free(index->tuned);
    free(index->general);
    free(index);
}
