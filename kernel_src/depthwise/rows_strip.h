/* Forward and backward-data of the depthwise_rows family, with a strip for each thread.
 *
 * A thread walks down `strip_rows` rows of results, one tile in each round of its loop. A row of
 * the window also adds to the first rows of the next tile, whose sums are carried into the next
 * round. So the thread reads its filter once and each row of its window once, and stores a row of
 * results as soon as it is complete. Its loads stay AHEAD rows ahead all the way, which keeps
 * memory busy while it multiplies. In nhwc it also prefetches into L2, `prefetch_rows` further
 * ahead. */
#pragma once

#include "depthwise/rows_image.h"

typedef window_stream<FILTER_M> tile_window;
typedef tile_window::rows rows;

/* The rows of the window that are taken before the first round. A round takes rows::STEP more. */
constexpr int LEAD = MAX(rows::SPAN - rows::STEP, 0);
constexpr int SUM_ROWS = TILE_M + rows::REACH;
static_assert(rows::STEP % AHEAD == 0, "a row must have the same registers in every round");

/* Loads the rows of a strip's window in order, with zeros for the padding. */
struct strip_window {
    window_reader reader;
    const int prefetch_rows;
    window_reader::loaded ahead[AHEAD];

    MEMBER strip_window(const kernel_arguments &arguments, row_tile tile)
        : reader(arguments, arguments.product.first.a, tile, arguments.down.source,
                 arguments.across.source, arguments.down.first_source + tile.row * step(arguments),
                 FIRST_COLUMN + tile.column * columns::STEP),
          prefetch_rows(arguments.prefetch_rows)
    {
        const int end = reader.top + step(arguments) + rows::SPAN - rows::STEP;
        reader.base = computed_once(reader.base);
        reader.height = MIN((int)reader.height, MAX(end, 0));
        UNROLL
        for (int at = 0; at < AHEAD; at++)
            ahead[at] = load_next();
    }

    /* The rows from one strip's window to the next. */
    DEVICE int step(const kernel_arguments &arguments)
    {
        return SCATTERED ? (uint32)arguments.strip_rows / STRIDE_M
                         : arguments.strip_rows * STRIDE_M;
    }

    /* Neighbouring lanes take the pixels of a tile's row in turn, and so cover all its lines. */
    MEMBER void prefetch() const
    {
        const uint32 x =
            reader.left + (uint32)thread_index() % columns::STEP - (uint32)FIRST_COLUMN;
        const uint32 pixel = (reader.top + prefetch_rows) * reader.width + MIN(x, reader.width - 1);
        if (prefetch_rows > 0 && reader.has_row(prefetch_rows))
            prefetch_input(reader.base + (reader.first_byte + pixel * reader.pixel_bytes));
    }

    MEMBER window_reader::loaded load_next()
    {
        const window_reader::loaded row = reader.load_padded();
        if (!CHANNELS_FIRST)
            prefetch();
        reader.top++;
        return row;
    }

    MEMBER window_row take(int at)
    {
        const window_row values = reader.convert<false>(ahead[at % AHEAD]);
        ahead[at % AHEAD] = load_next();
        return values;
    }
};

/* Stores the rows of a strip in order. In backward-data the first few may lie above the image. */
struct strip_results {
    subproblem line;
    int row, end, width;

    MEMBER strip_results(const kernel_arguments &arguments, row_tile tile)
        : row(arguments.down.first_result + tile.row * arguments.strip_rows),
          end(MIN(row + arguments.strip_rows, arguments.down.result)),
          width(arguments.across.result - tile.column * TILE_N)
    {
        line = moved_to(arguments, image_of(arguments, tile.image),
                        row * arguments.across.result + tile.column * TILE_N, tile.channel);
    }

    /* Returns whether the strip has more rows. */
    MEMBER bool store_next(const kernel_arguments &arguments, const sum_row &sums)
    {
        if (!SCATTERED || STRIDE_M == 1 || row >= 0)
            store_row(arguments, line, width, sums);
        const int64 row_bytes =
            arguments.across.result * (CHANNELS_FIRST ? 1 : line.ldd) * OUTPUT_BYTES;
        line.c += row_bytes;
        line.d += row_bytes;
        return ++row < end;
    }
};

struct strip_sums {
    filter_row filter[FILTER_M];
    sum_row sums[SUM_ROWS];

    /* Adds row `at` of the round's window to the rows of results that it has a part in. */
    MEMBER void add(const window_row &values, int at)
    {
        UNROLL
        for (int row = 0; row < SUM_ROWS; row++)
            if (tile_window::tap_row(at, row) >= 0)
                filter[tile_window::tap_row(at, row)].add_products(values, sums[row]);
    }

    MEMBER void carry()
    {
        UNROLL
        for (int i = 0; i < SUM_ROWS * TILE_N * CHANNELS; i++) {
            const int row = i / CHANNELS / TILE_N, column = i / CHANNELS % TILE_N;
            sums[row][column][i % CHANNELS] =
                row < rows::REACH ? sums[row + TILE_M][column][i % CHANNELS] : 0;
        }
    }
};

DEVICE void walk_strip(const kernel_arguments &arguments, strip_window &window, strip_sums &strip,
                       strip_results results)
{
    NO_UNROLL
    for (;; strip.carry()) {
        UNROLL
        for (int at = LEAD; at < LEAD + rows::STEP; at++) {
            strip.add(window.take(at), at);
            UNROLL
            for (int row = 0; row < TILE_M; row++)
                if (rows::last_source(row) == at && !results.store_next(arguments, strip.sums[row]))
                    return;
        }
    }
}

DEVICE void compute_strip(const kernel_arguments &arguments, uint32 shared)
{
    int turn = block_index();
    const int chunk = divide_in_place(turn, arguments.chunks);
    const row_tile tile = find_tile(arguments, chunk, turn);
    await_inputs();
    strip_window window(arguments, tile);
    share_filters(arguments, shared, chunk);
    block_barrier();
    if (!tile.live)
        return;

    strip_sums strip = {};
    UNROLL
    for (int i = 0; i < FILTER_M; i++)
        strip.filter[i].read(shared + lane_filter_offset(), i);
    UNROLL
    for (int at = 0; at < LEAD; at++)
        strip.add(window.take(at), at);
    walk_strip(arguments, window, strip, {arguments, tile});
}

/* The usual launch gets its own copy of the code, with no instructions for C. NVRTC drops those
 * only if it sees constants. The branch comes first, or clang would keep what both copies need in
 * registers throughout one of them. */
KERNEL(cktune_product, kernel_arguments, THREADS, BLOCKS_PER_UNIT)
{
    SHARED_MEMORY(shared, SHARED_BYTES);
    if (!is_usual(arguments.product))
        return compute_strip(arguments, shared);
    kernel_arguments usual = arguments;
    usual.product.beta = 0;
    usual.product.first.epilogue = 0;
    compute_strip(usual, shared);
}
