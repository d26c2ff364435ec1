/* A request that waits in the pool, with its own copy of what the caller lent. */
#pragma once

#include "tuner/compile/toolchain.h"

struct job {
    struct job *next;
    enum { JOB_QUEUED, JOB_RUNNING, JOB_DONE } state;
    int waiters;
    bool keep; /* done, and the cache on disk does not have it */
    XXH128_hash_t key;
    const struct toolchain *toolchain;
    struct compile_request request;
    struct product product;
};

/* NULL if memory is out. */
struct job *job_create(const struct compile_request *request, const struct toolchain *toolchain,
                       XXH128_hash_t key);
void job_free(struct job *job);

/* A copy of a done job's product. */
cktune_status job_product(const struct job *job, struct product *out);
