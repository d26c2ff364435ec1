/* Sets the emulator up for one twin. */
#include "tuner/trial/emulation.h"

cktune_status emulate_twin(const struct twin *twin, struct verifier_options options,
                           const void *code, size_t bytes, struct emulator_counters *counters,
                           struct verdict *out)
{
    bool limited = is_convolution(twin->problem.operation);
    struct emulator_options rules = {options.seed, limited ? twin->instance.max_tensor_bytes : 0,
                                     twin->sampled_blocks};
    struct device *device = NULL;
    TRY(emulator_open(&twin->target, &rules, &device));
    options.sampled = twin->sampled_blocks > 0;
    options.offset_bytes = instance_alignment_bytes(&twin->instance);
    cktune_status status =
        verify_once(device, &twin->problem, &options, &twin->instance, code, bytes, out);
    if (counters)
        *counters = emulator_take_counters(device);
    device->calls->close(device);
    return status;
}
