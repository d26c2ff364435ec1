/* The hopper family: TMA, wgmma and a producer warp. */
#pragma once

#include "src/tiled/tiled.h"

/* Its own parameters. */
enum {
    SWAP = TILED_PARAMETERS, /* whether B is the operand that fills wgmma's 64 rows */
    CONSUMERS,               /* warpgroups that multiply */
    CLUSTER,
    STORES,     /* an enum stores */
    EVICT,      /* an enum evict */
    ALTERNATES, /* whether every second tile of a block goes through k backwards */
    LONG_FETCHES,
    PLANE_VECTOR, /* pixels in one load from an nchw image in place */
    SINGLE_TILE   /* whether the kernel is compiled for one tile in each block */
};

/* Tiles are made of lines of this length. */
#define LINE_BYTES 128

/* Two mbarriers: each stage has such a pair, and so have the consumers' turns. */
#define BARRIER_PAIR_BYTES 16

/* ptxas holds each wgmma to the registers that a thread starts with, and loaders of planes make
 * those few. */
#define WIDEST_WITH_LOADERS 192

/* Of k, among the blocks of one cluster. */
#define MOST_CLUSTER_SPLITS 16

extern const struct parameter hopper_parameters[];
extern const char *const store_names[], *const evict_names[];

/* What follows from an instance's parameters; see kernel_src/hopper/layout.h. */
struct hopper_layout {
    int tall, wide, team, bands;
    int line; /* elements in a line */
    int stage_bytes, staging_bytes, factor_bytes;
    int registers; /* of a consumer's thread */
    bool promotes; /* fp8 sums are added up outside wgmma */
    struct majors majors;
};

struct hopper_layout hopper_layout(const struct instance *instance);

/* The same without the bytes and the registers, which take longer to work out. */
static inline struct hopper_layout hopper_shape(const struct instance *instance)
{
    int32_t type = instance->signature.type;
    bool swap = instance->value[SWAP];
    struct hopper_layout layout = {
        .tall = swap ? tile_n(instance) : tile_m(instance),
        .wide = swap ? tile_m(instance) : tile_n(instance),
        .team = instance->value[SCHEDULER] == SCHEDULER_INTERWAVE ? 1 : instance->value[CONSUMERS],
        .line = LINE_BYTES / stored_bytes(type),
        .promotes = type == CKTUNE_FP8 || type == CKTUNE_BF8,
        .majors = tiled_majors(instance, stored_bytes(type) == 1)};
    layout.bands = layout.tall / 64 / layout.team;
    return layout;
}

/* Of the box that one block loads of A or B at a time. */
int hopper_box_lines(const struct instance *instance, bool is_a, bool k_major);

/* Whether the rows past an operand's end are left unloaded. */
static inline bool hopper_trims(const struct instance *instance, struct majors majors, bool is_a)
{
    return instance->signature.operation != CKTUNE_GROUPED_GEMM &&
           (is_a ? majors.a && !instance->signature.rank : majors.b);
}

/* The consumers must not need to know a step's place in k. */
static inline bool hopper_can_alternate(const struct instance *instance)
{
    return !instance->signature.rank && instance->signature.scale != SCALE_BLOCK;
}

static inline bool hopper_can_store_by_warp(const struct instance *instance)
{
    bool nhwc_image = instance->signature.layout == LAYOUT_NHWC && !is_bwd_weight(instance);
    return (!instance->signature.rank || nhwc_image) &&
           instance->value[REDUCTION] == REDUCTION_NONE && instance->value[VECTOR_D] == 8;
}

static inline bool hopper_can_take_single_tile(const struct instance *instance)
{
    return instance->signature.operation == CKTUNE_GEMM &&
           instance->value[SCHEDULER] == SCHEDULER_INTRAWAVE;
}

struct tiling hopper_tiling(const struct instance *instance,
                            const struct architecture *architecture);

/* The most stages that the ring can have, if `blocks` blocks share a compute unit. */
int64_t hopper_stages_that_fit(const struct instance *partial,
                               const struct architecture *architecture, int blocks,
                               bool single_tile);

/* Those of A and B, as bits of enum repack, that two warpgroups load in TMA's place. */
static inline int32_t operands_by_loaders(const struct instance *instance)
{
    return instance->value[PAD_PLANES] ? 0 : operands_in_planes(instance);
}

/* Whether the consumers can copy D to the planes of nchw. */
bool hopper_can_store_planes(const struct instance *instance);

/* Whether D is one plain matrix for each GEMM, as TMA stores need. */
bool hopper_has_plain_output(const struct instance *instance, const struct product *product);

/* NULL if TMA can address the operands. */
const char *hopper_tma_rejection(const struct instance *instance, const struct product *product);

/* NULL if TMA can gather this convolution. */
const char *hopper_gather_rejection(const struct instance *instance, const struct query *query,
                                    const struct plan *plan);

double hopper_time_us(const struct instance *instance, const struct query *query,
                      const struct plan *plan);

cktune_status hopper_launch(const struct call *call, const struct plan *plan);
