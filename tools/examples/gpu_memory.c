/* HIP's and CUDA's calls for memory have the same shapes under other names. */
#include "gpu_memory.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int (*allocate)(void **pointer, size_t bytes);
static int (*release)(void *pointer);
static int (*upload)(void *to, const void *from, size_t bytes);
static int (*download)(void *to, const void *from, size_t bytes);

static void check(int error, const char *what)
{
    if (error) {
        (void)fprintf(stderr, "%s failed with error %d\n", what, error);
        exit(1);
    }
}

static void find(void *library, const char *name, void *function)
{
    void *address = library ? dlsym(library, name) : NULL;
    check(!address, name);
    memcpy(function, (void *)&address, sizeof address);
}

static void start_hip(void)
{
    void *hip = NULL;
    for (int version = 6; !hip && version < 20; version++) {
        char name[32];
        (void)snprintf(name, sizeof name, "libamdhip64.so.%d", version);
        hip = dlopen(name, RTLD_NOW | RTLD_NOLOAD); /* the one that libcktune has loaded */
    }
    hip = hip ? hip : dlopen("libamdhip64.so", RTLD_NOW);
    find(hip, "hipMalloc", (void *)&allocate);
    find(hip, "hipFree", (void *)&release);
    find(hip, "hipMemcpyHtoD", (void *)&upload);
    find(hip, "hipMemcpyDtoH", (void *)&download);
}

static void start_cuda(void)
{
    void *cuda = dlopen("libcuda.so.1", RTLD_NOW), *context;
    int (*retain)(void **context, int device), (*make_current)(void *context);
    find(cuda, "cuDevicePrimaryCtxRetain", (void *)&retain);
    find(cuda, "cuCtxSetCurrent", (void *)&make_current);
    find(cuda, "cuMemAlloc_v2", (void *)&allocate);
    find(cuda, "cuMemFree_v2", (void *)&release);
    find(cuda, "cuMemcpyHtoD_v2", (void *)&upload);
    find(cuda, "cuMemcpyDtoH_v2", (void *)&download);
    check(retain(&context, 0), "retaining the context");
    check(make_current(context), "setting the context");
}

void gpu_start(const char *architecture)
{
    if (strncmp(architecture, "gfx", 3) == 0)
        start_hip();
    else
        start_cuda();
}

void *gpu_allocate(size_t bytes)
{
    void *pointer = NULL;
    if (bytes)
        check(allocate(&pointer, bytes), "allocating");
    return pointer;
}

void gpu_release(void *pointer)
{
    if (pointer)
        check(release(pointer), "releasing");
}

void gpu_upload(void *to, const void *from, size_t bytes)
{
    check(upload(to, from, bytes), "uploading");
}

void gpu_download(void *to, const void *from, size_t bytes)
{
    check(download(to, from, bytes), "downloading");
}
