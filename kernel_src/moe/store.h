/* The moe family's epilogue. The sums pass through shared memory in fp32, 16 rows of each wave at a
 * time. There a thread adds up the parts of k, finds each gate beside its up whatever the chip's
 * lane layout, and stores 16 bytes of its choice's row. */
#pragma once

#include "moe/shape.h"

template <typename SHAPE> struct tile_storer {
    static constexpr bool LINE_FACTORS = SCALED_SUMS || PACKED_WEIGHT || BIAS;
    static constexpr int THREAD_LINES = DIVIDE_UP(SHAPE::N, SHAPE::BLOCK);
    static constexpr int STAGED_ROWS = SHAPE::M_WAVES * mma::M,
                         PITCH = 4 * SHAPE::N + (mma::RUN == 2 ? 32 : 16);
    static constexpr int ROW_VECTORS = SHAPE::COLUMNS / MOE_VECTOR;

    /* After the list: a scale and a routing weight for each row, a scale and a bias for each line,
     * and then the sums. */
    static constexpr int ROWS_OFFSET = LIST_BYTES, LINES_OFFSET = ROWS_OFFSET + 8 * SHAPE::M;
    static constexpr int SUMS_OFFSET = LINES_OFFSET + 8 * SHAPE::N;
    static constexpr int END = SUMS_OFFSET + SHAPE::K_WAVES * STAGED_ROWS * PITCH;

    /* Each thread reads a few of those factors before the main loop, which hides their latency. */
    float row_scale = 1, routing_weight = 1;
    float line_scales[THREAD_LINES] = {}, biases[THREAD_LINES] = {};

    MEMBER tile_storer(const moe_product_arguments &job, const expert_tile &tile, uint32 list)
    {
        const moe_product &product = job.product;
        const int choice = thread_index() < SHAPE::M ? listed_choice(list, thread_index()) : -1;
        if (choice >= 0 && SCALED_SUMS)
            row_scale = read_float(product.input_scales, SHAPE::input_row(job.routing, choice));
        if (choice >= 0 && SHAPE::WEIGHTED)
            routing_weight = read_float(job.routing.weights, choice);
        UNROLL
        for (int i = 0; i < THREAD_LINES && LINE_FACTORS; i++) {
            const int line = i * SHAPE::BLOCK + thread_index();
            const int row =
                line < SHAPE::N ? SHAPE::row_of_line(product, tile.column_tile, line) : -1;
            if (row < 0)
                continue;
            line_scales[i] = SHAPE::weight_scale(product, tile.expert, row);
            biases[i] = SHAPE::bias(product, tile.expert, row);
        }
    }

    MEMBER void share_factors(uint32 list) const
    {
        if (thread_index() < SHAPE::M)
            shared_write<8>(list + ROWS_OFFSET + 8 * thread_index(),
                            {{float_bits(row_scale), float_bits(routing_weight)}});
        UNROLL
        for (int i = 0; i < THREAD_LINES && LINE_FACTORS; i++) {
            const int line = i * SHAPE::BLOCK + thread_index();
            if (line < SHAPE::N)
                shared_write<8>(list + LINES_OFFSET + 8 * line,
                                {{float_bits(line_scales[i]), float_bits(biases[i])}});
        }
    }

    DEVICE void stage(const mma::sums (&sums)[SHAPE::wave_sums::WIDTH], uint32 list,
                      wave_place place)
    {
        const int first_row = place.k_index * STAGED_ROWS + place.row / SHAPE::WAVE_M * mma::M;
        UNROLL
        for (int i = 0; i < SHAPE::wave_sums::WIDTH * mma::SUMS; i += mma::RUN) {
            const int j = i / mma::SUMS, at = i % mma::SUMS;
            packet<4 * mma::RUN> run;
            UNROLL
            for (int next = 0; next < mma::RUN; next++)
                run.word[next] = float_bits((float)sums[j][at + next]);
            shared_write(list + SUMS_OFFSET + (first_row + mma::sum_row(lane_index(), at)) * PITCH +
                             4 * (place.line + j * mma::N + mma::sum_column(lane_index(), at)),
                         run);
        }
    }

    /* The sums of a staged row in 8 lines, with their scales and biases. */
    DEVICE value_vector read_sums(uint32 list, int row, int line, float scale)
    {
        value_vector values;
        UNROLL
        for (int i = 0; i < 2 * SHAPE::K_WAVES; i++) {
            const packet<16> part = shared_read<16>(
                list + SUMS_OFFSET + (i / 2 * STAGED_ROWS + row) * PITCH + 4 * line + i % 2 * 16);
            UNROLL
            for (int word = 0, at = i % 2 * 4; word < 4; word++, at++)
                values.of[at] = i < 2 ? bits_float(part.word[word])
                                      : values.of[at] + bits_float(part.word[word]);
        }
        UNROLL
        for (int i = 0; i < MOE_VECTOR && LINE_FACTORS; i += 2) {
            const packet<16> pairs = shared_read<16>(list + LINES_OFFSET + 8 * (line + i));
            UNROLL
            for (int next = 0; next < 2; next++)
                values.of[i + next] =
                    multiply_add(values.of[i + next] * scale, bits_float(pairs.word[2 * next]),
                                 bits_float(pairs.word[2 * next + 1]));
        }
        return values;
    }

    /* Rows of the workspace are padded to whole vectors. */
    DEVICE void store_vector(const moe_product &product, const expert_tile &tile, uint32 list,
                             int part, uint32 index)
    {
        const int staged = index / ROW_VECTORS, within = index % ROW_VECTORS * MOE_VECTOR;
        const int row = staged / mma::M * SHAPE::WAVE_M + part * mma::M + staged % mma::M;
        const int choice = listed_choice(list, row),
                  column = tile.column_tile * SHAPE::COLUMNS + within;
        if (choice < 0 || column >= product.columns)
            return;
        const packet<8> factors = shared_read<8>(list + ROWS_OFFSET + 8 * row);
        const float scale = SCALED_SUMS ? bits_float(factors.word[0]) : 1;
        value_vector sums[SHAPE::HALVES], outputs;
        UNROLL
        for (int half = 0; half < SHAPE::HALVES; half++)
            sums[half] = read_sums(list, staged,
                                   SHAPE::IN_HALVES ? half * SHAPE::COLUMNS + within
                                                    : SHAPE::HALVES * within + half * MOE_VECTOR,
                                   scale);
        UNROLL
        for (int i = 0; i < MOE_VECTOR; i++) {
            constexpr int LAST = SHAPE::HALVES - 1;
            const int gate = SHAPE::IN_HALVES ? i : SHAPE::HALVES * i,
                      up = gate + (SHAPE::IN_HALVES ? MOE_VECTOR : LAST);
            outputs.of[i] = SHAPE::finish(sums[gate / MOE_VECTOR].of[gate % MOE_VECTOR],
                                          sums[up / MOE_VECTOR].of[up % MOE_VECTOR],
                                          bits_float(factors.word[1]));
        }
        global_write(product.output + (int64)choice * product.output_pitch + 2 * column,
                     outputs.narrowed());
    }

    MEMBER void store(const typename SHAPE::wave_sums &sums, const moe_product &product,
                      const expert_tile &tile, uint32 list, wave_place place) const
    {
        constexpr int VECTORS = STAGED_ROWS * ROW_VECTORS;
        NO_UNROLL
        for (int part = 0; part < SHAPE::wave_sums::HEIGHT; part++) {
            block_barrier<SHAPE::BLOCK>();
            if (part == 0)
                share_factors(list);
            UNROLL
            for (int i = 0; i < SHAPE::wave_sums::HEIGHT; i++)
                if (i == part)
                    stage(sums.sums[i], list, place);
            block_barrier<SHAPE::BLOCK>();
            UNROLL
            for (int first = 0; first < VECTORS; first += SHAPE::BLOCK)
                if (first + SHAPE::BLOCK <= VECTORS || first + thread_index() < VECTORS)
                    store_vector(product, tile, list, part, first + thread_index());
        }
    }
};
