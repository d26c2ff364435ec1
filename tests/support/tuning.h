/* For tests that run the tuner. They are bash scripts, which may call what tuning.sh defines. */
#pragma once

#include "tests/support/records.h"

/* Sets a test up: hides any GPU, and leaves in the scratch folder only one.csv, with one problem,
 * and many.csv, with twelve. */
int start_afresh(void **state);

#define tuning_test(name) cmocka_unit_test_setup(name, start_afresh)

/* Writes the script to a file, and returns the command that runs it, for run() or assert_run().
 * The next call overwrites both. */
__attribute__((format(printf, 1, 2))) const char *script(const char *format, ...);

/* Every command of the script must succeed. */
#define assert_script(text) assert_run(script("%s", text), 0, "", "")

/* The number that a script prints. */
double number_from(const char *text);
