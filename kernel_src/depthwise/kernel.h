/* The depthwise family: each channel has its own filter, so there is no matrix product. A thread
 * loads a window of pixels all at once, which keeps many loads in flight, and works in registers.
 */
#pragma once

#include "depthwise/window.h"

#if OPERATION_IS_WEIGHT
#include "depthwise/weight.h"
#else

DEVICE void store_row(const kernel_arguments &arguments, thread_tile tile, int row,
                      const sum_vector *sums)
{
    const depthwise_axis &down = arguments.down, &across = arguments.across;
    const subproblem tensors = {arguments.product.first};
    const int y = down.first_result + tile.tile_row * TILE_M + row;
    UNROLL
    for (int j = 0; j < TILE_N; j++) {
        const int x = across.first_result + tile.tile_column * TILE_N + j;
        if ((uint32)y < (uint32)down.result && (uint32)x < (uint32)across.result)
            store_output(arguments, tensors, (tile.image * down.result + y) * across.result + x,
                         tile.channel, sums[j]);
    }
}

KERNEL(cktune_product, kernel_arguments, THREADS, 1)
{
    thread_tile tile = {block_index()};
    int index = divide_in_place(tile.image, arguments.image_blocks) * THREADS + thread_index();
    tile.channel = divide_in_place(index, arguments.vectors) * CHANNELS;
    tile.live = index < arguments.tiles;
    tile.tile_column = divide_in_place(index, arguments.tiles_across);
    tile.tile_row = index;
    await_inputs();
    if (!tile.live)
        return;

    /* The filters of a vector of channels follow one another. */
    packet<CHANNEL_BYTES> filters[TAPS];
    UNROLL
    for (int i = 0; i < TAPS; i++)
        filters[i] = global_read<CHANNEL_BYTES>(
            arguments.product.first.b + ((int64)tile.channel * TAPS + i * CHANNELS) * INPUT_BYTES);
    input_window source;
    source.load<true>(arguments, arguments.product.first.a, tile);

    sum_vector sums[TILE_M][TILE_N] = {};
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
                if (rows::last_source(row) == source_row)
                    store_row(arguments, tile, row, sums[row]);
        });
}

#endif
