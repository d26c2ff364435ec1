/* What the two families for packed weights share. */
#include "src/families/weight_only_shared.h"

#include "src/tiled/space.h"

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
    struct product product =
        partial_product(partial, query, make_shape(16, PACKED_COLUMNS, PACKED_DEPTH));
    bool shared = partial->value[GROUPING] == GROUPS_ENDS;
    return larger(divide_up(product.m, shared ? larger((int64_t)product.gemm_count, 1) : 1), 1);
}

/* The steps that bring some MiB into L2 over the whole launch. Timing cannot choose this, as a
 * kernel prefetches only behind another of ours. The prefetch delays that one's last loads. With
 * few rows memory is the limit, so no time is lost; with more rows its arithmetic has to wait. */
VALUE_LISTER(list_weight_prefetches)
{
    enum { FEW_ROWS = 16, FEW_ROWS_BYTES = 8 << 20, MORE_ROWS_BYTES = 4 << 20, MOST_STEPS = 256 };
    struct product product = product_of(partial, query);
    int64_t blocks = larger(product.tiles * partial->value[SPLIT_K], 1);
    int64_t bytes = tile_m(partial) <= FEW_ROWS ? FEW_ROWS_BYTES : MORE_ROWS_BYTES;
    int64_t steps = divide_up(bytes, blocks * weight_step_bytes(partial));
    add_value(out, starts_early(partial, query, &product) ? smaller(steps, MOST_STEPS) : 0);
}

int64_t unit_blocks(const struct instance *partial, const struct query *query)
{
    return divide_up(product_of(partial, query).tiles * partial->value[SPLIT_K],
                     query->target->compute_units);
}

bool streams_for_long(const struct instance *partial, const struct query *query)
{
    enum { LEAST_BYTES = 16 << 20 };
    struct product product = product_of(partial, query);
    return starts_early(partial, query, &product) &&
           (double)product.steps * weight_step_bytes(partial) >= LEAST_BYTES;
}

/* Blocks that start while the kernel ahead still runs go to whichever units have room, so some get
 * more than their share. The tuner's timing cannot show that, so it is offered no choice. */
VALUE_LISTER(list_residents)
{
    enum { MOST_RESIDENT = 3 };
    struct product product = product_of(partial, query);
    int64_t blocks = starts_early(partial, query, &product) ? unit_blocks(partial, query) : 0;
    bool uneven = blocks > 1 ||
                  (partial->value[REDUCTION] == REDUCTION_PASS && streams_for_long(partial, query));
    add_value(out, uneven && blocks <= MOST_RESIDENT ? blocks : 0);
}
