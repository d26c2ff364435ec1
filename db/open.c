/* Opens and closes databases, with SQLite set to distrust the file. */
#include "db/connection.h"
#include "db/fork.h"
#include "db/upkeep.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST_VALUE = 256 << 20 };

static cktune_status make_handle(const char *path, enum db_mode mode, db_wait_notice *notice,
                                 struct db **out)
{
    *out = calloc(1, sizeof **out);
    struct db *db = *out;
    if (!db)
        return out_of_memory();
    db->wait = db_wait_start(mode);
    db->wait.notice = notice;
    db->wait.path = db->path = strdup(path);
    return db->path ? CKTUNE_OK : out_of_memory();
}

/* Sets up a new connection. With triggers and views off, a file cannot make a statement do more
 * than it says. */
static cktune_status prepare(struct db *db, enum db_mode mode, int64_t bytes)
{
    static const int settings[][2] = {
        {SQLITE_DBCONFIG_DEFENSIVE, 1},      {SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0},
        {SQLITE_DBCONFIG_ENABLE_TRIGGER, 0}, {SQLITE_DBCONFIG_ENABLE_VIEW, 0},
        {SQLITE_DBCONFIG_DQS_DML, 0},
    };
    for (size_t i = 0; i < sizeof settings / sizeof settings[0]; i++)
        TRY(sql_status(db, sqlite3_db_config(db->sqlite, settings[i][0], settings[i][1], NULL)));
    sqlite3_extended_result_codes(db->sqlite, 1);
    sqlite3_limit(db->sqlite, SQLITE_LIMIT_LENGTH, LONGEST_VALUE);
    sqlite3_busy_handler(db->sqlite, sql_wait_for_lock, db);
    TRY(sql_run(db, "PRAGMA cell_size_check = ON", NULL));
    TRY(sql_run(db, "PRAGMA mmap_size = 0", NULL));
    if (mode != DB_READ)
        TRY(sql_run(db, "PRAGMA cache_size = -65536", NULL));
    TRY(buckets_prepare(db));
    return schema_prepare(db, mode, bytes);
}

static cktune_status check_folder_of(const char *path)
{
    char copy[PATH_MAX];
    (void)snprintf(copy, sizeof copy, "%s", path);
    const char *folder = dirname(copy);
    if (eaccess(folder, W_OK | X_OK) == 0)
        return CKTUNE_OK;
    return failure(CKTUNE_ERROR_DATABASE,
                   "cannot create %s in the folder %s: %s; name a file in another folder", path,
                   folder, strerror(errno));
}

static cktune_status check_file(const char *path, enum db_mode mode)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return errno == ENOENT && mode == DB_CREATE && path[0]
                   ? check_folder_of(path)
                   : failure(CKTUNE_ERROR_DATABASE, "cannot open %s: %s", path, strerror(errno));
    if (!S_ISREG(file.st_mode))
        return failure(CKTUNE_ERROR_DATABASE, "%s is not a cktune database: it is no plain file",
                       path);
    return CKTUNE_OK;
}

static cktune_status open_file(struct db *db, enum db_mode mode)
{
    static const int flags[] = {
        [DB_READ] = SQLITE_OPEN_READONLY,
        [DB_WRITE] = SQLITE_OPEN_READWRITE,
        [DB_CREATE] = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE,
    };
    TRY(check_file(db->path, mode));
    TRY(sql_status(db, sql_open(db->path, flags[mode], &db->sqlite)));
    if (mode != DB_READ && sqlite3_db_readonly(db->sqlite, "main"))
        return failure(CKTUNE_ERROR_DATABASE,
                       "%s is read-only; name another file, or make this one writable", db->path);
    return prepare(db, mode, -1);
}

static cktune_status open_bytes(struct db *db, const void *bytes, int64_t count)
{
    TRY(sql_status(db, sqlite3_open_v2(":memory:", &db->sqlite,
                                       SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL)));
    TRY(sql_status(db, sqlite3_deserialize(db->sqlite, "main", (unsigned char *)bytes, count, count,
                                           SQLITE_DESERIALIZE_READONLY)));
    return prepare(db, DB_READ, count);
}

static cktune_status keep_if_open(struct db **db, cktune_status status)
{
    if (status != CKTUNE_OK) {
        db_close(*db);
        *db = NULL;
    }
    return status;
}

cktune_status db_open_with_notice(const char *path, enum db_mode mode, db_wait_notice *notice,
                                  struct db **out)
{
    cktune_status status = make_handle(path, mode, notice, out);
    fork_hold();
    status = keep_if_open(out, status == CKTUNE_OK ? open_file(*out, mode) : status);
    fork_allow();
    return status;
}

cktune_status db_open(const char *path, enum db_mode mode, struct db **out)
{
    return db_open_with_notice(path, mode, NULL, out);
}

cktune_status db_open_memory(const void *bytes, size_t count, struct db **out)
{
    cktune_status status = make_handle("the database in memory", DB_READ, NULL, out);
    fork_hold();
    status =
        keep_if_open(out, status == CKTUNE_OK ? open_bytes(*out, bytes, (int64_t)count) : status);
    fork_allow();
    return status;
}

bool db_is_same_file(const char *path, const char *other)
{
    struct stat first, second;
    return stat(path, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

void db_close(struct db *db)
{
    if (!db)
        return;
    fork_hold();
    for (size_t i = 0; i < KEPT_STATEMENTS; i++)
        sqlite3_finalize(db->statements[i]);
    sqlite3_close(db->sqlite);
    fork_allow();
    free(db->path);
    free(db);
}
