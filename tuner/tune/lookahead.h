/* Chooses what free cores compile for the problems that no GPU has started yet. */
#pragma once

#include "tuner/tune/initial_candidates.h"
#include "tuner/tune/main_loops.h"
#include "tuner/tune/tuning.h"

/* A cursor over those problems' kernels. Zero it, and initialize its lock. */
struct lookahead {
    pthread_mutex_t lock;
    size_t next_task;
    struct candidate kernels[MOST_MAIN_LOOPS + 1 + MOST_INITIAL_CANDIDATES];
    size_t count, next;    /* of the kernels, which are those of task next_task - 1 */
    size_t required_count; /* that many are compiled even if the task will soon begin */
};

/* Gives the next kernel, or false at the end of the list. `compiling_s` is the time that a kernel
 * takes. Any thread may call it. */
bool lookahead_next(struct lookahead *lookahead, struct tuning *tuning, double compiling_s,
                    struct candidate *out);
