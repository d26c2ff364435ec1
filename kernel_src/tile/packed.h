/* Packed weights as operand tiles, for MFMA, WMMA, mma.sync and wgmma.
 *
 * A wave copies whole blocks of a packed weight to shared memory, byte for byte. It then loads a
 * packed_tile, which is one block of each of some strips, and unpacks it slice by slice:
 *
 *     typedef packed_format<TYPE_BF16, TYPE_INT4, SCALE_GROUP128, false> format;
 *     packed_tile<format, 32> packed;
 *     load(packed, address, strip_bytes);
 *     for (int slice = 0; slice < packed.SLICES; slice++) {    // unrolled
 *         unpack(b, packed, slice);
 *         load(a, shared_a, 0, slice);
 *         multiply(sums, a, b);
 *     }
 *
 * k is in its natural order, so the other operand is loaded as usual. At the end, each column's
 * sums must be multiplied by its packed_matrix::factor(). */
#pragma once

#include "tile/dequantize.h"
#include "tile/registers.h"

/* One packed weight in device memory. */
template <typename FORMAT> struct packed_matrix {
    const char *start;
    int n, k;

    MEMBER int strips() const
    {
        return DIVIDE_UP((uint32)n, PACKED_COLUMNS);
    }

    /* In each strip. */
    MEMBER int blocks() const
    {
        return DIVIDE_UP((uint32)k, PACKED_DEPTH);
    }

    MEMBER const char *block(int strip, int index) const
    {
        return start + PACKED_HEADER_BYTES +
               ((int64)strip * blocks() + index) * FORMAT::BLOCK_BYTES;
    }

    /* What a column's sums must be multiplied by. A column past the end gets the last one's. */
    MEMBER float factor(int column) const
    {
        if (FORMAT::SCALE_KIND != SCALE_TENSOR && FORMAT::SCALE_KIND != SCALE_ROW)
            return FORMAT::SUM_FACTOR;
        const char *scale = block(strips(), 0) + 4 * (int64)MIN(column, n - 1);
        return FORMAT::SUM_FACTOR * bits_float(global_read<4>(scale).word[0]);
    }
};

/* Where one part of a lane's global_fragments lies in a block's values. */
template <typename FRAGMENTS> DEVICE uint32 packed_value_offset(int lane, int part)
{
    return 16 * (FRAGMENTS::chunk(lane, part) * PACKED_COLUMNS + FRAGMENTS::row(lane, part));
}

/* One block's scales and zero points for a lane's column and for the one 8 from it, side by side
 * for each group. */
template <typename FORMAT> struct lane_groups {
    static constexpr int SCALE_BYTES = FORMAT::SCALE_KIND == SCALE_MX ? 1 : 2;
    static constexpr int SCALES = 2 * FORMAT::BLOCK_GROUPS * SCALE_BYTES;
    static constexpr int ZEROS = 2 * FORMAT::BLOCK_GROUPS;

    packet<SCALES> scales;
    packet<ZEROS> zero_points;

    /* Where they lie in the block. */
    DEVICE uint32 scales_offset(uint32 column)
    {
        return FORMAT::VALUE_BYTES + (FORMAT::SCALE_KIND == SCALE_BLOCK ? 0 : column % 8 * SCALES);
    }

    DEVICE uint32 zeros_offset(uint32 column)
    {
        return FORMAT::ZEROS_OFFSET + column % 8 * ZEROS;
    }

    /* With mma.sync a lane has both columns. With the other instructions it has one. */
    static constexpr bool HAS_BOTH = matrix_instruction<FORMAT::ELEMENT, 16>::SUM_ROWS == 2;

    template <int BYTES> DEVICE uint32 in_halves(const uint32 *words, int group, uint32 side)
    {
        if (BYTES == 2)
            return HAS_BOTH ? words[group] : pick_bytes(words[group], 0, 0x1010 + 0x2222 * side);
        return pick_bytes(words[group / 2], 0,
                          0x4040 + group % 2 * 0x0202 + (HAS_BOTH ? 0x0100 : 0x0101 * side));
    }

    MEMBER weight_group group_of(int group, uint32 column) const
    {
        const uint32 side = column / 8;
        return {FORMAT::SCALE_KIND == SCALE_BLOCK ? scales.word[0]
                : FORMAT::SCALED_ALONG_K          ? in_halves<SCALE_BYTES>(scales.word, group, side)
                                                  : 0,
                FORMAT::ZEROS ? in_halves<1>(zero_points.word, group, side) : 0,
                HAS_BOTH ? (int)side : weight_group::EITHER_HALF};
    }
};

/* ROWS columns of the weight by PACKED_DEPTH, in a wave's registers. */
template <typename FORMAT, int ROWS, operand_role ROLE = OPERAND_B> struct packed_tile {
    typedef operand_tile<FORMAT::ELEMENT, ROWS, PACKED_DEPTH / FORMAT::FIELDS, ROLE> elements;
    typedef typename elements::instruction instruction;
    static constexpr int SLICES = FORMAT::FIELDS * elements::WIDTH;

    elements values;
    lane_groups<FORMAT> groups[elements::HEIGHT];

    /* The column of the strip that a word of the lane's fragment lies in. With mma.sync a lane has
     * two, which are also the rows of its first and third sum. */
    DEVICE uint32 column_of(int word)
    {
        return instruction::sum_row(lane_index(), ROLE == OPERAND_A ? word % 2 * 2 : word & 2);
    }
};

/* A wave loads the block at `address` in shared memory, and those of the next strips, which lie
 * `strip_bytes` apart. The values' reads have no bank conflicts, so there is no swizzle. */
template <typename FORMAT, int ROWS, operand_role ROLE>
DEVICE void load(packed_tile<FORMAT, ROWS, ROLE> &to, uint32 address, uint32 strip_bytes)
{
    typedef packed_tile<FORMAT, ROWS, ROLE> tile;
    typedef typename tile::instruction instruction;
    typedef lane_groups<FORMAT> groups;
    constexpr bool IS_A = ROLE == OPERAND_A;
    constexpr int CHUNK_BYTES = 16 * PACKED_COLUMNS, READS = instruction::READS;
    const uint32 lane = lane_index(), column = tile::column_of(0);
    UNROLL
    for (int strip = 0; strip < tile::elements::HEIGHT; strip++, address += strip_bytes) {
        if (FORMAT::SCALED_ALONG_K)
            to.groups[strip].scales =
                shared_read<groups::SCALES>(address + groups::scales_offset(column));
        if (FORMAT::ZEROS)
            to.groups[strip].zero_points =
                shared_read<groups::ZEROS>(address + groups::zeros_offset(column));
        UNROLL
        for (int i = 0; i < tile::elements::WIDTH * READS; i++) {
            const uint32 chunk = instruction::template read_chunk<IS_A>(lane, i % READS);
            const packet<16> part = instruction::read(
                address + chunk * CHUNK_BYTES + 16 * instruction::template read_row<IS_A>(lane) +
                i / READS * instruction::SLICE_BYTES / 16 * CHUNK_BYTES);
            UNROLL
            for (int word = 0; word < 4; word++)
                to.values.fragments[i / READS][strip].word[i % READS * 4 + word] = part.word[word];
        }
    }
}

/* Dequantizes as many slices as `to` holds, from `first_slice` on, which must be a constant. */
template <typename FORMAT, int ROWS, int COLUMNS, operand_role ROLE>
DEVICE void unpack(operand_tile<FORMAT::ELEMENT, ROWS, COLUMNS, ROLE> &to,
                   const packed_tile<FORMAT, ROWS, ROLE> &from, int first_slice)
{
    typedef packed_tile<FORMAT, ROWS, ROLE> tile;
    constexpr int WIDTH = tile::elements::WIDTH, HEIGHT = tile::elements::HEIGHT;
    UNROLL
    for (int i = 0; i < COLUMNS / SLICE_COLUMNS<FORMAT::ELEMENT> * HEIGHT; i++) {
        const int slice = first_slice + i / HEIGHT, strip = i % HEIGHT;
        UNROLL
        for (int word = 0; word < 4 * tile::instruction::READS; word++)
            to.fragments[i / HEIGHT][strip].word[word] = FORMAT::dequantize(
                from.values.fragments[slice % WIDTH][strip].word[word], slice / WIDTH,
                from.groups[strip].group_of(slice * FORMAT::BLOCK_GROUPS / tile::SLICES,
                                            tile::column_of(word)));
    }
}
