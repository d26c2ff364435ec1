/* The best instances that a lookup has scored so far for a problem that was never tuned. */
#pragma once

#include "src/instance/family.h"
#include "src/library/choose.h"
#include "src/library/index.h"

enum {
    FINALISTS = 3,   /* kernels for which other splits of k are tried */
    MOST_TRIED = 64, /* stored instances that a ranking remembers */
};

struct scored_instance {
    struct kernel *kernel;
    struct instance instance;
    double time_us, score;
};

/* A stored instance that was scored, with another value of split-K unless `split` is 0. */
struct tried_instance {
    const struct cached_instance *cached;
    int32_t split;
    bool serves;
};

/* The kernels that the neighbours timed: a hash table with linear probing. */
struct timed_kernels {
    uint8_t slots[256]; /* an index into the arrays below, whose element 0 stands for none */
    const struct kernel *kernels[1 + NEIGHBOURS * RECORDS_PER_PROBLEM];
    float residuals[1 + NEIGHBOURS * RECORDS_PER_PROBLEM]; /* their weighted mean */
};

struct ranking {
    const struct lookup_request *request;
    const struct query query;
    bool measured; /* whether it ranks the measured sources, or those of estimates */
    struct neighbourhood neighbours;
    struct indexed_record *records[NEIGHBOURS]; /* the first of each neighbour */
    struct timed_kernels timed;
    struct tried_instance tried[MOST_TRIED];
    size_t tried_count;
    struct scored_instance best[FINALISTS]; /* of distinct kernels, the best first */
    size_t count;
};

/* Call it once `neighbours` and `records` are complete, before anything is scored. */
void ranking_weigh_neighbours(struct ranking *ranking);

/* The factor on the model's time: the neighbours' residuals, weighted by inverse distance. */
double ranking_correction(const struct ranking *ranking, const struct kernel *kernel);

/* Scores and ranks an instance. Returns false if it cannot serve the request. */
bool ranking_score(struct ranking *ranking, struct kernel *kernel, const struct instance *instance,
                   double margin);

/* Scores a stored instance, with another split-K unless `split` is 0, and returns whether it can
 * serve. Neighbours and shortlists often name the same instance, which is scored only once. */
bool ranking_try_stored(struct ranking *ranking, const struct cached_instance *cached,
                        int32_t split);

/* Whether ranking_try_stored() has had an instance of this kernel. */
bool ranking_has_tried(const struct ranking *ranking, const struct kernel *kernel);
