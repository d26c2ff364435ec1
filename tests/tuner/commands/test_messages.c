/* A message names the true cause, and cannot act on the terminal. */
#include "tests/support/stock.h"
#include "tests/support/tuning.h"

#include <unistd.h>

static void a_problem_that_is_not_served_gets_its_own_cause(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"lookup --arch gfx950 --db t.db", "m,n,k\\n2147483648,64,64", "does not fit 31 bits"},
        {"lookup --arch gfx950 --db t.db", "m,n,k,epilogue\\n17,4096,4096,bias",
         "stored for epilogue=none, not for epilogue=bias"},
        {"lookup --arch gfx950 --db t.db", "m,n,k,layout\\n17,4096,4096,rrr",
         "stored for layout=rcr, not for layout=rrr"},
        {"lookup --arch gfx942 --db t.db", "m,n,k\\n1,1,1",
         "no open database has this architecture"},
        {"space --arch gfx950", "dtype,scale,packing,m,n,k\\nfp8,row,shuffled,5,100,72",
         "in whole blocks of 16 columns"},
    };
    stock_small_database("t.db");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_run(script("printf '%s\\n' | cktune %s --problems -", cases[i][1], cases[i][0]), 1,
                   "", cases[i][2]);
}

/* A copy of the program has no prebuilt databases beside it. */
static void a_lookup_with_no_database_says_so(void **state)
{
    (void)state;
    if (access("/usr/share/cktune", F_OK) == 0 || access("/usr/local/share/cktune", F_OK) == 0)
        skip();
    assert_run("cp " BUILD_FOLDER "/cktune . && ./cktune lookup --arch gfx950 --problems one.csv",
               1, "", "no database is open");
}

/* Root may write anywhere, so it gives up that right. */
static void a_folder_that_cannot_be_written_is_named(void **state)
{
    (void)state;
    stock_small_database("t.db");
    assert_run("cktune db merge missing/new.db t.db", 2, "", "in the folder missing: No such file");
    assert_script(
        "mkdir fixed; cp t.db fixed; chmod a-w fixed; trap 'chmod u+w fixed' EXIT\n"
        "with_no_gpu --problems one.csv\n"
        "((EUID)) || plain='setpriv --bounding-set=-dac_override'\n"
        "$plain cktune db merge fixed/new.db t.db 2>&1 | grep 'folder fixed: Permission denied'\n"
        "$plain cktune db merge fixed/t.db cktune.db 2>&1 | grep 'its folder is read-only'");
}

/* As a copy of a prebuilt database is. */
static void a_file_that_cannot_be_written_is_named(void **state)
{
    (void)state;
    stock_small_database("copied.db");
    assert_script(
        "cp copied.db packed.db; chmod a-w packed.db\n"
        "((EUID)) || plain='setpriv --bounding-set=-dac_override'\n"
        "$plain cktune db merge packed.db copied.db 2>&1 |\n"
        "    grep 'packed.db is read-only; name another file, or make this one writable'");
}

static void escape_bytes_in_arguments_do_not_reach_the_terminal(void **state)
{
    (void)state;
    stock_small_database("t.db");
    assert_script("e=$'a\\033[2J'; cp t.db \"$e.db\"\n"
                  "for call in \"$e\" \"--$e\" \"space --arch $e --problems one.csv\" \"problems "
                  "$e\" \"describe family=$e\" \\\n"
                  "    \"db check $e\" \"db check $e.db\" \"db pack t.db $e.packed\" \"report --db "
                  "t.db -o $e.html\"; do\n"
                  "    (set -f; cktune $call || true) >out 2>&1\n"
                  "    grep -F 'a?[2J' out; not grep $'\\033' out\n"
                  "done");
}

static void a_short_option_takes_its_value_in_the_same_word(void **state)
{
    (void)state;
    assert_script("with_no_gpu -j1 --problems one.csv; cktune report -opage; test -s page");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        tuning_test(a_problem_that_is_not_served_gets_its_own_cause),
        tuning_test(a_lookup_with_no_database_says_so),
        tuning_test(a_folder_that_cannot_be_written_is_named),
        tuning_test(a_file_that_cannot_be_written_is_named),
        tuning_test(escape_bytes_in_arguments_do_not_reach_the_terminal),
        tuning_test(a_short_option_takes_its_value_in_the_same_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
