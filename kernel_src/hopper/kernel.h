/* The hopper family: a warp-specialized kernel with TMA and wgmma.
 *
 * One producer thread fills a ring of stages in shared memory by TMA (producer.h), and one or
 * two consumer warpgroups multiply them with wgmma (multiply.h). Each stage has two mbarriers,
 * full and empty, so the producer runs ahead, even into the next tile, while the consumers
 * store. The blocks of a cluster either share operands by multicast, or split k. */
#pragma once

#include "hopper/producer.h"
#include "hopper/store_tma.h"
#include "product/passes.h"
#if PACKED_WEIGHT
#include "packed/pack.h"
#include "weight_only/hopper_multiply.h"
#endif
#if FOLDS_PHASES
#include "convolution/phase_repair.h"
#endif
#if OPERANDS_BY_LOADERS
#include "hopper/plane_loader.h"
#endif

/* Either the producer arrives at a full barrier, or the four warps of a loader of planes do, and
 * one of its threads for what comes by TMA. */
constexpr int FILLERS = 4 * (OPERANDS_BY_LOADERS > 0) + (OPERANDS_BY_LOADERS < 2);

/* One warp sets up the full barriers, and another the rest. */
template <bool FULL> DEVICE void set_up_barriers(ring at)
{
    if (elect_one()) {
        UNROLL
        for (at.stage = 0; at.stage < STAGES; at.stage++)
            mbarrier_init(FULL ? at.full() : at.empty(),
                          FULL ? FILLERS : 4 * TILE_CONSUMERS * CLUSTER_BLOCKS);
        if (PING_PONG && !FULL) {
            mbarrier_init(at.turn(0), 4);
            mbarrier_init(at.turn(1), 4);
        }
        fence_mbarrier_init();
    }
    if (PRODUCER_STARTS_ALONE) {
        wave_barrier();
        bar_arrive(START_BARRIER, START_THREADS);
    }
}

DEVICE void prefetch_if_used(const hopper_arguments &all, int map)
{
    constexpr int OF_A = 1 << MAP_A | ring_operand<true>::TRIMMED << MAP_A_EDGE;
    constexpr int OF_B = 1 << MAP_B | ring_operand<false>::TRIMMED << MAP_B_EDGE;
    constexpr int OF_D = (WGMMA_N >= 64) << MAP_D | (LAST_CHUNK_WIDE > 0) << MAP_D_EDGE;
    constexpr int USED = OF_A * (OPERANDS_BY_LOADERS < 1) |
                         OF_B * (OPERANDS_BY_LOADERS < 2 && !PACKED_WEIGHT) |
                         OF_D * (STORES == STORES_TMA);
    if (OPERATION != OP_GROUPED_GEMM && USED >> map & 1)
        prefetch_tensor_map(&all.maps[map]);
}

DEVICE void consume(const hopper_arguments &all, ring at, work_iterator next, work_item item,
                    bool working, int wave)
{
    const kernel_arguments &arguments = all.rest;
    const int consumer = K_CONSUMERS > 1 ? wave / 4 % TILE_CONSUMERS : wave / 4, warp = wave % 4;
    const int first_row = PING_PONG ? 0 : consumer * 64 * BANDS;
    const bool by_tma = STORES != STORES_DIRECT && arguments.product.beta == 0;
    tma_storer storer = {all, at.shared + STAGING_OFFSET + consumer * STAGING_BYTES,
                         at.shared + FACTORS_OFFSET + consumer * FACTOR_BYTES, consumer, warp};

    for (int count = 0; working; working = next_tile(arguments, next, item), count++) {
        if (PING_PONG && count % 2 != consumer) {
            at.skip(item.steps);
            continue;
        }
        /* Factors that are always read hold no registers from one tile to the next. */
        if (by_tma || (ANY_EPILOGUE && STORES != STORES_DIRECT))
            storer.factors.read(arguments.product, item, first_row);
        if (PING_PONG)
            mbarrier_wait(at.turn(consumer), (count / 2 + 1 - consumer) % 2);

        consumer_sums sums;
#if PACKED_WEIGHT
        if (!multiply_weights(sums, at, item, first_row, wave))
            return;
#else
        multiply_steps(sums, at, item, taps_of(arguments, item.gemm), first_row, consumer);
#endif
#if FOLDS_PHASES
        repair_sums(arguments, item.gemm, sums, [&](int tall, int wide) {
            const coordinates origin = block_origin(item),
                              at = from_tall_and_wide(first_row + tall, wide);
            return coordinates{origin.row + at.row, origin.column + at.column};
        });
#endif
        if (REDUCTION == REDUCTION_CLUSTER)
            return reduce_in_cluster(arguments, item, sums, at.shared, first_row, warp);
        if (STAGING_IN_RING)
            storer.staging = staging_stage(at, consumer).tiles();
        if (by_tma)
            storer.store(item, sums, first_row);
        else
            store_directly(arguments, item, sums, storer.staging, first_row, warp);
    }
    if (STORES == STORES_TMA)
        tma_store_wait_read<0>();
}

DEVICE bool find_first_work(const kernel_arguments &arguments, uint32 block, work_iterator &next,
                            work_item &item)
{
    if (!WORK_IN_ARGUMENTS)
        griddepcontrol_wait();
    next = first_work(arguments.product.schedule, block / CLUSTER_BLOCKS);
    return SINGLE_TILE ? find_item(arguments, next.item, item) : next_work(arguments, next, item);
}

DEVICE void run_producer(const hopper_arguments &all, ring at, int wave)
{
    work_iterator next;
    work_item item;
    announce_setup();
    if constexpr (CONSUMER_REGISTERS > 0)
        setmaxnreg_decrease<PRODUCER_REGISTERS>();
#if OPERANDS_BY_LOADERS
    const bool working = find_first_work(all.rest, block_index(), next, item);
    await_setup(true);
    griddepcontrol_wait();
    load_planes(all, at, next, item, working, wave / 4 - CONSUMERS);
    griddepcontrol_launch_dependents();
#else
    if (wave != 4 * CONSUMERS || !elect_one())
        return;
    const bool working = find_first_work(all.rest, block_index(), next, item);
    if (WORK_IN_ARGUMENTS && !SINGLE_TILE && working)
        prefetch_first_tiles(all, item);
    produce<ALTERNATES>(all, at, next, item, working);

    /* Start the next kernel now, so that its prefetches follow this kernel's last loads. */
    griddepcontrol_launch_dependents();
    if (CLUSTER_BLOCKS > 1)
        await_releases(at);
#endif
}

/* Behind another library's kernel, nothing hides the time until the first load. One thread takes
 * hundreds of cycles for each part of the set-up, so the parts run side by side: the producer finds
 * its first tile while four consumer warps fetch the tensor maps and set up the mbarriers. */
KERNEL(cktune_product, hopper_arguments, THREADS, BLOCKS_PER_UNIT)
{
    SHARED_MEMORY(shared, SHARED_BYTES);
    const ring start = {shared, 0, 0};
    const int wave = wave_index();
    if (wave >= 4 * CONSUMERS)
        return run_producer(arguments, start, wave);

    if (wave == 0 && elect_one()) {
        prefetch_if_used(arguments, MAP_B);
        prefetch_if_used(arguments, MAP_A);
    }
    if (wave == 1)
        set_up_barriers<true>(start);
    if (wave == 3)
        set_up_barriers<false>(start);
    if (wave == 2 && elect_one()) {
        prefetch_if_used(arguments, MAP_A_EDGE);
        prefetch_if_used(arguments, MAP_B_EDGE);
    }
    wave_barrier();
    announce_setup();

    /* The shuffle keeps ptxas from finding the tile ahead of the set-up. */
    const uint32 block = SINGLE_TILE ? first_lane(block_index() + lane_index()) : block_index();
    work_iterator next;
    work_item item;
    const bool working = find_first_work(arguments.rest, block, next, item);
    await_setup(false);

    if (SINGLE_TILE && wave == 0 && elect_one())
        prefetch_first_tiles(arguments, item);
    if (wave == 2 && elect_one()) {
        prefetch_if_used(arguments, MAP_D);
        prefetch_if_used(arguments, MAP_D_EDGE);
    }
    wave_barrier();
    if constexpr (CONSUMER_REGISTERS > 0)
        setmaxnreg_increase<CONSUMER_REGISTERS>();
    griddepcontrol_wait();
    consume(arguments, start, next, item, working, wave);
}
