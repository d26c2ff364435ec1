/* Each kind of packed weight, pair of types and order of scales, on each kind of chip. */
#include "tests/kernel_src/quantized_cases.h"

#define ENDS "op=grouped_gemm groups=4"
#define HOPPER "family=weight_only_hopper "

static void every_kind_of_packed_weight_verifies(void **state)
{
    (void)state;
    static const struct quantized_case cases[] = {
        {"gfx90a", "op=gemm" PACKED("fp16", "int4", "group64") "m=7 n=70 k=704",
         "k_waves=2 stages=2 split_k=1"},
        {"gfx942", "op=gemm" PACKED("bf16", "int8", "group128") "layout=rcc m=40 n=33 k=640",
         "stages=2 split_k=2"},
        {"gfx950", "op=gemm" PACKED("fp16", "fp4", "mx") "epilogue=bias+silu m=130 n=72 k=416",
         "loads=direct split_k=1"},
        {"gfx950", ENDS PACKED("bf16", "int4", "row") "zero_points=1 epilogue=bias m=50 n=40 k=264",
         "loads=staged split_k=1"},
        {"gfx1100", "op=gemm" PACKED("bf16", "fp8", "block") "out_dtype=fp32 m=3 n=150 k=392",
         "split_k=2 reduction=last_block"},
        {"gfx1201",
         "op=batched_gemm batch=2" PACKED("fp16", "int8",
                                          "group32") "zero_points=1 m=17 n=20 k=160",
         "split_k=1"},
        {"gfx1201",
         "op=grouped_gemm" PACKED("bf16", "bf8", "tensor") "m=3|0|19|2 n=17|5|70|9 k=131|4|7|0",
         NULL},
        {"sm_80", "op=gemm" PACKED("bf16", "fp8", "mx") "m=1 n=96 k=2080 lda=2088",
         "k_waves=4 split_k=1"},
        {"sm_90",
         "op=gemm" PACKED("bf16", "int4", "group128") "epilogue=bias+gelu m=150 n=264 k=384",
         HOPPER "tile=80x256x128 consumers=2 stores=tma split_k=1"},
        {"sm_90", "op=gemm" PACKED("fp16", "fp8", "row") "m=12 n=200 k=1160",
         HOPPER "instruction=mma tile=16x192x256 consumers=3 split_k=3 reduction=pass"},
        {"sm_90", ENDS PACKED("bf16", "fp4", "mx") "epilogue=bias m=60 n=72 k=288",
         HOPPER "split_k=1"},
        {"sm_90",
         "op=grouped_gemm" PACKED("bf16", "int4", "group32") "m=3|0|19 n=24|8|72 k=160|32|256",
         HOPPER "split_k=1"},
        {"sm_90",
         "op=batched_gemm batch=2 stride_b=0" PACKED("bf16", "int8",
                                                     "none") "layout=rcc m=24 n=70 k=256",
         HOPPER "split_k=1"},
    };
    assert_cases_verify(cases, COUNT_OF(cases));
}

#define FRAGMENTS "family=weight_only loads=fragments "

/* Most have a last step that is not whole, and more waves than the last round has steps. */
static void waves_that_take_turns_along_k_verify(void **state)
{
    (void)state;
    static const struct quantized_case cases[] = {
        {"sm_90", "op=gemm" PACKED("bf16", "fp4", "mx") "epilogue=bias m=5 n=104 k=1184",
         FRAGMENTS "tile=8x48x128 k_waves=4 stages=2 split_k=1"},
        {"sm_80", ENDS PACKED("fp16", "int8", "row") "zero_points=1 m=50 n=40 k=648",
         FRAGMENTS "tile=24x64x128 k_waves=2 n_waves=2 stages=1 split_k=2 reduction=last_block"},
        {"gfx950",
         "op=gemm" PACKED("bf16", "int4", "group32") "zero_points=1 layout=rcc m=12 n=40 k=608",
         FRAGMENTS "tile=16x32x128 k_waves=3 stages=2 split_k=1"},
        {"gfx1100", "op=gemm" PACKED("fp16", "int4", "group64") "m=7 n=20 k=576",
         FRAGMENTS "tile=8x16x128 k_waves=4 stages=1 split_k=2"},
        {"sm_90", "op=gemm" PACKED("bf16", "fp8", "block") "m=32 n=104 k=2184",
         HOPPER "tile=32x64x256 instruction=wgmma k_consumers=3 stages=6 split_k=1"},
        {"sm_90", "op=gemm" PACKED("bf16", "int4", "group64") "zero_points=1 m=7 n=136 k=1216",
         HOPPER "tile=8x128x128 instruction=mma consumers=2 k_consumers=2 stages=4 split_k=2"},
    };
    assert_cases_verify(cases, COUNT_OF(cases));
}

#define MIXED(a, b) "op=gemm dtype=" a " b_dtype=" b " out_dtype=bf16 "

static void operands_of_two_types_verify(void **state)
{
    (void)state;
    static const struct quantized_case cases[] = {
        {"gfx942", MIXED("fp8", "bf8") "layout=crr m=40 n=48 k=96", "matrix=32 split_k=1"},
        {"gfx942", MIXED("bf8", "fp8") "scale=block m=9 n=48 k=256", "family=few_rows"},
        {"gfx950", MIXED("bf8", "fp8") "scale=tensor m=40 n=48 k=200", NULL},
        {"gfx1201", MIXED("fp8", "bf8") "m=40 n=48 k=96", NULL},
        {"gfx1201", MIXED("bf8", "fp8") "m=40 n=48 k=96", NULL},
        {"sm_89", MIXED("fp8", "bf8") "m=40 n=48 k=96", NULL},
        {"sm_90", MIXED("fp8", "bf8") "m=8 n=128 k=256", "family=hopper swap=1 split_k=1"},
        {"gfx950", MIXED("fp8", "fp4") "scale=mx packing=shuffled m=70 n=80 k=544",
         "loads=direct split_k=1"},
        {"gfx950", MIXED("bf8", "fp4") "scale=mx m=70 n=80 k=544",
         "matrix=32 loads=staged split_k=2"},
        {"gfx950",
         "op=grouped_gemm dtype=fp8 b_dtype=fp4 out_dtype=bf16 scale=mx m=3|20 n=40|16 k=160|64",
         NULL},
    };
    assert_cases_verify(cases, COUNT_OF(cases));
}

#define FP8 " dtype=fp8 out_dtype=bf16 "
#define FP4 " dtype=fp4 out_dtype=bf16 "

static void scales_in_any_order_verify(void **state)
{
    (void)state;
    static const struct quantized_case cases[] = {
        {"gfx942", "op=gemm" FP8 "scale_a=fp32:1x128 scale_b=fp32:128x128:k_outer m=20 n=300 k=384",
         NULL},
        {"gfx942", ENDS FP8 "scale=block scale_order=k_outer m=50 n=140 k=384", NULL},
        {"gfx950", "op=batched_gemm batch=2" FP4 "scale=mx scale_order=k_outer m=20 n=40 k=320",
         NULL},
        {"gfx950", ENDS FP4 "scale=mx scale_order=shuffled m=70 n=40 k=320", NULL},
        {"gfx950", "op=gemm" FP4 "scale_a=e8m0:1x32 scale_b=e8m0:1x32:shuffled m=9 n=40 k=512",
         "family=few_rows"},
        {"gfx950", "op=gemm" FP4 "scale=mx scale_order=shuffled packing=shuffled m=270 n=272 k=768",
         "pipeline=v6 tile=256x256x128 split_k=1"},
        {"gfx942", "op=gemm" FP8 "scale=row_tensor layout=rcc m=40 n=48 k=96", NULL},
        {"gfx1100", ENDS " dtype=int8 out_dtype=bf16 scale=tensor_row m=40 n=48 k=96", NULL},
        {"sm_90", "op=gemm" FP8 "scale=row_tensor m=72 n=128 k=128",
         "family=hopper swap=0 stores=tma split_k=1"},
    };
    assert_cases_verify(cases, COUNT_OF(cases));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_packed_weight_verifies),
        cmocka_unit_test(waves_that_take_turns_along_k_verify),
        cmocka_unit_test(operands_of_two_types_verify),
        cmocka_unit_test(scales_in_any_order_verify),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
