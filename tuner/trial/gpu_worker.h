/* The worker that holds a GPU, and one problem on it. */
#pragma once

#include "tuner/trial/request.h"

enum gpu_task {
    GPU_OPEN,    /* then the verifier's code */
    GPU_PREPARE, /* then the problem */

    /* Then an instance and its code: one, or one for each runner of a race. */
    GPU_VERIFY,
    GPU_MEASURE, /* verifies first */
    GPU_RACE
};

/* The first part of each request. */
struct gpu_request {
    enum gpu_task task;
    int ordinal;
    uint64_t seed;
    double rival_us;
};

void serve_gpu(int channel);
