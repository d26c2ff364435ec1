/* What a launch asks of the chip, whatever its main loop: the first half of the cost model. */
#pragma once

#include "src/tiled/tiled.h"

struct launch_load {
    /* The busiest compute unit runs `turns` blocks of `steps`, `together` at a time. */
    double blocks, turns, together, steps;
    double busy_share; /* of the units, that get a block */
    double last_wave;  /* the share of it that is filled */
    bool paired;       /* some two units that share a port to L2 are both busy */

    double rows, columns; /* of a block's tile that lie inside the product */
    double step_bytes;    /* that land in a block */
    double cache_bytes;   /* that L2 sends for them */
    double miss_share;    /* of those, that come from device memory */

    /* How badly the lines of A and B, and of D, straddle the cache's: from 0 to 1. */
    double straddle[2], straddle_d;
    bool gathered[2];
};

/* The plan must have work. */
void count_launch_load(const struct instance *instance, const struct target *target,
                       const struct plan *plan, struct launch_load *out);

/* That move to and from device memory. With `long_fetches` a miss brings two lines of the cache. */
double memory_traffic_bytes(const struct launch_load *load, const struct target *target,
                            const struct plan *plan, bool long_fetches);
