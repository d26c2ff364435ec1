/* The portable family's parameters, and the values of each that are worth trying.
 *
 * space_walk() sets the parameters in the order of the table at the end. Each list_ function sees
 * the problem and the parameters before its own, and gives only the values that can win there.
 * Where the hopper family applies, the lists are shorter. */
#include "src/families/portable.h"
#include "src/tiled/space.h"
#include "src/util/numbers.h"

#include <math.h>

static const struct instruction *instruction_of(const struct instance *partial,
                                                const struct query *query)
{
    const struct architecture *architecture = query->target->architecture;
    const struct instruction *chosen =
        find_instruction(architecture, partial->signature.type, partial->value[MATRIX_ROWS]);
    return chosen ? chosen : find_instruction(architecture, partial->signature.type, 0);
}

extern const struct family hopper_family;

/* Where the hopper family applies it nearly always wins, so this one lists fewer values. */
static bool is_second_choice(const struct query *query)
{
    return hopper_family.applies(query);
}

/* In fp32 no rounding to 16 bits hides the error of a long sum. So a convolution's kernels that
 * would be less accurate are not offered. */
static int32_t promoted_terms(const struct instance *partial)
{
    if (!is_convolution(partial->signature.operation) || partial->signature.type != CKTUNE_FP32)
        return 0;
    return (int32_t)round_up(is_bwd_weight(partial) ? 128 : 256, tile_k(partial));
}

static VALUE_LISTER(list_merges)
{
    const cktune_convolution *convolution = &query->problem->convolution;
    if (convolution->groups <= 1 || convolution->in_channels >= 8 * convolution->groups)
        add_value(out, 1);
    list_merges_to(query, 16, out);
    list_merges_to(query, 32, out);
}

static VALUE_LISTER(list_repacks)
{
    add_value(out, rearranged_operands(partial));
    if (query->problem->convolution.groups <= 1 &&
        partial->signature.operation != CKTUNE_GROUPED_GEMM)
        add_value(out, rearranged_operands(partial) | unaligned_operands(partial, query, true));
    list_planes_in_place(partial, query, out);
}

static VALUE_LISTER(list_tiles)
{
    static const int sizes[] = {256, 192, 128, 96, 64, 32, 16};
    const struct architecture *architecture = query->target->architecture;
    const struct instruction *instruction = instruction_of(partial, query);
    int bytes = input_bytes(partial);
    int most_area = architecture->unit_registers / 2;
    most_area = (int)smaller(most_area, architecture->wave_lanes == 64 ? 256 * 256 : 256 * 128);
    struct product product = partial_product(partial, query, make_shape(16, 16, 16));
    bool narrow_vectors = smaller(product.a.alignment, product.b.alignment) * bytes < 8;
    bool totals_in_registers = promoted_terms(partial) && product.k > promoted_terms(partial) &&
                               4 * most_area >= architecture->shared_bytes;
    if (narrow_vectors || partial->signature.scale == SCALE_BLOCK || totals_in_registers)
        most_area /= narrow_vectors ? 4 : 2;

    /* A gathered row costs CDNA two or three vector instructions a step, so it should feed many. */
    bool gathers_rows = product.taps > 1 && !is_bwd_weight(partial);
    int least_n = architecture->wave_lanes == 64 && gathers_rows && product.n >= 128 ? 128 : 0;

    struct value_list shapes = {0};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        for (size_t j = 0; j < COUNT_OF(sizes); j++)
            if (sizes[i] * sizes[j] <= most_area && sizes[i] % instruction->m == 0 &&
                (sizes[i] == instruction->m || sizes[i] < 2 * product.m) &&
                sizes[j] < 2 * larger(product.n, 9) && sizes[j] >= least_n)
                add_value(&shapes, make_shape(sizes[i], sizes[j], 128 / bytes));
    keep_fastest_tiles(partial, query, instruction->flops_per_cycle,
                       is_second_choice(query) ? 4 : 6, &shapes);

    for (int i = 0; i < shapes.count; i++) {
        int m = shape_m(shapes.value[i]);
        int n = shape_n(shapes.value[i]);
        int least = m + n > 128 || narrow_vectors || product.k * bytes < 128 ||
                            (product.channels && product.channels * bytes % 128 != 0)
                        ? 64
                        : 128;
        int most = m + n > 192 || narrow_vectors ? 128 : 256;
        if (partial->signature.scale == SCALE_BLOCK)
            least = most = 128;
        least = (int)larger(least, instruction->slice_bytes);
        for (int step = least; step <= most; step *= 2)
            if (step == least || step < 2 * product.k * bytes)
                add_value(out, make_shape(m, n, step / bytes));
    }
}

static VALUE_LISTER(list_masks)
{
    struct instance masked = *partial;
    masked.value[MASKS] = gathers_taps(partial) && !is_bwd_weight(partial);
    struct product product = product_of(&masked, query);
    add_value(out, masked.value[MASKS] && product.taps <= 32 && !product.wide);
}

struct strip_choice {
    int32_t size;
    double steps;
};

/* The rows that leave a strip of this length the fewest steps. More rows take more checks. */
static struct strip_choice best_strip_rows(struct instance trial, const struct query *query)
{
    struct strip_choice best = {1, INFINITY};
    int most = trial.signature.rank > 1 ? shape_k(trial.value[TILE]) / trial.value[STRIP] : 1;
    for (trial.value[STRIP_ROWS] = 1; trial.value[STRIP_ROWS] <= most;
         trial.value[STRIP_ROWS] *= 2) {
        struct product product = product_of(&trial, query);
        if (product.steps < best.steps && !product.wide)
            best = (struct strip_choice){trial.value[STRIP_ROWS], product.steps};
    }
    return best;
}

/* Lists the strip with the fewest k steps, the longer one on a tie, and also no strip if the best
 * adds over 20% to the steps. */
static VALUE_LISTER(list_strips)
{
    struct instance trial = *partial;
    double plain_steps = product_of(partial, query).steps;
    struct strip_choice best = {0, 1.5 * plain_steps};
    bool possible = gathers_taps(partial) && is_bwd_weight(partial);
    for (trial.value[STRIP] = 1; possible && trial.value[STRIP] <= tile_k(partial);
         trial.value[STRIP] *= 2) {
        double steps = best_strip_rows(trial, query).steps;
        if (steps <= best.steps)
            best = (struct strip_choice){trial.value[STRIP], steps};
    }
    add_value(out, best.size);
    if (best.steps > 1.2 * plain_steps)
        add_value(out, 0);
}

static VALUE_LISTER(list_strip_rows)
{
    add_value(out, partial->value[STRIP] ? best_strip_rows(*partial, query).size : 1);
}

static VALUE_LISTER(list_promotions)
{
    add_value(out, promoted_terms(partial));
}

static bool is_small(const struct instance *partial)
{
    return tile_m(partial) * tile_n(partial) <= 64 * 64;
}

static VALUE_LISTER(list_totals)
{
    int32_t run = partial->value[PROMOTE];
    if (run && product_of(partial, query).k <= run) {
        add_value(out, TOTALS_NONE);
        return;
    }
    if (run && !is_small(partial))
        add_value(out, TOTALS_IN_SHARED);
    add_value(out, TOTALS_IN_REGISTERS);
}

static VALUE_LISTER(list_instructions)
{
    const struct instruction *row = query->target->architecture->instructions;
    bool large = tile_m(partial) >= 128 && tile_n(partial) >= 128 && !partial->signature.rank;
    for (; row->name; row++)
        if ((int32_t)row->type == partial->signature.type && (out->count == 0 || large))
            add_value(out, row->m);
}

/* The split of `count` waves that reads the least of shared memory; 0 if none fits. */
static int32_t squarest_waves(int32_t tile, const struct instruction *instruction, int count)
{
    int32_t best = 0;
    int least = INT32_MAX;
    for (int down = 1; down <= count; down *= 2) {
        int across = count / down;
        int edge = shape_m(tile) / down + shape_n(tile) / across;
        if (shape_m(tile) % (down * instruction->m) == 0 &&
            shape_n(tile) % (across * instruction->n) == 0 && edge < least) {
            least = edge;
            best = make_shape(down, across, 0);
        }
    }
    return best;
}

static bool suits_v6(const struct instance *partial, const struct query *query)
{
    return !portable_v6_operand_error(partial, query->target->architecture);
}

static VALUE_LISTER(list_waves)
{
    enum { MOST_SUMS = 128 };
    const struct instruction *instruction = instruction_of(partial, query);
    int lanes = query->target->architecture->wave_lanes;
    int area = tile_m(partial) * tile_n(partial);

    for (int count = 8; count >= 1 && (count >= 4 || out->count == 0); count /= 2) {
        int32_t waves = squarest_waves(partial->value[TILE], instruction, count);
        int sums = register_accumulators(partial) * area / count / lanes;
        if (waves && (count == 8 ? sums >= (partial->signature.rank ? 64 : 32)
                                 : sums <= MOST_SUMS || out->count == 0))
            add_value(out, waves);
    }
    if (suits_v6(partial, query))
        add_value(out, make_shape(2, 2, 0));
    if (out->count == 0)
        add_value(out, make_shape(1, 1, 0));
}

static int64_t widest_vector(const struct instance *partial, int64_t alignment)
{
    return larger(smaller(alignment, VECTOR_BYTES / input_bytes(partial)), 1);
}

static VALUE_LISTER(list_vectors_a)
{
    add_value(out, widest_vector(partial, product_of(partial, query).a.alignment));
}

static VALUE_LISTER(list_vectors_b)
{
    add_value(out, widest_vector(partial, product_of(partial, query).b.alignment));
}

static VALUE_LISTER(list_offsets)
{
    add_value(out, product_of(partial, query).wide);
}

/* v2 and v3 load two steps before their loops too. If those are all of k, a ring loads nothing
 * earlier, and on AMD its moving addresses add to the vector instructions that check strips. */
static bool is_too_short_for_ring(const struct instance *partial, const struct query *query)
{
    return query->target->architecture->vendor == VENDOR_AMD && partial->value[STRIP] &&
           product_of(partial, query).k <= INT64_C(2) * tile_k(partial);
}

static VALUE_LISTER(list_pipelines)
{
    /* No other pipeline has the registers for that tile on four waves. */
    if (suits_v6(partial, query) && partial->value[WAVES] == make_shape(2, 2, 0)) {
        add_value(out, PIPELINE_V6);
        return;
    }
    if (!is_too_short_for_ring(partial, query))
        add_value(out, PIPELINE_V4);
    if (is_second_choice(query) && portable_can_load_directly(partial, query->target->architecture))
        return;
    /* With masks, hipRTC gives each of v2's unrolled steps several idle vector instructions. */
    bool wasteful = partial->value[MASKS] && query->target->architecture->vendor == VENDOR_AMD;
    add_value(out, is_small(partial) && !wasteful ? PIPELINE_V2 : PIPELINE_V3);
    add_value(out, PIPELINE_V1);
    if (!is_small(partial))
        add_value(out, PIPELINE_V5);
}

static VALUE_LISTER(list_loads)
{
    int32_t pipeline = partial->value[PIPELINE];
    add_value(out, (pipeline == PIPELINE_V4 || pipeline == PIPELINE_V6) &&
                       portable_can_load_directly(partial, query->target->architecture));
}

static VALUE_LISTER(list_schedulers)
{
    int32_t waves = partial->value[WAVES];
    add_value(out, SCHEDULER_INTRAWAVE);
    /* One wave alone cannot keep a SIMD's FMAs busy. */
    if (!is_second_choice(query) && !is_fma(instruction_of(partial, query)) &&
        (partial->value[PIPELINE] <= PIPELINE_V2 ||
         (partial->value[DIRECT_LOADS] && shape_m(waves) * shape_n(waves) == 8)))
        add_value(out, SCHEDULER_INTERWAVE);
}

static VALUE_LISTER(list_stages)
{
    const struct architecture *architecture = query->target->architecture;
    if (partial->value[PIPELINE] == PIPELINE_V2) {
        add_value(out, 2);
        add_value(out, 4);
    } else if (partial->value[DIRECT_LOADS]) {
        int stage_bytes =
            (tile_m(partial) + tile_n(partial)) * tile_k(partial) * input_bytes(partial);
        int most = is_small(partial) ? 6 : 4;
        for (int blocks = 1; blocks <= 2; blocks++)
            add_value(out,
                      larger(smaller(architecture->shared_bytes / blocks / stage_bytes, most), 2));
    } else {
        add_value(out, partial->value[PIPELINE] == PIPELINE_V4 ? 2 : 1);
    }
}

/* Padding m and n costs nothing in the main loop, and lets the kernel serve other sizes. */
static VALUE_LISTER(list_paddings)
{
    int32_t ragged = product_of(partial, query).ragged;
    add_value(out, ragged | PAD_M | PAD_N);
    if (!is_second_choice(query))
        add_value(out, ragged | (query->batch_invariant ? PAD_M : 0)); /* to serve every m */
}

static VALUE_LISTER(list_grids)
{
    struct product product = product_of(partial, query);
    add_value(out, 0);
    if (2 * product.tiles > query->target->compute_units)
        add_value(out, 1);
}

static VALUE_LISTER(list_splits)
{
    struct product product = product_of(partial, query);
    int64_t units = query->target->compute_units;
    if (partial->value[PERSISTENT] || product.tiles >= units)
        add_value(out, 1);
    else
        list_splits_for(&product, is_small(partial) ? 2 * units : units, out);
}

static VALUE_LISTER(list_reductions)
{
    enum { MOST_PARTS_FOR_ONE_BLOCK = 16 };
    struct product product = product_of(partial, query);
    int64_t parts = partial->value[SPLIT_K] * product.k_pieces;
    if (parts == 1) {
        add_value(out, REDUCTION_NONE);
        if (partial->value[PERSISTENT] && product.uniform &&
            product.tiles < INT64_C(8) * query->target->compute_units)
            add_value(out, REDUCTION_STREAM);
        return;
    }
    add_value(out, REDUCTION_PASS);
    if (parts <= MOST_PARTS_FOR_ONE_BLOCK && !is_second_choice(query))
        add_value(out, REDUCTION_LAST_BLOCK);
    if (is_bwd_weight(partial))
        add_value(out, REDUCTION_ATOMIC);
}

static const char *const totals_names[] = {"registers", "shared", "none", NULL};
static const char *const load_names[] = {"staged", "direct", NULL};
static const char *const offset_names[] = {"32", "64", NULL};

/* clang-format off */
const struct parameter portable_parameters[] = {
    TENSOR_LIMIT_PARAMETER,
    GROUPS_PARAMETER,
    MERGE_PARAMETER(list_merges),
    FOLD_PARAMETER,
    {"repack", REPACK, WORDS(repack_names), list_repacks},
    CONV_PARAMETER(list_specializations),
    TILE_PARAMETER(list_tiles, 64, 64, 64),
    {"masks", MASKS, COUNT(0, 1), .list_values = list_masks, "TAP_MASKS"},
    {"strip", STRIP, COUNT(0, 512), .list_values = list_strips},
    {"strip_rows", STRIP_ROWS, COUNT(1, 512), .list_values = list_strip_rows, .default_value = 1},
    {"promote", PROMOTE, COUNT(0, 1 << 16), .list_values = list_promotions},
    {"totals", TOTALS, WORDS(totals_names), list_totals},
    {"matrix", MATRIX_ROWS, COUNT(16, 32), .list_values = list_instructions, "MATRIX_SIZE", 16},
    {"waves", WAVES, FORM_PAIR, .list_values = list_waves, "WAVES", make_shape(2, 2, 0), true},
    {"vector_a", VECTOR_A, COUNT(1, 16), .list_values = list_vectors_a, "VECTOR_A", 1},
    {"vector_b", VECTOR_B, COUNT(1, 16), .list_values = list_vectors_b, "VECTOR_B", 1},
    {"offsets", WIDE_OFFSETS, WORDS(offset_names), list_offsets, "WIDE_OFFSETS"},
    {"pipeline", PIPELINE, WORDS(pipeline_names), list_pipelines, "PIPELINE", .always_printed = true, .role = ROLE_PIPELINE},
    {"loads", DIRECT_LOADS, WORDS(load_names), list_loads, "DIRECT_LOADS"},
    SCHEDULER_PARAMETER(list_schedulers),
    {"stages", STAGES, COUNT(1, 8), .list_values = list_stages, "STAGES", 1},
    PADDING_PARAMETER(list_paddings),
    {"persistent", PERSISTENT, COUNT(0, 1), .list_values = list_grids, "PERSISTENT", .always_printed = true},
    SPLIT_K_PARAMETER(list_splits),
    REDUCTION_PARAMETER(list_reductions),
    VECTOR_D_PARAMETER,
    FIXED_SIZE_PARAMETERS(NULL),
    ORDER_PARAMETER,
    DIES_PARAMETER,
    {0},
};
/* clang-format on */

void portable_general(const struct query *query, struct instance *general)
{
    const cktune_problem *problem = query->problem;
    const struct instruction *instruction =
        find_instruction(query->target->architecture, problem->a.type, 0);
    int step_bytes = general->signature.scale == SCALE_BLOCK ? 128 : 64;
    step_bytes = (int)larger(step_bytes, instruction->slice_bytes);
    general->value[TILE] =
        make_shape(2 * instruction->m, 32, step_bytes / stored_bytes(problem->a.type));
    general->value[MATRIX_ROWS] = instruction->m;
    general->value[PROMOTE] = promoted_terms(general);
    general->value[WIDE_OFFSETS] = true;
    general->value[PADDING] = PAD_M | PAD_N | PAD_K;
    if (problem->operation == CKTUNE_GROUPED_GEMM)
        general->value[GROUPING] = problem->groups ? GROUPS_TABLE : GROUPS_ENDS;
    if (problem->operation == CKTUNE_CONV_BWD_WEIGHT)
        general->value[REDUCTION] = REDUCTION_PASS;
    if (general->signature.layout == LAYOUT_NCHW)
        general->value[REPACK] = REPACK_A | REPACK_B;
}
