/* A consumer's main loop. For each step it waits until the stage is full, issues wgmma on the
 * tiles in shared memory, and releases the stage once those instructions have completed. */
#pragma once

#include "hopper/layout.h"
#include "product/epilogue.h"

/* The rows are those of the tall operand, and the columns those of the wide one. */
typedef warpgroup_accumulator<INPUT_TYPE, 64 * BANDS, WGMMA_N> consumer_sums;

/* A stage's tiles, as one of a step's taps sees them. */
struct stage_tiles {
    uint32 address;
    int tap, tap_pixels;
};

/* A slice of an operand's tile for one tap. With a halo, a tap shifts the tile by some pixels,
 * and each pixel is a line. */
template <bool IS_A> DEVICE auto slice_of(stage_tiles tiles, int row, int slice)
{
    typedef ring_operand<IS_A> shape;
    const uint32 tap_bytes = shape::HAS_HALO ? tiles.tap_pixels * LINE_BYTES : shape::TAP_BYTES;
    constexpr bool SHIFTS_ROWS = shape::HAS_HALO && shape::K_MAJOR;
    const uint32 address = tiles.address + (IS_A ? 0 : ring_operand<true>::BYTES) +
                           (SHIFTS_ROWS ? 0 : tiles.tap * tap_bytes);
    const typename shape::tile tile = {address, shape::HAS_HALO ? tap_bytes : shape::BOX_BYTES};
    return tile.slice(SHIFTS_ROWS ? row + tiles.tap * tiles.tap_pixels : row, slice);
}

/* Descriptors hold only the offset within a block's own shared memory. */
DEVICE uint32 local_tiles(const ring &at)
{
    return (at.shared & 0x3FFFF) + at.stage * STAGE_BYTES;
}

template <typename SUMS>
DEVICE void multiply_slice(SUMS &sums, int band, stage_tiles tiles, int row, int slice, bool add)
{
    multiply(sums, band, slice_of<!SWAP>(tiles, row, slice), slice_of<SWAP>(tiles, 0, slice), add);
}

/* Each warp signals every block that loads into this stage. */
DEVICE void release_stage(uint32 empty)
{
    if (CLUSTER_BLOCKS == 1 && lane_index() == 0)
        mbarrier_arrive(empty);
    if (CLUSTER_BLOCKS > 1 && lane_index() < CLUSTER_BLOCKS)
        mbarrier_arrive_remote(mapa(empty, lane_index()));
}

DEVICE void pass_turn(const ring &at, int consumer)
{
    if (PING_PONG && lane_index() == 0)
        mbarrier_arrive(at.turn(consumer ^ 1));
}

/* With STAGING_IN_RING, each consumer takes a stage that the producer would have filled next. */
DEVICE ring staging_stage(ring at, int consumer)
{
    if (consumer == 1)
        at.advance();
    return at;
}

/* Waits until every consumer in the cluster has finished reading that stage. The ring has three
 * stages or more, so this is never the last step's stage, which the caller may not have released.
 */
DEVICE void await_staging(const ring &at, int consumer)
{
    const ring stage = staging_stage(at, consumer);
    if (STAGING_IN_RING)
        mbarrier_wait(stage.empty(), stage.parity ^ 1);
}

DEVICE void multiply_tap(consumer_sums &sums, stage_tiles tiles, int first_row)
{
    wgmma_fence();
    UNROLL
    for (int slice = 0; slice < STEP_BYTES / 32; slice++) {
        UNROLL
        for (int band = 0; band < BANDS; band++)
            multiply_slice(sums, band, tiles, first_row + 64 * band, slice, true);
    }
    wgmma_commit();
}

/* With a single tile, nothing follows to hide the stores. So the second consumer holds back its
 * last steps until the first has issued all of its own, and multiplies while the first stores. */
constexpr bool STAGGERS =
    SINGLE_TILE && CONSUMERS == 2 && REDUCTION == REDUCTION_NONE && STAGES > 2;
constexpr int HELD_STEPS = 2, STAGGER_BARRIER = 4;

/* One step's instructions stay in flight while the next step's are issued. */
DEVICE void multiply_directly(consumer_sums &sums, ring &at, int steps, step_taps taps,
                              int first_row, int consumer)
{
    const int first_held = consumer == 1 ? steps - HELD_STEPS : -1;
    uint32 in_use = 0;
    NO_UNROLL
    for (int step = 0; step < steps; step++, at.advance()) {
        if (STAGGERS && step == first_held)
            bar_sync(STAGGER_BARRIER, 2 * WARPGROUP);
        mbarrier_wait(at.full(), at.parity);
        multiply_tap(sums, {local_tiles(at), 0, taps.pixels}, first_row);
        wgmma_wait<1>();
        if (step > 0)
            release_stage(in_use);
        in_use = at.empty();
        NO_UNROLL
        for (int tap = 1; tap < taps.count; tap++)
            multiply_tap(sums, {local_tiles(at), tap, taps.pixels}, first_row);
    }
    if (STAGGERS && consumer == 0 && steps >= HELD_STEPS)
        bar_arrive(STAGGER_BARRIER, 2 * WARPGROUP);
    pass_turn(at, consumer);
    await_staging(at, consumer);
    wgmma_wait<0>();
    pin(sums);
    if (steps > 0)
        release_stage(in_use);
}

/* A thread's block scales for 128 values of k. A has one for each row, and B one for 128 columns.
 * A band of B lies within one such block, and a wide tile of B within two. */
struct block_scales {
    static constexpr int OF_B = SWAP ? BANDS : 128 % WGMMA_N ? 2 : 1;
    float a[SWAP ? SUMS / 2 : 2 * BANDS], b[OF_B];
    int in_first; /* columns of the tile in the first block */

    MEMBER void read(const work_item &item, int first_row, int block)
    {
        const subproblem &gemm = item.gemm;
        const coordinates origin = block_origin(item);
        const int64 blocks = DIVIDE_UP(gemm.k, 128);
        block = MIN(block, blocks - 1);
        in_first = 128 - (uint32)origin.column % 128;
        UNROLL
        for (int i = 0; i < (SWAP ? SUMS / 2 : 2 * BANDS); i++) {
            const int row = origin.row + (SWAP ? thread_column() + i / 2 * 8 + i % 2
                                               : first_row + thread_row() + i / 2 * 64 + i % 2 * 8);
            a[i] = read_scale(gemm.scale_a,
                              scale_index<true>(gemm, MIN(row, gemm.m - 1), block, blocks));
        }
        UNROLL
        for (int i = 0; i < OF_B; i++) {
            const int column = origin.column + (SWAP ? first_row + 64 * i : 128 * i);
            b[i] = read_scale(gemm.scale_b, scale_index<false>(gemm, MIN(column, gemm.n - 1) / 128,
                                                               block, blocks));
        }
    }

    MEMBER float of_sum(int band, int i) const
    {
        constexpr int GRAIN = WGMMA_N & -WGMMA_N;
        if (SWAP)
            return a[i / 4 * 2 + i % 2] * b[band];
        const float row = a[2 * band + i / 2 % 2];
        return i / 4 * 8 / GRAIN * GRAIN < in_first ? row * b[0] : row * b[OF_B - 1];
    }
};

/* fp8 wgmma accumulates with fewer bits than fp32. So each 128 values of k are summed
 * separately, multiplied by their block scales, and added in fp32. While one consumer adds, the
 * other keeps the tensor cores busy. */
DEVICE void multiply_promoting(consumer_sums &sums, ring &at, const work_item &item, int first_row,
                               int consumer)
{
    constexpr int BLOCKS = STEP_BYTES / 128;
    block_scales scales, next_scales;
    warpgroup_accumulator<INPUT_TYPE, 64, WGMMA_N> part = {};
    if (SCALE == SCALE_BLOCK && item.steps > 0)
        next_scales.read(item, first_row, item.first_step * BLOCKS);

    NO_UNROLL
    for (int step = 0; step < item.steps; step++, at.advance()) {
        mbarrier_wait(at.full(), at.parity);
        UNROLL
        for (int i = 0; i < BLOCKS * BANDS; i++) {
            const int block = i / BANDS, band = i % BANDS;
            pin(part);
            wgmma_fence();
            UNROLL
            for (int slice = 0; slice < 4; slice++)
                multiply_slice(part, 0, {local_tiles(at)}, first_row + 64 * band, 4 * block + slice,
                               slice > 0);
            wgmma_commit();
            if (SCALE == SCALE_BLOCK && band == 0) {
                scales = next_scales;
                next_scales.read(item, first_row, (item.first_step + step) * BLOCKS + block + 1);
            }
            wgmma_wait<0>();
            pin(part);
            if (i + 1 == BLOCKS * BANDS)
                release_stage(at.empty());
            UNROLL
            for (int j = 0; j < SUMS; j++)
                sums.sums[band][j] += SCALE == SCALE_BLOCK
                                          ? part.sums[0][j] * scales.of_sum(band, j)
                                          : part.sums[0][j];
        }
    }
    pass_turn(at, consumer);
    await_staging(at, consumer);
}

DEVICE void multiply_steps(consumer_sums &sums, ring &at, const work_item &item, step_taps taps,
                           int first_row, int consumer)
{
    zero(sums);
    if (INPUT_TYPE == TYPE_FP8 || INPUT_TYPE == TYPE_BF8)
        multiply_promoting(sums, at, item, first_row, consumer);
    else
        multiply_directly(sums, at, item.steps, taps, first_row, consumer);
}
