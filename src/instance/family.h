/* A family: one way to compute problems. Everything else reaches it through this table. */
#pragma once

#include "src/instance/launch.h"
#include "src/instance/parameter.h"

/* One launch, as the caller asked for it. */
struct call {
    const struct loaded_kernel *kernel;
    const struct instance *instance;
    struct query query;
    const cktune_buffers *buffers;
    void *stream;
};

/* What a family's rough cost needs to know of one kernel. */
struct kernel_shape {
    int32_t tile;
    int32_t vector;    /* the alignment that it needs, in elements */
    int32_t can_split; /* 1 if a launch may set its ROLE_SPLIT parameter, else 0 */
    int32_t unused;    /* makes a shape one SIMD register */
};

struct kernel_summary {
    int32_t mapping[6]; /* the values, apart from the shape, that the rough cost depends on */
    struct kernel_shape shape;
};

/* Its functions see only the operations that it takes. From `config_error` on, they get a valid
 * signature, and each may assume what those above it have checked. */
struct family {
    const char *name;
    uint32_t operations; /* that it takes: an OPERATION_BIT() for each */

    /* A launch version covers a kernel's arguments, grid, shared memory, workspace and supported
     * problems, and is stored with the kernel. New kernels are compiled for `launch_version`.
     * `rejection`, `needs` and `launch` must handle every version from the oldest on, and find a
     * kernel's in its instance. */
    int oldest_launch_version, launch_version;

    const struct parameter *parameters; /* ended by a zeroed row */

    /* Only for the family `custom`, whose parameters differ from kernel to kernel. They write and
     * read all that follows the family's name in an instance's string. */
    void (*print)(const struct instance *, struct text *);
    cktune_status (*parse)(char *fields, struct instance *);

    /* The names of the kernels in a code object, ended by NULL. Only the first must be there. */
    const char *const *entry_points;

    /* Whether it has any instance for the problem. NULL means always. */
    bool (*applies)(const struct query *);

    /* Turns an instance with default values into the one that takes any sizes and any alignment.
     * NULL if the family has none. */
    void (*general)(const struct query *, struct instance *);

    /* NULL if the instance can be compiled for the architecture, else the reason. */
    const char *(*config_error)(const struct instance *, const struct architecture *);

    /* Completes traits that already describe the signature. */
    void (*traits)(const struct instance *, const struct architecture *, cktune_traits *);

    int (*alignment_bytes)(const struct instance *);

    /* See instance_is_batch_invariant(). NULL means never. */
    bool (*is_batch_invariant)(const struct instance *, const struct architecture *);

    /* Adds the macros that follow from the parameters, and the #include lines. NULL if the family
     * has nothing to compile. */
    void (*source)(const struct instance *, const struct architecture *, struct text *);

    /* Only for the family `vendor`, whose instances hold a library's algorithm. Those bytes are
     * stored and loaded in place of a code object. Returns their count. */
    size_t (*algorithm)(const struct instance *, const void **bytes);

    /* NULL if the instance solves the problem, else the reason. */
    const char *(*rejection)(const struct instance *, const struct query *);

    /* Whether an infinity or a NaN can reach outputs that do not depend on it. NULL means never. */
    bool (*spreads_non_finite)(const struct instance *, const cktune_problem *);

    /* Infinite for a problem that it rejects. NULL if the family has no cost model. */
    double (*time_us)(const struct instance *, const struct query *);

    /* For a lookup's prefilter. A family has both or neither; with neither, no kernel is filtered
     * out for its cost. `rough_costs` ranks `count` kernels that share the instance's mapping. For
     * each shape it writes a cost in the units of the `rough_` constants of struct costs (infinite
     * if it cannot solve the problem), and the split that fills the chip. It may instead return
     * false if none can. */
    struct kernel_summary (*summarize)(const struct instance *);
    bool (*rough_costs)(const struct instance *, const struct query *, const struct kernel_shape *,
                        size_t count, float *costs, float *splits);

    struct launch_needs (*needs)(const struct instance *, const struct query *);

    /* `load` gets a kernel whose device and family are set. `unload` is called once after every
     * `load`, even one that failed. Most families use code_object_load() and code_object_unload().
     */
    cktune_status (*load)(struct loaded_kernel *, const struct instance *, const void *code,
                          size_t bytes);
    void (*unload)(struct loaded_kernel *);

    /* The buffers are checked already. */
    cktune_status (*launch)(const struct call *);

    const struct tiled_family *tiled; /* NULL unless src/tiled/ plans its launches */
};

/* The registry, ended by NULL: see src/families/table.c. */
extern const struct family *const families[];

static inline const struct family *family_of(const struct instance *instance)
{
    return families[instance->family];
}

/* Such an instance runs only on a GPU, and only for the problem that it was tuned for. */
static inline bool instance_is_vendors(const struct instance *instance)
{
    return family_of(instance)->algorithm != NULL;
}

static inline bool family_takes(const struct family *family, int32_t operation)
{
    return family->operations & OPERATION_BIT(operation);
}

/* CKTUNE_ERROR_UNSUPPORTED, with the known names, if there is none of this name. */
cktune_status family_find(const char *name, int32_t *index);

/* The instance with this signature, the current launch version and default values. */
struct instance family_defaults(int32_t family, struct signature signature);

/* Loads a code object through the device, and finds the family's entry points in it. */
cktune_status code_object_load(struct loaded_kernel *kernel, const struct instance *instance,
                               const void *code, size_t bytes);
void code_object_unload(struct loaded_kernel *kernel);

/* Queues one of the call's kernels, by its index in the family's entry points. */
cktune_status call_entry(const struct call *call, int entry, struct grid grid,
                         const void *arguments, size_t argument_bytes);
