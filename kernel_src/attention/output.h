/* Stores the output, or with split keys a part of it, and merges such parts in a second kernel. */
#pragma once

#include "attention/softmax.h"

/* For a positive number, by the series of 2 atanh((x - 1) / (x + 1)) with x near 1. */
DEVICE float natural_logarithm(float value)
{
    const int exponent = (int)(float_bits(value) - float_bits(0.70710678f)) >> 23;
    const float near_one = bits_float(float_bits(value) - ((uint32)exponent << 23));
    const float ratio = (near_one - 1) * reciprocal(near_one + 1), square = ratio * ratio;
    const float series = 2 + square * (2.f / 3 + square * (2.f / 5 + square * (2.f / 7)));
    return exponent * (1 / LOG2_E) + ratio * series;
}

/* Takes a row's weights over all its keys, adds the sink, and returns what its sums must be
 * multiplied by. That is 0 for a row with no keys. */
DEVICE float finish_row(const attention_arguments &arguments, query_row row, softmax_part part,
                        bool writes_lse)
{
    float factor = arguments.value_scale ? read_value(arguments.value_scale) : 1;
    if (arguments.sinks)
        factor *= join(part, {LOG2_E * read_value(arguments.sinks + row.head), 1}).own;
    if (writes_lse && arguments.lse.base) {
        const float lse = part.total > 0 ? part.top * (1 / LOG2_E) + natural_logarithm(part.total)
                          : part.total == 0 ? minus_infinity()
                                            : part.total;
        global_write(row.in(arguments.lse), to_element<TYPE_FP32>(lse));
    }
    return part.total == 0 ? 0 : factor * reciprocal(part.total);
}

/* Calls `act(run, i, column)` for each run of a lane's consecutive sums in one box of one row of
 * instructions. Where V was read in pairs, this interleaves the even columns with the odd ones. */
template <typename SUMS, typename ACT>
DEVICE void for_each_run(const SUMS &sums, int down, int box, ACT act)
{
    typedef typename SUMS::instruction instruction;
    constexpr int BOX_WIDTH = BOX_COLUMNS / instruction::N;
    constexpr int RUN = instruction::RUN;
    UNROLL
    for (int along = box * BOX_WIDTH; along < MIN((box + 1) * BOX_WIDTH, SUMS::WIDTH); along++) {
        const int half = along % VALUES_PER_ELEMENT, even = along - half;
        UNROLL
        for (int at = 0; at < instruction::SUMS; at += RUN) {
            float run[RUN];
            UNROLL
            for (int i = half * RUN; i < (half + 1) * RUN; i++)
                run[i % RUN] =
                    sums.sums[down][even + i % VALUES_PER_ELEMENT][at + i / VALUES_PER_ELEMENT];
            act(run, lane_rows<SUMS>::index_of(down, at),
                even * instruction::N +
                    VALUES_PER_ELEMENT * instruction::sum_column(lane_index(), at) + half * RUN);
        }
    }
}

constexpr int VALUE_BOXES = DIVIDE_UP(VALUE_SIZE, BOX_COLUMNS);

template <typename SUMS>
DEVICE void store_part(const attention_arguments &arguments, const attention_item &item,
                       int first_row, const SUMS &sums, const softmax_part *parts)
{
    typedef lane_rows<SUMS> rows;
    int64 index[rows::COUNT];
    bool inside[rows::COUNT];
    UNROLL
    for (int i = 0; i < rows::COUNT; i++) {
        index[i] =
            row_of(arguments, item, first_row + rows::row(i)).part_index(arguments, item.slot);
        inside[i] = first_row + rows::row(i) < item.rows;
        if (inside[i] && rows::leads())
            global_write(arguments.part_states + index[i] * sizeof(softmax_part),
                         __builtin_bit_cast(packet<8>, parts[i]));
    }
    UNROLL
    for (int piece = 0; piece < SUMS::HEIGHT * VALUE_BOXES; piece++)
        for_each_run(sums, piece / VALUE_BOXES, piece % VALUE_BOXES,
                     [&](const float *run, int i, int column) {
                         packet<4 * SUMS::instruction::RUN> bits;
                         UNROLL
                         for (int at = 0; at < SUMS::instruction::RUN; at++)
                             bits.word[at] = float_bits(run[at]);
                         if (inside[i] && (VALUE_SIZE == rows::COLUMNS || column < VALUE_SIZE))
                             global_write(
                                 arguments.part_sums + 4 * (index[i] * VALUE_SIZE + column), bits);
                     });
}

/* One row of instructions goes through `lines`, the wave's own shared memory, a box at a time. Each
 * lane then stores 16 bytes at once. */
template <typename SUMS>
DEVICE void store_rows(const attention_arguments &arguments, const attention_item &item,
                       int first_row, const SUMS &sums, int down, const float *factors,
                       uint32 lines)
{
    typedef typename SUMS::instruction instruction;
    constexpr int RUN = instruction::RUN, PASS_ROWS = WAVE_LANES / 8,
                  PASSES = instruction::M / PASS_ROWS;
    const int line = lane_index() / 8, chunk = lane_index() % 8;
    char *targets[PASSES];
    UNROLL
    for (int pass = 0; pass < PASSES; pass++)
        targets[pass] =
            row_of(arguments, item, first_row + pass * PASS_ROWS + line).in(arguments.out) +
            16 * chunk;

    UNROLL
    for (int box = 0; box < VALUE_BOXES; box++) {
        wave_barrier();
        for_each_run(sums, down, box, [&](const float *run, int i, int column) {
            packet<2 * RUN> rounded;
            UNROLL
            for (int at = 0; at < RUN; at += 2)
                rounded.word[at / 2] =
                    pack_pair<INPUT_TYPE>(run[at] * factors[i], run[(at + 1) % RUN] * factors[i]);
            shared_write(lines +
                             (lane_rows<SUMS>::row(i) - down * instruction::M) * OUTPUT_LINE_BYTES +
                             2 * (column - box * BOX_COLUMNS),
                         rounded);
        });
        wave_barrier();
        UNROLL
        for (int pass = 0; pass < PASSES; pass++) {
            const int row = pass * PASS_ROWS + line;
            const packet<16> values = shared_read<16>(lines + row * OUTPUT_LINE_BYTES + 16 * chunk);
            if (first_row + row < item.rows &&
                (VALUE_SIZE % BOX_COLUMNS == 0 || box * BOX_COLUMNS + 8 * chunk < VALUE_SIZE))
                global_write(targets[pass] + 2 * box * BOX_COLUMNS, values);
        }
    }
}

/* Stores a wave's sums, whose rows start at `first_row` of the unit. */
template <typename SUMS>
DEVICE void store_output(const attention_arguments &arguments, const attention_item &item,
                         int first_row, const SUMS &sums, const softmax_part *parts, uint32 lines)
{
    typedef lane_rows<SUMS> rows;
    if (arguments.splits.value > 1)
        return store_part(arguments, item, first_row, sums, parts);
    float factors[rows::COUNT];
    UNROLL
    for (int i = 0; i < rows::COUNT; i++) {
        const int row = first_row + rows::row(i);
        factors[i] = finish_row(arguments, row_of(arguments, item, row), parts[i],
                                row < item.rows && rows::leads());
    }
    UNROLL
    for (int down = 0; down < SUMS::HEIGHT; down++)
        store_rows(arguments, item, first_row + down * SUMS::instruction::M, sums, down, factors,
                   lines);
}

/* Four columns of a row, summed over some of its parts. */
struct merged_columns {
    softmax_part part;
    float sums[4];

    MEMBER void add(const merged_columns &other)
    {
        const part_factors factors = join(part, other.part);
        UNROLL
        for (int i = 0; i < 4; i++)
            sums[i] = sums[i] * factors.own + other.sums[i] * factors.other;
    }

    MEMBER void add_lane(int mask)
    {
        auto words = __builtin_bit_cast(packet<sizeof(merged_columns)>, *this);
        UNROLL
        for (uint32 &word : words.word)
            word = shuffle_xor(word, mask);
        add(__builtin_bit_cast(merged_columns, words));
    }
};

constexpr int MERGE_LANES = MERGE_COLUMNS / 4, MERGE_GROUPS = WAVE_LANES / MERGE_LANES;

/* Adds up every MERGE_GROUPS-th part, with the loads of several in flight. */
DEVICE merged_columns merge_parts(const attention_arguments &arguments, query_row row,
                                  slot_range slots, int column)
{
    constexpr int AT_ONCE = 8;
    merged_columns merged = {{LOWEST, 0}};
    NO_UNROLL
    for (int first = lane_index() / MERGE_LANES; first < slots.count;
         first += AT_ONCE * MERGE_GROUPS) {
        merged_columns loaded[AT_ONCE];
        UNROLL
        for (int i = 0; i < AT_ONCE; i++) {
            const int64 index = row.part_index(
                arguments, slots.first + MIN(first + i * MERGE_GROUPS, slots.count - 1));
            const packet<16> sums =
                global_read<16>(arguments.part_sums + 4 * (index * VALUE_SIZE + column));
            loaded[i].part = read_value((const softmax_part *)arguments.part_states + index);
            UNROLL
            for (int at = 0; at < 4; at++)
                loaded[i].sums[at] = bits_float(sums.word[at]);
        }
        UNROLL
        for (int i = 0; i < AT_ONCE; i++)
            if (first + i * MERGE_GROUPS < slots.count)
                merged.add(loaded[i]);
    }
    return merged;
}

/* The order of the additions depends on the count of parts alone, so every run gives the same bits.
 */
KERNEL(cktune_merge, attention_arguments, MERGE_THREADS, 1)
{
    constexpr uint32 ROW_WAVES = DIVIDE_UP(VALUE_SIZE, MERGE_COLUMNS);
    const uint32 wave = block_index() * (MERGE_THREADS / WAVE_LANES) + wave_index();
    const int column = wave % ROW_WAVES * MERGE_COLUMNS + lane_index() % MERGE_LANES * 4;
    int token = wave / ROW_WAVES;
    const int head = divide_in_place(token, arguments.heads);
    const int sequence = token / arguments.queries, query = token % arguments.queries;
    await_inputs();
    if (sequence >= arguments.batch)
        return;
    const sequence_extent queries =
        extent_of(arguments.query_starts, nullptr, sequence, arguments.queries);
    if (query >= queries.length)
        return;

    const query_row row = {sequence, queries.start, query, head};
    const slot_range slots =
        BALANCES && arguments.slot_ranges
            ? read_value((const slot_range *)arguments.slot_ranges + sequence)
            : slot_range{sequence * arguments.splits.value, arguments.splits.value};
    merged_columns merged = merge_parts(arguments, row, slots, MIN(column, VALUE_SIZE - 4));
    UNROLL
    for (int mask = MERGE_LANES; mask < WAVE_LANES; mask *= 2)
        merged.add_lane(mask);
    if (lane_index() >= MERGE_LANES || column >= VALUE_SIZE)
        return;
    const float factor = finish_row(arguments, row, merged.part, column == 0);
    global_write<8>(row.in(arguments.out) + 2 * column,
                    {{pack_pair<INPUT_TYPE>(merged.sums[0] * factor, merged.sums[1] * factor),
                      pack_pair<INPUT_TYPE>(merged.sums[2] * factor, merged.sums[3] * factor)}});
}
