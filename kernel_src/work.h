/* Deals the work out. A piece of work is a range of steps along k, of one tile.
 *
 * A worker takes every `workers`-th item of the list of tiles and their parts: one in a plain grid,
 * several in a persistent one. In stream-K it then takes its share of the remaining tiles' steps.
 */
#pragma once

#include "parameters.h"

struct work {
    member of;
    corner place;
    int first_step, steps;

    /* This is part `part` of the tile's sum. The parts have consecutive slots in the workspace. */
    int part, parts, first_slot;
    int counter;
};

struct cursor {
    int worker, item, streamed;
};

/* The hardware deals consecutive blocks to different dies, each with its own L2. This numbers them
 * so that consecutive workers, whose tiles are neighbours, share a die. */
DEVICE cursor first_work(const schedule &plan, uint32 block)
{
    int worker = block;
    if (plan.dies > 1) {
        const uint32 die = block % plan.dies, least = (uint32)plan.workers / plan.dies;
        worker = die * least + MIN(die, plan.workers - least * plan.dies) + block / plan.dies;
    }
    return {worker, worker, 0};
}

DEVICE bool find_part(const kernel_arguments &arguments, int tile, int part, work &found)
{
    const schedule &plan = arguments.product.schedule;
    const bool whole = REDUCTION == REDUCTION_NONE || REDUCTION == REDUCTION_STREAM;
    const uint32 split_k = whole ? 1 : plan.split_k;
    if (!find_tile(arguments, tile, part / split_k, found.of, found.place))
        return false;

    const uint32 steps = DIVIDE_UP((uint32)found.of.k, TILE_K), split = part % split_k;
    const uint32 least = steps / split_k, longer = steps % split_k;
    found.first_step = split * least + MIN(split, longer);
    found.steps = least + (split < longer);
    found.parts = whole || REDUCTION == REDUCTION_ATOMIC ? 1 : plan.parts;
    found.part = REDUCTION == REDUCTION_ATOMIC ? 0 : part;
    found.first_slot = tile * found.parts;
    found.counter = tile;
    return true;
}

/* Worker w's part of streamed tile t has slot w + t, which no other pair has. */
DEVICE bool next_streamed(const kernel_arguments &arguments, cursor &at, work &found)
{
    const schedule &plan = arguments.product.schedule;
    const int step = at.worker * plan.share + at.streamed;
    if (at.streamed == plan.share || step >= (plan.tiles - plan.whole_tiles) * plan.steps)
        return false;

    const int tile = step / plan.steps, first_worker = tile * plan.steps / plan.share;
    find_tile(arguments, plan.whole_tiles + tile, 0, found.of, found.place);
    found.first_step = step - tile * plan.steps;
    found.steps = MIN(plan.steps - found.first_step, plan.share - at.streamed);
    found.part = at.worker - first_worker;
    found.parts = ((tile + 1) * plan.steps - 1) / plan.share - first_worker + 1;
    found.first_slot = first_worker + tile;
    found.counter = tile;
    at.streamed += found.steps;
    return true;
}

/* False when the worker is done. */
DEVICE bool next_work(const kernel_arguments &arguments, cursor &at, work &found)
{
    const schedule &plan = arguments.product.schedule;
    const uint32 parts =
        REDUCTION == REDUCTION_NONE || REDUCTION == REDUCTION_STREAM ? 1 : plan.parts;
    while (at.item < plan.whole_tiles * (int)parts) {
        /* The parts of a tile are a cluster's blocks, or else far apart, so that neighbouring
         * workers share a range of k and thereby their operands. */
        const uint32 item = at.item, tiles = plan.whole_tiles;
        const bool adjacent = REDUCTION == REDUCTION_CLUSTER || parts == 1;
        at.item += plan.workers;
        if (find_part(arguments, adjacent ? item / parts : item % tiles,
                      adjacent ? item % parts : item / tiles, found))
            return true;
    }
    return REDUCTION == REDUCTION_STREAM && next_streamed(arguments, at, found);
}
