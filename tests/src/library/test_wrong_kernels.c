/* What a kernel may still serve once a database records it as wrong. */
#include "src/library/served.h"
#include "tests/support/stock.h"
#include "tuner/tune/candidates.h"

#include <stdio.h>
#include <stdlib.h>

#define TUNED_ROWS 16
#define UNSEEN_ROWS 15

static struct instance winner(void)
{
    cktune_problem problem = gemm_of(TUNED_ROWS, 4096, 4096);
    return candidate_of(&problem, NEEDS_WORKSPACE, 0);
}

/* `model` is NULL for an estimate. The general kernel is there to serve in the winner's place. */
static void stock_winner(const char *name, const char *model)
{
    cktune_problem problem = gemm_of(TUNED_ROWS, 4096, 4096);
    stock(name, &(struct stock){problem, winner(), .model = model});
    stock(name, &(struct stock){problem, general_of(&problem), .model = model, .general = true});
}

/* The winner's kernel fails on another problem, with other launch parameters. */
static void stock_failure(const char *name, const char *model, const char *cause)
{
    struct instance instance = winner();
    instance_set(&instance, ROLE_SPLIT, 31);
    stock(name, &(struct stock){gemm_of(5, 4096, 4096), instance, .model = model, .failure = cause,
                                .without_code = true});
}

/* `second` is the second layer, or NULL. */
static bool serves(const char *first, const char *second, int64_t rows)
{
    char path[PATH_MAX];
    struct client client;
    if (second) {
        scratch_path(second, path);
        setenv("CKTUNE_DB", path, 1);
    }
    scratch_path(first, path);
    assert_ok(cktune_open(path, 0, &client.databases));
    unsetenv("CKTUNE_DB");
    assert_ok(cktune_bind_target(client.databases, "gfx950", 0, "card", &client.binding));
    cktune_problem problem = gemm_of(rows, 4096, 4096);
    cktune_choice choice = {sizeof choice};
    assert_ok(cktune_lookup(client.binding, &problem, NULL, &choice));
    struct instance served = served_instance(&choice), suspect = winner();
    client_close(&client);
    return kernel_identity(&served) == kernel_identity(&suspect);
}

static void it_serves_only_the_problems_that_it_was_verified_on(void **state)
{
    (void)state;
    static const struct {
        const char *verified_on, *failed_on, *cause;
        bool serves_tuned, serves_unseen;
    } rows[] = {{"card", "card", "wrong: 3 elements", true, false},
                {"card", "card", "faulted: an illegal address", true, false},
                {NULL, NULL, "wrong: 3 elements", true, false},
                {NULL, "card", "wrong: 3 elements", false, false},
                {"card", "card", "refused: too many blocks", true, true}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "own%zu.db", i);
        stock_winner(name, rows[i].verified_on);
        assert_true(serves(name, NULL, UNSEEN_ROWS));
        stock_failure(name, rows[i].failed_on, rows[i].cause);
        assert_int_equal(serves(name, NULL, TUNED_ROWS), rows[i].serves_tuned);
        assert_int_equal(serves(name, NULL, UNSEEN_ROWS), rows[i].serves_unseen);
    }
}

static void another_layers_record_counts_too(void **state)
{
    (void)state;
    stock_winner("shipped.db", "card");
    stock_failure("faults.db", "card", "faulted: an illegal address");
    assert_false(serves("faults.db", "shipped.db", TUNED_ROWS));
    assert_false(serves("faults.db", "shipped.db", UNSEEN_ROWS));
    assert_true(serves("shipped.db", "faults.db", TUNED_ROWS));
    assert_false(serves("shipped.db", "faults.db", UNSEEN_ROWS));
}

static void the_record_survives_packing_merging_and_compact_text(void **state)
{
    (void)state;
    stock_winner("estimates.db", NULL);
    stock_failure("mine.db", "card", "wrong: 3 elements");
    assert_run(
        "cktune db pack mine.db packed.db && cktune db check packed.db && "
        "cktune db merge merged.db estimates.db mine.db && "
        "cktune db export --compact mine.db >compact && cktune db import again.db compact && "
        "cktune db export again.db",
        0, "wrong: 3 elements", "");
    assert_true(serves("estimates.db", NULL, TUNED_ROWS));
    assert_false(serves("packed.db", "estimates.db", TUNED_ROWS));
    assert_false(serves("merged.db", NULL, TUNED_ROWS));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_serves_only_the_problems_that_it_was_verified_on),
        cmocka_unit_test(another_layers_record_counts_too),
        cmocka_unit_test(the_record_survives_packing_merging_and_compact_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
