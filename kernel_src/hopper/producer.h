/* The producer: one thread that keeps the ring full. For each step it waits until the stage is
 * empty, tells the full barrier how many bytes to expect, and starts the TMA loads. It goes on
 * to the next tile without waiting for the consumers. */
#pragma once

#include "hopper/sources.h"
#if PACKED_WEIGHT
#include "weight_only/hopper_loads.h"
#endif

/* Calls `act(row, k, offset)` for this block's share of each box of a tile. */
template <bool IS_A, typename ACT>
DEVICE void for_each_box(const work_item &item, int step, ACT act)
{
    typedef ring_operand<IS_A> shape;
    const int share =
        (IS_A ? position_in_cluster().column : position_in_cluster().row) * shape::SHARE_LINES;
    const int row = IS_A ? block_origin(item).row : block_origin(item).column;
    const int k = (item.first_step + step) * TILE_K;
    if (shape::TRIMMED && CLUSTER_BLOCKS > 1 && rows_from<IS_A>(item.gemm, row + share) <= 0)
        return;
    UNROLL
    for (int box = 0; box < shape::BOXES; box++)
        act(row + (shape::K_MAJOR ? share : box * LINE), k + (shape::K_MAJOR ? box * LINE : share),
            box * shape::BOX_BYTES + share * LINE_BYTES);
}

/* The bytes that arrive in this block for one tap of a step, from all blocks that share the
 * tile. */
template <bool IS_A> DEVICE int arriving_bytes(const work_item &item)
{
    typedef ring_operand<IS_A> shape;
    const int rows =
        rows_from<IS_A>(item.gemm, IS_A ? block_origin(item).row : block_origin(item).column);
    return shape::TRIMMED ? MAX(MIN(rows, shape::ROWS), 0) * STEP_BYTES : shape::TAP_BYTES;
}

/* The blocks in this one's row of the cluster, which share A, or in its column, which share B. */
template <bool IS_A> DEVICE int sharers()
{
    int ranks = 0;
    UNROLL
    for (int i = 0; i < ring_operand<IS_A>::SHARERS; i++)
        ranks |= 1 << (IS_A ? position_in_cluster().row + i * CLUSTER_M
                            : position_in_cluster().column * CLUSTER_M + i);
    return ranks;
}

template <bool IS_A, typename SOURCE>
DEVICE void load_tile(const kernel_arguments &arguments, const work_item &item,
                      const SOURCE &source, int step, int tap, const ring &at)
{
    const uint32 address =
        at.tiles() + (IS_A ? 0 : ring_operand<true>::BYTES + tap * ring_operand<false>::TAP_BYTES);
    for_each_box<IS_A>(item, step, [&](int row, int k, int offset) {
        source.load(arguments, item.gemm, row, k,
                    {address + offset, at.full(), sharers<IS_A>(), tap});
    });
}

/* Memory is idle while the previous kernel finishes. This uses the time to prefetch the first
 * tiles into L2, which is safe even if that kernel still writes them, because L2 is coherent. */
DEVICE void prefetch_first_tiles(const hopper_arguments &all, const work_item &item)
{
#if PACKED_WEIGHT
    return prefetch_strips(item, all.rest.product.schedule.prefetch);
#endif
    source_a a;
    source_b b;
    a.start(all, item.gemm);
    b.start(all, item.gemm);
    NO_UNROLL
    for (int step = 0; step < MIN(item.steps, all.rest.product.schedule.prefetch); step++) {
        for_each_box<false>(item, step,
                            [&](int row, int k, int) { b.prefetch(item.gemm, row, k); });
        for_each_box<true>(item, step, [&](int row, int k, int) { a.prefetch(item.gemm, row, k); });
    }
}

/* No thread may use an mbarrier before it is set up, in this block or in any other of the cluster.
 * Every thread calls the first of these, and each that uses mbarriers then calls the second. */
DEVICE void announce_setup()
{
    if (CLUSTER_BLOCKS > 1)
        cluster_arrive_relaxed();
}

/* With a single tile the producer is ready before the consumers have found theirs. So it has a
 * barrier of its own, with only the two warps that set up the mbarriers. */
constexpr bool PRODUCER_STARTS_ALONE = SINGLE_TILE && CLUSTER_BLOCKS == 1;
constexpr int START_BARRIER = 5, START_THREADS = 3 * WAVE_LANES;

DEVICE void await_setup(bool is_producer)
{
    if (CLUSTER_BLOCKS > 1)
        cluster_wait();
    else if (PRODUCER_STARTS_ALONE && is_producer)
        barrier_sync(START_BARRIER, START_THREADS);
    else if (PRODUCER_STARTS_ALONE)
        bar_sync(0, CONSUMERS * WARPGROUP);
    else
        barrier_sync(0, OPERANDS_BY_LOADERS ? THREADS : CONSUMERS * WARPGROUP + WAVE_LANES);
}

/* It waits as late as it can, when its first loads are ready to go. With SERPENTINE, every second
 * tile goes through k backwards, and so starts with the lines that L2 has got most recently. */
template <bool SERPENTINE>
DEVICE void produce(const hopper_arguments &all, ring &at, work_iterator next, work_item item,
                    bool working)
{
    const kernel_arguments &arguments = all.rest;
    bool backwards = false;
    if (!working)
        await_setup(true);
    for (bool first = true; working; working = next_tile(arguments, next, item), first = false) {
        source_a a;
        source_b b;
        a.start(all, item.gemm);
        b.start(all, item.gemm);
        const int taps = taps_of(arguments, item.gemm).count;
        const int bytes = arriving_bytes<true>(item) + taps * arriving_bytes<false>(item);
#if PACKED_WEIGHT
        const strip_source strips(item);
#endif
        if (first) {
            await_setup(true);
            griddepcontrol_wait();
        }
        NO_UNROLL
        for (int done = 0; done < item.steps; done++, at.advance()) {
            const int step = backwards ? item.steps - 1 - done : done;
            mbarrier_wait(at.empty(), at.parity ^ 1);
#if PACKED_WEIGHT
            strips.load(step, at, arriving_bytes<true>(item));
#else
            mbarrier_arrive_expect(at.full(), bytes);
            for (int tap = 0; tap < taps; tap++)
                load_tile<false>(arguments, item, b, step, tap, at);
#endif
            load_tile<true>(arguments, item, a, step, 0, at);
        }
        backwards = SERPENTINE && !backwards;
    }
}

/* A block must not end while another block's arrival at its mbarrier is in flight, and a relaxed
 * cluster barrier does not wait for those. So the producer stays until every stage has been
 * released. */
DEVICE void await_releases(ring at)
{
    NO_UNROLL
    for (int stage = 0; stage < STAGES; stage++, at.advance())
        mbarrier_wait(at.empty(), at.parity ^ 1);
}
