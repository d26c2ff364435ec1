/* Random data. The value at a place depends only on the stream and the place, so matrices may
 * overlap, and any thread may write any part. */
#pragma once

#include "format.h"
#include "pcg.h"

enum distribution {
    DRAW_INTEGERS, /* 1 to `amplitude`, of either sign */
    DRAW_REALS,    /* between -amplitude and amplitude */
    DRAW_POWERS,   /* 1/2, 1 or 2 */
    DRAW_FACTORS,  /* between 1/2 and 3/2 */
    DRAW_CODES     /* 0 to `amplitude` less one, for an unsigned format */
};

/* Lines with gaps between them, in matrices with gaps between them. */
struct region {
    int64 first;
    int64 matrices, matrix_stride;
    int64 lines, line_stride;
    int64 length;
};

/* A warp of a GPU fills this many places in a row. */
#define FILL_LANES 32
#define FILL_RUN 4096

struct fill {
    char *memory;
    struct region region; /* in places: elements, bytes of fp4, or interleaved words */
    struct element_format format;
    int distribution;
    float amplitude;
    int thinning; /* all but one integer in 2^thinning are zero */
    uint64 state, increment;
    int64 blocks;
    float unit; /* multiplies every value, unless it is 0 */
};

/* Some matrix instructions flush subnormal fp16 inputs, which is no fault of a kernel. */
#define LEAST_REAL (1.0F / 16384)

COMMON float draw_plain(const struct fill *fill, uint32 random)
{
    float fraction = (float)(random >> 8) * (1.0F / 16777216);
    if (fill->distribution == DRAW_POWERS)
        return 0.5F * (float)(1 << (int)(3 * fraction));
    if (fill->distribution == DRAW_FACTORS)
        return 0.5F + fraction;
    float magnitude = fraction * fill->amplitude;
    if (fill->distribution == DRAW_CODES)
        return magnitude;
    if (fill->distribution == DRAW_INTEGERS)
        magnitude = (random >> 1) % (1U << fill->thinning) ? 0 : (float)((int)magnitude + 1);
    return magnitude < LEAST_REAL ? 0 : random & 1 ? -magnitude : magnitude;
}

COMMON float draw(const struct fill *fill, uint32 random)
{
    return draw_plain(fill, random) * (fill->unit != 0 ? fill->unit : 1);
}

COMMON int place_bytes(const struct element_format *format)
{
    return format->interleaved ? 4 : (format->bits + 7) / 8;
}

COMMON int64 line_start(const struct region *region, int64 line)
{
    return region->first + line / region->lines * region->matrix_stride +
           line % region->lines * region->line_stride;
}

COMMON uint32 draw_place(const struct fill *fill, uint64 state)
{
    const struct element_format *format = &fill->format;
    uint32 random = pcg_output(state);
    uint32 codes = encode(format, draw(fill, random));
    if (format->interleaved) {
        NO_UNROLL
        for (int shift = format->bits; shift < 32; shift += format->bits) {
            state = (state ^ state >> 32) * PCG_MULTIPLIER;
            codes |= encode(format, draw(fill, pcg_output(state))) << shift;
        }
        return interleave_codes(format->bits, codes);
    }
    if (format->bits == 4)
        codes |= encode(format, draw(fill, random << 16 | random >> 16)) << 4;
    return codes;
}

/* Fills every `step`-th place from `place` up to `end`. */
COMMON void fill_places(const struct fill *fill, int64 place, int64 end, int step)
{
    const int bytes = place_bytes(&fill->format);
    struct pcg_leap one = {PCG_MULTIPLIER, fill->increment};
    struct pcg_leap leap = pcg_repeat(one, (uint64)step);
    uint64 state = pcg_apply(pcg_repeat(one, (uint64)place), fill->state);
    for (; place < end; place += step, state = pcg_apply(leap, state))
        store_bytes(fill->memory + place * bytes, bytes, draw_place(fill, state));
}
