/* sm_90. */
#pragma once

#include "arch/nvidia.h"
#include "arch/ptx_hopper.h"

/* A kernel here may start while the one ahead still runs, and lets the next do so in its turn. No
 * thread reads or writes device memory before it has called this. */
DEVICE void await_inputs()
{
    griddepcontrol_wait();
    griddepcontrol_launch_dependents();
}

/* Brings a line into L2 meanwhile. That delivers no value, so it may come before the wait. */
DEVICE void hint_input(const char *line)
{
    prefetch_line(line);
}
