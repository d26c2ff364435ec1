/* Plans and queues a launch of either family of attention, and estimates its time.
 *
 * The estimate is the longest of three times: the busiest compute unit's arithmetic, a block's
 * waits for its loads, and the traffic with device memory. Its weights are set by hand. */
#include "src/families/attention.h"
#include "src/tiled/tiled.h"
#include "src/util/numbers.h"

#include <math.h>

enum { ENTRY_MAIN, ENTRY_MERGE };
enum { STATE_BYTES = 8, RANGE_BYTES = 8, MOST_BALANCED_SLOTS = 1 << 16, WARPGROUP_ROWS = 64 };

const char *const attention_entry_points[] = {"cktune_product", "cktune_merge", NULL};

int key_line_bytes(const struct instance *instance)
{
    return 2 * (int)round_up(signature_head_size(&instance->signature), BOX_COLUMNS);
}

int value_line_bytes(const struct instance *instance)
{
    return 2 * (int)round_up(signature_value_size(&instance->signature), BOX_COLUMNS);
}

struct attention_grid {
    int64_t pack, units, row_tiles, items;
};

static struct attention_grid grid_of(const struct instance *instance, const cktune_problem *problem,
                                     const struct attention_block *block)
{
    const cktune_attention *shape = &problem->attention;
    int64_t group = shape->heads / shape->kv_heads;
    struct attention_grid grid = {block->persistent ? alignment_of(group, WARPGROUP_ROWS) : group};
    grid.units = problem->batch * shape->heads / grid.pack;
    grid.row_tiles = divide_up(shape->queries * grid.pack, tile_rows(instance));
    grid.items = grid.units * grid.row_tiles * instance->value[ATTENTION_SPLIT];
    return grid;
}

static int64_t output_rows(const cktune_problem *problem)
{
    return problem->batch * problem->attention.heads * problem->attention.queries;
}

static int64_t stored_parts(const struct instance *instance, const cktune_problem *problem)
{
    int64_t splits = instance->value[ATTENTION_SPLIT];
    return splits > 1 ? output_rows(problem) * splits : 0;
}

struct launch_needs attention_needs(const struct instance *instance, const struct query *query)
{
    int64_t part_bytes = 4 * query->problem->attention.value_size + STATE_BYTES;
    int64_t parts = stored_parts(instance, query->problem);
    return (struct launch_needs){
        parts ? parts * part_bytes + query->problem->batch * RANGE_BYTES : 0, 1};
}

const char *attention_rejection(const struct instance *instance, const struct query *query)
{
    enum { MOST_PARTS = 1 << 22 };
    return stored_parts(instance, query->problem) > MOST_PARTS
               ? "the problem has too many rows for its keys to be split"
               : NULL;
}

int attention_alignment_bytes(const struct instance *instance)
{
    (void)instance;
    return 16;
}

void attention_traits(const struct instance *instance, const struct attention_block *block,
                      cktune_traits *out)
{
    const struct signature *signature = &instance->signature;
    out->types[1] = signature->b_type;
    out->tile[0] = tile_rows(instance);
    out->tile[1] = signature_value_size(signature);
    out->tile[2] = tile_keys(instance);
    out->threads = block->threads;
    out->shared_bytes = block->shared_bytes;
    out->stages = instance->value[ATTENTION_STAGES];
    out->persistent = block->persistent;
    out->padding = "mnk";
    out->split_k = instance->value[ATTENTION_SPLIT];
    out->reduction = out->split_k > 1 ? "pass" : "none";
    out->transfers[2] = (cktune_transfer){"through shared memory", 8};
}

/* ---- The cost model and the space ---- */

/* Of an item with all its keys. Where a mask cuts a tile's rows off, they reach over more keys. */
static double mean_steps(const struct instance *instance, const cktune_attention *shape,
                         int64_t pack)
{
    double queries = fmin((double)shape->queries, (double)tile_rows(instance) / (double)pack);
    double edges = (shape->mask != CKTUNE_MASK_NONE) + (shape->window > 0);
    double keys =
        attention_mean_keys(shape) + (queries > 1) * edges * fmax(queries, tile_keys(instance)) / 2;
    return fmin(keys / tile_keys(instance) + (edges == 0),
                (double)divide_up(shape->keys, tile_keys(instance)));
}

double attention_time_us(const struct instance *instance, const struct query *query,
                         const struct attention_block *block)
{
    if (attention_rejection(instance, query))
        return INFINITY;
    const struct architecture *chip = query->target->architecture;
    const struct costs *costs = chip->costs;
    const cktune_attention *shape = &query->problem->attention;
    struct attention_grid grid = grid_of(instance, query->problem, block);
    int64_t units = query->target->compute_units, splits = instance->value[ATTENTION_SPLIT];

    double steps = mean_steps(instance, shape, grid.pack), longest = steps;
    if (shape->mask && !shape->window)
        longest = (double)divide_up(shape->keys, tile_keys(instance));
    steps = splits > 1 ? ceil(steps / (double)splits) : steps;
    longest = fmax(ceil(longest / (double)splits), steps);

    /* Unequal items even out. Equal ones come in whole waves. */
    double turns = longest > 1.5 * steps ? (double)grid.items / (double)units
                                         : (double)divide_up(grid.items, units);
    double cycles = fmax(turns * (steps * block->step_cycles + block->item_cycles),
                         longest * block->step_cycles + block->item_cycles);
    double waits = fmax(ceil(turns / block->resident) * steps, longest) / block->steps_in_flight;
    double share = fmin(1, (double)units / chip->compute_units) * costs->memory_share;
    double bytes_per_us = share * target_memory_bytes_per_us(query->target);
    double times[] = {cycles / (1e3 * chip->clock_ghz), waits * costs->latency_us,
                      problem_traffic_bytes(query->problem) / bytes_per_us};
    double most = fmax(times[0], fmax(times[1], times[2]));

    /* A split's partial results are written and read again, at about a third of memory's rate. */
    double merge =
        splits > 1 ? 2 * costs->pass_us + costs->part_us * (double)splits +
                         6 * (double)attention_needs(instance, query).workspace_bytes / bytes_per_us
                   : 0;
    return costs->launch_us + 3 * costs->latency_us + 0.9 * most +
           0.1 * (times[0] + times[1] + times[2]) + merge;
}

bool attention_must_balance(const cktune_problem *problem)
{
    const cktune_attention *shape = &problem->attention;
    enum {
        LONG_KEYS = 2048,
        LARGEST_BATCH = 1024,
        MOST_ROWS = 1 << 20,
        LARGE_CACHE_BYTES = 1 << 29
    };
    bool decodes = shape->queries * shape->heads <= DECODING_ROWS * shape->kv_heads;
    if (!decodes || problem->batch == 1 || problem->batch > LARGEST_BATCH ||
        output_rows(problem) > MOST_ROWS || attention_mean_keys(shape) < LONG_KEYS)
        return false;
    return shape->varlen || (shape->page && problem_traffic_bytes(problem) >= LARGE_CACHE_BYTES);
}

/* Those that give each compute unit a whole number of blocks, with the fewest parts of that length.
 */
void attention_list_splits(const struct instance *instance, const struct query *query,
                           const struct attention_block *block, struct value_list *out)
{
    enum { MOST_SPLITS = 512 };
    struct attention_grid grid = grid_of(instance, query->problem, block);
    int64_t tiles = grid.units * grid.row_tiles, units = query->target->compute_units;
    int64_t steps = divide_up((int64_t)ceil(attention_mean_keys(&query->problem->attention)),
                              tile_keys(instance));
    int64_t fewest = attention_must_balance(query->problem) ? 2 : 1;
    add_value(out, fewest);
    for (int64_t blocks = 1;
         steps > 0 && tiles < 2 * units &&
         blocks <= larger(smaller(block->resident, 4), tiles > units / 2 ? 3 : 1);
         blocks++) {
        int64_t splits = larger(smaller(blocks * units / tiles, MOST_SPLITS), 1);
        add_value(out, larger(divide_up(steps, divide_up(steps, splits)), fewest));
    }
}

/* Neighbouring blocks should read the same keys, or in decoding the same pages. Under a causal mask
 * the units of a section also even out each other's work. */
VALUE_LISTER(attention_list_orders)
{
    enum { MOST_UNITS = 1024 };
    const cktune_attention *shape = &query->problem->attention;
    int64_t units = query->problem->batch * shape->kv_heads;
    int64_t unit_bytes =
        shape->keys * (shape->head_size + shape->value_size) * stored_bytes(query->problem->b.type);
    int64_t fitting = larger(query->target->architecture->l2_bytes * 2 / 3 / unit_bytes, 1);
    if (shape->queries * shape->heads / shape->kv_heads <= tile_rows(partial))
        add_value(out, smaller(shape->kv_heads, MOST_UNITS));
    else
        add_value(out, shape->mask ? smaller(smaller(fitting, units), MOST_UNITS) : 1);
}

/* ---- Launch ---- */

static struct attention_tensor place(const struct call *call, const struct tensor *tensor,
                                     bool varlen)
{
    const void *base = *tensor_pointer(call->query.problem, call->buffers, 0, tensor);
    int64_t bytes = stored_bytes(tensor->type);
    return (struct attention_tensor){(char *)base, varlen ? 0 : tensor->stride[ALONG_BATCH] * bytes,
                                     tensor->stride[ALONG_HEADS] * bytes,
                                     tensor->stride[ALONG_TOKENS] * bytes};
}

/* A value that the problem has no use for would be ignored, and the result silently wrong. */
static cktune_status check_values(const struct call *call, const struct tensor *tensors)
{
    const cktune_attention_buffers *given = &call->buffers->attention;
    if (!isfinite(given->scale) || given->scale < 0)
        return bad_argument("the scale is %g; it must be positive, or 0 for the usual one",
                            given->scale);
    if (call->query.problem->attention.softcap ? !isnormal(given->softcap) || given->softcap < 0
                                               : given->softcap != 0)
        return bad_argument(
            "softcap is %g; it must be positive if the problem has softcap, and else 0",
            given->softcap);
    for (const struct tensor *tensor = tensors; tensor < tensors + ATTENTION_TENSORS; tensor++)
        if (!tensor->type && *tensor_pointer(call->query.problem, call->buffers, 0, tensor))
            return bad_argument("the buffers have %s, which this problem does not take",
                                tensor->name);
    return CKTUNE_OK;
}

static void set_grid(const struct call *call, const struct attention_block *block,
                     struct attention_arguments *out)
{
    const cktune_attention *shape = &call->query.problem->attention;
    struct attention_grid grid = grid_of(call->instance, call->query.problem, block);
    int64_t splits = call->instance->value[ATTENTION_SPLIT], group = shape->heads / shape->kv_heads;
    int64_t section =
        smaller(call->instance->value[ATTENTION_ORDER] * group / grid.pack, grid.units);
    while (grid.units % section != 0)
        section--;
    out->heads = make_divisor(shape->heads);
    out->group = make_divisor(group);
    out->pack = make_divisor(grid.pack);
    out->packs = make_divisor(shape->heads / grid.pack);
    out->splits = make_divisor(splits);
    out->section_units = make_divisor(section);
    out->section_items = make_divisor(section * grid.row_tiles * splits);
    out->sections = (int)(grid.units / section);
    out->row_tiles = (int)grid.row_tiles;
    out->items = (int)grid.items;
    out->blocks = (int)(block->persistent ? smaller(grid.items, call->query.target->compute_units)
                                          : grid.items);
}

cktune_status attention_arguments_make(const struct call *call, const struct attention_block *block,
                                       struct tensor tensors[MOST_TENSORS],
                                       struct attention_arguments *out)
{
    const cktune_problem *problem = call->query.problem;
    const cktune_attention *shape = &problem->attention;
    const cktune_attention_buffers *given = &call->buffers->attention;
    problem_tensors(problem, 0, tensors);
    TRY(check_values(call, tensors));

    bool one_cache = shape->varlen && !shape->page;
    *out = (struct attention_arguments){
        place(call, &tensors[ATTENTION_Q], shape->varlen),
        place(call, &tensors[ATTENTION_K], one_cache),
        place(call, &tensors[ATTENTION_V], one_cache),
        place(call, &tensors[ATTENTION_OUT], shape->varlen),
        place(call, &tensors[ATTENTION_LSE], shape->varlen),
        given->sinks,
        given->key_scale,
        given->value_scale,
        given->query_starts,
        given->key_starts,
        given->key_lengths,
        given->block_table,
        tensors[ATTENTION_BLOCK_TABLE].stride[0],
        .scale = given->scale > 0 ? given->scale : 1 / sqrtf((float)shape->head_size),
        .softcap = given->softcap,
        .batch = (int)problem->batch,
        .queries = (int)shape->queries,
        .keys = (int)shape->keys,
        .earlier = shape->window ? (int)shape->window : UNBOUNDED_KEYS,
        .later = shape->mask ? 0 : UNBOUNDED_KEYS,
        .top_left = shape->mask == CKTUNE_MASK_CAUSAL_TOP_LEFT};
    int64_t parts = stored_parts(call->instance, problem);
    if (parts > 0) {
        out->part_sums = call->buffers->workspace;
        out->part_states = out->part_sums + 4 * parts * shape->value_size;
    }
    set_grid(call, block, out);
    if (parts > 0 && block->balances && given->key_lengths && out->row_tiles == 1 &&
        problem->batch > 1 && problem->batch * out->splits.value <= MOST_BALANCED_SLOTS)
        out->slot_ranges = out->part_states + parts * STATE_BYTES;
    return CKTUNE_OK;
}

cktune_status attention_queue(const struct call *call, const struct attention_block *block,
                              const struct attention_arguments *arguments, const void *whole,
                              size_t whole_bytes)
{
    const cktune_problem *problem = call->query.problem;
    TRY(call_entry(call, ENTRY_MAIN,
                   (struct grid){arguments->blocks, block->threads, block->shared_bytes}, whole,
                   whole_bytes));
    if (arguments->splits.value == 1)
        return CKTUNE_OK;
    int64_t waves = output_rows(problem) * divide_up(problem->attention.value_size, MERGE_COLUMNS);
    int64_t blocks = divide_up(waves * call->query.target->architecture->wave_lanes, MERGE_THREADS);
    return call_entry(call, ENTRY_MERGE, (struct grid){blocks, MERGE_THREADS}, arguments,
                      sizeof *arguments);
}
