/* Device memory for the example. An application calls HIP or CUDA itself; the example finds their
 * calls at run time, so that it builds where neither is installed. */
#pragma once

#include <stddef.h>

/* Finds the runtime of GPU 0, which has this architecture. These end the program on an error. */
void gpu_start(const char *architecture);

/* NULL for no bytes. */
void *gpu_allocate(size_t bytes);
void gpu_release(void *pointer);

/* These wait for the work on the null stream. */
void gpu_upload(void *to, const void *from, size_t bytes);
void gpu_download(void *to, const void *from, size_t bytes);
