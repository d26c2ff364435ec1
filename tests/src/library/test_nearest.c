/* Lookups of problems that nobody tuned. */
#include "src/instance/model.h"
#include "src/library/index.h"
#include "src/library/served.h"
#include "tests/support/stock.h"
#include "tuner/tune/candidates.h"
#include "tuner/util/random.h"

#include <math.h>
#include <stdlib.h>

static uint64_t served_kernel(const char *name, cktune_problem problem)
{
    struct client client = client_open(name, 0, NULL);
    cktune_choice choice = assert_served(&client, problem, NULL, CKTUNE_MATCH_NEAREST, NULL);
    struct instance instance = served_instance(&choice);
    client_close(&client);
    return kernel_identity(&instance);
}

struct best {
    cktune_problem problem;
    struct target target;
    double time_us;
};

static void keep_best(void *context, const struct instance *instance, const char *rejection)
{
    struct best *best = context;
    if (!rejection)
        best->time_us = fmin(best->time_us, model_time_us(instance, &best->problem, &best->target));
}

/* The cost model stands in for the GPU. One row more often adds a whole wave of the tuned size's
 * tiles, and then another size's kernel must serve. */
static void a_size_one_off_a_tuned_one_gets_a_stored_kernel_near_the_best(void **state)
{
    (void)state;
    static const int64_t tokens[] = {16, 64, 100, 256, 420, 1024, 1500, 4096};
    struct instance winners[COUNT_OF(tokens)];
    for (size_t i = 0; i < COUNT_OF(tokens); i++) {
        cktune_problem problem = gemm_of(tokens[i], 4096, 4096);
        winners[i] = candidate_of(&problem, ANY_NEEDS, 0);
        stock("off.db", &(struct stock){problem, winners[i]});
        stock("off.db", &(struct stock){problem, general_of(&problem), .general = true});
    }
    struct client client = client_open("off.db", 0, NULL);
    for (size_t i = 0; i < 2 * COUNT_OF(tokens); i++) {
        struct best best = {gemm_of(tokens[i / 2] + (i % 2 ? 1 : -1), 4096, 4096), default_target(),
                            INFINITY};
        for (size_t j = 0; j < COUNT_OF(tokens); j++)
            space_walk_launches(&winners[j], &best.problem, &best.target, keep_best, &best);
        double time_us =
            assert_served(&client, best.problem, NULL, CKTUNE_MATCH_NEAREST, NULL).time_us;
        if (time_us > 1.1 * best.time_us)
            fail_msg("m %lld takes %g us, not %g", (long long)best.problem.m, time_us,
                     best.time_us);
    }
    client_close(&client);
}

static void nearby_times_correct_the_model(void **state)
{
    (void)state;
    cktune_problem near = gemm_of(2047, 4096, 4096), far = gemm_of(2047, 65536, 4096);
    struct instance kernels[] = {candidate_of(&near, NEEDS_NO_WORKSPACE, 0),
                                 candidate_of(&near, NEEDS_NO_WORKSPACE, 5)};
    for (int fast = 0; fast < 2; fast++) {
        make_database("near.db", NULL, 0);
        for (int i = 0; i < 2; i++) {
            stock("near.db",
                  &(struct stock){near, kernels[i], .model = "card", .time_us = i == fast ? 50 : 90,
                                  .runner_up = i != fast});
            stock("near.db",
                  &(struct stock){far, kernels[i], .model = "card",
                                  .time_us = i == fast ? 900 : 500, .runner_up = i == fast});
        }
        assert_int_equal(served_kernel("near.db", gemm_of(2000, 4096, 4096)),
                         kernel_identity(&kernels[fast]));
        assert_int_equal(served_kernel("near.db", gemm_of(2000, 65536, 4096)),
                         kernel_identity(&kernels[!fast]));
    }
}

/* The GPU's own card has tuned only a far problem, where the other kernel won. */
static void the_nearest_problem_decides_whichever_card_measured_it(void **state)
{
    (void)state;
    cktune_problem near = gemm_of(2047, 4096, 4096), far = gemm_of(2047, 65536, 4096);
    struct instance kernels[] = {candidate_of(&near, NEEDS_NO_WORKSPACE, 0),
                                 candidate_of(&near, NEEDS_NO_WORKSPACE, 5)};
    for (int fast = 0; fast < 2; fast++) {
        make_database("cards.db", NULL, 0);
        stock("cards.db", &(struct stock){far, kernels[!fast], .model = "own", .time_us = 500});
        for (int i = 0; i < 2; i++)
            stock("cards.db",
                  &(struct stock){near, kernels[i], .model = "other",
                                  .time_us = i == fast ? 50 : 90, .runner_up = i != fast});
        struct client client = client_open("cards.db", 0, "own");
        cktune_choice choice =
            assert_served(&client, gemm_of(2000, 4096, 4096), NULL, CKTUNE_MATCH_NEAREST, NULL);
        struct instance served = served_instance(&choice);
        assert_int_equal(kernel_identity(&served), kernel_identity(&kernels[fast]));
        client_close(&client);
    }
}

static struct instance candidate_with_tile(const cktune_problem *problem, const char *tile)
{
    struct target target = default_target();
    struct candidates all;
    assert_ok(candidates_list(problem, &target, &(struct setting){"tile", tile}, 1, &all));
    struct instance best = all.items[0].instance;
    candidates_free(&all);
    return best;
}

/* 16 by 16 tiles of 256 by 256 fill the chip just once, and no neighbour has that tile. */
static void a_far_kernel_whose_tiles_fit_the_chip_is_found(void **state)
{
    (void)state;
    cktune_problem far = gemm_of(65535, 65536, 512);
    struct instance fitting = candidate_with_tile(&far, "256x256x64");
    stock("fit.db", &(struct stock){far, fitting});
    for (int64_t i = 1; i <= NEIGHBOURS; i++) {
        cktune_problem near = gemm_of(4097 + 16 * i, 4096, 4096);
        stock("fit.db", &(struct stock){near, candidate_with_tile(&near, i % 3   ? "64x64x64"
                                                                         : i % 2 ? "64x32x64"
                                                                                 : "32x64x64")});
    }
    assert_int_equal(served_kernel("fit.db", gemm_of(4095, 4096, 4096)), kernel_identity(&fitting));
}

/* Each card has one kernel, of which only the last one's tiles fit. The others are the neighbours.
 */
static void the_kernels_of_every_card_are_ranked(void **state)
{
    (void)state;
    for (int64_t i = 0; i < NEIGHBOURS; i++) {
        cktune_problem near = gemm_of(4113 + 16 * i, 4096, 4096);
        stock("many.db", &(struct stock){near, candidate_with_tile(&near, "64x64x64"),
                                         .model = (char[]){(char)('a' + i), '\0'}});
    }
    cktune_problem far = gemm_of(65535, 65536, 512);
    struct instance fitting = candidate_with_tile(&far, "256x256x64");
    stock("many.db", &(struct stock){far, fitting, .model = "z"});
    assert_int_equal(served_kernel("many.db", gemm_of(4095, 4096, 4096)),
                     kernel_identity(&fitting));
}

static void an_estimate_serves_only_if_it_is_far_faster_than_a_measured_kernel(void **state)
{
    (void)state;
    cktune_problem tuned = gemm_of(4090, 4096, 4096), unseen = gemm_of(4095, 4096, 4096);
    const struct instance best = candidate_of(&tuned, NEEDS_NO_WORKSPACE, 0);
    const struct instance close = candidate_of(&tuned, NEEDS_NO_WORKSPACE, 1);
    const struct instance slow = candidate_with_tile(&tuned, "32x64x64");
    const struct {
        const struct instance *measured, *estimated, *served;
    } cases[] = {{&close, &best, &close}, {&slow, &best, &best}, {&best, &slow, &best}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        make_database("margin.db", NULL, 0);
        stock("margin.db", &(struct stock){tuned, *cases[i].measured, .model = "card"});
        stock("margin.db", &(struct stock){tuned, *cases[i].estimated});
        assert_int_equal(served_kernel("margin.db", unseen), kernel_identity(cases[i].served));
    }
}

static void k_is_split_for_the_problem_at_hand(void **state)
{
    (void)state;
    cktune_problem tuned = gemm_of(63, 256, 16384);
    struct instance instance = candidate_of(&tuned, NEEDS_WORKSPACE, 0);
    stock("split.db", &(struct stock){tuned, instance});
    struct client client = client_open("split.db", 0, NULL);
    cktune_choice wide =
        assert_served(&client, gemm_of(63, 65536, 1024), NULL, CKTUNE_MATCH_NEAREST, NULL);
    struct instance served = served_instance(&wide);
    assert_in_range(instance_get(&served, ROLE_SPLIT), 1, instance_get(&instance, ROLE_SPLIT) - 1);
    client_close(&client);
}

static void an_instance_that_failed_serves_no_unseen_problem(void **state)
{
    (void)state;
    cktune_problem tuned = gemm_of(2047, 4096, 4096), unseen = gemm_of(2046, 4096, 4096);
    stock_small_database("failed.db");
    struct client client = client_open("failed.db", 0, NULL);
    cktune_choice choice = assert_served(&client, unseen, NULL, CKTUNE_MATCH_NEAREST, NULL);
    struct instance first = served_instance(&choice);
    client_close(&client);

    tuned.m = 2045;
    stock("failed.db", &(struct stock){tuned, first, .failure = "wrong"});
    client = client_open("failed.db", 0, NULL);
    choice = assert_served(&client, unseen, NULL, CKTUNE_MATCH_NEAREST, NULL);
    struct instance second = served_instance(&choice);
    assert_memory_not_equal(&first, &second, sizeof first);
    client_close(&client);
}

static int compare_problems(const void *a, const void *b)
{
    int64_t left = position_place(((const struct indexed_problem *)a)->position);
    int64_t right = position_place(((const struct indexed_problem *)b)->position);
    return (left > right) - (left < right);
}

static struct position random_position(struct random *random)
{
    struct position position;
    for (int axis = 0; axis < PLACE_AXES; axis++)
        position.axes[axis] = (uint16_t)random_below(random, axis == 3 ? 64 : 1 << PLACE_BITS);
    return position;
}

static double squared_octaves(struct position a, struct position b)
{
    double sum = 0;
    for (int axis = 0; axis < PLACE_AXES; axis++)
        sum += (axis == 2 ? 0.5 : 1) * pow((double)(a.axes[axis] - b.axes[axis]) / OCTAVE, 2);
    return sum;
}

static void no_problem_is_nearer_than_the_neighbours(void **state)
{
    (void)state;
    static struct indexed_problem problems[3000];
    struct random random = random_seeded(1, 0);
    for (size_t i = 0; i < COUNT_OF(problems); i++)
        problems[i].position = place_position(position_place(random_position(&random)));
    qsort(problems, COUNT_OF(problems), sizeof *problems, compare_problems);
    struct record_index index = {problems, .problem_count = COUNT_OF(problems)};
    assert_int_equal(index_make_tree(&index), CKTUNE_OK);
    for (int round = 0; round < 200; round++) {
        struct position position = random_position(&random);
        struct neighbourhood found;
        index_neighbours(&index, position, INFINITY, &found);
        assert_int_equal(found.count, NEIGHBOURS);
        double reach = squared_octaves(found.nearest[NEIGHBOURS - 1].indexed->position, position);
        size_t within = 0;
        for (size_t i = 0; i < COUNT_OF(problems); i++)
            within += squared_octaves(problems[i].position, position) <= reach;
        assert_int_equal(within, NEIGHBOURS);

        /* A limit leaves out the neighbours at that distance and beyond. */
        index_neighbours(&index, position, found.nearest[3].distance, &found);
        assert_int_equal(found.count, 3);
        assert_false(index_has_problem(&index, position));
    }
    for (size_t i = 0; i < COUNT_OF(problems); i++)
        assert_true(index_has_problem(&index, problems[i].position));
    index_free_tree(&index);
}

/* Databases store Morton codes. 48 + 16 is 2^6, and 368 + 16 lies halfway from 2^8 to 2^9. */
static void morton_codes_never_change(void **state)
{
    (void)state;
    cktune_problem problem = gemm_of(48, 368, 1008);
    struct position position = problem_position(&problem);
    assert_memory_equal(position.axes, ((uint16_t[]){6144, 8704, 10240, 0}), sizeof position.axes);
    assert_int_equal(position_place((struct position){{1, 2, 4, 0x4000}}), 0x0800000000000421);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_size_one_off_a_tuned_one_gets_a_stored_kernel_near_the_best),
        cmocka_unit_test(nearby_times_correct_the_model),
        cmocka_unit_test(the_nearest_problem_decides_whichever_card_measured_it),
        cmocka_unit_test(a_far_kernel_whose_tiles_fit_the_chip_is_found),
        cmocka_unit_test(the_kernels_of_every_card_are_ranked),
        cmocka_unit_test(an_estimate_serves_only_if_it_is_far_faster_than_a_measured_kernel),
        cmocka_unit_test(k_is_split_for_the_problem_at_hand),
        cmocka_unit_test(an_instance_that_failed_serves_no_unseen_problem),
        cmocka_unit_test(no_problem_is_nearer_than_the_neighbours),
        cmocka_unit_test(morton_codes_never_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
