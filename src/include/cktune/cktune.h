/* libcktune: looks up the best tuned kernel for a problem, and launches it.
 *
 *     open databases -> bind to a device or a named target -> lookup -> load -> launch
 *
 * Every call is safe from many threads. The library never prints, exits or aborts: a call returns
 * a status, and leaves its message in cktune_message().
 *
 * A struct that begins with `size` may grow at its end in a later version. Set `size` to its
 * sizeof and every field that you do not use to zero, as the inline constructors here do. */
#ifndef CKTUNE_CKTUNE_H
#define CKTUNE_CKTUNE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CKTUNE_VERSION_MAJOR 0
#define CKTUNE_VERSION_MINOR 1
#define CKTUNE_VERSION_PATCH 0

#define CKTUNE_API __attribute__((visibility("default")))

/* ---- Status ---- */

typedef enum cktune_status {
    CKTUNE_OK = 0,
    CKTUNE_ERROR_ARGUMENT = 1,    /* the call, the problem or the buffers are wrong */
    CKTUNE_ERROR_UNSUPPORTED = 2, /* well formed, but no kernel or chip does it */
    CKTUNE_ERROR_NOT_FOUND = 3,   /* no stored kernel serves the problem within the constraints */
    CKTUNE_ERROR_DATABASE = 4,    /* a database is missing, foreign, damaged or too new */
    CKTUNE_ERROR_NO_DEVICE = 5,   /* no GPU runtime, or no such GPU */
    CKTUNE_ERROR_DEVICE = 6,      /* the GPU's runtime reported an error */
    CKTUNE_ERROR_MEMORY = 7,      /* out of host or device memory */
    CKTUNE_ERROR_SYSTEM = 8,      /* a file or a process failed */
    CKTUNE_ERROR_SLOWER = 9       /* the constraint `never_slower` declined the lookup */
} cktune_status;

/* Why the calling thread's last failed call failed. Valid until its next call. */
CKTUNE_API const char *cktune_message(void);

/* The library's version, such as "1.0.0". */
CKTUNE_API const char *cktune_version(void);

/* ---- Problems ----
 *
 *     D = activation(alpha * (scaled A)(scaled B) + beta * C + bias[n])
 *
 * Sums are fp32, or int32 for int8. C has D's type and layout, and bias has D's type. */

typedef enum cktune_operation {
    CKTUNE_GEMM = 0,
    CKTUNE_BATCHED_GEMM = 1,
    CKTUNE_GROUPED_GEMM = 2,
    CKTUNE_CONV_FWD = 3,        /* A is the input, B the filter, D the output */
    CKTUNE_CONV_BWD_DATA = 4,   /* A is the output's gradient, B the filter, D the input's */
    CKTUNE_CONV_BWD_WEIGHT = 5, /* A is the output's gradient, B the input, D the filter's */
    CKTUNE_ATTENTION = 6,       /* see cktune_attention */
    CKTUNE_MOE = 7              /* a whole mixture-of-experts layer: see cktune_moe() */
} cktune_operation;

typedef enum cktune_type {
    CKTUNE_TYPE_NONE = 0,
    CKTUNE_FP32 = 1,
    CKTUNE_FP16 = 2,
    CKTUNE_BF16 = 3,
    CKTUNE_FP8 = 4,      /* OCP e4m3 */
    CKTUNE_BF8 = 5,      /* OCP e5m2 */
    CKTUNE_FP8_FNUZ = 6, /* gfx942's e4m3 */
    CKTUNE_BF8_FNUZ = 7, /* gfx942's e5m2 */
    CKTUNE_INT8 = 8,
    CKTUNE_INT32 = 9,
    CKTUNE_FP4 = 10,  /* e2m1, two to a byte, the low nibble first */
    CKTUNE_E8M0 = 11, /* scales only: byte x means 2^(x - 127) */
    CKTUNE_INT4 = 12  /* packed weights only */
} cktune_type;

typedef enum cktune_layout {
    CKTUNE_ROW_MAJOR = 0,
    CKTUNE_COLUMN_MAJOR = 1,
    CKTUNE_NHWC = 2, /* channels last at any rank; a filter is KYXC */
    CKTUNE_NCHW = 3  /* channels first at any rank; a filter is KCYX */
} cktune_layout;

typedef enum cktune_packing {
    CKTUNE_PLAIN = 0,
    CKTUNE_SHUFFLED = 1, /* a column-major B in aiter's preshuffled order */
    /* A B of 8 or 4 bits under an A of 16, with its scales: see cktune_pack_weight(). */
    CKTUNE_PACKED_V1 = 2
} cktune_packing;

typedef enum cktune_activation {
    CKTUNE_IDENTITY = 0,
    CKTUNE_RELU = 1,
    CKTUNE_GELU = 2, /* the tanh form */
    CKTUNE_SILU = 3,
    /* These two are for an expert layer alone. */
    CKTUNE_RELU2 = 4,
    CKTUNE_SWIGLU = 5 /* gpt-oss's: g sigmoid(1.702 g) (u + 1), with g <= 7 and u within +-7 */
} cktune_activation;

typedef enum cktune_scale_order {
    CKTUNE_SCALES_K_INNER = 0, /* scales[outer block][k block] */
    CKTUNE_SCALES_K_OUTER = 1, /* scales[k block][outer block] */
    CKTUNE_SCALES_SHUFFLED = 2 /* e8m0 scales of 32 values, as aiter's e8m0_shuffle leaves them */
} cktune_scale_order;

/* One scale covers `block_outer` rows of A (or columns of B) by `block_k` values of k, where 0
 * means all of them. The scales of a batch's matrices follow one another with no gap. */
typedef struct cktune_scale {
    int32_t type; /* cktune_type: none, fp32 or e8m0; or A's, for a packed weight's groups */
    int32_t order;
    int32_t block_outer;
    int32_t block_k;
} cktune_scale;

#define CKTUNE_PACKED (-1) /* a leading dimension or a batch stride that leaves no gap */

typedef struct cktune_operand {
    int32_t type;    /* cktune_type */
    int32_t layout;  /* cktune_layout */
    int32_t packing; /* cktune_packing */
    int32_t reserved[3];
    cktune_scale scale;
    int64_t leading_dimension; /* in elements; 0 is packed too */
    int64_t batch_stride;      /* in elements; 0 is one matrix for the whole batch */
} cktune_operand;

/* One product of a grouped GEMM. Any size may be 0. A leading dimension of 0 is packed. */
typedef struct cktune_group {
    int64_t m, n, k;
    int64_t lda, ldb, ldd;
    int64_t reserved[2]; /* 0 */
} cktune_group;

#define CKTUNE_MAX_RANK 3

/* The geometry of a convolution, the same for all three directions. The first `rank` entries of
 * each array count, the outermost axis first. Channels are totals over the groups. */
typedef struct cktune_convolution {
    int64_t rank;
    int64_t groups;
    int64_t in_channels, out_channels;
    int64_t input[CKTUNE_MAX_RANK], filter[CKTUNE_MAX_RANK];
    int64_t stride[CKTUNE_MAX_RANK], dilation[CKTUNE_MAX_RANK];
    int64_t pad[CKTUNE_MAX_RANK], pad_right[CKTUNE_MAX_RANK];
} cktune_convolution;

typedef enum cktune_mask {
    CKTUNE_MASK_NONE = 0,
    CKTUNE_MASK_CAUSAL = 1,         /* the last query is at the last key, as in FlashAttention */
    CKTUNE_MASK_CAUSAL_TOP_LEFT = 2 /* the first query is at the first key, as in PyTorch */
} cktune_mask;

/* In elements; a head's own values are consecutive. All zero means [batch][token][head] with no
 * gaps. In a paged cache, `batch` goes from one page to the next. */
typedef struct cktune_strides {
    int64_t batch, head, token;
} cktune_strides;

/* out = softmax(scale Q K^T) V, for each of cktune_problem.batch sequences and each head. a.type is
 * that of Q and the output, and b.type that of K and V. Where the true lengths are in device
 * memory, `queries` and `keys` bound each sequence's. */
typedef struct cktune_attention {
    int64_t heads, kv_heads; /* query head h reads head h / (heads / kv_heads); 0 is as `heads` */
    int64_t queries, keys;
    int64_t head_size, value_size; /* multiples of 8 up to 256; 0 is as `head_size` */
    int64_t window;                /* the earlier keys that a query sees; 0 is all of them */
    int64_t page;                  /* the tokens in a page of K and V; 0 if they have no pages */
    int32_t mask;                  /* cktune_mask */
    int32_t varlen;         /* 1 if the sequences' tokens follow one another, with no padding */
    int32_t sinks, softcap; /* 1 if a launch gives them */

    /* The rest says where the tensors lie. Every kernel takes any, so it is no part of the key. */
    cktune_strides q, k, v, out; /* multiples of 16 bytes */
    cktune_strides lse;   /* all zero means [batch][head][query], or [head][token] with varlen */
    int64_t table_stride; /* between the block table's rows; 0 is just enough for `keys` */
    int64_t query_tokens,
        key_tokens; /* with varlen, that Q and an unpaged K hold; 0 is the bound */
} cktune_attention;

/* Where an expert's first weights have their gate rows and their up rows. */
typedef enum cktune_gate {
    CKTUNE_GATE_HALVES = 0,      /* all gate rows, and then all up rows */
    CKTUNE_GATE_INTERLEAVED = 1, /* gate rows are even, and up rows odd */
    CKTUNE_GATE_NONE = 2
} cktune_gate;

/* What an expert layer has beside a product's members. */
typedef struct cktune_expert_layer {
    int64_t experts; /* whose weights are on this GPU: up to 1024 */
    int64_t top_k;
    int64_t global_experts;  /* the length of the map from ids to those experts; 0 for no map */
    int32_t gate;            /* cktune_gate */
    int32_t quantize;        /* the cktune_type that x and the intermediate are quantized to */
    int32_t weight_on_input; /* 1 applies the routing weight before the activation */
    int32_t reserved;
} cktune_expert_layer;

typedef struct cktune_problem {
    size_t size;
    int32_t operation;  /* cktune_operation */
    int32_t bias;       /* 1 adds bias[n]; in a convolution, n is the output channel */
    int32_t activation; /* cktune_activation */

    /* With offsets in device memory: each group starts at a multiple of this many rows. */
    int32_t row_alignment;

    cktune_operand a, b, d;
    int64_t m, n, k; /* D[m,n] = A[m,k] B[k,n] */
    int64_t batch;   /* matrices of a batched GEMM, or images of a convolution; 0 means 1 */

    /* A grouped GEMM has `group_count` products, in one of two forms. With `groups`, each has its
     * own sizes and pointers. With `groups` NULL, the groups share n and k, their rows follow one
     * another in one A and one D of at most m rows, their matrices B lie b.batch_stride apart, and
     * cktune_buffers.group_ends says at launch where each group ends. B's scales and the biases
     * follow one another, group by group, and A's scales are those of one matrix. */
    int64_t group_count;
    const cktune_group *groups;

    cktune_convolution convolution;

    int64_t zero_points; /* 1 if each scale of a packed integer weight has a zero point */

    cktune_attention attention;
    cktune_expert_layer moe;
} cktune_problem;

/* A packed GEMM with row-major A and D and column-major B ("rcr"): a linear layer. D has the type
 * of A and B; for int8 it is int32, and for 8- and 4-bit floats bf16. */
static inline cktune_problem cktune_gemm(cktune_type type, int64_t m, int64_t n, int64_t k)
{
    cktune_problem problem;
    memset(&problem, 0, sizeof problem);
    problem.size = sizeof problem;
    problem.a.type = type;
    problem.a.leading_dimension = CKTUNE_PACKED;
    problem.a.batch_stride = CKTUNE_PACKED;
    problem.b = problem.d = problem.a;
    problem.b.layout = CKTUNE_COLUMN_MAJOR;
    if (type >= CKTUNE_FP8 && type <= CKTUNE_FP4)
        problem.d.type = type == CKTUNE_INT8 ? CKTUNE_INT32 : CKTUNE_BF16;
    problem.m = m;
    problem.n = n;
    problem.k = k;
    return problem;
}

/* Attention with no mask and no pages, on tensors with no gaps. */
static inline cktune_problem cktune_attention_problem(cktune_type type, int64_t batch,
                                                      int64_t heads, int64_t queries, int64_t keys,
                                                      int64_t head_size)
{
    cktune_problem problem;
    memset(&problem, 0, sizeof problem);
    problem.size = sizeof problem;
    problem.operation = CKTUNE_ATTENTION;
    problem.a.type = type;
    problem.batch = batch;
    problem.attention.heads = heads;
    problem.attention.queries = queries;
    problem.attention.keys = keys;
    problem.attention.head_size = head_size;
    return problem;
}

/* A mixture-of-experts layer, gated with silu, whose weights have the type of x (fp16 or bf16):
 *
 *     out[t] = alpha * sum over j of weights[t][j] * (w2[e] act(w13[e] x[t] + b13[e]) + b2[e])
 *
 * where e is ids[t][j]. A describes x and the output, and B both weights. All tensors are dense.
 * An id that is out of range, or that the map takes out of range, adds nothing. */
static inline cktune_problem cktune_moe(cktune_type type, int64_t tokens, int64_t hidden,
                                        int64_t intermediate, int64_t experts, int64_t top_k)
{
    cktune_problem problem = cktune_gemm(type, tokens, intermediate, hidden);
    problem.operation = CKTUNE_MOE;
    problem.activation = CKTUNE_SILU;
    problem.moe.experts = experts;
    problem.moe.top_k = top_k;
    return problem;
}

/* Writes the problem's key, as databases hold it: one line of name=value fields, the same for all
 * spellings of one problem. `length` (may be NULL) gets the key's length even if it does not fit.
 */
CKTUNE_API cktune_status cktune_problem_key(const cktune_problem *problem, char *text,
                                            size_t capacity, size_t *length);

/* The inverse. Set problem->size, and release the result with cktune_problem_free(). */
CKTUNE_API cktune_status cktune_problem_from_key(const char *key, cktune_problem *problem);
CKTUNE_API void cktune_problem_free(cktune_problem *problem);

/* ---- Databases ---- */

typedef struct cktune_databases cktune_databases;

enum cktune_open_flags {
    CKTUNE_OPEN_OWN_ONLY = 1,   /* leave out $CKTUNE_DB and the installed prebuilt databases */
    CKTUNE_OPEN_NO_PREBUILT = 2 /* leave out only the prebuilt ones, as CKTUNE_PREBUILT=0 does */
};

/* Opens the layers: `path` (may be NULL), then $CKTUNE_DB, then the installed prebuilt databases.
 * Nothing is written or created. A database holds code: trust it like a shared library. */
CKTUNE_API cktune_status cktune_open(const char *path, uint32_t flags, cktune_databases **out);

/* The same, with the first layer in memory, which must outlive the handle. */
CKTUNE_API cktune_status cktune_open_memory(const void *bytes, size_t count, uint32_t flags,
                                            cktune_databases **out);

/* A layer other than the caller's own is passed over if it is missing, damaged or too new, even if
 * only a lookup finds that out. Gives the message for each in turn, from index 0, and then NULL. It
 * names the file and the cause, and lives as long as the databases. */
CKTUNE_API const char *cktune_skipped_layer(cktune_databases *databases, size_t index);

/* Takes NULL. Unbind first. */
CKTUNE_API void cktune_close(cktune_databases *databases);

/* ---- Targets ---- */

typedef struct cktune_binding cktune_binding;

/* Binds to a GPU, numbered as HIP or CUDA numbers it. */
CKTUNE_API cktune_status cktune_bind_device(cktune_databases *databases, int device,
                                            cktune_binding **out);

/* Binds to a named target, for lookups alone. `compute_units` of 0 means the architecture's
 * largest chip, and `model` may be NULL. */
CKTUNE_API cktune_status cktune_bind_target(cktune_databases *databases, const char *architecture,
                                            int compute_units, const char *model,
                                            cktune_binding **out);

/* The strings live as long as the binding. */
typedef struct cktune_target {
    size_t size;
    const char *architecture; /* such as "gfx950" or "sm_90" */
    const char *model;        /* empty unless it is a real card */
    int32_t compute_units;
    int32_t reserved;
} cktune_target;

/* Set target->size. */
CKTUNE_API cktune_status cktune_binding_target(const cktune_binding *binding,
                                               cktune_target *target);

/* Takes NULL. Writes the counts of its misses to $CKTUNE_MISS_LOG now, for a binding that stays.
 */
CKTUNE_API void cktune_write_misses(cktune_binding *binding);

/* Takes NULL. Writes the counts of its misses to $CKTUNE_MISS_LOG, if that is set. Unloads its
 * kernels, so its launches and graphs must be done with. */
CKTUNE_API void cktune_unbind(cktune_binding *binding);

/* ---- Lookup ---- */

typedef enum cktune_match {
    CKTUNE_MATCH_NONE = 0,
    CKTUNE_MATCH_FALLBACK = 1, /* the kernel that takes any sizes */
    CKTUNE_MATCH_NEAREST = 2,  /* a kernel tuned for another problem or another target */
    CKTUNE_MATCH_EXACT = 3
} cktune_match;

typedef enum cktune_basis { CKTUNE_ESTIMATED = 0, CKTUNE_MEASURED = 1 } cktune_basis;

/* A kernel whose code has changed since it was verified, by `cktune db rebuild` or `db import`, has
 * the lower grade too. */
typedef enum cktune_verified { CKTUNE_EMULATED = 0, CKTUNE_ON_DEVICE = 1 } cktune_verified;

typedef enum cktune_determinism {
    CKTUNE_ANY_ORDER = 0,
    CKTUNE_RUN_TO_RUN = 1, /* the same inputs give the same bits on every launch */
    /* And in a GEMM, a row of D has the same bits for any m, and wherever it lies among the rows,
     * whichever kernel serves it. A choice's traits say this only if its lookup asked for it. */
    CKTUNE_BATCH_INVARIANT = 2
} cktune_determinism;

/* All zero but `size` means no constraint. */
typedef struct cktune_constraints {
    size_t size;
    int32_t limit_workspace; /* 1 makes `workspace_bytes` a limit */
    int32_t alignment_bytes; /* that A, B, C, D and bias are sure to have; 0 means 16 */
    int64_t workspace_bytes;
    int32_t determinism;    /* cktune_determinism */
    int32_t least_match;    /* cktune_match */
    int32_t least_verified; /* cktune_verified */
    int32_t reserved;
    /* With 1, a lookup gives CKTUNE_ERROR_SLOWER in place of a kernel that was measured to be
     * slower than the problem's baseline, which is what would run without cktune. So it does for an
     * unseen problem whose tuned neighbours are slower than theirs. */
    int32_t never_slower;
    /* With 1, only kernels in which an infinity or a NaN reaches no output but those that depend on
     * it. Some convolution kernels multiply neighbouring inputs by zero, which spreads it. */
    int32_t exact_non_finite;
} cktune_constraints;

/* What a lookup chose. A plain value: copy it freely, and use it while its binding lives. */
typedef struct cktune_choice {
    size_t size;
    int32_t match;           /* cktune_match */
    int32_t basis;           /* cktune_basis of `time_us` */
    int32_t verified;        /* cktune_verified */
    int32_t alignment_bytes; /* that A, B, C, D and bias need */
    int64_t workspace_bytes;
    double time_us;
    uint64_t opaque[8];
} cktune_choice;

/* Chooses the exact winner, else the best stored kernel, else the general one. `constraints` may
 * be NULL; set choice->size. A repeated lookup does no I/O, takes no lock and allocates nothing. */
CKTUNE_API cktune_status cktune_lookup(cktune_binding *binding, const cktune_problem *problem,
                                       const cktune_constraints *constraints,
                                       cktune_choice *choice);

/* How an operand's tiles travel between device memory and shared memory. */
typedef struct cktune_transfer {
    const char *method;
    int32_t vector; /* elements in one access */
    int32_t reserved;
} cktune_transfer;

/* What an instance is made of. The strings are static. */
typedef struct cktune_traits {
    size_t size;
    const char *family;
    int32_t operation;  /* cktune_operation */
    int32_t rank;       /* of a convolution */
    int32_t types[3];   /* cktune_type of A, B and D */
    int32_t layouts[3]; /* cktune_layout of A, B and D */
    int32_t bias, activation;
    const char *scale, *packing;
    int32_t tile[3];        /* rows, columns and depth of the block's share of the product */
    int32_t waves[2];       /* that multiply, along m and n */
    int32_t threads;        /* in a block */
    int32_t instruction[3]; /* m, n and k of the matrix instruction */
    int32_t stages;         /* tiles in flight */
    const char *instruction_name;
    cktune_transfer transfers[3]; /* of A, B and D */
    const char *pipeline, *scheduler, *padding, *specialization;
    const char *reduction; /* how the sums of a split k are joined */
    int32_t split_k, persistent;
    int32_t determinism; /* cktune_determinism */
    int32_t shared_bytes;
} cktune_traits;

/* Set traits->size. */
CKTUNE_API cktune_status cktune_choice_traits(const cktune_choice *choice, cktune_traits *traits);

#define CKTUNE_INSTANCE_BYTES 512 /* holds any instance string */

/* Writes the instance's string, as `cktune describe` takes it. */
CKTUNE_API cktune_status cktune_choice_instance(const cktune_choice *choice, char *text,
                                                size_t capacity);

/* ---- Launch ---- */

/* Device pointers. C may be D, and is not read when beta is 0. */
typedef struct cktune_pointers {
    const void *a, *b, *c;
    void *d;
    const void *bias, *scale_a, *scale_b;
    const void *reserved[5]; /* NULL */
} cktune_pointers;

/* Attention's device pointers, and the values that it takes at launch. */
typedef struct cktune_attention_buffers {
    const void *q, *k, *v;
    void *out;
    float *lse;         /* may be NULL: the natural logarithm of each softmax's denominator */
    const float *sinks; /* a logit for each head, which joins the denominator */
    const float *key_scale,
        *value_scale; /* may be NULL: one positive factor of an fp8 K, and of V */

    /* With varlen: each sequence's first token, and then the end of the last. A paged cache has no
     * `key_starts`. */
    const int32_t *query_starts, *key_starts;
    const int32_t *key_lengths; /* may be NULL: the keys of each sequence that count */
    const int32_t *block_table; /* for each sequence, its pages in order */
    float scale;                /* 0 means 1 / sqrt(head_size) */
    float softcap;              /* c: a score s becomes c tanh(s / c) */
} cktune_attention_buffers;

/* An expert layer's device pointers, but for x and the output, which are pointers.a and pointers.d.
 * Packed weights follow one another expert by expert, and hold their own scales. */
typedef struct cktune_expert_pointers {
    const int32_t *ids;   /* [tokens][top_k] */
    const float *weights; /* likewise */
    const int32_t *map;   /* [global_experts] */
    const void *w13;      /* [experts][2 * intermediate][hidden]; half the rows with no gate */
    const void *w2;       /* [experts][hidden][intermediate] */
    const void *w13_scales, *w2_scales;
    const void *b13, *b2; /* one of x's type for each row of the weights */
} cktune_expert_pointers;

typedef struct cktune_buffers {
    size_t size;
    cktune_pointers pointers;
    float alpha, beta; /* whole numbers for an int32 output */

    /* Aligned to 256 bytes. It may hold anything on entry, and serves one launch at a time. */
    void *workspace;
    int64_t workspace_bytes;

    /* In host memory, one for each of cktune_problem.groups, in place of `pointers`. */
    const cktune_pointers *groups;

    /* In device memory, where cktune_problem.groups is NULL: the row after each group's last. */
    const int32_t *group_ends;

    cktune_attention_buffers attention; /* in place of `pointers`, alpha and beta */
    cktune_expert_pointers moe;
} cktune_buffers;

/* The buffers of D = A B. */
static inline cktune_buffers cktune_product(const void *a, const void *b, void *d)
{
    cktune_buffers buffers;
    memset(&buffers, 0, sizeof buffers);
    buffers.size = sizeof buffers;
    buffers.pointers.a = a;
    buffers.pointers.b = b;
    buffers.pointers.d = d;
    buffers.alpha = 1.0f;
    return buffers;
}

/* Makes sure that the choice's kernel is on its device, so that no launch has to load it. A lookup
 * on a device has done so already, as it passes over kernels that will not load. */
CKTUNE_API cktune_status cktune_load(const cktune_choice *choice);

/* Queues the problem on `stream` (a hipStream_t or a CUstream); it can be captured in a graph.
 * A problem or buffers that the instance cannot take are an error, never a wrong result. */
CKTUNE_API cktune_status cktune_launch(const cktune_choice *choice, const cktune_problem *problem,
                                       const cktune_buffers *buffers, void *stream);

/* ---- Packed weights ----
 *
 * Under an A of fp16 or bf16, B may be int4, int8, fp8, bf8 or fp4. It is packed once, together
 * with its scales and zero points, and the same bytes then serve every m on every chip. In the
 * problem, set b.type, b.scale and zero_points, and set b.packing to CKTUNE_PACKED_V1. At launch
 * the packed bytes are pointers.b, and pointers.scale_b is not used. */

/* How a checkpoint holds a weight of n outputs and depth k, in groups of g. Its words are int32
 * with 8 values of 4 bits or 4 of 8, the first in the lowest bits. */
typedef enum cktune_weight_format {
    /* Values [n][k], signed, 4 bits two to a byte; scales [n][k/g], or [n/128][k/128] for blocks;
     * int8 zero points [n][k/g]. This is also how fp8 and mxfp4 checkpoints are. */
    CKTUNE_WEIGHT_PLAIN = 0,
    CKTUNE_WEIGHT_GPTQ = 1,    /* qweight, scales and qzeros, with each zero point less one */
    CKTUNE_WEIGHT_GPTQ_V2 = 2, /* the same, with the zero points as they are */
    CKTUNE_WEIGHT_AWQ = 3,     /* qweight, scales and qzeros */
    CKTUNE_WEIGHT_COMPRESSED_TENSORS = 4 /* weight_packed, weight_scale and weight_zero_point */
} cktune_weight_format;

/* Dense tensors. The weights of a batch or of groups follow one another in each. */
typedef struct cktune_weight {
    size_t size;
    int32_t format;     /* cktune_weight_format */
    int32_t scale_type; /* of `scales`: fp32, fp16 or bf16, which are converted; or e8m0 for mx */
    const void *values, *scales;
    const void *zero_points; /* NULL unless the problem has them */
} cktune_weight;

/* The size of the problem's B once it is packed. In all these calls m does not matter. */
CKTUNE_API cktune_status cktune_packed_weight_bytes(const cktune_problem *problem, int64_t *bytes);

/* Packs a weight in host memory into `packed`, which has room for `bytes`. */
CKTUNE_API cktune_status cktune_pack_weight(const cktune_problem *problem,
                                            const cktune_weight *weight, void *packed,
                                            int64_t bytes);

/* The same in device memory, queued on `stream`. The choice is that of any problem with a packed
 * weight, as each such kernel comes with one that packs. */
CKTUNE_API cktune_status cktune_pack_weight_on_device(const cktune_choice *choice,
                                                      const cktune_problem *problem,
                                                      const cktune_weight *weight, void *packed,
                                                      int64_t bytes, void *stream);

#define CKTUNE_PACKED_HEADER_BYTES 256

/* A packed weight begins with a header that says what it is. From a copy of that in host memory,
 * this gives the GEMM that the weight was packed for, with an m of 0. Bytes that are no packed
 * weight, or one of another version, are an error. Set problem->size. */
CKTUNE_API cktune_status cktune_packed_weight_problem(const void *header, cktune_problem *problem);

/* An error that names both, unless the weight with this header is what the problem's B must be. A
 * launch cannot tell, as it reads no device memory. */
CKTUNE_API cktune_status cktune_check_packed_weight(const cktune_problem *problem,
                                                    const void *header);

/* ---- Custom kernels: those that `cktune --kernel` has tuned ---- */

/* One of the sizes that the kernel's description names. They may be given in any order. */
typedef struct cktune_size {
    const char *name;
    int64_t value;
} cktune_size;

/* Chooses the winner for these sizes, else that of the nearest sizes whose conditions hold for
 * these; `time_us` is then 0. Set choice->size. Only the first lookup of a name reads the
 * databases, but each takes a lock. */
CKTUNE_API cktune_status cktune_lookup_custom(cktune_binding *binding, const char *name,
                                              const cktune_size *sizes, size_t size_count,
                                              cktune_choice *choice);

/* A buffer in device memory, aligned to 16 bytes, or a scalar in host memory. */
typedef struct cktune_argument {
    const void *data;
    size_t bytes; /* a buffer may have more than the kernel needs */
} cktune_argument;

/* Queues the kernel on `stream`, as cktune_launch() does. The arguments are in the description's
 * order, without those that it computes. Sizes that fail a condition, or a buffer that is too
 * small, are an error. */
CKTUNE_API cktune_status cktune_launch_custom(const cktune_choice *choice, const cktune_size *sizes,
                                              size_t size_count, const cktune_argument *arguments,
                                              size_t argument_count, void *stream);

/* The strings are static. */
typedef struct cktune_argument_traits {
    size_t size;
    const char *name;
    const char *type; /* such as "float" or "bf16"; that of its parts for a vector such as float4 */
    int32_t is_buffer, is_written;
} cktune_argument_traits;

/* Describes an argument of cktune_launch_custom(). CKTUNE_ERROR_NOT_FOUND past the last. Set
 * traits->size. */
CKTUNE_API cktune_status cktune_choice_argument(const cktune_choice *choice, size_t index,
                                                cktune_argument_traits *traits);

#ifdef __cplusplus
}
#endif

#endif
