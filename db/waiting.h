/* Waiting for another process's lock on a file, and getting past a file that is in trouble. */
#pragma once

#include "db/db.h"

typedef void db_wait_notice(const char *path);

struct db_wait {
    int64_t limit_ms, waited_ms;
    db_wait_notice *notice; /* NULL, or called once when the wait has lasted a second */
    const char *path;
};

/* The limit is $CKTUNE_WAIT_SECONDS, else a minute for a reader and ten for a writer. */
struct db_wait db_wait_start(enum db_mode mode);

/* Sleeps a little, unless the limit is reached. Time spent stopped does not count. */
bool db_wait_more(struct db_wait *wait);

/* As db_open(). This call and later ones on the handle report their long waits to `notice`. */
cktune_status db_open_with_notice(const char *path, enum db_mode mode, db_wait_notice *notice,
                                  struct db **out);

/* From now on, a call that meets a lock fails at once. */
void db_never_wait(struct db *db);

/* For a reader of a file that nobody writes to. From its next query it keeps its shared lock until
 * it closes, which saves eight system calls a query. A writer would have to wait that long. */
cktune_status db_keep_lock(struct db *db);

enum db_trouble { DB_FINE, DB_LOCKED, DB_DAMAGED };

/* What the handle has met last, since this was last called. */
enum db_trouble db_take_trouble(struct db *db);

/* From now on, the database reads as an empty one. */
void db_pass_over(struct db *db);
