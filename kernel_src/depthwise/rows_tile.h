/* Forward and backward-data of the depthwise_rows family, with one tile for each thread. */
#pragma once

#include "depthwise/rows_image.h"

/* Each row of a large filter is summed apart. */
constexpr bool ROWS_ARE_RUNS = SUMS_IN_RUNS && TAPS > 256;

DEVICE void store_tile(const kernel_arguments &arguments, row_tile tile,
                       const sum_row (&sums)[TILE_M])
{
    const int height = arguments.down.result, width = arguments.across.result;
    const int top = arguments.down.first_result + tile.row * TILE_M, left = tile.column * TILE_N;
    const subproblem image = image_of(arguments, tile.image);
    UNROLL
    for (int row = 0; row < TILE_M; row++)
        if ((uint32)(top + row) < (uint32)height)
            store_row(arguments,
                      moved_to(arguments, image, (top + row) * width + left, tile.channel),
                      width - left, sums[row]);
}

KERNEL(cktune_product, kernel_arguments, THREADS, 1)
{
    SHARED_MEMORY(shared, SHARED_BYTES);
    int turn = block_index();
    const int chunk = divide_in_place(turn, arguments.chunks);
    const row_tile tile = find_tile(arguments, chunk, turn);
    await_inputs();
    window_stream<FILTER_M> window(arguments, arguments.product.first.a, tile, 0, shared);
    if constexpr (STAGED)
        window.stage(arguments, chunk);
    else
        window.start();
    share_filters(arguments, shared + WINDOW_BYTES, chunk);
    block_barrier();
    if (!tile.live)
        return;
    if (STAGED)
        window.start();

    const uint32 lane_filters = shared + WINDOW_BYTES + lane_filter_offset();
    filter_row filter[HOLDS_FILTER ? FILTER_M : 1];
    UNROLL
    for (int i = 0; i < (HOLDS_FILTER ? FILTER_M : 0); i++)
        filter[i].read(lane_filters, i);
    sum_row sums[TILE_M] = {};
    window.for_each_row([&](const window_row &values, int row, int tap_row) {
        if (!HOLDS_FILTER)
            filter[0].read(lane_filters, tap_row);
        sum_row run = {};
        filter[HOLDS_FILTER ? tap_row : 0].add_products(values, ROWS_ARE_RUNS ? run : sums[row]);
        if (ROWS_ARE_RUNS)
            add_run(sums[row], run);
    });

    /* The usual case gets its own copy of the code, with no instructions for C. */
    if (is_usual(arguments.product))
        return store_tile(arguments, tile, sums);
    store_tile(arguments, tile, sums);
}
