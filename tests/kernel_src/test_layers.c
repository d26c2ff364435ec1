/* The kernels for particular layers: nchw in place, first layers and depthwise. */
#include "tests/support/emulate.h"

#include "src/operations/product/product.h"
#include "tuner/trial/shrink.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define KEY_BYTES 256

struct layer_case {
    const char *architecture, *direction, *layer, *settings;
};

static struct emulation emulation_of(const struct layer_case *row, char key[KEY_BYTES])
{
    (void)snprintf(key, KEY_BYTES, "op=conv_%s %s", row->direction, row->layer);
    return (struct emulation){row->architecture, NULL, row->settings, .key = key};
}

static void assert_all_verify(const struct layer_case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char key[KEY_BYTES];
        struct emulation emulation = emulation_of(&cases[i], key);
        assert_verifies(&emulation);
    }
}

#define WIDE "layout=nchw in_channels=72 out_channels=136"
#define ODD WIDE " dtype=fp16 batch=5 input=7x7 filter=1x1"
#define EVEN WIDE " dtype=bf16 batch=3 input=6x10 filter=1x1"
#define ALIGNED WIDE " dtype=fp16 batch=3 input=6x12 filter=1x1"
#define STRIDED WIDE " dtype=fp16 batch=2 input=9x11 filter=3x2 stride=2x1 pad=1"
#define GROUPED                                                                          \
    "layout=nchw dtype=fp32 batch=3 input=5x6 filter=3x3 pad=1 groups=2 in_channels=26 " \
    "out_channels=40"

static void a_pointwise_nchw_layer_takes_no_pass(void **state)
{
    (void)state;
    static const struct layer_case cases[] = {
        {"gfx942", "fwd", ODD " epilogue=bias+relu", "repack=none split_k=1 persistent=0"},
        {"gfx950", "bwd_data", EVEN, "repack=none split_k=1 persistent=0"},
        {"gfx1100", "bwd_weight", ODD, "repack=none split_k=1 persistent=0"},
        {"sm_90", "fwd", EVEN " epilogue=bias",
         "repack=none stores=planes swap=0 vector=4 split_k=1"},
        {"sm_90", "bwd_data", ODD, "repack=none stores=planes swap=1 split_k=1"},
        {"sm_90", "fwd", ALIGNED " epilogue=bias", "pad_planes=1 stores=tma swap=0 split_k=1"},
        {"sm_90", "bwd_data", ALIGNED, "pad_planes=1 stores=planes swap=1 split_k=1"},
        {"sm_90", "bwd_weight", ALIGNED, "pad_planes=1 split_k=1"},
        {"sm_90", "bwd_weight", ODD, "family=hopper repack=none split_k=1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char key[KEY_BYTES];
        cktune_problem problem;
        struct target target;
        struct emulation emulation = emulation_of(&cases[i], key);
        struct instance instance = emulated_instance(&emulation, &problem);
        assert_ok(target_make(emulation.architecture, 0, NULL, &target));
        assert_int_equal(launch_needs(&instance, &problem, &target).workspace_bytes, 0);
        assert_verifies(&emulation);
    }
}

static void a_filter_with_taps_reads_nchw_images_in_place(void **state)
{
    (void)state;
    static const struct layer_case cases[] = {
        {"gfx90a", "fwd", GROUPED, "repack=b"},
        {"gfx1201", "bwd_data", STRIDED, "repack=b"},
        {"gfx942", "bwd_weight", GROUPED, "repack=none max_tensor_bytes=10K"},
        {"sm_90", "bwd_data", STRIDED, "family=hopper repack=b"},
        {"sm_90", "bwd_weight", STRIDED, "family=hopper repack=b"},
    };
    assert_all_verify(cases, COUNT_OF(cases));
}

#define NHWC \
    "layout=nhwc dtype=fp16 batch=2 in_channels=72 out_channels=64 input=9x11 filter=3x3 pad=1"

static void warps_store_pixels_that_are_not_neighbours(void **state)
{
    (void)state;
    static const struct layer_case cases[] = {
        {"sm_90", "bwd_data", NHWC " stride=2", "stores=warp swap=0 reuse=1"},
        {"sm_90", "fwd", NHWC " epilogue=bias", "stores=warp swap=1 reuse=3"},
    };
    assert_all_verify(cases, COUNT_OF(cases));
}

/* The output has fp32, so that these kernels also serve the test of infinities. */
#define STEM                                                                                 \
    " out_dtype=fp32 batch=2 in_channels=3 out_channels=24 input=13x18 filter=7x5 stride=2 " \
    "pad=3x1"
#define PATCHES \
    " out_dtype=fp32 batch=2 in_channels=3 out_channels=40 input=13x16 filter=4x4 stride=4"
#define DEPTHWISE " out_dtype=fp32 batch=3 groups=6 in_channels=6 out_channels=6"
#define ROWS "family=depthwise_rows"
#define STRIP ROWS " pipeline=strip"
#define MATRIX "family=depthwise_matrix"

static const struct layer_case special[] = {
    {"gfx942", "fwd", "layout=nchw dtype=bf16" STEM, "fold=phases"},
    {"gfx1100", "bwd_data", "layout=nhwc dtype=fp32" STEM, "fold=phases"},
    {"gfx950", "bwd_weight", "layout=nchw dtype=bf16" STEM, "fold=phases repack=b"},
    {"sm_90", "fwd", "layout=nhwc dtype=bf16" STEM, "family=hopper fold=phases"},
    {"sm_90", "bwd_data", "layout=nhwc dtype=bf16" STEM, "fold=phases reuse=3"},
    {"gfx1201", "bwd_data", "layout=nchw dtype=bf16" PATCHES, "fold=phases"},
    {"gfx90a", "fwd", "layout=nchw dtype=bf16 input=9x12 filter=5x5 pad=2" DEPTHWISE,
     ROWS " vector=4"},
    {"gfx1201", "bwd_data", "layout=nchw dtype=fp32 input=9x16 filter=3x4 stride=2 pad=1" DEPTHWISE,
     ROWS},
    {"sm_90", "fwd", "layout=nhwc dtype=bf16 input=9x14 filter=13x11 pad=5 dilation=1x2" DEPTHWISE,
     ROWS " tile=2x4x2"},
    {"gfx950", "bwd_weight", "layout=nhwc dtype=bf16 input=15x14 filter=11x9 pad=1" DEPTHWISE,
     ROWS " tile=2x3x2"},
    {"gfx942", "bwd_data", "layout=nhwc dtype=bf16 input=19x17 filter=5x5 stride=2 pad=1" DEPTHWISE,
     ROWS " tile=2x4x2 lanes=8 block=4x4"},
    {"sm_80", "bwd_weight", "layout=nhwc dtype=bf16 input=15x24 filter=7x7 pad=1" DEPTHWISE,
     ROWS " tile=2x7x2 lanes=16 block=4x2"},
    {"gfx1100", "fwd", "layout=nhwc dtype=bf16 input=23x10 filter=3x3 pad=1" DEPTHWISE,
     STRIP " tile=2x4x2 strip_rows=7"},
    {"sm_90", "bwd_data", "layout=nchw dtype=bf16 input=22x16 filter=5x3 stride=2 pad=1" DEPTHWISE,
     STRIP " strip_rows=9"},
    {"gfx942", "fwd", "layout=nchw dtype=bf16 input=14x14 filter=13x13 pad=6" DEPTHWISE, MATRIX},
    {"sm_90", "bwd_data", "layout=nhwc dtype=bf16 input=12x70 filter=9x31 pad=3x11" DEPTHWISE,
     MATRIX},
    {"gfx90a", "bwd_weight", "layout=nchw dtype=bf16 input=37x40 filter=31x19 pad=5x2" DEPTHWISE,
     MATRIX},
    {"gfx1100", "bwd_weight", "layout=nhwc dtype=bf16 input=14x13 filter=9x9 pad=1" DEPTHWISE,
     MATRIX},
};

static void first_layers_and_depthwise_layers_match_the_reference(void **state)
{
    (void)state;
    assert_all_verify(special, COUNT_OF(special));
}

/* Operands whose elements are all `usual`, but for three of the image's, which are `planted`. */
struct filling {
    float usual, planted;
};

static void *filled(struct device *device, const struct tensor *tensor, struct filling filling)
{
    size_t count = (size_t)tensor->size[0] * (size_t)tensor->stride[0],
           bytes = (size_t)stored_bytes(tensor->type);
    char *values = malloc(count * bytes);
    void *on_device;
    assert_non_null(values);
    for (size_t i = 0; i < count; i++) {
        float value =
            i == 0 || i == count * 3 / 7 || i == count - 1 ? filling.planted : filling.usual;
        memcpy(values + i * bytes, (char *)&value + sizeof value - bytes, bytes); /* fp32 or bf16 */
    }
    assert_ok(device->calls->allocate(device, count * bytes, &on_device));
    assert_ok(device->calls->upload(device, on_device, values, count * bytes));
    free(values);
    return on_device;
}

struct output {
    float *values; /* for the caller to free */
    size_t count;
};

static struct output run_on(const struct emulation *emulation, struct filling filling)
{
    cktune_problem problem;
    struct target target;
    struct device *device;
    struct loaded_kernel kernel;
    struct compiled compiled;
    struct tensor tensors[MOST_TENSORS];
    char source[SOURCE_BYTES];
    struct instance instance = emulated_instance(emulation, &problem);
    assert_ok(target_make(emulation->architecture, 0, NULL, &target));
    target = small_target(target.architecture);
    instance_source(&instance, target.architecture, source);
    assert_ok(
        compile_patched(test_compile_pool(),
                        (struct compile_request){target.architecture, COMPILE_FOR_EMULATOR, source},
                        emulation->patch, &compiled));
    assert_ok(emulator_open(&target, &(struct emulator_options){0}, &device));
    assert_ok(kernel_load(device, &instance, compiled.code, compiled.bytes, &kernel));

    bool weight = problem.operation == CKTUNE_CONV_BWD_WEIGHT;
    struct filling ones = {1, 1};
    problem_tensors(&problem, 0, tensors);
    cktune_buffers buffers = {
        sizeof buffers, .alpha = 1,
        .pointers = {.a = filled(device, &tensors[TENSOR_A], weight ? ones : filling),
                     .b = filled(device, &tensors[TENSOR_B], weight ? filling : ones),
                     .d = filled(device, &tensors[TENSOR_D], ones)},
        .workspace_bytes = launch_needs(&instance, &problem, &target).workspace_bytes};
    assert_ok(
        device->calls->allocate(device, (size_t)buffers.workspace_bytes + 1, &buffers.workspace));
    assert_ok(launch(&kernel, &instance, &problem, &buffers, NULL));

    struct output output = {.count = (size_t)tensor_elements(&tensors[TENSOR_D])};
    output.values = malloc(output.count * sizeof *output.values);
    assert_non_null(output.values);
    assert_ok(device->calls->download(device, output.values, buffers.pointers.d,
                                      output.count * sizeof *output.values));
    kernel_unload(&kernel);
    device->calls->close(device);
    compiled_free(&compiled);
    return output;
}

/* Among zeros, an element has a part in just those outputs that a 1 in its place makes positive.
 * Returns how many outputs an infinity there leaves wrong. */
static int wrong_with_infinities(const struct emulation *emulation)
{
    struct output reached = run_on(emulation, (struct filling){0, 1});
    struct output finite = run_on(emulation, (struct filling){1, 1});
    struct output infinite = run_on(emulation, (struct filling){1, INFINITY});
    int wrong = 0, reaches = 0;
    for (size_t i = 0; i < reached.count; i++) {
        reaches += reached.values[i] > 0;
        wrong += infinite.values[i] != (reached.values[i] > 0 ? INFINITY : finite.values[i]);
    }
    assert_in_range(reaches, 1, reached.count - 1);
    free(reached.values);
    free(finite.values);
    free(infinite.values);
    return wrong;
}

static void an_infinity_reaches_only_the_outputs_that_it_has_a_part_in(void **state)
{
    (void)state;
    char key[KEY_BYTES];
    for (size_t i = 0; i < COUNT_OF(special); i++) {
        struct emulation emulation = emulation_of(&special[i], key);
        cktune_problem problem;
        struct instance instance = emulated_instance(&emulation, &problem);
        assert_false(instance_spreads_non_finite(&instance, &problem));
        if (wrong_with_infinities(&emulation) != 0)
            fail_msg("%s, %s: an infinity spreads", key, special[i].settings);
    }
    struct emulation unrepaired = emulation_of(&special[0], key);
    unrepaired.patch = (struct patch){"product/parameters.h", "value != value", "false"};
    assert_int_not_equal(wrong_with_infinities(&unrepaired), 0);
}

/* Each output is a sum of `terms` tenths. No term goes through more than `additions` additions. */
struct long_sum {
    struct layer_case layer;
    int terms, additions;
};

/* Over the bound of half a rounding for each addition. */
static double error_of(const struct long_sum *sum)
{
    char key[KEY_BYTES];
    struct emulation emulation = emulation_of(&sum->layer, key);
    struct output output = run_on(&emulation, (struct filling){0.1f, 0.1f});
    double error = fabs(output.values[0] / (sum->terms * (double)0.1f) - 1);
    free(output.values);
    return error / (sum->additions / 2.0 * 0x1p-24);
}

#define MANY_PIXELS "dtype=fp32 batch=2 in_channels=4 out_channels=4 input=64x64 filter=1x1"
#define MANY_INPUTS "dtype=fp32 batch=1 in_channels=1024 out_channels=4 input=2x4 filter=2x4"
#define MANY_OUTPUTS "dtype=fp32 batch=1 in_channels=4 out_channels=8192 input=2x2 filter=1x1"
#define ONE_CHANNEL "dtype=fp32 batch=1 in_channels=1 out_channels=1"
#define UNSPLIT "family=portable split_k=1 persistent=0"

static void long_fp32_sums_are_added_in_two_levels(void **state)
{
    (void)state;
    static const struct long_sum sums[] = {
        {{"gfx1201", "bwd_weight", "layout=nchw " MANY_PIXELS, UNSPLIT}, 8192, 128 + 64},
        {{"sm_90", "fwd", "layout=nchw " MANY_INPUTS, UNSPLIT " repack=b totals=shared"},
         8192,
         256 + 32},
        {{"gfx942", "fwd", "layout=nhwc " MANY_INPUTS}, 8192, 256 + 32},
        {{"sm_80", "bwd_data", "layout=nchw " MANY_OUTPUTS,
          UNSPLIT " repack=none pipeline=v2 stages=3"},
         8192,
         384 + 32},
        {{"sm_90", "fwd", "layout=nchw input=48x48 filter=48x48 " ONE_CHANNEL, ROWS},
         48 * 48,
         48 + 48},
        {{"sm_90", "bwd_weight", "layout=nchw input=512x512 filter=1x1 " ONE_CHANNEL,
          ROWS " tile=8x8x1 split_k=1"},
         512 * 512,
         64 + 32 + 12},
        {{"sm_90", "bwd_weight", "layout=nhwc input=512x512 filter=1x1 " ONE_CHANNEL,
          "family=depthwise tile=4x4x1 split_k=1"},
         512 * 512,
         16 + 128 + 128},
    };
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        if (!(error_of(&sums[i]) < 1))
            fail_msg("conv_%s %s is summed too coarsely", sums[i].layer.direction,
                     sums[i].layer.layer);

    struct long_sum one_level = sums[2];
    one_level.layer.settings = UNSPLIT " promote=0";
    assert_true(error_of(&one_level) > 1);
}

static void a_kernel_with_no_totals_refuses_a_longer_sum(void **state)
{
    (void)state;
    cktune_problem problem;
    struct target target;
    struct emulation emulation = {"sm_90", NULL, "totals=none",
                                  .key = "op=conv_fwd dtype=fp32 layout=nchw batch=2 "
                                         "in_channels=256 out_channels=64 input=8x8 filter=1x1"};
    struct instance instance = emulated_instance(&emulation, &problem);
    assert_ok(target_make(emulation.architecture, 0, NULL, &target));
    assert_null(instance_rejection(&instance, &problem, &target));
    problem = problem_of("op=conv_fwd dtype=fp32 layout=nchw batch=2 in_channels=512 "
                         "out_channels=64 input=8x8 filter=1x1");
    assert_string_equal(instance_rejection(&instance, &problem, &target),
                        "the sum is too long for one accumulator");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pointwise_nchw_layer_takes_no_pass),
        cmocka_unit_test(a_filter_with_taps_reads_nchw_images_in_place),
        cmocka_unit_test(warps_store_pixels_that_are_not_neighbours),
        cmocka_unit_test(first_layers_and_depthwise_layers_match_the_reference),
        cmocka_unit_test(an_infinity_reaches_only_the_outputs_that_it_has_a_part_in),
        cmocka_unit_test(long_fp32_sums_are_added_in_two_levels),
        cmocka_unit_test(a_kernel_with_no_totals_refuses_a_longer_sum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
