/* The state of tuning one problem: its candidates, the result of each, and the kernels that will be
 * stored with their code. One thread works on it. */
#pragma once

#include "tuner/trial/trial.h"
#include "tuner/tune/candidates.h"
#include "tuner/tune/tuning.h"

#define CAUSE_BYTES (VERDICT_BYTES + 32)

/* How the cause starts when a kernel is dropped for spilling registers. */
#define SPILL_CAUSE "spills"

/* If this many candidates fail and none passes, the problem or the compiler is at fault. */
#define MOST_FAILURES 48

enum candidate_state {
    UNTRIED,
    RANKED, /* a runner-up by its estimate, neither compiled nor verified */
    PASSED,
    FAILED,
    SKIPPED /* its kernel failed in another candidate */
};

struct candidate_result {
    enum candidate_state state;
    double time_us, spread_us;
    char *failure;              /* from this run */
    bool served_by_other_build; /* so a failure in this build must not replace its record */
    bool settled;               /* its time is from a final round, or was corrected by one */
    bool unverified;            /* it has only been timed, so its time is not stored */
    bool unsaved;
};

/* An instance whose code is kept, to be timed in the final round or stored. */
struct kept_kernel {
    struct instance instance;
    struct compiled compiled;
    double time_us, spread_us;
    bool general;
    bool incumbent; /* the stored winner, with the code that it was stored with */
};

/* The winner that the database had. */
struct incumbent {
    bool present;
    struct instance instance;
    struct db_kernel kernel;         /* `instance` is not valid */
    char *compiler, *flags, *source; /* of its run; owned */
    char failure[CAUSE_BYTES];       /* empty unless it failed when it ran again */
};

/* The default choice of the vendor's library. It is timed in the final round, as the baseline. */
struct vendor_default {
    bool present;
    struct instance instance;
    double time_us;
};

struct attempt {
    struct tuning *tuning;
    struct tuning_task *task;
    const cktune_problem *problem;
    struct candidates candidates;
    struct candidate_result *results; /* one for each candidate */
    struct incumbent incumbent;
    struct vendor_default baseline;

    struct kept_kernel kept_kernels[MOST_FINALISTS + 2]; /* and the odd-size and general ones */
    size_t kept_count;
    char last_failure[CAUSE_BYTES];

    struct instance failed_odd_sizes; /* not a candidate, so it has no entry in `results` */
    char odd_sizes_failure[CAUSE_BYTES];
};

/* Lists the candidates, and reads their stored results. Release the attempt with attempt_close(),
 * after a failure too. */
cktune_status attempt_open(struct tuning *tuning, struct tuning_task *task, struct attempt *out);
void attempt_close(struct attempt *attempt);

/* Adds an untried one after the others. It moves the candidates and their results. */
cktune_status attempt_add_candidate(struct attempt *attempt, const struct candidate *candidate);

/* NULL unless the instance is a candidate whose code comes from a database. */
const struct kernel *attempt_stored_kernel(const struct attempt *attempt,
                                           const struct instance *instance);

/* db_build() of the code that this attempt has for the instance. */
int64_t attempt_build(const struct attempt *attempt, const struct instance *instance);

/* What a lookup may need of a record. The best is stored for each mask up to ALL_QUALITIES. A
 * lookup needs one of our own where the vendor's library does not load. */
enum quality_mask {
    DETERMINISTIC = 1,
    WORKSPACE_FREE = 2,
    OUR_OWN = 4,
    EXACT_NON_FINITE = 8,
    ALL_QUALITIES = 15,
    VENDORS = 16
};

/* Whether the instance, which must solve the problem, has each quality in the mask. */
bool attempt_has(const struct attempt *attempt, const struct instance *instance, int qualities);

/* Starts compiling the instance's kernel in the background. */
cktune_status attempt_submit(const struct attempt *attempt, const struct instance *instance);

/* CKTUNE_ERROR_UNSUPPORTED, with the cause, if it does not compile or spills. A stored kernel is
 * read instead. Call compiled_free() in every case. */
cktune_status attempt_compile(const struct attempt *attempt, const struct instance *instance,
                              struct compiled *out);

void attempt_pass(struct attempt *attempt, size_t index, double time_us, double spread_us);

/* Formats a failed trial as its record stores it: the outcome, then the message. Returns
 * `cause`. */
const char *verdict_cause(const struct verdict *verdict, char cause[CAUSE_BYTES]);

/* Marks a candidate as failed. Unless only its launch was at fault, all candidates with the same
 * kernel are skipped: once a kernel is stored, lookups may launch it with any parameters. */
void attempt_fail(struct attempt *attempt, size_t index, const char *cause);

/* The same, with a trial's verdict as the cause. */
void attempt_fail_trial(struct attempt *attempt, size_t index, const struct verdict *verdict);

/* The index of the kept kernel that has this instance, or `kept_count`. */
size_t attempt_find_kept(const struct attempt *attempt, const struct instance *instance);

/* CKTUNE_ERROR_UNSUPPORTED, with the last failure: what to return when nothing passed. */
cktune_status attempt_give_up(const struct attempt *attempt);

/* Starts compiling the kernel that attempt_add_general() will need. */
cktune_status attempt_submit_general(const struct attempt *attempt);

/* Verifies a compiled instance, and gives its time. */
typedef cktune_status kernel_trial(void *context, struct attempt *attempt, struct kept_kernel *kept,
                                   struct verdict *out);

/* Adds the instance that takes any sizes, if the database has none for this kind of problem. If it
 * fails, the problem's own winner is still worth storing, so that is only a warning. */
cktune_status attempt_add_general(struct attempt *attempt, kernel_trial *trial, void *context);

/* Whether a candidate with this stored failure gets another try: always if the compiler crashed or
 * hung, and with --retune if its trial did. */
bool attempt_tries_again(const struct attempt *attempt, const char *cause);
