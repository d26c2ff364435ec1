/* The figures of the GPU that pretend_gpu.c plays. */
#pragma once

#define PRETEND_ARCHITECTURE "sm_90"
#define PRETEND_MEMORY_BYTES (64 << 20)
#define PRETEND_CACHE_BYTES 8192
#define PRETEND_MULTIPLIES_PER_US 1024.0
