/* The order of one member's tiles: a band of `order` rows of tiles at a time, column by column, so
 * that the tiles in progress share their operands in L2. */
#pragma once

#include "parameters.h"

struct corner {
    int row, column;
};

DEVICE corner tile_corner(uint32 tile, uint32 tiles_m, uint32 tiles_n, uint32 order)
{
    const uint32 band = tile / (order * tiles_n), within = tile % (order * tiles_n);
    const uint32 height = MIN(order, tiles_m - band * order);
    const uint32 across = within / height;
    return {(int)(band * order + within % height) * SPAN_M,
            (int)(band % 2 ? tiles_n - 1 - across : across) * SPAN_N};
}

/* The offset of an element from the start of a matrix D. */
DEVICE int64 matrix_offset(int64 row, int64 column, int64 ld)
{
    return D_ROW_MAJOR ? row * ld + column : column * ld + row;
}
