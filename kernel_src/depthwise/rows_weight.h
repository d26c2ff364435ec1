/* Backward-weight of the depthwise_rows family: see rows.h.
 *
 * A block takes FILTER_ROWS rows of its channels' filters, and one in every `parts` turns. A thread
 * keeps a sum for each of those taps through all its turns. The threads then add up their sums in
 * shared memory, and a second kernel adds up those of the blocks. Both add in a fixed order. */
#pragma once

#include "depthwise/rows.h"

#include "depthwise/reduce.h"

constexpr int BLOCK_TAPS = FILTER_ROWS * FILTER_N, ROW_GROUPS = DIVIDE_UP(FILTER_M, FILTER_ROWS);

typedef float row_sums[CHANNELS][BLOCK_TAPS];

/* Where tiles reach past the gradient, its missing pixels are left out and not taken as zeros,
 * which would turn an infinity in the input into a NaN in the wrong taps. */
DEVICE void add_tile(const kernel_arguments &arguments, int chunk, int turn, int first_tap_row,
                     uint32 shared, row_sums &sums)
{
    const row_tile tile = find_tile(arguments, chunk, turn);
    typedef row_reader<TILE_N, TILE_VECTOR, 0> gradient_reader;
    const gradient_reader reader(arguments, arguments.product.first.a, tile, arguments.down.result,
                                 arguments.across.result, tile.row * TILE_M, tile.column * TILE_N);
    gradient_reader::loaded loaded[TILE_M];
    UNROLL
    for (int row = 0; row < TILE_M; row++)
        loaded[row] = reader.load(row);
    window_stream<FILTER_ROWS> window(arguments, arguments.product.first.b, tile, first_tap_row,
                                      shared);
    if constexpr (STAGED) {
        window.stage(arguments, chunk);
        block_barrier();
    }
    window.start();

    gradient_reader::converted gradient[TILE_M];
    UNROLL
    for (int row = 0; row < TILE_M; row++)
        gradient[row] = reader.convert<false>(loaded[row]);
    window.for_each_row([&](const window_row &values, int row, int tap_row) {
        UNROLL
        for (int column = 0; column < TILE_N; column++) {
            if ((PAD_M && !reader.has_row(row)) || (PAD_N && reader.left + column >= reader.width))
                break;
            UNROLL
            for (int i = 0; i < FILTER_N * CHANNELS; i++) {
                const int channel = i / FILTER_N, tap = i % FILTER_N;
                float &sum = sums[channel][tap_row * FILTER_N + tap];
                sum = multiply_add(values.value[window_column(column, tap)][channel],
                                   gradient[row].value[column][channel], sum);
            }
        }
    });
    if (STAGED)
        block_barrier();
}

/* Adds up the sums that all threads of a lane have for one of their channels. */
DEVICE void store_part(const kernel_arguments &arguments, const float (&sums)[BLOCK_TAPS],
                       uint32 shared, int first_channel, int first_tap, int part)
{
    constexpr int PITCH = 4 * (THREADS + LANES);
    static_assert(BLOCK_TAPS * PITCH <= SHARED_BYTES,
                  "the host has counted too little shared memory");
    UNROLL
    for (int tap = 0; tap < BLOCK_TAPS; tap++)
        shared_write<4>(shared + tap * PITCH + 4 * thread_index(), {{float_bits(sums[tap])}});
    block_barrier();
    NO_UNROLL
    for (uint32 at = thread_index(); at < BLOCK_TAPS * LANES; at += THREADS) {
        constexpr int CHAINS = MIN(SLOTS, 16);
        const int tap = first_tap + at / LANES, channel = first_channel + at % LANES * CHANNELS;
        float totals[CHAINS] = {};
        UNROLL
        for (int slot = 0; slot < SLOTS; slot++)
            totals[slot % CHAINS] += bits_float(
                shared_read<4>(shared + at / LANES * PITCH + 4 * (at % LANES + slot * LANES))
                    .word[0]);
        if (tap < TAPS && channel < arguments.product.first.n)
            store_partial_sum(arguments, part, tap, channel, pairwise_sum<CHAINS>(totals));
    }
    block_barrier();
}

KERNEL(cktune_product, kernel_arguments, THREADS, 1)
{
    SHARED_MEMORY(shared, SHARED_BYTES);
    const schedule &plan = arguments.product.schedule;
    const int first_tap_row = (uint32)block_index() % ROW_GROUPS * FILTER_ROWS;
    int part = (uint32)block_index() / ROW_GROUPS;
    const int chunk = divide_in_place(part, arguments.chunks);
    await_inputs();

    row_sums sums = {};
    NO_UNROLL
    for (int turn = part; turn < plan.steps; turn += plan.parts.value) {
        row_sums run = {};
        add_tile(arguments, chunk, turn, first_tap_row, shared, SUMS_IN_RUNS ? run : sums);
        if (SUMS_IN_RUNS)
            add_run(sums, run);
    }
    UNROLL
    for (int i = 0; i < CHANNELS; i++)
        store_part(arguments, sums[i], shared, chunk * BLOCK_CHANNELS + i, first_tap_row * FILTER_N,
                   part);
}
