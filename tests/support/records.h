/* Databases for tests, of records whose strings mean nothing. */
#pragma once

#include "db/upkeep.h"
#include "tests/support/support.h"

/* A verified estimate on gfx950, whose kernel is named as its instance and has that as its code. */
struct db_record plain_record(const char *problem, const char *instance, double time_us);

/* The same, marked as the winner. */
struct db_record plain_winner(const char *problem, const char *instance, double time_us);

/* Makes it a measurement on a card of this model, verified there. */
void make_measured(struct db_record *record, const char *model);

/* Opens a file of the scratch folder. */
struct db *open_scratch(const char *name, enum db_mode mode);

/* Makes a file of the scratch folder anew, with the records stored in turn. */
void make_database(const char *name, const struct db_record *records, size_t count);

/* All that the database says, as sorted text. The caller frees it. */
char *database_text(const char *name);

/* Runs SQL on a file of the scratch folder with the sqlite3 program, and checks what it prints. */
void assert_query(const char *name, const char *sql, const char *expected);
