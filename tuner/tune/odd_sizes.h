/* The kernel for odd sizes: the cost model's first choice for the tuned problem with every size
 * made odd. A winner usually needs aligned rows and a k that is a multiple of its tile. This kernel
 * is stored beside it to serve sizes close to the tuned ones, which would otherwise get the slow
 * general kernel. */
#pragma once

#include "tuner/tune/attempt.h"

/* The instance that is tried first, if the problem has any. */
cktune_status odd_sizes_first(const struct attempt *attempt, struct instance *out, bool *found);

/* Starts compiling it in the background. */
cktune_status odd_sizes_submit(const struct attempt *attempt);

/* Adds it to the kept kernels, with a time of `winner_us` or more. It is optional: it is no error
 * if the problem has none, or if it fails. */
cktune_status odd_sizes_add(struct attempt *attempt, double winner_us, kernel_trial *trial,
                            void *context);
