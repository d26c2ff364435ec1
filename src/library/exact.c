/* Chooses among a problem's own records. */
#include "src/library/choose.h"
#include "src/library/stored.h"
#include "src/library/survey.h"

struct reading {
    const struct request *request;
    struct shelf *shelf;
    struct answer *answer;
    bool has_winner;
};

static cktune_status weigh_record(void *context, const struct db_record *record)
{
    struct reading *reading = context;
    const struct request *request = reading->request;
    struct answer *answer = reading->answer;
    int32_t verified = record->old ? CKTUNE_EMULATED : record->verified;
    reading->has_winner |= record->winner && verified >= request->constraints.least_verified;
    if ((record->general && !record->won) || (answer->offer && record->time_us >= answer->time_us))
        return CKTUNE_OK;

    struct offer *offer;
    TRY(shelf_record_offer(reading->shelf, record, &offer));
    if (offer &&
        !instance_rejection(&offer->instance, &request->problem, &request->binding->target) &&
        request_allows(request, &offer->instance, verified))
        *answer = (struct answer){offer, .time_us = record->time_us, .match = CKTUNE_MATCH_EXACT,
                                  .basis = (uint8_t)record->basis, .verified = (uint8_t)verified};
    return CKTUNE_OK;
}

/* Without a winner the problem's tuning was cut short, and its records are mere neighbours. So they
 * are if the winner is too old for the request: those that are not may be far behind it. */
static cktune_status read_source(const struct request *request, const struct source *source,
                                 const struct db_problem *problem, struct answer *answer)
{
    struct db_target target = stored_target(&source->target, CKTUNE_MEASURED);
    struct db_filter filter = {.target = &target, .problem = problem, .winners = true};
    struct reading reading = {request, source->shelf, answer};
    TRY(db_walk(source->shelf->db, &filter, weigh_record, &reading));
    filter.winners = false;
    return reading.has_winner && !answer->offer
               ? db_walk(source->shelf->db, &filter, weigh_record, &reading)
               : CKTUNE_OK;
}

/* A survey that is there already spares the file a query. */
static bool may_hold(const struct request *request, const struct source *source)
{
    const struct survey *survey = map_get(&source->surveys, (uint64_t)request->kind);
    return source->target.compute_units == request->binding->target.compute_units &&
           (!survey || survey_has_site(survey, position_place(request->position)));
}

cktune_status choose_exact(const struct request *request, struct answer *answer)
{
    const cktune_binding *binding = request->binding;
    struct db_problem problem = {0};
    cktune_status status = CKTUNE_OK;
    for (size_t i = 0; i < binding->source_count && status == CKTUNE_OK && !answer->offer; i++) {
        if (!may_hold(request, &binding->sources[i]))
            continue;
        if (!problem.key)
            status = stored_problem(&request->problem, &problem);
        if (status == CKTUNE_OK)
            status = read_source(request, &binding->sources[i], &problem, answer);
        answer->source = (uint16_t)i;
    }
    stored_problem_free(&problem);
    return status;
}
