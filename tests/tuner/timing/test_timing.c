/* The arithmetic of timing. tests/tuner/trial/test_gpu_trials.c runs the rest. */
#include "tests/support/support.h"
#include "tuner/timing/rotation.h"
#include "tuner/timing/timing.h"

#define MIB (INT64_C(1) << 20)

static void an_outlier_moves_neither_the_time_nor_the_spread(void **state)
{
    (void)state;
    double samples[] = {12, 900, 10, 14, 11};
    struct timing timing = timing_of_samples(samples, COUNT_OF(samples));
    assert_true(timing.time_us == 12 && timing.spread_us == 1.5);
    timing = timing_of_samples((double[]){7}, 1);
    assert_true(timing.time_us == 7 && timing.spread_us == 0);
}

static void more_than_the_cache_passes_between_two_uses_of_an_input(void **state)
{
    (void)state;
    const int64_t cache = 50 * MIB;
    for (int64_t dense = 1; dense < 8192 * MIB; dense *= 3) {
        for (int64_t allocated = dense; allocated < 16384 * MIB; allocated *= 100) {
            struct rotation_plan plan = rotation_plan(dense, allocated, cache);
            assert_true(plan.copies * dense + plan.ballast_bytes >= 2 * cache);
            assert_in_range(plan.copies, 1, MOST_COPIES);
            assert_true((plan.copies - 1) * allocated < 16 * cache);
        }
    }
    assert_int_equal(rotation_plan(4 * MIB, 4 * MIB, cache).ballast_bytes, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_outlier_moves_neither_the_time_nor_the_spread),
        cmocka_unit_test(more_than_the_cache_passes_between_two_uses_of_an_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
