/* Picks the kernels to keep, as a k-median problem: greedy choice, then local search.
 *
 * It starts from the required kernels, and adds the kernel that lowers the sum of the losses most
 * until the limit is reached. Then it takes each kept kernel out in turn and puts the best one in
 * its place, until a whole round changes nothing. The result is a local optimum.
 *
 * A kind with no fast kernel loses more than all problems together can. So every kind gets its
 * first kernel before any gets a second. */
#include "tuner/maintenance/selection.h"

#include <math.h>

/* A swap must gain this much, so that swapping ends. */
#define LEAST_GAIN 1e-4

#define UNSERVED_KIND_LOSS 1e8f

static void serve(const struct kernel_choice *choice, float *losses)
{
    for (size_t i = 0; i < choice->served_count; i++) {
        const struct problem_loss *served = &choice->served[i];
        losses[served->problem] = fminf(losses[served->problem], served->loss);
    }
}

static void compute_losses(const struct kernel_choice *choices, size_t count,
                           struct selection_losses losses)
{
    size_t first_variant = losses.problem_count + losses.kind_count;
    for (size_t i = 0; i < first_variant; i++)
        losses.of[i] = i < losses.problem_count ? UNSERVED_LOSS : UNSERVED_KIND_LOSS;
    for (size_t i = 0; i < losses.variant_count; i++)
        losses.of[first_variant + i] = UNSERVED_VARIANT_LOSS;
    for (size_t i = 0; i < count; i++)
        if (choices[i].kept)
            serve(&choices[i], losses.of);
}

static double gain(const struct kernel_choice *choice, const float *losses)
{
    double sum = 0;
    for (size_t i = 0; i < choice->served_count; i++)
        sum += fmaxf(losses[choice->served[i].problem] - choice->served[i].loss, 0);
    return sum;
}

/* Keeps the best of the kernels that are not kept, if any. `preferred` (may be NULL) wins ties. */
static struct kernel_choice *keep_best(struct kernel_choice *choices, size_t count, float *losses,
                                       struct kernel_choice *preferred)
{
    struct kernel_choice *best = preferred;
    double best_gain = preferred ? gain(preferred, losses) + LEAST_GAIN : -1;
    for (struct kernel_choice *choice = choices; choice < choices + count; choice++) {
        double own = choice->kept ? -1 : gain(choice, losses);
        if (own > best_gain) {
            best = choice;
            best_gain = own;
        }
    }
    if (best) {
        best->kept = true;
        serve(best, losses);
    }
    return best;
}

void select_kernels(struct kernel_choice *choices, size_t count, size_t most,
                    struct selection_losses losses)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        choices[i].kept = choices[i].required;
        kept += choices[i].kept;
    }
    compute_losses(choices, count, losses);
    while (kept < most && keep_best(choices, count, losses.of, NULL))
        kept++;

    for (bool swapped = kept < count; swapped;) {
        swapped = false;
        for (struct kernel_choice *choice = choices; choice < choices + count; choice++) {
            if (!choice->kept || choice->required)
                continue;
            choice->kept = false;
            compute_losses(choices, count, losses);
            swapped |= keep_best(choices, count, losses.of, choice) != choice;
        }
    }
}
