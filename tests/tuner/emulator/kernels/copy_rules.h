/* Kernels that keep or break a rule of loads direct to shared memory. */

constexpr int GROUP_BYTES = 16 * THREADS;

DEVICE void copy_group(const rig_arguments &arguments, uint32 address, int first = 0)
{
    buffer_copy(arguments.in, true, first + 16 * thread_index(), true,
                address + 16 * WAVE_LANES * wave_index());
    end_copy_group();
}

SMALL_KERNEL(reads_its_copy_with_no_wait)
{
    SHARED_MEMORY(shared, GROUP_BYTES);
    copy_group(arguments, shared);
    if (!arguments.planted)
        wait_for_copies<0, 1>();
    block_barrier();
    shared_read<16>(shared + 16 * thread_index()); /* fault */
}

SMALL_KERNEL(reads_a_copy_left_in_flight)
{
    SHARED_MEMORY(shared, 2 * GROUP_BYTES);
    copy_group(arguments, shared);
    copy_group(arguments, shared + GROUP_BYTES);
    wait_for_copies<1, 1>();
    block_barrier();
    shared_read<16>(shared + arguments.planted * GROUP_BYTES); /* fault */
}

SMALL_KERNEL(waits_behind_the_barrier)
{
    SHARED_MEMORY(shared, GROUP_BYTES);
    copy_group(arguments, shared);
    if (!arguments.planted)
        wait_for_copies<0, 1>();
    block_barrier();
    wait_for_copies<0, 1>();
    shared_read<16>(shared + 16 * (THREADS - 1 - thread_index())); /* fault */
}

SMALL_KERNEL(copies_over_a_read)
{
    SHARED_MEMORY(shared, GROUP_BYTES);
    shared_read<16>(shared + 16 * (THREADS - 1 - thread_index()));
    if (!arguments.planted)
        block_barrier();
    copy_group(arguments, shared);
    wait_for_copies<0, 1>();
}

SMALL_KERNEL(copies_from_past_the_end)
{
    SHARED_MEMORY(shared, GROUP_BYTES);
    copy_group(arguments, shared, RIG_BYTES - GROUP_BYTES + 16 * arguments.planted);
    wait_for_copies<0, 1>();
}
