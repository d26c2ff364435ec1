/* A binding: the open databases, and all that has been read from them for one target. */
#pragma once

#include "src/library/cache_key.h"
#include "src/library/databases.h"
#include "src/library/kernel_cache.h"
#include "src/library/miss_log.h"

/* The records that one database holds for one target of the binding's architecture. */
struct source {
    struct kernel_cache *kernel_cache;
    int64_t target_id;
    struct target target; /* its model is empty for estimates */
    struct map indexes;   /* a struct record_index for each kind of problem */
};

struct cktune_binding {
    struct lookup_cache cache;
    struct cache_hasher hasher;
    cktune_databases *databases;
    struct target target;
    struct device *device;              /* NULL for a named target */
    struct device *local_gpu;           /* NULL until binding_gpu() */
    struct kernel_cache *kernel_caches; /* one for each database */

    /* In order of preference: measured on this model of card, measured on another, estimated.
     * Within each, the nearest count of compute units comes first, then the order of the
     * databases. */
    struct source *sources;
    size_t source_count;

    /* Of all the estimated sources, and of all the measured ones: a struct prefilter for each kind
     * of problem. */
    struct map prefilters[2];

    struct map wrong_kernels;
    struct miss_log miss_log;
    struct map causes;         /* of the lookups that found nothing: texts, by their hash */
    struct map custom_kernels; /* their winners, by custom_kind() */
};

/* Takes ownership of `device`, which may be NULL, even if it fails. */
cktune_status bind_to(cktune_databases *databases, const struct target *target,
                      struct device *device, cktune_binding **out);

/* For a named target: opens this machine's first GPU of that kind. The binding owns it. */
cktune_status binding_gpu(cktune_binding *binding, struct device **out);
