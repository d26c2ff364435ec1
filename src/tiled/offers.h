/* The values that the tiled families offer alike. */
#pragma once

#include "src/tiled/tiled.h"

/* The product of an instance whose later parameters are not chosen yet, with this tile. */
struct product product_so_far(const struct instance *so_far, const struct task *task, int32_t tile);

/* The counts of small groups that, merged, have about `channels` between them. */
void offer_merges_to(const struct task *task, int64_t channels, struct offers *out);

/* The operands that the layout and the rearrangements need repacked. */
int32_t rearranged_operands(const struct instance *so_far);

offer_function offer_folds, offer_specializations, offer_groupings, offer_vectors_d, offer_orders;
offer_function offer_fixed_ns;

/* The operands whose lines do not start at multiples of 16 bytes, or else do not end at them. */
int32_t unaligned_operands(const struct instance *so_far, const struct task *task, bool ends_count);

/* Keeps the `count` most promising of the tiles, in their order. */
void keep_promising(const struct instance *so_far, const struct task *task, double flops_per_cycle,
                    int count, struct offers *tiles);

/* 1, and the splits that fill half, all and twice the room for blocks. */
void offer_splits_for(const struct product *product, int64_t room, struct offers *out);

/* clang-format off */
#define CONV_PARAMETER \
    {"conv", FIELD(specialization), WORDS(specialization_names), .offer = offer_specializations, .macro = "CONV"}
#define FOLD_PARAMETER \
    {"fold", FIELD(fold), COUNT(0, 1), .offer = offer_folds}
#define GROUPS_PARAMETER \
    {"groups", FIELD(grouping), WORDS(grouping_names), .offer = offer_groupings, .macro = "GROUPS"}
#define TENSOR_LIMIT_PARAMETER \
    {"max_tensor_bytes", FIELD(max_tensor_bytes), FORM_BYTES, .at_launch = true}
#define VECTOR_D_PARAMETER \
    {"vector_d", FIELD(vector_d), COUNT(1, 8), .offer = offer_vectors_d, .macro = "VECTOR_D", .usual = 1}
#define FIXED_SIZE_PARAMETERS(offer_ks) \
    {"fixed_k", FIELD(fixed_k), COUNT(0, INT32_MAX), .offer = (offer_ks), .macro = "FIXED_K"}, \
    {"fixed_n", FIELD(fixed_n), COUNT(0, INT32_MAX), .offer = offer_fixed_ns, .macro = "FIXED_N"}
#define ORDER_PARAMETER \
    {"order", FIELD(order), COUNT(1, 1024), .offer = offer_orders, .usual = 8, .at_launch = true}
/* clang-format on */
