/* No command damages a user's file, or keeps others from a database. */
#include "tests/support/stock.h"
#include "tests/support/tuning.h"

#define COMPILE \
    "cktune compile --arch gfx950 $(sqlite3 t.db 'SELECT instance FROM winners LIMIT 1') "
#define LOOKUP "CKTUNE_WAIT_SECONDS=20 cktune lookup --arch gfx950 --problems one.csv --db t.db\n"

static int start_with_a_database(void **state)
{
    start_afresh(state);
    stock_small_database("t.db");
    return 0;
}

static void an_output_that_is_an_input_or_a_database_is_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"cktune report --db t.db -o other.db", "other.db is a database"},
        {"cktune report --db t.db -o link", "link is a database"},
        {"cktune report --db t.db --problems one.csv -o ./one.csv", "one.csv is an input"},
        {"cktune report --db t.db --problems - -o one.csv <one.csv", "one.csv is an input"},
        {"cktune report --db t.db", "report.html is a database"},
        {COMPILE "-o other.db", "other.db is a database"},
        {"with_no_gpu --problems one.csv --trials other.db", "other.db is a database"},
        {"with_no_gpu --problems one.csv --trials one.csv", "one.csv is an input"},
        {"cktune db export t.db >>other.db", "standard output is a database"},
        {"cktune db pack t.db other.db", "records would be lost"},
        {"cktune db pack t.db protected.db", "records would be lost"},
        {"cktune db pack t.db one.csv", "not a cktune database"},
    };
    assert_script("cp t.db other.db; ln -s other.db link; cp t.db report.html\n"
                  "install -m 444 " SOURCE_FOLDER "/tests/db/fixtures/0.1.0-tuned.db protected.db\n"
                  "cksum *.db *.csv report.html >sums");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_run(script("%s", cases[i][0]), 2, "", cases[i][1]);
        assert_script("cksum *.db *.csv report.html | cmp - sums");
    }
}

/* A limit on the size of files stands in for the end of the disk. */
static void a_file_is_replaced_whole_or_not_at_all(void **state)
{
    (void)state;
    assert_script("echo old >page; chmod 600 page; ln -s page link\n"
                  "(ulimit -f 1; not cktune report --db t.db -o link)\n"
                  "test \"$(cat page*)\" = old\n"
                  "cktune report --db t.db -o link\n"
                  "test -L link; test $(stat -c %a page) = 600\n"
                  "cktune report --db t.db -o >(cat >piped); wait $!; cmp piped page");
}

/* The reader takes one byte, so the command has begun to print. The rest does not fit in the pipe.
 */
static void a_slow_reader_of_the_output_holds_no_lock(void **state)
{
    (void)state;
    assert_script(
        "sqlite3 t.db \"UPDATE problems SET text = text || hex(zeroblob(99999))\"\n"
        "with_no_gpu --problems one.csv --db other.db\n"
        "for command in 'export t.db' 'diff t.db other.db --format csv'; do\n"
        "    cktune db $command | { read -rn 1; sqlite3 t.db 'BEGIN EXCLUSIVE; COMMIT'; }\n"
        "done");
}

static void a_tuner_that_waits_for_a_reader_says_so_and_lets_lookups_in(void **state)
{
    (void)state;
    assert_script("{ echo 'BEGIN; SELECT count(*) FROM records;'; await 'test -e over'; } | "
                  "sqlite3 t.db >count &\n"
                  "trap 'touch over' EXIT\n"
                  "await 'test -s count'\n"
                  "with_no_gpu --problems one.csv --db t.db 2>err &\n"
                  "await 'grep -qs \"waiting for t.db\" err'\n" LOOKUP "touch over; wait $!");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(an_output_that_is_an_input_or_a_database_is_refused,
                               start_with_a_database),
        cmocka_unit_test_setup(a_file_is_replaced_whole_or_not_at_all, start_with_a_database),
        cmocka_unit_test_setup(a_slow_reader_of_the_output_holds_no_lock, start_with_a_database),
        cmocka_unit_test_setup(a_tuner_that_waits_for_a_reader_says_so_and_lets_lookups_in,
                               start_with_a_database),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
