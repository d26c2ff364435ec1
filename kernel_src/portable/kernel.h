/* The portable family: one source for MFMA, WMMA and mma.sync.
 *
 * A block takes a work item (product/work.h). For each step along k, its threads load a tile of
 * A and a tile of B into shared memory (loader.h), and each wave multiplies its own part of them
 * (multiply.h). pipelines.h has the ways to overlap the two. The sums then go through shared
 * memory to the epilogue, or to the workspace if k is split. */
#pragma once

#include "product/passes.h"

#include "portable/pipelines.h"
#if FOLDS_PHASES
#include "convolution/phase_repair.h"
#endif

/* A wave stages and stores its sums in parts. A part has one instruction's lines of D, and is as
 * long as it can be while it divides the wave's tile and has at most 1024 sums. */
template <int REPEATS, int MOST> struct largest_divisor {
    static constexpr int VALUE =
        REPEATS % MOST == 0 ? MOST : largest_divisor<REPEATS, MOST - 1>::VALUE;
};
template <int REPEATS> struct largest_divisor<REPEATS, 1> {
    static constexpr int VALUE = 1;
};

constexpr int STAGED_REPEATS = largest_divisor < D_ROW_MAJOR ? REPEATS_N : REPEATS_M,
              1024 / (mma::M * mma::N) > ::VALUE;
constexpr int STAGED_M = D_ROW_MAJOR ? 1 : STAGED_REPEATS,
              STAGED_N = D_ROW_MAJOR ? STAGED_REPEATS : 1;
typedef staging_tile<STAGED_M * mma::M, STAGED_N * mma::N> wave_staging;

static_assert((PIPELINE == PIPELINE_V4 ? STAGES : 1) * STAGE_BYTES <= TOTALS_OFFSET &&
                  WAVES_M * WAVES_N * wave_staging::BYTES <= TOTALS_OFFSET,
              "the host has counted too little shared memory");

DEVICE void store_sums(const kernel_arguments &arguments, const work_item &item,
                       const wave_sums &sums, uint32 shared, int wave)
{
    const uint32 address = shared + wave * wave_staging::BYTES;
    constexpr int ACROSS = REPEATS_N / STAGED_N, PARTS = REPEATS_M / STAGED_M * ACROSS;

    /* Only the writes to shared memory need constant register indices. The loop around them
     * stays rolled, so that the code has one copy of the epilogue. */
    NO_UNROLL
    for (uint32 round = 0; round < PARTS; round++) {
        UNROLL
        for (int index = 0; index < PARTS * STAGED_REPEATS; index++) {
            const int part = index / STAGED_REPEATS, i = index % STAGED_REPEATS % STAGED_M,
                      j = index % STAGED_REPEATS % STAGED_N;
            if (part == round)
                write_to_staging<wave_staging>(
                    address, sums.sums[part / ACROSS * STAGED_M + i][part % ACROSS * STAGED_N + j],
                    i, j);
        }
        wave_staging::flush(
            arguments, item, address,
            {item.origin.row + wave_origin(wave).row + (int)(round / ACROSS) * STAGED_M * mma::M,
             item.origin.column + wave_origin(wave).column +
                 (int)(round % ACROSS) * STAGED_N * mma::N});
    }
}

KERNEL(cktune_product, kernel_arguments, THREADS, BLOCKS_PER_UNIT)
{
    SHARED_MEMORY(shared, SHARED_BYTES);
    const int wave = wave_index();
    work_iterator at = first_work(arguments.product.schedule, block_index());
    await_inputs();

    for (work_item item; next_work(arguments, at, item);) {
        wave_sums sums = {};
        main_loop steps = {arguments, item, shared, wave, sums};
        run_pipeline(steps);
#if FOLDS_PHASES
        repair_sums(arguments, item.gemm, sums, [&](int row, int column) {
            return coordinates{item.origin.row + wave_origin(wave).row + row,
                               item.origin.column + wave_origin(wave).column + column};
        });
#endif
        store_sums(arguments, item, sums, shared, wave);
        if ((REDUCTION == REDUCTION_LAST_BLOCK || REDUCTION == REDUCTION_STREAM) &&
            !is_unsplit(item))
            reduce_if_last(arguments, item, shared);
        if (!PERSISTENT)
            break;
        block_barrier();
    }
}
