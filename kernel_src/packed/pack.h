/* Packs a checkpoint's weight. The host and the GPU run this one source.
 *
 * Each word of the result is gathered by itself from the checkpoint's tensors, so any thread may
 * write any word. A format is only a rule for where a value, a scale and a zero point lie. */
#pragma once

#ifdef __cplusplus
#include "packed/arguments.h"
#include "verify/format.h"
#else
#include "kernel_src/enums.h"
#include "kernel_src/packed/arguments.h"
#include "kernel_src/verify/format.h"
#endif

#define PACK_THREADS 256

/* One of a checkpoint's tensors. */
struct checkpoint_tensor {
    const char *memory;
    int64 weight_bytes; /* from one weight to the next */
};

struct pack_arguments {
    struct packed_layout layout;
    struct checkpoint_tensor values, scales, zero_points;
    int format; /* enum weight_format */
    struct element_format given_scale, packed_scale;
    int unused;
    int64 column_groups; /* the scales that the checkpoint has for each column */
    char *to;
    int64 words, blocks; /* of all weights, and in the grid */
    uint32 header[PACKED_HEADER_BYTES / 4];
};

/* Where a word lies: in which weight, and from which column and depth its block starts. */
struct pack_position {
    int64 weight, column, depth;
};

COMMON int64 whole_words(int64 count, int bits)
{
    return (count * bits + 31) / 32 * (32 / bits);
}

/* AWQ's words hold columns 0, 2, 4, 6, 1, 3, 5, 7. */
COMMON int64 awq_index(const struct packed_layout *layout, int64 line, int64 column)
{
    return line * whole_words(layout->n, 4) + column / 8 * 8 + column % 8 / 2 + column % 2 * 4;
}

/* For words that run down a matrix of `across` columns. */
COMMON int64 index_down(int64 down, int64 along, int64 across, int bits)
{
    const int shift = bits == 4 ? 3 : 2;
    return (((down >> shift) * across + along) << shift) + (down & ((1 << shift) - 1));
}

COMMON uint32 read_field(const struct checkpoint_tensor *tensor, int64 weight, int64 index,
                         int bits)
{
    const char *byte = tensor->memory + weight * tensor->weight_bytes + (index * bits >> 3);
    return load_bytes(byte, 1) >> (index * bits & 7) & ((1U << bits) - 1);
}

COMMON uint32 checkpoint_value(const struct pack_arguments *job, struct pack_position at)
{
    const struct packed_layout *layout = &job->layout;
    const int bits = layout->bits, format = job->format;
    const bool integer = layout->weight_type == TYPE_INT4 || layout->weight_type == TYPE_INT8;
    if (at.column >= layout->n || at.depth >= layout->k)
        return integer ? packed_zero(bits) : 0;
    const int64 pitch = format == WEIGHT_PLAIN ? layout->k + (bits == 4 && layout->k % 2)
                                               : whole_words(layout->k, bits);
    const int64 index = format == WEIGHT_AWQ ? awq_index(layout, at.depth, at.column)
                        : format == WEIGHT_GPTQ || format == WEIGHT_GPTQ_V2
                            ? index_down(at.depth, at.column, layout->n, bits)
                            : at.column * pitch + at.depth;
    return read_field(&job->values, at.weight, index, bits) ^
           (integer && format == WEIGHT_PLAIN ? packed_zero(bits) : 0);
}

/* The checkpoint's number for a group of the block at `at`, or -1 if that lies past the end. */
COMMON int64 checkpoint_group(const struct pack_arguments *job, struct pack_position at, int group)
{
    const struct packed_layout *layout = &job->layout;
    const int64 number =
        layout->scale <= SCALE_ROW ? 0 : at.depth / PACKED_DEPTH * layout->groups + group;
    return at.column < layout->n && number < job->column_groups ? number : -1;
}

COMMON uint32 checkpoint_scale(const struct pack_arguments *job, struct pack_position at, int group)
{
    const struct packed_layout *layout = &job->layout;
    const int64 number = checkpoint_group(job, at, group);
    if (number < 0)
        return 0;
    const bool by_columns = job->format == WEIGHT_PLAIN || job->format == WEIGHT_COMPRESSED_TENSORS;
    const int64 row = layout->scale == SCALE_TENSOR  ? 0
                      : layout->scale == SCALE_BLOCK ? at.column / 128
                                                     : at.column;
    const int64 index = by_columns ? row * job->column_groups + number : number * layout->n + row;
    const int bytes = job->given_scale.bits / 8;
    const uint32 code = load_bytes(
        job->scales.memory + at.weight * job->scales.weight_bytes + index * bytes, bytes);
    return layout->scale == SCALE_MX ? code
                                     : encode(&job->packed_scale, decode(&job->given_scale, code));
}

COMMON uint32 checkpoint_zero_point(const struct pack_arguments *job, struct pack_position at,
                                    int group)
{
    const struct packed_layout *layout = &job->layout;
    const int bits = layout->bits, format = job->format;
    const int64 number = checkpoint_group(job, at, group);
    if (number < 0)
        return 0;
    const int64 index = format == WEIGHT_PLAIN ? at.column * job->column_groups + number
                        : format == WEIGHT_AWQ ? awq_index(layout, number, at.column)
                        : format == WEIGHT_COMPRESSED_TENSORS
                            ? index_down(at.column, number, job->column_groups, bits)
                            : number * whole_words(layout->n, bits) + at.column;
    const uint32 code =
        read_field(&job->zero_points, at.weight, index, format == WEIGHT_PLAIN ? 8 : bits);
    return (code + (format == WEIGHT_PLAIN ? packed_zero(bits) : format == WEIGHT_GPTQ)) &
           ((1U << bits) - 1);
}

/* The word at byte `offset` of a block's values. */
COMMON uint32 pack_values(const struct pack_arguments *job, struct pack_position block, int offset)
{
    const int bits = job->layout.bits;
    uint32 word = 0;
    NO_UNROLL
    for (int shift = 0; shift < 32; shift += bits) {
        struct pack_position at = block;
        at.column += offset / 16 % PACKED_COLUMNS;
        at.depth += offset / (16 * PACKED_COLUMNS) * 8 + offset % 16 / 2 + shift / 16 +
                    shift % 16 * (PACKED_DEPTH / 16);
        word |= checkpoint_value(job, at) << shift;
    }
    return packed_interleaves(job->layout.type, job->layout.weight_type)
               ? interleave_codes(bits, word)
               : word;
}

/* The word at byte `offset` of a block's scales or zero points. Padding is zero. */
COMMON uint32 pack_groups(const struct pack_arguments *job, struct pack_position block, int offset,
                          bool zero_points)
{
    const int bytes = zero_points ? 1 : job->packed_scale.bits / 8, groups = job->layout.groups;
    uint32 word = 0;
    NO_UNROLL
    for (int byte = 0;
         byte < 4 && offset + byte < (bytes == 4 ? 1 : PACKED_COLUMNS * groups * bytes);
         byte += bytes) {
        const int index = (offset + byte) / bytes, group = index / 2 % groups;
        struct pack_position at = block;
        at.column += index / 2 / groups + index % 2 * 8;
        word |=
            (zero_points ? checkpoint_zero_point(job, at, group) : checkpoint_scale(job, at, group))
            << 8 * byte;
    }
    return word;
}

COMMON uint32 packed_word(const struct pack_arguments *job, int64 word)
{
    const struct packed_layout *layout = &job->layout;
    const int64 byte = 4 * word % layout->bytes;
    struct pack_position at = {4 * word / layout->bytes};
    if (byte < PACKED_HEADER_BYTES)
        return job->header[byte / 4];
    if (byte >= layout->factors_offset) {
        at.column = (byte - layout->factors_offset) / 4;
        return layout->scale == SCALE_TENSOR || layout->scale == SCALE_ROW
                   ? checkpoint_scale(job, at, 0)
                   : 0;
    }
    const int64 block = (byte - PACKED_HEADER_BYTES) / layout->block_bytes;
    const int offset = (int)(byte - PACKED_HEADER_BYTES - block * layout->block_bytes);
    const int zero_points = layout->value_bytes + layout->scale_bytes;
    at.column = block / layout->blocks * PACKED_COLUMNS;
    at.depth = block % layout->blocks * PACKED_DEPTH;
    if (offset < layout->value_bytes)
        return pack_values(job, at, offset);
    return pack_groups(job, at, offset - (offset < zero_points ? layout->value_bytes : zero_points),
                       offset >= zero_points);
}

#ifdef __cplusplus
KERNEL(cktune_pack, pack_arguments, PACK_THREADS, 1)
{
    await_inputs();
    NO_UNROLL
    for (int64 word = (int64)block_index() * PACK_THREADS + thread_index(); word < arguments.words;
         word += arguments.blocks * PACK_THREADS)
        store_bytes(arguments.to + 4 * word, 4, packed_word(&arguments, word));
}
#endif
