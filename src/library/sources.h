/* The indexes that a request for an unseen problem draws on. Each source has one for the problem's
 * kind, and for a problem with a bias or an activation one more, for the plain kind. Call every
 * function under the databases' lock. */
#pragma once

#include "src/library/choose.h"
#include "src/library/index.h"
#include "src/library/prefilter.h"

static inline size_t index_count(const struct lookup_request *request)
{
    return request->binding->source_count * (request->plain_kind ? 2 : 1);
}

static inline struct source *source_at(const struct lookup_request *request, size_t at)
{
    return &request->binding->sources[request->plain_kind ? at / 2 : at];
}

/* Gives NULL for an index that has nothing to serve the request with. It also does for a source of
 * estimates if `measured` is set, and for a measured one if it is not. */
cktune_status index_at(const struct lookup_request *request, bool measured, size_t at,
                       const struct record_index **out);

/* Builds every index that is not in memory yet. */
cktune_status read_indexes(const struct lookup_request *request);

/* One prefilter for the tuned kernels of all the indexes that index_at() gives. It is built on
 * first use, and the binding owns it. */
cktune_status prefilter_of(const struct lookup_request *request, bool measured,
                           struct prefilter **out);
