/* The layers of databases that lookups read. */
#pragma once

#include "db/db.h"

#include <pthread.h>

struct cktune_databases {
    struct db **layers; /* the first is preferred */
    size_t count;
    size_t first_prebuilt; /* `count` if there is none */
    bool has_own;          /* the first layer is the caller's */
    unsigned generation;   /* fork_generation() of the process that opened them */

    char **skipped; /* for each layer that is passed over, the message that says why */
    size_t skipped_count;

    /* Guards the databases and their bindings' state. A repeated lookup never takes it. */
    pthread_mutex_t lock;
};

/* Whether a parent process opened them. Its threads may have been changing them at the fork. */
bool databases_are_inherited(const cktune_databases *databases);

/* An error if so. */
cktune_status databases_check_process(const cktune_databases *databases);

typedef cktune_status databases_task(void *context);

/* Runs the task under the lock. If it meets a file that another process has locked, it is run again
 * later, and other threads have the lock meanwhile. If it fails on a damaged layer that is not the
 * caller's own, it is run again without that layer. */
cktune_status databases_run(cktune_databases *databases, databases_task *task, void *context);
