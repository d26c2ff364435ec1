/* The kernel cache. Everything is lazy: a kernel's instance string is parsed when a lookup first
 * considers it, and its code is read, checked and loaded when a lookup first chooses it. The
 * strings of records' instances are read in batches, and each is parsed when the index or a lookup
 * asks for it. */
#include "src/library/kernel_cache.h"
#include "db/scan.h"
#include "src/instance/family.h"
#include "src/library/binding.h"
#include "src/library/withdrawn.h"

#include <stdlib.h>

/* Locking the file for a query costs as much as dozens of rows, so one query reads this many
 * instance strings. */
#define STRINGS_PER_QUERY 64

static cktune_status find_or_add_kernel(struct kernel_cache *cache, const struct db_kernel *stored,
                                        struct kernel **out)
{
    *out = map_get(&cache->kernels, (uint64_t)stored->id);
    if (*out)
        return CKTUNE_OK;
    size_t name_bytes = strlen(stored->instance) + 1;
    struct kernel *kernel = malloc(sizeof *kernel + name_bytes);
    if (!kernel)
        return out_of_memory();
    *kernel = (struct kernel){.verified = DB_UNVERIFIED,
                              .wrong = wrong_kernels_find(&cache->binding->wrong_kernels, stored),
                              .kernel_cache = cache,
                              .stored = *stored};
    kernel->stored.instance = memcpy(kernel + 1, stored->instance, name_bytes);
    cktune_status status = map_add(&cache->kernels, (uint64_t)stored->id, kernel);
    if (status == CKTUNE_OK)
        *out = kernel;
    else
        free(kernel);
    return status;
}

static cktune_status add_visited_kernel(void *cache, const char *architecture,
                                        const struct db_kernel *stored)
{
    (void)architecture;
    struct kernel *kernel;
    return find_or_add_kernel(cache, stored, &kernel);
}

static const struct architecture *architecture_of(const struct kernel_cache *cache)
{
    return cache->binding->target.architecture;
}

cktune_status kernel_cache_read_all(struct kernel_cache *cache)
{
    if (!cache->complete)
        TRY(db_kernels(cache->db, architecture_of(cache)->name, add_visited_kernel, cache));
    cache->complete = true;
    return CKTUNE_OK;
}

bool kernel_is_usable(struct kernel *kernel)
{
    if (kernel->state == KERNEL_UNREAD) {
        const struct architecture *architecture = architecture_of(kernel->kernel_cache);
        bool known =
            instance_parse(kernel->stored.instance, &kernel->instance) == CKTUNE_OK &&
            instance_set_launch_version(&kernel->instance, kernel->stored.launch_version) &&
            !instance_config_error(&kernel->instance, architecture) &&
            !is_withdrawn(withdrawals, architecture->name, &kernel->stored);
        kernel->state = known ? KERNEL_KNOWN : KERNEL_UNUSABLE;
    }
    return kernel->state != KERNEL_UNUSABLE;
}

struct cached_instance *kernel_find_instance(const struct kernel *kernel,
                                             const struct instance *instance)
{
    struct cached_instance *cached = kernel->instances;
    while (cached && memcmp(&cached->instance, instance, sizeof *instance) != 0)
        cached = cached->next;
    return cached;
}

cktune_status kernel_add_instance(struct kernel *kernel, const struct instance *instance,
                                  struct cached_instance **out)
{
    *out = kernel_find_instance(kernel, instance);
    if (*out)
        return CKTUNE_OK;
    *out = malloc(sizeof **out);
    if (!*out)
        return out_of_memory();
    **out = (struct cached_instance){kernel, *instance, .next = kernel->instances};
    kernel->instances = *out;
    return CKTUNE_OK;
}

/* Gives NULL unless the text is an instance of this kernel. The checksum only proves that the code
 * belongs to the kernel, not that a record does. */
static cktune_status instance_from_text(struct kernel *kernel, const char *text,
                                        struct cached_instance **out)
{
    struct instance instance;
    *out = NULL;
    if (!kernel_is_usable(kernel) || instance_parse_like(text, kernel->stored.instance,
                                                         &kernel->instance, &instance) != CKTUNE_OK)
        return CKTUNE_OK;
    instance.launch_version = kernel->instance.launch_version;
    struct instance kernel_instance = instance_kernel(&instance);
    if (memcmp(&kernel_instance, &kernel->instance, sizeof kernel_instance) != 0 ||
        instance_config_error(&instance, architecture_of(kernel->kernel_cache)))
        return CKTUNE_OK;
    return kernel_add_instance(kernel, &instance, out);
}

cktune_status kernel_cache_read_record(struct kernel_cache *cache, const struct db_record *record,
                                       struct cached_instance **out)
{
    struct kernel *kernel;
    *out = NULL;
    if (record->failure || record->verified == DB_UNVERIFIED || !record->kernel.stored)
        return CKTUNE_OK;
    TRY(find_or_add_kernel(cache, &record->kernel, &kernel));
    return instance_from_text(kernel, record->instance, out);
}

static cktune_status add_string(void *strings, int64_t id, const char *text)
{
    if (map_get(strings, (uint64_t)id))
        return CKTUNE_OK;
    char *copy = strdup(text);
    cktune_status status = copy ? map_add(strings, (uint64_t)id, copy) : out_of_memory();
    if (status != CKTUNE_OK)
        free(copy);
    return status;
}

/* Gives NULL if the database has no such instance. */
static cktune_status read_string(struct kernel_cache *cache, int64_t id, const char **out)
{
    int64_t first = id - id % STRINGS_PER_QUERY;
    if (!map_get(&cache->strings, (uint64_t)id))
        TRY(db_instances(cache->db, first, first + STRINGS_PER_QUERY - 1, add_string,
                         &cache->strings));
    *out = map_get(&cache->strings, (uint64_t)id);
    return CKTUNE_OK;
}

static cktune_status find_or_parse_instance(struct kernel *kernel, uint32_t instance_id,
                                            struct cached_instance **out)
{
    struct kernel_cache *cache = kernel->kernel_cache;
    uint64_t key = (uint64_t)kernel->stored.id << 32 | instance_id;
    *out = map_get(&cache->instances, key);
    if (*out)
        return CKTUNE_OK;
    const char *text;
    TRY(read_string(cache, instance_id, &text));
    if (text)
        TRY(instance_from_text(kernel, text, out));
    return *out ? map_add(&cache->instances, key, *out) : CKTUNE_OK;
}

cktune_status kernel_read_instance(struct kernel *kernel, uint32_t instance_id,
                                   struct cached_instance **cached)
{
    if (!kernel_is_usable(kernel))
        *cached = NULL;
    else if (!*cached)
        TRY(find_or_parse_instance(kernel, instance_id, cached));
    return CKTUNE_OK;
}

/* A named target loads no kernel. But it serves a vendor's algorithm only if a GPU here would. */
static cktune_status check_algorithm(const struct kernel *kernel)
{
    struct device *device;
    struct loaded_kernel loaded;
    const void *algorithm;
    size_t bytes = family_of(&kernel->instance)->algorithm(&kernel->instance, &algorithm);
    TRY(binding_gpu(kernel->kernel_cache->binding, &device));
    TRY(kernel_load(device, &kernel->instance, algorithm, bytes, &loaded));
    kernel_unload(&loaded);
    return CKTUNE_OK;
}

/* A prebuilt database cannot be changed, so the user's own records that one of its kernels is
 * wrong. */
static cktune_status check_earlier_layers(const struct kernel *kernel)
{
    const struct kernel_cache *own = kernel->kernel_cache;
    bool wrong = kernel->wrong && &own->binding->kernel_caches[kernel->wrong->first_layer] < own;
    return wrong ? failure(CKTUNE_ERROR_NOT_FOUND,
                           "%s has given a wrong result or faulted; tune the problem",
                           kernel->stored.instance)
                 : CKTUNE_OK;
}

cktune_status kernel_prepare(struct kernel *kernel)
{
    if (kernel->state == KERNEL_READY)
        return CKTUNE_OK;
    struct device *device = kernel->kernel_cache->binding->device;
    void *code = NULL;
    size_t bytes = 0;
    cktune_status status = check_earlier_layers(kernel);
    if (status == CKTUNE_OK)
        status = db_read_code(kernel->kernel_cache->db, architecture_of(kernel->kernel_cache)->name,
                              &kernel->stored, device ? &code : NULL, &bytes);
    struct loaded_kernel loaded = {0};
    if (status == CKTUNE_OK && device)
        status = kernel_load(device, &kernel->instance, code, bytes, &loaded);
    else if (status == CKTUNE_OK && instance_is_vendors(&kernel->instance))
        status = check_algorithm(kernel);
    free(code);
    if (status == CKTUNE_OK) {
        kernel->loaded = loaded;
        kernel->state = KERNEL_READY;
    } else if (status != CKTUNE_ERROR_MEMORY && status != CKTUNE_ERROR_SYSTEM) {
        kernel->state = KERNEL_UNUSABLE;
    }
    return status;
}

static void free_kernel(void *value)
{
    struct kernel *kernel = value;
    kernel_unload(&kernel->loaded);
    for (struct cached_instance *cached = kernel->instances, *next; cached; cached = next) {
        next = cached->next;
        free(cached);
    }
    free(kernel);
}

void kernel_cache_free(struct kernel_cache *cache)
{
    map_free(&cache->strings, free);
    map_free(&cache->instances, NULL);
    map_free(&cache->kernels, free_kernel);
}
