/* Finds, among all of a survey's kernels, those whose tiles divide a problem well over the chip.
 * Neighbours cannot tell that: a few more rows may add a whole wave of tiles. It is far
 * quicker than the cost model, which then judges the few that it names. */
#pragma once

#include "src/library/survey.h"

#define SHORTLIST 24

struct shortlist {
    struct entrant {
        struct kernel *kernel;
        float cost;        /* equal for kernels with one tile */
    } entrants[SHORTLIST]; /* the least cost first; equal ones in the survey's order */
    size_t count;
};

void screen(const struct survey *survey, struct extent extent, int compute_units,
            struct shortlist *out);
