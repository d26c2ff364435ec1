/* Assigns work to the workers (blocks, or clusters of blocks).
 *
 * A work item is a range of steps along k, of one tile. With split-K a tile has several items,
 * called its parts. Worker w takes items w, w + workers, w + 2 workers and so on: just one in a
 * plain grid, and several in a persistent one. With stream-K, the steps of the last tiles form
 * one long range, and each worker finally takes an equal share of that, which may cross from
 * tile to tile. */
#pragma once

#include "product/parameters.h"

struct work_item {
    subproblem gemm;
    coordinates origin;
    int first_step, steps;

    /* This is part `part` of the tile's sum. The parts have consecutive slots in the workspace. */
    int part, parts, first_slot;
    int counter;
};

/* If the sizes are all in the arguments, a block can find its first item without reading device
 * memory, while the previous kernel still runs. */
constexpr bool WORK_IN_ARGUMENTS = OPERATION != OP_GROUPED_GEMM || GROUPS == GROUPS_LISTED;

struct work_iterator {
    int worker, item, streamed;
};

/* The hardware sends consecutive blocks to different dies (XCDs), each with its own L2. This
 * renumbers them so that consecutive workers, whose tiles are neighbours, share a die. */
DEVICE work_iterator first_work(const schedule &plan, uint32 block)
{
    int worker = block;
    if (DIES > 1) {
        const uint32 die = block % DIES, least = (uint32)plan.workers.value / DIES;
        worker = die * least + MIN(die, plan.workers.value % DIES) + block / DIES;
    }
    return {worker, worker, 0};
}

DEVICE bool find_part(const kernel_arguments &arguments, int tile, int part, work_item &found)
{
    const schedule &plan = arguments.product.schedule;
    const bool whole = REDUCTION == REDUCTION_NONE || REDUCTION == REDUCTION_STREAM;
    int piece = part;
    const int split = whole ? 0 : divide_in_place(piece, plan.split_k);
    if (!find_tile(arguments, tile, piece, found.gemm, found.origin))
        return false;

    int least = DIVIDE_UP((uint32)found.gemm.k, TILE_K);
    const int longer = whole ? 0 : divide_in_place(least, plan.split_k);
    found.first_step = split * least + MIN(split, longer);
    found.steps = least + (split < longer);
    found.parts = whole || REDUCTION == REDUCTION_ATOMIC ? 1 : plan.parts.value;
    found.part = REDUCTION == REDUCTION_ATOMIC ? 0 : part;
    found.first_slot = tile * found.parts;
    found.counter = tile;
    return true;
}

/* Worker w's part of streamed tile t has slot w + t, which no other pair has. */
DEVICE bool next_streamed(const kernel_arguments &arguments, work_iterator &at, work_item &found)
{
    const schedule &plan = arguments.product.schedule;
    const int step = at.worker * plan.share + at.streamed;
    if (at.streamed == plan.share || step >= (plan.tiles - plan.whole_tiles.value) * plan.steps)
        return false;

    const int tile = step / plan.steps, first_worker = tile * plan.steps / plan.share;
    find_tile(arguments, plan.whole_tiles.value + tile, 0, found.gemm, found.origin);
    found.first_step = step - tile * plan.steps;
    found.steps = MIN(plan.steps - found.first_step, plan.share - at.streamed);
    found.part = at.worker - first_worker;
    found.parts = ((tile + 1) * plan.steps - 1) / plan.share - first_worker + 1;
    /* Without uniform(), clang 19 and 20 store this as a vector with `parts`, and use scratch. */
    found.first_slot = uniform(first_worker + tile);
    found.counter = tile;
    at.streamed += found.steps;
    return true;
}

/* With a cluster reduction, the parts of a tile go to one cluster. Otherwise neighbouring workers
 * take the same part of neighbouring tiles, so that they share operands in L2. */
DEVICE bool find_item(const kernel_arguments &arguments, int item, work_item &found)
{
    const schedule &plan = arguments.product.schedule;
    const bool whole = REDUCTION == REDUCTION_NONE || REDUCTION == REDUCTION_STREAM;
    int tile = item, part = whole ? 0 : item;
    if (REDUCTION == REDUCTION_CLUSTER)
        part = divide_in_place(tile, plan.parts);
    else if (!whole)
        tile = divide_in_place(part, plan.whole_tiles);
    return find_part(arguments, tile, part, found);
}

/* False when the worker is done. */
DEVICE bool next_work(const kernel_arguments &arguments, work_iterator &at, work_item &found)
{
    const schedule &plan = arguments.product.schedule;
    const bool whole = REDUCTION == REDUCTION_NONE || REDUCTION == REDUCTION_STREAM;
    while (at.item < plan.whole_tiles.value * (whole ? 1 : plan.parts.value)) {
        const int item = at.item;
        at.item += plan.workers.value;
        if (find_item(arguments, item, found))
            return true;
    }
    return REDUCTION == REDUCTION_STREAM && next_streamed(arguments, at, found);
}
