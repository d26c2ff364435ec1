/* The report's figures, its data and its command. test_page_long.c has the page in a browser. */
#include "src/problem/tensor.h"
#include "src/target/roofline.h"
#include "tests/support/records.h"

#include <math.h>

#define GEMM "op=gemm dtype=bf16 layout=rcr m=3 n=5 k=7"
#define BATCHED "op=batched_gemm dtype=fp8 out_dtype=fp32 layout=rcr batch=2 m=3 n=5 k=7"
#define CONV \
    " dtype=int8 out_dtype=int32 layout=nhwc batch=2 groups=2 in_channels=4 out_channels=6 "

static void traffic_counts_each_tensor_once(void **state)
{
    (void)state;
    static const struct {
        const char *key;
        int bytes;
    } cases[] = {
        {GEMM, 2 * (21 + 35 + 15)},
        {BATCHED " lda=64", 2 * (21 + 35 + 4 * 15)},
        {BATCHED " stride_b=0", 2 * 21 + 35 + 2 * 4 * 15},
        {"op=grouped_gemm dtype=fp4 out_dtype=bf16 layout=rcr m=3|0 n=4 k=8", 12 + 16 + 2 * 12},
        {"op=grouped_gemm dtype=bf16 layout=rcr m=3 n=5 k=7 groups=4", 2 * (21 + 4 * 35 + 15)},
        {GEMM " packing=shuffled", 2 * (21 + 35 + 15)},
        {"op=conv_fwd" CONV "input=9 filter=3", 72 + 36 + 4 * 84},
        {"op=conv_bwd_weight" CONV "input=9 filter=3", 84 + 72 + 4 * 36},
        {"op=conv_fwd" CONV "input=9 filter=1 stride=2", 40 + 12 + 4 * 60},
        {"op=conv_bwd_data" CONV "input=9 filter=1 stride=2", 60 + 12 + 4 * 72},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cktune_problem problem;
        assert_ok(problem_from_key(cases[i].key, &problem));
        assert_int_equal((int)problem_traffic_bytes(&problem), cases[i].bytes);
        problem_free(&problem);
    }
}

static void an_h200_has_more_bandwidth_than_an_h100(void **state)
{
    (void)state;
    static const struct {
        const char *model;
        double tb_per_s;
    } cases[] = {{NULL, 3.35}, {"10de:2330", 3.35}, {"10de:2335", 4.8}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct target target;
        assert_ok(target_make("sm_90", 0, cases[i].model, &target));
        double tb_per_s = target_roof(&target, CKTUNE_BF16).bytes_per_us / 1e6;
        assert_true(fabs(tb_per_s - cases[i].tb_per_s) < 0.01);
    }
}

/* Dense TFLOP/s from the data sheets of the MI300X, MI355X and H100 SXM. */
static void roofs_are_near_the_published_peaks(void **state)
{
    (void)state;
    static const struct {
        const char *architecture;
        int32_t compute_units;
        cktune_type type;
        double tflops;
    } cases[] = {{"gfx942", 304, CKTUNE_BF16, 1307}, {"gfx942", 152, CKTUNE_FP8_FNUZ, 2615 / 2.0},
                 {"gfx950", 256, CKTUNE_FP4, 10066}, {"sm_90", 132, CKTUNE_FP16, 989},
                 {"sm_90", 132, CKTUNE_FP8, 1979},   {"gfx90a", 110, CKTUNE_FP8, 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct target target;
        assert_ok(target_make(cases[i].architecture, cases[i].compute_units, NULL, &target));
        struct roof roof = target_roof(&target, cases[i].type);
        assert_true(fabs(roof.flops_per_us / 1e6 - cases[i].tflops) <= 0.05 * cases[i].tflops);
    }
}

static void assert_prints(const char *command, int status, const char *out, const char *err)
{
    struct outcome outcome = run("%s", command);
    assert_string_equal(outcome.err, err);
    assert_string_equal(outcome.out, out);
    assert_int_equal(outcome.status, status);
    outcome_free(&outcome);
}

/* Prints a Python expression over the page's data, `d`, read as a browser would find its end. */
#define OF_DATA(expression)                                                                  \
    " | python3 -c 'import json, sys; "                                                      \
    "d = json.loads(sys.stdin.read().split(\"application/json\\\">\")[1].split(\"<\")[0]); " \
    "p = d[\"problems\"]; print(" expression ")'"

static void the_page_holds_every_record_and_users_text_as_text(void **state)
{
    (void)state;
    struct db_record records[] = {plain_winner(GEMM, "a", 2.5), plain_record(GEMM, "b", 0),
                                  plain_winner(GEMM, "a", 4), plain_winner("later=1", "b", 1)};
    records[1].failure = "</script><!--\033\"";
    records[1].verified = DB_UNVERIFIED;
    make_measured(&records[2], "<b>");
    make_database("cktune.db", records, COUNT_OF(records));
    assert_prints(
        "cktune report -o -" OF_DATA("*sorted((x[\"model\"], x.get(\"flops\", 0), [r[3:4] + r[6:9] "
                                     "for r in x[\"records\"]]) for x in p), "
                                     "[r[1] for x in p for r in x[\"records\"] if r[7] < 0]"),
        0,
        "('', 0, [[1, 0, 0, 1]]) ('', 210, [[2.5, 0, 0, 1], [0, 0, -1, 0]]) "
        "('<b>', 210, [[4, 1, 1, 1]]) ['</script><!--?\"']\n",
        "");
    assert_prints(
        "cktune report && grep -cE '(src|href)=|url\\(|@import|https?:|\\{\\{' report.html", 1,
        "0\n", "cktune: wrote report.html\n");
}

static void a_list_gives_names_and_calls_in_any_dialect(void **state)
{
    (void)state;
    struct db_record record =
        plain_winner("op=gemm dtype=fp8_fnuz out_dtype=bf16 layout=rcr m=3 n=5 k=7", "a", 1);
    make_database("named.db", &record, 1);
    assert_prints("printf 'name,dtype,m,n,k,calls\\nno,bf16,3,5,7,1\\nqkv,fp8,3,5,7,9\\n' | "
                  "cktune report --db ./named.db --problems - -o -" OF_DATA(
                      "d[\"title\"], p[0][\"name\"], p[0][\"calls\"]"),
                  0, "named.db qkv 9\n", "");
    make_database("empty.db", NULL, 0);
    assert_prints("cktune report --db empty.db -o -" OF_DATA("p"), 0, "[]\n", "");
}

static void a_wrong_call_changes_nothing(void **state)
{
    (void)state;
    struct db_record record = plain_winner(GEMM, "a", 1);
    make_database("kept.db", &record, 1);
    assert_prints("cktune report --db kept.db -o ./kept.db", 2, "",
                  "cktune: ./kept.db is a database; write to another file\n");
    assert_query("kept.db", "SELECT count(*) FROM winners", "1\n");
    assert_prints("cktune report --db kept.db -o no/r.html", 2, "",
                  "cktune: cannot write no/r.html: No such file or directory\n");
    assert_prints(
        "echo old >r.html; echo text >text.db; for db in missing.db text.db; do "
        "cktune report --db $db -o r.html 2>>said; echo $?; done; cat r.html; wc -l <said",
        0, "2\n2\nold\n2\n", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(traffic_counts_each_tensor_once),
        cmocka_unit_test(an_h200_has_more_bandwidth_than_an_h100),
        cmocka_unit_test(roofs_are_near_the_published_peaks),
        cmocka_unit_test(the_page_holds_every_record_and_users_text_as_text),
        cmocka_unit_test(a_list_gives_names_and_calls_in_any_dialect),
        cmocka_unit_test(a_wrong_call_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
