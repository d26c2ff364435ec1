/* The arithmetic of PCG32: a linear congruential state, and a permutation of it as the output. */
#pragma once

#include "language.h"

#define PCG_MULTIPLIER 6364136223846793005ULL

/* Any count of steps at once: state * multiplier + increment. */
struct pcg_leap {
    uint64 multiplier, increment;
};

COMMON uint32 pcg_output(uint64 state)
{
    uint32 mixed = (uint32)(((state >> 18) ^ state) >> 27);
    uint32 rotation = (uint32)(state >> 59);
    return mixed >> rotation | mixed << (-rotation & 31);
}

COMMON uint64 pcg_apply(struct pcg_leap leap, uint64 state)
{
    return state * leap.multiplier + leap.increment;
}

/* `count` times the leap `step`, by repeated squaring. */
COMMON struct pcg_leap pcg_repeat(struct pcg_leap step, uint64 count)
{
    struct pcg_leap total = {1, 0};
    for (; count; count >>= 1) {
        if (count & 1) {
            total.multiplier *= step.multiplier;
            total.increment = pcg_apply(step, total.increment);
        }
        step.increment = pcg_apply(step, step.increment);
        step.multiplier *= step.multiplier;
    }
    return total;
}
