/* The portable family: one source for MFMA, WMMA and mma.sync. */
#pragma once

#include "src/tiled/tiled.h"

/* Its own parameters. */
enum {
    WAVES = TILED_PARAMETERS,
    MATRIX_ROWS,  /* the rows of its matrix instruction */
    DIRECT_LOADS, /* whether loads go direct to shared memory */
    VECTOR_A,
    VECTOR_B,
    PROMOTE,     /* the terms that are summed before they go to a second accumulator; 0 for all */
    TOTALS,      /* where that one is */
    WIDE_OFFSETS /* whether offsets have 64 bits */
};

/* With TOTALS_NONE there is no second accumulator, and a sum may have at most PROMOTE terms. */
enum { TOTALS_IN_REGISTERS, TOTALS_IN_SHARED, TOTALS_NONE };

extern const struct parameter portable_parameters[];

static inline int register_accumulators(const struct instance *instance)
{
    return instance->value[PROMOTE] && instance->value[TOTALS] == TOTALS_IN_REGISTERS ? 2 : 1;
}

/* For addresses and counters, beside the sums and the operands. */
enum { LEAST_OTHER_REGISTERS = 16, USUAL_OTHER_REGISTERS = 48 };

/* What follows from an instance's parameters. */
struct portable_layout {
    const struct instruction *instruction;
    int bytes, waves, threads;
    int wave_m, wave_n;
    int slices;
};

static inline struct portable_layout portable_layout(const struct instance *instance,
                                                     const struct architecture *architecture)
{
    int32_t waves = instance->value[WAVES];
    struct portable_layout layout = {
        .instruction =
            find_instruction(architecture, instance->signature.type, instance->value[MATRIX_ROWS]),
        .bytes = input_bytes(instance),
        .waves = shape_m(waves) * shape_n(waves),
        .threads = shape_m(waves) * shape_n(waves) * architecture->wave_lanes,
        .wave_m = tile_m(instance) / shape_m(waves),
        .wave_n = tile_n(instance) / shape_n(waves)};
    layout.slices = tile_k(instance) * layout.bytes / layout.instruction->slice_bytes;
    return layout;
}

static inline bool is_v6(const struct instance *instance)
{
    return instance->value[PIPELINE] == PIPELINE_V6;
}

/* A thread's registers for the operands of one slice of k. */
int portable_slice_registers(const struct portable_layout *layout,
                             const struct architecture *architecture);

/* The registers that are left for addresses and counters. */
int portable_spare_registers(const struct instance *instance, const struct portable_layout *layout,
                             const struct architecture *architecture);

/* The estimate, in portable_cost.c. */
double portable_time_us(const struct instance *instance, const struct query *query,
                        const struct plan *planned);

/* Whether the instance's operands and vectors allow loads direct to shared memory. */
bool portable_can_load_directly(const struct instance *instance,
                                const struct architecture *architecture);

/* Makes the instance that takes any sizes and any alignment. */
void portable_general(const struct query *query, struct instance *general);

/* ---- pipeline=v6, in portable_v6.c ---- */

/* Why the instance's tile, types and layouts do not suit v6; NULL if they do. */
const char *portable_v6_operand_error(const struct instance *instance,
                                      const struct architecture *architecture);

/* The same for the whole instance. */
const char *portable_v6_error(const struct instance *instance,
                              const struct architecture *architecture);

/* v6 loads MX scales by words, and refuses pointers that are not aligned to one. */
cktune_status portable_v6_check_scales(const struct call *call);
