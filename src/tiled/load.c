/* The first half of the cost model: what a launch asks of the chip.
 *
 * It counts the waves of blocks on the busiest compute unit, the bytes that one k step loads, and
 * the shares of those that come from L2 and from device memory. Rows that are not aligned to cache
 * lines cost more, and operands larger than the cache are read again by each wave. cost.c turns
 * these counts into a time. */
#include "src/tiled/load.h"

#include "src/tiled/geometry.h"
#include "src/util/numbers.h"

#include <math.h>

static void count_waves(const struct instance *instance, const struct target *target,
                        const struct plan *plan, struct launch_load *out)
{
    enum { PAIRING_CLUSTER = 4 }; /* clusters of two leave as many ports unused as these do */
    const struct schedule *schedule = &plan->schedule;
    bool streams = instance->value[REDUCTION] == REDUCTION_STREAM;
    int64_t units = usable_units(target, plan->cluster_blocks);
    int64_t blocks = streams ? schedule->workers.value
                             : plan->items * plan->tiling.cluster_m * plan->tiling.cluster_n;
    int64_t waves = divide_up(blocks, units);
    double steps = plan->product.steps / (double)plan->items;
    out->blocks = (double)blocks;
    out->turns = (double)waves;
    if (streams)
        out->turns *= schedule->whole_tiles.value / out->blocks + schedule->share / steps;
    out->together = (double)smaller(plan->tiling.resident, waves);
    out->steps = plan->product.uniform
                     ? (double)divide_up((int64_t)plan->product.steps, plan->items)
                     : steps;
    out->busy_share = (double)smaller(blocks, units) / target->compute_units;
    out->last_wave = (double)(blocks - (waves - 1) * units) / (double)units;
    out->paired =
        2 * blocks > (plan->cluster_blocks == 2 ? usable_units(target, PAIRING_CLUSTER) : units);
}

/* `starts` has the bits of every distance between the starts of lines, in bytes. */
static double straddle_of(int64_t starts, double of_whole_sectors)
{
    enum { CACHE_LINE_BYTES = 128, SECTOR_BYTES = 32 };
    return starts % CACHE_LINE_BYTES == 0 ? 0 : starts % SECTOR_BYTES == 0 ? of_whole_sectors : 1;
}

static void find_straddles(const struct instance *instance, const struct costs *costs,
                           const struct plan *plan, struct launch_load *out)
{
    const struct product *product = &plan->product;
    const struct tiling *tiling = &plan->tiling;
    struct majors majors = tiled_majors(instance, tiling->repack_along_k);
    int bytes = input_bytes(instance);
    int64_t down = product->m > tiling->m ? tiling->m : 0;
    int64_t across = product->n > tiling->n ? tiling->n : 0;
    int64_t b = product->b.ld | product->tap_pitch;
    out->straddle[0] =
        straddle_of((product->a.ld | (majors.a ? 0 : down)) * bytes, costs->sector_share);
    out->straddle[1] = straddle_of((b | (majors.b ? 0 : across)) * bytes, costs->sector_share);
    out->straddle_d =
        straddle_of((product->d.ld | (majors.d ? across : down)) * output_bytes(instance),
                    costs->stored_sector_share);
}

/* A single wave ends with its fullest tile. Over several, the tiles even out. */
static double rows_inside(int64_t extent, int32_t tile, int blocks, const struct launch_load *load)
{
    return load->turns > 1 ? (double)extent / blocks : (double)smaller(extent, tile);
}

/* Lines past an operand's end cost nothing. Multicast spares L2 only in the larger operand: it
 * merges the blocks' requests for the smaller one by itself. The blocks of a GEMM's only wave load
 * by TMA in step, and L2 then merges as much as a cluster of two would. */
static void count_steps_bytes(const struct instance *instance, const struct costs *costs,
                              const struct plan *plan, struct launch_load *out)
{
    const struct product *product = &plan->product;
    const struct tiling *tiling = &plan->tiling;
    bool weight = is_bwd_weight(instance);
    int64_t depth = product->channels && !weight ? product->channels : larger(product->k, 1);
    double line_bytes =
        (double)(depth * input_bytes(instance)) / (double)divide_up(depth, tiling->k);
    out->rows = rows_inside(product->m, tiling->m, plan->schedule.tiles_m * tiling->cluster_m, out);
    out->columns =
        rows_inside(product->n, tiling->n, plan->schedule.tiles_n * tiling->cluster_n, out);
    bool in_step = tiling->tensor_maps && instance->signature.operation == CKTUNE_GEMM &&
                   !instance->signature.packing && out->turns <= 1;
    out->gathered[!weight] = false;
    out->step_bytes = out->cache_bytes = 0;
    out->gathered[weight] = instance->signature.rank && gathers(instance);
    for (int side = 0; side < 2; side++) {
        double bytes = (side ? out->columns * product->b_loads : out->rows) * line_bytes;
        int sharers = side ? tiling->cluster_m : tiling->cluster_n;
        if (in_step && (side ? plan->schedule.tiles_m : plan->schedule.tiles_n) > 1)
            sharers = (int)larger(sharers, 2);
        bool is_larger = (product->a.bytes >= product->b.bytes) != side;
        double own = is_larger ? costs->multicast_weight : 1;
        out->step_bytes += bytes;
        out->cache_bytes += bytes * (own + (1 - own) / sharers) *
                            (1 + costs->straddle_weight * out->straddle[side]) *
                            (1 + costs->gather_weight * out->gathered[side]);
    }
    double all_bytes = product->steps * tiling->cluster_m * tiling->cluster_n * out->step_bytes;
    double distinct = product->a.bytes + product->b.bytes;
    out->miss_share = distinct < all_bytes ? distinct / all_bytes : 1;
}

void count_launch_load(const struct instance *instance, const struct target *target,
                       const struct plan *plan, struct launch_load *restrict out)
{
    count_waves(instance, target, plan, out);
    find_straddles(instance, target->architecture->costs, plan, out);
    count_steps_bytes(instance, target->architecture->costs, plan, out);
}

/* Operands that outgrow the cache are read again by each wave of tiles that needs them. */
static double reread_bytes(const struct launch_load *load, const struct target *target,
                           const struct plan *plan)
{
    const struct product *product = &plan->product;
    const struct schedule *schedule = &plan->schedule;
    double room = 0.5 * (double)target->architecture->last_level_bytes * product->gemm_count;
    double read = product->a.bytes + product->b.bytes;
    if (read <= room)
        return 0;
    double wave_tiles = load->busy_share * target->compute_units * load->together /
                        (plan->tiling.cluster_m * plan->tiling.cluster_n);
    double rows =
        fmin(schedule->tiles_m, fmax(schedule->order.value, wave_tiles / schedule->tiles_n));
    double columns = fmin(schedule->tiles_n, fmax(wave_tiles / rows, 1));
    return (1 - room / read) * (product->a.bytes * (schedule->tiles_n / columns - 1) +
                                product->b.bytes * (schedule->tiles_m / rows - 1));
}

double memory_traffic_bytes(const struct launch_load *load, const struct target *target,
                            const struct plan *plan, bool long_fetches)
{
    const struct costs *costs = target->architecture->costs;
    const struct product *product = &plan->product;
    int larger_side = product->a.bytes < product->b.bytes;
    int readers = larger_side ? plan->schedule.tiles_m : plan->schedule.tiles_n;
    double waste = costs->sharing_weight * (1 - 1.0 / readers) +
                   costs->split_weight * (plan->schedule.split_k.value > 1) +
                   costs->overfetch_weight * long_fetches * load->straddle[larger_side];
    return (product->a.bytes + product->b.bytes) * (1 + waste) +
           costs->write_weight * product->d.bytes *
               (1 + costs->stored_straddle_weight * load->straddle_d) +
           costs->reread_weight * reread_bytes(load, target, plan);
}
