/* A launch takes its start-up, then the longer of the busiest unit's work and the traffic with
 * device memory, then its reduction. Each pass around it adds its own start-up and traffic. */
#include "src/tiled/cost.h"

#include "src/numbers.h"

#include <math.h>

static const struct {
    double launch_us, dependent_launch_us;
    double latency_us;           /* of a load from device memory */
    double memory_share;         /* of the published bandwidth, that a kernel gets */
    double unit_bytes_per_cycle; /* from L2 to one unit, when few ask */
    double chip_bytes_per_cycle; /* and for each unit, when all do */
    double cluster_join_us, last_block_us;
} fitted = {2.5, 1.4, 0.75, 0.94, 72, 46, 0.9, 1.5};

/* The larger of two times, and a little more where they are close: overlap is never perfect. */
static double overlapped(double a, double b)
{
    return sqrt(sqrt(a * a * a * a + b * b * b * b));
}

static double l2_bytes_per_cycle(const struct target *target, double busy_units)
{
    return fmin(fitted.unit_bytes_per_cycle,
                fitted.chip_bytes_per_cycle * target->compute_units / busy_units);
}

static double memory_us(const struct target *target, double bytes)
{
    return bytes / (fitted.memory_share * target->architecture->memory_bytes_per_us);
}

/* What one block fetches in a step. Lines past an operand's end cost nothing, and multicast spares
 * L2 but not the way from it. */
static double step_bytes(const struct product *product, const struct tiling *tiling,
                         int element_bytes)
{
    return (fmin(tiling->m, (double)product->m) / sqrt(tiling->cluster_n) +
            fmin(tiling->n, (double)product->n) / sqrt(tiling->cluster_m) * product->b_loads) *
           tiling->k * element_bytes;
}

/* Operands that outgrow the cache are read again by each wave of tiles that needs them. */
static double operand_bytes(const struct plan *plan, const struct target *target, double wave_tiles)
{
    const struct product *product = &plan->product;
    const struct schedule *schedule = &plan->schedule;
    double once = product->a.bytes + product->b.bytes;
    double excess =
        1 - 0.5 * (double)target->architecture->last_level_bytes * product->members / once;
    if (excess <= 0)
        return once;
    double rows =
        fmin(schedule->tiles_m, fmax(schedule->order.value, wave_tiles / schedule->tiles_n));
    double columns = fmin(schedule->tiles_n, fmax(wave_tiles / rows, 1));
    double again = product->a.bytes * (schedule->tiles_n / columns - 1) +
                   product->b.bytes * (schedule->tiles_m / rows - 1);
    return once + excess * again;
}

static double pass_us(const struct target *target, double bytes)
{
    const struct architecture *architecture = target->architecture;
    double cached = bytes < (double)architecture->l2_bytes / 2 ? 0.6 : 1;
    return (architecture->hopper ? fitted.dependent_launch_us : fitted.launch_us) +
           cached * memory_us(target, bytes);
}

double joining_us(const struct target *target, double bytes, double parts)
{
    return pass_us(target, 2 * bytes) + fitted.latency_us * parts / 24;
}

static double reduction_us(const struct instance *instance, const struct target *target,
                           const struct plan *plan)
{
    const struct schedule *schedule = &plan->schedule;
    const struct product *product = &plan->product;
    double cycles_per_us = 1e3 * target->architecture->clock_ghz;
    double slot_bytes =
        4 * fmin(plan->tiling.m, (double)product->m) * fmin(plan->tiling.n, (double)product->n);
    double all_bytes =
        slot_bytes * plan->tiling.cluster_m * plan->tiling.cluster_n * (double)plan->items;
    double slot_us = slot_bytes / fitted.unit_bytes_per_cycle / cycles_per_us;
    switch (instance->reduction) {
    case REDUCTION_PASS:
        return joining_us(target, all_bytes, schedule->parts.value);
    case REDUCTION_ATOMIC:
        return pass_us(target, 0) + pass_us(target, 4 * all_bytes);
    case REDUCTION_LAST_BLOCK:
        return pass_us(target, 0) + fitted.last_block_us + 3 * slot_us * schedule->parts.value;
    case REDUCTION_STREAM:
        return pass_us(target, 0) + fitted.last_block_us +
               3 * slot_us * (2 + (double)schedule->steps / fmax(schedule->share, 1));
    case REDUCTION_CLUSTER:
        return fitted.cluster_join_us + 2 * slot_us;
    default:
        return 0;
    }
}

double tiled_time_us(const struct instance *instance, const struct task *task,
                     const struct plan *plan, const struct loop_cost *loop)
{
    const struct target *target = task->target;
    const struct tiling *tiling = &plan->tiling;
    const struct product *product = &plan->product;
    double cycles_per_us = 1e3 * target->architecture->clock_ghz;
    if (plan->items == 0)
        return pass_us(target, 0);

    /* The busiest unit runs `turns` blocks, `together` at a time. */
    double sharers = tiling->cluster_m * tiling->cluster_n;
    double units = (double)usable_units(target, plan->cluster_blocks);
    double blocks = (double)plan->items * sharers;
    double steps = product->steps / (double)plan->items;
    double turns = ceil(blocks / units);
    if (instance->reduction == REDUCTION_STREAM) {
        turns = ceil(plan->schedule.workers.value / units) *
                ((double)plan->schedule.whole_tiles.value / plan->schedule.workers.value +
                 plan->schedule.share / steps);
        blocks = plan->schedule.workers.value;
    } else if (product->uniform) {
        steps = ceil(steps);
    }
    double together = fmin(tiling->resident, ceil(blocks / units));

    double fetch_cycles = step_bytes(product, tiling, stored_bytes(instance->signature.type)) /
                          l2_bytes_per_cycle(target, fmin(blocks, units));
    double wait_cycles = fitted.latency_us * cycles_per_us / (loop->steps_in_flight * together);
    double step_cycles = overlapped(overlapped(loop->matrix_cycles, 0.8 * loop->shared_cycles),
                                    overlapped(fetch_cycles, wait_cycles)) +
                         loop->stall_cycles / together;

    /* Between tiles a block stores its sums and refills its pipeline. */
    double ends_cycles = loop->store_cycles + fitted.latency_us * cycles_per_us;
    double between_cycles = loop->hides_stores  ? fmax(0.1 * loop->store_cycles,
                                                       loop->store_cycles - steps * step_cycles)
                            : loop->loads_ahead ? loop->store_cycles
                                                : ends_cycles / together;
    double unit_us =
        (turns * steps * step_cycles + fmax(turns - together, 0) * between_cycles) / cycles_per_us;
    double traffic_us = memory_us(target, operand_bytes(plan, target, units * together / sharers) +
                                              product->d.bytes);

    double time_us = pass_us(target, 0) + ends_cycles / cycles_per_us +
                     overlapped(unit_us, traffic_us) + reduction_us(instance, target, plan);
    if (instance->repack)
        time_us += pass_us(target, 2.0 * (double)(plan->copy_a.bytes + plan->copy_b.bytes));
    if (plan->table.bytes)
        time_us += pass_us(target, 0) * (double)divide_up(plan->table.bytes + plan->maps.bytes,
                                                          INT64_C(4) * TABLE_WORDS);
    return time_us;
}

double tile_promise(const struct product *product, const struct tiling *tiling,
                    const struct target *target, int element_bytes, double flops_per_cycle)
{
    double units = target->compute_units;
    double cycles_per_us = 1e3 * target->architecture->clock_ghz;
    double tiles = fmax((double)product->tiles, 1);
    double steps = product->steps / tiles;
    double split = fmax(1, fmin(floor(units / tiles), floor(steps / 2)));
    double area = (double)tiling->m * tiling->n;
    double step_cycles = overlapped(2 * area * tiling->k * product->step_taps / flops_per_cycle,
                                    0.85 * step_bytes(product, tiling, element_bytes) /
                                        l2_bytes_per_cycle(target, fmin(tiles * split, units)));
    double ends_cycles = area * (split > 1 ? 8 : 2) / fitted.unit_bytes_per_cycle + 200;
    double unit_us =
        ceil(tiles * split / units) * (steps / split * step_cycles + ends_cycles) / cycles_per_us;
    return (split > 1 ? fitted.cluster_join_us : 0) +
           overlapped(unit_us, memory_us(target, product->a.bytes + product->b.bytes));
}

double stream_time_us(const struct target *target, const struct stream_cost *cost)
{
    enum { OPERATIONS_PER_CYCLE = 128, CACHE_BYTES_PER_CYCLE = 64 };
    double cycles_per_us = 1e3 * target->architecture->clock_ghz;
    double blocks = ceil(cost->blocks / target->compute_units);
    double busy_cycles = overlapped(cost->operations / OPERATIONS_PER_CYCLE,
                                    cost->cache_bytes / CACHE_BYTES_PER_CYCLE);
    double turn_cycles = overlapped(busy_cycles, (busy_cycles + fitted.latency_us * cycles_per_us) /
                                                     fmin(blocks, cost->resident));
    return pass_us(target, 0) + overlapped(blocks * cost->turns * turn_cycles / cycles_per_us,
                                           memory_us(target, cost->memory_bytes));
}
