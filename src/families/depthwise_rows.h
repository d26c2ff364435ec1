/* The depthwise_rows family: see depthwise_rows.c. */
#pragma once

#include "src/families/depthwise.h"

/* Its own parameters. */
enum {
    LANES = DEPTHWISE_PARAMETERS, /* vectors of channels in a block */
    BLOCK, /* its tiles down and across, if it stages their window in shared memory; else 1x1 */
    FILTER_ROWS /* that a block of backward-weight takes */
};

/* The values of PIPELINE. A thread takes one tile, or walks down STRIP_ROWS rows, tile by tile. */
enum { ONE_TILE, STRIP_OF_TILES };
extern const char *const rows_pipeline_names[];

/* That a block of backward-weight sums. */
#define MOST_BLOCK_TAPS 64

extern const struct parameter depthwise_rows_parameters[];

/* What follows from an instance's parameters. */
struct rows_layout {
    int64_t tap_rows;                                  /* that a thread takes */
    int64_t rows, columns;                             /* of its window */
    int64_t row_loads, products;                       /* of a thread */
    int64_t staged_pixels, window_pitch, window_bytes; /* of a block, or 0 */
    int64_t registers, shared_bytes;
    bool rolled, holds_filter;
};

struct rows_layout rows_layout_of(const struct instance *instance);
struct tile_walk rows_walk_of(const struct instance *instance, const cktune_problem *problem);
int32_t rows_blocks_that_fit(const struct instance *instance, const struct query *query);

/* The cost model, in depthwise_rows_cost.c. It takes only a problem that the instance solves. */
double rows_time_us(const struct instance *instance, const struct query *query);

/* The axes along which tiles reach past the image, and that need `padding` for it. */
int32_t rows_ragged_axes(const struct instance *instance, const struct tile_walk *walk);

static inline bool is_staged(const struct instance *instance)
{
    return instance->value[BLOCK] != make_shape(1, 1, 0);
}

static inline bool walks_strips(const struct instance *instance)
{
    return instance->value[PIPELINE] == STRIP_OF_TILES;
}

/* The pixels from one tile's window to the next. */
static inline int window_step(const struct instance *instance, int axis)
{
    int stride = along(instance->value[STRIDE], axis), tile = along(instance->value[TILE], axis);
    return is_scattered(instance) ? tile / stride : tile * stride;
}

/* The elements in one load from device memory. */
static inline int source_elements(const struct instance *instance)
{
    return is_nchw(instance) || is_staged(instance) ? instance->value[SOURCE_VECTOR]
                                                    : tile_k(instance);
}

/* Of an element of the tensor that is tiled. */
static inline int result_bytes(const struct instance *instance)
{
    return is_bwd_weight(instance) ? input_bytes(instance) : output_bytes(instance);
}
