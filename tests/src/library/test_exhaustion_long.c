/* Makes each allocation, and each of SQLite's writes, fail in turn. The linker sends our code's
 * allocations here; SQLite's come through its own hooks. */
#include "tests/support/stock.h"

#include <errno.h>
#include <malloc.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

/* Event number `first` fails, and so do all later ones if it `lasts`. Numbers start at 1. */
struct fault {
    long events, first;
    bool lasts;
};

static struct fault allocations, writes;
static void *live[4096];

static bool strikes(struct fault *fault)
{
    fault->events++;
    return fault->first &&
           (fault->events == fault->first || (fault->lasts && fault->events > fault->first));
}

static void *replace_live(void *former, void *pointer)
{
    for (size_t i = 0; former != pointer && i < COUNT_OF(live); i++)
        if (live[i] == former)
            return live[i] = pointer;
    return pointer;
}

static size_t count_live(void)
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(live); i++)
        count += live[i] != NULL;
    return count;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
#define WRAP(name, parameters, arguments, former)                            \
    void *__real_##name parameters, *__wrap_##name parameters;               \
    void *__wrap_##name parameters                                           \
    {                                                                        \
        void *made = strikes(&allocations) ? NULL : __real_##name arguments; \
        return made ? replace_live(former, made) : NULL;                     \
    }

WRAP(malloc, (size_t bytes), (bytes), NULL)
WRAP(calloc, (size_t count, size_t bytes), (count, bytes), NULL)
WRAP(aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes), NULL)
WRAP(realloc, (void *former, size_t bytes), (former, bytes), former)
WRAP(strdup, (const char *text), (text), NULL)

void __real_free(void *pointer), __wrap_free(void *pointer);
void __wrap_free(void *pointer)
{
    replace_live(pointer, NULL);
    __real_free(pointer);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void *sqlite_allocate(int bytes)
{
    return malloc((size_t)bytes);
}

static void *sqlite_resize(void *pointer, int bytes)
{
    return realloc(pointer, (size_t)bytes);
}

static int sqlite_size(void *pointer)
{
    return (int)malloc_usable_size(pointer);
}

static ssize_t failing_write(int file, const void *bytes, size_t count, off_t offset)
{
    if (!strikes(&writes))
        return pwrite(file, bytes, count, offset);
    errno = ENOSPC;
    return -1;
}

/* SQLite finds this one before the C library's. */
__attribute__((visibility("default"))) int fdatasync(int file)
{
    (void)file;
    errno = EIO;
    return strikes(&writes) ? -1 : 0;
}

static int hook_sqlite(void **state)
{
    (void)state;
    sqlite3_mem_methods methods;
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &methods);
    methods.xMalloc = sqlite_allocate;
    methods.xRealloc = sqlite_resize;
    methods.xFree = free;
    methods.xSize = sqlite_size;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &methods);
    sqlite3_config(SQLITE_CONFIG_LOOKASIDE, 0, 0);
    sqlite3_vfs *system = sqlite3_vfs_find(NULL);
    system->xSetSystemCall(system, "pwrite", (sqlite3_syscall_ptr)failing_write);
    system->xSetSystemCall(system, "pwrite64", (sqlite3_syscall_ptr)failing_write);
    stock_small_database("tuned.db");
    return 0;
}

/* Runs `work` until no event of it is left to fail. `settle` runs with no fault after each try. */
static void fail_each_in_turn(struct fault *fault, bool lasts, cktune_status (*work)(void),
                              void (*settle)(cktune_status))
{
    long failures = 0;
    for (long first = 1, events = 0; first <= events + 1; first++) {
        size_t before = count_live();
        *fault = (struct fault){0, first, lasts};
        cktune_status status = work();
        events = fault->events;
        *fault = (struct fault){0};
        if (status != CKTUNE_OK &&
            status != (fault == &writes ? CKTUNE_ERROR_SYSTEM : CKTUNE_ERROR_MEMORY))
            fail_msg("event %ld: status %d: %s", first, status, cktune_message());
        if (count_live() != before)
            fail_msg("event %ld: a leak", first);
        if (settle)
            settle(status);
        failures += status != CKTUNE_OK;
    }
    print_message("%ld failures\n", failures);
    assert_true(failures > 10);
}

static cktune_status look_up(cktune_binding *binding)
{
    static const int64_t sizes[][2] = {[CKTUNE_MATCH_FALLBACK] = {5, 5},
                                       [CKTUNE_MATCH_NEAREST] = {18, 4096},
                                       [CKTUNE_MATCH_EXACT] = {17, 4096}};
    for (int match = CKTUNE_MATCH_EXACT; match > CKTUNE_MATCH_NONE; match--) {
        cktune_problem problem = cktune_gemm(CKTUNE_BF16, sizes[match][0], 4096, sizes[match][1]);
        cktune_choice choice = {sizeof choice};
        TRY(cktune_lookup(binding, &problem, NULL, &choice));
        assert_int_equal(choice.match, match);
    }
    return CKTUNE_OK;
}

/* A binding that ran out of memory must serve once there is memory again. */
static cktune_status serve(void)
{
    char path[PATH_MAX];
    cktune_databases *databases;
    cktune_binding *binding = NULL;
    scratch_path("tuned.db", path);
    TRY(cktune_open(path, CKTUNE_OPEN_OWN_ONLY, &databases));
    cktune_status status = cktune_bind_target(databases, "gfx950", 0, NULL, &binding);
    if (status == CKTUNE_OK)
        status = look_up(binding);
    allocations.first = 0;
    if (binding)
        assert_ok(look_up(binding));
    cktune_unbind(binding);
    cktune_close(databases);
    return status;
}

static void serving_survives_each_failed_allocation(void **state)
{
    (void)state;
    char log[PATH_MAX];
    scratch_path("misses.csv", log);
    setenv("CKTUNE_MISS_LOG", log, 1);
    fail_each_in_turn(&allocations, false, serve, NULL);
    fail_each_in_turn(&allocations, true, serve, NULL);
}

static void a_repeated_lookup_allocates_nothing(void **state)
{
    (void)state;
    struct client client = client_open("tuned.db", 0, NULL);
    assert_ok(look_up(client.binding));
    assert_true(allocations.events > 0);
    allocations.events = 0;
    assert_ok(look_up(client.binding));
    assert_int_equal(allocations.events, 0);
    client_close(&client);
}

/* Makes a database, stores a winner, and merges two more into it. */
static cktune_status write_three(struct db *db, struct db *from, int *committed)
{
    struct db_record record = plain_winner("p", "a", 1);
    TRY(db_store(db, &record, 1));
    *committed = 1;
    TRY(db_merge(db, from));
    *committed = 3;
    return CKTUNE_OK;
}

static int winners_committed;

static cktune_status write_database(void)
{
    char path[PATH_MAX];
    struct db *from, *db;
    winners_committed = 0;
    scratch_path("tuned.db", path);
    TRY(db_open(path, DB_READ, &from));
    scratch_path("written.db", path);
    cktune_status status = db_open(path, DB_CREATE, &db);
    if (status == CKTUNE_OK)
        status = write_three(db, from, &winners_committed);
    db_close(db);
    db_close(from);
    return status;
}

static cktune_status count_winner(void *count, const struct db_record *record)
{
    *(int *)count += record->winner;
    return CKTUNE_OK;
}

static void check_and_remove_database(cktune_status status)
{
    (void)status;
    char path[PATH_MAX];
    int winners = 0;
    struct db *db = open_scratch("written.db", DB_CREATE);
    assert_ok(db_check(db));
    assert_ok(db_walk(db, &(struct db_filter){0}, count_winner, &winners));
    assert_int_equal(winners, winners_committed);
    db_close(db);
    scratch_path("written.db", path);
    unlink(path);
}

static void each_failed_write_leaves_just_what_was_committed(void **state)
{
    (void)state;
    fail_each_in_turn(&writes, false, write_database, check_and_remove_database);
    fail_each_in_turn(&writes, true, write_database, check_and_remove_database);
}

static void each_failed_allocation_leaves_just_what_was_committed(void **state)
{
    (void)state;
    fail_each_in_turn(&allocations, false, write_database, check_and_remove_database);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(serving_survives_each_failed_allocation),
        cmocka_unit_test(a_repeated_lookup_allocates_nothing),
        cmocka_unit_test(each_failed_write_leaves_just_what_was_committed),
        cmocka_unit_test(each_failed_allocation_leaves_just_what_was_committed),
    };
    return cmocka_run_group_tests(tests, hook_sqlite, NULL);
}
