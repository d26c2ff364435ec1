/* What the times so far, and the prior, promise of each point that is not measured. */
#pragma once

#include "tuner/search/features.h"

struct forecast;

/* Takes a space with a point or more. The features must outlive the forecast. */
cktune_status forecast_open(const struct search_space *space, const struct features *features,
                            struct forecast **out);

/* Takes NULL. */
void forecast_close(struct forecast *forecast);

/* The point will be measured. Until then it counts as having the time that is forecast for it,
 * which makes the points around it promise less. */
void forecast_expect(struct forecast *forecast, size_t point);

/* INFINITY for a failure. Returns how many of the times that it remembers are better. */
size_t forecast_observe(struct forecast *forecast, size_t point, double time);

/* The expected gain over the best so far, were this point measured. */
double forecast_promise(struct forecast *forecast, size_t point);
