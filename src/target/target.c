/* The table of architectures. A new chip is one row here, and a header in kernel_src/arch/ if its
 * instructions are new. The figures are the vendors' published ones. */
#include "src/target/target.h"

#include "src/problem/problem.h"
#include "src/target/cards.h"
#include "src/util/numbers.h"
#include "src/util/text.h"

#include <stdio.h>

#define KIB 1024
#define MIB (INT64_C(1024) * 1024)

/* clang-format off */
static const struct instruction cdna2[] = {
    {CKTUNE_FP16,     16, 16,  16, "v_mfma_f32_16x16x16f16",            64,  1024},
    {CKTUNE_FP16,     32, 32,   8, "v_mfma_f32_32x32x8f16",             32,  1024},
    {CKTUNE_BF16,     16, 16,  16, "v_mfma_f32_16x16x16bf16_1k",        64,  1024},
    {CKTUNE_BF16,     32, 32,   8, "v_mfma_f32_32x32x8bf16_1k",         32,  1024},
    {CKTUNE_INT8,     16, 16,  16, "v_mfma_i32_16x16x16i8",             64,  1024},
    {CKTUNE_INT8,     32, 32,   8, "v_mfma_i32_32x32x8i8",              32,  1024},
    {CKTUNE_FP32,     16, 16,   4, "v_mfma_f32_16x16x4f32",             64,   256},
    {CKTUNE_FP32,     32, 32,   2, "v_mfma_f32_32x32x2f32",             32,   256},
    {0},
};

static const struct instruction cdna3[] = {
    {CKTUNE_FP16,     16, 16,  16, "v_mfma_f32_16x16x16_f16",           64,  2048},
    {CKTUNE_FP16,     32, 32,   8, "v_mfma_f32_32x32x8_f16",            32,  2048},
    {CKTUNE_BF16,     16, 16,  16, "v_mfma_f32_16x16x16_bf16",          64,  2048},
    {CKTUNE_BF16,     32, 32,   8, "v_mfma_f32_32x32x8_bf16",           32,  2048},
    {CKTUNE_FP8_FNUZ, 16, 16,  32, "v_mfma_f32_16x16x32_fp8_fp8",       64,  4096},
    {CKTUNE_FP8_FNUZ, 32, 32,  16, "v_mfma_f32_32x32x16_fp8_fp8",       32,  4096},
    {CKTUNE_BF8_FNUZ, 16, 16,  32, "v_mfma_f32_16x16x32_bf8_bf8",       64,  4096},
    {CKTUNE_BF8_FNUZ, 32, 32,  16, "v_mfma_f32_32x32x16_bf8_bf8",       32,  4096},
    {CKTUNE_INT8,     16, 16,  32, "v_mfma_i32_16x16x32_i8",            64,  4096},
    {CKTUNE_INT8,     32, 32,  16, "v_mfma_i32_32x32x16_i8",            32,  4096},
    {CKTUNE_FP32,     16, 16,   4, "v_mfma_f32_16x16x4_f32",            64,   256},
    {CKTUNE_FP32,     32, 32,   2, "v_mfma_f32_32x32x2_f32",            32,   256},
    {0},
};

static const struct instruction cdna4[] = {
    {CKTUNE_FP16,     16, 16,  32, "v_mfma_f32_16x16x32_f16",           64,  4096},
    {CKTUNE_FP16,     32, 32,  16, "v_mfma_f32_32x32x16_f16",           32,  4096},
    {CKTUNE_BF16,     16, 16,  32, "v_mfma_f32_16x16x32_bf16",          64,  4096},
    {CKTUNE_BF16,     32, 32,  16, "v_mfma_f32_32x32x16_bf16",          32,  4096},
    {CKTUNE_FP8,      16, 16, 128, "v_mfma_f32_16x16x128_f8f6f4",      128,  8192},
    {CKTUNE_FP8,      32, 32,  64, "v_mfma_f32_32x32x64_f8f6f4",        64,  8192},
    {CKTUNE_BF8,      16, 16, 128, "v_mfma_f32_16x16x128_f8f6f4",      128,  8192},
    {CKTUNE_BF8,      32, 32,  64, "v_mfma_f32_32x32x64_f8f6f4",        64,  8192},
    {CKTUNE_FP4,      16, 16, 128, "v_mfma_scale_f32_16x16x128_f8f6f4", 64, 16384},
    {CKTUNE_FP4,      32, 32,  64, "v_mfma_scale_f32_32x32x64_f8f6f4",  32, 16384},
    {CKTUNE_INT8,     16, 16,  64, "v_mfma_i32_16x16x64_i8",            64,  8192},
    {CKTUNE_INT8,     32, 32,  32, "v_mfma_i32_32x32x32_i8",            32,  8192},
    {CKTUNE_FP32,     16, 16,   4, "v_mfma_f32_16x16x4_f32",            64,   256},
    {CKTUNE_FP32,     32, 32,   2, "v_mfma_f32_32x32x2_f32",            32,   256},
    {0},
};

static const struct instruction rdna3[] = {
    {CKTUNE_FP16,     16, 16,  16, "v_wmma_f32_16x16x16_f16",           32,  1024},
    {CKTUNE_BF16,     16, 16,  16, "v_wmma_f32_16x16x16_bf16",          32,  1024},
    {CKTUNE_INT8,     16, 16,  16, "v_wmma_i32_16x16x16_iu8",           32,  1024},
    {CKTUNE_FP32,     32, 16,   1, "v_fmac_f32",                        16,   256},
    {0},
};

static const struct instruction rdna4[] = {
    {CKTUNE_FP16,     16, 16,  16, "v_wmma_f32_16x16x16_f16",           32,  2048},
    {CKTUNE_BF16,     16, 16,  16, "v_wmma_f32_16x16x16_bf16",          32,  2048},
    {CKTUNE_FP8,      16, 16,  16, "v_wmma_f32_16x16x16_fp8_fp8",       32,  4096},
    {CKTUNE_BF8,      16, 16,  16, "v_wmma_f32_16x16x16_bf8_bf8",       32,  4096},
    {CKTUNE_INT8,     16, 16,  16, "v_wmma_i32_16x16x16_iu8",           32,  4096},
    {CKTUNE_FP32,     32, 16,   1, "v_fmac_f32",                        16,   256},
    {0},
};

/* On NVIDIA the portable family issues mma.sync in pairs, side by side: hence 16 columns. */
static const struct instruction ampere[] = {
    {CKTUNE_FP16,     16, 16,  16, "mma.sync.m16n8k16.f16",             32,  2048},
    {CKTUNE_BF16,     16, 16,  16, "mma.sync.m16n8k16.bf16",            32,  2048},
    {CKTUNE_INT8,     16, 16,  32, "mma.sync.m16n8k32.s8",              32,  4096},
    {CKTUNE_FP32,     32, 16,   1, "fma.rn.f32",                        16,   128},
    {0},
};

static const struct instruction ada[] = {
    {CKTUNE_FP16,     16, 16,  16, "mma.sync.m16n8k16.f16",             32,  1024},
    {CKTUNE_BF16,     16, 16,  16, "mma.sync.m16n8k16.bf16",            32,  1024},
    {CKTUNE_FP8,      16, 16,  32, "mma.sync.m16n8k32.e4m3",            32,  2048},
    {CKTUNE_BF8,      16, 16,  32, "mma.sync.m16n8k32.e5m2",            32,  2048},
    {CKTUNE_INT8,     16, 16,  32, "mma.sync.m16n8k32.s8",              32,  2048},
    {CKTUNE_FP32,     32, 16,   1, "fma.rn.f32",                        16,   256},
    {0},
};

/* Hopper's mma.sync reaches about five eighths of wgmma's rate, and widens fp8 to fp16 first. */
static const struct instruction hopper[] = {
    {CKTUNE_FP16,     16, 16,  16, "mma.sync.m16n8k16.f16",             32,  2560},
    {CKTUNE_BF16,     16, 16,  16, "mma.sync.m16n8k16.bf16",            32,  2560},
    {CKTUNE_FP8,      16, 16,  32, "mma.sync.m16n8k32.e4m3",            32,  2048},
    {CKTUNE_BF8,      16, 16,  32, "mma.sync.m16n8k32.e5m2",            32,  2048},
    {CKTUNE_INT8,     16, 16,  32, "mma.sync.m16n8k32.s8",              32,  5120},
    {CKTUNE_FP32,     32, 16,   1, "fma.rn.f32",                        16,   256},
    {0},
};

#define CDNA(chip, set, shared, banks)                                                        \
    .name = (chip), .compiler_name = (chip), .header = "arch/" #set ".h", .instructions = (set), \
    .vendor = VENDOR_AMD, .wave_lanes = 64, .shared_bytes = (shared) * KIB,                   \
    .unit_shared_bytes = (shared) * KIB, .shared_banks = (banks), .unit_registers = 128 * KIB, \
    .thread_registers = 256, .unit_threads = 2048, .costs = &cdna_costs

#define RDNA(chip, set, registers)                                                            \
    .name = (chip), .compiler_name = (chip), .header = "arch/" #set ".h", .instructions = (set), \
    .vendor = VENDOR_AMD, .wave_lanes = 32, .shared_bytes = 64 * KIB,                         \
    .unit_shared_bytes = 128 * KIB, .shared_banks = 32, .unit_registers = (registers) * KIB,  \
    .thread_registers = 256, .unit_threads = 2048, .costs = &cdna_costs

#define RDNA3_WMMA .doubled_operands = true, .inexact_sums = true

#define NVIDIA(chip, flag, file, set, shared, threads)                                        \
    .name = (chip), .compiler_name = (flag), .header = (file), .instructions = (set),         \
    .vendor = VENDOR_NVIDIA, .wave_lanes = 32, .shared_bytes = (shared) * KIB,                \
    .unit_shared_bytes = ((shared) + 1) * KIB, .shared_banks = 32, .unit_registers = 64 * KIB, \
    .thread_registers = 255, .unit_threads = (threads), .direct_loads = true,                 \
    .transposing_reads = true, .costs = &hopper_costs

#define CHIP(units, die_count, ghz, tb_per_s, l2_mib, last_level_mib)                         \
    .compute_units = (units), .dies = (die_count), .clock_ghz = (ghz),                        \
    .memory_bytes_per_us = (tb_per_s) * 1e6, .l2_bytes = (l2_mib) * MIB,                      \
    .last_level_bytes = (last_level_mib) * MIB

static const struct architecture architectures[] = {
    {CDNA("gfx90a", cdna2,  64, 32), CHIP(110, 1, 1.70, 1.60,  8,   8)},
    {CDNA("gfx942", cdna3,  64, 32), CHIP(304, 8, 2.10, 5.30, 32, 256), .fnuz = true},
    {CDNA("gfx950", cdna4, 160, 64), CHIP(256, 8, 2.40, 8.00, 32, 256),
        .direct_loads = true, .transposing_reads = true},
    {RDNA("gfx1100", rdna3, 192),    CHIP( 48, 1, 2.50, 0.96,  6,  96), RDNA3_WMMA},
    {RDNA("gfx1101", rdna3, 192),    CHIP( 30, 1, 2.43, 0.62,  4,  64), RDNA3_WMMA},
    {RDNA("gfx1102", rdna3, 128),    CHIP( 16, 1, 2.66, 0.29,  2,  32), RDNA3_WMMA},
    {RDNA("gfx1151", rdna3, 192),    CHIP( 20, 1, 2.90, 0.26,  2,  32), RDNA3_WMMA},
    {RDNA("gfx1200", rdna4, 192),    CHIP( 16, 1, 3.13, 0.32,  4,  32)},
    {RDNA("gfx1201", rdna4, 192),    CHIP( 32, 1, 2.97, 0.64,  8,  64)},
    {NVIDIA("sm_80", "sm_80",  "arch/ampere.h", ampere, 163, 2048), CHIP(108, 1, 1.41, 2.04, 40, 40)},
    {NVIDIA("sm_89", "sm_89",  "arch/ampere.h", ada,     99, 1536), CHIP(142, 1, 2.52, 0.86, 96, 96)},
    {NVIDIA("sm_90", "sm_90a", "arch/hopper.h", hopper, 227, 2048), CHIP(132, 1, 1.75, 3.35, 50, 50),
        .hopper = true},
};
/* clang-format on */

const struct architecture *architecture_at(size_t index)
{
    return index < COUNT_OF(architectures) ? &architectures[index] : NULL;
}

static bool is_named(const char *given, const char *name)
{
    size_t length = strcspn(given, ":");
    return length == strlen(name) && strncmp(given, name, length) == 0;
}

const struct instruction *find_instruction(const struct architecture *architecture, int32_t type,
                                           int32_t rows)
{
    for (const struct instruction *row = architecture->instructions; row->name; row++)
        if ((int32_t)row->type == type && (rows == 0 || row->m == rows))
            return row;
    return NULL;
}

/* The type as the architecture spells it: fp8 and bf8 have two dialects. */
static int32_t in_dialect(const struct architecture *architecture, int32_t type)
{
    if (type == CKTUNE_FP8 || type == CKTUNE_FP8_FNUZ)
        return architecture->fnuz ? CKTUNE_FP8_FNUZ : CKTUNE_FP8;
    if (type == CKTUNE_BF8 || type == CKTUNE_BF8_FNUZ)
        return architecture->fnuz ? CKTUNE_BF8_FNUZ : CKTUNE_BF8;
    return type;
}

/* The names of the architectures that have the type, or of all for CKTUNE_TYPE_NONE. */
static void list_names(int32_t type, char *names, size_t capacity)
{
    struct text text = {names, capacity};
    names[0] = '\0';
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        const struct architecture *row = &architectures[i];
        if (type == CKTUNE_TYPE_NONE || find_instruction(row, in_dialect(row, type), 0))
            text_add(&text, "%s%s", names[0] ? ", " : "", row->name);
    }
}

cktune_status architecture_find(const char *name, const struct architecture **out)
{
    const struct card *card = card_find(name);
    name = card ? card->architecture : name;
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        *out = &architectures[i];
        if (is_named(name, (*out)->name) || is_named(name, (*out)->compiler_name))
            return CKTUNE_OK;
    }
    *out = NULL;
    char names[256];
    list_names(CKTUNE_TYPE_NONE, names, sizeof names);
    char cards[512];
    struct text text = {cards, sizeof cards};
    for (size_t i = 0; card_at(i); i++)
        text_add(&text, "%s%s", i ? ", " : "", card_at(i)->name);
    return bad_argument("unknown architecture \"%.40s\"; use one of %s, or a card: %s", name, names,
                        cards);
}

/* An H200, in either of its forms, is an H100 with faster memory. */
static double extra_bandwidth(const struct target *target)
{
    bool is_h200 =
        strcmp(target->model, "10de:2335") == 0 || strcmp(target->model, "10de:233b") == 0;
    return is_h200 ? 4.8e6 / target->architecture->memory_bytes_per_us - 1 : 0;
}

cktune_status target_make(const char *architecture, int compute_units, const char *model,
                          struct target *out)
{
    enum { MOST_COMPUTE_UNITS = 65536 };
    memset(out, 0, sizeof *out);
    TRY(architecture_find(architecture, &out->architecture));
    if (compute_units < 0 || compute_units > MOST_COMPUTE_UNITS)
        return bad_argument("%d is no count of compute units; give 1 to %d", compute_units,
                            MOST_COMPUTE_UNITS);
    const struct card *card = card_find(architecture);
    int32_t whole_units = card ? card->compute_units : out->architecture->compute_units;
    out->compute_units = compute_units ? compute_units : whole_units;
    (void)snprintf(out->model, sizeof out->model, "%s", model ? model : "");
    out->extra_bandwidth = extra_bandwidth(out);
    return CKTUNE_OK;
}

int32_t target_dies(const struct target *target)
{
    for (size_t i = 0; card_at(i); i++) {
        const struct card *card = card_at(i);
        int32_t die_units = card->compute_units / card->dies;
        if (strcmp(card->architecture, target->architecture->name) == 0 &&
            target->compute_units <= card->compute_units && target->compute_units % die_units == 0)
            return target->compute_units / die_units;
    }
    return target->architecture->dies;
}

static cktune_status check_dialect(const struct architecture *architecture, int32_t type)
{
    int32_t own = in_dialect(architecture, type);
    if (own == type)
        return CKTUNE_OK;
    return failure(CKTUNE_ERROR_UNSUPPORTED, "%s has the other fp8 dialect: it takes %s, not %s",
                   architecture->name, type_names[own], type_names[type]);
}

static cktune_status check_type(const struct architecture *architecture, int32_t type)
{
    if (find_instruction(architecture, type, 0))
        return CKTUNE_OK;
    if (find_instruction(architecture, in_dialect(architecture, type), 0))
        return check_dialect(architecture, type);
    char names[256];
    list_names(type, names, sizeof names);
    return failure(CKTUNE_ERROR_UNSUPPORTED, "%s has no %s instructions%s%s", architecture->name,
                   type_names[type], names[0] ? "; use one of " : "", names);
}

cktune_status architecture_check_types(const struct architecture *architecture,
                                       const cktune_problem *problem)
{
    TRY(check_type(architecture, problem->a.type));
    /* Its kernels widen an fp8 cache on any chip, and are tuned in that chip's dialect. */
    if (problem->operation == CKTUNE_ATTENTION)
        return check_dialect(architecture, problem->b.type);
    return problem->b.type && problem->b.packing != CKTUNE_PACKED_V1
               ? check_type(architecture, problem->b.type)
               : CKTUNE_OK;
}

void architecture_adopt_dialect(const struct architecture *architecture, cktune_problem *problem)
{
    problem->a.type = in_dialect(architecture, problem->a.type);
    if (problem->b.packing != CKTUNE_PACKED_V1) {
        problem->b.type = in_dialect(architecture, problem->b.type);
        problem->moe.quantize = in_dialect(architecture, problem->moe.quantize);
    }
    problem->d.type = in_dialect(architecture, problem->d.type);
}
