/* Stores a consumer's sums through staging tiles in shared memory: to D, or to the workspace if
 * k is split. A cluster that splits k instead adds up its parts through distributed shared
 * memory. */
#pragma once

#include "hopper/multiply.h"
#include "product/staging.h"

DEVICE coordinates from_tall_and_wide(int tall, int wide)
{
    return SWAP ? coordinates{wide, tall} : coordinates{tall, wide};
}

/* The compiler works out the addresses of all copies of the stores ahead of the loop over tiles,
 * and with ANY_EPILOGUE they are too many to keep in registers. What derives from this value is
 * worked out for each tile instead. */
DEVICE int for_this_tile(int value)
{
    if (ANY_EPILOGUE && STORES != STORES_DIRECT)
        pin(value);
    return value;
}

/* Writes a warp's 16 by WIDE sums, from wide row `first_wide` on, to a staging tile at tall row
 * `to_tall`. */
template <typename STAGING, int WIDE>
DEVICE void write_to_staging(uint32 address, const sum_type (&sums)[SUMS], int first_wide,
                             int to_tall)
{
    UNROLL
    for (int i = 0; i < WIDE / 2; i += 2) {
        const coordinates at = from_tall_and_wide(to_tall + lane_index() / 4 + i / 2 % 2 * 8,
                                                  i / 4 * 8 + thread_column());
        STAGING::template write<2, !SWAP>(address, at.row, at.column, sums + first_wide / 2 + i);
    }
}

constexpr int STAGED_WIDE = WGMMA_N % 32 && WGMMA_N % 24 == 0 ? 24 : MIN(WGMMA_N, 32);
constexpr int LAST_STAGED_WIDE = WGMMA_N % STAGED_WIDE;
constexpr int STAGED_GAP = SWAP == D_ROW_MAJOR ? 4 : 8; /* pairs of sums along a line need more */
template <int WIDE>
using warp_staging = staging_tile<SWAP ? WIDE : 16, SWAP ? 16 : WIDE, STAGED_GAP>;

template <int WIDE>
DEVICE void flush_staging(const kernel_arguments &arguments, const work_item &item, uint32 address,
                          int tall, int wide)
{
    const coordinates origin = block_origin(item), offset = from_tall_and_wide(tall, wide);
    warp_staging<WIDE>::flush(arguments, item, address,
                              {origin.row + offset.row, origin.column + offset.column});
}

/* Each warp stores its own sums. This handles any D, any beta, and any reduction except a
 * cluster's. The loops stay rolled, so that the code has one copy of the epilogue. */
DEVICE void store_directly(const kernel_arguments &arguments, const work_item &item,
                           const consumer_sums &sums, uint32 staging, int first_row, int warp)
{
    constexpr int STAGED_BYTES = warp_staging<STAGED_WIDE>::BYTES, ACROSS = WGMMA_N / STAGED_WIDE;
    constexpr int LAST = MAX(LAST_STAGED_WIDE, 8);
    static_assert(4 * STAGED_BYTES <= STAGING_BYTES || REDUCTION == REDUCTION_CLUSTER,
                  "the host has counted too little staging");
    const uint32 address = for_this_tile(staging + warp * STAGED_BYTES);
    const int tall = first_row + 16 * warp;
    NO_UNROLL
    for (uint32 turn = 0; turn < BANDS * ACROSS; turn++) {
        UNROLL
        for (int i = 0; i < BANDS * ACROSS; i++)
            if (i == turn)
                write_to_staging<warp_staging<STAGED_WIDE>, STAGED_WIDE>(
                    address, sums.sums[i / ACROSS], i % ACROSS * STAGED_WIDE, 0);
        flush_staging<STAGED_WIDE>(arguments, item, address, tall + turn / ACROSS * 64,
                                   turn % ACROSS * STAGED_WIDE);
    }
    if constexpr (LAST_STAGED_WIDE > 0) {
        NO_UNROLL
        for (int band = 0; band < BANDS; band++) {
            UNROLL
            for (int i = 0; i < BANDS; i++)
                if (i == band)
                    write_to_staging<warp_staging<LAST>, LAST>(address, sums.sums[i],
                                                               WGMMA_N - LAST, 0);
            flush_staging<LAST>(arguments, item, address, tall + 64 * band, WGMMA_N - LAST);
        }
    }
}

/* A remote read returns four sums. A shorter vector selects its own from those. */
DEVICE packet<PIECE_BYTES> piece_at(packet<16> values, uint32 address)
{
    packet<PIECE_BYTES> piece;
    if (PIECE_BYTES < 16 && address & 8)
        values = {{values.word[2], values.word[3]}};
    if (PIECE_BYTES < 8 && address & 4)
        values.word[0] = values.word[1];
    UNROLL
    for (int i = 0; i < PIECE_SUMS; i++)
        piece.word[i] = values.word[i];
    return piece;
}

typedef staging_tile<TILE_M, TILE_N, STAGED_GAP> block_staging;
constexpr int CONSUMER_THREADS = STORING_CONSUMERS * WARPGROUP;

/* A thread adds up several vectors at once, so that many remote reads are in flight. */
constexpr int BATCH_VECTORS =
    MAX(MIN(block_staging::VECTORS / CONSUMER_THREADS / 2, 4 / VECTOR_PIECES), 1);
constexpr int BATCH_PARTS = BATCH_VECTORS * VECTOR_PIECES > 1 ? 4 : 8;

DEVICE void reduce_vectors(const kernel_arguments &arguments, const work_item &item, uint32 shared,
                           int first_vector, int past)
{
    coordinates at[BATCH_VECTORS];
    bool inside[BATCH_VECTORS];
    sum_vector totals[BATCH_VECTORS] = {};
    UNROLL
    for (int i = 0; i < BATCH_VECTORS; i++) {
        at[i] = block_staging::vector_origin(first_vector + i * CONSUMER_THREADS);
        inside[i] =
            first_vector + i * CONSUMER_THREADS < past &&
            is_inside(item.gemm, item.origin.row + at[i].row, item.origin.column + at[i].column);
    }
    NO_UNROLL
    for (int first = 0; first < item.parts; first += BATCH_PARTS) {
        constexpr int PIECES = BATCH_VECTORS * VECTOR_PIECES;
        packet<16> values[BATCH_PARTS * PIECES] = {};
        UNROLL
        for (int i = 0; i < BATCH_PARTS * PIECES; i++) {
            const int which = i % PIECES / VECTOR_PIECES;
            const uint32 address = shared + block_staging::offset(at[which].row, at[which].column);
            if (inside[which] && first + i / PIECES < item.parts)
                values[i] = cluster_read(
                    mapa((address & ~15) + i % VECTOR_PIECES * 16, first + i / PIECES));
        }
        UNROLL
        for (int i = 0; i < BATCH_PARTS * PIECES; i++) {
            const int which = i % PIECES / VECTOR_PIECES;
            add_piece(totals[which], i % VECTOR_PIECES,
                      piece_at(values[i], block_staging::offset(at[which].row, at[which].column)));
        }
    }
    UNROLL
    for (int i = 0; i < BATCH_VECTORS; i++)
        if (inside[i])
            store_output(arguments, item.gemm, item.origin.row + at[i].row,
                         item.origin.column + at[i].column, totals[i]);
}

/* The blocks of a cluster hold the parts of one tile. Each writes its part to shared memory, in
 * place of its ring. It then adds up a share of the tile from all blocks, in the order of their
 * ranks. */
DEVICE void reduce_in_cluster(const kernel_arguments &arguments, const work_item &item,
                              const consumer_sums &sums, uint32 shared, int first_row, int warp)
{
    static_assert(block_staging::BYTES <= STAGING_OFFSET || REDUCTION != REDUCTION_CLUSTER,
                  "the ring is too small for a tile of sums");
    bar_sync(1, CONSUMER_THREADS);
    UNROLL
    for (int band = 0; band < BANDS; band++)
        write_to_staging<block_staging, WGMMA_N>(shared, sums.sums[band], 0,
                                                 first_row + 64 * band + 16 * warp);
    cluster_arrive_shared();
    const int share =
        divide(block_staging::VECTORS + item.parts - 1, arguments.product.schedule.parts);
    const int past = MIN((item.part + 1) * share, block_staging::VECTORS);
    cluster_wait();

    NO_UNROLL
    for (int first = item.part * share + thread_index(); first < past;
         first += BATCH_VECTORS * CONSUMER_THREADS)
        reduce_vectors(arguments, item, shared, first, past);
    cluster_arrive_relaxed();
    cluster_wait();
}
