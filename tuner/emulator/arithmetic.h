/* What the matrix instructions share: number formats, and the product itself. Operands are widened
 * to float, which holds any one instruction's integer product exactly too. */
#pragma once

#include "tuner/emulator/include/emulator/calls.h"

#include <stdbool.h>
#include <stddef.h>

struct number_tables {
    float fp8[256], bf8[256];
    bool flushes; /* 16-bit subnormals to zero */
};

/* False if the processor lacks the vector instructions that this and the kernels are built for. */
bool arithmetic_is_supported(void);

void number_tables_fill(struct number_tables *tables, bool fnuz, bool flushes);

static inline int number_bits(enum number_format format)
{
    static const int bits[NUMBER_OTHER + 1] = {
        [NUMBER_FP32] = 32, [NUMBER_FP16] = 16, [NUMBER_BF16] = 16, [NUMBER_FP8] = 8,
        [NUMBER_BF8] = 8,   [NUMBER_FP4] = 4,   [NUMBER_INT8] = 8,  [NUMBER_UINT8] = 8};
    return bits[format];
}

static inline bool number_is_integer(enum number_format format)
{
    return format == NUMBER_INT8 || format == NUMBER_UINT8;
}

void numbers_widen(const struct number_tables *tables, enum number_format format,
                   const void *restrict from, float *restrict to, size_t count);

/* product[rows][columns] = a[rows][depth] b[depth][columns], with rows and columns multiples of 8.
 */
void matrices_multiply(const float *a, const float *b, float *product, size_t rows, size_t columns,
                       size_t depth);

/* Adds product[offsets[i]] to each of a lane's sums, which are floats or 32-bit integers. */
void sums_add(void *sums, const float *product, const int *offsets, int count, bool integer);
