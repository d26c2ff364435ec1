/* Custom kernels from the source to a launch, on the test double of HIP. The tests share their
 * files, and run in order. */
#include "tests/support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define DOUBLE_FOLDER BUILD_FOLDER "/hip_double"
#define SOFTMAX "--kernel softmax.json --problems sizes.csv "
#define NARROW " --set tile=16x16x16 pipeline=v1 scheduler=intrawave persistent=0 split_k=1 "

/* The examples get fewer values, smaller sizes, and time for the emulator. */
static int prepare_double(void **state)
{
    char folder[PATH_MAX];
    scratch_path("lessons", folder);
    (void)state;
    if (setenv("ROCM_PATH", DOUBLE_FOLDER, 1) || setenv("HIP_DOUBLE_ARCH", "gfx90a", 1) ||
        setenv("HIP_DOUBLE_KERNELS", folder, 1) || setenv("CKTUNE_RUNTIME", "hip", 1) ||
        setenv("CKTUNE_PYTHON", "", 1))
        return 1;
    struct outcome made =
        run("cp -r " SOURCE_FOLDER "/tools/examples/kernels/* " SOURCE_FOLDER
            "/tests/tuner/custom/* . &&"
            "sed -i 's/range(6, 11)/range(6, 8)/; s/1, 2, 4/1, 4/; s/128, 512/128/; s/4, 32/4/; "
            "s/1000000/3000/; s/16, 32/32/; s/4, 8/4/' softmax.json histogram.json gemv.json &&"
            "sed -i 's/\"Language\"/\"TimeLimit\": 60, &/' softmax.json histogram.json "
            "built_ins.json gemv.json &&"
            "printf 'rows,length\\n4,256\\n4,101\\n' >sizes.csv && hip_double_teach *.json");
    (void)fputs(made.err, stderr);
    outcome_free(&made);
    return made.status;
}

static void planted_faults_are_found_and_the_right_configuration_wins(void **state)
{
    static const char *const outcomes[] = {
        "FAULT=1,wrong,\"in y, 1 of 1000 values are wrong; number 7 is 15, not 14",
        "FAULT=2,wrong,\"it writes out of bounds, past the end of y",
        "FAULT=3,hung,",
        "FAULT=4,wrong,\"it writes to x, which is ReadOnly",
        "(never written, or made from poison)",
        "FAULT=6,crashed,",
        "FAULT=7,does not compile,planted.hip:14:2: error: planted"};
    assert_run("cktune --kernel planted.json --strategy exhaustive --db planted.db --trials "
               "trials.csv --format csv",
               0, "twice n=1000,FAULT=0,", "8 of 8 configurations tried, 7 failed");
    for (size_t i = 0; i < COUNT_OF(outcomes); i++)
        assert_run("cut -d , -f 2,8- trials.csv", 0, outcomes[i], "");
    assert_run("cktune --kernel planted.json --db same --t4 same", 2, "", "same is a database");
    assert_run("cktune report --db planted.db -o -", 0, "past the end of y", "");
    (void)state;
}

static void a_trusted_configuration_stands_in_for_a_reference(void **state)
{
    (void)state;
    assert_run(
        "sed 's/\"ReferenceArguments.*/\"Misc\": 0/' planted.json >trusting &&"
        "cktune --kernel trusting --trust FAULT=1 --set FAULT=0,1 --db trusting.db --format csv",
        0, "twice n=1000,FAULT=1,", "1 failed");
    assert_run("cktune --kernel trusting --trust FAULT=2 --set FAULT=0 --db trusting.db", 1, "",
               "cannot compute the reference: it writes out of bounds");
}

static void constants_and_shared_memory_reach_the_kernel(void **state)
{
    (void)state;
    assert_run("cktune --kernel built_ins.json --kernel histogram.json --strategy exhaustive --db "
               "both.db --format csv",
               0, "weigh,BARRIER=1,", "2 of 2 configurations tried, 0 failed");
}

static void shards_are_merged_packed_and_launched_with_no_source(void **state)
{
    (void)state;
    assert_run("cktune " SOFTMAX "--shard 0/2 --budget 1 && cktune " SOFTMAX
               "--shard 1/2 --set VECTOR=4 --budget 2 &&"
               "cktune db merge all.db cktune.?-of-2.db && cktune db pack all.db packed.db",
               0, "2 of 2 winners", "");
    assert_run("cktune db merge mixed.db all.db " SOURCE_FOLDER
               "/tests/db/fixtures/0.1.0-tuned.db &&"
               "cktune db pack mixed.db fewer.db --max-kernels 20 && cktune-example-softmax "
               "fewer.db 4 256",
               0, "exact match", "");
    assert_run("cktune-example-softmax packed.db 4 256", 0, "exact match", "");
    assert_run("cktune-example-softmax packed.db 5 260", 0, "VECTOR=4\npassed", "");
    /* The nearest winner needs a multiple of 4, so the other one is taken. */
    assert_run("cktune-example-softmax packed.db 4 257", 0, "VECTOR=1\npassed", "");
    assert_run("cktune-example-softmax cktune.1-of-2.db 4 257", 1, "",
               "the condition \"length % VECTOR == 0\" does not hold");
}

static void a_finished_search_is_not_repeated(void **state)
{
    (void)state;
    assert_run("cktune db export all.db >before && cktune " SOFTMAX
               "--shard 0/2 --db all.db && cktune db export all.db | cmp - before",
               0, "", "1 of 2 configurations tried");
    assert_run("cp all.db more.db && cktune " SOFTMAX
               "--shard 0/2 --db more.db --retune --budget 1",
               0, "", "2 of 2 configurations tried");
}

static void an_export_holds_all_that_an_import_needs(void **state)
{
    (void)state;
    assert_run("mv softmax.hip away && cktune db import again.db before && mv away softmax.hip && "
               "cktune db export again.db | cmp - before &&"
               "cktune db check again.db && cktune db rebuild again.db && cktune lookup " SOFTMAX
               "--db again.db --format csv | grep -c exact",
               0, "2 were current, 0 failed\n2\n", "");
}

static void only_the_revision_that_was_tuned_last_is_served(void **state)
{
    (void)state;
    assert_run(
        "cp softmax.hip first && echo '// mended' >>softmax.hip && hip_double_teach softmax.json &&"
        "cktune " SOFTMAX
        "--shard 0/2 --db again.db --budget 1 && cktune-example-softmax again.db 4 256",
        0, "nearest match", "");
    assert_run("mv first softmax.hip && sleep 1 && cktune " SOFTMAX
               "--shard 0/2 --db again.db --budget 1 && cktune-example-softmax again.db 4 256",
               0, "exact match", "");
}

/* Without its condition, the winner for a multiple of 4 is served for any length. */
static void verify_finds_a_missing_condition_and_adding_it_withdraws_the_winner(void **state)
{
    (void)state;
    assert_run(
        "sed 's/length % VECTOR == 0/True/' softmax.json >loose && head -2 sizes.csv >one.csv &&"
        "cktune --kernel loose --problems one.csv --set VECTOR=4 --budget 1 --db loose.db >&2 &&"
        "cktune verify --kernel loose --problems sizes.csv --db loose.db --format csv | cut -d , "
        "-f 3-5",
        0, "exact,device,verified\nnearest,,", "");
    assert_run("CKTUNE_RUNTIME=none cktune verify --arch gfx90a --kernel loose --problems "
               "sizes.csv --db loose.db --format csv",
               1, "emulated,verified", "");
    assert_run("cktune verify --db loose.db", 2, "", "verify them with --kernel FILE");
    assert_run("cktune verify " SOFTMAX "--db loose.db", 1, "has changed since it was tuned", "");
    assert_run("sleep 1; cktune --kernel softmax.json --problems one.csv --set VECTOR=4 --budget 1 "
               "--db loose.db",
               0, "", "tune all its sizes again");
    assert_run("cktune lookup " SOFTMAX "--db loose.db", 1, "", "does not hold");
}

/* The setting rules our own families out, so the custom kernel is all that the database holds. */
static void attention_is_served_only_with_the_strides_that_it_was_verified_on(void **state)
{
    char path[PATH_MAX];
    cktune_databases *databases;
    cktune_binding *binding;
    cktune_choice choice = {sizeof choice}, other = {sizeof other};
    cktune_problem dense = cktune_attention_problem(CKTUNE_FP16, 1, 2, 3, 4, 16), strided = dense;
    dense.attention.k = (cktune_strides){.batch = 4096, .head = 16, .token = 32};
    strided.attention.k = (cktune_strides){.batch = 128, .head = 64, .token = 16};
    assert_run("cd operations && hip_double_teach attention.json && sed -n '1p; 3p' attention.csv |"
               "cktune --kernel attention.json --problems - --set family=moe --db ../attention.db "
               "--format csv",
               0, "family=custom", "");
    scratch_path("attention.db", path);
    assert_ok(cktune_open(path, CKTUNE_OPEN_OWN_ONLY, &databases));
    assert_ok(cktune_bind_device(databases, 0, &binding));
    assert_ok(cktune_lookup(binding, &dense, NULL, &choice));
    assert_int_equal(cktune_lookup(binding, &strided, NULL, &other), CKTUNE_ERROR_NOT_FOUND);
    assert_int_equal(
        cktune_launch(&choice, &strided, &(cktune_buffers){sizeof(cktune_buffers)}, NULL),
        CKTUNE_ERROR_ARGUMENT);
    assert_contains(cktune_message(), "lie as they did when it was verified");
    cktune_unbind(binding);
    cktune_close(databases);
    (void)state;
}

static void a_launch_refuses_what_the_kernel_cannot_take(void **state)
{
    char path[PATH_MAX];
    cktune_databases *databases;
    cktune_binding *binding;
    cktune_choice choice = {sizeof choice};
    cktune_size sizes[] = {{"length", 256}, {"rows", 4}};
    _Alignas(16) float data[8];
    const struct {
        cktune_argument arguments[3];
        size_t count;
        const char *cause;
    } cases[] = {
        {{{data, 4096}, {data, 4096}}, 2, "softmax takes 3 arguments, not 2"},
        {{{data, 4095}, {data, 4096}, {data, 4}}, 3, "y has 4095 bytes, and the kernel needs 4096"},
        {{{data, 4096}, {NULL, 4096}, {data, 4}}, 3, "x is NULL"},
        {{{data, 4096}, {data + 1, 4096}, {data, 4}}, 3, "x is not aligned"},
        {{{data, 4096}, {data, 4096}, {data, 8}}, 3, "scale has 8 bytes"},
    };
    scratch_path("packed.db", path);
    assert_ok(cktune_open(path, CKTUNE_OPEN_OWN_ONLY, &databases));
    assert_ok(cktune_bind_device(databases, 0, &binding));
    assert_int_equal(cktune_lookup_custom(binding, "other", sizes, 2, &choice),
                     CKTUNE_ERROR_NOT_FOUND);
    assert_int_equal(cktune_lookup_custom(binding, "softmax", sizes, 1, &choice),
                     CKTUNE_ERROR_ARGUMENT);
    assert_contains(cktune_message(), "rows, length");
    assert_ok(cktune_lookup_custom(binding, "softmax", sizes, 2, &choice));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(
            cktune_launch_custom(&choice, sizes, 2, cases[i].arguments, cases[i].count, NULL),
            CKTUNE_ERROR_ARGUMENT);
        assert_contains(cktune_message(), cases[i].cause);
    }
    sizes[0].value = 255;
    assert_int_equal(cktune_launch_custom(&choice, sizes, 2, cases[0].arguments, 3, NULL),
                     CKTUNE_ERROR_ARGUMENT);
    assert_contains(cktune_message(), "does not hold");
    cktune_unbind(binding);
    cktune_close(databases);
    (void)state;
}

/* By the double's clock, a plain kernel of few warps is quicker than any of ours. */
static void a_kernel_with_an_operation_races_our_families_and_is_served_if_it_wins(void **state)
{
    (void)state;
    assert_run("printf 'dtype,m,n,k\\nfp32,1,4,256\\nfp32,8,256,16\\n' >gemms.csv &&"
               "CKTUNE_RUNTIME=none cktune --arch gfx90a --compute-units 4 --problems gemms.csv "
               "--db estimated.db" NARROW ">&2 &&"
               "{ cktune db export estimated.db; cktune space --problems gemms.csv" NARROW
               "--format csv; } | "
               "grep -o 'family=[^,[:space:]]*' | sort -u | xargs hip_double_teach &&"
               "cktune --kernel gemv.json --problems gemms.csv --budget 1 --db gemms.db" NARROW
               "--format csv | grep -o 'family=[a-z_]*'",
               0, "family=custom\nfamily=portable\n", "the family portable stays");
    assert_run(
        "cktune lookup --problems gemms.csv --db gemms.db --format csv | grep -o 'family=[a-z_]*'",
        0, "family=custom\nfamily=portable\n", "");
    assert_run("CKTUNE_RUNTIME=none cktune verify --arch gfx90a --compute-units 4 --problems "
               "gemms.csv --db gemms.db",
               1, "", "verify it on a GPU");
    assert_run("cktune verify --problems gemms.csv --db gemms.db", 0, "",
               "2 of 2 instances verified");
    assert_run("printf 'dtype,m,n,k\\nfp32,1,8,256\\n' | cktune lookup --problems - --db gemms.db "
               "--format csv",
               0, "family=portable", "");
    assert_run("cktune --problems gemms.csv --budget 1 --retune --db gemms.db" NARROW, 0, "",
               "the stored winner stays");
    assert_run("sed -i 's/alpha \\* sum/sum/' gemv.hip && hip_double_teach gemv.json &&"
               "cktune --kernel gemv.json --problems gemms.csv --budget 1 --db gemms.db" NARROW,
               1, "", "no candidate passed; the last: wrong");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(planted_faults_are_found_and_the_right_configuration_wins),
        cmocka_unit_test(a_trusted_configuration_stands_in_for_a_reference),
        cmocka_unit_test(constants_and_shared_memory_reach_the_kernel),
        cmocka_unit_test(shards_are_merged_packed_and_launched_with_no_source),
        cmocka_unit_test(a_finished_search_is_not_repeated),
        cmocka_unit_test(an_export_holds_all_that_an_import_needs),
        cmocka_unit_test(only_the_revision_that_was_tuned_last_is_served),
        cmocka_unit_test(verify_finds_a_missing_condition_and_adding_it_withdraws_the_winner),
        cmocka_unit_test(attention_is_served_only_with_the_strides_that_it_was_verified_on),
        cmocka_unit_test(a_launch_refuses_what_the_kernel_cannot_take),
        cmocka_unit_test(a_kernel_with_an_operation_races_our_families_and_is_served_if_it_wins),
    };
    if (access(DOUBLE_FOLDER "/lib/libamdhip64.so.6", R_OK) != 0) {
        printf("skipped: the double needs the headers of HIP\n");
        return 77;
    }
    return cmocka_run_group_tests(tests, prepare_double, NULL);
}
