/* What the host passes to the kernels: the one file that both include. Sizes and strides count
 * elements as they are stored, so two fp4 values are one. */
#pragma once

/* For 0 <= n < 2^31, n / value is (n * multiplier / 2^32 + n) >> shift. */
struct divisor {
    int value;
    unsigned multiplier, shift;
};

/* Where one product lies. Each `ld` is the distance from one line of a matrix to the next. */
struct matrices {
    const char *a, *b, *c;
    char *d;
    const char *bias, *scale_a, *scale_b;
    long long lda, ldb, ldd;
    int m, n, k;
    int first_tile; /* in a table of groups */
};

/* Distances between an operand's scales, in scales. */
struct scale_strides {
    int outer, k;
    long long member;
};

/* How the tiles are shared out. A member is one product of a batch or of a group of products. */
struct schedule {
    int tiles;            /* of all members */
    int tiles_m, tiles_n; /* of one member */
    struct divisor member_tiles;

    /* A band is `order` rows of tiles that are walked together. The last may have fewer. */
    struct divisor order, band_tiles, last_order;

    struct divisor workers; /* blocks, or clusters of them, in the grid */
    struct divisor split_k;
    struct divisor parts; /* that sum to one tile: split_k for each piece that k is cut into */

    /* Stream-K: the steps of the tiles from `whole_tiles` on are dealt out `share` to a worker. */
    struct divisor whole_tiles;
    int steps, share;
    int prefetch; /* steps that are hinted to L2 before the inputs are ready */

    char *partial_sums;
    int *counters;
};

struct product_arguments {
    struct matrices first;                  /* member 0 */
    long long stride_a, stride_b, stride_d; /* from one member to the next */
    struct scale_strides scales_a, scales_b;
    float alpha, beta;
    struct schedule schedule;
};

/* As many as keep a kernel's arguments within 4 KiB. */
#define LISTED_GROUPS 32

struct grouped_arguments {
    struct product_arguments product;
    int count;
    const int *ends;              /* of each group's rows; or */
    const struct matrices *table; /* of the groups that are not empty, in the workspace; or */
    const char *maps;             /* (with the tensor maps of A and B for each) */
    struct matrices listed[LISTED_GROUPS]; /* the same here */
};

/* The hopper family's arguments begin with tensor maps: these, or those of A and B for each listed
 * group. Hopper takes 32 KiB of arguments. An edge's map has a box of the last rows alone. */
enum { MAP_A, MAP_B, MAP_A_EDGE, MAP_B_EDGE, MAP_D, MAP_D_EDGE, PLAIN_MAPS };
#define LISTED_MAPS (2 * LISTED_GROUPS)

/* The farthest that a tap can lie from the first whose load it reuses. */
#define HALO_PIXELS 8

/* One spatial axis. The product walks `pixels` and taps, and gathers from a tensor of `source`. */
struct conv_axis {
    struct divisor pixels;
    struct divisor taps[2]; /* backward-data: a phase has one of two counts of taps */
    int source;
    int pixel_step, tap_step; /* in the source */
    int filter, dilation, pad;
    struct divisor stride;
    int written; /* pixels that D has, which may be fewer than are walked */

    /* Backward-data: a phase's taps are `tap_period` apart, and `inverse` is that of
     * dilation / common modulo the period, where `common` divides both stride and dilation. */
    struct divisor tap_period, common;
    int inverse;
    int lowest; /* source coordinate of any first tap: the corner of TMA's bounding box */
};

/* The same for all three directions. */
struct conv_arguments {
    struct product_arguments product;
    struct conv_axis axis[3];  /* the innermost first */
    struct divisor tap_span;   /* indices that the product gives each tap: `channels` or more */
    int channels;              /* gathered for each tap */
    int tap_pitch;             /* elements from one tap to the next, in the filter that is read */
    int group_in, filter_taps; /* input channels of a group, and taps, as the filter has them */
    struct divisor group_out;  /* output channels of one of the merged groups */
    struct divisor folded;     /* channels that each of the folded pixels takes */
    int inner_taps;            /* of the filter, along the innermost axis */
    struct divisor groups, phases;
    int images;
    int piece_images, longer_pieces;     /* split-N: the first pieces have one image more */
    int image_pixels;                    /* that the product walks */
    long long image_a, image_b, image_d; /* elements from one image to the next */
};

/* Copies `count` matrices so that their lines are dense and aligned, and pads them with zeros. */
struct repack_job {
    const char *from;
    char *to;
    long long from_matrix, from_line, from_element; /* strides; a line's or an element's is 1 */
    long long pitch;                                /* of the lines written */
    long long lines, blocks;
    int length, count;

    /* If `pixel` is not 0, a line is instead `pixels` runs of `length` elements, `pixel` apart and
     * from `first_pixel` on. Each `band` of matrices has them one `length` further along, and
     * after `bands` of those they start again: that merges filters into a block diagonal. */
    struct divisor pixel, line_vectors, matrix_lines, band, bands;
    long long from_pixel, from_band;
    int pixels, first_pixel;
};

struct repack_arguments {
    struct repack_job jobs[2];
    long long first_block; /* of this launch, as one may not hold them all */
};

struct clear_arguments {
    char *to;
    long long vectors; /* of 16 bytes */
};

#define TABLE_WORDS 1000

struct table_arguments {
    char *to;
    int words;
    unsigned word[TABLE_WORDS];
};

/* Threads in a block of each pass, and what they cover. */
#define PASS_THREADS 256
#define REPACK_VECTORS 4 /* of 16 bytes, for each thread */
#define REPACK_SQUARE 64 /* elements along each side, in a transposition */
#define REDUCE_THREADS 128

/* One axis of the depthwise family. It reads a tensor of `source` pixels, patch by patch, and each
 * patch gives (or, in backward-weight, meets) a tile of a tensor of `result` pixels. */
struct depthwise_axis {
    int source, result;
    int first_source, first_result; /* where the first patch and its tile start */
};

struct depthwise_arguments {
    struct product_arguments product; /* m counts images, and n channels */
    struct depthwise_axis down, across;
    struct divisor vectors;      /* of channels, that neighbouring threads take */
    struct divisor tiles_across; /* in an image */
    struct divisor image_blocks; /* turns that a block needs for an image */
    int tiles;                   /* in an image */
};

#define DEPTHWISE_THREADS 128
