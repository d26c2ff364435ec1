/* The second kernel of depthwise backward-weight. It adds up the blocks' parts in a fixed order.
 * They lie in the workspace as [part][tap][channel]. */
#pragma once

#include "depthwise/common.h"

DEVICE void store_partial_sum(const kernel_arguments &arguments, int64 part, int tap, int channel,
                              float sum)
{
    const product_arguments &product = arguments.product;
    global_write<4>(product.schedule.partial_sums +
                        4 * ((part * TAPS + tap) * product.first.n + channel),
                    {{float_bits(sum)}});
}

/* Adds in pairs, so that the rounding error grows only with the logarithm of COUNT, which is a
 * power of two. */
template <int COUNT> DEVICE float pairwise_sum(const float *terms)
{
    if constexpr (COUNT == 1)
        return terms[0];
    else
        return pairwise_sum<COUNT / 2>(terms) + pairwise_sum<COUNT / 2>(terms + COUNT / 2);
}

/* A thread adds up one weight. The parts are read in batches, to overlap. */
KERNEL(cktune_reduce, kernel_arguments, REDUCE_THREADS, 1)
{
    constexpr int BATCH = 32;
    const schedule &plan = arguments.product.schedule;
    const subproblem tensors = {arguments.product.first};
    const uint32 index = block_index() * REDUCE_THREADS + thread_index(), count = TAPS * tensors.n;
    await_inputs();
    if (index >= count)
        return;

    sum_vector total = {};
    NO_UNROLL
    for (int first = 0; first < plan.parts.value; first += BATCH) {
        packet<4> values[BATCH] = {};
        UNROLL
        for (int i = 0; i < BATCH; i++)
            if (first + i < plan.parts.value)
                values[i] =
                    global_read<4>(plan.partial_sums + 4 * ((int64)(first + i) * count + index));
        float terms[BATCH];
        UNROLL
        for (int i = 0; i < BATCH; i++)
            terms[i] = bits_float(values[i].word[0]);
        total.sum[0] += pairwise_sum<BATCH>(terms);
    }
    store_output(arguments, tensors, index % tensors.n, index / tensors.n, total);
}
