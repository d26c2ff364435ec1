/* Finds and opens the layers: the caller's, $CKTUNE_DB, then the prebuilt ones. */
#include "src/library/databases.h"
#include "db/fork.h"
#include "db/waiting.h"
#include "src/util/numbers.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Takes ownership of `db`, even if it fails. */
static cktune_status add_layer(cktune_databases *databases, struct db *db)
{
    struct db **layers = realloc(databases->layers, (databases->count + 1) * sizeof(struct db *));
    if (!layers) {
        db_close(db);
        return out_of_memory();
    }
    databases->layers = layers;
    layers[databases->count++] = db;
    db_never_wait(db);
    return CKTUNE_OK;
}

/* Keeps the thread's message, which says what is wrong with a layer. */
static cktune_status note_skipped(cktune_databases *databases)
{
    char **skipped =
        realloc((void *)databases->skipped, (databases->skipped_count + 1) * sizeof *skipped);
    if (!skipped)
        return out_of_memory();
    databases->skipped = skipped;
    skipped[databases->skipped_count] = strdup(cktune_message());
    if (!skipped[databases->skipped_count])
        return out_of_memory();
    databases->skipped_count++;
    return CKTUNE_OK;
}

static cktune_status add_file(cktune_databases *databases, const char *path)
{
    struct db *db;
    cktune_status status = db_open(path, DB_READ, &db);
    if (status == CKTUNE_ERROR_DATABASE)
        return note_skipped(databases);
    return status == CKTUNE_OK ? add_layer(databases, db) : status;
}

/* The variable holds paths joined by colons. */
static cktune_status add_environment(cktune_databases *databases)
{
    const char *paths = secure_getenv("CKTUNE_DB");
    while (paths && *paths) {
        char path[PATH_MAX];
        size_t length = strcspn(paths, ":");
        (void)snprintf(path, sizeof path, "%.*s", (int)length, paths);
        cktune_status status = length ? add_file(databases, path) : CKTUNE_OK;
        if (status != CKTUNE_OK)
            return failure(status, "CKTUNE_DB: %s", cktune_message());
        paths += length + (paths[length] == ':');
    }
    return CKTUNE_OK;
}

/* The folder of the shared library, or of the program that this code is linked into. */
static bool own_folder(char folder[PATH_MAX])
{
    static const char anchor = 0;
    Dl_info symbol;
    struct link_map *object;
    if (!dladdr1(&anchor, &symbol, (void **)&object, RTLD_DL_LINKMAP) ||
        !realpath(object->l_name[0] ? object->l_name : "/proc/self/exe", folder))
        return false;
    *strrchr(folder, '/') = '\0';
    return true;
}

static int is_database_name(const struct dirent *entry)
{
    const char *suffix = strrchr(entry->d_name, '.');
    return suffix && strcmp(suffix, ".db") == 0;
}

/* Whether the file is read-only, as `db pack` leaves it. Root can still write to it, so the
 * caller's own file, which it may be tuning into, does not count. */
static bool is_never_written(const char *path, const char *own_path)
{
    struct stat file, own;
    if (stat(path, &file) != 0 || file.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH))
        return false;
    return !own_path || stat(own_path, &own) != 0 || own.st_dev != file.st_dev ||
           own.st_ino != file.st_ino;
}

static cktune_status add_prebuilt_file(cktune_databases *databases, const char *path,
                                       const char *own_path)
{
    size_t at = databases->count;
    TRY(add_file(databases, path));
    return databases->count > at && is_never_written(path, own_path)
               ? db_keep_lock(databases->layers[at])
               : CKTUNE_OK;
}

/* Adds the databases in the folder `base` + `below`, in order of name. A missing folder is no
 * error. */
static cktune_status add_folder(cktune_databases *databases, const char *base, const char *below,
                                const char *own_path)
{
    char path[2 * PATH_MAX];
    struct dirent **entries = NULL;
    (void)snprintf(path, sizeof path, "%s%s", base, below);
    int count = scandir(path, &entries, is_database_name, alphasort);
    cktune_status status = count < 0 && errno == ENOMEM ? out_of_memory() : CKTUNE_OK;
    for (int i = 0; i < count; i++) {
        (void)snprintf(path, sizeof path, "%s%s/%s", base, below, entries[i]->d_name);
        if (status == CKTUNE_OK)
            status = add_prebuilt_file(databases, path, own_path);
        free(entries[i]);
    }
    free(entries);
    return status;
}

/* Adds the databases of the first folder that has any. It looks in a build tree or a wheel, in a
 * prefix that may have been moved, in the configured prefix, and in /usr. */
static cktune_status add_prebuilt(cktune_databases *databases, const char *own_path)
{
    size_t before = databases->count;
    char own[PATH_MAX];
    const char *base = own_folder(own) ? own : NULL;
    const char *const folders[][2] = {{base, "/share/cktune"},
                                      {base, "/../share/cktune"},
                                      {CKTUNE_DATA_FOLDER, "/cktune"},
                                      {"/usr", "/share/cktune"}};
    for (size_t i = 0; i < COUNT_OF(folders) && databases->count == before; i++)
        if (folders[i][0])
            TRY(add_folder(databases, folders[i][0], folders[i][1], own_path));
    return CKTUNE_OK;
}

static bool wants_prebuilt(uint32_t flags)
{
    const char *setting = secure_getenv("CKTUNE_PREBUILT");
    return !(flags & (CKTUNE_OPEN_OWN_ONLY | CKTUNE_OPEN_NO_PREBUILT)) &&
           !(setting && strcmp(setting, "0") == 0);
}

/* Takes ownership of `first` even if it fails. It and its path may be NULL. */
static cktune_status open_layers(struct db *first, const char *path, uint32_t flags,
                                 cktune_databases **out)
{
    cktune_databases *databases = calloc(1, sizeof *databases);
    if (!databases) {
        db_close(first);
        return out_of_memory();
    }
    pthread_mutex_init(&databases->lock, NULL);
    databases->has_own = first != NULL;
    databases->generation = fork_generation();
    cktune_status status = first ? add_layer(databases, first) : CKTUNE_OK;
    if (status == CKTUNE_OK && !(flags & CKTUNE_OPEN_OWN_ONLY))
        status = add_environment(databases);
    databases->first_prebuilt = databases->count;
    if (status == CKTUNE_OK && wants_prebuilt(flags))
        status = add_prebuilt(databases, path);
    if (status == CKTUNE_OK)
        *out = databases;
    else
        cktune_close(databases);
    return status;
}

static cktune_status check_call(uint32_t flags, cktune_databases **out)
{
    if (!out)
        return bad_argument("`out` is NULL");
    *out = NULL;
    if (flags & ~(uint32_t)(CKTUNE_OPEN_OWN_ONLY | CKTUNE_OPEN_NO_PREBUILT))
        return bad_argument("unknown flags 0x%x", flags);
    return CKTUNE_OK;
}

cktune_status cktune_open(const char *path, uint32_t flags, cktune_databases **out)
{
    struct db *first = NULL;
    TRY(check_call(flags, out));
    if (path)
        TRY(db_open(path, DB_READ, &first));
    else if (flags & CKTUNE_OPEN_OWN_ONLY)
        return bad_argument("CKTUNE_OPEN_OWN_ONLY needs a path");
    return open_layers(first, path, flags, out);
}

cktune_status cktune_open_memory(const void *bytes, size_t count, uint32_t flags,
                                 cktune_databases **out)
{
    struct db *first;
    TRY(check_call(flags, out));
    if (!bytes)
        return bad_argument("the database's bytes are NULL");
    TRY(db_open_memory(bytes, count, &first));
    return open_layers(first, NULL, flags, out);
}

bool databases_are_inherited(const cktune_databases *databases)
{
    return databases->generation != fork_generation();
}

cktune_status databases_check_process(const cktune_databases *databases)
{
    if (databases_are_inherited(databases))
        return bad_argument(
            "the databases were opened before a fork; open and bind them again in the child");
    return CKTUNE_OK;
}

/* Deals with what the layers met in a task that ended with `*status`. Returns DB_LOCKED or
 * DB_DAMAGED if another try may succeed. */
static enum db_trouble handle_trouble(cktune_databases *databases, cktune_status *status)
{
    enum db_trouble handled = DB_FINE;
    for (size_t i = 0; i < databases->count; i++) {
        enum db_trouble trouble = db_take_trouble(databases->layers[i]);
        bool own = i == 0 && databases->has_own;
        if (trouble == DB_LOCKED && *status == CKTUNE_ERROR_SYSTEM)
            handled = trouble;
        if (trouble != DB_DAMAGED || *status != CKTUNE_ERROR_DATABASE || own)
            continue;
        *status = note_skipped(databases);
        if (*status == CKTUNE_OK) {
            db_pass_over(databases->layers[i]);
            handled = trouble;
        }
    }
    return handled;
}

cktune_status databases_run(cktune_databases *databases, databases_task *task, void *context)
{
    TRY(databases_check_process(databases));
    struct db_wait wait = {0};
    for (;;) {
        pthread_mutex_lock(&databases->lock);
        cktune_status status = task(context);
        enum db_trouble trouble = handle_trouble(databases, &status);
        pthread_mutex_unlock(&databases->lock);
        if (trouble == DB_LOCKED && wait.waited_ms == 0)
            wait = db_wait_start(DB_READ);
        if (trouble == DB_FINE || (trouble == DB_LOCKED && !db_wait_more(&wait)))
            return status;
    }
}

const char *cktune_skipped_layer(cktune_databases *databases, size_t index)
{
    if (!databases || databases_are_inherited(databases))
        return NULL;
    pthread_mutex_lock(&databases->lock);
    const char *message = index < databases->skipped_count ? databases->skipped[index] : NULL;
    pthread_mutex_unlock(&databases->lock);
    return message;
}

void cktune_close(cktune_databases *databases)
{
    if (!databases || databases_are_inherited(databases))
        return;
    for (size_t i = 0; i < databases->skipped_count; i++)
        free(databases->skipped[i]);
    free((void *)databases->skipped);
    for (size_t i = 0; i < databases->count; i++)
        db_close(databases->layers[i]);
    pthread_mutex_destroy(&databases->lock);
    free(databases->layers);
    free(databases);
}
