/* One run of the tuner: its problems, and what the threads that tune them share.
 *
 *     tuning_open.c    makes the tasks, and finds those that are finished
 *     tuning_run.c     starts the threads, and watches for signals
 *     tuning.c         hands out the tasks
 *     attempt.c        one problem's candidates and their results
 *     estimated.c      chooses without a GPU
 *     measured.c       searches on a GPU, with the steps in gpu_search.c
 *     stored_search.c  searches there among the stored kernels, with no compiler
 *     main_loops.c     finds the main loops that a search has not timed
 *     vendor_search.c  tries the algorithms of the vendor's library
 *     finalists.c      times the best few again, and picks the winner
 *     compile_queue.c  keeps the cores compiling for those searches
 *     lookahead.c      chooses what they compile for later problems
 *     odd_sizes.c      adds a kernel for sizes close to the tuned ones
 *     baselines.c      times PyTorch afterwards, and sums up the gain
 *     tuning_db.h      reads and writes the database */
#pragma once

#include "db/baselines.h"
#include "src/library/stored.h"
#include "tuner/compile/compile.h"
#include "tuner/search/search.h"
#include "tuner/tune/progress.h"
#include "tuner/tune/stored_kernels.h"
#include "tuner/tune/workload.h"

#include <pthread.h>
#include <stdatomic.h>

enum task_state { TASK_WAITING, TASK_RUNNING, TASK_DONE, TASK_FAILED };

/* One problem of the list. */
struct tuning_task {
    const struct listed_problem *item;
    struct db_problem stored;
    enum task_state state;
    double weight; /* its calls times its rough time */

    /* Once it is done: the best that the run's settings allow. */
    struct instance instance;
    double time_us;
    cktune_verified verified;
    bool stored_winner_stays; /* this run did not beat it */
    size_t tried;
    struct problem_baselines baselines; /* once the threads have ended */

    char *failure;       /* the cause, once it has failed; NULL if there was no memory for it */
    bool general_failed; /* the general kernel failed on this problem */
};

/* Whether the vendor's algorithms are candidates. Its default choice is timed in any case. */
enum vendor_use { VENDOR_LEFT_OUT, VENDOR_AMONG_OURS, VENDOR_ALONE };

struct tuning {
    /* These do not change while threads run. */
    const struct options *options;
    const struct workload *workload;
    const struct target *target;
    cktune_basis basis;
    enum vendor_use vendor_use;
    struct db_target stored_target;
    char *search; /* the settings in one canonical line; empty for the whole space */
    struct tuning_task *tasks;
    size_t task_count;
    struct compile_pool *pool;
    struct compile_queue *compile_queue;  /* on GPUs only */
    struct stored_kernels stored_kernels; /* for --strategy stored only */
    struct db_run run;                    /* without `source`, which depends on the instance */
    char started[32], compiler[COMPILER_TITLE_BYTES];
    FILE *trials; /* for --trials; else NULL */

    atomic_bool lacks_vendor; /* its library is missing or broken, and the user has been told */

    pthread_mutex_t db_lock;
    struct db *db;

    pthread_mutex_t lock; /* over the rest, and the tasks' states */
    struct progress_bar progress;
    size_t next_task;
    size_t running_threads;
    bool stopped;          /* a write to the database has failed */
    double waiting_weight; /* of the problems that have had no share of --total-budget yet */
};

static inline bool is_among_stored(const struct tuning *tuning)
{
    return tuning->options->strategy == STRATEGY_STORED;
}

/* What the runs of that strategy record as their timing method. */
extern const char stored_timing_method[];

/* Makes a task of each problem that `mine` marks, and finds those that are finished. The database
 * is created, and a compiler started, only if something is left to do and can be done. Release the
 * result with tuning_close(), after a failure too. */
cktune_status tuning_open(const struct options *options, const struct workload *workload,
                          const bool *mine, const char *path, struct tuning *out);
void tuning_close(struct tuning *tuning);

/* Tunes the waiting tasks. What goes wrong is printed, and shows in their states. After SIGINT,
 * SIGTERM or SIGHUP it lets a commit end, and dies of the signal. */
void tuning_run(struct tuning *tuning);

size_t tuning_count(const struct tuning *tuning, enum task_state state);

/* ---- For the threads ---- */

/* NULL when none is left. */
struct tuning_task *tuning_claim(struct tuning *tuning);

/* The first waiting task from number `from` on; the count of tasks if none will be claimed. */
size_t tuning_first_waiting(struct tuning *tuning, size_t from);

/* For an instance's kernel on the device. It points to `source`, which this fills. */
struct compile_request tuning_request(const struct tuning *tuning, const struct instance *instance,
                                      char source[SOURCE_BYTES]);

/* db_build() of the instance's kernel, as this run would compile it. */
int64_t tuning_build(const struct tuning *tuning, const struct instance *instance);

/* Ends a claimed task: as done, or as failed with cktune_message(). */
void tuning_end_task(struct tuning *tuning, struct tuning_task *task, cktune_status status);

/* Whether the kernel for any sizes has failed in this run, on a problem of the task's kind. */
bool tuning_lacks_general(struct tuning *tuning, const struct tuning_task *task);
void tuning_give_up_general(struct tuning *tuning, struct tuning_task *task);

/* The seconds of --total-budget for a task that starts now. Call it once for each task. */
double tuning_share_s(struct tuning *tuning, const struct tuning_task *task);

/* Prints cktune_message() as a notice about the task, which may be NULL. */
void tuning_warn(struct tuning *tuning, const struct tuning_task *task);

/* Each tunes tasks until none is left. */
struct emulator_trials;
void tune_by_estimate(struct tuning *tuning, struct emulator_trials *emulator);
void tune_by_measurement(struct tuning *tuning, size_t gpu_index); /* among the run's GPUs */
struct gpu_trials;
void tune_among_stored(struct tuning *tuning, struct gpu_trials *trials);
