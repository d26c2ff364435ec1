/* The weight_only family with loads=fragments, for few rows.
 *
 * No two waves need the same weights, so each loads them straight into the registers of its
 * operands, and does the same with A. The loop has no shared memory and no barrier. A step is one
 * block of each of a wave's strips, and K_WAVES waves take the steps in turn. They add up their
 * sums at the end, in order. The weights are the instruction's first operand, so that on NVIDIA 8
 * rows take one mma.sync and not two. */
#pragma once

#include "packed/pack.h"
#include "product/passes.h"
#include "product/staging.h"
#include "weight_only/weights.h"

constexpr int WAVE_STRIPS = TILE_STRIPS / N_WAVES;

/* Its rows are the weight's columns, and its columns the rows of A. */
typedef accumulator_tile<INPUT_TYPE, WAVE_STRIPS * PACKED_COLUMNS, DIVIDE_UP(TILE_M, 16) * 16>
    wave_sums;
typedef wave_sums::instruction mma;
typedef global_fragments<mma> fetch;
typedef lane_groups<weight_type> groups;

/* A fetch is this many 16-bit elements of 16 rows or columns. They lie in one group of scales. */
constexpr int FETCH_ELEMENTS = fetch::SLICES * SLICE_COLUMNS<INPUT_TYPE>;
constexpr int ROW_FETCHES = PACKED_DEPTH / FETCH_ELEMENTS;
constexpr int WEIGHT_FETCHES = ROW_FETCHES / weight_type::FIELDS;
static_assert(FETCH_ELEMENTS <= 32 && TILE_K == PACKED_DEPTH, "a step is one block");

/* Where a lane's loads of one kind start. NVIDIA's loads take a pointer for each lane, and AMD's a
 * pointer for the wave and an offset for each lane. */
struct lane_source {
    const char *base;
    uint32 offset;

    MEMBER lane_source(const char *wave_base, uint32 lane_offset)
        : base(ON_NVIDIA ? computed_once(wave_base + lane_offset) : wave_base),
          offset(ON_NVIDIA ? 0 : lane_offset)
    {
    }

    /* `further` is the same in all lanes, and `constant` is known to the compiler. */
    template <int BYTES>
    MEMBER packet<BYTES> load(uint32 further, int constant, bool live, bool valid = true) const
    {
        return buffer_load<BYTES>(base + further, live, offset + constant, valid);
    }
};

/* Where a wave's operands lie. Strips past the end repeat the last, and their sums are dropped. */
struct wave_operands {
    const lane_source values, scales, zero_points, a;
    const uint32 row_bytes;
    const int rows, depth; /* that are left, from the lane's first row and its first k */
    const int steps, whole_steps;
    uint32 strip_offsets[WAVE_STRIPS];

    MEMBER wave_operands(const work_item &item, const item_weights &weights, int first_strip,
                         int row, int k)
        : values(weights.at(0, 0), packed_value_offset<fetch>(lane_index(), 0)),
          scales(weights.at(0, 0), groups::scales_offset(row)),
          zero_points(weights.at(0, 0), groups::zeros_offset(row)),
          a(item.gemm.a +
                (item.origin.row * item.gemm.lda + item.first_step * TILE_K) * INPUT_BYTES,
            (row * (uint32)item.gemm.lda + k) * INPUT_BYTES),
          row_bytes(item.gemm.lda * INPUT_BYTES),
          rows(MIN(item.gemm.m - item.origin.row, TILE_M) - row),
          depth(item.gemm.k - item.first_step * TILE_K - k), steps(item.steps),
          whole_steps((uint32)item.gemm.k / TILE_K - item.first_step)
    {
        UNROLL
        for (int i = 0; i < WAVE_STRIPS; i++)
            strip_offsets[i] = MIN(first_strip + i, weights.strips - 1) * weights.matrix.blocks() *
                               weight_type::BLOCK_BYTES;
    }
};

struct strip_block {
    fetch values[WEIGHT_FETCHES];
    groups factors;

    MEMBER void load(const wave_operands &from, uint32 block_offset, bool live)
    {
        constexpr int FETCH_BYTES = weight_type::VALUE_BYTES / WEIGHT_FETCHES;
        if (weight_type::SCALED_ALONG_K)
            factors.scales = from.scales.load<groups::SCALES>(block_offset, 0, live);
        if (weight_type::ZEROS)
            factors.zero_points = from.zero_points.load<groups::ZEROS>(block_offset, 0, live);
        UNROLL
        for (int i = 0; i < WEIGHT_FETCHES * fetch::PARTS; i++) {
            const int index = i / fetch::PARTS, part = i % fetch::PARTS;
            values[index].part[part] = from.values.load<16>(
                block_offset, index * FETCH_BYTES + packed_value_offset<fetch>(0, part), live);
        }
    }

    /* The weights that go with fetch `index` of A. */
    MEMBER fetch dequantized(int index) const
    {
        fetch result;
        UNROLL
        for (int i = 0; i < 4 * fetch::PARTS; i++)
            result.part[i / 4].word[i % 4] = weight_type::dequantize(
                values[index % WEIGHT_FETCHES].part[i / 4].word[i % 4], index / WEIGHT_FETCHES,
                factors.group_of(index * weight_type::BLOCK_GROUPS / ROW_FETCHES,
                                 fetch::row(lane_index(), i / 4)));
        return result;
    }
};

struct fragment_stage {
    strip_block weights[WAVE_STRIPS];
    fetch rows[ROW_FETCHES][wave_sums::WIDTH];

    /* What lies past the end of A is not read, and is zero. In a WHOLE step only rows can lie past
     * the end, and their registers are simply left as they are. */
    template <bool WHOLE> MEMBER void load_rows(const wave_operands &from, int step, bool live)
    {
        UNROLL
        for (int i = 0; i < wave_sums::WIDTH * fetch::PARTS; i++) {
            const int down = i / fetch::PARTS, part = i % fetch::PARTS;
            const int row = 16 * down + fetch::row(0, part);
            const bool inside = row < TILE_M && row < from.rows;
            if (WHOLE && !inside)
                continue;
            UNROLL
            for (int index = 0; index < ROW_FETCHES; index++) {
                const int k = index * FETCH_ELEMENTS + 8 * fetch::chunk(0, part);
                rows[index][down].part[part] =
                    from.a.load<16>(row * from.row_bytes + step * STEP_BYTES, k * INPUT_BYTES, live,
                                    WHOLE || inside & (k < from.depth - step * TILE_K));
            }
        }
    }

    /* AMD's loads are switched off with no branch, so that the compiler can count them. */
    MEMBER void load(const wave_operands &from, int step)
    {
        if (ON_NVIDIA && step >= from.steps)
            return;
        const bool live = ON_NVIDIA || step < from.steps;
        UNROLL
        for (int i = 0; i < WAVE_STRIPS; i++)
            weights[i].load(from, from.strip_offsets[i] + step * weight_type::BLOCK_BYTES, live);
        if (ON_NVIDIA && !UNLIKELY(step >= from.whole_steps))
            load_rows<true>(from, step, live);
        else
            load_rows<false>(from, step, live);
        schedule_fence();
    }

    MEMBER void multiply(wave_sums &sums) const
    {
        UNROLL
        for (int i = 0; i < ROW_FETCHES * WAVE_STRIPS; i++) {
            const int index = i / WAVE_STRIPS, strip = i % WAVE_STRIPS;
            const fetch columns = weights[strip].dequantized(index);
            UNROLL
            for (int j = 0; j < fetch::SLICES * wave_sums::WIDTH; j++) {
                const int slice = j / wave_sums::WIDTH, down = j % wave_sums::WIDTH;
                mma::multiply(sums.sums[strip][down], columns.fragment<true>(slice),
                              rows[index][down].fragment<false>(slice));
            }
        }
    }
};

DEVICE void multiply_steps(wave_sums &sums, const wave_operands &from, int first_step)
{
    fragment_stage ring[STAGES] = {};
    UNROLL
    for (int i = 0; i < STAGES; i++)
        ring[i].load(from, first_step + i * K_WAVES);
    NO_UNROLL
    for (int first = first_step; first < from.steps; first += STAGES * K_WAVES) {
        UNROLL
        for (int i = 0; i < STAGES; i++) {
            if (first + i * K_WAVES < from.steps)
                ring[i].multiply(sums);
            pin(sums);
            schedule_fence();
            ring[i].load(from, first + (STAGES + i) * K_WAVES);
        }
    }
}

typedef staging_tile<TILE_M, TILE_N> wave_staging;
static_assert(K_WAVES * wave_staging::BYTES <= SHARED_BYTES,
              "the host has counted too little shared memory");

/* The factors of the columns that a lane has sums in. They are read before the main loop. */
struct strip_factors {
    float of[WAVE_STRIPS][mma::SUM_ROWS];

    MEMBER strip_factors(const item_weights &weights, int first_column)
    {
        UNROLL
        for (int i = 0; i < WAVE_STRIPS * mma::SUM_ROWS; i++)
            of[i / mma::SUM_ROWS][i % mma::SUM_ROWS] =
                weights.matrix.factor(first_column + i / mma::SUM_ROWS * PACKED_COLUMNS +
                                      mma::sum_row(lane_index(), i % mma::SUM_ROWS * 2));
    }
};

DEVICE void stage_sums(const wave_sums &sums, const strip_factors &factors, uint32 address,
                       int first_column)
{
    UNROLL
    for (int i = 0; i < WAVE_STRIPS * wave_sums::WIDTH * mma::SUMS; i++) {
        const int strip = i / mma::SUMS / wave_sums::WIDTH, down = i / mma::SUMS % wave_sums::WIDTH;
        const int at = i % mma::SUMS, row = 16 * down + mma::sum_column(lane_index(), at);
        const int column = first_column + strip * PACKED_COLUMNS + mma::sum_row(lane_index(), at);
        const float sum = sums.sums[strip][down][at] * factors.of[strip][at / 2 % mma::SUM_ROWS];
        if (row < TILE_M)
            wave_staging::write<1, true>(address, row, column, &sum);
    }
}

KERNEL(cktune_product, kernel_arguments, THREADS, BLOCKS_PER_UNIT)
{
    SHARED_MEMORY(shared, SHARED_BYTES);
    const uint32 wave = wave_index();
    const int first_strip = wave % N_WAVES * WAVE_STRIPS, k_index = wave / N_WAVES;
    work_iterator at = first_work(arguments.product.schedule, block_index());
    if (!WORK_IN_ARGUMENTS)
        await_inputs();
    work_item item;
    if (!next_work(arguments, at, item))
        return await_inputs();
    const item_weights weights(item);
    const wave_operands operands(item, weights, first_strip, fetch::row(lane_index(), 0),
                                 8 * fetch::chunk(lane_index(), 0));
    if (WORK_IN_ARGUMENTS) {
        if (lane_index() == 0)
            prefetch_operands(item, arguments.product.schedule.prefetch, wave, N_WAVES * K_WAVES);
        await_inputs();
    }

    const strip_factors factors(weights, item.origin.column + first_strip * PACKED_COLUMNS);
    wave_sums sums;
    zero(sums);
    multiply_steps(sums, operands, k_index);
    stage_sums(sums, factors, shared + k_index * wave_staging::BYTES, first_strip * PACKED_COLUMNS);
    block_barrier();
    store_summed<wave_staging, K_WAVES>(arguments, item, shared, item.origin);
    if (REDUCTION == REDUCTION_LAST_BLOCK)
        reduce_if_last(arguments, item, shared);
}
