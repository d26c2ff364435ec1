/* Turns stored records into checks, and writes back those that pass.
 *
 * A renewed record is a copy, with its code, in the user's database. It has the target that it had,
 * so an estimate stays an estimate, and it comes before the original only because that database is
 * the first layer. A record that an earlier layer holds too is left out, which also lets a second
 * renewal skip what the first has done. */
#include "tuner/verify/record_checks.h"

#include "db/descriptions.h"
#include "db/upkeep.h"
#include "src/custom/configuration.h"
#include "src/library/binding.h"
#include "src/library/served.h"
#include "src/library/stored.h"
#include "src/util/numbers.h"
#include "tuner/compile/instance_request.h"
#include "tuner/output/notice.h"
#include "tuner/output/results.h"
#include "tuner/tune/attempt.h"
#include "tuner/util/array.h"
#include "tuner/util/clock.h"
#include "tuner/util/map_copy.h"

#include <xxhash.h>

struct checked_record {
    struct listed_problem item; /* owns its problem */
    struct db_record record;    /* its strings are in `texts` */
    const struct kernel *kernel;
};

static void free_code(void *code)
{
    compiled_free(code);
    free(code);
}

void record_checks_free(struct record_checks *checks)
{
    for (size_t i = 0; i < checks->count; i++) {
        struct checked_record *checked = (struct checked_record *)checks->checks[i].context;
        problem_free(&checked->item.problem);
        free(checked);
    }
    free(checks->checks);
    map_free(&checks->texts, free);
    map_free(&checks->codes, free_code);
    map_free(&checks->held, NULL);
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

/* Points the record's strings at copies, of which there is one for each distinct text. */
static cktune_status keep_texts(struct record_checks *checks, struct db_record *record)
{
    struct db_run *run = &record->run;
    const char **texts[] = {&record->target.architecture,
                            &record->target.model,
                            &record->problem.key,
                            &record->instance,
                            &record->kernel.instance,
                            &run->started,
                            &run->version,
                            &run->device,
                            &run->driver,
                            &run->compiler,
                            &run->flags,
                            &run->source,
                            &run->timing};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *text = *texts[i] ? *texts[i] : "";
        uint64_t hash = hash_text(text, 0);
        *texts[i] = map_get(&checks->texts, hash);
        if (!*texts[i])
            *texts[i] = map_add_copy(&checks->texts, hash, text, strlen(text) + 1);
        if (!*texts[i])
            return out_of_memory();
    }
    return CKTUNE_OK;
}

/* Call it under the databases' lock. */
static cktune_status find_code(struct record_checks *checks, const struct kernel *kernel,
                               const struct compiled **out)
{
    *out = map_get(&checks->codes, (uintptr_t)kernel);
    if (*out)
        return CKTUNE_OK;
    struct compiled code = {0};
    TRY(db_read_code(kernel->kernel_cache->db, checks->binding->target.architecture->name,
                     &kernel->stored, &code.code, &code.bytes));
    *out = map_add_copy(&checks->codes, (uintptr_t)kernel, &code, sizeof code);
    if (*out)
        return CKTUNE_OK;
    free(code.code);
    return out_of_memory();
}

/* Takes over the item's problem, if it succeeds. */
static cktune_status add_check(struct record_checks *checks, struct checked_record checked,
                               const struct instance *instance)
{
    const struct compiled *code;
    TRY(find_code(checks, checked.kernel, &code));
    TRY(keep_texts(checks, &checked.record));
    TRY(ARRAY_MAKE_ROOM(checks->checks, checks->count));
    struct checked_record *kept = malloc(sizeof *kept);
    if (!kept)
        return out_of_memory();
    *kept = checked;
    checks->checks[checks->count++] =
        (struct check){&kept->item.problem, kept, *instance, code->code, code->bytes};
    return CKTUNE_OK;
}

struct layer_walk {
    struct record_checks *checks;
    const struct db_problem *problem; /* these two are NULL for all problems */
    const struct listed_problem *item;
    struct kernel_cache *layer;
};

static cktune_status add_record(const struct layer_walk *walk, const struct db_record *record,
                                const struct cached_instance *cached)
{
    struct record_checks *checks = walk->checks;
    struct checked_record checked = {walk->item ? *walk->item
                                                : (struct listed_problem){.name = "", .calls = 1},
                                     *record, cached->kernel};
    cktune_problem *problem = &checked.item.problem;
    TRY(problem_from_key(record->problem.key, problem));
    const char *rejection =
        instance_rejection(&cached->instance, problem, &checks->binding->target);
    cktune_status status =
        rejection ? failure(CKTUNE_ERROR_UNSUPPORTED, "%s: %s", record->instance, rejection)
                  : add_check(checks, checked, &cached->instance);
    bool left_out = rejection || status == CKTUNE_ERROR_DATABASE; /* its code is damaged */
    if (left_out)
        notice("%s: left out: %s", problem_label(&checked.item, (char[LABEL_BYTES]){0}),
               cktune_message());
    checks->unusable += left_out;
    if (status != CKTUNE_OK)
        problem_free(problem);
    return left_out ? CKTUNE_OK : status;
}

/* A vendor's algorithm is passed over where its library does not load, as lookups do. A custom
 * kernel with no operation has no reference here. */
static bool can_run(struct record_checks *checks, const struct cached_instance *cached)
{
    if (instance_is_vendors(&cached->instance))
        return checks->on_gpu && kernel_prepare(cached->kernel) == CKTUNE_OK;
    checks->custom += instance_has_no_operation(&cached->instance);
    return !instance_has_no_operation(&cached->instance);
}

static cktune_status visit_record(void *context, const struct db_record *stored)
{
    const struct layer_walk *walk = context;
    struct record_checks *checks = walk->checks;
    struct cached_instance *cached;
    TRY(kernel_cache_read_record(walk->layer, stored, &cached));
    uint64_t problem =
        hash_text(stored->problem.key,
                  hash_text(stored->target.model, (uint64_t)stored->target.compute_units));
    uint64_t identity = hash_text(stored->instance, problem);
    if (!cached || map_get(&checks->held, identity) || !can_run(checks, cached))
        return CKTUNE_OK;

    /* The winner of an earlier layer must stay the winner. */
    struct db_record record = *stored;
    const struct kernel_cache *winners_layer = map_get(&checks->held, problem);
    record.won &= !winners_layer || winners_layer == walk->layer;
    if (checks->renewing && record.verified == CKTUNE_ON_DEVICE && !record.old)
        checks->current++;
    else
        TRY(add_record(walk, &record, cached));
    if (record.won && !winners_layer)
        TRY(map_add(&checks->held, problem, walk->layer));
    return map_add(&checks->held, identity, walk->layer);
}

static cktune_status walk_layers(void *context)
{
    struct layer_walk *walk = context;
    cktune_binding *binding = walk->checks->binding;
    struct db_filter filter = {binding->target.architecture->name, .problem = walk->problem};
    for (size_t i = 0; i < binding->databases->count; i++) {
        walk->layer = &binding->kernel_caches[i];
        TRY(db_walk(walk->layer->db, &filter, visit_record, walk));
    }
    return CKTUNE_OK;
}

cktune_status record_checks_add_all(struct record_checks *checks)
{
    return databases_run(checks->binding->databases, walk_layers, &(struct layer_walk){checks});
}

struct served_estimate {
    struct record_checks *checks;
    struct checked_record checked;
    const struct instance *instance;
};

static cktune_status add_estimate(void *context)
{
    const struct served_estimate *served = context;
    return add_check(served->checks, served->checked, served->instance);
}

static cktune_status add_served(struct layer_walk *walk, const struct stored_kernels *stored,
                                const cktune_choice *choice)
{
    const struct target *target = &walk->checks->binding->target;
    const struct cached_instance *cached;
    struct compile_pool *pool;
    struct instance_names names;
    char source[SOURCE_HASH_BYTES];
    TRY(served_cached(choice, &cached));
    TRY(compile_pool_open(1, &pool));
    instance_source_hash(pool, &cached->instance, target->architecture, source);
    compile_pool_close(pool);

    struct served_estimate served = {
        walk->checks,
        {*walk->item,
         {stored_target(target, CKTUNE_ESTIMATED), *walk->problem, .run.timing = "cost model",
          .basis = CKTUNE_ESTIMATED, .general = choice->match == CKTUNE_MATCH_FALLBACK},
         cached->kernel},
        &cached->instance};
    struct db_record *record = &served.checked.record;
    stored_instance(&cached->instance, &walk->item->problem, target, &names, record);
    stored_kernels_name_origin(stored, cached->kernel, source, record);
    record->time_us = record->estimate_us;
    TRY(problem_copy(&walk->item->problem, &served.checked.item.problem));
    cktune_status status = databases_run(stored->databases, add_estimate, &served);
    if (status != CKTUNE_OK)
        problem_free(&served.checked.item.problem);
    return status;
}

cktune_status record_checks_add_problem(struct record_checks *checks,
                                        const struct stored_kernels *stored,
                                        const struct listed_problem *item)
{
    struct db_problem problem;
    struct layer_walk walk = {checks, &problem, item};
    cktune_choice choice = {sizeof choice};
    TRY(cktune_lookup(checks->binding, &item->problem, NULL, &choice));
    TRY(stored_problem(&item->problem, &problem));
    cktune_status status = CKTUNE_OK;
    if (choice.match == CKTUNE_MATCH_EXACT)
        status = databases_run(stored->databases, walk_layers, &walk);
    else if (choice.verified == CKTUNE_ON_DEVICE)
        checks->current++;
    else
        status = add_served(&walk, stored, &choice);
    stored_problem_free(&problem);
    return status;
}

/* The same for all checks of one code object. */
static uint64_t code_identity(const struct check *check)
{
    const struct checked_record *checked = check->context;
    return kernel_identity(&check->instance) ^ (uint64_t)checked->record.kernel.build;
}

/* Finds the first check that shows each code object to be wrong. */
static cktune_status gather_faults(const struct record_checks *checks, struct map *faults)
{
    for (struct check *check = checks->checks; check < checks->checks + checks->count; check++) {
        enum outcome_kind kind = check->verdict.kind;
        if ((kind == OUTCOME_WRONG || kind == OUTCOME_FAULTED) &&
            !map_get(faults, code_identity(check)))
            TRY(map_add(faults, code_identity(check), check));
    }
    return CKTUNE_OK;
}

/* The failure replaces the record. It is also stored for this card, since a merge with the original
 * would bring the estimate back in its place. */
static cktune_status store_failure(struct db_record record, const struct check *fault,
                                   const struct gpu *gpu, struct db *into)
{
    char cause[CAUSE_BYTES];
    record.failure = verdict_cause(&fault->verdict, cause);
    TRY(db_store(into, &record, 1));
    record.target = stored_target(&gpu->target, CKTUNE_MEASURED);
    record.basis = CKTUNE_MEASURED;
    return db_store(into, &record, 1);
}

static cktune_status store_outcome(const struct check *check, const struct check *fault,
                                   const struct gpu *gpu, const struct db_run *now, struct db *into)
{
    const struct checked_record *checked = check->context;
    struct db_record record = checked->record;
    record.old = false;
    if (record.basis == CKTUNE_ESTIMATED) { /* a measurement keeps the card that timed it */
        record.run.started = now->started;
        record.run.version = now->version;
        record.run.device = now->device;
        record.run.driver = now->driver;
    }
    if (fault)
        return store_failure(record, fault, gpu, into);
    record.verified = CKTUNE_ON_DEVICE;
    TRY(stored_kernels_copy_code(checked->kernel, into));
    if (instance_is_custom(&check->instance))
        TRY(db_store_description(into, instance_description(&check->instance)->id,
                                 instance_description(&check->instance)->text));
    return db_merge_record(into, &record);
}

cktune_status record_checks_renew(const struct record_checks *checks, const struct gpu *gpu,
                                  struct db *into, size_t *renewed)
{
    char started[32];
    const struct db_run now = {utc_now(started), CKTUNE_VERSION, gpu->name, gpu->driver};
    struct map faults = {0};
    *renewed = 0;
    TRY(db_begin(into));
    cktune_status status = gather_faults(checks, &faults);
    for (size_t i = 0; status == CKTUNE_OK && i < checks->count; i++) {
        const struct check *check = &checks->checks[i],
                           *fault = map_get(&faults, code_identity(check));
        bool passed = check->done && check->verdict.kind == OUTCOME_VERIFIED;
        if (passed || fault)
            status = store_outcome(check, fault, gpu, &now, into);
        *renewed += passed && !fault;
    }
    map_free(&faults, NULL);
    return db_end(into, status);
}
