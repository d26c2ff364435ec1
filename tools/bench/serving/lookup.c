/* Times the library's lookups in a made-up database of 100,000 records, or among the prebuilt
 * records. See tools/bench/lookup. */
#include "db/waiting.h"
#include "src/library/databases.h"
#include "src/util/numbers.h"
#include "tools/bench/serving/synthetic.h"
#include "tuner/checkers/checker.h"
#include "tuner/commands/commands.h"
#include "tuner/maintenance/record_file.h"
#include "tuner/util/clock.h"
#include "tuner/util/sort.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { RECORDS = 100000, OPENINGS = 21, UNSEEN = 5001, REPEATS = 1 << 20, ROUNDS = 5, THREADS = 8 };

static void check(cktune_status status)
{
    if (status != CKTUNE_OK)
        exit(complain(EXIT_PARTLY_DONE));
}

static void look_up(cktune_binding *binding, const cktune_problem *problem, cktune_match match)
{
    cktune_choice choice = {sizeof choice};
    check(cktune_lookup(binding, problem, NULL, &choice));
    if (choice.match != (int32_t)match)
        check(failure(CKTUNE_ERROR_NOT_FOUND, "a match is %d, not %d", choice.match, match));
}

static void report(const char *what, double *samples, size_t count, const char *unit)
{
    sort_doubles(samples, count);
    printf("  %-58s %7.1f %s  (%.1f at the 90th percentile)\n", what, samples[count / 2], unit,
           samples[count * 9 / 10]);
}

/* No stored problem has this n. */
static cktune_problem unseen_problem(uint64_t index)
{
    cktune_problem stored = synthetic_problem(index * 1031 % (1 << 20));
    return cktune_gemm(CKTUNE_BF16, stored.m, stored.n + 128, stored.k);
}

static cktune_binding *bind(const char *path, cktune_databases **databases)
{
    cktune_binding *binding;
    check(cktune_open(path, CKTUNE_OPEN_OWN_ONLY, databases));
    check(cktune_bind_target(*databases, "gfx950", 0, SYNTHETIC_MODEL, &binding));
    return binding;
}

static void time_opening(const char *what, const char *path, cktune_problem problem,
                         cktune_match match)
{
    double samples[OPENINGS];
    for (size_t i = 0; i < OPENINGS; i++) {
        cktune_databases *databases;
        double start = now_s();
        cktune_binding *binding = bind(path, &databases);
        look_up(binding, &problem, match);
        samples[i] = 1e3 * (now_s() - start);
        cktune_unbind(binding);
        cktune_close(databases);
    }
    report(what, samples, OPENINGS, "ms");
}

static void time_firsts(const char *what, cktune_binding *binding,
                        cktune_problem (*problem_at)(uint64_t), cktune_match match)
{
    double samples[UNSEEN];
    for (size_t i = 0; i < UNSEEN; i++) {
        cktune_problem problem = problem_at(i);
        double start = now_s();
        look_up(binding, &problem, match);
        samples[i] = 1e6 * (now_s() - start);
    }
    report(what, samples, UNSEEN, "us");
}

struct repeater {
    pthread_t thread;
    cktune_binding *binding;
    const int64_t (*sizes)[3];
    size_t count;
    double *samples;
};

/* The thread's own time, as there may be more threads than cores. */
static double thread_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

/* Each call sets its sizes first, as an application does. */
static void *repeat(void *context)
{
    const struct repeater *repeater = context;
    cktune_problem problem = cktune_gemm(CKTUNE_BF16, 0, 0, 0);
    for (int round = -1; round < ROUNDS; round++) {
        double start = thread_ns();
        for (size_t i = 0, at = 0; i < REPEATS; i++, at = at + 1 < repeater->count ? at + 1 : 0) {
            const int64_t *sizes = repeater->sizes[at];
            problem.m = sizes[0];
            problem.n = sizes[1];
            problem.k = sizes[2];
            look_up(repeater->binding, &problem, CKTUNE_MATCH_EXACT);
        }
        if (round >= 0)
            repeater->samples[round] = (thread_ns() - start) / REPEATS;
    }
    return NULL;
}

static void time_repeats(cktune_binding *binding, size_t problems, size_t threads)
{
    static int64_t sizes[RECORDS][3];
    struct repeater repeaters[THREADS];
    double samples[THREADS * ROUNDS];
    for (size_t i = 0; i < problems; i++) {
        cktune_problem problem = synthetic_problem(i);
        memcpy(sizes[i], (int64_t[]){problem.m, problem.n, problem.k}, sizeof sizes[i]);
    }
    for (size_t i = 0; i < threads; i++) {
        repeaters[i] = (struct repeater){.binding = binding,
                                         .sizes = (const int64_t(*)[3])sizes,
                                         .count = problems,
                                         .samples = &samples[i * ROUNDS]};
        if (pthread_create(&repeaters[i].thread, NULL, repeat, &repeaters[i]) != 0)
            check(failure(CKTUNE_ERROR_SYSTEM, "cannot start a thread"));
    }
    for (size_t i = 0; i < threads; i++)
        pthread_join(repeaters[i].thread, NULL);
    char what[80];
    (void)snprintf(what, sizeof what, "a repeat, of %zu problems in turn, in %zu thread%s",
                   problems, threads, threads > 1 ? "s" : "");
    report(what, samples, threads * ROUNDS, "ns");
}

static void time_database(const char *path, const struct palette *palette, size_t depth)
{
    uint64_t records = 0;
    size_t problems = RECORDS / depth;
    unlink(path);
    check(synthetic_write(path, palette, 0, problems, depth, &records));
    printf("%llu records of %zu problems and %zu instances; medians:\n",
           (unsigned long long)records, problems, palette->count);
    time_opening("opening, and a first lookup of a tuned problem", path, synthetic_problem(7),
                 CKTUNE_MATCH_EXACT);
    time_opening("opening, and a first lookup of an unseen problem", path, unseen_problem(7),
                 CKTUNE_MATCH_NEAREST);

    cktune_databases *databases;
    cktune_binding *binding = bind(path, &databases);
    time_firsts("the first lookup of a tuned problem", binding, synthetic_problem,
                CKTUNE_MATCH_EXACT);
    time_firsts("the first lookup of an unseen problem", binding, unseen_problem,
                CKTUNE_MATCH_NEAREST);
    time_repeats(binding, 1000, 1);
    time_repeats(binding, 1000, THREADS);
    time_repeats(binding, problems, 1);
    cktune_unbind(binding);
    cktune_close(databases);
}

/* A tuned GEMM with other rows, or a tuned convolution with other images. False for the rest. */
static bool make_unseen(cktune_problem *problem, int turn)
{
    if (problem->operation == CKTUNE_GEMM)
        return checker_of(problem)->change_rows(problem, 1 + turn);
    problem->batch += 1 + turn * problem->batch;
    return problem->convolution.rank > 0;
}

/* Looks up one unseen problem for each winner, in an order that keeps no neighbours together. */
static void time_near_winners(cktune_binding *binding, const struct record_file *text, int turn)
{
    enum { STRIDE = 1000003 };
    static double samples[2][RECORDS];
    size_t counts[2] = {0};
    for (size_t i = 0; i < text->count && i < RECORDS; i++) {
        const struct db_record *record = &text->records[i * STRIDE % text->count].record;
        cktune_problem problem;
        cktune_choice choice = {sizeof choice};
        if (!record->won)
            continue;
        check(problem_from_key(record->problem.key, &problem));
        bool convolution = problem.convolution.rank > 0, wanted = make_unseen(&problem, turn);
        double start = now_s();
        if (wanted && cktune_lookup(binding, &problem, NULL, &choice) == CKTUNE_OK &&
            choice.match == CKTUNE_MATCH_NEAREST)
            samples[convolution][counts[convolution]++] = 1e6 * (now_s() - start);
        problem_free(&problem);
    }
    for (int convolution = 0; convolution < 2; convolution++) {
        char what[80];
        (void)snprintf(what, sizeof what, "the %s %zu unseen %s", turn ? "next" : "first",
                       counts[convolution], convolution ? "convolutions" : "GEMMs");
        if (counts[convolution] > 0)
            report(what, samples[convolution], counts[convolution], "us");
    }
}

/* The database at `path` is one that was built from the text, or else is made here. */
static void time_records(const char *path, const char *text_path, bool is_built)
{
    struct record_file text;
    check(record_file_read(text_path, &text));
    if (text.count == 0)
        check(failure(CKTUNE_ERROR_ARGUMENT, "%s has no records", text_path));
    if (!is_built) {
        unlink(path);
        check(synthetic_import(path, &text));
    }
    printf("%zu records of %s, with %s code; medians of first lookups:\n", text.count, text_path,
           is_built ? "their" : "made-up");

    const struct db_target *target = &text.records[0].record.target;
    cktune_databases *databases;
    cktune_binding *binding;
    check(cktune_open(path, CKTUNE_OPEN_OWN_ONLY, &databases));
    check(db_keep_lock(databases->layers[0])); /* as cktune_open() does for a prebuilt database */
    check(cktune_bind_target(databases, target->architecture, target->compute_units, target->model,
                             &binding));
    for (int turn = 0; turn < 2; turn++)
        time_near_winners(binding, &text, turn);
    cktune_unbind(binding);
    cktune_close(databases);
    record_file_free(&text);
}

int main(int argc, char **argv)
{
    static struct palette palette;
    if (argc == 4 && strcmp(argv[1], "--built") == 0) {
        time_records(argv[2], argv[3], true);
        return EXIT_DONE;
    }
    if (argc < 2 || argc > 3) {
        notice("give the path of a file to overwrite, and perhaps a text of records; or --built, "
               "a database and the text that it was built from");
        return EXIT_WRONG_CALL;
    }
    if (argc == 3) {
        time_records(argv[1], argv[2], false);
        return EXIT_DONE;
    }
    check(palette_make(&palette));
    time_database(argv[1], &palette, 5);
    time_database(argv[1], &palette, 1);
    return EXIT_DONE;
}
