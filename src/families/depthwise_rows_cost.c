/* The depthwise_rows family's cost model. The counts of instructions are read from the compiled
 * kernels. */
#include "src/families/depthwise_rows.h"

#include "src/tiled/cost.h"
#include "src/util/numbers.h"

/* The lines of the cache that one access of 32 threads touches, each of which takes a cycle. */
static double access_lines(const struct instance *instance, const struct tile_walk *walk)
{
    enum { THREADS = 32, LINE = 128 };
    int lanes = instance->value[LANES];
    if (!is_nchw(instance))
        return (double)THREADS / lanes *
               (double)divide_up((int64_t)lanes * tile_k(instance) * input_bytes(instance), LINE);
    double runs = THREADS / fmin((double)walk->tiles[ACROSS], THREADS);
    double run_bytes = THREADS / runs * window_step(instance, ACROSS) * input_bytes(instance);
    return runs * fmin(1 + run_bytes / LINE, tile_m(instance) * run_bytes / LINE + 0.25);
}

static struct stream_cost tile_cost(const struct instance *instance, const struct query *query,
                                    const struct tile_walk *walk)
{
    enum { LOAD = 5, COPY = 12, STORE = 8, TILE_SETUP = 80 };
    struct rows_layout layout = rows_layout_of(instance);
    bool weight = is_bwd_weight(instance), staged = is_staged(instance);
    double turns = (double)divide_up(walk->turns, walk->parts), channels = tile_k(instance);
    double results = tile_m(instance) * tile_n(instance),
           vectors = results / instance->value[VECTOR_D];
    double loads = (double)(layout.rows * layout.row_loads), lines = access_lines(instance, walk);
    double taps = (double)layout.tap_rows * shape_n(instance->value[FILTER]) * channels;
    double lane_share = (double)instance->value[LANES] / DEPTHWISE_THREADS;
    double copies =
        (double)layout.staged_pixels * channels * lane_share / source_elements(instance);
    double weight_reads = weight || layout.holds_filter ? 0 : tile_m(instance) * taps / 3;
    double instructions =
        (double)layout.products + (double)(layout.rows * layout.columns) * channels +
        (staged ? 1 : LOAD) * loads + COPY * copies + STORE * vectors + 2 * results * channels +
        weight_reads + (weight ? 4 * taps / turns : COPY * taps * lane_share) + TILE_SETUP;
    double cache_cycles = (staged ? loads : loads * lines) + 8 * copies + vectors * lines +
                          weight_reads * (is_nchw(instance) ? 1 : 4);
    double ahead_share = staged ? 1 : fmin(1, instance->value[STAGES] / (double)layout.rows);
    return (struct stream_cost){.resident =
                                    rows_blocks_that_fit(instance, query) * sqrt(ahead_share),
                                .turns = turns,
                                .operations = DEPTHWISE_THREADS * instructions,
                                .cache_bytes = DEPTHWISE_THREADS * 2 * cache_cycles};
}

/* A block takes one turn for each tile of its strips. Its loads are in flight while it multiplies,
 * so it hides as much latency as two blocks of single tiles. */
static struct stream_cost strip_cost(const struct instance *instance, const struct query *query,
                                     const struct tile_walk *walk)
{
    enum { LOAD = 4, STORE = 3, STRIP_SETUP = 400 };
    struct rows_layout layout = rows_layout_of(instance);
    double step = window_step(instance, DOWN), channels = tile_k(instance);
    double turns = fmin(walk->strip_rows, walk->axis[DOWN].result) / tile_m(instance);
    double results = tile_m(instance) * tile_n(instance),
           vectors = results / instance->value[VECTOR_D];
    double rows = step + fmax((double)layout.rows - step, 0) / turns,
           loads = rows * (double)layout.row_loads;
    double instructions = (double)layout.products + rows * (double)layout.columns * channels +
                          LOAD * loads + STORE * vectors + 1.5 * results * channels +
                          STRIP_SETUP / turns;
    return (struct stream_cost){.resident = 2 * rows_blocks_that_fit(instance, query),
                                .turns = turns,
                                .operations = DEPTHWISE_THREADS * instructions,
                                .cache_bytes = DEPTHWISE_THREADS * 2 * (loads + vectors) *
                                               access_lines(instance, walk)};
}

double rows_time_us(const struct instance *instance, const struct query *query)
{
    const cktune_problem *problem = query->problem;
    struct tile_walk walk = rows_walk_of(instance, problem);
    struct stream_cost cost = walks_strips(instance) ? strip_cost(instance, query, &walk)
                                                     : tile_cost(instance, query, &walk);
    cost.blocks = (double)walk.blocks;
    cost.memory_bytes = (double)problem->batch * (depthwise_source_bytes(problem, walk.axis) +
                                                  depthwise_result_bytes(problem, walk.axis));
    return stream_time_us(query->target, &cost) +
           (is_bwd_weight(instance) ? joining_us(query->target, 0, (double)walk.parts / 4) : 0);
}
