/* A wave's share of the tile: its operands, its sums, and the scales that vary along k. */
#pragma once

#include "epilogue.h"
#include "portable/tile.h"
#include "work.h"

constexpr int WAVE_M = TILE_M / WAVES_M, WAVE_N = TILE_N / WAVES_N;
constexpr int REPEATS_M = WAVE_M / mma::M, REPEATS_N = WAVE_N / mma::N;

constexpr int SLICE_MULTIPLIES = REPEATS_M * REPEATS_N * mma::INSTRUCTIONS;
constexpr int SLICE_READS = (REPEATS_M * (tile<true>::READ_TRANSPOSED ? 2 : 1) +
                             REPEATS_N * (tile<false>::READ_TRANSPOSED ? 2 : 1)) *
                            mma::READS;

struct wave_sums {
    mma::sums of[REPEATS_M][REPEATS_N];
};

/* One slice of k. */
struct operands {
    mma::fragment a[REPEATS_M], b[REPEATS_N];
};

DEVICE corner wave_corner(int wave)
{
    return {(int)((uint32)wave / WAVES_N * WAVE_M), (int)((uint32)wave % WAVES_N * WAVE_N)};
}

DEVICE void read_operands(operands &to, uint32 stage, corner wave, int slice)
{
    UNROLL
    for (int j = 0; j < REPEATS_N; j++)
        to.b[j] = tile<false>::read(stage + tile<true>::BYTES, wave.column, j * mma::N, slice);
    UNROLL
    for (int i = 0; i < REPEATS_M; i++)
        to.a[i] = tile<true>::read(stage, wave.row, i * mma::M, slice);
}

/* A lane's scales for one step. With block scales a step is one block deep, and a lane has sums in
 * two rows at most. With mx scales it passes one for each operand's fragment. */
struct step_scales {
    float row[REPEATS_M][2], column[REPEATS_N];
    int a[SLICES][REPEATS_M], b[SLICES][REPEATS_N];
};

/* Steps and rows past the end take the last scale, which only multiplies zeros or spare sums. */
template <typename MMA = mma>
DEVICE void read_scales(const work &item, corner wave, int step, step_scales &to)
{
    const member &of = item.of;
    const int lane = lane_index(), first_k = (item.first_step + step) * TILE_K;
    const int row = item.place.row + wave.row, column = item.place.column + wave.column;
    if constexpr (SCALE == SCALE_BLOCK) {
        const int64 blocks = DIVIDE_UP(of.k, 128), block = MIN(first_k / 128, blocks - 1);
        UNROLL
        for (int i = 0; i < 2 * REPEATS_M; i++) {
            const int at = row + i / 2 * MMA::M + MMA::sum_row(lane, i % 2 * 2);
            to.row[i / 2][i % 2] = read_scale(of.scale_a, MIN(at, of.m - 1) * blocks + block);
        }
        UNROLL
        for (int j = 0; j < REPEATS_N; j++) {
            const int at = column + (128 % WAVE_N == 0 ? 0 : j * MMA::N);
            to.column[j] = read_scale(of.scale_b, MIN(at, of.n - 1) / 128 * blocks + block);
        }
    } else if constexpr (SCALE == SCALE_MX) {
        constexpr int BLOCK_BYTES = INPUT_TYPE == TYPE_FP4 ? 16 : 32;
        const int64 blocks = DIVIDE_UP(of.k, BLOCK_BYTES);
        UNROLL
        for (int slice = 0; slice < SLICES; slice++) {
            const int64 block =
                MIN((first_k + slice * MMA::SLICE_BYTES) / BLOCK_BYTES + MMA::scale_block(lane),
                    blocks - 1);
            UNROLL
            for (int i = 0; i < REPEATS_M; i++) {
                const int at = MIN(row + i * MMA::M + lane % MMA::M, of.m - 1);
                to.a[slice][i] = global_read<1>(of.scale_a + at * blocks + block).word[0];
            }
            UNROLL
            for (int j = 0; j < REPEATS_N; j++) {
                const int at = MIN(column + j * MMA::N + lane % MMA::N, of.n - 1);
                to.b[slice][j] = global_read<1>(of.scale_b + at * blocks + block).word[0];
            }
        }
    }
}

template <typename MMA>
DEVICE void multiply_fragments(wave_sums &sums, const operands &from, const step_scales &scales,
                               int slice)
{
    UNROLL
    for (int i = 0; i < REPEATS_M; i++) {
        UNROLL
        for (int j = 0; j < REPEATS_N; j++) {
            if constexpr (SCALE == SCALE_MX) {
                MMA::multiply_scaled(sums.of[i][j], from.a[i], from.b[j], scales.a[slice][i],
                                     scales.b[slice][j]);
            } else if constexpr (SCALE == SCALE_BLOCK) {
                mma::sums part = {};
                MMA::multiply(part, from.a[i], from.b[j]);
                UNROLL
                for (int at = 0; at < MMA::SUMS; at++) {
                    const float scale = scales.row[i][MMA::sum_row(0, at) != 0] * scales.column[j];
                    sums.of[i][j][at] = multiply_add(part[at], scale, sums.of[i][j][at]);
                }
            } else {
                MMA::multiply(sums.of[i][j], from.a[i], from.b[j]);
            }
        }
    }
}

template <typename MMA = mma>
DEVICE void multiply_operands(wave_sums &sums, const operands &from, const step_scales &scales,
                              int slice)
{
    if constexpr (MMA::LANE_ROWS > 1)
        MMA::multiply_all(sums.of, from.a, from.b);
    else
        multiply_fragments<MMA>(sums, from, scales, slice);
}
