/* Turns two packed weights at a time into fp16 or bf16. packed/arguments.h has the layout.
 *
 * Each result is (value - zero point) * scale, rounded once: the bits that dequantizing the whole
 * weight first would give. No conversion instruction is used, so every chip takes every type. A
 * value's bits are masked into place in a 16-bit float, and one or two FMAs on pairs do the rest.
 *
 * For fp16, an integer goes into the mantissa of 1024, which is then subtracted. For bf16 it is
 * read as a subnormal number, q * 2^-133, so that with no zero points one FMA applies both the
 * offset and the scale. A small float keeps its exponent, and is too small by the difference of the
 * two biases. In bf16 the factors that correct these would overflow, so the weights stay 2^32 times
 * too small, and the sums must be multiplied by SUM_FACTOR. */
#pragma once

#include "packed/arguments.h"
#include "tile/element.h"

/* The scales and zero points of one group, as they are stored, for two columns: one in each half of
 * a word. One instruction then prepares the factors of both. A block scale is one fp32. */
struct weight_group {
    uint32 scale, zero_point;
    int half; /* that has the column in question, or EITHER_HALF if both have it */

    static constexpr int EITHER_HALF = -1;

    /* The column's half of a word, in both halves. */
    MEMBER uint32 own(uint32 pair) const
    {
        return half == EITHER_HALF ? pair : spread_half(pair, half);
    }
};

template <element_type TYPE, element_type WEIGHT, int SCALING, bool HAS_ZERO_POINTS>
struct packed_format {
    static constexpr element_type ELEMENT = TYPE;
    static constexpr int SCALE_KIND = SCALING;
    static constexpr bool ZEROS = HAS_ZERO_POINTS, HALF = TYPE == TYPE_FP16;
    static constexpr bool INTEGER = WEIGHT == TYPE_INT4 || WEIGHT == TYPE_INT8;
    static constexpr int BITS = WEIGHT == TYPE_INT4 || WEIGHT == TYPE_FP4 ? 4 : 8;
    static constexpr int FIELDS = 16 / BITS, BLOCK_GROUPS = packed_groups(SCALING);

    /* The parts of a block. */
    static constexpr int VALUE_BYTES = packed_value_bytes(BITS);
    static constexpr int ZEROS_OFFSET = VALUE_BYTES + packed_scale_bytes(SCALING);
    static constexpr int BLOCK_BYTES = ZEROS_OFFSET + packed_zero_bytes(SCALING, ZEROS);
    static constexpr bool SCALED_ALONG_K = ZEROS_OFFSET > VALUE_BYTES;

    static constexpr int SHRINK = HALF ? 0 : 32; /* the weights are 2^SHRINK times too small */
    static constexpr float SUM_FACTOR = 1ull << SHRINK;
    static constexpr int MANTISSA_BITS = HALF ? 10 : 7, EXPONENT_BIAS = HALF ? 15 : 127;
    static constexpr uint32 BOTH = 0x00010001, NEGATIVE = 0x8000 * BOTH;

    /* 2^exponent in both halves. */
    DEVICE uint32 power(int exponent)
    {
        return (uint32)((exponent + EXPONENT_BIAS) << MANTISSA_BITS) * BOTH;
    }

    /* The significant bits of a result, by which some chips round it faster. */
    static constexpr int EXACT = 8, PRODUCT = 16;

    template <int RESULT_BITS = EXACT> DEVICE uint32 times(uint32 a, uint32 b)
    {
        return multiply_add_pairs<TYPE, RESULT_BITS>(a, b, NEGATIVE);
    }

    DEVICE uint32 rounded(float value)
    {
        return HALF ? pack_fp16(value, value) : pack_bf16(value, value);
    }

    DEVICE uint32 integers(uint32 word, int field, weight_group group)
    {
        /* The upper nibble of a byte stays where it is, and counts 16 times. */
        const int shift = field * BITS % 8;
        const uint32 bytes = word >> field * BITS / 8 * 8,
                     mask = (((1 << BITS) - 1) << shift) * BOTH;
        const uint32 zero = ZEROS ? group.zero_point : packed_zero(BITS) * BOTH;
        uint32 exact;
        if constexpr (HALF) {
            const uint32 offset = NEGATIVE | power(10 - shift) | zero << shift;
            exact = multiply_add_pairs<TYPE>(mask_and_set(bytes, mask, power(10)), power(-shift),
                                             ZEROS ? group.own(offset) : offset);
        } else {
            const uint32 unit = power(133 - SHRINK - shift);
            const uint32 offset = ZEROS ? group.own(times(zero, NEGATIVE | power(133 - SHRINK)))
                                        : NEGATIVE | power(BITS - 1 - SHRINK);
            if (SCALED_ALONG_K && !ZEROS)
                return multiply_add_pairs<TYPE, PRODUCT>(bytes & mask,
                                                         group.own(times(group.scale, unit)),
                                                         group.own(times(group.scale, offset)));
            exact = multiply_add_pairs<TYPE, EXACT>(bytes & mask, unit, offset);
        }
        return SCALED_ALONG_K ? times<PRODUCT>(exact, group.own(group.scale)) : exact;
    }

    /* Moves the sign, exponent and mantissa of a small float to those of TYPE. */
    DEVICE uint32 widened(uint32 word, int field)
    {
        constexpr int LOWEST = MANTISSA_BITS - (WEIGHT == TYPE_FP8   ? 3
                                                : WEIGHT == TYPE_BF8 ? 2
                                                                     : 1);
        constexpr uint32 MAGNITUDE = (((1 << (BITS - 1)) - 1) << LOWEST) * BOTH;
        const int at = field * BITS;
        const uint32 magnitude = at > LOWEST ? word >> (at - LOWEST) : word << (LOWEST - at);
        return mask_and_set(magnitude, MAGNITUDE, word << (16 - BITS - at) & NEGATIVE);
    }

    /* The same where the bits are interleaved. The last field has those that the others left. */
    DEVICE uint32 gathered(uint32 word, int field)
    {
        constexpr uint32 ALL = (BITS == 4 ? 0x81C0 : 0x87F0) * BOTH;
        constexpr uint32 FROM_ABOVE = (BITS == 4 ? 0x0100 : 0x0700) * BOTH;
        if (field == FIELDS - 1)
            return mask_and_set(word << (BITS == 4 ? 2 : 4), ALL & ~FROM_ABOVE,
                                word >> (BITS == 4 ? 6 : 4) & FROM_ABOVE);
        return (field == 0 ? word : field == 1 ? word << 6 : word >> 4 | word << 28) & ALL;
    }

    DEVICE uint32 floats(uint32 word, int field, weight_group group)
    {
        constexpr int GAIN = EXPONENT_BIAS -
                             (WEIGHT == TYPE_FP8   ? 7
                              : WEIGHT == TYPE_BF8 ? 15
                                                   : 1) -
                             SHRINK;
        const uint32 value =
            packed_interleaves(TYPE, WEIGHT) ? gathered(word, field) : widened(word, field);
        if constexpr (SCALING == SCALE_BLOCK) {
            /* The scale is taken as the sum of two 16-bit numbers, so that it keeps its precision.
             */
            const float scale = bits_float(group.scale) * bits_float((127 + GAIN) << 23);
            const uint32 high = rounded(scale);
            const uint32 low = rounded(scale - (HALF ? unpack_fp16(high) : bits_float(high << 16)));
            return multiply_add_pairs<TYPE>(value, high, times<PRODUCT>(value, low));
        } else if constexpr (SCALING == SCALE_MX && HALF) {
            /* With all of fp4's gain in it, a scale of 4 would overflow. */
            constexpr int FIRST = BITS == 4 ? GAIN - 3 : 0;
            const float scale = bits_float(group.own(group.scale) << 23) * (1 << (GAIN - FIRST));
            return times(FIRST ? times(value, power(FIRST)) : value, rounded(scale));
        } else {
            return times(value, SCALING == SCALE_MX
                                    ? group.own(times(group.scale << MANTISSA_BITS, power(GAIN)))
                                    : power(GAIN));
        }
    }

    /* The weights in one field of a word's two elements. */
    DEVICE uint32 dequantize(uint32 word, int field, weight_group group)
    {
        if constexpr (INTEGER)
            return integers(word, field, group);
        else
            return floats(word, field, group);
    }
};
