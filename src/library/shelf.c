/* Reads kernels and their instances as lookups come to need them, and loads their code. */
#include "src/library/shelf.h"
#include "db/survey.h"
#include "src/library/binding.h"
#include "src/library/withdrawn.h"

#include <stdlib.h>

static cktune_status shelf_kernel(struct shelf *shelf, const struct db_kernel *stored,
                                  struct kernel **out)
{
    *out = map_get(&shelf->kernels, (uint64_t)stored->id);
    if (*out)
        return CKTUNE_OK;
    size_t name_bytes = strlen(stored->instance) + 1;
    struct kernel *kernel = malloc(sizeof *kernel + name_bytes);
    if (!kernel)
        return out_of_memory();
    *kernel = (struct kernel){shelf, *stored, .verified = DB_UNVERIFIED};
    kernel->stored.instance = memcpy(kernel + 1, stored->instance, name_bytes);
    cktune_status status = map_add(&shelf->kernels, (uint64_t)stored->id, kernel);
    if (status == CKTUNE_OK)
        *out = kernel;
    else
        free(kernel);
    return status;
}

static cktune_status shelve(void *shelf, const char *architecture, const struct db_kernel *stored)
{
    (void)architecture;
    struct kernel *kernel;
    return shelf_kernel(shelf, stored, &kernel);
}

static const struct architecture *architecture_of(const struct shelf *shelf)
{
    return shelf->binding->target.architecture;
}

cktune_status shelf_complete(struct shelf *shelf)
{
    if (!shelf->complete)
        TRY(db_kernels(shelf->db, architecture_of(shelf)->name, shelve, shelf));
    shelf->complete = true;
    return CKTUNE_OK;
}

bool kernel_is_usable(struct kernel *kernel)
{
    if (kernel->state == KERNEL_UNREAD) {
        const struct architecture *architecture = architecture_of(kernel->shelf);
        bool known = instance_parse(kernel->stored.instance, &kernel->instance) == CKTUNE_OK &&
                     kernel->stored.launch_version == instance_launch_version(&kernel->instance) &&
                     !instance_flaw(&kernel->instance, architecture) &&
                     !is_withdrawn(withdrawals, architecture->name, &kernel->stored);
        kernel->state = known ? KERNEL_KNOWN : KERNEL_UNUSABLE;
    }
    return kernel->state != KERNEL_UNUSABLE;
}

struct offer *kernel_find_offer(const struct kernel *kernel, const struct instance *instance)
{
    struct offer *offer = kernel->offers;
    while (offer && memcmp(&offer->instance, instance, sizeof *instance) != 0)
        offer = offer->next;
    return offer;
}

cktune_status kernel_offer(struct kernel *kernel, const struct instance *instance,
                           struct offer **out)
{
    *out = kernel_find_offer(kernel, instance);
    if (*out)
        return CKTUNE_OK;
    *out = malloc(sizeof **out);
    if (!*out)
        return out_of_memory();
    **out = (struct offer){kernel, *instance, .next = kernel->offers};
    kernel->offers = *out;
    return CKTUNE_OK;
}

/* The checksum ties code to its kernel's instance. This ties the record's instance to that. */
static cktune_status offer_from_text(struct kernel *kernel, const char *text, struct offer **out)
{
    struct instance instance;
    *out = NULL;
    if (!kernel_is_usable(kernel) || instance_parse(text, &instance) != CKTUNE_OK)
        return CKTUNE_OK;
    struct instance at_rest = instance_kernel(&instance);
    if (memcmp(&at_rest, &kernel->instance, sizeof at_rest) != 0 ||
        instance_flaw(&instance, architecture_of(kernel->shelf)))
        return CKTUNE_OK;
    return kernel_offer(kernel, &instance, out);
}

cktune_status shelf_record_offer(struct shelf *shelf, const struct db_record *record,
                                 struct offer **out)
{
    struct kernel *kernel;
    *out = NULL;
    if (record->failure || record->verified == DB_UNVERIFIED || !record->kernel.stored)
        return CKTUNE_OK;
    TRY(shelf_kernel(shelf, &record->kernel, &kernel));
    return offer_from_text(kernel, record->instance, out);
}

cktune_status kernel_stored_offer(struct kernel *kernel, uint32_t instance_id, struct offer **out)
{
    struct shelf *shelf = kernel->shelf;
    uint64_t key = (uint64_t)kernel->stored.id << 32 | instance_id;
    bool usable = kernel_is_usable(kernel);
    *out = usable ? map_get(&shelf->offers, key) : NULL;
    if (*out || !usable)
        return CKTUNE_OK;
    char text[CKTUNE_INSTANCE_BYTES];
    TRY(db_instance(shelf->db, instance_id, text));
    TRY(offer_from_text(kernel, text, out));
    return *out ? map_add(&shelf->offers, key, *out) : CKTUNE_OK;
}

cktune_status kernel_prepare(struct kernel *kernel)
{
    if (kernel->state == KERNEL_READY)
        return CKTUNE_OK;
    struct device *device = kernel->shelf->binding->device;
    void *code = NULL;
    size_t bytes = 0;
    cktune_status status = db_read_code(kernel->shelf->db, architecture_of(kernel->shelf)->name,
                                        &kernel->stored, device ? &code : NULL, &bytes);
    struct loaded_kernel loaded = {0};
    if (status == CKTUNE_OK && device)
        status = kernel_load(device, code, bytes, &loaded);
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
    for (struct offer *offer = kernel->offers, *next; offer; offer = next) {
        next = offer->next;
        free(offer);
    }
    free(kernel);
}

void shelf_free(struct shelf *shelf)
{
    map_free(&shelf->offers, NULL);
    map_free(&shelf->kernels, free_kernel);
}
