/* One source's records of one kind of problem, in memory, arranged to find those near a problem. */
#pragma once

#include "src/library/binding.h"
#include "src/library/place.h"
#include "src/library/screen.h"

/* A record of a stored kernel. */
struct note {
    struct kernel *kernel;
    uint32_t instance_id;

    /* How much more the model flattered it than its problem's fastest, as a logarithm. */
    float surprise;
};

/* The fastest records at one place, in order: one of each kernel. */
struct site {
    struct position position;
    uint32_t first_note, note_count;
};

struct survey {
    struct site *sites; /* in order of place */
    struct note *notes;
    struct kernel **tuned, **general; /* each kernel once */
    size_t site_count, note_count, tuned_count, general_count;
    struct screen screen; /* of the tuned kernels */
};

/* Reads it when it is first asked for. The source owns it. */
cktune_status survey_of(struct source *source, int64_t kind, const struct survey **out);

void survey_free(void *survey);

#define NEIGHBOURS 8

struct neighbourhood {
    struct neighbour {
        const struct site *site;
        float distance;    /* squared, in octaves */
    } nearest[NEIGHBOURS]; /* the nearest first */
    size_t count;
};

void survey_neighbours(const struct survey *survey, struct position position,
                       struct neighbourhood *out);

bool survey_has_site(const struct survey *survey, int64_t place);
