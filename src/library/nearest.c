/* Chooses for a problem that has no record.
 *
 * An instance's score is the model's time for the problem at hand, times what the neighbours say:
 * where they timed that instance, how far the model overrated it beside their own winner; where
 * they did not, a fixed doubt. The nearer a neighbour, the more it counts. The neighbours' fastest
 * instances are scored first, then the kernels whose tiles fit best, and then every launch of the
 * best few. */
#include "src/library/choose.h"
#include "src/library/screen.h"
#include "src/model.h"
#include "src/numbers.h"
#include "src/space.h"

#include <math.h>

enum {
    ADVISERS = 6,    /* the nearest neighbours, whose times correct the model */
    FINALISTS = 3,   /* kernels whose launch parameters are all tried */
    SCREENED = 8,    /* kernels of the shortlist that are scored, each with another tile */
    MOST_SOURCES = 3 /* that have an answer, of which the best is taken */
};

/* As logarithms of time. Estimates cast no doubt on the model, as they come from it. */
#define OTHER_LAUNCH_DOUBT 0.05f /* a neighbour timed the kernel with other launch parameters */
#define OTHER_KERNEL_DOUBT 0.10f /* a neighbour did not time the kernel */

#define NEAREST_DISTANCE 0.01f /* added to each, so that no weight is infinite */

/* How much better a later source must score: an estimate must, by far, to oust a measurement. */
#define LATER_SOURCE_MARGIN 1.1
#define ESTIMATE_MARGIN 1.5

struct candidate {
    struct kernel *kernel;
    struct instance instance;
    double time_us, score;
};

struct contest {
    const struct request *request;
    bool measured; /* the survey's times are */
    const struct survey *survey;
    struct neighbourhood neighbours;
    struct candidate best[FINALISTS]; /* of distinct kernels, the best first */
    size_t count;
    const struct offer *leaders[NEIGHBOURS * SITE_LEADERS]; /* that were entered */
    size_t leader_count;
    struct kernel *launched; /* whose launches are being walked */
    cktune_status status;
};

static cktune_status site_surprise(const struct contest *contest, const struct site *site,
                                   const struct candidate *candidate, float *surprise)
{
    const struct note *notes = &contest->survey->notes[site->first_note];
    const struct note *relative = NULL;
    for (const struct note *note = notes; note < notes + site->note_count; note++) {
        if (note->kernel != candidate->kernel)
            continue;
        struct offer *offer;
        TRY(kernel_stored_offer(note->kernel, note->instance_id, &offer));
        if (offer && memcmp(&offer->instance, &candidate->instance, sizeof offer->instance) == 0) {
            *surprise = note->surprise;
            return CKTUNE_OK;
        }
        relative = relative ? relative : note;
    }
    *surprise = relative ? relative->surprise + OTHER_LAUNCH_DOUBT : OTHER_KERNEL_DOUBT;
    return CKTUNE_OK;
}

static cktune_status score(const struct contest *contest, struct candidate *candidate)
{
    const struct request *request = contest->request;
    float sum = 0, weights = 0;
    for (size_t i = 0; contest->measured && i < contest->neighbours.count && i < ADVISERS; i++) {
        const struct neighbour *neighbour = &contest->neighbours.nearest[i];
        float surprise, weight = 1 / (neighbour->distance + NEAREST_DISTANCE);
        TRY(site_surprise(contest, neighbour->site, candidate, &surprise));
        sum += weight * surprise;
        weights += weight;
    }
    candidate->time_us =
        model_time_us(&candidate->instance, &request->problem, &request->binding->target);
    candidate->score = candidate->time_us * (weights > 0 ? expf(sum / weights) : 1);
    return CKTUNE_OK;
}

static void rank(struct contest *contest, const struct candidate *candidate)
{
    size_t at = 0;
    while (at < contest->count && contest->best[at].kernel != candidate->kernel)
        at++;
    if (at == FINALISTS)
        at--;
    if (at == contest->count)
        contest->count++;
    else if (candidate->score >= contest->best[at].score)
        return;
    for (; at > 0 && contest->best[at - 1].score > candidate->score; at--)
        contest->best[at] = contest->best[at - 1];
    contest->best[at] = *candidate;
}

/* Takes an instance that solves the problem. */
static cktune_status enter(struct contest *contest, struct kernel *kernel,
                           const struct instance *instance)
{
    const struct offer *known = kernel->any_failed ? kernel_find_offer(kernel, instance) : NULL;
    if ((known && known->failed) || !request_allows(contest->request, instance, kernel->verified))
        return CKTUNE_OK;
    struct candidate candidate = {kernel, *instance};
    TRY(score(contest, &candidate));
    rank(contest, &candidate);
    return CKTUNE_OK;
}

static bool solves(const struct contest *contest, const struct instance *instance)
{
    const struct request *request = contest->request;
    return !instance_rejection(instance, &request->problem, &request->binding->target);
}

/* With `offer` NULL, any of the kernel's. */
static bool was_entered(const struct contest *contest, const struct kernel *kernel,
                        const struct offer *offer)
{
    for (size_t i = 0; i < contest->leader_count; i++)
        if (offer ? contest->leaders[i] == offer : contest->leaders[i]->kernel == kernel)
            return true;
    return false;
}

static cktune_status try_leaders(struct contest *contest)
{
    for (size_t i = 0; i < contest->neighbours.count; i++) {
        /* The farther a neighbour, the fewer of its instances are worth the model's time. */
        const struct site *site = contest->neighbours.nearest[i].site;
        int64_t leaders = i < 2 ? SITE_LEADERS : i < 4 ? 2 : 1;
        for (int64_t j = 0; j < smaller(site->note_count, leaders); j++) {
            const struct note *note = &contest->survey->notes[site->first_note + j];
            struct offer *offer;
            TRY(kernel_stored_offer(note->kernel, note->instance_id, &offer));
            if (!offer || was_entered(contest, note->kernel, offer) ||
                !solves(contest, &offer->instance))
                continue;
            contest->leaders[contest->leader_count++] = offer;
            TRY(enter(contest, note->kernel, &offer->instance));
        }
    }
    return CKTUNE_OK;
}

static cktune_status try_shortlist(struct contest *contest)
{
    const struct request *request = contest->request;
    const struct target *target = &request->binding->target;
    struct shortlist list;
    screen(contest->survey, problem_extent(&request->problem), target->compute_units, &list);
    float last_cost = -1;
    for (size_t i = 0, scored = 0; i < list.count && scored < SCREENED; i++) {
        struct kernel *kernel = list.entrants[i].kernel;
        if (list.entrants[i].cost == last_cost)
            continue;
        if (!was_entered(contest, kernel, NULL)) {
            struct offer *offer;
            TRY(kernel_stored_offer(kernel, kernel->best_instance_id, &offer));
            if (!offer || !solves(contest, &offer->instance))
                continue;
            TRY(enter(contest, kernel, &offer->instance));
        }
        last_cost = list.entrants[i].cost;
        scored++;
    }
    return CKTUNE_OK;
}

static cktune_status try_kernels(struct contest *contest, struct kernel *const *kernels,
                                 size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (kernel_is_usable(kernels[i]) && solves(contest, &kernels[i]->instance))
            TRY(enter(contest, kernels[i], &kernels[i]->instance));
    return CKTUNE_OK;
}

static void try_launch(void *context, const struct instance *instance, const char *rejection)
{
    struct contest *contest = context;
    if (!rejection && contest->status == CKTUNE_OK)
        contest->status = enter(contest, contest->launched, instance);
}

static cktune_status try_launches(struct contest *contest)
{
    const struct request *request = contest->request;
    struct candidate finalists[FINALISTS];
    memcpy(finalists, contest->best, sizeof finalists);
    for (size_t i = 0; i < contest->count; i++) {
        if (i > 0 && finalists[i].instance.split_k == 1 && !finalists[i].instance.reduction)
            continue; /* with no k to split, it cannot gain enough to overtake */
        contest->launched = finalists[i].kernel;
        space_walk_launches(&finalists[i].instance, &request->problem, &request->binding->target,
                            try_launch, contest);
    }
    return contest->status;
}

static cktune_status hold_contest(struct contest *contest, cktune_match match)
{
    const struct survey *survey = contest->survey;
    if (match == CKTUNE_MATCH_FALLBACK) {
        TRY(try_kernels(contest, survey->general, survey->general_count));
    } else {
        survey_neighbours(survey, contest->request->position, &contest->neighbours);
        TRY(try_leaders(contest));
        TRY(try_shortlist(contest));
        if (contest->count == 0)
            TRY(try_kernels(contest, survey->tuned, survey->tuned_count));
    }
    return try_launches(contest);
}

/* It reads every source's survey first, as any of them may say how a kernel was verified. */
static cktune_status choose(const struct request *request, cktune_match match,
                            struct answer *answer)
{
    cktune_binding *binding = request->binding;
    struct candidate best = {0};
    bool best_is_measured = false;
    const struct survey *survey;
    for (size_t i = 0; i < binding->source_count; i++)
        TRY(survey_of(&binding->sources[i], request->kind, &survey));
    for (size_t i = 0, answers = 0; i < binding->source_count && answers < MOST_SOURCES; i++) {
        struct contest contest = {request, binding->sources[i].target.model[0]};
        TRY(survey_of(&binding->sources[i], request->kind, &contest.survey));
        TRY(hold_contest(&contest, match));
        if (contest.count == 0)
            continue;
        double margin =
            best_is_measured && !contest.measured ? ESTIMATE_MARGIN : LATER_SOURCE_MARGIN;
        if (answers++ == 0 || contest.best[0].score * margin < best.score) {
            best = contest.best[0];
            best_is_measured = contest.measured;
        }
    }
    if (!best.kernel)
        return CKTUNE_OK;
    struct offer *offer;
    TRY(kernel_offer(best.kernel, &best.instance, &offer));
    *answer =
        (struct answer){offer, .time_us = best.time_us, .match = (uint8_t)match,
                        .basis = CKTUNE_ESTIMATED, .verified = (uint8_t)best.kernel->verified};
    return CKTUNE_OK;
}

cktune_status choose_nearest(const struct request *request, struct answer *answer)
{
    return choose(request, CKTUNE_MATCH_NEAREST, answer);
}

cktune_status choose_general(const struct request *request, struct answer *answer)
{
    return choose(request, CKTUNE_MATCH_FALLBACK, answer);
}
