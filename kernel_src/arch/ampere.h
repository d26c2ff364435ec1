/* sm_80 and sm_89. */
#pragma once

#include "arch/nvidia.h"

/* On these chips a kernel starts only after the previous one has ended, so these do nothing. */
DEVICE void await_inputs(bool = true)
{
}

DEVICE void prefetch_input(const char *)
{
}

DEVICE void prefetch_input(const char *, int)
{
}
