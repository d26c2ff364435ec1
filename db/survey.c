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

/* As an SQL function this is quicker than stepping through the rows. */
static void gather(sqlite3_context *call, int count, sqlite3_value **values)
{
    (void)count;
    struct gathering *all = sqlite3_value_pointer(values[0], POINTER_TYPE);
    if (!all || sqlite3_value_type(values[6]) == SQLITE_NULL)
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
    int standing = sqlite3_value_int(values[6]), marks = sqlite3_value_int(values[7]);
    all->points[all->count++] = (struct db_point){
        .place = sqlite3_value_int64(values[1]),
        .instance = (uint32_t)sqlite3_value_int64(values[2]),
        .kernel = (uint32_t)sqlite3_value_int64(values[3]),
        .time_us = (float)sqlite3_value_double(values[4]),
        .estimate_us = (float)sqlite3_value_double(values[5]),
        .verified = (int8_t)(standing < 0 ? DB_UNVERIFIED : standing > 0),
        .failed = standing == -2,
        .won = marks & 1,
        .general = marks & 2,
    };
}

cktune_status db_points(struct db *db, int64_t target_id, int64_t kind, struct db_point **points,
                        size_t *count)
{
    if (!db->gathers)
        TRY(sql_status(db, sqlite3_create_function(db->sqlite, "gather", 8,
                                                   SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL, gather,
                                                   NULL, NULL)));
    db->gathers = true;

    struct gathering all = {0};
    cktune_status status =
        sql_run(db,
                "SELECT 1 FROM records NOT INDEXED WHERE target = ?2 AND kind = ?3 "
                "AND gather(?1, place, instance, kernel, time_us, estimate_us, "
                "CASE WHEN verified >= 0 THEN verified > old WHEN failure <> '' THEN -2 "
                "WHEN measured THEN -1 END, won + 2 * general)",
                VALUES(POINTER(&all), INTEGER(target_id), INTEGER(kind)));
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
