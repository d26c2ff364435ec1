/* A hunt: the search for one problem on a GPU. These are its moves; measured.c makes them.
 *
 * A kernel takes about a second to compile and a candidate some milliseconds to time, so proposals
 * wait in a queue while their kernels compile. */
#pragma once

#include "tuner/search/search.h"
#include "tuner/tune/attempt.h"
#include "tuner/tune/budget.h"

/* One GPU, and what its thread carries from problem to problem. */
struct bench {
    struct gpu_trials *trials;
    size_t depth;       /* kernels to have compiling at once */
    double compiling_s; /* that a kernel has lately taken, from the queue to its first time */
    uint64_t *kernels;  /* that it has had compiled, sorted */
    size_t kernel_count;
};

/* A candidate that waits for its kernel. */
struct pending {
    size_t index;
    double queued_s; /* 0 if that was before the hunt had the GPU */
    bool first;      /* of its kernel */
};

enum kernel_state { KERNEL_ABSENT, KERNEL_QUEUED, KERNEL_READY, KERNEL_IN_ANY_STATE };

struct hunt {
    struct attempt attempt;
    struct bench *bench;
    struct search *search;
    struct spending spending;
    uint8_t *kernel_states; /* for each candidate */
    bool *allowed;          /* room for one proposal's filter */

    struct pending *pending; /* the oldest first */
    size_t pending_count, queued_kernels;

    size_t measured_kernels, slipped_in;
    double best_us; /* 0 until one passes */
    double saved_s; /* when findings were last committed */
};

/* Lists the candidates, and tells the search what earlier runs found. It does not need the GPU.
 * Release the result with hunt_close(), after a failure too. */
cktune_status hunt_open(struct tuning *tuning, struct task *task, struct bench *bench,
                        struct hunt *out);
void hunt_close(struct hunt *hunt);

/* Takes note of the kernels that the bench has had compiled since the hunt was opened. */
void hunt_note_ready_kernels(struct hunt *hunt);

/* Takes the search's choice among the untried candidates with these qualities and a kernel in this
 * state. False if there is none. */
bool hunt_propose(struct hunt *hunt, enum kernel_state state, int qualities, size_t *index);

/* Takes a candidate of the caller's choice. False if it is not untried. */
bool hunt_take(struct hunt *hunt, size_t index);

/* Puts a taken candidate in the queue, and its kernel in the compilers'. */
cktune_status hunt_enqueue(struct hunt *hunt, size_t index);

/* The place in the queue of the first whose kernel is compiled; else the count. */
size_t hunt_first_compiled(const struct hunt *hunt);

/* Each waits for the kernel, verifies and times the candidate, and tells the search. */
cktune_status hunt_measure(struct hunt *hunt, size_t index);
cktune_status hunt_measure_pending(struct hunt *hunt, size_t place);
