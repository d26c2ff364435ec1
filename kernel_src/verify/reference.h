/* The reference of GEMMs and convolutions: a sum over `depth` of A(row, depth) B(column, depth).
 *
 * An index is read as digits, each with a stride in the tensor, so layouts, batches, packing and
 * the directions of a convolution are all data here (tuner/checkers/ writes it). */
#pragma once

#include "format.h"

#define SPATIAL_AXES 3
#define DIGITS (1 + SPATIAL_AXES)

/* The fastest digit comes first, and the last of the `digits` has no bound. */
struct index_map {
    int digits;
    int weight[SPATIAL_AXES]; /* of digit i + 1 in coordinate i of a window */
    int64 size[DIGITS], stride[DIGITS];
};

/* A tensor that a convolution slides over. Its coordinate is (origin + the weighted digits of both
 * indices) / divisor, and it is zero where that is no whole number or lies outside. */
struct window {
    int rank;
    int origin[SPATIAL_AXES], divisor[SPATIAL_AXES], extent[SPATIAL_AXES];
    int64 stride[SPATIAL_AXES];
};

/* Offsets and strides count elements. */
struct reference_tensor {
    char *memory; /* null if there is none */
    int64 first, member_stride;
    struct element_format format;
};

/* Scales or zero points. One that covers several values has a first digit of stride 0. */
struct reference_blocks {
    struct reference_tensor at;
    struct index_map outer, depth;
    int64 first_outer; /* is added to the operand's own index */
};

/* An element is (value - zero - its zero point) * its scale. */
struct reference_operand {
    struct reference_tensor values;
    struct reference_blocks scales, zero_points;
    struct index_map outer, depth;
    struct window window;
    float zero;
};

enum reference_activation { REFERENCE_IDENTITY, REFERENCE_RELU, REFERENCE_GELU, REFERENCE_SILU };

#define REFERENCE_TILE 64
#define REFERENCE_STEP 16
#define REFERENCE_PITCH (4 * REFERENCE_TILE + 16) /* bytes for each depth, in shared memory */
#define REFERENCE_SHARED (2 * REFERENCE_STEP * REFERENCE_PITCH)

/* `members` products of one size. */
struct reference {
    int64 members, rows, columns, depth;
    struct reference_operand a, b;
    struct reference_tensor bias, d;
    const char *c; /* laid out like D; null if beta is 0 */
    struct index_map d_rows, d_columns;
    float alpha, beta;
    int activation;
    char *nonzero; /* a word that is set if any sum is not zero */

    /* On a GPU, a deep product with few tiles is cut into parts, which a second kernel adds up. */
    int64 tiles, parts, part_depth;
    char *partial_sums; /* doubles: a tile for each part of each tile */
    int64 blocks;
};

/* What one index contributes to finding an element and its scale. */
struct index_offset {
    int64 offset, scale, zero_point;
    int at[SPATIAL_AXES];
};

COMMON struct index_offset map_index(const struct index_map *map, int64 index)
{
    struct index_offset part = {0};
    UNROLL
    for (int i = 0; i < DIGITS; i++) {
        int64 rest = i + 1 < map->digits ? index / map->size[i] : 0;
        int64 digit = index - rest * map->size[i];
        part.offset += digit * map->stride[i];
        if (i > 0)
            part.at[i - 1] = (int)digit * map->weight[i - 1];
        index = rest;
    }
    return part;
}

COMMON int64 member_start(const struct reference_tensor *tensor, int64 member)
{
    return tensor->first + member * tensor->member_stride;
}

COMMON int64 outer_block(const struct reference_blocks *blocks, int64 member, int64 index)
{
    if (!blocks->at.memory)
        return 0;
    return member_start(&blocks->at, member) +
           map_index(&blocks->outer, blocks->first_outer + index).offset;
}

COMMON int64 depth_block(const struct reference_blocks *blocks, int64 index)
{
    return blocks->at.memory ? map_index(&blocks->depth, index).offset : 0;
}

COMMON struct index_offset outer_offset(const struct reference_operand *operand, int64 member,
                                        int64 index)
{
    struct index_offset part = map_index(&operand->outer, index);
    part.offset += member_start(&operand->values, member);
    part.scale = outer_block(&operand->scales, member, index);
    part.zero_point = outer_block(&operand->zero_points, member, index);
    return part;
}

COMMON struct index_offset depth_offset(const struct reference_operand *operand, int64 index)
{
    struct index_offset part = map_index(&operand->depth, index);
    part.scale = depth_block(&operand->scales, index);
    part.zero_point = depth_block(&operand->zero_points, index);
    return part;
}

/* The element's offset, or -1 where the operand is zero. */
COMMON int64 find_element(const struct reference_operand *operand, struct index_offset outer,
                          struct index_offset depth)
{
    const struct window *window = &operand->window;
    int64 offset = outer.offset + depth.offset;
    if (window->rank == 0)
        return offset;
    bool inside = true;
    UNROLL
    for (int i = 0; i < SPATIAL_AXES; i++) {
        int at = window->origin[i] + outer.at[i] + depth.at[i];
        if (window->divisor[i] > 1)
            at = at % window->divisor[i] == 0 ? at / window->divisor[i] : -1;
        inside = inside && at >= 0 && at < window->extent[i];
        offset += at * window->stride[i];
    }
    return inside ? offset : -1;
}

COMMON uint32 read_code(const struct element_format *format, const char *memory, int64 element)
{
    return code_in(format, word_of(format, memory, element), (uint32)element);
}

/* Reading is in two halves, so that a GPU can have many reads in flight. */
COMMON uint32 fetch_element(const struct reference_operand *operand, int64 offset)
{
    return word_of(&operand->values.format, operand->values.memory, offset < 0 ? 0 : offset);
}

COMMON float read_finite(const struct reference_tensor *tensor, int64 element)
{
    return decode_finite(&tensor->format, read_code(&tensor->format, tensor->memory, element));
}

COMMON float scaled_element(const struct reference_operand *operand, int64 offset, uint32 word,
                            struct index_offset outer, struct index_offset depth)
{
    const struct element_format *format = &operand->values.format;
    uint32 code = format->interleaved ? interleaved_code_in(format, word, (uint32)offset)
                                      : code_in(format, word, (uint32)offset);
    float value = decode_finite(format, code) - operand->zero;
    if (operand->zero_points.at.memory)
        value -= read_finite(&operand->zero_points.at, outer.zero_point + depth.zero_point);
    if (operand->scales.at.memory)
        value *= read_finite(&operand->scales.at, outer.scale + depth.scale);
    return offset < 0 ? 0 : value;
}

/* e^x is (e^(x / 1024))^1024, and the series is short for so small an argument. */
COMMON double sigmoid(double x)
{
    double small = (x > 100 ? -100 : x < -100 ? 100 : -x) / 1024;
    double power = 1;
    for (int term = 8; term > 0; term--)
        power = 1 + power * small * (1.0 / term);
    for (int i = 0; i < 10; i++)
        power *= power;
    return 1 / (1 + power);
}

COMMON double apply_activation(int activation, double x)
{
    if (activation == REFERENCE_IDENTITY || activation == REFERENCE_RELU)
        return activation == REFERENCE_RELU && x < 0 ? 0 : x;
    double tanh_argument = 0.7978845608028654 * (x + 0.044715 * x * x * x);
    return x * sigmoid(activation == REFERENCE_GELU ? 2 * tanh_argument : x);
}

COMMON void store_expected(const struct reference *reference, int64 member, int64 row, int64 column,
                           double sum)
{
    const struct element_format *format = &reference->d.format;
    const struct reference_tensor *bias = &reference->bias;
    int64 offset = member_start(&reference->d, member) + map_index(&reference->d_rows, row).offset +
                   map_index(&reference->d_columns, column).offset;
    double value = reference->alpha * sum;
    if (reference->c)
        value += reference->beta * decode(format, read_code(format, reference->c, offset));
    if (bias->memory)
        value +=
            decode(format, read_code(format, bias->memory, member_start(bias, member) + column));
    store_bytes(reference->d.memory + offset * (format->bits / 8), format->bits / 8,
                encode(format, apply_activation(reference->activation, value)));
}
