/* What all kernels of the expert layer share: the routing, the operands' types, where a weight's
 * scale and bias lie, and the activation.
 *
 *     out[t] = alpha * sum over j of weight[t,j] * (w2[e] act(w13[e] x[t] + b13[e]) + b2[e])
 *
 * The first product is "up" and the second "down". Both are computed in fp32, and the intermediate
 * and each weighted term are rounded to the 16-bit type. */
#pragma once

#include "moe/arguments.h"
#include "tile/packed.h"

typedef packed_format<INPUT_TYPE, WEIGHT_TYPE, WEIGHT_SCALE, ZERO_POINTS> packed_weights;

/* With a packed weight, quantized activations are turned back into 16 bits before the product. */
constexpr bool NARROW_OPERANDS = QUANTIZE != TYPE_NONE && !PACKED_WEIGHT;
constexpr element_type OPERAND_TYPE = NARROW_OPERANDS ? (element_type)QUANTIZE : INPUT_TYPE;
constexpr element_type WEIGHT_OPERAND_TYPE = PACKED_WEIGHT ? INPUT_TYPE : WEIGHT_TYPE;
template <element_type TYPE>
constexpr int VALUE_BITS = TYPE == TYPE_FP4 ? 4 : 8 * ELEMENT_BYTES<TYPE>;

/* Scales either apply to whole sums, or change along k. */
constexpr bool SCALED_SUMS = SCALE == SCALE_TENSOR || SCALE == SCALE_ROW;
constexpr int SCALE_BLOCK_VALUES = 128, MX_BLOCK_VALUES = 32;

DEVICE int read_int(const char *array, int64 index)
{
    return global_read<4>(array + 4 * index).word[0];
}

DEVICE float read_float(const char *array, int64 index)
{
    return bits_float(read_int(array, index));
}

/* Of the low 16 bits. */
DEVICE float widen(uint32 bits)
{
    return INPUT_TYPE == TYPE_FP16 ? unpack_fp16(bits) : bits_float(bits << 16);
}

DEVICE uint32 narrow_pair(float low, float high)
{
    return INPUT_TYPE == TYPE_FP16 ? pack_fp16(low, high) : pack_bf16(low, high);
}

struct value_vector {
    float of[MOE_VECTOR];

    DEVICE value_vector widened(packet<16> bits)
    {
        value_vector values;
        UNROLL
        for (int i = 0; i < MOE_VECTOR; i++)
            values.of[i] = widen(bits.word[i / 2] >> i % 2 * 16);
        return values;
    }

    MEMBER packet<16> narrowed() const
    {
        return {{narrow_pair(of[0], of[1]), narrow_pair(of[2], of[3]), narrow_pair(of[4], of[5]),
                 narrow_pair(of[6], of[7])}};
    }
};

/* The local expert that an id names, or -1. */
DEVICE int local_expert(const moe_routing &routing, int id)
{
    if ((uint32)id >= (uint32)routing.id_limit)
        return -1;
    const int expert = routing.map ? read_int(routing.map, id) : id;
    return (uint32)expert < (uint32)routing.experts ? expert : -1;
}

DEVICE int expert_of(const moe_routing &routing, int choice)
{
    return local_expert(routing, read_int(routing.ids, choice));
}

/* Memory would be idle while the first product ends and the second starts. The last blocks fill
 * that time by bringing their share of their expert's second weights into L2. */
template <int BLOCK>
DEVICE void prefetch_next_weights(const moe_product &product, int expert, int column_tile)
{
    constexpr int LINE_BYTES = 128;
    const uint32 lines = product.next_expert_bytes / LINE_BYTES,
                 share = DIVIDE_UP(lines, product.column_tiles);
    const uint32 first = column_tile * share, end = MIN(first + share, lines);
    const char *weights = product.next_weights + expert * product.next_expert_bytes;
    NO_UNROLL
    for (uint32 line = first + thread_index(); line < end; line += BLOCK)
        prefetch_input(weights + line * LINE_BYTES);
}

/* What differs between the two products. */
template <bool IS_UP> struct layer_product {
    static constexpr bool UP = IS_UP, GATED = UP && GATE != GATE_NONE;
    static constexpr bool WEIGHTED = UP == (bool)WEIGHT_ON_INPUT;
    static constexpr bool IN_HALVES = GATED && GATE == GATE_HALVES;
    static constexpr int HALVES = GATED ? 2 : 1;

    DEVICE int input_row(const moe_routing &routing, int choice)
    {
        return UP ? (uint32)choice / (uint32)routing.top_k : choice;
    }

    /* The row of an expert's weights that holds a column's gate (half 0) or its up (half 1). */
    DEVICE int weight_row(const moe_product &product, int column, int half)
    {
        return !GATED                ? column
               : GATE == GATE_HALVES ? half * product.columns + column
                                     : 2 * column + half;
    }

    DEVICE float bias(const moe_product &product, int expert, int row)
    {
        const int64 index = (int64)expert * HALVES * product.columns + row;
        return BIAS ? widen(global_read<2>(product.bias + 2 * index).word[0]) : 0;
    }

    DEVICE packed_matrix<packed_weights> packed(const moe_product &product, int expert)
    {
        return {product.weights + expert * product.expert_bytes, HALVES * product.columns,
                product.depth};
    }

    /* What the sums of a row of weights must be multiplied by. */
    DEVICE float weight_scale(const moe_product &product, int expert, int row)
    {
        if (PACKED_WEIGHT)
            return packed(product, expert).factor(row);
        const int64 index =
            SCALE == SCALE_ROW ? (int64)expert * HALVES * product.columns + row : expert;
        return SCALED_SUMS ? read_float(product.scales, index) : 1;
    }

    /* The index of the first block scale of a row of weights. */
    DEVICE int first_block_scale(const moe_product &product, int expert, int row)
    {
        const int down = DIVIDE_UP((uint32)HALVES * product.columns, SCALE_BLOCK_VALUES);
        return (expert * down + (uint32)row / SCALE_BLOCK_VALUES) *
               DIVIDE_UP((uint32)product.depth, SCALE_BLOCK_VALUES);
    }

    DEVICE float sigmoid_of_log2(float x)
    {
        return reciprocal(1 + power_of_two(-x));
    }

    /* The output, from its one or two sums with their scales and biases. */
    DEVICE float finish(float gate, float up, float routing_weight)
    {
        constexpr float LOG2_E = 1.44269504f, GELU = 2 * 0.797884561f * LOG2_E, LIMIT = 7;
        if (WEIGHTED) {
            gate *= routing_weight;
            up *= routing_weight;
        }
        if (!UP)
            return gate;
        if (ACTIVATION == ACTIVATION_SWIGLU) {
            gate = gate > LIMIT ? LIMIT : gate;
            up = (up > LIMIT ? LIMIT : up < -LIMIT ? -LIMIT : up) + 1;
        }
        const float activated =
            ACTIVATION == ACTIVATION_RELU2 ? (gate < 0 ? 0 : gate * gate)
            : ACTIVATION == ACTIVATION_GELU
                ? gate * sigmoid_of_log2(gate * multiply_add(gate * gate, 0.044715f * GELU, GELU))
                : gate * sigmoid_of_log2(
                             (ACTIVATION == ACTIVATION_SWIGLU ? 1.702f * LOG2_E : LOG2_E) * gate);
        return GATED ? activated * up : activated;
    }
};
