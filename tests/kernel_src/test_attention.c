/* Attention's kernels in the emulator, and the faults that its checker must catch. */
#include "tests/support/emulate.h"

#define SMALL "op=attention dtype=bf16 heads=4 kv_heads=2 head_size=32 "
#define PAGED SMALL "batch=4 queries=9 keys=400 mask=causal page=16"
#define ONE_PART "family=portable_attention tile=32x32 waves=2x1 split_k=1"

static void both_families_take_every_option_at_once(void **state)
{
    (void)state;
    static const struct emulation cases[] = {
        {"gfx950", .settings = "tile=64x64 matrix=32 loads=direct split_k=3"},
        {"sm_90", .settings = "family=hopper_attention tile=128x64 scheduler=interwave split_k=1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct emulation emulation = cases[i];
        emulation.key =
            "op=attention dtype=fp16 batch=4 heads=6 kv_heads=1 queries=40 keys=230 head_size=72 "
            "value_size=24 mask=causal window=150 page=16 varlen=1 sinks=1 softcap=1";
        assert_verifies(&emulation);
    }
}

/* K and V have the gaps that each leaves for the other, in pages of [head][token]. */
static void an_fp8_cache_may_have_any_strides_on_a_chip_with_no_fp8(void **state)
{
    (void)state;
    cktune_problem problem = problem_of(PAGED " kv_dtype=fp8");
    problem.attention.k = problem.attention.v = (cktune_strides){2 * 16 * 64, 16 * 64, 64};
    problem.attention.q = problem.attention.out = (cktune_strides){4 * 9 * 40, 9 * 40, 40};
    problem.attention.table_stride = 31;
    assert_verifies(&(struct emulation){"gfx90a", .settings = "waves=1x2", .problem = &problem});
}

static void the_reference_for_a_gpu_agrees(void **state)
{
    (void)state;
    assert_verifies(&(struct emulation){
        "sm_90", .verifier_kernels = true,
        .key = "op=attention dtype=bf16 batch=4 heads=2 kv_heads=1 queries=66 keys=90 head_size=24 "
               "value_size=72 mask=causal window=70 page=8 varlen=1 sinks=1 softcap=1"});
}

/* The checker's lengths differ, and include 0, so the parts are shared out unevenly. */
static void decoding_shares_out_its_parts_by_the_lengths(void **state)
{
    (void)state;
    static const struct emulation cases[] = {
        {"sm_90", .settings = "tile=16x32 waves=1x2 stages=2 split_k=3",
         .key = SMALL "batch=37 queries=1 keys=300 mask=causal page=16"},
        {"gfx950", .settings = "tile=16x64 waves=1x2 loads=direct stages=3 split_k=2",
         .key = "op=attention dtype=bf16 kv_dtype=fp8 heads=2 kv_heads=1 head_size=128 "
                "batch=5 queries=3 keys=500 mask=causal page=16 varlen=1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_verifies(&cases[i]);
}

/* Direct loads leave fp8 in pairs, so Q's and the output's columns are reordered to match. */
static void fp8_is_widened_after_it_is_read(void **state)
{
    (void)state;
#define FP8 "op=attention kv_dtype=fp8 heads=3 kv_heads=1 batch=2 keys=150 "
    static const struct emulation cases[] = {
        {"sm_90", .settings = "tile=16x32 waves=1x2 loads=direct stages=2 split_k=1",
         .key = FP8 "dtype=bf16 queries=1 head_size=128 page=16"},
        {"sm_80", .settings = "tile=64x32 waves=2x1 loads=direct stages=2 q_in=shared split_k=2",
         .key = FP8 "dtype=fp16 queries=25 head_size=192 value_size=64 mask=causal"},
        {"gfx950", .settings = "tile=64x32 waves=2x1 matrix=32 loads=direct stages=2 split_k=1",
         .key = FP8 "dtype=fp16 queries=25 head_size=64 value_size=192 mask=causal"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_verifies(&cases[i]);
}

static void each_planted_fault_is_caught(void **state)
{
    (void)state;
    static const struct {
        const char *fault;
        struct patch patch;
    } faults[] = {
        {"a dropped tile of keys",
         {"attention/portable.h", "if (first_key >= seen_by_any.end",
          "if (index == 7 || first_key >= seen_by_any.end"}},
        {"a mask that is one off",
         {"attention/items.h", "arguments.later + 1", "arguments.later + 2"}},
        {"a missed rescale", {"attention/portable.h", "output_rows::scale(output, factors);", ""}},
        {"a wrong page",
         {"attention/loader.h", "const uint32 index = held_key(step, pass)",
          "const uint32 index = held_key(step - (!IS_KEY && step == 3), pass)"}},
    };
    struct emulation emulation = {"sm_90", .settings = ONE_PART, .key = PAGED};
    assert_verifies(&emulation);
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        emulation.patch = faults[i].patch;
        if (emulate(&emulation).kind != OUTCOME_WRONG)
            fail_msg("%s is not caught", faults[i].fault);
    }
}

static void a_nan_behind_a_sequence_is_caught_if_it_gets_through(void **state)
{
    (void)state;
    struct verdict verdict = emulate(&(struct emulation){
        "sm_90", .settings = "family=hopper_attention tile=64x64 split_k=1", .key = PAGED,
        .patch = {"attention/producers.h", "!ends_in_zeros &&", "false &&"}});
    assert_int_equal(verdict.kind, OUTCOME_WRONG);
    assert_contains(verdict.message, "nan");
}

/* The output's lines are not swizzled, so only a longer loop tells the loop's conflicts from
 * theirs. */
static void the_loop_has_no_bank_conflict_on_gfx950(void **state)
{
    (void)state;
    static const char *const settings[] = {
        "tile=64x64 waves=2x1 matrix=32 loads=direct stages=2 split_k=1",
        "tile=32x64 waves=2x1 matrix=16 loads=direct stages=2 split_k=1"};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        struct emulator_counters counts[2];
        for (int longer = 0; longer < 2; longer++) {
            cktune_problem problem =
                cktune_attention_problem(CKTUNE_BF16, 1, 1, 64, 128 << longer, 128);
            assert_verifies(&(struct emulation){"gfx950", .settings = settings[i],
                                                .problem = &problem, .counters = &counts[longer]});
        }
        assert_true(counts[1].shared_reads > counts[0].shared_reads);
        assert_int_equal(counts[1].read_conflicts, counts[0].read_conflicts);
        assert_int_equal(counts[1].write_conflicts, counts[0].write_conflicts);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_families_take_every_option_at_once),
        cmocka_unit_test(an_fp8_cache_may_have_any_strides_on_a_chip_with_no_fp8),
        cmocka_unit_test(the_reference_for_a_gpu_agrees),
        cmocka_unit_test(decoding_shares_out_its_parts_by_the_lengths),
        cmocka_unit_test(fp8_is_widened_after_it_is_read),
        cmocka_unit_test(each_planted_fault_is_caught),
        cmocka_unit_test(a_nan_behind_a_sequence_is_caught_if_it_gets_through),
        cmocka_unit_test(the_loop_has_no_bank_conflict_on_gfx950),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
