/* Jobs, and the workers that run them. */
#include "tuner/compile/job.h"

#include "src/numbers.h"

#include <stdlib.h>

/* Compilers leak, so a worker is replaced after this many. */
#define JOBS_PER_WORKER 100

static const char *append(char **end, const char *text)
{
    const char *copy = *end;
    *end = stpcpy(*end, text) + 1;
    return copy;
}

struct job *job_create(const struct compile_request *request, const struct toolchain *toolchain,
                       XXH128_hash_t key)
{
    const struct source_file *given = request->overrides;
    size_t bytes = sizeof(struct job) + strlen(request->source) + 1;
    for (size_t i = 0; i < request->override_count; i++)
        bytes += sizeof *given + strlen(given[i].name) + strlen(given[i].text) + 2;
    struct job *job = malloc(bytes);
    if (!job)
        return NULL;
    struct source_file *overrides = (struct source_file *)(job + 1);
    char *end = (char *)(overrides + request->override_count);
    *job = (struct job){.key = key, .toolchain = toolchain, .request = *request};
    job->request.source = append(&end, request->source);
    job->request.overrides = overrides;
    for (size_t i = 0; i < request->override_count; i++) {
        overrides[i].name = append(&end, given[i].name);
        overrides[i].text = append(&end, given[i].text);
    }
    return job;
}

void job_free(struct job *job)
{
    product_free(&job->product);
    free(job);
}

cktune_status job_product(const struct job *job, struct product *out)
{
    const struct product *product = &job->product;
    *out = *product;
    out->code = product->code ? malloc(product->bytes) : NULL;
    out->log = product->log ? strdup(product->log) : NULL;
    if (!out->log || (product->code && !out->code)) {
        product_free(out);
        return out_of_memory();
    }
    if (product->code)
        memcpy(out->code, product->code, product->bytes);
    return CKTUNE_OK;
}

/* The member that hosts this compiler, else an idle one, else the first. */
static struct crew_member *member_for(struct crew *crew, const struct toolchain *toolchain)
{
    struct crew_member *idle = &crew->members[0];
    for (size_t i = 0; i < COUNT_OF(crew->members); i++) {
        struct crew_member *member = &crew->members[i];
        if (member->worker.fate != WORKER_RUNNING)
            idle = member;
        else if (strcmp(member->toolchain.compiler.path, toolchain->compiler.path) == 0)
            return member;
    }
    worker_stop(&idle->worker);
    return idle;
}

static struct product run_once(struct crew_member *member, const struct toolchain *toolchain,
                               const struct unit *unit, const atomic_bool *stop)
{
    if (member->worker.fate != WORKER_RUNNING) {
        *member = (struct crew_member){.toolchain = *toolchain};
        if (toolchain_start(&member->toolchain, &member->worker) != CKTUNE_OK)
            return (struct product){.verdict = VERDICT_TROUBLE, .log = strdup(cktune_message())};
    }
    struct product product = toolchain_compile(toolchain, &member->worker, unit, stop);
    if (++member->jobs_done == JOBS_PER_WORKER || product.verdict == VERDICT_TROUBLE)
        worker_stop(&member->worker);
    return product;
}

void crew_run(struct crew *crew, const struct source_tree *tree, struct job *job,
              const atomic_bool *stop)
{
    struct unit unit;
    unit_gather(tree, &job->request, &unit);
    struct crew_member *member = member_for(crew, job->toolchain);
    bool was_used = member->worker.fate == WORKER_RUNNING;
    job->product = run_once(member, job->toolchain, &unit, stop);

    /* An earlier job may be to blame for a crash, so only a fresh worker's is believed. */
    bool doubtful = job->product.verdict == VERDICT_TROUBLE ||
                    (was_used && member->worker.fate == WORKER_CRASHED);
    if (doubtful && !*stop) {
        product_free(&job->product);
        job->product = run_once(member, job->toolchain, &unit, stop);
    }
}

void crew_stop(struct crew *crew)
{
    for (size_t i = 0; i < COUNT_OF(crew->members); i++)
        worker_stop(&crew->members[i].worker);
}
