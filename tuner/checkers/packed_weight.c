/* Fills packed weights in place, and describes them to the reference by index maps.
 *
 * The index maps are not the library's packing code, so a kernel is checked against a second
 * statement of the layout. Integer weights and zero points take every code. The header keeps its
 * poison, as no kernel reads it. */
#include "tuner/checkers/packed_weight.h"

#include "tuner/checkers/product.h"

#include <math.h>

#define LARGEST_FLOAT_INTEGER 3

static bool is_integer(int32_t type)
{
    return type_facts[type].kind == KIND_INTEGER;
}

double packed_largest_integer(cktune_type weight_type)
{
    return is_integer(weight_type) ? (1 << type_bits(weight_type)) - 1 : LARGEST_FLOAT_INTEGER;
}

float packed_amplitude(cktune_type weight_type, bool zero_points)
{
    if (is_integer(weight_type))
        return (float)packed_zero(type_bits(weight_type)) * (zero_points ? 1.5F : 1);
    return weight_type == CKTUNE_FP4 ? 6 : 256;
}

double packed_rounding_error(cktune_type type, enum scale scale)
{
    bool rounds = is_group_scale(scale) || scale == SCALE_BLOCK;
    return rounds ? ldexp(1, -format_of(type).mantissa_bits) : 0;
}

static struct element_format unsigned_format(int bits)
{
    return (struct element_format){bits, .mantissa_bits = -1};
}

static struct element_format value_format(const struct packed_layout *layout)
{
    if (is_integer(layout->weight_type))
        return unsigned_format(layout->bits);
    struct element_format format = format_of(layout->weight_type);
    format.interleaved = packed_interleaves(layout->type, layout->weight_type);
    return format;
}

static struct element_format scale_format(const struct packed_layout *layout)
{
    return format_of(is_group_scale(layout->scale) ? layout->type
                     : layout->scale == SCALE_MX   ? CKTUNE_E8M0
                                                   : CKTUNE_FP32);
}

static bool has_factors(const struct packed_layout *layout)
{
    return layout->scale == SCALE_TENSOR || layout->scale == SCALE_ROW;
}

/* `count` runs of `bytes` in each weight, one block apart. */
struct packed_part {
    int64_t offset, count, bytes;
    struct element_format format;
    enum distribution distribution;
    float amplitude;
};

static int list_parts(const struct packed_layout *layout, enum data_kind kind,
                      struct packed_part out[3])
{
    int64_t blocks = layout->strips * layout->blocks;
    int64_t scales = PACKED_HEADER_BYTES + layout->value_bytes;
    int count = 0;
    out[count++] =
        (struct packed_part){PACKED_HEADER_BYTES,  blocks,     layout->value_bytes,
                             value_format(layout), DRAW_CODES, (float)(1 << layout->bits)};
    if (!is_integer(layout->weight_type)) {
        bool reals = kind == DATA_REALS;
        out[0].distribution = reals ? DRAW_REALS : DRAW_INTEGERS;
        out[0].amplitude =
            reals ? packed_amplitude(layout->weight_type, false) : LARGEST_FLOAT_INTEGER;
    }
    enum distribution factors =
        kind == DATA_REALS && layout->scale != SCALE_MX ? DRAW_FACTORS : DRAW_POWERS;
    if (has_factors(layout))
        out[count++] = (struct packed_part){layout->factors_offset, 1, 4 * layout->n,
                                            scale_format(layout), factors};
    else
        out[count++] = (struct packed_part){scales, blocks, layout->scale_bytes,
                                            scale_format(layout), factors};
    if (layout->zero_points)
        out[count++] = (struct packed_part){
            scales + layout->scale_bytes, blocks,     (int64_t)PACKED_COLUMNS * layout->groups,
            unsigned_format(8),           DRAW_CODES, (float)(1 << layout->bits)};
    return count;
}

cktune_status packed_fill(const struct test_data *data, int tensor, int64_t set,
                          const struct packed_layout *layout, const struct verifier_buffer *to)
{
    struct test_tensor tensors[MOST_TENSORS];
    test_data_tensors(data, set, tensors);
    const struct test_tensor *weights = &tensors[tensor];
    struct random random = test_data_stream(data, tensor);
    struct packed_part parts[3];
    for (int i = 0, count = list_parts(layout, data->kind, parts); i < count; i++) {
        int place = place_bytes(&parts[i].format);
        struct fill fill = {.region = {(weights->at.first + parts[i].offset) / place,
                                       weights->shape.stride[0] ? weights->shape.size[0] : 1,
                                       layout->bytes / place, parts[i].count,
                                       layout->block_bytes / place, parts[i].bytes / place},
                            parts[i].format,
                            (int)parts[i].distribution,
                            parts[i].amplitude,
                            .state = random.state,
                            random.increment,
                            .unit = i == 1 ? data->recipe.of[tensor].unit : 0};
        if (parts[i].count > 0 && parts[i].bytes > 0)
            TRY(data->backend->calls->fill(data->backend, to, fill));
    }
    return CKTUNE_OK;
}

static struct reference_tensor part_at(const struct test_tensor *weights, int64_t offset,
                                       struct element_format format)
{
    return (struct reference_tensor){weights->at.memory,
                                     (weights->at.first + offset) * 8 / format.bits,
                                     weights->shape.stride[0] * 8 / format.bits, format};
}

/* Scales or zero points that lie at `offset` in each block: [column % 8][group][column / 8]. */
static struct reference_blocks in_groups(const struct packed_layout *layout,
                                         const struct test_tensor *weights, int64_t offset,
                                         struct element_format format)
{
    int64_t block = layout->block_bytes * 8 / format.bits, groups = layout->groups;
    return (struct reference_blocks){
        part_at(weights, PACKED_HEADER_BYTES + offset, format),
        {3, .size = {8, 2}, .stride = {2 * groups, 1, layout->blocks * block}},
        {3, .size = {PACKED_DEPTH / groups, groups}, .stride = {0, 2, block}}};
}

struct reference_operand packed_operand(const struct packed_layout *layout,
                                        const struct test_tensor *weights)
{
    int64_t fields = 16 / layout->bits, block = layout->block_bytes * 8 / layout->bits;
    struct reference_operand out = {
        part_at(weights, PACKED_HEADER_BYTES, value_format(layout)),
        .outer = {2, .size = {PACKED_COLUMNS}, .stride = {8 * fields, layout->blocks * block}},
        .depth = {4, .size = {8, 16 / fields, fields},
                  .stride = {fields, 8 * fields * PACKED_COLUMNS, 1, block}}};
    if (has_factors(layout))
        out.scales = (struct reference_blocks){
            part_at(weights, layout->factors_offset, scale_format(layout)), strided(1), strided(0)};
    else if (layout->scale != SCALE_NONE)
        out.scales = in_groups(layout, weights, layout->value_bytes, scale_format(layout));
    if (layout->scale == SCALE_BLOCK)
        out.scales.outer.stride[0] = out.scales.outer.stride[1] = 0;
    if (layout->zero_points)
        out.zero_points = in_groups(layout, weights, layout->value_bytes + layout->scale_bytes,
                                    unsigned_format(8));
    else if (is_integer(layout->weight_type))
        out.zero = (float)packed_zero(layout->bits);
    return out;
}
