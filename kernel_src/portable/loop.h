/* The moves that the pipelines are written in. Steps count from the work's first. */
#pragma once

#include "portable/loader.h"

constexpr int SLICE_MULTIPLIES = REPEATS_M * REPEATS_N * mma::INSTRUCTIONS;
constexpr int SLICE_READS = (REPEATS_M * (tile<true>::READ_TRANSPOSED ? 2 : 1) +
                             REPEATS_N * (tile<false>::READ_TRANSPOSED ? 2 : 1)) *
                            mma::READS;

DEVICE void read_operands(operands &to, uint32 stage, corner wave, int slice)
{
    UNROLL
    for (int j = 0; j < REPEATS_N; j++)
        to.b[j] = tile<false>::read(stage + tile<true>::BYTES, wave.column, j * mma::N, slice);
    UNROLL
    for (int i = 0; i < REPEATS_M; i++)
        to.a[i] = tile<true>::read(stage, wave.row, i * mma::M, slice);
}

struct loop {
    const kernel_arguments &arguments;
    const work &item;
    const uint32 shared;
    const int wave;
    wave_sums &sums;
    loader_a a;
    loader_b b;
    step_scales scales, next_scales;

    MEMBER void start()
    {
        a.start(arguments, item);
        b.start(arguments, item);
        if (item.steps > 0)
            read_scales(item, wave_corner(wave), 0, next_scales);
    }

    MEMBER void fetch(staged &to, int step) const
    {
        a.fetch(arguments, item, step, to.a);
        b.fetch(arguments, item, step, to.b);
    }

    MEMBER void put(const staged &from, int stage) const
    {
        loader_a::put(from.a, shared + stage * STAGE_BYTES);
        loader_b::put(from.b, shared + stage * STAGE_BYTES + tile<true>::BYTES);
    }

#if DIRECT_LOADS
    MEMBER void copy(int step, int stage) const
    {
        const uint32 address = shared + stage * STAGE_BYTES + 16 * WAVE_LANES * wave;
        a.copy(arguments, item, step, address);
        b.copy(arguments, item, step, address + tile<true>::BYTES);
        end_copy_group();
    }
#endif

    MEMBER void read(operands &to, int stage, int slice) const
    {
        read_operands(to, PIPELINE == PIPELINE_V4 ? uniform(shared + stage * STAGE_BYTES) : shared,
                      wave_corner(wave), slice);
    }

    /* Scales that vary along k are read one step ahead of their use. */
    MEMBER void multiply(const operands &from, int step, int slice)
    {
        if (slice == 0 && (SCALE == SCALE_BLOCK || SCALE == SCALE_MX)) {
            scales = next_scales;
            read_scales(item, wave_corner(wave), step + 1, next_scales);
        }
        multiply_operands(sums, from, scales, slice);
    }

    /* Multiplies while the SIMD's other wave moves data. */
    MEMBER void multiply_in_turn(const operands &from, int step, int slice)
    {
        schedule_fence();
        set_priority<1>();
        multiply(from, step, slice);
        set_priority<0>();
        schedule_fence();
    }
};
