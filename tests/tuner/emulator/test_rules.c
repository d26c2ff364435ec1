/* Each strict rule has a small kernel that passes while it keeps the rule, and fails once it breaks
 * it, in whatever order the waves run. */
#include "tests/support/rig.h"

#include <stdlib.h>

#define SEEDS 8

struct rule {
    const char *kernel, *message;
    struct grid grid;
    const char *file;  /* of the fault, if it is not on a marked line of the kernels' own */
    const char *chips; /* NULL for all */
};

#define UNMARKED ""

static const struct tensor_view view_of_in = {.element_bytes = 2,
                                              .rank = 3,
                                              .swizzle_bytes = 128,
                                              .size = {256, 64, 1},
                                              .stride_bytes = {0, 512, 32768},
                                              .box = {64, 64, 1}};

static cktune_status try_rule(struct rig *rig, const struct rule *rule, uint64_t seed, bool planted)
{
    struct device *device = rig->device;
    emulator_configure(device, &(struct emulator_options){.seed = seed});
    assert_ok(device->calls->fill(device, rig->arguments.in, 0, RIG_BYTES, NULL));
    assert_ok(device->calls->upload(device, rig->arguments.out, rig->arguments.map,
                                    sizeof rig->arguments.map));
    rig->arguments.planted = planted;
    return rig_launch(rig, rule->kernel, rule->grid);
}

static bool is_marked(const char *source, long line)
{
    while (--line > 0 && strchr(source, '\n'))
        source = strchr(source, '\n') + 1;
    return memmem(source, strcspn(source, "\n"), "/* fault */", strlen("/* fault */"));
}

static void assert_located(const struct rig *rig, const char *file, const struct rule *rule)
{
    const char *message = cktune_message(), *colon = strchr(message, ':');
    const char *expected = rule->file ? rule->file : file;
    char *rest = NULL;
    long line = colon ? strtol(colon + 1, &rest, 10) : 0;
    if (line < 1 || strncmp(rest, ": block ", strlen(": block ")) != 0 ||
        strncmp(message, expected, strlen(expected)) != 0 ||
        (!rule->file && !is_marked(rig->source, line)))
        fail_msg("%s fails in the wrong place: %s", rule->kernel, message);
}

static void check_rule(struct rig *rig, const char *file, const struct rule *rule)
{
    const char *chip = rig->device->target.architecture->name;
    if (rule->chips && !strstr(rule->chips, chip))
        return;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        if (try_rule(rig, rule, seed, false) != CKTUNE_OK)
            fail_msg("%s on %s fails with nothing planted: %s", rule->kernel, chip,
                     cktune_message());
        if (try_rule(rig, rule, seed, true) != CKTUNE_ERROR_DEVICE)
            fail_msg("%s on %s passes with seed %d", rule->kernel, chip, (int)seed);
        if (!strstr(cktune_message(), rule->message))
            fail_msg("%s on %s: %s", rule->kernel, chip, cktune_message());
        assert_located(rig, file, rule);
    }
}

/* The chips and the rules end with a zeroed row. */
static void check_rules(const char *file, const char *const *chips, const struct rule *rules)
{
    for (; *chips; chips++) {
        struct rig rig;
        rig_open(&rig, *chips, file, "");
        struct tensor_view view = view_of_in;
        view.base = rig.arguments.in;
        if (rig.device->target.architecture->hopper)
            assert_ok(rig.device->calls->encode_tensor_map(rig.device, &view, rig.arguments.map));
        for (const struct rule *rule = rules; rule->kernel; rule++)
            check_rule(&rig, file, rule);
        rig_close(&rig);
    }
}

static void every_chip_keeps_the_common_rules(void **state)
{
    (void)state;
    static const char *const chips[] = {"gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201",
                                        "sm_80",  "sm_89",  "sm_90",  NULL};
    static const struct rule rules[] = {
        {"reads_past_the_end", "out of bounds: 4 bytes at offset 65536 of an allocation of 65536"},
        {"writes_before_the_start", "out of bounds: 1 bytes at offset -1"},
        {"reads_through_null", "in no allocation"},
        {"misaligns_a_vector", "misaligned: 16 bytes at offset 8"},
        {"passes_shared_memory", "thread 127: out of bounds: 4 bytes at byte 512 of 512"},
        {"misaligns_shared_memory", "misaligned: 8 bytes at byte 4"},
        {"takes_too_much_shared_memory", "262144 bytes"},
        {"reads_with_no_barrier", "barrier after a"},
        {"overwrites_with_no_barrier", "barrier after a"},
        {"overwrites_what_all_read", "barrier after a"},
        {"diverges_at_a_barrier", "deadlock: block 0 wave 0 waits at", .file = UNMARKED},
        {"multiplies_with_lanes_missing", "needs every lane", .file = UNMARKED},
        {"blocks_write_one_word", "race: overwrites offset 0", {.blocks = 2}},
        {"waves_share_device_memory", "another wave wrote", .file = "rules.h"},
        {"joins_with_no_release", "another block wrote", {.blocks = 2}},
        {"joins_with_no_barrier", "another block wrote", {.blocks = 2}},
        {"joins_with_no_acquire", "another block wrote", {.blocks = 2}},
        {"waits_for_another_block", "deadlock: polls", {.blocks = 2}},
        {0},
    };
    check_rules("rules.h", chips, rules);
}

static void a_copy_lands_only_when_waited_for(void **state)
{
    (void)state;
    static const char *const chips[] = {"gfx950", "sm_80", NULL};
    static const struct rule rules[] = {
        {"reads_its_copy_with_no_wait", "no wait and barrier after an asynchronous load"},
        {"reads_a_copy_left_in_flight", "no wait and barrier after an asynchronous load"},
        {"waits_behind_the_barrier", "no wait and barrier after an asynchronous load"},
        {"copies_over_a_read", "race", .file = UNMARKED},
        {"copies_from_past_the_end", "thread 127: out of bounds", .file = UNMARKED},
        {0},
    };
    check_rules("copy_rules.h", chips, rules);
}

static void amd_fails_what_its_documents_do_not_promise(void **state)
{
    (void)state;
    static const char *const chips[] = {"gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201", NULL};
    static const char *const older = "gfx90a gfx942 gfx1100 gfx1201";
    const struct rule rules[] = {
        {"omits_the_fence_of_a_barrier", "with no fence and barrier after a write"},
        {"relies_on_a_checked_soffset", "whether soffset is range-checked"},
        {"relies_on_a_wrapped_offset", "wraps"},
        {"loads_an_unaligned_dword", "misaligned: 4 bytes at offset 2"},
        {"omits_the_format_of_a_buffer", "do not describe a raw buffer"},
        {"takes_one_lane_for_all", "disagree in readfirstlane"},
        {"uses_another_chips_instruction", "does not have this matrix", .chips = older},
        {"transposes_on_another_chip", "does not have transposing reads", .chips = older},
        {"gives_each_lane_a_destination", "disagree on the destination", .chips = "gfx950"},
        {"gives_each_half_its_own_operand", "the same operands", .chips = "gfx1100"},
        {0},
    };
    check_rules("amd_rules.h", chips, rules);
}

static void hopper_keeps_its_rules(void **state)
{
    (void)state;
    static const char *const chips[] = {"sm_90", NULL};
    static const char *const file = "hopper_rules.h";
    const struct grid pair = {.cluster_blocks = 2};
    const struct rule rules[] = {
        {"reads_before_the_kernel_ahead_ends", "before griddepcontrol_wait", {.dependent = true}},
        {"takes_registers_that_nobody_gave", "for registers", {.threads = 384}},
        {"elects_among_some_lanes", "elect needs every lane"},
        {"miscounts_a_named_barrier", "deadlock"},
        {"uses_an_mbarrier_too_early", "no mbarrier_init"},
        {"omits_the_fence_of_an_mbarrier", "no fence_mbarrier_init"},
        {"overwrites_an_mbarrier", "which is the mbarrier"},
        {"waits_for_the_wrong_parity", "deadlock"},
        {"expects_too_many_bytes", "for 0 arrivals and 16 bytes in phase 0"},
        {"reads_a_box_behind_a_barrier_alone", "no wait for the mbarrier of the copy"},
        {"ends_with_a_box_in_flight", "ends with no wait for a copy", .file = file},
        {"misaligns_a_box", "innermost coordinate 4"},
        {"omits_the_fence_of_a_map", "no fence_tensor_map"},
        {"stores_with_no_proxy_fence", "no fence_proxy_async"},
        {"overwrites_a_store", "after a TMA store"},
        {"ends_with_a_store_in_flight", "ends while a TMA store", .file = file},
        {"omits_the_fence_of_wgmma", "no wgmma_fence"},
        {"writes_sums_in_flight", "written while a wgmma was in flight"},
        {"refills_a_stage_in_use", "after a wgmma"},
        {"ends_with_a_wgmma_in_flight", "ends while a wgmma", .file = file},
        {"multicasts_before_the_other_starts", "block 1 may not have started", pair},
        {"ends_while_the_other_reads", "may have ended before", pair, file},
        {"ends_while_a_signal_is_on_its_way", "may have ended before", pair, file},
        {"publishes_by_a_relaxed_arrival", "no barrier after a write", pair},
        {"publishes_shared_memory_alone", "another wave wrote", pair},
        {"reads_a_rank_that_is_not_there", "has no rank 2", pair},
        {0},
    };
    check_rules(file, chips, rules);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_chip_keeps_the_common_rules),
        cmocka_unit_test(a_copy_lands_only_when_waited_for),
        cmocka_unit_test(amd_fails_what_its_documents_do_not_promise),
        cmocka_unit_test(hopper_keeps_its_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
