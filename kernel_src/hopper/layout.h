/* The roles of a block's warpgroups, and the layout of its shared memory.
 *
 * wgmma takes 64 rows of one operand (called tall here) and up to 256 rows of the other (called
 * wide). The tall operand is A. With SWAP it is B, so that the weights fill the 64 rows when m
 * is small. */
#pragma once

#include "hopper/arguments.h"
#include "product/work.h"
#include "tile/warpgroup.h"

/* The consumers either work on each tile together, or take tiles in turn (ping-pong), so that
 * one stores while the other multiplies. */
constexpr bool PING_PONG = SCHEDULER == SCHEDULER_INTERWAVE;
#if !PACKED_WEIGHT
constexpr int K_CONSUMERS = 1; /* that take the steps of a tile in turn: the first alone stores */
#endif
constexpr int STORING_CONSUMERS = CONSUMERS / K_CONSUMERS;
constexpr int TILE_CONSUMERS = PING_PONG ? 1 : STORING_CONSUMERS;

/* Each consumer has BANDS bands of 64 tall rows, and each thread SUMS sums in a band. */
constexpr int TALL = SWAP ? TILE_N : TILE_M, BANDS = TALL / 64 / TILE_CONSUMERS, SUMS = WGMMA_N / 2;

constexpr int CLUSTER_BLOCKS = CLUSTER_M * CLUSTER_N;

/* Tiles are made of 128-byte lines, which TMA and wgmma swizzle in groups of eight. */
constexpr int LINE_BYTES = BOX_LINE_BYTES, LINE = LINE_BYTES / INPUT_BYTES;

/* An operand's room in a stage. The blocks of a cluster that share a tile each load a part of
 * every box, and multicast it.
 *
 * If a convolution's taps reuse a load, the gathered operand is one box with a halo of extra
 * pixels, and the filter has one tile for each tap. */
template <bool IS_A> struct ring_operand {
    static constexpr bool K_MAJOR = IS_A ? A_K_MAJOR : B_K_MAJOR;
    static constexpr bool HAS_HALO = REUSE > 1 && IS_A == (OPERATION != OP_CONV_BWD_WEIGHT);
    static constexpr int TAPS = IS_A || HAS_HALO ? 1 : REUSE;
    static constexpr int ROWS = IS_A ? TILE_M : TILE_N, SHARERS = IS_A ? CLUSTER_N : CLUSTER_M;

    typedef tma_tile<IS_A ? INPUT_TYPE : B_TYPE, ROWS, TILE_K, K_MAJOR ? ROW_MAJOR : COLUMN_MAJOR,
                     HAS_HALO ? HALO_PIXELS * SHARERS : 0>
        tile;

    static constexpr int BOXES = HAS_HALO ? 1 : tile::BOXES;
    static constexpr int SHARE_LINES = tile::BOX_LINES / SHARERS, BOX_BYTES = tile::BOX_BYTES;
    static constexpr int TAP_BYTES = BOXES * BOX_BYTES, BYTES = TAPS * TAP_BYTES;

    /* TMA is slow to fill lines with zeros, so rows past the operand's end are not loaded. They
     * keep what was there before, which only reaches sums that are never stored. */
    static constexpr bool TRIMMED = K_MAJOR && OPERATION != OP_GROUPED_GEMM && (!IS_A || RANK == 0);
};

/* How a warpgroup shares out a swizzled square of 64 lines by 64 pixels of 16 bits. A thread has
 * the same VECTOR pixels in each of its LINES lines, which are APART lines apart. */
template <int VECTOR> struct square_share {
    static constexpr int BYTES = 2 * VECTOR, ACROSS = 64 / VECTOR;
    static constexpr int APART = WARPGROUP / ACROSS, LINES = 64 / APART;

    DEVICE int pixel()
    {
        return (uint32)thread_index() % ACROSS * VECTOR;
    }

    DEVICE int line()
    {
        return (uint32)thread_index() % WARPGROUP / ACROSS;
    }

    /* Whole periods of the swizzle are added last, to become constant offsets. */
    DEVICE uint32 offset(int i)
    {
        return tma_tile<TYPE_FP16, 64, 64>::offset(line() + i * APART % 8, 2 * pixel()) +
               i * APART / 8 * 8 * LINE_BYTES;
    }
};

/* The taps that one step multiplies, and the pixels from each to the next. */
struct step_taps {
    int count, pixels;
};

DEVICE step_taps taps_of(const kernel_arguments &arguments, const subproblem &gemm)
{
#if REUSE > 1
    return {ring_operand<false>::HAS_HALO ? 1
            : BY_PHASES                   ? gemm.axis[0].taps.value
                                          : REUSE,
            arguments.axis[0].tap_step};
#else
    return {1, 0};
#endif
}

#if PACKED_WEIGHT
constexpr int STAGE_BYTES = ring_operand<true>::BYTES + WEIGHT_STAGE_BYTES;
#else
constexpr int STAGE_BYTES = ring_operand<true>::BYTES + ring_operand<false>::BYTES;
#endif

/* After the ring, each consumer has room to stage its stores, and for the scales and bias of the
 * wide operand. A block with a single tile stages its stores in the ring instead, which it then no
 * longer needs, so that the ring can be longer. */
constexpr bool STAGING_IN_RING =
    SINGLE_TILE && STORES != STORES_DIRECT && STAGING_BYTES <= STAGE_BYTES && STAGES > 2;
constexpr int STAGING_OFFSET = STAGES * STAGE_BYTES;
constexpr int FACTORS_OFFSET =
    STAGING_OFFSET + (STAGING_IN_RING ? 0 : STORING_CONSUMERS * STAGING_BYTES);
constexpr int BARRIERS_OFFSET = FACTORS_OFFSET + CONSUMERS * FACTOR_BYTES;
static_assert(BARRIERS_OFFSET + 16 * STAGES + 16 <= SHARED_BYTES,
              "the host has counted too little shared memory");

/* A position in the ring of stages. A stage's `full` barrier counts the bytes that have arrived.
 * Its `empty` barrier counts the warps, in the whole cluster, that have finished reading it. */
struct ring {
    uint32 shared;
    int stage, parity;

    MEMBER uint32 tiles() const
    {
        return shared + stage * STAGE_BYTES;
    }

    MEMBER uint32 full() const
    {
        return shared + BARRIERS_OFFSET + 8 * stage;
    }

    MEMBER uint32 empty() const
    {
        return full() + 8 * STAGES;
    }

    MEMBER uint32 turn(int consumer) const
    {
        return shared + BARRIERS_OFFSET + 16 * STAGES + 8 * consumer;
    }

    MEMBER void advance()
    {
        if (++stage == STAGES) {
            stage = 0;
            parity ^= 1;
        }
    }

    MEMBER void skip(uint32 steps)
    {
        steps += stage;
        stage = steps % STAGES;
        parity ^= steps / STAGES % 2;
    }
};

/* False when the block is done. */
DEVICE bool next_tile(const kernel_arguments &arguments, work_iterator &next, work_item &item)
{
    return !SINGLE_TILE && next_work(arguments, next, item);
}

/* Within a cluster that shares operands, ranks run down the rows first. */
DEVICE coordinates position_in_cluster()
{
    const uint32 rank = (uint32)block_index() % CLUSTER_BLOCKS;
    return {(int)(rank % CLUSTER_M), (int)(rank / CLUSTER_M)};
}

DEVICE coordinates block_origin(const work_item &item)
{
    return {item.origin.row + position_in_cluster().row * TILE_M,
            item.origin.column + position_in_cluster().column * TILE_N};
}

struct tensor_map_bytes {
    alignas(64) char bytes[128];
};

constexpr bool LISTS_MAPS = OPERATION == OP_GROUPED_GEMM && GROUPS == GROUPS_LISTED;

struct hopper_arguments {
    tensor_map_bytes maps[LISTS_MAPS ? LISTED_MAPS : PLAIN_MAPS];
    kernel_arguments rest;
};
