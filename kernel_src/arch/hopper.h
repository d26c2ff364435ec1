/* sm_90. */
#pragma once

#include "arch/nvidia.h"
#include "arch/ptx_hopper.h"

/* Programmatic dependent launch: a kernel may start while the previous one still runs. This
 * waits for that kernel to end, and then lets the next one start, unless told not to. A thread must
 * call it before it reads or writes device memory. */
DEVICE void await_inputs(bool lets_next_start = true)
{
    griddepcontrol_wait();
    if (lets_next_start)
        griddepcontrol_launch_dependents();
}

/* Prefetches a cache line into L2. That returns no value, so it may come before await_inputs(). */
DEVICE void prefetch_input(const char *line)
{
    prefetch_line(line);
}

/* The same for any number of aligned chunks of 16 bytes. */
DEVICE void prefetch_input(const char *from, int bytes)
{
    bulk_prefetch(from, bytes);
}
