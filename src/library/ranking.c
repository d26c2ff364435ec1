/* Scores instances, and keeps the best few.
 *
 * An instance's score is the cost model's time for this problem, times a correction from the
 * nearest tuned problems. A neighbour that timed the kernel contributes its residual (see index.h),
 * and one that did not contributes a small fixed penalty. Nearer neighbours weigh more. */
#include "src/library/ranking.h"

#include <math.h>

/* The residual of a kernel that a neighbour did not time. It applies to measured sources only:
 * estimates come from the cost model, so they cannot correct it. */
#define UNTIMED_RESIDUAL 0.06f

/* The kernel's slot, or the empty one that it would take. */
static uint8_t slot_of(const struct timed_kernels *timed, const struct kernel *kernel)
{
    _Static_assert(2 * NEIGHBOURS * RECORDS_PER_PROBLEM <= sizeof timed->slots, "too full");
    uint8_t slot = (uintptr_t)kernel * UINT64_C(0x9e3779b97f4a7c15) >> 56;
    while (timed->slots[slot] && timed->kernels[timed->slots[slot]] != kernel)
        slot++;
    return slot;
}

void ranking_weigh_neighbours(struct ranking *ranking)
{
    const struct neighbourhood *neighbours = &ranking->neighbours;
    struct timed_kernels *timed = &ranking->timed;
    if (!ranking->measured || neighbours->count == 0)
        return;
    float weights = 0;
    for (size_t i = 0; i < neighbours->count; i++)
        weights += neighbour_weight(&neighbours->nearest[i]);
    timed->residuals[0] = UNTIMED_RESIDUAL;
    uint8_t count = 0;
    for (size_t i = 0; i < neighbours->count; i++) {
        float share = neighbour_weight(&neighbours->nearest[i]) / weights;
        for (size_t j = 0; j < neighbours->nearest[i].indexed->record_count; j++) {
            const struct indexed_record *record = &ranking->records[i][j];
            uint8_t *at = &timed->slots[slot_of(timed, record->kernel)];
            if (!*at) {
                *at = ++count;
                timed->kernels[count] = record->kernel;
                timed->residuals[count] = UNTIMED_RESIDUAL;
            }
            timed->residuals[*at] += share * (record->residual - UNTIMED_RESIDUAL);
        }
    }
}

double ranking_correction(const struct ranking *ranking, const struct kernel *kernel)
{
    const struct timed_kernels *timed = &ranking->timed;
    return expf(timed->residuals[timed->slots[slot_of(timed, kernel)]]);
}

/* Inserts the instance among the best, unless its kernel is there with a better score. */
static void rank(struct ranking *ranking, const struct scored_instance *candidate)
{
    size_t at = 0;
    while (at < ranking->count && ranking->best[at].kernel != candidate->kernel)
        at++;
    if (at == FINALISTS)
        at--;
    if (at == ranking->count)
        ranking->count++;
    else if (candidate->score >= ranking->best[at].score)
        return;
    for (; at > 0 && ranking->best[at - 1].score > candidate->score; at--)
        ranking->best[at] = ranking->best[at - 1];
    ranking->best[at] = *candidate;
}

bool ranking_score(struct ranking *ranking, struct kernel *kernel, const struct instance *instance,
                   double margin)
{
    /* As model_time_us(), but without working out the problem's signature for every instance. */
    const struct family *family = family_of(instance);
    if (!family->time_us || !signature_covers(&instance->signature, &ranking->request->signature))
        return false;
    double time_us = family->time_us(instance, &ranking->query);
    const struct cached_instance *known =
        kernel->any_failed ? kernel_find_instance(kernel, instance) : NULL;
    if (isinf(time_us) || kernel->wrong || (known && known->failed) ||
        !request_allows(ranking->request, instance, kernel->verified))
        return false;
    double score = time_us * margin * ranking_correction(ranking, kernel);
    if (ranking->count < FINALISTS || score < ranking->best[FINALISTS - 1].score)
        rank(ranking, &(struct scored_instance){kernel, *instance, time_us, score});
    return true;
}

static bool score_with_split(struct ranking *ranking, const struct cached_instance *cached,
                             int32_t split)
{
    struct instance instance = cached->instance;
    instance_set(&instance, ROLE_SPLIT, split);
    bool invalid = instance_config_error(&instance, ranking->query.target->architecture);
    return ranking_score(ranking, cached->kernel, invalid ? &cached->instance : &instance, 1);
}

bool ranking_try_stored(struct ranking *ranking, const struct cached_instance *cached,
                        int32_t split)
{
    if (split && split == instance_get(&cached->instance, ROLE_SPLIT))
        split = 0;
    for (size_t i = 0; i < ranking->tried_count; i++)
        if (ranking->tried[i].cached == cached && ranking->tried[i].split == split)
            return ranking->tried[i].serves;
    bool serves = split ? score_with_split(ranking, cached, split)
                        : ranking_score(ranking, cached->kernel, &cached->instance, 1);
    if (ranking->tried_count < MOST_TRIED)
        ranking->tried[ranking->tried_count++] = (struct tried_instance){cached, split, serves};
    return serves;
}

bool ranking_has_tried(const struct ranking *ranking, const struct kernel *kernel)
{
    for (size_t i = 0; i < ranking->tried_count; i++)
        if (ranking->tried[i].cached->kernel == kernel)
            return true;
    return false;
}
