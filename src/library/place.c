/* Kinds and places of problems, in exact arithmetic so that every machine agrees on them. */
#include "src/library/place.h"

#include <math.h>
#include <xxhash.h>

int64_t problem_kind(const cktune_problem *problem)
{
    char fields[32] = {(char)problem->operation,     (char)problem->bias,
                       (char)problem->activation,    (char)problem->convolution.rank,
                       (char)problem_scale(problem), (char)(problem->groups != NULL)};
    const cktune_operand *operands[] = {&problem->a, &problem->b, &problem->d};
    for (int i = 0; i < 3; i++) {
        fields[8 + 4 * i] = (char)operands[i]->type;
        fields[9 + 4 * i] = (char)operands[i]->layout;
        fields[10 + 4 * i] = (char)operands[i]->packing;
    }
    return (int64_t)(XXH3_64bits(fields, sizeof fields) >> 33) + 1;
}

static struct extent convolution_extent(const cktune_problem *problem)
{
    const cktune_convolution *shape = &problem->convolution;
    double inputs = (double)problem->batch, outputs = inputs, taps = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        inputs *= (double)shape->input[axis];
        outputs *= (double)convolution_output(shape, axis);
        taps *= (double)shape->filter[axis];
    }
    double count = (double)shape->groups;
    double in = (double)shape->in_channels / count, out = (double)shape->out_channels / count;
    if (problem->operation == CKTUNE_CONV_FWD)
        return (struct extent){outputs, out, in * taps, count};
    if (problem->operation == CKTUNE_CONV_BWD_DATA)
        return (struct extent){inputs, in, out * taps, count};
    return (struct extent){out, in * taps, outputs, count};
}

/* That of the mean group. */
static struct extent grouped_extent(const cktune_problem *problem)
{
    double count = problem->group_count > 0 ? (double)problem->group_count : 1;
    if (!problem->groups)
        return (struct extent){(double)problem->m / count, (double)problem->n, (double)problem->k,
                               count};
    struct extent sum = {0};
    for (int64_t i = 0; i < problem->group_count; i++) {
        sum.m += (double)problem->groups[i].m;
        sum.n += (double)problem->groups[i].n;
        sum.k += (double)problem->groups[i].k;
    }
    return (struct extent){sum.m / count, sum.n / count, sum.k / count, count};
}

/* A logarithm that is linear between powers of two. */
static uint16_t coordinate(double size)
{
    int exponent;
    double fraction = frexp(size > 1 ? size : 1, &exponent);
    double value = OCTAVE * (exponent - 2 + 2 * fraction);
    return value < 1 << PLACE_BITS ? (uint16_t)value : (1 << PLACE_BITS) - 1;
}

struct extent problem_extent(const cktune_problem *problem)
{
    if (is_convolution(problem->operation))
        return convolution_extent(problem);
    if (problem->operation == CKTUNE_GROUPED_GEMM)
        return grouped_extent(problem);
    return (struct extent){(double)problem->m, (double)problem->n, (double)problem->k,
                           (double)problem->batch};
}

struct position problem_position(const cktune_problem *problem)
{
    /* Sizes below the smallest tile differ little. */
    const double tile = 16;
    struct extent product = problem_extent(problem);

    /* Strides and filters join the count, as they too decide which kernel suits. */
    const cktune_convolution *shape = &problem->convolution;
    double geometry = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        geometry *= (double)shape->filter[axis] * (double)shape->stride[axis];
    product.count *= sqrt(geometry);
    return (struct position){{coordinate(product.m + tile), coordinate(product.n + tile),
                              coordinate(product.k + tile), coordinate(product.count)}};
}

/* Each mask keeps runs of 1, 2, 4, 8 and 16 bits, a run in every four. */
static const uint64_t runs[] = {0x1111111111111111, 0x0303030303030303, 0x000f000f000f000f,
                                0x000000ff000000ff, 0x000000000000ffff};

int64_t position_place(struct position position)
{
    uint64_t place = 0;
    for (int axis = 0; axis < PLACE_AXES; axis++) {
        uint64_t bits = position.axes[axis];
        for (int step = 3; step >= 0; step--)
            bits = (bits | bits << (3 << step)) & runs[step];
        place |= bits << axis;
    }
    return (int64_t)place;
}

struct position place_position(int64_t place)
{
    struct position position;
    for (int axis = 0; axis < PLACE_AXES; axis++) {
        uint64_t bits = (uint64_t)place >> axis & runs[0];
        for (int step = 0; step < 4; step++)
            bits = (bits | bits >> (3 << step)) & runs[step + 1];
        position.axes[axis] = (uint16_t)bits;
    }
    return position;
}
