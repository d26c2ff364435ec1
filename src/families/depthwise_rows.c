/* The depthwise_rows family: depthwise convolutions in both layouts, with a filter of any height.
 *
 * A thread streams its tile's window through its registers, row by row: see
 * kernel_src/depthwise/rows.h. The tile is rows by columns of results, by a vector of channels.
 * With pipeline=strip the thread goes on to the tiles below: see rows_strip.h. */
#include "src/families/depthwise_rows.h"

#include "src/tiled/cost.h"
#include "src/util/numbers.h"

enum {
    MOST_REGISTERS = 200, /* for data */
    MOST_STRIP_REGISTERS = 165,
    OTHER_REGISTERS = 32,
    MOST_UNROLLED = 3200 /* products */
};

/* The pitch puts the tiles of one wave, which lie below one another, in different banks. */
static void lay_out_window(const struct instance *instance, struct rows_layout *layout)
{
    enum { BANK_BYTES = 128 };
    int32_t block = instance->value[BLOCK];
    int64_t pixel_bytes =
        (int64_t)instance->value[LANES] * tile_k(instance) * input_bytes(instance);
    int64_t rows = layout->rows + (int64_t)(shape_m(block) - 1) * window_step(instance, DOWN);
    int64_t columns =
        layout->columns + (int64_t)(shape_n(block) - 1) * window_step(instance, ACROSS);
    layout->staged_pixels = rows * columns;
    layout->window_pitch =
        round_up(columns * pixel_bytes, BANK_BYTES) +
        larger(pixel_bytes % BANK_BYTES / alignment_of(window_step(instance, DOWN), BANK_BYTES),
               VECTOR_BYTES);
    layout->window_bytes = rows * layout->window_pitch;
}

/* The rows of a strip whose sums are begun and not yet stored. */
static int64_t open_rows(const struct instance *instance)
{
    int64_t height = filter_reach(instance, DOWN) + 1, stride = shape_m(instance->value[STRIDE]);
    return is_scattered(instance) ? larger(height, stride) : divide_up(height, stride);
}

struct rows_layout rows_layout_of(const struct instance *instance)
{
    enum { MOST_HELD_WEIGHTS = 50 };
    const int32_t *value = instance->value;
    bool weight = is_bwd_weight(instance);
    int64_t channels = tile_k(instance), width = shape_n(value[FILTER]),
            vector = is_nchw(instance) ? value[SOURCE_VECTOR] : 1;
    int64_t results = (int64_t)tile_m(instance) * tile_n(instance) * channels;
    int64_t phases = is_scattered(instance) ? shape_m(value[STRIDE]) * shape_n(value[STRIDE]) : 1;
    struct rows_layout layout = {.tap_rows = weight ? value[FILTER_ROWS] : shape_m(value[FILTER]),
                                 .columns = window_span(instance, ACROSS)};
    layout.rows = window_span(instance, DOWN) -
                  (shape_m(value[FILTER]) - layout.tap_rows) * shape_m(value[DILATION]);
    layout.columns += is_scattered(instance) && value[PAD_LEFT] % shape_n(value[STRIDE]) != 0;
    layout.row_loads = divide_up(layout.columns + (-value[PAD_LEFT] & (vector - 1)), vector);
    layout.products = results * layout.tap_rows * width / phases;
    layout.rolled = !weight && layout.products > MOST_UNROLLED / 2;
    layout.holds_filter = !layout.rolled && filter_taps(instance) * channels <= MOST_HELD_WEIGHTS;

    if (walks_strips(instance)) {
        layout.holds_filter = true;
        results = results / tile_m(instance) * open_rows(instance);
    }
    int64_t weights = (weight || layout.holds_filter ? layout.tap_rows : 1) * width * channels;
    if (weight && instance->signature.type == CKTUNE_FP32)
        weights *= 2; /* a tile's sums are kept apart */
    layout.registers =
        results + weights + layout.columns * channels +
        value[STAGES] * layout.row_loads * divide_up(vector * channels * input_bytes(instance), 4);
    if (is_staged(instance))
        lay_out_window(instance, &layout);
    layout.shared_bytes =
        weight ? larger(layout.window_bytes,
                        4 * layout.tap_rows * width * (DEPTHWISE_THREADS + value[LANES]))
               : layout.window_bytes + INT64_C(16) * value[LANES] *
                                           (channels * layout.tap_rows * divide_up(width, 4) | 1);
    return layout;
}

static const char *signature_error(const struct signature *signature)
{
    if (signature->rank > 2 || stored_bytes(signature->type) == 1)
        return "depthwise_rows takes convolutions of rank 1 or 2, in fp16, bf16 or fp32";
    return NULL;
}

static bool applies(const struct query *query)
{
    struct signature signature = problem_signature(query->problem);
    return !signature_error(&signature) && is_depthwise(&query->problem->convolution);
}

static int alignment_bytes(const struct instance *instance)
{
    return (int)larger((int64_t)source_elements(instance) * input_bytes(instance),
                       (int64_t)tile_k(instance) *
                           larger(input_bytes(instance),
                                  (int64_t)instance->value[VECTOR_D] * result_bytes(instance)));
}

static const char *vector_error(const struct instance *instance)
{
    const int32_t *value = instance->value;
    int32_t vectors = value[SOURCE_VECTOR] * value[VECTOR_D],
            channels = tile_k(instance) * value[LANES];
    if (vectors & (vectors - 1) || channels & (channels - 1) ||
        alignment_bytes(instance) > VECTOR_BYTES)
        return "the lanes and the vectors must be powers of two, and a vector has at most 16 bytes";
    if (is_nchw(instance)) {
        if (channels > 1 || is_staged(instance))
            return "in nchw a block has one channel, and stages no window";
        if (window_step(instance, ACROSS) % value[SOURCE_VECTOR] != 0 ||
            tile_n(instance) % value[VECTOR_D] != 0)
            return "tiles and their windows must lie whole vectors apart";
        return NULL;
    }
    if (value[VECTOR_D] > 1 || value[SOURCE_VECTOR] > (is_staged(instance) ? channels : 1))
        return "in nhwc only a staged window has a vector, of at most the block's channels";
    if (is_staged(instance) &&
        shape_m(value[BLOCK]) * shape_n(value[BLOCK]) * value[LANES] != DEPTHWISE_THREADS)
        return "a block's tiles times its lanes must be 128";
    return NULL;
}

/* The axes whose bounds the kernel checks whatever `padding` says. */
static int32_t always_padded(const struct instance *instance)
{
    return is_bwd_weight(instance) ? 0 : walks_strips(instance) ? PAD_M : PAD_M | PAD_N;
}

static const char *strip_error(const struct instance *instance)
{
    const int32_t *value = instance->value;
    if (!walks_strips(instance))
        return value[STRIP_ROWS] > 1 || value[PREFETCH]
                   ? "strip_rows and prefetch are for pipeline=strip"
                   : NULL;
    if (is_bwd_weight(instance) || is_staged(instance))
        return "strips are for forward and backward-data, with no staged window";
    struct rows_layout layout = rows_layout_of(instance);
    if (layout.rolled || layout.registers > MOST_STRIP_REGISTERS)
        return "a strip's filter and sums do not fit in registers";
    if (window_step(instance, DOWN) % value[STAGES] != 0)
        return "a strip's stages must divide the rows from one tile's window to the next";
    return NULL;
}

static const char *config_error(const struct instance *instance,
                                const struct architecture *architecture)
{
    enum { MOST_UNROLLED_ROWS = 64 };
    const int32_t *value = instance->value;
    const char *found = signature_error(&instance->signature);
    found = found ? found : vector_error(instance);
    found = found ? found : strip_error(instance);
    if (found)
        return found;
    if (is_scattered(instance) &&
        (tile_m(instance) % shape_m(value[STRIDE]) || tile_n(instance) % shape_n(value[STRIDE])))
        return "in backward-data the tile must be a multiple of the stride";
    if (!is_bwd_weight(instance) && (value[SPLIT_K] > 1 || value[FILTER_ROWS] > 1))
        return "split_k and filter_rows are for backward-weight";
    if (value[PADDING] & (always_padded(instance) | PAD_K))
        return "padding is for backward-weight, and for the columns of a strip";
    if (value[FILTER_ROWS] > shape_m(value[FILTER]) ||
        (is_bwd_weight(instance) && value[FILTER_ROWS] * shape_n(value[FILTER]) > MOST_BLOCK_TAPS))
        return "a block takes at most the filter's rows, and at most 64 taps";
    struct rows_layout layout = rows_layout_of(instance);
    if (layout.registers > MOST_REGISTERS ||
        (!layout.rolled && (layout.products > MOST_UNROLLED || layout.rows > MOST_UNROLLED_ROWS)))
        return "the tile and its window are too large for one thread";
    return layout.shared_bytes > architecture->shared_bytes
               ? "the filters and the window do not fit in shared memory"
               : NULL;
}

static struct tiling tiling_of(const struct instance *instance)
{
    return (struct tiling){.always_padded = always_padded(instance),
                           .threads = DEPTHWISE_THREADS,
                           .shared_bytes = (int32_t)rows_layout_of(instance).shared_bytes};
}

static int vector_d(const struct instance *instance)
{
    return is_bwd_weight(instance) ? 1 : tile_k(instance) * instance->value[VECTOR_D];
}

static void traits(const struct instance *instance, const struct architecture *architecture,
                   cktune_traits *out)
{
    struct tiling tiling = tiling_of(instance);
    depthwise_traits(instance, architecture, &tiling, &DEPTHWISE_FMA, out);
    out->transfers[0] = (cktune_transfer){
        is_staged(instance) ? "through shared memory" : "to registers", source_elements(instance)};
    out->transfers[1] =
        is_bwd_weight(instance) ? out->transfers[0] : (cktune_transfer){"through shared memory", 1};
    out->transfers[2] = (cktune_transfer){"from registers", vector_d(instance)};
    out->stages = instance->value[STAGES];
    out->pipeline = rows_pipeline_names[instance->value[PIPELINE]];
}

/* The blocks of strips that must fit on a compute unit. Without that bound, ptxas spends up to 40
 * more registers than it needs. On AMD it would cause spills. */
static int least_resident(const struct rows_layout *layout, const struct architecture *architecture)
{
    enum { FEW_REGISTERS = 106 };
    if (architecture->vendor == VENDOR_AMD)
        return 1;
    return layout->registers <= FEW_REGISTERS ? 4 : 3;
}

static const char *kernel_file(const struct instance *instance)
{
    if (is_bwd_weight(instance))
        return "depthwise/rows_weight.h";
    return walks_strips(instance) ? "depthwise/rows_strip.h" : "depthwise/rows_tile.h";
}

static void source(const struct instance *instance, const struct architecture *architecture,
                   struct text *text)
{
    struct rows_layout layout = rows_layout_of(instance);
    struct tiling tiling = tiling_of(instance);
    text_define(text, "WINDOW_PITCH", layout.window_pitch);
    text_define(text, "WINDOW_BYTES", layout.window_bytes);
    text_define(text, "ROLLED", layout.rolled);
    text_define(text, "HOLDS_FILTER", layout.holds_filter);
    if (walks_strips(instance))
        text_define(text, "BLOCKS_PER_UNIT", least_resident(&layout, architecture));
    depthwise_source(instance, architecture, &tiling, vector_d(instance), kernel_file(instance),
                     text);
}

/* The tiles of the walk that one turn takes. Those of a staged block count as one. */
static int turn_tiles(const struct instance *instance)
{
    return is_staged(instance) ? 1 : DEPTHWISE_THREADS / instance->value[LANES];
}

/* A strip of backward-data starts at a multiple of the stride, as a tile does. */
static int strip_rows(const struct instance *instance)
{
    return (int)round_up(instance->value[STRIP_ROWS],
                         is_scattered(instance) ? shape_m(instance->value[STRIDE]) : 1);
}

struct tile_walk rows_walk_of(const struct instance *instance, const cktune_problem *problem)
{
    const int32_t *value = instance->value;
    struct tile_walk walk = tile_walk_begin(instance, problem);
    walk.chunks = divide_up(problem->convolution.groups, (int64_t)value[LANES] * tile_k(instance));
    if (walks_strips(instance)) {
        walk.strip_rows = strip_rows(instance);
        walk.tiles[DOWN] = divide_up((int64_t)walk.axis[DOWN].result - walk.axis[DOWN].first_result,
                                     walk.strip_rows);
    }
    for (int axis = DOWN; axis <= ACROSS; axis++)
        walk.tiles[axis] = divide_up(walk.tiles[axis], along(value[BLOCK], axis));
    walk.turns =
        divide_up(problem->batch * walk.tiles[DOWN] * walk.tiles[ACROSS], turn_tiles(instance));
    walk.parts = is_bwd_weight(instance) ? smaller(value[SPLIT_K], walk.turns) : walk.turns;
    walk.blocks = walk.chunks * walk.parts;
    if (is_bwd_weight(instance))
        walk.blocks *= divide_up(shape_m(value[FILTER]), value[FILTER_ROWS]);
    return walk;
}

int32_t rows_ragged_axes(const struct instance *instance, const struct tile_walk *walk)
{
    int32_t ragged = (walk->axis[DOWN].result % tile_m(instance) ? PAD_M : 0) |
                     (walk->axis[ACROSS].result % tile_n(instance) ? PAD_N : 0);
    return ragged & ~always_padded(instance);
}

static const char *rejection(const struct instance *instance, const struct query *query)
{
    const cktune_problem *problem = query->problem;
    const char *reason = tile_walk_rejection(instance, problem);
    if (reason)
        return reason;
    struct tile_walk walk = rows_walk_of(instance, problem);
    if (problem->convolution.groups % tile_k(instance) != 0 ||
        walk.axis[ACROSS].result % instance->value[VECTOR_D] != 0)
        return "the channels or the rows are not whole vectors";
    if (rows_ragged_axes(instance, &walk) & ~instance->value[PADDING])
        return "the image is not a multiple of the tile, and is not padded";

    int64_t images =
        smaller(1 + divide_up(turn_tiles(instance) - 1, walk.tiles[DOWN] * walk.tiles[ACROSS]),
                problem->batch);
    if ((double)images * fmax(depthwise_source_bytes(problem, walk.axis),
                              depthwise_result_bytes(problem, walk.axis)) >
        0x1p31)
        return "its byte offsets need 64 bits";
    return walk.blocks * DEPTHWISE_THREADS > MOST_LAUNCH_THREADS ? TOO_MANY_THREADS : NULL;
}

int32_t rows_blocks_that_fit(const struct instance *instance, const struct query *query)
{
    struct rows_layout layout = rows_layout_of(instance);
    return resident_blocks(query->target->architecture, DEPTHWISE_THREADS, layout.shared_bytes,
                           query->registers ? query->registers
                                            : (int)layout.registers + OTHER_REGISTERS);
}

static double time_us(const struct instance *instance, const struct query *query)
{
    return rejection(instance, query) ? INFINITY : rows_time_us(instance, query);
}

static struct launch_needs needs(const struct instance *instance, const struct query *query)
{
    return (struct launch_needs){
        depthwise_workspace_bytes(instance, query->problem,
                                  rows_walk_of(instance, query->problem).parts),
        1};
}

static cktune_status launch_call(const struct call *call)
{
    struct tile_walk walk = rows_walk_of(call->instance, call->query.problem);
    struct tiling tiling = tiling_of(call->instance);
    return tile_walk_launch(call, &walk, &tiling);
}

const struct family depthwise_rows_family = {
    .name = "depthwise_rows",
    .operations = CONV_OPERATIONS,
    .oldest_launch_version = 1,
    .launch_version = 1,
    .parameters = depthwise_rows_parameters,
    .entry_points = tiled_entry_points,
    .applies = applies,
    .config_error = config_error,
    .traits = traits,
    .alignment_bytes = alignment_bytes,
    .source = source,
    .rejection = rejection,
    .time_us = time_us,
    .needs = needs,
    .load = code_object_load,
    .unload = code_object_unload,
    .launch = launch_call,
};
