/* The weight_only family: what its kernel's facts and its space share. */
#pragma once

#include "src/families/weight_only_shared.h"

/* Its own parameters. */
enum { N_WAVES = TILED_PARAMETERS, K_WAVES, LOADS, VECTOR_A };
enum loads { LOADS_STAGED, LOADS_DIRECT, LOADS_FRAGMENTS };

enum { SIDE = 16, WHOLE_VECTOR = 8 };

extern const struct parameter weight_only_parameters[];

static inline bool has_ring(const struct instance *instance)
{
    return instance->value[LOADS] == LOADS_DIRECT;
}

static inline bool loads_fragments(const struct instance *instance)
{
    return instance->value[LOADS] == LOADS_FRAGMENTS;
}

/* Of one step in shared memory. */
int weight_only_stage_bytes(const struct instance *instance,
                            const struct architecture *architecture);
