/* Compiles an instance for the emulator and verifies it, in the test's own process. */
#pragma once

#include "tests/support/support.h"
#include "tuner/compile/compile.h"
#include "tuner/emulator/emulator.h"
#include "tuner/verify/verify.h"

/* An edit of a file in kernel_src/: its first `pattern` becomes `replacement`. */
struct patch {
    const char *file, *pattern, *replacement;
};

struct emulation {
    const char *architecture;
    const char *instance;          /* its string; NULL for the problem's general instance */
    const cktune_problem *problem; /* in any form; fp8 and bf8 get the architecture's dialect */
    bool twin;                     /* run the problem's twin in its place */
    int compute_units;             /* 0 for a few; a twin has its own */
    uint64_t seed;
    struct patch patch;                 /* may be left zero */
    struct emulator_counters *counters; /* if not NULL, gets the totals of all the launches */
};

/* Fails the test if the instance does not parse, solve the problem or compile, or if the patch's
 * pattern is not found. */
struct verdict emulate(const struct emulation *emulation);

/* Fails the test, with the problem, the instance and the report, unless it is verified. */
void assert_verifies(const struct emulation *emulation);

/* The problem that a key spells. Release it with problem_free(). */
cktune_problem problem_of(const char *key);

/* A pool that lasts as long as the test program. */
struct compile_pool *test_compile_pool(void);
