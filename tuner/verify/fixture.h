/* A fixture: one problem's inputs of one kind of data, and the output that they must give. */
#pragma once

#include "tuner/verify/data.h"
#include "tuner/verify/engine.h"

struct fixture {
    struct engine *engine;
    const struct layout *layout;
    struct recipe recipe;
    uint64_t seed;
    enum data_kind kind;

    struct buffer tensors[ROLES]; /* in D's place, what is expected there */
    void *ends;                   /* in device memory, if the problem has them */
};

/* Queues the filling and the reference. Close the result after a failure too. */
cktune_status fixture_open(struct engine *engine, const struct layout *layout, uint64_t seed,
                           enum data_kind kind, struct fixture *out);
void fixture_close(struct fixture *fixture);

/* Writes a tensor's poison and values to a buffer of its size. */
cktune_status fixture_fill(const struct fixture *fixture, enum role role, const struct buffer *to);

/* Compares an allocation that is laid out like D, and waits for the result. */
cktune_status fixture_compare(const struct fixture *fixture, const char *output, bool sampled,
                              struct tally *out);
