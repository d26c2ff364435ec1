/* hip_double_teach [INSTANCE]...: teaches the double these instances, and the verifier's kernels.
 */
#include "tests/src/driver/hip_double/lessons.h"
#include "tuner/compile/compile.h"
#include "tuner/compile/files.h"
#include "tuner/verify/verify.h"

static cktune_status teach(struct compile_pool *pool, const struct architecture *architecture,
                           const char *source)
{
    struct compile_request for_device = {architecture, COMPILE_FOR_DEVICE, source};
    struct compile_request for_emulator = {architecture, COMPILE_FOR_EMULATOR, source};
    struct compiled real = {0};
    struct compiled emulated = {0};
    TRY(compile_submit(pool, &for_emulator));
    cktune_status status = compile_wait(pool, &for_device, &real);
    if (status == CKTUNE_OK)
        status = compile_wait(pool, &for_emulator, &emulated);
    if (status == CKTUNE_OK) {
        char path[PATH_MAX];
        lesson_path(real.code, real.bytes, path);
        if (!write_whole_file(path, emulated.code, emulated.bytes))
            status = failure(CKTUNE_ERROR_SYSTEM, "cannot write %s", path);
    }
    compiled_free(&real);
    compiled_free(&emulated);
    return status;
}

static cktune_status teach_all(struct compile_pool *pool, char **instances)
{
    const struct architecture *architecture = NULL;
    const char *name = setting_from("HIP_DOUBLE_ARCH");
    char source[SOURCE_BYTES];
    TRY(architecture_find(name ? name : "", &architecture));
    for (; *instances; instances++) {
        struct instance instance;
        TRY(instance_parse(*instances, &instance));
        instance_source(&instance, architecture, source);
        TRY(teach(pool, architecture, source));
    }
    verifier_source(architecture, source);
    return teach(pool, architecture, source);
}

int main(int argc, char **argv)
{
    struct compile_pool *pool = NULL;
    (void)argc;
    cktune_status status = compile_pool_open(0, &pool);
    if (status == CKTUNE_OK)
        status = teach_all(pool, argv + 1);
    compile_pool_close(pool);
    if (status != CKTUNE_OK)
        (void)fprintf(stderr, "hip_double_teach: %s\n", cktune_message());
    return status != CKTUNE_OK;
}
