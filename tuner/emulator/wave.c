/* Runs a wave. Its lanes take turns in a shuffled order, each until it ends, sleeps or comes to an
 * instruction that lanes execute together: a meeting, which then runs once for all of them. */
#include "tuner/emulator/machine.h"

#include <math.h>

/* Takes the next ready lane. The step is odd, so it reaches every lane. */
static struct lane *take_lane(struct machine *machine, struct wave *wave, unsigned index)
{
    do
        index = (index + machine->lane_step) & (unsigned)(machine->wave_lanes - 1);
    while (!(wave->ready >> index & 1));
    wave->ready ^= UINT64_C(1) << index;
    machine->lane = &wave->lanes[index];
    return machine->lane;
}

/* Moves the running lane into or out of `mask`, and gives up its turn. */
static void yield(struct machine *machine, uint64_t *mask)
{
    struct wave *wave = machine->wave;
    struct lane *lane = machine->lane;
    unsigned index = (unsigned)(lane - wave->lanes);
    *mask ^= UINT64_C(1) << index;
    fiber_switch(&lane->fiber,
                 wave->ready ? &take_lane(machine, wave, index)->fiber : &machine->scheduler);
}

void lane_main(void *argument)
{
    struct machine *machine = argument;
    machine->kernel->body(machine->arguments);
    cluster_lane_ended(machine);
    yield(machine, &machine->wave->live);
}

void lane_meet(struct machine *machine, const struct meeting *meeting, void *request)
{
    struct wave *wave = machine->wave;
    if (wave->sole_meeting != meeting)
        wave->sole_meeting = wave->meeting ? NULL : meeting;
    machine->lane->meeting = meeting;
    machine->lane->request = request;
    yield(machine, &wave->meeting);
}

void lane_watch(struct machine *machine, const int32_t *value)
{
    machine->lane->watched = value;
    machine->lane->seen = *value;
    yield(machine, &machine->wave->sleeping);
}

static void wake_lanes(struct wave *wave)
{
    FOR_EACH_LANE (lane, wave->sleeping)
        if (*wave->lanes[lane].watched != wave->lanes[lane].seen)
            wave->ready |= UINT64_C(1) << lane;
    wave->sleeping &= ~wave->ready;
}

static uint64_t lanes_at(const struct wave *wave, const struct meeting *meeting)
{
    if (wave->sole_meeting == meeting)
        return wave->meeting;
    uint64_t lanes = 0;
    FOR_EACH_LANE (lane, wave->meeting)
        lanes |= (uint64_t)(wave->lanes[lane].meeting == meeting) << lane;
    return lanes;
}

static void run_meeting(struct machine *machine, struct wave *wave, uint64_t lanes)
{
    machine->lane = &wave->lanes[first_lane(lanes)];
    const struct meeting *meeting = machine->lane->meeting;
    if (meeting->quorum == ALL_LANES && __builtin_popcountll(lanes) != machine->wave_lanes)
        machine_fault(machine, "%s needs every lane of the wave, and some have ended",
                      meeting->name);
    if (meeting->run)
        meeting->run(machine, wave, lanes);
    wave->meeting &= ~lanes;
    wave->ready |= lanes;
}

/* Runs a meeting that has its quorum, if there is one. */
static void convene(struct machine *machine, struct wave *wave)
{
    for (uint64_t rest = wave->meeting, lanes; rest; rest &= ~lanes) {
        const struct meeting *meeting = wave->lanes[first_lane(rest)].meeting;
        lanes = lanes_at(wave, meeting);
        if (lanes == wave->live || meeting->quorum == ANY_LANES) {
            run_meeting(machine, wave, lanes);
            return;
        }
    }
}

static void end_wave(struct machine *machine, struct wave *wave)
{
    wgmma_wave_ended(machine, wave);
    if (--wave->block->live_waves > 0)
        barrier_wave_ended(machine, wave->block);
    else
        cluster_block_ended(machine, wave->block);
}

bool wave_advance(struct machine *machine, struct wave *wave)
{
    bool moved = false;
    for (wake_lanes(wave); wave->ready && !wave->held; wake_lanes(wave)) {
        uint32_t random = machine_random(machine);
        machine->wave = wave;
        machine->lane_step = random >> 8 | 1;
        fiber_switch(&machine->scheduler, &take_lane(machine, wave, random & 0xff)->fiber);
        banks_flush(machine, wave);
        convene(machine, wave);
        moved = true;
    }
    if (moved && !wave->live)
        end_wave(machine, wave);
    return moved;
}

void wave_require_uniform(struct machine *machine, uint64_t lanes, size_t bytes, const char *what)
{
    const void *first = lane_request(machine, first_lane(lanes));
    FOR_EACH_LANE (lane, lanes)
        if (memcmp(first, lane_request(machine, lane), bytes) != 0)
            machine_fault(machine, "the lanes of a wave disagree on %s", what);
}

int emulate_thread_index(struct machine *machine, const struct site *site)
{
    struct wave *wave = enter(machine, site);
    return wave->index * machine->wave_lanes + (int)(machine->lane - wave->lanes);
}

int emulate_block_index(struct machine *machine, const struct site *site)
{
    return (int)enter(machine, site)->block->index;
}

float emulate_exp2(struct machine *machine, const struct site *site, float exponent)
{
    enter(machine, site);
    float power = exp2f(exponent);
    return fpclassify(power) == FP_SUBNORMAL ? 0 : power;
}

void emulate_wave_barrier(struct machine *machine, const struct site *site)
{
    static const struct meeting meeting = {"a wave's barrier", LIVE_LANES, NULL};
    enter(machine, site);
    lane_meet(machine, &meeting, NULL);
}

struct exchange {
    int source, uniform, value, result;
};

static void run_exchange(struct machine *machine, struct wave *wave, uint64_t lanes)
{
    if (((struct exchange *)machine->lane->request)->uniform)
        wave_require_uniform(machine, lanes, sizeof(int), "the lane to read");
    FOR_EACH_LANE (lane, lanes) {
        struct exchange *exchange = lane_request(machine, lane);
        if (!(lanes >> exchange->source & 1))
            machine_fault(machine, "reads lane %d, which has ended", exchange->source);
        exchange->result = ((struct exchange *)wave->lanes[exchange->source].request)->value;
    }
}

int emulate_exchange(struct machine *machine, const struct site *site, int value, int source,
                     int uniform)
{
    static const struct meeting meeting = {"a read of another lane", LIVE_LANES, run_exchange};
    struct exchange exchange = {source & (machine->wave_lanes - 1), uniform, value, 0};
    enter(machine, site);
    lane_meet(machine, &meeting, &exchange);
    return exchange.result;
}
