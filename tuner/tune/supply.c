/* The code itself stays in the compile pool's cache: the supply only knows what is there. */
#include "tuner/tune/supply.h"

#include "tuner/tune/clock.h"
#include "tuner/tune/opening.h"

#include <stdlib.h>

struct entry {
    uint64_t kernel;
    enum kernel_state state;
};

struct wishes {
    struct candidate items[MOST_WISHES];
    size_t next, count;
};

/* A walk through the openings of the tasks that nobody has claimed. */
struct outlook {
    pthread_mutex_t lock;
    size_t next_task;
    struct candidates candidates; /* of the task before that one */
    struct opening opening;
    size_t next;
};

struct supply {
    struct tuning *tuning;
    struct outlook outlook;
    pthread_t *threads;
    size_t thread_count;

    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t wished;
    bool closing;
    struct entry *entries; /* sorted; an absent one was looked for in the cache */
    size_t entry_count;
    double compiling_s;
    size_t next_seat;
    struct wishes wishes[];
};

/* ---- What comes next ---- */

/* Leaves none for a problem that cannot be listed: that is for its hunt to report. */
static void list_opening(struct outlook *outlook, const struct tuning *tuning, size_t task)
{
    const struct options *options = tuning->options;
    if (candidates_list(&tuning->tasks[task].item->problem, tuning->target, options->settings,
                        options->setting_count, &outlook->candidates) == CKTUNE_OK)
        (void)opening_choose(&outlook->candidates, options, &outlook->opening);
}

/* False at the end of the list. */
static bool look_ahead(struct outlook *outlook, struct tuning *tuning, struct candidate *out)
{
    pthread_mutex_lock(&outlook->lock);
    bool more = true;
    while (more && (outlook->next == outlook->opening.count ||
                    tuning_first_waiting(tuning, outlook->next_task - 1) >= outlook->next_task)) {
        size_t task = tuning_first_waiting(tuning, outlook->next_task);
        candidates_free(&outlook->candidates);
        outlook->next = outlook->opening.count = 0;
        outlook->next_task = task + 1;
        more = task < tuning->task_count;
        if (more)
            list_opening(outlook, tuning, task);
    }
    if (more)
        *out = outlook->candidates.items[outlook->opening.indices[outlook->next++]];
    pthread_mutex_unlock(&outlook->lock);
    return more;
}

/* ---- These need the supply's lock ---- */

/* Where the kernel's entry is, or belongs. */
static size_t place_of(const struct supply *supply, uint64_t kernel)
{
    size_t low = 0;
    for (size_t high = supply->entry_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (supply->entries[middle].kernel < kernel)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct entry *find_entry(const struct supply *supply, uint64_t kernel)
{
    size_t at = place_of(supply, kernel);
    return at < supply->entry_count && supply->entries[at].kernel == kernel ? &supply->entries[at]
                                                                            : NULL;
}

static enum kernel_state state_of(const struct supply *supply, uint64_t kernel)
{
    const struct entry *entry = find_entry(supply, kernel);
    return entry ? entry->state : KERNEL_ABSENT;
}

/* False, and nothing changes, if the kernel is not absent or memory is short. */
static bool advance(struct supply *supply, uint64_t kernel, enum kernel_state state)
{
    struct entry *known = find_entry(supply, kernel);
    if (known) {
        bool absent = known->state == KERNEL_ABSENT;
        known->state = absent ? state : known->state;
        return absent;
    }
    size_t at = place_of(supply, kernel);
    struct entry *entries = realloc(supply->entries, (supply->entry_count + 1) * sizeof *entries);
    if (!entries)
        return false;
    memmove(&entries[at + 1], &entries[at], (supply->entry_count++ - at) * sizeof *entries);
    entries[at] = (struct entry){kernel, state};
    supply->entries = entries;
    return true;
}

/* The hunts take turns. */
static bool take_wish(struct supply *supply, struct candidate *out)
{
    size_t seats = supply->tuning->workload->gpu_count;
    for (size_t i = 0; i < seats; i++) {
        struct wishes *wishes = &supply->wishes[supply->next_seat++ % seats];
        if (wishes->next < wishes->count) {
            *out = wishes->items[wishes->next++];
            return true;
        }
    }
    return false;
}

/* It lets go of the lock meanwhile. A failure is for the hunt to meet, when it takes the code. */
static void compile(struct supply *supply, const struct candidate *candidate)
{
    char source[SOURCE_BYTES];
    pthread_mutex_unlock(&supply->lock);
    struct compile_request request = tuning_request(supply->tuning, &candidate->instance, source);
    double started_s = now_s();
    bool cached = compile_is_cached(supply->tuning->pool, &request);
    if (!cached) {
        struct compiled compiled;
        (void)compile_wait(supply->tuning->pool, &request, &compiled);
        compiled_free(&compiled);
    }
    pthread_mutex_lock(&supply->lock);
    supply->entries[place_of(supply, candidate->kernel)].state = KERNEL_READY;
    if (!cached)
        supply->compiling_s += (now_s() - started_s - supply->compiling_s) / 8;
}

static void *keep_compiling(void *argument)
{
    struct supply *supply = argument;
    bool more_ahead = true;
    pthread_mutex_lock(&supply->lock);
    while (!supply->closing) {
        struct candidate candidate;
        bool found = take_wish(supply, &candidate);
        if (!found && more_ahead) {
            pthread_mutex_unlock(&supply->lock);
            found = more_ahead = look_ahead(&supply->outlook, supply->tuning, &candidate);
            pthread_mutex_lock(&supply->lock);
        } else if (!found) {
            pthread_cond_wait(&supply->wished, &supply->lock);
        }
        if (found && advance(supply, candidate.kernel, KERNEL_COMPILING))
            compile(supply, &candidate);
    }
    pthread_mutex_unlock(&supply->lock);
    return NULL;
}

/* ---- The interface ---- */

cktune_status supply_open(struct tuning *tuning, struct supply **out)
{
    size_t jobs = (size_t)tuning->options->jobs;
    struct supply *supply =
        calloc(1, sizeof *supply + tuning->workload->gpu_count * sizeof *supply->wishes);
    *out = supply;
    if (!supply)
        return out_of_memory();
    supply->tuning = tuning;
    pthread_mutex_init(&supply->outlook.lock, NULL);
    pthread_mutex_init(&supply->lock, NULL);
    pthread_cond_init(&supply->wished, NULL);
    supply->threads = calloc(jobs, sizeof *supply->threads);
    if (!supply->threads)
        return out_of_memory();
    int error = 0;
    while (supply->thread_count < jobs && !error) {
        error =
            pthread_create(&supply->threads[supply->thread_count], NULL, keep_compiling, supply);
        supply->thread_count += !error;
    }
    return supply->thread_count > 0
               ? CKTUNE_OK
               : failure(CKTUNE_ERROR_SYSTEM, "cannot start a thread: %s", strerror(error));
}

void supply_close(struct supply *supply)
{
    if (!supply)
        return;
    pthread_mutex_lock(&supply->lock);
    supply->closing = true;
    pthread_cond_broadcast(&supply->wished);
    pthread_mutex_unlock(&supply->lock);
    for (size_t i = 0; i < supply->thread_count; i++)
        pthread_join(supply->threads[i], NULL);
    candidates_free(&supply->outlook.candidates);
    free(supply->entries);
    free(supply->threads);
    free(supply);
}

void supply_wish(struct supply *supply, size_t seat, const struct candidates *candidates,
                 const size_t *indices, size_t count)
{
    struct wishes *wishes = &supply->wishes[seat];
    pthread_mutex_lock(&supply->lock);
    wishes->next = 0;
    wishes->count = 0;
    for (size_t i = 0; i < count && wishes->count < MOST_WISHES; i++)
        if (state_of(supply, candidates->items[indices[i]].kernel) == KERNEL_ABSENT)
            wishes->items[wishes->count++] = candidates->items[indices[i]];
    if (wishes->count > 0)
        pthread_cond_broadcast(&supply->wished);
    pthread_mutex_unlock(&supply->lock);
}

void supply_recall(struct supply *supply, const struct candidates *candidates)
{
    pthread_mutex_lock(&supply->lock);
    for (size_t i = 0; i < candidates->count; i++) {
        const struct candidate *candidate = &candidates->items[i];
        if (find_entry(supply, candidate->kernel))
            continue;
        char source[SOURCE_BYTES];
        pthread_mutex_unlock(&supply->lock);
        struct compile_request request =
            tuning_request(supply->tuning, &candidate->instance, source);
        bool cached = compile_is_cached(supply->tuning->pool, &request);
        pthread_mutex_lock(&supply->lock);
        advance(supply, candidate->kernel, cached ? KERNEL_READY : KERNEL_ABSENT);
    }
    pthread_mutex_unlock(&supply->lock);
}

void supply_survey(struct supply *supply, const struct candidates *candidates, uint8_t *states)
{
    pthread_mutex_lock(&supply->lock);
    for (size_t i = 0; i < candidates->count; i++)
        states[i] = (uint8_t)state_of(supply, candidates->items[i].kernel);
    pthread_mutex_unlock(&supply->lock);
}

double supply_compiling_s(struct supply *supply)
{
    pthread_mutex_lock(&supply->lock);
    double seconds = supply->compiling_s;
    pthread_mutex_unlock(&supply->lock);
    return seconds;
}
