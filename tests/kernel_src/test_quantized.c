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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packed_weights_and_mixed_operands_verify),
        cmocka_unit_test(a_fault_in_dequantizing_is_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
