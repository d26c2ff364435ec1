/* The emulator as a device: its memory, its order of running, its limits and its counts. */
#include "tests/support/rig.h"

#define AMD "#define AMD 1"
#define GIB ((size_t)1 << 30)

static void memory_starts_poisoned_and_may_be_huge(void **state)
{
    (void)state;
    struct rig rig;
    rig_open(&rig, "gfx942", "probes.h", AMD);
    struct device *device = rig.device;
    char *huge;
    uint8_t bytes[4];
    assert_ok(device->calls->allocate(device, 64 * GIB, (void **)&huge));
    assert_ok(device->calls->fill(device, huge + 1, 7, 63 * GIB, NULL));
    assert_ok(device->calls->upload(device, huge + 63 * GIB - 1, "\1", 1));
    assert_ok(device->calls->download(device, bytes, huge + 63 * GIB - 2, sizeof bytes));
    assert_memory_equal(bytes, "\7\1\7\xff", sizeof bytes);
    assert_int_equal(device->calls->download(device, bytes, huge + 64 * GIB - 3, sizeof bytes),
                     CKTUNE_ERROR_DEVICE);
    device->calls->release(device, huge);
    assert_int_equal(device->calls->download(device, bytes, huge, 1), CKTUNE_ERROR_DEVICE);
    rig_close(&rig);
}

static void shared_memory_starts_poisoned_in_every_block(void **state)
{
    (void)state;
    struct rig rig;
    uint32_t words[3 * RIG_THREADS];
    rig_open(&rig, "gfx942", "probes.h", AMD);
    assert_ok(rig.device->calls->fill(rig.device, rig.arguments.out, 0, RIG_BYTES, NULL));
    assert_ok(rig_launch(&rig, "reads_fresh_shared_memory", (struct grid){.blocks = 3}));
    rig_get(&rig, words, sizeof words);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        assert_int_equal(words[i], 0xffffffff);
    rig_close(&rig);
}

#define TICKET_BLOCKS 4
#define TICKETS (TICKET_BLOCKS * RIG_THREADS)

static void take_tickets(struct rig *rig, uint64_t seed, int threads[TICKETS])
{
    emulator_configure(rig->device, &(struct emulator_options){.seed = seed});
    rig_put(rig, &(int){0}, sizeof(int));
    assert_ok(rig_launch(rig, "takes_a_ticket", (struct grid){.blocks = TICKET_BLOCKS}));
    rig_get(rig, threads, sizeof(int[TICKETS]));
}

static void a_seed_shuffles_blocks_waves_and_lanes(void **state)
{
    (void)state;
    struct rig rig;
    int order[TICKETS], again[TICKETS];
    unsigned blocks = 0, waves = 0, lanes = 0; /* that have come first */
    rig_open(&rig, "sm_80", "probes.h", "");
    for (uint64_t seed = 0; seed < 32; seed++) {
        take_tickets(&rig, seed, order);
        take_tickets(&rig, seed, again);
        assert_memory_equal(order, again, sizeof order);
        blocks |= 1U << order[0] / RIG_THREADS;
        waves |= 1U << order[0] % RIG_THREADS / 32;
        lanes |= 1U << order[0] % 4;
    }
    assert_int_equal(blocks, 0xf);
    assert_int_equal(waves, 0xf);
    assert_int_equal(lanes, 0xf);
    rig_close(&rig);
}

static void sampling_runs_the_first_and_last_clusters(void **state)
{
    (void)state;
    struct rig rig;
    int marks[100];
    rig_open(&rig, "sm_90", "probes.h", "");
    emulator_configure(rig.device, &(struct emulator_options){.sampled_blocks = 5});
    struct grid grid = {.blocks = COUNT_OF(marks), .cluster_blocks = 2};
    assert_ok(rig_launch(&rig, "marks_its_block", grid));
    rig_get(&rig, marks, sizeof marks);
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        assert_int_equal(marks[i] == 0, i < 4 || i >= 98);
    assert_int_equal(emulator_take_counters(rig.device).blocks, 6);
    assert_int_equal(emulator_take_counters(rig.device).blocks, 0);
    rig_close(&rig);
}

static void an_offset_at_the_limit_fails(void **state)
{
    (void)state;
    static const char *const chips[] = {"gfx90a", "gfx1201", "sm_80"};
    static const struct {
        int base, offset, valid;
        cktune_status status;
    } cases[] = {{0, 1008, true, CKTUNE_OK},
                 {0, 1024, true, CKTUNE_ERROR_DEVICE},
                 {0, 1024, false, CKTUNE_OK},
                 {4096, 1008, true, CKTUNE_OK}};
    for (size_t i = 0; i < COUNT_OF(chips); i++) {
        struct rig rig;
        rig_open(&rig, chips[i], "probes.h", "");
        emulator_configure(rig.device, &(struct emulator_options){.offset_limit_bytes = 1024});
        for (size_t j = 0; j < COUNT_OF(cases); j++) {
            memcpy(rig.arguments.value, &cases[j], sizeof cases[j]);
            assert_int_equal(rig_launch(&rig, "loads_at_an_offset", (struct grid){0}),
                             cases[j].status);
        }
        assert_contains(cktune_message(), "past the limit of 1024 bytes");
        rig_close(&rig);
    }
}

static void a_launch_that_a_driver_would_refuse_is_refused(void **state)
{
    (void)state;
    static const struct {
        const char *chip;
        struct grid grid;
        const char *reason;
    } cases[] = {
        {"gfx1201", {.threads = 64}, "another count of threads"},
        {"gfx1201", {.blocks = 1 << 25}, "too large"},
        {"sm_80", {.threads = 256}, "another count of threads"},
        {"sm_80", {.dynamic_shared_bytes = 200 * 1024}, "more shared memory"},
        {"sm_80", {.dynamic_shared_bytes = 256}, "needs 512 bytes of dynamic shared memory"},
        {"sm_80", {.cluster_blocks = 2}, "no clusters"},
        {"sm_90", {.blocks = 3, .cluster_blocks = 2}, "whole clusters"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig rig;
        rig_open(&rig, cases[i].chip, "probes.h", "");
        assert_int_equal(rig_launch(&rig, "reads_fresh_shared_memory", cases[i].grid),
                         CKTUNE_ERROR_DEVICE);
        assert_contains(cktune_message(), cases[i].reason);
        rig_close(&rig);
    }
}

static void bank_conflicts_are_counted(void **state)
{
    (void)state;
    static const struct {
        const char *chip;
        int bytes, stride_bytes, read_conflicts, write_conflicts;
    } cases[] = {
        {"sm_80", 4, 4, 0, 0},       {"sm_80", 4, 0, 0, 0},       {"sm_80", 4, 8, 1, 1},
        {"sm_80", 4, 128, 31, 31},   {"sm_80", 4, 132, 0, 0},     {"sm_80", 16, 16, 0, 0},
        {"sm_80", 16, 128, 28, 28},  {"gfx942", 4, 4, 0, 0},      {"gfx942", 4, 128, 62, 62},
        {"gfx942", 16, 16, 0, 0},    {"gfx942", 16, 128, 56, 56}, {"gfx950", 16, 16, 0, 0},
        {"gfx950", 16, 128, 28, 56}, {"gfx950", 16, 256, 60, 56},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig rig;
        rig_open(&rig, cases[i].chip, "probes.h", "");
        rig.arguments.value[0] = cases[i].bytes;
        rig.arguments.value[1] = cases[i].stride_bytes;
        struct grid wave = {.threads = rig.device->target.architecture->wave_lanes};
        assert_ok(rig_launch(&rig, "strides_over_banks", wave));
        struct emulator_counters counters = emulator_take_counters(rig.device);
        assert_int_equal(counters.shared_reads, 1);
        assert_int_equal(counters.shared_writes, 1);
        assert_int_equal(counters.read_conflicts, cases[i].read_conflicts);
        assert_int_equal(counters.write_conflicts, cases[i].write_conflicts);
        rig_close(&rig);
    }
}

static void a_buffer_is_checked_by_dword(void **state)
{
    (void)state;
    static const uint32_t words[] = {1, 2, 3, 4, 5, 6, 7, 8};
    static const uint32_t expected[][4] = {{1, 2, 3, 4}, {2, 3, 4, 5}, {3, 4, 5}, {4, 5}, {5}, {0}};
    uint32_t loaded[COUNT_OF(expected)][4];
    struct rig rig;
    rig_open(&rig, "gfx942", "probes.h", AMD);
    rig_put(&rig, words, sizeof words);
    assert_ok(rig_launch(&rig, "loads_over_the_end", (struct grid){.threads = 64}));
    rig_get(&rig, loaded, sizeof loaded);
    assert_memory_equal(loaded, expected, sizeof loaded);
    rig_close(&rig);
}

/* Shared memory holds each value's own index, but for zeros from 8 to 15. */
static void transposing_reads_deal_out_columns(void **state)
{
    (void)state;
    static const struct {
        const char *chip;
        int lane_bytes, lane;
        uint16_t values[8];
    } cases[] = {
        {"gfx950", 8, 1, {1, 17, 33, 49}},
        {"gfx950", 8, 9, {0, 25, 41, 57}},
        {"gfx950", 8, 54, {198, 214, 230, 246}},
        {"sm_80", 16, 4, {1, 0, 65, 73, 129, 137, 193, 201}},
        {"sm_80", 16, 31, {55, 63, 119, 127, 183, 191, 247, 255}},
    };
    uint16_t values[512];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig rig;
        rig_open(&rig, cases[i].chip, "probes.h", "#define TRANSPOSES 1");
        for (size_t at = 0; at < COUNT_OF(values); at++)
            values[at] = (uint16_t)at;
        rig_put(&rig, values, sizeof values);
        rig.arguments.value[0] = cases[i].lane_bytes;
        struct grid wave = {.threads = rig.device->target.architecture->wave_lanes};
        assert_ok(rig_launch(&rig, "copies_and_transposes", wave));
        rig_get(&rig, values, sizeof values);
        assert_memory_equal(&values[cases[i].lane * cases[i].lane_bytes / 2], cases[i].values,
                            (size_t)cases[i].lane_bytes);
        rig_close(&rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_starts_poisoned_and_may_be_huge),
        cmocka_unit_test(shared_memory_starts_poisoned_in_every_block),
        cmocka_unit_test(a_seed_shuffles_blocks_waves_and_lanes),
        cmocka_unit_test(sampling_runs_the_first_and_last_clusters),
        cmocka_unit_test(an_offset_at_the_limit_fails),
        cmocka_unit_test(a_launch_that_a_driver_would_refuse_is_refused),
        cmocka_unit_test(bank_conflicts_are_counted),
        cmocka_unit_test(a_buffer_is_checked_by_dword),
        cmocka_unit_test(transposing_reads_deal_out_columns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
