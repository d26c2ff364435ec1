/* What the host passes to the depthwise family. */
#pragma once

#ifdef __cplusplus
#include "product/arguments.h"
#else
#include "kernel_src/product/arguments.h"
#endif

/* One axis. A thread reads a window of a tensor of `source` pixels, and computes a tile of a
 * tensor of `result` pixels. In backward-weight it reads that tile too. */
struct depthwise_axis {
    int source, result;
    int first_source, first_result; /* where the first window and its tile start */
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

/* For depthwise_rows and depthwise_matrix. A block takes a chunk of the channels, and some of the
 * tiles, which are counted through all images. */
struct tile_walk_arguments {
    struct product_arguments product; /* m counts images, and n channels */
    struct depthwise_axis down, across;
    struct divisor chunks, tiles_across, image_tiles;
    int strip_rows, prefetch_rows; /* with pipeline=strip, whose strips count as the tiles */
};
