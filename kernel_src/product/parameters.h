/* The constants that follow from an instance's macros. */
#pragma once

#include "product/divide.h"
#include "tile/element.h"

/* Only the hopper family has this parameter. */
#ifndef SINGLE_TILE
#define SINGLE_TILE 0
#endif

constexpr int INPUT_BYTES = ELEMENT_BYTES<INPUT_TYPE>, OUTPUT_BYTES = ELEMENT_BYTES<OUTPUT_TYPE>;
constexpr int SCALE_BYTES = SCALE == SCALE_MX ? 1 : 4;
constexpr int STEP_BYTES = TILE_K * INPUT_BYTES;

/* Under an 8-bit A, an fp4 B has half as many bytes along k. */
constexpr int B_HALVING = B_TYPE == TYPE_FP4 && INPUT_TYPE != TYPE_FP4;
typedef sum_of<INPUT_TYPE>::type sum_type;

/* A worker is a block, or a cluster of blocks that share operands. This is the size of its tile. */
constexpr int WORKER_M = TILE_M * CLUSTER_M, WORKER_N = TILE_N * CLUSTER_N;

/* What product/scales.h needs of a GEMM whose scales are in another order than k innermost. */
struct scale_placement {
    bool a_ordered, b_ordered;
    int first_row, rows; /* of this GEMM among A's scales, and of them all */
};

DEVICE scale_placement place_scales(const product_arguments &product, int first_row, int rows)
{
    return {product.scales_a.k == 0, product.scales_b.k == 0, first_row, rows};
}

/* Element `index` of some inputs of fp32, fp16 or bf16. */
template <int BYTES> DEVICE float input_value(const packet<BYTES> &values, int index)
{
    if (INPUT_BYTES == 4)
        return bits_float(values.word[index]);
    const uint32 word = values.word[index / 2];
    if (INPUT_TYPE == TYPE_FP16)
        return unpack_fp16(word >> 16 * (index % 2));
    return bits_float(index % 2 ? word & 0xFFFF0000 : word << 16);
}

DEVICE bool is_nan(float value)
{
    return value != value;
}
