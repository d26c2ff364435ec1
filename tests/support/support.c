/* Scratch files and commands, for tests. */
#include "tests/support/support.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char scratch[] = "/tmp/cktune-test-XXXXXX";
static pid_t scratch_owner;

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_scratch(void)
{
    if (getpid() == scratch_owner)
        nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void scratch_path(const char *name, char path[PATH_MAX])
{
    if (!scratch_owner) {
        assert_non_null(mkdtemp(scratch));
        scratch_owner = getpid();
        assert_int_equal(atexit(remove_scratch), 0);
    }
    (void)snprintf(path, PATH_MAX, "%s/%s", scratch, name);
}

void shared_path(const char *name, char path[PATH_MAX])
{
    (void)snprintf(path, PATH_MAX, "%s/../shared/%s", SOURCE_FOLDER, name);
    if (access(path, R_OK) != 0) {
        print_message("skipped: ../shared/%s is not here\n", name);
        skip();
    }
}

void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

void *read_bytes(const char *name, size_t *count)
{
    char path[PATH_MAX];
    struct stat status;
    scratch_path(name, path);
    assert_int_equal(stat(path, &status), 0);
    FILE *file = fopen(path, "re");
    void *bytes = calloc((size_t)status.st_size + 1, 1);
    *count = fread(bytes, 1, (size_t)status.st_size, file);
    assert_int_equal(fclose(file), 0);
    return bytes;
}

void write_bytes(const char *name, const void *bytes, size_t count)
{
    char path[PATH_MAX];
    scratch_path(name, path);
    unlink(path);
    FILE *file = fopen(path, "we");
    assert_int_equal(fwrite(bytes, 1, count, file), count);
    assert_int_equal(fclose(file), 0);
}

struct outcome run(const char *format, ...)
{
    char folder[PATH_MAX];
    char *command = NULL;
    char *line = NULL;
    size_t bytes;
    scratch_path("", folder);
    va_list arguments;
    va_start(arguments, format);
    assert_true(vasprintf(&command, format, arguments) >= 0);
    va_end(arguments);
    assert_true(asprintf(&line, "cd '%s' && PATH='%s':$PATH && (%s\n) >.out 2>.err", folder,
                         BUILD_FOLDER, command) >= 0);
    int status = system(line); /* NOLINT(cert-env33-c): the tests are shell commands */
    free(line);
    free(command);
    return (struct outcome){WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                            read_bytes(".out", &bytes), read_bytes(".err", &bytes)};
}

void outcome_free(struct outcome *outcome)
{
    free(outcome->out);
    free(outcome->err);
}

void assert_run(const char *command, int status, const char *out, const char *err)
{
    struct outcome outcome = run("%s", command);
    if (outcome.status != status || !strstr(outcome.out, out) || !strstr(outcome.err, err)) {
        (void)fprintf(stderr, "%s\n%s%s", command, outcome.out, outcome.err);
        fail_msg("that ended with %d; it should end with %d, and print \"%s\" and \"%s\"",
                 outcome.status, status, out, err);
    }
    outcome_free(&outcome);
}
