/* Tests an instance for each thing that a lookup may ask of it. */
#include "tuner/maintenance/qualities.h"

#include "src/instance/family.h"
#include "src/instance/launch.h"
#include "tuner/checkers/checker.h"

static bool takes_odd_sizes(const struct instance *instance, cktune_problem problem,
                            const struct target *target)
{
    const struct checker *checker = checker_of(&problem);
    return checker->make_odd && checker->make_odd(&problem) &&
           !instance_rejection(instance, &problem, target);
}

bool instance_has_quality(const struct instance *instance, const cktune_problem *problem,
                          const struct target *target, enum quality quality)
{
    switch (quality) {
    case QUALITY_DETERMINISTIC:
        return instance_traits(instance, target->architecture).determinism != CKTUNE_ANY_ORDER;
    case QUALITY_BATCH_INVARIANT:
        return instance_is_batch_invariant(instance, target->architecture);
    case QUALITY_NO_WORKSPACE:
        return launch_needs(instance, problem, target).workspace_bytes == 0;
    case QUALITY_EXACT_NON_FINITE:
        return !instance_spreads_non_finite(instance, problem);
    case QUALITY_OUR_OWN:
        return !instance_is_vendors(instance);
    default:
        return takes_odd_sizes(instance, *problem, target);
    }
}

unsigned qualities_of(const char *text, const cktune_problem *problem, const struct target *target)
{
    struct instance instance;
    if (instance_parse(text, &instance) != CKTUNE_OK ||
        instance_rejection(&instance, problem, target))
        return 0;
    unsigned qualities = 0;
    for (enum quality quality = 0; quality < QUALITY_COUNT; quality++)
        qualities |= (unsigned)instance_has_quality(&instance, problem, target, quality) << quality;
    return qualities;
}
