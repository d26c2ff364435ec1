/* Which kernels `db pack` keeps under a limit, and that the file is within it. */
#include "tests/support/stock.h"
#include "tuner/util/random.h"

#include <stdlib.h>

enum { SPARE_KERNELS = 6, CODE_BYTES = 40000 };

/* With code that does not compress. */
static void stock_large(struct stock item, uint64_t seed)
{
    static unsigned char code[CODE_BYTES];
    struct random random = random_seeded(seed, 0);
    for (size_t i = 0; i < sizeof code; i++)
        code[i] = (unsigned char)random_below(&random, 256);
    item.code = code;
    item.code_bytes = sizeof code;
    item.model = "card";
    stock("whole.db", &item);
}

/* Each bf16 problem would take twice as long with another's kernel. The one fp16 problem would lose
 * only 10% with the general kernel. */
static int prepare(void **state)
{
    (void)state;
    cktune_problem problem = gemm_of(2047, 4096, 4096);
    struct instance kernels[SPARE_KERNELS];
    for (size_t i = 0; i < SPARE_KERNELS; i++)
        kernels[i] = candidate_of(&problem, NEEDS_NO_WORKSPACE, i);
    for (size_t i = 0; i < (size_t)SPARE_KERNELS * SPARE_KERNELS; i++) {
        size_t row = i / SPARE_KERNELS, kernel = i % SPARE_KERNELS;
        stock_large((struct stock){gemm_of(2047 - (int64_t)row, 4096, 4096), kernels[kernel],
                                   .time_us = row == kernel ? 100 : 200,
                                   .runner_up = row != kernel},
                    kernel);
    }
    stock_large((struct stock){problem, general_of(&problem), .time_us = 900, .general = true},
                100);
    problem.a.type = problem.b.type = problem.d.type = CKTUNE_FP16;
    stock_large((struct stock){problem, candidate_of(&problem, ANY_NEEDS, 0), .time_us = 100}, 101);
    stock_large((struct stock){problem, general_of(&problem), .time_us = 110, .general = true},
                102);
    return setenv("CKTUNE_RUNTIME", "none", 1);
}

static size_t pack_within(size_t limit)
{
    size_t bytes;
    struct outcome outcome = run("cktune db pack whole.db packed.db --max-bytes %zu", limit);
    assert_int_equal(outcome.status, 0);
    outcome_free(&outcome);
    free(read_bytes("packed.db", &bytes));
    return bytes;
}

static void the_file_fills_its_limit_and_each_kind_keeps_a_fast_kernel(void **state)
{
    (void)state;
    size_t whole = pack_within(40000000);
    assert_int_equal(pack_within(whole), whole);
    for (size_t dropped = 0; dropped < SPARE_KERNELS - 1; dropped += 2) {
        size_t limit = whole - 1 - dropped * CODE_BYTES;
        assert_in_range(pack_within(limit), limit - (size_t)2 * CODE_BYTES, limit);
        assert_query("packed.db", "SELECT count(DISTINCT kind) FROM records WHERE winner", "2\n");
    }
    assert_run("cktune db pack whole.db packed.db --max-kernels 4", 0, "2 of 7 winners", "");
    assert_query("packed.db", "SELECT count(DISTINCT kind) FROM records WHERE winner", "2\n");
}

/* Two winners are 0.1% faster than each other's kernel. Only a third kernel takes an odd k. */
static void the_kernel_for_odd_sizes_outlasts_a_winner_that_gains_little(void **state)
{
    (void)state;
    cktune_problem problem = gemm_of(2047, 4096, 4096), odd = gemm_of(2047, 4097, 4097);
    const struct instance kernels[] = {candidate_of(&problem, NEEDS_NO_WORKSPACE, 0),
                                       candidate_of(&problem, NEEDS_NO_WORKSPACE, 1),
                                       candidate_of(&odd, NEEDS_NO_WORKSPACE, 0)};
    assert_run("mv whole.db former.db", 0, "", "");
    for (size_t row = 0; row < 2; row++)
        for (size_t kernel = 0; kernel < COUNT_OF(kernels); kernel++)
            stock_large((struct stock){gemm_of(2047 - (int64_t)row, 4096, 4096), kernels[kernel],
                                       .time_us = kernel == row ? 100
                                                  : kernel == 2 ? 150
                                                                : 100.1,
                                       .runner_up = kernel != row},
                        kernel);
    stock_large((struct stock){problem, general_of(&problem), .time_us = 900, .general = true},
                100);
    pack_within(pack_within(40000000) - 1);
    assert_run("cktune db pack whole.db few.db --max-kernels 3 && mv former.db whole.db", 0,
               "2 of 2 winners", "");
    assert_query("packed.db", "SELECT DISTINCT time_us FROM records WHERE time_us > 101 ORDER BY 1",
                 "150.0\n900.0\n");
}

static void a_limit_that_nothing_fits_names_one_that_does_and_keeps_the_former_file(void **state)
{
    (void)state;
    assert_run(
        "cktune db pack whole.db kept.db --max-bytes 40MB && cp kept.db before &&"
        "! cktune db pack whole.db kept.db --max-bytes 64K 2>message && cmp kept.db before &&"
        "cktune db pack whole.db kept.db --max-bytes $(grep -oE '[0-9]+' message) && ls kept*",
        0, "at worst\nkept.db\n", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_file_fills_its_limit_and_each_kind_keeps_a_fast_kernel),
        cmocka_unit_test(the_kernel_for_odd_sizes_outlasts_a_winner_that_gains_little),
        cmocka_unit_test(a_limit_that_nothing_fits_names_one_that_does_and_keeps_the_former_file),
    };
    return cmocka_run_group_tests(tests, prepare, NULL);
}
