/* The weight_only family: 16-bit activations by packed weights, on every architecture. See
 * kernel_src/weight_only/kernel.h and fragments.h. */
#include "src/families/weight_only.h"

#include "src/tiled/cost.h"
#include "src/tiled/space.h"

enum { OTHER_REGISTERS = 40 };

static int wave_count(const struct instance *instance)
{
    return instance->value[N_WAVES] * instance->value[K_WAVES];
}

int weight_only_stage_bytes(const struct instance *instance,
                            const struct architecture *architecture)
{
    int64_t wave_bytes = (int64_t)VECTOR_BYTES * architecture->wave_lanes;
    return (int)(round_up((int64_t)tile_m(instance) * tile_k(instance) * input_bytes(instance),
                          wave_bytes) +
                 round_up(weight_step_bytes(instance), wave_bytes));
}

/* The rows that a wave multiplies. With the weights as its first operand, mma.sync takes 8. */
static int multiplied_rows(const struct instance *instance, const struct architecture *architecture)
{
    bool by_eights = loads_fragments(instance) && architecture->vendor == VENDOR_NVIDIA;
    return (int)round_up(tile_m(instance), by_eights ? 8 : SIDE);
}

static int fragment_registers(const struct instance *instance,
                              const struct architecture *architecture)
{
    enum { FIXED = 18, FOR_EACH_STRIP = 8, SECTOR_BYTES = 32 };
    struct packed_layout layout = packed_layout_of(&instance->signature, 0, 0);
    int rows = multiplied_rows(instance, architecture), lanes = architecture->wave_lanes;
    int strips = tile_n(instance) / SIDE / instance->value[N_WAVES];
    int operands = (rows * PACKED_DEPTH * input_bytes(instance) + strips * layout.value_bytes) / 4
                   << architecture->doubled_operands;
    int factors = strips * (layout.block_bytes - layout.value_bytes) / SECTOR_BYTES;
    return rows * SIDE * strips / lanes + instance->value[STAGES] * (operands / lanes + factors) +
           FOR_EACH_STRIP * strips + FIXED;
}

/* The blocks that the compiler must leave room for. */
static int least_resident(const struct instance *instance)
{
    return loads_fragments(instance) ? (int)larger(instance->value[RESIDENT], 1) : 1;
}

static int registers(const struct instance *instance, const struct architecture *architecture)
{
    if (loads_fragments(instance))
        return fragment_registers(instance, architecture);
    int lanes = architecture->wave_lanes, bits = type_bits(instance->signature.b_type);
    int rows = (int)larger(tile_m(instance), SIDE),
        columns = tile_n(instance) / instance->value[N_WAVES];
    int slice_bytes = find_instruction(architecture, instance->signature.type, SIDE)->slice_bytes;
    int operands = ((rows + columns) * slice_bytes + columns * PACKED_DEPTH * bits / 8) / 4
                   << architecture->doubled_operands;
    int pieces = (int)divide_up(weight_only_stage_bytes(instance, architecture),
                                (int64_t)VECTOR_BYTES * lanes * wave_count(instance));
    int staged = has_ring(instance) ? 0 : 4 * instance->value[STAGES];
    return (rows * columns + operands) / lanes + pieces * (2 + staged) + OTHER_REGISTERS;
}

static struct tiling tiling_of(const struct instance *instance,
                               const struct architecture *architecture, int compiled_registers)
{
    int threads = wave_count(instance) * architecture->wave_lanes;
    int64_t rows = loads_fragments(instance) ? tile_m(instance) : smaller(tile_m(instance), SIDE);
    int64_t columns = tile_n(instance);
    int buffers = has_ring(instance) ? instance->value[STAGES] : !loads_fragments(instance);
    int64_t sums = rows * columns + 4 * (tiled_majors(instance, false).d ? rows : columns);
    int64_t shared = larger((int64_t)weight_only_stage_bytes(instance, architecture) * buffers,
                            4 * sums * instance->value[K_WAVES]);
    shared = padded_shared_bytes(instance, architecture, shared);
    int used = compiled_registers ? compiled_registers : registers(instance, architecture);
    return (struct tiling){.m = tile_m(instance),
                           .n = tile_n(instance),
                           .k = tile_k(instance),
                           .cluster_m = 1,
                           .cluster_n = 1,
                           .always_padded = PAD_M | PAD_N | PAD_K,
                           .threads = threads,
                           .shared_bytes = (int32_t)shared,
                           .resident = resident_blocks(architecture, threads, shared, used),
                           .min_resident = least_resident(instance)};
}

static bool applies(const struct query *query)
{
    return has_packed_weight(query->problem);
}

static const char *shape_error(const struct instance *instance,
                               const struct architecture *architecture)
{
    const int32_t *value = instance->value;
    int rows = tile_m(instance);
    if (rows % (loads_fragments(instance) ? 8 : SIDE) && rows != 4 && rows != 8)
        return "the tile has 4 rows, 8, or a multiple of 16, or with loads=fragments of 8";
    if (loads_fragments(instance) && (tile_k(instance) != PACKED_DEPTH || value[VECTOR_A] == 1))
        return "loads=fragments takes steps of 128 values of k, and 16-byte vectors";
    if (!tiled_majors(instance, false).d && rows % value[VECTOR_D])
        return "the tile's rows are not whole vectors of D";
    if (tile_n(instance) % (SIDE * value[N_WAVES]) ||
        (!loads_fragments(instance) && tile_k(instance) % (PACKED_DEPTH * value[K_WAVES])))
        return "each wave takes multiples of 16 columns and of 128 values of k";
    if (wave_count(instance) * architecture->wave_lanes > 1024)
        return "a block has at most 1024 threads";
    if (value[VECTOR_A] != 1 && value[VECTOR_A] != WHOLE_VECTOR)
        return "vector_a is 1 or 8";
    if (has_ring(instance) &&
        (!architecture->direct_loads || value[VECTOR_A] == 1 || value[STAGES] < 2))
        return "direct loads need a chip that has them, 16-byte vectors and two stages or more";
    if (value[REDUCTION] > REDUCTION_LAST_BLOCK)
        return "the weight_only family joins sums by a pass or in the last block";
    return NULL;
}

static const char *config_error(const struct instance *instance,
                                const struct architecture *architecture)
{
    const char *found = weight_tile_error(instance);
    found = found ? found : shape_error(instance, architecture);
    if (found)
        return found;
    struct tiling tiling = tiling_of(instance, architecture, 0);
    if (tiling.shared_bytes > architecture->shared_bytes)
        return "the tiles do not fit in shared memory";
    if (registers(instance, architecture) >
        register_limit(architecture, tiling.threads * tiling.min_resident))
        return "the sums and operands do not fit in registers";
    return NULL;
}

static void traits(const struct instance *instance, const struct architecture *architecture,
                   cktune_traits *out)
{
    struct tiling tiling = tiling_of(instance, architecture, 0);
    static const char *const methods[] = {"through registers", "direct", "to registers"};
    const char *method = methods[instance->value[LOADS]];
    tiled_traits(instance, &tiling, find_instruction(architecture, instance->signature.type, SIDE),
                 out);
    out->transfers[0] = (cktune_transfer){method, instance->value[VECTOR_A]};
    out->transfers[1] =
        (cktune_transfer){method, 8 * VECTOR_BYTES / type_bits(instance->signature.b_type)};
    out->waves[0] = 1;
    out->waves[1] = instance->value[N_WAVES];
    out->pipeline = has_ring(instance) ? "ring" : "registers";
}

/* Fragments that are loaded in place have k in another order within an instruction. */
static bool is_batch_invariant(const struct instance *instance,
                               const struct architecture *architecture)
{
    (void)architecture;
    return sums_k_whole(instance) && instance->value[K_WAVES] == 1 && !loads_fragments(instance);
}

static void source(const struct instance *instance, const struct architecture *architecture,
                   struct text *text)
{
    struct tiling tiling = tiling_of(instance, architecture, 0);
    text_define(text, "ON_NVIDIA", architecture->vendor == VENDOR_NVIDIA);
    text_define(text, "DIRECT_LOADS", has_ring(instance));
    text_define(text, "ALIGNED_ROWS", instance->value[VECTOR_A] == WHOLE_VECTOR);
    tiled_source(instance, architecture, &tiling,
                 loads_fragments(instance) ? "weight_only/fragments.h" : "weight_only/kernel.h",
                 text);
}

static const char *make_plan(const struct instance *instance, const struct query *query,
                             struct plan *plan)
{
    enum { MOST_STRIPS_BYTES = 1 << 30 };
    struct tiling tiling = tiling_of(instance, query->target->architecture, query->registers);
    const char *reason = plan_make(instance, query, &tiling, plan);
    if (reason)
        return reason;
    if (plan->product.a.alignment < instance->value[VECTOR_A])
        return "A's lines are not whole aligned vectors";
    if (plan->product.wide || plan->product.k * tiling.n > MOST_STRIPS_BYTES)
        return "its byte offsets need 64 bits";
    return NULL;
}

static struct loop_cost shared_memory_loop(const struct estimate *estimate, double matrix_cycles)
{
    const struct instance *instance = estimate->instance;
    const struct architecture *architecture = estimate->target->architecture;
    const struct costs *costs = architecture->costs;
    double read_bytes = (double)instance->value[N_WAVES] * multiplied_rows(instance, architecture) *
                            tile_k(instance) * input_bytes(instance) +
                        weight_step_bytes(instance);
    return (struct loop_cost){
        .matrix_cycles = matrix_cycles,
        .shared_cycles = (read_bytes + weight_only_stage_bytes(instance, architecture)) /
                         (4 * architecture->shared_banks),
        .issue_cycles = estimate->load.cache_bytes / costs->unit_bytes_per_cycle,
        .stall_cycles = costs->step_cycles * (has_ring(instance) ? 1 : 2) * WHOLE_VECTOR /
                        instance->value[VECTOR_A],
        .steps_in_flight =
            fmin(instance->value[STAGES] - has_ring(instance), fmax(estimate->load.steps, 1)),
        .store_cycles = patch_store_cycles(estimate) * instance->value[K_WAVES]};
}

/* A wave waits for a whole step's loads before it multiplies, so the two overlap only across waves.
 */
static struct loop_cost fragment_loop(const struct estimate *estimate, double matrix_cycles)
{
    const struct instance *instance = estimate->instance;
    const struct costs *costs = estimate->target->architecture->costs;
    double row_bytes = estimate->load.rows * tile_k(instance) * input_bytes(instance);
    double bytes = instance->value[N_WAVES] * row_bytes + weight_step_bytes(instance);
    double load_cycles = bytes / costs->unit_bytes_per_cycle;
    return (struct loop_cost){
        .matrix_cycles = matrix_cycles + load_cycles,
        .steps_in_flight =
            fmin(instance->value[STAGES] * instance->value[K_WAVES], fmax(estimate->load.steps, 1)),
        .store_cycles = patch_store_cycles(estimate) * instance->value[K_WAVES]};
}

static double time_us(const struct instance *instance, const struct query *query,
                      const struct plan *plan)
{
    enum { UNIT_SIMDS = 4 };
    const struct architecture *architecture = query->target->architecture;
    struct estimate estimate;
    estimate_begin(instance, query, plan, &estimate);
    double multiplying =
        2.0 * multiplied_rows(instance, architecture) * plan->tiling.n * plan->tiling.k /
        find_instruction(architecture, instance->signature.type, SIDE)->flops_per_cycle;
    double idle = fmax(1, 2 * UNIT_SIMDS / (wave_count(instance) * estimate.load.together));
    /* On NVIDIA, times show that little of the dequantizing hides behind the products. */
    double exposed = architecture->vendor == VENDOR_NVIDIA ? 1 : 0.5;
    double cycles =
        (multiplying + exposed * dequantize_cycles(instance, architecture)) * sqrt(idle);
    struct loop_cost loop = loads_fragments(instance) ? fragment_loop(&estimate, cycles)
                                                      : shared_memory_loop(&estimate, cycles);
    return estimate_end_us(&estimate, &loop);
}

static void general(const struct query *query, struct instance *instance)
{
    struct value_list groupings = {0};
    list_groupings(instance, query, &groupings);
    instance->value[GROUPING] = query->problem->groups ? GROUPS_TABLE : groupings.value[0];
    instance->value[VECTOR_A] = 1;
}

const struct family weight_only_family = {
    .name = "weight_only",
    .operations = GEMM_OPERATIONS,
    .oldest_launch_version = 1,
    .launch_version = 1,
    .parameters = weight_only_parameters,
    .applies = applies,
    .general = general,
    .config_error = config_error,
    .traits = traits,
    .alignment_bytes = vector_alignment_bytes,
    .is_batch_invariant = is_batch_invariant,
    .source = source,
    TILED_FAMILY(.plan = make_plan, .time_us = time_us, .launch = tiled_launch_plain,
                 .packed_weights = true),
};
