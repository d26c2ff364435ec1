/* One step of a strip, which a wave loads straight into the registers of its matrix instructions.
 *
 * The weights are the first operand. Every row of the second is the one row of input, so each
 * column of the sums has the whole result. */
#pragma once

#include "moe/few_rows_input.h"

typedef matrix_instruction<OPERAND_TYPE, 16> mma;
typedef accumulator_tile<OPERAND_TYPE, STRIP_LINES, mma::N> strip_sums;
typedef operand_tile<OPERAND_TYPE, STRIP_LINES, SLICE_COLUMNS<OPERAND_TYPE>, OPERAND_A> strip_slice;
typedef operand_tile<OPERAND_TYPE, mma::N, SLICE_COLUMNS<OPERAND_TYPE>, OPERAND_B> row_slice;
typedef global_fragments<mma> lane_chunks;

constexpr int STEP_VALUES = PACKED_WEIGHT ? PACKED_DEPTH : 128 / ELEMENT_BYTES<OPERAND_TYPE>;
constexpr int STEP_BYTES = STEP_VALUES * ELEMENT_BYTES<OPERAND_TYPE>; /* of the input */
constexpr int LOAD_BYTES = lane_chunks::SLICES * mma::SLICE_BYTES;    /* of each line */
constexpr int STEP_LOADS = STEP_BYTES / LOAD_BYTES, STEP_SLICES = STEP_BYTES / mma::SLICE_BYTES;

/* The input of one step. */
struct row_step {
    lane_chunks chunks[STEP_LOADS];
    float scale = 1;

    MEMBER row_step(uint32 row, int step)
    {
        const uint32 address = row + 2 * step * STEP_VALUES;
        UNROLL
        for (int i = 0; i < STEP_LOADS * lane_chunks::PARTS; i++) {
            const int load = i / lane_chunks::PARTS, part = i % lane_chunks::PARTS;
            const bool same = part > 0 && lane_chunks::chunk(0, part) == lane_chunks::chunk(0, 0);
            chunks[load].part[part] =
                same ? chunks[load].part[0]
                     : shared_read<16>(address + load * LOAD_BYTES +
                                       16 * lane_chunks::chunk(lane_index(), part));
        }
        if (SCALE == SCALE_BLOCK)
            scale = bits_float(shared_read<4>(address + SEGMENT_SCALE_OFFSET).word[0]);
    }

    MEMBER row_slice slice(int index) const
    {
        return {
            {{chunks[index / lane_chunks::SLICES].fragment<false>(index % lane_chunks::SLICES)}}};
    }
};

/* Hopper's mma.sync turns fp8 into fp16 first. Doing that here saves the additions around it. */
DEVICE void multiply_slice(strip_sums &sums, const strip_slice &weights, const row_slice &row)
{
#if WIDENS_FP8
    UNROLL
    for (int half = 0; half < 2; half++) {
        packet<16> a, b;
        UNROLL
        for (int i = 0; i < 4; i++) {
            a.word[i] = widen_fp8(weights.fragments[0][0].word[i], half);
            b.word[i] = widen_fp8(row.fragments[0][0].word[i], half);
        }
        matrix_instruction<TYPE_FP16, 16>::multiply(sums.sums[0][0], a, b);
    }
#else
    multiply(sums, weights, row);
#endif
}

struct plain_strip {
    struct step {
        lane_chunks chunks[STEP_LOADS];
        float scale;

        MEMBER void add_products(strip_sums &sums, const row_step &row) const
        {
            strip_sums block_sums = {};
            UNROLL
            for (int i = 0; i < STEP_SLICES; i++)
                multiply_slice(SCALE == SCALE_BLOCK ? block_sums : sums,
                               strip_slice{{{chunks[i / lane_chunks::SLICES].fragment<true>(
                                   i % lane_chunks::SLICES)}}},
                               row.slice(i));
            UNROLL
            for (int i = 0; i < mma::SUMS && SCALE == SCALE_BLOCK; i++)
                sums.sums[0][0][i] =
                    multiply_add(block_sums.sums[0][0][i], scale * row.scale, sums.sums[0][0][i]);
        }
    };

    const char *weights, *scales;
    uint32 offsets[lane_chunks::PARTS];
    int bytes_left; /* in a line, from the lane's first chunk on */

    template <typename TILE>
    MEMBER void aim(const moe_product &product, const TILE &tile, int expert, int first_line)
    {
        const int pitch = product.depth * ELEMENT_BYTES<OPERAND_TYPE>, lane = lane_index();
        weights = computed_once(product.weights + expert * product.expert_bytes);
        bytes_left = pitch - 16 * lane_chunks::chunk(lane, 0);
        if (SCALE == SCALE_BLOCK)
            scales = computed_once(
                product.scales + 4 * TILE::first_block_scale(
                                         product, expert, tile.weight_row_of(product, first_line)));
        UNROLL
        for (int part = 0; part < lane_chunks::PARTS; part++) {
            const int row = tile.weight_row_of(product, first_line + lane_chunks::row(lane, part));
            offsets[part] = computed_once(row * pitch + 16u * lane_chunks::chunk(lane, part));
        }
    }

    MEMBER void fetch(step &to, int index, bool exists) const
    {
        UNROLL
        for (int i = 0; i < STEP_LOADS * lane_chunks::PARTS; i++) {
            const int load = i / lane_chunks::PARTS, part = i % lane_chunks::PARTS;
            const int byte =
                index * STEP_BYTES + load * LOAD_BYTES + 16 * lane_chunks::chunk(0, part);
            to.chunks[load].part[part] =
                buffer_load<16>(weights + load * LOAD_BYTES, exists,
                                offsets[part] + index * STEP_BYTES, byte < bytes_left);
        }
        if (SCALE == SCALE_BLOCK)
            to.scale = bits_float(buffer_load<4>(scales, exists, 4 * index, true).word[0]);
    }
};

/* A load reorders k only within 32 values, which share their scale. */
template <typename FORMAT> struct packed_strip {
    typedef packed_tile<FORMAT, STRIP_LINES, OPERAND_A> block;
    typedef lane_groups<FORMAT> groups;
    static constexpr int LOADS = STEP_LOADS / FORMAT::FIELDS;

    struct step {
        lane_chunks chunks[LOADS];
        groups factors;

        MEMBER void add_products(strip_sums &sums, const row_step &row) const
        {
            block packed;
            packed.groups[0] = factors;
            UNROLL
            for (int i = 0; i < LOADS * lane_chunks::SLICES; i++)
                packed.values.fragments[i][0] =
                    chunks[i / lane_chunks::SLICES].template fragment<true>(i %
                                                                            lane_chunks::SLICES);
            UNROLL
            for (int i = 0; i < STEP_SLICES; i++) {
                strip_slice weights;
                unpack(weights, packed, i);
                multiply(sums, weights, row.slice(i));
            }
        }
    };

    const char *blocks;

    template <typename TILE>
    MEMBER void aim(const moe_product &product, const TILE &tile, int expert, int first_line)
    {
        const uint32 strip = (uint32)tile.weight_row_of(product, first_line) / STRIP_LINES;
        blocks = computed_once(TILE::packed(product, expert).block(strip, 0));
    }

    MEMBER void fetch(step &to, int index, bool exists) const
    {
        const uint32 first = index * FORMAT::BLOCK_BYTES, column = block::column_of(0);
        UNROLL
        for (int i = 0; i < LOADS * lane_chunks::PARTS; i++) {
            const int load = i / lane_chunks::PARTS, part = i % lane_chunks::PARTS;
            to.chunks[load].part[part] = buffer_load<16>(
                blocks + load * LOAD_BYTES * STRIP_LINES +
                    packed_value_offset<lane_chunks>(0, part),
                exists, first + packed_value_offset<lane_chunks>(lane_index(), 0), true);
        }
        if (FORMAT::SCALED_ALONG_K)
            to.factors.scales = buffer_load<groups::SCALES>(
                blocks, exists, first + groups::scales_offset(column), true);
        if (FORMAT::ZEROS)
            to.factors.zero_points = buffer_load<groups::ZEROS>(
                blocks, exists, first + groups::zeros_offset(column), true);
    }
};

typedef conditional<PACKED_WEIGHT, packed_strip<packed_weights>, plain_strip>::type weight_strip;
