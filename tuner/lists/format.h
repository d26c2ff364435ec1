/* A format of lists: one file in formats/, and one row in the table of formats.c. Its readers
 * return as reading.h says. */
#pragma once

#include "tuner/lists/sheet.h"

struct list_format {
    /* A format whose lines stand alone, perhaps behind a prefix and among other output, is known by
     * a marker in the line. `read_line` gets the line from there on, and may change it. If that is
     * only a mention of the marker, it adds no problem and succeeds. */
    const char *marker;
    bool starts_line; /* the marker counts only as the line's first word */
    cktune_status (*read_line)(struct reading *reading, char *text);

    /* A table is known by its header. */
    const char *const *own_columns; /* beside a list's usual ones: folded names, ended by NULL */
    bool (*takes_header)(const struct sheet *sheet);
    cktune_status (*read_row)(struct reading *reading, const struct sheet *sheet);
};

/* Ended by NULL. The first that takes a header or a line reads it. */
extern const struct list_format *const list_formats[];
