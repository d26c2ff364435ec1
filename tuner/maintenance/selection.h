/* Picks the few kernels that serve many problems best. It sees only numbers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The loss of a problem that no kept kernel serves. */
#define UNSERVED_LOSS 100.0f

/* A variant is a problem under a constraint, or with odd sizes. Such lookups are rarer, so its
 * losses are scaled down. It may be left with no kernel. */
#define VARIANT_WEIGHT 0.02f
#define UNSERVED_VARIANT_LOSS (4 * VARIANT_WEIGHT)

/* What a problem loses if this kernel serves it: the logarithm of its time over the winner's. */
struct problem_loss {
    uint32_t problem;
    float loss;
};

struct kernel_choice {
    struct problem_loss *served;
    size_t served_count;
    bool required;
    bool kept; /* the result */
};

/* The problems are numbered from 0. After them each kind of problem has a number too, which the
 * fast kernels of that kind serve with a loss of 0. The variants come last. */
struct selection_losses {
    float *of; /* the result, for each number */
    size_t problem_count, kind_count, variant_count;
};

/* Keeps the required kernels, and others up to `most` in all: first one for each kind, and then
 * those that make the sum of the problems' and the variants' least losses small. */
void select_kernels(struct kernel_choice *choices, size_t count, size_t most,
                    struct selection_losses losses);
