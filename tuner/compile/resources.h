/* What a code object's kernels take of the chip, read from its ELF. */
#pragma once

#include "tuner/compile/compile.h"

/* Takes an AMD code object or a cubin. */
cktune_status resources_read(const void *code, size_t bytes, struct resources *out);
