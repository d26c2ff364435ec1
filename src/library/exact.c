/* Chooses for a problem that was tuned: its winner, or its fastest record that meets the
 * constraints. It costs one or two queries for each source that may hold the problem. */
#include "src/library/choose.h"
#include "src/library/index.h"
#include "src/library/stored.h"

struct exact_search {
    const struct lookup_request *request;
    struct kernel_cache *kernel_cache;
    struct answer *answer;
    bool has_winner;
};

/* A kernel that is wrong elsewhere still serves a problem on which it was verified. But the
 * emulator's word does not stand against a card's, and another epilogue makes another problem. */
static bool is_trusted(const struct lookup_request *request, const struct kernel *kernel,
                       int32_t verified)
{
    return !kernel->wrong || (!request->needs_any_epilogue &&
                              (verified == CKTUNE_ON_DEVICE || !kernel->wrong->on_a_card));
}

static cktune_status consider_record(void *context, const struct db_record *record)
{
    struct exact_search *search = context;
    const struct lookup_request *request = search->request;
    struct answer *answer = search->answer;
    int32_t verified = record->old ? CKTUNE_EMULATED : record->verified;
    search->has_winner |= record->winner && verified >= request->constraints.least_verified;
    if ((record->general && !record->won) || (answer->cached && record->time_us >= answer->time_us))
        return CKTUNE_OK;

    struct cached_instance *cached;
    TRY(kernel_cache_read_record(search->kernel_cache, record, &cached));
    if (cached && is_trusted(request, cached->kernel, verified) &&
        !instance_rejection(&cached->instance, &request->problem, &request->binding->target) &&
        request_allows(request, &cached->instance, verified))
        *answer = (struct answer){cached, .time_us = record->time_us, .match = CKTUNE_MATCH_EXACT,
                                  .basis = (uint8_t)record->basis, .verified = (uint8_t)verified};
    return CKTUNE_OK;
}

/* Other records count only if the problem has a winner that is verified well enough for the
 * request. With no winner, tuning was cut short. With an old winner, the records that are not old
 * may be far slower. In both cases a nearest match is the better answer. */
static cktune_status read_source(const struct lookup_request *request, const struct source *source,
                                 const struct db_problem *problem, struct answer *answer)
{
    struct db_target target = stored_target(&source->target, CKTUNE_MEASURED);
    struct db_filter filter = {.target = &target, .problem = problem, .winners = true};
    struct exact_search search = {request, source->kernel_cache, answer};
    TRY(db_walk(source->kernel_cache->db, &filter, consider_record, &search));
    filter.winners = false;
    return search.has_winner && !answer->cached
               ? db_walk(source->kernel_cache->db, &filter, consider_record, &search)
               : CKTUNE_OK;
}

/* If the source's index is in memory already, it can rule the problem out without a query. */
static bool may_hold(const struct lookup_request *request, const struct source *source)
{
    const struct record_index *index = map_get(&source->indexes, (uint64_t)request->kind);
    return source->target.compute_units == request->binding->target.compute_units &&
           (!index || index_has_problem(index, request->position));
}

cktune_status choose_exact(const struct lookup_request *request, struct answer *answer)
{
    const cktune_binding *binding = request->binding;
    struct db_problem problem = {0};
    cktune_status status = CKTUNE_OK;
    for (size_t i = 0; i < binding->source_count && status == CKTUNE_OK && !answer->cached; i++) {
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
