/* Stocks databases, and looks problems up in them. */
#include "tests/support/stock.h"
#include "db/baselines.h"
#include "src/instance/launch.h"
#include "src/library/stored.h"
#include "tuner/tune/candidates.h"

void stock(const char *name, const struct stock *item)
{
    struct target target;
    cktune_problem problem;
    struct instance_names names;
    cktune_basis basis = item->model ? CKTUNE_MEASURED : CKTUNE_ESTIMATED;
    assert_ok(target_make(item->architecture ? item->architecture : "gfx950", item->compute_units,
                          item->model, &target));
    assert_ok(problem_normalize(&item->problem, &problem));
    struct db_record record = {.target = stored_target(&target, basis),
                               .run = {.compiler = "a compiler", .source = "a source"},
                               .failure = item->failure,
                               .basis = basis,
                               .verified = item->model || item->renewed ? CKTUNE_ON_DEVICE
                                                                        : CKTUNE_EMULATED,
                               .winner = !item->runner_up && !item->general,
                               .general = item->general};
    assert_ok(stored_problem(&problem, &record.problem));
    stored_instance(&item->instance, &problem, &target, &names, &record);
    record.time_us = item->time_us > 0 ? item->time_us : record.estimate_us;
    record.kernel.build = record.old = item->old;
    record.kernel.code = item->code ? item->code : names.kernel;
    record.kernel.code_bytes = item->code ? item->code_bytes : strlen(names.kernel);
    if (item->without_code)
        record.kernel.code = NULL;

    struct db *db = open_scratch(name, DB_CREATE);
    assert_ok(db_store(db, &record, 1));
    if (item->baseline_us > 0)
        assert_ok(db_store_baseline(db, &(struct db_baseline){record.target, record.problem,
                                                              "a library", item->baseline_us}));
    db_close(db);
    stored_problem_free(&record.problem);
}

cktune_problem gemm_of(int64_t m, int64_t n, int64_t k)
{
    cktune_problem problem = cktune_gemm(CKTUNE_BF16, m, n, k);
    assert_ok(problem_normalize(&problem, &problem));
    return problem;
}

struct target default_target(void)
{
    struct target target;
    assert_ok(target_make("gfx950", 0, NULL, &target));
    return target;
}

static bool has_need(const struct instance *instance, const cktune_problem *problem,
                     const struct target *target, enum need need)
{
    if (need == NEEDS_ANY_ORDER)
        return instance_traits(instance, target->architecture).determinism == CKTUNE_ANY_ORDER;
    return need == ANY_NEEDS || (need == NEEDS_WORKSPACE) ==
                                    (launch_needs(instance, problem, target).workspace_bytes > 0);
}

struct instance candidate_of(const cktune_problem *problem, enum need need, size_t rank)
{
    enum { DEEPEST = 64 };
    struct target target = default_target();
    struct candidates all;
    struct instance found = {0};
    uint64_t kernels[DEEPEST];
    size_t count = 0;
    assert_in_range(rank, 0, DEEPEST - 1);
    assert_ok(candidates_list(problem, &target, &(struct setting){"reduction", "atomic"},
                              need == NEEDS_ANY_ORDER, &all));
    for (size_t i = 0; i < all.count && count <= rank; i++) {
        size_t seen = 0;
        while (seen < count && kernels[seen] != all.items[i].kernel)
            seen++;
        if (seen == count && has_need(&all.items[i].instance, problem, &target, need)) {
            kernels[count++] = all.items[i].kernel;
            found = all.items[i].instance;
        }
    }
    candidates_free(&all);
    assert_int_equal(count, rank + 1);
    return found;
}

struct instance general_of(const cktune_problem *problem)
{
    struct target target = default_target();
    struct instance instance;
    assert_ok(instance_general(problem, &target, &instance));
    return instance;
}

void stock_small_database(const char *name)
{
    const cktune_problem problems[] = {gemm_of(17, 4096, 4096), gemm_of(2047, 4096, 4096)};
    for (size_t i = 0; i < 2 * COUNT_OF(problems); i++)
        stock(name,
              &(struct stock){problems[i / 2], candidate_of(&problems[i / 2], ANY_NEEDS, i % 2),
                              .runner_up = i % 2});
    stock(name, &(struct stock){problems[0], general_of(problems), .general = true});
}

struct client client_open(const char *name, int compute_units, const char *model)
{
    char path[PATH_MAX];
    struct client client;
    scratch_path(name, path);
    assert_ok(cktune_open(path, CKTUNE_OPEN_OWN_ONLY, &client.databases));
    assert_ok(
        cktune_bind_target(client.databases, "gfx950", compute_units, model, &client.binding));
    return client;
}

void client_close(struct client *client)
{
    cktune_unbind(client->binding);
    cktune_close(client->databases);
}

cktune_choice assert_served(const struct client *client, cktune_problem problem,
                            const cktune_constraints *constraints, cktune_match match,
                            const struct instance *instance)
{
    cktune_choice choice = {sizeof choice};
    cktune_status status = cktune_lookup(client->binding, &problem, constraints, &choice);
    if (match != CKTUNE_MATCH_NONE)
        assert_ok(status);
    else
        assert_int_equal(status, CKTUNE_ERROR_NOT_FOUND);
    assert_int_equal(choice.match, match);
    if (instance) {
        char served[CKTUNE_INSTANCE_BYTES], expected[CKTUNE_INSTANCE_BYTES];
        assert_ok(cktune_choice_instance(&choice, served, sizeof served));
        instance_print(instance, expected);
        assert_string_equal(served, expected);
    }
    return choice;
}
