/* Sorts the choices by expert, in one launch with no atomics and no memory to zero.
 *
 * Each expert has a block, which reads all the ids. It counts its own and those of lower experts,
 * and so knows where its part of the order starts. It cannot know how many tiles the lower experts
 * have, so it takes the slots from `lower / TILE_M + expert` on. That leaves room for all of them,
 * and at most one slot unused after each expert. */
#pragma once

#include "moe/layer.h"

constexpr int SORT_WAVES = MOE_PASS_THREADS / WAVE_LANES;
static_assert(8 * SORT_WAVES <= MOE_SORT_SHARED_BYTES, "each wave shares two totals");

/* A thread takes choices thread, thread + MOE_PASS_THREADS and so on: one in each round. */
struct thread_matches {
    int own, lower;
    uint32 rounds; /* bit r % 32 is set if round r had one of the expert's own */
};

DEVICE thread_matches count_matches(const moe_routing &routing, int expert)
{
    constexpr int IN_FLIGHT = 16;
    thread_matches found = {};
    NO_UNROLL
    for (int round = 0; round * MOE_PASS_THREADS < routing.choices; round += IN_FLIGHT) {
        int ids[IN_FLIGHT];
        UNROLL
        for (int i = 0; i < IN_FLIGHT; i++) {
            const int choice = (round + i) * MOE_PASS_THREADS + thread_index();
            ids[i] = choice < routing.choices ? read_int(routing.ids, choice) : -1;
        }
        UNROLL
        for (int i = 0; i < IN_FLIGHT && routing.map; i++)
            ids[i] = local_expert(routing, ids[i]);
        UNROLL
        for (int i = 0; i < IN_FLIGHT; i++) {
            found.own += ids[i] == expert;
            found.lower += (uint32)ids[i] < (uint32)expert;
            found.rounds |= (uint32)(ids[i] == expert) << (round % 32 + i);
        }
    }
    return found;
}

struct wave_sum {
    int total, before; /* over all lanes, and over those below this one */
};

DEVICE wave_sum sum_over_wave(int value)
{
    wave_sum sum = {value, 0};
    UNROLL
    for (int distance = 1; distance < WAVE_LANES; distance *= 2) {
        const int other = shuffle_xor(sum.total, distance);
        sum.before += lane_index() & distance ? other : 0;
        sum.total += other;
    }
    return sum;
}

DEVICE void write_slots(const moe_routing &routing, int expert, int lower, int own)
{
    constexpr int GROUP_ROWS = MOE_GROUP_TILES * TILE_M;
    const bool last = expert == routing.experts - 1;
    const int first = lower / TILE_M + expert;
    const int end = last ? routing.slot_count : (lower + own) / TILE_M + expert + 1;
    for (int tile = thread_index(); first + tile < end; tile += MOE_PASS_THREADS) {
        const int skipped = tile / MOE_GROUP_TILES * GROUP_ROWS;
        const int rows = tile * TILE_M < own ? MIN(own - skipped, GROUP_ROWS) : last ? -1 : 0;
        const moe_slot slot = {expert, lower + skipped, rows, tile % MOE_GROUP_TILES};
        global_write(routing.slots + (int64)(first + tile) * sizeof slot,
                     __builtin_bit_cast(packet<16>, slot));
    }
}

/* With over 32 rounds a bit stands for several, whose ids are read again. */
DEVICE void write_order(const moe_routing &routing, int expert, uint32 rounds, int64 place)
{
    constexpr int IN_FLIGHT = 4, STRIDE = 32 * MOE_PASS_THREADS;
    const bool exact = routing.choices <= STRIDE;
    for (; rounds; rounds &= rounds - 1) {
        const int round = (float_bits((float)(rounds & -rounds)) >> 23) - 127;
        NO_UNROLL
        for (int first = round * MOE_PASS_THREADS + thread_index(); first < routing.choices;
             first += IN_FLIGHT * STRIDE) {
            int ids[IN_FLIGHT];
            UNROLL
            for (int i = 0; i < IN_FLIGHT; i++)
                ids[i] = !exact && first + i * STRIDE < routing.choices
                             ? read_int(routing.ids, first + i * STRIDE)
                             : -1;
            UNROLL
            for (int i = 0; i < IN_FLIGHT; i++)
                if (exact ? i == 0 : local_expert(routing, ids[i]) == expert)
                    global_write<4>(routing.order + 4 * place++, {{(uint32)(first + i * STRIDE)}});
        }
    }
}

DEVICE void sort_expert(const moe_routing &routing, int expert, uint32 shared)
{
    const thread_matches found = count_matches(routing, expert);
    const wave_sum wave_own = sum_over_wave(found.own), wave_lower = sum_over_wave(found.lower);
    const int wave = wave_index();
    if (lane_index() == 0)
        shared_write<8>(shared + 8 * wave, {{(uint32)wave_own.total, (uint32)wave_lower.total}});
    block_barrier<MOE_PASS_THREADS>();
    int own = 0, lower = 0, place = wave_own.before;
    UNROLL
    for (int i = 0; i < SORT_WAVES; i++) {
        const packet<8> totals = shared_read<8>(shared + 8 * i);
        own += totals.word[0];
        lower += totals.word[1];
        place += i < wave ? totals.word[0] : 0;
    }
    write_slots(routing, expert, lower, own);
    if (expert == 0 && thread_index() < 2)
        global_write<4>(routing.counters + thread_index(), {{0}});
    write_order(routing, expert, found.rounds, lower + place);
}

/* A tile of one product: some rows of one expert, by one tile of columns. */
struct expert_tile {
    int expert;
    int first, rows; /* in the sorted order; as in moe_slot, `rows` may be 0 or -1 */
    int column_tile;
};

/* Tile number `index`, where each slot has `across` of them. Within a group the rows change
 * fastest, so that blocks which run together read the same weights. EVENLY gives the tiles of a
 * group about as many rows each, so that they also keep pace. */
template <bool EVENLY = false>
DEVICE expert_tile sorted_tile(const moe_routing &routing, uint32 index, uint32 across)
{
    const auto slot = __builtin_bit_cast(
        moe_slot, global_read<16>(routing.slots + (int64)(index / across) * sizeof(moe_slot)));
    if (slot.rows <= 0)
        return {0, 0, slot.rows, 0};
    const uint32 tiles = DIVIDE_UP(slot.rows, TILE_M), place = slot.index * across + index % across;
    const int each = EVENLY ? DIVIDE_UP(slot.rows, 16 * tiles) * 16 : TILE_M,
              skipped = place % tiles * each;
    return {slot.expert, slot.first + skipped, MIN(slot.rows - skipped, each),
            (int)(place / tiles)};
}
