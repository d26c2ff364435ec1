/* Depthwise backward-weight. A block takes a few vectors of channels, and one in every `parts`
 * groups of tiles. Its threads add up their sums in shared memory, and a second kernel adds up
 * the sums of the blocks. Both add in a fixed order. */
#pragma once

#include "depthwise/window.h"

#include "depthwise/reduce.h"

typedef float tap_sums[TAPS][CHANNELS];

DEVICE void add_tile(const kernel_arguments &arguments, thread_tile tile, tap_sums &sums)
{
    pixels<TILE_M, TILE_N> gradient;
    input_window input;
    gradient.load<false>(arguments, arguments.product.first.a, tile);
    input.load<true>(arguments, arguments.product.first.b, tile);
    for_each_product(
        input,
        [&](float value, int channel, int row, int column, int tap) {
            float &sum = sums[tap][channel];
            sum = multiply_add(value, input_value(gradient.at[row][column], channel), sum);
        },
        [](int) {});
}

/* Stores the block's part, as [tap][channel]. Threads `lanes` apart hold the same channels. */
DEVICE void store_part(const kernel_arguments &arguments, const tap_sums &sums, uint32 shared,
                       int first_channel, int part)
{
    const int channels = arguments.product.first.n, width = arguments.vectors.value * CHANNELS;
    char *to = arguments.product.schedule.partial_sums +
               4 * ((int64)part * TAPS * channels + first_channel);
    UNROLL
    for (int tap = 0; tap < TAPS; tap++) {
        const uint32 half = shared + tap % 2 * (SHARED_BYTES / 2);
        UNROLL
        for (int i = 0; i < CHANNELS; i++)
            shared_write<4>(half + 4 * (thread_index() * CHANNELS + i),
                            {{float_bits(sums[tap][i])}});
        block_barrier();
        NO_UNROLL
        for (int at = thread_index(); at < MIN(width, channels - first_channel); at += THREADS) {
            float total = 0;
            NO_UNROLL
            for (int from = at; from < THREADS * CHANNELS; from += width)
                total += bits_float(shared_read<4>(half + 4 * from).word[0]);
            global_write<4>(to + 4 * ((int64)tap * channels + at), {{float_bits(total)}});
        }
    }
}

KERNEL(cktune_product, kernel_arguments, THREADS, 1)
{
    SHARED_MEMORY(shared, SHARED_BYTES);
    const schedule &plan = arguments.product.schedule;
    const int lanes = arguments.vectors.value, part = (uint32)block_index() / plan.tiles_n;
    const int first_channel = (block_index() - part * plan.tiles_n) * lanes * CHANNELS;
    int slot = thread_index();
    const int channel = first_channel + divide_in_place(slot, arguments.vectors) * CHANNELS;
    const int slots = divide(THREADS, arguments.vectors);
    await_inputs();

    tap_sums sums = {};
    NO_UNROLL
    for (int turn = part; turn < plan.steps; turn += plan.parts.value) {
        thread_tile tile = {turn, channel};
        tile.tile_row = divide_in_place(tile.image, arguments.image_blocks) * slots + slot;
        tile.live = tile.tile_row < arguments.tiles && channel < arguments.product.first.n;
        tile.tile_column = divide_in_place(tile.tile_row, arguments.tiles_across);
        tap_sums run = {};
        add_tile(arguments, tile, SUMS_IN_RUNS ? run : sums);
        if (SUMS_IN_RUNS)
            add_run(sums, run);
    }
    store_part(arguments, sums, shared, first_channel, part);
}
