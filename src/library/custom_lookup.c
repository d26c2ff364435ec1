/* The public calls for custom kernels.
 *
 * The first lookup of a name reads all its winners, from the binding's sources in their order. Only
 * the revision that was tuned last counts, as an earlier one may compute something else. A lookup
 * then takes the winner that is nearest in the logarithms of its sizes, among those whose
 * conditions hold for the sizes asked for. */
#include "src/library/custom_lookup.h"

#include "src/custom/custom_launch.h"
#include "src/custom/registry.h"
#include "src/library/binding.h"
#include "src/library/served.h"
#include "src/library/stored.h"
#include "src/util/sized.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct custom_winner {
    struct custom_winner *next;
    struct cached_instance *cached;
    size_t source;
    int64_t sizes[MOST_SIZES];
    double time_us;
    int32_t verified;
};

struct custom_winners {
    struct custom_winner *first;
    /* Of the latest winner in the first source that has any; NULL if there is none. */
    const struct description *latest;
    size_t latest_source;
    char latest_time[32];
};

struct custom_request {
    cktune_binding *binding;
    const char *name;
    const cktune_size *sizes;
    size_t size_count;
    cktune_choice *choice;
    struct custom_winners *winners;
    size_t source; /* that is being read */
};

void custom_winners_free(void *winners)
{
    struct custom_winners *list = winners;
    for (struct custom_winner *winner; (winner = list->first); free(winner))
        list->first = winner->next;
    free(list);
}

static cktune_status add_winner(void *context, const struct db_record *record)
{
    const struct custom_request *request = context;
    struct custom_winners *winners = request->winners;
    struct custom_winner winner = {winners->first, .source = request->source,
                                   .time_us = record->time_us,
                                   .verified = record->old ? CKTUNE_EMULATED : record->verified};
    TRY(kernel_cache_read_record(request->binding->sources[request->source].kernel_cache, record,
                                 &winner.cached));
    if (!winner.cached || !instance_has_no_operation(&winner.cached->instance))
        return CKTUNE_OK;
    const struct description *description = instance_description(&winner.cached->instance);
    if (strcmp(description->name, request->name) != 0 ||
        custom_read_key(description, record->problem.key, winner.sizes) != CKTUNE_OK)
        return CKTUNE_OK;

    struct custom_winner *kept = malloc(sizeof *kept);
    if (!kept)
        return out_of_memory();
    *kept = winner;
    winners->first = kept;
    if (!winners->latest || (winners->latest_source == request->source &&
                             strcmp(record->run.started, winners->latest_time) > 0)) {
        winners->latest = description;
        winners->latest_source = request->source;
        (void)snprintf(winners->latest_time, sizeof winners->latest_time, "%s",
                       record->run.started);
    }
    return CKTUNE_OK;
}

static cktune_status read_winners(struct custom_request *request)
{
    const cktune_binding *binding = request->binding;
    for (request->source = 0; request->source < binding->source_count; request->source++) {
        const struct source *source = &binding->sources[request->source];
        struct db_target target = stored_target(&source->target, CKTUNE_MEASURED);
        struct db_filter filter = {
            .target = &target, .kind = custom_kind(request->name), .winners = true};
        TRY(registry_add_stored(source->kernel_cache->db));
        TRY(db_walk(source->kernel_cache->db, &filter, add_winner, request));
    }
    return CKTUNE_OK;
}

static cktune_status find_winners(struct custom_request *request)
{
    struct map *kernels = &request->binding->custom_kernels;
    uint64_t key = (uint64_t)custom_kind(request->name);
    request->winners = map_get(kernels, key);
    if (request->winners)
        return CKTUNE_OK;
    request->winners = calloc(1, sizeof *request->winners);
    if (!request->winners)
        return out_of_memory();
    cktune_status status = read_winners(request);
    if (status == CKTUNE_OK)
        status = map_add(kernels, key, request->winners);
    if (status != CKTUNE_OK)
        custom_winners_free(request->winners);
    return status;
}

/* Puts the caller's sizes in the description's order. */
static cktune_status order_sizes(const struct description *description, const cktune_size *given,
                                 size_t count, int64_t sizes[MOST_SIZES])
{
    bool complete = count == (size_t)description->size_count && (given || count == 0);
    for (int i = 0; complete && i < description->size_count; i++) {
        size_t at = 0;
        while (at < count &&
               (!given[at].name || strcmp(given[at].name, description->names[i]) != 0))
            at++;
        complete = at < count && given[at].value >= 0;
        sizes[i] = complete ? given[at].value : 0;
    }
    if (complete)
        return CKTUNE_OK;
    set_message("%s takes %s", description->name,
                description->size_count ? "these sizes, none of them negative:" : "no sizes");
    for (int i = 0; i < description->size_count; i++)
        set_message("%s%s %s", cktune_message(), i ? "," : "", description->names[i]);
    return CKTUNE_ERROR_ARGUMENT;
}

/* Negative for the very same sizes. */
static double size_distance(const struct custom_winner *winner, const int64_t *sizes, int count)
{
    if (memcmp(winner->sizes, sizes, (size_t)count * sizeof *sizes) == 0)
        return -1;
    double sum = 0;
    for (int i = 0; i < count; i++) {
        double apart = log((1 + (double)winner->sizes[i]) / (1 + (double)sizes[i]));
        sum += apart * apart;
    }
    return sum;
}

/* If there is none, the message says why the last one that was tried does not fit. */
static const struct custom_winner *nearest_winner(const struct custom_request *request,
                                                  const int64_t *sizes)
{
    const struct description *latest = request->winners->latest;
    const struct custom_winner *best = NULL;
    double least = INFINITY;
    /* The list ends with the best source, which therefore wins ties. */
    for (const struct custom_winner *winner = request->winners->first; winner;
         winner = winner->next) {
        const struct instance *instance = &winner->cached->instance;
        struct sized_configuration configuration;
        double distance = size_distance(winner, sizes, latest->size_count);
        const struct kernel *kernel = winner->cached->kernel;
        if (distance <= least && kernel->state != KERNEL_UNUSABLE &&
            (distance < 0 || !kernel->wrong) &&
            instance_description(instance)->revision == latest->revision &&
            configuration_size(instance, sizes, request->binding->target.architecture,
                               &configuration) == CKTUNE_OK) {
            best = winner;
            least = distance;
        }
    }
    return best;
}

static cktune_status choose(void *context)
{
    struct custom_request *request = context;
    const cktune_binding *binding = request->binding;
    const char *architecture = binding->target.architecture->name;
    TRY(find_winners(request));
    const struct description *latest = request->winners->latest;
    if (!latest)
        return failure(CKTUNE_ERROR_NOT_FOUND,
                       "no %s kernel named %.80s is stored; tune it on a GPU with cktune --kernel",
                       architecture, request->name);
    int64_t sizes[MOST_SIZES];
    TRY(order_sizes(latest, request->sizes, request->size_count, sizes));

    const struct custom_winner *winner;
    set_message("none of them loads");
    do {
        winner = nearest_winner(request, sizes);
        if (!winner)
            return failure(CKTUNE_ERROR_NOT_FOUND, "no %s winner of %s takes these sizes: %s",
                           architecture, latest->name, cktune_message());
        cktune_status status = kernel_prepare(winner->cached->kernel);
        if (winner->cached->kernel->state != KERNEL_UNUSABLE)
            TRY(status);
    } while (winner->cached->kernel->state != KERNEL_READY);

    bool exact =
        size_distance(winner, sizes, latest->size_count) < 0 &&
        binding->sources[winner->source].target.compute_units == binding->target.compute_units;
    uintptr_t cached = (uintptr_t)winner->cached;
    cktune_choice choice = {sizeof choice,
                            exact ? CKTUNE_MATCH_EXACT : CKTUNE_MATCH_NEAREST,
                            exact ? CKTUNE_MEASURED : CKTUNE_ESTIMATED,
                            winner->verified,
                            CUSTOM_ALIGNMENT_BYTES,
                            .time_us = exact ? winner->time_us : 0,
                            .opaque = {cached, CHOICE_SEAL(cached), winner->source}};
    sized_copy(request->choice, request->choice->size, &choice);
    return CKTUNE_OK;
}

cktune_status cktune_lookup_custom(cktune_binding *binding, const char *name,
                                   const cktune_size *sizes, size_t size_count,
                                   cktune_choice *choice)
{
    TRY(SIZED_CHECK(cktune_choice, choice));
    sized_copy(choice, choice->size, &(cktune_choice){sizeof *choice});
    if (!binding || !name)
        return bad_argument("the %s is NULL", binding ? "name" : "binding");
    return databases_run(binding->databases, choose,
                         &(struct custom_request){binding, name, sizes, size_count, choice});
}

static cktune_status custom_instance(const cktune_choice *choice,
                                     const struct cached_instance **out)
{
    TRY(served_cached(choice, out));
    return instance_has_no_operation(&(*out)->instance)
               ? CKTUNE_OK
               : bad_argument("the choice is not from cktune_lookup_custom");
}

cktune_status cktune_choice_argument(const cktune_choice *choice, size_t index,
                                     cktune_argument_traits *traits)
{
    const struct cached_instance *cached;
    TRY(custom_instance(choice, &cached));
    TRY(SIZED_CHECK(cktune_argument_traits, traits));
    const struct description *description = instance_description(&cached->instance);
    size_t count = 0;
    for (int i = 0; i < description->argument_count; i++) {
        const struct described_argument *argument = &description->arguments[i];
        if (!argument_is_given(argument) || count++ != index)
            continue;
        cktune_argument_traits value = {sizeof value, argument->name, argument->type->name,
                                        argument->role != ARGUMENT_SCALAR,
                                        argument->access != ACCESS_READ};
        sized_copy(traits, traits->size, &value);
        return CKTUNE_OK;
    }
    return failure(CKTUNE_ERROR_NOT_FOUND, "%s takes %zu arguments", description->name, count);
}

cktune_status cktune_launch_custom(const cktune_choice *choice, const cktune_size *sizes,
                                   size_t size_count, const cktune_argument *arguments,
                                   size_t argument_count, void *stream)
{
    const struct cached_instance *cached;
    struct sized_configuration configuration;
    int64_t ordered[MOST_SIZES];
    TRY(custom_instance(choice, &cached));
    TRY(cktune_load(choice));
    const struct loaded_kernel *kernel = &cached->kernel->loaded;
    TRY(order_sizes(instance_description(&cached->instance), sizes, size_count, ordered));
    if (configuration_size(&cached->instance, ordered, kernel->device->target.architecture,
                           &configuration) != CKTUNE_OK)
        return bad_argument("the choice cannot take these sizes: %s", cktune_message());
    return custom_launch(kernel, &configuration, arguments, argument_count, stream);
}
