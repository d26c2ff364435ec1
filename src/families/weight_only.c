/* The weight_only family: 16-bit activations by packed weights, on every architecture. See
 * kernel_src/weight_only/kernel.h. */
#include "src/families/weight_only.h"

#include "src/tiled/cost.h"
#include "src/tiled/space.h"

/* Its own parameters. */
enum { N_WAVES = TILED_PARAMETERS, K_WAVES, DIRECT_LOADS, VECTOR_A };

enum { SIDE = 16, WHOLE_VECTOR = 8, OTHER_REGISTERS = 40 };

int weight_step_bytes(const struct instance *instance)
{
    return (int)(packed_layout_of(&instance->signature, 0, 0).block_bytes *
                 divide_up(tile_n(instance), PACKED_COLUMNS) *
                 divide_up(tile_k(instance), PACKED_DEPTH));
}

int64_t padded_shared_bytes(const struct instance *instance,
                            const struct architecture *architecture, int64_t bytes)
{
    int most = instance->value[RESIDENT];
    return most ? larger(bytes, round_up(architecture->unit_shared_bytes / (most + 1) + 1, 16))
                : bytes;
}

/* The instructions are counted from the source, for a pair of weights. */
double dequantize_cycles(const struct instance *instance, const struct architecture *architecture)
{
    enum { LANES_PER_CYCLE = 64, BF16_THROUGH_FP32 = 4 };
    const struct signature *signature = &instance->signature;
    double instructions = type_facts[signature->b_type].kind == KIND_INTEGER ? 2 : 3;
    if (architecture->vendor == VENDOR_AMD && signature->type == CKTUNE_BF16)
        instructions += BF16_THROUGH_FP32;
    return instructions * tile_n(instance) * tile_k(instance) / 2 / LANES_PER_CYCLE;
}

const char *weight_tile_error(const struct instance *instance)
{
    const char *found = tiled_config_error(instance);
    if (!found && (tile_n(instance) % PACKED_COLUMNS || tile_k(instance) % PACKED_DEPTH))
        return "a tile of packed weights has multiples of 16 columns and of 128 values of k";
    return found;
}

/* Whether one row of tiles reads the weights, in blocks that may start before their inputs exist.
 */
static bool starts_early(const struct instance *partial, const struct query *query,
                         const struct product *product)
{
    return query->target->architecture->hopper && partial->value[GROUPING] == GROUPS_LISTED &&
           product->m <= tile_m(partial);
}

int64_t typical_rows(const struct instance *partial, const struct query *query)
{
    struct product product = partial_product(partial, query, make_shape(SIDE, SIDE, PACKED_DEPTH));
    bool shared = partial->value[GROUPING] == GROUPS_ENDS;
    return larger(divide_up(product.m, shared ? larger((int64_t)product.gemm_count, 1) : 1), 1);
}

static int wave_count(const struct instance *instance)
{
    return instance->value[N_WAVES] * instance->value[K_WAVES];
}

static int stage_bytes(const struct instance *instance, const struct architecture *architecture)
{
    int64_t wave_bytes = (int64_t)VECTOR_BYTES * architecture->wave_lanes;
    return (int)(round_up((int64_t)tile_m(instance) * tile_k(instance) * input_bytes(instance),
                          wave_bytes) +
                 round_up(weight_step_bytes(instance), wave_bytes));
}

static int registers(const struct instance *instance, const struct architecture *architecture)
{
    int lanes = architecture->wave_lanes, bits = type_bits(instance->signature.b_type);
    int rows = (int)larger(tile_m(instance), SIDE),
        columns = tile_n(instance) / instance->value[N_WAVES];
    int slice_bytes = find_instruction(architecture, instance->signature.type, SIDE)->slice_bytes;
    int operands = ((rows + columns) * slice_bytes + columns * PACKED_DEPTH * bits / 8) / 4
                   << architecture->doubled_operands;
    int pieces = (int)divide_up(stage_bytes(instance, architecture),
                                (int64_t)VECTOR_BYTES * lanes * wave_count(instance));
    int staged = instance->value[DIRECT_LOADS] ? 0 : 4 * instance->value[STAGES];
    return (rows * columns + operands) / lanes + pieces * (2 + staged) + OTHER_REGISTERS;
}

static struct tiling tiling_of(const struct instance *instance,
                               const struct architecture *architecture, int compiled_registers)
{
    int threads = wave_count(instance) * architecture->wave_lanes;
    int64_t rows = smaller(tile_m(instance), SIDE), columns = tile_n(instance);
    int64_t sums = rows * columns + 4 * (tiled_majors(instance, false).d ? rows : columns);
    int64_t shared = larger((int64_t)stage_bytes(instance, architecture) *
                                (instance->value[DIRECT_LOADS] ? instance->value[STAGES] : 1),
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
                           .min_resident = 1};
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
    if (rows % SIDE && rows != 4 && rows != 8)
        return "the tile has 4 rows, 8, or a multiple of 16";
    if (!tiled_majors(instance, false).d && rows % value[VECTOR_D])
        return "the tile's rows are not whole vectors of D";
    if (tile_n(instance) % (SIDE * value[N_WAVES]) ||
        tile_k(instance) % (PACKED_DEPTH * value[K_WAVES]))
        return "each wave takes multiples of 16 columns and of 128 values of k";
    if (wave_count(instance) * architecture->wave_lanes > 1024)
        return "a block has at most 1024 threads";
    if (value[VECTOR_A] != 1 && value[VECTOR_A] != WHOLE_VECTOR)
        return "vector_a is 1 or 8";
    if (value[DIRECT_LOADS] &&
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
    if (registers(instance, architecture) > register_limit(architecture, tiling.threads))
        return "the sums and operands do not fit in registers";
    return NULL;
}

static void traits(const struct instance *instance, const struct architecture *architecture,
                   cktune_traits *out)
{
    struct tiling tiling = tiling_of(instance, architecture, 0);
    const char *method = instance->value[DIRECT_LOADS] ? "direct" : "through registers";
    tiled_traits(instance, &tiling, find_instruction(architecture, instance->signature.type, SIDE),
                 out);
    out->transfers[0] = (cktune_transfer){method, instance->value[VECTOR_A]};
    out->transfers[1] =
        (cktune_transfer){method, 8 * VECTOR_BYTES / type_bits(instance->signature.b_type)};
    out->waves[0] = 1;
    out->waves[1] = instance->value[N_WAVES];
    out->pipeline = instance->value[DIRECT_LOADS] ? "ring" : "registers";
}

static bool is_batch_invariant(const struct instance *instance,
                               const struct architecture *architecture)
{
    (void)architecture;
    return sums_k_whole(instance) && instance->value[K_WAVES] == 1;
}

static void source(const struct instance *instance, const struct architecture *architecture,
                   struct text *text)
{
    struct tiling tiling = tiling_of(instance, architecture, 0);
    text_define(text, "COUNTS_GROUPS", architecture->vendor == VENDOR_NVIDIA);
    tiled_source(instance, architecture, &tiling, "weight_only/kernel.h", text);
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

static double time_us(const struct instance *instance, const struct query *query,
                      const struct plan *plan)
{
    enum { UNIT_SIMDS = 4 };
    const struct architecture *architecture = query->target->architecture;
    const struct costs *costs = architecture->costs;
    const struct tiling *tiling = &plan->tiling;
    struct estimate estimate;
    estimate_begin(instance, query, plan, &estimate);
    double rows = fmax(tiling->m, SIDE), bytes = stage_bytes(instance, architecture);
    double matrix_cycles =
        2 * rows * tiling->n * tiling->k /
        find_instruction(architecture, instance->signature.type, SIDE)->flops_per_cycle;
    double read_bytes = instance->value[N_WAVES] * rows * tiling->k * input_bytes(instance) +
                        weight_step_bytes(instance);
    double idle = fmax(1, 2 * UNIT_SIMDS / (wave_count(instance) * estimate.load.together));
    struct loop_cost loop = {
        .matrix_cycles =
            (matrix_cycles + dequantize_cycles(instance, architecture) / 2) * sqrt(idle),
        .shared_cycles = (read_bytes + bytes) / (4 * architecture->shared_banks),
        .issue_cycles = estimate.load.cache_bytes / costs->unit_bytes_per_cycle,
        .stall_cycles = costs->step_cycles * (instance->value[DIRECT_LOADS] ? 1 : 2) *
                        WHOLE_VECTOR / instance->value[VECTOR_A],
        .steps_in_flight = fmin(instance->value[STAGES] - instance->value[DIRECT_LOADS],
                                fmax(estimate.load.steps, 1)),
        .store_cycles = patch_store_cycles(&estimate) * instance->value[K_WAVES]};
    return estimate_end_us(&estimate, &loop);
}

/* Widths that are powers of two, and those that give each compute unit one tile or two. */
static void list_widths(const struct product *product, int units, int rows, struct value_list *out)
{
    enum { WIDEST = 256, SUMS = 128 * 256 };
    int64_t strips = divide_up(product->n, SIDE) * larger((int64_t)product->gemm_count, 1);
    for (int width = rows > SIDE ? 64 : 32; width <= WIDEST && rows * width <= SUMS; width *= 2)
        if (out->count == 0 || width < 2 * product->n)
            add_value(out, width);
    for (int tiles = 1; tiles <= 2 && rows <= 2 * SIDE; tiles++)
        if (SIDE * divide_up(strips, (int64_t)tiles * units) <= WIDEST)
            add_value(out, SIDE * larger(divide_up(strips, (int64_t)tiles * units), 1));
}

static VALUE_LISTER(list_tiles)
{
    enum { TALLEST = 128, STEP_VALUES = 48 * 1024 };
    struct product product = partial_product(partial, query, make_shape(SIDE, SIDE, PACKED_DEPTH));
    int64_t typical = typical_rows(partial, query);
    int least = typical <= 4   ? 4
                : typical <= 8 ? 8
                               : (int)smaller(round_up(typical, SIDE), TALLEST / 2);
    int most = (int)smaller(
        typical > least || partial->value[GROUPING] == GROUPS_ENDS ? 2 * least : least, TALLEST);
    for (int rows = least; rows <= most; rows *= 2) {
        struct value_list widths = {0};
        list_widths(&product, query->target->compute_units, rows, &widths);
        for (int i = 0; i < widths.count; i++) {
            int64_t across = 2 * rows + widths.value[i];
            for (int k = PACKED_DEPTH; k <= 4 * PACKED_DEPTH; k *= 2)
                if (k == PACKED_DEPTH ? across >= 128 || product.k < 4 * k
                                      : across * k <= 2 * STEP_VALUES && 2 * k <= product.k)
                    add_value(out, make_shape(rows, widths.value[i], k));
        }
    }
}

static VALUE_LISTER(list_k_waves)
{
    add_value(out, query->batch_invariant ? 1 : tile_k(partial) / PACKED_DEPTH);
    if (tile_n(partial) >= 128 || tile_m(partial) > 2 * SIDE)
        add_value(out, larger(tile_k(partial) / PACKED_DEPTH / 2, 1));
}

/* A wave with several strips reads A less often. A block has 4 to 16 waves if it can. */
static VALUE_LISTER(list_n_waves)
{
    int strips = tile_n(partial) / SIDE, k_waves = partial->value[K_WAVES];
    for (int waves = 1; waves <= strips; waves++)
        if (strips % waves == 0 && strips / waves <= 7 && waves * k_waves >= 4 &&
            waves * k_waves <= 16 && (strips / waves > 1 || waves * k_waves <= 8))
            add_value(out, waves);
    if (out->count == 0)
        add_value(out, larger(strips, 1));
}

static VALUE_LISTER(list_vectors_a)
{
    add_value(out, product_of(partial, query).a.alignment < WHOLE_VECTOR ? 1 : WHOLE_VECTOR);
}

static VALUE_LISTER(list_loads)
{
    const struct architecture *architecture = query->target->architecture;
    bool direct = architecture->direct_loads && partial->value[VECTOR_A] > 1;
    add_value(out, direct);
    if (architecture->vendor == VENDOR_AMD)
        add_value(out, false);
}

/* A ring takes a half or a quarter of the unit's shared memory, and leaves the rest to other
 * blocks: of this kernel or of the next. */
static VALUE_LISTER(list_stages)
{
    enum { MOST_STAGES = 8 };
    const struct architecture *architecture = query->target->architecture;
    int64_t steps = divide_up(product_of(partial, query).k, tile_k(partial));
    for (int share = 2; partial->value[DIRECT_LOADS] && share <= 4; share *= 2) {
        int64_t fit = (architecture->unit_shared_bytes / share - NVIDIA_RESERVED_BYTES) /
                      stage_bytes(partial, architecture);
        add_value(out, larger(smaller(smaller(fit, steps + 1), MOST_STAGES), 3));
    }
    if (partial->value[DIRECT_LOADS] &&
        3 * stage_bytes(partial, architecture) > architecture->shared_bytes)
        add_value(out, 2);
    for (int stages = 1; !partial->value[DIRECT_LOADS] && stages <= smaller(4, larger(steps, 1));
         stages *= 2)
        add_value(out, stages);
}

static VALUE_LISTER(list_splits)
{
    struct product product = product_of(partial, query);
    list_splits_for(&product, 2 * (int64_t)query->target->compute_units, out);
}

static VALUE_LISTER(list_reductions)
{
    add_value(out, partial->value[SPLIT_K] > 1 ? REDUCTION_PASS : REDUCTION_NONE);
}

static VALUE_LISTER(list_d_vectors)
{
    list_vectors_d(partial, query, out);
    if (!tiled_majors(partial, false).d)
        out->value[0] = (int32_t)smaller(out->value[0], tile_m(partial));
}

/* The steps that bring about 8 MiB into L2 over the whole launch. Timing cannot choose this, as a
 * kernel prefetches only behind another of ours. */
VALUE_LISTER(list_weight_prefetches)
{
    enum { TOTAL_BYTES = 8 << 20, MOST_STEPS = 256 };
    struct product product = product_of(partial, query);
    int64_t blocks = larger(product.tiles * partial->value[SPLIT_K], 1);
    int64_t steps = divide_up(TOTAL_BYTES, blocks * weight_step_bytes(partial));
    add_value(out, starts_early(partial, query, &product) ? smaller(steps, MOST_STEPS) : 0);
}

int64_t streaming_blocks(const struct instance *partial, const struct query *query)
{
    enum { LEAST_BYTES = 12 << 20 };
    struct product product = product_of(partial, query);
    if (!starts_early(partial, query, &product) ||
        (double)product.steps * weight_step_bytes(partial) < LEAST_BYTES)
        return 0;
    return divide_up(product.tiles * partial->value[SPLIT_K], query->target->compute_units);
}

/* Blocks that start while the kernel ahead still runs go to whichever units have room, so some get
 * more than their share. The tuner's timing cannot show that, so it is offered no choice. */
VALUE_LISTER(list_residents)
{
    enum { MOST_RESIDENT = 3 };
    int64_t blocks = streaming_blocks(partial, query);
    bool uneven = blocks > 1 || partial->value[REDUCTION] == REDUCTION_PASS;
    add_value(out, uneven && blocks <= MOST_RESIDENT ? blocks : 0);
}

static void general(const struct query *query, struct instance *instance)
{
    struct value_list groupings = {0};
    list_groupings(instance, query, &groupings);
    instance->value[GROUPING] = query->problem->groups ? GROUPS_TABLE : groupings.value[0];
    instance->value[VECTOR_A] = 1;
}

static const char *const load_names[] = {"staged", "direct", NULL};

/* clang-format off */
static const struct parameter parameters[] = {
    GROUPS_PARAMETER,
    TILE_PARAMETER(list_tiles, 16, 64, 128),
    {"k_waves", K_WAVES, COUNT(1, 7), .list_values = list_k_waves, "K_WAVES", 1, true},
    {"n_waves", N_WAVES, COUNT(1, 16), .list_values = list_n_waves, "N_WAVES", 4, true},
    {"vector_a", VECTOR_A, COUNT(1, 8), .list_values = list_vectors_a, "VECTOR_A", WHOLE_VECTOR},
    {"loads", DIRECT_LOADS, WORDS(load_names), list_loads, "DIRECT_LOADS"},
    {"stages", STAGES, COUNT(1, 16), .list_values = list_stages, "STAGES", 1},
    SPLIT_K_PARAMETER(list_splits),
    REDUCTION_PARAMETER(list_reductions),
    {"vector_d", VECTOR_D, COUNT(1, 8), .list_values = list_d_vectors, "VECTOR_D", 1},
    RESIDENT_PARAMETER,
    {"prefetch", PREFETCH, COUNT(0, 256), .list_values = list_weight_prefetches, .at_launch = true},
    FIXED_SIZE_PARAMETERS(NULL),
    ORDER_PARAMETER,
    {0},
};
/* clang-format on */

const struct family weight_only_family = {
    .name = "weight_only",
    .operations = GEMM_OPERATIONS,
    .oldest_launch_version = 1,
    .launch_version = 1,
    .parameters = parameters,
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
