/* The depthwise family: each channel has its own filter, so there is no matrix product. A thread
 * loads a window of pixels all at once, which keeps many loads in flight, and works in registers.
 */
#pragma once

#include "depthwise/window.h"

#if OPERATION_IS_WEIGHT
#include "depthwise/weight.h"
#else

/* The last row of the window that adds to a row of the tile. */
DEVICE constexpr int last_source(int row)
{
    return SCATTERED ? rows::REACH / STRIDE_M + row / STRIDE_M : row * STRIDE_M + rows::REACH;
}

DEVICE void store_row(const kernel_arguments &arguments, spot place, int row, const run *sums)
{
    const depthwise_axis &down = arguments.down, &across = arguments.across;
    const member of = {arguments.product.first};
    const int y = down.first_result + place.tile_row * TILE_M + row;
    UNROLL
    for (int j = 0; j < TILE_N; j++) {
        const int x = across.first_result + place.tile_column * TILE_N + j;
        if ((uint32)y < (uint32)down.result && (uint32)x < (uint32)across.result)
            finish(arguments, of, (place.image * down.result + y) * across.result + x,
                   place.channel, sums[j]);
    }
}

KERNEL(cktune_product, kernel_arguments, THREADS, 1)
{
    spot place = {block_index()};
    int index = split_off(place.image, arguments.image_blocks) * THREADS + thread_index();
    place.channel = split_off(index, arguments.vectors) * CHANNELS;
    place.live = index < arguments.tiles;
    place.tile_column = split_off(index, arguments.tiles_across);
    place.tile_row = index;
    await_inputs();
    if (!place.live)
        return;

    /* The filters of a vector of channels follow one another. */
    packet<CHANNEL_BYTES> filters[TAPS];
    UNROLL
    for (int i = 0; i < TAPS; i++)
        filters[i] = global_read<CHANNEL_BYTES>(
            arguments.product.first.b + ((int64)place.channel * TAPS + i * CHANNELS) * INPUT_BYTES);
    window source;
    source.load<true>(arguments, arguments.product.first.a, place);

    run sums[TILE_M][TILE_N] = {};
    for_each_product(
        source,
        [&](float value, int channel, int row, int column, int tap) {
            const int at = channel * TAPS + tap;
            float &sum = sums[row][column].sum[channel];
            sum = multiply_add(value, input_value(filters[at / CHANNELS], at % CHANNELS), sum);
        },
        [&](int source_row) {
            UNROLL
            for (int row = 0; row < TILE_M; row++)
                if (last_source(row) == source_row)
                    store_row(arguments, place, row, sums[row]);
        });
}

#endif
