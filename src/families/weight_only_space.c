/* The weight_only family's parameters, and the values that are worth trying. */
#include "src/families/weight_only.h"

#include "src/tiled/space.h"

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

/* Whether a step through shared memory is neither too small for its barrier nor too large. */
static bool suits_shared_memory(int rows, int columns, int k, const struct product *product)
{
    enum { MOST_VALUES_IN_STEP = 96 * 1024 };
    int64_t across = 2 * rows + columns;
    return k == PACKED_DEPTH ? across >= 128 || product->k < 4 * (int64_t)k
                             : across * k <= MOST_VALUES_IN_STEP && 2 * (int64_t)k <= product->k;
}

/* Fragments are for a narrow tile that has all the rows, and enough steps for its waves. It is
 * wider than one strip only if nearly every compute unit still gets one. Over a long stream of
 * weights, sm_90's rings are faster. */
static bool suits_fragments(const struct instance *trial, const struct query *query)
{
    enum { LEAST_K = 4 * PACKED_DEPTH, WIDEST = 4 * SIDE };
    if (query->batch_invariant || tile_m(trial) > SIDE || tile_n(trial) > WIDEST ||
        tile_k(trial) != PACKED_DEPTH || typical_rows(trial, query) > tile_m(trial))
        return false;
    struct product product = partial_product(trial, query, trial->value[TILE]);
    return product.k >= LEAST_K && product.a.alignment >= WHOLE_VECTOR &&
           !streams_for_long(trial, query) &&
           (tile_n(trial) == SIDE ||
            4 * product.tiles >= 3 * (int64_t)query->target->compute_units);
}

/* Only with loads=fragments can a step have fewer blocks than there are waves along k. */
static bool waves_take_turns(const struct instance *partial)
{
    return partial->value[K_WAVES] * PACKED_DEPTH > tile_k(partial);
}

static VALUE_LISTER(list_tiles)
{
    enum { TALLEST = 128 };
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
        for (int i = 0; i < widths.count; i++)
            for (int k = PACKED_DEPTH; k <= 4 * PACKED_DEPTH; k *= 2)
                if (suits_shared_memory(rows, widths.value[i], k, &product))
                    add_value(out, make_shape(rows, widths.value[i], k));
        struct instance trial = *partial;
        for (int columns = SIDE; columns <= 4 * SIDE; columns *= 2) {
            trial.value[TILE] = make_shape(rows, columns, PACKED_DEPTH);
            if (suits_fragments(&trial, query))
                add_value(out, trial.value[TILE]);
        }
    }
}

static VALUE_LISTER(list_k_waves)
{
    enum { MOST_WAVES = 16 };
    if (suits_fragments(partial, query)) {
        int64_t steps = partial_product(partial, query, partial->value[TILE]).k / PACKED_DEPTH;
        for (int waves = 4; waves <= smaller(MOST_WAVES, steps); waves += 4)
            add_value(out, waves);
        return;
    }
    add_value(out, query->batch_invariant ? 1 : tile_k(partial) / PACKED_DEPTH);
    if (tile_n(partial) >= 128 || tile_m(partial) > 2 * SIDE)
        add_value(out, larger(tile_k(partial) / PACKED_DEPTH / 2, 1));
}

/* A wave with several strips reads A less often. A block has 4 to 16 waves if it can. */
static VALUE_LISTER(list_n_waves)
{
    int strips = tile_n(partial) / SIDE, k_waves = partial->value[K_WAVES];
    if (waves_take_turns(partial)) {
        add_value(out, strips % 4 ? 1 : 2);
        return;
    }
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
    if (waves_take_turns(partial)) {
        add_value(out, LOADS_FRAGMENTS);
        return;
    }
    add_value(out, direct ? LOADS_DIRECT : LOADS_STAGED);
    if (architecture->vendor == VENDOR_AMD)
        add_value(out, LOADS_STAGED);
}

/* On NVIDIA more than two stages gain nothing, and leave registers for fewer waves. */
static void list_fragment_stages(int64_t wave_steps, enum vendor vendor, struct value_list *out)
{
    int least = vendor == VENDOR_AMD ? 2 : 1;
    for (int stages = least; stages <= 2 * least; stages *= 2)
        add_value(out, larger(smaller(stages, wave_steps), 1));
}

/* A ring takes a half or a quarter of the unit's shared memory, and leaves the rest to other
 * blocks: of this kernel or of the next. */
static VALUE_LISTER(list_stages)
{
    enum { MOST_STAGES = 8 };
    const struct architecture *architecture = query->target->architecture;
    int64_t steps = divide_up(product_of(partial, query).k, tile_k(partial));
    if (loads_fragments(partial)) {
        list_fragment_stages(divide_up(steps, partial->value[K_WAVES]), architecture->vendor, out);
        return;
    }
    for (int share = 2; has_ring(partial) && share <= 4; share *= 2) {
        int64_t fit = (architecture->unit_shared_bytes / share - NVIDIA_RESERVED_BYTES) /
                      weight_only_stage_bytes(partial, architecture);
        add_value(out, larger(smaller(smaller(fit, steps + 1), MOST_STAGES), 3));
    }
    if (has_ring(partial) &&
        3 * weight_only_stage_bytes(partial, architecture) > architecture->shared_bytes)
        add_value(out, 2);
    for (int stages = 1; !has_ring(partial) && stages <= smaller(4, larger(steps, 1)); stages *= 2)
        add_value(out, stages);
}

static VALUE_LISTER(list_splits)
{
    struct product product = product_of(partial, query);
    int64_t units = query->target->compute_units;
    if (!loads_fragments(partial)) {
        list_splits_for(&product, 2 * units, out);
        return;
    }
    int64_t deepest = product.k / tile_k(partial) / partial->value[K_WAVES];
    add_value(out, 1);
    add_value(out, larger(smaller(units / larger(product.tiles, 1), deepest), 1));
}

static VALUE_LISTER(list_reductions)
{
    add_value(out, partial->value[SPLIT_K] > 1 ? REDUCTION_PASS : REDUCTION_NONE);
}

/* Many waves' sums are added up sooner by more threads, with shorter vectors. */
static VALUE_LISTER(list_d_vectors)
{
    list_vectors_d(partial, query, out);
    if (loads_fragments(partial))
        out->value[0] = (int32_t)smaller(out->value[0], 4);
    if (!tiled_majors(partial, false).d)
        out->value[0] = (int32_t)smaller(out->value[0], tile_m(partial));
}

static const char *const load_names[] = {"staged", "direct", "fragments", NULL};

/* clang-format off */
const struct parameter weight_only_parameters[] = {
    GROUPS_PARAMETER,
    TILE_PARAMETER(list_tiles, 16, 64, 128),
    {"k_waves", K_WAVES, COUNT(1, 16), .list_values = list_k_waves, "K_WAVES", 1, true},
    {"n_waves", N_WAVES, COUNT(1, 16), .list_values = list_n_waves, "N_WAVES", 4, true},
    {"vector_a", VECTOR_A, COUNT(1, 8), .list_values = list_vectors_a, "VECTOR_A", WHOLE_VECTOR},
    {"loads", LOADS, WORDS(load_names), list_loads, .role = ROLE_PIPELINE},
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
