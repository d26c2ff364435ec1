/* The constraint `never_slower`, and the way of baselines through the commands on databases. */
#include "src/library/databases.h"
#include "tests/support/stock.h"

#include <stdio.h>
#include <stdlib.h>

static const cktune_constraints never_slower = {sizeof never_slower, .never_slower = 1};

static void stock_winner(const char *name, int64_t m, double time_us, double baseline_us)
{
    cktune_problem problem = gemm_of(m, 4096, 4096);
    stock(name, &(struct stock){problem, candidate_of(&problem, NEEDS_NO_WORKSPACE, 0),
                                .model = "card", .time_us = time_us, .baseline_us = baseline_us});
}

static cktune_status look_up(const char *name, int64_t m, const cktune_constraints *constraints)
{
    struct client client = client_open(name, 0, "card");
    cktune_problem problem = gemm_of(m, 4096, 4096);
    cktune_choice choice = {sizeof choice};
    cktune_status status = cktune_lookup(client.binding, &problem, constraints, &choice);
    assert_int_equal(cktune_lookup(client.binding, &problem, constraints, &choice), status);
    assert_int_equal(choice.match == CKTUNE_MATCH_NONE, status != CKTUNE_OK);
    client_close(&client);
    return status;
}

static void slower_winners_and_their_neighbours_are_declined(void **state)
{
    (void)state;
    stock_winner("mixed.db", 256, 30, 20);
    stock_winner("mixed.db", 2048, 100.5, 100);
    stock_winner("mixed.db", 8192, 300, 400);
    stock_winner("mixed.db", 32768, 9000, 0);
    static const struct {
        int64_t m;
        cktune_status status;
    } rows[] = {{256, CKTUNE_ERROR_SLOWER}, {512, CKTUNE_ERROR_SLOWER}, {2048, CKTUNE_OK},
                {8192, CKTUNE_OK},          {7168, CKTUNE_OK},          {32768, CKTUNE_OK}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_int_equal(look_up("mixed.db", rows[i].m, &never_slower), rows[i].status);
        assert_ok(look_up("mixed.db", rows[i].m, NULL));
    }
    cktune_constraints wrong = {sizeof wrong, .never_slower = 2};
    assert_int_equal(look_up("mixed.db", 256, &wrong), CKTUNE_ERROR_ARGUMENT);
}

static void a_prebuilt_neighbour_must_be_ahead_by_more_the_farther_it_is(void **state)
{
    (void)state;
    static const struct {
        double baseline_us; /* of m = 8192, where ours takes 100 */
        int64_t m;
        cktune_status status;
    } rows[] = {{101, 8192, CKTUNE_OK},
                {101, 7680, CKTUNE_ERROR_SLOWER},
                {120, 7680, CKTUNE_OK},
                {120, 131072, CKTUNE_ERROR_SLOWER},
                {250, 131072, CKTUNE_OK}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "far%zu.db", i);
        stock_winner(name, 8192, 100, rows[i].baseline_us);
        assert_ok(look_up(name, rows[i].m, &never_slower));

        struct client client = client_open(name, 0, "card");
        client.databases->first_prebuilt = 0;
        cktune_problem problem = gemm_of(rows[i].m, 4096, 4096);
        cktune_choice choice = {sizeof choice};
        assert_int_equal(cktune_lookup(client.binding, &problem, &never_slower, &choice),
                         rows[i].status);
        client_close(&client);
    }
}

static cktune_problem convolution_of(int batch, int groups)
{
    char key[160];
    cktune_problem problem;
    (void)snprintf(key, sizeof key,
                   "op=conv_fwd dtype=fp16 layout=nhwc batch=%d groups=%d in_channels=256 "
                   "out_channels=256 input=56x56 filter=3x3 pad=1",
                   batch, groups);
    assert_ok(problem_from_key(key, &problem));
    return problem;
}

/* The dense layer's kernel runs a grouped layer too, with most of each tile empty. */
static void a_kernel_that_does_not_suit_the_problem_is_declined(void **state)
{
    (void)state;
    static const struct {
        double baseline_us;
        enum { OWN, PREBUILT, RENEWED } origin;
        cktune_status status;
    } rows[] = {{150, OWN, CKTUNE_ERROR_SLOWER},
                {0, PREBUILT, CKTUNE_ERROR_SLOWER},
                {0, RENEWED, CKTUNE_ERROR_SLOWER},
                {0, OWN, CKTUNE_OK}};
    cktune_problem dense = convolution_of(64, 1), near = convolution_of(48, 1);
    cktune_problem grouped = convolution_of(64, 4);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "dense%zu.db", i);
        bool renewed = rows[i].origin == RENEWED;
        stock(name, &(struct stock){dense, candidate_of(&dense, ANY_NEEDS, 0),
                                    .model = renewed ? NULL : "card", .renewed = renewed,
                                    .time_us = 100, .baseline_us = rows[i].baseline_us});
        struct client client = client_open(name, 0, "card");
        client.databases->first_prebuilt = rows[i].origin != PREBUILT;
        cktune_choice choice = {sizeof choice};
        assert_ok(cktune_lookup(client.binding, &near, &never_slower, &choice));
        assert_ok(cktune_lookup(client.binding, &grouped, NULL, &choice));
        assert_int_equal(cktune_lookup(client.binding, &grouped, &never_slower, &choice),
                         rows[i].status);
        client_close(&client);
    }
}

static void the_record_that_meets_the_other_constraints_is_compared(void **state)
{
    (void)state;
    cktune_problem problem = gemm_of(16, 4096, 4096);
    stock("limit.db", &(struct stock){problem, candidate_of(&problem, NEEDS_WORKSPACE, 0),
                                      .model = "card", .time_us = 10, .baseline_us = 15});
    stock("limit.db", &(struct stock){problem, candidate_of(&problem, NEEDS_NO_WORKSPACE, 0),
                                      .model = "card", .time_us = 20, .runner_up = true});
    cktune_constraints limits = never_slower;
    assert_ok(look_up("limit.db", 16, &limits));
    limits.limit_workspace = 1;
    assert_int_equal(look_up("limit.db", 16, &limits), CKTUNE_ERROR_SLOWER);
}

static void a_record_with_no_baseline_is_judged_by_what_the_card_has_measured(void **state)
{
    (void)state;
    static const struct {
        int64_t m;
        const char *model;
        cktune_status status;
    } rows[] = {{256, "card", CKTUNE_ERROR_SLOWER},
                {384, NULL, CKTUNE_ERROR_SLOWER},
                {512, "other card", CKTUNE_ERROR_SLOWER},
                {640, "card", CKTUNE_OK}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        cktune_problem problem = gemm_of(rows[i].m, 4096, 4096);
        stock("upper.db", &(struct stock){problem, candidate_of(&problem, NEEDS_NO_WORKSPACE, 0),
                                          .model = rows[i].model, .time_us = 30});
    }
    stock_winner("lower.db", 256, 30, 20);

    char upper[PATH_MAX], lower[PATH_MAX];
    struct client client;
    scratch_path("upper.db", upper);
    scratch_path("lower.db", lower);
    setenv("CKTUNE_DB", lower, 1);
    assert_ok(cktune_open(upper, 0, &client.databases));
    unsetenv("CKTUNE_DB");
    assert_ok(cktune_bind_target(client.databases, "gfx950", 0, "card", &client.binding));
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        cktune_problem problem = gemm_of(rows[i].m, 4096, 4096);
        cktune_choice choice = assert_served(&client, problem, NULL, CKTUNE_MATCH_EXACT, NULL);
        assert_int_equal(cktune_lookup(client.binding, &problem, &never_slower, &choice),
                         rows[i].status);
    }
    client_close(&client);
}

static void only_a_declined_problem_that_is_unseen_is_a_miss(void **state)
{
    (void)state;
    char path[PATH_MAX];
    scratch_path("misses.csv", path);
    stock_winner("slow.db", 256, 30, 20);
    setenv("CKTUNE_MISS_LOG", path, 1);
    assert_int_equal(look_up("slow.db", 256, &never_slower), CKTUNE_ERROR_SLOWER);
    assert_int_equal(look_up("slow.db", 512, &never_slower), CKTUNE_ERROR_SLOWER);
    unsetenv("CKTUNE_MISS_LOG");
    assert_run("grep -q ,512, misses.csv && ! grep -q ,256, misses.csv", 0, "", "");
}

static void baselines_survive_merging_packing_and_text(void **state)
{
    (void)state;
    stock_winner("one.db", 256, 30, 40);
    stock_winner("two.db", 256, 30, 20.125);
    assert_run("cktune db merge a.db one.db two.db && cktune db merge b.db two.db one.db && "
               "cktune db pack a.db packed.db && cktune db check packed.db",
               0, "ok", "");
    assert_query("a.db", "SELECT baseline, baseline_us FROM winners", "a library|20.125\n");
    assert_query("b.db", "SELECT baseline, baseline_us FROM winners", "a library|20.125\n");
    assert_int_equal(look_up("packed.db", 256, &never_slower), CKTUNE_ERROR_SLOWER);
    assert_run(
        "cktune db export a.db >all && LC_ALL=C sort -c all && head -2 all >text && "
        "cktune db import again.db text && cktune db export again.db | diff text - && cat text",
        0, "format 2\n=baseline\tgfx950\t256\tcard\top=gemm", "");
    assert_run("sed s/20.125/0/ text | cktune db import no.db -", 2, "", "-:2: the baseline of");
    assert_run("sed s/card/-/ text | cktune db import no.db -", 2, "", "-:2: a measured baseline");
    assert_query("b.db", "UPDATE baselines SET time_us = -1", "");
    assert_run("cktune db check b.db", 1, "", "a baseline has no valid time");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slower_winners_and_their_neighbours_are_declined),
        cmocka_unit_test(a_prebuilt_neighbour_must_be_ahead_by_more_the_farther_it_is),
        cmocka_unit_test(a_kernel_that_does_not_suit_the_problem_is_declined),
        cmocka_unit_test(the_record_that_meets_the_other_constraints_is_compared),
        cmocka_unit_test(a_record_with_no_baseline_is_judged_by_what_the_card_has_measured),
        cmocka_unit_test(only_a_declined_problem_that_is_unseen_is_a_miss),
        cmocka_unit_test(baselines_survive_merging_packing_and_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
