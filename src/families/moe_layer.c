/* Launches an expert layer:
 *
 *     sort, and quantize x -> up -> quantize the intermediate -> down -> sum
 *
 * A step with nothing to do is left out, and a fused instance has only the two products. Each step
 * reads what the last one left in the workspace, and every grid follows from the sizes alone, so
 * the host never waits for the routing. */
#include "src/families/moe_layer.h"

#include "src/tiled/cost.h"

#include <math.h>

const char *const moe_entry_points[] = {"cktune_product", "cktune_moe_down", "cktune_moe_prepare",
                                        "cktune_moe_sum", "cktune_pack",     NULL};

/* Rows in the workspace are padded to whole vectors. */
static int64_t padded_bytes(int64_t values, int32_t type)
{
    return round_up(divide_up(values * type_bits(type), 8), 16);
}

static int32_t operand_type(const cktune_problem *problem)
{
    return problem->moe.quantize && !has_packed_weight(problem) ? problem->moe.quantize
                                                                : problem->a.type;
}

static int64_t input_rows(const cktune_problem *problem, enum moe_half half)
{
    return half == MOE_UP ? problem->m : moe_choices(problem);
}

static int64_t row_segments(const cktune_problem *problem, int64_t length)
{
    return divide_up(length, moe_segment_values(problem_scale(problem), length));
}

static int64_t slot_count(const cktune_problem *problem, const struct moe_tiling *tiling)
{
    int64_t choices = moe_choices(problem);
    return tiling->sorted ? choices / tiling->rows + problem->moe.experts : choices;
}

bool moe_is_aligned(const cktune_problem *problem)
{
    return (problem->n | problem->k) % (128 / type_bits(operand_type(problem))) == 0;
}

const char *moe_rejection(const cktune_problem *problem, const struct moe_tiling *tiling)
{
    bool halves = problem->moe.gate == CKTUNE_GATE_HALVES;
    if (halves && problem->n % 16 &&
        (has_packed_weight(problem) || problem_scale(problem) == SCALE_BLOCK))
        return "with packed weights or block scales, a gate in halves needs an intermediate size "
               "that 16 divides; pad it, or interleave the gate";
    if (problem->b.packing == CKTUNE_SHUFFLED &&
        (!moe_is_aligned(problem) || (problem->n | problem->k) % 16))
        return "shuffled weights are whole pieces of 16 rows by 16 bytes";
    for (enum moe_half half = MOE_UP; half < MOE_PRODUCTS; half++) {
        struct expert_matrix matrix = moe_matrix(problem, half);
        if (input_rows(problem, half) * padded_bytes(matrix.depth, operand_type(problem)) >
                INT32_MAX ||
            slot_count(problem, tiling) * divide_up(matrix.columns, tiling->columns[half]) >
                INT32_MAX / MOE_PASS_THREADS)
            return "x or the intermediate passes 2 GiB; give fewer tokens at a time";
    }
    return NULL;
}

/* Offsets in the workspace, which starts with the counters. */
struct moe_workspace {
    int64_t slots, order;
    int64_t quantized[MOE_PRODUCTS], scales[MOE_PRODUCTS], outputs[MOE_PRODUCTS];
    int64_t bytes;
};

static int64_t take(struct moe_workspace *workspace, int64_t bytes)
{
    int64_t offset = workspace->bytes;
    workspace->bytes += round_up(bytes, WORKSPACE_ALIGNMENT);
    return offset;
}

static struct moe_workspace lay_out(const cktune_problem *problem, const struct moe_tiling *tiling)
{
    struct moe_workspace out = {.bytes = WORKSPACE_ALIGNMENT};
    out.slots = take(&out, slot_count(problem, tiling) * (int64_t)sizeof(struct moe_slot));
    out.order = take(&out, 4 * moe_choices(problem));
    for (enum moe_half half = MOE_UP; half < MOE_PRODUCTS; half++) {
        struct expert_matrix matrix = moe_matrix(problem, half);
        int64_t rows = problem->moe.quantize ? input_rows(problem, half) : 0;
        out.quantized[half] = take(&out, rows * padded_bytes(matrix.depth, operand_type(problem)));
        out.scales[half] = take(&out, rows * row_segments(problem, matrix.depth) *
                                          stored_bytes(problem->b.scale.type));
        out.outputs[half] =
            take(&out, moe_choices(problem) * padded_bytes(matrix.columns, problem->a.type));
    }
    return out;
}

struct launch_needs moe_needs(const cktune_problem *problem, const struct moe_tiling *tiling)
{
    return (struct launch_needs){problem->m ? lay_out(problem, tiling).bytes : 0, 1};
}

static struct moe_routing routing_of(const struct call *call, const struct moe_tiling *tiling,
                                     const struct moe_workspace *workspace)
{
    const cktune_problem *problem = call->query.problem;
    const cktune_expert_pointers *pointers = &call->buffers->moe;
    char *memory = call->buffers->workspace;
    return (struct moe_routing){(const char *)pointers->ids,
                                (const char *)pointers->weights,
                                problem->moe.global_experts ? (const char *)pointers->map : NULL,
                                memory + workspace->order,
                                memory + workspace->slots,
                                call->buffers->workspace,
                                (int)moe_choices(problem),
                                (int)problem->moe.top_k,
                                (int)problem->moe.experts,
                                (int)moe_id_limit(problem),
                                (int)slot_count(problem, tiling),
                                tiling->sorted};
}

/* The product as it would be if its input were not quantized. */
static struct moe_product product_of_half(const struct call *call, const struct moe_tiling *tiling,
                                          const struct moe_workspace *workspace, enum moe_half half)
{
    const cktune_problem *problem = call->query.problem;
    const cktune_expert_pointers *pointers = &call->buffers->moe;
    char *memory = call->buffers->workspace;
    struct expert_matrix matrix = moe_matrix(problem, half);
    bool up = half == MOE_UP;
    return (struct moe_product){
        .input = up ? call->buffers->pointers.a : memory + workspace->outputs[MOE_UP],
        .weights = up ? pointers->w13 : pointers->w2,
        .scales = up ? pointers->w13_scales : pointers->w2_scales,
        .bias = up ? pointers->b13 : pointers->b2,
        .output = memory + workspace->outputs[half],
        .expert_bytes = matrix.bytes,
        .columns = (int)matrix.columns,
        .depth = (int)matrix.depth,
        .input_pitch = (int)(up ? 2 * matrix.depth : padded_bytes(matrix.depth, problem->a.type)),
        .output_pitch = (int)padded_bytes(matrix.columns, problem->a.type),
        .column_tiles = (int)divide_up(matrix.columns, tiling->columns[half]),
        .first_prefetching = INT32_MAX};
}

/* Sorts and quantizes as far as the product needs, and points it at the quantized input. */
static cktune_status prepare(const struct call *call, const struct moe_workspace *workspace,
                             enum moe_half half, struct moe_product_arguments *next)
{
    const cktune_problem *problem = call->query.problem;
    struct moe_product *product = &next->product;
    struct moe_prepare_arguments job = {
        next->routing,
        .sort_blocks = half == MOE_UP && next->routing.sorted ? next->routing.experts : 0};
    int64_t blocks = job.sort_blocks;
    if (problem->moe.quantize) {
        char *memory = call->buffers->workspace;
        int64_t rows = input_rows(problem, half), segments = row_segments(problem, product->depth);
        int64_t values = moe_segment_values(problem_scale(problem), product->depth);
        int64_t lanes = problem->b.scale.block_k ? values / MOE_VECTOR / MOE_LANE_VECTORS
                        : values > 512           ? 32
                                                 : 16;
        job.quantization =
            (struct moe_quantization){product->input,
                                      memory + workspace->quantized[half],
                                      memory + workspace->scales[half],
                                      (int)rows,
                                      product->depth,
                                      product->input_pitch,
                                      (int)padded_bytes(product->depth, operand_type(problem)),
                                      (int)segments,
                                      (int)lanes};
        blocks += divide_up(rows * segments * lanes, MOE_PASS_THREADS);
        product->input = job.quantization.to;
        product->input_scales = job.quantization.scales;
        product->input_pitch = job.quantization.to_pitch;
    }
    return blocks == 0 ? CKTUNE_OK
                       : call_entry(call, MOE_ENTRY_PREPARE,
                                    (struct grid){blocks, MOE_PASS_THREADS, MOE_SORT_SHARED_BYTES},
                                    &job, sizeof job);
}

cktune_status moe_launch(const struct call *call, const struct moe_tiling *tiling,
                         moe_product_launcher *launch_product)
{
    const cktune_problem *problem = call->query.problem;
    const cktune_buffers *buffers = call->buffers;
    if (buffers->beta != 0)
        return bad_argument("an expert layer has no C, so beta must be 0");
    if (problem->m == 0)
        return CKTUNE_OK;
    struct moe_workspace workspace = lay_out(problem, tiling);
    struct moe_product_arguments job = {routing_of(call, tiling, &workspace)};
    for (enum moe_half half = MOE_UP; half < MOE_PRODUCTS; half++) {
        job.product = product_of_half(call, tiling, &workspace, half);
        if (!tiling->fused)
            TRY(prepare(call, &workspace, half, &job));
        TRY(launch_product(call, half, &job));
    }
    if (tiling->fused)
        return CKTUNE_OK;
    int64_t row_blocks = divide_up(problem->k, (int64_t)MOE_SUM_THREADS * MOE_VECTOR);
    struct moe_sum_arguments sum = {
        job.routing,         job.product.output,       buffers->pointers.d,
        job.product.columns, job.product.output_pitch, (int)row_blocks,
        buffers->alpha};
    return call_entry(call, MOE_ENTRY_SUM, (struct grid){problem->m * row_blocks, MOE_SUM_THREADS},
                      &sum, sizeof sum);
}

void moe_prefetch_next_weights(const struct call *call, int64_t mib, struct moe_product *up)
{
    const cktune_problem *problem = call->query.problem;
    up->next_weights = call->buffers->moe.w2;
    up->next_expert_bytes = moe_matrix(problem, MOE_DOWN).bytes;
    up->first_prefetching = (int)(moe_choices(problem) - (mib << 20) / up->next_expert_bytes);
}

void moe_define_block(enum moe_half half, int shared_bytes, int blocks_per_unit, struct text *text)
{
    text_define(text, half == MOE_UP ? "UP_SHARED_BYTES" : "DOWN_SHARED_BYTES", shared_bytes);
    text_define(text, half == MOE_UP ? "UP_BLOCKS_PER_UNIT" : "DOWN_BLOCKS_PER_UNIT",
                blocks_per_unit);
}

void moe_source(const struct instance *instance, const struct architecture *architecture,
                const char *header, struct text *text)
{
    text_define(text, "ON_NVIDIA", architecture->vendor == VENDOR_NVIDIA);
    text_define(text, "WIDENS_FP8", moe_widens_fp8(instance, architecture));
    text_define(text, "CONVERTS_TO_FP8",
                architecture->vendor == VENDOR_NVIDIA &&
                    moe_operand_type(&instance->signature) == CKTUNE_FP8);
    text_add(text, "#include \"%s\"\n#include \"%s\"\n", architecture->header, header);
}

void moe_traits(const struct instance *instance, cktune_traits *out)
{
    out->layouts[1] = CKTUNE_COLUMN_MAJOR;
    out->activation = instance->signature.own[OWN_ACTIVATION];
    out->padding = "mnk";
}

/* An expert needs one more tile with the chance that its rows pass a multiple of the tile. Their
 * count is binomial, which the logistic curve stands in for. */
double moe_row_tiles(const cktune_problem *problem, int rows, int over)
{
    enum { MANY_TILES = 16 };
    double mean = moe_expert_rows(problem), experts = (double)problem->moe.experts;
    if (mean > MANY_TILES * rows)
        return experts * ((mean - over) / rows + 0.5);
    double deviation = sqrt(mean * fmax(1 - mean / fmax((double)problem->m, 1), 0)) + 0.1;
    double tiles = over ? 0 : moe_used_experts(problem);
    for (int full = over ? over : rows; full < mean + 4 * deviation; full += rows)
        tiles += experts / (1 + exp(1.7 * (full + 0.5 - mean) / deviation));
    return tiles;
}

static double local_choices(const cktune_problem *problem)
{
    return moe_expert_rows(problem) * (double)problem->moe.experts;
}

double moe_memory_us(const struct query *query, enum moe_half half)
{
    const cktune_problem *problem = query->problem;
    struct expert_matrix matrix = moe_matrix(problem, half);
    double rows = fmin((double)input_rows(problem, half), local_choices(problem));
    return memory_us(query->target,
                     moe_used_experts(problem) * (double)matrix.bytes +
                         rows * (double)padded_bytes(matrix.depth, operand_type(problem)) +
                         2 * local_choices(problem) * (double)matrix.columns);
}

double moe_passes_us(const struct query *query, bool sorted)
{
    const cktune_problem *problem = query->problem;
    const struct costs *costs = query->target->architecture->costs;
    double choices = (double)moe_choices(problem), tokens = (double)problem->m;
    double bytes = 2 * (choices + tokens) * (double)problem->k;
    if (problem->moe.quantize)
        bytes += 3 * (tokens * (double)problem->k + choices * (double)problem->n);
    int passes = 2 + (problem->moe.quantize ? 2 : sorted);
    return costs->launch_us + passes * (costs->pass_us + costs->latency_us) +
           memory_us(query->target, bytes);
}
