/* The weight_only_hopper family: 16-bit activations by packed weights, with TMA and wgmma. See
 * kernel_src/weight_only/hopper_loads.h and hopper_multiply.h.
 *
 * Its kernel has the hopper family's arguments, ring and stores, with the operands swapped. So its
 * parameters have that family's indices, and that family's code makes the tensor maps. */
#include "src/families/weight_only_hopper.h"

#include "src/tiled/cost.h"

enum {
    WARPGROUP = 128,
    MOST_CONSUMER_REGISTERS = 232,
    PRODUCER_REGISTERS = 40,
    SWIZZLE_PERIOD_BYTES = 1024
};

static struct instance as_hopper(const struct instance *instance)
{
    struct instance hopper = *instance;
    hopper.signature.scale = SCALE_NONE;
    hopper.value[SWAP] = hopper.value[REUSE] = 1;
    hopper.value[CLUSTER] = make_shape(1, 1, 0);
    return hopper;
}

static int all_consumers(const struct instance *instance)
{
    return instance->value[CONSUMERS] * instance->value[K_CONSUMERS];
}

static int band_count(const struct instance *instance)
{
    return tile_n(instance) / BAND / instance->value[CONSUMERS];
}

/* For the sums, a block of packed weights, two batches of operands, and the rest. */
static int registers(const struct instance *instance)
{
    int sums = band_count(instance) * tile_m(instance) / 2;
    int packed = band_count(instance) * 2 * type_bits(instance->signature.b_type);
    return sums + packed + (sums > 128 ? 8 * band_count(instance) : 32) + 32;
}

static bool moves_registers(const struct instance *instance)
{
    enum { EVEN_REGISTERS = 160 };
    return all_consumers(instance) == 2 && registers(instance) > EVEN_REGISTERS;
}

static int weight_stage_bytes(const struct instance *instance)
{
    return (int)round_up(weight_step_bytes(instance), SWIZZLE_PERIOD_BYTES);
}

int weight_hopper_stage_bytes(const struct instance *instance)
{
    return tile_m(instance) * tile_k(instance) * input_bytes(instance) +
           weight_stage_bytes(instance);
}

/* Room for each warp's 16 columns by up to 32 rows, and for a chunk unless stores=direct. */
int weight_hopper_staging_bytes(const struct instance *instance)
{
    enum { CHUNK_BYTES = 64 * 64 * 2 };
    if (instance->value[REDUCTION] == REDUCTION_CLUSTER)
        return 0;
    int64_t rows = smaller(tile_m(instance), 32);
    int64_t patch = tiled_majors(instance, false).d ? rows * (16 + 4) : 16 * (rows + 8);
    int64_t patches = 4 * patch * (int64_t)sizeof(float);
    if (instance->value[STORES] == STORES_WARP)
        return (int)round_up(larger(patches, CHUNK_BYTES), SWIZZLE_PERIOD_BYTES);
    return (int)(instance->value[STORES] ? round_up(patches, CHUNK_BYTES) : patches);
}

static struct tiling tiling_of(const struct instance *instance,
                               const struct architecture *architecture)
{
    enum { MOST_RESIDENT = 4, SCHEDULERS = 4 };
    int threads =
        all_consumers(instance) * WARPGROUP + (moves_registers(instance) ? WARPGROUP : 32);
    int shared =
        instance->value[STAGES] * (weight_hopper_stage_bytes(instance) + BARRIER_PAIR_BYTES) +
        BARRIER_PAIR_BYTES + instance->value[CONSUMERS] * weight_hopper_staging_bytes(instance);
    shared = (int)padded_shared_bytes(instance, architecture, shared);
    int64_t scheduler_warps =
        architecture->unit_registers / SCHEDULERS / 32 / round_up(registers(instance), 8);
    int64_t resident = smaller(architecture->unit_shared_bytes / (shared + NVIDIA_RESERVED_BYTES),
                               scheduler_warps * SCHEDULERS * 32 / threads);
    resident = larger(smaller(resident, MOST_RESIDENT), 1);
    return (struct tiling){.m = tile_m(instance),
                           .n = tile_n(instance),
                           .k = tile_k(instance),
                           .cluster_m = 1,
                           .cluster_n = 1,
                           .tensor_maps = true,
                           .always_padded = PAD_M | PAD_N | PAD_K,
                           .threads = threads,
                           .shared_bytes = shared,
                           .resident = (int32_t)resident,
                           .min_resident = (int32_t)resident};
}

static bool applies(const struct query *query)
{
    return query->target->architecture->hopper && has_packed_weight(query->problem);
}

static const char *role_error(const struct instance *instance)
{
    const int32_t *value = instance->value;
    int rows = tile_m(instance), columns = tile_n(instance);
    if (columns % (BAND * instance->value[CONSUMERS]) || columns > 256)
        return "each consumer takes whole bands of 64 columns, of a tile of at most 256";
    if (rows > 256 || rows % (rows < 32 ? 8 : 16))
        return "the tile has 8 rows, 24, or a multiple of 16 up to 256";
    if (value[SYNC_MULTIPLY] && rows > MOST_SYNC_ROWS)
        return "mma.sync is for tiles of up to 32 rows";
    if (value[REDUCTION] != REDUCTION_NONE && value[REDUCTION] != REDUCTION_PASS &&
        value[REDUCTION] != REDUCTION_CLUSTER)
        return "the weight_only_hopper family joins sums in a cluster or by a pass";
    if (value[STORES] &&
        (!hopper_can_store_by_warp(instance) || value[STORES] == STORES_PLANES ||
         (value[STORES] == STORES_TMA && instance->signature.operation == CKTUNE_GROUPED_GEMM)))
        return "stores=tma and stores=warp are for a 16-bit D in 16-byte vectors, with no "
               "reduction, "
               "and TMA stores take no groups";
    if (value[REDUCTION] != REDUCTION_CLUSTER)
        return NULL;
    if (value[PERSISTENT] || value[SPLIT_K] > MOST_CLUSTER_SPLITS)
        return "a cluster that splits k has up to 16 blocks, which take one tile";
    if (4 * (rows * columns + 8 * (tiled_majors(instance, false).d ? rows : columns)) >
        value[STAGES] * weight_hopper_stage_bytes(instance))
        return "the ring is too small to hold a tile of sums";
    return NULL;
}

static const char *turn_error(const struct instance *instance)
{
    const int32_t *value = instance->value;
    if (value[K_CONSUMERS] == 1)
        return NULL;
    if (all_consumers(instance) > MOST_CONSUMERS || value[STAGES] % value[K_CONSUMERS])
        return "k_consumers must divide the stages, and a block has at most 4 consumers in all";
    if (value[PERSISTENT] || (value[K_CONSUMERS] - 1) * 4 * tile_m(instance) * tile_n(instance) >
                                 value[STAGES] * weight_hopper_stage_bytes(instance))
        return "with k_consumers a block takes one tile, whose sums must fit in the ring";
    return NULL;
}

static const char *config_error(const struct instance *instance,
                                const struct architecture *architecture)
{
    const char *found = architecture->hopper ? weight_tile_error(instance)
                                             : "the weight_only_hopper family needs sm_90";
    found = found ? found : role_error(instance);
    found = found ? found : turn_error(instance);
    if (found)
        return found;
    struct tiling tiling = tiling_of(instance, architecture);
    if (tiling.shared_bytes > architecture->shared_bytes)
        return "the tiles do not fit in shared memory";
    int limit = register_limit(architecture, (int)round_up(tiling.threads, WARPGROUP));
    if (registers(instance) > (moves_registers(instance) ? MOST_CONSUMER_REGISTERS : limit))
        return "the sums do not fit in registers";
    return NULL;
}

static void traits(const struct instance *instance, const struct architecture *architecture,
                   cktune_traits *out)
{
    struct tiling tiling = tiling_of(instance, architecture);
    struct instruction instruction = {.m = tiling.m, .n = BAND, .k = 16, .name = "wgmma"};
    if (instance->value[SYNC_MULTIPLY])
        instruction = (struct instruction){.m = 8, .n = 16, .k = 16, .name = "mma.sync.m16n8k16"};
    tiled_traits(instance, &tiling, &instruction, out);
    out->transfers[0] = (cktune_transfer){"TMA", LINE_BYTES / input_bytes(instance)};
    out->transfers[1] = (cktune_transfer){"bulk copy", PACKED_COLUMNS * tiling.k};
    if (instance->value[STORES] == STORES_TMA)
        out->transfers[2] = (cktune_transfer){"TMA", 64};
    out->waves[0] = 1;
    out->waves[1] = 4 * instance->value[CONSUMERS];
    out->pipeline = "ring";
}

static bool is_batch_invariant(const struct instance *instance,
                               const struct architecture *architecture)
{
    (void)architecture;
    return sums_k_whole(instance) && instance->value[K_CONSUMERS] == 1;
}

static void source(const struct instance *instance, const struct architecture *architecture,
                   struct text *text)
{
    struct tiling tiling = tiling_of(instance, architecture);
    text_define(text, "ALIGNED_ROWS", true);
    text_define(text, "CONSUMERS", all_consumers(instance));
    text_define(text, "SWAP", true);
    text_define(text, "SCHEDULER", SCHEDULER_INTRAWAVE);
    text_define(text, "WGMMA_N", tiling.m);
    text_define(text, "WEIGHT_STAGE_BYTES", weight_stage_bytes(instance));
    text_define(text, "STAGING_BYTES", weight_hopper_staging_bytes(instance));
    text_define(text, "FACTOR_BYTES", 0);
    text_define(text, "OPERANDS_BY_LOADERS", 0);
    text_define(text, "ALTERNATES", false);
    text_define(text, "CONSUMER_REGISTERS",
                moves_registers(instance) ? MOST_CONSUMER_REGISTERS : 0);
    text_define(text, "PRODUCER_REGISTERS", PRODUCER_REGISTERS);
    tiled_source(instance, architecture, &tiling, "hopper/kernel.h", text);
}

static const char *make_plan(const struct instance *instance, const struct query *query,
                             struct plan *plan)
{
    struct tiling tiling = tiling_of(instance, query->target->architecture);
    const char *reason = plan_make(instance, query, &tiling, plan);
    return reason ? reason : hopper_tma_rejection(instance, &plan->product);
}

static cktune_status launch_as_hopper(const struct call *call, const struct plan *plan)
{
    struct instance instance = as_hopper(call->instance);
    struct call swapped = *call;
    swapped.instance = &instance;
    return hopper_launch(&swapped, plan);
}

static double time_us(const struct instance *instance, const struct query *query,
                      const struct plan *plan)
{
    enum { COPY_CYCLES = 20 };
    const struct architecture *architecture = query->target->architecture;
    const struct costs *costs = architecture->costs;
    const struct tiling *tiling = &plan->tiling;
    struct estimate estimate;
    estimate_begin(instance, query, plan, &estimate);
    double rate = instance->value[SYNC_MULTIPLY]
                      ? find_instruction(architecture, instance->signature.type, 0)->flops_per_cycle
                      : WGMMA_FLOPS_PER_CYCLE_AND_BYTE / 2.0;
    double unpacking = dequantize_cycles(instance, architecture) *
                       (1 + 1 / (all_consumers(instance) * estimate.load.together));
    int copies = tiling->n / PACKED_COLUMNS + tiling->k * input_bytes(instance) / LINE_BYTES;
    struct loop_cost loop = {
        .matrix_cycles = 2.0 * tiling->m * tiling->n * tiling->k / rate,
        .shared_cycles = unpacking,
        .issue_cycles = costs->line_cycles * estimate.load.step_bytes / LINE_BYTES,
        .serial_cycles = costs->producer_cycles + COPY_CYCLES * copies,
        .steps_in_flight = instance->value[STAGES] - 1,
        .store_cycles = instance->value[STORES] ? costs->tma_store_cycles * tiling->m * tiling->n
                        : instance->value[REDUCTION] == REDUCTION_CLUSTER
                            ? 0
                            : patch_store_cycles(&estimate),
        .loads_ahead = instance->value[PERSISTENT]};
    return estimate_end_us(&estimate, &loop);
}

const struct family weight_only_hopper_family = {
    .name = "weight_only_hopper",
    .operations = GEMM_OPERATIONS,
    .oldest_launch_version = 1,
    .launch_version = 1,
    .parameters = weight_only_hopper_parameters,
    .applies = applies,
    .config_error = config_error,
    .traits = traits,
    .alignment_bytes = vector_alignment_bytes,
    .is_batch_invariant = is_batch_invariant,
    .source = source,
    TILED_FAMILY(.plan = make_plan, .time_us = time_us, .launch = launch_as_hopper,
                 .packed_weights = true),
};
