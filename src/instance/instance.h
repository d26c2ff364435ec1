/* Instances: a family with every parameter set. */
#pragma once

#include "kernel_src/enums.h"
#include "src/problem/signature.h"
#include "src/target/target.h"

#define MOST_PARAMETERS 40

/* A plain value with no padding: it is sent to workers as bytes, and compared with memcmp(). */
struct instance {
    int32_t family;         /* its row in the table of families; never stored */
    int32_t launch_version; /* that its kernel was compiled for; not part of its string */
    struct signature signature;
    int32_t value[MOST_PARAMETERS]; /* only the family knows what they mean; unused ones are 0 */
};

static inline bool instance_takes_any_epilogue(const struct instance *instance)
{
    return instance->signature.epilogue == EPILOGUE_ANY;
}

/* What code outside a family may know about a parameter. A family gives each role to at most one
 * row of its table, and need not use any. */
enum parameter_role {
    ROLE_NONE,
    ROLE_TILE,        /* a shape: the work that one block or thread does in one step */
    ROLE_SPLIT,       /* a count that divides the work over more blocks, as split-K does */
    ROLE_REDUCTION,   /* an enum reduction: how the results of those blocks are added up */
    ROLE_PADDING,     /* turns on bounds checks, and leaves the kernel the same otherwise */
    ROLE_PIPELINE,    /* chooses how the main loop overlaps its loads with its arithmetic */
    ROLE_SCHEDULER,   /* chooses among main loops that the cost model can hardly tell apart */
    ROLE_MERGE,       /* the count of groups that the kernel treats as one */
    ROLE_PREFETCH,    /* how far ahead a launch prefetches, which the cost model does not see */
    ROLE_TENSOR_LIMIT /* the bytes that one launch may address in a tensor; 0 stands for 2 GiB */
};

/* The value of the parameter with this role, or 0 if the family has none. */
int32_t instance_get(const struct instance *instance, enum parameter_role role);

/* Does nothing if the family has no parameter with this role. */
void instance_set(struct instance *instance, enum parameter_role role, int32_t value);

/* A shape such as 256x256x64 or 2x4 is one parameter, with ten bits to an axis. */
#define SHAPE_LIMIT 1023
#define make_shape(m, n, k) ((m) << 20 | (n) << 10 | (k))
#define shape_m(shape) ((shape) >> 20)
#define shape_n(shape) ((shape) >> 10 & SHAPE_LIMIT)
#define shape_k(shape) (SHAPE_LIMIT & (shape))

/* The instance's string: one shell-safe word of name=value fields, joined by colons. */
void instance_print(const struct instance *instance, char text[CKTUNE_INSTANCE_BYTES]);

/* Gives the family's current launch version. CKTUNE_ERROR_UNSUPPORTED for an unknown family or key.
 */
cktune_status instance_parse(const char *text, struct instance *out);

/* The same, but several times faster if the text differs in only a few fields from `known_text`,
 * the string of `known`. It may accept a key that is given twice. */
cktune_status instance_parse_like(const char *text, const char *known_text,
                                  const struct instance *known, struct instance *out);

/* Resets the launch parameters to their defaults, so all instances of one kernel give the same. */
struct instance instance_kernel(const struct instance *instance);

/* Sets the launch version to that of a stored kernel. False if the family cannot launch it. */
bool instance_set_launch_version(struct instance *instance, int launch_version);

/* NULL if the instance can be compiled for the architecture, else the reason (a static string). */
const char *instance_config_error(const struct instance *instance,
                                  const struct architecture *architecture);

/* NULL if the instance can be compiled and solves the problem, else the reason (a static string).
 */
const char *instance_rejection(const struct instance *instance, const cktune_problem *problem,
                               const struct target *target);

/* The functions below take only an instance that can be compiled, and a problem that it solves. */

cktune_traits instance_traits(const struct instance *instance,
                              const struct architecture *architecture);

/* Whether it adds up each output's terms in the one order that all such instances of its signature
 * keep on this architecture, whatever their family, their tile and the count of rows. */
bool instance_is_batch_invariant(const struct instance *instance,
                                 const struct architecture *architecture);

/* The alignment that A, B, C, D and bias need. */
int instance_alignment_bytes(const struct instance *instance);

#define SOURCE_BYTES 4096

/* The translation unit: its parameters as macros, then #include lines for files in kernel_src/.
 * Empty if the family has no source. */
void instance_source(const struct instance *instance, const struct architecture *architecture,
                     char text[SOURCE_BYTES]);

/* An instance that takes any sizes and any alignment of this problem's signature, from the first
 * family that has one. */
cktune_status instance_general(const cktune_problem *problem, const struct target *target,
                               struct instance *out);

/* Whether an infinity or a NaN in the problem can reach outputs that do not depend on it. */
bool instance_spreads_non_finite(const struct instance *instance, const cktune_problem *problem);
