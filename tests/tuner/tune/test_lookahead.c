/* What free cores compile for the problems that have not begun. */
#include "src/instance/family.h"
#include "tests/support/stock.h"
#include "tuner/tune/lookahead.h"

enum { PROBLEMS = 8, MOST_KERNELS = 64 };

struct compiled_ahead {
    size_t counts[PROBLEMS];
    struct instance first[MOST_KERNELS]; /* those of the first problem */
};

/* No GPU begins a problem meanwhile, and a kernel takes one second. */
static void walk_list(struct options options, struct compiled_ahead *out)
{
    struct workload workload = {.gpu_count = 1};
    struct listed_problem item = {.problem = gemm_of(512, 1024, 2048)};
    struct tuning_task tasks[PROBLEMS];
    for (size_t i = 0; i < PROBLEMS; i++)
        tasks[i] = (struct tuning_task){&item};
    assert_ok(target_make("sm_90", 0, NULL, &workload.target));
    options.strategy = STRATEGY_GUIDED;
    struct tuning tuning = {&options,
                            &workload,
                            &workload.target,
                            .tasks = tasks,
                            .task_count = PROBLEMS,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .progress.total = PROBLEMS};
    struct lookahead lookahead = {PTHREAD_MUTEX_INITIALIZER};
    *out = (struct compiled_ahead){0};
    for (struct candidate next; lookahead_next(&lookahead, &tuning, 1, &next);) {
        size_t task = lookahead.next_task - 1;
        if (task == 0)
            out->first[out->counts[0]] = next.instance;
        out->counts[task]++;
    }
}

static void a_problem_that_will_soon_begin_gets_only_its_first_kernels(void **state)
{
    (void)state;
    static const struct {
        double each_s, all_s;
        size_t cut_short; /* problems, from the first */
    } cases[] = {
        {0, 0, 0}, {10, 0, 0}, {0.5, 0, 4}, {0, 8, 2}, {10, 4, 4}, {0.1, 0, 0}, /* all are near */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct compiled_ahead ahead;
        walk_list((struct options){.budget.seconds = cases[i].each_s,
                                   .total_budget.seconds = cases[i].all_s},
                  &ahead);
        size_t whole = ahead.counts[PROBLEMS - 1];
        assert_true(whole > MOST_INITIAL_CANDIDATES);
        for (size_t task = 0; task < PROBLEMS; task++)
            assert_int_equal(ahead.counts[task], task < cases[i].cut_short
                                                     ? whole - MOST_INITIAL_CANDIDATES + 8
                                                     : whole);
    }
}

static void the_kernels_that_a_search_waits_for_come_first(void **state)
{
    (void)state;
    struct compiled_ahead ahead;
    walk_list((struct options){0}, &ahead);
    size_t awaited = ahead.counts[0] - MOST_INITIAL_CANDIDATES;
    struct target target;
    assert_ok(target_make("sm_90", 0, NULL, &target));
    cktune_problem odd = gemm_of(513, 1025, 2049);
    bool has_portable = false;
    for (size_t i = 0; i + 1 < awaited; i++)
        has_portable |= strcmp(family_of(&ahead.first[i])->name, "portable") == 0;
    assert_true(has_portable);
    assert_non_null(instance_rejection(&ahead.first[0], &odd, &target));
    assert_null(instance_rejection(&ahead.first[awaited - 1], &odd, &target));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_problem_that_will_soon_begin_gets_only_its_first_kernels),
        cmocka_unit_test(the_kernels_that_a_search_waits_for_come_first)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
