/* The geometry, the checks and the launch that the depthwise families share. */
#include "src/families/depthwise.h"

#include "src/util/numbers.h"

bool is_depthwise(const cktune_convolution *convolution)
{
    return convolution->groups == convolution->in_channels &&
           convolution->groups == convolution->out_channels;
}

int64_t window_span(const struct instance *instance, int axis)
{
    int stride = along(instance->value[STRIDE], axis);
    int tile = along(instance->value[TILE], axis);
    return is_scattered(instance) ? filter_reach(instance, axis) / stride + tile / stride
                                  : (tile - 1) * stride + filter_reach(instance, axis) + 1;
}

/* The problem's value for an axis; one dimension is a single row. */
static int64_t on_axis(const cktune_convolution *convolution, const int64_t *values, int axis,
                       int64_t otherwise)
{
    int at = axis - (convolution->rank == 1);
    return at < 0 ? otherwise : values[at];
}

static int32_t geometry(const cktune_convolution *convolution, const int64_t *values)
{
    return make_shape((int32_t)smaller(on_axis(convolution, values, DOWN, 1), SHAPE_LIMIT),
                      (int32_t)smaller(on_axis(convolution, values, ACROSS, 1), SHAPE_LIMIT), 0);
}

struct depthwise_axis depthwise_axis_of(const struct instance *instance,
                                        const cktune_convolution *convolution, int axis)
{
    int at = axis - (convolution->rank == 1);
    int input = (int)on_axis(convolution, convolution->input, axis, 1);
    int output = at < 0 ? 1 : (int)convolution_output(convolution, at);
    int pad = (int)on_axis(convolution, convolution->pad, axis, 0);
    int stride = along(instance->value[STRIDE], axis);
    if (!is_scattered(instance))
        return (struct depthwise_axis){input, output, -pad, 0};

    /* Backward-data's tiles start at multiples of the stride in the padded input. */
    return (struct depthwise_axis){
        output, input, pad / stride - filter_reach(instance, axis) / stride, -(pad % stride)};
}

double depthwise_source_bytes(const cktune_problem *problem, const struct depthwise_axis axis[2])
{
    return (double)problem->convolution.groups * axis[DOWN].source * axis[ACROSS].source *
           stored_bytes(problem->a.type);
}

double depthwise_result_bytes(const cktune_problem *problem, const struct depthwise_axis axis[2])
{
    int type = problem->operation == CKTUNE_CONV_BWD_WEIGHT ? problem->a.type : problem->d.type;
    return (double)problem->convolution.groups * axis[DOWN].result * axis[ACROSS].result *
           stored_bytes(type);
}

const char *depthwise_rejection(const struct instance *instance, const cktune_problem *problem)
{
    enum { LEAST_TAPS = 64 };
    const cktune_convolution *convolution = &problem->convolution;
    if (!is_depthwise(convolution))
        return "each group must have one input and one output channel";
    if (geometry(convolution, convolution->filter) != instance->value[FILTER] ||
        geometry(convolution, convolution->stride) != instance->value[STRIDE] ||
        geometry(convolution, convolution->dilation) != instance->value[DILATION])
        return "the instance is for another filter, stride or dilation";

    double padded_pixels = (double)problem->batch;
    for (int axis = 0; axis < convolution->rank; axis++) {
        padded_pixels *= (double)(convolution->input[axis] + convolution->pad[axis] +
                                  convolution->pad_right[axis]);
        if (larger(convolution->stride[axis], convolution->dilation[axis]) >= SHAPE_LIMIT)
            return "the stride or the dilation is too long";
    }
    if (padded_pixels >= 0x1p30 || padded_pixels * (double)convolution->groups >= 0x1p36 ||
        convolution->groups * larger(filter_taps(instance), LEAST_TAPS) > INT32_MAX)
        return "a size, or the count of tiles, does not fit 31 bits";
    return NULL;
}

void depthwise_traits(const struct instance *instance, const struct architecture *architecture,
                      const struct tiling *tiling, const struct instruction *instruction,
                      cktune_traits *out)
{
    tiled_traits(instance, tiling, instruction, out);
    out->waves[0] = tiling->threads / architecture->wave_lanes;
    out->waves[1] = 1;
    out->stages = 1;
    out->reduction = reduction_names[is_bwd_weight(instance) ? REDUCTION_PASS : REDUCTION_NONE];
}

void depthwise_source(const struct instance *instance, const struct architecture *architecture,
                      const struct tiling *tiling, int vector_d, const char *kernel,
                      struct text *text)
{
    int32_t padding = instance->value[PADDING] | tiling->always_padded;
    text_define(text, "CLUSTER_M", 1);
    text_define(text, "CLUSTER_N", 1);
    text_define(text, "D_ROW_MAJOR", is_bwd_weight(instance) || !is_nchw(instance));
    text_define(text, "PAD_M", (padding & PAD_M) != 0);
    text_define(text, "PAD_N", (padding & PAD_N) != 0);
    text_define(text, "OPERATION_IS_WEIGHT", is_bwd_weight(instance));
    text_define(text, "VECTOR_D", vector_d);
    text_define(text, "THREADS", tiling->threads);
    text_define(text, "SHARED_BYTES", tiling->shared_bytes);
    text_add(text, "#include \"%s\"\n#include \"%s\"\n", architecture->header, kernel);
}

struct product_arguments depthwise_product(const struct call *call, int64_t parts, int64_t steps)
{
    const cktune_problem *problem = call->query.problem;
    struct product_arguments product = {.first = matrices_at(call, &call->buffers->pointers),
                                        .alpha = call->buffers->alpha,
                                        .beta = call->buffers->beta,
                                        .schedule = {.parts = make_divisor(parts),
                                                     .steps = (int)steps,
                                                     .partial_sums = call->buffers->workspace}};
    product.first.m = (int)problem->batch;
    product.first.n = (int)problem->convolution.groups;
    product.first.ldd =
        is_bwd_weight(call->instance) ? filter_taps(call->instance) : product.first.n;
    return product;
}

int64_t depthwise_workspace_bytes(const struct instance *instance, const cktune_problem *problem,
                                  int64_t parts)
{
    return is_bwd_weight(instance) ? 4 * parts * filter_taps(instance) * problem->convolution.groups
                                   : 0;
}

cktune_status depthwise_launch(const struct call *call, struct grid grid, const void *arguments,
                               size_t bytes)
{
    TRY(call_entry(call, ENTRY_PRODUCT, grid, arguments, bytes));
    if (!is_bwd_weight(call->instance))
        return CKTUNE_OK;
    int64_t weights = filter_taps(call->instance) * call->query.problem->convolution.groups;
    grid = (struct grid){divide_up(weights, REDUCE_THREADS), REDUCE_THREADS};
    return call_entry(call, ENTRY_REDUCE, grid, arguments, bytes);
}

struct tile_walk tile_walk_begin(const struct instance *instance, const cktune_problem *problem)
{
    struct tile_walk walk = {{depthwise_axis_of(instance, &problem->convolution, DOWN),
                              depthwise_axis_of(instance, &problem->convolution, ACROSS)}};
    walk.axis[ACROSS].first_result = 0; /* the kernel is compiled for the padding there */
    for (int axis = DOWN; axis <= ACROSS; axis++)
        walk.tiles[axis] = divide_up((int64_t)walk.axis[axis].result - walk.axis[axis].first_result,
                                     along(instance->value[TILE], axis));
    return walk;
}

const char *tile_walk_rejection(const struct instance *instance, const cktune_problem *problem)
{
    const cktune_convolution *convolution = &problem->convolution;
    const char *reason = depthwise_rejection(instance, problem);
    if (reason)
        return reason;
    if (convolution->pad[convolution->rank - 1] != instance->value[PAD_LEFT])
        return "the instance is for another padding on the left";
    int64_t line = is_nchw(instance) ? depthwise_axis_of(instance, convolution, ACROSS).source
                                     : convolution->groups;
    if (line % instance->value[SOURCE_VECTOR] != 0)
        return "the channels or the rows are not whole vectors";
    return NULL;
}

cktune_status tile_walk_launch(const struct call *call, const struct tile_walk *walk,
                               const struct tiling *tiling)
{
    struct tile_walk_arguments arguments = {
        .product = depthwise_product(call, walk->parts, walk->turns),
        .down = walk->axis[DOWN],
        .across = walk->axis[ACROSS],
        .chunks = make_divisor(walk->chunks),
        .tiles_across = make_divisor(walk->tiles[ACROSS]),
        .image_tiles = make_divisor(walk->tiles[DOWN] * walk->tiles[ACROSS]),
        .strip_rows = walk->strip_rows,
        .prefetch_rows = call->instance->value[PREFETCH]};
    if (is_nchw(call->instance) && !is_bwd_weight(call->instance))
        arguments.product.first.ldd = (int64_t)arguments.down.result * arguments.across.result;
    return depthwise_launch(call,
                            (struct grid){walk->blocks, tiling->threads, tiling->shared_bytes},
                            &arguments, sizeof arguments);
}

void list_turn_splits(const struct tile_walk *walk, const struct query *query, int64_t resident,
                      struct value_list *out)
{
    enum { MOST_SPLITS = 4096 };
    int64_t room = resident * query->target->compute_units;
    for (int waves = 1; waves <= 4; waves *= 2) {
        int64_t split = smaller(waves * room * walk->parts / walk->blocks, MOST_SPLITS);
        add_value(out, divide_up(walk->turns, divide_up(walk->turns, larger(split, 1))));
    }
}

VALUE_LISTER(list_filters)
{
    add_value(out, geometry(&query->problem->convolution, query->problem->convolution.filter));
}

VALUE_LISTER(list_strides)
{
    add_value(out, geometry(&query->problem->convolution, query->problem->convolution.stride));
}

VALUE_LISTER(list_dilations)
{
    add_value(out, geometry(&query->problem->convolution, query->problem->convolution.dilation));
}

VALUE_LISTER(list_left_pads)
{
    const cktune_convolution *convolution = &query->problem->convolution;
    add_value(out, smaller(convolution->pad[convolution->rank - 1], SHAPE_LIMIT));
}
