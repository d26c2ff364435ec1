/* The hopper family: what its instances take of the chip, and what they solve. */
#include "src/families/hopper.h"

#include "src/util/numbers.h"

enum {
    WARPGROUP = 128,
    CHUNK_BYTES = 64 * 64 * 2, /* that one TMA store takes */
    PATCHES_BYTES = 10240,     /* of a consumer's four warps */
    OTHER_REGISTERS = 36,
    REPAIR_REGISTERS = 24, /* with which fold=phases computes a NaN again */
    EVEN_REGISTERS = 168, /* that each thread has when two consumers and the producer share alike */
    CONSUMER_REGISTERS = 232,
    PRODUCER_REGISTERS = 40,
    /* The same three where two warpgroups load planes. */
    EVEN_REGISTERS_WITH_LOADERS = 128,
    CONSUMER_REGISTERS_WITH_LOADERS = 176,
    LOADER_REGISTERS = 80
};

int hopper_box_lines(const struct instance *instance, bool is_a, bool k_major)
{
    int32_t cluster = instance->value[CLUSTER];
    bool has_halo = instance->value[REUSE] > 1 && is_a == (!is_bwd_weight(instance));
    int lines = !k_major ? tile_k(instance) : is_a ? tile_m(instance) : tile_n(instance);
    return lines / (is_a ? shape_n(cluster) : shape_m(cluster)) + (has_halo ? HALO_PIXELS : 0);
}

static int tile_bytes(const struct instance *instance, bool is_a, bool k_major, int line)
{
    int32_t cluster = instance->value[CLUSTER];
    int rows = is_a ? tile_m(instance) : tile_n(instance);
    int boxes = (int)divide_up(k_major ? tile_k(instance) : rows, line);
    if (instance->value[REUSE] > 1 && !is_a)
        boxes = is_bwd_weight(instance) ? 1 : boxes * instance->value[REUSE];
    return boxes * hopper_box_lines(instance, is_a, k_major) *
           (is_a ? shape_n(cluster) : shape_m(cluster)) * LINE_BYTES;
}

struct hopper_layout hopper_layout(const struct instance *instance)
{
    const struct signature *signature = &instance->signature;
    bool swap = instance->value[SWAP];
    struct hopper_layout layout = hopper_shape(instance);
    layout.stage_bytes = tile_bytes(instance, true, layout.majors.a, layout.line) +
                         tile_bytes(instance, false, layout.majors.b, layout.line);
    layout.registers = (layout.bands + layout.promotes) * layout.wide / 2 + OTHER_REGISTERS;
    if (instance->value[FOLD] == FOLD_PHASES && !is_bwd_weight(instance))
        layout.registers += REPAIR_REGISTERS;
    if (signature->scale == SCALE_BLOCK && swap)
        layout.registers += layout.wide / 2;

    bool by_chunks = instance->value[STORES] != STORES_DIRECT;
    if (instance->value[REDUCTION] != REDUCTION_CLUSTER)
        layout.staging_bytes =
            by_chunks && layout.bands * layout.wide > 64 ? 2 * CHUNK_BYTES : PATCHES_BYTES;
    bool has_bias = signature_has_bias(signature) || instance_takes_any_epilogue(instance);
    int factors = scales_by_element(signature->scale) + (has_bias && !swap);
    layout.factor_bytes = by_chunks ? 4 * factors * layout.wide : 0;
    return layout;
}

/* The consumers then take over most of the producer's registers, which needs a whole warpgroup. */
static bool moves_registers(const struct instance *instance, const struct hopper_layout *layout)
{
    int even = operands_by_loaders(instance) ? EVEN_REGISTERS_WITH_LOADERS : EVEN_REGISTERS;
    return instance->value[CONSUMERS] == 2 && layout->registers > even - 8;
}

static int consumer_registers(const struct instance *instance)
{
    return operands_by_loaders(instance) ? CONSUMER_REGISTERS_WITH_LOADERS : CONSUMER_REGISTERS;
}

static int producer_threads(const struct instance *instance, const struct hopper_layout *layout)
{
    if (operands_by_loaders(instance))
        return PLANE_LOADERS * WARPGROUP;
    return moves_registers(instance, layout) ? WARPGROUP : 32;
}

struct tiling hopper_tiling(const struct instance *instance,
                            const struct architecture *architecture)
{
    enum { SCHEDULERS = 4, MOST_RESIDENT = 2 };
    struct hopper_layout layout = hopper_layout(instance);
    int consumers = instance->value[CONSUMERS];
    int stages = instance->value[STAGES];
    int threads = consumers * WARPGROUP + producer_threads(instance, &layout);
    /* As STAGING_IN_RING in kernel_src/hopper/layout.h. */
    bool staging_in_ring = instance->value[SINGLE_TILE] &&
                           instance->value[STORES] != STORES_DIRECT &&
                           layout.staging_bytes <= layout.stage_bytes && stages > 2;
    int shared = stages * (layout.stage_bytes + BARRIER_PAIR_BYTES) + BARRIER_PAIR_BYTES +
                 consumers * ((staging_in_ring ? 0 : layout.staging_bytes) + layout.factor_bytes);
    int64_t scheduler_warps = divide_up(MOST_RESIDENT * threads / 32, SCHEDULERS);
    bool two_fit =
        !operands_by_loaders(instance) &&
        MOST_RESIDENT * (shared + NVIDIA_RESERVED_BYTES) <= architecture->unit_shared_bytes &&
        round_up(layout.registers + 16, 8) * 32 * scheduler_warps <=
            architecture->unit_registers / SCHEDULERS;
    bool weight = is_bwd_weight(instance);
    return (struct tiling){.m = tile_m(instance),
                           .n = tile_n(instance),
                           .k = tile_k(instance),
                           .cluster_m = shape_m(instance->value[CLUSTER]),
                           .cluster_n = shape_n(instance->value[CLUSTER]),
                           .tap_alignment = weight ? layout.line : tile_k(instance),
                           .repack_along_k = input_bytes(instance) == 1,
                           .tensor_maps = true,
                           .always_padded = PAD_M | PAD_N | PAD_K,
                           .threads = threads,
                           .shared_bytes = shared,
                           .resident = two_fit ? MOST_RESIDENT : 1,
                           .min_resident = two_fit ? MOST_RESIDENT : 1};
}

int64_t hopper_stages_that_fit(const struct instance *partial,
                               const struct architecture *architecture, int blocks,
                               bool single_tile)
{
    enum { MOST_STAGES = 12 };
    struct instance longest = *partial;
    longest.value[STAGES] = MOST_STAGES;
    longest.value[SINGLE_TILE] = single_tile;
    int stage_bytes = hopper_layout(partial).stage_bytes + BARRIER_PAIR_BYTES;
    int rest = hopper_tiling(&longest, architecture).shared_bytes - MOST_STAGES * stage_bytes +
               NVIDIA_RESERVED_BYTES;
    return smaller((architecture->unit_shared_bytes / blocks - rest) / stage_bytes, MOST_STAGES);
}

static const char *signature_error(const struct signature *signature,
                                   const struct architecture *architecture)
{
    if (!architecture->hopper)
        return "the hopper family needs sm_90";
    if (signature->type == CKTUNE_FP32)
        return "wgmma has no fp32";
    if (signature->packing)
        return "the hopper family takes no shuffled or packed B";
    if (stored_bytes(signature->type) == 1 && signature->operation == CKTUNE_CONV_BWD_WEIGHT)
        return "8-bit wgmma takes only operands that run along k";
    return NULL;
}

static bool applies(const struct query *query)
{
    struct signature signature = problem_signature(query->problem);
    return !signature_error(&signature, query->target->architecture);
}

static bool shares_evenly(int rows, bool k_major, const struct instance *instance, int sharers)
{
    return (k_major ? rows : tile_k(instance)) % (8 * sharers) == 0;
}

static const char *shape_error(const struct instance *instance, const struct hopper_layout *layout)
{
    int32_t cluster = instance->value[CLUSTER];
    if (layout->tall % (64 * layout->team) != 0 || layout->tall > 256)
        return "each consumer takes whole bands of 64 rows, of a tile of at most 256";
    if (layout->wide % 8 != 0 || layout->wide > 256)
        return "wgmma's width is a multiple of 8, up to 256";
    if (instance->signature.type == CKTUNE_INT8 && layout->wide > 32 && layout->wide % 16 != 0)
        return "for int8, wgmma's width above 32 is a multiple of 16";
    if (tile_k(instance) % layout->line != 0 || tile_k(instance) > 256)
        return "the tile's k must be whole lines of 128 bytes, up to 256 values";
    if (layout->line == LINE_BYTES && !(layout->majors.a && layout->majors.b))
        return "8-bit wgmma takes only operands that run along k";
    if (shape_m(cluster) * shape_n(cluster) > 4 ||
        !shares_evenly(tile_m(instance), layout->majors.a, instance, shape_n(cluster)) ||
        !shares_evenly(tile_n(instance), layout->majors.b, instance, shape_m(cluster)))
        return "a cluster has at most 4 blocks, and each loads a multiple of 8 lines";
    if (instance->signature.scale == SCALE_BLOCK && !instance->value[SWAP] &&
        layout->wide - alignment_of(layout->wide, 128) > 128)
        return "with block scales a tile must lie within two blocks of 128 columns";
    if (is_bwd_weight(instance) && tile_n(instance) % layout->line != 0)
        return "backward-weight gathers whole lines of channels";
    if (instance->value[REUSE] == 1)
        return NULL;
    if (instance->value[SPECIALIZATION] != CONV_DEFAULT || layout->promotes)
        return "reuse is for conv=default, and not for fp8";
    if (!is_bwd_weight(instance))
        return tile_k(instance) == layout->line ? NULL : "with reuse the tile's k is one line";
    if (instance->value[SWAP] || tile_n(instance) != instance->value[REUSE] * layout->line)
        return "with reuse, backward-weight has one line of the tile's n for each tap, and no swap";
    return NULL;
}

bool hopper_can_store_planes(const struct instance *instance)
{
    return instance->signature.layout == LAYOUT_NCHW && !tiled_majors(instance, false).d &&
           output_bytes(instance) == 2 && (!instance->value[SWAP] || tile_m(instance) % 64 == 0) &&
           instance->value[REDUCTION] == REDUCTION_NONE;
}

static const char *planes_error(const struct instance *instance)
{
    const int32_t *value = instance->value;
    if (value[STORES] == STORES_PLANES && !hopper_can_store_planes(instance))
        return "stores=planes is for a 16-bit nchw image, with no reduction, and a tile's m that "
               "is a multiple of 64";
    if (value[PAD_PLANES] &&
        (!operands_in_planes(instance) ||
         (is_bwd_weight(instance) ? value[REPACK] : tile_m(instance) % PLANE_PADDING) ||
         value[SPECIALIZATION] != CONV_FILTER1X1STRIDE1PAD0 || input_bytes(instance) != 2))
        return "pad_planes is for 16-bit nchw images in place, a plain 1x1 filter, and tiles of "
               "whole lines of pixels";
    if (!operands_by_loaders(instance))
        return value[PLANE_VECTOR] > 1 ? "vector is for nchw images that are read in place" : NULL;
    if (input_bytes(instance) != 2 || !(operands_by_loaders(instance) & REPACK_A))
        return "the hopper family reads nchw in place only in 16 bits, and B only together with A";
    if (hopper_layout(instance).wide > WIDEST_WITH_LOADERS)
        return "reading nchw in place leaves registers for a wgmma of at most 192 columns";
    if (value[PLANE_VECTOR] & (value[PLANE_VECTOR] - 1))
        return "a vector must be a power of two, of at most 16 bytes";
    if (value[CLUSTER] != make_shape(1, 1, 0) || value[STAGES] % PLANE_LOADERS != 0)
        return "reading nchw in place needs an even count of stages, and no multicast";
    return NULL;
}

static const char *role_error(const struct instance *instance, const struct hopper_layout *layout)
{
    const int32_t *value = instance->value;
    int32_t reduction = value[REDUCTION];
    if (value[SCHEDULER] == SCHEDULER_INTERWAVE && value[CONSUMERS] != 2)
        return "interwave needs two consumers to take turns";
    if (reduction == REDUCTION_LAST_BLOCK || reduction == REDUCTION_STREAM)
        return "the hopper family joins sums in a cluster or by a pass";
    if (value[SPECIALIZATION] == CONV_ODDC)
        return "TMA gathers one tap at a time, so there is no oddc";
    if (value[STORES] == STORES_WARP && !hopper_can_store_by_warp(instance))
        return "stores=warp is for a 16-bit matrix or nhwc image in 16-byte vectors, with no "
               "reduction";
    if (value[ALTERNATES] && !hopper_can_alternate(instance))
        return "k_order=alternate is for GEMMs without block scales";
    if (value[SINGLE_TILE] && (!hopper_can_take_single_tile(instance) || value[PERSISTENT]))
        return "tiles=one is for a plain GEMM, with scheduler=intrawave and persistent=0";
    if (value[EVICT] && instance->signature.rank)
        return "evict is for GEMMs";
    if (value[STORES] == STORES_TMA && (reduction != REDUCTION_NONE || value[VECTOR_D] != 8 ||
                                        instance->signature.operation == CKTUNE_GROUPED_GEMM))
        return "TMA stores are for a 16-bit D in 16-byte vectors, with no groups and no reduction";
    if (reduction != REDUCTION_CLUSTER)
        return NULL;
    if (value[CLUSTER] != make_shape(1, 1, 0) || value[PERSISTENT] ||
        value[SCHEDULER] == SCHEDULER_INTERWAVE || value[SPLIT_K] > MOST_CLUSTER_SPLITS)
        return "a cluster that splits k has up to 16 blocks, which share no operand and take one "
               "tile";
    int outer = layout->majors.d ? tile_m(instance) : tile_n(instance);
    int inner = layout->tall + layout->wide - outer;
    if (outer * 4 * (inner + 8) > value[STAGES] * layout->stage_bytes)
        return "the ring is too small to hold a tile of sums";
    return NULL;
}

static const char *config_error(const struct instance *instance,
                                const struct architecture *architecture)
{
    struct hopper_layout layout = hopper_layout(instance);
    const char *found = signature_error(&instance->signature, architecture);
    found = found ? found : tiled_config_error(instance);
    found = found ? found : shape_error(instance, &layout);
    found = found ? found : role_error(instance, &layout);
    found = found ? found : planes_error(instance);
    if (found)
        return found;
    if (hopper_tiling(instance, architecture).shared_bytes > architecture->shared_bytes)
        return "the tiles do not fit in shared memory";
    if (layout.registers > consumer_registers(instance))
        return "the sums do not fit in registers";
    return NULL;
}

static void traits(const struct instance *instance, const struct architecture *architecture,
                   cktune_traits *out)
{
    struct hopper_layout layout = hopper_layout(instance);
    struct tiling tiling = hopper_tiling(instance, architecture);
    bool swap = instance->value[SWAP];
    struct instruction wgmma = {.m = swap ? layout.wide : 64,
                                .n = swap ? 64 : layout.wide,
                                .k = 32 / input_bytes(instance),
                                .name = "wgmma"};
    tiled_traits(instance, &tiling, &wgmma, out);
    out->transfers[0] =
        (cktune_transfer){tiling.cluster_n > 1 ? "TMA multicast" : "TMA", layout.line};
    out->transfers[1] =
        (cktune_transfer){tiling.cluster_m > 1 ? "TMA multicast" : "TMA", layout.line};
    for (int side = 0; side < 2; side++)
        if (operands_by_loaders(instance) & (side ? REPACK_B : REPACK_A))
            out->transfers[side] =
                (cktune_transfer){"through registers", instance->value[PLANE_VECTOR]};
    if (instance->value[STORES] == STORES_TMA)
        out->transfers[2] = (cktune_transfer){"TMA", 64};
    out->waves[swap] = 4 * layout.team;
    out->waves[!swap] = 1;
    out->pipeline = "ring";
}

static void source(const struct instance *instance, const struct architecture *architecture,
                   struct text *text)
{
    struct hopper_layout layout = hopper_layout(instance);
    struct tiling tiling = hopper_tiling(instance, architecture);
    text_define(text, "WGMMA_N", layout.wide);
    text_define(text, "STAGING_BYTES", layout.staging_bytes);
    text_define(text, "FACTOR_BYTES", layout.factor_bytes);
    text_define(text, "CONSUMER_REGISTERS",
                moves_registers(instance, &layout) ? consumer_registers(instance) : 0);
    int32_t by_loaders = operands_by_loaders(instance);
    text_define(text, "PRODUCER_REGISTERS", by_loaders ? LOADER_REGISTERS : PRODUCER_REGISTERS);
    text_define(text, "OPERANDS_BY_LOADERS", by_loaders & REPACK_B ? 2 : by_loaders != 0);
    tiled_source(instance, architecture, &tiling, "hopper/kernel.h", text);
}

bool hopper_has_plain_output(const struct instance *instance, const struct product *product)
{
    const struct signature *signature = &instance->signature;
    if (!is_convolution(signature->operation))
        return signature->operation != CKTUNE_GROUPED_GEMM;
    if (instance->value[REUSE] > 1 || (instance->value[FOLD] && !folds_rows(instance)))
        return false;
    if (signature->operation == CKTUNE_CONV_BWD_WEIGHT)
        return product->n == product->d.ld && instance->value[MERGE] == 1 &&
               !instance->value[FOLD] && signature->layout == LAYOUT_NHWC;
    return product->uniform && (signature->layout == LAYOUT_NHWC || instance->value[PAD_PLANES]);
}

static bool strides_fit(const struct operand_layout *operand)
{
    return larger(operand->ld, larger(operand->stride, operand->image)) < INT64_C(1) << 38;
}

const char *hopper_tma_rejection(const struct instance *instance, const struct product *product)
{
    int vector = VECTOR_BYTES / input_bytes(instance);
    if (product->any_empty_k)
        return "TMA takes no empty operand";
    for (int side = 0; side < 2; side++) {
        bool by_loaders = operands_by_loaders(instance) & (side ? REPACK_B : REPACK_A);
        int32_t alignment = (side ? &product->b : &product->a)->start_alignment;
        if (alignment < (by_loaders ? instance->value[PLANE_VECTOR] : vector))
            return by_loaders ? "the planes are not whole aligned vectors"
                              : "TMA needs lines that start at multiples of 16 bytes";
    }
    if (!strides_fit(&product->a) || !strides_fit(&product->b) || !strides_fit(&product->d))
        return "a stride is too long for TMA";
    return NULL;
}

static const char *make_plan(const struct instance *instance, const struct query *query,
                             struct plan *plan)
{
    struct tiling tiling = hopper_tiling(instance, query->target->architecture);
    const char *reason = plan_make(instance, query, &tiling, plan);
    if (reason)
        return reason;
    if (instance->value[SINGLE_TILE])
        plan->schedule.order.value = (int)larger(plan->schedule.tiles_m, 1);
    const struct product *product = &plan->product;
    reason = hopper_tma_rejection(instance, product);
    if (reason)
        return reason;
    if (instance->value[STORES] == STORES_TMA && !hopper_has_plain_output(instance, product))
        return "TMA stores need a D that is a plain matrix";
    if (is_convolution(instance->signature.operation))
        return hopper_gather_rejection(instance, query, plan);
    return NULL;
}

/* wgmma gives the bits of mma.sync. TMA stores apply the tall operand's scale first, and the other
 * stores that of D's line. */
static bool is_batch_invariant(const struct instance *instance,
                               const struct architecture *architecture)
{
    (void)architecture;
    bool scales_exchanged = scales_by_element(instance->signature.scale) &&
                            instance->value[STORES] != STORES_DIRECT &&
                            instance->value[SWAP] == tiled_majors(instance, false).d;
    return sums_k_whole(instance) && !instance->value[ALTERNATES] && !scales_exchanged;
}

const struct family hopper_family = {
    .name = "hopper",
    .operations = GEMM_OPERATIONS | CONV_OPERATIONS,
    .oldest_launch_version = 1,
    .launch_version = 1,
    .parameters = hopper_parameters,
    .applies = applies,
    .config_error = config_error,
    .traits = traits,
    .alignment_bytes = vector_alignment_bytes,
    .is_batch_invariant = is_batch_invariant,
    .source = source,
    TILED_FAMILY(.plan = make_plan, .time_us = hopper_time_us, .launch = hopper_launch,
                 .weight_tap_alignment = 64),
};
