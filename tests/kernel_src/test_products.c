/* The sizes and strides at which GEMM kernels are known to go wrong. */
#include "tests/support/emulate.h"

#include <stdio.h>

#define BF16 "dtype=bf16 layout=rcr "

struct choice {
    const char *architecture, *settings;
};

/* Runs the instance that was chosen for one problem on another. */
__attribute__((format(printf, 3, 4))) static void
assert_solves(const char *architecture, const struct instance *instance, const char *format, ...)
{
    char text[CKTUNE_INSTANCE_BYTES];
    char key[256];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(key, sizeof key, format, values);
    va_end(values);
    instance_print(instance, text);
    assert_verifies(&(struct emulation){architecture, text, .key = key});
}

static struct instance choose(struct choice choice, const char *key)
{
    return emulated_instance(
        &(struct emulation){choice.architecture, .settings = choice.settings, .key = key}, NULL);
}

static void k_may_end_just_past_any_count_of_tiles(void **state)
{
    (void)state;
    static const struct choice choices[] = {
        {"gfx950", "pipeline=v1 split_k=1 reduction=none"},
        {"gfx942", "pipeline=v2 stages=4 scheduler=interwave split_k=1 reduction=none"},
        {"gfx90a", "pipeline=v3 split_k=1 reduction=none"},
        {"gfx1201", "pipeline=v4 split_k=1 reduction=none"},
        {"gfx1100", "pipeline=v5 split_k=1 reduction=none"},
        {"gfx950", "pipeline=v4 loads=direct repack=ab stages=3 split_k=1 reduction=none"},
        {"sm_80", "pipeline=v4 loads=direct repack=ab stages=4 split_k=1 reduction=none"},
        {"sm_90", "family=hopper stages=4 split_k=1"},
    };
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        struct instance instance = choose(choices[i], "op=gemm " BF16 "m=33 n=35 k=1001");
        const struct architecture *architecture;
        assert_ok(architecture_find(choices[i].architecture, &architecture));
        int64_t depth = larger(instance_traits(&instance, architecture).stages, 2);
        for (int tiles = 0; tiles <= 2 * depth; tiles++)
            assert_solves(choices[i].architecture, &instance, "op=gemm " BF16 "m=33 n=35 k=%d",
                          tiles * shape_k(instance.tile) + 1);
    }
}

static void an_odd_n_is_stored_whole_in_every_layout(void **state)
{
    (void)state;
    static const char *const layouts[] = {"rrr", "rrc", "rcr", "rcc", "crr", "crc", "ccr", "ccc"};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        char key[128];
        (void)snprintf(key, sizeof key, "op=gemm dtype=fp16 layout=%s m=257 n=129 k=512",
                       layouts[i]);
        assert_verifies(&(struct emulation){"gfx950", .settings = "", .key = key});
        if (i % 3 == 0)
            assert_verifies(&(struct emulation){"sm_90", .settings = "family=hopper", .key = key});
    }
}

static void split_k_neither_loses_nor_doubles_rows(void **state)
{
    (void)state;
    static const struct {
        struct choice choice;
        int first, step, last;
    } cases[] = {
        {{"gfx950", "split_k=2 reduction=pass"}, 2, 1, 16},
        {{"gfx942", "split_k=2 reduction=last_block"}, 2, 7, 16},
        {{"sm_90", "family=hopper split_k=2 reduction=cluster"}, 2, 3, 8},
        {{"sm_90", "family=hopper split_k=2 reduction=pass"}, 3, 13, 16},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *architecture = cases[i].choice.architecture;
        struct instance instance = choose(cases[i].choice, "op=gemm " BF16 "m=17 n=256 k=7168");
        for (int split = cases[i].first; split <= cases[i].last; split += cases[i].step) {
            instance.split_k = split;
            assert_solves(architecture, &instance, "op=gemm " BF16 "m=17 n=256 k=7168");
        }
        /* More splits than tiles. */
        assert_solves(architecture, &instance, "op=gemm " BF16 "m=17 n=256 k=%d",
                      2 * shape_k(instance.tile));
    }
}

static void stream_k_joins_every_share(void **state)
{
    (void)state;
    struct instance instance = choose((struct choice){"gfx950", "persistent=1 reduction=stream"},
                                      "op=gemm " BF16 "m=70 n=200 k=1000");
    for (int k = 8; k <= 1208; k += 400)
        assert_solves("gfx950", &instance, "op=gemm " BF16 "m=70 n=200 k=%d", k);
}

static void offsets_past_32_bits_do_not_wrap(void **state)
{
    (void)state;
    const char *key = "op=gemm " BF16 "m=4 n=64 k=64 lda=1073741824";
    assert_verifies(&(struct emulation){"gfx950", .settings = "", .key = key});
    assert_verifies(&(struct emulation){"sm_90", .settings = "family=hopper", .key = key});

    struct target target;
    cktune_problem problem = problem_of(key);
    struct instance narrow = choose((struct choice){"gfx950", ""}, "op=gemm " BF16 "m=4 n=64 k=64");
    assert_ok(target_make("gfx950", 0, NULL, &target));
    assert_non_null(instance_rejection(&narrow, &problem, &target));
}

static void batch_strides_need_not_be_packed(void **state)
{
    (void)state;
    static const char *const strides[] = {"stride_b=0", "stride_a=0", "stride_c=4096",
                                          "stride_a=8 stride_b=5000 ldb=80 ldc=56",
                                          "stride_a=72 lda=216 stride_c=56 ldc=200"};
    static const struct choice choices[] = {{"gfx942", "repack=none"}, {"sm_90", "family=hopper"}};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        struct instance instance =
            choose(choices[i], "op=batched_gemm " BF16 "batch=3 m=37 n=40 k=72");
        for (size_t j = 0; j < COUNT_OF(strides); j++)
            assert_solves(choices[i].architecture, &instance,
                          "op=batched_gemm " BF16 "batch=3 m=37 n=40 k=72 %s", strides[j]);
    }
}

static void an_empty_group_leaves_the_rest_alone(void **state)
{
    (void)state;
    static const char *const sizes[] = {"m=0|5|0|0|130 n=72 k=88", "m=0|0|0 n=72 k=88",
                                        "m=9|5|70 n=72|0|8 k=88|16|40"};
    static const struct choice choices[] = {{"gfx950", "persistent=0"},
                                            {"gfx1201", "persistent=1 groups=table"},
                                            {"sm_90", "family=hopper"}};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        struct instance instance =
            choose(choices[i], "op=grouped_gemm " BF16 "m=0|5|0|0|130 n=72 k=88");
        for (size_t j = 0; j < COUNT_OF(sizes); j++)
            assert_solves(choices[i].architecture, &instance, "op=grouped_gemm " BF16 "%s",
                          sizes[j]);
    }
    assert_verifies(
        &(struct emulation){"gfx950", .key = "op=grouped_gemm " BF16 "m=9|5 n=7 k=0|3"});
}

static void a_table_of_groups_may_take_several_launches(void **state)
{
    (void)state;
    cktune_group groups[90];
    cktune_problem problem = cktune_gemm(CKTUNE_BF16, 0, 0, 0);
    problem.operation = CKTUNE_GROUPED_GEMM;
    problem.group_count = COUNT_OF(groups);
    problem.groups = groups;
    for (int i = 0; i < problem.group_count; i++)
        groups[i] = (cktune_group){i % 7, 8 + i % 3 * 8, 16 + i % 5 * 8};
    assert_verifies(&(struct emulation){"gfx950", .problem = &problem});
    assert_verifies(&(struct emulation){"sm_90", .settings = "family=hopper", .problem = &problem});
}

static void groups_may_end_where_only_the_device_knows(void **state)
{
    (void)state;
    static const struct emulation cases[] = {
        {"gfx950", .key = "op=grouped_gemm dtype=fp8 out_dtype=bf16 layout=rcr scale=row "
                          "epilogue=bias m=150 n=48 k=80 groups=7"},
        {"gfx942", .key = "op=grouped_gemm dtype=fp16 layout=crr m=160 n=48 k=40 groups=4 "
                          "row_alignment=16"},
        {"sm_90", .key = "op=grouped_gemm " BF16 "m=300 n=72 k=136 groups=5"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct emulation emulation = cases[i];
        emulation.settings = i == 2 ? "family=hopper" : "";
        for (emulation.seed = 0; emulation.seed < 3; emulation.seed++)
            assert_verifies(&emulation);
    }
}

static void c_may_be_d(void **state)
{
    (void)state;
    static const struct choice choices[] = {{"gfx950", "split_k=2 reduction=pass"},
                                            {"sm_90", "family=hopper"}};
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        assert_verifies(&(struct emulation){choices[i].architecture, NULL, choices[i].settings,
                                            .key = "op=gemm " BF16 "m=17 n=256 k=7168",
                                            .in_place = true});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(k_may_end_just_past_any_count_of_tiles),
        cmocka_unit_test(an_odd_n_is_stored_whole_in_every_layout),
        cmocka_unit_test(split_k_neither_loses_nor_doubles_rows),
        cmocka_unit_test(stream_k_joins_every_share),
        cmocka_unit_test(offsets_past_32_bits_do_not_wrap),
        cmocka_unit_test(batch_strides_need_not_be_packed),
        cmocka_unit_test(an_empty_group_leaves_the_rest_alone),
        cmocka_unit_test(a_table_of_groups_may_take_several_launches),
        cmocka_unit_test(groups_may_end_where_only_the_device_knows),
        cmocka_unit_test(c_may_be_d),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
