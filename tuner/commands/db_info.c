/* cktune db info: what a database holds, by target and by the build that made its records.
 *
 * A record is current if its run's hash of source equals today's hash of the files that its own
 * kernel includes. The current records of a target and compiler share one row, whatever files they
 * include. Older records get a row for each hash. */
#include "src/util/numbers.h"
#include "tuner/commands/commands.h"
#include "tuner/compile/instance_request.h"
#include "tuner/output/table.h"
#include "tuner/util/map_copy.h"

#include <inttypes.h>

struct record_group {
    struct record_group_key {
        char architecture[32], model[MODEL_BYTES], compiler[COMPILER_TITLE_BYTES];
        char older_source[32];
        int32_t compute_units, current;
        int64_t compiler_and_flags; /* a hash */
    } key;
    size_t winners, records, failures, old;
    struct map kernels, sources; /* sets: the ids of kernels with code, and the current hashes */
    uint64_t source;             /* the XOR of `sources` */
    struct record_group *next;
};

struct db_summary {
    struct compile_pool *pool;
    struct map hashes; /* today's hash of source, as text, by the kernel's id */
    struct record_group *groups;
    size_t older, older_winners;
};

/* Empty for a kernel that this version cannot build. NULL if memory is out. */
static const char *current_hash(struct db_summary *summary, const struct db_record *record)
{
    const char *known = map_get(&summary->hashes, (uint64_t)record->kernel.id);
    if (known)
        return known;
    char hash[SOURCE_HASH_BYTES] = "";
    const struct architecture *architecture;
    struct instance instance;
    if (architecture_find(record->target.architecture, &architecture) == CKTUNE_OK &&
        instance_parse(record->instance, &instance) == CKTUNE_OK &&
        !instance_config_error(&instance, architecture))
        instance_source_hash(summary->pool, &instance, architecture, hash);
    return map_add_copy(&summary->hashes, (uint64_t)record->kernel.id, hash, sizeof hash);
}

/* NULL if memory is out. */
static struct record_group *find_group(struct db_summary *summary, const struct db_record *record,
                                       bool current)
{
    const struct db_run *run = &record->run;
    struct record_group_key key = {.compute_units = record->target.compute_units,
                                   .current = current};
    key.compiler_and_flags =
        db_build(&(struct db_run){.compiler = run->compiler, .flags = run->flags});
    (void)snprintf(key.architecture, sizeof key.architecture, "%s", record->target.architecture);
    (void)snprintf(key.model, sizeof key.model, "%s", record->target.model);
    (void)snprintf(key.compiler, sizeof key.compiler, "%s", run->compiler);
    (void)snprintf(key.older_source, sizeof key.older_source, "%s", current ? "" : run->source);

    struct record_group **link = &summary->groups;
    while (*link && memcmp(&(*link)->key, &key, sizeof key) != 0)
        link = &(*link)->next;
    if (!*link && (*link = calloc(1, sizeof **link)))
        (*link)->key = key;
    return *link;
}

static cktune_status count_record(void *context, const struct db_record *record)
{
    struct db_summary *summary = context;
    const char *hash = current_hash(summary, record);
    bool current = hash && hash[0] && strcmp(hash, record->run.source) == 0;
    struct record_group *group = hash ? find_group(summary, record, current) : NULL;
    if (!group)
        return out_of_memory();
    if (record->kernel.stored && !map_get(&group->kernels, (uint64_t)record->kernel.id))
        TRY(map_add(&group->kernels, (uint64_t)record->kernel.id, group));
    group->winners += record->winner;
    group->records++;
    group->failures += record->failure != NULL;
    group->old += record->old;

    uint64_t source = strtoull(hash, NULL, 16);
    if (current && !map_get(&group->sources, source)) {
        TRY(map_add(&group->sources, source, group));
        group->source ^= source;
    }
    bool older = !current && record->run.source[0];
    summary->older += older;
    summary->older_winners += older && record->winner;
    return CKTUNE_OK;
}

static void print_group(struct table *table, const struct record_group *group)
{
    const struct record_group_key *key = &group->key;
    table_row(table, (const char *[]){
                         key->architecture, CELL("%d", key->compute_units), key->model,
                         key->model[0] ? "measured" : "estimated", CELL("%zu", group->winners),
                         CELL("%zu", group->records), CELL("%zu", group->failures),
                         CELL("%zu", group->old), CELL("%zu", group->kernels.count),
                         key->current           ? "current"
                         : key->older_source[0] ? "older"
                                                : "unknown",
                         key->current ? CELL("%016" PRIx64, group->source) : key->older_source,
                         key->compiler});
}

static cktune_status describe(const struct options *options, struct db *db,
                              struct db_summary *summary)
{
    static const struct column columns[] = {{"arch"},
                                            {"compute_units", true},
                                            {"model"},
                                            {"basis"},
                                            {"winners", true},
                                            {"records", true},
                                            {"failures", true},
                                            {"old", true},
                                            {"kernels", true},
                                            {"source"},
                                            {"source_hash", .below = true},
                                            {"compiler", .below = true}};
    struct table *table;
    TRY(compile_pool_open(1, &summary->pool));
    TRY(db_walk(db, &(struct db_filter){.sorted = true}, count_record, summary));
    if (summary->older)
        notice("%zu records, %zu of them winners, are from older kernel source. They are still "
               "served; --retune times today's kernels against them",
               summary->older, summary->older_winners);

    TRY(table_open(stdout, options->format, columns, COUNT_OF(columns), &table));
    for (const struct record_group *group = summary->groups; group; group = group->next)
        print_group(table, group);
    return table_close(table);
}

static enum exit_status run(const struct options *options, struct db *db)
{
    struct db_summary summary = {0};
    cktune_status status = describe(options, db, &summary);
    compile_pool_close(summary.pool);
    map_free(&summary.hashes, free);
    for (struct record_group *group = summary.groups, *next; group; group = next) {
        next = group->next;
        map_free(&group->kernels, NULL);
        map_free(&group->sources, NULL);
        free(group);
    }
    return status == CKTUNE_OK ? EXIT_DONE : complain(EXIT_WRONG_CALL);
}

const struct command db_info_command = {
    .name = "db info",
    .summary = "Count a database's winners, records and kernels",
    .details =
        "There is a row for each target and each kernel source and compiler that made its\n"
        "records. `source` is older where a file that the record's kernel includes has changed.\n"
        "`old` counts the records whose kernels have got other code since they were verified.\n",
    .operands = "DB",
    .optional = OPTION(FORMAT),
    .run_on_database = run,
};
