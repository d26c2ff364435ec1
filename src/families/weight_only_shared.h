/* What the two families for packed weights share. */
#pragma once

#include "src/operations/product/packed_weight.h"
#include "src/tiled/tiled.h"

/* The most blocks that a compute unit may hold, or 0. Its index is past those of either family. */
enum { RESIDENT = MOST_PARAMETERS - 1 };
#define RESIDENT_PARAMETER                                               \
    {                                                                    \
        "resident", RESIDENT, COUNT(0, 3), .list_values = list_residents \
    }

/* The shared memory to ask for, so that no more blocks fit than that. */
int64_t padded_shared_bytes(const struct instance *instance,
                            const struct architecture *architecture, int64_t bytes);

/* The blocks that each compute unit gets, rounded up. */
int64_t unit_blocks(const struct instance *partial, const struct query *query);

/* Whether one row of tiles streams weights for so long that its blocks end at different times. The
 * next kernel's blocks then pile up on the compute units that become free first. */
bool streams_for_long(const struct instance *partial, const struct query *query);

/* The bytes of the weights in one step of the instance's tile. */
int weight_step_bytes(const struct instance *instance);

/* The cycles that a compute unit takes to dequantize them. */
double dequantize_cycles(const struct instance *instance, const struct architecture *architecture);

/* NULL if the tile has whole strips and blocks of a packed weight. */
const char *weight_tile_error(const struct instance *instance);

/* The rows that one tile could cover: those of a group, where there are groups. */
int64_t typical_rows(const struct instance *partial, const struct query *query);

value_lister list_weight_prefetches, list_residents;
