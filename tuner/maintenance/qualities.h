/* What a lookup may ask of an instance besides speed: to meet a constraint, to need no vendor's
 * library, or to take odd sizes near the problem's. */
#pragma once

#include "src/instance/instance.h"

enum quality {
    QUALITY_DETERMINISTIC,
    QUALITY_BATCH_INVARIANT,
    QUALITY_NO_WORKSPACE,
    QUALITY_EXACT_NON_FINITE,
    QUALITY_OUR_OWN,
    QUALITY_ODD_SIZES,
    QUALITY_COUNT
};

/* The instance must solve the problem. */
bool instance_has_quality(const struct instance *instance, const cktune_problem *problem,
                          const struct target *target, enum quality quality);

/* A bit for each quality, or 0 if the text is not an instance that solves the problem. */
unsigned qualities_of(const char *text, const cktune_problem *problem, const struct target *target);
