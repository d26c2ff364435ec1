/* Finds a request's indexes, and joins their kernels in one prefilter. Cards of one architecture
 * share most of their kernels, so that is much less to rank than each source's kernels apart. */
#include "src/library/sources.h"

#include <stdlib.h>

static bool is_measured(const struct source *source)
{
    return source->target.model[0] != '\0';
}

cktune_status index_at(const struct lookup_request *request, bool measured, size_t at,
                       const struct record_index **out)
{
    struct source *source = source_at(request, at);
    bool plain = request->plain_kind && at % 2;
    *out = NULL;
    if (is_measured(source) != measured)
        return CKTUNE_OK;
    TRY(index_of(source, plain ? request->plain_kind : request->kind, out));
    if (plain ? !(*out)->any_epilogue : (*out)->tuned_count + (*out)->general_count == 0)
        *out = NULL;
    return CKTUNE_OK;
}

cktune_status read_indexes(const struct lookup_request *request)
{
    const struct record_index *index;
    for (size_t i = 0; i < index_count(request); i++)
        TRY(index_at(request, is_measured(source_at(request, i)), i, &index));
    return CKTUNE_OK;
}

/* Adds to a list that starts as NULL. The caller frees it, after a failure too. */
static cktune_status list_tuned_kernels(const struct lookup_request *request, bool measured,
                                        struct kernel ***kernels, size_t *count)
{
    for (size_t i = 0; i < index_count(request); i++) {
        const struct record_index *index;
        TRY(index_at(request, measured, i, &index));
        if (!index || index->tuned_count == 0)
            continue;
        struct kernel **grown =
            realloc((void *)*kernels, (*count + index->tuned_count) * sizeof(struct kernel *));
        if (!grown)
            return out_of_memory();
        *kernels = grown;
        for (size_t j = 0; j < index->tuned_count; j++)
            grown[(*count)++] = index->tuned[j];
    }
    return CKTUNE_OK;
}

cktune_status prefilter_of(const struct lookup_request *request, bool measured,
                           struct prefilter **out)
{
    struct map *prefilters = &request->binding->prefilters[measured];
    *out = map_get(prefilters, (uint64_t)request->kind);
    if (*out)
        return CKTUNE_OK;
    struct kernel **kernels = NULL;
    size_t count = 0;
    cktune_status status = list_tuned_kernels(request, measured, &kernels, &count);
    if (status == CKTUNE_OK)
        status = prefilter_make(kernels, count, out);
    if (status == CKTUNE_OK)
        status = map_add(prefilters, (uint64_t)request->kind, *out);
    if (status != CKTUNE_OK)
        prefilter_free(*out);
    free((void *)kernels);
    return status;
}
