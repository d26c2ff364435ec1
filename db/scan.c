/* Reads targets, kernels, failures and instances. db_points() is in buckets.c. */
#include "db/scan.h"
#include "db/connection.h"
#include "db/verifiers.h"

struct visit {
    db_target_visitor *target;
    db_kernel_visitor *kernel;
    db_instance_visitor *instance;
    db_failure_visitor *failed;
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
                    "WHERE ?1 IN ('', k.arch) AND k.instance <> ?2 ORDER BY c.kernel",
                    VALUES(TEXT(architecture), TEXT(DB_VERIFIER_INSTANCE)), read_kernel,
                    &(struct visit){.kernel = visit, .context = context});
}

static cktune_status read_failure(struct db *db, sqlite3_stmt *row, void *context)
{
    const struct visit *visit = context;
    struct db_kernel kernel = {column_text(db, row, 0), sqlite3_column_int(row, 1),
                               sqlite3_column_int64(row, 2)};
    const char *cause = column_text(db, row, 3);
    TRY(columns_status(db));
    return visit->failed(visit->context, &kernel, cause, sqlite3_column_int(row, 4));
}

cktune_status db_failures(struct db *db, const char *architecture, db_failure_visitor *visit,
                          void *context)
{
    return sql_rows(db,
                    "SELECT k.instance, k.launch_version, k.build, r.failure, r.measured "
                    "FROM records r CROSS JOIN kernels k ON k.id = r.kernel "
                    "WHERE r.failure <> '' AND k.arch = ?1",
                    VALUES(TEXT(architecture)), read_failure,
                    &(struct visit){.failed = visit, .context = context});
}

static cktune_status read_instance(struct db *db, sqlite3_stmt *row, void *context)
{
    const struct visit *visit = context;
    const char *text = column_text(db, row, 1);
    TRY(columns_status(db));
    return visit->instance(visit->context, sqlite3_column_int64(row, 0), text);
}

cktune_status db_instances(struct db *db, int64_t first, int64_t last, db_instance_visitor *visit,
                           void *context)
{
    return sql_rows(db, "SELECT id, text FROM instances WHERE id BETWEEN ?1 AND ?2",
                    VALUES(INTEGER(first), INTEGER(last)), read_instance,
                    &(struct visit){.instance = visit, .context = context});
}
