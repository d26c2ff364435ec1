/* The layers of databases that lookups read. */
#pragma once

#include "db/db.h"

#include <pthread.h>

struct cktune_databases {
    struct db **layers; /* the first is preferred */
    size_t count;

    /* Guards the layers, and all that their bindings change. A repeated lookup never takes it. */
    pthread_mutex_t lock;
};
