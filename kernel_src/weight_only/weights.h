/* The packed weights of a work item, for both weight-only families. */
#pragma once

#include "product/work.h"
#include "tile/packed.h"

typedef packed_format<INPUT_TYPE, WEIGHT_TYPE, WEIGHT_SCALE, ZERO_POINTS> weight_type;

/* One step takes STEP_BLOCKS blocks from each of the tile's strips. */
constexpr int TILE_STRIPS = TILE_N / PACKED_COLUMNS, STEP_BLOCKS = TILE_K / PACKED_DEPTH;
constexpr int STRIP_STEP_BYTES = STEP_BLOCKS * weight_type::BLOCK_BYTES;

struct item_weights {
    packed_matrix<weight_type> matrix;
    int first_strip, first_block;
    int strips, blocks; /* that exist, from the first on */

    MEMBER explicit item_weights(const work_item &item)
        : matrix{item.gemm.b, item.gemm.n, item.gemm.k},
          first_strip((uint32)item.origin.column / PACKED_COLUMNS),
          first_block(item.first_step * STEP_BLOCKS),
          strips(MIN(matrix.strips() - first_strip, TILE_STRIPS)),
          blocks(MIN(matrix.blocks() - first_block, item.steps * STEP_BLOCKS))
    {
    }

    MEMBER const char *at(int strip, int step) const
    {
        return matrix.block(first_strip + strip, first_block + step * STEP_BLOCKS);
    }
};

/* Memory is idle while the previous kernel finishes. This uses the time to prefetch the first steps
 * of the weights into L2, and for each tile one row of A. Each of `threads` does a share. */
DEVICE void prefetch_operands(const work_item &item, int steps, int thread, int threads)
{
    const item_weights weights(item);
    const subproblem &gemm = item.gemm;
    const int bytes = MIN(weights.blocks, steps * STEP_BLOCKS) * weight_type::BLOCK_BYTES;
    if (bytes <= 0)
        return;
    const int row = item.origin.row + (uint32)item.origin.column / TILE_N;
    const int first_k = item.first_step * TILE_K;
    const int row_bytes = MIN(gemm.k - first_k, item.steps * TILE_K) * INPUT_BYTES & ~15;
    if (ALIGNED_ROWS && thread == threads - 1 && row < gemm.m && row_bytes > 0)
        prefetch_input(gemm.a + (row * gemm.lda + first_k) * INPUT_BYTES, row_bytes);
    NO_UNROLL
    for (int strip = thread; strip < weights.strips; strip += threads)
        prefetch_input(weights.at(strip, 0), bytes);
}
