/* The files in verify/ are written in what C and device code have in common, so that the tuner and
 * the GPU run one source. A device unit includes its architecture's primitives first. */
#pragma once

#ifdef __cplusplus
#define COMMON DEVICE
#else
#include <stdbool.h>
#include <stdint.h>

#define COMMON static inline
typedef uint8_t uint8;
typedef uint16_t uint16;
typedef uint32_t uint32;
typedef int64_t int64;
typedef uint64_t uint64;
#endif
