/* The hopper family's parameters, and the values of each that are worth trying.
 *
 * space_walk() sets the parameters in the order of the table at the end. Each list_ function sees
 * the problem and the parameters before its own, and gives only the values that can win there.
 * hopper.c then rejects the combinations that the chip cannot run. */
#include "src/families/hopper.h"

#include "src/tiled/geometry.h"
#include "src/tiled/space.h"
#include "src/util/numbers.h"

static VALUE_LISTER(list_merges)
{
    list_merges_to(query, hopper_shape(partial).line, out);
    if (out->count == 0)
        add_value(out, 1);
}

static VALUE_LISTER(list_repacks)
{
    struct majors majors = tiled_majors(partial, false);
    int32_t needed = unaligned_operands(partial, query, false);
    if (input_bytes(partial) == 1)
        needed |= (majors.a ? 0 : REPACK_A) | (majors.b ? 0 : REPACK_B);
    add_value(out, needed | rearranged_operands(partial));

    /* TMA is slow on lines that are partly outside a tensor, as those of a narrow filter are. */
    if (partial->signature.operation == CKTUNE_CONV_BWD_DATA &&
        query->problem->convolution.in_channels < hopper_shape(partial).line)
        add_value(out, needed | rearranged_operands(partial) | REPACK_B);
    if (input_bytes(partial) == 2)
        list_planes_in_place(partial, query, out);
}

static VALUE_LISTER(list_gathers)
{
    struct value_list all = {0};
    list_specializations(partial, query, &all);
    add_value(out, all.value[all.count - 1]);
}

/* TMA takes planes that are whole vectors. It is then the better loader, unless padding them adds
 * much. */
static VALUE_LISTER(list_plane_paddings)
{
    enum { LONG_PLANE = 8 * PLANE_PADDING };
    struct product product = product_of(partial, query);
    bool possible = operands_in_planes(partial) &&
                    partial->value[SPECIALIZATION] == CONV_FILTER1X1STRIDE1PAD0 &&
                    query->problem->convolution.groups == 1 &&
                    product.a.alignment >= VECTOR_BYTES / 2;
    if (!possible || product.image_pixels < LONG_PLANE)
        add_value(out, false);
    if (possible)
        add_value(out, true);
}

/* Reuse saves loads of the gathered operand, which matter where the other one is narrow. */
static VALUE_LISTER(list_reuses)
{
    enum { NARROW = 320 };
    struct product product = product_of(partial, query);
    cktune_problem room;
    add_value(out, 1);
    if (gathers_taps(partial) && smaller(product.m, product.n) <= NARROW)
        add_value(out, reusable_taps(seen_problem(partial, query->problem, &room)));
}

/* The narrowest multiple of `alignment` that covers `extent` in as few tiles as `width` does. */
static int narrowest(int64_t extent, int width, int alignment)
{
    return (int)round_up(divide_up(larger(extent, 1), divide_up(larger(extent, 1), width)),
                         alignment);
}

static int widest_with(const struct instance *partial, int tall)
{
    int bands = tall == 256 ? 2 : 1;
    return (int)(operands_by_loaders(partial)
                     ? smaller(WIDEST_WITH_LOADERS, 256 / bands)
                     : smaller(256, 384 / (bands + hopper_shape(partial).promotes)));
}

/* Tiles whose m runs along wgmma's 64 rows; with `swap`, their n does. */
static void list_tile_shapes(const struct instance *partial, const struct query *query, bool swap,
                             struct value_list *out)
{
    const struct signature *signature = &partial->signature;
    struct hopper_layout layout = hopper_shape(partial);
    struct product product = product_of(partial, query);
    int64_t tall_extent = swap ? product.n : product.m;
    int64_t wide_extent = swap ? product.m : product.n;
    bool whole_lines = is_bwd_weight(partial) ? !swap : swap && signature->layout == LAYOUT_NCHW;
    for (int tall = 256; tall >= 64; tall /= 2) {
        int widest = widest_with(partial, tall);
        for (int wide = widest; wide >= 16 && (tall == 64 || tall < 2 * tall_extent);
             wide -= wide > 128 ? 16 : 8) {
            int width = wide_extent > 2048 ? wide : narrowest(wide_extent, wide, 8);
            if (whole_lines || (signature->type == CKTUNE_INT8 && width > 32))
                width = (int)round_up(width, whole_lines ? 64 : 16);
            if (is_bwd_weight(partial) && whole_lines && partial->value[REUSE] > 1)
                width = partial->value[REUSE] * layout.line;
            if (width > widest || (signature->scale == SCALE_BLOCK &&
                                   (swap ? width > 64 : width - alignment_of(width, 128) > 128)))
                continue;
            add_value(out, swap ? make_shape(width, tall, layout.line)
                                : make_shape(tall, width, layout.line));
        }
    }
}

/* The smallest tiles that cover a GEMM in one wave with no split of k. The blocks ask for the same
 * lines at the same time, which L2 serves as one request, so these are faster than their traffic
 * suggests. */
static void add_single_wave_tiles(const struct instance *partial, const struct query *query,
                                  struct value_list *out)
{
    enum { NARROWEST = 48 };
    const cktune_problem *problem = query->problem;
    bool swap = partial->value[SWAP];
    int line = hopper_shape(partial).line;
    for (int tall = 64; tall <= 128; tall *= 2) {
        int64_t across = query->target->compute_units /
                         divide_up(larger(swap ? problem->n : problem->m, 1), tall);
        int64_t wide = round_up(divide_up(swap ? problem->m : problem->n, larger(across, 1)),
                                partial->signature.type == CKTUNE_INT8 ? 16 : 8);
        if (across > 1 && wide >= NARROWEST && wide <= widest_with(partial, tall))
            add_value(out,
                      swap ? make_shape((int)wide, tall, line) : make_shape(tall, (int)wide, line));
    }
}

static VALUE_LISTER(list_swaps)
{
    struct product product = product_of(partial, query);
    bool fixed = partial->value[REUSE] > 1 && is_bwd_weight(partial);
    if (product.m > 32 || product.n < product.m || fixed || query->batch_invariant)
        add_value(out, 0);
    if ((product.n >= 64 || product.n >= product.m) && !fixed)
        add_value(out, 1);
}

static VALUE_LISTER(list_tiles)
{
    enum { FACES = 8 };
    int bytes = input_bytes(partial);
    struct product product = product_of(partial, query);
    struct value_list shapes = {0};
    list_tile_shapes(partial, query, partial->value[SWAP], &shapes);
    struct value_list square = {0};
    for (int i = 0; i < shapes.count; i++) {
        int m = shape_m(shapes.value[i]);
        int n = shape_n(shapes.value[i]);
        if (!(m & (m - 1)) && !(n & (n - 1)))
            add_value(&square, shapes.value[i]);
    }
    keep_fastest_tiles(partial, query, (double)WGMMA_FLOPS_PER_CYCLE_AND_BYTE / bytes, FACES,
                       &shapes);
    keep_fastest_tiles(partial, query, (double)WGMMA_FLOPS_PER_CYCLE_AND_BYTE / bytes, FACES / 2,
                       &square);
    for (int i = 0; i < square.count; i++)
        add_value(&shapes, square.value[i]);
    if (partial->signature.operation == CKTUNE_GEMM)
        add_single_wave_tiles(partial, query, &shapes);

    for (int i = 0; i < shapes.count; i++) {
        int32_t shape = shapes.value[i];
        int deeper = 2 * shape_k(shape);
        bool gathers_k = product.channels && !is_bwd_weight(partial);
        add_value(out, shape);
        int longest_edges = operands_by_loaders(partial) ? 256 : 192;
        if (shape_m(shape) + shape_n(shape) / partial->value[REUSE] <= longest_edges &&
            (partial->value[REUSE] == 1 || !gathers_k) && product.k >= 4 * (int64_t)deeper &&
            (!gathers_k || product.channels % deeper == 0))
            add_value(out, make_shape(shape_m(shape), shape_n(shape), deeper));
    }
}

static VALUE_LISTER(list_schedulers)
{
    struct hopper_layout layout = hopper_shape(partial);
    add_value(out, SCHEDULER_INTRAWAVE);
    if (product_of(partial, query).tiles > query->target->compute_units && !layout.promotes &&
        layout.tall * layout.wide <= 128 * 192)
        add_value(out, SCHEDULER_INTERWAVE);
}

static VALUE_LISTER(list_consumers)
{
    add_value(out,
              partial->value[SCHEDULER] == SCHEDULER_INTERWAVE || hopper_shape(partial).tall > 64
                  ? 2
                  : 1);
}

static VALUE_LISTER(list_splits)
{
    struct product product = product_of(partial, query);
    int64_t units = query->target->compute_units;
    bool small = tile_m(partial) * tile_n(partial) <= 64 * 64;
    if (partial->value[SCHEDULER] == SCHEDULER_INTERWAVE ||
        product.tiles > (small ? units : units / 2)) {
        add_value(out, 1);
        return;
    }
    struct value_list splits = {0};
    list_splits_for(&product, units, &splits);
    for (int i = 0; i < splits.count; i++) {
        int32_t split = splits.value[i];
        if (small || split * product.tiles <= units)
            add_value(out, split);
        /* Clusters of a power of two leave the fewest units idle. */
        for (int32_t power = 2; power <= MOST_CLUSTER_SPLITS; power *= 2)
            if (power < split && split < 2 * power)
                add_value(out, power);
    }
}

static VALUE_LISTER(list_reductions)
{
    if (partial->value[SPLIT_K] > 1 && partial->value[SPLIT_K] <= MOST_CLUSTER_SPLITS)
        add_value(out, REDUCTION_CLUSTER);
    if (partial->value[SPLIT_K] == 1 || partial->value[SPLIT_K] > 2)
        add_value(out, partial->value[SPLIT_K] > 1 ? REDUCTION_PASS : REDUCTION_NONE);
}

/* Whether each block has one tile, and all of them fit in one band of the usual order. */
static bool suits_single_tile(const struct instance *partial, const struct query *query)
{
    enum { BAND_ROWS = 8 };
    if (!hopper_can_take_single_tile(partial))
        return false;
    int64_t rows = divide_up(query->problem->m, tile_m(partial));
    return rows <= BAND_ROWS && rows * divide_up(query->problem->n, tile_n(partial)) <=
                                    query->target->compute_units / partial->value[SPLIT_K];
}

/* Blocks with a single tile load in step, and L2 merges their requests. Multicast can then gain
 * only in the larger operand. */
static VALUE_LISTER(list_clusters)
{
    struct product product = product_of(partial, query);
    int m = tile_m(partial);
    int n = tile_n(partial);
    add_value(out, make_shape(1, 1, 0));
    if (partial->value[REDUCTION] == REDUCTION_CLUSTER || operands_by_loaders(partial))
        return;
    bool single = suits_single_tile(partial, query);
    bool b_is_larger = product.b.bytes >= product.a.bytes;
    if (product.m > m && n >= 64 && n % 16 == 0 && (!single || b_is_larger))
        add_value(out, make_shape(2, 1, 0));
    if (product.n > n && m >= 64 && m % 16 == 0 && (!single || !b_is_larger))
        add_value(out, make_shape(1, 2, 0));
    if (out->count == 3 && product.tiles <= query->target->compute_units)
        add_value(out, make_shape(2, 2, 0));
}

static VALUE_LISTER(list_stores)
{
    struct tiling tiling = hopper_tiling(partial, query->target->architecture);
    struct product product;
    product_make(partial, query, &tiling, &product);
    bool by_tma = partial->value[REDUCTION] == REDUCTION_NONE && partial->value[VECTOR_D] == 8 &&
                  hopper_has_plain_output(partial, &product);
    add_value(out, by_tma                             ? STORES_TMA
                   : hopper_can_store_planes(partial) ? STORES_PLANES
                                                      : STORES_DIRECT);
    if (hopper_can_store_by_warp(partial) &&
        (!by_tma || product.tiles <= query->target->compute_units))
        add_value(out, STORES_WARP);
}

/* The larger operand, where few blocks read each of its lines, or all at once. One of several times
 * the cache's size is timed in a single copy, a part of which this would keep in the cache. */
static VALUE_LISTER(list_evictions)
{
    enum { FEW = 4, CACHES = 3 };
    struct product product = product_of(partial, query);
    bool b_is_larger = product.b.bytes >= product.a.bytes;
    add_value(out, EVICT_NONE);
    if (!partial->signature.rank &&
        product.a.bytes + product.b.bytes + product.d.bytes <
            CACHES * query->target->architecture->l2_bytes &&
        (b_is_larger ? product.m <= FEW * tile_m(partial) || suits_single_tile(partial, query)
                     : product.n <= FEW * tile_n(partial)))
        add_value(out, b_is_larger ? EVICT_B : EVICT_A);
}

/* It gains less than a search could tell from noise, but it costs nothing. */
static VALUE_LISTER(list_k_orders)
{
    struct product product = product_of(partial, query);
    add_value(out,
              hopper_can_alternate(partial) && !query->batch_invariant &&
                  product.tiles > query->target->compute_units &&
                  2 * (product.a.bytes + product.b.bytes) > query->target->architecture->l2_bytes);
}

static VALUE_LISTER(list_plane_vectors)
{
    struct product product = product_of(partial, query);
    int32_t by_loaders = operands_by_loaders(partial);
    int64_t vector = by_loaders ? smaller(product.a.alignment, VECTOR_BYTES / 2) : 1;
    add_value(out, by_loaders & REPACK_B ? smaller(vector, product.b.alignment) : vector);
}

/* As many as fit, and as many as leave room for a second block: of this kernel or the next. With
 * tiles=one more may fit, which is not always faster. */
static VALUE_LISTER(list_stages)
{
    int64_t whole = hopper_stages_that_fit(partial, query->target->architecture, 1, false);
    int64_t half = hopper_stages_that_fit(partial, query->target->architecture, 2, false);
    if (operands_by_loaders(partial)) {
        /* Loads to registers wait in the L1 cache, which is what the ring leaves. */
        add_value(out, PLANE_LOADERS);
        if (whole >= INT64_C(2) * PLANE_LOADERS)
            add_value(out, INT64_C(2) * PLANE_LOADERS);
        return;
    }
    if (suits_single_tile(partial, query))
        add_value(out,
                  larger(hopper_stages_that_fit(partial, query->target->architecture, 1, true), 2));
    add_value(out, larger(whole, 2));
    if (half >= 3 && partial->value[SCHEDULER] == SCHEDULER_INTRAWAVE)
        add_value(out, half);
}

static VALUE_LISTER(list_grids)
{
    bool several_waves = product_of(partial, query).tiles > query->target->compute_units;
    bool plain = partial->value[REDUCTION] == REDUCTION_CLUSTER || partial->value[SINGLE_TILE] ||
                 suits_single_tile(partial, query);
    if (!plain)
        add_value(out, 1);
    if (plain ||
        (several_waves && hopper_tiling(partial, query->target->architecture).resident > 1))
        add_value(out, 0);
}

static VALUE_LISTER(list_single_tiles)
{
    add_value(out, !partial->value[PERSISTENT] && suits_single_tile(partial, query));
}

/* Timing cannot choose this, as a kernel prefetches only behind another of ours. */
static VALUE_LISTER(list_prefetches)
{
    add_value(out, (partial->value[STAGES] + 1) / 3);
}

static VALUE_LISTER(list_fetches)
{
    add_value(out, false);
    if (!operands_by_loaders(partial))
        add_value(out, true);
}

static const char *const fetch_names[] = {"128", "256", NULL};
static const char *const tiles_names[] = {"any", "one", NULL};
static const char *const k_order_names[] = {"forward", "alternate", NULL};
const char *const store_names[] = {"direct", "tma", "planes", "warp", NULL};
const char *const evict_names[] = {"none", "a", "b", NULL};

/* clang-format off */
const struct parameter hopper_parameters[] = {
    TENSOR_LIMIT_PARAMETER,
    GROUPS_PARAMETER,
    MERGE_PARAMETER(list_merges),
    FOLD_PARAMETER,
    {"repack", REPACK, WORDS(repack_names), list_repacks},
    CONV_PARAMETER(list_gathers),
    {"pad_planes", PAD_PLANES, COUNT(0, 1), .list_values = list_plane_paddings},
    {"reuse", REUSE, COUNT(1, 9), .list_values = list_reuses, .default_value = 1},
    {"swap", SWAP, COUNT(0, 1), .list_values = list_swaps, "SWAP"},
    TILE_PARAMETER(list_tiles, 128, 128, 128),
    SCHEDULER_PARAMETER(list_schedulers),
    {"consumers", CONSUMERS, COUNT(1, 2), .list_values = list_consumers, "CONSUMERS", 2},
    SPLIT_K_PARAMETER(list_splits),
    REDUCTION_PARAMETER(list_reductions),
    VECTOR_D_PARAMETER,
    {"cluster", CLUSTER, FORM_PAIR, .list_values = list_clusters, .default_value = make_shape(1, 1, 0)},
    {"stores", STORES, WORDS(store_names), list_stores, "STORES"},
    {"vector", PLANE_VECTOR, COUNT(1, 8), .list_values = list_plane_vectors, "PLANE_VECTOR", 1},
    {"evict", EVICT, WORDS(evict_names), list_evictions, "EVICT"},
    {"k_order", ALTERNATES, WORDS(k_order_names), list_k_orders, "ALTERNATES"},
    {"stages", STAGES, COUNT(2, 16), .list_values = list_stages, "STAGES", 2},
    {"persistent", PERSISTENT, COUNT(0, 1), .list_values = list_grids, .always_printed = true, .at_launch = true},
    {"tiles", SINGLE_TILE, WORDS(tiles_names), list_single_tiles, "SINGLE_TILE"},
    {"prefetch", PREFETCH, COUNT(0, 256), .list_values = list_prefetches, .at_launch = true, .role = ROLE_PREFETCH},
    {"fetch", LONG_FETCHES, WORDS(fetch_names), list_fetches, .at_launch = true},
    FIXED_SIZE_PARAMETERS(NULL),
    ORDER_PARAMETER,
    {0},
};
/* clang-format on */
