/* Prepares a run. Every check comes before any file is created, so a wrong call changes nothing. */
#include "db/waiting.h"
#include "src/custom/registry.h"
#include "src/util/text.h"
#include "tuner/output/notice.h"
#include "tuner/trial/trial.h"
#include "tuner/tune/rough_time.h"
#include "tuner/tune/trial_log.h"
#include "tuner/tune/tuning_db.h"
#include "tuner/util/clock.h"
#include "tuner/verify/verifier_code.h"

#include <stdlib.h>
#include <unistd.h>

const char stored_timing_method[] = TRIAL_TIMING_METHOD "; briefly, among stored kernels only";

static cktune_status check_stored_strategy(const struct tuning *tuning)
{
    if (tuning->basis != CKTUNE_MEASURED)
        return wrong_call("--strategy stored times kernels on a GPU, and no %s GPU is here; "
                          "`cktune lookup` shows what is served without it",
                          tuning->target->architecture->name);
    if (tuning->options->setting_count > 0)
        return wrong_call("--strategy stored takes the kernels as they are stored, so leave out "
                          "--set, --max-tensor-bytes and --batch-invariant");
    return CKTUNE_OK;
}

static int compare_settings(const void *a, const void *b)
{
    const struct setting *left = a;
    const struct setting *right = b;
    int order = strcmp(left->key, right->key);
    return order ? order : strcmp(left->value, right->value);
}

/* Names the search by its settings, sorted and without repeats, so that their order does not
 * matter. */
static cktune_status name_search(const struct options *options, char **out)
{
    if (options->strategy == STRATEGY_STORED) {
        *out = strdup("strategy=stored");
        return *out ? CKTUNE_OK : out_of_memory();
    }
    size_t count = options->setting_count;
    size_t bytes = 1;
    for (size_t i = 0; i < count; i++)
        bytes += strlen(options->settings[i].key) + strlen(options->settings[i].value) + 2;
    struct setting *sorted = calloc(count + 1, sizeof *sorted);
    *out = sorted ? calloc(bytes, 1) : NULL;
    if (*out && count > 0) {
        struct text text = {*out, bytes};
        qsort(memcpy(sorted, options->settings, count * sizeof *sorted), count, sizeof *sorted,
              compare_settings);
        for (size_t i = 0; i < count; i++)
            if (i == 0 || compare_settings(&sorted[i - 1], &sorted[i]) != 0)
                text_add(&text, "%s%s=%s", i ? " " : "", sorted[i].key, sorted[i].value);
    }
    free(sorted);
    return *out ? CKTUNE_OK : out_of_memory();
}

/* The vendor's algorithms have no keys to set, so any setting but `family` leaves them out. */
static cktune_status choose_vendor_use(struct tuning *tuning)
{
    const struct options *options = tuning->options;
    size_t families_named = 0, vendor_named = 0;
    for (size_t i = 0; i < options->setting_count; i++) {
        bool is_family = strcmp(options->settings[i].key, "family") == 0;
        families_named += is_family;
        vendor_named += is_family && strcmp(options->settings[i].value, "vendor") == 0;
    }
    if (options->no_vendor && vendor_named > 0)
        return wrong_call("give --no-vendor or --set family=vendor, not both");
    if (options->no_vendor || tuning->basis != CKTUNE_MEASURED ||
        families_named < options->setting_count || (families_named > 0 && vendor_named == 0))
        tuning->vendor_use = VENDOR_LEFT_OUT;
    else
        tuning->vendor_use =
            vendor_named > 0 && vendor_named == families_named ? VENDOR_ALONE : VENDOR_AMONG_OURS;
    return CKTUNE_OK;
}

static cktune_status make_tasks(struct tuning *tuning, const bool *mine)
{
    const struct problem_list *list = &tuning->workload->list;
    tuning->tasks = calloc(list->count + 1, sizeof *tuning->tasks);
    if (!tuning->tasks)
        return out_of_memory();
    for (size_t i = 0; i < list->count; i++) {
        if (!mine[i])
            continue;
        struct tuning_task *task = &tuning->tasks[tuning->task_count++];
        task->item = &list->items[i];
        task->weight = (double)task->item->calls * rough_time_us(&task->item->problem);
        TRY(stored_problem(&task->item->problem, &task->stored));
    }
    return CKTUNE_OK;
}

/* Fails if a compiler that the run needs is missing. */
static cktune_status find_compilers(struct tuning *tuning)
{
    const struct architecture *architecture = tuning->target->architecture;
    const struct compiler *compiler = NULL;
    if (tuning->basis != CKTUNE_MEASURED)
        TRY(compile_compiler(tuning->pool, architecture, COMPILE_FOR_EMULATOR, &compiler));
    TRY(compile_compiler(tuning->pool, architecture, COMPILE_FOR_DEVICE, &compiler));
    compiler_title(compiler, tuning->compiler);
    tuning->run.flags = compiler->flags;
    return CKTUNE_OK;
}

static cktune_status describe_run(struct tuning *tuning, const char *path)
{
    bool measured = tuning->basis == CKTUNE_MEASURED;
    tuning->run = (struct db_run){.started = utc_now(tuning->started),
                                  .version = CKTUNE_VERSION,
                                  .device = measured ? tuning->workload->gpu.name : "emulator",
                                  .driver = measured ? tuning->workload->gpu.driver : "",
                                  .compiler = tuning->compiler,
                                  .timing = measured ? trial_timing_method : "cost model"};
    if (!is_among_stored(tuning)) {
        cktune_status status = find_compilers(tuning);
        return status == CKTUNE_ERROR_NOT_FOUND && measured
                   ? failure(status, "%s. --strategy stored needs no compiler", cktune_message())
                   : status;
    }
    tuning->run.timing = stored_timing_method;
    TRY(stored_kernels_open(path, tuning->target, &tuning->stored_kernels));
    return verifier_code_check(tuning->pool, tuning->target->architecture,
                               tuning->stored_kernels.databases);
}

cktune_status tuning_open(const struct options *options, const struct workload *workload,
                          const bool *mine, const char *path, struct tuning *out)
{
    cktune_basis basis = workload->gpu_count > 0 ? CKTUNE_MEASURED : CKTUNE_ESTIMATED;
    *out = (struct tuning){.options = options,
                           .workload = workload,
                           .target = &workload->target,
                           .basis = basis,
                           .stored_target = stored_target(&workload->target, basis),
                           .db_lock = PTHREAD_MUTEX_INITIALIZER,
                           .lock = PTHREAD_MUTEX_INITIALIZER};
    if (is_among_stored(out))
        TRY(check_stored_strategy(out));
    TRY(name_search(options, &out->search));
    TRY(choose_vendor_use(out));
    TRY(make_tasks(out, mine));

    if (access(path, F_OK) == 0)
        TRY(db_open_with_notice(path, DB_CREATE, notice_waiting, &out->db));
    if (out->db)
        TRY(registry_add_stored(out->db));
    for (size_t i = 0; out->db && !options->retune && i < out->task_count; i++)
        TRY(tuning_db_find_finished(out, &out->tasks[i]));

    bool new_log = false;
    if (tuning_count(out, TASK_WAITING) > 0) {
        TRY(compile_pool_open((int)options->jobs, &out->pool));
        TRY(describe_run(out, path));
        new_log = options->trials && access(options->trials, F_OK) != 0;
        if (options->trials)
            TRY(trial_log_open(options->trials, &out->trials));
    }
    cktune_status status =
        out->db ? CKTUNE_OK : db_open_with_notice(path, DB_CREATE, notice_waiting, &out->db);
    if (status != CKTUNE_OK && new_log)
        (void)unlink(options->trials);
    return status;
}

void tuning_close(struct tuning *tuning)
{
    compile_pool_close(tuning->pool);
    stored_kernels_close(&tuning->stored_kernels);
    db_close(tuning->db);
    if (tuning->trials)
        (void)fclose(tuning->trials);
    for (size_t i = 0; i < tuning->task_count; i++) {
        stored_problem_free(&tuning->tasks[i].stored);
        free(tuning->tasks[i].failure);
    }
    free(tuning->tasks);
    free(tuning->search);
    *tuning = (struct tuning){0};
}
