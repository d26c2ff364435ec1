/* The second half of the cost model: from a launch's load to a time.
 *
 * One k step takes as long as its slowest resource: the matrix units, shared memory, L2 or the
 * latency of its loads. The busiest compute unit's steps and stores overlap with the traffic to
 * device memory, so a smooth maximum of the two is taken. The launch overhead, the split-K
 * reduction and any repacking are added. */
#include "src/tiled/cost.h"

#include "src/util/numbers.h"

#include <math.h>

/* A softer maximum than either(), for transfers that compete for memory. */
static double overlapped(double a, double b)
{
    return sqrt(sqrt(fourth_power(a) + fourth_power(b)));
}

double memory_us(const struct target *target, double bytes)
{
    return bytes / (target->architecture->costs->memory_share * target_memory_bytes_per_us(target));
}

double joining_us(const struct target *target, double bytes, double parts)
{
    const struct costs *costs = target->architecture->costs;
    return costs->pass_us + memory_us(target, costs->join_weight * bytes) + costs->part_us * parts;
}

static double reduction_us(const struct estimate *estimate)
{
    enum { MOST_PORTABLE_CLUSTER = 8 }; /* a larger one waits for a whole GPC */
    const struct target *target = estimate->target;
    const struct plan *plan = estimate->plan;
    const struct costs *costs = target->architecture->costs;
    const struct schedule *schedule = &plan->schedule;
    const struct tiling *tiling = &plan->tiling;
    double slot_bytes =
        4 * fmin(tiling->m, (double)plan->product.m) * fmin(tiling->n, (double)plan->product.n);
    double all_bytes = slot_bytes * tiling->cluster_m * tiling->cluster_n * (double)plan->items;
    double slot_us = slot_bytes / costs->unit_bytes_per_cycle / cycles_per_us(target);
    double last_us = costs->pass_us + costs->last_block_us;
    switch (estimate->instance->value[REDUCTION]) {
    case REDUCTION_PASS:
        return joining_us(target, all_bytes, schedule->parts.value);
    case REDUCTION_ATOMIC:
        return costs->pass_us + joining_us(target, 3 * all_bytes, 1) +
               costs->atomic_part_us * schedule->parts.value;
    case REDUCTION_LAST_BLOCK:
        return last_us + 3 * slot_us * schedule->parts.value;
    case REDUCTION_STREAM:
        return last_us + 3 * slot_us * (2 + (double)schedule->steps / fmax(schedule->share, 1));
    case REDUCTION_CLUSTER:
        return costs->cluster_part_us * schedule->parts.value +
               costs->cluster_join_weight * slot_us * estimate->load.turns +
               (plan->cluster_blocks > MOST_PORTABLE_CLUSTER
                    ? costs->large_cluster_us * estimate->load.busy_share
                    : 0);
    default:
        return 0;
    }
}

static double preparing_us(const struct estimate *estimate)
{
    const struct target *target = estimate->target;
    const struct plan *plan = estimate->plan;
    const struct costs *costs = target->architecture->costs;
    int64_t copied = plan->copy_a.bytes + plan->copy_b.bytes;
    int64_t launches = divide_up(plan->table.bytes + plan->maps.bytes, INT64_C(4) * TABLE_WORDS);
    int32_t fold = estimate->instance->value[FOLD];
    double weight = !estimate->instance->signature.rank || fold == FOLD_ROWS ? costs->repack_weight
                    : fold == FOLD_PHASES                                    ? costs->regroup_weight
                                          : costs->transpose_weight;
    double copy_us =
        costs->pass_us + costs->latency_us + memory_us(target, weight * (double)copied);
    return (copied ? copy_us : 0) + costs->pass_us * (double)launches;
}

double patch_store_cycles(const struct estimate *estimate)
{
    const struct costs *costs = estimate->target->architecture->costs;
    const struct plan *plan = estimate->plan;
    double stored = estimate->load.rows * estimate->load.columns;
    double scatter = plan->product.phases > 1 || estimate->instance->value[REUSE] > 1 ? 2 : 1;
    return costs->sum_cycles * plan->tiling.m * plan->tiling.n +
           costs->run_cycles * scatter * stored / estimate->instance->value[VECTOR_D];
}

/* From the start of a step's loads until the last has landed. */
static double latency_cycles(const struct estimate *estimate)
{
    const struct costs *costs = estimate->target->architecture->costs;
    const struct launch_load *load = &estimate->load;
    const struct tiling *tiling = &estimate->plan->tiling;
    double alone_us = costs->hit_us + costs->miss_us * load->miss_share +
                      (tiling->cluster_m * tiling->cluster_n > 1 ? costs->multicast_us : 0);
    return alone_us * (1 + costs->queue_weight * load->busy_share) *
               cycles_per_us(estimate->target) +
           costs->landing_cycles * load->step_bytes;
}

/* A step waits for the slowest of: the matrix units and shared memory, the unit's port to L2, L2
 * itself, the producer thread, and the latency of its loads. */
static double step_cycles(const struct estimate *estimate, const struct loop_cost *loop,
                          double latency)
{
    const struct costs *costs = estimate->target->architecture->costs;
    const struct launch_load *load = &estimate->load;
    double waves = ceil(load->turns);
    double asking_share =
        load->busy_share * (waves > 1 ? (waves - 1 + load->last_wave) / waves : 1);
    double sum = either_to_fourth(loop->matrix_cycles, loop->shared_cycles) +
                 fourth_power(loop->issue_cycles * (1 + costs->paired_weight * load->paired)) +
                 fourth_power(load->cache_bytes * asking_share / costs->chip_bytes_per_cycle) +
                 fourth_power(loop->serial_cycles / load->together) +
                 fourth_power(latency / (loop->steps_in_flight * load->together));
    return sqrt(sqrt(sum)) + loop->stall_cycles / load->together;
}

/* Where two blocks fit on a unit, some land beside another while units are still free, and an odd
 * one runs alone at the end. Tiles of unequal depth even out only over many turns. */
static double unevenness(const struct estimate *estimate)
{
    const struct costs *costs = estimate->target->architecture->costs;
    const struct launch_load *load = &estimate->load;
    const struct plan *plan = estimate->plan;
    double excess = plan->product.uniform ? 0 : costs->unequal_weight / sqrt(load->turns);
    if (plan->tiling.resident == 2 && load->turns <= 1)
        excess += costs->doubling_weight * fourth_power(load->last_wave * load->last_wave) /
                  (plan->cluster_blocks > 1 ? 2 : 1);
    else if (plan->tiling.resident == 2 && (int64_t)load->turns % 2)
        excess += costs->odd_turn_weight / load->turns;
    return 1 + excess;
}

double estimate_end_us(const struct estimate *estimate, const struct loop_cost *loop)
{
    const struct target *target = estimate->target;
    const struct costs *costs = target->architecture->costs;
    const struct launch_load *load = &estimate->load;
    const struct plan *plan = estimate->plan;
    double latency = latency_cycles(estimate) * (1 + costs->long_fetch_weight * loop->long_fetches);
    double loop_cycles = load->steps * step_cycles(estimate, loop, latency);

    /* Between tiles a block stores its sums and refills its pipeline. */
    bool smooth = estimate->smooth_activation;
    double store_cycles = costs->tile_cycles + loop->store_cycles +
                          (load->gathered[0] || load->gathered[1] ? costs->gather_tile_cycles : 0) +
                          (smooth ? costs->activation_cycles * plan->tiling.m * plan->tiling.n : 0);
    double tile_cycles =
        loop->hides_stores
            ? overlapped(loop_cycles, store_cycles + loop_cycles / 2)
            : loop_cycles + (store_cycles + (loop->loads_ahead ? 0 : latency)) / load->together;
    double first = fmin(load->turns, load->together);
    double unit_cycles =
        (first * loop_cycles + (load->turns - first) * tile_cycles) * unevenness(estimate);

    /* Idle units leave some of the bandwidth unused, in the only wave or in the last. */
    double idle = 1 - load->busy_share;
    double tail = load->turns > 1 ? (1 - load->last_wave) / load->turns / sqrt(load->turns) : 0;
    double traffic_us =
        memory_us(target, memory_traffic_bytes(load, target, plan, loop->long_fetches)) *
        (1 - loop->saved_traffic + costs->idle_weight * idle * idle + costs->tail_weight * tail);
    double burst_us = costs->burst_weight * memory_us(target, plan->product.d.bytes) /
                      (loop->hides_stores ? load->turns : load->together);
    return costs->launch_us + (plan->cluster_blocks > 1 ? costs->cluster_us : 0) +
           preparing_us(estimate) +
           (store_cycles + costs->first_load_share * latency) / cycles_per_us(target) +
           overlapped(unit_cycles / cycles_per_us(target), traffic_us) + burst_us +
           reduction_us(estimate);
}

double stream_time_us(const struct target *target, const struct stream_cost *cost)
{
    enum { OPERATIONS_PER_CYCLE = 80, CACHE_BYTES_PER_CYCLE = 64 };
    const struct costs *costs = target->architecture->costs;
    double blocks = ceil(cost->blocks / target->compute_units);
    double busy_cycles =
        either(cost->operations / OPERATIONS_PER_CYCLE, cost->cache_bytes / CACHE_BYTES_PER_CYCLE);
    double alone_cycles = busy_cycles + costs->latency_us * cycles_per_us(target);
    double turn_cycles = either(busy_cycles, alone_cycles / fmin(blocks, cost->resident));
    double unit_us = blocks * cost->turns * turn_cycles / cycles_per_us(target);
    return costs->launch_us + costs->latency_us + unit_us / 4 +
           either(unit_us, memory_us(target, cost->memory_bytes));
}
