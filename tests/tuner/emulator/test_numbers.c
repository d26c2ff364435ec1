/* Number formats, as each chip's matrix instruction reads them. */
#include "tests/support/rig.h"

#include <math.h>
#include <stdio.h>

#define CODES 256

/* The published facts of a small format. Codes above the largest finite one are infinity or NaN. */
struct format {
    const char *type;
    int bits, fraction_bits;
    double least, largest;
    int largest_code, infinite_code, one;
    bool negative_zero_is_nan;
};

static const struct format fp8 = {"TYPE_FP8", 8, 3, 0x1p-9, 448, 0x7e, -1, 0x38};
static const struct format bf8 = {"TYPE_BF8", 8, 2, 0x1p-16, 57344, 0x7b, 0x7c, 0x3c};
static const struct format fp8_fnuz = {"TYPE_FP8_FNUZ", 8, 3, 0x1p-10, 240, 0x7f, -1, 0x40, true};
static const struct format bf8_fnuz = {"TYPE_BF8_FNUZ", 8, 2, 0x1p-17, 57344, 0x7f, -1, 0x40, true};
static const struct format fp4 = {"TYPE_FP4", 4, 1, 0.5, 6, 7, -1, 2};

/* Counts up from zero, with a step that doubles in each binade after the first normal one. */
static double value_of(const struct format *format, int code)
{
    int sign = 1 << (format->bits - 1), magnitude = code & (sign - 1);
    double value = 0, step = format->least;
    for (int i = 0; i < magnitude; i++) {
        if (i >= 2 << format->fraction_bits && i % (1 << format->fraction_bits) == 0)
            step *= 2;
        value += step;
    }
    if (magnitude > format->largest_code)
        value = magnitude == format->infinite_code ? INFINITY : NAN;
    if (code == sign && format->negative_zero_is_nan)
        value = NAN;
    return code & sign ? -value : value;
}

static void multiply(const char *chip, const char *type, int one, const uint32_t *codes,
                     float *values, size_t count)
{
    struct rig rig;
    char define[64];
    (void)snprintf(define, sizeof define, "#define TYPE %s", type);
    rig_open(&rig, chip, "numbers.h", define);
    rig.arguments.value[0] = one;
    rig_put(&rig, codes, count * sizeof *codes);
    struct grid grid = {(int64_t)count, rig.device->target.architecture->wave_lanes};
    assert_ok(rig_launch(&rig, "multiplies", grid));
    rig_get(&rig, values, count * sizeof *values);
    rig_close(&rig);
}

static void every_code_has_its_value_in_the_chips_dialect(void **state)
{
    (void)state;
    static const struct {
        const char *chip;
        const struct format *format;
    } cases[] = {{"gfx942", &fp8_fnuz}, {"gfx942", &bf8_fnuz}, {"gfx950", &fp8},
                 {"gfx950", &bf8},      {"gfx950", &fp4},      {"gfx1201", &fp8},
                 {"gfx1201", &bf8},     {"sm_89", &fp8},       {"sm_90", &bf8}};
    uint32_t codes[CODES];
    float values[CODES];
    for (uint32_t code = 0; code < CODES; code++)
        codes[code] = code;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct format *format = cases[i].format;
        multiply(cases[i].chip, format->type, format->one, codes, values,
                 (size_t)1 << format->bits);
        assert_true(values[format->largest_code] == format->largest);
        for (int code = 0; code < 1 << format->bits; code++) {
            double expected = value_of(format, code);
            if (isnan(expected) ? !isnan(values[code]) : values[code] != expected)
                fail_msg("%s %#x on %s is %g, not %g", format->type, code, cases[i].chip,
                         values[code], expected);
        }
    }
}

static void only_gfx90a_flushes_16_bit_subnormals(void **state)
{
    (void)state;
    static const uint32_t fp16[] = {0x0001, 0x83ff, 0x0400, 0x7bff, 0xfc00};
    static const uint32_t bf16[] = {0x0001, 0x807f, 0x0080, 0x7f7f, 0xff80};
    static const struct {
        const char *chip, *type;
        const uint32_t *codes;
        int one;
        float values[COUNT_OF(fp16)];
    } cases[] = {
        {"gfx90a", "TYPE_FP16", fp16, 0x3c00, {0, 0, 0x1p-14F, 65504, -INFINITY}},
        {"gfx950", "TYPE_FP16", fp16, 0x3c00, {0x1p-24F, -0x3ffp-24F, 0x1p-14F, 65504, -INFINITY}},
        {"gfx90a", "TYPE_BF16", bf16, 0x3f80, {0, 0, 0x1p-126F, 0xffp120F, -INFINITY}},
        {"gfx1100",
         "TYPE_BF16",
         bf16,
         0x3f80,
         {0x1p-133F, -0x7fp-133F, 0x1p-126F, 0xffp120F, -INFINITY}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        float values[COUNT_OF(fp16)];
        multiply(cases[i].chip, cases[i].type, cases[i].one, cases[i].codes, values,
                 COUNT_OF(fp16));
        for (size_t j = 0; j < COUNT_OF(fp16); j++)
            assert_true(values[j] == cases[i].values[j]);
    }
}

static void outputs_round_to_nearest_even(void **state)
{
    (void)state;
    static const char *const chips[] = {"gfx950", "sm_80"};
    static const float values[] = {1 + 0x1p-11F, 1 + 0x3p-11F, 1 + 0x1p-8F, -1 - 0x3p-8F, 65520};
    static const uint32_t expected[] = {0x3f803c00, 0x3f803c02, 0x3f803c04, 0xbf82bc0c, 0x47807c00};
    for (size_t i = 0; i < COUNT_OF(chips); i++) {
        struct rig rig;
        uint32_t pairs[COUNT_OF(values)];
        rig_open(&rig, chips[i], "numbers.h", "#define TYPE TYPE_FP16");
        rig_put(&rig, values, sizeof values);
        assert_ok(rig_launch(&rig, "rounds", (struct grid){0}));
        rig_get(&rig, pairs, sizeof pairs);
        assert_memory_equal(pairs, expected, sizeof pairs);
        rig_close(&rig);
    }
}

static void sm_80_has_no_fp8(void **state)
{
    (void)state;
    struct rig rig;
    rig_open(&rig, "sm_80", "numbers.h", "#define TYPE TYPE_FP8");
    assert_int_equal(rig_launch(&rig, "multiplies", (struct grid){1, 32}), CKTUNE_ERROR_DEVICE);
    assert_contains(cktune_message(), "sm_80 does not have fp8 instructions");
    rig_close(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_code_has_its_value_in_the_chips_dialect),
        cmocka_unit_test(only_gfx90a_flushes_16_bit_subnormals),
        cmocka_unit_test(outputs_round_to_nearest_even),
        cmocka_unit_test(sm_80_has_no_fp8),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
