/* cktune selftest: its long form on a simulated GPU, and its short form in the emulator. */
#include "tests/support/tuning.h"

/* The driver's check fails, since the simulator stands in only for what is above it. */
#define LONG_FORM "on_a_gpu selftest --budget 2 -o report >out || true\n"

static void the_long_form_covers_each_family_type_pipeline_and_reduction(void **state)
{
    static const char *const cases[][2] = {
        {"gfx950", "family={portable,depthwise,few_rows} dtype={fp32,fp16,bf16,fp8,bf8,int8,fp4} "
                   "pipeline=v{1..6} scheduler=interwave dtype=fp4.*pipeline=v6 "
                   "family={depthwise_rows,depthwise_matrix,weight_only,portable_attention,moe} "
                   "family=moe_few_rows"},
        {"gfx1100", "dtype={fp32,fp16,bf16,int8} pipeline=v{1,2,3}"},
        {"sm_90", "family={portable,hopper,depthwise,few_rows} reduction=cluster"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_run(script("export SIMULATED_ARCH=%s\n" LONG_FORM
                          "sed -n '/^# kernels/,/^# tuning/p' report | grep ^ok >verified\n"
                          "for word in %s reduction={pass,last_block,stream,atomic}; do\n"
                          "    grep -qw $word verified || { echo no $word >&2; exit 1; }\n"
                          "done\n"
                          "test $(grep -c ^FAILED report) = 1; cmp out report\n"
                          "test $(grep -c 'us measured.*us estimated' report) -ge 11",
                          cases[i][0], cases[i][1]),
                   0, "", "");
}

static void each_failure_gives_a_command_that_runs_the_same_instance(void **state)
{
    (void)state;
    assert_script("export SIMULATED_ARCH=gfx942 SIMULATED_FAILURE=wrong=reduction=\n" LONG_FORM
                  "cktune() { on_a_gpu \"$@\"; }\n"
                  "grep -A1 '^FAILED.*family=' report | grep -v '^--' >failures\n"
                  "test $(wc -l <failures) -ge 20\n"
                  "while read -r failure && read -r _ command; do\n"
                  "    rm log; not eval \"$command\" >out 2>&1\n"
                  "    [[ $failure == *\": $(trials): wrong: planted\" ]]\n"
                  "done <failures");
}

static void with_no_gpu_the_short_form_runs_in_the_emulator(void **state)
{
    (void)state;
    assert_run(script("mkdir temporary; TMPDIR=$PWD/temporary cktune selftest >out\n"
                      "test -z \"$(ls temporary)\"\n"
                      "for family in portable few_rows depthwise; do\n"
                      "    grep -q \"^ok .*family=$family\" cktune-selftest.txt\n"
                      "done\n"
                      "not grep measured cktune-selftest.txt; tail -1 cktune-selftest.txt"),
               0, " 0 failed", "the report is in cktune-selftest.txt");
}

static void a_report_names_the_cause_and_no_folder(void **state)
{
    (void)state;
    assert_script(
        "mkdir -p 'ann lee'; export CKTUNE_HIPRTC=/none CKTUNE_CLANG=\"$PWD/ann lee/clang\"\n"
        "printf '#!/bin/sh\\necho clang version 3 error; test $1 = --version' >\"$CKTUNE_CLANG\"\n"
        "chmod +x \"$CKTUNE_CLANG\"\n"
        "not cktune selftest --arch MI300A -o report\n"
        "grep 'FAILED   compiler: found no compiler for gfx942 (.../clang: ' report\n"
        "not grep -wF -e $PWD -e lee report");
    assert_run("cktune selftest -o absent/report", 2, "", "cannot write absent/report");
    assert_run("printf 'SQLite format 3\\0' >cktune-selftest.txt; cktune selftest", 2, "",
               "cktune-selftest.txt is a database");
    assert_run("cktune selftest --require-gpu", 2, "", "--require-gpu needs a GPU");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        tuning_test(the_long_form_covers_each_family_type_pipeline_and_reduction),
        tuning_test(each_failure_gives_a_command_that_runs_the_same_instance),
        tuning_test(with_no_gpu_the_short_form_runs_in_the_emulator),
        tuning_test(a_report_names_the_cause_and_no_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
