/* Numbers of every type, converted by arithmetic alone: no instruction that a kernel converts with
 * is trusted here. */
#pragma once

#include "language.h"

#define FLOAT_MANTISSA_BITS 23
#define FLOAT_INFINITY 0x7f800000U

struct element_format {
    int bits;
    int mantissa_bits; /* negative for an integer */
    uint32 sign;       /* its bit, or 0 */
    uint32 infinity;   /* its code, or all ones for a type that is never an output */
    float unit;        /* 2^(127 - bias) */
    int interleaved;   /* the codes in a word share out its bits: see packed/arguments.h */
};

COMMON int decode_integer(const struct element_format *format, uint32 code)
{
    return (int)((code ^ format->sign) - format->sign);
}

/* Shifts the exponent and mantissa into a float's fields. The float is then too small by the
 * difference of the two biases, even for a subnormal, and `unit` corrects that. */
COMMON float decode_finite(const struct element_format *format, uint32 code)
{
    if (format->mantissa_bits < 0)
        return (float)decode_integer(format, code);
    uint32 moved = (code & ~format->sign) << (FLOAT_MANTISSA_BITS - format->mantissa_bits);
    return bits_float(moved) * (code & format->sign ? -format->unit : format->unit);
}

COMMON double decode(const struct element_format *format, uint32 code)
{
    if (format->mantissa_bits < 0)
        return decode_integer(format, code);
    uint32 magnitude = code & ~format->sign;
    if (magnitude < format->infinity)
        return decode_finite(format, code);
    float special = bits_float(FLOAT_INFINITY | (magnitude - format->infinity));
    return code & format->sign ? -special : special;
}

COMMON uint32 code_mask(const struct element_format *format)
{
    return ~0U >> (32 - format->bits);
}

/* Rounds to nearest even, and an integer towards zero. Zero gets no sign: in FNUZ that is NaN. */
COMMON uint32 encode(const struct element_format *format, double value)
{
    if (format->mantissa_bits < 0)
        return (uint32)(int64)value & code_mask(format);
    int dropped = FLOAT_MANTISSA_BITS - format->mantissa_bits;
    float inverse_unit = bits_float(2 * float_bits(1.0F) - float_bits(format->unit));
    uint32 code = float_bits((float)value * inverse_unit) & ~0U >> 1;
    if (dropped > 0)
        code = (code + (1U << (dropped - 1)) - 1 + (code >> dropped & 1)) >> dropped;
    if (code > format->infinity)
        code = format->infinity;
    return value < 0 && code != 0 ? code | format->sign : code;
}

/* An element is read as part of an aligned word, whatever its width. */
COMMON uint32 word_of(const struct element_format *format, const char *memory, int64 element)
{
    return load_word(memory + (element * format->bits >> 5) * 4);
}

COMMON uint32 code_in(const struct element_format *format, uint32 word, uint32 element)
{
    return word >> (element * (uint32)format->bits & 31) & code_mask(format);
}

/* Where bit `bit` of a word of codes lies once they are interleaved. The tables have a hexadecimal
 * digit for each bit of a half. */
COMMON uint32 interleaved_bit(int bits, uint32 bit)
{
    const uint64 places = bits == 4 ? 0xDE543CBA9210F876 : 0xBEDC3210FA987654;
    const bool crosses = bits == 4 && bit % 16 == 11;
    return (uint32)(places >> bit % 16 * 4 & 15) + ((bit ^ (crosses ? 16 : 0)) & 16);
}

COMMON uint32 interleave_codes(int bits, uint32 codes)
{
    uint32 word = 0;
    NO_UNROLL
    for (uint32 bit = 0; bit < 32; bit++)
        word |= (codes >> bit & 1) << interleaved_bit(bits, bit);
    return word;
}

COMMON uint32 interleaved_code_in(const struct element_format *format, uint32 word, uint32 element)
{
    const uint32 bits = (uint32)format->bits;
    uint32 code = 0;
    NO_UNROLL
    for (uint32 bit = 0; bit < bits; bit++)
        code |= (word >> interleaved_bit(format->bits, element * bits % 32 + bit) & 1) << bit;
    return code;
}
