/* Widening and multiplying, written for the compiler to vectorize. */
#include "tuner/emulator/arithmetic.h"

#include <math.h>
#include <string.h>

#define STRIP 8
typedef float strip __attribute__((vector_size(STRIP * sizeof(float)), aligned(4), may_alias));

bool arithmetic_is_supported(void)
{
#if defined(__x86_64__)
    /* Every processor with these two has F16C as well. */
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
    return true;
#endif
}

/* The value of a byte with a sign, an exponent and this much fraction, as if all were finite. */
static float small_float(int byte, int fraction_bits, int bias)
{
    int exponent = (byte & 0x7f) >> fraction_bits, one = 1 << fraction_bits;
    int significand = byte % one + (exponent ? one : 0);
    float value = ldexpf((float)significand, (exponent ? exponent : 1) - bias - fraction_bits);
    return byte & 0x80 ? -value : value;
}

void number_tables_fill(struct number_tables *tables, bool fnuz, bool flushes)
{
    tables->flushes = flushes;
    for (int byte = 0; byte < 256; byte++) {
        int magnitude = byte & 0x7f;
        tables->fp8[byte] = small_float(byte, 3, 7 + fnuz);
        tables->bf8[byte] = small_float(byte, 2, 15 + fnuz);
        if (fnuz ? byte == 0x80 : magnitude == 0x7f)
            tables->fp8[byte] = NAN;
        if (fnuz ? byte == 0x80 : magnitude > 0x7c)
            tables->bf8[byte] = NAN;
        if (!fnuz && magnitude == 0x7c)
            tables->bf8[byte] *= INFINITY;
    }
}

static inline float from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t half_at(const uint8_t *bytes, size_t index)
{
    uint16_t half;
    memcpy(&half, bytes + 2 * index, sizeof half);
    return half;
}

/* Moves the bits into a float's places, and makes up for the bias with a factor. */
static inline float from_fp16(uint32_t half, uint32_t least)
{
    uint32_t magnitude = half & 0x7fff;
    uint32_t bits =
        (magnitude >= least ? magnitude << 13 : 0) | (magnitude >= 0x7c00 ? 0x70000000 : 0);
    return from_bits(bits | (half & 0x8000) << 16) * 0x1p112F;
}

static inline float from_bf16(uint32_t half, uint32_t least)
{
    return from_bits((half & 0x7fff) >= least ? half << 16 : 0);
}

VECTORIZED void numbers_widen(const struct number_tables *tables, enum number_format format,
                              const void *restrict from, float *restrict to, size_t count)
{
    static const float fp4[] = {0, .5F, 1, 1.5F, 2, 3, 4, 6, -0.F, -.5F, -1, -1.5F, -2, -3, -4, -6};
    const uint8_t *bytes = from;
    const float *table = format == NUMBER_FP8 ? tables->fp8 : tables->bf8;
    uint32_t flushes = tables->flushes;
    switch (format) {
    case NUMBER_FP16:
        for (size_t i = 0; i < count; i++)
            to[i] = from_fp16(half_at(bytes, i), flushes << 10);
        break;
    case NUMBER_BF16:
        for (size_t i = 0; i < count; i++)
            to[i] = from_bf16(half_at(bytes, i), flushes << 7);
        break;
    case NUMBER_FP8:
    case NUMBER_BF8:
        for (size_t i = 0; i < count; i++)
            to[i] = table[bytes[i]];
        break;
    case NUMBER_FP4:
        for (size_t i = 0; i < count; i++)
            to[i] = fp4[bytes[i / 2] >> i % 2 * 4 & 15];
        break;
    case NUMBER_INT8:
        for (size_t i = 0; i < count; i++)
            to[i] = (int8_t)bytes[i];
        break;
    case NUMBER_UINT8:
        for (size_t i = 0; i < count; i++)
            to[i] = bytes[i];
        break;
    default:
        memcpy(to, from, count * sizeof *to);
    }
}

#if defined(__clang__)
#define PICK(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
typedef int strip_indices __attribute__((vector_size(sizeof(strip))));
#define PICK(a, b, ...) __builtin_shuffle(a, b, (strip_indices){__VA_ARGS__})
#endif

/* Interleaves single values, then pairs, then halves. */
VECTORIZED SPECIALIZED void transpose_square(const float *from, size_t from_pitch, float *to,
                                             size_t to_pitch)
{
    strip singles[STRIP], pairs[STRIP];
    for (size_t i = 0; i < STRIP; i += 2) {
        strip upper = *(const strip *)&from[i * from_pitch];
        strip lower = *(const strip *)&from[(i + 1) * from_pitch];
        singles[i] = PICK(upper, lower, 0, 8, 1, 9, 4, 12, 5, 13);
        singles[i + 1] = PICK(upper, lower, 2, 10, 3, 11, 6, 14, 7, 15);
    }
    for (size_t i = 0; i < STRIP / 2; i++) {
        size_t first = i / 2 * 4 + i % 2;
        pairs[2 * i] = PICK(singles[first], singles[first + 2], 0, 1, 8, 9, 4, 5, 12, 13);
        pairs[2 * i + 1] = PICK(singles[first], singles[first + 2], 2, 3, 10, 11, 6, 7, 14, 15);
    }
    for (size_t i = 0; i < STRIP / 2; i++) {
        *(strip *)&to[i * to_pitch] = PICK(pairs[i], pairs[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
        *(strip *)&to[(i + 4) * to_pitch] =
            PICK(pairs[i], pairs[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
    }
}

VECTORIZED void matrix_transpose(const float *restrict from, float *restrict to, size_t rows,
                                 size_t columns)
{
    size_t column = 0;
    for (; column + STRIP <= columns; column += STRIP)
        for (size_t row = 0; row < rows; row += STRIP)
            transpose_square(from + row * columns + column, columns, to + column * rows + row,
                             rows);
    for (; column < columns; column++)
        for (size_t row = 0; row < rows; row++)
            to[column * rows + row] = from[row * columns + column];
}

VECTORIZED void matrices_multiply(const float *a, const float *b, float *product, size_t rows,
                                  size_t columns, size_t depth)
{
    for (size_t row = 0; row < rows; row += STRIP)
        for (size_t column = 0; column < columns; column += STRIP) {
            strip sums[STRIP] = {0};
            for (size_t k = 0; k < depth; k++) {
#pragma GCC unroll 8
                for (size_t i = 0; i < STRIP; i++)
                    sums[i] += a[(row + i) * depth + k] * *(const strip *)&b[k * columns + column];
            }
#pragma GCC unroll 8
            for (size_t i = 0; i < STRIP; i++)
                *(strip *)&product[(row + i) * columns + column] = sums[i];
        }
}
