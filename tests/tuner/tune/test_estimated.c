/* Which winner tuning with no GPU chooses. */
#include "tests/support/tuning.h"

#define RANKED "cktune space --arch sm_90 --problems one.csv 2>/dev/null | grep -o 'family=[^ ]*' "
#define WINNER ANSWER("cktune.db", "SELECT instance FROM winners")

static void the_winner_is_the_models_first_choice_that_passes(void **state)
{
    (void)state;
    assert_run(WITH_NO_GPU "--problems one.csv && test $(" RANKED "| head -1) = " WINNER, 0,
               "estimated", "");
    assert_run("rm cktune.db && tile=$(" RANKED "| grep -om1 'tile=[0-9x]*') && "
               "SIMULATED_FAILURE=wrong=$tile " WITH_NO_GPU "--problems one.csv && "
               "test $(" RANKED "| grep -vm1 $tile) = " WINNER,
               0, "", "");
}

static void a_tile_that_keeps_failing_is_passed_over_unless_it_is_the_only_one(void **state)
{
    (void)state;
    assert_run(
        "tile=$(cktune space --arch gfx950 --problems one.csv | grep -om1 'tile=[0-9x]*') && "
        "SIMULATED_FAILURE=wrong=$tile cktune-simulated --arch gfx950 --problems one.csv "
        "--trials trials.csv && test $(grep -c planted trials.csv) -le 8",
        0, "", "");
    assert_run("SIMULATED_FAILURE=wrong=loads=direct cktune-simulated --arch gfx950 "
               "--problems one.csv --set tile=64x64x64 waves=2x2 matrix=16 split_k=1 --db tile.db",
               0, "", "");
}

static void a_winner_depends_neither_on_the_list_nor_on_earlier_runs(void **state)
{
    (void)state;
    assert_run(WITH_NO_GPU "--problems many.csv --db whole.db -j 4", 0, "", "");
    assert_run(WITH_NO_GPU "--problems many.csv --set family=portable && "
                           "for row in $(sed 1d many.csv | tac); do "
                           "printf 'dtype,m,n,k\\n%s\\n' $row | " WITH_NO_GPU
                           "--problems - -j 1 --seed 7; "
                           "done && " SAME_WINNERS("whole.db", "cktune.db"),
               0, "", "");
}

static void a_problem_on_which_nothing_passes_fails_with_the_cause(void **state)
{
    (void)state;
    assert_run("SIMULATED_FAILURE=wrong=family " WITH_NO_GPU "--problems one.csv", 1, "",
               "no candidate passed; the last: wrong: planted");
    assert_query("cktune.db", "SELECT count(*) FROM winners", "0\n");
}

static void each_kind_of_problem_gets_a_kernel_for_any_sizes(void **state)
{
    (void)state;
    assert_run("echo fp16,64,64,64 >>many.csv && " WITH_NO_GPU "--problems many.csv", 0, "", "");
    assert_query("cktune.db", "SELECT count(DISTINCT kind) FROM records WHERE general", "2\n");
    assert_run("printf 'dtype,m,n,k\\nfp16,3,5,7\\nbf16,3,5,7\\n' | "
               "cktune lookup --arch sm_90 --problems - --db cktune.db",
               0, "", "");
}

static void a_terminal_shows_the_time_left_and_a_file_plain_lines(void **state)
{
    (void)state;
    assert_run("TERM=xterm SIMULATED_TRIAL_MS=60 script -qec '" WITH_NO_GPU
               "--problems many.csv -j 1' /dev/null </dev/null",
               0, " s left", "");
    assert_run("SIMULATED_TRIAL_MS=30 " WITH_NO_GPU "--problems many.csv --db other.db 2>log && "
               "! grep -q '[[:cntrl:]]' log && cat log",
               0, "\n[12/12] many.csv:", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        tuning_test(the_winner_is_the_models_first_choice_that_passes),
        tuning_test(a_tile_that_keeps_failing_is_passed_over_unless_it_is_the_only_one),
        tuning_test(a_winner_depends_neither_on_the_list_nor_on_earlier_runs),
        tuning_test(a_problem_on_which_nothing_passes_fails_with_the_cause),
        tuning_test(each_kind_of_problem_gets_a_kernel_for_any_sizes),
        tuning_test(a_terminal_shows_the_time_left_and_a_file_plain_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
