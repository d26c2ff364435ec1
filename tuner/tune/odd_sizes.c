/* Finds, verifies and keeps the kernel for odd sizes. */
#include "tuner/tune/odd_sizes.h"

#include "tuner/checkers/checker.h"

#include <math.h>

enum { MOST_TRIES = 3 };

/* False if the problem has no odd form, or the user has narrowed the space, or tunes it again. */
static bool make_odd(const struct attempt *attempt, cktune_problem *odd)
{
    const struct options *options = attempt->tuning->options;
    *odd = *attempt->problem;
    const struct checker *checker = checker_of(odd);
    bool any_epilogue = settings_find_epilogue(options->settings, options->setting_count);
    if (!checker->make_odd || options->setting_count > any_epilogue ||
        (options->retune && attempt->incumbent.present))
        return false;
    return checker->make_odd(odd);
}

/* Lists the odd problem's best candidates, one for each tile. Each must solve the tuned problem
 * too, because that is where it is verified. */
static cktune_status list_instances(const struct attempt *attempt, struct instance *out,
                                    size_t *count)
{
    const struct target *target = attempt->tuning->target;
    const struct options *options = attempt->tuning->options;
    cktune_problem odd;
    struct candidates all = {0};
    *count = 0;
    cktune_status status =
        make_odd(attempt, &odd)
            ? candidates_list(&odd, target, options->settings, options->setting_count, &all)
            : CKTUNE_OK;
    for (size_t i = 0; status == CKTUNE_OK && i < all.count && *count < MOST_TRIES; i++) {
        const struct instance *instance = &all.items[i].instance;
        bool wanted = !instance_rejection(instance, attempt->problem, target);
        for (size_t j = 0; j < *count; j++)
            wanted &= instance_get(&out[j], ROLE_TILE) != instance_get(instance, ROLE_TILE);
        if (wanted)
            out[(*count)++] = *instance;
    }
    candidates_free(&all);
    return status == CKTUNE_ERROR_UNSUPPORTED ? CKTUNE_OK : status;
}

cktune_status odd_sizes_first(const struct attempt *attempt, struct instance *out, bool *found)
{
    struct instance instances[MOST_TRIES];
    size_t count;
    TRY(list_instances(attempt, instances, &count));
    *found = count > 0;
    if (*found)
        *out = instances[0];
    return CKTUNE_OK;
}

cktune_status odd_sizes_submit(const struct attempt *attempt)
{
    struct instance instance;
    bool found;
    TRY(odd_sizes_first(attempt, &instance, &found));
    return found ? attempt_submit(attempt, &instance) : CKTUNE_OK;
}

cktune_status odd_sizes_add(struct attempt *attempt, double winner_us, kernel_trial *trial,
                            void *context)
{
    struct instance instances[MOST_TRIES];
    size_t count;
    TRY(list_instances(attempt, instances, &count));
    for (size_t i = 0; i < count; i++) {
        size_t known = candidates_find(&attempt->candidates, &instances[i]);
        if (attempt_find_kept(attempt, &instances[i]) < attempt->kept_count)
            break;
        if (known < attempt->candidates.count && attempt->results[known].state >= FAILED)
            continue;
        struct kept_kernel kept = {instances[i]};
        struct verdict verdict;
        cktune_status status = attempt_compile(attempt, &kept.instance, &kept.compiled);
        if (status == CKTUNE_OK)
            status = trial(context, attempt, &kept, &verdict);
        if (status == CKTUNE_OK && verdict.kind == OUTCOME_VERIFIED) {
            kept.time_us = fmax(kept.time_us, winner_us);
            attempt->kept_kernels[attempt->kept_count++] = kept;
            break;
        }
        compiled_free(&kept.compiled);
        if (status == CKTUNE_OK && verdict.kind != OUTCOME_NO_MEMORY) {
            attempt->failed_odd_sizes = kept.instance;
            verdict_cause(&verdict, attempt->odd_sizes_failure);
        }
        if (status != CKTUNE_ERROR_UNSUPPORTED)
            return status;
    }
    return CKTUNE_OK;
}
