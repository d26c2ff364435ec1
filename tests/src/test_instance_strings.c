/* Instance strings of seeded random problems, on every architecture. */
#include "src/instance/family.h"
#include "src/instance/space.h"
#include "tests/support/lists.h"

struct sampling {
    struct random random;
    size_t checked;
    struct instance last;
};

static void assert_parses_like(const char *text, const struct instance *known,
                               const struct instance *expected)
{
    char known_text[CKTUNE_INSTANCE_BYTES];
    struct instance parsed;
    instance_print(known, known_text);
    assert_ok(instance_parse_like(text, known_text, known, &parsed));
    assert_memory_equal(expected, &parsed, sizeof parsed);
}

static void check_some(void *context, const struct instance *instance, const char *rejection)
{
    struct sampling *sampling = context;
    if (rejection || random_below(&sampling->random, 8) != 0)
        return;
    char text[CKTUNE_INSTANCE_BYTES];
    struct instance parsed;
    instance_print(instance, text);
    assert_int_equal(strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_=:+"), strlen(text));
    assert_ok(instance_parse(text, &parsed));
    assert_memory_equal(instance, &parsed, sizeof parsed);

    /* The last one may be of the same kernel, or of another family or operation. */
    struct instance kernel = instance_kernel(instance);
    assert_parses_like(text, &kernel, instance);
    if (sampling->checked > 0)
        assert_parses_like(text, &sampling->last, instance);
    sampling->last = *instance;
    sampling->checked++;
}

static void a_candidates_string_is_one_safe_word_that_parses_back(void **state)
{
    (void)state;
    struct sampling sampling = {random_seeded(7, 0)};
    for (size_t i = 0; architecture_at(i); i++) {
        struct target target = {architecture_at(i), architecture_at(i)->compute_units};
        sampling.checked = 0;
        for (int tried = 0; tried < 2000 && sampling.checked < 1000; tried++) {
            cktune_problem problem = random_problem(&sampling.random);
            architecture_adopt_dialect(target.architecture, &problem);
            if (architecture_check_types(target.architecture, &problem) == CKTUNE_OK)
                space_walk(&problem, &target, NULL, 0, check_some, &sampling);
            problem_free(&problem);
        }
        assert_true(sampling.checked >= 100);
    }
}

static void each_familys_parameters_fit_an_instance_and_a_point(void **state)
{
    (void)state;
    for (size_t i = 0; families[i]; i++) {
        int axes = 1;
        for (const struct parameter *row = families[i]->parameters; row->key; row++) {
            assert_in_range(row->index, 0, MOST_PARAMETERS - 1);
            axes += row->form == FORM_TILE ? 3 : row->form == FORM_PAIR ? 2 : 1;
        }
        assert_in_range(axes, 1, SPACE_AXES);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_candidates_string_is_one_safe_word_that_parses_back),
        cmocka_unit_test(each_familys_parameters_fit_an_instance_and_a_point),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
