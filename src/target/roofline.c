/* A chip's peak rates, from the table of architectures. */
#include "src/target/roofline.h"

#include "src/problem/types.h"

#include <math.h>

struct roof target_roof(const struct target *target, cktune_type type)
{
    const struct architecture *chip = target->architecture;
    double flops_per_cycle = 0;
    for (const struct instruction *row = chip->instructions; row->name; row++)
        if (row->type == type)
            flops_per_cycle = fmax(flops_per_cycle, row->flops_per_cycle);
    if (chip->hopper && flops_per_cycle > 0 && type_bits(type) <= 16)
        flops_per_cycle = WGMMA_FLOPS_PER_CYCLE_AND_BYTE * 8.0 / type_bits(type);
    return (struct roof){flops_per_cycle * target->compute_units * chip->clock_ghz * 1e3,
                         target_memory_bytes_per_us(target)};
}
