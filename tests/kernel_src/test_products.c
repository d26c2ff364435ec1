/* The sizes and strides at which GEMM kernels are known to go wrong. */
#include "src/instance/family.h"
#include "tests/support/emulate.h"

#include <stdio.h>

#define BF16 "dtype=bf16 layout=rcr "
#define FP8 "op=gemm dtype=fp8 out_dtype=bf16 layout=rcr "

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
                          tiles * shape_k(instance_get(&instance, ROLE_TILE)) + 1);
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
            instance_set(&instance, ROLE_SPLIT, split);
            assert_solves(architecture, &instance, "op=gemm " BF16 "m=17 n=256 k=7168");
        }
        /* More splits than tiles. */
        assert_solves(architecture, &instance, "op=gemm " BF16 "m=17 n=256 k=%d",
                      2 * shape_k(instance_get(&instance, ROLE_TILE)));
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

static void few_rows_take_any_count_of_steps_on_every_chip(void **state)
{
    (void)state;
    static const char *const architectures[] = {"gfx950", "gfx942", "gfx1100", "gfx1201", "sm_90"};
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        struct instance instance =
            choose((struct choice){architectures[i],
                                   "family=few_rows k_waves=4 stages=2 split_k=1 fixed_k=0"},
                   "op=gemm " BF16 "m=13 n=40 k=1000");
        for (int k = 8; k < 1300; k += 3 * 64)
            assert_solves(architectures[i], &instance, "op=gemm " BF16 "m=19 n=40 k=%d", k);
    }
}

static void few_rows_take_scales_groups_and_splits(void **state)
{
    (void)state;
    static const struct emulation cases[] = {
        {"gfx950", NULL, "", .key = FP8 "scale=block m=5 n=256 k=1280"},
        {"gfx950", NULL, "", .key = FP8 "scale=row packing=shuffled m=5 n=64 k=1056"},
        {"gfx950", NULL, "",
         .key = "op=gemm dtype=fp4 out_dtype=bf16 layout=rcr scale=mx m=5 n=48 k=2112"},
        {"gfx942", NULL, "split_k=3 reduction=last_block", .key = FP8 "m=30 n=40 k=2000"},
        {"sm_90", NULL, "split_k=3", .key = FP8 "scale=block m=5 n=256 k=1280"},
        {"sm_90", NULL, "", .key = "op=grouped_gemm " BF16 "m=3|0|17 n=72 k=600"},
        {"gfx90a", NULL, "", .key = "op=grouped_gemm " BF16 "m=40 n=72 k=600 groups=5"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char settings[128];
        struct emulation emulation = cases[i];
        (void)snprintf(settings, sizeof settings, "family=few_rows %s", emulation.settings);
        emulation.settings = settings;
        assert_verifies(&emulation);
    }
}

static void fixed_sizes_take_any_m_and_no_other_weight(void **state)
{
    (void)state;
    static const struct {
        struct choice choice;
        const char *layout;
    } cases[] = {{{"gfx950", "family=portable fixed_k=200 padding=mnk"}, "rcr"},
                 {{"gfx942", "family=portable fixed_k=200 padding=mnk"}, "crc"},
                 {{"gfx950", "family=few_rows fixed_k=200"}, "rcr"},
                 {{"sm_90", "family=hopper fixed_k=200"}, "rrr"}};
    static const char *const others[] = {"n=80 k=200", "n=72 k=208", "n=72 k=200 ldb=256"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *architecture = cases[i].choice.architecture;
        char key[128];
        (void)snprintf(key, sizeof key, "op=gemm dtype=bf16 layout=%s m=16 n=72 k=200",
                       cases[i].layout);
        struct instance instance = choose(cases[i].choice, key);
        const struct parameter *fixed_n =
            parameter_find(family_of(&instance)->parameters, "fixed_n");
        assert_int_equal(instance.value[fixed_n->index], 72);
        assert_solves(architecture, &instance, "op=gemm dtype=bf16 layout=%s m=88 n=72 k=200",
                      cases[i].layout);

        struct target target;
        assert_ok(target_make(architecture, 0, NULL, &target));
        for (size_t j = 0; j < COUNT_OF(others); j++) {
            (void)snprintf(key, sizeof key, "op=gemm dtype=bf16 layout=%s m=16 %s", cases[i].layout,
                           others[j]);
            cktune_problem problem = problem_of(key);
            assert_non_null(strstr(instance_rejection(&instance, &problem, &target), "another n"));
        }
    }
}

static void a_cluster_may_have_any_of_its_shares_past_the_edge(void **state)
{
    (void)state;
    struct instance instance =
        choose((struct choice){"sm_90", "family=hopper tile=64x64x64 cluster=2x2 split_k=1"},
               "op=gemm " BF16 "m=256 n=256 k=1024");
    for (int edge = 8; edge <= 128; edge += 24)
        assert_solves("sm_90", &instance, "op=gemm " BF16 "m=%d n=%d k=1000", edge + 1, 136 - edge);
}

static void warps_store_their_own_parts_up_to_every_edge(void **state)
{
    (void)state;
    static const struct emulation cases[] = {
        {.settings = "swap=1 tile=24x64x64 evict=b",
         .key = "op=gemm " BF16 "epilogue=bias m=19 n=200 k=136"},
        {.settings = "swap=0 tile=64x80x64",
         .key = "op=gemm " BF16 "epilogue=bias+relu m=70 n=152 k=72"},
        {.settings = "swap=0 tile=64x64x64 evict=a",
         .key = "op=batched_gemm dtype=fp16 layout=rrc batch=2 m=200 n=35 k=72 ldb=40"},
        {.settings = "swap=1", .key = FP8 "scale=row m=41 n=136 k=272"},
        {.settings = "", .key = "op=grouped_gemm " BF16 "epilogue=bias m=3|0|130 n=72 k=88"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char settings[128];
        (void)snprintf(settings, sizeof settings, "family=hopper split_k=1 stores=warp %s",
                       cases[i].settings);
        assert_verifies(&(struct emulation){"sm_90", .settings = settings, .key = cases[i].key});
    }
}

/* Each k ends the ring at another stage, which moves the staging and the held steps. */
static void a_single_tile_is_stored_from_any_stage(void **state)
{
    (void)state;
    static const char *const settings[] = {"tiles=one stores=tma cluster=1x1 stages=3",
                                           "tiles=one stores=warp cluster=2x1 stages=4"};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        char all[128];
        (void)snprintf(all, sizeof all, "family=hopper swap=0 tile=128x80x64 split_k=1 %s",
                       settings[i]);
        struct instance instance =
            choose((struct choice){"sm_90", all}, "op=gemm " BF16 "m=128 n=80 k=1024");
        for (int k = 56; k < 6 * 64; k += 64)
            assert_solves("sm_90", &instance, "op=gemm " BF16 "m=130 n=88 k=%d", k);
        /* More rows of tiles than a band has. */
        assert_solves("sm_90", &instance, "op=gemm " BF16 "m=2400 n=88 k=8");
    }
}

/* A lookup may serve it for any sizes and any split of k, on a card of any size. */
static void a_single_tile_kernel_takes_many_waves_and_any_split(void **state)
{
    (void)state;
    assert_verifies(&(struct emulation){
        "sm_90",
        .settings = "family=hopper tiles=one swap=0 tile=128x32x128 cluster=1x2 stages=3 "
                    "split_k=1 stores=tma",
        .key = FP8 "scale=row m=300 n=136 k=400", .compute_units = 2});

    struct instance instance =
        choose((struct choice){"sm_90", "family=hopper tiles=one swap=0 tile=64x32x64 cluster=1x1 "
                                        "split_k=3 reduction=pass"},
               "op=gemm " BF16 "m=64 n=32 k=4096");
    assert_solves("sm_90", &instance, "op=gemm " BF16 "m=600 n=40 k=72");
}

/* The sum ends within its first run, at the end of a run, and just past one. */
static void every_pipeline_adds_each_run_to_its_totals_once(void **state)
{
    (void)state;
    static const struct choice choices[] = {
        {"gfx90a", "pipeline=v1 totals=shared"},
        {"gfx1100", "pipeline=v2 stages=2 totals=registers"},
        {"gfx942", "pipeline=v3 totals=shared"},
        {"gfx942", "pipeline=v4 totals=registers"},
        {"gfx1201", "pipeline=v5 totals=shared"},
        {"sm_80", "pipeline=v4 loads=direct scheduler=intrawave totals=shared"},
        {"gfx950", "pipeline=v4 loads=direct scheduler=interwave waves=4x2 stages=3 totals=shared"},
    };
    static const int lengths[] = {4, 64, 128, 132};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        char all[192];
        (void)snprintf(all, sizeof all,
                       "family=portable tile=64x64x32 promote=64 split_k=1 reduction=none %s",
                       choices[i].settings);
        struct instance instance = choose((struct choice){choices[i].architecture, all},
                                          "op=gemm dtype=fp32 layout=rcr m=33 n=35 k=132");
        for (size_t j = 0; j < COUNT_OF(lengths); j++)
            assert_solves(choices[i].architecture, &instance,
                          "op=gemm dtype=fp32 layout=rcr m=33 n=35 k=%d", lengths[j]);
    }
}

static void every_second_tile_may_go_through_k_backwards(void **state)
{
    (void)state;
    static const char *const settings[] = {"cluster=2x1 scheduler=intrawave",
                                           "cluster=1x1 scheduler=interwave"};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        char all[128];
        (void)snprintf(all, sizeof all, "family=hopper tile=64x64x64 k_order=alternate %s",
                       settings[i]);
        struct instance instance =
            choose((struct choice){"sm_90", all}, "op=gemm " BF16 "m=4096 n=4096 k=4096");
        assert_solves("sm_90", &instance, "op=gemm " BF16 "m=400 n=296 k=136");
    }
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
        cmocka_unit_test(few_rows_take_any_count_of_steps_on_every_chip),
        cmocka_unit_test(few_rows_take_scales_groups_and_splits),
        cmocka_unit_test(fixed_sizes_take_any_m_and_no_other_weight),
        cmocka_unit_test(a_cluster_may_have_any_of_its_shares_past_the_edge),
        cmocka_unit_test(a_single_tile_is_stored_from_any_stage),
        cmocka_unit_test(a_single_tile_kernel_takes_many_waves_and_any_split),
        cmocka_unit_test(every_pipeline_adds_each_run_to_its_totals_once),
        cmocka_unit_test(every_second_tile_may_go_through_k_backwards),
        cmocka_unit_test(warps_store_their_own_parts_up_to_every_edge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
