/* What the depthwise families share: their kernels are compiled for a filter, a stride and a
 * dilation, in one or two dimensions, and backward-weight ends with the same second kernel. */
#pragma once

#include "src/tiled/space.h"

/* Their parameters: the geometry, as rows by columns. A family numbers its own from the last on. */
enum { FILTER = TILED_PARAMETERS, STRIDE, DILATION, PAD_LEFT, SOURCE_VECTOR, DEPTHWISE_PARAMETERS };

enum { DOWN, ACROSS };

static inline bool is_scattered(const struct instance *instance)
{
    return instance->signature.operation == CKTUNE_CONV_BWD_DATA;
}

static inline bool is_nchw(const struct instance *instance)
{
    return instance->signature.layout == LAYOUT_NCHW;
}

static inline int along(int32_t shape, int axis)
{
    return axis == DOWN ? shape_m(shape) : shape_n(shape);
}

static inline int filter_taps(const struct instance *instance)
{
    return shape_m(instance->value[FILTER]) * shape_n(instance->value[FILTER]);
}

static inline int filter_reach(const struct instance *instance, int axis)
{
    return (along(instance->value[FILTER], axis) - 1) * along(instance->value[DILATION], axis);
}

bool is_depthwise(const cktune_convolution *convolution);

/* The pixels that a tile's window spans along an axis: see kernel_src/depthwise/common.h. */
int64_t window_span(const struct instance *instance, int axis);

/* The sizes along an axis, and where the first window and the first tile start. */
struct depthwise_axis depthwise_axis_of(const struct instance *instance,
                                        const cktune_convolution *convolution, int axis);

/* The bytes of one image of the tensor that is read in windows, and of the one that is tiled. */
double depthwise_source_bytes(const cktune_problem *problem, const struct depthwise_axis axis[2]);
double depthwise_result_bytes(const cktune_problem *problem, const struct depthwise_axis axis[2]);

/* NULL if the problem is depthwise, has the instance's geometry, and has sizes that fit 31 bits. */
const char *depthwise_rejection(const struct instance *instance, const cktune_problem *problem);

#define DEPTHWISE_FMA ((struct instruction){.m = 1, .n = 1, .k = 1, .name = "fma"})

/* Fills all but the transfers and the pipeline. */
void depthwise_traits(const struct instance *instance, const struct architecture *architecture,
                      const struct tiling *tiling, const struct instruction *instruction,
                      cktune_traits *out);

/* Adds the macros that all of them need, and includes the architecture and `kernel`. */
void depthwise_source(const struct instance *instance, const struct architecture *architecture,
                      const struct tiling *tiling, int vector_d, const char *kernel,
                      struct text *text);

/* The pointers, the sizes and the schedule, for `steps` turns that backward-weight cuts into
 * `parts`. */
struct product_arguments depthwise_product(const struct call *call, int64_t parts, int64_t steps);

int64_t depthwise_workspace_bytes(const struct instance *instance, const cktune_problem *problem,
                                  int64_t parts);

/* Queues the main kernel, and in backward-weight the one that adds up its parts. */
cktune_status depthwise_launch(const struct call *call, struct grid grid, const void *arguments,
                               size_t bytes);

/* How depthwise_rows and depthwise_matrix deal out their tiles. A block takes a chunk of channels
 * and one turn, or in backward-weight one in every `parts` turns. */
struct tile_walk {
    struct depthwise_axis axis[2];
    int64_t tiles[2];
    int64_t chunks, turns, parts, blocks;
    int strip_rows; /* if the tiles are strips of depthwise_rows, else 0 */
};

/* Fills in the axes and the tiles of an image. */
struct tile_walk tile_walk_begin(const struct instance *instance, const cktune_problem *problem);

/* What depthwise_rejection() says, and whether the padding and the source's vectors fit. */
const char *tile_walk_rejection(const struct instance *instance, const cktune_problem *problem);

cktune_status tile_walk_launch(const struct call *call, const struct tile_walk *walk,
                               const struct tiling *tiling);

/* The splits that give each compute unit `resident` blocks once, twice or four times. */
void list_turn_splits(const struct tile_walk *walk, const struct query *query, int64_t resident,
                      struct value_list *out);

value_lister list_filters, list_strides, list_dilations, list_left_pads;

/* clang-format off */
#define FILTER_PARAMETER \
    {"filter", FILTER, FORM_PAIR, .list_values = list_filters, "FILTER", make_shape(3, 3, 0), true}
#define STRIDE_PARAMETERS \
    {"stride", STRIDE, FORM_PAIR, .list_values = list_strides, "STRIDE", make_shape(1, 1, 0)}, \
    {"dilation", DILATION, FORM_PAIR, .list_values = list_dilations, "DILATION", make_shape(1, 1, 0)}
#define PAD_LEFT_PARAMETER \
    {"pad_left", PAD_LEFT, COUNT(0, SHAPE_LIMIT), .list_values = list_left_pads, "PAD_LEFT"}
#define SOURCE_VECTOR_PARAMETER(lister) \
    {"vector", SOURCE_VECTOR, COUNT(1, 8), .list_values = (lister), "SOURCE_VECTOR", 1}
/* clang-format on */
