/* An index in memory of one source's records of one kind of problem, for finding the tuned problems
 * that are nearest to an unseen one. */
#pragma once

#include "src/library/binding.h"
#include "src/problem/position.h"

/* A record of a stored kernel. */
struct indexed_record {
    struct kernel *kernel;
    struct cached_instance *instance; /* NULL until it is read */
    uint32_t instance_id;

    /* log(time / estimate), less the same for the problem's winner. Above 0, the cost model is more
     * optimistic about this kernel than about the winner. */
    float residual;
};

#define RECORDS_PER_PROBLEM 16

/* A tuned problem: the best record of each of its fastest kernels, the winner first. Problems with
 * the same position share one. */
struct indexed_problem {
    struct position position;
    uint32_t first_record, record_count;
    float time_us; /* of the first record */
};

struct record_index {
    struct indexed_problem *problems; /* in order of Morton code */
    struct tree_node *tree;           /* a k-d tree of them */
    struct indexed_record *records;
    struct kernel **tuned, **general; /* each kernel once */
    size_t problem_count, record_count, tuned_count, general_count;
    bool any_epilogue; /* some kernel of either list takes its epilogue at launch */
};

/* Builds the index on first use. The source owns it. */
cktune_status index_of(struct source *source, int64_t kind, const struct record_index **out);

void index_free(void *index);

#define NEIGHBOURS 8

struct neighbourhood {
    struct neighbour {
        const struct indexed_problem *indexed;
        float distance;    /* squared, in octaves */
    } nearest[NEIGHBOURS]; /* the nearest first */
    size_t count;
};

/* A neighbour's share in an average. The constant keeps it finite at a distance of 0. */
static inline float neighbour_weight(const struct neighbour *neighbour)
{
    return 1 / (neighbour->distance + 0.3f);
}

/* Makes the root of `tree` from the problems. The two searches below need it. */
cktune_status index_make_tree(struct record_index *index);
void index_free_tree(struct record_index *index);

/* Finds the nearest problems among those whose distance is under `limit`. */
void index_neighbours(const struct record_index *index, struct position position, float limit,
                      struct neighbourhood *out);

bool index_has_problem(const struct record_index *index, struct position position);
