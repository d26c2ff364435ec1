/* A greedy choice with swaps: the usual answer to the k-median problem. */
#include "tuner/upkeep/selection.h"

#include <math.h>

/* A swap must gain this much, so that swapping ends. */
#define LEAST_GAIN 1e-4

static void serve(const struct nominee *nominee, float *losses)
{
    for (size_t i = 0; i < nominee->service_count; i++) {
        const struct service *service = &nominee->services[i];
        losses[service->problem] = fminf(losses[service->problem], service->loss);
    }
}

static void tally(const struct nominee *nominees, size_t count, float *losses, size_t problem_count)
{
    for (size_t i = 0; i < problem_count; i++)
        losses[i] = UNSERVED_LOSS;
    for (size_t i = 0; i < count; i++)
        if (nominees[i].kept)
            serve(&nominees[i], losses);
}

static double gain(const struct nominee *nominee, const float *losses)
{
    double sum = 0;
    for (size_t i = 0; i < nominee->service_count; i++)
        sum += fmaxf(losses[nominee->services[i].problem] - nominee->services[i].loss, 0);
    return sum;
}

/* Keeps the most useful of those left out, if there is one. `favourite` (may be NULL) wins ties. */
static struct nominee *keep_best(struct nominee *nominees, size_t count, float *losses,
                                 struct nominee *favourite)
{
    struct nominee *best = favourite;
    double best_gain = favourite ? gain(favourite, losses) + LEAST_GAIN : -1;
    for (struct nominee *nominee = nominees; nominee < nominees + count; nominee++) {
        double own = nominee->kept ? -1 : gain(nominee, losses);
        if (own > best_gain) {
            best = nominee;
            best_gain = own;
        }
    }
    if (best) {
        best->kept = true;
        serve(best, losses);
    }
    return best;
}

void select_nominees(struct nominee *nominees, size_t count, size_t most, float *losses,
                     size_t problem_count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        nominees[i].kept = nominees[i].required;
        kept += nominees[i].kept;
    }
    tally(nominees, count, losses, problem_count);
    while (kept < most && keep_best(nominees, count, losses, NULL))
        kept++;

    for (bool swapped = kept < count; swapped;) {
        swapped = false;
        for (struct nominee *nominee = nominees; nominee < nominees + count; nominee++) {
            if (!nominee->kept || nominee->required)
                continue;
            nominee->kept = false;
            tally(nominees, count, losses, problem_count);
            swapped |= keep_best(nominees, count, losses, nominee) != nominee;
        }
    }
}
