/* Quantizes x or the intermediate at run time.
 *
 * A few lanes share each segment: a row, or 128 or 32 values of it. They find its largest magnitude
 * m, and then round each value times LARGEST / m to nearest even. An mx scale is m / LARGEST
 * rounded up to a power of two. Every chip gives the same bits. */
#pragma once

#include "moe/layer.h"

constexpr bool MX_SEGMENTS = SCALE == SCALE_MX || WEIGHT_SCALE == SCALE_MX;
constexpr int CODE_BITS = QUANTIZE == TYPE_FP4 ? 4 : 8;
constexpr float LARGEST = QUANTIZE == TYPE_FP4    ? 6
                          : QUANTIZE == TYPE_INT8 ? 127
                          : QUANTIZE == TYPE_FP8  ? 448
                                                  : 224;
constexpr float LEAST_MAGNITUDE = 1e-10f;

struct rounded_value {
    uint32 code;
    float value;
};

/* Adding a power of two whose last place is the type's own rounds the value, and leaves the count
 * of those places in the lowest bits of the sum. */
DEVICE rounded_value round_to_type(float value)
{
    constexpr int MANTISSA_BITS = QUANTIZE == TYPE_FP4 ? 1 : 3;
    constexpr uint32 LEAST_EXPONENT = QUANTIZE == TYPE_FP4 ? 127 : QUANTIZE == TYPE_FP8 ? 121 : 120;
    const uint32 magnitude = float_bits(value) & 0x7FFFFFFF, negative = float_bits(value) >> 31;
    const uint32 exponent = MAX(magnitude >> 23, LEAST_EXPONENT);
    const float offset =
        QUANTIZE == TYPE_INT8 ? 0x1p23f : bits_float((exponent + 23 - MANTISSA_BITS) << 23);
    const float sum = bits_float(magnitude) + offset;
    const uint32 places = float_bits(sum) & 0xFF;
    uint32 code = places + ((exponent - LEAST_EXPONENT) << MANTISSA_BITS);
    if (QUANTIZE == TYPE_INT8)
        code = negative ? -places : places;
    else if (QUANTIZE != TYPE_FP8_FNUZ || code) /* there a negative zero is NaN */
        code |= negative << (CODE_BITS - 1);
    return {code & (1 << CODE_BITS) - 1, bits_float(float_bits(sum - offset) | negative << 31)};
}

/* Zero from `end` on. */
DEVICE packet<16> read_values(const char *row, int first, int end)
{
    packet<16> bits = {};
    if (ALIGNED && first < end)
        bits = global_read<16>(row + 2 * first);
    UNROLL
    for (int i = 0; i < MOE_VECTOR && !ALIGNED; i++)
        if (first + i < end)
            bits.word[i / 2] |= global_read<2>(row + 2 * (first + i)).word[0] << i % 2 * 16;
    return bits;
}

/* Magnitudes compare as their bits do, and so a NaN wins. */
DEVICE uint32 largest_magnitude(packet<16> bits, uint32 most)
{
    UNROLL
    for (int i = 0; i < MOE_VECTOR; i++)
        most = MAX(most, bits.word[i / 2] >> i % 2 * 16 & 0x7FFF);
    return most;
}

DEVICE uint32 largest_in_team(uint32 most, int team)
{
    for (int distance = 1; distance < team; distance *= 2) {
        const uint32 other = shuffle_xor(most, distance);
        most = MAX(most, other);
    }
    return most;
}

/* Quantizes the values of a segment, from the bits of its largest magnitude. */
struct quantizer {
    uint32 exponent; /* of an mx scale */
    float scale, factor;

    MEMBER explicit quantizer(uint32 most)
    {
        const float largest = widen(most) < LEAST_MAGNITUDE ? LEAST_MAGNITUDE : widen(most);
        exponent = MIN((float_bits(largest / LARGEST) + 0x7FFFFF) >> 23, 255);
        scale = MX_SEGMENTS ? bits_float(exponent << 23) : largest / LARGEST;
        factor = MX_SEGMENTS ? bits_float((254 - exponent) << 23) : LARGEST / largest;
    }

    MEMBER packet<CODE_BITS> codes(packet<16> bits) const
    {
        const value_vector values = value_vector::widened(bits);
        packet<CODE_BITS> out = {};
        UNROLL
        for (int i = 0; i < MOE_VECTOR; i += 2) {
            const float low = values.of[i] * factor, high = values.of[i + 1] * factor;
#if CONVERTS_TO_FP8
            const uint32 pair = pack_fp8(low, high);
#else
            const uint32 pair = round_to_type(low).code | round_to_type(high).code << CODE_BITS;
#endif
            out.word[i * CODE_BITS / 32] |= pair << i * CODE_BITS % 32;
        }
        return out;
    }

    /* What the codes stand for, in 16 bits again. */
    MEMBER packet<16> rounded(packet<16> bits) const
    {
        value_vector values = value_vector::widened(bits);
        UNROLL
        for (int i = 0; i < MOE_VECTOR; i++)
            values.of[i] = round_to_type(values.of[i] * factor).value * scale;
        return values.narrowed();
    }

    MEMBER void write(char *row, int first, packet<16> bits) const
    {
        if (PACKED_WEIGHT)
            global_write(row + 2 * first, rounded(bits));
        else
            global_write(row + first / MOE_VECTOR * CODE_BITS, codes(bits));
    }
};

/* The vectors that a lane has in flight. */
struct lane_vectors {
    static constexpr int COUNT = MOE_LANE_VECTORS;
    packet<16> bits[COUNT];

    MEMBER void read(const char *row, int first, int stride, int end)
    {
        UNROLL
        for (int i = 0; i < COUNT; i++)
            bits[i] = read_values(row, first + i * stride, end);
    }

    MEMBER uint32 largest(uint32 most) const
    {
        UNROLL
        for (int i = 0; i < COUNT; i++)
            most = largest_magnitude(bits[i], most);
        return most;
    }
};

DEVICE void quantize_segments(const moe_quantization &job, int block)
{
    constexpr int SEGMENT =
        MX_SEGMENTS ? MX_BLOCK_VALUES : SCALE_BLOCK_VALUES; /* unless it is a row */
    const int team = SCALED_SUMS ? job.team_lanes : SEGMENT / MOE_VECTOR / MOE_LANE_VECTORS;
    const int stride = team * MOE_VECTOR;
    const uint32 segment = block * (MOE_PASS_THREADS / team) + (uint32)thread_index() / team;
    const uint32 row = SCALED_SUMS ? segment : segment / job.row_segments,
                 member = thread_index() & team - 1;
    const int start = SCALED_SUMS ? 0 : segment % job.row_segments * SEGMENT,
              first = start + member * MOE_VECTOR;
    const int end = (int)row >= job.rows ? 0
                    : SCALED_SUMS        ? job.length
                                         : MIN(job.length, start + SEGMENT);
    const char *from = job.from + (int64)row * job.from_pitch;

    lane_vectors vectors;
    uint32 most = 0;
    NO_UNROLL
    for (int at = first; at < end; at += vectors.COUNT * stride) {
        vectors.read(from, at, stride, end);
        most = vectors.largest(most);
    }
    const quantizer rule(largest_in_team(most, team));
    if (member == 0 && end > 0 && SCALE == SCALE_MX)
        global_write<1>(job.scales + segment, {{rule.exponent}});
    else if (member == 0 && end > 0 && !PACKED_WEIGHT)
        global_write<4>(job.scales + 4 * (int64)segment, {{float_bits(rule.scale)}});

    NO_UNROLL
    for (int at = first; at < end; at += vectors.COUNT * stride) {
        if (SCALED_SUMS && end > vectors.COUNT * stride)
            vectors.read(from, at, stride, end);
        UNROLL
        for (int i = 0; i < vectors.COUNT; i++)
            if (at + i * stride < end)
                rule.write(job.to + (int64)row * job.to_pitch, at + i * stride, vectors.bits[i]);
    }
}
