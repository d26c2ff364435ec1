/* The prebuilt list has a neighbour for every ordinary problem. Nothing is compiled here: a listed
 * problem's kernel is taken to be the cost model's first choice, as it is where there is no GPU. */
#include "tests/support/lists.h"
#include "tuner/tune/candidates.h"

#include <stdlib.h>

#define LISTS SOURCE_FOLDER "/tools/bench/problems/"

static cktune_problem on_target(cktune_problem problem, const struct target *target)
{
    architecture_adopt_dialect(target->architecture, &problem);
    return problem;
}

static bool first_choice_takes(const cktune_problem *listed, const cktune_problem *problem,
                               const struct target *target)
{
    static const struct setting as_prebuilt = {"epilogue", "any"};
    struct signature signature = problem_signature(listed), wanted = problem_signature(problem);
    signature.epilogue = wanted.epilogue;
    if (memcmp(&signature, &wanted, sizeof wanted) != 0)
        return false;
    struct candidates candidates;
    assert_ok(candidates_list(listed, target, &as_prebuilt, 1, &candidates));
    struct instance instance = candidates.items[0].instance;
    candidates_free(&candidates);
    return !instance_rejection(&instance, problem, target);
}

static bool is_covered(const struct problem_list *prebuilt, const cktune_problem *problem,
                       const struct target *target)
{
    for (size_t i = prebuilt->count; i-- > 0;) {
        cktune_problem listed = on_target(prebuilt->items[i].problem, target);
        if (first_choice_takes(&listed, problem, target))
            return true;
    }
    return false;
}

static size_t count_uncovered(const struct problem_list *prebuilt,
                              const struct problem_list *ordinary, const struct target *target)
{
    size_t count = 0;
    for (size_t i = 0; i < ordinary->count; i++) {
        const struct listed_problem *item = &ordinary->items[i];
        cktune_problem problem = on_target(item->problem, target);
        if (architecture_check_types(target->architecture, &problem) == CKTUNE_OK &&
            !is_covered(prebuilt, &problem, target)) {
            print_error("%s:%d: no kernel on %s\n", item->file, (int)item->line,
                        target->architecture->name);
            count++;
        }
    }
    return count;
}

static void a_listed_problems_kernel_takes_each_ordinary_problem(void **state)
{
    (void)state;
    static const char *const paths[] = {LISTS "coverage.csv", LISTS "coverage_other.csv",
                                        LISTS "moe.csv", LISTS "attention.csv",
                                        LISTS "quantized.csv"};
    struct problem_list prebuilt, ordinary;
    assert_ok(list_read(paths, COUNT_OF(paths), &(struct list_options){0}, &ordinary));
    assert_ok(list_read((const char *[]){SOURCE_FOLDER "/db/prebuilt/list.csv"}, 1,
                        &(struct list_options){0}, &prebuilt));
    size_t uncovered = 0;
    for (size_t i = 0; architecture_at(i); i++) {
        struct target target;
        assert_ok(target_make(architecture_at(i)->name, 0, NULL, &target));
        uncovered += count_uncovered(&prebuilt, &ordinary, &target);
    }
    list_free(&prebuilt);
    list_free(&ordinary);
    assert_int_equal(uncovered, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_listed_problems_kernel_takes_each_ordinary_problem),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
