/* The work of one block in the moe_few_rows family: up to ROWS rows, each by STRIPS strips of its
 * own expert's weights. A strip is 16 rows of weights. K_WAVES waves share a row, and take its
 * steps in turn.
 *
 * The first product has one row, a choice's token. The second has all the choices of one token. */
#pragma once

#include "moe/layer.h"

constexpr int STRIP_LINES = PACKED_COLUMNS;

template <bool IS_UP, int MOST_ROWS, int WAVES_DEEP, int STRIP_COUNT>
struct few_rows_tile : layer_product<IS_UP> {
    typedef layer_product<IS_UP> layer;
    static constexpr int ROWS = MOST_ROWS, K_WAVES = WAVES_DEEP, STRIPS = STRIP_COUNT;
    static constexpr int BLOCK = ROWS * K_WAVES * WAVE_LANES;
    static constexpr int LINES = STRIPS * STRIP_LINES, COLUMNS = LINES / layer::HALVES;

    /* Shared memory has each wave's sums, and then the rows. */
    static constexpr int ROWS_OFFSET = 4 * ROWS * K_WAVES * LINES;

    int output_row, column_tile;
    int row, k_index; /* the wave's */
    int choice;       /* of that row, or -1 if a token has fewer */

    MEMBER explicit few_rows_tile(const few_rows_moe_arguments &job)
        : output_row((uint32)block_index() / job.product.column_tiles),
          column_tile((uint32)block_index() % job.product.column_tiles),
          row(ROWS == 1 ? 0 : (uint32)wave_index() / K_WAVES),
          k_index(K_WAVES == 1 ? 0 : (uint32)wave_index() % K_WAVES),
          choice(IS_UP                     ? output_row
                 : row < job.routing.top_k ? output_row * job.routing.top_k + row
                                           : -1)
    {
    }

    /* With the gate in halves, the second half of the lines are the up rows of the first half. */
    DEVICE int line_of(int column, int half)
    {
        return layer::IN_HALVES ? half * COLUMNS + column : layer::HALVES * column + half;
    }

    /* Lines past the end repeat the last column, and their sums are dropped. */
    MEMBER int weight_row_of(const moe_product &product, uint32 line) const
    {
        const int column =
            column_tile * COLUMNS + (layer::IN_HALVES ? line % COLUMNS : line / layer::HALVES);
        return layer::weight_row(product, MIN(column, product.columns - 1),
                                 layer::IN_HALVES ? line / COLUMNS : line % layer::HALVES);
    }
};
