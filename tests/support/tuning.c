/* Lists and helpers for tests of the tuner. */
#include "tests/support/tuning.h"

#include <stdio.h>
#include <stdlib.h>

int start_afresh(void **state)
{
    (void)state;
    assert_run("rm -rf ./* && printf 'dtype,m,n,k\\nbf16,128,1280,8192\\n' >one.csv && "
               "echo dtype,m,n,k >many.csv && for m in 1 16 300 4096; do for n in 64 1000 8192; do "
               "echo bf16,$m,$n,2048; done; done >>many.csv",
               0, "", "");
    return setenv("CKTUNE_RUNTIME", "none", 1);
}

const char *script(const char *format, ...)
{
    char path[PATH_MAX];
    scratch_path(".script", path);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    (void)fputs(". '" SOURCE_FOLDER "/tests/support/tuning.sh'\n", file);
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(file, format, arguments);
    va_end(arguments);
    assert_int_equal(fclose(file), 0);
    return "bash .script";
}

double number_from(const char *text)
{
    struct outcome outcome = run("%s", script("%s", text));
    char *end = NULL;
    double number = strtod(outcome.out, &end);
    if (outcome.status != 0 || end == outcome.out)
        fail_msg("`%s` gave no number: %s%s", text, outcome.out, outcome.err);
    outcome_free(&outcome);
    return number;
}
