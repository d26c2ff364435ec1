/* Copies operands into the workspace, in a form that wide loads can take: lines that are
 * aligned, padded with zeros, and transposed if need be.
 *
 * There are three methods. Lines that are only misaligned are read as aligned vectors and
 * shifted in registers. A transposition goes through shared memory, one square at a time. Any
 * other rearrangement gathers each vector element by element. */
#pragma once

#include "product/parameters.h"

constexpr int REPACK_ELEMENTS = 16 / INPUT_BYTES;
constexpr int SQUARE_VECTORS = REPACK_SQUARE / REPACK_ELEMENTS; /* in one of its lines */

/* A thread's share of a square, in elements and in vectors. */
constexpr int SQUARE_RUN = REPACK_SQUARE * REPACK_SQUARE / PASS_THREADS;
constexpr int SQUARE_TURNS = SQUARE_RUN / REPACK_ELEMENTS;

DEVICE void insert_element(packet<16> &vector, int index, packet<INPUT_BYTES> element)
{
    vector.word[index * INPUT_BYTES / 4] |= element.word[0] << 8 * (index * INPUT_BYTES % 4);
}

/* Takes values. A choice between two elements of an array can become an index, and put it in
 * scratch. */
DEVICE uint32 pick_word(bool first, uint32 a, uint32 b)
{
    return first ? a : b;
}

/* The 16 bytes from byte `shift` of two aligned vectors. */
DEVICE packet<16> funnel(packet<16> low, packet<16> high, int shift)
{
    uint32 word[8];
    UNROLL
    for (int i = 0; i < 8; i++)
        word[i] = i < 4 ? low.word[i % 4] : high.word[i % 4];
    UNROLL
    for (int i = 0; i < 6; i++)
        word[i] = pick_word(shift & 8, word[i + 2], word[i]);
    UNROLL
    for (int i = 0; i < 5; i++)
        word[i] = pick_word(shift & 4, word[i + 1], word[i]);
    UNROLL
    for (int i = 0; i < 4; i++)
        low.word[i] = pick_bytes(word[i], word[i + 1], 0x3210 + shift % 4 * 0x1111);
    return low;
}

/* Whole vectors are read only where they lie within the line. */
DEVICE packet<16> read_unaligned(const char *line, int first, int length)
{
    const char *from = line + (int64)first * INPUT_BYTES;
    const int shift = (uint64)from % 16;
    if (first >= REPACK_ELEMENTS && first <= length - 2 * REPACK_ELEMENTS)
        return funnel(global_read<16>(from - shift), global_read<16>(from - shift + 16), shift);
    packet<16> vector = {};
    UNROLL
    for (int i = 0; i < REPACK_ELEMENTS; i++)
        if (first + i < length)
            insert_element(vector, i, global_read<INPUT_BYTES>(from + i * INPUT_BYTES));
    return vector;
}

DEVICE void align_lines(const repack_job &job, uint32 block)
{
    const uint32 in_line = job.pitch / REPACK_ELEMENTS, in_matrix = in_line * job.lines;
    const uint32 blocks = DIVIDE_UP(in_matrix, PASS_THREADS * REPACK_VECTORS);
    const int64 matrix = block / blocks;
    const uint32 first = block % blocks * PASS_THREADS * REPACK_VECTORS + thread_index();
    packet<16> vectors[REPACK_VECTORS];
    UNROLL
    for (int i = 0; i < REPACK_VECTORS; i++) {
        const uint32 index = MIN(first + i * PASS_THREADS, in_matrix - 1);
        const int64 line = matrix * job.from_matrix + index / in_line * job.from_line;
        vectors[i] = read_unaligned(job.from + line * INPUT_BYTES,
                                    index % in_line * REPACK_ELEMENTS, job.length);
    }
    UNROLL
    for (int i = 0; i < REPACK_VECTORS; i++)
        if (first + i * PASS_THREADS < in_matrix)
            global_write(job.to + 16 * (matrix * in_matrix + first + i * PASS_THREADS), vectors[i]);
}

/* Where a vector of one of the square's lines lies in shared memory. The XOR avoids bank conflicts,
 * both down the lines and along them. */
DEVICE uint32 square_offset(uint32 line, uint32 vector)
{
    const uint32 swizzle = line / MAX(8 / SQUARE_VECTORS, 1) % MIN(SQUARE_VECTORS, 8);
    return 16 * (line * SQUARE_VECTORS + (vector ^ swizzle));
}

/* Reads `count` elements of a line, and writes them to the square from its vector `first` on. */
DEVICE void read_run(const char *from, int64 apart, int count, uint32 square, int line, int first)
{
    packet<INPUT_BYTES> values[SQUARE_RUN] = {};
    UNROLL
    for (int i = 0; i < SQUARE_RUN; i++, from = computed_once(from + apart))
        if (i < count)
            values[i] = global_read<INPUT_BYTES>(from);
    UNROLL
    for (int turn = 0; turn < SQUARE_TURNS; turn++) {
        packet<16> vector = {};
        UNROLL
        for (int i = 0; i < REPACK_ELEMENTS; i++)
            insert_element(vector, i, values[turn * REPACK_ELEMENTS + i]);
        shared_write(square + square_offset(line, first + turn), vector);
    }
}

/* Neighbouring threads read neighbouring elements of the source, which belong to different lines.
 * So a thread holds a run of one line, as whole vectors. A full run needs no checks. */
DEVICE void read_square(const repack_job &job, const char *from, int lines, int length,
                        uint32 square)
{
    const int line = (uint32)thread_index() % REPACK_SQUARE;
    const int run = (uint32)thread_index() / REPACK_SQUARE;
    const int count = line < lines ? length - run * SQUARE_RUN : 0;
    const int64 apart = job.from_element * INPUT_BYTES;
    from += line * INPUT_BYTES + run * SQUARE_RUN * apart;
    if (count >= SQUARE_RUN)
        read_run(from, apart, SQUARE_RUN, square, line, run * SQUARE_TURNS);
    else if (count > 0)
        read_run(from, apart, count, square, line, run * SQUARE_TURNS);
}

/* Neighbouring threads write neighbouring vectors of a line. */
DEVICE void write_square(const repack_job &job, char *to, int lines, int length, uint32 square)
{
    const uint32 vector = (uint32)thread_index() % SQUARE_VECTORS;
    UNROLL
    for (int turn = 0; turn < SQUARE_TURNS; turn++) {
        const int line = (uint32)(thread_index() + turn * PASS_THREADS) / SQUARE_VECTORS;
        if (line < lines && (int)vector * REPACK_ELEMENTS < length)
            global_write(to + line * job.pitch * INPUT_BYTES + 16 * vector,
                         shared_read<16>(square + square_offset(line, vector)));
    }
}

DEVICE void transpose_square(const repack_job &job, uint32 block, uint32 square)
{
    const uint32 down = DIVIDE_UP((uint64)job.lines, REPACK_SQUARE),
                 across = DIVIDE_UP((uint64)job.pitch, REPACK_SQUARE);
    const int64 matrix = block / across / down;
    const int64 line = (int64)(block / across % down) * REPACK_SQUARE;
    const int element = block % across * REPACK_SQUARE;
    const int lines = MIN(job.lines - line, REPACK_SQUARE), length = job.length - element;
    const int64 from = matrix * job.from_matrix + line + element * job.from_element;
    const int64 to = (matrix * job.lines + line) * job.pitch + element;
    read_square(job, job.from + from * INPUT_BYTES, lines, length, square);
    block_barrier<PASS_THREADS>();
    write_square(job, job.to + to * INPUT_BYTES, lines, length, square);
}

/* Each thread puts one vector together, element by element. */
DEVICE void gather_vector(const repack_job &job, uint32 block)
{
    const int index = block * PASS_THREADS + thread_index();
    int matrix = index;
    const int first = divide_in_place(matrix, job.line_vectors) * REPACK_ELEMENTS;
    const int line = divide_in_place(matrix, job.matrix_lines);
    if (matrix >= job.count)
        return;
    int band = matrix;
    matrix = divide_in_place(band, job.band);
    const char *from =
        job.from +
        (band * job.from_band + matrix * job.from_matrix + line * job.from_line) * INPUT_BYTES;
    const int skipped = divide_in_place(band, job.bands) * job.length;

    packet<INPUT_BYTES> values[REPACK_ELEMENTS] = {};
    UNROLL
    for (int i = 0; i < REPACK_ELEMENTS; i++) {
        int pixel = first + i;
        const int element = divide_in_place(pixel, job.pixel) - skipped;
        pixel -= job.first_pixel;
        if ((uint32)pixel < (uint32)job.pixels && (uint32)element < (uint32)job.length)
            values[i] = global_read<INPUT_BYTES>(
                from + (pixel * job.from_pixel + element * job.from_element) * INPUT_BYTES);
    }
    packet<16> vector = {};
    UNROLL
    for (int i = 0; i < REPACK_ELEMENTS; i++)
        insert_element(vector, i, values[i]);
    global_write(job.to + 16 * (int64)index, vector);
}

#if FOLDS_PHASES
/* Gathers the input or the filter with its phases folded: see convolution/phases.h. A thread takes
 * the same vector of several lines, so it works out each element's channel only once.
 * Backward-data's filter has one matrix for each channel, and the output channels along its lines.
 */
DEVICE void gather_phases(const repack_job &job, uint32 block, const phase_map &map,
                          const phased_tensor &tensor)
{
    constexpr bool TURNED = OPERATION == OP_CONV_BWD_DATA;
    int group = block * PASS_THREADS + thread_index();
    const int in_line = divide_in_place(group, job.line_vectors);
    int at[RANK] = {in_line * REPACK_ELEMENTS};
    const int first = divide_in_place(at[0], job.pixel);
    at[0] -= job.first_pixel;

    /* An element that is not there is read from one that is, and masked. */
    packet<INPUT_BYTES> values[REPACK_VECTORS][REPACK_ELEMENTS];
    UNROLL
    for (int line = 0; line < REPACK_VECTORS; line++) {
        int matrix = group * REPACK_VECTORS + line;
        split_pixel(tensor, divide_in_place(matrix, job.matrix_lines), !TURNED, at);
        UNROLL
        for (int i = 0; i < REPACK_ELEMENTS; i++) {
            const int outer =
                TURNED ? MIN(first + i, map.out_channels - 1) : MIN(matrix, job.count - 1);
            uint32 offset;
            const bool inside =
                locate_phased(map, tensor, TURNED ? matrix : first + i, at, offset) &
                (!TURNED || first + i < map.out_channels);
            const char *from = job.from + outer_offset(map, tensor, outer) * INPUT_BYTES;
            const uint32 value =
                global_read<INPUT_BYTES>(from + (inside ? offset * INPUT_BYTES : 0)).word[0];
            values[line][i] = {{inside ? value : 0}};
        }
    }
    UNROLL
    for (int line = 0; line < REPACK_VECTORS; line++) {
        const int64 index = (int64)group * REPACK_VECTORS + line;
        packet<16> vector = {};
        UNROLL
        for (int i = 0; i < REPACK_ELEMENTS; i++)
            insert_element(vector, i, values[line][i]);
        if (index < job.count * job.lines)
            global_write(job.to + 16 * (index * job.line_vectors.value + in_line), vector);
    }
}

typedef with_phase_map<repack_arguments> pass_arguments;
#else
typedef repack_arguments pass_arguments;
#endif

DEVICE void repack(const repack_job &job, uint32 block, uint32 square)
{
    if (RANK > 0 && !FOLDS_PHASES && job.pixel.value)
        gather_vector(job, block);
    else if (job.from_element == 1)
        align_lines(job, block);
    else
        transpose_square(job, block, square);
}

KERNEL(cktune_repack, pass_arguments, PASS_THREADS, 1)
{
    SHARED_MEMORY(square, REPACK_SQUARE * SQUARE_VECTORS * 16);
    const int block = (int)arguments.first_block + block_index();
    const bool first = block < arguments.jobs[0].blocks;
    await_inputs();
#if FOLDS_PHASES
    if (first && OPERATION == OP_CONV_FWD)
        return gather_phases(arguments.jobs[0], block, arguments.map, arguments.map.input);
    if (!first)
        return gather_phases(arguments.jobs[1], block - arguments.jobs[0].blocks, arguments.map,
                             OPERATION == OP_CONV_BWD_WEIGHT ? arguments.map.input
                                                             : arguments.map.filter);
#endif
    repack(arguments.jobs[first ? 0 : 1], block - (first ? 0 : arguments.jobs[0].blocks), square);
}
