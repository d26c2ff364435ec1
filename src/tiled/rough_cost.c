/* The tiled families' rough costs, by which a lookup's prefilter ranks every stored kernel.
 *
 * The busiest compute unit takes its count of tiles times the cost of one tile. That is combined
 * with the traffic to device memory as the root of their squares, a smooth maximum. Repacking and
 * the reduction of split-K are added to it. The problem is turned into a product once for all the
 * shapes, and the loop over them is float arithmetic with no branch, so that it is vectorized. */
#include "src/tiled/space.h"

#include "src/util/numbers.h"

#include <math.h>

struct kernel_summary tiled_summarize(const struct instance *instance)
{
    const int32_t *value = instance->value;
    return (struct kernel_summary){{value[SPECIALIZATION], value[MERGE], value[FOLD], value[REUSE],
                                    value[REPACK], value[MASKS] | value[PAD_PLANES] << 1},
                                   {value[TILE], value[VECTOR_D], takes_split_k(value[REDUCTION])}};
}

/* Rounds up, unless the fraction is tiny. Unlike ceilf() it can be vectorized with SSE2. */
static float whole(float value)
{
    const float integers = 0x1p23f; /* from here on a float has no fraction */
    return value + 0.4999f + integers - integers;
}

/* Unlike fminf() and fmaxf(), these are one instruction each. */
static float least(float a, float b)
{
    return a < b ? a : b;
}

static float most(float a, float b)
{
    return a > b ? a : b;
}

bool tiled_rough_costs(const struct instance *instance, const struct query *query,
                       const struct kernel_shape *shapes, size_t count, float *restrict costs,
                       float *restrict splits)
{
    enum { SIDE = 64, MOST_SPLITS = 1024 };
    if (instance->signature.rank && window_rejection(instance, query->problem))
        return false;
    const struct product product = partial_product(instance, query, make_shape(SIDE, SIDE, SIDE));
    const struct tiling any_tile = {.tap_alignment = SHAPE_LIMIT};
    if (instance->signature.rank &&
        convolution_rejection(instance, query->problem, &any_tile, &product))
        return false;

    const struct costs *model = query->target->architecture->costs;
    const float fetch = (float)model->rough_fetch, least_step = (float)model->rough_step;
    const float store = (float)model->rough_store, setup = (float)model->rough_tile;
    const float byte = (float)model->rough_byte, pass = (float)model->rough_pass;
    const float join = (float)model->rough_join, units = (float)query->target->compute_units;
    const float m = (float)product.m, n = (float)product.n, taps = (float)product.step_taps;
    const float k = (float)(SIDE * product.steps / (double)larger(product.tiles, 1));
    const float memory = byte * (float)(product.a.bytes + product.b.bytes + product.d.bytes);
    const double repacked = (instance->value[REPACK] & REPACK_A ? product.a.bytes : 0) +
                            (instance->value[REPACK] & REPACK_B ? product.b.bytes : 0);
    const float repack = repacked > 0 ? pass + 2 * byte * (float)repacked : 0;
    const float gemms = (float)product.gemm_count;
    const int32_t widest_store = product.d.alignment;

    for (size_t i = 0; i < count; i++) {
        float rows = (float)shape_m(shapes[i].tile), columns = (float)shape_n(shapes[i].tile);
        float depth = (float)shape_k(shapes[i].tile), can_split = (float)shapes[i].can_split;
        float tiles = most(whole(m / rows), 1) * most(whole(n / columns), 1) * gemms;
        float steps = k / depth, area = rows * columns;
        float filling = least(least(units / tiles, steps / 2), MOST_SPLITS);
        splits[i] = most(whole(filling - 0.999f) * can_split, 1);
        float fetched = least(rows, m) + least(columns, n) * taps;
        float step = depth * (area * taps + fetch * fetched) + least_step;
        float busiest = whole(tiles * splits[i] / units) *
                        (whole(steps / splits[i]) * step + store * area + setup);
        float cost =
            sqrtf(busiest * busiest + memory * memory) + repack + can_split * (pass + join * area);
        costs[i] = shapes[i].vector <= widest_store ? cost : INFINITY;
    }
    return true;
}
