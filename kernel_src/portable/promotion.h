/* Sums in two levels, for a long k in fp32.
 *
 * The error of n terms added one by one grows as the root of n. With PROMOTE, the accumulator holds
 * only a run of so many terms, and is then added to the totals and cleared. The totals are in
 * registers, or with SHARED_TOTALS at the end of shared memory, which allows a larger tile. */
#pragma once

#include "portable/multiply.h"

/* v2 takes STAGES steps at a time. */
constexpr int STEPS_TOGETHER = PIPELINE == PIPELINE_V2 ? STAGES : 1;
constexpr int RUN_STEPS = DIVIDE_UP(PROMOTE / TILE_K, STEPS_TOGETHER) * STEPS_TOGETHER;

constexpr int THREAD_SUMS = REPEATS_M * REPEATS_N * mma::SUMS;
constexpr int TOTALS_OFFSET = SHARED_BYTES - (SHARED_TOTALS ? 4 * THREAD_SUMS * THREADS : 0);

/* The sums of the instruction that has a thread's sum number `index`. */
template <typename SUMS> DEVICE auto &sums_at(SUMS &sums, int index)
{
    return sums.sums[index / mma::SUMS / REPEATS_N][index / mma::SUMS % REPEATS_N];
}

/* In both kinds of totals, end_run() adds the accumulator to them, and returns whether another run
 * follows. If so it clears the accumulator, and if not it leaves the whole sums there. */
struct totals_in_registers {
    int steps; /* that the totals hold */
    wave_sums totals;

    MEMBER bool end_run(wave_sums &sums, uint32, int all_steps)
    {
        UNROLL
        for (int i = 0; i < THREAD_SUMS; i++)
            sums_at(totals, i)[i % mma::SUMS] += sums_at(sums, i)[i % mma::SUMS];
        zero(sums);
        steps += RUN_STEPS;
        if (steps >= all_steps)
            sums = totals;
        return steps < all_steps;
    }
};

/* A thread reads only the totals that it wrote itself, so it needs no barrier. A sum of one run
 * does not touch them. */
struct totals_in_shared {
    int steps;

    DEVICE uint32 address_of(uint32 shared, int index)
    {
        return shared + TOTALS_OFFSET + 16 * thread_index() + 4 * THREADS * index;
    }

    /* Four of the sums, plus their totals. */
    MEMBER packet<16> added(const wave_sums &sums, uint32 shared, int first) const
    {
        packet<16> totals = {};
        if (steps > 0)
            totals = shared_read<16>(address_of(shared, first));
        UNROLL
        for (int i = 0; i < 4; i++)
            totals.word[i] =
                sum_bits(bits_sum(totals.word[i]) + sums_at(sums, first)[first % mma::SUMS + i]);
        return totals;
    }

    MEMBER void finish(wave_sums &sums, uint32 shared) const
    {
        UNROLL
        for (int i = 0; i < THREAD_SUMS; i += 4) {
            const packet<16> whole = added(sums, shared, i);
            UNROLL
            for (int j = 0; j < 4; j++)
                sums_at(sums, i)[i % mma::SUMS + j] = bits_sum(whole.word[j]);
        }
    }

    MEMBER bool end_run(wave_sums &sums, uint32 shared, int all_steps)
    {
        if (steps + RUN_STEPS >= all_steps) {
            if (steps > 0)
                finish(sums, shared);
            return false;
        }
        UNROLL
        for (int i = 0; i < THREAD_SUMS; i += 4)
            shared_write(address_of(shared, i), added(sums, shared, i));
        zero(sums);
        steps += RUN_STEPS;
        return true;
    }
};

typedef conditional<SHARED_TOTALS, totals_in_shared, totals_in_registers>::type promoted_sums;
