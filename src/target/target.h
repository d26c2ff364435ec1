/* Architectures, and the targets that times belong to. */
#pragma once

#include "db/status.h"
#include "src/target/costs.h"

#include <stdbool.h>

enum vendor { VENDOR_AMD, VENDOR_NVIDIA };

/* One matrix instruction, or the FMA that stands in where a type has none. */
struct instruction {
    cktune_type type;
    int32_t m, n, k;
    const char *name;
    int32_t slice_bytes;    /* of k in a row, that one round of operand reads feeds */
    double flops_per_cycle; /* on one compute unit */
};

static inline bool is_fma(const struct instruction *instruction)
{
    return instruction->k == 1;
}

/* wgmma's rate on one compute unit, times the bytes of an element. It takes 8 and 16 bits. */
#define WGMMA_FLOPS_PER_CYCLE_AND_BYTE 8192

/* The shared memory that NVIDIA's driver takes for each block, beside the kernel's own. */
#define NVIDIA_RESERVED_BYTES 1024

struct architecture {
    const char *name;          /* "gfx950", "sm_90" */
    const char *compiler_name; /* "gfx950", "sm_90a" */
    const char *header;        /* its file in kernel_src/ */
    enum vendor vendor;
    int32_t wave_lanes;
    int32_t shared_bytes;                   /* that one block may have */
    int32_t unit_shared_bytes;              /* on one compute unit */
    int32_t shared_banks;                   /* of 4 bytes */
    int32_t unit_registers;                 /* of 4 bytes, on one compute unit */
    int32_t thread_registers;               /* that one thread may have */
    int32_t unit_threads;                   /* that one compute unit holds */
    bool fnuz;                              /* its fp8 dialect */
    bool direct_loads;                      /* of 16 bytes, from device memory to shared memory */
    bool transposing_reads;                 /* of 16-bit values, from shared memory */
    bool doubled_operands;                  /* both halves of a wave hold all of them */
    bool inexact_sums;                      /* of 16-bit products, even on small integers */
    bool hopper;                            /* TMA, wgmma, clusters and dependent launch */
    const struct instruction *instructions; /* the preferred first; ended by a zeroed row */

    /* Its largest chip. On RDNA a compute unit is a workgroup processor, as HIP counts them. */
    int32_t compute_units;
    int32_t dies; /* each with its own L2 */
    double clock_ghz;
    double memory_bytes_per_us;
    int64_t l2_bytes;
    int64_t last_level_bytes;
    const struct costs *costs;
};

#define MODEL_BYTES 32

struct target {
    const struct architecture *architecture;
    int32_t compute_units;
    char model[MODEL_BYTES]; /* empty unless it is a real card */
    double extra_bandwidth;  /* of that card's memory, as a share of the architecture's */
};

static inline double target_memory_bytes_per_us(const struct target *target)
{
    return target->architecture->memory_bytes_per_us * (1 + target->extra_bandwidth);
}

/* The architectures in turn; NULL past the last. */
const struct architecture *architecture_at(size_t index);

/* Takes suffixes, as in "gfx942:sramecc+:xnack-" and "sm_90a", and a card's name, as in "MI300X".
 * The error lists the known names. */
cktune_status architecture_find(const char *name, const struct architecture **out);

/* The architecture's instruction for a type with `rows` rows, or its first for 0; or NULL. */
const struct instruction *find_instruction(const struct architecture *architecture, int32_t type,
                                           int32_t rows);

/* The one routine that names a target, for the tuner and the library. `compute_units` of 0 means
 * the named card's, or else the largest chip's; `model` may be NULL. */
cktune_status target_make(const char *architecture, int compute_units, const char *model,
                          struct target *out);

/* The dies of the card or partition that has the target's compute units: on gfx942, 6 for an
 * MI300A's 228, and 1 for a CPX partition's 38. The largest chip's if no card fits. */
int32_t target_dies(const struct target *target);

/* CKTUNE_ERROR_UNSUPPORTED, with the way out, if the chip has no instructions for these types. */
cktune_status architecture_check_types(const struct architecture *architecture,
                                       const cktune_problem *problem);

/* Gives a list's fp8 and bf8 the architecture's dialect. A packed weight keeps its own. */
void architecture_adopt_dialect(const struct architecture *architecture, cktune_problem *problem);
