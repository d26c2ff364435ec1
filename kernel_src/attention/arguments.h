/* What the host passes to the attention kernels.
 *
 * The query heads that share a key head are packed into the rows of one matrix, so that they share
 * its loads too: with a `pack` of 4, row 9 is head 1 of query 2. A unit is one such matrix of one
 * sequence. An item of work is a tile of a unit's rows, and one part of the keys that they see. */
#pragma once

#ifdef __cplusplus
#include "product/arguments.h"
#else
#include "kernel_src/product/arguments.h"
#endif

/* The strides are in bytes. In a paged cache, `batch` goes from one page to the next. */
struct attention_tensor {
    char *base;
    long long batch, head, token;
};

/* A pointer is null where the launch has no such tensor. */
struct attention_arguments {
    struct attention_tensor q, k, v, out, lse;
    const float *sinks, *key_scale, *value_scale;
    const int *query_starts, *key_starts, *key_lengths, *block_table;
    long long table_stride;

    /* With split keys: each part's sums for a row of the output, and its softmax_part. */
    char *part_sums, *part_states;
    char *slot_ranges; /* if the parts are shared out by the lengths: each sequence's slot_range */

    float scale, softcap;
    int batch, queries, keys;
    int earlier, later;  /* the keys that a query sees on either side of its own position */
    int prefetched_keys; /* that a block prefetches while the previous kernel still runs */
    int runs_alone;      /* the next kernel may not start before this one ends */
    int top_left;        /* query 0 is at key 0; else the last query is at the last key */
    struct divisor heads, group, pack, packs, splits;

    /* Units are taken a section at a time, so that their keys stay in L2. */
    struct divisor section_units, section_items;
    int sections, row_tiles, items, blocks;
};

enum { UNBOUNDED_KEYS = 1 << 30 };

/* In shared memory a row of Q, K or V is cut into boxes of this many values. */
enum { BOX_COLUMNS = 64 };

/* A wave's output passes through shared memory, a box at a time, in lines of this length. */
enum { OUTPUT_LINE_BYTES = 2 * BOX_COLUMNS + 16 };

/* A wave of the merge takes this many columns of one row. */
enum { MERGE_THREADS = 128, MERGE_COLUMNS = 32 };

/* The bytes of K or V that a lane of the portable kernel reads ahead of their use. */
enum { BYTES_AHEAD = 64 };

enum attention_loads { KEYS_STAGED, KEYS_DIRECT, KEYS_PLAIN };
enum query_home { QUERIES_IN_SHARED, QUERIES_IN_REGISTERS };

/* The hopper_attention family has tensor maps too, and passes items on through shared memory. */
enum { MAP_Q, MAP_K, MAP_V, ATTENTION_MAPS };
enum { ITEM_SLOTS = 4, ITEM_BYTES = 48, ATTENTION_BARRIER_BYTES = 512 };

struct tma_attention_arguments {
    __attribute__((aligned(64))) char maps[ATTENTION_MAPS][128];
    struct attention_arguments rest;
};
