/* The two limits of a roofline. */
#pragma once

#include "src/target/target.h"

struct roof {
    double flops_per_us, bytes_per_us;
};

/* By the vendor's figures for the architecture's largest chip, with the rate of arithmetic scaled
 * to the compute units. That rate is zero for a type that the architecture lacks. */
struct roof target_roof(const struct target *target, cktune_type type);
