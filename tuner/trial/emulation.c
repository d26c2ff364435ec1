/* Gives the emulator the rules that a twin calls for. */
#include "tuner/trial/emulation.h"

cktune_status emulator_open_for(const struct twin *twin, struct verifier_options *options,
                                struct device **out)
{
    bool limited = is_convolution(twin->problem.operation);
    struct emulator_options rules = {options->seed, limited ? twin->instance.max_tensor_bytes : 0,
                                     twin->sampled_blocks};
    options->sampled = twin->sampled_blocks > 0;
    options->offset_bytes = instance_alignment_bytes(&twin->instance);
    return emulator_open(&twin->target, &rules, out);
}
