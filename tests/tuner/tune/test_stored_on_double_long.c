/* `--strategy stored`, `verify` with no list, and `verify --renew`: with real code objects, on the
 * double of HIP, in an installation that has no compiler. */
#include "tests/support/tuning.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define DOUBLE_FOLDER BUILD_FOLDER "/hip_double"
#define HELPERS ". " SOURCE_FOLDER "/tests/tuner/tune/stored_on_double.sh\n"
#define assert_steps(text) assert_script(HELPERS text)

static int install(void **state)
{
    char folder[PATH_MAX];
    scratch_path("lessons", folder);
    (void)state;
    if (setenv("ROCM_PATH", DOUBLE_FOLDER, 1) || setenv("HIP_DOUBLE_ARCH", "gfx90a", 1) ||
        setenv("HIP_DOUBLE_KERNELS", folder, 1) || setenv("CKTUNE_RUNTIME", "hip", 1) ||
        unsetenv("CKTUNE_DB"))
        return 1;
    assert_steps("set_up " SOURCE_FOLDER "\n"
                 "gemms 7,16,64 >one.csv\n"
                 "not installed --problems one.csv --db full.db 2>errors\n"
                 "grep 'found no compiler.*--strategy stored needs no compiler' errors");
    return 0;
}

/* What a program gets that takes only kernels which a device has verified. It opens the user's
 * database, with the prebuilt one behind it. */
static cktune_choice look_up_on_device(const char *name, int compute_units, int64_t m, int64_t k)
{
    char path[PATH_MAX], prebuilt[PATH_MAX];
    cktune_databases *databases;
    cktune_binding *binding;
    cktune_problem problem = cktune_gemm(CKTUNE_BF16, m, 16, k);
    cktune_constraints limits = {sizeof limits, .least_verified = CKTUNE_ON_DEVICE};
    cktune_choice choice = {sizeof choice};
    scratch_path(name, path);
    scratch_path("share/cktune/gfx90a.db", prebuilt);
    assert_int_equal(setenv("CKTUNE_DB", prebuilt, 1), 0);
    assert_ok(cktune_open(path, 0, &databases));
    assert_int_equal(unsetenv("CKTUNE_DB"), 0);
    assert_ok(cktune_bind_target(databases, "gfx90a", compute_units, "test-double", &binding));
    (void)cktune_lookup(binding, &problem, &limits, &choice);
    cktune_unbind(binding);
    cktune_close(databases);
    return choice;
}

static void every_operation_gets_a_measured_winner(void **state)
{
    (void)state;
    assert_steps(
        "printf 'op,dtype,layout,in_channels,out_channels,input,filter,pad\\n"
        "conv_fwd,fp16,nhwc,16,16,3x3,3,1\\n' >conv.csv\n"
        "printf 'op,dtype,tokens,hidden,intermediate,experts,top_k\\nmoe,bf16,1,128,128,2,1\\n' "
        ">moe.csv\n"
        "printf 'op,dtype,heads,kv_heads,queries,keys,head_size\\nattention,bf16,2,1,1,9,64\\n' "
        ">attention.csv\n"
        "printf 'dtype,weight_dtype,scale,m,n,k\\nbf16,int4,group128,1,16,128\\n' >packed.csv\n"
        "printf 'dtype,epilogue,m,n,k\\nbf16,bias+gelu,3,16,256\\n' >fused.csv\n"
        "installed --strategy stored --problems={one,conv,moe,attention,packed,fused}.csv\n"
        "test ! -e empty\n"
        "cktune lookup --db cktune.db --problems={one,conv,moe,attention,packed,fused}.csv "
        "--format csv "
        ">served\n"
        "test $(grep -c ,measured,device,1,exact, served) = 6\n"
        "cktune db check cktune.db\n"
        "installed verify --format csv >checked\n"
        "test $(grep -c ,device,1,verified, checked) -ge 6");
    assert_int_equal(look_up_on_device("cktune.db", 4, 7, 64).basis, CKTUNE_MEASURED);
}

/* It is the exact match of its problem, and as fast as any. */
static void a_wrong_kernel_is_timed_and_then_refused(void **state)
{
    (void)state;
    assert_steps("gemms 5,16,128 >wrong.csv\n"
                 "CKTUNE_DB=wrong.db installed --strategy stored --problems wrong.csv --db safe.db "
                 "--trials trials.csv 2>errors\n"
                 "grep 'of the stored kernels failed; .*stages=4.*: wrong: on integers' errors\n"
                 "grep 'tile=16x16x64.*stages=4.*,unverified,[0-9.]*,[0-9]' trials.csv\n"
                 "winner safe.db | grep pipeline=v1\n"
                 "cktune db export safe.db | grep 'stages=4.*unverified.*wrong: '");
}

static void only_this_versions_verifier_is_used(void **state)
{
    (void)state;
    assert_steps(
        "verifiers() { sqlite3 $1 \"SELECT count(*) FROM kernels WHERE instance = 'verifier'\"; }\n"
        "cp -r planted later; echo '// later' >>later/verify/reference.h\n"
        "status=0\n"
        "CKTUNE_KERNEL_SRC=later installed --strategy stored --problems one.csv --db none.db "
        "2>errors || status=$?\n"
        "test $status = 2 -a ! -e none.db\n"
        "grep \"no database has the verifier's kernels\" errors\n"
        "CKTUNE_KERNEL_SRC=later installed db pack whole.db later.db 2>&1 | grep 'are left out'\n"
        "test $(verifiers later.db) = 0\n"
        "installed db pack whole.db packed.db; installed db merge merged.db packed.db\n"
        "test $(verifiers merged.db) = 1\n"
        "sqlite3 merged.db \"UPDATE kernels SET build = 1 WHERE instance = 'verifier'\"\n"
        "not cktune db check merged.db\n"
        "cktune db rebuild merged.db; cktune db check merged.db\n"
        "test $(verifiers merged.db) = 1");
}

static void renewed_estimates_are_served_as_verified_on_a_device(void **state)
{
    (void)state;
    assert_int_equal(look_up_on_device("wrong.db", 110, 9, 64).match, CKTUNE_MATCH_NONE);
    assert_steps("cp share/cktune/gfx90a.db before.db\n"
                 "installed verify --renew --db renewed.db 2>&1 | grep 'renewed 6 of 6 records'\n"
                 "cmp share/cktune/gfx90a.db before.db; cktune db check renewed.db\n"
                 "installed verify --renew --db renewed.db 2>&1 | grep '6 instances count as'\n"
                 "installed verify --renew --db listed.db --problems one.csv");
    cktune_choice exact = look_up_on_device("renewed.db", 110, 9, 64);
    assert_int_equal(exact.match, CKTUNE_MATCH_EXACT);
    assert_int_equal(exact.basis, CKTUNE_ESTIMATED);
    assert_float_equal(exact.time_us, 5, 0);
    static const char *const names[] = {"renewed.db", "listed.db"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        cktune_choice nearest = look_up_on_device(names[i], 4, 7, 64);
        assert_int_equal(nearest.match, CKTUNE_MATCH_NEAREST);
        assert_int_equal(nearest.basis, CKTUNE_ESTIMATED);
    }
}

/* The prebuilt database has a faster winner for the same problem, which must not take its place. */
static void an_old_measurement_is_renewed_in_place_and_stays_the_winner(void **state)
{
    (void)state;
    assert_steps(
        "estimate 'op=gemm dtype=bf16 layout=rcr m=9 n=16 k=512' $plain_gemm >line\n"
        "{ sed 's/5.000/9.000/' line\n"
        "  sed 's/110\\t-/4\\ttest-double/; s/estimated\\temulated/measured\\tdevice/' line\n"
        "} | make_database old.db");
    assert_int_equal(look_up_on_device("old.db", 4, 9, 512).match, CKTUNE_MATCH_NONE);
    assert_steps("installed verify --renew --db old.db");
    cktune_choice measured = look_up_on_device("old.db", 4, 9, 512);
    assert_int_equal(measured.match, CKTUNE_MATCH_EXACT);
    assert_int_equal(measured.basis, CKTUNE_MEASURED);
    assert_float_equal(look_up_on_device("old.db", 110, 9, 512).time_us, 9, 0);
}

static void a_wrong_kernel_is_not_renewed(void **state)
{
    (void)state;
    assert_run(script(HELPERS "installed verify --db wrong.db"), 1, "wrong", "0 of 1 instances");
    assert_run(script(HELPERS "CKTUNE_DB=wrong.db installed verify --renew --db mine.db"), 1,
               "wrong", "renewed 6 of 7 records");
    assert_steps("cktune db export mine.db | grep 'm=5.*unverified.*wrong: '\n"
                 "served() { gemms 5,16,128 6,16,128 | installed lookup --problems - "
                 "--compute-units 110 --arch gfx90a --format csv; }\n"
                 "test $(CKTUNE_DB=wrong.db served | grep -c 'tile=16x16x64.*stages=4') = 2\n"
                 "CKTUNE_DB=mine.db:wrong.db served >answers\n"
                 "not grep 'tile=16x16x64.*stages=4' answers\n"
                 "cktune db merge both.db mine.db wrong.db; CKTUNE_DB=both.db served >answers\n"
                 "not grep 'tile=16x16x64.*stages=4' answers\n"
                 "cp wrong.db own.db; not installed verify --renew --db own.db\n"
                 "not grep 'tile=16x16x64.*stages=4' <(winner own.db)");
}

static void the_benchmark_prints_both_rows_and_the_time(void **state)
{
    (void)state;
    struct outcome outcome = run(
        SOURCE_FOLDER "/tools/bench/unseen --build " BUILD_FOLDER " whole.db one.csv -- "
                      "--set tile=16x16x64 pipeline=v1 scheduler=intrawave persistent=0 split_k=1");
    assert_int_equal(outcome.status, 0);
    assert_contains(outcome.out, ",stored_speed,stored_us,stored,");
    assert_contains(outcome.err, "served as they are      all         1 problems, measured: mean ");
    assert_contains(outcome.err,
                    "after --strategy stored all         1 problems, measured: mean 1.000");
    assert_contains(outcome.err, " ms for a problem");
    outcome_free(&outcome);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_operation_gets_a_measured_winner),
        cmocka_unit_test(a_wrong_kernel_is_timed_and_then_refused),
        cmocka_unit_test(only_this_versions_verifier_is_used),
        cmocka_unit_test(renewed_estimates_are_served_as_verified_on_a_device),
        cmocka_unit_test(an_old_measurement_is_renewed_in_place_and_stays_the_winner),
        cmocka_unit_test(a_wrong_kernel_is_not_renewed),
        cmocka_unit_test(the_benchmark_prints_both_rows_and_the_time),
    };
    if (access(DOUBLE_FOLDER "/lib", R_OK) != 0) {
        printf("skipped: the double needs the headers of HIP\n");
        return 77;
    }
    return cmocka_run_group_tests(tests, install, NULL);
}
