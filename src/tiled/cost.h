/* The cost model of tiled kernels. One model serves every target and family: the target's row
 * gives the chip's rates, and the family says what one step of its main loop takes. */
#pragma once

#include "src/tiled/tiled.h"

/* One block's step along k, in cycles of a compute unit that runs nothing else. */
struct loop_cost {
    double matrix_cycles;
    double shared_cycles; /* of shared memory */
    double stall_cycles;  /* that only another block on the unit can hide */
    double steps_in_flight;
    double store_cycles; /* for the tile's sums to leave, once */
    bool hides_stores;   /* behind the block's next tile */
    bool loads_ahead;    /* into the next tile, while this one is stored */
};

double tiled_time_us(const struct instance *instance, const struct task *task,
                     const struct plan *plan, const struct loop_cost *loop);

/* A rough time for the best instance with this tile, in any unit, to choose tiles by. */
double tile_promise(const struct product *product, const struct tiling *tiling,
                    const struct target *target, int element_bytes, double flops_per_cycle);
