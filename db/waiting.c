/* Waits for locks by sleeping and trying again, as SQLite cannot block on one. */
#include "db/connection.h"
#include "db/fork.h"

#include <stdlib.h>

enum { READER_WAIT_S = 60, WRITER_WAIT_S = 600, LONGEST_SLEEP_MS = 20, NOTICE_MS = 1000 };

struct db_wait db_wait_start(enum db_mode mode)
{
    const char *given = secure_getenv("CKTUNE_WAIT_SECONDS");
    char *end = NULL;
    double seconds = given ? strtod(given, &end) : 0;
    if (!given || end == given || !(seconds >= 0 && seconds < INT32_MAX))
        seconds = mode == DB_READ ? READER_WAIT_S : WRITER_WAIT_S;
    return (struct db_wait){(int64_t)(1000 * seconds)};
}

bool db_wait_more(struct db_wait *wait)
{
    if (wait->waited_ms >= wait->limit_ms)
        return false;
    if (wait->notice && wait->waited_ms >= NOTICE_MS) {
        wait->notice(wait->path);
        wait->notice = NULL;
    }
    int sleep_ms = wait->waited_ms < LONGEST_SLEEP_MS ? 1 + (int)wait->waited_ms : LONGEST_SLEEP_MS;
    sleep_allowing_forks(sleep_ms);
    wait->waited_ms += sleep_ms;
    return true;
}

int sql_wait_for_lock(void *handle, int tries)
{
    struct db *db = handle;
    if (tries == 0)
        db->current_wait = db->wait;
    return db_wait_more(&db->current_wait);
}

void db_never_wait(struct db *db)
{
    db->wait.limit_ms = 0;
}

cktune_status db_keep_lock(struct db *db)
{
    return sql_run(db, "PRAGMA locking_mode = EXCLUSIVE", NULL);
}

enum db_trouble db_take_trouble(struct db *db)
{
    enum db_trouble trouble = db->trouble;
    db->trouble = DB_FINE;
    return trouble;
}

void db_pass_over(struct db *db)
{
    db->passed_over = true;
}
