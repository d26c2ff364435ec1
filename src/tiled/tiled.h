/* The code that the tiled families share. It describes every problem as a set of GEMMs, assigns
 * their tiles to blocks, lays out the workspace and queues the passes around the main kernel. Sizes
 * and strides count elements as they are stored, so two fp4 values are one. */
#pragma once

#include "kernel_src/convolution/arguments.h"
#include "kernel_src/depthwise/arguments.h"
#include "kernel_src/hopper/arguments.h"
#include "src/instance/family.h"
#include "src/operations/convolution/convolution.h"
#include "src/operations/gemm/gemm.h"

#define VECTOR_BYTES 16

/* HIP's limit, which is kept on every chip. */
#define MOST_LAUNCH_THREADS INT64_C(0xffffffff)
#define TOO_MANY_THREADS "one launch would have 2^32 threads or more"

#define GEMM_OPERATIONS                                                \
    (OPERATION_BIT(CKTUNE_GEMM) | OPERATION_BIT(CKTUNE_BATCHED_GEMM) | \
     OPERATION_BIT(CKTUNE_GROUPED_GEMM))
#define CONV_OPERATIONS                                                     \
    (OPERATION_BIT(CKTUNE_CONV_FWD) | OPERATION_BIT(CKTUNE_CONV_BWD_DATA) | \
     OPERATION_BIT(CKTUNE_CONV_BWD_WEIGHT))

enum padding { PAD_M = 1, PAD_N = 2, PAD_K = 4 };
enum fold { FOLD_NONE, FOLD_ROWS, FOLD_PHASES };
enum repack { REPACK_A = 1, REPACK_B = 2 };

/* The indices of an instance's values. One that a family has no parameter for stays 0. A family
 * numbers its own from TILED_PARAMETERS on. */
/* clang-format off */
enum {
    TILE, /* a shape: see make_shape() */
    PIPELINE, STAGES, PREFETCH, SCHEDULER, PADDING, SPECIALIZATION,
    SPLIT_K, PERSISTENT, REDUCTION, ORDER,
    VECTOR_D, REPACK, GROUPING,
    FIXED_N, FIXED_K,         /* the only sizes that it takes, or 0 */
    MASKS, STRIP, STRIP_ROWS, /* see kernel_src/portable/fixed_offset_views.h */
    MERGE, FOLD, REUSE,       /* see kernel_src/convolution/implicit_gemm.h */
    PAD_PLANES,               /* see kernel_src/convolution/planes.h */
    MAX_TENSOR_BYTES,         /* 0 stands for 2 GiB */
    DIES,                     /* that blocks are renumbered for; 0 stands for the largest chip's */
    TILED_PARAMETERS
};
/* clang-format on */

#define tile_m(instance) shape_m((instance)->value[TILE])
#define tile_n(instance) shape_n((instance)->value[TILE])
#define tile_k(instance) shape_k((instance)->value[TILE])
#define input_bytes(instance) stored_bytes((instance)->signature.type)
#define output_bytes(instance) stored_bytes((instance)->signature.out_type)
#define is_bwd_weight(instance) ((instance)->signature.operation == CKTUNE_CONV_BWD_WEIGHT)

/* How instance strings spell those values. */
extern const char *const pipeline_names[], *const scheduler_names[], *const padding_names[];
extern const char *const specialization_names[], *const reduction_names[];
extern const char *const repack_names[], *const grouping_names[], *const fold_names[];

/* The main kernel, and the passes that a code object may hold beside it. */
enum { ENTRY_PRODUCT, ENTRY_REDUCE, ENTRY_REPACK, ENTRY_CLEAR, ENTRY_TABLE, ENTRY_PACK };
extern const char *const tiled_entry_points[];

/* An instance's block shape and occupancy, as its family works them out. */
struct tiling {
    int32_t m, n, k;              /* a block's tile */
    int32_t cluster_m, cluster_n; /* blocks that share operands */
    int32_t tap_alignment;        /* the default convolution pads a tap's channels to this */
    bool repack_along_k;          /* a repacked matrix is also transposed, to run along k */
    int32_t always_padded; /* the axes whose bounds the kernel checks whatever `padding` says */
    bool tensor_maps;      /* each group of a grouped GEMM needs two TMA descriptors */
    int32_t threads, shared_bytes;
    int32_t resident;     /* blocks on one compute unit */
    int32_t min_resident; /* for __launch_bounds__: the blocks that must fit */
};

#define MOST_ALIGNMENT 16

/* How the main kernel finds an operand, after any repacking. */
struct operand_layout {
    int64_t ld, stride, image; /* to the next line, GEMM and image */
    int32_t
        start_alignment;   /* the power of two, up to MOST_ALIGNMENT, that divides a line's start */
    int32_t alignment;     /* and its end too */
    double bytes;          /* that are distinct */
    struct repack_job job; /* with no pointers; of no blocks unless it is repacked */
};

struct product {
    int64_t m, n, k; /* the largest of any GEMM */
    int64_t tiles;   /* of all GEMMs */
    double steps;    /* of all tiles */
    double gemm_count;
    int64_t pieces, k_pieces; /* split-N; the second if the pieces sum to one result */
    int32_t ragged;           /* the padding that the tiling needs */
    bool uniform;             /* every tile has work, and as many steps as the next */
    bool any_empty_k;
    bool wide; /* an offset within one step may not fit 31 bits */
    struct operand_layout a, b, d;

    /* Of a convolution; see conv_arguments. */
    int64_t channels, tap_span, tap_pitch, taps, phases, image_pixels;
    double step_taps; /* that one step multiplies, on average */
    double b_loads;   /* for each step, as a share of B's tile */
};

#define EMPTY_PRODUCT ((struct product){.pieces = 1, .k_pieces = 1, .step_taps = 1, .b_loads = 1})

/* Whether the lines of A and B run along k and those of D along n, as the main kernel sees them. */
struct majors {
    bool a, b, d;
};

/* Whether a row of the filter is taken as one tap. Backward-data folds only phases. */
static inline bool folds_rows(const struct instance *instance)
{
    return instance->value[FOLD] && instance->signature.operation != CKTUNE_CONV_BWD_DATA;
}

/* Those of A and B, as bits of enum repack, that are nchw images and are read in place: see
 * kernel_src/convolution/planes.h. */
static inline int32_t operands_in_planes(const struct instance *instance)
{
    int32_t images = is_bwd_weight(instance) ? REPACK_A | REPACK_B : REPACK_A;
    return instance->signature.layout == LAYOUT_NCHW ? images & ~instance->value[REPACK] : 0;
}

static inline struct majors tiled_majors(const struct instance *instance, bool repack_along_k)
{
    const struct signature *signature = &instance->signature;
    if (is_convolution(signature->operation)) {
        bool weight = signature->operation == CKTUNE_CONV_BWD_WEIGHT;
        int32_t in_planes = operands_in_planes(instance);
        return (struct majors){in_planes & REPACK_A ? weight : !weight,
                               signature->operation == CKTUNE_CONV_FWD || in_planes & REPACK_B ||
                                   (!weight && instance->value[REPACK] & REPACK_B),
                               weight || signature->layout == LAYOUT_NHWC ||
                                   (instance->value[FOLD] && !folds_rows(instance))};
    }
    int32_t turned = repack_along_k ? instance->value[REPACK] : 0;
    return (struct majors){signature_layout(signature, 0) == CKTUNE_ROW_MAJOR || turned & REPACK_A,
                           signature_layout(signature, 1) == CKTUNE_COLUMN_MAJOR ||
                               turned & REPACK_B,
                           signature_layout(signature, 2) == CKTUNE_ROW_MAJOR};
}

bool tiled_spreads_non_finite(const struct instance *instance, const cktune_problem *problem);

/* Whether it is a convolution that gathers nhwc pixels tap by tap, as masks, strips and reuse need.
 */
static inline bool gathers_taps(const struct instance *instance)
{
    return instance->signature.rank && instance->value[SPECIALIZATION] == CONV_DEFAULT &&
           !folds_rows(instance) && !operands_in_planes(instance);
}

void product_make(const struct instance *instance, const struct query *query,
                  const struct tiling *tiling, struct product *out);

/* The parts of product_make(). */
void matrix_product(const struct instance *instance, const cktune_problem *problem,
                    const struct tiling *tiling, struct product *out);
void convolution_product(const struct instance *instance, const struct query *query,
                         const struct tiling *tiling, struct product *out);

int64_t tensor_limit_bytes(const struct instance *instance);

/* Split-N: the fewest pieces of a batch that each keep to the limit, or else hold one image. */
int64_t batch_pieces(const struct instance *instance, int64_t images, int64_t image_bytes);

/* Both are NULL if the specialization and the rearrangements compute this convolution. The first
 * looks only at the filter, the stride and the groups, so call it before the product is made. */
const char *window_rejection(const struct instance *instance, const cktune_problem *problem);
const char *convolution_rejection(const struct instance *instance, const cktune_problem *problem,
                                  const struct tiling *tiling, const struct product *product);

/* Completes a job whose source is set, and returns its pitch. */
int64_t repack_shape(struct repack_job *job, int element_bytes);

static inline struct divisor make_divisor(int64_t value)
{
    unsigned shift = value > 1 ? 64 - (unsigned)__builtin_clzll((uint64_t)value - 1) : 0;
    uint64_t excess = (UINT64_C(1) << shift) - (uint64_t)value;
    uint64_t multiplier = value > 0 ? (excess << 32) / (uint64_t)value + 1 : 0;
    return (struct divisor){(int)value, (unsigned)multiplier, shift};
}

struct span {
    int64_t offset, bytes;
};

struct plan {
    struct tiling tiling;
    struct product product;
    struct schedule schedule; /* with no pointers, and only the values of its divisors */
    int64_t items;            /* tiles times their parts */
    int32_t cluster_blocks;

    /* The workspace. */
    struct span copy_a, copy_b, table, maps, counters, partial_sums;
    int64_t workspace_bytes;
};

/* Takes any instance that can be compiled. The plan is good only if the result, a rejection, is
 * NULL. */
const char *plan_make(const struct instance *instance, const struct query *query,
                      const struct tiling *tiling, struct plan *out);

/* The compute units that clusters of this size can fill. */
int64_t usable_units(const struct target *target, int64_t cluster_blocks);

/* Whether the reduction takes a split_k above 1. Stream-K cuts k by its own rule. */
static inline bool takes_split_k(int32_t reduction)
{
    return reduction != REDUCTION_NONE && reduction != REDUCTION_STREAM;
}

/* Whether a second kernel finishes the sums. */
static inline bool has_reduce_pass(int32_t reduction)
{
    return reduction == REDUCTION_PASS || reduction == REDUCTION_ATOMIC;
}

/* That each thread of a block can have. */
int register_limit(const struct architecture *architecture, int threads);

/* The blocks that fit on one compute unit. */
int32_t resident_blocks(const struct architecture *architecture, int threads, int64_t shared_bytes,
                        int registers);

/* NULL if the shared parameters agree with each other, else the reason. */
const char *tiled_config_error(const struct instance *instance);

/* Fills the traits that follow from the shared parameters, the tiling and the matrix instruction.
 */
void tiled_traits(const struct instance *instance, const struct tiling *tiling,
                  const struct instruction *instruction, cktune_traits *out);

/* What batch invariance needs of every family: a GEMM in which one block sums all of k. */
static inline bool sums_k_whole(const struct instance *instance)
{
    return !is_convolution(instance->signature.operation) &&
           instance->value[REDUCTION] == REDUCTION_NONE;
}

/* The `alignment_bytes` of a family that always moves whole vectors. */
int vector_alignment_bytes(const struct instance *instance);

/* Adds the shared macros, and includes the architecture, the operation and `kernel`. */
void tiled_source(const struct instance *instance, const struct architecture *architecture,
                  const struct tiling *tiling, const char *kernel, struct text *text);

struct tiled_family {
    /* As plan_make(), with the family's own tiling and rejections. */
    const char *(*plan)(const struct instance *, const struct query *, struct plan *);

    /* These get a good plan that has work. */
    double (*time_us)(const struct instance *, const struct query *, const struct plan *);
    cktune_status (*launch)(const struct call *, const struct plan *);

    /* The tap_alignment to assume for backward-weight before a tiling is known; 0 for the tile's n.
     */
    int32_t weight_tap_alignment;
    bool packed_weights; /* it takes those, and no other B */
};

const char *tiled_rejection(const struct instance *instance, const struct query *query);
double tiled_time_us(const struct instance *instance, const struct query *query);
struct launch_needs tiled_needs(const struct instance *instance, const struct query *query);
cktune_status tiled_launch_call(const struct call *call);
struct kernel_summary tiled_summarize(const struct instance *instance);
bool tiled_rough_costs(const struct instance *instance, const struct query *query,
                       const struct kernel_shape *shapes, size_t count, float *costs,
                       float *splits);

/* The last fields of its `struct family`, from those of a `struct tiled_family`. */
#define TILED_FAMILY(...)                                                                        \
    .entry_points = tiled_entry_points, .load = code_object_load, .unload = code_object_unload,  \
    .rejection = tiled_rejection, .time_us = tiled_time_us, .needs = tiled_needs,                \
    .summarize = tiled_summarize, .rough_costs = tiled_rough_costs, .launch = tiled_launch_call, \
    .spreads_non_finite = tiled_spreads_non_finite, .tiled = &(const struct tiled_family)        \
    {                                                                                            \
        __VA_ARGS__                                                                              \
    }

/* ---- Launch ---- */

union tiled_arguments {
    struct product_arguments product;
    struct grouped_arguments grouped;
    struct conv_arguments convolution;
    struct {
        struct conv_arguments convolution;
        struct phase_map map;
    } phased;
};

/* The pointers alone. */
struct matrices matrices_at(const struct call *call, const cktune_pointers *pointers);

/* Returns how many bytes of it the kernel takes. */
size_t tiled_arguments(const struct call *call, const struct plan *plan,
                       union tiled_arguments *out);

/* Walks the listed groups that have tiles. Start zeroed. */
struct group_walk {
    int64_t next;
    int tiles;
    struct matrices group;
};

bool next_group(const struct call *call, const struct plan *plan, struct group_walk *walk);

/* Copies bytes into the workspace, by launches. Set `call` and `offset`, and flush at the end. */
struct table_writer {
    const struct call *call;
    int64_t offset;
    struct table_arguments pending;
};

cktune_status table_write(struct table_writer *writer, const void *from, size_t bytes);
cktune_status table_flush(struct table_writer *writer);

/* Queues the main kernel with `main_arguments`, and the passes before and after it. */
cktune_status tiled_launch(const struct call *call, const struct plan *plan,
                           const union tiled_arguments *arguments, size_t argument_bytes,
                           const void *main_arguments, size_t main_bytes);

/* The whole launch, for a main kernel that takes the shared arguments alone. */
cktune_status tiled_launch_plain(const struct call *call, const struct plan *plan);
