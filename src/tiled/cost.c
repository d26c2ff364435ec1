/* A launch takes its start-up, then the longer of the busiest unit's work and the traffic with
 * device memory, then its reduction. Each pass around it adds its own start-up and traffic. */
#include "src/tiled/cost.h"

#include "src/numbers.h"

#include <math.h>

/* The larger of two times, and a little more where they are close: overlap is never perfect. */
static double overlapped(double a, double b)
{
    double a4 = a * a * a * a;
    double b4 = b * b * b * b;
    return sqrt(sqrt(sqrt(a4 * a4 + b4 * b4)));
}

static double cycles_per_us(const struct target *target)
{
    return 1e3 * target->architecture->clock_ghz;
}

static double l2_bytes_per_cycle(const struct target *target, double busy_units)
{
    const struct costs *costs = target->architecture->costs;
    return fmin(costs->unit_bytes_per_cycle,
                costs->chip_bytes_per_cycle * target->compute_units / busy_units);
}

static double memory_us(const struct target *target, double bytes)
{
    const struct architecture *architecture = target->architecture;
    return bytes / (architecture->costs->memory_share * architecture->memory_bytes_per_us);
}

/* What one block fetches in a step. Lines past an operand's end cost nothing. */
static double step_bytes(const struct product *product, const struct tiling *tiling,
                         const struct costs *costs, int element_bytes)
{
    bool a_is_larger = product->a.bytes >= product->b.bytes;
    bool b_is_larger = product->b.bytes >= product->a.bytes;
    double a_weight = a_is_larger ? costs->multicast_weight : costs->lesser_multicast_weight;
    double b_weight = b_is_larger ? costs->multicast_weight : costs->lesser_multicast_weight;
    double a =
        fmin(tiling->m, (double)product->m) * (a_weight + (1 - a_weight) / tiling->cluster_n);
    double b =
        fmin(tiling->n, (double)product->n) * (b_weight + (1 - b_weight) / tiling->cluster_m);
    return (a + b * product->b_loads) * tiling->k * element_bytes;
}

/* The share of the operands' lines that do not start where a cache line does. */
static double straddling(const struct product *product, int element_bytes)
{
    enum { CACHE_LINE_BYTES = 128 };
    return ((product->a.ld * element_bytes % CACHE_LINE_BYTES != 0) +
            (product->b.ld * element_bytes % CACHE_LINE_BYTES != 0)) /
           2.0;
}

/* Operands that outgrow the cache are read again by each wave of tiles that needs them. */
static double memory_bytes(const struct plan *plan, const struct target *target, double wave_tiles)
{
    const struct architecture *architecture = target->architecture;
    const struct product *product = &plan->product;
    const struct schedule *schedule = &plan->schedule;
    double read = product->a.bytes + product->b.bytes;
    double once = read + architecture->costs->write_weight * product->d.bytes;
    double excess = 1 - 0.5 * (double)architecture->last_level_bytes * product->members / read;
    if (excess <= 0)
        return once;
    double rows =
        fmin(schedule->tiles_m, fmax(schedule->order.value, wave_tiles / schedule->tiles_n));
    double columns = fmin(schedule->tiles_n, fmax(wave_tiles / rows, 1));
    double again = product->a.bytes * (schedule->tiles_n / columns - 1) +
                   product->b.bytes * (schedule->tiles_m / rows - 1);
    return once + architecture->costs->reread_weight * excess * again;
}

double joining_us(const struct target *target, double bytes, double parts)
{
    enum { PARTS_IN_FLIGHT = 16 };
    const struct costs *costs = target->architecture->costs;
    return costs->pass_us + memory_us(target, costs->join_weight * bytes) +
           costs->latency_us * parts / PARTS_IN_FLIGHT;
}

static double reduction_us(const struct instance *instance, const struct target *target,
                           const struct plan *plan)
{
    const struct costs *costs = target->architecture->costs;
    const struct schedule *schedule = &plan->schedule;
    const struct tiling *tiling = &plan->tiling;
    double slot_bytes =
        4 * fmin(tiling->m, (double)plan->product.m) * fmin(tiling->n, (double)plan->product.n);
    double all_bytes = slot_bytes * tiling->cluster_m * tiling->cluster_n * (double)plan->items;
    double slot_us = slot_bytes / costs->unit_bytes_per_cycle / cycles_per_us(target);
    double last_us = costs->pass_us + costs->last_block_us;
    switch (instance->reduction) {
    case REDUCTION_PASS:
        return joining_us(target, all_bytes, schedule->parts.value);
    case REDUCTION_ATOMIC:
        return costs->pass_us + joining_us(target, 3 * all_bytes, 1);
    case REDUCTION_LAST_BLOCK:
        return last_us + 3 * slot_us * schedule->parts.value;
    case REDUCTION_STREAM:
        return last_us + 3 * slot_us * (2 + (double)schedule->steps / fmax(schedule->share, 1));
    case REDUCTION_CLUSTER:
        return costs->cluster_join_us + costs->cluster_join_weight * slot_us;
    default:
        return 0;
    }
}

static double preparing_us(const struct target *target, const struct plan *plan)
{
    const struct costs *costs = target->architecture->costs;
    int64_t copied = plan->copy_a.bytes + plan->copy_b.bytes;
    int64_t launches = divide_up(plan->table.bytes + plan->maps.bytes, INT64_C(4) * TABLE_WORDS);
    double copy_us = costs->pass_us + costs->latency_us +
                     memory_us(target, costs->repack_weight * (double)copied);
    return (copied ? copy_us : 0) + costs->pass_us * (double)launches;
}

/* The busiest unit runs `turns` blocks of `steps`, `together` at a time. */
struct load {
    double busy_units, turns, together, steps;
};

static struct load busiest_unit(const struct instance *instance, const struct target *target,
                                const struct plan *plan)
{
    const struct schedule *schedule = &plan->schedule;
    double units = (double)usable_units(target, plan->cluster_blocks);
    double blocks = (double)plan->items * plan->tiling.cluster_m * plan->tiling.cluster_n;
    double steps = plan->product.steps / (double)plan->items;
    double turns = ceil(blocks / units);
    if (instance->reduction == REDUCTION_STREAM) {
        blocks = schedule->workers.value;
        turns =
            ceil(blocks / units) * (schedule->whole_tiles.value / blocks + schedule->share / steps);
    }
    return (struct load){fmin(blocks, units), turns,
                         fmin(plan->tiling.resident, ceil(blocks / units)),
                         plan->product.uniform ? ceil(steps) : steps};
}

double patch_store_cycles(const struct instance *instance, const struct costs *costs,
                          const struct plan *plan)
{
    const struct tiling *tiling = &plan->tiling;
    double stored =
        fmin(tiling->m, (double)plan->product.m) * fmin(tiling->n, (double)plan->product.n);
    double scatter = plan->product.phases > 1 || instance->reuse > 1 ? 2 : 1;
    return costs->sum_cycles * tiling->m * tiling->n +
           costs->run_cycles * scatter * stored / instance->vector_d;
}

double tiled_time_us(const struct instance *instance, const struct task *task,
                     const struct plan *plan, const struct loop_cost *loop)
{
    const struct target *target = task->target;
    const struct costs *costs = target->architecture->costs;
    const struct tiling *tiling = &plan->tiling;
    if (plan->items == 0)
        return costs->launch_us;
    const struct load load = busiest_unit(instance, target, plan);

    /* A step waits for whichever is slowest: multiplying, shared memory, L2, or its loads' way. */
    int element_bytes = stored_bytes(instance->signature.type);
    double latency_cycles = costs->latency_us * cycles_per_us(target);
    double fetch_cycles = step_bytes(&plan->product, tiling, costs, element_bytes) *
                          (1 + costs->straddle_weight * straddling(&plan->product, element_bytes)) /
                          l2_bytes_per_cycle(target, load.busy_units);
    double step_cycles =
        overlapped(overlapped(loop->matrix_cycles, costs->shared_weight * loop->shared_cycles),
                   overlapped(fmax(fetch_cycles, loop->issue_cycles),
                              latency_cycles / (loop->steps_in_flight * load.together))) +
        loop->stall_cycles / load.together;

    /* Between tiles a block stores its sums and refills its pipeline. */
    bool smooth = signature_activation(&instance->signature) > CKTUNE_RELU;
    double store_cycles = costs->tile_cycles + loop->store_cycles +
                          (smooth ? costs->activation_cycles * tiling->m * tiling->n : 0);
    double loop_cycles = load.steps * step_cycles;
    double ends_cycles = store_cycles * (loop->hides_stores ? 2 : 1) + latency_cycles;
    double tile_cycles =
        loop->hides_stores
            ? overlapped(loop_cycles, store_cycles + loop_cycles / 2)
            : loop_cycles + (loop->loads_ahead ? store_cycles : ends_cycles) / load.together;
    double first = fmin(load.turns, load.together);
    double unit_us =
        (first * loop_cycles + (load.turns - first) * tile_cycles) / cycles_per_us(target);

    double wave_tiles = load.busy_units * load.together / (tiling->cluster_m * tiling->cluster_n);
    double idle = 1 - load.busy_units / target->compute_units;
    double traffic_us = memory_us(target, memory_bytes(plan, target, wave_tiles)) *
                        (1 + costs->idle_weight * idle * idle);
    double burst_us = costs->burst_weight * memory_us(target, plan->product.d.bytes) /
                      (loop->hides_stores ? load.turns : load.together);
    return costs->launch_us + preparing_us(target, plan) + ends_cycles / cycles_per_us(target) +
           overlapped(unit_us, traffic_us) + burst_us + reduction_us(instance, target, plan);
}

double tile_promise(const struct product *product, const struct tiling *tiling,
                    const struct target *target, int element_bytes, double flops_per_cycle)
{
    /* Fixed, so that the space does not move when the model is fitted again. */
    static const double unit_bytes = 80, chip_bytes = 54, sum_bytes = 72, tile_cycles = 200,
                        split_us = 0.9;
    double units = target->compute_units;
    double tiles = fmax((double)product->tiles, 1);
    double steps = product->steps / tiles;
    double area = (double)tiling->m * tiling->n;
    double bytes = step_bytes(product, tiling, target->architecture->costs, element_bytes);
    double traffic_us =
        (product->a.bytes + product->b.bytes) / target->architecture->memory_bytes_per_us;
    double best_us = INFINITY;
    for (int splits = 0; splits < 2; splits++) {
        double split = splits ? fmax(1, fmin(floor(units / tiles), floor(steps / 2))) : 1;
        double step_cycles =
            overlapped(2 * area * tiling->k * product->step_taps / flops_per_cycle,
                       bytes / fmin(unit_bytes, chip_bytes * units / fmin(tiles * split, units)));
        /* fp32 is so slow to multiply that nothing else would tell its tiles apart. */
        step_cycles += element_bytes == 4 ? bytes / unit_bytes : 0;
        double ends_cycles = area * (split > 1 ? 16 : 2) / sum_bytes + tile_cycles;
        double unit_us = ceil(tiles * split / units) * (steps / split * step_cycles + ends_cycles) /
                         cycles_per_us(target);
        best_us = fmin(best_us, (split > 1 ? split_us : 0) + overlapped(unit_us, traffic_us));
    }
    return best_us;
}

double stream_time_us(const struct target *target, const struct stream_cost *cost)
{
    enum { OPERATIONS_PER_CYCLE = 80, CACHE_BYTES_PER_CYCLE = 64 };
    const struct costs *costs = target->architecture->costs;
    double blocks = ceil(cost->blocks / target->compute_units);
    double busy_cycles = overlapped(cost->operations / OPERATIONS_PER_CYCLE,
                                    cost->cache_bytes / CACHE_BYTES_PER_CYCLE);
    double alone_cycles = busy_cycles + costs->latency_us * cycles_per_us(target);
    double turn_cycles = overlapped(busy_cycles, alone_cycles / fmin(blocks, cost->resident));
    double unit_us = blocks * cost->turns * turn_cycles / cycles_per_us(target);
    return costs->launch_us + costs->latency_us + unit_us / 4 +
           overlapped(unit_us, memory_us(target, cost->memory_bytes));
}
