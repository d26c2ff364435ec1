/* A hunt: the search for one problem on a GPU. These are its moves; measured.c makes them. */
#pragma once

#include "tuner/search/search.h"
#include "tuner/tune/attempt.h"
#include "tuner/tune/budget.h"
#include "tuner/tune/supply.h"

/* One GPU. */
struct bench {
    struct gpu_trials *trials;
    size_t seat; /* its number among the run's GPUs */
};

/* Which of the untried candidates a move is about. */
struct filter {
    int kernel_states; /* a mask of enum kernel_state */
    int qualities;     /* all of these */
    bool new_kernel;   /* no candidate of its kernel has been tried */
};

#define KERNEL_IN_ANY_STATE (KERNEL_ABSENT | KERNEL_COMPILING | KERNEL_READY)

struct hunt {
    struct attempt attempt;
    const struct bench *bench;
    struct search *search;
    struct spending spending;

    /* For each candidate. */
    uint8_t *kernel_states; /* as of the last hunt_survey() */
    bool *kernel_tried;
    bool *allowed; /* room for one filter's result */

    size_t queue[MOST_WISHES]; /* taken and not yet measured, the oldest first */
    size_t queued;

    size_t tried, tried_kernels; /* that count against the budget */
    double best_us;              /* 0 until one passes */
    double saved_s;              /* when findings were last committed */
};

/* Lists the candidates, tells the search what earlier runs found, and starts the clock. Release the
 * result with hunt_close(), after a failure too. */
cktune_status hunt_open(struct tuning *tuning, struct task *task, const struct bench *bench,
                        struct hunt *out);
void hunt_close(struct hunt *hunt);

/* Looks which kernels are compiled by now. */
void hunt_survey(struct hunt *hunt);

/* Whether any candidate passes the filter. */
bool hunt_has(struct hunt *hunt, struct filter filter);

/* Takes the search's choice among those that pass the filter. False if there is none. */
bool hunt_propose(struct hunt *hunt, struct filter filter, size_t *index);

/* Takes and queues a candidate of the caller's choice, if it is untried. */
void hunt_insist(struct hunt *hunt, size_t index);

/* Asks for the queue's kernels, then for up to `more` absent ones that the search favours. */
void hunt_wish(struct hunt *hunt, size_t more);

/* Each waits for the kernel, verifies and times the candidate, and tells the search. */
cktune_status hunt_measure(struct hunt *hunt, size_t index);
cktune_status hunt_measure_queued(struct hunt *hunt, size_t place);
