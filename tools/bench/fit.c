/* Fits the cost model's constants to measured times; tools/bench/fit prepares its input.
 *
 * Each line of standard input has an architecture, its compute units, the card's model, a problem's
 * key, an instance and a time, between tabs; a problem's lines follow one another. An empty
 * instance stands for the best of the space. Lines whose architecture starts with '?' are judged,
 * and not fitted to. */
#include "src/instance/family.h"
#include "src/instance/model.h"
#include "src/instance/space.h"
#include "src/util/numbers.h"
#include "src/util/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_CASES = 1 << 14, MOST_POINTS = 1 << 19, SHORTLIST = 24 };

struct point {
    struct instance instance;
    double time_us;
};

struct fit_case {
    cktune_problem problem;
    struct target target;
    struct point *points;
    size_t count;
    double best_us;
    bool held_out, best_only;
};

struct data {
    struct architecture architecture;
    struct costs costs;
    struct fit_case cases[MOST_CASES];
    struct point points[MOST_POINTS];
    size_t case_count, point_count;
};

#define COST(name, nvidia, amd) {#name, offsetof(struct costs, name)},
static const struct {
    const char *name;
    size_t offset;
} constants[] = {
#include "src/target/cost_table.h"
};

static double *constant(struct costs *costs, size_t index)
{
    return (double *)((char *)costs + constants[index].offset);
}

/* Keeps the candidates that the model likes best; `time_us` holds their estimates. */
static void shortlist(void *context, const struct instance *instance, const char *rejection)
{
    struct fit_case *item = context;
    if (rejection)
        return;
    double time_us = model_time_us(instance, &item->problem, &item->target);
    if (item->count == SHORTLIST && time_us >= item->points[SHORTLIST - 1].time_us)
        return;
    size_t at = item->count < SHORTLIST ? item->count++ : SHORTLIST - 1;
    for (; at > 0 && item->points[at - 1].time_us > time_us; at--)
        item->points[at] = item->points[at - 1];
    item->points[at] = (struct point){*instance, time_us};
}

static cktune_status open_case(struct data *data, char *const *cells)
{
    struct fit_case *item = &data->cases[data->case_count];
    if (data->case_count == MOST_CASES)
        return failure(CKTUNE_ERROR_ARGUMENT, "too many problems");
    *item = (struct fit_case){.points = data->points + data->point_count,
                              .best_us = INFINITY,
                              .held_out = cells[0][0] == '?',
                              .best_only = !cells[4][0]};
    item->problem.size = sizeof item->problem;
    TRY(target_make(cells[0] + item->held_out, (int)strtol(cells[1], NULL, 10), cells[2],
                    &item->target));
    TRY(problem_from_key(cells[3], &item->problem));
    if (data->case_count++ == 0) {
        data->architecture = *item->target.architecture;
        data->costs = *data->architecture.costs;
        data->architecture.costs = &data->costs;
    }
    if (strcmp(item->target.architecture->name, data->architecture.name) != 0)
        return failure(CKTUNE_ERROR_ARGUMENT, "the times are of several architectures");
    item->target.architecture = &data->architecture;
    return CKTUNE_OK;
}

/* Passes over an instance that this version cannot run. */
static cktune_status add_point(struct data *data, const char *instance, double time_us)
{
    struct fit_case *item = &data->cases[data->case_count - 1];
    struct point *point = &item->points[item->count];
    if (data->point_count + SHORTLIST > MOST_POINTS)
        return failure(CKTUNE_ERROR_ARGUMENT, "too many times");
    if (item->best_only && item->count == 0) {
        space_walk(&item->problem, &item->target, NULL, 0, shortlist, item);
        data->point_count += SHORTLIST;
    } else if (!item->best_only) {
        if (instance_parse(instance, &point->instance) != CKTUNE_OK ||
            instance_is_vendors(&point->instance) ||
            instance_rejection(&point->instance, &item->problem, &item->target))
            return CKTUNE_OK;
        point->time_us = time_us;
        item->count++;
        data->point_count++;
    }
    item->best_us = fmin(item->best_us, time_us);
    return CKTUNE_OK;
}

static cktune_status read_times(struct data *data)
{
    char line[8192];
    char last[sizeof line] = "";
    while (fgets(line, sizeof line, stdin)) {
        char *cells[6];
        char *rest = line;
        for (size_t i = 0; i < COUNT_OF(cells); i++)
            if (!(cells[i] = strsep(&rest, "\t")))
                return failure(CKTUNE_ERROR_ARGUMENT, "a line has fewer than six cells");
        /* One problem on another card is another case. */
        char name[sizeof line];
        text_add(&(struct text){name, sizeof name}, "%s %s %s %s", cells[0], cells[1], cells[2],
                 cells[3]);
        if (strcmp(name, last) != 0)
            TRY(open_case(data, cells));
        memcpy(last, name, strlen(name) + 1);
        TRY(add_point(data, cells[4], strtod(cells[5], NULL)));
    }
    return data->case_count ? CKTUNE_OK : failure(CKTUNE_ERROR_ARGUMENT, "there are no times");
}

struct judgement {
    double loss;
    double first_choice; /* its speed over the best's */
    double error;        /* of the best estimate, as a share of the best time */
};

/* The loss counts errors among the fast candidates, and the time lost by trusting the model. */
static struct judgement judge(const struct fit_case *item)
{
    double least_us = INFINITY;
    double chosen_us = 0;
    double weights = 0, errors = 0, squares = 0, trust = 0, regret = 0;
    for (size_t i = 0; i < item->count; i++) {
        const struct point *point = &item->points[i];
        double estimate_us = model_time_us(&point->instance, &item->problem, &item->target);
        chosen_us = estimate_us < least_us ? point->time_us : chosen_us;
        least_us = fmin(least_us, estimate_us);
        if (item->best_only)
            continue;
        double error = log(estimate_us / point->time_us);
        double weight =
            pow(item->best_us / fmin(point->time_us, fmax(estimate_us, item->best_us)), 3);
        double belief = pow(item->best_us / estimate_us, 30);
        weights += weight;
        errors += weight * error;
        squares += weight * error * error;
        trust += belief;
        regret += belief * log(point->time_us / item->best_us);
    }
    struct judgement found = {fabs(log(least_us / item->best_us)), item->best_us / chosen_us,
                              fabs(least_us / item->best_us - 1)};
    if (!item->best_only)
        found.loss = sqrt(squares / weights - 0.8 * pow(errors / weights, 2)) + regret / trust;
    return found;
}

/* A slight pull towards the start keeps constants that the times say nothing of in place. */
static double total_loss(struct data *data, struct costs *start)
{
    double sum = 0, count = 0, pull = 0;
    for (size_t i = 0; i < data->case_count; i++)
        if (!data->cases[i].held_out && data->cases[i].count > 0) {
            sum += judge(&data->cases[i]).loss;
            count++;
        }
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        if (*constant(start, i) > 0)
            pull += pow(log(*constant(&data->costs, i) / *constant(start, i)), 2);
    return sum / fmax(count, 1) + 0.001 * pull;
}

/* Moves one constant at a time, by ever smaller factors. */
static void descend(struct data *data)
{
    static const double factors[] = {1.4, 1.2, 1.1, 1.1, 1.05, 1.05, 1.02};
    struct costs start = data->costs;
    double least = total_loss(data, &start);
    for (size_t round = 0; round < COUNT_OF(factors); round++)
        for (size_t i = 0; i < 2 * COUNT_OF(constants); i++)
            for (double *value = constant(&data->costs, i / 2); *value > 0;) {
                double before = *value;
                *value *= i % 2 ? factors[round] : 1 / factors[round];
                double loss = total_loss(data, &start);
                if (loss >= least) {
                    *value = before;
                    break;
                }
                least = loss;
            }
}

int main(int count, char **words)
{
    struct data *data = calloc(1, sizeof *data);
    if (!data || read_times(data) != CKTUNE_OK) {
        (void)fprintf(stderr, "fit: %s\n", data ? cktune_message() : "out of memory");
        free(data);
        return 2;
    }
    if (count < 2 || strcmp(words[1], "judge") != 0)
        descend(data);
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        printf("constant\t%s\t%.3g\n", constants[i].name, *constant(&data->costs, i));
    for (size_t i = 0; i < data->case_count; i++) {
        struct fit_case *item = &data->cases[i];
        char key[1024];
        problem_key(&item->problem, key, sizeof key);
        if (item->count > 0) {
            struct judgement found = judge(item);
            printf("%s\t%s\t%.4f\t%.4f\n", item->held_out ? "judged" : "fitted", key,
                   item->best_only ? NAN : found.first_choice, found.error);
        }
        problem_free(&item->problem);
    }
    free(data);
    return 0;
}
