/* The moe_few_rows family: the expert layer for a few tokens, in two launches. See
 * kernel_src/moe/few_rows_kernel.h. */
#include "src/families/moe_layer.h"

#include <math.h>

enum { WAVES, DOWN_WAVES, DOWN_STRIPS, STAGE_COUNT, PREFETCH };
enum { STRIP_LINES = 16, UP_STRIPS = 2, SEGMENT_VALUES = 128, MOST_WAVES = 16 };

enum { THREAD_SHARED_BYTES = 128, MOST_SHARED_BYTES = 64 * 1024 };

static int operand_bytes(const struct instance *instance)
{
    return stored_bytes(moe_operand_type(&instance->signature));
}

static int step_values(const struct instance *instance)
{
    return moe_is_packed(instance) ? PACKED_DEPTH : 128 / operand_bytes(instance);
}

static int64_t step_count(const struct instance *instance, const struct query *query,
                          enum moe_half half)
{
    return divide_up(moe_matrix(query->problem, half).depth, step_values(instance));
}

/* The threads that a compute unit has registers for. Two steps of 4-bit weights need the fewest. */
static int unit_threads(const struct instance *instance)
{
    return type_bits(instance->signature.b_type) * instance->value[STAGE_COUNT] <= 8 ? 768 : 512;
}

/* One product's block: see kernel_src/moe/few_rows_tile.h. */
struct few_rows_block {
    int rows, k_waves, strips, columns;
    int threads, shared_bytes;
    int resident; /* on a compute unit */
};

static struct few_rows_block block_of(const struct instance *instance,
                                      const struct architecture *architecture, enum moe_half half)
{
    const int32_t *value = instance->value;
    struct few_rows_block out = {1, value[WAVES], UP_STRIPS};
    if (half == MOE_DOWN)
        out = (struct few_rows_block){shape_m(value[DOWN_WAVES]), shape_n(value[DOWN_WAVES]),
                                      value[DOWN_STRIPS]};
    out.columns = out.strips * STRIP_LINES >> moe_is_gated(&instance->signature, half);
    out.threads = out.rows * out.k_waves * architecture->wave_lanes;
    out.shared_bytes = (int)smaller((int64_t)THREAD_SHARED_BYTES * out.threads, MOST_SHARED_BYTES);
    out.resident = (int)larger(unit_threads(instance) / out.threads, 1);
    return out;
}

static struct moe_tiling tiling_of(const struct instance *instance, const struct query *query)
{
    const struct architecture *architecture = query->target->architecture;
    return (struct moe_tiling){1,
                               {block_of(instance, architecture, MOE_UP).columns,
                                block_of(instance, architecture, MOE_DOWN).columns},
                               .fused = true};
}

/* The rows of input in a block. down_waves may have room for more. */
static int64_t used_rows(const cktune_problem *problem, enum moe_half half)
{
    return half == MOE_UP ? 1 : problem->moe.top_k;
}

static int64_t block_count(const cktune_problem *problem, const struct few_rows_block *block,
                           enum moe_half half)
{
    return moe_choices(problem) / used_rows(problem, half) *
           divide_up(moe_matrix(problem, half).columns, block->columns);
}

static const char *signature_error(const struct signature *signature)
{
    bool packed = signature->packing == CKTUNE_PACKED_V1;
    if (signature->packing == CKTUNE_SHUFFLED)
        return "the moe_few_rows family takes no shuffled weights";
    return signature->own[OWN_QUANTIZE] && (packed || signature->scale == SCALE_MX)
               ? "the moe_few_rows family does not quantize activations to mx"
               : NULL;
}

/* Each choice reads its expert's weights anew, so few choices should share an expert. */
static bool applies(const struct query *query)
{
    const cktune_problem *problem = query->problem;
    return moe_choices(problem) <= MOE_MOST_UNSORTED && moe_expert_rows(problem) <= 0.5 &&
           problem->moe.top_k <= MOST_WAVES;
}

static const char *config_error(const struct instance *instance,
                                const struct architecture *architecture)
{
    int32_t down_waves = instance->value[DOWN_WAVES];
    int waves = shape_m(down_waves) * shape_n(down_waves);
    (void)architecture;
    if (waves < 1 || waves > MOST_WAVES)
        return "a block has from 1 to 16 waves";
    return signature_error(&instance->signature);
}

static void traits(const struct instance *instance, const struct architecture *architecture,
                   cktune_traits *out)
{
    const struct instruction *instruction =
        find_instruction(architecture, moe_operand_type(&instance->signature), STRIP_LINES);
    struct few_rows_block block = block_of(instance, architecture, MOE_UP);
    moe_traits(instance, out);
    memcpy(out->tile, (int32_t[]){1, UP_STRIPS * STRIP_LINES, step_values(instance)},
           sizeof out->tile);
    memcpy(out->instruction, (int32_t[]){instruction->m, instruction->n, instruction->k},
           sizeof out->instruction);
    out->instruction_name = instruction->name;
    out->waves[0] = 1;
    out->waves[1] = instance->value[WAVES];
    out->threads = block.threads;
    out->stages = instance->value[STAGE_COUNT];
    out->shared_bytes = block.shared_bytes;
    out->transfers[0] = (cktune_transfer){"through registers", MOE_VECTOR};
    out->transfers[1] =
        (cktune_transfer){"to registers", 128 / type_bits(instance->signature.b_type)};
    out->transfers[2] = (cktune_transfer){"through shared memory", 1};
    out->pipeline = "registers";
}

static int alignment_bytes(const struct instance *instance)
{
    (void)instance;
    return 16;
}

static void source(const struct instance *instance, const struct architecture *architecture,
                   struct text *text)
{
    for (enum moe_half half = MOE_UP; half < MOE_PRODUCTS; half++) {
        struct few_rows_block block = block_of(instance, architecture, half);
        moe_define_block(half, block.shared_bytes, block.resident, text);
    }
    text_define(text, "ALIGNED", true);
    text_define(text, "THREADS", block_of(instance, architecture, MOE_UP).threads);
    moe_source(instance, architecture, "moe/few_rows_kernel.h", text);
}

static const char *block_error(const struct instance *instance, const struct query *query,
                               enum moe_half half)
{
    struct few_rows_block block = block_of(instance, query->target->architecture, half);
    int64_t rows = used_rows(query->problem, half),
            segments = rows * divide_up(moe_matrix(query->problem, half).depth, SEGMENT_VALUES);
    int sums_bytes = 4 * block.rows * block.k_waves * block.strips * STRIP_LINES;
    if (rows > block.rows)
        return "down_waves has fewer rows than top_k";
    return sums_bytes + 2 * segments * SEGMENT_VALUES > block.shared_bytes
               ? "a block's rows do not fit in its shared memory"
               : NULL;
}

static const char *rejection(const struct instance *instance, const struct query *query)
{
    struct moe_tiling tiling = tiling_of(instance, query);
    if (moe_choices(query->problem) > MOE_MOST_UNSORTED)
        return "the moe_few_rows family takes up to 256 choices";
    if (!moe_is_aligned(query->problem))
        return "the rows are not whole vectors of 16 bytes";
    const char *error = block_error(instance, query, MOE_UP);
    error = error ? error : block_error(instance, query, MOE_DOWN);
    return error ? error : moe_rejection(query->problem, &tiling);
}

/* A product is bound by device memory, by the instructions of the busiest compute unit, or by the
 * latency of a block's own steps over the blocks that run together. */
static double product_us(const struct instance *instance, const struct query *query,
                         enum moe_half half)
{
    enum { WAVE_CYCLES = 80, STEP_CYCLES = 25 }; /* of a compute unit; the second for each strip */
    const cktune_problem *problem = query->problem;
    const struct architecture *architecture = query->target->architecture;
    struct few_rows_block block = block_of(instance, architecture, half);
    double repeats = moe_expert_rows(problem) * (double)problem->moe.experts /
                     fmax(moe_used_experts(problem), 1e-3);
    double blocks =
        (double)divide_up(block_count(problem, &block, half), query->target->compute_units);
    double steps =
        block.strips * (double)divide_up(step_count(instance, query, half), block.k_waves);
    double step_cycles = moe_is_packed(instance)
                             ? STRIP_LINES * PACKED_DEPTH / (double)MOE_UNPACKED_IN_A_CYCLE
                             : STEP_CYCLES;
    double busy_cycles = blocks * block.rows * block.k_waves * (WAVE_CYCLES + steps * step_cycles);
    double latency_us = architecture->costs->latency_us + architecture->costs->miss_us;
    double block_us = latency_us * (2 + steps / instance->value[STAGE_COUNT]);
    double bounds[] = {moe_memory_us(query, half) * repeats,
                       busy_cycles * 1e-3 / architecture->clock_ghz,
                       block_us * fmax(blocks / block.resident, 1)};
    return pow(pow(bounds[0], 4) + pow(bounds[1], 4) + pow(bounds[2], 4), 0.25) + latency_us;
}

static double time_us(const struct instance *instance, const struct query *query)
{
    const struct costs *costs = query->target->architecture->costs;
    if (rejection(instance, query))
        return INFINITY;
    return costs->launch_us + costs->pass_us + product_us(instance, query, MOE_UP) +
           product_us(instance, query, MOE_DOWN);
}

static struct launch_needs needs(const struct instance *instance, const struct query *query)
{
    struct moe_tiling tiling = tiling_of(instance, query);
    return moe_needs(query->problem, &tiling);
}

static cktune_status launch_product(const struct call *call, enum moe_half half,
                                    struct moe_product_arguments *layer)
{
    struct few_rows_block block = block_of(call->instance, call->query.target->architecture, half);
    struct few_rows_moe_arguments job = {layer->routing, layer->product, call->buffers->alpha};
    if (half == MOE_UP)
        moe_prefetch_next_weights(call, call->instance->value[PREFETCH], &job.product);
    else
        job.product.output = call->buffers->pointers.d;
    struct grid grid = {block_count(call->query.problem, &block, half), block.threads,
                        block.shared_bytes};
    return call_entry(call, MOE_ENTRY_UP + (int)half, grid, &job, sizeof job);
}

static cktune_status launch_layer(const struct call *call)
{
    struct moe_tiling tiling = tiling_of(call->instance, &call->query);
    return moe_launch(call, &tiling, launch_product);
}

static VALUE_LISTER(list_waves)
{
    add_value(out, 4);
    for (int waves = 8; waves <= smaller(MOST_WAVES, step_count(partial, query, MOE_UP) / 2);
         waves *= 2)
        add_value(out, waves);
}

/* A block has at least 4 waves, unless there are too few steps for that. */
static VALUE_LISTER(list_down_waves)
{
    int64_t rows = query->problem->moe.top_k, steps = step_count(partial, query, MOE_DOWN);
    for (int k_waves = 1; rows * k_waves <= MOST_WAVES && k_waves <= steps; k_waves *= 2)
        if (rows * k_waves >= 4 || 2L * k_waves > steps)
            add_value(out, make_shape((int)rows, k_waves, 0));
}

static VALUE_LISTER(list_down_strips)
{
    add_value(out, 1);
    add_value(out, 2);
}

static VALUE_LISTER(list_stages)
{
    add_value(out, 2);
    add_value(out, 4);
}

static VALUE_LISTER(list_prefetches)
{
    add_value(out, 0);
    if (query->target->architecture->hopper &&
        moe_matrix(query->problem, MOE_DOWN).bytes <= 24 << 20)
        add_value(out, 24);
}

static const struct parameter parameters[] = {
    {"waves", WAVES, COUNT(1, MOST_WAVES), .list_values = list_waves, "WAVES", 8,
     .always_printed = true},
    {"down_waves", DOWN_WAVES, FORM_PAIR, .list_values = list_down_waves, "DOWN_WAVES",
     make_shape(8, 1, 0), .always_printed = true},
    {"down_strips", DOWN_STRIPS, COUNT(1, 2), .list_values = list_down_strips, "DOWN_STRIPS", 2},
    {"stages", STAGE_COUNT, COUNT(1, 8), .list_values = list_stages, "STAGES", 2},
    {"prefetch_mib", PREFETCH, COUNT(0, 64), .list_values = list_prefetches, .at_launch = true},
    {0},
};

const struct family moe_few_rows_family = {
    .name = "moe_few_rows",
    .operations = OPERATION_BIT(CKTUNE_MOE),
    .oldest_launch_version = 1,
    .launch_version = 1,
    .parameters = parameters,
    .entry_points = moe_entry_points,
    .applies = applies,
    .config_error = config_error,
    .traits = traits,
    .alignment_bytes = alignment_bytes,
    .source = source,
    .rejection = rejection,
    .time_us = time_us,
    .needs = needs,
    .load = code_object_load,
    .unload = code_object_unload,
    .launch = launch_layer,
};
