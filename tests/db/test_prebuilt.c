/* The records in db/prebuilt/ still fit this version, and the scripts that measure and build them
 * work. */
#include "src/instance/family.h"
#include "tests/support/records.h"
#include "tuner/maintenance/record_file.h"

#include <glob.h>
#include <unistd.h>

#define FOLDER SOURCE_FOLDER "/db/prebuilt/"

static void the_lists_are_what_their_scripts_derive(void **state)
{
    (void)state;
    assert_run("python3 -B " FOLDER "derive_fill.py | cmp - " FOLDER "fill.csv &&"
               "cktune problems " FOLDER "fill.csv",
               0, "fill,conv_bwd_weight,", "");
    assert_run("python3 " FOLDER "derive_list.py | cmp - " FOLDER "list.csv &&"
               "cktune problems " FOLDER "list.csv",
               0, "deepseek_v3_tp8,moe,", "");
}

static void check_record(const char *path, const struct text_record *line)
{
    const struct db_record *record = &line->record;
    struct target target;
    struct instance instance;
    cktune_problem problem;
    assert_ok(
        target_make(record->target.architecture, record->target.compute_units, NULL, &target));
    assert_ok(problem_from_key(record->problem.key, &problem));
    assert_ok(instance_parse(record->instance, &instance));
    assert_false(instance_is_vendors(&instance));
    const char *rejection = instance_rejection(&instance, &problem, &target);
    problem_free(&problem);
    if (rejection)
        fail_msg("%s:%zu: %s; run tools/prebuilt again", path, line->line, rejection);
    assert_int_equal(record->basis, CKTUNE_MEASURED);
}

static void every_record_is_measured_and_solves_its_problem(void **state)
{
    (void)state;
    glob_t files;
    assert_int_equal(glob(FOLDER "[gs]*.txt", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct record_file text;
        assert_ok(record_file_read(files.gl_pathv[i], &text));
        assert_true(text.count > 0);
        for (size_t j = 0; j < text.count; j++)
            check_record(files.gl_pathv[i], &text.records[j]);
        record_file_free(&text);
    }
    globfree(&files);
}

static void the_records_are_under_3_mb_with_one_line_for_a_problem(void **state)
{
    (void)state;
    assert_run("cd " FOLDER " && test $(cat [gs]*.txt | wc -c) -lt 3000000 &&"
               "test -z \"$(grep -hv '^[#@]' [gs]*.txt | cut -f 1,4 | sort | uniq -d)\"",
               0, "", "");
}

#define DOUBLE_FOLDER BUILD_FOLDER "/hip_double"
#define ON_DOUBLE                                                                   \
    "export ROCM_PATH=" DOUBLE_FOLDER " HIP_DOUBLE_ARCH=gfx90a CKTUNE_RUNTIME=hip " \
    "HIP_DOUBLE_KERNELS=$PWD/lessons; "
#define NARROW " --set tile=16x16x64 pipeline=v1 scheduler=intrawave persistent=0 split_k=1"
#define ANY_EPILOGUE " epilogue=any"
#define MEASURE ON_DOUBLE "tools/prebuilt gfx90a --budget 1" NARROW
#define MEASURED_ROWS \
    " && cut -sf 3,4 db/prebuilt/gfx90a.txt | grep -v ^0 | sed 's/op=.* m=//' | xargs"

static void write_text(const char *name, const char *text)
{
    char path[PATH_MAX];
    scratch_path(name, path);
    write_file(path, text);
}

/* A checkout with three problems in its lists, and a GPU that is the double of HIP. The program
 * `stopping` tunes the first problem of a list, and then ends as it does when its time is up. */
static void make_checkout(void)
{
    if (access(DOUBLE_FOLDER "/lib/libamdhip64.so.6", R_OK) != 0) {
        printf("skipped: the double needs the headers of HIP\n");
        skip();
    }
    assert_run("rm -rf db && mkdir -p tools db/prebuilt && cp " SOURCE_FOLDER "/tools/pre* tools",
               0, "", "");
    write_text("db/prebuilt/list.csv", "dtype,m,n,k\nbf16,9,16,64\nbf16,10,16,64\n");
    write_text("db/prebuilt/fill.csv", "dtype,m,n,k\nbf16,11,16,64\n");
    write_text("stopping", "#!/bin/bash\n"
                           "[[ $1 == --arch ]] || exec cktune \"$@\"\n"
                           "head -n 2 \"$4\" | cktune \"${@:1:3}\" - \"${@:5}\"\n"
                           "exit 124\n");
    assert_run(
        "chmod +x stopping;" ON_DOUBLE "CKTUNE_RUNTIME=none cktune --arch gfx90a "
        "--compute-units 4 --problems db/prebuilt/list.csv --db taught.db" NARROW ANY_EPILOGUE " &&"
        "{ cktune db export taught.db; cktune space --problems db/prebuilt/list.csv" NARROW
            ANY_EPILOGUE
        " --format csv; } | grep -o 'family=[^,[:space:]]*' | sort -u | xargs hip_double_teach",
        0, "", "");
}

static void measuring_goes_on_from_a_copy_of_its_folder(void **state)
{
    (void)state;
    make_checkout();
    assert_run("CKTUNE_RUNTIME=none tools/prebuilt gfx90a --program cktune --folder first", 2, "",
               "needs a GPU");
    assert_run(MEASURE " --program ./stopping --folder first", 3, "", "problems are left");
    assert_run("test ! -e db/prebuilt/gfx90a.txt && cp -r first second &&" MEASURE
               " --program cktune --folder second 2>&1 | grep -c 'us measured' >&2" MEASURED_ROWS,
               0, "test-double 10 n=16 k=64 test-double 11 n=16 k=64 test-double 9 n=16 k=64\n",
               "2\n");

    write_text("one.csv", "dtype,m,n,k\nbf16,12,16,64\n");
    assert_run("cp db/prebuilt/gfx90a.txt before.txt &&" MEASURE
               " --program cktune --problems one.csv >&2 &&"
               "diff before.txt db/prebuilt/gfx90a.txt | grep '^[<>]' | cut -f 1,4",
               0, "> gfx90a\top=gemm dtype=bf16 layout=rcr m=12 n=16 k=64\n", "");
}

static void stopped_work_keeps_to_its_problems_and_loses_no_newer_line(void **state)
{
    (void)state;
    make_checkout();
    write_text("two.csv", "dtype,m,n,k\nbf16,12,16,64\nbf16,13,16,64\n");
    assert_run(MEASURE " --program ./stopping --folder two --problems two.csv", 3, "", "are left");
    assert_run(MEASURE " --program cktune --folder two", 2, "", "work on other problems");
    assert_run(MEASURE " --program cktune --folder two --problems db/prebuilt/fill.csv", 2, "",
               "work on other problems");
    assert_run(
        MEASURE " --program cktune --folder one --problems db/prebuilt/fill.csv >&2 &&" MEASURE
                " --program cktune --folder two --problems two.csv >&2" MEASURED_ROWS,
        0, "test-double 11 n=16 k=64 test-double 12 n=16 k=64 test-double 13 n=16 k=64\n", "");
}

static void a_list_in_the_work_folder_is_left_as_it_is(void **state)
{
    (void)state;
    make_checkout();
    assert_run("install -D db/prebuilt/fill.csv mine/problems.csv &&" MEASURE
               " --program cktune --folder mine --problems mine/problems.csv &&"
               "cmp db/prebuilt/fill.csv mine/problems.csv",
               0, "wrote", "");
}

/* Measures the checkout's three problems into measured.txt, unless a test has done so. */
static void need_records(void)
{
    char path[PATH_MAX];
    scratch_path("measured.txt", path);
    if (access(path, R_OK) == 0)
        return;
    make_checkout();
    assert_run(MEASURE " --program cktune >&2 && mv db/prebuilt/gfx90a.txt measured.txt", 0, "",
               "");
}

/* This PyTorch takes m microseconds, and interrupts the whole command at its second problem. */
static void baselines_are_added_to_the_lines_and_survive_an_interrupt(void **state)
{
    (void)state;
    need_records();
    write_text("python", "#!/usr/bin/env -S python3 -B\n"
                         "import os, signal, sys\n"
                         "sys.path.insert(0, '" SOURCE_FOLDER "/tools/python')\n"
                         "from cktune.baselines.__main__ import serve\n"
                         "seen = []\n"
                         "def time_us(row):\n"
                         "    seen.append(row)\n"
                         "    if len(seen) == 2 and 'STOP' in os.environ:\n"
                         "        os.killpg(int(os.environ['STOP']), signal.SIGTERM)\n"
                         "        signal.pause()\n"
                         "    return row.number('m', 0)\n"
                         "sys.argv = sys.argv[2:]\n"
                         "serve(lambda _: ('pytorch 9', time_us))\n");
#define BASELINES ON_DOUBLE "export CKTUNE_PYTHON=fake-python PATH=$PWD/path:$PATH; "
    assert_run(
        "install -D python path/fake-python; awk -F '\\t' -v OFS='\\t' '/^gfx/ { $6 = \"-\" } "
        "1' measured.txt "
        ">db/prebuilt/gfx90a.txt;" BASELINES
        "setsid -w bash -c 'STOP=$$ exec tools/prebuilt-baselines gfx90a cktune'",
        143, "problems with no baseline: 2", "");
    assert_run(BASELINES "tools/prebuilt-baselines gfx90a cktune >&2 &&"
                         "grep ^gfx db/prebuilt/gfx90a.txt | cut -f 6 | xargs &&"
                         "cut -f 1-5,7- measured.txt >rest &&"
                         "cut -f 1-5,7- db/prebuilt/gfx90a.txt | cmp - rest",
               0, "10.000 pytorch 9 11.000 pytorch 9 9.000 pytorch 9\n",
               "problems with no baseline: 0");
}

/* The double is still there, and the build must not use it. */
static void the_build_estimates_what_was_not_measured(void **state)
{
    (void)state;
    need_records();
    write_text("built.csv", "dtype,m,n,k\nbf16,13,16,64\nfp16,1,16,64\nfp8,16,16,64\n");
    assert_run(ON_DOUBLE "cmake -DPROGRAM=cktune -DARCH=gfx90a -DRECORDS=measured.txt "
                         "-DLIST=built.csv -DOUTPUT=share/gfx90a.db -P " FOLDER "build.cmake",
               0, "4 of 4 winners", "no fp8");
    assert_query(
        "share/gfx90a.db",
        "SELECT substr(problem, 15, 4), basis, verified, count(*) FROM winners GROUP BY 1, 2, 3",
        "bf16|measured|device|3\nfp16|estimated|emulated|1\n");
    assert_run("printf 'dtype,epilogue,m,n,k\\nbf16,bias,9,16,64\\nfp16,gelu,1,16,64\\n' |"
               "cktune lookup --arch gfx90a --problems - --db share/gfx90a.db | grep -c nearest",
               0, "2\n", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_lists_are_what_their_scripts_derive),
        cmocka_unit_test(every_record_is_measured_and_solves_its_problem),
        cmocka_unit_test(the_records_are_under_3_mb_with_one_line_for_a_problem),
        cmocka_unit_test(measuring_goes_on_from_a_copy_of_its_folder),
        cmocka_unit_test(stopped_work_keeps_to_its_problems_and_loses_no_newer_line),
        cmocka_unit_test(a_list_in_the_work_folder_is_left_as_it_is),
        cmocka_unit_test(baselines_are_added_to_the_lines_and_survive_an_interrupt),
        cmocka_unit_test(the_build_estimates_what_was_not_measured),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
