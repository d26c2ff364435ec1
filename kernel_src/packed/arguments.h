/* The layout of a packed weight, version 1. It is a stored format: see docs/quantized.md.
 *
 * A weight of n columns and depth k is a header, then a strip for each 16 columns, and then, with
 * tensor or row scales, an fp32 factor for each column. A strip is a block for each 128 values of
 * k, and a block holds its values, its scales and its zero points, so that a kernel reads one
 * stream of bytes for each strip.
 *
 * The values are laid out as a matrix of 16-bit elements would be, in chunks of 16 bytes:
 * [chunk][column][8 elements]. Element j of a column holds 4 weights of 4 bits, those at depths j,
 * j + 32, j + 64 and j + 96 from its lowest bits up; or 2 of 8 bits, at j and j + 64. Each chip can
 * therefore load them as it loads any 16-bit operand, and one field of every element is then an
 * operand again, with no exchange between lanes. Integers are unsigned: see packed_zero().
 *
 * Under bf16, the bits of the fp4 or fp8 weights in an element are interleaved, so that a shift and
 * a mask make a bf16 of each. These are the bits of the element that hold each field's, from the
 * lowest to the sign:
 *
 *     fp4   6 7 8 15,   0 1 2 9,   10 11 12 3*,   4 5 14 13     (* of the word's other element)
 *     fp8   4 5 6 7 8 9 10 15,   0 1 2 3 12 13 14 11
 *
 * Scales and zero points are in the order [column % 8][group][column / 8]. A group's scale has the
 * activations' type, an mx scale is an e8m0 byte, and a zero point is a byte. A block scale is one
 * fp32 for the whole block. What lies past n or k is finite. */
#pragma once

#define PACKED_HEADER_BYTES 256
#define PACKED_COLUMNS 16
#define PACKED_DEPTH 128

/* The parts of a block, for a `scale` of enum scale. Each is whole sectors of 32 bytes. */
#define packed_groups(scale) \
    ((scale) == SCALE_GROUP32 || (scale) == SCALE_MX ? 4 : (scale) == SCALE_GROUP64 ? 2 : 1)
#define packed_value_bytes(bits) (PACKED_COLUMNS * PACKED_DEPTH / 8 * (bits))
#define packed_scale_bytes(scale) \
    ((scale) <= SCALE_ROW ? 0 : (scale) == SCALE_MX ? 64 : 32 * packed_groups(scale))
#define packed_zero_bytes(scale, zero_points) \
    (!(zero_points) ? 0 : packed_groups(scale) == 4 ? 64 : 32)

/* The code that stands for 0 in an integer weight that has no zero points. */
#define packed_zero(bits) (1 << ((bits)-1))

/* Whether the weights' bits are interleaved, for two values of enum element_type. */
#define packed_interleaves(type, weight_type) \
    ((type) == TYPE_BF16 && ((weight_type) == TYPE_FP4 || (weight_type) == TYPE_FP8))

/* Where the parts of one packed weight lie. */
struct packed_layout {
    int type, weight_type; /* enum element_type */
    int scale, zero_points;
    int bits, groups; /* of a value, and in a block */
    int value_bytes, scale_bytes, block_bytes;
    int unused;
    long long n, k;
    long long strips, blocks; /* the second in each strip */
    long long factors_offset, bytes;
};
