/* The weight_only_hopper family: what its kernel's facts and its space share. */
#pragma once

#include "src/families/hopper.h"
#include "src/families/weight_only_shared.h"

/* Its own parameters. It has no multicast, so the first takes the index of that one. */
enum { SYNC_MULTIPLY = CLUSTER, K_CONSUMERS = RESIDENT - 1 };

enum { BAND = 64, MOST_SYNC_ROWS = 32, MOST_CONSUMERS = 4 };

extern const struct parameter weight_only_hopper_parameters[];

/* Shared memory: for one stage of the ring, and for the stores of one consumer. */
int weight_hopper_stage_bytes(const struct instance *instance);
int weight_hopper_staging_bytes(const struct instance *instance);
