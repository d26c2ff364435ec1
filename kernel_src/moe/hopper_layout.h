/* The moe_hopper family's shared memory, and the two rings that its warps talk through. */
#pragma once

#include "moe/layer.h"
#include "tile/warpgroup.h"

constexpr int WEIGHT_LINES = 256, STRIPS = WEIGHT_LINES / PACKED_COLUMNS;
constexpr int STEP_VALUES =
    PACKED_WEIGHT ? PACKED_DEPTH : BOX_LINE_BYTES / ELEMENT_BYTES<OPERAND_TYPE>;
constexpr int CONSUMER_WARPS = 8, LOADER_WARPS = 3;

typedef tma_tile<OPERAND_TYPE, WEIGHT_LINES, STEP_VALUES> weight_tile;
typedef tma_tile<OPERAND_TYPE, TILE_M, STEP_VALUES> row_tile;

/* Packed weights are one block of each strip, as it is stored. */
constexpr int WEIGHT_BYTES = PACKED_WEIGHT
                                 ? DIVIDE_UP(STRIPS * packed_weights::BLOCK_BYTES, 1024) * 1024
                                 : weight_tile::BYTES;

/* A stage's block scales are one for each row, and one for each band of each consumer. */
constexpr int STAGE_BYTES = WEIGHT_BYTES + row_tile::BYTES;
constexpr int STAGE_SCALE_BYTES = SCALE == SCALE_BLOCK ? 4 * TILE_M + 16 : 0;
constexpr int PATCH_BYTES = 512, CLAIMS = 2, CLAIM_BYTES = 16 + 16 * TILE_M;

constexpr int PATCHES_OFFSET = STAGES * STAGE_BYTES;
constexpr int SCALES_OFFSET = PATCHES_OFFSET + CONSUMER_WARPS * PATCH_BYTES;
constexpr int CLAIMS_OFFSET = SCALES_OFFSET + STAGES * STAGE_SCALE_BYTES;
constexpr int STAGE_BARRIERS = CLAIMS_OFFSET + CLAIMS * CLAIM_BYTES,
              CLAIM_BARRIERS = STAGE_BARRIERS + 16 * STAGES,
              REQUEST_BARRIER = CLAIM_BARRIERS + 16 * CLAIMS;
static_assert(REQUEST_BARRIER + 8 <= SHARED_BYTES, "the host has counted too little shared memory");

/* A place in a ring whose slots each have two mbarriers, full and empty. */
template <int SLOTS, int BARRIERS> struct ring_place {
    uint32 shared;
    int slot = 0, parity = 0;

    MEMBER uint32 full() const
    {
        return shared + BARRIERS + 16 * slot;
    }

    MEMBER uint32 empty() const
    {
        return full() + 8;
    }

    MEMBER void advance(int count = 1)
    {
        slot += count;
        parity ^= slot >= SLOTS;
        slot -= slot >= SLOTS ? SLOTS : 0;
    }

    MEMBER void set_up(int fillers, int emptiers)
    {
        UNROLL
        for (int i = 0; i < SLOTS; i++) {
            mbarrier_init(full() + 16 * i, fillers);
            mbarrier_init(empty() + 16 * i, emptiers);
        }
    }
};

/* One arrival for the whole warp, after all that its lanes have done. */
DEVICE void warp_arrives(uint32 barrier)
{
    wave_barrier();
    if (lane_index() == 0)
        mbarrier_arrive(barrier);
}

struct stage_ring : ring_place<STAGES, STAGE_BARRIERS> {
    /* The slot of a claim's first step of rows, if they stay while the weights go round the ring.
     * Otherwise -1. */
    int first_kept = -1;

    /* Where two claims' rows fit, the next can be loaded while the last are in use. */
    DEVICE bool keeps_two_claims(int steps)
    {
        return 2 * steps <= STAGES;
    }

    MEMBER void keep_rows(int claim_slot, int steps)
    {
        first_kept = keeps_two_claims(steps) ? claim_slot * steps : 0;
    }

    MEMBER int row_slot(int step) const
    {
        return first_kept < 0 ? slot : first_kept + step;
    }

    MEMBER weight_tile weights() const
    {
        return {shared + slot * STAGE_BYTES};
    }

    MEMBER row_tile rows(int step) const
    {
        return {shared + row_slot(step) * STAGE_BYTES + WEIGHT_BYTES};
    }

    MEMBER uint32 row_scales(int step) const
    {
        return shared + SCALES_OFFSET + row_slot(step) * STAGE_SCALE_BYTES;
    }

    MEMBER uint32 band_scales() const
    {
        return shared + SCALES_OFFSET + slot * STAGE_SCALE_BYTES + 4 * TILE_M;
    }
};

/* The work that a block has claimed: one tile of rows by some tiles of columns. It has no rows once
 * the work is done. */
struct claim_header {
    int expert, rows;
    int first_tile, end_tile;
};

/* After its header, a claim has these arrays. Past its rows the first two hold -1. */
enum claim_array { INPUT_ROWS, CHOICES, ROUTING_WEIGHTS, ROW_SCALES };

struct claim_ring : ring_place<CLAIMS, CLAIM_BARRIERS> {
    MEMBER uint32 header() const
    {
        return shared + CLAIMS_OFFSET + slot * CLAIM_BYTES;
    }

    MEMBER uint32 at(claim_array array, int row) const
    {
        return header() + 16 + 4 * (array * TILE_M + row);
    }

    /* The loaders arrive here when they are near the end of a claim. */
    MEMBER uint32 request() const
    {
        return shared + REQUEST_BARRIER;
    }

    /* Waits until all warps are done with the claim before this one, if there was one. */
    MEMBER void await_previous_end() const
    {
        static_assert(CLAIMS == 2);
        mbarrier_wait(shared + CLAIM_BARRIERS + 16 * (slot ^ 1) + 8, parity ^ slot ^ 1);
    }

    MEMBER claim_header await() const
    {
        mbarrier_wait(full(), parity);
        packet<16> words = shared_read<16>(header());
        UNROLL
        for (int i = 0; i < 4; i++) /* tells the compiler that all lanes agree */
            words.word[i] = shuffle(words.word[i], 0);
        return __builtin_bit_cast(claim_header, words);
    }
};

/* A consumer has two bands of 64 lines: a gate and its up, or else 128 columns. */
template <typename PRODUCT> constexpr int CONSUMER_COLUMNS = WEIGHT_LINES / 2 / PRODUCT::HALVES;

/* With no bias, the routing weight goes into the scales of its row, and the epilogue reads less. */
template <typename PRODUCT>
constexpr bool WEIGHT_IN_SCALES =
    PRODUCT::WEIGHTED && !BIAS && (SCALED_SUMS || SCALE == SCALE_BLOCK);
