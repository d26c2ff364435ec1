/* The main loops. Each runs all the steps of one piece of work, and leaves shared memory free.
 *
 * Loads past the last step read nothing, so no loop needs a tail. With the intrawave scheduler each
 * wave spreads its accesses between its own matrix instructions. With interwave it keeps the two
 * apart, and barriers make the waves take turns at them. */
#pragma once

#include "portable/loop.h"

constexpr int LAST_SLICE = SLICES - 1;

/* A transposing read may wait for all the direct loads before it. */
constexpr bool READS_COME_FIRST =
    DIRECT_LOADS && (tile<true>::READ_TRANSPOSED || tile<false>::READ_TRANSPOSED);

DEVICE int stage_after(int stage)
{
    return stage + 1 == STAGES ? 0 : stage + 1;
}

/* One step through the only buffer: fills it from `tiles`, starts their next load, and uses it. */
DEVICE void single_buffer_step(loop &on, staged &tiles, int step, int next_step)
{
    on.put(tiles, 0);
    on.fetch(tiles, next_step);
    schedule_fence();
    block_barrier();
    UNROLL
    for (int slice = 0; slice < SLICES; slice++) {
        operands current;
        on.read(current, 0, slice);
        if (SCHEDULER == SCHEDULER_INTERWAVE) {
            block_barrier();
            on.multiply_in_turn(current, step, slice);
        } else {
            on.multiply(current, step, slice);
        }
    }
    if (SCHEDULER == SCHEDULER_INTRAWAVE)
        block_barrier();
}

/* v1: one tile prefetched, one buffer. The fewest registers. */
DEVICE void pipeline_v1(loop &on)
{
    staged tiles;
    on.fetch(tiles, 0);
    NO_UNROLL
    for (int step = 0; step < on.item.steps; step++)
        single_buffer_step(on, tiles, step, step + 1);
}

/* v2: STAGES tiles in flight in registers, one buffer. For products that wait on memory. */
DEVICE void pipeline_v2(loop &on)
{
    staged tiles[STAGES];
    UNROLL
    for (int i = 0; i < STAGES; i++)
        on.fetch(tiles[i], i);
    NO_UNROLL
    for (int first = 0; first < on.item.steps; first += STAGES) {
        UNROLL
        for (int i = 0; i < STAGES; i++) {
            if (first + i == on.item.steps)
                return;
            single_buffer_step(on, tiles[i], first + i, first + i + STAGES);
        }
    }
}

/* v3: a whole step's operands are read ahead into registers. That frees the buffer for the next
 * tile while this one is multiplied, and the one after is loaded. */
DEVICE void pipeline_v3(loop &on)
{
    staged tiles;
    operands whole[SLICES];
    on.fetch(tiles, 0);
    on.put(tiles, 0);
    on.fetch(tiles, 1);
    block_barrier();
    UNROLL
    for (int slice = 0; slice < SLICES; slice++)
        on.read(whole[slice], 0, slice);

    NO_UNROLL
    for (int step = 0; step < on.item.steps; step++) {
        block_barrier();
        on.put(tiles, 0);
        on.fetch(tiles, step + 2);
        UNROLL
        for (int slice = 0; slice < LAST_SLICE; slice++)
            on.multiply(whole[slice], step, slice);
        interleave<LAST_SLICE * SLICE_MULTIPLIES, 0, STEP_WRITES, STEP_LOADS>();

        block_barrier();
        UNROLL
        for (int slice = 0; slice < LAST_SLICE; slice++)
            on.read(whole[slice], 0, slice);
        on.multiply(whole[LAST_SLICE], step, LAST_SLICE);
        interleave<SLICE_MULTIPLIES, LAST_SLICE * SLICE_READS, 0, 0>();
        on.read(whole[LAST_SLICE], 0, LAST_SLICE);
    }
    block_barrier();
}

/* Multiplies every slice but the last, each while the next is read. */
DEVICE void multiply_reading_ahead(loop &on, operands &current, int step, int stage)
{
    UNROLL
    for (int slice = 0; slice < LAST_SLICE; slice++) {
        operands next;
        on.read(next, stage, slice + 1);
        on.multiply(current, step, slice);
        interleave<SLICE_MULTIPLIES, SLICE_READS, 0, 0>();
        current = next;
    }
}

/* Multiplies the last slice while the first of the next step is read from `stage`, and `load`
 * starts a later tile. */
template <typename LOAD>
DEVICE void multiply_last(loop &on, operands &current, int step, int stage, LOAD load)
{
    operands next;
    on.read(next, stage, 0);
    if (READS_COME_FIRST)
        schedule_fence();
    load();
    on.multiply(current, step, LAST_SLICE);
    interleave<SLICE_MULTIPLIES, READS_COME_FIRST ? 0 : SLICE_READS, 0, STEP_LOADS>();
    current = next;
}

#if DIRECT_LOADS

/* v4: a ring of buffers, filled by direct loads, with one barrier a step. */
DEVICE void pipeline_v4(loop &on)
{
    UNROLL
    for (int stage = 0; stage < STAGES; stage++)
        on.copy(stage, stage);
    wait_for_copies<STAGES - 1, STEP_LOADS>();
    block_barrier();
    operands current;
    on.read(current, 0, 0);

    NO_UNROLL
    for (int step = 0, stage = 0; step < on.item.steps; step++, stage = stage_after(stage)) {
        multiply_reading_ahead(on, current, step, stage);
        wait_for_copies<STAGES - 2, STEP_LOADS>();
        block_barrier();
        multiply_last(on, current, step, stage_after(stage),
                      [&] { on.copy(step + STAGES, stage); });
    }
    wait_for_copies<0, STEP_LOADS>();
    block_barrier();
}

/* v4, interwave: the second half of the waves runs one barrier behind the first, so that of the two
 * waves on a SIMD one always multiplies while the other reads. Both halves start their loads as
 * soon as a buffer is free, and wait just before the first half reads it: a whole step later.
 * Where a read would wait for those loads, a turn takes the whole step. */
template <bool BEHIND> DEVICE void pipeline_v4_alternating(loop &on)
{
    constexpr int TURN_SLICES = READS_COME_FIRST ? SLICES : 1;
    UNROLL
    for (int stage = 0; stage < STAGES - 1 + BEHIND; stage++)
        on.copy(stage, stage);
    wait_for_copies<STAGES - 2 + BEHIND, STEP_LOADS>();
    block_barrier();
    if (BEHIND)
        block_barrier();

    NO_UNROLL
    for (int step = 0, stage = 0, spare = STAGES - 1; step < on.item.steps; step++) {
        UNROLL
        for (int first = 0; first < SLICES; first += TURN_SLICES) {
            const bool last = first + TURN_SLICES == SLICES;
            operands current[TURN_SLICES];
            UNROLL
            for (int i = 0; i < TURN_SLICES; i++)
                on.read(current[i], stage, first + i);
            schedule_fence();
            if (!BEHIND && first == 0)
                on.copy(step + STAGES - 1, spare);
            if (BEHIND && last)
                wait_for_copies<STAGES - 2, STEP_LOADS>();
            block_barrier();
            if (BEHIND && last)
                on.copy(step + STAGES, stage);
            UNROLL
            for (int i = 0; i < TURN_SLICES; i++)
                on.multiply_in_turn(current[i], step, first + i);
            if (!BEHIND && last)
                wait_for_copies<STAGES - 2, STEP_LOADS>();
            block_barrier();
        }
        spare = stage;
        stage = stage_after(stage);
    }
    if (!BEHIND)
        block_barrier();
    wait_for_copies<0, STEP_LOADS>();
    block_barrier();
}

#else

/* v4: two buffers in turn, with one barrier a step. */
DEVICE void pipeline_v4(loop &on)
{
    staged tiles;
    on.fetch(tiles, 0);
    on.put(tiles, 0);
    on.fetch(tiles, 1);
    block_barrier();
    operands current;
    on.read(current, 0, 0);

    NO_UNROLL
    for (int step = 0, stage = 0; step < on.item.steps; step++, stage ^= 1) {
        multiply_reading_ahead(on, current, step, stage);
        on.put(tiles, stage ^ 1);
        block_barrier();
        multiply_last(on, current, step, stage ^ 1, [&] { on.fetch(tiles, step + 2); });
    }
    block_barrier();
}

#endif

/* v5: two sets of operand registers, one buffer, which is refilled behind the last slice. */
DEVICE void pipeline_v5(loop &on)
{
    staged tiles;
    on.fetch(tiles, 0);
    on.put(tiles, 0);
    on.fetch(tiles, 1);
    block_barrier();
    operands current;
    on.read(current, 0, 0);

    NO_UNROLL
    for (int step = 0; step < on.item.steps; step++) {
        multiply_reading_ahead(on, current, step, 0);
        block_barrier();
        on.put(tiles, 0);
        on.fetch(tiles, step + 2);
        on.multiply(current, step, LAST_SLICE);
        interleave<SLICE_MULTIPLIES, 0, STEP_WRITES, STEP_LOADS>();
        block_barrier();
        on.read(current, 0, 0);
    }
    block_barrier();
}

DEVICE void run_pipeline(loop &on)
{
    on.start();
#if DIRECT_LOADS
    if (SCHEDULER == SCHEDULER_INTERWAVE)
        return on.wave < WAVES_M * WAVES_N / 2 ? pipeline_v4_alternating<false>(on)
                                               : pipeline_v4_alternating<true>(on);
#endif
    if (PIPELINE == PIPELINE_V1)
        pipeline_v1(on);
    else if (PIPELINE == PIPELINE_V2)
        pipeline_v2(on);
    else if (PIPELINE == PIPELINE_V3)
        pipeline_v3(on);
    else if (PIPELINE == PIPELINE_V4)
        pipeline_v4(on);
    else
        pipeline_v5(on);
}
