/* Looks up a bf16 GEMM and, given a GPU, launches it and checks the result.
 *
 *     cktune-example [-d DATABASE] [-a ARCHITECTURE] [M N K]
 *
 * With -a, or with no GPU, it only looks the problem up. */
#include "gpu_memory.h"

#include <cktune/cktune.h>

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void check(cktune_status status)
{
    if (status != CKTUNE_OK) {
        (void)fprintf(stderr, "cktune-example: %s\n", cktune_message());
        exit(1);
    }
}

/* Rounds to the nearest, and a tie to even. */
static uint16_t to_bf16(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/* Small integers, so that every sum is exact in any order. */
static int element(int64_t seed, int64_t index)
{
    uint64_t hash = (uint64_t)(2 * index + seed + 1) * 0x9e3779b97f4a7c15;
    return (int)((hash ^ hash >> 29) * 0xbf58476d1ce4e5b9 >> 61) - 4;
}

static uint16_t *host_array(int64_t count)
{
    uint16_t *array = calloc((size_t)count, sizeof *array);
    if (!array) {
        perror("cktune-example");
        exit(1);
    }
    return array;
}

static void *device_matrix(int64_t seed, int64_t count)
{
    uint16_t *host = host_array(count);
    for (int64_t i = 0; i < count; i++)
        host[i] = to_bf16((float)element(seed, i));
    void *device = gpu_allocate((size_t)count * sizeof *host);
    gpu_upload(device, host, (size_t)count * sizeof *host);
    free(host);
    return device;
}

/* Checks all of a small product, and elements spread over a large one. */
static int is_right(const cktune_problem *problem, const uint16_t *d)
{
    int64_t n = problem->n, k = problem->k, count = problem->m * n, wrong = 0, checked = 0;
    for (int64_t at = count - 1; at >= 0; at -= (count * k >> 28) | 1, checked++) {
        int64_t sum = 0;
        for (int64_t i = 0; i < k; i++)
            sum += (int64_t)element(0, at / n * k + i) * element(1, at % n * k + i);
        wrong += d[at] != to_bf16((float)sum);
    }
    printf("%s: %lld of %lld checked elements are wrong\n", wrong ? "FAILED" : "passed",
           (long long)wrong, (long long)checked);
    return !wrong;
}

static int launch_and_check(const cktune_choice *choice, const cktune_problem *problem)
{
    int64_t count = problem->m * problem->n;
    void *a = device_matrix(0, problem->m * problem->k);
    void *b = device_matrix(1, problem->n * problem->k);
    void *d = device_matrix(2, count);

    cktune_buffers buffers = cktune_product(a, b, d);
    buffers.workspace = gpu_allocate((size_t)choice->workspace_bytes);
    buffers.workspace_bytes = choice->workspace_bytes;
    check(cktune_launch(choice, problem, &buffers, NULL));

    uint16_t *result = host_array(count);
    gpu_download(result, d, (size_t)count * sizeof *result);
    int right = is_right(problem, result);
    free(result);
    gpu_release(buffers.workspace);
    gpu_release(d);
    gpu_release(b);
    gpu_release(a);
    return right;
}

static int serve(const char *path, const char *architecture, const cktune_problem *problem)
{
    cktune_databases *databases;
    cktune_binding *binding;
    check(cktune_open(path, 0, &databases));
    int on_gpu = !architecture && cktune_bind_device(databases, 0, &binding) == CKTUNE_OK;
    if (!architecture && !on_gpu)
        printf("looking up for gfx950, with no launch: %s\n", cktune_message());
    if (!on_gpu)
        check(cktune_bind_target(databases, architecture ? architecture : "gfx950", 0, NULL,
                                 &binding));

    cktune_choice choice = {.size = sizeof choice};
    check(cktune_lookup(binding, problem, NULL, &choice));

    static const char *const matches[] = {"none", "fallback", "nearest", "exact"};
    char instance[CKTUNE_INSTANCE_BYTES];
    check(cktune_choice_instance(&choice, instance, sizeof instance));
    printf("%s\n%s match, %.1f us %s, %lld bytes of workspace\n", instance, matches[choice.match],
           choice.time_us, choice.basis == CKTUNE_MEASURED ? "measured" : "estimated",
           (long long)choice.workspace_bytes);

    int right = 1;
    if (on_gpu) {
        cktune_target target = {.size = sizeof target};
        check(cktune_binding_target(binding, &target));
        gpu_start(target.architecture);
        right = launch_and_check(&choice, problem);
    }
    cktune_unbind(binding);
    cktune_close(databases);
    return right;
}

static int usage(void)
{
    (void)fputs("Usage: cktune-example [-d DATABASE] [-a ARCHITECTURE] [M N K]\n", stderr);
    return 2;
}

int main(int argc, char **argv)
{
    const char *path = NULL, *architecture = NULL;
    for (int option; (option = getopt(argc, argv, "d:a:")) != -1;) {
        if (option == '?')
            return usage();
        *(option == 'd' ? &path : &architecture) = optarg;
    }
    int64_t sizes[] = {16, 4096, 4096};
    if (optind != argc && optind != argc - 3)
        return usage();
    for (int i = 0; optind + i < argc; i++) {
        char *end;
        sizes[i] = strtoll(argv[optind + i], &end, 10);
        if (*end || sizes[i] < 1 || sizes[i] > 1 << 20)
            return usage();
    }
    cktune_problem problem = cktune_gemm(CKTUNE_BF16, sizes[0], sizes[1], sizes[2]);
    return serve(path, architecture, &problem) ? 0 : 1;
}
