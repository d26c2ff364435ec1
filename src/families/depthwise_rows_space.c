/* The depthwise_rows family's parameters, and the values of each that are worth trying. */
#include "src/families/depthwise_rows.h"

#include "src/util/numbers.h"

enum { FEW_TAPS = 9 }; /* which use a pixel too seldom for staging to pay */

/* The sides of a tile that cover an axis with little waste. */
static void list_sides(const struct instance *partial, const struct query *query, int axis,
                       struct value_list *out)
{
    static const int sides[] = {1, 2, 4, 7, 8, 14};
    int64_t extent = depthwise_axis_of(partial, &query->problem->convolution, axis).result;
    int64_t unit = is_scattered(partial) ? along(partial->value[STRIDE], axis) : 1;
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        int64_t side = round_up(smaller(sides[i], extent), unit);
        if (out->count == 0 || 4 * round_up(extent, side) <= 5 * extent)
            add_value(out, smaller(side, SHAPE_LIMIT));
    }
}

/* In nchw single tiles have little to set up, and only a larger filter gains from strips. */
static VALUE_LISTER(list_pipelines)
{
    enum { MOST_TAPS = 50 };
    add_value(out, ONE_TILE);
    if (!is_bwd_weight(partial) && query->problem->convolution.rank == 2 &&
        filter_taps(partial) <= MOST_TAPS && (!is_nchw(partial) || filter_taps(partial) > FEW_TAPS))
        add_value(out, STRIP_OF_TILES);
}

/* The heights of a strip's tile that keep two and four rows of the window in flight. */
static void list_round_heights(const struct instance *partial, struct value_list *out)
{
    int stride = shape_m(partial->value[STRIDE]);
    for (int rows = 2; rows <= 4; rows += 2)
        add_value(out, is_scattered(partial) ? smaller((int64_t)rows * stride, SHAPE_LIMIT)
                                             : divide_up(rows, stride));
}

static VALUE_LISTER(list_tiles)
{
    enum { FEWEST_RESULTS = 8, MOST_RESULTS = 64 };
    struct value_list heights = {0}, widths = {0};
    if (walks_strips(partial))
        list_round_heights(partial, &heights);
    else
        list_sides(partial, query, DOWN, &heights);
    list_sides(partial, query, ACROSS, &widths);
    int64_t most = VECTOR_BYTES / 2 / larger(input_bytes(partial), output_bytes(partial));
    int widest = is_nchw(partial) ? 1 : (int)alignment_of(query->problem->convolution.groups, most);
    int fewest = walks_strips(partial)
                     ? 1
                     : (int)smaller(FEWEST_RESULTS, (int64_t)heights.value[heights.count - 1] *
                                                        widths.value[widths.count - 1]);
    for (int channels = widest; channels >= larger(widest / 2, 1); channels /= 2)
        for (int i = 0; i < heights.count * widths.count; i++) {
            int rows = heights.value[i / widths.count], columns = widths.value[i % widths.count];
            if (rows * columns * channels >= fewest && rows * columns * channels <= MOST_RESULTS &&
                (columns > 1 || widths.count == 1))
                add_value(out, make_shape(rows, columns, channels));
        }
}

/* The most that the channels fill, of those whose filters leave room for several blocks. */
static VALUE_LISTER(list_lanes)
{
    enum { MOST_FILTER_BYTES = 32 << 10 };
    int64_t vectors = query->problem->convolution.groups / tile_k(partial);
    int64_t lane_bytes =
        is_bwd_weight(partial) ? 0 : INT64_C(4) * tile_k(partial) * filter_taps(partial);
    int64_t lanes = is_nchw(partial) ? 1 : 32;
    while (lanes > 1 &&
           (8 * round_up(vectors, lanes) > 9 * vectors || lanes * lane_bytes > MOST_FILTER_BYTES))
        lanes /= 2;
    add_value(out, lanes);
    if (lanes == 32 && filter_taps(partial) > FEW_TAPS)
        add_value(out, lanes / 2);
}

/* No staging, and the block that copies the least. */
static VALUE_LISTER(list_blocks)
{
    struct instance trial = *partial;
    int slots = DEPTHWISE_THREADS / partial->value[LANES];
    int32_t best = make_shape(1, 1, 0);
    int64_t least = INT64_MAX;
    add_value(out, best);
    for (int down = 1; down <= slots && !is_nchw(partial) && !walks_strips(partial) &&
                       filter_taps(partial) > FEW_TAPS;
         down *= 2) {
        trial.value[BLOCK] = make_shape(down, slots / down, 0);
        struct tile_walk walk = rows_walk_of(&trial, query->problem);
        int64_t copied =
            walk.tiles[DOWN] * walk.tiles[ACROSS] * rows_layout_of(&trial).staged_pixels;
        if (copied < least) {
            least = copied;
            best = trial.value[BLOCK];
        }
    }
    add_value(out, best);
}

static VALUE_LISTER(list_source_vectors)
{
    const cktune_convolution *convolution = &query->problem->convolution;
    int64_t multiple_of =
        is_nchw(partial)
            ? depthwise_axis_of(partial, convolution, ACROSS).source | window_step(partial, ACROSS)
        : is_staged(partial)
            ? convolution->groups | (int64_t)partial->value[LANES] * tile_k(partial)
            : 1;
    add_value(out, alignment_of(multiple_of, VECTOR_BYTES / input_bytes(partial)));
}

static VALUE_LISTER(list_tile_vectors)
{
    int64_t width = depthwise_axis_of(partial, &query->problem->convolution, ACROSS).result;
    add_value(out, is_nchw(partial)
                       ? alignment_of(width | tile_n(partial), VECTOR_BYTES / result_bytes(partial))
                       : 1);
}

/* The fewest groups of rows that keep to the limit on taps, and twice as many. */
static VALUE_LISTER(list_filter_rows)
{
    int32_t filter = partial->value[FILTER];
    int64_t groups = divide_up(shape_m(filter), larger(MOST_BLOCK_TAPS / shape_n(filter), 1));
    add_value(out, is_bwd_weight(partial) ? divide_up(shape_m(filter), groups) : 1);
    if (is_bwd_weight(partial) && filter_taps(partial) * tile_k(partial) > MOST_BLOCK_TAPS)
        add_value(out, divide_up(shape_m(filter), 2 * groups));
}

/* That one row of the window takes while it is in flight. */
static int64_t row_registers(const struct instance *partial)
{
    struct instance trial = *partial;
    trial.value[STAGES] = 0;
    int64_t without = rows_layout_of(&trial).registers;
    trial.value[STAGES] = 1;
    return larger(rows_layout_of(&trial).registers - without, 1);
}

/* The rows that fit in a few registers, and in more. A strip has a whole tile's in flight, and with
 * too many of them it spills. */
static VALUE_LISTER(list_stages)
{
    enum { FEW_REGISTERS = 24, STRIP_REGISTERS = 40, MORE_REGISTERS = 64 };
    enum { MOST_ROLLED = 2, MOST_STAGES = 16 };
    int64_t each = row_registers(partial);
    if (walks_strips(partial)) {
        if (each * window_step(partial, DOWN) <= STRIP_REGISTERS)
            add_value(out, window_step(partial, DOWN));
        return;
    }
    struct rows_layout layout = rows_layout_of(partial);
    int64_t most = smaller(layout.rows, is_staged(partial) ? 1
                                        : layout.rolled    ? MOST_ROLLED
                                                           : MOST_STAGES);
    add_value(out, larger(smaller(FEW_REGISTERS / each, most), 1));
    add_value(out, larger(smaller(MORE_REGISTERS / each, most), 1));
}

/* Heights from short to tall, each of which cuts an image into equal strips. */
static VALUE_LISTER(list_strip_rows)
{
    static const int limits[] = {8, 14, 28, 64};
    struct depthwise_axis down = depthwise_axis_of(partial, &query->problem->convolution, DOWN);
    int64_t extent = larger((int64_t)down.result - down.first_result, 1);
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        add_value(out, walks_strips(partial) ? divide_up(extent, divide_up(extent, limits[i])) : 1);
}

static VALUE_LISTER(list_prefetches)
{
    bool prefetches =
        walks_strips(partial) && !is_nchw(partial) && query->target->architecture->hopper;
    add_value(out, prefetches ? 2 : 0);
    if (prefetches)
        add_value(out, 4);
}

static VALUE_LISTER(list_paddings)
{
    struct tile_walk walk = tile_walk_begin(partial, query->problem);
    add_value(out, rows_ragged_axes(partial, &walk));
}

static VALUE_LISTER(list_splits)
{
    if (!is_bwd_weight(partial) || instance_rejection(partial, query->problem, query->target)) {
        add_value(out, 1);
        return;
    }
    struct tile_walk walk = rows_walk_of(partial, query->problem);
    list_turn_splits(&walk, query, rows_blocks_that_fit(partial, query), out);
}

const char *const rows_pipeline_names[] = {"rows", "strip", NULL};

/* clang-format off */
const struct parameter depthwise_rows_parameters[] = {
    FILTER_PARAMETER,
    STRIDE_PARAMETERS,
    PAD_LEFT_PARAMETER,
    {"pipeline", PIPELINE, WORDS(rows_pipeline_names), list_pipelines, .role = ROLE_PIPELINE},
    TILE_PARAMETER(list_tiles, 1, 1, 1),
    {"filter_rows", FILTER_ROWS, COUNT(1, 64), .list_values = list_filter_rows, "FILTER_ROWS", 1},
    {"lanes", LANES, COUNT(1, 32), .list_values = list_lanes, "LANES", 1},
    {"block", BLOCK, FORM_PAIR, .list_values = list_blocks, "BLOCK", make_shape(1, 1, 0)},
    SOURCE_VECTOR_PARAMETER(list_source_vectors),
    {"vector_d", VECTOR_D, COUNT(1, 8), .list_values = list_tile_vectors, "TILE_VECTOR", 1},
    {"stages", STAGES, COUNT(1, 16), .list_values = list_stages, "AHEAD", 1},
    {"padding", PADDING, WORDS(padding_names), list_paddings, .role = ROLE_PADDING},
    {"prefetch", PREFETCH, COUNT(0, 64), .list_values = list_prefetches, .at_launch = true},
    {"strip_rows", STRIP_ROWS, COUNT(1, 4096), .list_values = list_strip_rows, .default_value = 1, .at_launch = true},
    SPLIT_K_PARAMETER(list_splits),
    {0},
};
/* clang-format on */
