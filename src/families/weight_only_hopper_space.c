/* The weight_only_hopper family's parameters, and the values that are worth trying. */
#include "src/families/weight_only_hopper.h"

#include "src/tiled/space.h"

enum { MOST_STAGES = 12 };

static int64_t block_steps(const struct instance *partial, const struct query *query)
{
    struct product product = product_of(partial, query);
    return divide_up((int64_t)product.steps, larger(product.tiles * partial->value[SPLIT_K], 1));
}

/* The heights that cover the rows in the fewest tiles of at most 256, 192, 160, 128 and 64. */
static void list_heights(int64_t rows, bool uneven, struct value_list *out)
{
    static const int limits[] = {256, 192, 160, 128, 64};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        int most = limits[i];
        int64_t height = divide_up(rows, divide_up(rows, most));
        if (most > 64 || rows <= 256)
            add_value(out, round_up(height, height < 32 ? 8 : 16));
    }
    if (uneven && rows <= 128)
        add_value(out, round_up(2 * rows, 16));
}

static VALUE_LISTER(list_tiles)
{
    enum { MOST_SUMS = 160 * 256, MOST_STAGE_BYTES = 40 << 10 };
    struct product product = partial_product(partial, query, make_shape(BAND, BAND, PACKED_DEPTH));
    struct value_list heights = {0};
    list_heights(typical_rows(partial, query), partial->value[GROUPING] == GROUPS_ENDS, &heights);
    for (int i = 0; i < heights.count; i++) {
        int rows = heights.value[i];
        for (int columns = BAND;
             columns <= 256 && rows * columns <= MOST_SUMS && columns - BAND < larger(product.n, 1);
             columns += BAND) {
            struct instance trial = *partial;
            for (int k = PACKED_DEPTH; k <= 4 * PACKED_DEPTH; k *= 2) {
                trial.value[TILE] = make_shape(rows, columns, k);
                int bytes = weight_hopper_stage_bytes(&trial);
                if (k == PACKED_DEPTH ? 4 * bytes > MOST_STAGE_BYTES || product.k < 8 * (int64_t)k
                                      : bytes <= MOST_STAGE_BYTES && 4 * (int64_t)k <= product.k)
                    add_value(out, trial.value[TILE]);
            }
        }
    }
}

static VALUE_LISTER(list_instructions)
{
    add_value(out, false);
    if (tile_m(partial) <= MOST_SYNC_ROWS)
        add_value(out, true);
}

/* Each consumer takes one band, or two. */
static VALUE_LISTER(list_consumers)
{
    int bands = (int)larger(tile_n(partial) / BAND, 1);
    if (bands <= 2 || tile_m(partial) <= 128)
        add_value(out, smaller(bands, 4));
    if (bands == 4 || (bands == 2 && tile_m(partial) <= 64))
        add_value(out, bands / 2);
}

/* Those that give a compute unit up to one, two and three blocks. */
static VALUE_LISTER(list_splits)
{
    struct product product = product_of(partial, query);
    int64_t tiles = larger(product.tiles, 1), deepest = (int64_t)product.steps / tiles / 2;
    if (4 * tiles > query->target->compute_units || deepest < 2)
        add_value(out, 1);
    for (int blocks = 1; blocks <= (tile_m(partial) > 64 ? 1 : 3); blocks++)
        add_value(
            out,
            larger(smaller((int64_t)blocks * query->target->compute_units / tiles, deepest), 1));
}

/* With few rows and no pass, two blocks on a unit are left to one of twice the width, which leaves
 * room for the next kernel's: see list_residents(). */
static VALUE_LISTER(list_reductions)
{
    int split = partial->value[SPLIT_K];
    bool has_twin = tile_m(partial) <= MOST_SYNC_ROWS && tile_n(partial) <= 2 * BAND &&
                    streams_for_long(partial, query) && unit_blocks(partial, query) == 2;
    if (!has_twin && split <= MOST_CLUSTER_SPLITS)
        add_value(out, split > 1 ? REDUCTION_CLUSTER : REDUCTION_NONE);
    if (split > 2)
        add_value(out, REDUCTION_PASS);
}

static VALUE_LISTER(list_stores)
{
    bool by_tma = partial->signature.operation != CKTUNE_GROUPED_GEMM && tile_m(partial) >= 64;
    add_value(out, !hopper_can_store_by_warp(partial) ? STORES_DIRECT
                   : by_tma                           ? STORES_TMA
                                                      : STORES_WARP);
}

/* Weights that one row of tiles reads are not read again. */
static VALUE_LISTER(list_evictions)
{
    add_value(out, typical_rows(partial, query) <= tile_m(partial) ? EVICT_B : EVICT_NONE);
}

/* More than 1 is offered where a compute unit has one block, and each consumer one band. A short
 * kernel leaves half the registers to the next one, and so has two consumers, or four if they are
 * small. */
static VALUE_LISTER(list_k_consumers)
{
    enum { MOST_ROWS = 64, SMALL_ROWS = 16 };
    int consumers = partial->value[CONSUMERS];
    add_value(out, 1);
    if (query->batch_invariant || tile_m(partial) > MOST_ROWS ||
        tile_n(partial) != BAND * consumers || partial->value[REDUCTION] == REDUCTION_PASS ||
        unit_blocks(partial, query) > 1)
        return;
    bool small = partial->value[SYNC_MULTIPLY] && tile_m(partial) <= SMALL_ROWS;
    bool is_long = streams_for_long(partial, query);
    int most = small || is_long ? MOST_CONSUMERS : 2;
    for (int turns = 2; turns <= smaller(most / consumers, block_steps(partial, query)); turns++)
        if (is_long || turns != 3)
            add_value(out, turns);
}

/* The stages that fit if a compute unit holds so many blocks. */
static int64_t stages_that_fit(const struct instance *partial, const struct query *query,
                               int64_t blocks)
{
    int rest = partial->value[CONSUMERS] * weight_hopper_staging_bytes(partial) +
               BARRIER_PAIR_BYTES + NVIDIA_RESERVED_BYTES;
    return (query->target->architecture->unit_shared_bytes / blocks - rest) /
           (weight_hopper_stage_bytes(partial) + BARRIER_PAIR_BYTES);
}

/* At least two stages for each of the k_consumers. A short kernel leaves room for the next one's
 * block. A long one must not, or some units would get two: see streams_for_long(). Clusters are
 * placed evenly in any case.
 */
static void list_stages_for_turns(const struct instance *partial, const struct query *query,
                                  struct value_list *out)
{
    int64_t turns = partial->value[K_CONSUMERS];
    int64_t all = round_up(block_steps(partial, query), turns);
    bool is_long = streams_for_long(partial, query);
    int most_blocks = is_long && partial->value[REDUCTION] != REDUCTION_CLUSTER ? 1 : 2;
    for (int blocks = is_long ? 1 : 2; blocks <= most_blocks; blocks++) {
        int64_t fit = smaller(stages_that_fit(partial, query, blocks), MOST_STAGES) / turns * turns;
        if (fit >= smaller(2 * turns, all))
            add_value(out, smaller(fit, all));
    }
}

/* As many as let all the blocks be resident, and as many as also leave room for one of the next
 * kernel's. With few rows a full ring is slower, and a shallow one is offered in its place. */
static VALUE_LISTER(list_stages)
{
    enum { MOST_BLOCKS = 3, SHALLOW_BYTES = 56 << 10 };
    if (partial->value[K_CONSUMERS] > 1) {
        list_stages_for_turns(partial, query, out);
        return;
    }
    int64_t needed = smaller(larger(unit_blocks(partial, query), 1), MOST_BLOCKS);
    int64_t steps = block_steps(partial, query);
    for (int64_t blocks = needed + 1; blocks >= 1 && (blocks >= needed || out->count == 0);
         blocks--) {
        int64_t fit = stages_that_fit(partial, query, blocks);
        if (blocks <= needed && tile_m(partial) <= MOST_SYNC_ROWS)
            fit = smaller(fit, larger(SHALLOW_BYTES / needed / weight_step_bytes(partial), 3));
        if (fit >= 3 || blocks == 1)
            add_value(out, larger(smaller(smaller(fit, steps), MOST_STAGES), 2));
    }
}

static VALUE_LISTER(list_grids)
{
    add_value(out,
              partial->value[REDUCTION] != REDUCTION_CLUSTER && partial->value[K_CONSUMERS] == 1);
}

static const char *const instruction_names[] = {"wgmma", "mma", NULL};

/* clang-format off */
const struct parameter weight_only_hopper_parameters[] = {
    GROUPS_PARAMETER,
    TILE_PARAMETER(list_tiles, 128, 128, 128),
    {"instruction", SYNC_MULTIPLY, WORDS(instruction_names), list_instructions, "SYNC_MULTIPLY"},
    {"consumers", CONSUMERS, COUNT(1, 4), .list_values = list_consumers, .default_value = 2},
    SPLIT_K_PARAMETER(list_splits),
    REDUCTION_PARAMETER(list_reductions),
    {"k_consumers", K_CONSUMERS, COUNT(1, 4), .list_values = list_k_consumers, "K_CONSUMERS", 1},
    VECTOR_D_PARAMETER,
    {"stores", STORES, WORDS(store_names), list_stores, "STORES"},
    {"evict", EVICT, WORDS(evict_names), list_evictions, "EVICT"},
    {"stages", STAGES, COUNT(2, 16), .list_values = list_stages, "STAGES", 2},
    RESIDENT_PARAMETER,
    {"persistent", PERSISTENT, COUNT(0, 1), .list_values = list_grids, .always_printed = true, .at_launch = true},
    {"prefetch", PREFETCH, COUNT(0, 256), .list_values = list_weight_prefetches, .at_launch = true},
    FIXED_SIZE_PARAMETERS(NULL),
    ORDER_PARAMETER,
    {0},
};
/* clang-format on */
