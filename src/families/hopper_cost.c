/* The cost of one k step of the hopper family's main loop.
 *
 * The consumers' time follows from wgmma's rate and its reads of shared memory, and the producer's
 * from the count of 128-byte lines that TMA copies. src/tiled/cost.c makes the launch's time from
 * these. */
#include "src/families/hopper.h"

#include "src/tiled/cost.h"
#include "src/util/numbers.h"

/* The share of the last tile's boxes that lie wholly outside. It sets the pace of a single wave; in
 * several, it counts as one tile of many. */
static double empty_boxes(int64_t extent, int64_t rows, int line, const struct launch_load *load)
{
    int64_t boxes = divide_up(rows, line), tiles = divide_up(extent, rows);
    int64_t empty = boxes - divide_up(extent - (tiles - 1) * rows, line);
    return (double)empty / (double)(boxes * (load->turns > 1 ? tiles : 1));
}

/* TMA's work on one operand in a step. It is slow on a line that straddles the cache's, and on one
 * that it must fill with zeros, in part or whole. */
static double copy_cycles(const struct instance *instance, const struct hopper_layout *layout,
                          const struct costs *costs, const struct estimate *estimate, int side)
{
    const struct product *product = &estimate->plan->product;
    const struct tiling *tiling = &estimate->plan->tiling;
    const struct launch_load *load = &estimate->load;
    if (operands_by_loaders(instance) & (side ? REPACK_B : REPACK_A))
        return 0;
    bool k_major = side ? layout->majors.b : layout->majors.a;
    bool trims = hopper_trims(instance, layout->majors, !side);
    int64_t rows = side ? tiling->n : tiling->m, extent = side ? product->n : product->m;
    int64_t lines = k_major ? (trims ? smaller(rows, extent) : rows) * tiling->k / layout->line
                            : divide_up(rows, layout->line) * tiling->k;
    int64_t length = k_major ? product->k : extent;
    if (product->channels && (k_major || load->gathered[side]))
        length = product->channels;
    double partial = length % layout->line ? 1 / (double)divide_up(length, layout->line) : 0;
    double outside =
        trims ? 0
              : 1 - (double)extent / (double)round_up(extent, rows * (side ? tiling->cluster_n
                                                                           : tiling->cluster_m));
    double each = costs->line_cycles + costs->straddle_cycles * load->straddle[side] +
                  costs->part_line_cycles * partial + costs->edge_line_cycles * outside;
    if (!k_major && !load->gathered[side])
        each += costs->empty_box_cycles * empty_boxes(extent, rows, layout->line, load);
    double all = (double)lines * (side ? product->b_loads : 1);
    return all * each / (side ? tiling->cluster_m : tiling->cluster_n);
}

/* For threads to move 16-bit elements between planes and shared memory. */
static double plane_cycles(double elements, int vector)
{
    enum { ELEMENTS_PER_CYCLE = 32, VECTORS_PER_CYCLE = 16 };
    return elements / ELEMENTS_PER_CYCLE + elements / vector / VECTORS_PER_CYCLE;
}

/* The loaders of planes share the consumers' path to shared memory, and have only a batch of
 * registers each in flight. Their loads wait in the L1 cache, which is what the ring leaves. */
static void add_plane_loads(const struct instance *instance, const struct estimate *estimate,
                            struct loop_cost *loop)
{
    enum { WARPGROUP = 128 };
    const struct architecture *architecture = estimate->target->architecture;
    const struct tiling *tiling = &estimate->plan->tiling;
    int vector = instance->value[PLANE_VECTOR];
    int rows = tiling->m + (operands_by_loaders(instance) & REPACK_B ? tiling->n : 0);
    int elements = rows * tiling->k;
    int64_t batches = divide_up(elements, WARPGROUP * PLANE_REGISTERS * smaller(vector, 2));
    loop->shared_cycles += plane_cycles(elements, vector);
    loop->stall_cycles +=
        architecture->costs->plane_stall_cycles * elements / vector *
        fourth_power((double)tiling->shared_bytes / architecture->unit_shared_bytes);
    loop->steps_in_flight = fmin(loop->steps_in_flight, 0.75 * PLANE_LOADERS / (double)batches);
}

static double store_cycles(const struct instance *instance, const struct hopper_layout *layout,
                           const struct costs *costs, const struct estimate *estimate)
{
    double area = (double)layout->tall * layout->wide;
    double swapping = instance->value[SWAP] ? costs->swapped_chunk_weight : 1;
    if (instance->value[STORES] == STORES_TMA)
        return costs->tma_store_cycles * swapping * area;
    if (instance->value[STORES] == STORES_WARP)
        return costs->warp_store_cycles * swapping * area;
    if (instance->value[STORES] == STORES_PLANES)
        return costs->tma_store_cycles * area + plane_cycles(area, instance->value[VECTOR_D]);
    if (instance->value[REDUCTION] == REDUCTION_CLUSTER)
        return 0;
    return patch_store_cycles(estimate) * (layout->team == 1 ? costs->lone_store_weight : 1) *
           (instance->value[SWAP] ? costs->swapped_store_weight : 1);
}

double hopper_time_us(const struct instance *instance, const struct query *query,
                      const struct plan *plan)
{
    enum { SHARED_BYTES_PER_CYCLE = 128 };
    const struct costs *costs = query->target->architecture->costs;
    const struct hopper_layout layout = hopper_shape(instance);
    struct estimate estimate;
    estimate_begin(instance, query, plan, &estimate);
    double area = (double)layout.tall * layout.wide;
    double step_bytes = plan->product.step_taps * plan->tiling.k * input_bytes(instance);
    double promotion = !layout.promotes ? 1
                                        : costs->promotion_weight *
                                              (layout.team * plan->tiling.resident == 1 ? 1.4 : 1);
    struct loop_cost loop = {
        .matrix_cycles = 2 * area * step_bytes * promotion /
                         (WGMMA_FLOPS_PER_CYCLE_AND_BYTE * costs->wgmma_share),
        /* Each band reads its own rows and all of the wide operand. */
        .shared_cycles = costs->wgmma_shared_weight * (layout.tall + area / 64) * step_bytes /
                         SHARED_BYTES_PER_CYCLE,
        .issue_cycles = copy_cycles(instance, &layout, costs, &estimate, 0) +
                        copy_cycles(instance, &layout, costs, &estimate, 1),
        .serial_cycles = costs->producer_cycles * (plan->product.taps > 1 ? costs->tap_weight : 1),
        .steps_in_flight = instance->value[STAGES] - 1,
        .store_cycles = store_cycles(instance, &layout, costs, &estimate),
        .hides_stores =
            instance->value[SCHEDULER] == SCHEDULER_INTERWAVE && instance->value[PERSISTENT],
        .loads_ahead = instance->value[PERSISTENT],
        .long_fetches = instance->value[LONG_FETCHES],
        .saved_traffic = instance->value[EVICT] ? costs->evict_share : 0};
    if (operands_by_loaders(instance))
        add_plane_loads(instance, &estimate, &loop);
    return estimate_end_us(&estimate, &loop) -
           (instance->value[SINGLE_TILE] ? costs->single_tile_us : 0);
}
