/* Verifies an instance in the emulator, in this process. */
#pragma once

#include "tuner/emulator/emulator.h"
#include "tuner/trial/twin.h"
#include "tuner/verify/verify.h"

/* Runs the twin as it is, with its tensors aligned no more than the instance needs. The options'
 * seed and `in_place` count. `counters` may be NULL. */
cktune_status emulate_twin(const struct twin *twin, struct verifier_options options,
                           const void *code, size_t bytes, struct emulator_counters *counters,
                           struct verdict *out);
