/* Starts, watches and ends worker processes.
 *
 * A worker talks to its parent over a socket, of which only the parent holds the other end. When
 * the parent dies, the socket closes. A thread in the worker waits for that, and kills the worker's
 * whole process group, after it has removed the worker's temporary folder. */
#include "tuner/process/worker.h"

#include "tuner/process/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORKER_CHANNEL 3
#define SEND_LIMIT_S 600.0
#define SLICE_S 0.02
#define FOLDER_VARIABLE "CKTUNE_WORKER_FOLDER"

/* ---- In the parent ---- */

/* Our environment, with the two variables that name the worker's folder, if it has one. The caller
 * frees the array. */
static char **environment_with(const char *folder, char variables[2][PATH_MAX + 32])
{
    static const char *const names[] = {"TMPDIR=", FOLDER_VARIABLE "="};
    size_t count = 0, used = 0;
    while (environ[count])
        count++;
    char **copy = (char **)calloc(count + 3, sizeof *copy);
    for (size_t i = 0; copy && folder && i < 2; i++) {
        (void)snprintf(variables[i], sizeof variables[i], "%s%s", names[i], folder);
        copy[used++] = variables[i];
    }
    for (size_t i = 0; copy && i < count; i++)
        if (strncmp(environ[i], names[1], strlen(names[1])) != 0 &&
            (!folder || strncmp(environ[i], names[0], strlen(names[0])) != 0))
            copy[used++] = environ[i];
    return copy;
}

/* Returns an errno value. Signals start at their defaults, whatever this thread blocks. */
static int spawn(const char *program, const char *const *words, const char *folder, int channel,
                 int output, pid_t *process)
{
    char variables[2][PATH_MAX + 32];
    char **environment = environment_with(folder, variables);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_init(&actions);
    int error = ENOMEM;
    if (environment && !posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) &&
        !posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO) &&
        !posix_spawn_file_actions_adddup2(&actions, channel, WORKER_CHANNEL) &&
        !posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0))
        error = posix_spawnp(process, program, &actions, &attributes, (char *const *)words,
                             environment);
    free((void *)environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static cktune_status start(const char *program, const char *const *words, bool keep_output,
                           char *folder, struct worker *out)
{
    int ends[2];
    pid_t process = 0;
    *out = (struct worker){0};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return failure(CKTUNE_ERROR_SYSTEM, "cannot start a worker: %s", strerror(errno));
    int output = keep_output ? memfd_create("cktune-worker", MFD_CLOEXEC) : -1;
    int error =
        spawn(program, words, folder, ends[1], output < 0 ? STDERR_FILENO : output, &process);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        if (output >= 0)
            close(output);
        return failure(CKTUNE_ERROR_SYSTEM, "cannot start %s: %s", words[0], strerror(error));
    }
    *out = (struct worker){WORKER_RUNNING, process, ends[0], output, folder};
    return CKTUNE_OK;
}

cktune_status worker_start(const char *role, struct worker *out)
{
    const char *words[] = {program_invocation_name, "--worker", role, NULL};
    return start("/proc/self/exe", words, false, NULL, out);
}

static void drop_folder(char *folder)
{
    if (folder)
        temporary_folder_remove(folder);
    free(folder);
}

cktune_status worker_start_program(const char *const *words, bool with_folder, struct worker *out)
{
    char *folder = NULL;
    *out = (struct worker){0};
    if (with_folder)
        TRY(temporary_folder_make(&folder));
    cktune_status status = start(words[0], words, true, folder, out);
    if (status != CKTUNE_OK)
        drop_folder(folder);
    return status;
}

/* Returns the wait status. For a process that has died already, it gives the real cause. */
static int end(struct worker *worker, enum worker_state state)
{
    int status = 0;
    kill(-worker->process, SIGKILL);
    while (waitpid(worker->process, &status, 0) < 0 && errno == EINTR)
        continue;
    close(worker->channel);
    if (worker->output >= 0)
        close(worker->output);
    drop_folder(worker->folder);
    *worker = (struct worker){.state = state};
    return status;
}

void worker_stop(struct worker *worker)
{
    if (worker->state == WORKER_RUNNING)
        end(worker, WORKER_STOPPED);
    worker->state = WORKER_STOPPED;
}

/* The end of the kept output, on one line. */
static void output_tail(int output, char *text, size_t capacity)
{
    off_t size = output < 0 ? 0 : lseek(output, 0, SEEK_END);
    off_t from = size < (off_t)capacity ? 0 : size - (off_t)capacity + 1;
    ssize_t count = size > 0 ? pread(output, text, capacity - 1, from) : 0;
    while (count > 0 && text[count - 1] == '\n')
        count--;
    text[count > 0 ? count : 0] = '\0';
    for (char *at = text; (at = strchr(at, '\n'));)
        *at = ' ';
}

static bool is_own_fault(int signal_number)
{
    return signal_number == SIGSEGV || signal_number == SIGBUS || signal_number == SIGILL ||
           signal_number == SIGFPE || signal_number == SIGABRT || signal_number == SIGTRAP;
}

/* Ends a worker whose channel has just failed with `status`, and says why. */
static cktune_status stop_after_failure(struct worker *worker, cktune_status status, double limit_s)
{
    if (status != CKTUNE_ERROR_SYSTEM) {
        end(worker, WORKER_KILLED);
        return status;
    }
    if (errno == ETIMEDOUT) {
        end(worker, WORKER_TIMED_OUT);
        return failure(status, "passed its time limit of %g s", limit_s);
    }
    char printed[256];
    output_tail(worker->output, printed, sizeof printed);
    const char *colon = printed[0] ? ": " : "";
    int cause = end(worker, WORKER_CRASHED);
    if (WIFEXITED(cause))
        return failure(status, "exited with status %d%s%s", WEXITSTATUS(cause), colon, printed);
    if (is_own_fault(WTERMSIG(cause)))
        return failure(status, "crashed (%s)%s%s", strsignal(WTERMSIG(cause)), colon, printed);
    worker->state = WORKER_KILLED;
    return failure(status, "was ended from outside (%s)", strsignal(WTERMSIG(cause)));
}

cktune_status worker_send(struct worker *worker, const struct part *parts, size_t part_count)
{
    if (worker->state != WORKER_RUNNING)
        return failure(CKTUNE_ERROR_SYSTEM, "is not running");
    cktune_status status = channel_send(worker->channel, parts, part_count, SEND_LIMIT_S);
    return status == CKTUNE_OK ? status : stop_after_failure(worker, status, SEND_LIMIT_S);
}

static bool is_paused(const struct worker *worker)
{
    siginfo_t change = {0};
    return waitid(P_PID, (id_t)worker->process, &change, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
           change.si_pid != 0;
}

cktune_status worker_await(struct worker *worker, double limit_s, const atomic_bool *stop)
{
    if (worker->state != WORKER_RUNNING)
        return failure(CKTUNE_ERROR_SYSTEM, "is not running");
    for (int64_t slices = 0; !channel_is_ready(worker->channel, SLICE_S);) {
        slices += !is_paused(worker);
        if ((stop && *stop) || (limit_s >= 0 && (double)slices * SLICE_S >= limit_s)) {
            errno = ETIMEDOUT;
            return stop_after_failure(worker, CKTUNE_ERROR_SYSTEM, limit_s);
        }
    }
    return CKTUNE_OK;
}

cktune_status worker_receive(struct worker *worker, double limit_s, struct message *out)
{
    *out = (struct message){0};
    TRY(worker_await(worker, limit_s, NULL));
    cktune_status status = channel_receive(worker->channel, limit_s, out);
    return status == CKTUNE_OK ? status : stop_after_failure(worker, status, limit_s);
}

/* The first three are stop_after_failure()'s words. The others are clang's, which catches its own
 * crashes. */
bool tells_of_crash_or_hang(const char *text)
{
    static const char *const signs[] = {"crashed (", "exited with status", "passed its time limit",
                                        "Stack dump", "failed due to signal"};
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
        if (strstr(text, signs[i]))
            return true;
    return false;
}

/* ---- In the worker ---- */

static void remove_own_folder(void)
{
    const char *folder = getenv(FOLDER_VARIABLE);
    if (folder)
        temporary_folder_remove(folder);
}

static void *watch_parent(void *unused)
{
    while (poll(&(struct pollfd){WORKER_CHANNEL, POLLRDHUP, 0}, 1, -1) <= 0)
        continue;
    remove_own_folder();
    kill(0, SIGKILL);
    return unused;
}

/* Whether start() began this process. If not, the watcher would kill the user's process group. */
static bool has_parent(void)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(WORKER_CHANNEL, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           getpgrp() == getpid();
}

void worker_serve(worker_body *body)
{
    pthread_t watcher;
    if (!has_parent()) {
        (void)fputs("cktune starts its workers itself\n", stderr);
        _exit(2);
    }
    prctl(PR_SET_NAME, "cktune-worker");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    fcntl(WORKER_CHANNEL, F_SETFD, FD_CLOEXEC);
    if (pthread_create(&watcher, NULL, watch_parent, NULL) != 0)
        kill(getpid(), SIGKILL);
    body(WORKER_CHANNEL);
    remove_own_folder();
    (void)fflush(NULL);
    _exit(0);
}
