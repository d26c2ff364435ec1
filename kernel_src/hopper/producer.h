/* The producer: one thread that keeps the ring full, across tiles. */
#pragma once

#include "hopper/sources.h"

/* Calls `act(row, k, offset)` for this block's share of each box of a tile. */
template <bool IS_A, typename ACT> DEVICE void for_each_box(const work &item, int step, ACT act)
{
    typedef tile<IS_A> shape;
    const int share =
        (IS_A ? place_in_cluster().column : place_in_cluster().row) * shape::SHARE_LINES;
    const int row = IS_A ? block_corner(item).row : block_corner(item).column;
    const int k = (item.first_step + step) * TILE_K;
    if (shape::TRIMMED && rows_from<IS_A>(item.of, row + share) <= 0)
        return;
    UNROLL
    for (int box = 0; box < shape::BOXES; box++)
        act(row + (shape::K_MAJOR ? share : box * LINE), k + (shape::K_MAJOR ? box * LINE : share),
            box * shape::BOX_BYTES + share * LINE_BYTES);
}

/* What lands in this block for one tap of a step, from all that share the tile. */
template <bool IS_A> DEVICE int landing_bytes(const work &item)
{
    typedef tile<IS_A> shape;
    const int rows =
        rows_from<IS_A>(item.of, IS_A ? block_corner(item).row : block_corner(item).column);
    return shape::TRIMMED ? MAX(MIN(rows, shape::ROWS), 0) * STEP_BYTES : shape::TAP_BYTES;
}

/* The blocks in this one's row of the cluster, which share A, or in its column, which share B. */
template <bool IS_A> DEVICE int sharers()
{
    int ranks = 0;
    UNROLL
    for (int i = 0; i < tile<IS_A>::SHARERS; i++)
        ranks |= 1 << (IS_A ? place_in_cluster().row + i * CLUSTER_M
                            : place_in_cluster().column * CLUSTER_M + i);
    return ranks;
}

template <bool IS_A, typename SOURCE>
DEVICE void load_tile(const kernel_arguments &arguments, const work &item, const SOURCE &source,
                      int step, int tap, const ring &at)
{
    const uint32 address =
        at.tiles() + (IS_A ? 0 : tile<true>::BYTES + tap * tile<false>::TAP_BYTES);
    for_each_box<IS_A>(item, step, [&](int row, int k, int offset) {
        source.load(arguments, item.of, row, k,
                    {address + offset, at.full(), sharers<IS_A>(), tap});
    });
}

/* While the kernel ahead drains, memory is idle. Hints fill that time with the first tiles: they
 * deliver no value, and L2 is coherent, so they are right whatever that kernel still writes. */
DEVICE void hint_first_tiles(const hopper_arguments &all, const work &item)
{
    source_a a;
    source_b b;
    a.start(all, item.of);
    b.start(all, item.of);
    NO_UNROLL
    for (int step = 0; step < MIN(item.steps, all.rest.product.schedule.prefetch); step++) {
        for_each_box<false>(item, step, [&](int row, int k, int) { b.prefetch(item.of, row, k); });
        for_each_box<true>(item, step, [&](int row, int k, int) { a.prefetch(item.of, row, k); });
    }
}

DEVICE void produce(const hopper_arguments &all, ring &at, cursor next, work item, bool working)
{
    const kernel_arguments &arguments = all.rest;
    for (; working; working = next_work(arguments, next, item)) {
        source_a a;
        source_b b;
        a.start(all, item.of);
        b.start(all, item.of);
        const int taps = taps_of(arguments, item.of).count;
        const int bytes = landing_bytes<true>(item) + taps * landing_bytes<false>(item);
        NO_UNROLL
        for (int step = 0; step < item.steps; step++, at.advance()) {
            mbarrier_wait(at.empty(), at.parity ^ 1);
            mbarrier_arrive_expect(at.full(), bytes);
            for (int tap = 0; tap < taps; tap++)
                load_tile<false>(arguments, item, b, step, tap, at);
            load_tile<true>(arguments, item, a, step, 0, at);
        }
    }
}

/* No block may end while another's signal is on its way to it, and a relaxed cluster barrier can
 * overtake one. So the producer stays until every stage has been released. */
DEVICE void await_releases(ring at)
{
    NO_UNROLL
    for (int stage = 0; stage < STAGES; stage++, at.advance())
        mbarrier_wait(at.empty(), at.parity ^ 1);
}
