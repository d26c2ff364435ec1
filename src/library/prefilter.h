/* Orders all the tuned kernels of one kind of problem by how fast they look for a problem.
 * Neighbours alone cannot tell: a few more rows may add a whole wave of tiles. Call every function
 * under the databases' lock. */
#pragma once

#include "src/instance/family.h"
#include "src/library/kernel_cache.h"

/* Kernels with the same summary, which the prefilter cannot tell apart. */
struct kernel_group {
    struct kernel *const *kernels; /* the one with most wins first */
    size_t count;
};

/* Consecutive groups with one family and mapping. */
struct kernel_run {
    size_t first, count;
    struct instance instance; /* of its first kernel */
};

struct prefilter {
    struct kernel **kernels; /* each once, in the order of their groups */
    size_t kernel_count;
    struct map group_of; /* by a kernel's address */

    struct kernel_run *runs;
    int32_t *least_costs; /* of each run's groups that are still to be taken, as a float's bits */
    size_t run_count;

    /* Each of these arrays has an element for each group. */
    struct kernel_group *groups;
    struct kernel_shape *shapes;
    float *costs, *splits; /* for the problem at hand */
    size_t count;
};

/* The kernels must be usable and outlive the prefilter. One may be listed several times. Release
 * `*out` with prefilter_free(), after a failure too. */
cktune_status prefilter_make(struct kernel *const *kernels, size_t count, struct prefilter **out);

void prefilter_free(void *prefilter);

/* Works out every group's rough cost. `signature` is that of the query's problem. */
void prefilter_rank(struct prefilter *prefilter, const struct query *query,
                    const struct signature *signature);

/* Takes the cheapest group that is left since prefilter_rank(), or gives NULL if none of those can
 * solve the problem. `*split` is the value for ROLE_SPLIT that fills the chip, or 0 if that cannot
 * be set. */
const struct kernel_group *prefilter_next(struct prefilter *prefilter, int32_t *split);

static inline const struct kernel_group *prefilter_group_of(const struct prefilter *prefilter,
                                                            const struct kernel *kernel)
{
    return map_get(&prefilter->group_of, (uintptr_t)kernel);
}
