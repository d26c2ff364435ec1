/* Decides whether a lookup's answer is known to be slower than the problem's baseline.
 *
 * An exact match is compared with the baseline that was measured beside it. For an unseen problem
 * the nearest tuned problems decide: each gives its best time over its baseline, and the ratios are
 * averaged with the weights that ranking.c uses. A problem with no measured baseline has no say.
 * An estimate, or another card's record with no baseline, leaves a problem unseen on this card.
 * If the kernel takes any epilogue, the nearest plain problems have a say too.
 *
 * A prebuilt database has some kernel for almost every problem, however far its nearest tuned
 * problem is. So its neighbours must beat their baselines by what such a kernel usually loses.
 *
 * Neighbours say nothing of a problem that no stored kernel suits, such as a depthwise layer with
 * a new filter size, where a dense kernel is a thousand times slower. The cost model sees that. */
#include "db/baselines.h"
#include "src/instance/model.h"
#include "src/instance/space.h"
#include "src/library/choose.h"
#include "src/library/index.h"
#include "src/library/stored.h"
#include "src/problem/fields.h"
#include "src/target/roofline.h"

#include <math.h>
#include <string.h>

/* The time of a neighbour's kernel on an unseen problem, over that of a tuned winner, is taken to
 * be 1 + LEAST_LOSS + LOSS_PER_DISTANCE times the distance in squared octaves. */
#define LEAST_LOSS 0.04
#define LOSS_PER_DISTANCE 0.05

/* A kernel does not suit a problem if its estimate is over this many times a tuned one's. */
#define UNSUITED_SLOWDOWN 1.5

static bool is_prebuilt(const struct kernel_cache *cache)
{
    const cktune_binding *binding = cache->binding;
    return (size_t)(cache - binding->kernel_caches) >= binding->databases->first_prebuilt;
}

static double expected_slowdown(const struct source *source, const struct neighbour *nearest)
{
    return is_prebuilt(source->kernel_cache)
               ? 1 + LEAST_LOSS + LOSS_PER_DISTANCE * nearest->distance
               : 1;
}

static cktune_status baseline_us(const struct source *source, const struct db_problem *problem,
                                 double *time_us)
{
    struct db_target target = stored_target(&source->target, CKTUNE_MEASURED);
    struct problem_baselines found;
    TRY(db_find_baselines(source->kernel_cache->db, &target, problem, &found));
    *time_us = found.measured.time_us;
    return CKTUNE_OK;
}

static bool is_same_card(const struct target *one, const struct target *other)
{
    return one->compute_units == other->compute_units && strcmp(one->model, other->model) == 0;
}

/* The one beside the record, or else one that another layer has for the record's card, or 0. */
static cktune_status record_baseline_us(const struct lookup_request *request,
                                        const struct source *own, double *time_us)
{
    const cktune_binding *binding = request->binding;
    struct db_problem problem;
    TRY(stored_problem(&request->problem, &problem));
    cktune_status status = baseline_us(own, &problem, time_us);
    for (size_t i = 0; i < binding->source_count && status == CKTUNE_OK && *time_us == 0; i++)
        if (&binding->sources[i] != own && is_same_card(&binding->sources[i].target, &own->target))
            status = baseline_us(&binding->sources[i], &problem, time_us);
    stored_problem_free(&problem);
    return status;
}

struct least_estimate {
    const struct lookup_request *request;
    double time_us;
};

static void lower_estimate(void *context, const struct instance *instance, const char *rejection)
{
    struct least_estimate *least = context;
    const struct lookup_request *request = least->request;
    if (!rejection)
        least->time_us = fmin(
            least->time_us, model_time_us(instance, &request->problem, &request->binding->target));
}

/* The answer's estimate over the best that tuning could find. Walking the space takes about a
 * millisecond, so a kernel that comes near the roofline is taken to be as good as any. */
static double slowdown_by_model(const struct lookup_request *request, const struct answer *answer)
{
    const double near_roofline = 2, small_kernel_us = 6;
    const cktune_problem *problem = &request->problem;
    const struct target *target = &request->binding->target;
    struct roof roof = target_roof(target, (cktune_type)field_value(&dtype_field, problem));
    double roofline_us = fmax(problem_flops(problem) / roof.flops_per_us,
                              problem_traffic_bytes(problem) / roof.bytes_per_us);
    struct least_estimate least = {request, answer->time_us};
    if (answer->match == CKTUNE_MATCH_EXACT ||
        answer->time_us <= small_kernel_us + near_roofline * roofline_us)
        return 1;
    space_walk(problem, target, NULL, 0, lower_estimate, &least);
    return answer->time_us / least.time_us;
}

/* Of the neighbours' logarithms of (time / baseline), less that of the noise. */
struct weighted_sum {
    double sum, weights;
    size_t measured; /* neighbours, with a baseline or without */
};

static cktune_status add_neighbours(const struct lookup_request *request, struct source *source,
                                    int64_t kind, struct weighted_sum *ratios)
{
    const struct record_index *index;
    struct neighbourhood neighbours;
    TRY(index_of(source, kind, &index));
    if (kind != request->kind && !index->any_epilogue)
        return CKTUNE_OK;
    index_neighbours(index, request->position, INFINITY, &neighbours);
    ratios->measured += neighbours.count;
    for (size_t i = 0; i < neighbours.count; i++) {
        const struct indexed_problem *indexed = neighbours.nearest[i].indexed;
        struct db_problem problem = {NULL, kind, position_place(indexed->position)};
        double time_us;
        TRY(baseline_us(source, &problem, &time_us));
        double ours_us = indexed->time_us * expected_slowdown(source, neighbours.nearest);
        if (time_us == 0 || ours_us == 0)
            continue;
        double weight = neighbour_weight(&neighbours.nearest[i]);
        ratios->sum += weight * log(ours_us / (BASELINE_NOISE * time_us));
        ratios->weights += weight;
    }
    return CKTUNE_OK;
}

static cktune_status neighbours_are_slower(const struct lookup_request *request,
                                           const struct answer *answer, bool *slower)
{
    cktune_binding *binding = request->binding;
    struct weighted_sum ratios = {0};
    for (size_t i = 0; i < binding->source_count; i++) {
        if (!binding->sources[i].target.model[0])
            continue;
        TRY(add_neighbours(request, &binding->sources[i], request->kind, &ratios));
        if (request->plain_kind && instance_takes_any_epilogue(&answer->cached->instance))
            TRY(add_neighbours(request, &binding->sources[i], request->plain_kind, &ratios));
    }
    /* With no baselines, a prebuilt kernel that is tuned is taken to be level with one. So is its
     * copy from `verify --renew`, which is verified on a device and was never timed there. */
    bool renewed = answer->match == CKTUNE_MATCH_NEAREST && answer->verified == CKTUNE_ON_DEVICE &&
                   ratios.measured == 0;
    if (ratios.weights == 0 && !renewed && !is_prebuilt(answer->cached->kernel->kernel_cache))
        return CKTUNE_OK;
    double ratio = ratios.weights > 0 ? exp(ratios.sum / ratios.weights) : 1;
    *slower = ratio > 1 || slowdown_by_model(request, answer) > fmax(UNSUITED_SLOWDOWN, 1 / ratio);
    return CKTUNE_OK;
}

cktune_status decline_if_slower(const struct lookup_request *request, struct answer *answer)
{
    if (!answer->cached || !request->constraints.never_slower)
        return CKTUNE_OK;
    if (answer->match == CKTUNE_MATCH_EXACT) {
        const struct source *own = &request->binding->sources[answer->source];
        double time_us = 0;
        TRY(record_baseline_us(request, own, &time_us));
        if (time_us > 0 && is_slower_than_baseline(answer->time_us, time_us))
            *answer = (struct answer){.match = CKTUNE_MATCH_EXACT, .slower = true};
        if (time_us > 0 || is_same_card(&own->target, &request->binding->target))
            return CKTUNE_OK;
    }
    bool slower = false;
    TRY(neighbours_are_slower(request, answer, &slower));
    if (slower)
        *answer = (struct answer){.match = CKTUNE_MATCH_NEAREST, .slower = true};
    return CKTUNE_OK;
}
