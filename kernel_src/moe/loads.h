/* Brings one step of a product to shared memory: the rows that the tile's choices name, and lines
 * of the expert's weights. A line of packed weights is a strip of 16 rows, copied as it is.
 *
 * Each lane fills 16 bytes in each round, from an offset that it works out once. So gathering rows,
 * pairing gate with up, and aiter's shuffled order all cost nothing in the loop. */
#pragma once

#include "moe/shape.h"

/* LAYOUT gives the swizzle, the count of lines and the bytes of each in one step. In device memory
 * a line's 16-byte chunks lie SPREAD chunks apart, and are read UNIT bytes at a time. */
template <typename LAYOUT, int BLOCK, int UNIT, int SPREAD = 1> struct line_loader {
    static constexpr int WAVE_BYTES = 16 * WAVE_LANES, ROUND_BYTES = 16 * BLOCK;
    static constexpr int BYTES =
        DIVIDE_UP(LAYOUT::LINES * LAYOUT::LINE_BYTES, WAVE_BYTES) * WAVE_BYTES;
    static constexpr int ROUNDS = DIVIDE_UP(BYTES, ROUND_BYTES), FULL_ROUNDS = BYTES / ROUND_BYTES;
    static constexpr int NO_LINE = 0x7FFFFFFF;

    struct fetched {
        packet<16> chunks[ROUNDS];
    };

    const char *base;
    int length; /* of a line, in bytes */
    uint32 offsets[ROUNDS];
    int depths[ROUNDS]; /* of the lane's chunk in a step, or NO_LINE */

    /* `offset_of(line)` is negative for a line that does not exist. */
    template <typename FUNCTION>
    MEMBER void aim(const char *start, int line_bytes, FUNCTION offset_of)
    {
        base = start;
        length = line_bytes;
        UNROLL
        for (int round = 0; round < ROUNDS; round++) {
            const uint32 byte = round * ROUND_BYTES + 16 * thread_index(),
                         line = byte / LAYOUT::LINE_BYTES;
            const int depth = byte % LAYOUT::LINE_BYTES ^ 16 * LAYOUT::swizzle(line);
            const int offset = line < LAYOUT::LINES ? offset_of(line) : -1;
            offsets[round] = offset < 0 ? 0 : offset + depth * SPREAD;
            depths[round] = offset < 0 ? NO_LINE : depth;
        }
    }

    DEVICE bool has_round(int round, int wave)
    {
        return round < FULL_ROUNDS || round * ROUND_BYTES + wave * WAVE_BYTES < BYTES;
    }

    MEMBER const char *at_step(int step) const
    {
        return base + (int64)step * LAYOUT::LINE_BYTES * SPREAD;
    }

    MEMBER void fetch(fetched &to, int step) const
    {
        const int left = length - step * LAYOUT::LINE_BYTES;
        UNROLL
        for (int round = 0; round < ROUNDS; round++) {
            if constexpr (UNIT == 16) {
                to.chunks[round] =
                    buffer_load<16>(at_step(step), true, offsets[round], depths[round] < left);
            } else {
                to.chunks[round] = {};
                UNROLL
                for (int byte = 0; byte < 16; byte += UNIT)
                    to.chunks[round].word[byte / 4] |=
                        buffer_load<UNIT>(at_step(step), true, offsets[round] + byte,
                                          depths[round] < left - byte)
                            .word[0]
                        << byte % 4 * 8;
            }
        }
    }

    DEVICE void put(const fetched &from, uint32 address, int wave)
    {
        UNROLL
        for (int round = 0; round < ROUNDS; round++)
            if (has_round(round, wave))
                shared_write(address + round * ROUND_BYTES + 16 * thread_index(),
                             from.chunks[round]);
    }

#if DIRECT_LOADS
    MEMBER void copy(uint32 address, int step, int wave) const
    {
        const int left = length - step * LAYOUT::LINE_BYTES;
        UNROLL
        for (int round = 0; round < ROUNDS; round++)
            if (has_round(round, wave))
                buffer_copy(at_step(step), true, offsets[round], depths[round] < left,
                            address + round * ROUND_BYTES + wave * WAVE_BYTES);
    }
#endif
};

template <typename SHAPE> struct packed_strips {
    static constexpr int LINES = SHAPE::N / PACKED_COLUMNS,
                         LINE_BYTES = SHAPE::K_WAVES * packed_weights::BLOCK_BYTES;

    DEVICE uint32 swizzle(uint32)
    {
        return 0;
    }
};

template <typename SHAPE> struct tile_loader {
    typedef typename SHAPE::template shared_lines<OPERAND_TYPE, SHAPE::M> shared_rows;
    typedef typename conditional<
        PACKED_WEIGHT, packed_strips<SHAPE>,
        typename SHAPE::template shared_lines<WEIGHT_OPERAND_TYPE, SHAPE::N>>::type shared_weights;
    static constexpr int UNIT = ALIGNED ? 16 : ELEMENT_BYTES<OPERAND_TYPE>, SHUFFLED_ROWS = 16;
    typedef line_loader<shared_rows, SHAPE::BLOCK, UNIT> row_loader;
    typedef line_loader<shared_weights, SHAPE::BLOCK, PACKED_WEIGHT ? 16 : UNIT,
                        SHUFFLED ? SHUFFLED_ROWS : 1>
        weight_loader;
    static constexpr int WEIGHTS_OFFSET = row_loader::BYTES,
                         STAGE_BYTES = WEIGHTS_OFFSET + weight_loader::BYTES;

    row_loader rows;
    weight_loader weights;

    MEMBER tile_loader(const moe_product_arguments &job, const expert_tile &tile, uint32 list)
    {
        const moe_product &product = job.product;
        const int row_bytes = (uint32)product.depth * VALUE_BITS<OPERAND_TYPE> / 8;
        const int pitch =
            PACKED_WEIGHT
                ? DIVIDE_UP((uint32)product.depth, PACKED_DEPTH) * packed_weights::BLOCK_BYTES
                : (uint32)product.depth * VALUE_BITS<WEIGHT_OPERAND_TYPE> / 8;
        rows.aim(product.input, row_bytes, [&](int line) {
            const int choice = listed_choice(list, line);
            return choice < 0 ? -1 : SHAPE::input_row(job.routing, choice) * product.input_pitch;
        });
        weights.aim(product.weights + tile.expert * product.expert_bytes +
                        PACKED_WEIGHT * PACKED_HEADER_BYTES,
                    pitch, [&](int line) {
                        const int row =
                            SHAPE::row_of_line(product, tile.column_tile,
                                               PACKED_WEIGHT ? line * PACKED_COLUMNS : line);
                        const int within = SHUFFLED ? row % SHUFFLED_ROWS : 0;
                        return row < 0         ? -1
                               : PACKED_WEIGHT ? row / PACKED_COLUMNS * pitch
                                               : (row - within) * pitch + 16 * within;
                    });
    }
};
