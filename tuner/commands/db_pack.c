/* cktune db pack: a small read-only database with only what lookups need.
 *
 * Only the finished file tells its size. So under --max-bytes a file that is too large is written
 * again with fewer kernels, in proportion to the excess. That seldom takes more than three tries.
 */
#include "db/baselines.h"
#include "db/descriptions.h"
#include "db/upkeep.h"
#include "src/library/wrong_kernels.h"
#include "tuner/commands/commands.h"
#include "tuner/maintenance/pack_input.h"
#include "tuner/maintenance/write_database.h"
#include "tuner/verify/verifier_code.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

struct packing {
    struct pack_input input;
    struct db *into;
    struct map copied; /* the set of the kernels' ids */
    size_t records, winners;
    size_t required; /* kernels, which are never left out */
    float *losses;   /* NULL until some kernel has to go */
    bool with_variants;
    int64_t bytes;
};

/* Lookups learn from the times and the failures of a kept kernel, but not from mere estimates. A
 * wrong kernel may be in another database, so its record always stays. */
static cktune_status copy_record(void *context, const struct db_record *given)
{
    struct packing *packing = context;
    struct pack_input *input = &packing->input;
    struct pack_kernel *kernel = map_get(&input->kernels, (uint64_t)given->kernel.id);
    bool kept = kernel && input->choices[kernel->index].kept;
    if ((!kept && !failed_as_wrong_kernel(given)) ||
        (given->verified == DB_UNVERIFIED && given->basis == CKTUNE_ESTIMATED && !given->failure))
        return CKTUNE_OK;

    if (kept && !map_get(&packing->copied, (uint64_t)given->kernel.id)) {
        TRY(db_merge_kernel(packing->into, input->db, &given->kernel));
        TRY(map_add(&packing->copied, (uint64_t)given->kernel.id, kernel));
    }
    struct db_record record = *given;
    record.won = record.winner;
    packing->records++;
    packing->winners += record.winner;
    return db_merge_record(packing->into, &record);
}

static cktune_status copy_records(void *context, struct db *into)
{
    struct packing *packing = context;
    packing->into = into;
    packing->records = packing->winners = 0;
    map_free(&packing->copied, NULL);
    TRY(db_merge_descriptions(into, packing->input.db));
    TRY(db_merge_baselines(into, packing->input.db));
    TRY(db_walk(packing->input.db, &(struct db_filter){.unbeaten = true, .sorted = true},
                copy_record, packing));
    return verifier_code_store(into, packing->input.db);
}

/* Returns through `*serves_all` whether each problem still has a kernel. */
static cktune_status keep_kernels(struct packing *packing, size_t most, bool *serves_all)
{
    struct pack_input *input = &packing->input;
    *serves_all = true;
    if (most >= input->kernels.count)
        return CKTUNE_OK;
    if (!packing->losses) {
        TRY(pack_input_add_losses(input, packing->with_variants));
        packing->losses = calloc(
            input->problem_count + input->kinds.count + input->variant_count + 1, sizeof(float));
    }
    if (!packing->losses)
        return out_of_memory();
    select_kernels(input->choices, input->kernels.count, most,
                   (struct selection_losses){packing->losses, input->problem_count,
                                             input->kinds.count, input->variant_count});
    for (size_t i = 0; i < input->problem_count; i++)
        *serves_all &= packing->losses[i] < UNSERVED_LOSS;
    return CKTUNE_OK;
}

static cktune_status write_within(struct packing *packing, const char *path, size_t most_kernels,
                                  int64_t most_bytes)
{
    bool serves_all;
    TRY(keep_kernels(packing, most_kernels, &serves_all));
    if (!serves_all)
        return wrong_call("%zu kernels leave some problem with none; allow more", most_kernels);
    for (;;) {
        TRY(replace_database(path, copy_records, packing, most_bytes, &packing->bytes));
        if (packing->bytes <= most_bytes)
            return CKTUNE_OK;
        size_t kept = packing->copied.count;
        size_t fewer = (size_t)(0.99 * (double)kept * (double)most_bytes / (double)packing->bytes);
        TRY(keep_kernels(packing, fewer > packing->required ? fewer : packing->required,
                         &serves_all));
        if (kept == packing->required || !serves_all)
            return wrong_call("--max-bytes is too small to keep a kernel for every problem; "
                              "%" PRId64 " is enough",
                              packing->bytes);
    }
}

static void print_loss(const struct packing *packing)
{
    double mean = 0, worst = 0; /* as logarithms of time */
    for (size_t i = 0; packing->losses && i < packing->input.problem_count; i++) {
        mean += packing->losses[i] / (double)packing->input.problem_count;
        worst = fmax(worst, packing->losses[i]);
    }
    printf("estimated loss of time: %.1f%% in the geometric mean, %.1f%% at worst\n",
           100 * expm1(mean), 100 * expm1(worst));
}

static cktune_status pack(const struct options *options, struct db *from, struct packing *packing)
{
    const char *path = options->operands[1];
    struct pack_input *input = &packing->input;
    TRY(pack_input_read(from, input));
    for (size_t i = 0; i < input->kernels.count; i++)
        packing->required += input->choices[i].required;
    size_t most_kernels = options->max_kernels ? (size_t)options->max_kernels : SIZE_MAX;
    if (most_kernels < packing->required)
        return wrong_call(
            "--max-kernels must be %zu or more, to keep the kernels that take any sizes",
            packing->required);
    TRY(write_within(packing, path, most_kernels,
                     options->max_bytes ? options->max_bytes : INT64_MAX));

    print_line("%s: %zu of %zu kernels, %zu of %zu winners, %zu records, %" PRId64 " bytes", path,
               packing->copied.count, input->kernels.count, packing->winners, input->problem_count,
               packing->records, packing->bytes);
    if (options->max_kernels || packing->losses)
        print_loss(packing);
    return CKTUNE_OK;
}

static enum exit_status run(const struct options *options, struct db *db)
{
    if (db_is_same_file(options->operands[0], options->operands[1]))
        return complain(failure(EXIT_WRONG_CALL, "OUT must be another file than DB"));
    struct packing packing = {.with_variants = options->max_bytes > 0};
    cktune_status status = db_begin_reading(db);
    if (status == CKTUNE_OK)
        status = db_end(db, pack(options, db, &packing));
    pack_input_free(&packing.input);
    map_free(&packing.copied, NULL);
    free(packing.losses);
    return status == CKTUNE_OK ? EXIT_DONE : complain(EXIT_WRONG_CALL);
}

const struct command db_pack_command = {
    .name = "db pack",
    .summary = "Write a small read-only database with only what lookups need",
    .details =
        "Under either limit it keeps the kernels that take any sizes, then a fast one for each\n"
        "kind of problem, and then those that leave the least mean slowdown. A problem whose\n"
        "winner goes is served as an unseen one. --max-bytes also gives some weight to the\n"
        "kernels for constraints and for odd sizes.\n",
    .operands = "DB OUT",
    .optional = OPTION(MAX_KERNELS) | OPTION(MAX_BYTES),
    .run_on_database = run,
};
