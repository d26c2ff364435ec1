/* The order in which one GEMM's tiles are computed (block swizzling). The tiles are taken in
 * bands of `order` rows, column by column within a band, so that the tiles in progress share
 * their operands in L2. Every other band runs right to left, and so starts with the columns that
 * are still cached. */
#pragma once

#include "product/parameters.h"

struct coordinates {
    int row, column;
};

DEVICE coordinates origin_in_band(int band, int order, int down, int across, int tiles_n)
{
    return {(band * order + down) * WORKER_M,
            (band % 2 ? tiles_n - 1 - across : across) * WORKER_N};
}

/* For subproblems that all have the schedule's count of tiles. */
DEVICE coordinates tile_origin(int tile, const schedule &plan)
{
    if (SINGLE_TILE) { /* all rows are one band */
        const int down = divide_in_place(tile, plan.order);
        return origin_in_band(0, 0, down, tile, 0);
    }
    int across = divide_in_place(tile, plan.band_tiles);
    const bool whole = (tile + 1) * plan.order.value <= plan.tiles_m;
    const int down = divide_in_place(across, whole ? plan.order : plan.last_order);
    return origin_in_band(tile, plan.order.value, down, across, plan.tiles_n);
}

DEVICE coordinates tile_origin(uint32 tile, uint32 tiles_m, uint32 tiles_n, uint32 order)
{
    const uint32 band = tile / (order * tiles_n), within = tile % (order * tiles_n);
    const uint32 height = MIN(order, tiles_m - band * order);
    return origin_in_band(band, order, within % height, within / height, tiles_n);
}

/* The offset of an element from the start of a matrix D. */
DEVICE int64 matrix_offset(int64 row, int64 column, int64 ld)
{
    return D_ROW_MAJOR ? row * ld + column : column * ld + row;
}
