/* The cost model. One model serves every target and family: the target's row
 * gives the chip's rates, and the family says what one step of its main loop takes. */
#pragma once

#include "src/tiled/load.h"

#include <math.h>

static inline double fourth_power(double value)
{
    return value * value * (value * value);
}

static inline double either_to_fourth(double a, double b)
{
    return sqrt(fourth_power(a * a) + fourth_power(b * b));
}

/* The larger of two times, and a little more where they are close: overlap is never perfect. */
static inline double either(double a, double b)
{
    return sqrt(sqrt(either_to_fourth(a, b)));
}

static inline double cycles_per_us(const struct target *target)
{
    return 1e3 * target->architecture->clock_ghz;
}

/* To move these bytes to or from device memory, at the share of its bandwidth that a kernel gets.
 */
double memory_us(const struct target *target, double bytes);

/* An estimate begins with the launch's load, from which the family works out its loop's cost. */
struct estimate {
    const struct instance *instance;
    const struct target *target;
    const struct plan *plan;
    struct launch_load load;
    bool smooth_activation;
};

/* The plan must have work. */
static inline void estimate_begin(const struct instance *instance, const struct query *query,
                                  const struct plan *plan, struct estimate *out)
{
    out->instance = instance;
    out->target = query->target;
    out->plan = plan;
    out->smooth_activation = query->problem->activation > CKTUNE_RELU;
    count_launch_load(instance, query->target, plan, &out->load);
}

/* One block's step along k, in cycles of a compute unit that runs nothing else. */
struct loop_cost {
    double matrix_cycles;
    double shared_cycles; /* of shared memory */
    double issue_cycles;  /* that its loads take of the unit's port to L2 */
    double serial_cycles; /* that one thread needs beside the rest */
    double stall_cycles;  /* that only another block on the unit can hide */
    double steps_in_flight;
    double store_cycles; /* to store the tile's sums, once */
    bool hides_stores;   /* behind the block's next tile */
    bool loads_ahead;    /* into the next tile, while this one is stored */
    bool long_fetches;
    double saved_traffic; /* the share of that to device memory which cache hints save */
};

/* The cycles to store a tile's sums through shared memory. */
double patch_store_cycles(const struct estimate *estimate);

double estimate_end_us(const struct estimate *estimate, const struct loop_cost *loop);

/* A kernel with no matrix product. Each block takes some turns, and in each waits for one round of
 * loads. Operations and bytes from the cache count one turn of one block. */
struct stream_cost {
    double blocks, resident, turns;
    double operations, cache_bytes;
    double memory_bytes; /* of the whole launch */
};

double stream_time_us(const struct target *target, const struct stream_cost *cost);

/* A pass that adds up `parts` of each sum, from this many bytes in all. */
double joining_us(const struct target *target, double bytes, double parts);
