/* One source's records of one kind of problem, in memory, arranged to find those near a problem. */
#pragma once

#include "src/library/binding.h"
#include "src/library/place.h"

/* A record of a stored kernel. */
struct note {
    struct kernel *kernel;
    uint32_t instance_id;

    /* How much more the model flattered it than its problem's fastest, as a logarithm. */
    float surprise;
};

#define SITE_LEADERS 4

/* The records at one place. The first SITE_LEADERS notes are the fastest. The rest are those that
 * the model likes best, as there a lookup most needs to be told better. */
struct site {
    struct position position;
    uint32_t first_note, note_count;
};

struct survey {
    struct site *sites; /* in order of place */
    struct note *notes;
    struct kernel **tuned,
        **general; /* each kernel once; the tuned by their wins, the most first */
    size_t site_count, note_count, tuned_count, general_count;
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
