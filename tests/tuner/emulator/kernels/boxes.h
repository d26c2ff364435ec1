/* Moves one box by TMA. `value` holds its bytes, then its corner, then its tap. */

DEVICE void load_box(const rig_arguments &arguments, uint32 box, bool im2col)
{
    const uint32 barrier = box + 4096;
    const int *at = arguments.value + 1;
    mbarrier_init(barrier, 1);
    fence_mbarrier_init();
    mbarrier_arrive_expect(barrier, arguments.value[0]);
    if (im2col)
        tma_load_im2col<4, false>(box, arguments.map, at, at + 4, barrier, 0);
    else
        tma_load<3, false>(box, arguments.map, at, barrier, 0);
    mbarrier_wait(barrier, 0);
    for (int byte = 0; byte < arguments.value[0]; byte += 16)
        global_write(arguments.out + byte, shared_read<16>(box + byte));
}

SMALL_KERNEL(loads_a_tile)
{
    SHARED_MEMORY(shared, 4096 + 8);
    if (thread_index() == 0)
        load_box(arguments, shared, false);
}

SMALL_KERNEL(loads_pixels)
{
    SHARED_MEMORY(shared, 4096 + 8);
    if (thread_index() == 0)
        load_box(arguments, shared, true);
}

/* The box holds the start of `in`. */
SMALL_KERNEL(stores_a_tile)
{
    SHARED_MEMORY(shared, 16 * THREADS);
    shared_write(shared + 16 * thread_index(), global_read<16>(arguments.in + 16 * thread_index()));
    fence_proxy_async();
    block_barrier();
    if (thread_index() == 0) {
        tma_store<3>(arguments.map, arguments.value + 1, shared);
        tma_store_commit();
        tma_store_wait_read<0>();
    }
}
