/* Runs an instance on each kind of test data, and judges what it leaves.
 *
 * The inputs and the reference are made once, when the verifier opens. Before each launch the
 * outputs and the workspace are set to poison, guard zones included. Afterwards every output must
 * match the reference, and every guard zone and gap must still hold poison. A reference whose sums
 * are all zero would pass a kernel that adds nothing, so it fails the check too. */
#include "src/custom/configuration.h"
#include "src/library/wrong_kernels.h"
#include "src/util/numbers.h"
#include "src/util/text.h"
#include "tuner/checkers/checker.h"
#include "tuner/verify/verifier.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define WORKSPACE_POISON 0xff

const char *const outcome_names[] = {"verified", WRONG_CAUSE, "refused",      FAULTED_CAUSE,
                                     "crashed",  "hung",      "out of memory"};

struct verdict verdict_of(enum outcome_kind kind, const char *message)
{
    struct verdict verdict = {kind};
    (void)snprintf(verdict.message, sizeof verdict.message, "%s", message);
    return verdict;
}

void verifier_source(const struct architecture *architecture, char text[SOURCE_BYTES])
{
    (void)snprintf(text, SOURCE_BYTES,
                   "#define THREADS %d\n#include \"%s\"\n#include \"verify/kernels.h\"\n",
                   BACKEND_THREADS, architecture->header);
}

double verifier_tensor_bytes(const cktune_problem *problem)
{
    struct placement placement;
    double bytes = 0;
    if (placement_make(problem, 0, &placement) == CKTUNE_OK)
        for (int i = 0; i < placement.count; i++)
            if (placement.tensors[i].use == USE_OPERAND || placement.tensors[i].use == USE_OUTPUT)
                bytes += (double)placement.bytes[i];
    placement_free(&placement);
    return bytes;
}

static cktune_status start(struct verifier *verifier, const cktune_problem *problem)
{
    const struct verifier_options *options = &verifier->options;
    struct placement *placement = &verifier->placement;
    struct backend *backend = &verifier->backend;
    TRY(problem_copy(problem, &verifier->problem));
    TRY(placement_make(&verifier->problem, options->offset_bytes, placement));
    TRY(backend_open(verifier->device, options->module, options->stream, backend));
    for (int i = 0; i < placement->count; i++)
        if (is_used_as(&placement->tensors[i], USE_OUTPUT))
            TRY(backend_allocate(backend, placement->bytes[i], true, &verifier->outputs[i]));
    for (enum data_kind kind = 0; kind < DATA_KINDS; kind++)
        TRY(test_data_open(backend, placement, options->seed, kind, &verifier->data[kind]));

    const struct checker *checker = checker_of(problem);
    bool nonzero = false;
    TRY(backend_any_nonzero(backend, &nonzero));
    verifier->vacuous = !nonzero && problem_flops(problem) > 0 &&
                        (!checker->has_work || checker->has_work(problem));
    return CKTUNE_OK;
}

cktune_status verifier_open(struct device *device, const cktune_problem *problem,
                            const struct verifier_options *options, struct verifier **out)
{
    struct verifier *verifier = calloc(1, sizeof *verifier);
    *out = NULL;
    if (!verifier)
        return out_of_memory();
    *verifier = (struct verifier){device, *options};
    cktune_status status = start(verifier, problem);
    if (status == CKTUNE_OK)
        *out = verifier;
    else
        verifier_close(verifier);
    return status;
}

static void release_workspace(struct verifier *verifier)
{
    if (verifier->workspace)
        verifier->device->calls->release(verifier->device, verifier->workspace);
    verifier->workspace = NULL;
    verifier->workspace_capacity = 0;
}

void verifier_close(struct verifier *verifier)
{
    if (!verifier)
        return;
    release_workspace(verifier);
    for (enum data_kind kind = 0; kind < DATA_KINDS; kind++)
        test_data_close(&verifier->data[kind]);
    for (int i = 0; i < MOST_TENSORS; i++)
        backend_release(&verifier->backend, &verifier->outputs[i]);
    backend_close(&verifier->backend);
    placement_free(&verifier->placement);
    problem_free(&verifier->problem);
    free(verifier);
}

static int64_t guarded_workspace_bytes(const struct verifier *verifier)
{
    return GUARD_BYTES + verifier->workspace_bytes + GUARD_BYTES;
}

cktune_status verifier_reserve(struct verifier *verifier, const struct instance *instance)
{
    struct device *device = verifier->device;
    verifier->workspace_bytes =
        launch_needs(instance, &verifier->problem, &device->target).workspace_bytes;
    int64_t bytes = guarded_workspace_bytes(verifier);
    if (bytes <= verifier->workspace_capacity)
        return CKTUNE_OK;
    release_workspace(verifier);
    TRY(device->calls->allocate(device, (size_t)bytes, (void **)&verifier->workspace));
    verifier->workspace_capacity = bytes;
    return CKTUNE_OK;
}

/* The addend, if it is to share the first output's memory; else -1. */
static int addend_in_place(const struct verifier *verifier, enum data_kind kind)
{
    bool in_place = verifier->options.in_place && verifier->data[kind].recipe.beta != 0;
    return in_place ? find_use(&verifier->placement, USE_ADDEND) : -1;
}

void verifier_memory(const struct verifier *verifier, enum data_kind kind,
                     char *memory[MOST_TENSORS])
{
    for (int i = 0; i < MOST_TENSORS; i++) {
        char *output = verifier->outputs[i].device;
        memory[i] = output ? output : verifier->data[kind].tensors[i].device;
    }
    int addend = addend_in_place(verifier, kind);
    if (addend >= 0)
        memory[addend] = memory[find_use(&verifier->placement, USE_OUTPUT)];
}

cktune_buffers verifier_buffers(struct verifier *verifier, enum data_kind kind)
{
    cktune_buffers buffers = {.size = sizeof buffers,
                              .alpha = verifier->data[kind].recipe.alpha,
                              .beta = verifier->data[kind].recipe.beta,
                              .workspace = verifier->workspace + GUARD_BYTES,
                              .workspace_bytes = verifier->workspace_bytes};
    char *memory[MOST_TENSORS];
    verifier_memory(verifier, kind, memory);
    placement_point(&verifier->placement, memory, &buffers);
    if (checker_of(&verifier->problem)->complete_buffers)
        checker_of(&verifier->problem)->complete_buffers(&verifier->problem, kind, false, &buffers);
    return buffers;
}

cktune_status verifier_poison(struct verifier *verifier, enum data_kind kind)
{
    struct device *device = verifier->device;
    const struct placement *placement = &verifier->placement;
    TRY(device->calls->fill(device, verifier->workspace, WORKSPACE_POISON,
                            (size_t)guarded_workspace_bytes(verifier), verifier->options.stream));
    for (int i = 0; i < placement->count; i++)
        if (verifier->outputs[i].device)
            TRY(backend_poison(&verifier->backend, &verifier->outputs[i],
                               poison_of(placement->tensors[i].type)));
    int addend = addend_in_place(verifier, kind);
    if (addend < 0)
        return CKTUNE_OK;
    return test_data_fill(&verifier->data[kind], addend,
                          &verifier->outputs[find_use(placement, USE_OUTPUT)]);
}

static cktune_status count_workspace_strays(const struct verifier *verifier, int64_t *count)
{
    const int64_t starts[] = {0, GUARD_BYTES + verifier->workspace_bytes};
    for (size_t side = 0; side < COUNT_OF(starts); side++) {
        uint8_t guard[GUARD_BYTES];
        TRY(verifier->device->calls->download(verifier->device, guard,
                                              verifier->workspace + starts[side], sizeof guard));
        for (size_t i = 0; i < sizeof guard; i++)
            *count += guard[i] != WORKSPACE_POISON;
    }
    return CKTUNE_OK;
}

static struct verdict describe_wrong(const struct verifier *verifier, enum data_kind kind,
                                     int output, const struct mismatches *found,
                                     int64_t workspace_strays)
{
    struct verdict verdict = {OUTCOME_WRONG,
                              {found->wrong_elements, found->stray_bytes + workspace_strays,
                               found->largest_error, .first_value = found->first_value,
                               .first_expected = found->first_expected}};
    struct text text = {verdict.message, sizeof verdict.message};
    text_add(&text, "on %s", kind == DATA_INTEGERS ? "integers" : "reals");
    const struct tensor *tensor = &verifier->placement.tensors[output];
    if (output != find_use(&verifier->placement, USE_OUTPUT))
        text_add(&text, ", in %s", tensor->name);
    if (found->wrong_elements > 0) {
        placement_coordinates(&verifier->placement, output, found->first, verdict.report.first);
        text_add(&text, ", %" PRId64 " elements differ by up to %.3g; the first, at",
                 found->wrong_elements, found->largest_error);
        for (int axis = 0; axis < tensor->rank; axis++)
            text_add(&text, "%s%" PRId64, axis ? ", " : " (", verdict.report.first[axis]);
        text_add(&text, "), is %.9g and should be %.9g", found->first_value, found->first_expected);
    }
    if (found->stray_bytes > 0)
        text_add(&text, ", %" PRId64 " bytes are written outside the output", found->stray_bytes);
    if (workspace_strays > 0)
        text_add(&text, ", %" PRId64 " bytes are written outside the workspace", workspace_strays);
    return verdict;
}

/* Leaves the verdict as it is if the output is right. */
static cktune_status judge_output(const struct verifier *verifier, enum data_kind kind, int output,
                                  int64_t workspace_strays, struct verdict *out)
{
    const struct test_data *data = &verifier->data[kind];
    const char *memory = verifier->outputs[output].device;
    struct mismatches found;
    TRY(test_data_compare(data, output, memory, verifier->options.sampled, &found));
    if (found.wrong_elements > 0 || found.stray_bytes > 0 || workspace_strays > 0) {
        *out = describe_wrong(verifier, kind, output, &found, workspace_strays);
    } else if (verifier->vacuous) {
        *out =
            verdict_of(OUTCOME_WRONG, "the sums of the output and of the reference are all zero");
    } else if (verifier->options.sampled) {
        /* Sampling excuses elements that nothing wrote, unless nothing was written at all. */
        TRY(test_data_compare(data, output, memory, false, &found));
        int64_t bytes =
            found.wrong_elements * stored_bytes(verifier->placement.tensors[output].type);
        if (bytes > 0 && bytes == verifier->placement.dense_bytes[output])
            *out = verdict_of(OUTCOME_WRONG, "the sampled blocks wrote nothing");
    }
    return CKTUNE_OK;
}

cktune_status verifier_judge(struct verifier *verifier, enum data_kind kind, struct verdict *out)
{
    *out = (struct verdict){OUTCOME_VERIFIED};
    if (verifier->device->calls->synchronize(verifier->device) != CKTUNE_OK) {
        *out = verdict_of(OUTCOME_FAULTED, cktune_message());
        return CKTUNE_OK;
    }
    int64_t workspace_strays = 0;
    TRY(count_workspace_strays(verifier, &workspace_strays));
    for (int i = 0; out->kind == OUTCOME_VERIFIED && i < verifier->placement.count; i++)
        if (verifier->outputs[i].device)
            TRY(judge_output(verifier, kind, i, workspace_strays, out));
    return CKTUNE_OK;
}

struct verdict error_verdict(struct device *device, bool emulated, cktune_status status)
{
    struct verdict verdict = verdict_of(
        status == CKTUNE_ERROR_MEMORY ? OUTCOME_NO_MEMORY : OUTCOME_REFUSED, cktune_message());

    /* The emulator reports a fault from the launch itself, and a GPU from then on. */
    if (emulated ? status == CKTUNE_ERROR_DEVICE : device->calls->synchronize(device) != CKTUNE_OK)
        verdict.kind = OUTCOME_FAULTED;
    return verdict;
}

struct verdict verifier_error_verdict(struct verifier *verifier, cktune_status status)
{
    return error_verdict(verifier->device, !verifier->options.module, status);
}

static cktune_status check_each_kind(struct verifier *verifier, const struct loaded_kernel *kernel,
                                     const struct instance *instance, struct verdict *out)
{
    *out = (struct verdict){OUTCOME_VERIFIED};
    cktune_status status = verifier_reserve(verifier, instance);
    for (enum data_kind kind = 0; status == CKTUNE_OK && kind < DATA_KINDS; kind++) {
        cktune_buffers buffers = verifier_buffers(verifier, kind);
        TRY(verifier_poison(verifier, kind));
        status = launch(kernel, instance, &verifier->problem, &buffers, verifier->options.stream);
        if (status == CKTUNE_OK)
            TRY(verifier_judge(verifier, kind, out));
        if (out->kind != OUTCOME_VERIFIED)
            break;
    }
    if (status != CKTUNE_OK)
        *out = verifier_error_verdict(verifier, status);
    return CKTUNE_OK;
}

/* C may be D. The tests hold our own kernels to that, but a user's kernel has only this check. */
cktune_status verifier_check(struct verifier *verifier, const struct loaded_kernel *kernel,
                             const struct instance *instance, struct verdict *out)
{
    TRY(check_each_kind(verifier, kernel, instance, out));
    if (out->kind != OUTCOME_VERIFIED || !instance_is_custom(instance) ||
        verifier->options.in_place || find_use(&verifier->placement, USE_ADDEND) < 0)
        return CKTUNE_OK;
    verifier->options.in_place = true;
    cktune_status status = check_each_kind(verifier, kernel, instance, out);
    verifier->options.in_place = false;
    if (out->kind != OUTCOME_VERIFIED)
        text_add(&(struct text){out->message + strlen(out->message),
                                sizeof out->message - strlen(out->message)},
                 " (where C is D)");
    return status;
}

cktune_status verify_once(struct device *device, const cktune_problem *problem,
                          const struct verifier_options *options, const struct instance *instance,
                          const void *code, size_t bytes, struct verdict *out)
{
    struct loaded_kernel kernel = {0};
    if (kernel_load(device, instance, code, bytes, &kernel) != CKTUNE_OK) {
        *out = verdict_of(OUTCOME_REFUSED, cktune_message());
        return CKTUNE_OK;
    }
    struct verifier *verifier = NULL;
    cktune_status status = verifier_open(device, problem, options, &verifier);
    if (status == CKTUNE_OK)
        status = verifier_check(verifier, &kernel, instance, out);
    verifier_close(verifier);
    kernel_unload(&kernel);
    return status;
}
