/* Adds up the partial sums of split-K.
 *
 * Each part of a tile is stored unrounded in a slot of the workspace, laid out like D. The slots
 * are added in order, either by a second kernel or by the block that finishes last, which an
 * atomic counter for each tile identifies. So the result is the same on every run, and no block
 * waits for another. Only REDUCTION_ATOMIC adds the parts as they come, into one slot. */
#pragma once

#include "product/epilogue.h"
#include "product/work.h"

constexpr int WORKER_VECTORS = WORKER_M * WORKER_N / VECTOR_D;
constexpr int WORKER_INNER = D_ROW_MAJOR ? WORKER_N : WORKER_M;
constexpr int64 SLOT_BYTES = WORKER_M * WORKER_N * 4;

/* A vector of sums is loaded and stored in pieces of at most 16 bytes. */
constexpr int PIECE_SUMS = MIN(VECTOR_D, 4), PIECE_BYTES = 4 * PIECE_SUMS;
constexpr int VECTOR_PIECES = VECTOR_D / PIECE_SUMS;

DEVICE void add_piece(sum_vector &sums, int piece, packet<PIECE_BYTES> values)
{
    UNROLL
    for (int i = 0; i < PIECE_SUMS; i++)
        sums.sum[piece * PIECE_SUMS + i] += bits_sum(values.word[i]);
}

template <int COUNT> DEVICE packet<4 * COUNT> pack_sums(const sum_type *sums)
{
    packet<4 * COUNT> values;
    UNROLL
    for (int i = 0; i < COUNT; i++)
        values.word[i] = sum_bits(sums[i]);
    return values;
}

DEVICE void store_part(const schedule &plan, const work_item &item, int row, int column,
                       const sum_vector &sums)
{
    char *to =
        plan.partial_sums + (item.first_slot + item.part) * SLOT_BYTES +
        4 * (int)matrix_offset(row - item.origin.row, column - item.origin.column, WORKER_INNER);
    if (REDUCTION == REDUCTION_ATOMIC) {
        UNROLL
        for (int i = 0; i < VECTOR_D; i++)
            atomic_add_float((float *)to + i, sums.sum[i]);
    } else {
        UNROLL
        for (int i = 0; i < VECTOR_PIECES; i++)
            global_write(to + i * PIECE_BYTES, pack_sums<PIECE_SUMS>(sums.sum + i * PIECE_SUMS));
    }
}

DEVICE bool is_unsplit(const work_item &item)
{
    return REDUCTION == REDUCTION_NONE || (REDUCTION == REDUCTION_STREAM && item.parts == 1);
}

/* Stores the main loop's sums: to D, or to the workspace if the tile is split. */
DEVICE void store_result(const kernel_arguments &arguments, const work_item &item, int row,
                         int column, const sum_vector &sums)
{
    if (is_unsplit(item))
        store_output(arguments, item.gemm, row, column, sums);
    else
        store_part(arguments.product.schedule, item, row, column, sums);
}

/* Where vector `index` of a tile starts in the product. */
DEVICE coordinates vector_position(const work_item &item, int index)
{
    const int outer = index * VECTOR_D / WORKER_INNER, inner = index * VECTOR_D % WORKER_INNER;
    return {item.origin.row + (D_ROW_MAJOR ? outer : inner),
            item.origin.column + (D_ROW_MAJOR ? inner : outer)};
}

/* Adds up vector `index` of a tile, and stores it to D. The parts are read in batches, so that
 * their loads overlap. */
DEVICE void reduce_vector(const kernel_arguments &arguments, const work_item &item, int index)
{
    constexpr int BATCH = 8;
    const int row = vector_position(item, index).row, column = vector_position(item, index).column;
    if (!is_inside(item.gemm, row, column))
        return;

    const char *from = arguments.product.schedule.partial_sums + item.first_slot * SLOT_BYTES +
                       4 * VECTOR_D * index;
    sum_vector sums = {};
    NO_UNROLL
    for (int first = 0; first < item.parts; first += BATCH) {
        packet<PIECE_BYTES> values[BATCH * VECTOR_PIECES] = {};
        UNROLL
        for (int i = 0; i < BATCH * VECTOR_PIECES; i++)
            if (first + i / VECTOR_PIECES < item.parts)
                values[i] =
                    global_read<PIECE_BYTES>(from + (first + i / VECTOR_PIECES) * SLOT_BYTES +
                                             i % VECTOR_PIECES * PIECE_BYTES);
        UNROLL
        for (int i = 0; i < BATCH * VECTOR_PIECES; i++)
            add_piece(sums, i % VECTOR_PIECES, values[i]);
    }
    store_output(arguments, item.gemm, row, column, sums);
}

/* The whole block calls this once its part is stored. `word` is free shared memory. */
DEVICE void reduce_if_last(const kernel_arguments &arguments, const work_item &item, uint32 word)
{
    release_to_device();
    block_barrier();
    if (thread_index() == 0)
        shared_write<4>(
            word, {{(uint32)atomic_add(arguments.product.schedule.counters + item.counter, 1)}});
    block_barrier();
    if ((int)shared_read<4>(word).word[0] != item.parts - 1)
        return;
    acquire_from_device();
    for (int index = thread_index(); index < WORKER_VECTORS; index += THREADS)
        reduce_vector(arguments, item, index);
}

#if REDUCE_PASS
/* Touches the pages of the partial sums and of D, so that their addresses are translated early. */
DEVICE void prefetch_pages(const kernel_arguments &arguments, const work_item &item, int index)
{
    const coordinates at = vector_position(item, index);
    int64 offset;
    if (!is_inside(item.gemm, at.row, at.column) ||
        !output_offset(arguments, item.gemm, at.row, at.column, offset))
        return;
    prefetch_input(item.gemm.d + offset * OUTPUT_BYTES);
    prefetch_input(arguments.product.schedule.partial_sums + item.first_slot * SLOT_BYTES);
}

/* With dependent launch, it finds its vector while the main kernel still runs. */
KERNEL(cktune_reduce, kernel_arguments, REDUCE_THREADS, 1)
{
    constexpr uint32 BLOCKS = DIVIDE_UP(WORKER_VECTORS, REDUCE_THREADS);
    const int index = block_index() % BLOCKS * REDUCE_THREADS + thread_index();
    if (!WORK_IN_ARGUMENTS)
        await_inputs();
    work_item item;
    const bool working =
        index < WORKER_VECTORS && find_part(arguments, block_index() / BLOCKS, 0, item);
    if (WORK_IN_ARGUMENTS) {
        if (working && thread_index() == 0)
            prefetch_pages(arguments, item, index);
        await_inputs();
    }
    if (working)
        reduce_vector(arguments, item, index);
}
#endif
