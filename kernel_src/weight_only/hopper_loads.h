/* The producer's loads of packed weights, in the weight_only_hopper family.
 *
 * That family is the hopper family's kernel with this file and hopper_multiply.h in place of its B.
 * Each strip's share of a step comes by one bulk copy. Strips past the end are not loaded: what
 * lies in their place only reaches sums that are never stored. */
#pragma once

#include "hopper/layout.h"
#include "weight_only/weights.h"

constexpr int WEIGHTS_OFFSET = ring_operand<true>::BYTES;
static_assert(TILE_STRIPS * STRIP_STEP_BYTES <= WEIGHT_STAGE_BYTES,
              "the host has counted too little shared memory");

DEVICE void prefetch_strips(const work_item &item, int steps)
{
    prefetch_operands(item, steps, 0, 1);
}

struct strip_source {
    const item_weights weights;
    const char *const first;
    const int64 pitch;

    MEMBER explicit strip_source(const work_item &item)
        : weights(item), first(weights.at(0, 0)),
          pitch((int64)weights.matrix.blocks() * weight_type::BLOCK_BYTES)
    {
    }

    MEMBER void copy(const ring &at, const char *from, int bytes, int strips) const
    {
        UNROLL
        for (int strip = 0; strip < TILE_STRIPS; strip++, from += pitch)
            if (strip < strips)
                bulk_load<EVICT == EVICT_B>(at.tiles() + WEIGHTS_OFFSET + strip * STRIP_STEP_BYTES,
                                            from, bytes, at.full());
    }

    /* Tells the full barrier of the step's bytes, with those of A, and starts the copies. */
    MEMBER void load(int step, const ring &at, int bytes_of_a) const
    {
        const int bytes =
            MIN(weights.blocks - step * STEP_BLOCKS, STEP_BLOCKS) * weight_type::BLOCK_BYTES;
        const char *from = first + (int64)step * STRIP_STEP_BYTES;
        mbarrier_arrive_expect(at.full(), bytes_of_a + weights.strips * bytes);
        if (weights.strips == TILE_STRIPS) /* a constant count needs no branches */
            copy(at, from, bytes, TILE_STRIPS);
        else
            copy(at, from, bytes, weights.strips);
    }
};
