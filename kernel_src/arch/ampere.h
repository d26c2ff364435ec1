/* sm_80 and sm_89. */
#pragma once

#include "arch/nvidia.h"

/* A kernel here starts only when the one ahead has ended. */
DEVICE void await_inputs()
{
}

DEVICE void hint_input(const char *)
{
}
