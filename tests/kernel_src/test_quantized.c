/* Packed weights, mixed types and orders of scales: one case of each. test_quantized_long.c has the
 * rest. */
#include "tests/kernel_src/quantized_cases.h"

#define INT4 "op=gemm" PACKED("bf16", "int4", "group32") "zero_points=1 m=5 n=40 k=288"

static void packed_weights_and_mixed_operands_verify(void **state)
{
    (void)state;
    static const struct quantized_case cases[] = {
        {"gfx942", INT4, NULL},
        {"gfx950", "op=gemm" PACKED("bf16", "fp4", "mx") "epilogue=bias m=3 n=50 k=1120",
         "k_waves=2 loads=direct split_k=1"},
        {"gfx942", "op=gemm" PACKED("bf16", "fp8", "block") "m=3 n=40 k=712",
         "loads=fragments tile=4x32x128 k_waves=2 stages=2 split_k=1"},
        {"sm_90", "op=gemm" PACKED("fp16", "fp8", "block") "m=20 n=152 k=520",
         "family=weight_only_hopper instruction=wgmma split_k=2 reduction=cluster"},
        {"gfx950",
         "op=gemm dtype=fp8 b_dtype=fp4 out_dtype=bf16 scale=mx scale_order=shuffled m=40 n=48 "
         "k=288",
         NULL},
        {"sm_90",
         "op=gemm dtype=bf8 b_dtype=fp8 out_dtype=bf16 scale=block scale_order=k_outer m=20 n=136 "
         "k=400",
         "family=hopper split_k=1"},
    };
    assert_cases_verify(cases, COUNT_OF(cases));
}

static void a_fault_in_dequantizing_is_caught(void **state)
{
    (void)state;
    static const struct patch patches[] = {
        {"tile/packed.h", "slice * FORMAT::BLOCK_GROUPS / tile::SLICES", "0"},
        {"tile/dequantize.h", "ZEROS ? group.zero_point :", "false ? 0 :"},
    };
    for (size_t i = 0; i < COUNT_OF(patches); i++)
        assert_int_equal(
            emulate(&(struct emulation){"gfx942", .key = INT4, .patch = patches[i]}).kind,
            OUTCOME_WRONG);
}

#define SIGNATURE ":op=gemm:dtype=bf16:layout=rcr:packing=packed_v1:b_dtype=int4:tile=8x64x128:"
#define PORTABLE "family=weight_only" SIGNATURE "k_waves=1:n_waves=4"
#define HOPPER "family=weight_only_hopper" SIGNATURE "consumers=1:persistent=0"

/* A lookup asks this of stored kernels, which a free search may have chosen. */
static void another_order_of_k_is_not_batch_invariant(void **state)
{
    (void)state;
    static const struct {
        const char *instance;
        bool invariant;
    } cases[] = {{PORTABLE, true},
                 {PORTABLE ":loads=fragments", false},
                 {HOPPER, true},
                 {HOPPER ":k_consumers=2", false}};
    struct target target;
    assert_ok(target_make("sm_90", 0, NULL, &target));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct instance instance;
        assert_ok(instance_parse(cases[i].instance, &instance));
        assert_int_equal(instance_is_batch_invariant(&instance, target.architecture),
                         cases[i].invariant);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packed_weights_and_mixed_operands_verify),
        cmocka_unit_test(a_fault_in_dequantizing_is_caught),
        cmocka_unit_test(another_order_of_k_is_not_batch_invariant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
