/* Random problems on random instances. $CKTUNE_TEST_SEED and $CKTUNE_TEST_DRAWS take it further. */
#include "src/instance/space.h"
#include "src/operations/convolution/convolution.h"
#include "src/operations/gemm/gemm.h"
#include "tests/support/emulate.h"
#include "tests/support/lists.h"

#include <stdlib.h>

#define MOST_FLOPS 2e7

#define ONE_OF(random, ...) \
    ((const int[]){__VA_ARGS__}[random_below(random, COUNT_OF(((const int[]){__VA_ARGS__})))])

static void draw_axis(struct random *random, bool pointwise, int axis, cktune_convolution *shape)
{
    static const int longest[] = {0, 70, 18, 7};
    shape->input[axis] = between(random, 1, longest[shape->rank]);
    shape->filter[axis] = pointwise ? 1 : ONE_OF(random, 1, 2, 3, 3, 3, 4, 5);
    shape->stride[axis] = ONE_OF(random, 1, 1, 1, 1, 2, 2, 3, 4);
    shape->dilation[axis] = ONE_OF(random, 1, 1, 1, 1, 2, 3);
    shape->pad[axis] = pointwise ? 0 : ONE_OF(random, 0, 1, 1, 2, 3);
    shape->pad_right[axis] = pointwise ? 0 : ONE_OF(random, 0, 1, 1, 2, 3);
}

static void draw_epilogue(struct random *random, cktune_problem *problem)
{
    problem->bias = between(random, 0, 1);
    problem->activation = between(random, CKTUNE_IDENTITY, CKTUNE_SILU);
}

static cktune_problem draw_types(struct random *random, int type)
{
    cktune_problem problem = cktune_gemm((cktune_type)type, 0, 0, 0);
    if (type == CKTUNE_INT8 && between(random, 0, 1))
        problem.d.type = CKTUNE_INT32;
    else if (type_bits((cktune_type)type) <= 8 || between(random, 0, 3) == 0)
        problem.d.type = between(random, CKTUNE_FP32, CKTUNE_BF16);
    return problem;
}

static cktune_problem draw_convolution(struct random *random, cktune_group *unused)
{
    (void)unused;
    cktune_problem problem = draw_types(
        random, ONE_OF(random, CKTUNE_FP16, CKTUNE_FP16, CKTUNE_BF16, CKTUNE_FP32, CKTUNE_INT8));
    cktune_convolution *shape = &problem.convolution;
    problem.operation = between(random, CKTUNE_CONV_FWD, CKTUNE_CONV_BWD_WEIGHT);
    problem.a.layout = problem.b.layout = problem.d.layout =
        ONE_OF(random, CKTUNE_NHWC, CKTUNE_NHWC, CKTUNE_NCHW);
    problem.batch = ONE_OF(random, 1, 2, 3, 5, 7);
    if (problem.operation == CKTUNE_CONV_FWD)
        draw_epilogue(random, &problem);

    bool depthwise = between(random, 0, 5) == 0;
    bool pointwise = between(random, 0, 4) == 0;
    shape->rank = ONE_OF(random, 1, 2, 2, 3);
    shape->groups = depthwise ? ONE_OF(random, 3, 8, 20, 64) : ONE_OF(random, 1, 1, 1, 2, 3, 8);
    shape->in_channels = shape->out_channels = shape->groups;
    if (!depthwise) {
        shape->in_channels *= ONE_OF(random, 1, 3, 4, 8, 13, 24, 32, 64, 72, 128);
        shape->out_channels *= ONE_OF(random, 1, 2, 5, 8, 16, 40, 64, 136);
    }
    for (int axis = 0; axis < shape->rank; axis++)
        draw_axis(random, pointwise, axis, shape);
    return problem;
}

/* A convolution in fp16, bf16 or fp32, with one group. */
static cktune_problem draw_plain_layer(struct random *random)
{
    cktune_problem problem;
    do
        problem = draw_convolution(random, NULL);
    while (problem.a.type == CKTUNE_INT8 || problem.convolution.groups > 1);
    return problem;
}

static cktune_problem draw_pointwise_nchw(struct random *random, cktune_group *unused)
{
    (void)unused;
    cktune_problem problem = draw_plain_layer(random);
    cktune_convolution *shape = &problem.convolution;
    problem.a.layout = problem.b.layout = problem.d.layout = CKTUNE_NCHW;
    for (int axis = 0; axis < shape->rank; axis++) {
        draw_axis(random, true, axis, shape);
        shape->stride[axis] = ONE_OF(random, 1, 1, 1, 1, 1, 2);
    }
    shape->input[0] = round_up(shape->input[0], ONE_OF(random, 1, 4, 8));
    return problem;
}

static cktune_problem draw_first_layer(struct random *random, cktune_group *unused)
{
    (void)unused;
    cktune_problem problem = draw_plain_layer(random);
    cktune_convolution *shape = &problem.convolution;
    shape->in_channels = ONE_OF(random, 1, 3, 3, 4, 5);
    for (int axis = 0; axis < shape->rank; axis++) {
        shape->stride[axis] = ONE_OF(random, 1, 2, 2, 3, 4, 7);
        shape->filter[axis] = between(random, 0, 2) ? between(random, 1, 8) : shape->stride[axis];
        shape->input[axis] += shape->filter[axis];
        shape->dilation[axis] = 1;
    }
    return problem;
}

static cktune_problem draw_depthwise(struct random *random, cktune_group *unused)
{
    (void)unused;
    cktune_problem problem = draw_plain_layer(random);
    cktune_convolution *shape = &problem.convolution;
    bool large = between(random, 0, 1);
    shape->groups = shape->in_channels = shape->out_channels =
        large ? ONE_OF(random, 2, 3, 8) : ONE_OF(random, 5, 32, 68);
    for (int axis = 0; axis < shape->rank && large; axis++) {
        shape->filter[axis] = between(random, 5, 32);
        shape->input[axis] =
            round_up(between(random, 1, ONE_OF(random, 16, 32, 80)), ONE_OF(random, 1, 8));
        shape->pad[axis] = between(random, 0, (int)shape->filter[axis] - 1);
        shape->pad_right[axis] = between(random, 0, (int)shape->filter[axis] - 1);
        shape->stride[axis] = ONE_OF(random, 1, 1, 1, 1, 2);
        shape->dilation[axis] = 1;
    }
    return problem;
}

static int draw_size(struct random *random, int most)
{
    int grain = ONE_OF(random, 1, 8, 16, 32, 64);
    return (int)round_up(between(random, 1, between(random, 0, 3) ? most : 16), grain);
}

static void draw_strides(struct random *random, int64_t rows, int64_t columns,
                         cktune_operand *operand)
{
    if (between(random, 0, 2) > 0)
        return;
    int64_t length = operand->layout == CKTUNE_ROW_MAJOR ? columns : rows;
    operand->leading_dimension = length + ONE_OF(random, 0, 1, 2, 16, 64);
    operand->batch_stride =
        (rows + columns - length) * operand->leading_dimension * between(random, 0, 2);
}

#define MOST_GROUPS 5

static cktune_problem draw_product(struct random *random, cktune_group *groups)
{
    cktune_problem problem =
        draw_types(random, ONE_OF(random, CKTUNE_FP16, CKTUNE_BF16, CKTUNE_FP32, CKTUNE_FP8,
                                  CKTUNE_BF8, CKTUNE_INT8, CKTUNE_FP4));
    problem.operation = between(random, CKTUNE_GEMM, CKTUNE_GROUPED_GEMM);
    problem.m = draw_size(random, 300);
    problem.n = draw_size(random, 300);
    problem.k = draw_size(random, 700);
    if (between(random, 0, 1)) {
        problem.a.layout = between(random, 0, 1);
        problem.b.layout = between(random, 0, 1);
        problem.d.layout = between(random, 0, 1);
    }
    problem.b.packing = between(random, 0, 5) == 0;
    problem_set_scale(&problem,
                      between(random, 0, 2) ? between(random, SCALE_NONE, SCALE_MX) : SCALE_NONE);
    draw_epilogue(random, &problem);
    draw_strides(random, problem.m, problem.k, &problem.a);
    draw_strides(random, problem.k, problem.n, &problem.b);
    draw_strides(random, problem.m, problem.n, &problem.d);

    int count = between(random, 2, MOST_GROUPS);
    if (problem.operation == CKTUNE_BATCHED_GEMM)
        problem.batch = count;
    if (problem.operation != CKTUNE_GROUPED_GEMM)
        return problem;
    problem.group_count = count;
    if (between(random, 0, 1)) {
        problem.row_alignment = ONE_OF(random, 1, 8, 128);
        return problem;
    }
    problem.groups = groups;
    for (int i = 0; i < count; i++) {
        groups[i] = (cktune_group){between(random, 0, 3) ? draw_size(random, 150) : 0, problem.n,
                                   problem.k};
        if (between(random, 0, 3) == 0)
            groups[i].n = draw_size(random, 150);
    }
    return problem;
}

/* One candidate, each with a chance that grows with how seldom its parameters' values were seen:
 * so the rare paths of a large space get their turn. */
struct lottery {
    struct random *random;
    struct instance winner;
    double best;
};

#define VALUE_SLOTS 61
static int seen[SPACE_AXES][VALUE_SLOTS];

static int *count_of(const int32_t *point, int axis)
{
    return &seen[axis][((uint32_t)point[axis] * 8 + (uint32_t)point[0]) % VALUE_SLOTS];
}

static void enter(void *context, const struct instance *instance, const char *rejection)
{
    struct lottery *lottery = context;
    int32_t point[SPACE_AXES];
    if (rejection)
        return;
    space_coordinates(instance, point);
    double score = random_fraction(lottery->random);
    for (int axis = 0; axis < SPACE_AXES; axis++)
        score += 1.0 / (1 + *count_of(point, axis));
    if (score > lottery->best)
        *lottery = (struct lottery){lottery->random, *instance, score};
}

static bool draw_instance(struct random *random, const cktune_problem *problem,
                          const struct target *target, const struct setting *focus,
                          char text[CKTUNE_INSTANCE_BYTES])
{
    struct setting limit = {"max_tensor_bytes", between(random, 0, 1) ? "16K" : "64K"};
    bool limited = is_convolution(problem->operation) && between(random, 0, 2) == 0;
    struct lottery lottery = {random};
    struct setting settings[] = {focus ? *focus : limit, limit};
    space_walk(problem, target, settings, (size_t)limited + (focus != NULL), enter, &lottery);
    if (lottery.best == 0)
        return false;
    int32_t point[SPACE_AXES];
    space_coordinates(&lottery.winner, point);
    for (int axis = 0; axis < SPACE_AXES; axis++)
        ++*count_of(point, axis);
    instance_print(&lottery.winner, text);
    return true;
}

static long setting_or(const char *name, long otherwise)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : otherwise;
}

/* Only instances with the setting `focus` are drawn, unless that is NULL. */
static void assert_draws_verify(cktune_problem (*draw)(struct random *, cktune_group *),
                                const struct setting *focus, long draws)
{
    static const char *const chips[] = {"gfx950", "sm_90", "gfx942", "sm_90",   "gfx1201",
                                        "gfx950", "sm_90", "gfx90a", "gfx1100", "sm_80"};
    struct random random = random_seeded((uint64_t)setting_or("CKTUNE_TEST_SEED", 1), 0);
    for (long done = 0; done < setting_or("CKTUNE_TEST_DRAWS", draws);) {
        cktune_group groups[MOST_GROUPS];
        cktune_problem problem = draw(&random, groups);
        struct target target;
        char instance[CKTUNE_INSTANCE_BYTES];
        assert_ok(target_make(chips[done % COUNT_OF(chips)], ONE_OF(&random, 2, 4, 8, 32), NULL,
                              &target));
        architecture_adopt_dialect(target.architecture, &problem);
        if (problem_normalize(&problem, &problem) != CKTUNE_OK ||
            problem_flops(&problem) > MOST_FLOPS ||
            architecture_check_types(target.architecture, &problem) != CKTUNE_OK ||
            !draw_instance(&random, &problem, &target, focus, instance))
            continue;
        if (getenv("CKTUNE_TEST_SEED"))
            print_message("%s %s\n", target.architecture->name, instance);
        assert_verifies(&(struct emulation){target.architecture->name, instance,
                                            .problem = &problem,
                                            .compute_units = target.compute_units,
                                            .seed = random_next(&random), .in_place = done % 2});
        done++;
    }
}

static void random_convolutions_match_the_reference(void **state)
{
    (void)state;
    assert_draws_verify(draw_convolution, NULL, 50);
}

static void random_layers_match_on_the_kernels_made_for_them(void **state)
{
    (void)state;
    assert_draws_verify(draw_pointwise_nchw, &(struct setting){"repack", "none"}, 10);
    assert_draws_verify(draw_convolution, &(struct setting){"repack", "b"}, 10);
    assert_draws_verify(draw_first_layer, &(struct setting){"fold", "phases"}, 10);
    assert_draws_verify(draw_depthwise, &(struct setting){"family", "depthwise_rows"}, 10);
    assert_draws_verify(draw_depthwise, &(struct setting){"pipeline", "strip"}, 4);
    assert_draws_verify(draw_depthwise, &(struct setting){"family", "depthwise_matrix"}, 10);
}

static void random_products_match_the_reference(void **state)
{
    (void)state;
    assert_draws_verify(draw_product, NULL, 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_convolutions_match_the_reference),
        cmocka_unit_test(random_layers_match_on_the_kernels_made_for_them),
        cmocka_unit_test(random_products_match_the_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
