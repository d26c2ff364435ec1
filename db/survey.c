/* Reads targets, kernels and points. */
#include "db/survey.h"
#include "db/connection.h"

#include <stdio.h>
#include <stdlib.h>

struct visit {
    db_target_visitor *target;
    db_kernel_visitor *kernel;
    void *context;
};

static cktune_status read_target(struct db *db, sqlite3_stmt *row, void *context)
{
    const struct visit *visit = context;
    struct db_target target = {column_text(db, row, 1), sqlite3_column_int(row, 2),
                               column_text(db, row, 3)};
    TRY(columns_status(db));
    return visit->target(visit->context, &target, sqlite3_column_int64(row, 0));
}

cktune_status db_targets(struct db *db, const char *architecture, db_target_visitor *visit,
                         void *context)
{
    return sql_rows(db,
                    "SELECT id, arch, compute_units, model FROM targets WHERE arch = ?1 "
                    "ORDER BY compute_units, model",
                    VALUES(TEXT(architecture)), read_target,
                    &(struct visit){.target = visit, .context = context});
}

static cktune_status read_kernel(struct db *db, sqlite3_stmt *row, void *context)
{
    const struct visit *visit = context;
    const char *architecture = column_text(db, row, 1);
    struct db_kernel kernel = {.id = sqlite3_column_int64(row, 0),
                               .instance = column_text(db, row, 2),
                               .launch_version = sqlite3_column_int(row, 3),
                               .build = sqlite3_column_int64(row, 4),
                               .stored = true};
    TRY(columns_status(db));
    return visit->kernel(visit->context, architecture, &kernel);
}

cktune_status db_kernels(struct db *db, const char *architecture, db_kernel_visitor *visit,
                         void *context)
{
    return sql_rows(db,
                    "SELECT k.id, k.arch, k.instance, k.launch_version, k.build "
                    "FROM code_objects c CROSS JOIN kernels k ON k.id = c.kernel "
                    "WHERE ?1 IN ('', k.arch) ORDER BY c.kernel",
                    VALUES(TEXT(architecture)), read_kernel,
                    &(struct visit){.kernel = visit, .context = context});
}

struct gathering {
    struct db_point *points;
    size_t count, capacity;
};

/* The inverse of the columns `point_ids` and `point` in schema.c. */
static struct db_point unpack(int64_t place, uint64_t ids, uint64_t point)
{
    float time_us = (float)(int64_t)(point >> 24) / 1000;
    return (struct db_point){
        .place = place,
        .instance = (uint32_t)ids,
        .kernel = (uint32_t)(ids >> 32),
        .time_us = time_us,
        .estimate_us = time_us * (float)(point >> 5 & 0x7ffff) / 4096,
        .verified = (int8_t)(point & 2   ? CKTUNE_ON_DEVICE
                             : point & 1 ? CKTUNE_EMULATED
                                         : DB_UNVERIFIED),
        .won = point & 4,
        .general = point & 8,
        .failed = point & 16,
    };
}

/* As an SQL function this is quicker than stepping through the rows. */
static void gather(sqlite3_context *call, int count, sqlite3_value **values)
{
    (void)count;
    struct gathering *all = sqlite3_user_data(call);
    if (sqlite3_value_type(values[2]) == SQLITE_NULL)
        return;
    if (all->count == all->capacity) {
        size_t capacity = all->capacity ? 4 * all->capacity : 256;
        struct db_point *points = realloc(all->points, capacity * sizeof *points);
        if (!points) {
            sqlite3_result_error_nomem(call);
            return;
        }
        all->points = points;
        all->capacity = capacity;
    }
    all->points[all->count++] =
        unpack(sqlite3_value_int64(values[0]), (uint64_t)sqlite3_value_int64(values[1]),
               (uint64_t)sqlite3_value_int64(values[2]));
}

cktune_status db_points(struct db *db, int64_t target_id, int64_t kind, struct db_point **points,
                        size_t *count)
{
    struct gathering all = {0};
    TRY(sql_status(db,
                   sqlite3_create_function(db->sqlite, "gather", 3, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                                           &all, gather, NULL, NULL)));
    cktune_status status =
        sql_run(db,
                "SELECT 1 FROM records NOT INDEXED WHERE target = ?1 AND kind = ?2 "
                "AND gather(place, point_ids, point)",
                VALUES(INTEGER(target_id), INTEGER(kind)));
    for (size_t i = 0; status == CKTUNE_OK && i < all.count; i++)
        if (all.points[i].place < (i ? all.points[i - 1].place : 0))
            status = damaged(db, "its records are out of order");
    if (status != CKTUNE_OK) {
        free(all.points);
        return status;
    }
    *points = all.points;
    *count = all.count;
    return CKTUNE_OK;
}

static cktune_status read_instance(struct db *db, sqlite3_stmt *row, void *out)
{
    char *text = out;
    if (snprintf(text, CKTUNE_INSTANCE_BYTES, "%s", column_text(db, row, 0)) >=
        CKTUNE_INSTANCE_BYTES)
        text[0] = '\0';
    return columns_status(db);
}

cktune_status db_instance(struct db *db, int64_t id, char text[CKTUNE_INSTANCE_BYTES])
{
    text[0] = '\0';
    return sql_rows(db, "SELECT text FROM instances WHERE id = ?1", VALUES(INTEGER(id)),
                    read_instance, text);
}
