/* Binds databases to a device or a named target, and sorts their stored targets by how much a
 * lookup should trust them. */
#include "src/library/binding.h"
#include "db/scan.h"
#include "src/custom/registry.h"
#include "src/driver/driver.h"
#include "src/library/custom_lookup.h"
#include "src/library/index.h"
#include "src/library/prefilter.h"
#include "src/util/sized.h"

#include <math.h>
#include <stdlib.h>

/* Smaller is better: the same model of card, then another card, then estimates. The ratio of
 * compute units breaks ties. */
static double target_distance(const struct target *own, const struct target *stored)
{
    int model_rank = !stored->model[0] ? 2 : strcmp(stored->model, own->model) != 0;
    return 100 * model_rank + fabs(log((double)stored->compute_units / own->compute_units));
}

static cktune_status add_source(void *context, const struct db_target *stored, int64_t target_id)
{
    struct source source = {.kernel_cache = context, .target_id = target_id};
    cktune_binding *binding = source.kernel_cache->binding;
    if (stored->compute_units < 1 || target_make(stored->architecture, stored->compute_units,
                                                 stored->model, &source.target) != CKTUNE_OK)
        return CKTUNE_OK;
    struct source *sources =
        realloc(binding->sources, (binding->source_count + 1) * sizeof *sources);
    if (!sources)
        return out_of_memory();
    binding->sources = sources;

    size_t at = binding->source_count++;
    double own = target_distance(&binding->target, &source.target);
    for (; at > 0 && target_distance(&binding->target, &sources[at - 1].target) > own; at--)
        sources[at] = sources[at - 1];
    sources[at] = source;
    return CKTUNE_OK;
}

static cktune_status read_sources(void *context)
{
    cktune_binding *binding = context;
    const cktune_databases *databases = binding->databases;
    binding->source_count = 0;
    for (size_t i = 0; i < databases->count; i++) {
        binding->kernel_caches[i] = (struct kernel_cache){databases->layers[i], binding};
        TRY(registry_add_stored(databases->layers[i]));
        TRY(wrong_kernels_read(&binding->wrong_kernels, databases->layers[i], i,
                               binding->target.architecture->name));
        TRY(db_targets(databases->layers[i], binding->target.architecture->name, add_source,
                       &binding->kernel_caches[i]));
    }
    return CKTUNE_OK;
}

static cktune_status find_sources(cktune_binding *binding)
{
    binding->kernel_caches = calloc(binding->databases->count + 1, sizeof *binding->kernel_caches);
    return binding->kernel_caches ? databases_run(binding->databases, read_sources, binding)
                                  : out_of_memory();
}

cktune_status bind_to(cktune_databases *databases, const struct target *target,
                      struct device *device, cktune_binding **out)
{
    cktune_binding *binding = malloc(sizeof *binding);
    if (!binding) {
        if (device)
            device->calls->close(device);
        return out_of_memory();
    }
    *binding = (cktune_binding){.databases = databases, .target = *target, .device = device};
    cache_hasher_make(&binding->hasher);
    cktune_status status = miss_log_open(&binding->miss_log);
    if (status == CKTUNE_OK)
        status = find_sources(binding);
    if (status == CKTUNE_OK)
        *out = binding;
    else
        cktune_unbind(binding);
    return status;
}

cktune_status binding_gpu(cktune_binding *binding, struct device **out)
{
    int count = 0;
    if (!binding->local_gpu)
        (void)driver_count(&count);
    for (int i = 0; i < count && !binding->local_gpu; i++) {
        struct gpu gpu;
        if (driver_describe(i, &gpu) == CKTUNE_OK &&
            gpu.target.architecture == binding->target.architecture &&
            gpu.target.compute_units == binding->target.compute_units)
            TRY(driver_open(i, &binding->local_gpu));
    }
    *out = binding->local_gpu;
    return *out ? CKTUNE_OK
                : failure(CKTUNE_ERROR_NOT_FOUND, "a vendor's algorithm needs a %s GPU to load on",
                          binding->target.architecture->name);
}

static cktune_status check_call(const cktune_databases *databases, cktune_binding **out)
{
    if (out)
        *out = NULL;
    if (!databases || !out)
        return bad_argument("`%s` is NULL", out ? "databases" : "out");
    return databases_check_process(databases);
}

cktune_status cktune_bind_device(cktune_databases *databases, int device, cktune_binding **out)
{
    struct device *opened;
    TRY(check_call(databases, out));
    TRY(driver_open(device, &opened));
    return bind_to(databases, &opened->target, opened, out);
}

cktune_status cktune_bind_target(cktune_databases *databases, const char *architecture,
                                 int compute_units, const char *model, cktune_binding **out)
{
    struct target target;
    TRY(check_call(databases, out));
    TRY(target_make(architecture ? architecture : "", compute_units, model, &target));
    return bind_to(databases, &target, NULL, out);
}

cktune_status cktune_binding_target(const cktune_binding *binding, cktune_target *target)
{
    TRY(SIZED_CHECK(cktune_target, target));
    if (!binding)
        return bad_argument("the binding is NULL");
    const struct target *own = &binding->target;
    cktune_target value = {sizeof value, own->architecture->name, own->model, own->compute_units};
    sized_copy(target, target->size, &value);
    return CKTUNE_OK;
}

void cktune_write_misses(cktune_binding *binding)
{
    if (!binding || databases_are_inherited(binding->databases))
        return;
    pthread_mutex_lock(&binding->databases->lock);
    miss_log_write(&binding->miss_log);
    pthread_mutex_unlock(&binding->databases->lock);
}

void cktune_unbind(cktune_binding *binding)
{
    if (!binding || databases_are_inherited(binding->databases))
        return;
    map_free(&binding->wrong_kernels, free);
    map_free(&binding->causes, free);
    map_free(&binding->custom_kernels, custom_winners_free);
    map_free(&binding->prefilters[0], prefilter_free);
    map_free(&binding->prefilters[1], prefilter_free);
    miss_log_close(&binding->miss_log);
    cache_free(&binding->cache);
    for (size_t i = 0; i < binding->source_count; i++)
        map_free(&binding->sources[i].indexes, index_free);
    for (size_t i = 0; binding->kernel_caches && i < binding->databases->count; i++)
        kernel_cache_free(&binding->kernel_caches[i]);
    if (binding->device)
        binding->device->calls->close(binding->device);
    if (binding->local_gpu)
        binding->local_gpu->calls->close(binding->local_gpu);
    free(binding->sources);
    free(binding->kernel_caches);
    free(binding);
}
