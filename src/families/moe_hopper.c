/* The moe_hopper family: the expert layer by TMA and wgmma. See kernel_src/moe/hopper_kernel.h. */
#include "src/families/moe_layer.h"

#include <math.h>

enum { ROWS, STAGE_COUNT };
enum { BLOCK_THREADS = 384, LINES = 256, STEP_BYTES = 128 };

/* As many as the registers hold. */
enum { MOST_ROWS = 192, MOST_PACKED_ROWS = 160, MOST_FP8_ROWS = 128 };

static int tile_rows(const struct instance *instance)
{
    return instance->value[ROWS];
}

/* fp8 needs a second set of sums, to promote to fp32. */
static bool promotes(const struct instance *instance)
{
    return moe_operand_type(&instance->signature) == CKTUNE_FP8;
}

static int step_values(const struct instance *instance)
{
    return moe_is_packed(instance) ? PACKED_DEPTH
                                   : STEP_BYTES / stored_bytes(instance->signature.b_type);
}

static int row_step_bytes(const struct instance *instance)
{
    return step_values(instance) * stored_bytes(moe_operand_type(&instance->signature));
}

static int stage_bytes(const struct instance *instance)
{
    int64_t strips_bytes =
        (int64_t)LINES / PACKED_COLUMNS * packed_layout_of(&instance->signature, 0, 0).block_bytes;
    return (moe_is_packed(instance) ? (int)round_up(strips_bytes, 1024) : LINES * STEP_BYTES) +
           tile_rows(instance) * row_step_bytes(instance);
}

/* Beside the ring: each warp's patch, two lists of rows, the barriers, and each stage's scales. */
static int shared_bytes(const struct instance *instance)
{
    int rows = tile_rows(instance), stages = instance->value[STAGE_COUNT];
    int scale_bytes =
        instance->signature.scale == SCALE_BLOCK && !moe_is_packed(instance) ? 4 * rows + 16 : 0;
    return stages * (stage_bytes(instance) + scale_bytes + 16) + 8 * 512 + 2 * (16 * rows + 40);
}

static int most_rows(const struct instance *instance)
{
    return promotes(instance)        ? MOST_FP8_ROWS
           : moe_is_packed(instance) ? MOST_PACKED_ROWS
                                     : MOST_ROWS;
}

static bool applies(const struct query *query)
{
    const cktune_problem *problem = query->problem;
    return query->target->architecture->hopper && problem->b.packing != CKTUNE_SHUFFLED &&
           moe_choices(problem) >= MOE_MOST_UNSORTED / 2;
}

static const char *config_error(const struct instance *instance,
                                const struct architecture *architecture)
{
    if (!architecture->hopper)
        return "the moe_hopper family needs sm_90";
    if (instance->signature.packing == CKTUNE_SHUFFLED)
        return "the moe_hopper family takes no shuffled weights";
    if (tile_rows(instance) % 16 || tile_rows(instance) > most_rows(instance))
        return "a tile has a multiple of 16 rows, and at most 128 in fp8 or 160 with packed "
               "weights";
    return shared_bytes(instance) > architecture->shared_bytes
               ? "the tiles do not fit in shared memory"
               : NULL;
}

static void traits(const struct instance *instance, const struct architecture *architecture,
                   cktune_traits *out)
{
    (void)architecture;
    int values = step_values(instance),
        vector = 16 / stored_bytes(moe_operand_type(&instance->signature));
    moe_traits(instance, out);
    memcpy(out->tile, (int32_t[]){tile_rows(instance), LINES, values}, sizeof out->tile);
    memcpy(out->instruction, (int32_t[]){64, tile_rows(instance), 2 * vector},
           sizeof out->instruction);
    out->instruction_name = "wgmma";
    out->waves[0] = 1;
    out->waves[1] = 8;
    out->threads = BLOCK_THREADS;
    out->stages = instance->value[STAGE_COUNT];
    out->shared_bytes = shared_bytes(instance);
    out->transfers[0] = (cktune_transfer){"direct", vector};
    out->transfers[1] = (cktune_transfer){"TMA", values};
    out->transfers[2] = (cktune_transfer){"through shared memory", MOE_VECTOR};
    out->pipeline = "ring";
    out->persistent = true;
}

static int alignment_bytes(const struct instance *instance)
{
    (void)instance;
    return 16;
}

static void source(const struct instance *instance, const struct architecture *architecture,
                   struct text *text)
{
    text_define(text, "ALIGNED", true);
    text_define(text, "THREADS", BLOCK_THREADS);
    text_define(text, "SHARED_BYTES", shared_bytes(instance));
    moe_source(instance, architecture, "moe/hopper_kernel.h", text);
}

static struct moe_tiling tiling_of(const struct instance *instance)
{
    return (struct moe_tiling){
        tile_rows(instance), {LINES >> moe_is_gated(&instance->signature, MOE_UP), LINES}, true};
}

static const char *rejection(const struct instance *instance, const struct query *query)
{
    const cktune_problem *problem = query->problem;
    struct moe_tiling tiling = tiling_of(instance);
    if (!moe_is_aligned(problem))
        return "the rows are not whole vectors of 16 bytes";
    if (instance->signature.scale == SCALE_BLOCK && !moe_is_packed(instance) &&
        problem->moe.gate == CKTUNE_GATE_HALVES && problem->n % 64)
        return "the 64 up rows of a warpgroup must share their block scales";
    return moe_rejection(problem, &tiling);
}

static double product_us(const struct instance *instance, const struct query *query,
                         enum moe_half half)
{
    const struct architecture *architecture = query->target->architecture;
    const struct costs *costs = architecture->costs;
    struct expert_matrix matrix = moe_matrix(query->problem, half);
    int rows = tile_rows(instance);
    double tiles = moe_row_tiles(query->problem, rows, 0) *
                   (double)divide_up(matrix.columns, tiling_of(instance).columns[half]);
    double matrix_cycles = 2.0 * rows * LINES * row_step_bytes(instance) /
                           WGMMA_FLOPS_PER_CYCLE_AND_BYTE *
                           (promotes(instance) ? costs->promotion_weight : 1);
    double load_cycles = moe_is_packed(instance)
                             ? 2.0 * LINES * PACKED_DEPTH / MOE_UNPACKED_IN_A_CYCLE
                             : stage_bytes(instance) / costs->chip_bytes_per_cycle;
    double tile_cycles = (double)divide_up(matrix.depth, step_values(instance)) *
                             hypot(matrix_cycles, load_cycles / 2) +
                         costs->tile_cycles + costs->tma_store_cycles * rows * LINES;
    double busy_us = fmax(tiles / query->target->compute_units + 0.5, 1) * tile_cycles * 1e-3 /
                     architecture->clock_ghz;
    return pow(pow(busy_us, 4) + pow(moe_memory_us(query, half), 4), 0.25) + 4 * costs->latency_us;
}

static double time_us(const struct instance *instance, const struct query *query)
{
    if (rejection(instance, query))
        return INFINITY;
    return moe_passes_us(query, true) + product_us(instance, query, MOE_UP) +
           product_us(instance, query, MOE_DOWN);
}

static struct launch_needs needs(const struct instance *instance, const struct query *query)
{
    struct moe_tiling tiling = tiling_of(instance);
    return moe_needs(query->problem, &tiling);
}

/* The axes are k, the column, the half (gate or up) and the expert. */
static struct tensor_view weight_view(const struct call *call, enum moe_half half,
                                      const struct moe_product *product)
{
    const struct signature *signature = &call->instance->signature;
    int halves = 1 + moe_is_gated(signature, half), bytes = stored_bytes(signature->b_type);
    bool interleaved = halves == 2 && signature->own[OWN_GATE] == GATE_INTERLEAVED;
    int64_t pitch = (int64_t)product->depth * bytes;
    return (struct tensor_view){
        product->weights,
        bytes,
        .rank = 4,
        .swizzle_bytes = STEP_BYTES,
        .long_fetches = true,
        .size = {product->depth, product->columns, halves, call->query.problem->moe.experts},
        .stride_bytes = {0, interleaved ? 2 * pitch : pitch,
                         interleaved ? pitch : product->columns * pitch, product->expert_bytes},
        .box = {STEP_BYTES / bytes, LINES / halves, halves, 1}};
}

static bool keeps_rows(const struct instance *instance, enum moe_half half, int64_t depth)
{
    return half == MOE_DOWN &&
           depth <= (int64_t)instance->value[STAGE_COUNT] * step_values(instance);
}

/* Claiming work takes a few trips to memory, so a block claims several tiles if they are shallow
 * and there are plenty. It claims more where they share the rows that it keeps. */
static int span_for(const struct call *call, const struct moe_product_arguments *job, bool keeps)
{
    enum { LEAST_TURNS = 8 };
    int64_t least_steps = keeps ? 16 : 8;
    int64_t across = job->product.column_tiles, tiles = job->routing.slot_count * across;
    int64_t span = smaller(divide_up(least_steps * step_values(call->instance), job->product.depth),
                           larger(tiles / call->query.target->compute_units / LEAST_TURNS, 1));
    return (int)divide_up(across, divide_up(across, span));
}

static cktune_status launch_product(const struct call *call, enum moe_half half,
                                    struct moe_product_arguments *job)
{
    struct device *device = call->kernel->device;
    struct tensor_view view = weight_view(call, half, &job->product);
    bool keeps = keeps_rows(call->instance, half, job->product.depth);
    struct hopper_moe_arguments arguments = {.routing = job->routing,
                                             job->product,
                                             span_for(call, job, keeps),
                                             device->target.compute_units,
                                             keeps};
    if (!moe_is_packed(call->instance))
        TRY(device->calls->encode_tensor_map(device, &view, arguments.weight_map));
    return call_entry(call, MOE_ENTRY_UP + (int)half,
                      (struct grid){arguments.blocks, BLOCK_THREADS, shared_bytes(call->instance)},
                      &arguments, sizeof arguments);
}

static cktune_status launch_layer(const struct call *call)
{
    struct moe_tiling tiling = tiling_of(call->instance);
    return moe_launch(call, &tiling, launch_product);
}

/* From half of an expert's rows, or of the largest tile, to a few deviations above them. */
static VALUE_LISTER(list_rows)
{
    double mean = moe_expert_rows(query->problem);
    for (int rows = 16; rows <= most_rows(partial); rows += 16)
        if (rows >= fmin(mean, 0.6 * most_rows(partial)) && rows < mean + 4 * sqrt(mean) + 16)
            add_value(out, rows);
}

static VALUE_LISTER(list_stages)
{
    struct instance instance = *partial;
    instance.value[STAGE_COUNT] = 6;
    while (instance.value[STAGE_COUNT] > 3 &&
           shared_bytes(&instance) > query->target->architecture->shared_bytes)
        instance.value[STAGE_COUNT]--;
    add_value(out, instance.value[STAGE_COUNT]);
}

static const struct parameter parameters[] = {
    {"rows", ROWS, COUNT(16, MOST_ROWS), .list_values = list_rows, "TILE_M", 128,
     .always_printed = true},
    {"stages", STAGE_COUNT, COUNT(3, 6), .list_values = list_stages, "STAGES", 4},
    {0},
};

const struct family moe_hopper_family = {
    .name = "moe_hopper",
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
