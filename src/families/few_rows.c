/* The few_rows family: GEMMs that only stream their weights. See kernel_src/few_rows/kernel.h. */
#include "src/tiled/cost.h"
#include "src/tiled/space.h"
#include "src/util/numbers.h"

#include <math.h>

/* Its own parameters. */
enum { K_WAVES = TILED_PARAMETERS };

enum { SIDE = 16, STEP_BYTES = 128, MOST_ROWS = 32, OTHER_REGISTERS = 40 };

static const struct instruction *instruction_of(const struct instance *instance,
                                                const struct architecture *architecture)
{
    return find_instruction(architecture, instance->signature.type, SIDE);
}

static int step_bytes(const struct instance *instance)
{
    return tile_k(instance) * input_bytes(instance);
}

static int registers(const struct instance *instance, const struct architecture *architecture)
{
    int m = tile_m(instance), n = tile_n(instance);
    int stage = (m + n) * step_bytes(instance) / 4 << architecture->doubled_operands;
    return (m * n + instance->value[STAGES] * stage) / architecture->wave_lanes + OTHER_REGISTERS;
}

static struct tiling tiling_of(const struct instance *instance,
                               const struct architecture *architecture, int compiled_registers)
{
    int m = tile_m(instance), n = tile_n(instance);
    int threads = instance->value[K_WAVES] * architecture->wave_lanes;
    int shared =
        instance->value[K_WAVES] * 4 * (m * n + 4 * (tiled_majors(instance, false).d ? m : n));
    int used = compiled_registers ? compiled_registers : registers(instance, architecture);
    return (struct tiling){.m = m,
                           .n = n,
                           .k = tile_k(instance),
                           .cluster_m = 1,
                           .cluster_n = 1,
                           .always_padded = PAD_M | PAD_N,
                           .threads = threads,
                           .shared_bytes = shared,
                           .resident = resident_blocks(architecture, threads, shared, used),
                           .min_resident = 1};
}

static const char *signature_error(const struct instance *instance,
                                   const struct architecture *architecture)
{
    const struct instruction *instruction = instruction_of(instance, architecture);
    struct majors majors = tiled_majors(instance, false);
    if (!majors.a || !majors.b)
        return "the few_rows family takes GEMMs whose A and B run along k";
    if (type_bits(instance->signature.b_type) != type_bits(instance->signature.type))
        return "the few_rows family takes an A and a B of one width";
    return instruction && !is_fma(instruction) ? NULL : "the type has no matrix instruction";
}

static bool applies(const struct query *query)
{
    struct instance bare = {.signature = problem_signature(query->problem)};
    return !signature_error(&bare, query->target->architecture);
}

static const char *config_error(const struct instance *instance,
                                const struct architecture *architecture)
{
    const char *found = signature_error(instance, architecture);
    found = found ? found : tiled_config_error(instance);
    if (found)
        return found;
    struct tiling tiling = tiling_of(instance, architecture, 0);
    if (tiling.m % SIDE || tiling.n % SIDE || tiling.threads % tiling.n ||
        step_bytes(instance) % STEP_BYTES)
        return "the tile has multiples of 16 rows and of 128 bytes of k, and columns that divide "
               "the threads";
    if (instance->signature.scale == SCALE_BLOCK && tiling.k != 128)
        return "with block scales the tile's k must be 128";
    if (instance->value[REDUCTION] > REDUCTION_LAST_BLOCK)
        return "the few_rows family joins sums by a pass or in the last block";
    if (tiling.shared_bytes > architecture->shared_bytes)
        return "the waves' sums do not fit in shared memory";
    if (registers(instance, architecture) > register_limit(architecture, tiling.threads))
        return "the sums and operands do not fit in registers";
    return NULL;
}

static void traits(const struct instance *instance, const struct architecture *architecture,
                   cktune_traits *out)
{
    struct tiling tiling = tiling_of(instance, architecture, 0);
    tiled_traits(instance, &tiling, instruction_of(instance, architecture), out);
    out->transfers[0] = out->transfers[1] =
        (cktune_transfer){"to registers", VECTOR_BYTES / input_bytes(instance)};
    out->waves[0] = out->waves[1] = 1;
    out->pipeline = "registers";
    out->stages = instance->value[STAGES] * instance->value[K_WAVES];
}

static void source(const struct instance *instance, const struct architecture *architecture,
                   struct text *text)
{
    struct tiling tiling = tiling_of(instance, architecture, 0);
    text_define(text, "WAVES_M", 1);
    text_define(text, "WAVES_N", 1);
    text_define(text, "MATRIX_SIZE", SIDE);
    text_define(text, "WIDE_OFFSETS", false);
    tiled_source(instance, architecture, &tiling, "few_rows/kernel.h", text);
}

static const char *make_plan(const struct instance *instance, const struct query *query,
                             struct plan *plan)
{
    struct tiling tiling = tiling_of(instance, query->target->architecture, query->registers);
    const char *reason = plan_make(instance, query, &tiling, plan);
    if (reason)
        return reason;
    const struct product *product = &plan->product;
    if (smaller(product->a.alignment, product->b.alignment) * input_bytes(instance) < VECTOR_BYTES)
        return "the lines of A and B must be whole aligned vectors of 16 bytes";
    return product->wide ? "its byte offsets need 64 bits" : NULL;
}

static double time_us(const struct instance *instance, const struct query *query,
                      const struct plan *plan)
{
    const struct costs *costs = query->target->architecture->costs;
    const struct tiling *tiling = &plan->tiling;
    struct estimate estimate;
    estimate_begin(instance, query, plan, &estimate);
    struct loop_cost loop = {
        .matrix_cycles = 2.0 * tiling->m * tiling->n * tiling->k /
                         instruction_of(instance, query->target->architecture)->flops_per_cycle,
        .issue_cycles = costs->operand_byte_cycles * estimate.load.step_bytes,
        .steps_in_flight =
            fmin(instance->value[STAGES] * instance->value[K_WAVES], fmax(estimate.load.steps, 1)),
        .store_cycles = patch_store_cycles(&estimate) * instance->value[K_WAVES]};
    return estimate_end_us(&estimate, &loop);
}

static VALUE_LISTER(list_tiles)
{
    int k = STEP_BYTES / input_bytes(partial);
    struct product product = partial_product(partial, query, make_shape(SIDE, SIDE, k));
    double rows =
        (double)product.m / (partial->value[GROUPING] == GROUPS_ENDS ? product.gemm_count : 1);
    for (int n = SIDE; rows <= MOST_ROWS && n <= 4 * SIDE; n *= 2)
        if (n == SIDE || product.tiles * SIDE / n >= query->target->compute_units / 2)
            add_value(out, make_shape(rows > SIDE ? MOST_ROWS : SIDE, n, k));
}

static VALUE_LISTER(list_waves)
{
    int64_t steps = product_of(partial, query).k / tile_k(partial);
    for (int waves = 4; waves <= 16 && waves <= larger(steps, 4); waves *= 2)
        add_value(out, waves);
}

/* On NVIDIA further stages take registers from more waves, and gain nothing. */
static VALUE_LISTER(list_stages)
{
    int64_t steps = product_of(partial, query).k / tile_k(partial);
    int most = query->target->architecture->vendor == VENDOR_AMD ? 4 : 1;
    for (int stages = 2; stages <= smaller(most, steps / partial->value[K_WAVES]); stages *= 2)
        add_value(out, stages);
    if (out->count == 0) /* with one stage, no load is in flight while a wave multiplies */
        add_value(out, 1);
}

static VALUE_LISTER(list_paddings)
{
    add_value(out, product_of(partial, query).ragged | PAD_M | PAD_N);
}

static VALUE_LISTER(list_splits)
{
    struct product product = product_of(partial, query);
    int64_t deepest = product.k / tile_k(partial) / partial->value[K_WAVES];
    add_value(out, 1);
    add_value(out,
              larger(smaller(query->target->compute_units / larger(product.tiles, 1), deepest), 1));
}

static VALUE_LISTER(list_reductions)
{
    add_value(out, partial->value[SPLIT_K] > 1 ? REDUCTION_PASS : REDUCTION_NONE);
}

static VALUE_LISTER(list_prefetches)
{
    add_value(out, query->target->architecture->hopper && !partial->signature.packing);
}

/* Fixed sizes turn its offsets into constants. That shows only in a short launch, and the other
 * families gain too little to try them. */
static VALUE_LISTER(list_fixed_ks)
{
    enum { MOST_WEIGHTS = 1 << 24 };
    const cktune_problem *problem = query->problem;
    add_value(out, 0);
    if (partial->signature.operation != CKTUNE_GROUPED_GEMM &&
        problem->k <= MOST_WEIGHTS / larger(problem->n, 1))
        add_value(out, problem->k);
}

/* clang-format off */
static const struct parameter parameters[] = {
    GROUPS_PARAMETER,
    TILE_PARAMETER(list_tiles, 16, 16, 128),
    {"k_waves", K_WAVES, COUNT(1, 16), .list_values = list_waves, .default_value = 8, .always_printed = true},
    {"stages", STAGES, COUNT(1, 8), .list_values = list_stages, "STAGES", 1},
    PADDING_PARAMETER(list_paddings),
    SPLIT_K_PARAMETER(list_splits),
    REDUCTION_PARAMETER(list_reductions),
    VECTOR_D_PARAMETER,
    FIXED_SIZE_PARAMETERS(list_fixed_ks),
    {"prefetch", PREFETCH, COUNT(0, 256), .list_values = list_prefetches, .at_launch = true},
    DIES_PARAMETER,
    {0},
};
/* clang-format on */

const struct family few_rows_family = {
    .name = "few_rows",
    .operations = GEMM_OPERATIONS,
    .oldest_launch_version = 1,
    .launch_version = 1,
    .parameters = parameters,
    .applies = applies,
    .config_error = config_error,
    .traits = traits,
    .alignment_bytes = vector_alignment_bytes,
    .source = source,
    TILED_FAMILY(.plan = make_plan, .time_us = time_us, .launch = tiled_launch_plain),
};
