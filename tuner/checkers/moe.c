/* The expert layer's test data, routing and error bound. docs/moe.md has the reasons.
 *
 * The reference rounds where the layer does, so most outputs are equal, and the rest differ by a
 * term that rounded the other way. The bound is therefore a share of the largest term.
 *
 * A quantized intermediate would turn such a rounding into a whole step of fp8 or fp4. So in bf16
 * the integers are chosen to make the intermediate exact: every gate is 0, or so far from it that
 * the activation is a straight line. The reals keep the gates where it curves. */
#include "tuner/checkers/moe.h"

#include "tuner/checkers/checker.h"
#include "tuner/checkers/packed_weight.h"

#include <math.h>

/* fp16 has too little range for the products of such gates. */
static bool is_exact(const cktune_problem *problem, enum data_kind kind)
{
    return kind == DATA_INTEGERS && problem->a.type == CKTUNE_BF16;
}

/* The weights are spread evenly up to this, before their scales. */
static float weight_amplitude(const cktune_problem *problem, enum data_kind kind)
{
    cktune_type type = problem->b.type;
    if (has_packed_weight(problem) && (kind == DATA_REALS || type_facts[type].kind == KIND_INTEGER))
        return packed_amplitude(type, problem->zero_points);
    return kind == DATA_INTEGERS ? 3 : type == CKTUNE_INT8 ? 128 : type == CKTUNE_FP4 ? 6 : 1;
}

static struct recipe recipe(const cktune_problem *problem, enum data_kind kind)
{
    bool reals = kind == DATA_REALS, exact = is_exact(problem, kind),
         packed = has_packed_weight(problem);
    enum distribution values = reals ? DRAW_REALS : DRAW_INTEGERS,
                      factors = reals ? DRAW_FACTORS : DRAW_POWERS;
    /* These are quantized by a power of two. */
    float exact_x = problem->moe.quantize == CKTUNE_INT8 ? 127 : 112;
    struct recipe recipe = {{[MOE_X] = {values, reals ? 2 : 1, .unit = exact ? exact_x : 1},
                             [MOE_ROUTING_WEIGHTS] = {factors}},
                            .alpha = reals ? 0.75F : 1};
    for (enum moe_half half = MOE_UP; half < MOE_PRODUCTS; half++) {
        /* This unit brings a typical sum to between 1 and 2. */
        float amplitude = weight_amplitude(problem, kind);
        float unit =
            exact
                ? 1
                : ldexpf(1, -ilogb(amplitude * sqrt((double)moe_matrix(problem, half).depth / 2)));
        bool scaled_apart = problem->b.scale.type && !packed;
        recipe.of[MOE_WEIGHTS + half] = (struct tensor_recipe){values, amplitude, .packed = packed,
                                                               .unit = scaled_apart ? 1 : unit};
        recipe.of[MOE_SCALES + half] = (struct tensor_recipe){
            problem_scale(problem) == SCALE_MX ? DRAW_POWERS : factors, .unit = unit};
        recipe.of[MOE_BIASES + half] =
            (struct tensor_recipe){values, reals ? 1 : 2, .unit = exact ? 4 * exact_x : 1};
    }
    return recipe;
}

/* How far a right kernel's term may typically lie from the reference's, as a share of its size. */
static double term_error(const cktune_problem *problem, enum data_kind kind, double last_place)
{
    if (is_exact(problem, kind))
        return last_place / 8;
    if (problem->moe.quantize)
        return problem->moe.quantize == CKTUNE_FP4 ? 0x1p-3 : 0x1p-5;
    return last_place / 4 + packed_rounding_error(problem->a.type, problem_scale(problem));
}

static cktune_status reference_and_bound(struct test_data *data)
{
    const double typical_term = 2; /* stands in where a tiny layer's few terms all cancel */
    const cktune_problem *problem = data->placement->problem;
    struct tensor_recipe *output = &data->recipe.of[MOE_OUTPUT];
    double largest = 0;
    TRY(moe_reference(data, &largest));
    output->relative = ldexp(1, -format_of(problem->a.type).mantissa_bits);
    output->absolute = data->recipe.alpha * fmax(largest, typical_term) *
                       (output->relative + sqrt((double)problem->moe.top_k) *
                                               term_error(problem, data->kind, output->relative));
    return CKTUNE_OK;
}

/* The local experts are the first ids, backwards. With integers, the other entries are out of range
 * in both directions. */
static void draw_map(const cktune_problem *problem, enum data_kind kind, int32_t *map)
{
    int64_t local = smaller(problem->moe.experts, problem->moe.global_experts);
    for (int64_t id = 0; id < problem->moe.global_experts; id++)
        map[id] = (int32_t)(id < local                        ? local - 1 - id
                            : kind == DATA_INTEGERS && id % 2 ? problem->moe.experts
                                                              : -1);
}

/* Each token picks different ids, as long as there are any. */
static void draw_evenly(const cktune_problem *problem, struct random *random, int32_t *ids)
{
    int64_t top_k = problem->moe.top_k, limit = moe_id_limit(problem);
    for (int64_t choice = 0; choice < moe_choices(problem);) {
        ids[choice] = (int32_t)random_below(random, (uint32_t)limit);
        int64_t earlier = choice - choice % top_k % limit;
        while (ids[earlier] != ids[choice])
            earlier++;
        choice += earlier == choice;
    }
}

/* Half the choices go to id 0, up to two of each token. More would be equal terms that all round
 * the same way, while the bound takes the terms' errors as independent. One choice in eight is out
 * of range, and id 1 is never picked. */
static void draw_unevenly(const cktune_problem *problem, struct random *random, int32_t *ids)
{
    enum { MOST_REPEATS = 2 };
    int32_t limit = (int32_t)moe_id_limit(problem), repeats = 0;
    const int32_t invalid[] = {-1, limit, INT32_MIN, INT32_MAX};
    for (int64_t choice = 0; choice < moe_choices(problem); choice++) {
        uint32_t lot = choice == 0 ? 0 : random_below(random, 8);
        int32_t id = (int32_t)random_below(random, (uint32_t)limit);
        repeats = choice % problem->moe.top_k ? repeats : 0;
        if (lot == 4)
            ids[choice] = invalid[random_below(random, COUNT_OF(invalid))];
        else if (repeats == MOST_REPEATS)
            ids[choice] = id < 2 ? -1 : id;
        else
            ids[choice] = lot < 4 || id == 1 ? 0 : id;
        repeats += ids[choice] == 0;
    }
}

static void draw_routing(const cktune_problem *problem, int tensor, enum data_kind kind,
                         struct random *random, int32_t *values)
{
    if (tensor == MOE_MAP)
        draw_map(problem, kind, values);
    else if (kind == DATA_REALS)
        draw_evenly(problem, random, values);
    else
        draw_unevenly(problem, random, values);
}

static cktune_status fill_packed(const struct test_data *data, int tensor, int64_t set,
                                 const struct verifier_buffer *to)
{
    const cktune_problem *problem = data->placement->problem;
    struct expert_matrix matrix = moe_matrix(problem, (enum moe_half)(tensor - MOE_WEIGHTS));
    struct packed_layout layout = problem_packed_layout(problem, matrix.rows, matrix.depth);
    return packed_fill(data, tensor, set, &layout, to);
}

/* The busiest expert gets a little over one tile of rows, and the first product goes once around
 * its ring. Both sizes keep their remainders of a block of scales. */
static cktune_status shrink(const struct shrink_goal *goal, struct shrunk_case *shrunk)
{
    enum { EXPERTS = 3, TOP_K = 2, BLOCK = 128, LEAST_BLOCKS = 3, MOST_BLOCKS = 8 };
    cktune_problem *problem = &shrunk->problem;
    cktune_expert_layer *layer = &problem->moe;
    int64_t blocks = divide_up((goal->steps / 2 + 1) * goal->tile[AXIS_K], BLOCK);
    problem->m = smaller(problem->m, goal->tile[AXIS_M] + 3);
    problem->k = shrunk_size(problem->k, BLOCK, smaller(larger(blocks, LEAST_BLOCKS), MOST_BLOCKS));
    problem->n = shrunk_size(problem->n, BLOCK, LEAST_BLOCKS);
    layer->experts = smaller(layer->experts, EXPERTS);
    layer->top_k = smaller(layer->top_k, TOP_K);
    layer->global_experts = smaller(layer->global_experts, EXPERTS + 2);
    return CKTUNE_OK;
}

const struct checker moe_checker = {recipe,
                                    draw_routing,
                                    .shrink = shrink,
                                    .fill_packed = fill_packed,
                                    .bounding_reference = reference_and_bound,
                                    .times_fresh_indices = true};
