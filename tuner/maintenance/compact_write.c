/* Writes the compact text: one line for each problem, with only what a packed database needs.
 *
 * A line has the records that lookups need, and then as many runners-up as fit in LINE_BYTES, the
 * fastest first. Each instance but the first is written as its differences from the first.
 *
 * The text is made to be kept in git. A line refers to no other, except by the name of its run, and
 * a run here has no date and no hash of source. So a new winner changes one line. Each record has
 * the hash of the code that it ran, from which an import learns whether it is old. That hash is a
 * fact of the past, so a change of kernel source changes no line. */
#include "db/upkeep.h"
#include "src/library/wrong_kernels.h"
#include "tuner/maintenance/instance_differences.h"
#include "tuner/maintenance/problem_records.h"
#include "tuner/maintenance/record_writer.h"
#include "tuner/output/table.h"
#include "tuner/util/array.h"

#include <inttypes.h>

/* 3,000 problems then stay under 3 MB. A GEMM's line has room for about eight records. */
#define LINE_BYTES 960

#define RECORD_TEXT_BYTES (2 * CKTUNE_INSTANCE_BYTES + 1024) /* a longer cause is cut short */

struct compact_writer {
    struct record_writer writer;
    FILE *lines; /* of the problems, which wait here until the runs are known */
    char **runs; /* the line of each run that they name */
    size_t run_count;

    /* The problem that is being read. */
    char *key;
    char architecture[32], model[MODEL_BYTES];
    struct db_target target;
    struct named_time baseline;
    struct problem_record *records;
    size_t record_count;
    char run_name[CELL_TEXT_BYTES], *run_line; /* of its winner, or else of its first record */
};

static void print_record(const struct compact_writer *compact, const struct problem_record *record,
                         char out[RECORD_TEXT_BYTES])
{
    struct text text = {out, RECORD_TEXT_BYTES};
    const struct problem_record *first = compact->records;
    bool on_a_card = compact->model[0];
    const bool marked[] = {[COMPACT_WINNER] = record->winner,
                           [COMPACT_GENERAL] = record->general,
                           [COMPACT_EMULATED] = on_a_card && record->verified == CKTUNE_EMULATED,
                           [COMPACT_DEVICE] = !on_a_card && record->verified == CKTUNE_ON_DEVICE,
                           [COMPACT_FAILED] = record->failure};
    for (size_t i = 0; compact_mark_words[i]; i++)
        if (marked[i])
            text_add(&text, "%s ", compact_mark_words[i]);
    if (!record->failure)
        text_add(&text, "%.3f ", record->time_us);
    if (record != first)
        instance_print_differences(first->instance, record->instance, &text);
    else
        text_add(&text, "%s", record->instance);
    if (record->code_digest)
        text_add(&text, " %08" PRIx32, (uint32_t)(record->code_digest >> 32));
    else
        text_add(&text, " " EMPTY_FIELD);
    if (record->failure)
        text_add(&text, " %s", record->failure);
}

/* Marks the helpful records as needed while the line has room, which starts with `used` bytes. */
static void fill_line(struct compact_writer *compact, size_t used)
{
    struct problem_record *records = compact->records, *end = records + compact->record_count;
    char text[RECORD_TEXT_BYTES];
    for (enum record_use use = RECORD_NEEDED; use >= RECORD_HELPFUL; use--) {
        for (struct problem_record *record = records; record < end; record++) {
            if (record->use != use)
                continue;
            print_record(compact, record, text);
            used += strlen(text) + 1;
            if (used <= LINE_BYTES)
                record->use = RECORD_NEEDED;
        }
    }
}

static void write_problem(struct compact_writer *compact)
{
    FILE *file = compact->lines;
    struct problem_record *records = compact->records;
    char text[RECORD_TEXT_BYTES] = "";
    if (compact->baseline.time_us > 0)
        (void)snprintf(text, sizeof text, "%.3f %s", compact->baseline.time_us,
                       compact->baseline.name);
    const char *fields[COMPACT_RECORDS] = {
        compact->architecture, CELL("%d", compact->target.compute_units),
        compact->model,        compact->key,
        compact->run_name,     text};
    long start = ftell(file);
    for (size_t i = 0; i < COMPACT_RECORDS; i++)
        write_field(file, fields[i], '\t');

    problem_records_rank(&compact->target, compact->key, records, compact->record_count);
    fill_line(compact, (size_t)(ftell(file) - start));
    size_t last = compact->record_count - 1;
    while (records[last].use != RECORD_NEEDED)
        last--;
    for (size_t i = 0; i <= last; i++) {
        if (records[i].use != RECORD_NEEDED)
            continue;
        print_record(compact, &records[i], text);
        write_field(file, text, i < last ? '\t' : '\n');
    }
}

static void forget_problem(struct compact_writer *compact)
{
    for (size_t i = 0; i < compact->record_count; i++)
        free(compact->records[i].failure);
    free(compact->records);
    free(compact->key);
    free(compact->run_line);
    compact->records = NULL;
    compact->record_count = 0;
    compact->key = compact->run_line = NULL;
}

static cktune_status end_problem(struct compact_writer *compact)
{
    if (compact->record_count == 0)
        return CKTUNE_OK;
    write_problem(compact);
    size_t at = 0;
    while (at < compact->run_count && strcmp(compact->runs[at], compact->run_line) != 0)
        at++;
    if (at == compact->run_count) {
        TRY(ARRAY_MAKE_ROOM(compact->runs, compact->run_count));
        compact->runs[compact->run_count++] = compact->run_line;
        compact->run_line = NULL;
    }
    forget_problem(compact);
    return CKTUNE_OK;
}

static bool is_same_problem(const struct compact_writer *compact, const struct db_record *record)
{
    return compact->key && strcmp(compact->key, record->problem.key) == 0 &&
           strcmp(compact->architecture, record->target.architecture) == 0 &&
           compact->target.compute_units == record->target.compute_units &&
           strcmp(compact->model, record->target.model) == 0;
}

static cktune_status start_problem(struct compact_writer *compact, const struct db_record *record)
{
    struct problem_baselines baselines;
    TRY(end_problem(compact));
    TRY(db_find_baselines(compact->writer.db, &record->target, &record->problem, &baselines));
    compact->baseline = baselines.measured;
    (void)snprintf(compact->architecture, sizeof compact->architecture, "%s",
                   record->target.architecture);
    (void)snprintf(compact->model, sizeof compact->model, "%s", record->target.model);
    compact->target =
        (struct db_target){compact->architecture, record->target.compute_units, compact->model};
    compact->key = strdup(record->problem.key);
    return compact->key ? CKTUNE_OK : out_of_memory();
}

static cktune_status set_run(struct compact_writer *compact, struct db_run run)
{
    run.started = run.source = "";
    (void)snprintf(compact->run_name, sizeof compact->run_name, "%c%08" PRIx32, RUN_SIGN,
                   (uint32_t)db_run_digest(&run));
    free(compact->run_line);
    compact->run_line = NULL;
    size_t bytes;
    FILE *line = open_memstream(&compact->run_line, &bytes);
    if (!line)
        return out_of_memory();
    write_run_line(line, compact->run_name, &run);
    return fclose(line) == 0 ? CKTUNE_OK : out_of_memory();
}

static cktune_status add_record(void *context, const struct db_record *record)
{
    struct compact_writer *compact = context;
    if ((!record->kernel.stored && !failed_as_wrong_kernel(record)) ||
        (record->verified == DB_UNVERIFIED && !record->failure))
        return CKTUNE_OK;
    if (!is_same_problem(compact, record))
        TRY(start_problem(compact, record));
    if (record->winner || !compact->run_line)
        TRY(set_run(compact, record->run));
    TRY(ARRAY_MAKE_ROOM(compact->records, compact->record_count));
    struct problem_record *added = &compact->records[compact->record_count++];
    *added = (struct problem_record){.failure = record->failure ? strdup(record->failure) : NULL,
                                     .kernel = record->kernel.id,
                                     .code_digest = record->old_code,
                                     .time_us = record->time_us,
                                     .winner = record->winner,
                                     .general = record->general,
                                     .verified = record->verified};
    (void)snprintf(added->instance, sizeof added->instance, "%s", record->instance);
    if (record->failure && !added->failure)
        return out_of_memory();
    return record->old || !record->kernel.stored
               ? CKTUNE_OK
               : find_code_digest(&compact->writer, record, &added->code_digest);
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static cktune_status write_text(struct compact_writer *compact)
{
    FILE *file = compact->writer.file;
    (void)fputs(COMPACT_HEADER "\n", file);
    TRY(write_descriptions(&compact->writer));
    TRY(db_walk(compact->writer.db, &(struct db_filter){.sorted = true}, add_record, compact));
    TRY(end_problem(compact));
    if (compact->run_count > 0)
        qsort((void *)compact->runs, compact->run_count, sizeof *compact->runs, compare_lines);
    for (size_t i = 0; i < compact->run_count; i++)
        (void)fputs(compact->runs[i], file);
    return CKTUNE_OK;
}

cktune_status record_file_write_compact(struct db *db, FILE *file)
{
    char *lines = NULL;
    size_t bytes = 0;
    struct compact_writer compact = {{db, file, .has_header = true},
                                     open_memstream(&lines, &bytes)};
    if (!compact.lines)
        return out_of_memory();
    cktune_status status = db_begin_reading(db);
    if (status == CKTUNE_OK)
        status = db_end(db, write_text(&compact));
    bool is_whole = !ferror(compact.lines);
    if ((fclose(compact.lines) != 0 || !is_whole) && status == CKTUNE_OK)
        status = out_of_memory();
    if (status == CKTUNE_OK)
        (void)fwrite(lines, 1, bytes, file);

    forget_problem(&compact);
    for (size_t i = 0; i < compact.run_count; i++)
        free(compact.runs[i]);
    free((void *)compact.runs);
    map_free(&compact.writer.digests, free);
    free(lines);
    return status;
}
