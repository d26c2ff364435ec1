/* A kernel's cost is the busiest compute unit's count of tiles, times what one tile takes. */
#include "src/library/screen.h"

/* Fetching a row or a column of a tile takes about as long as multiplying for this many outputs. */
#define FETCH_COST 80.0f
#define SPLIT_COST 1.1f

/* Without SSE4 ceilf() is a call. */
static float whole(float value)
{
    float floor = (float)(int64_t)(value < 1e18f ? value : 1e18f);
    return floor + (float)(floor < value);
}

static float cost_of(const struct instance *instance, struct extent extent, float units)
{
    float rows = (float)shape_m(instance->tile), columns = (float)shape_n(instance->tile);
    float waves = whole((float)extent.m / rows) * whole((float)extent.n / columns) *
                  (float)extent.count / units;
    float turns = instance->reduction ? SPLIT_COST * waves + 0.2f : whole(waves);
    return turns * (rows * columns + FETCH_COST * (rows + columns));
}

void screen(const struct survey *survey, struct extent extent, int compute_units,
            struct shortlist *out)
{
    out->count = 0;
    for (size_t i = 0; i < survey->tuned_count; i++) {
        struct kernel *kernel = survey->tuned[i];
        if (!kernel_is_usable(kernel))
            continue;
        float cost = cost_of(&kernel->instance, extent, (float)compute_units);
        if (out->count == SHORTLIST && cost >= out->entrants[SHORTLIST - 1].cost)
            continue;
        size_t at = out->count < SHORTLIST ? out->count++ : SHORTLIST - 1;
        for (; at > 0 && out->entrants[at - 1].cost > cost; at--)
            out->entrants[at] = out->entrants[at - 1];
        out->entrants[at] = (struct entrant){kernel, cost};
    }
}
