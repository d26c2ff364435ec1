/* The portable family: its use of registers and shared memory, and its checks.
 *
 * A block's tile is divided among its waves, and each wave's share among matrix instructions. The
 * registers for sums, operands and staged loads, with the shared memory for the stages, decide
 * whether an instance can be compiled and how many blocks fit on a compute unit. */
#include "src/families/portable.h"

#include "src/util/numbers.h"

enum { FP4_BYTES_PER_SCALE = 16 };

static bool reads_transposed(const struct instance *instance,
                             const struct architecture *architecture)
{
    int32_t type = instance->signature.type;
    return type == CKTUNE_FP32 ? is_fma(find_instruction(architecture, type, 0))
                               : architecture->transposing_reads && stored_bytes(type) == 2;
}

bool portable_can_load_directly(const struct instance *instance,
                                const struct architecture *architecture)
{
    struct majors majors = tiled_majors(instance, false);
    int vector = VECTOR_BYTES / input_bytes(instance);
    return architecture->direct_loads && !instance->value[WIDE_OFFSETS] &&
           instance->value[VECTOR_A] == vector && instance->value[VECTOR_B] == vector &&
           ((majors.a && majors.b) || reads_transposed(instance, architecture));
}

/* Whether each stage has its own buffer in shared memory. */
static bool is_ring(const struct instance *instance)
{
    return instance->value[PIPELINE] == PIPELINE_V4 || is_v6(instance);
}

/* The length of the lines of a wave's patch of sums: see kernel_src/portable/kernel.h. */
static int patch_length(const struct instance *instance, const struct portable_layout *layout)
{
    const struct instruction *instruction = layout->instruction;
    bool row_major = tiled_majors(instance, false).d;
    int length = row_major ? instruction->n : instruction->m;
    int repeats = (row_major ? layout->wave_n : layout->wave_m) / length;
    int together = 1024 / (instruction->m * instruction->n);
    while (repeats % together != 0)
        together--;
    return together * length;
}

static int64_t shared_bytes(const struct instance *instance, const struct portable_layout *layout)
{
    int64_t alignment = instance->value[DIRECT_LOADS] ? VECTOR_BYTES * layout->threads : 256;
    int64_t step_bytes = (int64_t)tile_k(instance) * layout->bytes;
    int64_t stage = round_up(tile_m(instance) * step_bytes, alignment) +
                    round_up(tile_n(instance) * step_bytes, alignment);
    if (is_v6(instance) && instance->signature.scale == SCALE_MX)
        stage += (tile_m(instance) + tile_n(instance)) * step_bytes / FP4_BYTES_PER_SCALE;
    int64_t lines =
        tiled_majors(instance, false).d ? layout->instruction->m : layout->instruction->n;
    int64_t totals = instance->value[TOTALS] == TOTALS_IN_SHARED
                         ? INT64_C(4) * tile_m(instance) * tile_n(instance)
                         : 0;
    return totals + larger(stage * (is_ring(instance) ? instance->value[STAGES] : 1),
                           layout->waves * lines * 4 * (patch_length(instance, layout) + 4));
}

/* Lanes hold an operand's values once each, but for FMA and RDNA 3, where several share one. */
int portable_slice_registers(const struct portable_layout *layout,
                             const struct architecture *architecture)
{
    const struct instruction *instruction = layout->instruction;
    int fragments = layout->wave_m / instruction->m + layout->wave_n / instruction->n;
    int fragment = instruction->m * instruction->slice_bytes / 4 / architecture->wave_lanes;
    return fragments * (is_fma(instruction) ? 16 : fragment << architecture->doubled_operands);
}

/* The slices whose operands are in registers at once. */
static double operand_sets(const struct instance *instance, const struct portable_layout *layout)
{
    if (is_fma(layout->instruction) && instance->value[PIPELINE] <= PIPELINE_V2 &&
        instance->value[SCHEDULER] == SCHEDULER_INTRAWAVE)
        return 0.5; /* it needs only two of a slice's four k */
    if (instance->value[SCHEDULER] == SCHEDULER_INTERWAVE)
        return 1;
    return instance->value[PIPELINE] == PIPELINE_V3 || is_v6(instance) ? layout->slices
           : instance->value[PIPELINE] >= PIPELINE_V4                  ? 2
                                                                       : 1;
}

/* A thread's registers for sums, operands and tiles on their way. */
static int data_registers(const struct instance *instance, const struct portable_layout *layout,
                          const struct architecture *architecture)
{
    int64_t staged = 0;
    for (int side = 0; side < 2 && !instance->value[DIRECT_LOADS]; side++) {
        int64_t vector = instance->value[side ? VECTOR_B : VECTOR_A];
        int64_t elements = (int64_t)(side ? tile_n(instance) : tile_m(instance)) * tile_k(instance);
        staged += divide_up(elements, vector * layout->threads) *
                  (divide_up(vector * layout->bytes, 4) + (vector * layout->bytes < VECTOR_BYTES));
    }
    if (instance->value[PIPELINE] == PIPELINE_V2)
        staged *= instance->value[STAGES];
    return register_accumulators(instance) * layout->wave_m * layout->wave_n /
               architecture->wave_lanes +
           (int)(operand_sets(instance, layout) * portable_slice_registers(layout, architecture)) +
           (int)staged;
}

/* v6 has the accumulation registers too. */
int portable_spare_registers(const struct instance *instance, const struct portable_layout *layout,
                             const struct architecture *architecture)
{
    return register_limit(architecture, layout->threads) * (is_v6(instance) ? 2 : 1) -
           data_registers(instance, layout, architecture);
}

static struct tiling portable_tiling(const struct instance *instance,
                                     const struct architecture *architecture)
{
    struct portable_layout layout = portable_layout(instance, architecture);
    bool weight = is_bwd_weight(instance);
    int64_t shared = shared_bytes(instance, &layout);
    int64_t resident =
        resident_blocks(architecture, layout.threads, shared,
                        data_registers(instance, &layout, architecture) + USUAL_OTHER_REGISTERS);
    int64_t roomy =
        architecture->unit_registers / layout.threads / (instance->value[WIDE_OFFSETS] ? 256 : 128);
    return (struct tiling){.m = tile_m(instance),
                           .n = tile_n(instance),
                           .k = tile_k(instance),
                           .cluster_m = 1,
                           .cluster_n = 1,
                           .tap_alignment = weight ? tile_n(instance) : tile_k(instance),
                           .threads = layout.threads,
                           .shared_bytes = (int32_t)shared,
                           .resident = (int32_t)resident,
                           .min_resident = (int32_t)larger(smaller(resident, roomy), 1)};
}

static const char *loop_error(const struct instance *instance, const struct portable_layout *layout,
                              const struct architecture *architecture)
{
    const int32_t *value = instance->value;
    bool direct = value[DIRECT_LOADS];
    int32_t stages = value[STAGES];
    if (direct && !is_ring(instance))
        return "only v4 and v6 have the second buffer that direct loads need";
    if (direct && !portable_can_load_directly(instance, architecture))
        return "direct loads need a chip that has them, 16-byte vectors and 32-bit offsets";
    if (value[PIPELINE] == PIPELINE_V2 || direct ? stages < 2
                                                 : stages != 1 + (value[PIPELINE] == PIPELINE_V4))
        return "v1, v3 and v5 have one stage, v4 two, and v2 and direct loads two or more";
    if (value[SCHEDULER] == SCHEDULER_INTERWAVE && value[PIPELINE] > PIPELINE_V2 &&
        !(direct && layout->waves == 8))
        return "interwave is for v1, v2, and v4 with direct loads on 8 waves: the others read "
               "ahead within each wave";
    bool weight = is_bwd_weight(instance);
    if ((value[MASKS] || value[STRIP]) && !gathers_taps(instance))
        return "masks and strips are for conv=default, with no fold and no nchw image in place";
    if (weight ? value[MASKS] : value[STRIP])
        return "backward-weight has strips, and the other directions have masks";
    if ((value[MASKS] || value[STRIP]) && value[WIDE_OFFSETS])
        return "masks and strips are for 32-bit offsets";
    if (value[STRIP_ROWS] > 1 && (!value[STRIP] || instance->signature.rank < 2))
        return "strip_rows needs a strip, and a rank of 2 or more";
    if (value[STRIP] && tile_k(instance) % (value[STRIP] * value[STRIP_ROWS]) != 0)
        return "a strip's pixels must divide the tile's k";
    if (value[PROMOTE] &&
        (instance->signature.type != CKTUNE_FP32 || value[PROMOTE] % tile_k(instance) != 0))
        return "promote is for fp32, and must be a multiple of the tile's k";
    if (value[TOTALS] && !value[PROMOTE])
        return "totals needs promote";
    if (value[REDUCTION] == REDUCTION_CLUSTER)
        return "the portable family has no clusters";
    return NULL;
}

static const char *shape_error(const struct instance *instance,
                               const struct portable_layout *layout)
{
    int32_t waves = instance->value[WAVES];
    int step_bytes = tile_k(instance) * layout->bytes;
    if (layout->threads > 1024)
        return "a block has at most 1024 threads";
    if (tile_m(instance) % (shape_m(waves) * layout->instruction->m) != 0 ||
        tile_n(instance) % (shape_n(waves) * layout->instruction->n) != 0 ||
        tile_m(instance) % 16 != 0 || tile_n(instance) % 16 != 0)
        return "the waves' matrix instructions do not divide the tile";
    if (step_bytes & (step_bytes - 1) || step_bytes < larger(layout->instruction->slice_bytes, 32))
        return "the tile's k must be a power of two, and hold a matrix instruction";
    if (instance->signature.scale == SCALE_BLOCK && tile_k(instance) != 128)
        return "with block scales the tile's k must be 128";
    for (int i = VECTOR_A; i <= VECTOR_B; i++)
        if (instance->value[i] & (instance->value[i] - 1) ||
            instance->value[i] * layout->bytes > VECTOR_BYTES)
            return "a vector must be a power of two, of at most 16 bytes";
    if (patch_length(instance, layout) % instance->value[VECTOR_D] != 0)
        return "a wave's share of D is not whole vectors";
    return NULL;
}

static const char *config_error(const struct instance *instance,
                                const struct architecture *architecture)
{
    if (!find_instruction(architecture, instance->signature.type, instance->value[MATRIX_ROWS]))
        return "the architecture has no matrix instruction of this size";
    struct portable_layout layout = portable_layout(instance, architecture);
    const char *found = tiled_config_error(instance);
    found = found ? found : shape_error(instance, &layout);
    found = found || !is_v6(instance) ? found : portable_v6_error(instance, architecture);
    found = found ? found : loop_error(instance, &layout, architecture);
    if (found)
        return found;
    if (shared_bytes(instance, &layout) > architecture->shared_bytes)
        return "the tiles do not fit in shared memory";
    if (portable_spare_registers(instance, &layout, architecture) < LEAST_OTHER_REGISTERS)
        return "the sums and operands do not fit in registers";
    return NULL;
}

static void traits(const struct instance *instance, const struct architecture *architecture,
                   cktune_traits *out)
{
    struct tiling tiling = portable_tiling(instance, architecture);
    struct majors majors = tiled_majors(instance, false);
    tiled_traits(instance, &tiling, portable_layout(instance, architecture).instruction, out);
    for (int side = 0; side < 2; side++) {
        bool turns = !(side ? majors.b : majors.a) && !reads_transposed(instance, architecture);
        out->transfers[side] = (cktune_transfer){instance->value[DIRECT_LOADS] ? "direct"
                                                 : turns ? "transposed in registers"
                                                         : "through registers",
                                                 instance->value[side ? VECTOR_B : VECTOR_A]};
    }
    out->waves[0] = shape_m(instance->value[WAVES]);
    out->waves[1] = shape_n(instance->value[WAVES]);
}

static int alignment_bytes(const struct instance *instance)
{
    int64_t a = instance->value[REPACK] & REPACK_A ? 1 : instance->value[VECTOR_A];
    int64_t b = instance->value[REPACK] & REPACK_B ? 1 : instance->value[VECTOR_B];
    int64_t input = larger(a, b) * input_bytes(instance);
    int64_t output = (int64_t)instance->value[VECTOR_D] * output_bytes(instance);
    /* Single elements need no more than their type does. */
    return (int)larger(larger(a, b) > 1 ? input : 1, instance->value[VECTOR_D] > 1 ? output : 1);
}

static void source(const struct instance *instance, const struct architecture *architecture,
                   struct text *text)
{
    struct tiling tiling = portable_tiling(instance, architecture);
    text_define(text, "TRANSPOSING_READS", reads_transposed(instance, architecture));
    int32_t totals = instance->value[TOTALS];
    text_define(text, "PROMOTE", totals == TOTALS_NONE ? 0 : instance->value[PROMOTE]);
    text_define(text, "SHARED_TOTALS", totals == TOTALS_IN_SHARED);
    if (is_v6(instance))
        text_define(text, "ACCUMULATION_REGISTERS", 1);
    tiled_source(instance, architecture, &tiling, "portable/kernel.h", text);
}

static const char *make_plan(const struct instance *instance, const struct query *query,
                             struct plan *plan)
{
    struct tiling tiling = portable_tiling(instance, query->target->architecture);
    const char *reason = plan_make(instance, query, &tiling, plan);
    if (reason)
        return reason;
    if (instance->value[TOTALS] == TOTALS_NONE && plan->product.k > instance->value[PROMOTE])
        return "the sum is too long for one accumulator";
    if (plan->product.a.alignment < instance->value[VECTOR_A])
        return "A's lines are not whole aligned vectors";
    if (plan->product.b.alignment < instance->value[VECTOR_B])
        return "B's lines are not whole aligned vectors";
    if (is_v6(instance) && query->problem->a.scale.order != query->problem->b.scale.order)
        return "v6 takes the scales of A and B in one order";
    if (plan->product.wide && !instance->value[WIDE_OFFSETS])
        return "its byte offsets need 64 bits";
    return NULL;
}

static bool applies(const struct query *query)
{
    return !has_packed_weight(query->problem);
}

static cktune_status launch_product(const struct call *call, const struct plan *plan)
{
    if (is_v6(call->instance))
        TRY(portable_v6_check_scales(call));
    return tiled_launch_plain(call, plan);
}

/* An instruction of another size adds up other runs of k, and so does v6 with fp4. On Hopper the
 * order for fp8 is the hopper family's, which adds to fp32 after every 128 terms. */
static bool is_batch_invariant(const struct instance *instance,
                               const struct architecture *architecture)
{
    int32_t type = instance->signature.type;
    return sums_k_whole(instance) && !instance->value[PROMOTE] &&
           instance->value[MATRIX_ROWS] == find_instruction(architecture, type, 0)->m &&
           !(type == CKTUNE_FP4 && instance->value[PIPELINE] > PIPELINE_V5) &&
           !(architecture->hopper && is_8_bit_float(type) && !instance->signature.packing);
}

const struct family portable_family = {
    .name = "portable",
    .operations = GEMM_OPERATIONS | CONV_OPERATIONS,
    .oldest_launch_version = 1,
    .launch_version = 1,
    .parameters = portable_parameters,
    .applies = applies,
    .general = portable_general,
    .config_error = config_error,
    .traits = traits,
    .alignment_bytes = alignment_bytes,
    .is_batch_invariant = is_batch_invariant,
    .source = source,
    TILED_FAMILY(.plan = make_plan, .time_us = portable_time_us, .launch = launch_product),
};
