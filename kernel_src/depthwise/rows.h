/* What the kernels of the depthwise_rows family share.
 *
 * A thread owns a tile of results and streams the tile's window through its registers, row by row.
 * So its registers grow with the filter's width only, and every value is converted once. AHEAD rows
 * are in flight: as soon as one is converted, the next load takes its place.
 *
 * In nhwc a load brings CHANNELS channels of one pixel, and LANES neighbouring threads take
 * neighbouring channels. In nchw it brings several pixels of one channel, and neighbouring threads
 * take neighbouring tiles. A window then starts SHIFT pixels into its first aligned vector.
 *
 * With STAGED, in nhwc, a block's tiles are neighbours in one image, and it first copies their
 * whole window to shared memory, padding and all. Threads then read their rows with no check of
 * bounds. */
#pragma once

#include "depthwise/arguments.h"

typedef tile_walk_arguments kernel_arguments;

#include "depthwise/common.h"

constexpr int CHANNELS = TILE_K, SLOTS = THREADS / LANES; /* tiles that a block takes at once */
constexpr int BLOCK_CHANNELS = LANES * CHANNELS;

typedef window_axis<TILE_N, FILTER_N, STRIDE_N, DILATION_N, SCATTERED ? PAD_LEFT % STRIDE_N : 0>
    columns;
constexpr int FIRST_COLUMN = SCATTERED ? PAD_LEFT / STRIDE_N - columns::BACK : -PAD_LEFT;
constexpr int LOADED_PIXELS = CHANNELS_FIRST ? SOURCE_VECTOR : 1,
              SHIFT = FIRST_COLUMN & (LOADED_PIXELS - 1);
constexpr bool STAGED = BLOCK_M * BLOCK_N > 1;

/* A thread's tile. Its loads are offsets from the first image of the block's turn. */
struct row_tile {
    int first_image, image, channel, row, column;
    bool live;
};

/* Where a thread's tile lies among those of a STAGED block. Elsewhere both are 0. */
DEVICE int slot_row()
{
    return (uint32)thread_index() / LANES % BLOCK_M;
}

DEVICE int slot_column()
{
    return (uint32)thread_index() / LANES / BLOCK_M % BLOCK_N;
}

DEVICE row_tile find_tile(const kernel_arguments &arguments, int chunk, int turn)
{
    const int first = STAGED ? turn : turn * SLOTS;
    row_tile tile = {divide(first, arguments.image_tiles)};
    tile.channel = chunk * BLOCK_CHANNELS + (uint32)thread_index() % LANES * CHANNELS;
    tile.image = first + (STAGED ? 0 : (uint32)thread_index() / LANES);
    tile.row = divide_in_place(tile.image, arguments.image_tiles);
    tile.column = divide_in_place(tile.row, arguments.tiles_across) * BLOCK_N + slot_column();
    tile.row = tile.row * BLOCK_M + slot_row();
    tile.live = tile.image < arguments.product.first.m && tile.channel < arguments.product.first.n;
    if (STAGED)
        tile.live &= arguments.down.first_result + tile.row * TILE_M < arguments.down.result &&
                     tile.column * TILE_N < arguments.across.result;
    return tile;
}

/* Reads rows of LENGTH pixels from a tensor. The first pixel is SKIPPED past the start of a vector
 * of PIXELS. A load that would fall outside the image is moved inside, which is cheaper than
 * leaving it out. Its value is then masked to zero, or its whole row is not used. */
template <int LENGTH, int PIXELS, int SKIPPED> struct row_reader {
    static constexpr int BYTES = PIXELS * CHANNELS * INPUT_BYTES;
    static constexpr int LOADS = DIVIDE_UP(SKIPPED + LENGTH, PIXELS);

    struct loaded {
        packet<BYTES> vectors[LOADS];
    };

    struct converted {
        float value[LENGTH][CHANNELS];
    };

    const char *base;
    uint32 height, width, top, left, pixel_bytes, first_byte;

    MEMBER row_reader(const kernel_arguments &arguments, const char *tensor, row_tile tile,
                      int rows, int row_pixels, int first_row, int first_column)
        : height(tile.live ? rows : 0), width(row_pixels), top(first_row),
          left(first_column - SKIPPED)
    {
        const uint32 channels = arguments.product.first.n, plane = rows * width;
        const uint32 image_bytes = channels * plane * INPUT_BYTES;
        base = tensor + (int64)tile.first_image * image_bytes;
        pixel_bytes = (CHANNELS_FIRST ? 1 : channels) * INPUT_BYTES;
        first_byte = (tile.image - tile.first_image) * image_bytes +
                     tile.channel * (CHANNELS_FIRST ? plane : 1) * INPUT_BYTES;
    }

    MEMBER bool has_row(int row) const
    {
        return top + row < height;
    }

    MEMBER loaded load(int row) const
    {
        const uint32 row_byte = has_row(row) ? first_byte + (top + row) * width * pixel_bytes : 0;
        loaded to;
        UNROLL
        for (int i = 0; i < LOADS; i++)
            to.vectors[i] = buffer_load<BYTES>(
                base, true, row_byte + MIN(left + i * PIXELS, width - PIXELS) * pixel_bytes, true);
        return to;
    }

    /* Loads the top row with zeros outside the image, so that it needs no masks. */
    MEMBER loaded load_padded() const
    {
        const uint32 first = first_byte + (top * width + left) * pixel_bytes;
        const uint32 end = has_row(0) ? width : 0;
        loaded to;
        UNROLL
        for (int i = 0; i < LOADS; i++)
            to.vectors[i] = buffer_load<BYTES>(base, true, first + i * PIXELS * pixel_bytes,
                                               left + i * PIXELS < end);
        return to;
    }

    template <bool MASKS> MEMBER converted convert(loaded from) const
    {
        constexpr int WORDS = DIVIDE_UP(BYTES, 4);
        UNROLL
        for (int i = 0; i < (MASKS ? LOADS * WORDS : 0); i++)
            from.vectors[i / WORDS].word[i % WORDS] &= left + i / WORDS * PIXELS < width ? ~0u : 0;
        converted to;
        UNROLL
        for (int i = 0; i < LENGTH * CHANNELS; i++) {
            const int at = SKIPPED * CHANNELS + i, each = PIXELS * CHANNELS;
            to.value[i / CHANNELS][i % CHANNELS] = input_value(from.vectors[at / each], at % each);
        }
        return to;
    }
};

typedef row_reader<columns::SPAN, LOADED_PIXELS, SHIFT> window_reader;
typedef window_reader::converted window_row;

/* Streams the window of a tile, for TAP_ROWS rows of the filter. */
template <int TAP_ROWS> struct window_stream {
    typedef window_axis<TILE_M, TAP_ROWS, STRIDE_M, DILATION_M> rows;
    static constexpr int BLOCK_ROWS = rows::SPAN + (BLOCK_M - 1) * rows::STEP;
    static constexpr int BLOCK_COLUMNS = columns::SPAN + (BLOCK_N - 1) * columns::STEP;
    static constexpr int PIXEL_BYTES = BLOCK_CHANNELS * INPUT_BYTES;
    static_assert(!STAGED || (BLOCK_COLUMNS * PIXEL_BYTES <= WINDOW_PITCH &&
                              BLOCK_ROWS * WINDOW_PITCH <= WINDOW_BYTES),
                  "the host has counted too little shared memory");

    const window_reader reader;
    const uint32 shared;
    window_reader::loaded ahead[AHEAD];

    /* The row of the filter that joins a row of the window to one of the tile, or -1. */
    DEVICE int tap_row(int at, int row)
    {
        const uint32 apart = SCATTERED ? row - (at - rows::BACK) * STRIDE_M : at - row * STRIDE_M;
        return apart <= rows::REACH && apart % DILATION_M == 0 ? (int)apart / DILATION_M : -1;
    }

    DEVICE bool is_used(int at)
    {
        bool used = false;
        UNROLL
        for (int row = 0; row < TILE_M; row++)
            used |= tap_row(at, row) >= 0;
        return used;
    }

    MEMBER window_stream(const kernel_arguments &arguments, const char *tensor, row_tile tile,
                         int first_tap_row, uint32 address)
        : reader(arguments, tensor, tile, arguments.down.source, arguments.across.source,
                 arguments.down.first_source + tile.row * rows::STEP + first_tap_row * DILATION_M,
                 FIRST_COLUMN + tile.column * columns::STEP),
          shared(address)
    {
    }

    /* Copies the window of a STAGED block to shared memory. A thread takes the same vector of each
     * row. A barrier must follow. */
    MEMBER void stage(const kernel_arguments &arguments, int chunk) const
    {
        constexpr uint32 BYTES = SOURCE_VECTOR * INPUT_BYTES, VECTORS = PIXEL_BYTES / BYTES;
        constexpr int MOST = OPERATION_IS_WEIGHT ? 12 : 24,
                      BATCH = DIVIDE_UP(BLOCK_ROWS, DIVIDE_UP(BLOCK_ROWS, MOST));
        const uint32 top = reader.top - slot_row() * rows::STEP,
                     row_bytes = reader.width * reader.pixel_bytes;
        const uint32 channel_byte = chunk * PIXEL_BYTES + thread_index() % VECTORS * BYTES;
        NO_UNROLL
        for (uint32 at = thread_index(); at < BLOCK_COLUMNS * VECTORS; at += THREADS) {
            const uint32 x = reader.left - slot_column() * columns::STEP + at / VECTORS;
            const uint32 height =
                x < reader.width && channel_byte < reader.pixel_bytes ? arguments.down.source : 0;
            NO_UNROLL
            for (int first = 0; first < BLOCK_ROWS; first += BATCH) {
                const uint32 first_byte =
                    (top + first) * row_bytes + x * reader.pixel_bytes + channel_byte;
                packet<BYTES> vectors[BATCH];
                UNROLL
                for (int i = 0; i < BATCH; i++)
                    vectors[i] = buffer_load<BYTES>(reader.base, true, first_byte + i * row_bytes,
                                                    top + first + i < height);
                UNROLL
                for (int i = 0; i < BATCH; i++)
                    if (BLOCK_ROWS % BATCH == 0 || first + i < BLOCK_ROWS)
                        shared_write(shared + (first + i) * WINDOW_PITCH + at * BYTES, vectors[i]);
            }
        }
    }

    MEMBER window_reader::loaded load(int at) const
    {
        window_reader::loaded row = {};
        if (!ROLLED && !is_used(at))
            return row;
        if (!STAGED)
            return reader.load(at);
        const uint32 address = shared +
                               (slot_row() * rows::STEP + MIN(at, rows::SPAN - 1)) * WINDOW_PITCH +
                               slot_column() * columns::STEP * PIXEL_BYTES +
                               (uint32)thread_index() % LANES * window_reader::BYTES;
        UNROLL
        for (int i = 0; i < window_reader::LOADS; i++)
            row.vectors[i] = shared_read<window_reader::BYTES>(address + i * PIXEL_BYTES);
        return row;
    }

    MEMBER void start()
    {
        UNROLL
        for (int at = 0; at < AHEAD; at++)
            ahead[at] = load(at);
    }

    /* Calls `act(values, row, tap_row)` for each row of the tile that these rows of the window add
     * to. Rows in the padding are left out. */
    template <typename ACT> MEMBER void take_rows(int first, ACT act)
    {
        UNROLL
        for (int i = 0; i < AHEAD; i++) {
            const int at = first + i;
            const window_row values = reader.convert<!STAGED>(ahead[i]);
            if (AHEAD < rows::SPAN)
                ahead[i] = load(at + AHEAD);
            if (!reader.has_row(at))
                continue;
            UNROLL
            for (int row = 0; row < TILE_M; row++)
                if (tap_row(at, row) >= 0)
                    act(values, row, tap_row(at, row));
        }
    }

    template <typename ACT> MEMBER void for_each_row(ACT act)
    {
        if constexpr (ROLLED) {
            NO_UNROLL
            for (int first = 0; first < rows::SPAN; first += AHEAD)
                take_rows(first, act);
        } else {
            UNROLL
            for (int first = 0; first < rows::SPAN; first += AHEAD)
                take_rows(first, act);
        }
    }
};

/* The pixel of a window's row that a tap joins to a column of the tile, or -1. */
DEVICE constexpr int window_column(int column, int tap)
{
    const int scattered =
        column + PAD_LEFT % STRIDE_N - tap * DILATION_N + columns::BACK * STRIDE_N;
    if (!SCATTERED)
        return column * STRIDE_N + tap * DILATION_N;
    return scattered % STRIDE_N == 0 ? scattered / STRIDE_N : -1;
}
