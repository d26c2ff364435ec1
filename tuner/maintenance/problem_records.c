/* Decides which of a problem's records lookups need.
 *
 * A lookup with constraints takes the fastest record that meets them. So a record is needed if it
 * has a set of qualities that no faster one has. The winner and the general kernel are needed too,
 * and so is every failure, which keeps its instance from serving other problems. */
#include "tuner/maintenance/problem_records.h"

#include "tuner/maintenance/qualities.h"

#include <stdlib.h>

/* A custom kernel's sizes, or a later version's problem, leave all records with no qualities. */
static void set_qualities(const struct db_target *stored, const char *key,
                          struct problem_record *records, size_t count)
{
    struct target target;
    cktune_problem problem;
    if (target_make(stored->architecture, stored->compute_units, stored->model, &target) !=
            CKTUNE_OK ||
        problem_from_key(key, &problem) != CKTUNE_OK)
        return;
    for (size_t i = 0; i < count; i++)
        records[i].qualities = qualities_of(records[i].instance, &problem, &target);
    problem_free(&problem);
}

static int compare_records(const void *a, const void *b)
{
    const struct problem_record *left = a, *right = b;
    if (left->winner != right->winner)
        return left->winner ? -1 : 1;
    if (!left->failure != !right->failure)
        return left->failure ? 1 : -1;
    if (left->time_us != right->time_us)
        return left->time_us < right->time_us ? -1 : 1;
    return strcmp(left->instance, right->instance);
}

static enum record_use use_of(const struct problem_record *records, size_t index)
{
    const struct problem_record *record = &records[index];
    if (record->winner || record->general || record->failure)
        return RECORD_NEEDED;
    bool outdone = false, kernel_is_timed = false;
    for (const struct problem_record *faster = records; faster < record; faster++) {
        if (faster->general && !faster->winner) /* an exact lookup passes over it */
            continue;
        outdone |= (record->qualities & ~faster->qualities) == 0;
        kernel_is_timed |= faster->kernel == record->kernel;
    }
    return !outdone ? RECORD_NEEDED : kernel_is_timed ? RECORD_UNUSED : RECORD_HELPFUL;
}

void problem_records_rank(const struct db_target *target, const char *key,
                          struct problem_record *records, size_t count)
{
    set_qualities(target, key, records, count);
    qsort(records, count, sizeof *records, compare_records);
    for (size_t i = 0; i < count; i++)
        records[i].use = use_of(records, i);
}
