/* The format: its tables, and the migrations that lead from an empty file to this version.
 *
 * Some stored names differ from the code's. The table `districts` holds the buckets of buckets.c.
 * The columns `place` and `first_place` hold Morton codes. */
#include "db/connection.h"
#include "db/upkeep.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#define APPLICATION_ID 0x636b7475 /* "cktu" */

/* Step i turns format i into format i + 1. A released step never changes. A reader cannot migrate,
 * so a step may add tables, columns and views, but must leave those that lookups read. */
static const char *const migrations[] = {
    "CREATE TABLE targets (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  arch TEXT NOT NULL, compute_units INTEGER NOT NULL, model TEXT NOT NULL,\n"
    "  UNIQUE (arch, compute_units, model));\n"

    "CREATE TABLE problems (id INTEGER PRIMARY KEY, text TEXT NOT NULL UNIQUE);\n"

    "CREATE TABLE instances (id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL UNIQUE);\n"

    "CREATE TABLE runs (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  digest INTEGER NOT NULL UNIQUE, -- of all the text below\n"
    "  started TEXT NOT NULL, version TEXT NOT NULL, device TEXT NOT NULL, driver TEXT NOT NULL,\n"
    "  compiler TEXT NOT NULL, flags TEXT NOT NULL, source TEXT NOT NULL, timing TEXT NOT NULL,\n"
    "  build INTEGER NOT NULL); -- a hash of compiler, flags and source\n"

    /* A binding caches the ids of kernels and instances, so an id is never reused. */
    "CREATE TABLE kernels (\n"
    "  id INTEGER PRIMARY KEY AUTOINCREMENT,\n"
    "  arch TEXT NOT NULL, instance TEXT NOT NULL,\n"
    "  launch_version INTEGER NOT NULL, build INTEGER NOT NULL,\n"
    "  UNIQUE (arch, instance, launch_version, build));\n"

    "CREATE TABLE code_objects (\n"
    "  kernel INTEGER PRIMARY KEY REFERENCES kernels,\n"
    "  checksum INTEGER NOT NULL, -- of the kernel's row and of `code`\n"
    "  code BLOB NOT NULL); -- one zstd frame\n"

    /* The primary key keeps a bucket's records together, in order of Morton code. */
    "CREATE TABLE records (\n"
    "  target INTEGER NOT NULL REFERENCES targets,\n"
    "  kind INTEGER NOT NULL, place INTEGER NOT NULL, -- both follow from the problem\n"
    "  problem INTEGER NOT NULL REFERENCES problems,\n"
    "  instance INTEGER NOT NULL REFERENCES instances,\n"
    "  kernel INTEGER NOT NULL REFERENCES kernels,\n"
    "  time_us REAL NOT NULL, estimate_us REAL NOT NULL,\n"
    "  verified INTEGER NOT NULL, -- 1 on a device, 0 in the emulator, -1 not\n"
    "  old INTEGER NOT NULL, -- the kernel's code is not what the run had\n"
    "  won INTEGER NOT NULL, general INTEGER NOT NULL,\n"
    "  winner INTEGER NOT NULL, -- the best of those that won\n"
    "  measured INTEGER NOT NULL, spread_us REAL NOT NULL,\n"
    "  workspace_bytes INTEGER NOT NULL, deterministic INTEGER NOT NULL,\n"
    "  run INTEGER NOT NULL REFERENCES runs,\n"
    "  failure TEXT NOT NULL, -- empty, or the cause\n"
    "  PRIMARY KEY (target, kind, place, problem, instance)) WITHOUT ROWID;\n"

    "CREATE INDEX general_records ON records (target, kind) WHERE general;\n"

    "CREATE TABLE districts ( -- what lookups of unseen problems read of the records\n"
    "  target INTEGER NOT NULL REFERENCES targets,\n"
    "  kind INTEGER NOT NULL, first_place INTEGER NOT NULL,\n"
    "  points BLOB, -- NULL between a change and its commit\n"
    "  UNIQUE (target, kind, first_place));\n"

    "CREATE INDEX touched_districts ON districts (target) WHERE points IS NULL;\n"

    "CREATE TABLE searches ( -- that were finished, and the best that each found\n"
    "  target INTEGER NOT NULL REFERENCES targets, problem INTEGER NOT NULL REFERENCES problems,\n"
    "  instance INTEGER NOT NULL REFERENCES instances, search TEXT NOT NULL,\n"
    "  PRIMARY KEY (target, problem, instance, search)) WITHOUT ROWID;\n"

    "CREATE VIEW winners\n"
    "  (arch, compute_units, model, problem, instance, time_us, basis, verified) AS\n"
    "  SELECT t.arch, t.compute_units, t.model, p.text, i.text, r.time_us,\n"
    "    CASE WHEN r.measured THEN 'measured' ELSE 'estimated' END,\n"
    "    CASE WHEN r.verified = 1 AND NOT r.old THEN 'device' ELSE 'emulated' END\n"
    "  FROM records r JOIN targets t ON t.id = r.target JOIN problems p ON p.id = r.problem\n"
    "    JOIN instances i ON i.id = r.instance\n"
    "  WHERE r.winner;\n",

    "CREATE TABLE baselines ( -- what a user would run without cktune\n"
    "  target INTEGER NOT NULL REFERENCES targets,\n"
    "  kind INTEGER NOT NULL, place INTEGER NOT NULL,\n"
    "  problem INTEGER NOT NULL REFERENCES problems,\n"
    "  reported INTEGER NOT NULL, -- by someone else, and not measured on the target\n"
    "  name TEXT NOT NULL, time_us REAL NOT NULL,\n"
    "  PRIMARY KEY (target, kind, place, problem, reported)) WITHOUT ROWID;\n"

    "CREATE TABLE descriptions ( -- of custom kernels\n"
    "  id INTEGER PRIMARY KEY, text TEXT NOT NULL);\n"

    "ALTER TABLE records ADD COLUMN old_code INTEGER NOT NULL DEFAULT 0;\n"

    "CREATE INDEX failed_records ON records (kernel, measured, failure) WHERE failure <> '';\n"

    "DROP VIEW winners;\n"
    "CREATE VIEW winners (arch, compute_units, model, problem, instance, time_us, basis,\n"
    "  verified, baseline, baseline_us) AS\n"
    "  SELECT t.arch, t.compute_units, t.model, p.text, i.text, r.time_us,\n"
    "    CASE WHEN r.measured THEN 'measured' ELSE 'estimated' END,\n"
    "    CASE WHEN r.verified = 1 AND NOT r.old THEN 'device' ELSE 'emulated' END,\n"
    "    b.name, b.time_us\n"
    "  FROM records r JOIN targets t ON t.id = r.target JOIN problems p ON p.id = r.problem\n"
    "    JOIN instances i ON i.id = r.instance LEFT JOIN baselines b\n"
    "    ON (b.target, b.kind, b.place, b.problem, b.reported) =\n"
    "      (r.target, r.kind, r.place, r.problem, 0)\n"
    "  WHERE r.winner;\n",
};

_Static_assert(sizeof migrations / sizeof migrations[0] == DB_FORMAT, "one step for each format");

/* SQLite takes a file of one byte for an empty one, so the size is asked of the file itself. */
static cktune_status file_bytes(struct db *db, int64_t *bytes)
{
    struct stat file;
    if (stat(db->path, &file) != 0)
        return failure(CKTUNE_ERROR_DATABASE, "cannot open %s: %s", db->path, strerror(errno));
    *bytes = file.st_size;
    return CKTUNE_OK;
}

/* Gives 0 for a file with nothing in it. Call it inside a transaction. */
static cktune_status read_format(struct db *db, int64_t bytes, int64_t *format)
{
    int64_t application, objects, page_bytes;
    TRY(sql_integer(db, "SELECT count(*) FROM sqlite_master", NULL, &objects));
    TRY(sql_integer(db, "PRAGMA application_id", NULL, &application));
    TRY(sql_integer(db, "PRAGMA user_version", NULL, format));
    TRY(sql_integer(db, "PRAGMA page_size", NULL, &page_bytes));
    if (bytes < 0)
        TRY(file_bytes(db, &bytes));

    if (application == 0 && objects == 0 && *format == 0 && bytes == 0)
        return CKTUNE_OK;
    if (application != APPLICATION_ID || *format < 1)
        return failure(CKTUNE_ERROR_DATABASE, "%s is not a cktune database", db->path);
    if (*format > DB_FORMAT)
        return failure(
            CKTUNE_ERROR_DATABASE,
            "%s has format %lld, and cktune %s reads formats up to %d; use a newer cktune",
            db->path, (long long)*format, CKTUNE_VERSION, DB_FORMAT);
    if (page_bytes <= 0 || bytes % page_bytes != 0)
        return damaged(db, "it is cut short");
    return CKTUNE_OK;
}

static cktune_status migrate(struct db *db)
{
    /* Another writer may have come first. */
    int64_t format;
    TRY(sql_integer(db, "PRAGMA user_version", NULL, &format));
    for (; format >= 0 && format < DB_FORMAT; format++) {
        char stamp[96];
        (void)snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %d",
                       APPLICATION_ID, (int)format + 1);
        TRY(sql_status(db, sqlite3_exec(db->sqlite, migrations[format], NULL, NULL, NULL)));
        TRY(sql_status(db, sqlite3_exec(db->sqlite, stamp, NULL, NULL, NULL)));
    }
    return CKTUNE_OK;
}

cktune_status schema_prepare(struct db *db, enum db_mode mode, int64_t bytes)
{
    int64_t format = 0;
    TRY(db_begin_reading(db));
    TRY(db_end(db, read_format(db, bytes, &format)));
    if (format == 0 && mode != DB_CREATE)
        return failure(CKTUNE_ERROR_DATABASE, "%s is not a cktune database: it is empty", db->path);
    db->format = mode == DB_READ ? (int)format : DB_FORMAT;
    if (format == DB_FORMAT || mode == DB_READ)
        return CKTUNE_OK;
    TRY(db_begin(db));
    return db_end(db, migrate(db));
}
