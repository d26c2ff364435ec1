/* tools/slurm/submit and --shard auto, on a private Slurm that `cluster` starts. */
#include "tests/support/tuning.h"

#define SUBMIT SOURCE_FOLDER "/tools/slurm/submit "
#define AWAIT(condition) "until " condition "; do sleep 0.1; done; "
#define AWAIT_ALL AWAIT("test -z \"$(squeue -h)\"")

static void on_a_cluster(const char *script)
{
    char path[PATH_MAX];
    scratch_path("script", path);
    write_file(path, script);
    struct outcome outcome =
        run(SOURCE_FOLDER "/tests/tools/slurm/cluster timeout 240 sh -ex script");
    int status = outcome.status;
    if (status != 0)
        print_message("%s%s", status == 77 ? "skipped: " : "", outcome.err);
    outcome_free(&outcome);
    if (status == 77)
        skip();
    assert_int_equal(status, 0);
}

static void an_array_and_its_merge_give_the_winners_of_one_process(void **state)
{
    (void)state;
    on_a_cluster("printf 'dtype,m,n,k\\n' >'a list.csv'; seq -f bf16,64,64,%g 64 64 384 >>'a "
                 "list.csv'\n" SUBMIT
                 "4 merged.db -- --arch gfx950 --problems 'a list.csv' -j 1\n" AWAIT_ALL);
    assert_run("cktune --arch gfx950 --problems 'a list.csv' --db whole.db && " SAME_WINNERS(
                   "whole.db", "merged.db") " && ! ls *.unfinished && cat merged.merge.log",
               0, "merged 4 of 4 shards", "");
}

#define SLOW                                                         \
    "export CKTUNE=cktune-simulated SIMULATED_TRIAL_MS=300\n" SUBMIT \
    "2 merged.db -- --arch sm_90 --problems many.csv -j 1 >jobs; read array merge <jobs\n"

static void a_requeued_task_resumes_and_the_merge_names_a_cancelled_one(void **state)
{
    (void)state;
    on_a_cluster(
        SLOW
            AWAIT("test $(grep -ls ' us ' merged.?-of-2.log | wc -l) = 2") "scontrol requeue "
                                                                           "${array}_0; scancel "
                                                                           "${array}_1\n" AWAIT(
                                                                               "test $(squeue -hj "
                                                                               "${array}_0 -o %T) "
                                                                               "= PENDING") "scontr"
                                                                                            "ol "
                                                                                            "update"
                                                                                            " JobId"
                                                                                            "=${"
                                                                                            "array}"
                                                                                            "_0 "
                                                                                            "StartT"
                                                                                            "ime="
                                                                                            "now"
                                                                                            "\n" AWAIT_ALL
                                                                                            "cp "
                                                                                            "merged"
                                                                                            ".merge"
                                                                                            ".log "
                                                                                            "first."
                                                                                            "log"
                                                                                            "\n" SLOW
                                                                                                AWAIT_ALL);
    assert_run("sed /tuned/q merged.0-of-2.log", 0, "problems already", "");
    assert_run("! grep 'shard 0' first.log && cat first.log", 0, "shard 1 did not tune all", "");
    assert_run(WITH_NO_GPU "--problems many.csv && " SAME_WINNERS("cktune.db", "merged.db"), 0, "",
               "");
}

static void auto_finds_its_share_in_an_array_and_under_srun(void **state)
{
    (void)state;
    on_a_cluster("tune='" WITH_NO_GPU "--problems many.csv --shard auto'\n"
                 "sbatch --array 1-2 --ntasks 2 --wrap \"$tune --db array.db; srun $tune --db "
                 "both.db\"\n" AWAIT_ALL "srun --ntasks 3 $tune --db srun.db");
    assert_run("echo *.db", 0,
               "array.0-of-2.db array.1-of-2.db both.0-of-4.db both.1-of-4.db both.2-of-4.db "
               "both.3-of-4.db srun.0-of-3.db srun.1-of-3.db srun.2-of-3.db\n",
               "");
}

/* Should one get through, it meets an sbatch that queues nothing. */
static void a_wrong_call_is_refused_before_anything_is_queued(void **state)
{
    (void)state;
    static const char *const calls[][2] = {
        {"4", "give SHARDS and DB"},
        {"0 a.db -- --problems one.csv", "not a count"},
        {"4 a.db --problems one.csv", "put --"},
        {"4 a.db -- --arch gfx950", "--problems FILE is needed"},
        {"4 a.db -- --problems -", "is no file"},
        {"4 a.db -- --problems one.csv --db=b.db", "leave --db out"},
        {"4 no/a.db -- --problems one.csv", "cannot write"},
    };
    assert_run("ln -s /bin/false sbatch", 0, "", "");
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        struct outcome outcome = run("PATH=$PWD:$PATH " SUBMIT "%s", calls[i][0]);
        assert_contains(outcome.err, calls[i][1]);
        assert_int_equal(outcome.status, 2);
        outcome_free(&outcome);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        tuning_test(an_array_and_its_merge_give_the_winners_of_one_process),
        tuning_test(a_requeued_task_resumes_and_the_merge_names_a_cancelled_one),
        tuning_test(auto_finds_its_share_in_an_array_and_under_srun),
        tuning_test(a_wrong_call_is_refused_before_anything_is_queued),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
