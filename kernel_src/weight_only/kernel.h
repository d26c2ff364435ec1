/* The weight_only family: 16-bit activations by packed weights, for MFMA, WMMA and mma.sync.
 *
 * Each step brings a tile of A and the weights' bytes to shared memory (loads.h). A wave has all
 * the tile's rows and some of its columns, so no weight is dequantized twice in a block. With few
 * rows a tile is narrow and deep, and K_WAVES waves share out the blocks of each step. Their sums
 * are added in order at the end. A tile of fewer than 16 rows repeats them to fill the instruction.
 */
#pragma once

#include "packed/pack.h"
#include "product/passes.h"
#include "product/staging.h"
#include "weight_only/loads.h"

constexpr int WAVE_M = MAX(TILE_M, 16), WAVE_N = TILE_N / N_WAVES;
constexpr int SLICE_K = SLICE_COLUMNS<INPUT_TYPE>;

typedef accumulator_tile<INPUT_TYPE, WAVE_M, WAVE_N> wave_sums;
typedef wave_sums::instruction mma;
typedef operand_tile<INPUT_TYPE, WAVE_M, SLICE_K, OPERAND_A> row_operands;

struct wave_share {
    int wave, first_column, k_index;
};

DEVICE void load_rows(row_operands &to, uint32 stage, int block, int slice)
{
    const uint32 lane = lane_index(), row = mma::read_row<true>(lane) % TILE_M;
    UNROLL
    for (int i = 0; i < row_operands::HEIGHT * mma::READS; i++) {
        /* The swizzle repeats after 16 rows, and after a block. */
        const uint32 byte =
            slice * mma::SLICE_BYTES + 16 * mma::read_chunk<true>(lane, i % mma::READS);
        const packet<16> part =
            mma::read(stage + block * PACKED_DEPTH * INPUT_BYTES + shared_rows::offset(row, byte) +
                      i / mma::READS * 16 * STEP_BYTES);
        UNROLL
        for (int word = 0; word < 4; word++)
            to.fragments[0][i / mma::READS].word[i % mma::READS * 4 + word] = part.word[word];
    }
}

DEVICE void multiply_stage(wave_sums &sums, uint32 stage, wave_share share)
{
    UNROLL
    for (int turn = 0; turn < STEP_BLOCKS / K_WAVES; turn++) {
        const int block = turn * K_WAVES + share.k_index;
        packed_tile<weight_type, WAVE_N> packed;
        load(packed,
             stage + WEIGHTS_OFFSET + share.first_column / PACKED_COLUMNS * STRIP_STEP_BYTES +
                 block * weight_type::BLOCK_BYTES,
             STRIP_STEP_BYTES);
        UNROLL
        for (int slice = 0; slice < packed.SLICES; slice++) {
            row_operands a;
            operand_tile<INPUT_TYPE, WAVE_N, SLICE_K, OPERAND_B> b;
            load_rows(a, stage, block, slice);
            unpack(b, packed, slice);
            multiply(sums, a, b);
        }
    }
}

struct step_loads {
    stage_part<true> a;
    stage_part<false> b;
};

#if DIRECT_LOADS
/* A ring of buffers, with one barrier a step. */
DEVICE void multiply_steps(wave_sums &sums, const step_loads &loads, int steps, uint32 shared,
                           wave_share share)
{
    constexpr int LEAST_COPIES = stage_part<true>::FULL_ROUNDS + stage_part<false>::FULL_ROUNDS;
    const auto copy = [&](int step, int stage) __attribute__((always_inline))
    {
        loads.b.copy(shared + stage * STAGE_BYTES + WEIGHTS_OFFSET, step, share.wave);
        loads.a.copy(shared + stage * STAGE_BYTES, step, share.wave);
    };
    NO_UNROLL
    for (int step = 1 - STAGES, stage = 1, emptied = 0; step < steps; step++) {
        if (step >= 0) {
            if (step + STAGES - 2 < steps || ON_NVIDIA)
                wait_for_copies<STAGES - 2, LEAST_COPIES>();
            else
                wait_for_copies<0, LEAST_COPIES>();
            block_barrier();
        }
        if (step + STAGES - 1 < steps)
            copy(step + STAGES - 1, emptied);
        end_copy_group();
        schedule_fence();
        if (step >= 0)
            multiply_stage(sums, uniform(shared + stage * STAGE_BYTES), share);
        emptied = stage;
        stage = stage + 1 == STAGES ? 0 : stage + 1;
    }
}
#else
/* STAGES steps are in flight in registers, and pass through one buffer. */
DEVICE void multiply_steps(wave_sums &sums, const step_loads &loads, int steps, uint32 shared,
                           wave_share share)
{
    stage_part<true>::fetched a[STAGES];
    stage_part<false>::fetched b[STAGES];
    UNROLL
    for (int i = 0; i < STAGES; i++) {
        loads.b.fetch(b[i], i, share.wave);
        loads.a.fetch(a[i], i, share.wave);
        schedule_fence();
    }
    NO_UNROLL
    for (int first = 0; first < steps; first += STAGES) {
        UNROLL
        for (int i = 0; i < STAGES; i++) {
            block_barrier();
            loads.b.store(b[i], shared + WEIGHTS_OFFSET, share.wave);
            loads.a.store(a[i], shared, share.wave);
            schedule_fence();
            loads.b.fetch(b[i], first + i + STAGES, share.wave);
            loads.a.fetch(a[i], first + i + STAGES, share.wave);
            schedule_fence();
            block_barrier();
            if (first + i < steps)
                multiply_stage(sums, shared, share);
            pin(sums);
        }
    }
}
#endif

/* The sums leave through shared memory, 16 rows at a time. */
typedef staging_tile<MIN(TILE_M, 16), TILE_N> row_staging;

static_assert((DIRECT_LOADS ? STAGES : 1) * STAGE_BYTES <= SHARED_BYTES &&
                  K_WAVES * row_staging::BYTES <= SHARED_BYTES,
              "the host has counted too little shared memory");

/* The factors of the columns that a lane has sums in. They are read before the main loop. */
struct column_factors {
    float of[wave_sums::WIDTH][mma::SUMS];
};

DEVICE void stage_sums(const mma::sums (&sums)[wave_sums::WIDTH], const column_factors &factors,
                       uint32 address, int first_column)
{
    UNROLL
    for (int i = 0; i < wave_sums::WIDTH * mma::SUMS; i += mma::RUN) {
        const int j = i / mma::SUMS, at = i % mma::SUMS, row = mma::sum_row(lane_index(), at);
        float values[mma::RUN];
        UNROLL
        for (int next = 0; next < mma::RUN; next++)
            values[next] = sums[j][at + next] * factors.of[j][at + next];
        if (row < TILE_M)
            row_staging::write<mma::RUN, true>(
                address, row, first_column + j * mma::N + mma::sum_column(lane_index(), at),
                values);
    }
}

DEVICE void store_sums(const kernel_arguments &arguments, const work_item &item,
                       const wave_sums &sums, const column_factors &factors, uint32 shared,
                       wave_share share)
{
    NO_UNROLL
    for (int part = 0; part < wave_sums::HEIGHT; part++) {
        block_barrier();
        UNROLL
        for (int i = 0; i < wave_sums::HEIGHT; i++)
            if (i == part)
                stage_sums(sums.sums[i], factors, shared + share.k_index * row_staging::BYTES,
                           share.first_column);
        block_barrier();
        store_summed<row_staging, K_WAVES>(arguments, item, shared,
                                           {item.origin.row + 16 * part, item.origin.column});
    }
}

KERNEL(cktune_product, kernel_arguments, THREADS, BLOCKS_PER_UNIT)
{
    SHARED_MEMORY(shared, SHARED_BYTES);
    const uint32 wave = wave_index();
    const wave_share share = {(int)wave, (int)(wave % N_WAVES * WAVE_N),
                              K_WAVES > 1 ? (int)(wave / N_WAVES) : 0};
    work_iterator at = first_work(arguments.product.schedule, block_index());
    if (!WORK_IN_ARGUMENTS)
        await_inputs();
    work_item item;
    if (!next_work(arguments, at, item))
        return await_inputs();
    const item_weights weights(item);
    const step_loads loads = {{item, weights}, {item, weights}};
    if (WORK_IN_ARGUMENTS) {
        if (lane_index() == 0)
            prefetch_operands(item, arguments.product.schedule.prefetch, wave, N_WAVES * K_WAVES);
        await_inputs();
    }

    column_factors factors;
    UNROLL
    for (int i = 0; i < wave_sums::WIDTH * mma::SUMS; i++)
        factors.of[i / mma::SUMS][i % mma::SUMS] =
            weights.matrix.factor(item.origin.column + share.first_column + i / mma::SUMS * mma::N +
                                  mma::sum_column(lane_index(), i % mma::SUMS));
    wave_sums sums;
    zero(sums);
    multiply_steps(sums, loads, item.steps, shared, share);
    store_sums(arguments, item, sums, factors, shared, share);
    if (REDUCTION == REDUCTION_LAST_BLOCK)
        reduce_if_last(arguments, item, shared);
}
