/* cktune verify: verifies what the library serves for a list, all the records of a database, or a
 * sample of each problem's candidates. --renew stores that records have passed. */
#include "db/waiting.h"
#include "src/library/served.h"
#include "src/util/numbers.h"
#include "tuner/checkers/checker.h"
#include "tuner/commands/commands.h"
#include "tuner/commands/kernels.h"
#include "tuner/output/short_table.h"
#include "tuner/trial/check_list.h"
#include "tuner/tune/candidates.h"
#include "tuner/util/array.h"
#include "tuner/util/random.h"
#include "tuner/verify/record_checks.h"

#include <inttypes.h>

struct verify_plan {
    const struct options *options;
    const struct workload *workload;
    const char *path;
    cktune_databases *databases; /* that file alone; NULL for a sample and for --renew */
    cktune_binding *binding;
    struct stored_kernels layers; /* all of them; only on a GPU, and not for a sample */
    struct record_checks records; /* with no list, or with --renew */
    struct check *checks;         /* otherwise */
    size_t count;
    struct listed_problem *other_rows; /* the list's problems with other counts of rows */
    size_t other_count;
    size_t skipped; /* problems that have nothing to verify */
};

static cktune_status add_check(struct verify_plan *plan, const struct listed_problem *item,
                               const struct instance *instance)
{
    TRY(ARRAY_MAKE_ROOM(plan->checks, plan->count));
    plan->checks[plan->count++] = (struct check){&item->problem, item, *instance};
    return CKTUNE_OK;
}

static cktune_status add_served(struct verify_plan *plan, const struct listed_problem *item)
{
    cktune_choice choice = {sizeof choice};
    TRY(cktune_lookup(plan->binding, &item->problem, constraints_of(plan->options), &choice));
    struct instance instance = served_instance(&choice);
    TRY(add_check(plan, item, &instance));
    struct check *check = &plan->checks[plan->count - 1];
    cktune_status status = served_code(&choice, &check->code, &check->bytes);
    plan->count -= status != CKTUNE_OK;
    return status;
}

/* Takes the cost model's best candidate, and then others at random. */
static cktune_status add_sample(struct verify_plan *plan, const struct listed_problem *item)
{
    const struct options *options = plan->options;
    struct random random =
        random_seeded((uint64_t)options->seed, (uint64_t)(item - plan->workload->list.items));
    struct candidates all;
    cktune_status status = candidates_list(&item->problem, &plan->workload->target,
                                           options->settings, options->setting_count, &all);
    for (size_t i = 0; status == CKTUNE_OK && i < all.count && i < (size_t)options->sample; i++) {
        size_t drawn = i == 0 ? 0 : i + random_below(&random, (uint32_t)(all.count - i));
        status = add_check(plan, item, &all.items[drawn].instance);
        all.items[drawn] = all.items[i];
    }
    candidates_free(&all);
    return status;
}

/* Batch invariance must hold for counts of rows that were never tuned too. */
static cktune_status list_other_rows(struct verify_plan *plan)
{
    const struct problem_list *list = &plan->workload->list;
    plan->other_rows = calloc(OTHER_ROW_COUNTS * list->count + 1, sizeof *plan->other_rows);
    if (!plan->other_rows)
        return out_of_memory();
    for (size_t i = 0; i < OTHER_ROW_COUNTS * list->count; i++) {
        struct listed_problem item = list->items[i / OTHER_ROW_COUNTS];
        const struct checker *checker = checker_of(&item.problem);
        if (checker->change_rows &&
            checker->change_rows(&item.problem, (int)(i % OTHER_ROW_COUNTS)))
            plan->other_rows[plan->other_count++] = item;
    }
    return CKTUNE_OK;
}

static void add_problems(struct verify_plan *plan, const struct listed_problem *items, size_t count)
{
    for (const struct listed_problem *item = items; item < items + count; item++) {
        cktune_status status = plan->options->renew
                                   ? record_checks_add_problem(&plan->records, &plan->layers, item)
                               : plan->binding ? add_served(plan, item)
                                               : add_sample(plan, item);
        if (status == CKTUNE_OK)
            continue;
        char label[LABEL_BYTES];
        notice("%s: %s", problem_label(item, label), cktune_message());
        plan->skipped++;
    }
}

struct check_printer {
    struct table *table;
    const struct workload *workload;
    size_t passed;
};

static void print_check(void *context, const struct check *check)
{
    struct check_printer *printer = context;
    const struct workload *workload = printer->workload;
    bool passed = check->status == CKTUNE_OK && check->verdict.kind == OUTCOME_VERIFIED;
    const char *place = workload->gpu_count > 0 ? "device" : "emulated";
    const char *outcome = check->status == CKTUNE_OK ? outcome_names[check->verdict.kind] : "error";
    char instance[CKTUNE_INSTANCE_BYTES];
    char label[LABEL_BYTES];
    instance_print(&check->instance, instance);
    const char *splits = CELL(
        "%" PRId64, launch_needs(&check->instance, check->problem, &workload->target).n_splits);
    if (table_format_of(printer->table) == FORMAT_TABLE)
        short_table_row(
            printer->table, check->context,
            (const char *[]){short_kernel_name(&check->instance, (char[CELL_TEXT_BYTES]){0}),
                             passed ? place : NULL, outcome});
    else
        problem_table_row(printer->table, check->context,
                          (const char *[]){instance, passed ? place : NULL, splits, outcome,
                                           check->verdict.message});
    if (!passed)
        notice("%s: %s: %s: %s", problem_label(check->context, label), instance, outcome,
               check->verdict.message);
    printer->passed += passed;
}

static cktune_status open_table(enum table_format format, struct table **out)
{
    static const struct column columns[] = {
        {"instance"}, {"verified"}, {"n_splits", true}, {"outcome"}, {"message"}};
    static const struct column short_columns[] = {{"kernel"}, {"verified"}, {"outcome"}};
    return format == FORMAT_TABLE
               ? short_table_open(stdout, short_columns, COUNT_OF(short_columns), out)
               : problem_table_open(stdout, format, columns, COUNT_OF(columns), out);
}

static enum exit_status run_checks(const struct verify_plan *plan, struct check *checks,
                                   size_t count)
{
    const struct options *options = plan->options;
    const struct workload *workload = plan->workload;
    struct check_printer printer = {.workload = workload};
    struct check_options checking = {&workload->target,
                                     workload->gpu_count > 0 ? workload->ordinals[0] : NO_GPU,
                                     (int)options->jobs,
                                     (uint64_t)options->seed,
                                     print_check,
                                     &printer,
                                     wants_invariance(options),
                                     plan->layers.databases};
    if (open_table(options->format, &printer.table) != CKTUNE_OK)
        return complain(EXIT_PARTLY_DONE);
    bool failed = check_list_run(&checking, checks, count) != CKTUNE_OK;
    if (failed)
        complain(EXIT_PARTLY_DONE);
    if (table_close(printer.table) != CKTUNE_OK)
        return complain(EXIT_PARTLY_DONE);
    notice("%zu of %zu instances verified %s %s", printer.passed, count,
           workload->gpu_count > 0 ? "on" : "in the emulator of",
           workload->gpu_count > 0 ? workload->gpu.name : workload->target.architecture->name);
    return failed || printer.passed < count || plan->skipped + plan->records.unusable > 0
               ? EXIT_PARTLY_DONE
               : EXIT_DONE;
}

static enum exit_status renew(const struct verify_plan *plan)
{
    const struct record_checks *records = &plan->records;
    if (records->current > 0)
        notice("%zu instances count as verified on a device already", records->current);
    if (records->count == 0)
        return plan->skipped + records->unusable > 0 ? EXIT_PARTLY_DONE : EXIT_DONE;

    struct db *db;
    size_t renewed;
    if (db_open_with_notice(plan->path, DB_CREATE, notice_waiting, &db) != CKTUNE_OK)
        return complain(
            failure(EXIT_WRONG_CALL,
                    "--renew writes to --db: %s. To renew a read-only database, name it "
                    "in $CKTUNE_DB",
                    cktune_message()));
    enum exit_status result = run_checks(plan, records->checks, records->count);
    if (record_checks_renew(records, &plan->workload->gpu, db, &renewed) == CKTUNE_OK)
        notice("renewed %zu of %zu records in %s; name that file in $CKTUNE_DB to serve them",
               renewed, records->count, plan->path);
    else
        result = complain(EXIT_PARTLY_DONE);
    db_close(db);
    return result;
}

static cktune_status check_call(const struct options *options)
{
    if (options->sample > 0 && (options->db || options->renew))
        return wrong_call("give %s or --sample, not both", options->db ? "--db" : "--renew");
    if (options->sample == 0 && options->setting_count > wants_invariance(options))
        return wrong_call("--set and --max-tensor-bytes narrow a sample: add --sample N");
    if (options->renew && wants_invariance(options))
        return wrong_call("give --renew or --batch-invariant, not both");
    if (options->problem_count == 0 && (options->sample > 0 || wants_invariance(options)))
        return wrong_call("%s needs --problems",
                          options->sample ? "--sample" : "--batch-invariant");
    return CKTUNE_OK;
}

/* NULL unless all the database's records are of one architecture. */
static const char *only_architecture(const char *path)
{
    struct db *db = NULL;
    const char *name = NULL;
    size_t count = 0;
    cktune_status status = db_open(path, DB_READ, &db);
    for (size_t i = 0; status == CKTUNE_OK && architecture_at(i); i++) {
        bool found = false;
        status = db_has(db, &(struct db_filter){architecture_at(i)->name}, &found);
        name = found ? architecture_at(i)->name : name;
        count += found;
    }
    db_close(db);
    return count == 1 ? name : NULL;
}

static cktune_status read_workload(const struct verify_plan *plan, struct workload *out)
{
    struct options options = *plan->options;
    if (options.problem_count == 0 && !options.arch && !options.renew)
        options.arch = only_architecture(plan->path);
    TRY(options.problem_count > 0 ? workload_read(&options, 0, out)
                                  : workload_find_target(&options, 0, out));
    if (options.renew && out->gpu_count == 0)
        return wrong_call("--renew verifies on a GPU, and no %s GPU is here",
                          out->target.architecture->name);
    return CKTUNE_OK;
}

static cktune_status open_databases(struct verify_plan *plan)
{
    const struct target *target = &plan->workload->target;
    if (!plan->options->renew) {
        TRY(cktune_open(plan->path, CKTUNE_OPEN_OWN_ONLY, &plan->databases));
        TRY(cktune_bind_target(plan->databases, target->architecture->name, target->compute_units,
                               target->model, &plan->binding));
    }
    if (plan->workload->gpu_count > 0)
        TRY(stored_kernels_open(plan->path, target, &plan->layers));
    plan->records =
        (struct record_checks){plan->options->renew ? plan->layers.binding : plan->binding,
                               plan->workload->gpu_count > 0, plan->options->renew};
    return CKTUNE_OK;
}

static cktune_status make_plan(struct verify_plan *plan)
{
    const struct problem_list *list = &plan->workload->list;
    const struct record_checks *records = &plan->records;
    if (plan->options->sample == 0)
        TRY(open_databases(plan));
    if (plan->binding && wants_invariance(plan->options))
        TRY(list_other_rows(plan));
    add_problems(plan, list->items, list->count);
    add_problems(plan, plan->other_rows, plan->other_count);
    if (plan->options->problem_count > 0)
        return CKTUNE_OK;
    TRY(record_checks_add_all(&plan->records));
    if (records->custom > 0)
        notice("%zu records of your own kernels are left out; verify them with --kernel FILE",
               records->custom);
    if (records->count + records->current + records->unusable == 0)
        return wrong_call("no kernel to verify for %s is in %s%s",
                          plan->workload->target.architecture->name, plan->path,
                          plan->options->renew ? ", $CKTUNE_DB or the prebuilt databases" : "");
    return CKTUNE_OK;
}

static void free_plan(struct verify_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        free(plan->checks[i].code);
    free(plan->checks);
    free(plan->other_rows);
    record_checks_free(&plan->records);
    stored_kernels_close(&plan->layers);
    cktune_unbind(plan->binding);
    cktune_close(plan->databases);
}

static enum exit_status run(const struct options *options)
{
    struct workload workload = {0};
    struct verify_plan plan = {options, &workload, options->db ? options->db : DEFAULT_DATABASE};
    enum exit_status result;
    if (check_call(options) != CKTUNE_OK || read_workload(&plan, &workload) != CKTUNE_OK ||
        make_plan(&plan) != CKTUNE_OK)
        result = complain(EXIT_WRONG_CALL);
    else if (options->renew)
        result = renew(&plan);
    else if (options->problem_count == 0)
        result = run_checks(&plan, plan.records.checks, plan.records.count);
    else
        result = run_checks(&plan, plan.checks, plan.count);
    free_plan(&plan);
    workload_free(&workload);
    return result;
}

const struct command verify_command = {
    .name = "verify",
    .summary = "Verify what a database serves, or a sample of the candidates",
    .details =
        "With a GPU of the architecture, each problem runs there at its full size, and a\n"
        "database's stored code is what runs. With none, each instance is compiled for the\n"
        "chip, and its source runs in the emulator on a shrunk form of the problem.\n"
        "With no list, it verifies every record that the database can serve.\n"
        "With --kernel, it verifies what is served for a kernel of your own, at full size.\n"
        "A sample is the cost model's favourite, and then candidates drawn by --seed.\n"
        "--batch-invariant also compares bits, and adds other counts of rows for a database.\n"
        "--db defaults to " DEFAULT_DATABASE ". Only --renew writes to it: the emulated and old\n"
        "records of that database, $CKTUNE_DB and the prebuilt ones that pass on the GPU are\n"
        "stored there as verified on a device. It times nothing, and needs no compiler.\n",
    .optional = OPTION(PROBLEMS) | OPTION(KERNEL) | OPTION(REFERENCE) | OPTION(TRUST) |
                TARGET_OPTIONS | COLUMN_OPTIONS | SPACE_OPTIONS | OPTION(DB) | OPTION(SAMPLE) |
                OPTION(RENEW) | OPTION(REQUIRE_GPU) | OPTION(SEED) | OPTION(JOBS) | OPTION(FORMAT),
    .run = run,
    .run_on_kernels = kernels_verify,
};
