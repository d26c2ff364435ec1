/* Sources: the TMA copy that brings a box of an operand, given its first row (of A, or column of B)
 * and its first k. */
#pragma once

#include "hopper/layout.h"

/* Where a box lands, and in which blocks. */
struct landing {
    uint32 address, barrier;
    int ranks;
    int tap; /* among those of one step */
};

template <bool IS_A> DEVICE int rows_from(const member &of, int row)
{
    return (IS_A ? of.m : of.n) - row;
}

/* Of an operand's two maps, that for the box which starts at `row`. */
template <bool IS_A>
DEVICE const tensor_map *map_at(const tensor_map *map, const member &of, int row)
{
    const bool edge = tile<IS_A>::TRIMMED && rows_from<IS_A>(of, row) < tile<IS_A>::SHARE_LINES;
    return edge ? map + (MAP_A_EDGE - MAP_A) : map;
}

/* A tensor of matrices: lines, and members outermost. */
template <bool IS_A> struct matrix_source {
    const tensor_map *map;
    int first_row, index;

    MEMBER void start(const hopper_arguments &all, const member &of)
    {
        const product_arguments &product = all.rest.product;
        map = &all.maps[!IS_A];
        first_row = 0;
        index = (IS_A ? product.stride_a : product.stride_b) ? of.index : 0;
#if RANK > 0
        const int first_pixel = of.first_image * all.rest.image_pixels;
        first_row = OPERATION != OP_CONV_BWD_WEIGHT && IS_A ? first_pixel : 0;
#elif defined(HAS_GROUPS)
        if (GROUPS == GROUPS_ENDS) {
            first_row = IS_A ? of.first_row : 0;
        } else if (GROUPS == GROUPS_LISTED) {
            map = &all.maps[2 * of.index + !IS_A];
        } else {
            map = (const tensor_map *)all.rest.maps + (2 * of.index + !IS_A);
            fence_tensor_map(map);
        }
#endif
    }

    MEMBER void coordinates(int row, int k, int *at) const
    {
        at[!tile<IS_A>::K_MAJOR] = k;
        at[tile<IS_A>::K_MAJOR] = first_row + row;
        at[2] = index;
    }

    MEMBER void load(const kernel_arguments &, const member &of, int row, int k, landing to) const
    {
        int at[3];
        coordinates(row, k, at);
        tma_load<3, (tile<IS_A>::SHARERS > 1)>(to.address, map_at<IS_A>(map, of, row), at,
                                               to.barrier, to.ranks);
    }

    MEMBER void prefetch(const member &of, int row, int k) const
    {
        int at[3];
        coordinates(row, k, at);
        tma_prefetch<3>(map_at<IS_A>(map, of, row), at);
    }
};

#if RANK == 0
typedef matrix_source<true> source_a;
typedef matrix_source<false> source_b;
#else

struct conv_source {
    const tensor_map *maps;

    MEMBER void start(const hopper_arguments &all, const member &)
    {
        maps = all.maps;
    }

    MEMBER void prefetch(const member &, int, int) const
    {
    }
};

/* An image tensor in im2col mode: a box is a run of pixels, all moved by one tap. TMA walks the
 * pixels from the corner of its bounding box, and fills what is outside the image with zeros. */
template <bool IS_A> struct gathered_source : conv_source {
    MEMBER void load(const kernel_arguments &arguments, const member &of, int row, int k,
                     landing to) const
    {
        int at[RANK + 2], shift[RANK], tap = IS_A ? k : (uint32)row / REUSE;
        at[0] = split_off(tap, arguments.tap_span) + of.index * arguments.channels;
        at[RANK + 1] = of.first_image + locate_pixel(arguments, of, IS_A ? row : k, at + 1);
        if (!IS_A && row >= of.n)
            tap = 0;
        locate_tap(arguments, of, REUSE > 1 ? tap * of.axis[0].taps.value : tap, shift);
        UNROLL
        for (int i = 0; i < (BY_PHASES ? RANK : 0); i++) {
            at[1 + i] -= of.axis[i].origin - arguments.axis[i].lowest;
            shift[i] += of.axis[i].origin - arguments.axis[i].lowest;
        }
        tma_load_im2col<RANK + 2, (tile<IS_A>::SHARERS > 1)>(to.address, maps + !IS_A, at, shift,
                                                             to.barrier, to.ranks);
    }
};

/* The filter, as [group][output channel][tap][input channel]. */
struct filter_source : conv_source {
    MEMBER void load(const kernel_arguments &arguments, const member &of, int row, int k,
                     landing to) const
    {
        int shift[RANK];
        const int channel = split_off(k, arguments.tap_span);
        if (REUSE > 1)
            k = k * of.axis[0].taps.value + to.tap;
        const int at[4] = {B_K_MAJOR ? channel : row,
                           BY_PHASES ? locate_tap(arguments, of, k, shift) : k,
                           B_K_MAJOR ? row : channel, of.index};
        tma_load<4, (tile<false>::SHARERS > 1)>(to.address, map_at<false>(maps + MAP_B, of, row),
                                                at, to.barrier, to.ranks);
    }
};

/* The output's gradient, with zeros for the pixels that reuse adds to each row. */
struct padded_source : conv_source {
    MEMBER void load(const kernel_arguments &arguments, const member &of, int row, int k,
                     landing to) const
    {
        int at[RANK + 2] = {row + of.index * (int)arguments.product.stride_a}, shift[RANK] = {};
        UNROLL
        for (int i = 0; i < RANK; i++)
            at[1 + i] = split_off(k, arguments.axis[i].pixels);
        at[RANK + 1] = k;
        tma_load_im2col<RANK + 2, (tile<true>::SHARERS > 1)>(to.address, maps, at, shift,
                                                             to.barrier, to.ranks);
    }
};

typedef either<GATHERS_A, gathered_source<true>,
               either<(REUSE > 1), padded_source, matrix_source<true>>::type>::type source_a;
typedef either<GATHERS_B, gathered_source<false>,
               either<HAS_TAPS, filter_source, matrix_source<false>>::type>::type source_b;
#endif
