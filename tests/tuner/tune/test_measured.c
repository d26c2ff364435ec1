/* Tuning on simulated GPUs: strategies, budgets, finals, and candidates that fail. */
#include "tests/support/tuning.h"

#include <stdio.h>

#define LOGGED "SIMULATED_LOG=log " ON_A_GPU
#define ONE "--problems one.csv "
#define QUIETLY ">/dev/null && "
#define TRIALS "awk '$1 == \"trial\" { print $3 }' log "
#define WINNER(database) ANSWER(database, "SELECT instance FROM winners")
#define WINNING_US(database) "sqlite3 " database " 'SELECT time_us FROM winners'"

/* The general kernel is one more trial, for the first problem of a kind. */
enum { GENERAL = 1 };

static void an_exhaustive_search_times_each_candidate_once_and_stores_the_fastest(void **state)
{
    (void)state;
    assert_run(ON_A_GPU ONE "--strategy exhaustive --trials trials.csv", 0, "measured  device", "");
    assert_run("cktune space --arch sm_90 " ONE "| grep -o 'family=[^ ]*' | sort >space && "
               "awk -F, '$6 == \"search\" { print $5 }' trials.csv | sort | cmp - space && "
               "test $(sed 1d trials.csv | sort -t, -gk8,8 | head -1 | cut -d, -f5) = " WINNER(
                   "cktune.db"),
               0, "", "");
}

static void a_guided_search_comes_near_the_best_with_a_part_of_the_space(void **state)
{
    (void)state;
    assert_run(ON_A_GPU "--problems many.csv --strategy exhaustive --db whole.db && " ON_A_GPU
                        "--problems many.csv --budget 30",
               0, "", "");
    assert_true(number_from("sqlite3 cktune.db \"ATTACH 'whole.db' AS whole; SELECT "
                            "avg(b.time_us / a.time_us) FROM main.winners a "
                            "JOIN whole.winners b USING (problem)\"") > 0.98);
}

static void a_count_is_kept_and_retuning_goes_on_with_other_candidates(void **state)
{
    (void)state;
    assert_int_equal(number_from(LOGGED ONE "--budget 12 " QUIETLY TRIALS "| wc -l"), 12 + GENERAL);
    double first_us = number_from(WINNING_US("cktune.db"));
    assert_int_equal(number_from(LOGGED ONE "--budget 50 " QUIETLY TRIALS "| wc -l"), 12 + GENERAL);
    assert_int_equal(number_from(LOGGED ONE "--budget 50 --retune " QUIETLY TRIALS "| wc -l"),
                     62 + GENERAL);
    assert_int_equal(number_from(TRIALS "| sort -u | wc -l"), 62 + GENERAL);
    assert_true(number_from(WINNING_US("cktune.db")) <= first_us);
}

/* The whole space would take 8 s. A busy machine only makes the count smaller. */
static void a_time_is_kept_and_the_best_so_far_is_stored(void **state)
{
    (void)state;
    assert_in_range(number_from("SIMULATED_TRIAL_MS=20 " LOGGED ONE
                                "--strategy exhaustive --budget 0.7s " QUIETLY TRIALS "| wc -l"),
                    2, 700 / 20);
    assert_query("cktune.db", "SELECT basis, verified FROM winners", "measured|device\n");
}

static void a_total_time_goes_mostly_to_what_is_called_most(void **state)
{
    (void)state;
    assert_run("printf 'dtype,m,n,k,calls\\nbf16,128,1280,8192,1\\nbf16,128,1280,4096,1000\\n' "
               ">two.csv && SIMULATED_TRIAL_MS=15 " ON_A_GPU
               "--problems two.csv --total-budget 2s --trials trials.csv",
               0, "", "");
    double often = number_from("grep -c 'k=4096.*,search,' trials.csv");
    double seldom = number_from("grep -c 'k=8192.*,search,' trials.csv");
    assert_true(often > 2 * seldom && often + seldom < 2000.0 / 15);
    assert_query("cktune.db", "SELECT count(*) FROM winners", "2\n");
}

static void a_seed_repeats_the_choices_whatever_the_compilers_do(void **state)
{
    (void)state;
    assert_run(
        "for strategy in random guided; do for run in '1 0 1' '1 9 8' '2 0 1'; do "
        "set -- $run; rm -f log cktune.db; SIMULATED_NOISE=1 SIMULATED_COMPILE_MS=$2 " LOGGED ONE
        "--strategy $strategy --budget 30 --seed $1 -j $3 && " TRIALS ">$1$3; done; "
        "cmp 11 18 && ! cmp 11 21 || exit 1; done",
        0, "", "");
}

static void the_winner_of_a_similar_problem_is_tried_early(void **state)
{
    (void)state;
    assert_run(ON_A_GPU ONE "--set family=portable --budget 5 && winner=" WINNER(
                   "cktune.db") " && sed -i s/8192/8320/ one.csv && " LOGGED ONE
                                "--budget 3 && " TRIALS "| grep -F $winner",
               0, "", "");
}

static void the_next_problems_compile_while_the_gpu_is_busy(void **state)
{
    (void)state;
    assert_run("sed -n 2s/bf16/fp16/p one.csv >>one.csv && SIMULATED_TRIAL_MS=20 " LOGGED ONE
               "--budget 9 && awk '/^final/ { exit } /^compile .*FP16$/ { fp16++ } "
               "/^compile .*BF16$/ { bf16++ } END { exit !(fp16 >= 3 && bf16 >= 3) }' log",
               0, "", "");
}

static void noise_does_not_replace_a_winner_and_a_clear_lead_does(void **state)
{
    (void)state;
    assert_run(
        ON_A_GPU ONE
        "--set family=portable --budget 3 && "
        "poor=" WINNER("cktune.db") " && " ON_A_GPU ONE
                                    "--strategy exhaustive && test $poor != " WINNER("cktune.db"),
        0, "", "");

    /* Without the stored times, each run searches anew by times that are off by up to 30%. */
    assert_run("cp cktune.db best.db && for seed in 1 2 3 4 5 6; do "
               "sqlite3 cktune.db 'DELETE FROM searches; DELETE FROM records WHERE NOT winner' && "
               "SIMULATED_NOISE=3 " LOGGED ONE "--retune --budget 60 --seed $seed && "
               "test " WINNER("best.db") " = " WINNER("cktune.db") " || exit 1; done",
               0, "", "");
    assert_int_equal(number_from("grep ^final log | grep -c " WINNER("best.db") "$"), 6);
}

static void times_from_the_search_are_brought_to_the_finals_pace(void **state)
{
    (void)state;
    assert_run(ON_A_GPU ONE
               "--strategy exhaustive --db cool.db && export SIMULATED_THROTTLE=25 && " ON_A_GPU ONE
               "--budget 40 && " ON_A_GPU ONE "--strategy exhaustive --retune",
               0, "", "");
    assert_query("cktune.db",
                 "ATTACH 'cool.db' AS cool; SELECT DISTINCT round(r.time_us / c.time_us, 2) "
                 "FROM main.records r JOIN main.instances i ON i.id = r.instance "
                 "JOIN cool.instances j USING (text) JOIN cool.records c ON c.instance = j.id "
                 "WHERE NOT r.general",
                 "1.25\n");
}

static void a_kernel_for_any_sizes_that_fails_is_reported_once(void **state)
{
    (void)state;
    assert_int_equal(number_from("SIMULATED_FAILURE=wrong=offsets= " ON_A_GPU "--problems many.csv "
                                 "--budget 2 2>log >/dev/null && grep -c 'any sizes is not' log"),
                     1);
}

static void a_narrower_search_does_not_replace_a_faster_winner(void **state)
{
    (void)state;
    assert_run(ON_A_GPU ONE
               "--budget 40 && cp cktune.db best.db && " ON_A_GPU ONE
               "--budget 5 --set family=portable && " SAME_WINNERS("best.db", "cktune.db"),
               0, "family=portable", "the stored winner stays");
}

static void the_best_without_workspace_is_stored_beside_the_winner(void **state)
{
    (void)state;
    assert_run("sed -i s/128,1280,8192/4,64,500000/ one.csv && " ON_A_GPU ONE "--budget 6", 0, "",
               "");
    assert_query("cktune.db",
                 "SELECT winner, workspace_bytes > 0 FROM records JOIN code_objects USING (kernel) "
                 "WHERE winner OR (deterministic AND workspace_bytes = 0 AND NOT general) "
                 "GROUP BY 1, 2",
                 "0|0\n1|1\n");
}

static void a_candidate_that_fails_is_recorded_with_its_cause_and_not_tried_again(void **state)
{
    (void)state;
    static const char *const kinds[] = {"wrong", "refused", "faulted", "crashed", "hung"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        char text[1024];
        (void)snprintf(text, sizeof text,
                       "rm -f log cktune.db; export SIMULATED_FAILURE=%s=swap=1; " LOGGED ONE
                       "--strategy exhaustive && rm log && " LOGGED ONE
                       "--strategy exhaustive --retune && ! grep -e ^trial -e swap=1 log",
                       kinds[i]);
        assert_run(text, 0, "", "");
        (void)snprintf(text, sizeof text, "%s: planted\n", kinds[i]);
        assert_query("cktune.db", "SELECT DISTINCT failure FROM records WHERE failure != ''", text);
        assert_query("cktune.db", "SELECT instance LIKE '%swap=1%' FROM winners", "0\n");
    }
}

static void a_stored_winner_that_now_fails_is_replaced(void **state)
{
    (void)state;
    assert_run(ON_A_GPU ONE "--budget 20 && old=" WINNER(
                   "cktune.db") " && "
                                "SIMULATED_FAILURE=wrong=$old " ON_A_GPU ONE
                                "--budget 20 --retune && "
                                "test $old != " WINNER("cktune.db") " && cktune db check cktune.db",
               0, "", "");
    assert_query("cktune.db", "SELECT count(*) FROM winners", "1\n");
}

static void a_budget_stretches_until_a_candidate_passes_but_not_for_ever(void **state)
{
    (void)state;
    assert_run("SIMULATED_FAILURE='compiler=hopper/' " ON_A_GPU
               "--problems many.csv --budget 1 --db some.db",
               0, "", "");
    assert_run("SIMULATED_FAILURE=hung=family " ON_A_GPU ONE "--budget 0.1s", 1, "",
               "no candidate passed; the last: hung");
}

static void a_problem_too_large_for_the_gpu_is_reported_and_the_rest_go_on(void **state)
{
    (void)state;
    assert_run("SIMULATED_MOST_M=1000 " ON_A_GPU "--problems many.csv --budget 3", 1, "",
               "4096x8192x2048: failed: it does not fit");
    assert_query("cktune.db", "SELECT count(*) FROM winners", "9\n");
    assert_run(ON_A_GPU "--problems many.csv --budget 3", 0, "", "tuned 3 problems");
}

static void each_named_gpu_takes_a_part_of_the_list(void **state)
{
    (void)state;
#define GPUS_USED(devices)                                                                         \
    "rm -f log cktune.db; SIMULATED_GPUS=3 SIMULATED_TRIAL_MS=8 SIMULATED_LOG=log "                \
    "cktune-simulated --problems many.csv --budget 3 " devices " " QUIETLY "echo on $(awk '$1 == " \
    "\"trial\" { print $2 }' log | sort -u) only"
    assert_run(GPUS_USED("--devices all"), 0, "on 0 1 2 only", "tuned 12 problems");
    assert_run(GPUS_USED("--devices 2,0"), 0, "on 0 2 only", "tuned 12 problems");
    assert_run(GPUS_USED(""), 0, "on 0 only", "tuned 12 problems");
    assert_run(GPUS_USED("--devices 0,3"), 2, "", "no GPU 3");
    assert_run(GPUS_USED("--devices 1,1"), 2, "", "twice");
    assert_run(GPUS_USED("--devices 0 --arch gfx950"), 2, "", "is sm_90, not gfx950");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        tuning_test(an_exhaustive_search_times_each_candidate_once_and_stores_the_fastest),
        tuning_test(a_guided_search_comes_near_the_best_with_a_part_of_the_space),
        tuning_test(a_count_is_kept_and_retuning_goes_on_with_other_candidates),
        tuning_test(a_time_is_kept_and_the_best_so_far_is_stored),
        tuning_test(a_total_time_goes_mostly_to_what_is_called_most),
        tuning_test(a_seed_repeats_the_choices_whatever_the_compilers_do),
        tuning_test(the_winner_of_a_similar_problem_is_tried_early),
        tuning_test(the_next_problems_compile_while_the_gpu_is_busy),
        tuning_test(noise_does_not_replace_a_winner_and_a_clear_lead_does),
        tuning_test(times_from_the_search_are_brought_to_the_finals_pace),
        tuning_test(a_kernel_for_any_sizes_that_fails_is_reported_once),
        tuning_test(a_narrower_search_does_not_replace_a_faster_winner),
        tuning_test(the_best_without_workspace_is_stored_beside_the_winner),
        tuning_test(a_candidate_that_fails_is_recorded_with_its_cause_and_not_tried_again),
        tuning_test(a_stored_winner_that_now_fails_is_replaced),
        tuning_test(a_budget_stretches_until_a_candidate_passes_but_not_for_ever),
        tuning_test(a_problem_too_large_for_the_gpu_is_reported_and_the_rest_go_on),
        tuning_test(each_named_gpu_takes_a_part_of_the_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
