/* The main loops among a problem's candidates. Two candidates have the same one if they have the
 * same family, pipeline and scheduler. The cost model may misjudge a whole loop, above all on a
 * chip that it was not fitted to, so a guided search times each at least once. */
#pragma once

#include "tuner/tune/candidates.h"

#define MOST_MAIN_LOOPS 32
#define MOST_FAILURES_IN_A_LOOP 8

struct candidate_result;

/* Writes the cost model's best untried candidate of each main loop in which none has passed, and
 * returns their count. A loop is given up after a few failures, or after one if it is estimated far
 * slower than the best. `results` is NULL if nothing has been tried. */
size_t main_loops_untimed(const struct candidates *candidates,
                          const struct candidate_result *results, size_t indices[MOST_MAIN_LOOPS]);

/* Writes the candidates that would be tried in turn in the loop of candidate `failed`, if each of
 * them failed too, and returns their count. It is 0 once one of that loop has passed. */
size_t main_loops_retries(const struct candidates *candidates,
                          const struct candidate_result *results, size_t failed,
                          size_t indices[MOST_FAILURES_IN_A_LOOP]);
