/* Writes whole databases, and leaves nothing behind when that fails. */
#include "tuner/maintenance/write_database.h"
#include "db/upkeep.h"
#include "db/waiting.h"
#include "tuner/output/notice.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static cktune_status write_file(const char *path, database_writer *write, void *context,
                                bool compact)
{
    bool was_missing = access(path, F_OK) != 0;
    struct db *db;
    cktune_status status = db_open_with_notice(path, DB_CREATE, notice_waiting, &db);
    if (status == CKTUNE_OK)
        status = db_begin(db);
    if (status == CKTUNE_OK)
        status = db_end(db, write(context, db));
    if (status == CKTUNE_OK && compact)
        status = db_compact(db);
    bool holds_records = false; /* of another process, which made the file at the same time */
    if (status != CKTUNE_OK && was_missing && db && !compact)
        (void)db_has(db, &(struct db_filter){0}, &holds_records);
    db_close(db);
    if (status != CKTUNE_OK && was_missing && !holds_records)
        unlink(path);
    return status;
}

cktune_status write_database(const char *path, database_writer *write, void *context)
{
    return write_file(path, write, context, false);
}

/* A packed database is read-only, and remembers no search. */
static cktune_status check_replaceable(const char *path)
{
    struct stat file;
    struct db *db;
    if (stat(path, &file) != 0 || (S_ISREG(file.st_mode) && file.st_size == 0))
        return CKTUNE_OK;
    TRY(db_open(path, DB_READ, &db));
    bool searched;
    cktune_status status = db_has(db, &(struct db_filter){.searched = true}, &searched);
    db_close(db);
    TRY(status);
    if (searched || file.st_mode & S_IWUSR)
        return bad_argument(
            "%s is a database that is not packed, and its records would be lost; remove it first",
            path);
    return CKTUNE_OK;
}

/* Returns false with errno set. */
static bool put_in_place(const char *draft, const char *path, int64_t most_bytes, int64_t *bytes)
{
    struct stat file;
    if (stat(draft, &file) != 0)
        return false;
    *bytes = file.st_size;
    return *bytes > most_bytes || (chmod(draft, 0444) == 0 && rename(draft, path) == 0);
}

cktune_status replace_database(const char *path, database_writer *write, void *context,
                               int64_t most_bytes, int64_t *bytes)
{
    char draft[PATH_MAX + 32];
    TRY(check_replaceable(path));
    (void)snprintf(draft, sizeof draft, "%s.%ld.new", path, (long)getpid());
    unlink(draft);
    TRY(write_file(draft, write, context, true));
    cktune_status status = CKTUNE_OK;
    if (!put_in_place(draft, path, most_bytes, bytes))
        status = failure(CKTUNE_ERROR_SYSTEM, "cannot write %s: %s", path, strerror(errno));
    unlink(draft);
    return status;
}
