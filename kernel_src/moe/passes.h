/* The kernels around the expert layer's two products, in `moe` and `moe_hopper`. */
#pragma once

#include "moe/quantize.h"
#include "moe/sort.h"
#if PACKED_WEIGHT
#include "packed/pack.h"
#endif

KERNEL(cktune_moe_prepare, moe_prepare_arguments, MOE_PASS_THREADS, 1)
{
    SHARED_MEMORY(shared, MOE_SORT_SHARED_BYTES);
    await_inputs();
    if (block_index() < arguments.sort_blocks)
        sort_expert(arguments.routing, block_index(), shared);
    else if constexpr (QUANTIZE != TYPE_NONE)
        quantize_segments(arguments.quantization, block_index() - arguments.sort_blocks);
}

/* Adds up a token's terms in the order of its choices, so the result is the same on every run. The
 * term of a choice with no expert was never written. It is read along with the id, to save a trip
 * to memory, and then dropped. */
KERNEL(cktune_moe_sum, moe_sum_arguments, MOE_SUM_THREADS, 1)
{
    constexpr int IN_FLIGHT = 8;
    const moe_routing &routing = arguments.routing;
    const uint32 token = (uint32)block_index() / arguments.row_blocks;
    const int column =
        ((uint32)block_index() % arguments.row_blocks * MOE_SUM_THREADS + thread_index()) *
        MOE_VECTOR;
    await_inputs();
    if (column >= arguments.columns)
        return;
    value_vector sums = {};
    NO_UNROLL
    for (int first = 0; first < routing.top_k; first += IN_FLIGHT) {
        int ids[IN_FLIGHT];
        packet<16> terms[IN_FLIGHT];
        UNROLL
        for (int i = 0; i < IN_FLIGHT; i++) {
            const int64 choice = token * routing.top_k + first + i;
            const bool exists = first + i < routing.top_k;
            ids[i] = exists ? read_int(routing.ids, choice) : -1;
            terms[i] =
                exists
                    ? global_read<16>(arguments.terms + choice * arguments.terms_pitch + 2 * column)
                    : packet<16>{};
        }
        UNROLL
        for (int i = 0; i < IN_FLIGHT; i++) {
            if (local_expert(routing, ids[i]) < 0)
                continue;
            const value_vector term = value_vector::widened(terms[i]);
            UNROLL
            for (int j = 0; j < MOE_VECTOR; j++)
                sums.of[j] += term.of[j];
        }
    }
    UNROLL
    for (int j = 0; j < MOE_VECTOR; j++)
        sums.of[j] *= arguments.alpha;
    const packet<16> bits = sums.narrowed();
    char *to = arguments.output + 2 * ((int64)token * arguments.columns + column);
    if (ALIGNED)
        global_write(to, bits);
    UNROLL
    for (int j = 0; j < MOE_VECTOR && !ALIGNED; j++)
        if (column + j < arguments.columns)
            global_write<2>(to + 2 * j, {{bits.word[j / 2] >> j % 2 * 16 & 0xFFFF}});
}
