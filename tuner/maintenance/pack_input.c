/* Reads a database for `db pack`, and works out what each problem loses with each kernel.
 *
 * A loss is log(the kernel's time / the winner's time). Where the problem has a record of the
 * kernel, both times are the stored ones. Otherwise both come from the cost model, with the
 * kernel's best launch parameters. That takes one pass over all kernels for each problem, and
 * one more for each of its variants, in which only instances with that variant's quality count. */
#include "tuner/maintenance/pack_input.h"
#include "src/custom/configuration.h"
#include "src/instance/model.h"
#include "src/instance/space.h"
#include "src/library/stored.h"
#include "tuner/maintenance/qualities.h"
#include "tuner/util/array.h"
#include "tuner/util/map_copy.h"

#include <math.h>

/* Added to an estimated loss if the winner was measured, as the model may favour the wrong kernel.
 */
#define ESTIMATE_PENALTY 0.1f

static cktune_status add_kernel(struct pack_input *input, const struct db_record *record)
{
    uint64_t id = (uint64_t)record->kernel.id;
    struct pack_kernel *kernel = map_get(&input->kernels, id);
    if (!kernel) {
        struct pack_kernel added = {input->kernels.count};
        if (instance_parse(record->kernel.instance, &added.instance) != CKTUNE_OK ||
            architecture_find(record->target.architecture, &added.architecture) != CKTUNE_OK)
            added.architecture = NULL;
        TRY(ARRAY_MAKE_ROOM(input->choices, added.index));
        input->choices[added.index] = (struct kernel_choice){.kept = true};
        kernel = map_add_copy(&input->kernels, id, &added, sizeof added);
        if (!kernel)
            return out_of_memory();
    }
    input->choices[kernel->index].required |=
        record->general || (record->winner && is_custom_problem(record->problem.key));
    return CKTUNE_OK;
}

static cktune_status number_kind(struct pack_input *input, struct pack_problem *item)
{
    uint64_t key = (uint64_t)item->stored.kind ^ (uintptr_t)item->target.architecture << 32;
    const size_t *known = map_get(&input->kinds, key);
    item->kind = known ? *known : input->kinds.count;
    return known || map_add_copy(&input->kinds, key, &item->kind, sizeof item->kind)
               ? CKTUNE_OK
               : out_of_memory();
}

static cktune_status add_loss(struct kernel_choice *choice, size_t number, float loss)
{
    TRY(ARRAY_MAKE_ROOM(choice->served, choice->served_count));
    choice->served[choice->served_count++] = (struct problem_loss){(uint32_t)number, loss};
    return CKTUNE_OK;
}

static cktune_status add_problem(struct pack_input *input, const struct db_record *record)
{
    struct pack_problem item = {.stored = record->problem};
    if (target_make(record->target.architecture, record->target.compute_units, record->target.model,
                    &item.target) != CKTUNE_OK)
        return CKTUNE_OK;
    TRY(number_kind(input, &item));
    TRY(ARRAY_MAKE_ROOM(input->problems, input->problem_count));
    item.stored.key = strdup(record->problem.key);
    if (!item.stored.key)
        return out_of_memory();
    input->problems[input->problem_count++] = item;
    if (!is_custom_problem(record->problem.key))
        return CKTUNE_OK;
    /* Its winner is required, so it loses nothing. */
    const struct pack_kernel *kernel = map_get(&input->kernels, (uint64_t)record->kernel.id);
    return add_loss(&input->choices[kernel->index], input->problem_count - 1, 0);
}

static cktune_status add_record(void *input, const struct db_record *record)
{
    if (!record->kernel.stored || record->verified == DB_UNVERIFIED)
        return CKTUNE_OK;
    TRY(add_kernel(input, record));
    return record->winner ? add_problem(input, record) : CKTUNE_OK;
}

cktune_status pack_input_read(struct db *db, struct pack_input *out)
{
    *out = (struct pack_input){db};
    return db_walk(db, &(struct db_filter){.sorted = true}, add_record, out);
}

void pack_input_free(struct pack_input *input)
{
    for (size_t i = 0; i < input->kernels.count; i++)
        free(input->choices[i].served);
    for (size_t i = 0; i < input->problem_count; i++)
        stored_problem_free(&input->problems[i].stored);
    free(input->choices);
    free(input->problems);
    map_free(&input->kernels, free);
    map_free(&input->kinds, free);
}

static float log_slowdown(double time_us, double winner_us)
{
    return winner_us > 0 && time_us > winner_us ? (float)log(time_us / winner_us) : 0;
}

/* What is known of one problem. */
struct problem_times {
    const struct pack_input *input;
    const struct target *target;
    cktune_problem problem;
    const enum quality *wanted;                  /* NULL for the problem itself */
    unsigned winner_qualities, record_qualities; /* of the winner, and of any record */
    double *own_us; /* for each kernel: its best record's time, or INFINITY */
    double winner_us, winner_estimate_us;
    double least_estimate_us; /* over the launches of the current kernel */
};

static cktune_status note_record(void *context, const struct db_record *record)
{
    struct problem_times *times = context;
    const struct pack_kernel *kernel = map_get(&times->input->kernels, (uint64_t)record->kernel.id);
    unsigned qualities = qualities_of(record->instance, &times->problem, times->target);
    if (kernel && !record->failure && (!times->wanted || qualities >> *times->wanted & 1)) {
        times->own_us[kernel->index] = fmin(times->own_us[kernel->index], record->time_us);
        times->record_qualities |= record->general ? 0 : qualities;
    }
    if (record->winner) {
        times->winner_qualities = qualities;
        times->winner_us = record->time_us;
        times->winner_estimate_us = record->estimate_us > 0 ? record->estimate_us : record->time_us;
    }
    return CKTUNE_OK;
}

static void note_launch(void *context, const struct instance *instance, const char *rejection)
{
    struct problem_times *times = context;
    if (!rejection && (!times->wanted || instance_has_quality(instance, &times->problem,
                                                              times->target, *times->wanted)))
        times->least_estimate_us =
            fmin(times->least_estimate_us, model_time_us(instance, &times->problem, times->target));
}

/* INFINITY if the kernel cannot serve the problem. */
static float kernel_loss(struct problem_times *times, const struct pack_kernel *kernel)
{
    if (isfinite(times->own_us[kernel->index]))
        return log_slowdown(times->own_us[kernel->index], times->winner_us);
    if (kernel->architecture != times->target->architecture)
        return INFINITY;
    times->least_estimate_us = INFINITY;
    note_launch(times, &kernel->instance,
                instance_rejection(&kernel->instance, &times->problem, times->target));
    if (!isfinite(times->least_estimate_us))
        return INFINITY;
    space_walk_launches(&kernel->instance, &times->problem, times->target, note_launch, times);
    return log_slowdown(times->least_estimate_us, times->winner_estimate_us) +
           (times->target->model[0] ? ESTIMATE_PENALTY : 0);
}

/* A kernel that is not required is a fast one for the kind of each problem that it serves. */
static cktune_status add_kinds(const struct pack_input *input, struct kernel_choice *choice)
{
    size_t problems = choice->required ? 0 : choice->served_count;
    for (size_t i = 0; i < problems; i++) {
        if (choice->served[i].problem >= input->problem_count)
            continue;
        size_t number = input->problem_count + input->problems[choice->served[i].problem].kind;
        size_t at = problems;
        while (at < choice->served_count && choice->served[at].problem != number)
            at++;
        if (at == choice->served_count)
            TRY(add_loss(choice, number, 0));
    }
    return CKTUNE_OK;
}

/* Adds the losses of the problem, or of a new variant of it if `times` wants a quality. */
static cktune_status add_problem_losses(struct pack_input *input, size_t problem,
                                        struct problem_times *times)
{
    size_t number = problem;
    if (times->wanted)
        number = input->problem_count + input->kinds.count + input->variant_count++;
    for (size_t i = 0; i < input->kernels.count; i++)
        times->own_us[i] = INFINITY;
    struct db_target target = stored_target(times->target, CKTUNE_MEASURED);
    struct db_filter filter = {.target = &target, .problem = &input->problems[problem].stored};
    TRY(db_walk(input->db, &filter, note_record, times));
    for (size_t i = 0; i < input->kernels.capacity; i++) {
        struct pack_kernel *kernel = input->kernels.slots[i].value;
        float loss = kernel ? kernel_loss(times, kernel) : INFINITY;
        if (kernel && isfinite(loss))
            TRY(add_loss(&input->choices[kernel->index], number,
                         times->wanted ? VARIANT_WEIGHT * loss : loss));
    }
    return CKTUNE_OK;
}

static cktune_status add_variants(struct pack_input *input, size_t problem,
                                  struct problem_times times)
{
    unsigned lacking = times.record_qualities & ~times.winner_qualities;
    for (enum quality quality = 0; quality < QUALITY_COUNT; quality++) {
        times.wanted = &quality;
        if (lacking >> quality & 1)
            TRY(add_problem_losses(input, problem, &times));
    }
    return CKTUNE_OK;
}

cktune_status pack_input_add_losses(struct pack_input *input, bool with_variants)
{
    double *own_us = calloc(input->kernels.count + 1, sizeof *own_us);
    cktune_status status = own_us ? CKTUNE_OK : out_of_memory();
    for (size_t i = 0; i < input->problem_count && status == CKTUNE_OK; i++) {
        const struct pack_problem *item = &input->problems[i];
        struct problem_times times = {input, &item->target, .own_us = own_us};
        if (is_custom_problem(item->stored.key))
            continue;
        status = problem_from_key(item->stored.key, &times.problem);
        if (status == CKTUNE_OK) {
            status = add_problem_losses(input, i, &times);
            if (status == CKTUNE_OK && with_variants)
                status = add_variants(input, i, times);
            problem_free(&times.problem);
        }
    }
    for (size_t i = 0; i < input->kernels.count && status == CKTUNE_OK; i++)
        status = add_kinds(input, &input->choices[i]);
    free(own_us);
    return status;
}
