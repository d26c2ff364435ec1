/* The arguments of the expert layer's kernels. This file is plain C, and the host includes it.
 *
 * Choice j of token t has the number t * top_k + j. The intermediate and the weighted terms have a
 * row for each choice, so sorting moves only these numbers, and never a row. */
#pragma once

#define MOE_PASS_THREADS 512 /* of the kernel that sorts and quantizes */
#define MOE_LANE_VECTORS 4   /* that a lane of it has in flight */
#define MOE_SUM_THREADS 128
#define MOE_SORT_SHARED_BYTES 128
#define MOE_MOST_UNSORTED 256 /* choices that a block can search by itself */
#define MOE_GROUP_TILES 16    /* row tiles of one expert that share their weights in L2 */
#define MOE_VECTOR 8          /* 16-bit values that a thread loads or stores at once */

/* The sort describes each tile of rows in a slot. A group is up to MOE_GROUP_TILES tiles of one
 * expert, in slots that follow one another. */
struct moe_slot {
    int expert;
    int first; /* the group's first place in the sorted order */
    int rows;  /* of the group; 0 in an unused slot, and -1 once no used slot follows */
    int index; /* of this slot in its group */
};

struct moe_routing {
    const char *ids, *weights, *map;
    char *order, *slots;
    int *counters; /* one for each product, which the sort zeroes */
    int choices, top_k, experts;
    int id_limit;   /* the length of the map, or else the count of experts */
    int slot_count; /* with no sort, that of the choices */
    int sorted;
};

/* One of the two products. Pitches are in bytes. */
struct moe_product {
    const char *input, *input_scales;
    const char *weights, *scales, *bias;
    char *output;
    long long expert_bytes; /* of one expert's weights */
    int columns, depth;     /* a gated product has two rows of weights for each column */
    int input_pitch, output_pitch;
    int column_tiles;
    /* Row tiles from this one on end by prefetching their expert's next weights into L2. */
    int first_prefetching;
    const char *next_weights;
    long long next_expert_bytes;
};

struct moe_product_arguments {
    struct moe_routing routing;
    struct moe_product product;
};

/* A segment is the values that share a scale, and a team is the lanes that take one segment. */
struct moe_quantization {
    const char *from;
    char *to, *scales;
    int rows, length;
    int from_pitch, to_pitch;
    int row_segments, team_lanes;
};

/* The first `sort_blocks` blocks sort, and the others quantize. */
struct moe_prepare_arguments {
    struct moe_routing routing;
    struct moe_quantization quantization;
    int sort_blocks, unused;
};

struct moe_sum_arguments {
    struct moe_routing routing;
    const char *terms;
    char *output;
    int columns, terms_pitch;
    int row_blocks; /* that share a token */
    float alpha;
};

struct few_rows_moe_arguments {
    struct moe_routing routing;
    struct moe_product product;
    float alpha;
    int unused;
};

struct hopper_moe_arguments {
    char weight_map[128] __attribute__((aligned(64)));
    struct moe_routing routing;
    struct moe_product product;
    int span; /* column tiles that a block claims at once */
    int blocks;
    int keeps_rows; /* in shared memory, for all the tiles of a claim */
};
