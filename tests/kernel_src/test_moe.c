/* The expert layer's kernels in the emulator, and the faults that its checker must catch. */
#include "tests/support/emulate.h"
#include "tuner/checkers/checker.h"
#include "tuner/checkers/moe.h"

#define BF16 "op=moe dtype=bf16 "
#define FP8_BLOCKS BF16 "b_dtype=fp8 quantize=fp8 scale=block "
#define FEW_ROWS "family=moe_few_rows:op=moe:dtype=bf16:waves=1:down_waves=16x1"
#define SMALL "tokens=20 hidden=272 intermediate=48 experts=3 top_k=2"
#define ONE_STEP_EACH                                                                      \
    "family=moe tile=16x32x128 waves=1x2x1 stages=2 down_tile=16x64x128 down_waves=1x2x1 " \
    "down_stages=2 prefetch_mib=0 "

static void each_chip_takes_a_layer_with_many_options(void **state)
{
    (void)state;
    static const struct emulation cases[] = {
        {"gfx950", .key = BF16
                   "b_dtype=fp4 quantize=fp8 scale=mx scale_order=shuffled packing=shuffled "
                   "tokens=19 hidden=288 intermediate=96 experts=3 top_k=2"},
        {"gfx1100",
         .key =
             "op=moe dtype=fp16 epilogue=bias activation=gelu gate=interleaved weight_on_input=1 "
             "tokens=21 hidden=77 intermediate=45 experts=3 top_k=2 global_experts=5"},
        {"gfx942", .key = BF16
                   "b_dtype=fp4 scale=mx packing=packed_v1 epilogue=bias activation=swiglu "
                   "tokens=3 hidden=160 intermediate=96 experts=4 top_k=3"},
        {"sm_90", .settings = "family=moe_hopper rows=64",
         .key = FP8_BLOCKS "tokens=70 hidden=272 intermediate=64 experts=3 top_k=2"},
        {"sm_90", .settings = "family=moe_hopper rows=32",
         .key = BF16 "b_dtype=fp4 scale=mx packing=packed_v1 epilogue=bias activation=swiglu "
                     "gate=interleaved tokens=64 hidden=672 intermediate=32 experts=3 top_k=2"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_verifies(&cases[i]);
}

static void a_few_tokens_take_two_launches_with_any_option(void **state)
{
    (void)state;
    static const struct emulation cases[] = {
        /* Rows of more than one batch of loads, and a wave with no choice. */
        {"sm_90", .settings = "family=moe_few_rows waves=1 down_waves=4x1 stages=4",
         .key = BF16 "b_dtype=fp8 quantize=fp8 scale=row epilogue=bias tokens=2 hidden=1168 "
                     "intermediate=48 experts=12 top_k=3"},
        {"gfx950", .settings = "family=moe_few_rows down_waves=3x2",
         .key = FP8_BLOCKS "tokens=2 hidden=272 intermediate=144 experts=12 top_k=3"},
        /* The most choices that it takes, and no tokens. */
        {"gfx942", FEW_ROWS, .key = BF16 "tokens=16 hidden=8 intermediate=8 experts=20 top_k=16"},
        {"gfx942", FEW_ROWS, .key = BF16 "tokens=0 hidden=8 intermediate=8 experts=20 top_k=16"},
        {"gfx1100", .settings = "family=moe_few_rows",
         .key = "op=moe dtype=fp16 b_dtype=int4 scale=group32 zero_points=1 packing=packed_v1 "
                "epilogue=bias activation=gelu gate=interleaved weight_on_input=1 tokens=3 "
                "hidden=160 intermediate=96 experts=9 top_k=2 global_experts=14"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_verifies(&cases[i]);
}

/* One compute unit makes claims of several tiles. Two claims' rows fit in the ring, or only one's.
 */
static void a_shallow_product_keeps_its_rows(void **state)
{
    (void)state;
    static const char *const keys[] = {
        FP8_BLOCKS "tokens=110 hidden=784 intermediate=192 experts=4 top_k=2",
        FP8_BLOCKS "tokens=110 hidden=784 intermediate=320 experts=4 top_k=2",
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_verifies(&(struct emulation){"sm_90", .key = keys[i], .compute_units = 1,
                                            .settings = "family=moe_hopper rows=64 stages=4"});
}

/* The second run shows that some expert does take the short form. */
static void a_tall_tile_has_a_short_form(void **state)
{
    (void)state;
    struct emulation emulation = {
        "gfx950",
        "family=moe:op=moe:dtype=bf16:tile=64x32x64:waves=1x2x1:down_tile=64x32x64:"
        "down_waves=1x2x1:sort=1",
        .key = BF16 "tokens=70 hidden=72 intermediate=24 experts=7 top_k=2"};
    assert_verifies(&emulation);
    emulation.patch = (struct patch){"moe/kernel.h", "run_tile<short_shape>(job, tile, list)", ""};
    assert_int_equal(emulate(&emulation).kind, OUTCOME_WRONG);
}

static void the_reference_for_a_gpu_agrees(void **state)
{
    (void)state;
    assert_verifies(&(struct emulation){
        "sm_90", .settings = ONE_STEP_EACH "sort=1", .verifier_kernels = true,
        .key = FP8_BLOCKS "tokens=3 hidden=144 intermediate=16 experts=2 top_k=2"});
}

/* The sizes change, and the kernel is the same. */
static void any_count_of_tokens_and_experts_is_right(void **state)
{
    (void)state;
    static const char *const keys[] = {
        BF16 "tokens=0 hidden=8 intermediate=8 experts=2 top_k=2",
        BF16 "tokens=300 hidden=8 intermediate=8 experts=1 top_k=1",    /* two groups of tiles */
        BF16 "tokens=128 hidden=8 intermediate=8 experts=1024 top_k=2", /* the most with no sort */
        BF16 "tokens=30 hidden=8 intermediate=8 experts=9 top_k=9",
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_verifies(
            &(struct emulation){"sm_90", .settings = ONE_STEP_EACH "sort=0", .key = keys[i]});
}

static void each_planted_fault_is_caught(void **state)
{
    (void)state;
    static const struct {
        const char *fault;
        struct patch patch;
    } faults[] = {
        {"a dropped expert",
         {"moe/passes.h", "local_expert(routing, ids[i]) < 0",
          "local_expert(routing, ids[i]) < 0 || ids[i] == 2"}},
        {"a dropped tail of k",
         {"moe/loads.h", "length = line_bytes;", "length = line_bytes > 256 ? 256 : line_bytes;"}},
        {"exchanged gate and up",
         {"moe/layer.h", "half * product.columns + column",
          "(1 - half) * product.columns + column"}},
        {"a wrong scale",
         {"moe/layer.h", "(expert * down +", "((expert == 2 ? 0 : expert) * down +"}},
    };
    struct emulation emulation = {"sm_90", .settings = ONE_STEP_EACH "sort=1",
                                  .key = FP8_BLOCKS SMALL};
    assert_verifies(&emulation);
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        emulation.patch = faults[i].patch;
        if (emulate(&emulation).kind != OUTCOME_WRONG)
            fail_msg("%s is not caught", faults[i].fault);
    }
}

/* With fp4 activations the bound on reals is at its widest, and this is 32 values of 7168. */
static void a_short_tail_of_a_deep_sum_is_caught_in_fp4(void **state)
{
    (void)state;
    struct emulation emulation = {
        "gfx950", .settings = ONE_STEP_EACH "sort=0",
        .key = BF16
        "b_dtype=fp4 quantize=fp4 scale=mx tokens=2 hidden=7168 intermediate=32 experts=1 top_k=1",
        .patch = {"moe/loads.h", "length = line_bytes;",
                  "length = line_bytes > 16 ? line_bytes - 16 : line_bytes;"}};
    assert_int_equal(emulate(&emulation).kind, OUTCOME_WRONG);
}

/* Equal terms round alike, so with more of them a right kernel could exceed the bound. */
static void a_token_picks_the_busiest_expert_twice_at_most(void **state)
{
    (void)state;
    enum { TOKENS = 48, TOP_K = 10 };
    cktune_problem problem =
        problem_of(BF16 "tokens=48 hidden=8 intermediate=8 experts=512 top_k=10");
    struct random random = random_seeded(0, 0);
    int32_t ids[TOKENS][TOP_K];
    int most = 0;
    checker_of(&problem)->draw_indices(&problem, MOE_IDS, DATA_INTEGERS, &random, ids[0]);
    for (int token = 0; token < TOKENS; token++) {
        int count = 0;
        for (int j = 0; j < TOP_K; j++)
            count += ids[token][j] == 0;
        most = count > most ? count : most;
    }
    assert_int_equal(most, 2);
    problem_free(&problem);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_chip_takes_a_layer_with_many_options),
        cmocka_unit_test(a_few_tokens_take_two_launches_with_any_option),
        cmocka_unit_test(a_shallow_product_keeps_its_rows),
        cmocka_unit_test(a_tall_tile_has_a_short_form),
        cmocka_unit_test(the_reference_for_a_gpu_agrees),
        cmocka_unit_test(any_count_of_tokens_and_experts_is_right),
        cmocka_unit_test(each_planted_fault_is_caught),
        cmocka_unit_test(a_short_tail_of_a_deep_sum_is_caught_in_fp4),
        cmocka_unit_test(a_token_picks_the_busiest_expert_twice_at_most),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
