/* Tuning on simulated GPUs: strategies, budgets, finals, and candidates that fail. */
#include "tests/support/tuning.h"

/* The first problem of a kind has two trials beyond its budget: the kernel for odd sizes and the
 * general kernel. */
enum { SPARES = 2 };

static double trials_after(const char *command)
{
    assert_script(command);
    return number_from("trials | wc -l");
}

static void an_exhaustive_search_times_each_candidate_once_and_stores_the_fastest(void **state)
{
    (void)state;
    assert_script("on_a_gpu --problems one.csv --strategy exhaustive --trials all.csv\n"
                  "diff <(awk -F, '$6 == \"search\" { print $5 }' all.csv | sort) \\\n"
                  "    <(candidates sm_90 | sort)\n"
                  "test $(winner) = $(sed 1d all.csv | sort -t, -gk8,8 | head -1 | cut -d, -f5)");
    assert_query("cktune.db", "SELECT basis, verified FROM winners", "measured|device\n");
}

static void a_guided_search_comes_near_the_best_with_a_part_of_the_space(void **state)
{
    (void)state;
    assert_script("on_a_gpu --problems many.csv --strategy exhaustive --db whole.db\n"
                  "on_a_gpu --problems many.csv --budget 30");
    assert_query("cktune.db",
                 "ATTACH 'whole.db' AS whole; SELECT avg(b.time_us / a.time_us) > 0.97 "
                 "FROM main.winners a JOIN whole.winners b USING (problem)",
                 "1\n");
}

static void a_count_is_kept_and_retuning_goes_on_with_other_candidates(void **state)
{
    (void)state;
    assert_int_equal(trials_after("on_a_gpu --problems one.csv --budget 12"), 12 + SPARES);
    assert_int_equal(trials_after("on_a_gpu --problems one.csv --budget 50"), 12 + SPARES);
    assert_int_equal(trials_after("on_a_gpu --problems one.csv --budget 50 --retune"), 62 + SPARES);
    assert_int_equal(number_from("trials | sort -u | wc -l"), 62 + SPARES);
}

#define MAIN_LOOPS                                                                \
    "loops() { sed -E 's/:(pipeline|scheduler)=/ /g; s/:[^ ]*//g' | sort -u; }\n" \
    "sed -i s/128,1280/16,1280/ one.csv; export SIMULATED_ARCH=gfx942\n"

static void every_family_and_main_loop_is_timed_whatever_the_budget(void **state)
{
    (void)state;
    assert_script(MAIN_LOOPS
                  "candidates gfx942 | loops >all; test $(wc -l <all) -ge 6\n"
                  "for budget in --budget=1 --budget=0.01s --total-budget=0.01s ''; do\n"
                  "    rm -f log cktune.db\n"
                  "    SIMULATED_COMPILE_MS=20 on_a_gpu --problems one.csv -j 1 $budget\n"
                  "    trials | loops | diff all - >&2\n"
                  "done");
}

static void v6_is_timed_for_large_products_on_gfx950(void **state)
{
    (void)state;
    assert_script(
        "export SIMULATED_ARCH=gfx950\n"
        "for type in bf16, fp8,row fp4,mx; do\n"
        "    printf 'dtype,scale,out_dtype,layout,m,n,k\\n%s,bf16,rcr,3000,5120,7168\\n' \\\n"
        "        $type >large.csv\n"
        "    rm -f log; on_a_gpu --problems large.csv --budget 1\n"
        "    trials | grep pipeline=v6\n"
        "done");
}

static void a_main_loop_whose_first_candidate_fails_gets_another(void **state)
{
    (void)state;
    assert_script(MAIN_LOOPS "first=$(candidates gfx942 | grep -m1 pipeline=v2)\n"
                             "export SIMULATED_FAILURE=wrong=$first\n"
                             "on_a_gpu --problems one.csv --budget 1 --trials all.csv\n"
                             "grep -F $first all.csv | grep planted\n"
                             "grep -v planted all.csv | cut -d, -f5 | loops >passed\n"
                             "grep -x \"$(loops <<<$first)\" passed");
}

/* Every v2 kernel is wrong here, so that loop gets its eight tries. */
static void the_retries_of_a_main_loop_compile_together(void **state)
{
    (void)state;
    assert_script(MAIN_LOOPS "export SIMULATED_FAILURE=wrong=pipeline=v2\n"
                             "on_a_gpu --problems one.csv --budget 1 -j 1\n"
                             "tries() { grep -c '^trial .*pipeline=v2.*intrawave'; }\n"
                             "test $(tries <log) = 8\n"
                             "test $(tac log | sed /^compile/q | tries) -ge 7");
}

/* The whole space would take seconds. A busy machine only makes the count smaller. */
static void a_time_is_kept_and_the_best_so_far_is_stored(void **state)
{
    (void)state;
    assert_in_range(trials_after("SIMULATED_TRIAL_MS=20 on_a_gpu --problems one.csv --budget 0.7s"),
                    1 + SPARES, 700 / 20);
    assert_query("cktune.db", "SELECT count(*) FROM winners", "1\n");
}

static void kernels_that_come_after_the_time_is_up_still_get_a_trial(void **state)
{
    (void)state;
    assert_script("export SIMULATED_COMPILE_MS=300 SIMULATED_TRIAL_MS=40\n"
                  "on_a_gpu --problems one.csv --budget 0.1s -j 16");
    assert_in_range(number_from("trials | wc -l"), 10, 30);
}

static void a_total_time_goes_mostly_to_what_is_called_most(void **state)
{
    (void)state;
    assert_script(
        "printf 'dtype,m,n,k,calls\\nbf16,128,1280,8192,1\\nbf16,128,1280,4096,99\\n' >two.csv\n"
        "export SIMULATED_TRIAL_MS=15\n"
        "on_a_gpu --problems two.csv --total-budget 2s --trials all.csv");
    double often = number_from("grep -c 'k=4096.*,search,' all.csv");
    double seldom = number_from("grep -c 'k=8192.*,search,' all.csv");
    assert_true(often > seldom && often + seldom < 2000.0 / 15);
    assert_query("cktune.db", "SELECT count(*) FROM winners", "2\n");
}

static void a_seed_repeats_the_choices_whatever_the_compilers_do(void **state)
{
    (void)state;
    assert_script("choices() {\n"
                  "    rm -f log cktune.db\n"
                  "    SIMULATED_NOISE=1 on_a_gpu --problems one.csv --budget 30 $@ >&2\n"
                  "    trials\n"
                  "}\n"
                  "for strategy in --strategy={random,guided}; do\n"
                  "    choices $strategy --seed 1 -j 1 >first\n"
                  "    SIMULATED_COMPILE_MS=9 choices $strategy --seed 1 -j 8 | cmp first\n"
                  "    choices $strategy --seed 2 -j 1 | not cmp first\n"
                  "done");
}

static void the_winner_of_a_similar_problem_is_tried_early(void **state)
{
    (void)state;
    assert_script("on_a_gpu --problems one.csv --set family=portable --budget 5\n"
                  "similar=$(winner)\n"
                  "rm log\n"
                  "sed -i s/8192/8448/ one.csv\n"
                  "on_a_gpu --problems one.csv --budget 3\n"
                  "trials | grep -F $similar");
}

static void the_next_problems_compile_while_the_gpu_is_busy(void **state)
{
    (void)state;
    assert_script("echo fp16,128,1280,8192 >>one.csv\n"
                  "SIMULATED_TRIAL_MS=30 on_a_gpu --problems one.csv --budget 9\n"
                  "for type in BF16 FP16; do\n"
                  "    test $(sed /^final/q log | grep -c \"^compile .*$type\") -ge 5\n"
                  "done");
}

/* Without the stored times, each run searches anew, by times that are off by up to 30%. */
static void noise_does_not_replace_a_winner_and_a_clear_lead_does(void **state)
{
    (void)state;
    assert_script(
        "on_a_gpu --problems one.csv --set family=portable --budget 3\n"
        "poor=$(winner)\n"
        "on_a_gpu --problems one.csv --strategy exhaustive\n"
        "best=$(winner)\n"
        "test $best != $poor\n"
        "for seed in 1 2 3 4 5 6; do\n"
        "    rm log\n"
        "    sqlite3 cktune.db 'DELETE FROM searches; DELETE FROM records WHERE NOT winner'\n"
        "    SIMULATED_NOISE=3 on_a_gpu --problems one.csv --retune --budget 60 --seed $seed\n"
        "    grep -x \"final 0 $best\" log\n"
        "    test $(winner) = $best\n"
        "done");
}

static void times_from_the_search_are_brought_to_the_finals_pace(void **state)
{
    (void)state;
    assert_script("on_a_gpu --problems one.csv --strategy exhaustive --db cool.db\n"
                  "export SIMULATED_THROTTLE=25\n"
                  "on_a_gpu --problems one.csv --budget 40\n"
                  "on_a_gpu --problems one.csv --strategy exhaustive --retune");
    assert_query("cktune.db",
                 "ATTACH 'cool.db' AS cool; SELECT DISTINCT round(r.time_us / c.time_us, 2) "
                 "FROM main.records r JOIN main.instances i ON i.id = r.instance "
                 "JOIN cool.instances j USING (text) JOIN cool.records c ON c.instance = j.id "
                 "WHERE NOT r.general AND i.text NOT LIKE '%repack%'",
                 "1.25\n");
}

static void a_final_at_the_power_limit_does_not_decide_alone(void **state)
{
    (void)state;
    assert_script("on_a_gpu --problems one.csv --budget 40\n"
                  "best=$(winner); rm cktune.db\n"
                  "SIMULATED_LEVEL_US=40 on_a_gpu --problems one.csv --budget 40\n"
                  "test $(winner) = $best");
}

static void the_final_has_the_best_of_another_main_loop(void **state)
{
    (void)state;
    assert_script("sed -i s/128,1280,8192/8192,8192,1024/ one.csv\n"
                  "on_a_gpu --problems one.csv --strategy exhaustive --set tile=128x128x64\n"
                  "grep ^final log | head -5 | grep -o 'scheduler=[a-z]*' | uniq >leaders\n"
                  "test $(wc -l <leaders) = 1\n"
                  "grep ^final log | grep -vf leaders");
}

static void a_narrower_search_does_not_replace_a_faster_winner(void **state)
{
    (void)state;
    assert_script("on_a_gpu --problems one.csv --budget 40\n"
                  "cp cktune.db best.db\n"
                  "on_a_gpu --problems one.csv --budget 5 --set family=portable >out 2>&1\n"
                  "grep ' portable ' out\n"
                  "grep 'the stored winner stays' out\n"
                  "same_winners best.db cktune.db");
}

static void the_best_without_workspace_is_stored_beside_the_winner(void **state)
{
    (void)state;
    assert_script("sed -i s/128,1280,8192/4,64,500000/ one.csv\n"
                  "on_a_gpu --problems one.csv --budget 6");
    assert_query("cktune.db",
                 "SELECT winner, workspace_bytes > 0 FROM records JOIN code_objects USING (kernel) "
                 "WHERE winner OR (deterministic AND workspace_bytes = 0 AND NOT general) "
                 "GROUP BY 1, 2",
                 "0|0\n1|1\n");
}

static void a_candidate_that_fails_is_recorded_with_its_cause_and_not_tried_again(void **state)
{
    (void)state;
    assert_script(
        "for kind in wrong refused faulted crashed hung; do\n"
        "    export SIMULATED_FAILURE=$kind=swap=1\n"
        "    on_a_gpu --problems one.csv --strategy exhaustive\n"
        "    causes=$(sqlite3 cktune.db \"SELECT DISTINCT failure FROM records\" | xargs)\n"
        "    test \"$causes\" = \"$kind: planted\"\n"
        "    rm log\n"
        "    on_a_gpu --problems one.csv --strategy exhaustive --retune\n"
        "    if [[ $kind = crashed || $kind = hung ]]; then grep '^trial .*swap=1' log\n"
        "    else not grep -e ^trial -e swap=1 log; fi\n"
        "    rm cktune.db\n"
        "done");
}

static void a_stored_winner_that_now_fails_is_replaced(void **state)
{
    (void)state;
    assert_script("on_a_gpu --problems one.csv --budget 20\n"
                  "old=$(winner)\n"
                  "SIMULATED_FAILURE=wrong=$old on_a_gpu --problems one.csv --budget 20 --retune\n"
                  "test $(winner) != $old\n"
                  "cktune db check cktune.db");
}

static void retuning_renews_old_records_and_strikes_out_those_that_now_fail(void **state)
{
    (void)state;
    assert_script("on_a_gpu --problems one.csv --strategy exhaustive\n"
                  "other=$(sqlite3 cktune.db 'SELECT text FROM records JOIN instances i "
                  "ON i.id = instance JOIN code_objects USING (kernel) WHERE NOT won "
                  "AND NOT general AND text NOT LIKE \"%repack%\" "
                  "ORDER BY time_us DESC LIMIT 1')\n"
                  "sqlite3 cktune.db 'UPDATE records SET old = 1'\n"
                  "export SIMULATED_FAILURE=refused=$other\n"
                  "on_a_gpu --problems one.csv --strategy exhaustive --retune");
    assert_query("cktune.db",
                 "SELECT max(failure), sum(old) FROM records JOIN instances i ON i.id = instance "
                 "WHERE NOT general AND text NOT LIKE '%repack%'",
                 "refused: planted|0\n");
}

static void a_kernel_for_any_sizes_that_fails_is_reported_once(void **state)
{
    (void)state;
    assert_script("SIMULATED_FAILURE=wrong=offsets= on_a_gpu --problems many.csv --budget 2 2>err\n"
                  "test $(grep -c 'any sizes is not stored' err) = 1");
}

static void a_budget_stretches_until_a_candidate_passes_but_not_for_ever(void **state)
{
    (void)state;
    assert_script(
        "SIMULATED_FAILURE=compiler=hopper/ on_a_gpu --problems one.csv --budget 1 \\\n"
        "    --set family=hopper family=portable tile=64x64x64 --trials all.csv --db a.db\n"
        "grep 'does not compile' all.csv");
    assert_run(script("SIMULATED_FAILURE=hung=family on_a_gpu --problems one.csv --budget 0.1s"), 1,
               "", "no candidate passed; the last: hung");
}

static void a_problem_too_large_for_the_gpu_is_reported_and_the_rest_go_on(void **state)
{
    (void)state;
    assert_run(script("SIMULATED_MOST_M=1000 on_a_gpu --problems many.csv --budget 3"), 1, "",
               "4096x8192x2048: failed: it does not fit");
    assert_query("cktune.db", "SELECT count(*) FROM winners", "9\n");
    assert_run(script("on_a_gpu --problems many.csv --budget 3"), 0, "", "tuned 3 problems");
}

static void each_named_gpu_takes_a_part_of_the_list(void **state)
{
    (void)state;
    static const struct {
        const char *options;
        int status;
        const char *out, *err;
    } cases[] = {
        {"--devices all", 0, "on 0 1 2 only", "tuned 12 problems"},
        {"--devices 2,0", 0, "on 0 2 only", "tuned 12 problems"},
        {"", 0, "on 0 only", "tuned 12 problems"},
        {"--devices 0,3", 2, "", "no GPU 3"},
        {"--devices 1,1", 2, "", "twice"},
        {"--devices 0 --arch gfx950", 2, "", "is sm_90, not gfx950"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_run(script("rm -f log cktune.db\n"
                          "export SIMULATED_GPUS=3 SIMULATED_TRIAL_MS=4\n"
                          "on_a_gpu --problems many.csv --budget 3 %s\n"
                          "echo on $(awk '$1 == \"trial\" { print $2 }' log | sort -u) only",
                          cases[i].options),
                   cases[i].status, cases[i].out, cases[i].err);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        tuning_test(an_exhaustive_search_times_each_candidate_once_and_stores_the_fastest),
        tuning_test(a_guided_search_comes_near_the_best_with_a_part_of_the_space),
        tuning_test(a_count_is_kept_and_retuning_goes_on_with_other_candidates),
        tuning_test(every_family_and_main_loop_is_timed_whatever_the_budget),
        tuning_test(v6_is_timed_for_large_products_on_gfx950),
        tuning_test(a_main_loop_whose_first_candidate_fails_gets_another),
        tuning_test(the_retries_of_a_main_loop_compile_together),
        tuning_test(a_time_is_kept_and_the_best_so_far_is_stored),
        tuning_test(kernels_that_come_after_the_time_is_up_still_get_a_trial),
        tuning_test(a_total_time_goes_mostly_to_what_is_called_most),
        tuning_test(a_seed_repeats_the_choices_whatever_the_compilers_do),
        tuning_test(the_winner_of_a_similar_problem_is_tried_early),
        tuning_test(the_next_problems_compile_while_the_gpu_is_busy),
        tuning_test(noise_does_not_replace_a_winner_and_a_clear_lead_does),
        tuning_test(times_from_the_search_are_brought_to_the_finals_pace),
        tuning_test(a_final_at_the_power_limit_does_not_decide_alone),
        tuning_test(the_final_has_the_best_of_another_main_loop),
        tuning_test(a_narrower_search_does_not_replace_a_faster_winner),
        tuning_test(the_best_without_workspace_is_stored_beside_the_winner),
        tuning_test(a_candidate_that_fails_is_recorded_with_its_cause_and_not_tried_again),
        tuning_test(a_stored_winner_that_now_fails_is_replaced),
        tuning_test(retuning_renews_old_records_and_strikes_out_those_that_now_fail),
        tuning_test(a_kernel_for_any_sizes_that_fails_is_reported_once),
        tuning_test(a_budget_stretches_until_a_candidate_passes_but_not_for_ever),
        tuning_test(a_problem_too_large_for_the_gpu_is_reported_and_the_rest_go_on),
        tuning_test(each_named_gpu_takes_a_part_of_the_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
