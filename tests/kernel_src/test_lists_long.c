/* The lists of types and of split batches, compiled for the chips and run in the emulator. */
#include "tests/support/support.h"

#define LISTS SOURCE_FOLDER "/tools/bench/problems/"

static int count_of(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static const struct chip {
    const char *name;
    int rows; /* of the 40, for which it has instructions */
} chips[] = {{"gfx950", 40}, {"gfx942", 40}, {"gfx1201", 40}, {"gfx90a", 24}, {"gfx1100", 24}};

static void every_type_and_layout_verifies_in_both_grids(void **state)
{
    const struct chip *chip = *state;
    for (int persistent = 0; persistent <= 1; persistent++) {
        struct outcome outcome = run("CKTUNE_RUNTIME=none cktune verify --arch %s --problems " LISTS
                                     "type_matrix.csv --sample 1 --set persistent=%d --format csv",
                                     chip->name, persistent);
        if (count_of(outcome.out, ",emulated,1,verified,") != chip->rows)
            fail_msg("%s", outcome.err);
        assert_int_equal(count_of(outcome.err, "has no fp8") + count_of(outcome.err, "has no bf8"),
                         40 - chip->rows);
        outcome_free(&outcome);
    }
}

static void each_batch_has_the_pieces_in_its_name(void **state)
{
    (void)state;
    static const char *const directions[] = {"conv_fwd", "conv_bwd_data", "conv_bwd_weight"};
    for (size_t i = 0; i < COUNT_OF(directions); i++) {
        struct outcome outcome =
            run("sed s/conv_bwd_data/%s/ " LISTS "split_n.csv | CKTUNE_RUNTIME=none cktune verify "
                "--arch gfx950 --problems - --sample 1 --max-tensor-bytes 16M --format csv | "
                "grep -c '^pieces=\\([0-9]\\),.*,emulated,\\1,verified,'",
                directions[i]);
        if (strcmp(outcome.out, "9\n") != 0)
            fail_msg("%s: %s%s", directions[i], outcome.out, outcome.err);
        outcome_free(&outcome);
    }
}

int main(void)
{
    struct CMUnitTest tests[1 + COUNT_OF(chips)] = {
        cmocka_unit_test(each_batch_has_the_pieces_in_its_name)};
    for (size_t i = 0; i < COUNT_OF(chips); i++)
        tests[1 + i] =
            (struct CMUnitTest){chips[i].name, every_type_and_layout_verifies_in_both_grids,
                                .initial_state = (void *)&chips[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
