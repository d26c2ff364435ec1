/* The first candidates of a search. They do not depend on any measurement, so their kernels can be
 * compiled while earlier problems are tuned. */
#pragma once

#include "tuner/cli/options.h"
#include "tuner/search/search.h"
#include "tuner/tune/candidates.h"

/* Opens a search with the options' strategy and seed, and the cost model's estimates as its
 * prior. */
cktune_status candidates_open_search(const struct candidates *candidates,
                                     const struct options *options, struct search_state **out);

#define MOST_INITIAL_CANDIDATES 32

/* The search's first choices, each with a different kernel. They take about half of a budget in
 * candidates at most, so that the rest can follow the measurements. */
struct initial_candidates {
    size_t indices[MOST_INITIAL_CANDIDATES];
    size_t count;
};

cktune_status initial_candidates_choose(const struct candidates *candidates,
                                        const struct options *options,
                                        struct initial_candidates *out);
