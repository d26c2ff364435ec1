/* The moe_hopper family: both products of the expert layer by TMA and wgmma.
 *
 * Each compute unit has one block, which stays until the work is done. One warp claims tiles from a
 * counter, so the load is even however the tokens fall. Three warps fill a ring of stages, with the
 * weights by TMA and the rows by cp.async. Two warpgroups multiply and store, while the others run
 * ahead into the next tile. Where the second product is no deeper than the ring, its rows are
 * loaded once for all the tiles of a claim. */
#pragma once

#include "moe/hopper_consumer.h"
#include "moe/hopper_producer.h"
#include "moe/passes.h"

template <typename PRODUCT> DEVICE void run_product(const hopper_moe_arguments &job, uint32 shared)
{
    constexpr int PRODUCER_REGISTERS = 40, CONSUMER_REGISTERS = 232;
    claim_ring claims = {{shared}};
    stage_ring stages = {{shared}};
    const int wave = wave_index();
    if (thread_index() == 0) {
        if (!PACKED_WEIGHT)
            prefetch_tensor_map(job.weight_map);
        claims.set_up(1, LOADER_WARPS + CONSUMER_WARPS);
        stages.set_up(2, CONSUMER_WARPS);
        mbarrier_init(claims.request(), LOADER_WARPS);
        fence_mbarrier_init();
    }
    block_barrier();
    await_inputs();
    if (wave >= CONSUMER_WARPS) {
        setmaxnreg_decrease<PRODUCER_REGISTERS>();
        if (wave == CONSUMER_WARPS + LOADER_WARPS)
            claim_work<PRODUCT>(job, claims);
        else
            load_work<PRODUCT>(job, claims, stages, wave - CONSUMER_WARPS);
    } else {
        setmaxnreg_increase<CONSUMER_REGISTERS>();
        consume_work<PRODUCT>(job, claims, stages, wave);
    }
}

KERNEL(cktune_product, hopper_moe_arguments, THREADS, 1)
{
    SHARED_MEMORY(shared, SHARED_BYTES);
    run_product<layer_product<true>>(arguments, shared);
}

KERNEL(cktune_moe_down, hopper_moe_arguments, THREADS, 1)
{
    SHARED_MEMORY(shared, SHARED_BYTES);
    run_product<layer_product<false>>(arguments, shared);
}
