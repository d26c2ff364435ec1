/* The kernels and instances that one binding has read from one database. Their addresses stay valid
 * until the cache is freed. Call every function under the databases' lock. */
#pragma once

#include "db/db.h"
#include "src/instance/launch.h"
#include "src/library/wrong_kernels.h"
#include "src/util/map.h"

struct kernel_cache {
    struct db *db;
    cktune_binding *binding;
    struct map kernels;   /* by id */
    struct map instances; /* by kernel id and instance id; the kernels own them */
    struct map strings;   /* of instances, by id */
    uint32_t index_count; /* of the indexes that were begun */
    bool complete;        /* it has every kernel of the architecture */
};

enum kernel_state {
    KERNEL_UNREAD,
    KERNEL_KNOWN,   /* this version can launch `instance` */
    KERNEL_READY,   /* its checksum is right, and on a device it is loaded */
    KERNEL_UNUSABLE /* unknown, withdrawn, wrong, damaged, or refused by the device */
};

/* The fields that a lookup reads of every candidate come first, to share a cache line. */
struct kernel {
    enum kernel_state state;
    int32_t verified;          /* the best in the indexes read so far, or DB_UNVERIFIED */
    uint32_t best_instance_id; /* of a record in them: a winner, if it has one */
    struct cached_instance *best_instance; /* the same, once it is read */
    bool any_failed;                       /* of its instances */
    const struct wrong_kernel *wrong; /* if set, it serves no problem that it was not verified on */

    uint32_t wins;                 /* in those indexes */
    uint32_t tuned_in, general_in; /* the number of the last index that put it in that list */
    struct cached_instance *instances;
    struct kernel_cache *kernel_cache;
    struct db_kernel stored;
    struct instance instance;
    struct loaded_kernel loaded;
};

/* A kernel with its launch parameters set. */
struct cached_instance {
    struct kernel *kernel;
    struct instance instance;
    bool failed; /* on some problem in an index */
    struct cached_instance *next;
};

/* Adds every stored kernel of the binding's architecture. */
cktune_status kernel_cache_read_all(struct kernel_cache *cache);

/* These two give NULL for a record that this version cannot serve. The second reads nothing if
 * `*cached` is set already, so a caller keeps that pointer beside the id. */
cktune_status kernel_cache_read_record(struct kernel_cache *cache, const struct db_record *record,
                                       struct cached_instance **out);
cktune_status kernel_read_instance(struct kernel *kernel, uint32_t instance_id,
                                   struct cached_instance **cached);

/* Whether this version can launch the kernel. The first call parses its instance. */
bool kernel_is_usable(struct kernel *kernel);

/* The first gives NULL for an instance that is not cached. The second then adds it. */
struct cached_instance *kernel_find_instance(const struct kernel *kernel,
                                             const struct instance *instance);
cktune_status kernel_add_instance(struct kernel *kernel, const struct instance *instance,
                                  struct cached_instance **out);

/* Checks a usable kernel's code and loads it. After a failure the kernel is marked unusable, unless
 * the cause may pass, such as a lack of memory. */
cktune_status kernel_prepare(struct kernel *kernel);

void kernel_cache_free(struct kernel_cache *cache);
