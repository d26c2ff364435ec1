/* Writes the report's data as JSON, in one pass over the database's records.
 *
 * Records come sorted by target and problem, so a new object opens whenever either changes. Long
 * strings such as instances repeat often: each is written once, where it first occurs, and as its
 * number from then on. */
#include "tuner/report/report.h"

#include "db/baselines.h"
#include "src/problem/operation.h"
#include "src/target/roofline.h"
#include "src/util/map.h"
#include "tuner/output/escape.h"
#include "tuner/output/results.h"
#include "tuner/util/buffer.h"

#include <inttypes.h>
#include <math.h>
#include <xxhash.h>

struct writing {
    FILE *file;
    struct db *db;
    struct map listed;  /* from the hash of a key to the list's item */
    struct map numbers; /* from the hash of a string to its number */
    struct buffer scratch;
    size_t problem_count;
    uint64_t problem_hash; /* of the target and problem in hand */
};

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

/* Hashes the problem's key as a list would spell it, where fp8_fnuz is plain fp8. */
static cktune_status hash_problem(cktune_problem problem, uint64_t *hash)
{
    const cktune_problem given = problem;
    for (const struct field *const *field = operation_of(&given)->fields; *field; field++)
        if ((*field)->words == type_names)
            TRY(field_read(*field, type_names[list_type((cktune_type)field_value(*field, &given))],
                           &problem));
    char *key = problem_key_text(&problem);
    if (!key)
        return out_of_memory();
    *hash = hash_text(key, 0);
    free(key);
    return CKTUNE_OK;
}

static cktune_status write_text(struct writing *writing, const char *before, const char *text)
{
    writing->scratch.length = 0;
    TRY(buffer_append(&writing->scratch, text, strlen(text) + 1));
    (void)fputs(before, writing->file);
    write_json_string(writing->file, make_printable(writing->scratch.bytes));
    return CKTUNE_OK;
}

static cktune_status write_shared_text(struct writing *writing, const char *before,
                                       const char *text)
{
    uint64_t hash = hash_text(text, 0);
    size_t *number = map_get(&writing->numbers, hash);
    if (number) {
        (void)fprintf(writing->file, "%s%zu", before, *number);
        return CKTUNE_OK;
    }
    number = malloc(sizeof *number);
    if (!number)
        return out_of_memory();
    *number = writing->numbers.count;
    cktune_status status = map_add(&writing->numbers, hash, number);
    if (status != CKTUNE_OK)
        free(number);
    return status == CKTUNE_OK ? write_text(writing, before, text) : status;
}

static void write_number(const struct writing *writing, const char *before, double value)
{
    (void)fprintf(writing->file, "%s%.7g", before, isfinite(value) ? value : 0);
}

static cktune_status write_figures(struct writing *writing, const struct db_target *target,
                                   const cktune_problem *problem)
{
    char label[LABEL_BYTES];
    cktune_type type = (cktune_type)field_value(&dtype_field, problem);
    TRY(write_text(writing,
                   ",\"label\":", problem_label(&(struct listed_problem){*problem}, label)));
    TRY(write_text(writing, ",\"op\":", operation_name(problem->operation)));
    TRY(write_text(writing, ",\"type\":", type_names[list_type(type)]));
    write_number(writing, ",\"flops\":", problem_flops(problem));
    write_number(writing, ",\"bytes\":", problem_traffic_bytes(problem));
    struct target known;
    struct roof roof = {0};
    if (target_make(target->architecture, target->compute_units, target->model, &known) ==
        CKTUNE_OK)
        roof = target_roof(&known, type);
    write_number(writing, ",\"peakFlopsPerUs\":", roof.flops_per_us);
    write_number(writing, ",\"peakBytesPerUs\":", roof.bytes_per_us);

    uint64_t hash = 0;
    TRY(hash_problem(*problem, &hash));
    const struct listed_problem *item = map_get(&writing->listed, hash);
    if (!item)
        return CKTUNE_OK;
    (void)fprintf(writing->file, ",\"calls\":%" PRId64, item->calls);
    return write_text(writing, ",\"name\":", item->name);
}

static cktune_status write_baselines(struct writing *writing, const struct db_record *record)
{
    struct problem_baselines found;
    TRY(db_find_baselines(writing->db, &record->target, &record->problem, &found));
    if (found.reported.time_us > 0)
        write_number(writing, ",\"reportedTime\":", found.reported.time_us);
    if (found.measured.time_us == 0)
        return CKTUNE_OK;
    write_number(writing, ",\"baselineTime\":", found.measured.time_us);
    return write_text(writing, ",\"baseline\":", found.measured.name);
}

/* A key that this version cannot read is shown as it is, with no figures. */
static cktune_status open_problem(struct writing *writing, const struct db_record *record)
{
    (void)fputs(writing->problem_count++ ? "]},\n" : "\n", writing->file);
    TRY(write_text(writing, "{\"key\":", record->problem.key));
    TRY(write_text(writing, ",\"arch\":", record->target.architecture));
    TRY(write_text(writing, ",\"model\":", record->target.model));
    write_number(writing, ",\"units\":", record->target.compute_units);
    TRY(write_baselines(writing, record));
    cktune_problem problem;
    if (problem_from_key(record->problem.key, &problem) == CKTUNE_OK) {
        cktune_status status = write_figures(writing, &record->target, &problem);
        problem_free(&problem);
        TRY(status);
    }
    (void)fputs(",\"records\":[", writing->file);
    return CKTUNE_OK;
}

/* [instance, failure, run, time, spread, workspace, measured, verified, winner, general] */
static cktune_status write_record(void *context, const struct db_record *record)
{
    struct writing *writing = context;
    const struct db_target *target = &record->target;
    uint64_t hash = hash_text(target->architecture, (uint64_t)target->compute_units);
    hash = hash_text(record->problem.key, hash_text(target->model, hash));
    bool first = writing->problem_count == 0 || hash != writing->problem_hash;
    writing->problem_hash = hash;
    if (first)
        TRY(open_problem(writing, record));

    const struct db_run *run = &record->run;
    char origin[1024];
    (void)snprintf(origin, sizeof origin, "%s|%s|%s|%s|%s", run->started, run->device, run->driver,
                   run->compiler, run->timing);
    TRY(write_shared_text(writing, first ? "[" : ",[", record->instance));
    TRY(write_shared_text(writing, ",", record->failure ? record->failure : ""));
    TRY(write_shared_text(writing, ",", origin));
    write_number(writing, ",", record->time_us);
    write_number(writing, ",", record->spread_us);
    bool outdated = record->old && record->verified == CKTUNE_ON_DEVICE;
    (void)fprintf(writing->file, ",%" PRId64 ",%d,%d,%d,%d]", record->workspace_bytes,
                  record->basis == CKTUNE_MEASURED, outdated ? CKTUNE_EMULATED : record->verified,
                  record->winner, record->general);
    return CKTUNE_OK;
}

static cktune_status write_all(struct writing *writing, struct db *db, const char *title,
                               const struct problem_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        uint64_t hash = 0;
        TRY(hash_problem(list->items[i].problem, &hash));
        if (!map_get(&writing->listed, hash))
            TRY(map_add(&writing->listed, hash, &list->items[i]));
    }
    TRY(write_text(writing, "{\"version\":\"" CKTUNE_VERSION "\",\"title\":", title));
    (void)fputs(",\"problems\":[", writing->file);
    TRY(db_walk(db, &(struct db_filter){0}, write_record, writing));
    (void)fputs(writing->problem_count ? "]}]}" : "]}", writing->file);
    return CKTUNE_OK;
}

cktune_status report_write_data(struct db *db, const char *title, const struct problem_list *list,
                                FILE *file)
{
    struct writing writing = {file, db};
    cktune_status status = write_all(&writing, db, title, list);
    map_free(&writing.listed, NULL);
    map_free(&writing.numbers, free);
    free(writing.scratch.bytes);
    return status;
}
