/* The moe family: the expert layer on MFMA, WMMA and mma.sync.
 *
 * Both products are one template, each with a tile of its own. A block takes one tile, and the grid
 * has as many blocks as any routing could need: those with no rows end at once. The chip deals them
 * out, so the load is even however the tokens fall. */
#pragma once

#include "moe/multiply.h"
#include "moe/passes.h"
#include "moe/store.h"

template <typename SHAPE>
DEVICE void run_tile(const moe_product_arguments &job, const expert_tile &tile, uint32 list)
{
    const wave_place place = wave_place::find<SHAPE>();
    const tile_storer<SHAPE> storer(job, tile, list);
    typename SHAPE::wave_sums sums;
    zero(sums);
    multiply_tile<SHAPE>(sums, job, tile, list, place);
    if (SHAPE::UP && tile.first >= job.product.first_prefetching)
        prefetch_next_weights<SHAPE::BLOCK>(job.product, tile.expert, tile.column_tile);
    storer.store(sums, job.product, tile, list, place);
}

template <typename SHAPE, int SHARED_BYTES>
DEVICE void run_product(const moe_product_arguments &job, uint32 list)
{
    static_assert(LIST_BYTES + (DIRECT_LOADS ? SHAPE::RING : 1) * tile_loader<SHAPE>::STAGE_BYTES <=
                          SHARED_BYTES &&
                      tile_storer<SHAPE>::END <= SHARED_BYTES,
                  "the host has counted too little shared memory");
    typedef typename SHAPE::short_shape short_shape;
    await_inputs();
    const expert_tile tile = list_rows<SHAPE>(job.routing, job.product.column_tiles, list);
    if (tile.rows <= 0)
        return;
    if (short_shape::M < SHAPE::M && tile.rows <= short_shape::M)
        run_tile<short_shape>(job, tile, list);
    else
        run_tile<SHAPE>(job, tile, list);
}

typedef product_shape<true, TILE_N, TILE_K, WAVES_M, WAVES_N, WAVES_K, STAGES> up_shape;
typedef product_shape<false, DOWN_TILE_N, DOWN_TILE_K, DOWN_WAVES_M, DOWN_WAVES_N, DOWN_WAVES_K,
                      DOWN_STAGES>
    down_shape;

KERNEL(cktune_product, moe_product_arguments, up_shape::BLOCK, UP_BLOCKS_PER_UNIT)
{
    SHARED_MEMORY(shared, UP_SHARED_BYTES);
    run_product<up_shape, UP_SHARED_BYTES>(arguments, shared);
}

KERNEL(cktune_moe_down, moe_product_arguments, down_shape::BLOCK, DOWN_BLOCKS_PER_UNIT)
{
    SHARED_MEMORY(shared, DOWN_SHARED_BYTES);
    run_product<down_shape, DOWN_SHARED_BYTES>(arguments, shared);
}
