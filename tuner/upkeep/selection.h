/* Picks the few kernels that serve many problems best. It sees only numbers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The loss of a problem that no kept kernel serves. */
#define UNSERVED_LOSS 100.0f

/* What a problem loses if this kernel serves it: the logarithm of its time over the winner's. */
struct service {
    uint32_t problem;
    float loss;
};

struct nominee {
    struct service *services;
    size_t service_count;
    bool required;
    bool kept; /* the result */
};

/* Keeps the required nominees, and others up to `most` in all, so that the sum of the problems'
 * least losses is small: it adds the most useful one in turn, then swaps while a swap helps.
 * `losses` gets each problem's. */
void select_nominees(struct nominee *nominees, size_t count, size_t most, float *losses,
                     size_t problem_count);
