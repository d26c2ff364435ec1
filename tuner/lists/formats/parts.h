/* Parts of a problem that several formats state alike. */
#pragma once

#include "tuner/lists/values.h"

#define TF32_NOTE "TF32 is read as fp32, which cktune computes in full"

static inline void set_product(cktune_problem *problem, cktune_group sizes)
{
    problem->m = sizes.m;
    problem->n = sizes.n;
    problem->k = sizes.k;
    problem->a.leading_dimension = sizes.lda;
    problem->b.leading_dimension = sizes.ldb;
    problem->d.leading_dimension = sizes.ldd;
}

/* Composable Kernel gives the channels of one group. */
static inline cktune_status read_total_channels(const char *what, const char *text, int64_t groups,
                                                int64_t *out)
{
    TRY(read_size(what, text, out));
    if (groups == 0)
        return bad_row("the count of groups is 0, and must be at least 1");
    if (__builtin_mul_overflow(*out, groups, out))
        return bad_row("%s times the groups does not fit 63 bits", what);
    return CKTUNE_OK;
}
