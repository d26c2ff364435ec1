/* A place where kernels run: a GPU, through the driver, or the tuner's emulator. */
#pragma once

#include "src/target/target.h"

/* Grids and blocks have one axis. */
struct grid {
    int64_t blocks;
    int32_t threads;
    int32_t dynamic_shared_bytes;
    int32_t cluster_blocks; /* 0 or 1 for no clusters */
    bool dependent; /* may start before the kernel ahead of it ends, and waits for it by itself */
    bool has_dependent; /* the next launch is a dependent one of the same call */
};

/* The launch of a user's kernel, along x, y and z. */
struct plain_grid {
    uint32_t blocks[3], threads[3];
    uint32_t shared_bytes; /* dynamic */
};

#define TENSOR_RANK 5

/* A tensor and the box that TMA copies of it, the innermost axis first. What lies outside the
 * tensor is read as zero and is not written. */
struct tensor_view {
    const void *base;
    int32_t element_bytes; /* 1, 2 or 4 */
    int32_t rank;
    int32_t swizzle_bytes; /* 0, 32, 64 or 128 */
    bool long_fetches;     /* a miss in L2 fetches 256 bytes, not 128 */
    int64_t size[TENSOR_RANK];
    int64_t stride_bytes[TENSOR_RANK]; /* [0] is unused: the innermost axis is dense */
    int32_t box[TENSOR_RANK];
    int32_t step[TENSOR_RANK]; /* elements from one that is copied to the next; 0 means 1 */

    /* In im2col mode box[0] counts channels and box[1] pixels, and the pixels walk the spatial
     * axes between these corners, as cuTensorMapEncodeIm2col defines them. */
    bool im2col;
    int32_t lower[TENSOR_RANK - 2], upper[TENSOR_RANK - 2];
};

#define TENSOR_MAP_BYTES 128

struct device;

/* Each call works from any thread, whichever device is current there, and leaves that current. */
struct device_calls {
    cktune_status (*load)(struct device *, const void *code, size_t bytes, void **module);
    void (*unload)(struct device *, void *module);

    /* Finds a kernel, and allows it all the shared memory and the largest cluster that it can
     * have. CKTUNE_ERROR_NOT_FOUND if the module has none of that name. */
    cktune_status (*function)(struct device *, void *module, const char *name, void **function);

    /* A kernel takes one struct by value. */
    cktune_status (*launch)(struct device *, void *function, const struct grid *grid,
                            const void *arguments, size_t argument_bytes, void *stream);

    /* For a user's kernel: `arguments` points to the value of each of its parameters. */
    cktune_status (*launch_plain)(struct device *, void *function, const struct plain_grid *grid,
                                  void **arguments, void *stream);
    /* Queues a copy from device memory to the start of a module's __constant__ array. */
    cktune_status (*copy_to_symbol)(struct device *, void *module, const char *name,
                                    const void *from, size_t bytes, void *stream);
    /* False if a dependent launch on this stream would now start only when the kernel ahead has
     * ended. NULL means that it may always start sooner. */
    bool (*may_overlap)(struct device *, void *stream);

    /* Writes TENSOR_MAP_BYTES at `map`, which is aligned to 64. */
    cktune_status (*encode_tensor_map)(struct device *, const struct tensor_view *view, void *map);

    /* Allocations are aligned to 256. CKTUNE_ERROR_MEMORY when the device is full. */
    cktune_status (*allocate)(struct device *, size_t bytes, void **pointer);
    void (*release)(struct device *, void *pointer);

    /* Queued on the stream. */
    cktune_status (*fill)(struct device *, void *pointer, uint8_t byte, size_t bytes, void *stream);

    /* These wait for all queued work, and report its faults. */
    cktune_status (*upload)(struct device *, void *to, const void *from, size_t bytes);
    cktune_status (*download)(struct device *, void *to, const void *from, size_t bytes);
    cktune_status (*synchronize)(struct device *);

    void (*close)(struct device *);
};

/* The first member of each implementation's own struct. */
struct device {
    const struct device_calls *calls;
    struct target target;
};
