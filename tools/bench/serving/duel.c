/* Verifies and times, side by side on the GPU, what two or three databases serve for each problem
 * of a list. With no GPU the cost model stands in, and the output says so. See tools/bench/unseen.
 */
#include "db/waiting.h"
#include "src/instance/model.h"
#include "src/library/databases.h"
#include "src/library/served.h"
#include "src/util/numbers.h"
#include "tuner/commands/commands.h"
#include "tuner/output/results.h"
#include "tuner/trial/trial.h"
#include "tuner/tune/workload.h"
#include "tuner/util/clock.h"
#include "tuner/util/sort.h"

#include <stdlib.h>

enum { SERVED, TUNED, STORED, SIDES };

struct duel {
    struct workload workload;
    size_t side_count;
    cktune_databases *databases[SIDES];
    cktune_binding *bindings[SIDES];
    struct compile_pool *pool;
    struct gpu_trials *trials; /* NULL with no GPU */
    double (*speeds)[SIDES];   /* for each problem, over the tuned side's; 0 where any failed */
    double *sorted;            /* room for one side's */
};

static cktune_status find_side(const struct duel *duel, size_t side, const cktune_problem *problem,
                               struct trial_candidate *out)
{
    cktune_choice choice = {sizeof choice};
    cktune_constraints limits = {sizeof limits,
                                 .least_match = side == SERVED ? 0 : CKTUNE_MATCH_EXACT};
    TRY(cktune_lookup(duel->bindings[side], problem, &limits, &choice));
    out->instance = served_instance(&choice);
    return served_code(&choice, (void **)&out->code, &out->bytes);
}

static cktune_status time_sides(const struct duel *duel, const cktune_problem *problem,
                                struct trial_candidate sides[SIDES],
                                struct trial_result results[SIDES])
{
    for (size_t side = 0; side < duel->side_count; side++) {
        TRY(find_side(duel, side, problem, &sides[side]));
        results[side].time_us =
            model_time_us(&sides[side].instance, problem, &duel->workload.target);
    }
    if (duel->trials)
        TRY(gpu_trial_finalists(duel->trials, problem, sides, duel->side_count, results));
    for (size_t side = 0; side < duel->side_count; side++)
        if (results[side].verdict.kind != OUTCOME_VERIFIED)
            return failure(CKTUNE_ERROR_DEVICE, "%s", results[side].verdict.message);
    return CKTUNE_OK;
}

static void compare(const struct duel *duel, const struct listed_problem *item,
                    double speeds[SIDES], struct table *table)
{
    struct trial_candidate sides[SIDES] = {0};
    struct trial_result results[SIDES] = {0};
    struct {
        char speed[32], time[32], instance[CKTUNE_INSTANCE_BYTES];
    } texts[SIDES] = {0};
    cktune_status status = time_sides(duel, &item->problem, sides, results);
    for (size_t side = 0; side < duel->side_count; side++) {
        free((void *)sides[side].code);
        speeds[side] = status == CKTUNE_OK ? results[TUNED].time_us / results[side].time_us : 0;
        (void)snprintf(texts[side].speed, sizeof texts->speed, "%.3f", speeds[side]);
        (void)snprintf(texts[side].time, sizeof texts->time, "%.2f", results[side].time_us);
        instance_print(&sides[side].instance, texts[side].instance);
    }
    if (status != CKTUNE_OK) {
        notice("%s counts as 0: %s", problem_label(item, (char[LABEL_BYTES]){0}), cktune_message());
        return;
    }
    problem_table_row(table, item,
                      (const char *[]){texts[SERVED].speed, texts[SERVED].time, texts[TUNED].time,
                                       texts[SERVED].instance, texts[TUNED].instance,
                                       texts[STORED].speed, texts[STORED].time,
                                       texts[STORED].instance});
}

/* Of the problems whose names begin with `prefix`. */
static void summarize(const struct duel *duel, size_t side, const char *prefix)
{
    const struct problem_list *list = &duel->workload.list;
    double *chosen = duel->sorted, sum = 0;
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++)
        if (strncmp(list->items[i].name, prefix, strlen(prefix)) == 0)
            sum += chosen[count++] = duel->speeds[i][side];
    sort_doubles(chosen, count);
    if (count)
        notice("%-23s %-10s %2zu problems, %s: mean %.3f, tenth percentile %.3f, worst %.3f",
               side == SERVED ? "served as they are" : "after --strategy stored",
               prefix[0] ? prefix : "all", count, duel->trials ? "measured" : "estimated",
               sum / (double)count, chosen[count / 10], chosen[0]);
}

/* Call it before any other lookup. The longest ones read the index of a kind of problem. */
static cktune_status time_first_lookups(const struct duel *duel)
{
    const struct problem_list *list = &duel->workload.list;
    double *times_us = duel->sorted;
    TRY(db_keep_lock(duel->databases[SERVED]->layers[0])); /* as for a prebuilt database */
    for (size_t i = 0; i < list->count; i++) {
        cktune_choice choice = {sizeof choice};
        double start = now_s();
        (void)cktune_lookup(duel->bindings[SERVED], &list->items[i].problem, NULL, &choice);
        times_us[i] = 1e6 * (now_s() - start);
    }
    sort_doubles(times_us, list->count);
    if (list->count)
        notice("a problem's first lookup: median %.1f us, ninetieth percentile %.1f, longest %.0f",
               times_us[list->count / 2], times_us[list->count * 9 / 10],
               times_us[list->count - 1]);
    return CKTUNE_OK;
}

static cktune_status hold(const struct options *options, struct duel *duel)
{
    static const struct column columns[] = {
        {"speed", true}, {"served_us", true},    {"tuned_us", true},  {"served"},
        {"tuned"},       {"stored_speed", true}, {"stored_us", true}, {"stored"}};
    static const char *const groups[] = {"gemm_known", "gemm_new", "conv_known", "conv_new", ""};
    const struct target *target = &duel->workload.target;
    const struct problem_list *list = &duel->workload.list;
    if (options->operand_count < STORED || options->operand_count > SIDES)
        return failure(CKTUNE_ERROR_ARGUMENT, "give the serving database, the tuned one, and that "
                                              "of --strategy stored if there is one");
    duel->side_count = options->operand_count;
    TRY(workload_read(options, 0, &duel->workload));
    for (size_t side = 0; side < duel->side_count; side++) {
        TRY(cktune_open(options->operands[side], CKTUNE_OPEN_OWN_ONLY, &duel->databases[side]));
        TRY(cktune_bind_target(duel->databases[side], target->architecture->name,
                               target->compute_units, target->model, &duel->bindings[side]));
    }
    duel->speeds = calloc(list->count, sizeof *duel->speeds);
    duel->sorted = calloc(list->count, sizeof *duel->sorted);
    if (!duel->speeds || !duel->sorted)
        return out_of_memory();
    TRY(time_first_lookups(duel));
    if (duel->workload.gpu_count) {
        TRY(compile_pool_open(1, &duel->pool));
        TRY(gpu_trials_open(duel->pool, duel->workload.ordinals[0], 0, &duel->trials));
    }
    struct table *table;
    TRY(problem_table_open(stdout, FORMAT_CSV, columns, COUNT_OF(columns), &table));
    for (size_t i = 0; i < list->count; i++)
        compare(duel, &list->items[i], duel->speeds[i], table);
    TRY(table_close(table));
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        summarize(duel, SERVED, groups[i]);
        if (duel->side_count > STORED)
            summarize(duel, STORED, groups[i]);
    }
    return CKTUNE_OK;
}

int main(int argc, char **argv)
{
    struct options options;
    struct duel duel = {0};
    cktune_status status = options_parse(argc, argv, TARGET_OPTIONS, OPTION(PROBLEMS), &options);
    if (status == CKTUNE_OK)
        status = hold(&options, &duel);
    gpu_trials_close(duel.trials);
    compile_pool_close(duel.pool);
    for (int side = 0; side < SIDES; side++) {
        cktune_unbind(duel.bindings[side]);
        cktune_close(duel.databases[side]);
    }
    free(duel.speeds);
    free(duel.sorted);
    workload_free(&duel.workload);
    options_free(&options);
    return status == CKTUNE_OK ? EXIT_DONE : complain(EXIT_WRONG_CALL);
}
