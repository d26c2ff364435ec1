/* Hands the candidates to the search as points, and asks it for its first choices. */
#include "tuner/tune/initial_candidates.h"

#include "src/util/numbers.h"

#include <stdlib.h>

cktune_status candidates_open_search(const struct candidates *candidates,
                                     const struct options *options, struct search_state **out)
{
    size_t count = candidates->count;
    int32_t(*points)[SPACE_AXES] = calloc(count, sizeof *points);
    double *prior = calloc(count, sizeof *prior);
    cktune_status status = points && prior ? CKTUNE_OK : out_of_memory();
    for (size_t i = 0; i < count && status == CKTUNE_OK; i++) {
        space_coordinates(&candidates->items[i].instance, points[i]);
        prior[i] = candidates->items[i].estimate_us;
    }
    *out = NULL;
    if (status == CKTUNE_OK)
        status = search_open(&(struct search_space){count, SPACE_AXES, points[0], prior},
                             (enum strategy)options->strategy, (uint64_t)options->seed, out);
    free(points);
    free(prior);
    return status;
}

cktune_status initial_candidates_choose(const struct candidates *candidates,
                                        const struct options *options,
                                        struct initial_candidates *out)
{
    int64_t budget = options->budget.count;
    size_t length =
        (size_t)smaller(budget ? budget / 2 + 1 : MOST_INITIAL_CANDIDATES, MOST_INITIAL_CANDIDATES);
    struct search_state *search = NULL;
    bool *allowed = malloc(candidates->count * sizeof *allowed);
    cktune_status status =
        allowed ? candidates_open_search(candidates, options, &search) : out_of_memory();
    for (size_t i = 0; status == CKTUNE_OK && i < candidates->count; i++)
        allowed[i] = true;

    out->count = 0;
    size_t index = 0;
    while (status == CKTUNE_OK && out->count < length && search_propose(search, allowed, &index)) {
        out->indices[out->count++] = index;
        for (size_t i = 0; i < candidates->count; i++)
            allowed[i] &= candidates->items[i].kernel != candidates->items[index].kernel;
    }
    search_close(search);
    free(allowed);
    return status;
}
