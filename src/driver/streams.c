/* Streams, events and graphs: what timing needs. */
#include "src/driver/runtime.h"

cktune_status driver_stream_create(struct device *device, void **stream)
{
    struct gpu_device *gpu = as_gpu(device);
    *stream = NULL;
    return ON_GPU(gpu, "make a stream", gpu->runtime.stream_create(stream, STREAM_NON_BLOCKING));
}

void driver_stream_destroy(struct device *device, void *stream)
{
    struct gpu_device *gpu = as_gpu(device);
    if (stream)
        QUIETLY(gpu, gpu->runtime.stream_destroy(stream));
}

cktune_status driver_event_create(struct device *device, void **event)
{
    struct gpu_device *gpu = as_gpu(device);
    *event = NULL;
    return ON_GPU(gpu, "make an event", gpu->runtime.event_create(event, 0));
}

void driver_event_destroy(struct device *device, void *event)
{
    struct gpu_device *gpu = as_gpu(device);
    if (event)
        QUIETLY(gpu, gpu->runtime.event_destroy(event));
}

cktune_status driver_event_record(struct device *device, void *event, void *stream)
{
    struct gpu_device *gpu = as_gpu(device);
    return ON_GPU(gpu, "record an event", gpu->runtime.event_record(event, stream));
}

cktune_status driver_elapsed_us(struct device *device, void *start, void *stop, double *time_us)
{
    struct gpu_device *gpu = as_gpu(device);
    float time_ms = 0;
    TRY(ON_GPU(gpu, "finish the GPU's work", gpu->runtime.event_wait(stop)));
    TRY(ON_GPU(gpu, "read an event", gpu->runtime.event_elapsed(&time_ms, start, stop)));
    *time_us = 1e3 * time_ms;
    return CKTUNE_OK;
}

cktune_status driver_capture_begin(struct device *device, void *stream)
{
    struct gpu_device *gpu = as_gpu(device);
    return ON_GPU(gpu, "begin a graph", gpu->runtime.capture_begin(stream, CAPTURE_THREAD_LOCAL));
}

static result_code end_capture(const struct runtime *runtime, void *stream, void **executable)
{
    graph_handle graph = NULL;
    result_code result = runtime->capture_end(stream, &graph);
    if (result != 0)
        return result;
    result = runtime->graph_instantiate(executable, graph, 0);
    runtime->graph_destroy(graph);
    return result;
}

cktune_status driver_capture_end(struct device *device, void *stream, void **graph)
{
    struct gpu_device *gpu = as_gpu(device);
    *graph = NULL;
    return ON_GPU(gpu, "end a graph", end_capture(&gpu->runtime, stream, graph));
}

cktune_status driver_graph_launch(struct device *device, void *graph, void *stream)
{
    struct gpu_device *gpu = as_gpu(device);
    return ON_GPU(gpu, "launch a graph", gpu->runtime.executable_launch(graph, stream));
}

void driver_graph_destroy(struct device *device, void *graph)
{
    struct gpu_device *gpu = as_gpu(device);
    if (graph)
        QUIETLY(gpu, gpu->runtime.executable_destroy(graph));
}
