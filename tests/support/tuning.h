/* For tests that run the tuner, most of them on the simulator in tests/tuner/tune/simulator.c. */
#pragma once

#include "tests/support/records.h"

/* Each starts a command. Variables of the simulator may come before it. */
#define ON_A_GPU "SIMULATED_GPUS=1 cktune-simulated "
#define WITH_NO_GPU "cktune-simulated --arch sm_90 "

/* A shell word: what the query prints. */
#define ANSWER(database, sql) "\"$(sqlite3 " database " \"" sql "\")\""

/* A shell word: a database's winners. */
#define WINNERS(database) ANSWER(database, "SELECT * FROM winners ORDER BY problem")

/* A shell test: both databases have the same winners, and have some. */
#define SAME_WINNERS(one, other) "test -n " WINNERS(one) " -a " WINNERS(one) " = " WINNERS(other)

/* Sets a test up: hides any GPU, and leaves in the scratch folder only one.csv, with one problem,
 * and many.csv, with twelve. */
int start_afresh(void **state);

#define tuning_test(name) cmocka_unit_test_setup(name, start_afresh)

/* The number that a command prints. It must succeed. */
double number_from(const char *command);
