/* What the families of the expert layer share: the workspace, the kernels around the two
 * products, and the frame of the cost model. Each family launches its own products. */
#pragma once

#include "kernel_src/moe/arguments.h"
#include "src/instance/family.h"
#include "src/operations/moe/moe.h"

/* These are the entry points. That of a product is MOE_ENTRY_UP + its enum moe_half. */
enum { MOE_ENTRY_UP, MOE_ENTRY_DOWN, MOE_ENTRY_PREPARE, MOE_ENTRY_SUM };
extern const char *const moe_entry_points[];

static inline bool moe_is_packed(const struct instance *instance)
{
    return instance->signature.packing == CKTUNE_PACKED_V1;
}

/* The type of the activations as the matrix instructions take them. */
static inline int32_t moe_operand_type(const struct signature *signature)
{
    bool narrow = signature->own[OWN_QUANTIZE] && signature->packing != CKTUNE_PACKED_V1;
    return narrow ? signature->own[OWN_QUANTIZE] : signature->type;
}

/* Hopper's mma.sync turns fp8 into fp16 first. */
static inline bool moe_widens_fp8(const struct instance *instance,
                                  const struct architecture *architecture)
{
    return architecture->hopper && moe_operand_type(&instance->signature) == CKTUNE_FP8;
}

static inline bool moe_is_gated(const struct signature *signature, enum moe_half half)
{
    return half == MOE_UP && signature->own[OWN_GATE] != GATE_NONE;
}

/* Whether every row of every operand is whole vectors of 16 bytes. */
bool moe_is_aligned(const cktune_problem *problem);

/* How an instance cuts up a layer. */
struct moe_tiling {
    int rows;
    int columns[MOE_PRODUCTS]; /* of the output */
    bool sorted;
    bool fused; /* the products quantize and sum by themselves */
};

/* NULL if the layer can be cut up in this way, else the reason. */
const char *moe_rejection(const cktune_problem *problem, const struct moe_tiling *tiling);

struct launch_needs moe_needs(const cktune_problem *problem, const struct moe_tiling *tiling);

typedef cktune_status moe_product_launcher(const struct call *call, enum moe_half half,
                                           struct moe_product_arguments *arguments);

/* Queues the whole layer. */
cktune_status moe_launch(const struct call *call, const struct moe_tiling *tiling,
                         moe_product_launcher *launch_product);

/* Has the last choices of an unsorted first product prefetch up to so many MiB of w2. */
void moe_prefetch_next_weights(const struct call *call, int64_t mib, struct moe_product *up);

/* Adds the macros for one product's shared memory and launch bounds. */
void moe_define_block(enum moe_half half, int shared_bytes, int blocks_per_unit, struct text *text);

/* Ends an instance's source, with the header that has the family's kernels. */
void moe_source(const struct instance *instance, const struct architecture *architecture,
                const char *header, struct text *text);

/* The traits that all the families give alike. */
void moe_traits(const struct instance *instance, cktune_traits *out);

/* ---- The cost model, for routing at random ---- */

#define MOE_UNPACKED_IN_A_CYCLE 48 /* packed weights, on one compute unit */

/* The expected count of all experts' tiles of `rows` that have more than `over` rows in use. */
double moe_row_tiles(const cktune_problem *problem, int rows, int over);

/* The time that a product's own traffic with device memory takes at full bandwidth. */
double moe_memory_us(const struct query *query, enum moe_half half);

/* The time of all but the two products. */
double moe_passes_us(const struct query *query, bool sorted);
