/* Compiles stored instances again. */
#include "tuner/upkeep/forge.h"

#include "tuner/compile/instance_request.h"

#include <stdlib.h>
#include <xxhash.h>

cktune_status forge_open(int jobs, struct forge *out)
{
    *out = (struct forge){0};
    return compile_pool_open(jobs, &out->pool);
}

static void free_forged(void *value)
{
    struct forged *forged = value;
    compiled_free(&forged->compiled);
    free(forged);
}

void forge_close(struct forge *forge)
{
    compile_pool_close(forge->pool);
    map_free(&forge->kernels, free_forged);
}

static cktune_status todays_build(const struct forge *forge,
                                  const struct architecture *architecture, int64_t *build)
{
    const struct compiler *compiler;
    char source[SOURCE_HASH_BYTES], title[COMPILER_TITLE_BYTES];
    TRY(compile_compiler(forge->pool, architecture, COMPILE_FOR_DEVICE, &compiler));
    compile_source_hash(forge->pool, source);
    compiler_title(compiler, title);
    *build =
        db_build(&(struct db_run){.compiler = title, .flags = compiler->flags, .source = source});
    return CKTUNE_OK;
}

static cktune_status read_kernel(const char *architecture, const char *instance, struct forged *out)
{
    if (architecture_find(architecture, &out->architecture) != CKTUNE_OK ||
        instance_parse(instance, &out->instance) != CKTUNE_OK)
        return CKTUNE_ERROR_UNSUPPORTED;
    const char *flaw = instance_flaw(&out->instance, out->architecture);
    if (flaw)
        return failure(CKTUNE_ERROR_UNSUPPORTED, "%s", flaw);
    out->instance = instance_kernel(&out->instance);
    instance_print(&out->instance, out->name);
    out->kernel.launch_version = instance_launch_version(&out->instance);
    return CKTUNE_OK;
}

cktune_status forge_find(struct forge *forge, const char *architecture, const char *instance,
                         struct forged **out)
{
    struct forged named = {0};
    TRY(read_kernel(architecture, instance, &named));
    uint64_t key =
        XXH3_64bits_withSeed(named.name, strlen(named.name), (uintptr_t)named.architecture);
    *out = map_get(&forge->kernels, key);
    if (*out)
        return CKTUNE_OK;
    TRY(todays_build(forge, named.architecture, &named.kernel.build));
    struct forged *forged = malloc(sizeof *forged);
    if (!forged)
        return out_of_memory();
    *forged = named;
    forged->kernel.instance = forged->name;
    cktune_status status = map_add(&forge->kernels, key, forged);
    if (status == CKTUNE_OK)
        *out = forged;
    else
        free(forged);
    return status;
}

cktune_status forge_start(struct forge *forge, const struct forged *forged)
{
    char source[SOURCE_BYTES];
    struct compile_request request =
        instance_request(&forged->instance, forged->architecture, COMPILE_FOR_DEVICE, source);
    return compile_submit(forge->pool, &request);
}

cktune_status forge_finish(struct forge *forge, struct forged *forged)
{
    if (forged->kernel.code)
        return CKTUNE_OK;
    char source[SOURCE_BYTES];
    struct compile_request request =
        instance_request(&forged->instance, forged->architecture, COMPILE_FOR_DEVICE, source);
    struct compiled compiled = {0};
    cktune_status status = compile_wait(forge->pool, &request, &compiled);
    if (status != CKTUNE_OK) {
        compiled_free(&compiled);
        return failure(status, "it does not compile: %s", cktune_message());
    }
    forged->compiled = compiled;
    forged->kernel.code = compiled.code;
    forged->kernel.code_bytes = compiled.bytes;
    return CKTUNE_OK;
}
