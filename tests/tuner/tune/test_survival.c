/* Runs that are interrupted, run out of disk, or share their database. */
#include "tests/support/tuning.h"

static void an_interrupted_run_says_so_and_the_same_command_does_only_what_is_left(void **state)
{
    (void)state;
    assert_script("tune='env SIMULATED_GPUS=1 cktune-simulated --problems many.csv --budget 5'\n"
                  "SIMULATED_TRIAL_MS=20 $tune 2>progress &\n"
                  "await 'grep -qs \" 2/12\" progress'\n"
                  "kill $!\n"
                  "wait $! || test $? = 143\n"
                  "grep 'the same command does the rest' progress\n"
                  "stored=$(winner | wc -l)\n"
                  "test $stored -ge 2 -a $stored -lt 12\n"
                  "test $($tune 2>&1 | grep -c ' us measured') = $((12 - stored))");
}

/* A limit on the size of files stands in for the end of the disk. */
static void a_full_disk_keeps_what_is_finished(void **state)
{
    (void)state;
    const char *tune =
        "SIMULATED_GPUS=1 cktune-simulated --problems many.csv --strategy exhaustive";
    assert_run(script("%s --db whole.db", tune), 0, "", "");
    for (int eighths = 4; eighths < 8; eighths++) {
        assert_run(script("rm -f cktune.db before.db\n"
                          "ulimit -f $(($(wc -c <whole.db) * %d / 8 / 1024))\n"
                          "%s 2>progress",
                          eighths, tune),
                   1, "", "");
        assert_script("grep ' us ' progress; grep 'failed: cktune.db: ' progress");
        assert_script("nothing_is_lost");
        assert_run(script("%s; same_winners whole.db cktune.db", tune), 0, "", "already");
    }
    assert_run(script("ulimit -f 4; %s --db new.db", tune), 2, "", "new.db");
}

/* Each takes a share of its own, or all take the whole list. */
static void eight_tuners_write_one_new_file_at_once(void **state)
{
    (void)state;
    assert_script("with_no_gpu --problems many.csv --db whole.db\n"
                  "for count in 8 1; do\n"
                  "    for i in {0..7}; do\n"
                  "        with_no_gpu --problems many.csv --shard $((i % count))/$count \\\n"
                  "            --db $count.db || touch failed &\n"
                  "    done\n"
                  "    wait\n"
                  "    cktune db check $count.db\n"
                  "    same_winners whole.db $count.db\n"
                  "done\n"
                  "export SIMULATED_NOISE=2\n"
                  "for i in {0..7}; do\n"
                  "    on_a_gpu --problems many.csv --budget 8 --seed $i || touch failed &\n"
                  "done\n"
                  "wait\n"
                  "cktune db check cktune.db\n"
                  "test ! -e failed");
    assert_query("cktune.db", "SELECT count(*), count(DISTINCT problem) FROM winners", "12|12\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        tuning_test(an_interrupted_run_says_so_and_the_same_command_does_only_what_is_left),
        tuning_test(a_full_disk_keeps_what_is_finished),
        tuning_test(eight_tuners_write_one_new_file_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
