/* The operations that the pipelines are written in. Steps count from the work item's first.
 *
 *   fetch      device memory to registers
 *   store      those registers to shared memory
 *   copy       device memory directly to shared memory
 *   read       shared memory to operand tiles
 *   multiply   operand tiles into the accumulator */
#pragma once

#include "portable/loader.h"
#include "portable/promotion.h"

constexpr int SLICE_MULTIPLIES = REPEATS_M * REPEATS_N * mma::INSTRUCTIONS;
constexpr int SLICE_READS = (REPEATS_M * (stage_operand<true>::READ_TRANSPOSED ? 2 : 1) +
                             REPEATS_N * (stage_operand<false>::READ_TRANSPOSED ? 2 : 1)) *
                            mma::READS;

/* v4 intrawave waits for its direct loads, and so for all others, just before a step's last slice.
 * To have a whole step to land, mx scales are loaded after that wait: those of the next step's last
 * slice, and of the slices that follow it. Other loops load a step's scales before its first slice.
 */
constexpr bool MX_BEHIND_COPIES =
    SCALE == SCALE_MX && DIRECT_LOADS && SCHEDULER == SCHEDULER_INTRAWAVE;
constexpr int SCALE_SLICE = MX_BEHIND_COPIES ? SLICES - 1 : 0;

DEVICE void read_operands(slice_operands &to, uint32 stage, coordinates wave, int slice)
{
    constexpr bool RING = PIPELINE == PIPELINE_V4;
    load<RING>(to.b, shared_b{stage + B_OFFSET}, wave.column, slice);
    load<RING>(to.a, shared_a{stage}, wave.row, slice);
}

struct main_loop {
    const kernel_arguments &arguments;
    const work_item &item;
    const uint32 shared;
    const int wave;
    wave_sums &sums;
    loader_a a;
    loader_b b;
    step_scales scales, next_scales;
    promoted_sums promoted;

    MEMBER void start()
    {
        a.start(arguments, item);
        b.start(arguments, item);
        if (item.steps > 0 && SCALE_SLICE > 0)
            read_scales(item, wave_origin(wave), 0, scales);
        if (item.steps > 0)
            read_scales(item, wave_origin(wave), 0, next_scales, SCALE_SLICE);
    }

    /* Steps come in runs of PROMOTE terms, or in one run without it. Sums are promoted in an outer
     * loop, because a branch in the inner one makes compilers copy them in every step. */
    MEMBER int run_end() const
    {
        return PROMOTE ? MIN(promoted.steps + RUN_STEPS, item.steps) : item.steps;
    }

    /* Returns whether another run follows. After the last, the accumulator has the whole sums. */
    MEMBER bool next_run()
    {
        if constexpr (PROMOTE > 0)
            return promoted.end_run(sums, shared, item.steps);
        return false;
    }

    MEMBER void fetch(staged_tiles &to, int step) const
    {
        a.fetch(arguments, item, step, to.a);
        b.fetch(arguments, item, step, to.b);
    }

    MEMBER void store(staged_tiles &from, int stage) const
    {
        loader_a::store(from.a, {shared + stage * STAGE_BYTES});
        loader_b::store(from.b, {shared + stage * STAGE_BYTES + B_OFFSET});
    }

#if DIRECT_LOADS
    MEMBER void copy(int step, int stage) const
    {
        const uint32 address = shared + stage * STAGE_BYTES + 16 * WAVE_LANES * wave;
        a.copy(arguments, item, step, address);
        b.copy(arguments, item, step, address + B_OFFSET);
        end_copy_group();
    }

    /* Waits for the copies of the next step, and for its scales. A later wait for those would also
     * wait for the copies that are started next. */
    MEMBER void await_step()
    {
        wait_for_copies<STAGES - 2, STEP_LOADS>();
        await_scales(next_scales);
    }
#endif

    MEMBER void read(slice_operands &to, int stage, int slice) const
    {
        read_operands(to, PIPELINE == PIPELINE_V4 ? uniform(shared + stage * STAGE_BYTES) : shared,
                      wave_origin(wave), slice);
    }

    /* What comes before a slice is multiplied. Scales that vary along k are read one step ahead of
     * their use, and ahead of the matrix instructions. */
    MEMBER void prepare(int step, int slice)
    {
        if (slice == SCALE_SLICE && (SCALE == SCALE_BLOCK || SCALE == SCALE_MX)) {
            if (MX_BEHIND_COPIES)
                move_mx_scales(scales, next_scales);
            else
                scales = next_scales;
            read_scales(item, wave_origin(wave), step + 1, next_scales, SCALE_SLICE);
            schedule_fence();
        }
    }

    MEMBER void multiply(const slice_operands &from, int step, int slice)
    {
        prepare(step, slice);
        multiply_operands(sums, from, scales, slice);
    }

    /* Multiplies while the SIMD's other wave moves data. The caller prepares the slice. */
    MEMBER void multiply_in_turn(const slice_operands &from, int slice)
    {
        schedule_fence();
        set_priority<1>();
        multiply_operands(sums, from, scales, slice);
        set_priority<0>();
        schedule_fence();
    }
};
