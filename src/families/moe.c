/* The moe family's rules, cost model and launch. moe_space.c lists its instances. */
#include "src/families/moe.h"

#include "src/tiled/tiled.h"

#include <math.h>

enum { SIDE = 16, LIST_BYTES = 1024, OTHER_REGISTERS = 40 };

static const struct instruction *instruction_for(const struct instance *instance,
                                                 const struct architecture *architecture)
{
    return find_instruction(architecture, moe_operand_type(&instance->signature), SIDE);
}

/* On AMD, waiting for a step's scales would wait for every direct load in flight. */
bool moe_loads_directly(const struct instance *instance, const struct architecture *architecture)
{
    bool reads_scales = moe_has_fixed_depth(&instance->signature) && !moe_is_packed(instance);
    return architecture->direct_loads && instance->value[MOE_ALIGNED] &&
           !(reads_scales && architecture->vendor == VENDOR_AMD);
}

static int count_registers(const struct instance *instance, const struct architecture *architecture,
                           const struct moe_block *block)
{
    int rows = block->m / block->m_waves, lines = block->n / block->n_waves;
    int sums = rows * lines *
               (instance->signature.scale == SCALE_BLOCK && !moe_is_packed(instance) ? 2 : 1);
    int operand_bytes =
        (rows + lines) * instruction_for(instance, architecture)->slice_bytes +
        moe_is_packed(instance) * block->weight_bytes / block->n_waves / block->k_waves;
    operand_bytes *=
        moe_widens_fp8(instance, architecture) ? 6 : 1; /* with the sums of each instruction */
    int chunks = (int)divide_up(block->stage_bytes, 16L * block->threads);
    return (sums + (operand_bytes / 4 << architecture->doubled_operands)) /
               architecture->wave_lanes +
           chunks * (2 + (block->direct_loads ? 0 : 4 * block->stages)) + OTHER_REGISTERS;
}

struct moe_block moe_block_of(const struct instance *instance,
                              const struct architecture *architecture, enum moe_half half)
{
    const struct signature *signature = &instance->signature;
    const int32_t *own = instance->value + (ptrdiff_t)half * MOE_EACH;
    struct moe_block out = {shape_m(own[MOE_TILE]),  shape_n(own[MOE_TILE]),
                            shape_k(own[MOE_TILE]),  shape_m(own[MOE_WAVES]),
                            shape_n(own[MOE_WAVES]), shape_k(own[MOE_WAVES]),
                            own[MOE_STAGES]};
    int line_bytes = out.k * type_bits(moe_operand_type(signature)) / 8,
        wave_bytes = 16 * architecture->wave_lanes;
    out.threads = out.m_waves * out.n_waves * out.k_waves * architecture->wave_lanes;
    out.direct_loads = moe_loads_directly(instance, architecture);
    out.weight_bytes = moe_is_packed(instance) ? out.n / SIDE * out.k_waves *
                                                     packed_layout_of(signature, 0, 0).block_bytes
                                               : out.n * out.k * type_bits(signature->b_type) / 8;
    out.stage_bytes = (int)(round_up((int64_t)out.m * line_bytes, wave_bytes) +
                            round_up(out.weight_bytes, wave_bytes));
    int epilogue_bytes = 8 * (out.m + out.n) + out.k_waves * out.m_waves * SIDE * (4 * out.n + 32);
    out.shared_bytes =
        LIST_BYTES +
        (int)larger((int64_t)out.stage_bytes * (out.direct_loads ? out.stages : 1), epilogue_bytes);
    out.registers = count_registers(instance, architecture, &out);
    return out;
}

static const char *shape_error(const struct instance *instance,
                               const struct architecture *architecture, enum moe_half half)
{
    const int32_t *own = instance->value + (ptrdiff_t)half * MOE_EACH;
    int32_t tile = own[MOE_TILE], waves = own[MOE_WAVES];
    int threads = shape_m(waves) * shape_n(waves) * shape_k(waves);
    if (threads < 1 || threads > 1024 / architecture->wave_lanes)
        return "a block has from one wave to 1024 threads";
    if (shape_m(tile) < SIDE ||
        shape_m(tile) > smaller(LIST_BYTES / 4, (int64_t)threads * architecture->wave_lanes))
        return "a tile has 16 to 256 rows, and no more than the block has threads";
    if (shape_m(tile) % (SIDE * shape_m(waves)) || shape_n(tile) % (SIDE * shape_n(waves)) ||
        !shape_n(tile) || shape_n(tile) % (2 * SIDE))
        return "each wave takes multiples of 16 rows and columns, and a tile multiples of 32 "
               "columns";
    int wave_bits =
        shape_k(tile) * type_bits(moe_operand_type(&instance->signature)) / shape_k(waves);
    if (!wave_bits || shape_k(tile) % shape_k(waves) ||
        wave_bits % (8 * instruction_for(instance, architecture)->slice_bytes))
        return "each wave takes whole matrix instructions along k";
    if (moe_has_fixed_depth(&instance->signature) && shape_k(tile) != 128 * shape_k(waves))
        return "with these weights each wave takes 128 values of a step";
    return NULL;
}

const char *moe_block_error(const struct instance *instance,
                            const struct architecture *architecture, enum moe_half half)
{
    const char *error = shape_error(instance, architecture, half);
    if (error)
        return error;
    struct moe_block block = moe_block_of(instance, architecture, half);
    if (block.direct_loads && block.stages < 2)
        return "direct loads need two stages or more";
    if (block.shared_bytes > architecture->shared_bytes)
        return "the tiles do not fit in shared memory";
    if (block.registers > register_limit(architecture, block.threads))
        return "the sums and operands do not fit in registers";
    return NULL;
}

static const char *config_error(const struct instance *instance,
                                const struct architecture *architecture)
{
    if (shape_m(instance->value[MOE_TILE]) != shape_m(instance->value[MOE_EACH + MOE_TILE]))
        return "tile and down_tile have the same rows, as one sort serves both";
    const char *error = moe_block_error(instance, architecture, MOE_UP);
    return error ? error : moe_block_error(instance, architecture, MOE_DOWN);
}

static int resident(const struct moe_block *block, const struct architecture *architecture)
{
    return resident_blocks(architecture, block->threads, block->shared_bytes, block->registers);
}

static int output_columns(const struct instance *instance, enum moe_half half)
{
    return shape_n(instance->value[half * MOE_EACH + MOE_TILE]) >>
           moe_is_gated(&instance->signature, half);
}

/* An instance that skips the sort still sorts more choices than a block can search. */
static struct moe_tiling tiling_of(const struct instance *instance, const cktune_problem *problem)
{
    return (struct moe_tiling){
        shape_m(instance->value[MOE_TILE]),
        {output_columns(instance, MOE_UP), output_columns(instance, MOE_DOWN)},
        instance->value[MOE_SORT] || moe_choices(problem) > MOE_MOST_UNSORTED};
}

static void traits(const struct instance *instance, const struct architecture *architecture,
                   cktune_traits *out)
{
    struct moe_block block = moe_block_of(instance, architecture, MOE_UP);
    const struct instruction *instruction = instruction_for(instance, architecture);
    int vector = instance->value[MOE_ALIGNED] ? 128 / type_bits(instruction->type) : 1;
    moe_traits(instance, out);
    memcpy(out->tile, (int32_t[]){block.m, block.n, block.k}, sizeof out->tile);
    memcpy(out->instruction, (int32_t[]){instruction->m, instruction->n, instruction->k},
           sizeof out->instruction);
    out->instruction_name = instruction->name;
    out->waves[0] = block.m_waves;
    out->waves[1] = block.n_waves;
    out->threads = block.threads;
    out->stages = block.stages;
    out->shared_bytes = block.shared_bytes;
    out->transfers[0] = out->transfers[1] =
        (cktune_transfer){block.direct_loads ? "direct" : "through registers", vector};
    out->transfers[2] = (cktune_transfer){"through shared memory", MOE_VECTOR};
    out->pipeline = block.direct_loads ? "ring" : "registers";
}

static int alignment_bytes(const struct instance *instance)
{
    return instance->value[MOE_ALIGNED] || moe_is_packed(instance) ? 16 : 2;
}

static void source(const struct instance *instance, const struct architecture *architecture,
                   struct text *text)
{
    for (enum moe_half half = MOE_UP; half < MOE_PRODUCTS; half++) {
        struct moe_block block = moe_block_of(instance, architecture, half);
        moe_define_block(
            half, block.shared_bytes,
            (int)smaller(
                resident(&block, architecture),
                larger((moe_widens_fp8(instance, architecture) ? 256 : 512) / block.threads, 1)),
            text);
    }
    text_define(text, "THREADS", MOE_PASS_THREADS);
    text_define(text, "DIRECT_LOADS", moe_loads_directly(instance, architecture));
    moe_source(instance, architecture, "moe/kernel.h", text);
}

static const char *rejection(const struct instance *instance, const struct query *query)
{
    struct moe_tiling tiling = tiling_of(instance, query->problem);
    if (instance->value[MOE_ALIGNED] && !moe_is_aligned(query->problem))
        return "the rows are not whole vectors of 16 bytes";
    return moe_rejection(query->problem, &tiling);
}

/* The cycles that a step keeps a compute unit busy. */
static double step_cycles(const struct instance *instance, const struct architecture *architecture,
                          const struct moe_block *block)
{
    enum { ELEMENT_LOAD_WEIGHT = 8 };
    const struct costs *costs = architecture->costs;
    double weights = (double)block->n * block->k,
           row_bytes = block->stage_bytes - block->weight_bytes;
    double matrix = 2 * block->m * weights /
                    instruction_for(instance, architecture)->flops_per_cycle / costs->matrix_share;
    double unpacking =
        moe_is_packed(instance) ? block->m_waves * weights / MOE_UNPACKED_IN_A_CYCLE : 0;
    double shared = (block->stage_bytes + row_bytes * block->n_waves +
                     (double)block->weight_bytes * block->m_waves) /
                    (4 * architecture->shared_banks);
    double loads = block->stage_bytes / costs->chip_bytes_per_cycle *
                   (instance->value[MOE_ALIGNED] ? 1 : ELEMENT_LOAD_WEIGHT);
    return hypot(matrix + unpacking, fmax(shared, loads));
}

/* A tall tile has a short form, with one instruction's rows for each wave. */
static double mean_step_cycles(const struct instance *instance, const struct query *query,
                               const struct moe_block *block)
{
    const struct architecture *architecture = query->target->architecture;
    double cycles = step_cycles(instance, architecture, block);
    struct moe_block form = *block;
    form.m = block->m_waves * SIDE;
    if (block->m < 4 * form.m)
        return cycles;
    form.stage_bytes =
        block->weight_bytes + (block->stage_bytes - block->weight_bytes) / block->m * form.m;
    double tall = fmin(moe_row_tiles(query->problem, block->m, form.m) /
                           fmax(moe_row_tiles(query->problem, block->m, 0), 1),
                       1);
    return tall * cycles + (1 - tall) * step_cycles(instance, architecture, &form);
}

/* A product is bound by device memory, by the compute units, or by the latency of a block's own
 * steps over the blocks that run together. Near a tie, it is somewhat slower than either. */
double moe_product_us(const struct instance *instance, const struct query *query,
                      enum moe_half half)
{
    const struct architecture *architecture = query->target->architecture;
    const struct costs *costs = architecture->costs;
    struct moe_block block = moe_block_of(instance, architecture, half);
    struct expert_matrix matrix = moe_matrix(query->problem, half);
    double units = query->target->compute_units, cycle_us = 1e-3 / architecture->clock_ghz;
    double tiles = moe_row_tiles(query->problem, block.m, 0) *
                   (double)divide_up(matrix.columns, output_columns(instance, half));
    double steps = (double)divide_up(matrix.depth, block.k), turns = fmax(tiles / units + 0.5, 1);
    double step_us = mean_step_cycles(instance, query, &block) * cycle_us;
    double store_us = costs->sum_cycles * block.m * block.n * block.k_waves * cycle_us;
    double in_flight = block.stages - block.direct_loads,
           latency_us = costs->latency_us + costs->miss_us;
    double block_us = 3 * latency_us + store_us +
                      steps * fmax(latency_us / in_flight, step_us + costs->step_cycles * cycle_us);
    double bounds[] = {moe_memory_us(query, half), turns * (steps * step_us + store_us),
                       block_us * fmax(turns / resident(&block, architecture), 1)};
    return pow(pow(bounds[0], 4) + pow(bounds[1], 4) + pow(bounds[2], 4), 0.25) + block_us / 16;
}

static double time_us(const struct instance *instance, const struct query *query)
{
    if (rejection(instance, query))
        return INFINITY;
    return moe_passes_us(query, tiling_of(instance, query->problem).sorted) +
           moe_product_us(instance, query, MOE_UP) + moe_product_us(instance, query, MOE_DOWN);
}

static struct launch_needs needs(const struct instance *instance, const struct query *query)
{
    struct moe_tiling tiling = tiling_of(instance, query->problem);
    return moe_needs(query->problem, &tiling);
}

static cktune_status launch_product(const struct call *call, enum moe_half half,
                                    struct moe_product_arguments *job)
{
    struct moe_block block = moe_block_of(call->instance, call->query.target->architecture, half);
    if (half == MOE_UP && !job->routing.sorted)
        moe_prefetch_next_weights(call, call->instance->value[MOE_PREFETCH], &job->product);
    struct grid grid = {(int64_t)job->routing.slot_count * job->product.column_tiles, block.threads,
                        block.shared_bytes};
    return call_entry(call, MOE_ENTRY_UP + (int)half, grid, job, sizeof *job);
}

static cktune_status launch_layer(const struct call *call)
{
    struct moe_tiling tiling = tiling_of(call->instance, call->query.problem);
    return moe_launch(call, &tiling, launch_product);
}

static void general(const struct query *query, struct instance *instance)
{
    (void)query;
    bool deep =
        moe_has_fixed_depth(&instance->signature) || type_bits(instance->signature.b_type) < 16;
    instance->value[MOE_TILE] = instance->value[MOE_EACH + MOE_TILE] =
        make_shape(32, 64, deep ? 128 : 64);
    instance->value[MOE_STAGES] = instance->value[MOE_EACH + MOE_STAGES] = 1;
    instance->value[MOE_ALIGNED] = false;
}

const struct family moe_family = {
    .name = "moe",
    .operations = OPERATION_BIT(CKTUNE_MOE),
    .oldest_launch_version = 1,
    .launch_version = 1,
    .parameters = moe_parameters,
    .entry_points = moe_entry_points,
    .general = general,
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
