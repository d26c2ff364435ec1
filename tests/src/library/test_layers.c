/* Where the library finds its databases. */
#include "tests/support/stock.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void assert_layers_serve(const char *name, uint32_t flags, cktune_problem problem,
                                const struct instance *instance)
{
    char path[PATH_MAX];
    struct client client;
    scratch_path(name ? name : "", path);
    assert_ok(cktune_open(name ? path : NULL, flags, &client.databases));
    assert_ok(cktune_bind_target(client.databases, "gfx950", 0, NULL, &client.binding));
    assert_served(&client, problem, NULL, CKTUNE_MATCH_EXACT, instance);
    client_close(&client);
}

static void the_callers_layer_comes_first_unless_a_later_one_has_a_measurement(void **state)
{
    (void)state;
    cktune_problem problem = gemm_of(520, 1024, 2048);
    struct instance own = candidate_of(&problem, ANY_NEEDS, 0);
    struct instance other = candidate_of(&problem, ANY_NEEDS, 1);
    stock("own.db", &(struct stock){problem, own, .time_us = 2});
    stock("other.db", &(struct stock){problem, other, .time_us = 1});
    make_database("empty.db", NULL, 0);
    char empty[PATH_MAX], second[PATH_MAX], both[2 * PATH_MAX];
    scratch_path("empty.db", empty);
    scratch_path("other.db", second);
    (void)snprintf(both, sizeof both, "%s:%s", empty, second);
    setenv("CKTUNE_DB", both, 1);

    assert_layers_serve("own.db", 0, problem, &own);
    assert_layers_serve(NULL, 0, problem, &other);
    stock("other.db", &(struct stock){problem, other, .model = "card", .time_us = 3});
    assert_layers_serve("own.db", 0, problem, &other);
    assert_layers_serve("own.db", CKTUNE_OPEN_OWN_ONLY, problem, &own);

    cktune_databases *databases;
    setenv("CKTUNE_DB", "no such file", 1);
    assert_ok(cktune_open(NULL, 0, &databases));
    assert_contains(cktune_skipped_layer(databases, 0), "cannot open no such file");
    cktune_close(databases);
    unsetenv("CKTUNE_DB");
}

#define ASK \
    "printf 'm,n,k\\n17,4096,4096\\n18,4096,4096\\n' | cktune lookup --arch gfx950 --problems - "

/* Zeroing each page in turn gives damage that shows at the open, at the bind, or in a lookup. */
static void a_damaged_layer_is_passed_over_unless_it_is_the_callers_own(void **state)
{
    (void)state;
    enum { PAGE_BYTES = 4096 };
    size_t count, passed_over = 0;
    stock_small_database("whole.db");
    char *whole = read_bytes("whole.db", &count);
    for (size_t page = 0; page * PAGE_BYTES < count; page++) {
        char *bytes = read_bytes("whole.db", &count);
        memset(bytes + page * PAGE_BYTES, 0, PAGE_BYTES);
        write_bytes("bad.db", bytes, count);
        free(bytes);
        struct outcome outcome = run("export CKTUNE_DB=bad.db:whole.db; " ASK);
        assert_int_equal(outcome.status, 0);
        assert_contains(outcome.out, "exact");
        assert_contains(outcome.out, "nearest");
        passed_over += strstr(outcome.err, "passed over: bad.db") != NULL;
        outcome_free(&outcome);
    }
    assert_true(passed_over >= 4);
    write_bytes("cut.db", whole, count / 2);
    free(whole);
    assert_run("export CKTUNE_DB=cut.db:whole.db; " ASK, 0, "exact",
               "passed over: cut.db is damaged");
    assert_run("export CKTUNE_DB=whole.db; " ASK "--db cut.db", 2, "", "cut.db is damaged");
}

static void a_database_in_memory_serves(void **state)
{
    (void)state;
    size_t count;
    struct client client;
    stock_small_database("memory.db");
    void *bytes = read_bytes("memory.db", &count);
    assert_int_equal(cktune_open_memory(bytes, count - 1, CKTUNE_OPEN_OWN_ONLY, &client.databases),
                     CKTUNE_ERROR_DATABASE);
    assert_int_equal(cktune_open_memory(bytes, 0, CKTUNE_OPEN_OWN_ONLY, &client.databases),
                     CKTUNE_ERROR_DATABASE);
    assert_ok(cktune_open_memory(bytes, count, CKTUNE_OPEN_OWN_ONLY, &client.databases));
    assert_ok(cktune_bind_target(client.databases, "gfx950", 0, NULL, &client.binding));
    assert_served(&client, gemm_of(17, 4096, 4096), NULL, CKTUNE_MATCH_EXACT, NULL);
    assert_served(&client, gemm_of(18, 4096, 4096), NULL, CKTUNE_MATCH_NEAREST, NULL);
    client_close(&client);
    free(bytes);
}

static void prebuilt_databases_beside_a_moved_program_need_no_set_up(void **state)
{
    (void)state;
    stock_small_database("prebuilt.db");
    assert_run(
        "mkdir -p moved/bin moved/share/cktune && cp " BUILD_FOLDER "/cktune moved/bin &&"
        "cp prebuilt.db moved/share/cktune/gfx950.db && printf 'm,n,k\\n17,4096,4096\\n' |"
        "CKTUNE_RUNTIME=none moved/bin/cktune lookup --arch gfx950 --problems - --format csv",
        0, ",exact,", "");
    assert_run("printf 'm,n,k\\n17,4096,4096\\n' | CKTUNE_PREBUILT=0 CKTUNE_RUNTIME=none "
               "moved/bin/cktune lookup --arch gfx950 --problems - --format csv",
               1, ",none,", "");
}

/* This runs in a copy of the test program, which has a prebuilt database beside it. It returns 0 if
 * a lookup leaves that file unlocked, and 1 if locked. */
static int look_up_and_test_lock(const char *own_path)
{
    cktune_problem problem = cktune_gemm(CKTUNE_BF16, 18, 4096, 4096);
    cktune_choice choice = {sizeof choice};
    cktune_databases *databases = NULL;
    cktune_binding *binding = NULL;
    struct flock lock = {F_WRLCK};
    int file = open("locks/share/cktune/a.db", O_RDONLY);
    bool failed = cktune_open(own_path[0] ? own_path : NULL, 0, &databases) ||
                  cktune_bind_target(databases, "gfx950", 0, NULL, &binding) ||
                  cktune_lookup(binding, &problem, NULL, &choice) ||
                  fcntl(file, F_OFD_GETLK, &lock) != 0;
    cktune_unbind(binding);
    cktune_close(databases);
    return failed ? 2 : lock.l_type != F_UNLCK;
}

static void only_a_read_only_prebuilt_database_stays_locked(void **state)
{
    (void)state;
    stock_small_database("locks.db");
    assert_run("mkdir -p locks/share/cktune && cp locks.db locks/share/cktune/a.db &&"
               "cp " BUILD_FOLDER "/test_src_library_layers locks/program && locks/program ''",
               0, "", "");
    assert_run("chmod a-w locks/share/cktune/a.db && locks/program ''", 1, "", "");
    assert_run("locks/program locks.db", 1, "", "");
    assert_run("locks/program locks/share/cktune/a.db", 0, "", "");
}

/* Root may write anywhere, so the reader gives that up. */
static int read_as_nobody(const char *folder)
{
    enum { NOBODY = 65534 };
    cktune_problem problem = gemm_of(18, 4096, 4096);
    cktune_choice choice = {sizeof choice};
    cktune_databases *databases;
    cktune_binding *binding;
    if (chdir(folder) != 0 || (geteuid() == 0 && setuid(NOBODY) != 0) || access(".", W_OK) == 0)
        return 77;
    return cktune_open("a.db", CKTUNE_OPEN_OWN_ONLY, &databases) ||
           cktune_bind_target(databases, "gfx950", 0, NULL, &binding) ||
           cktune_lookup(binding, &problem, NULL, &choice);
}

static void a_database_opens_on_a_read_only_disk(void **state)
{
    (void)state;
    char folder[PATH_MAX];
    int status;
    scratch_path("disk", folder);
    stock_small_database("a.db");
    assert_run("mkdir disk && cp a.db disk && chmod 755 . && chmod -R a=rX disk", 0, "", "");
    if (fork() == 0)
        _exit(read_as_nobody(folder));
    wait(&status);
    assert_run("chmod u+w disk", 0, "", "");
    if (WEXITSTATUS(status) == 77)
        skip();
    assert_int_equal(status, 0);
}

static void reading_makes_no_file_even_for_a_moment(void **state)
{
    (void)state;
    static const char listing[] = "stat -c '%%n %%s %%y' quiet quiet/*";
    stock_small_database("b.db");
    assert_run("mkdir quiet && cp b.db quiet && touch -d 2020-01-01 quiet quiet/*", 0, "", "");
    struct outcome before = run(listing);
    struct client client = client_open("quiet/b.db", 0, NULL);
    assert_served(&client, gemm_of(18, 4096, 4096), NULL, CKTUNE_MATCH_NEAREST, NULL);
    client_close(&client);
    struct outcome after = run(listing);
    assert_contains(before.out, "quiet/b.db");
    assert_string_equal(before.out, after.out);
    outcome_free(&before);
    outcome_free(&after);
}

int main(int argc, char **argv)
{
    if (argc == 2)
        return look_up_and_test_lock(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_callers_layer_comes_first_unless_a_later_one_has_a_measurement),
        cmocka_unit_test(a_damaged_layer_is_passed_over_unless_it_is_the_callers_own),
        cmocka_unit_test(a_database_in_memory_serves),
        cmocka_unit_test(prebuilt_databases_beside_a_moved_program_need_no_set_up),
        cmocka_unit_test(only_a_read_only_prebuilt_database_stays_locked),
        cmocka_unit_test(a_database_opens_on_a_read_only_disk),
        cmocka_unit_test(reading_makes_no_file_even_for_a_moment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
