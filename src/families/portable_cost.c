/* The cost of one k step of the portable family's main loop.
 *
 * It follows from the matrix instructions, the traffic with shared memory, the vector instructions
 * that addresses take, and the share of all that which the pipeline leaves uncovered.
 * src/tiled/cost.c makes the launch's time from these. */
#include "src/families/portable.h"

#include "src/tiled/cost.h"

#include <math.h>

/* The cycles of a step that each pipeline leaves uncovered, as a share of its accesses. */
static double exposed_share(const struct instance *instance, const struct portable_layout *layout)
{
    static const double by_pipeline[] = {0.8, 0.75, 0.3, 0.25, 0.35};
    if (is_fma(layout->instruction))
        return 0.1; /* its reads lie among the FMAs in every pipeline */
    if (instance->value[DIRECT_LOADS])
        return instance->value[SCHEDULER] == SCHEDULER_INTERWAVE ? 0.08
               : layout->waves >= 8 || is_v6(instance)           ? 0.1
                                                                 : 0.15;
    return by_pipeline[instance->value[PIPELINE]] *
           (instance->value[SCHEDULER] == SCHEDULER_INTERWAVE ? 0.95 : 1);
}

/* Of one step. */
static double matrix_cycles(const struct instance *instance, const struct portable_layout *layout,
                            const struct tiling *tiling, const struct costs *costs)
{
    enum { UNIT_SIMDS = 4 };
    double depth = tiling->k * (instance->signature.type == CKTUNE_FP4 ? 2 : 1);
    double cycles = 2.0 * tiling->m * tiling->n * depth /
                    (layout->instruction->flops_per_cycle * costs->matrix_share);
    cycles *= fmax(1, (double)UNIT_SIMDS / (layout->waves * tiling->resident));
    cycles *= layout->bytes == 1 ? costs->narrow_weight : 1;
    cycles *= instance->signature.scale == SCALE_BLOCK ? costs->block_scale_weight : 1;
    /* Each read of shared memory takes the turn of an FMA, and others go with it. Factors that were
     * both read along k share a bank of registers. */
    struct majors majors = tiled_majors(instance, false);
    bool clash = instance->value[DIRECT_LOADS] && majors.a && majors.b;
    if (is_fma(layout->instruction))
        return cycles * ((clash ? 1.2 : 1.1) + 4.0 / layout->wave_m + 2.0 / layout->wave_n);
    /* The larger instruction draws more power, and the chip slows its clock for it. */
    return cycles * (layout->instruction->n == 32 ? 1.08 : 1);
}

/* A thread's loads lie in one column of a strip, and share its check, unless the tile's side is
 * not a power of two. */
static int strip_checks(const struct instance *instance, int side)
{
    int length = side ? tile_n(instance) : tile_m(instance);
    bool ragged = instance->value[PADDING] & PAD_K;
    if (!side && !ragged)
        return 0;
    return 2 + side + (side && instance->value[STRIP_ROWS] > 1) + ((length & (length - 1)) != 0);
}

/* The vector instructions that one load of A or of B takes for its address. */
static int load_checks(const struct instance *instance, const struct launch_load *load, int side)
{
    if (instance->value[STRIP])
        return strip_checks(instance, side);
    int checks = (instance->value[PADDING] & PAD_K ? 1 : 0) +
                 (instance->value[WIDE_OFFSETS] ? 2 : 0) +
                 (instance->value[SPECIALIZATION] == CONV_ODDC ? 4 : 0);
    if (!load->gathered[side])
        return checks;
    return checks + (instance->value[MASKS] ? 3 : side ? 16 : 8);
}

double portable_time_us(const struct instance *instance, const struct query *query,
                        const struct plan *planned)
{
    const struct architecture *architecture = query->target->architecture;
    struct portable_layout layout = portable_layout(instance, architecture);
    struct plan plan = *planned;
    if (query->registers > 0)
        plan.tiling.resident = resident_blocks(architecture, layout.threads,
                                               plan.tiling.shared_bytes, query->registers);
    const struct tiling *tiling = &plan.tiling;
    const struct costs *costs = architecture->costs;
    struct estimate estimate;
    estimate_begin(instance, query, &plan, &estimate);
    bool direct = instance->value[DIRECT_LOADS];

    double loads_a = (double)tiling->m * tiling->k / instance->value[VECTOR_A];
    double loads_b = (double)tiling->n * tiling->k / instance->value[VECTOR_B];
    double checks = loads_a * load_checks(instance, &estimate.load, 0) +
                    loads_b * load_checks(instance, &estimate.load, 1);
    double read_bytes = layout.waves * layout.slices *
                        portable_slice_registers(&layout, architecture) *
                        (is_fma(layout.instruction) ? 2.0 : 4.0) * architecture->wave_lanes;
    double shared_cycles = (read_bytes + (loads_a + loads_b) * VECTOR_BYTES * (direct ? 1 : 1.5)) /
                           (4 * architecture->shared_banks);
    int stages = instance->value[STAGES];
    struct loop_cost loop = {
        .matrix_cycles = matrix_cycles(instance, &layout, tiling, costs),
        .shared_cycles = costs->shared_weight * shared_cycles,
        .issue_cycles = estimate.load.cache_bytes / costs->unit_bytes_per_cycle,
        .stall_cycles = costs->exposed_weight * exposed_share(instance, &layout) * shared_cycles +
                        costs->step_cycles + costs->check_cycles * checks +
                        (plan.product.taps > 1 ? costs->gather_cycles * layout.waves / 4 : 0),
        .steps_in_flight = direct                                     ? stages - 0.5
                           : instance->value[PIPELINE] == PIPELINE_V2 ? stages
                                                                      : 1,
        .store_cycles = patch_store_cycles(&estimate)};
    double estimate_us = estimate_end_us(&estimate, &loop);
    bool tight =
        portable_spare_registers(instance, &layout, architecture) < 2 * LEAST_OTHER_REGISTERS;
    /* A kernel that may spill is a poor first choice. */
    return estimate_us * (tight && !query->registers ? 1.1 : 1);
}
