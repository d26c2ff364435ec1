/* What the depthwise families' kernels share. The includer defines kernel_arguments. */
#pragma once

#include "product/parameters.h"

typedef matrices subproblem;

DEVICE bool output_offset(const kernel_arguments &, const subproblem &tensors, int row, int column,
                          int64 &offset)
{
    offset = D_ROW_MAJOR ? row * tensors.ldd + column : column * tensors.ldd + row;
    return true;
}

#include "product/epilogue.h"

constexpr int TAPS = FILTER_M * FILTER_N;
constexpr bool SCATTERED = OPERATION == OP_CONV_BWD_DATA;

/* In fp32 no rounding to 16 bits hides the error of a long sum. So its terms are summed in short
 * runs, and each run is then added to the total. */
constexpr bool SUMS_IN_RUNS = INPUT_TYPE == TYPE_FP32;

template <int ROWS, int COLUMNS>
DEVICE void add_run(float (&totals)[ROWS][COLUMNS], const float (&run)[ROWS][COLUMNS])
{
    UNROLL
    for (int i = 0; i < ROWS * COLUMNS; i++)
        totals[i / COLUMNS][i % COLUMNS] += run[i / COLUMNS][i % COLUMNS];
}

/* One axis of the window of pixels that a tile of results needs. In backward-data the tile starts
 * PHASE pixels past a multiple of the stride, in the padded input. */
template <int TILE, int FILTER, int STRIDE, int DILATION, int PHASE = 0> struct window_axis {
    static constexpr int REACH = (FILTER - 1) * DILATION, BACK = REACH / STRIDE;
    static constexpr int SPAN =
        SCATTERED ? BACK + TILE / STRIDE + (PHASE > 0) : (TILE - 1) * STRIDE + REACH + 1;
    static constexpr int STEP = SCATTERED ? TILE / STRIDE : TILE * STRIDE; /* to the next window */

    /* The result that pixel `at` of the window adds to through a tap, or -1. */
    DEVICE constexpr int result(int at, int tap)
    {
        const int found = SCATTERED ? (at - BACK) * STRIDE + tap * DILATION - PHASE
                          : (at - tap * DILATION) % STRIDE == 0 ? (at - tap * DILATION) / STRIDE
                                                                : -1;
        return found >= 0 && found < TILE ? found : -1;
    }

    /* The last pixel of the window that adds to a result. */
    DEVICE constexpr int last_source(int result)
    {
        return SCATTERED ? BACK + (result + PHASE) / STRIDE : result * STRIDE + REACH;
    }

    DEVICE constexpr bool is_used(int at)
    {
        bool used = false;
        UNROLL
        for (int tap = 0; tap < FILTER; tap++)
            used |= result(at, tap) >= 0;
        return used;
    }
};

/* The tensors, with C and D moved to an image. */
DEVICE subproblem image_of(const kernel_arguments &arguments, int index)
{
    subproblem image = arguments.product.first;
    const int64 start =
        (int64)index * arguments.down.result * arguments.across.result * image.n * OUTPUT_BYTES;
    image.c += start;
    image.d += start;
    return image;
}
