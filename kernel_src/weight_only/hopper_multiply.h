/* A consumer's main loop in the weight_only_hopper family.
 *
 * The weights are wgmma's tall operand, and are passed in registers: each warp dequantizes its own
 * 16 columns of every band, and the rows of A stay in shared memory. While one batch of slices is
 * multiplied, the warp dequantizes the next into other registers. With few rows, mma.sync can take
 * wgmma's place. Its operand and its sums lie in the same lanes, and the warps then run apart.
 *
 * A narrow tile has too few warps to keep a compute unit busy. K_CONSUMERS sets of consumers then
 * take its steps in turn, and add up their sums at the end. */
#pragma once

#include "arch/ptx_wgmma_registers.h"
#include "hopper/multiply.h"
#include "product/reduction.h"
#include "weight_only/hopper_loads.h"

/* A warp's strips, one in each band. */
typedef packed_tile<weight_type, 16 * BANDS, OPERAND_A> warp_weights;

/* The slices of a batch: as many as the registers beside the sums allow. */
constexpr int BATCH_SLICES = BANDS * SUMS > 128 ? 1 : SYNC_MULTIPLY ? 2 : MAX(4 / BANDS, 1);
typedef operand_tile<INPUT_TYPE, 16 * BANDS, 16 * BATCH_SLICES, OPERAND_A> batch_operands;

DEVICE void start_batch(consumer_sums &sums, const batch_operands &weights, const ring &at,
                        int first_slice)
{
    const ring_operand<true>::tile rows = {local_tiles(at)};
    wgmma_fence();
    UNROLL
    for (int i = 0; i < BATCH_SLICES * BANDS; i++)
        wgmma_registers<INPUT_TYPE>(sums.sums[i % BANDS], weights.fragments[i / BANDS][i % BANDS],
                                    rows.slice(0, first_slice + i / BANDS).descriptor);
    wgmma_commit();
    wgmma_wait<1>();
}

/* One ldmatrix brings 8 rows of both slices. */
DEVICE void multiply_batch(consumer_sums &sums, const batch_operands &weights, const ring &at,
                           int first_slice)
{
    const uint32 lane = lane_index(), byte = first_slice % 4 * 32 + lane / 8 * 16;
    const uint32 start = at.tiles() + ring_operand<true>::tile::offset(lane % 8, byte) +
                         first_slice / 4 * ring_operand<true>::BOX_BYTES;
    UNROLL
    for (int row = 0; row < TILE_M; row += 8) {
        const packet<16> rows = ldmatrix<false>(start + row * LINE_BYTES);
        UNROLL
        for (int i = 0; i < BATCH_SLICES * BANDS; i++)
            mma_sync<INPUT_TYPE>(sums.sums[i % BANDS] + row / 2,
                                 weights.fragments[i / BANDS][i % BANDS], rows.word[i / BANDS * 2],
                                 rows.word[i / BANDS * 2 + 1]);
    }
}

/* `previous` is the empty barrier of the stage that the batch in flight reads, or 0. */
DEVICE void multiply_block(consumer_sums &sums, const ring &at, int strip, int block,
                           uint32 previous)
{
    warp_weights packed;
    load(packed,
         at.tiles() + WEIGHTS_OFFSET + strip * STRIP_STEP_BYTES + block * weight_type::BLOCK_BYTES,
         4 * STRIP_STEP_BYTES);
    UNROLL
    for (int slice = 0; slice < packed.SLICES; slice += BATCH_SLICES) {
        batch_operands weights;
        unpack(weights, packed, slice);
        if constexpr (SYNC_MULTIPLY)
            multiply_batch(sums, weights, at, block * packed.SLICES + slice);
        else
            start_batch(sums, weights, at, block * packed.SLICES + slice);
        if (slice == 0 && previous)
            release_stage(previous);
    }
}

/* With several consumers along k, one can wait for its products while the others work. So it
 * releases its stage at the end of the step, and not during the next. */
constexpr bool RELEASES_AT_ONCE = SYNC_MULTIPLY || K_CONSUMERS > 1;

/* With few rows the loop's own instructions count, so a whole step is unrolled. */
constexpr bool UNROLLS_STEPS = TILE_M <= 32;

DEVICE void advance_turn(ring &at)
{
    static_assert(STAGES % K_CONSUMERS == 0, "a stage always goes to the same consumer");
    at.stage += K_CONSUMERS;
    if (at.stage >= STAGES) {
        at.stage -= STAGES;
        at.parity ^= 1;
    }
}

/* `strip` is the warp's first. The last step may lack some of its blocks. */
DEVICE void multiply_blocks(consumer_sums &sums, ring &at, int blocks, int strip)
{
    uint32 in_use = 0;
    zero(sums);
    NO_UNROLL
    for (; blocks > 0; blocks -= K_CONSUMERS * STEP_BLOCKS, advance_turn(at)) {
        mbarrier_wait(at.full(), at.parity);
        if (UNROLLS_STEPS && (STEP_BLOCKS == 1 || blocks >= STEP_BLOCKS)) {
            UNROLL
            for (int block = 0; block < STEP_BLOCKS; block++)
                multiply_block(sums, at, strip, block, RELEASES_AT_ONCE || block ? 0 : in_use);
        } else {
            /* This loop may reuse registers that the unrolled one's last wgmma still reads. */
            if (UNROLLS_STEPS && !RELEASES_AT_ONCE)
                wgmma_wait<0>();
            NO_UNROLL
            for (int block = 0; block < MIN(blocks, STEP_BLOCKS); block++, in_use = 0)
                multiply_block(sums, at, strip, block, RELEASES_AT_ONCE ? 0 : in_use);
        }
        if (RELEASES_AT_ONCE) {
            if (SYNC_MULTIPLY)
                wave_barrier();
            else
                wgmma_wait<0>();
            release_stage(at.empty());
        } else {
            in_use = at.empty();
        }
    }
    if (!SYNC_MULTIPLY) {
        wgmma_wait<0>();
        pin(sums);
    }
    if (in_use)
        release_stage(in_use);
}

/* The consumers that took turns add up their sums in order, in the place of the ring. */
DEVICE void add_up_turns(consumer_sums &sums, uint32 shared, int turn)
{
    constexpr int BARRIER = 7, TURN_THREADS = TILE_CONSUMERS * WARPGROUP;
    constexpr int VECTORS = BANDS * SUMS / 4, ROUND_BYTES = 16 * TURN_THREADS;
    static_assert((K_CONSUMERS - 1) * VECTORS * ROUND_BYTES <= STAGES * STAGE_BYTES,
                  "the ring is too small for the sums");
    const uint32 address = shared + (uint32)thread_index() % TURN_THREADS * 16;
    bar_sync(BARRIER, CONSUMERS * WARPGROUP);
    if (turn > 0) {
        UNROLL
        for (int i = 0; i < VECTORS; i++)
            shared_write(address + ((turn - 1) * VECTORS + i) * ROUND_BYTES,
                         pack_sums<4>(&sums.sums[4 * i / SUMS][4 * i % SUMS]));
        return bar_arrive(BARRIER + 1, CONSUMERS * WARPGROUP);
    }
    bar_sync(BARRIER + 1, CONSUMERS * WARPGROUP);
    UNROLL
    for (int i = 0; i < (K_CONSUMERS - 1) * VECTORS; i++) {
        const packet<16> part = shared_read<16>(address + i * ROUND_BYTES);
        UNROLL
        for (int j = 0; j < 4; j++)
            sums.sums[4 * (i % VECTORS) / SUMS][4 * i % SUMS + j] += bits_float(part.word[j]);
    }
}

/* False if the warp has handed its sums to another, and is done. */
DEVICE bool multiply_weights(consumer_sums &sums, ring &at, const work_item &item, int first_row,
                             int wave)
{
    const item_weights weights(item);
    const int turn = K_CONSUMERS > 1 ? (uint32)wave / (4 * TILE_CONSUMERS) : 0;
    float factors[2 * BANDS];
    UNROLL
    for (int i = 0; i < 2 * BANDS; i++)
        factors[i] = weights.matrix.factor(item.origin.column + first_row + thread_row() +
                                           i / 2 * 64 + i % 2 * 8);
    at.stage += turn;
    multiply_blocks(sums, at, weights.blocks - turn * STEP_BLOCKS,
                    first_row / PACKED_COLUMNS + (uint32)wave % 4);
    if constexpr (K_CONSUMERS > 1)
        add_up_turns(sums, at.shared, turn);
    UNROLL
    for (int i = 0; i < BANDS * SUMS; i++)
        sums.sums[i / SUMS][i % SUMS] *= factors[i / SUMS * 2 + i / 2 % 2];
    return turn == 0;
}
