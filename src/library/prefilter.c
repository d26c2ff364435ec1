/* The prefilter: a rough ranking of every stored kernel, far cheaper than the cost model.
 *
 * The kernels are sorted once, by family and by the family's summary of each. Kernels with equal
 * summaries form a group, and groups that map a problem to work in the same way form a run. A
 * lookup then makes one call to the family for each run, which gives a rough cost for every group
 * in it. It wants only the cheapest few of some hundred groups, so it does not sort them: it keeps
 * each run's least cost, and searches only the run that the next group comes from.
 *
 * A family with no rough costs has one group for each tile. Those cost 0, so they go ahead of every
 * ranked group and the cost model judges them. */
#include "src/library/prefilter.h"

#include <math.h>
#include <stdlib.h>

struct sort_key {
    int32_t family, epilogue;
    struct kernel_summary summary;
};

struct keyed_kernel {
    struct sort_key key;
    struct kernel *kernel;
};

static struct sort_key sort_key_of(const struct kernel *kernel)
{
    const struct instance *instance = &kernel->instance;
    const struct family *family = family_of(instance);
    if (family->summarize)
        return (struct sort_key){instance->family, instance->signature.epilogue,
                                 family->summarize(instance)};
    return (struct sort_key){instance->family,
                             instance->signature.epilogue,
                             {.shape = {instance_get(instance, ROLE_TILE)}}};
}

static int compare_kernels(const void *a, const void *b)
{
    const struct keyed_kernel *left = a, *right = b;
    int order = memcmp(&left->key, &right->key, sizeof left->key);
    if (order == 0 && left->kernel->wins != right->kernel->wins)
        return left->kernel->wins < right->kernel->wins ? 1 : -1;
    return order ? order : strcmp(left->kernel->stored.instance, right->kernel->stored.instance);
}

static cktune_status add_sorted(struct prefilter *out, const struct keyed_kernel *sorted,
                                size_t count)
{
    struct sort_key last = {.family = -1};
    for (const struct keyed_kernel *next = sorted; next < sorted + count; next++) {
        if (prefilter_group_of(out, next->kernel))
            continue;
        if (memcmp(&next->key, &last, offsetof(struct sort_key, summary.shape)) != 0)
            out->runs[out->run_count++] =
                (struct kernel_run){out->count, 0, next->kernel->instance};
        if (memcmp(&next->key, &last, sizeof last) != 0) {
            out->groups[out->count].kernels = &out->kernels[out->kernel_count];
            out->shapes[out->count++] = next->key.summary.shape;
            out->runs[out->run_count - 1].count++;
        }
        out->kernels[out->kernel_count++] = next->kernel;
        out->groups[out->count - 1].count++;
        TRY(map_add(&out->group_of, (uintptr_t)next->kernel, &out->groups[out->count - 1]));
        last = next->key;
    }
    return CKTUNE_OK;
}

static bool allocate(struct prefilter *out, size_t count)
{
    *out = (struct prefilter){.kernels = malloc(count * sizeof(struct kernel *)),
                              .runs = malloc(count * sizeof *out->runs),
                              .least_costs = malloc(count * sizeof *out->least_costs),
                              .groups = calloc(count, sizeof *out->groups),
                              .shapes = calloc(count, sizeof *out->shapes),
                              .costs = calloc(count, sizeof *out->costs),
                              .splits = calloc(count, sizeof *out->splits)};
    return out->kernels && out->runs && out->least_costs && out->groups && out->shapes &&
           out->costs && out->splits;
}

cktune_status prefilter_make(struct kernel *const *kernels, size_t count, struct prefilter **out)
{
    *out = malloc(sizeof **out);
    if (!*out || !allocate(*out, count + 1))
        return out_of_memory();
    struct keyed_kernel *sorted = malloc((count + 1) * sizeof *sorted);
    if (!sorted)
        return out_of_memory();
    for (size_t i = 0; i < count; i++)
        sorted[i] = (struct keyed_kernel){sort_key_of(kernels[i]), kernels[i]};
    qsort(sorted, count, sizeof *sorted, compare_kernels);
    cktune_status status = add_sorted(*out, sorted, count);
    free(sorted);
    return status;
}

void prefilter_free(void *value)
{
    struct prefilter *prefilter = value;
    if (!prefilter)
        return;
    free((void *)prefilter->kernels);
    map_free(&prefilter->group_of, NULL);
    free(prefilter->runs);
    free(prefilter->least_costs);
    free(prefilter->groups);
    free(prefilter->shapes);
    free(prefilter->costs);
    free(prefilter->splits);
    free(prefilter);
}

/* Without the sign, the bits of a cost sort as it does. The compiler vectorizes a search for the
 * least integer, but not for the least float. */
static int32_t cost_bits(float cost)
{
    int32_t bits;
    memcpy(&bits, &cost, sizeof bits);
    return bits & INT32_MAX;
}

static int32_t least_cost(const float *costs, size_t count)
{
    int32_t least = cost_bits(INFINITY);
    for (size_t i = 0; i < count; i++)
        least = cost_bits(costs[i]) < least ? cost_bits(costs[i]) : least;
    return least;
}

void prefilter_rank(struct prefilter *prefilter, const struct query *query,
                    const struct signature *signature)
{
    const struct family *family = NULL;
    bool applies = false;
    for (size_t i = 0; i < prefilter->run_count; i++) {
        const struct kernel_run *run = &prefilter->runs[i];
        float *costs = &prefilter->costs[run->first];
        if (family != family_of(&run->instance)) {
            family = family_of(&run->instance);
            applies = !family->applies || family->applies(query);
        }
        prefilter->least_costs[i] = cost_bits(INFINITY);
        if (!applies || !signature_covers(&run->instance.signature, signature))
            continue;
        if (!family->rough_costs)
            memset(costs, 0, run->count * sizeof *costs);
        else if (!family->rough_costs(&run->instance, query, &prefilter->shapes[run->first],
                                      run->count, costs, &prefilter->splits[run->first]))
            continue;
        prefilter->least_costs[i] = least_cost(costs, run->count);
    }
}

const struct kernel_group *prefilter_next(struct prefilter *prefilter, int32_t *split)
{
    int32_t least = cost_bits(INFINITY);
    size_t cheapest = 0;
    for (size_t i = 0; i < prefilter->run_count; i++) {
        cheapest = prefilter->least_costs[i] < least ? i : cheapest;
        least = prefilter->least_costs[i] < least ? prefilter->least_costs[i] : least;
    }
    if (least == cost_bits(INFINITY))
        return NULL;
    const struct kernel_run *run = &prefilter->runs[cheapest];
    size_t group = run->first;
    while (cost_bits(prefilter->costs[group]) != least)
        group++;
    prefilter->costs[group] = INFINITY;
    prefilter->least_costs[cheapest] = least_cost(&prefilter->costs[run->first], run->count);
    *split = prefilter->shapes[group].can_split ? (int32_t)prefilter->splits[group] : 0;
    return &prefilter->groups[group];
}
