/* What CUDA does its own way: contexts, launch attributes and tensor maps. */
#include "src/driver/runtime.h"

#include <inttypes.h>
#include <stdio.h>

#define COMMON_SYMBOL(name, hip, cuda, parameters) {#cuda, offsetof(struct runtime, name)},
#define OPTIONAL_SYMBOL(name, hip, cuda, parameters) {#cuda, offsetof(struct runtime, name), true},
#define OWN_SYMBOL(name, symbol, parameters) {#symbol, offsetof(struct runtime, cuda.name)},

static const struct symbol symbols[] = {COMMON_CALLS(COMMON_SYMBOL) OPTIONAL_CALLS(OPTIONAL_SYMBOL)
                                            CUDA_CALLS(OWN_SYMBOL){0}};

static void print_version(int version, char *text, size_t capacity)
{
    (void)snprintf(text, capacity, "CUDA %d.%d", version / 1000, version % 1000 / 10);
}

static result_code architecture(const struct runtime *runtime, int handle, char *name,
                                size_t capacity)
{
    int major = 0;
    int minor = 0;
    result_code result = runtime->device_attribute(&major, CUDA_MAJOR, handle);
    if (result == 0)
        result = runtime->device_attribute(&minor, CUDA_MINOR, handle);
    (void)snprintf(name, capacity, "sm_%d%d", major, minor);
    return result;
}

/* The primary context is the one that CUDA's runtime, and so the application, uses. */
static result_code open_context(struct gpu_device *gpu)
{
    return gpu->runtime.cuda.retain_context(&gpu->context, gpu->handle);
}

static void close_context(struct gpu_device *gpu)
{
    gpu->runtime.cuda.release_context(gpu->handle);
}

static result_code enter(const struct gpu_device *gpu, union current *before)
{
    result_code result = gpu->runtime.cuda.get_context(&before->context);
    return result || before->context == gpu->context ? result
                                                     : gpu->runtime.cuda.set_context(gpu->context);
}

static void leave(const struct gpu_device *gpu, union current before)
{
    if (before.context != gpu->context)
        gpu->runtime.cuda.set_context(before.context);
}

static result_code prepare_function(const struct gpu_device *gpu, function_handle function)
{
    const struct runtime *runtime = &gpu->runtime;
    int most_bytes = 0;
    int static_bytes = 0;
    result_code result = runtime->device_attribute(&most_bytes, CUDA_MOST_SHARED, gpu->handle);
    if (result == 0)
        result = runtime->cuda.get_attribute(&static_bytes, CUDA_STATIC_SHARED, function);
    if (result == 0)
        result =
            runtime->cuda.set_attribute(function, CUDA_DYNAMIC_SHARED, most_bytes - static_bytes);
    if (result == 0 && gpu->device.target.architecture->hopper)
        result = runtime->cuda.set_attribute(function, CUDA_LARGE_CLUSTERS, 1);
    return result;
}

/* False unless the stream is being captured. `*node` gets the one node that the next would follow,
 * or NULL. */
static bool capture_tail(const struct runtime *runtime, stream_handle stream, node_handle *node)
{
    capture_status status = 0;
    const node_handle *nodes = NULL;
    size_t count = 0;
    bool captured = runtime->cuda.capture_info(stream, &status, NULL, NULL, &nodes, &count) == 0 &&
                    status == CUDA_CAPTURING;
    *node = captured && count == 1 ? nodes[0] : NULL;
    return captured;
}

static bool may_overlap(const struct gpu_device *gpu, stream_handle stream)
{
    node_handle tail = NULL;
    return !capture_tail(&gpu->runtime, stream, &tail) || (tail && tail == gpu->last_node);
}

/* A dependent launch gains only behind a kernel that signals early, as ours do. In a graph, behind
 * any other kernel, it starts later than a plain one. So a captured launch is dependent only if it
 * directly follows one of ours, or if its own dependent follows it: such a pair ends 0.2 us sooner
 * on an H200 when both are dependent. */
static result_code launch_dependent(struct gpu_device *gpu, const struct grid *grid,
                                    struct cuda_launch *settings, function_handle function,
                                    void **parameters)
{
    if (grid->has_dependent || may_overlap(gpu, settings->stream))
        settings->attributes[settings->attribute_count++] =
            (struct cuda_launch_attribute){CUDA_LAUNCH_DEPENDENT, {1}};
    result_code result = gpu->runtime.cuda.launch(settings, function, parameters, NULL);
    node_handle tail = NULL;
    if (capture_tail(&gpu->runtime, settings->stream, &tail))
        gpu->last_node = tail;
    return result;
}

static cktune_status launch(struct gpu_device *gpu, function_handle function,
                            const struct grid *grid, const void *arguments, size_t argument_bytes,
                            stream_handle stream)
{
    (void)argument_bytes; /* CUDA takes the size from the kernel */
    if (grid->blocks > INT32_MAX)
        return failure(CKTUNE_ERROR_UNSUPPORTED, "%" PRId64 " blocks pass CUDA's limit of 2^31",
                       grid->blocks);
    struct cuda_launch_attribute attributes[2];
    struct cuda_launch settings = {.grid = {(uint32_t)grid->blocks, 1, 1},
                                   .block = {(uint32_t)grid->threads, 1, 1},
                                   .shared_bytes = (uint32_t)grid->dynamic_shared_bytes,
                                   .stream = stream,
                                   .attributes = attributes};
    if (grid->cluster_blocks > 1)
        attributes[settings.attribute_count++] = (struct cuda_launch_attribute){
            CUDA_LAUNCH_CLUSTER, {(uint32_t)grid->cluster_blocks, 1, 1}};
    void *parameters[] = {(void *)arguments};
    return ON_GPU(gpu, "launch a kernel",
                  grid->dependent && gpu->device.target.architecture->hopper
                      ? launch_dependent(gpu, grid, &settings, function, parameters)
                      : gpu->runtime.cuda.launch(&settings, function, parameters, NULL));
}

static result_code launch_plain(const struct runtime *runtime, function_handle function,
                                const struct plain_grid *grid, void **arguments,
                                stream_handle stream)
{
    struct cuda_launch settings = {.shared_bytes = grid->shared_bytes, .stream = stream};
    memcpy(settings.grid, grid->blocks, sizeof settings.grid);
    memcpy(settings.block, grid->threads, sizeof settings.block);
    return runtime->cuda.launch(&settings, function, arguments, NULL);
}

static result_code encode(const struct runtime *runtime, const struct tensor_view *view, void *map)
{
    uint64_t size[TENSOR_RANK];
    uint64_t stride_bytes[TENSOR_RANK];
    uint32_t box[TENSOR_RANK];
    uint32_t step[TENSOR_RANK];
    for (int axis = 0; axis < TENSOR_RANK; axis++) {
        size[axis] = (uint64_t)view->size[axis];
        stride_bytes[axis] = (uint64_t)view->stride_bytes[axis];
        box[axis] = (uint32_t)view->box[axis];
        step[axis] = view->step[axis] ? (uint32_t)view->step[axis] : 1;
    }
    map_type type = view->element_bytes == 1   ? MAP_UINT8
                    : view->element_bytes == 2 ? MAP_UINT16
                                               : MAP_UINT32;
    map_swizzle swizzle = view->swizzle_bytes == 128  ? MAP_SWIZZLE_128
                          : view->swizzle_bytes == 64 ? MAP_SWIZZLE_64
                          : view->swizzle_bytes == 32 ? MAP_SWIZZLE_32
                                                      : MAP_NO_SWIZZLE;
    map_promotion promotion = view->long_fetches ? MAP_PROMOTE_256 : MAP_PROMOTE_128;
    if (view->im2col)
        return runtime->cuda.encode_im2col(map, type, (uint32_t)view->rank, (void *)view->base,
                                           size, stride_bytes + 1, view->lower, view->upper, box[0],
                                           box[1], step, MAP_NO_INTERLEAVE, swizzle, promotion,
                                           MAP_FILL_ZERO);
    return runtime->cuda.encode_tiled(map, type, (uint32_t)view->rank, (void *)view->base, size,
                                      stride_bytes + 1, box, step, MAP_NO_INTERLEAVE, swizzle,
                                      promotion, MAP_FILL_ZERO);
}

static cktune_status encode_tensor_map(const struct gpu_device *gpu, const struct tensor_view *view,
                                       void *map)
{
    cktune_status status = ON_GPU(gpu, "make a tensor map", encode(&gpu->runtime, view, map));
    if (status == CKTUNE_OK)
        return status;
    return failure(status,
                   "%s, for rank %d at %p, of %" PRId64 "x%" PRId64 " with a stride of %" PRId64
                   " bytes, in boxes of %dx%d",
                   cktune_message(), view->rank, view->base, view->size[0], view->size[1],
                   view->stride_bytes[1], view->box[0], view->box[1]);
}

const struct hooks cuda_hooks = {
    .name = "CUDA",
    .file = {"libcuda.so", 1, 1},
    .symbols = symbols,
    .compute_units = CUDA_COMPUTE_UNITS,
    .l2_bytes = CUDA_L2_BYTES,
    .device_file = "/dev/nvidiactl",
    .visible_variable = "CUDA_VISIBLE_DEVICES",
    .how_to_install = "install NVIDIA's driver for CUDA 12 or later",
    .how_to_see_gpus =
        "check that nvidia-smi lists the card, and that CUDA_VISIBLE_DEVICES allows it",
    .print_version = print_version,
    .architecture = architecture,
    .enter = enter,
    .leave = leave,
    .launch = launch,
    .launch_plain = launch_plain,
    .open = open_context,
    .close = close_context,
    .prepare_function = prepare_function,
    .may_overlap = may_overlap,
    .encode_tensor_map = encode_tensor_map,
};
