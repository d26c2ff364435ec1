/* The portable_attention family: flash attention by MFMA, WMMA or mma.sync.
 *
 * A block takes TILE_M rows, and steps through their keys TILE_N at a time. Its waves share out the
 * rows, or in decoding, where there are few, each step's keys. A wave multiplies Q by K, turns the
 * scores into weights in its registers, and multiplies those by V. The weights of the next slice of
 * keys are computed between the matrix instructions of this one. Waves that shared out the keys
 * join their sums at the end, in order. */
#pragma once

#include "attention/loader.h"

constexpr int WAVE_ROWS = TILE_M / WAVES_M, WAVE_KEYS = TILE_N / WAVES_N;
constexpr int SLICE = SLICE_COLUMNS<INPUT_TYPE, MATRIX_SIZE>, BOX_SLICES = BOX_COLUMNS / SLICE;
constexpr int HEAD_SLICES = DIVIDE_UP(HEAD_SIZE, SLICE), KEY_SLICES = WAVE_KEYS / SLICE;

typedef accumulator_tile<INPUT_TYPE, WAVE_ROWS, WAVE_KEYS, MATRIX_SIZE> wave_scores;
typedef accumulator_tile<INPUT_TYPE, WAVE_ROWS, DIVIDE_UP(VALUE_SIZE, MATRIX_SIZE) * MATRIX_SIZE,
                         MATRIX_SIZE>
    wave_output;
typedef operand_tile<INPUT_TYPE, WAVE_ROWS, SLICE, OPERAND_A, MATRIX_SIZE> row_slice;
typedef operand_tile<INPUT_TYPE, MATRIX_SIZE, SLICE, OPERAND_B, MATRIX_SIZE> column_fragment;
typedef lane_rows<wave_output> output_rows;

constexpr int VALUE_FRAGMENTS = wave_output::WIDTH / VALUES_PER_ELEMENT;
constexpr int FRAGMENT_MULTIPLIES =
    VALUES_PER_ELEMENT * row_slice::HEIGHT * attention_mma::INSTRUCTIONS;

/* The COUNT fragments of K or V in one product, which `read(index)` brings a few ahead of their
 * use. */
template <int COUNT> struct fragment_ring {
    static constexpr int AHEAD = MIN(BYTES_AHEAD / (int)sizeof(attention_mma::fragment), COUNT);
    attention_mma::fragment held[AHEAD];

    template <typename READ> MEMBER explicit fragment_ring(READ read)
    {
        UNROLL
        for (int i = 0; i < AHEAD; i++)
            held[i] = read(i);
    }

    /* Calls `use(along, b, odd)` for each of a slice's WIDTH fragments. A fragment of fp8 pairs
     * gets two calls: with its even columns, and with its odd ones. */
    template <int WIDTH, typename READ, typename USE>
    MEMBER void take(int slice, READ read, USE use)
    {
        UNROLL
        for (int along = 0; along < WIDTH; along++) {
            const int i = slice * WIDTH + along;
            UNROLL
            for (int odd = 0; odd < VALUES_PER_ELEMENT; odd++)
                use(along, widen_columns(held[i % AHEAD], odd), odd);
            if (i + AHEAD < COUNT)
                held[i % AHEAD] = read(i + AHEAD);
        }
    }
};

template <typename SUMS>
DEVICE void multiply_column(SUMS &sums, int along, const row_slice &a, attention_mma::fragment b)
{
    UNROLL
    for (int down = 0; down < SUMS::HEIGHT; down++)
        attention_mma::multiply(sums.sums[down][along], a.fragments[0][down], b);
}

/* Staged keys may overwrite a Q that has moved on to registers. */
constexpr bool HOLDS_QUERIES = QUERIES == QUERIES_IN_REGISTERS;
constexpr int QUERY_OFFSET = HOLDS_QUERIES && !LOADS_DIRECTLY ? 0 : STAGES * STAGE_BYTES;
static_assert(QUERY_OFFSET + HEAD_BOXES * query_box::BYTES <= SHARED_BYTES,
              "the host has counted too little shared memory");

struct attention_wave {
    const attention_arguments &arguments;
    const attention_item &item;
    const uint32 shared;
    const int wave_row, wave_key;
    const score_scale by;
    key_range seen_by_any, seen_by_all;
    row_slice queries[HOLDS_QUERIES ? HEAD_SLICES : VALUES_PER_ELEMENT];
    online_softmax<wave_scores> softmax;
    wave_output output;

    MEMBER attention_wave(const attention_arguments &all, const attention_item &work, uint32 memory,
                          int wave)
        : arguments(all), item(work), shared(memory), wave_row(wave % WAVES_M * WAVE_ROWS),
          wave_key(wave / WAVES_M * WAVE_KEYS), by(all)
    {
        const int row = item.first_row + wave_row;
        seen_by_any = row < item.rows ? item.seen_by_any(arguments, row, WAVE_ROWS) : key_range{};
        seen_by_all = item.seen_by_all(arguments, row, WAVE_ROWS);
        softmax.start();
        zero(output);
    }

    MEMBER void read_queries(row_slice &to, int slice) const
    {
        load<true>(to,
                   query_box{shared + QUERY_OFFSET, (uint32)slice / BOX_SLICES * query_box::BYTES},
                   wave_row, slice % BOX_SLICES);
    }

    MEMBER void take_queries(const query_loader &loader)
    {
        loader.put(shared + QUERY_OFFSET);
        block_barrier();
        UNROLL
        for (int slice = 0; slice < HOLDS_QUERIES * HEAD_SLICES; slice++)
            read_queries(queries[slice], slice);
    }

    /* Fragments of K are numbered along the keys, and then along the columns. */
    MEMBER attention_mma::fragment read_keys(uint32 keys, int index) const
    {
        const int slice = index / wave_scores::WIDTH;
        column_fragment b;
        const uint32 line = index % wave_scores::WIDTH * MATRIX_SIZE;
        load<true>(b, key_box{keys, slice / BOX_SLICES * BOX_PITCH + line * key_box::LINE_BYTES},
                   wave_key, slice % BOX_SLICES);
        return b.fragments[0][0];
    }

    MEMBER void score(wave_scores &scores, uint32 keys)
    {
        constexpr int WIDTH = wave_scores::WIDTH, SLICES = HEAD_SLICES / VALUES_PER_ELEMENT;
        const auto read = [&](int index) { return read_keys(keys, index); };
        fragment_ring<SLICES * WIDTH> ring(read);
        zero(scores);
        schedule_fence();
        UNROLL
        for (int slice = 0; slice < SLICES; slice++) {
            const int first = VALUES_PER_ELEMENT * slice;
            UNROLL
            for (int odd = 0; odd < !HOLDS_QUERIES * VALUES_PER_ELEMENT; odd++)
                read_queries(queries[odd], first + odd);
            ring.take<WIDTH>(slice, read, [&](int along, attention_mma::fragment b, int odd) {
                multiply_column(scores, along, queries[HOLDS_QUERIES * first + odd], b);
            });
            interleave_arithmetic<WIDTH, FRAGMENT_MULTIPLIES, attention_mma::READS, 1>();
        }
    }

    MEMBER row_slice weigh(const wave_scores &scores, int slice)
    {
        row_slice weights;
        UNROLL
        for (int down = 0; down < wave_scores::HEIGHT; down++)
            weights.fragments[0][down] = lane_rows<wave_scores>::operand<INPUT_TYPE>(
                scores, down, slice,
                [&](float score, int i) { return softmax.weigh(score, i, by.scale); });
        return weights;
    }

    /* Fragments of V are numbered along the columns, and then along the keys. */
    MEMBER attention_mma::fragment read_values(uint32 values, int index) const
    {
        const int column = index % VALUE_FRAGMENTS * MATRIX_SIZE;
        column_fragment b;
        load<true>(b, value_box{values, (uint32)column / BOX_COLUMNS * BOX_PITCH},
                   column % BOX_COLUMNS, wave_key / SLICE + index / VALUE_FRAGMENTS);
        return b.fragments[0][0];
    }

    MEMBER void add_values(const wave_scores &scores, uint32 values)
    {
        constexpr int WIDTH = VALUE_FRAGMENTS, WEIGHT_INSTRUCTIONS = 28 * wave_scores::HEIGHT;
        const auto read = [&](int index) { return read_values(values, index); };
        fragment_ring<KEY_SLICES * WIDTH> ring(read);
        row_slice weights = weigh(scores, 0);
        schedule_fence();
        UNROLL
        for (int slice = 0; slice < KEY_SLICES; slice++) {
            ring.take<WIDTH>(slice, read, [&](int along, attention_mma::fragment b, int odd) {
                multiply_column(output, VALUES_PER_ELEMENT * along + odd, weights, b);
            });
            if (slice + 1 < KEY_SLICES)
                weights = weigh(scores, slice + 1);
            interleave_arithmetic<WIDTH, FRAGMENT_MULTIPLIES,
                                  TRANSPOSING_READS ? 2 : attention_mma::READS,
                                  DIVIDE_UP(WEIGHT_INSTRUCTIONS, WIDTH * FRAGMENT_MULTIPLIES)>();
        }
    }

    MEMBER void step(int index, uint32 stage)
    {
        const int first_key = item.first_key + index * TILE_N + wave_key;
        if (first_key >= seen_by_any.end || first_key + WAVE_KEYS <= seen_by_any.first)
            return;
        wave_scores scores;
        score(scores, stage);
        cap(scores, by);
        mask(scores, arguments, item, item.first_row + wave_row, first_key, seen_by_all);
        softmax.follow(scores, by.scale,
                       [&](const float *factors) { output_rows::scale(output, factors); });
        add_values(scores, stage + VALUES_OFFSET);
    }
};

/* Waves that share out the keys load just their own, so they need not wait for each other. */
DEVICE void stage_barrier()
{
    if (WAVES_M == 1)
        wave_barrier();
    else
        block_barrier();
}

#if LOADS_DIRECTLY
/* A ring of stages. Where waves share a stage, it is refilled behind the step's one barrier. */
DEVICE void step_through_keys(attention_wave &state, int wave)
{
    cache_loader<true> keys(state.arguments, state.item);
    cache_loader<false> values(state.arguments, state.item);
    const auto copy = [&](int step, uint32 stage) __attribute__((always_inline))
    {
        keys.copy(step, state.shared + stage * STAGE_BYTES, wave);
        values.copy(step, state.shared + stage * STAGE_BYTES + VALUES_OFFSET, wave);
        end_copy_group();
        keys.find_pages(step + 1);
        values.find_pages(step + 1);
        schedule_fence();
    };
    query_loader queries;
    queries.fetch(state.arguments, state.item);
    UNROLL
    for (int step = 0; step < STAGES - 1; step++)
        copy(step, step);
    state.take_queries(queries);

    uint32 stage = 0, spare = STAGES - 1;
    NO_UNROLL
    for (int step = 0; step < state.item.steps; step++) {
        constexpr int COPIES = PASSES * CACHE_BOXES;
        if (WAVES_M > 1)
            wait_for_copies<STAGES - 2, COPIES>();
        stage_barrier();
        copy(step + STAGES - 1, spare);
        if (WAVES_M == 1) {
            wait_for_copies<STAGES - 1, COPIES>();
            stage_barrier();
        }
        state.step(step, state.shared + stage * STAGE_BYTES);
        spare = stage;
        stage = stage + 1 < STAGES ? stage + 1 : 0;
    }
    wait_for_copies<0, 0>();
}
#else
/* One stage. Staged loads are in flight to registers during the step before. Plain ones are not,
 * which leaves those registers to the largest heads. */
DEVICE void step_through_keys(attention_wave &state, int)
{
    cache_loader<true> keys(state.arguments, state.item);
    cache_loader<false> values(state.arguments, state.item);
    query_loader queries;
    queries.fetch(state.arguments, state.item);
    if (LOAD_PATH == KEYS_STAGED) {
        keys.fetch(0);
        values.fetch(0);
    }
    state.take_queries(queries);
    block_barrier();

    NO_UNROLL
    for (int step = 0; step < state.item.steps; step++) {
        if (LOAD_PATH == KEYS_PLAIN)
            keys.fetch(step);
        stage_barrier();
        keys.put(state.shared);
        if (LOAD_PATH == KEYS_PLAIN)
            values.fetch(step);
        values.put(state.shared + VALUES_OFFSET);
        if (LOAD_PATH == KEYS_STAGED && step + 1 < state.item.steps) {
            keys.fetch(step + 1);
            values.fetch(step + 1);
        }
        stage_barrier();
        state.step(step, state.shared);
    }
}
#endif

/* What a wave leaves for the first one with the same rows, lane by lane. */
constexpr int LEFT_PARTS_BYTES = 8 * WAVE_LANES * output_rows::COUNT;
constexpr int LEFT_BYTES = LEFT_PARTS_BYTES + 4 * WAVE_ROWS * output_rows::COLUMNS;
constexpr int OUTPUT_OFFSET = (WAVES_N - 1) * WAVES_M * LEFT_BYTES;
static_assert(OUTPUT_OFFSET + WAVES_M * MATRIX_SIZE * OUTPUT_LINE_BYTES <= SHARED_BYTES,
              "the host has counted too little shared memory");

DEVICE void leave_sums(wave_output &output, const softmax_part *parts, uint32 to)
{
    UNROLL
    for (int i = 0; i < output_rows::COUNT; i++)
        shared_write(to + 8 * (i * WAVE_LANES + lane_index()),
                     __builtin_bit_cast(packet<8>, parts[i]));
    packet<16> four;
    int count = 0;
    output_rows::transform(output, [&](float sum, int, int) {
        four.word[count % 4] = float_bits(sum);
        if (count % 4 == 3)
            shared_write(to + LEFT_PARTS_BYTES + 16 * (count / 4 * WAVE_LANES + lane_index()),
                         four);
        count++;
        return sum;
    });
}

DEVICE void add_left_sums(wave_output &output, softmax_part *parts, uint32 from)
{
    part_factors factors[output_rows::COUNT];
    UNROLL
    for (int i = 0; i < output_rows::COUNT; i++)
        factors[i] =
            join(parts[i],
                 __builtin_bit_cast(softmax_part,
                                    shared_read<8>(from + 8 * (i * WAVE_LANES + lane_index()))));
    packet<16> four;
    int count = 0;
    output_rows::transform(output, [&](float sum, int i, int) {
        if (count % 4 == 0)
            four = shared_read<16>(from + LEFT_PARTS_BYTES +
                                   16 * (count / 4 * WAVE_LANES + lane_index()));
        return sum * factors[i].own + bits_float(four.word[count++ % 4]) * factors[i].other;
    });
}

KERNEL(cktune_product, attention_arguments, THREADS, BLOCKS_PER_UNIT)
{
    SHARED_MEMORY(shared, SHARED_BYTES);
    const int wave = wave_index();
#if PREFETCHES
    if (arguments.prefetched_keys)
        prefetch_first_keys(arguments);
#endif
    await_inputs(!arguments.runs_alone);
    attention_item item;
    if (!find_item(arguments, block_index(), item))
        return;
    attention_wave state(arguments, item, shared, wave);
    if (item.steps > 0)
        step_through_keys(state, wave);

    softmax_part parts[output_rows::COUNT];
    state.softmax.finish(state.by.scale, parts);
    block_barrier();
    if constexpr (WAVES_N > 1) {
        if (wave >= WAVES_M)
            leave_sums(state.output, parts, shared + (wave - WAVES_M) * LEFT_BYTES);
        block_barrier();
        if (wave >= WAVES_M)
            return;
        NO_UNROLL
        for (int other = 0; other < WAVES_N - 1; other++)
            add_left_sums(state.output, parts, shared + (other * WAVES_M + wave) * LEFT_BYTES);
    }
    store_output(arguments, item, item.first_row + state.wave_row, state.output, parts,
                 shared + OUTPUT_OFFSET + wave * MATRIX_SIZE * OUTPUT_LINE_BYTES);
}
