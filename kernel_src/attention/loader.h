/* How the portable kernel brings Q, K and V to shared memory.
 *
 * A tile is a row of boxes, each 64 columns wide. Eight lanes take one line of a box, so a thread
 * has the same few keys in every box, and finds each key's page once. It reads the block table a
 * step ahead. Nothing past a sequence's last key is read: such lines get zeros, or that key again.
 *
 * Staged fp8 is widened on its way to shared memory. Direct loads leave it as it is, and it is read
 * there as a 16-bit tile of half as many columns: VALUES_PER_ELEMENT is then 2. Each fragment is
 * widened into two, one of the even columns and one of the odd ones. Q's columns are stored in that
 * order too, and the output's are interleaved again when they are stored. */
#pragma once

#include "attention/output.h"
#include "tile/dequantize.h"
#include "tile/shared.h"

typedef matrix_instruction<INPUT_TYPE, MATRIX_SIZE> attention_mma;

constexpr int CACHE_BYTES = ELEMENT_BYTES<CACHE_TYPE>;
constexpr int HEAD_BOXES = DIVIDE_UP(HEAD_SIZE, BOX_COLUMNS);
constexpr int PASS_LINES = THREADS / 8, PASSES = TILE_N / PASS_LINES, WAVE_LINES = WAVE_LANES / 8;

/* The passes of a thread whose keys lie in one page. CDNA's order of K keeps only 8 lines together.
 */
constexpr int PAGE_LINES = WAVE_LANES == 32 ? 16 : 8;
constexpr int PAGE_PASSES =
    PAGE % 16 ? 1 : MIN(PAGE_LINES / (LOADS_DIRECTLY ? WAVE_LINES : 1), PASSES);

typedef shared_tile<INPUT_TYPE, TILE_M, BOX_COLUMNS, ROW_MAJOR, MATRIX_SIZE> query_box;
typedef shared_tile<INPUT_TYPE, TILE_N, BOX_COLUMNS, ROW_MAJOR, MATRIX_SIZE> key_box;

/* A chip that cannot transpose V as it reads it does so as it writes it. */
typedef shared_tile<INPUT_TYPE, BOX_COLUMNS, TILE_N, TRANSPOSING_READS ? COLUMN_MAJOR : ROW_MAJOR,
                    MATRIX_SIZE, TRANSPOSING_READS ? 0 : 8>
    value_box;

/* A line of staged fp8 fills two boxes at once, which must then start in different banks. */
constexpr bool WIDENS_ON_WRITE = CACHE_BYTES == 1 && VALUES_PER_ELEMENT == 1;
constexpr int BOX_PITCH = key_box::BYTES + (WIDENS_ON_WRITE ? 16 : 0);
constexpr int CACHE_KEY_BOXES = DIVIDE_UP(HEAD_BOXES, VALUES_PER_ELEMENT),
              CACHE_BOXES = CACHE_KEY_BOXES + DIVIDE_UP(VALUE_BOXES, VALUES_PER_ELEMENT);
constexpr int VALUES_OFFSET = CACHE_KEY_BOXES * BOX_PITCH, STAGE_BYTES = CACHE_BOXES * BOX_PITCH;

/* An e4m3 value is widened by moving its bits into place. That leaves it too small by the
 * difference of the two biases. */
typedef packed_format<INPUT_TYPE, TYPE_FP8, SCALE_NONE, false> fp8_format;

DEVICE uint32 correct_bias(uint32 moved)
{
    constexpr int GAIN = fp8_format::EXPONENT_BIAS - (CACHE_TYPE == TYPE_FP8 ? 7 : 8);
    return multiply_add_pairs<INPUT_TYPE>(moved, fp8_format::power(GAIN), fp8_format::NEGATIVE);
}

/* The two values in one half of a word, as INPUT_TYPE. */
DEVICE uint32 widen_pair(uint32 word, int half)
{
    constexpr int UP = fp8_format::MANTISSA_BITS - 3;
    return correct_bias(sign_extend_pair(word, half) << UP &
                        (0x8000 | 0x7F << UP) * fp8_format::BOTH);
}

/* The even or the odd columns of a fragment of K or V, as INPUT_TYPE. */
DEVICE attention_mma::fragment widen_columns(attention_mma::fragment pairs, bool odd)
{
    if constexpr (VALUES_PER_ELEMENT == 2) {
        UNROLL
        for (uint32 &word : pairs.word)
            word = correct_bias(fp8_format::widened(word, odd));
    }
    return pairs;
}

template <bool IS_KEY> struct cache_loader {
    static constexpr int COLUMNS = (IS_KEY ? HEAD_SIZE : VALUE_SIZE) / VALUES_PER_ELEMENT,
                         BOXES = DIVIDE_UP(COLUMNS, BOX_COLUMNS);
    static constexpr bool TRANSPOSES = !IS_KEY && !TRANSPOSING_READS;
    typedef typename conditional<IS_KEY, key_box, value_box>::type box_tile;

    /* One load is CHUNKS times 8 values, and a line takes LINE_LOADS of them in each lane. */
    static constexpr int CHUNKS = WIDENS_ON_WRITE && BOXES % 2 == 0 && COLUMNS % 16 == 0 ? 2 : 1;
    static constexpr int LOAD_BYTES = 8 * CHUNKS * CACHE_BYTES, LINE_LOADS = BOXES / CHUNKS;

    const attention_item &item;
    const attention_tensor &tensor;
    const char *start; /* of the head, in the sequence or in page 0 */
    const int *table;
    int pages[PASSES / PAGE_PASSES];
    packet<LOAD_BYTES> staged[PASSES][LINE_LOADS];

    MEMBER cache_loader(const attention_arguments &all, const attention_item &work)
        : item(work), tensor(IS_KEY ? all.k : all.v)
    {
        const char *head = tensor.base + item.kv_head * tensor.head;
        start = PAGE ? computed_once(head)
                     : head + item.sequence * tensor.batch + item.key_start * tensor.token;
        table = (const int *)computed_once(
            (const char *)(all.block_table + item.sequence * all.table_stride));
        find_pages(0);
    }

    /* A wave has consecutive lines, where they then share a page or are the ones that it reads. */
    DEVICE uint32 first_line(uint32 wave, int pass)
    {
        return WAVES_M == 1 || PAGE ? (wave * PASSES + pass) * WAVE_LINES
                                    : pass * PASS_LINES + wave * WAVE_LINES;
    }

    /* So has a thread, unless the lanes must land in order. */
    DEVICE uint32 line(int pass)
    {
        const uint32 group = (uint32)thread_index() / 8;
        return LOADS_DIRECTLY ? first_line(group / WAVE_LINES, pass) + group % WAVE_LINES
                              : group * PASSES + pass;
    }

    /* K's lines are ordered so that the scores come out as the operand that V needs. */
    DEVICE uint32 key_in_tile(int pass)
    {
        return IS_KEY ? attention_mma::operand_column(line(pass)) : line(pass);
    }

    MEMBER uint32 held_key(int step, int pass) const
    {
        return MIN(item.first_key + step * TILE_N + key_in_tile(pass), (uint32)item.keys - 1);
    }

    MEMBER void find_pages(int step)
    {
        if constexpr (PAGE > 0) {
            UNROLL
            for (int pass = 0; pass < PASSES; pass += PAGE_PASSES) {
                const uint32 index = held_key(step, pass) / PAGE_TOKENS;
                pages[pass / PAGE_PASSES] =
                    LOADS_DIRECTLY ? read_beside_copies(table, index) : read_value(table + index);
            }
        }
    }

    /* A line starts at `base` + `offset`. Without pages the base is the same in all lanes. */
    struct source_line {
        const char *base;
        uint32 offset;
        bool valid;
    };

    MEMBER source_line source(int step, int pass) const
    {
        const int first = item.first_key + step * TILE_N;
        const bool valid = (int)key_in_tile(pass) < item.keys - first;
        if constexpr (PAGE > 0) {
            /* A direct load skips a key that is not valid, so its offset may be the same in all
             * steps. */
            const uint32 key = LOADS_DIRECTLY
                                   ? (TILE_N % PAGE_TOKENS ? first : 0) + key_in_tile(pass)
                                   : held_key(step, pass);
            return {computed_once(start + (uint32)pages[pass / PAGE_PASSES] * tensor.batch),
                    key % PAGE_TOKENS * (uint32)tensor.token, valid};
        }
        return {start + first * tensor.token, key_in_tile(pass) * (uint32)tensor.token, valid};
    }

    DEVICE bool has_column(int load, int chunk)
    {
        return (load + 1) * CHUNKS * BOX_COLUMNS <= COLUMNS ||
               (load * BOX_COLUMNS + 8 * chunk) * CHUNKS < COLUMNS;
    }

#if LOADS_DIRECTLY
    /* Lanes land in order, so the swizzle is applied to what they load. */
    MEMBER void copy(int step, uint32 boxes, int wave)
    {
        UNROLL
        for (int pass = 0; pass < PASSES; pass++) {
            const source_line from = source(step, pass);
            const uint32 chunk = lane_index() % 8 ^ box_tile::swizzle(line(pass));
            UNROLL
            for (int load = 0; load < LINE_LOADS; load++)
                buffer_copy(from.base + load * 2 * BOX_COLUMNS, step < item.steps,
                            from.offset + 16 * chunk, from.valid && has_column(load, chunk),
                            boxes + load * BOX_PITCH +
                                first_line(wave, pass) * key_box::LINE_BYTES);
        }
    }
#endif

    MEMBER void fetch(int step)
    {
        const int chunk = lane_index() % 8;
        UNROLL
        for (int pass = 0; pass < PASSES; pass++) {
            const source_line from = source(step, pass);
            UNROLL
            for (int load = 0; load < LINE_LOADS; load++) {
                const uint32 along = (8 * load + chunk) * LOAD_BYTES;
                if constexpr (PAGE > 0)
                    staged[pass][load] = global_read<LOAD_BYTES>(
                        from.base + from.offset + (has_column(load, chunk) ? along : 0));
                else
                    staged[pass][load] =
                        buffer_load<LOAD_BYTES>(from.base, true, from.offset + along,
                                                from.valid && has_column(load, chunk));
            }
        }
        find_pages(step + 1);
        schedule_fence();
    }

    /* Eight of the values that one load has brought, as INPUT_TYPE. */
    MEMBER packet<16> values(int pass, int load, int half) const
    {
        const uint32 *words = staged[pass][load].word;
        packet<16> result;
        UNROLL
        for (int i = 0; i < 4; i++)
            result.word[i] =
                CACHE_BYTES == 2 ? words[i] : widen_pair(words[2 * half + i / 2], i % 2);
        return result;
    }

    /* Writes eight columns of this thread's keys, from column 8 * `chunk` on. */
    MEMBER void put_lines(const packet<16> (&lines)[PASSES], uint32 box, uint32 chunk) const
    {
        if constexpr (TRANSPOSES) {
            UNROLL
            for (int column = 0; column < 8; column++) {
                packet<2 * PASSES> keys;
                UNROLL
                for (int i = 0; i < PASSES / 2; i++)
                    keys.word[i] =
                        pick_bytes(lines[2 * i].word[column / 2], lines[2 * i + 1].word[column / 2],
                                   column % 2 ? 0x7632 : 0x5410);
                shared_write(
                    box + computed_once(chunk / 8 * BOX_PITCH +
                                        box_tile::offset(chunk % 8 * 8 + column, 2 * line(0))),
                    keys);
            }
        } else {
            UNROLL
            for (int pass = 0; pass < PASSES; pass++)
                shared_write(box + computed_once(chunk / 8 * BOX_PITCH +
                                                 box_tile::offset(line(pass), chunk % 8 * 16)),
                             lines[pass]);
        }
    }

    MEMBER void put(uint32 boxes) const
    {
        UNROLL
        for (int i = 0; i < BOXES; i++) {
            packet<16> lines[PASSES];
            UNROLL
            for (int pass = 0; pass < PASSES; pass++)
                lines[pass] = values(pass, i / CHUNKS, i % CHUNKS);
            const uint32 chunk = lane_index() % 8 * CHUNKS + i % CHUNKS;
            put_lines(lines, boxes + (i - i % CHUNKS) * BOX_PITCH, chunk);
        }
    }
};

/* Q is loaded once. Rows past the last repeat it, and columns past the last are zeros. */
struct query_loader {
    static constexpr int QUERY_PASSES = DIVIDE_UP(TILE_M, PASS_LINES);
    packet<16> staged[QUERY_PASSES][HEAD_BOXES];

    MEMBER void fetch(const attention_arguments &arguments, const attention_item &item)
    {
        UNROLL
        for (int pass = 0; pass < QUERY_PASSES; pass++) {
            const int row =
                item.first_row + MIN(pass * PASS_LINES + (uint32)thread_index() / 8, TILE_M - 1);
            const char *from = row_of(arguments, item, MIN(row, item.rows - 1)).in(arguments.q);
            UNROLL
            for (int box = 0; box < HEAD_BOXES; box++) {
                const int column = box * BOX_COLUMNS + lane_index() % 8 * 8;
                staged[pass][box] = {};
                if (HEAD_SIZE % BOX_COLUMNS == 0 || column < HEAD_SIZE)
                    staged[pass][box] = global_read<16>(from + 2 * column);
            }
        }
    }

    /* Where K is read in pairs, each slice of even columns is followed by one of odd columns. */
    DEVICE void put_chunk(uint32 box, uint32 line, packet<16> columns)
    {
        constexpr uint32 SLICE_BYTES = attention_mma::SLICE_BYTES;
        const uint32 byte = lane_index() % 8 * 16, along = byte % (2 * SLICE_BYTES);
        if constexpr (VALUES_PER_ELEMENT == 1) {
            shared_write(box + query_box::offset(line, byte), columns);
        } else {
            UNROLL
            for (int odd = 0; odd < 2; odd++) {
                const uint32 selector = odd ? 0x7632 : 0x5410;
                shared_write<8>(box + query_box::offset(line, byte - along / 2 + odd * SLICE_BYTES),
                                {{pick_bytes(columns.word[0], columns.word[1], selector),
                                  pick_bytes(columns.word[2], columns.word[3], selector)}});
            }
        }
    }

    MEMBER void put(uint32 boxes) const
    {
        UNROLL
        for (int i = 0; i < QUERY_PASSES * HEAD_BOXES; i++) {
            const uint32 line = i / HEAD_BOXES * PASS_LINES + (uint32)thread_index() / 8;
            if (TILE_M % PASS_LINES == 0 || line < TILE_M)
                put_chunk(boxes + i % HEAD_BOXES * query_box::BYTES, line,
                          staged[i / HEAD_BOXES][i % HEAD_BOXES]);
        }
    }
};

#if PREFETCHES
DEVICE void prefetch_row(const char *row, int bytes)
{
    for (int at = 0; at < bytes; at += 128)
        prefetch_input(row + at);
}

/* Memory is idle while the previous kernel finishes. This uses the time to bring into L2 what the
 * block reads first, on the guess that its sequence has the greatest length. */
DEVICE void prefetch_first_keys(const attention_arguments &arguments)
{
    attention_item item;
    const int part = place_item(arguments, block_index(), item);
    set_lengths(arguments, {0, arguments.queries}, {0, arguments.keys}, item);
    share_keys(arguments, part, arguments.splits.value, item);
    const int *table = arguments.block_table + item.sequence * arguments.table_stride;
    const int end = MIN(item.first_key + item.steps * TILE_N, item.keys);
    if (thread_index() < TILE_M && item.first_row + thread_index() < item.rows &&
        !arguments.query_starts)
        prefetch_row(row_of(arguments, item, item.first_row + thread_index()).in(arguments.q),
                     2 * HEAD_SIZE);
    if (PAGE && item.first_key + thread_index() * 32ll * PAGE < end)
        prefetch_input((const char *)(table + item.first_key / PAGE_TOKENS + 32 * thread_index()));

    for (int key = item.first_key + thread_index();
         key < MIN(end, item.first_key + arguments.prefetched_keys); key += THREADS) {
        const int outer = PAGE ? peek_input(table + key / PAGE_TOKENS) : item.sequence;
        const int token = PAGE ? key % PAGE_TOKENS : key;
        if (arguments.key_lengths && key >= peek_input(arguments.key_lengths + item.sequence))
            return;
        prefetch_row(query_row{outer, 0, token, item.kv_head}.in(arguments.k),
                     HEAD_SIZE * CACHE_BYTES);
        prefetch_row(query_row{outer, 0, token, item.kv_head}.in(arguments.v),
                     VALUE_SIZE * CACHE_BYTES);
    }
}
#endif
