/* The main loops. Each runs all the steps of one work item, and leaves shared memory free.
 *
 * Loads past the last step read nothing, so no loop needs a tail. With the intrawave scheduler each
 * wave spreads its accesses between its own matrix instructions. With interwave it keeps the two
 * apart, and barriers make the waves take turns at them. */
#pragma once

#include "portable/loop.h"

#ifdef ACCUMULATION_REGISTERS
#include "portable/quadrants.h"
#endif

constexpr int LAST_SLICE = SLICES - 1;

DEVICE int stage_after(int stage)
{
    return stage + 1 == STAGES ? 0 : stage + 1;
}

/* Multiplies COUNT slices from number FIRST on, while it stores `tiles` and loads those of two
 * steps on. No matrix instruction comes between a write and the load that refills its registers, so
 * each load has a whole step to land. All come first where they do not pair up, where scales are
 * loaded too, and in backward-weight, whose checks of pixels make compilers reorder the loads. */
template <int FIRST, int COUNT>
DEVICE void multiply_refilling(main_loop &loop, const slice_operands *slices, staged_tiles &tiles,
                               int step)
{
    constexpr int MULTIPLIES = COUNT * SLICE_MULTIPLIES;
    constexpr bool PAIRED = OPERATION != OP_CONV_BWD_WEIGHT && loader_a::WRITES_AS_LOADED &&
                            loader_b::WRITES_AS_LOADED && STEP_LOADS <= MULTIPLIES &&
                            SCALE != SCALE_BLOCK && SCALE != SCALE_MX;
    loop.store(tiles, 0);
    loop.fetch(tiles, step + 2);
    if (!PAIRED)
        schedule_fence();
    UNROLL
    for (int i = 0; i < COUNT; i++)
        loop.multiply(slices[i], step, FIRST + i);
    interleave_refills<MULTIPLIES, PAIRED ? STEP_LOADS : 0>();
}

/* One step through the only buffer: fills it from `tiles`, starts their next load, and uses it. */
DEVICE void single_buffer_step(main_loop &loop, staged_tiles &tiles, int step, int next_step)
{
    loop.store(tiles, 0);
    loop.fetch(tiles, next_step);
    schedule_fence();
    block_barrier();
    UNROLL
    for (int slice = 0; slice < SLICES; slice++) {
        slice_operands current;
        loop.read(current, 0, slice);
        if (SCHEDULER == SCHEDULER_INTERWAVE) {
            block_barrier();
            loop.prepare(step, slice);
            loop.multiply_in_turn(current, slice);
        } else {
            loop.multiply(current, step, slice);
        }
    }
    if (SCHEDULER == SCHEDULER_INTRAWAVE)
        block_barrier();
}

/* v1: one tile prefetched, one buffer. The fewest registers. */
DEVICE void pipeline_v1(main_loop &loop)
{
    staged_tiles tiles;
    loop.fetch(tiles, 0);
    int step = 0;
    do {
        NO_UNROLL
        for (; step < loop.run_end(); step++)
            single_buffer_step(loop, tiles, step, step + 1);
    } while (loop.next_run());
}

/* v2: STAGES tiles in flight in registers, one buffer. For products that wait on memory. */
DEVICE void pipeline_v2(main_loop &loop)
{
    staged_tiles tiles[STAGES];
    UNROLL
    for (int i = 0; i < STAGES; i++)
        loop.fetch(tiles[i], i);
    int first = 0;
    do {
        NO_UNROLL
        for (; first < loop.run_end(); first += STAGES) {
            UNROLL
            for (int i = 0; i < STAGES; i++) {
                if (first + i == loop.item.steps) {
                    loop.next_run();
                    return;
                }
                single_buffer_step(loop, tiles[i], first + i, first + i + STAGES);
            }
        }
    } while (loop.next_run());
}

/* v3: a whole step's operands are read ahead into registers. That frees the buffer for the next
 * tile while this one is multiplied, and the one after is loaded. */
DEVICE void pipeline_v3(main_loop &loop)
{
    staged_tiles tiles;
    slice_operands whole[SLICES];
    loop.fetch(tiles, 0);
    loop.store(tiles, 0);
    loop.fetch(tiles, 1);
    block_barrier();
    UNROLL
    for (int slice = 0; slice < SLICES; slice++)
        loop.read(whole[slice], 0, slice);

    int step = 0;
    do {
        NO_UNROLL
        for (; step < loop.run_end(); step++) {
            block_barrier();
            multiply_refilling<0, LAST_SLICE>(loop, whole, tiles, step);

            block_barrier();
            UNROLL
            for (int slice = 0; slice < LAST_SLICE; slice++)
                loop.read(whole[slice], 0, slice);
            loop.multiply(whole[LAST_SLICE], step, LAST_SLICE);
            interleave<SLICE_MULTIPLIES, LAST_SLICE * SLICE_READS, 0>();
            loop.read(whole[LAST_SLICE], 0, LAST_SLICE);
        }
    } while (loop.next_run());
    block_barrier();
}

/* Multiplies every slice but the last, each while the next is read. */
DEVICE void multiply_reading_ahead(main_loop &loop, slice_operands &current, int step, int stage)
{
    UNROLL
    for (int slice = 0; slice < LAST_SLICE; slice++) {
        slice_operands next;
        loop.read(next, stage, slice + 1);
        loop.multiply(current, step, slice);
        interleave<SLICE_MULTIPLIES, SLICE_READS, 0>();
        current = next;
    }
}

/* Multiplies the last slice while the first of the next step is read from `stage`, and `load`
 * starts a later tile. With two stages the next step waits for that tile, so its loads come first.
 */
template <typename LOAD>
DEVICE void multiply_last(main_loop &loop, slice_operands &current, int step, int stage, LOAD load)
{
    slice_operands next;
    loop.read(next, stage, 0);
    load();
    if (STAGES == 2)
        schedule_fence();
    loop.multiply(current, step, LAST_SLICE);
    interleave<SLICE_MULTIPLIES, STAGES == 2 ? 0 : SLICE_READS, STAGES == 2 ? 0 : STEP_LOADS>();
    current = next;
}

#if DIRECT_LOADS

/* v4: a ring of buffers, filled by direct loads, with one barrier a step. */
DEVICE void pipeline_v4(main_loop &loop)
{
    UNROLL
    for (int stage = 0; stage < STAGES; stage++)
        loop.copy(stage, stage);
    wait_for_copies<STAGES - 1, STEP_LOADS>();
    if (SCALE_SLICE > 0)
        await_scales(loop.scales);
    block_barrier();
    slice_operands current;
    loop.read(current, 0, 0);

    int step = 0, stage = 0;
    do {
        NO_UNROLL
        for (; step < loop.run_end(); step++, stage = stage_after(stage)) {
            multiply_reading_ahead(loop, current, step, stage);
            loop.await_step();
            block_barrier();
            multiply_last(loop, current, step, stage_after(stage),
                          [&] { loop.copy(step + STAGES, stage); });
        }
    } while (loop.next_run());
    wait_for_copies<0, STEP_LOADS>();
    block_barrier();
}

/* v4, interwave (ping-pong): the second half of the waves runs one barrier behind the first, so
 * that of the two waves on a SIMD one multiplies while the other reads. A buffer becomes free just
 * as the second half starts to multiply, so the first half does all the loading, in its turn to
 * read. It waits for those loads a whole step later. */
template <bool BEHIND> DEVICE void pipeline_v4_alternating(main_loop &loop)
{
    if (BEHIND) {
        block_barrier();
    } else {
        UNROLL
        for (int stage = 0; stage < STAGES - 1; stage++)
            loop.copy(stage, stage);
        loop.await_step();
    }
    block_barrier();

    int step = 0, stage = 0, spare = STAGES - 1;
    do {
        NO_UNROLL
        for (; step < loop.run_end(); step++) {
            UNROLL
            for (int slice = 0; slice < SLICES; slice++) {
                slice_operands current;
                loop.read(current, stage, slice);
                loop.prepare(step, slice);
                schedule_fence();
                if (!BEHIND && slice == 0)
                    loop.copy(step + STAGES - 1, spare);
                block_barrier();
                loop.multiply_in_turn(current, slice);
                if (slice == LAST_SLICE)
                    BEHIND ? await_scales(loop.next_scales) : loop.await_step();
                block_barrier();
            }
            spare = stage;
            stage = stage_after(stage);
        }
    } while (loop.next_run());
    if (!BEHIND) {
        block_barrier();
        wait_for_copies<0, STEP_LOADS>();
    }
    block_barrier();
}

#else

/* v4: two buffers in turn, with one barrier a step. */
DEVICE void pipeline_v4(main_loop &loop)
{
    staged_tiles tiles;
    loop.fetch(tiles, 0);
    loop.store(tiles, 0);
    loop.fetch(tiles, 1);
    block_barrier();
    slice_operands current;
    loop.read(current, 0, 0);

    int step = 0, stage = 0;
    do {
        NO_UNROLL
        for (; step < loop.run_end(); step++, stage ^= 1) {
            multiply_reading_ahead(loop, current, step, stage);
            loop.store(tiles, stage ^ 1);
            block_barrier();
            multiply_last(loop, current, step, stage ^ 1, [&] { loop.fetch(tiles, step + 2); });
        }
    } while (loop.next_run());
    block_barrier();
}

#endif

/* v5: two sets of operand registers, one buffer, which is refilled behind the last slice. */
DEVICE void pipeline_v5(main_loop &loop)
{
    staged_tiles tiles;
    loop.fetch(tiles, 0);
    loop.store(tiles, 0);
    loop.fetch(tiles, 1);
    block_barrier();
    slice_operands current;
    loop.read(current, 0, 0);

    int step = 0;
    do {
        NO_UNROLL
        for (; step < loop.run_end(); step++) {
            multiply_reading_ahead(loop, current, step, 0);
            block_barrier();
            multiply_refilling<LAST_SLICE, 1>(loop, &current, tiles, step);
            block_barrier();
            loop.read(current, 0, 0);
        }
    } while (loop.next_run());
    block_barrier();
}

DEVICE void run_pipeline(main_loop &loop)
{
#ifdef ACCUMULATION_REGISTERS
    if (PIPELINE == PIPELINE_V6)
        return pipeline_v6(loop.arguments, loop.item, loop.shared, loop.wave, loop.sums);
#endif
    loop.start();
#if DIRECT_LOADS
    if (SCHEDULER == SCHEDULER_INTERWAVE)
        return loop.wave < WAVES_M * WAVES_N / 2 ? pipeline_v4_alternating<false>(loop)
                                                 : pipeline_v4_alternating<true>(loop);
#endif
    if (PIPELINE == PIPELINE_V1)
        pipeline_v1(loop);
    else if (PIPELINE == PIPELINE_V2)
        pipeline_v2(loop);
    else if (PIPELINE == PIPELINE_V3)
        pipeline_v3(loop);
    else if (PIPELINE == PIPELINE_V4)
        pipeline_v4(loop);
    else
        pipeline_v5(loop);
}
