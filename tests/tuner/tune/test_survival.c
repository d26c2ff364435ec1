/* Runs that are killed, run out of disk, or share their database. */
#include "tests/support/tuning.h"
#include "tuner/random.h"

#include <stdlib.h>

#define MANY "--problems many.csv "

/* Fails if a record of before.db, or a problem that `progress` calls done, is not in cktune.db. */
#define NOTHING_LOST                                                                             \
    "cktune db check cktune.db && test " ANSWER(                                                 \
        "cktune.db", "SELECT count(*) FROM winners") " -ge $(grep -c ' us ' progress) && "       \
                                                     "{ test ! -s before.db || test -z " ANSWER( \
                                                         "cktune.db",                            \
                                                         "ATTACH 'before.db' AS b; SELECT "      \
                                                         "problem, instance FROM b.records "     \
                                                         "EXCEPT "                               \
                                                         "SELECT problem, instance FROM "        \
                                                         "main.records") "; } && cp cktune.db "  \
                                                                         "before.db"

/* Every process that a run starts inherits its mark. */
static void assert_no_worker_is_left(void)
{
    assert_run("for try in $(seq 100); do grep -qsxz \"MARK=$PWD\" /proc/[0-9]*/environ || exit 0; "
               "sleep 0.05; done; exit 1",
               0, "", "");
}

/* Kills the command at random moments, again and again. Whenever it gets to its end, its winners
 * must be those in whole.db, and it starts anew. */
static void kill_often(const char *command, long kills, double longest_s)
{
    static const struct {
        const char *name;
        int status;
    } signals[] = {{"KILL", 137}, {"KILL", 137}, {"TERM", 143}, {"INT", 130}};
    struct random random = random_seeded(1, 0);
    for (long killed = 0, runs = 0; killed < kills; runs++) {
        assert_true(runs < 10 * kills);
        size_t signal = random_below(&random, COUNT_OF(signals));
        struct outcome outcome =
            run("MARK=$PWD timeout --foreground --preserve-status -s %s %.3f env %s 2>>progress",
                signals[signal].name, 0.005 + longest_s * random_fraction(&random), command);
        assert_no_worker_is_left();
        if (outcome.status == 0) {
            assert_run(
                SAME_WINNERS("whole.db", "cktune.db") " && rm -f cktune.db before.db progress", 0,
                "", "");
        } else {
            assert_int_equal(outcome.status, signals[signal].status);
            killed++;
            /* Reading undoes a commit that was cut short, which may be the file's first. */
            assert_run("cktune db check cktune.db; if test -s cktune.db -o -s before.db; "
                       "then " NOTHING_LOST "; fi",
                       0, "", "");
        }
        outcome_free(&outcome);
    }
    struct outcome last = run("%s && " SAME_WINNERS("whole.db", "cktune.db"), command);
    assert_int_equal(last.status, 0);
    outcome_free(&last);
}

/* $KILLS asks for another count. */
static void kills_at_random_moments_lose_no_committed_record(void **state)
{
    (void)state;
    const char *kills = getenv("KILLS");
#define SEARCH \
    "SIMULATED_FAILURE=hung=split_k=4 " ON_A_GPU MANY "--strategy exhaustive --set family=hopper "
    assert_run(SEARCH "--db whole.db", 0, "", "");
    kill_often(SEARCH, kills ? strtol(kills, NULL, 10) : 20, 0.15);
}

static void kills_leave_no_compiler_and_no_emulator_behind(void **state)
{
    (void)state;
#define REAL "CKTUNE_CACHE=$PWD/cache cktune --arch gfx950 --problems one.csv "
    assert_run("sed -i s/128,1280,8192/64,64,64/ one.csv && " REAL "--db whole.db && rm -r cache",
               0, "", "");
    kill_often(REAL, 4, 0.5);
}

static void an_interrupted_run_says_so_and_the_same_command_does_only_what_is_left(void **state)
{
    (void)state;
    assert_run(": >progress; SIMULATED_TRIAL_MS=20 " ON_A_GPU MANY "--budget 5 2>progress & "
               "until grep -q ' 2/12' progress; do sleep 0.01; done; kill $!; wait $!; "
               "echo status $?; cat progress >&2",
               0, "status 143", "the same command does the rest");
    double stored = number_from("sqlite3 cktune.db 'SELECT count(*) FROM winners'");
    assert_in_range(stored, 2, 11);
    assert_int_equal(number_from(ON_A_GPU MANY "--budget 5 2>&1 | grep -c ' us measured'"),
                     12 - stored);
}

/* A limit on the size of files stands in for the end of the disk. */
static void a_full_disk_keeps_what_is_finished(void **state)
{
    (void)state;
    assert_run(ON_A_GPU MANY "--strategy exhaustive --db whole.db", 0, "", "");
    for (int eighths = 4; eighths < 8; eighths++) {
        struct outcome outcome = run(
            "rm -f cktune.db before.db; ulimit -f $(($(wc -c <whole.db) * %d / 8 / 512)); " ON_A_GPU
                MANY "--strategy exhaustive 2>progress",
            eighths);
        assert_int_equal(outcome.status, 1);
        outcome_free(&outcome);
        assert_run("grep -q ' us ' progress && " NOTHING_LOST " && cat progress", 0,
                   "failed: cktune.db: ", "");
        assert_run(ON_A_GPU MANY "--strategy exhaustive && " SAME_WINNERS("whole.db", "cktune.db"),
                   0, "", "already");
    }
    assert_run("ulimit -f 8; " ON_A_GPU MANY "--db new.db", 2, "", "new.db");
}

static void eight_tuners_write_one_new_file_at_once(void **state)
{
    (void)state;
    assert_run(WITH_NO_GPU MANY "--db whole.db", 0, "", "");
    /* Each takes a share of its own, or all take the whole list. */
    assert_run("for count in 8 1; do rm -f cktune.db; for i in 0 1 2 3 4 5 6 7; do "
               "{ " WITH_NO_GPU MANY
               "--shard $((i % count))/$count --db cktune.db || touch failed; } & "
               "done; wait; test ! -e failed && cktune db check cktune.db && " SAME_WINNERS(
                   "whole.db", "cktune.db") " || exit 1; done",
               0, "", "");
    assert_run("for i in 0 1 2 3 4 5 6 7; do { SIMULATED_NOISE=2 " ON_A_GPU MANY
               "--budget 8 --seed $i --db measured.db || touch failed; } & done; wait; "
               "test ! -e failed && cktune db check measured.db",
               0, "", "");
    assert_query("measured.db", "SELECT count(*), count(DISTINCT problem) FROM winners", "12|12\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        tuning_test(kills_at_random_moments_lose_no_committed_record),
        tuning_test(kills_leave_no_compiler_and_no_emulator_behind),
        tuning_test(an_interrupted_run_says_so_and_the_same_command_does_only_what_is_left),
        tuning_test(a_full_disk_keeps_what_is_finished),
        tuning_test(eight_tuners_write_one_new_file_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
