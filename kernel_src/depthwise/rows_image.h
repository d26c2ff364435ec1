/* What forward and backward-data of the depthwise_rows family share: see rows.h.
 *
 * The block first converts its channels' filters into shared memory. A thread keeps a small filter
 * in registers from then on, and reads a large one a row at a time. */
#pragma once

#include "depthwise/rows.h"

/* A lane's filters lie an odd count of 16-byte chunks apart, which avoids bank conflicts. */
constexpr int ROW_CHUNKS = DIVIDE_UP(FILTER_N, 4),
              LANE_CHUNKS = CHANNELS * FILTER_M * ROW_CHUNKS | 1;
static_assert(WINDOW_BYTES + 16 * LANES * LANE_CHUNKS <= SHARED_BYTES,
              "the host has counted too little shared memory");

DEVICE uint32 filter_row_offset(uint32 channel, int tap_row)
{
    return 16 * (channel / CHANNELS * LANE_CHUNKS +
                 (channel % CHANNELS * FILTER_M + tap_row) * ROW_CHUNKS);
}

DEVICE uint32 lane_filter_offset()
{
    return filter_row_offset((uint32)thread_index() % LANES * CHANNELS, 0);
}

struct stored_filter_row {
    packet<INPUT_BYTES> weights[4 * ROW_CHUNKS];

    MEMBER void load(const char *filters, int64 row)
    {
        UNROLL
        for (int i = 0; i < FILTER_N; i++)
            weights[i] = global_read<INPUT_BYTES>(filters + (row * FILTER_N + i) * INPUT_BYTES);
    }

    MEMBER void share(uint32 address) const
    {
        UNROLL
        for (int i = 0; i < ROW_CHUNKS; i++) {
            packet<16> converted;
            UNROLL
            for (int j = 0; j < 4; j++)
                converted.word[j] = float_bits(input_value(weights[4 * i + j], 0));
            shared_write(address + 16 * i, converted);
        }
    }
};

/* A thread loads a few rows of filters at once, so that it waits for memory only once for them.
 * Channels past the last repeat its last row. */
DEVICE void share_filters(const kernel_arguments &arguments, uint32 shared, int chunk)
{
    constexpr int ROWS = BLOCK_CHANNELS * FILTER_M, MOST_LOADS = 16;
    constexpr int BATCH = MIN(DIVIDE_UP(ROWS, THREADS), MAX(MOST_LOADS / FILTER_N, 1));
    const matrices &tensors = arguments.product.first;
    NO_UNROLL
    for (uint32 first = thread_index(); first < ROWS; first += BATCH * THREADS) {
        stored_filter_row rows[BATCH] = {};
        UNROLL
        for (int i = 0; i < BATCH; i++)
            rows[i].load(tensors.b,
                         MIN(chunk * ROWS + first + i * THREADS, (uint32)tensors.n * FILTER_M - 1));
        UNROLL
        for (int i = 0; i < BATCH; i++) {
            const uint32 row = first + i * THREADS;
            if (row < ROWS)
                rows[i].share(shared + filter_row_offset(row / FILTER_M, row % FILTER_M));
        }
    }
}

typedef float sum_row[TILE_N][CHANNELS];

struct filter_row {
    packet<16> chunks[CHANNELS][ROW_CHUNKS];

    MEMBER void read(uint32 lane_filters, int tap_row)
    {
        UNROLL
        for (int i = 0; i < CHANNELS * ROW_CHUNKS; i++)
            chunks[i / ROW_CHUNKS][i % ROW_CHUNKS] = shared_read<16>(
                lane_filters + filter_row_offset(i / ROW_CHUNKS, tap_row) + i % ROW_CHUNKS * 16);
    }

    MEMBER void add_products(const window_row &window, sum_row &sums) const
    {
        UNROLL
        for (int tap = 0; tap < FILTER_N; tap++) {
            UNROLL
            for (int i = 0; i < TILE_N * CHANNELS; i++) {
                const int channel = i / TILE_N, column = i % TILE_N,
                          at = window_column(column, tap);
                if (at >= 0)
                    sums[column][channel] = multiply_add(
                        window.value[at][channel],
                        bits_float(chunks[channel][tap / 4].word[tap % 4]), sums[column][channel]);
            }
        }
    }
};

/* Moves C, D and the bias to an element, so that its neighbours along the row cost few
 * instructions. */
DEVICE subproblem moved_to(const kernel_arguments &arguments, subproblem image, int pixel,
                           int channel)
{
    int64 offset;
    output_offset(arguments, image, pixel, channel, offset);
    image.c += offset * OUTPUT_BYTES;
    image.d += offset * OUTPUT_BYTES;
    image.ldd = (uint32)image.ldd;
    image.bias += channel * OUTPUT_BYTES;
    return image;
}

/* Stores a row of a tile at the start of `line`. The image has `width` pixels from there on. */
DEVICE void store_row(const kernel_arguments &arguments, const subproblem &line, int width,
                      const sum_row &sums)
{
    UNROLL
    for (int column = 0; column < TILE_N; column += TILE_VECTOR) {
        sum_vector vector;
        UNROLL
        for (int i = 0; i < VECTOR_D; i++)
            vector.sum[i] = sums[column + i / CHANNELS][i % CHANNELS];
        if (column == 0 || !PAD_N || column < width)
            store_output(arguments, line, column, 0, vector);
    }
}
