/* tools/slurm/submit and --shard auto, on a private Slurm that `cluster` starts. */
#include "tests/support/tuning.h"

static void on_a_cluster(const char *text)
{
    const char *command = script("PATH='%s/tools/slurm':$PATH\n"
                                 "await_jobs() { await 'sleep 0.2; test -z \"$(squeue -h)\"'; }\n"
                                 "%s",
                                 SOURCE_FOLDER, text);
    struct outcome outcome = run(SOURCE_FOLDER "/tests/tools/slurm/cluster %s", command);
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
    on_a_cluster("(echo dtype,m,n,k; seq -f bf16,64,64,%g 64 64 384) >'a list.csv'\n"
                 "submit 4 merged.db -- --arch gfx950 --problems 'a list.csv' -j 1\n"
                 "await_jobs\n"
                 "grep 'merged 4 of 4 shards' merged.merge.log\n"
                 "not ls *.unfinished\n"
                 "cktune --arch gfx950 --problems 'a list.csv'\n"
                 "same_winners cktune.db merged.db");
}

/* Slurm refuses to start a task again in the second in which it was stopped. */
static void a_requeued_task_resumes_and_the_merge_names_a_cancelled_one(void **state)
{
    (void)state;
    on_a_cluster("export CKTUNE=cktune-simulated\n"
                 "queue='submit 2 merged.db -- --arch sm_90 --problems many.csv -j 1'\n"
                 "read -r array merge < <(SIMULATED_TRIAL_MS=600 $queue)\n"
                 "await 'grep -qs \" us \" merged.0-of-2.log'\n"
                 "scontrol requeue ${array}_0\n"
                 "scancel ${array}_1\n"
                 "await 'test $(squeue -hj ${array}_0 -o %T) = PENDING'\n"
                 "sleep 1.1\n"
                 "scontrol update JobId=${array}_0 StartTime=now\n"
                 "await_jobs\n"
                 "grep 'problems already' merged.0-of-2.log\n"
                 "not grep 'shard 0' merged.merge.log\n"
                 "grep 'shard 1 did not tune all' merged.merge.log\n"
                 "$queue\n"
                 "await_jobs\n"
                 "with_no_gpu --problems many.csv\n"
                 "same_winners cktune.db merged.db");
}

static void auto_finds_its_share_in_an_array_and_under_srun(void **state)
{
    (void)state;
    on_a_cluster(
        "tune='cktune-simulated --arch sm_90 --problems many.csv --shard auto'\n"
        "sbatch --array 1-2 --ntasks 2 --wrap \"$tune --db array.db; srun $tune --db both.db\"\n"
        "await_jobs\n"
        "srun --ntasks 3 $tune --db srun.db\n"
        "diff <(ls *.db) <(ls array.{0,1}-of-2.db both.{0..3}-of-4.db srun.{0..2}-of-3.db)\n"
        "test $(ls *.db | wc -l) = 9");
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
        struct outcome outcome =
            run("PATH=$PWD:$PATH " SOURCE_FOLDER "/tools/slurm/submit %s", calls[i][0]);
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
