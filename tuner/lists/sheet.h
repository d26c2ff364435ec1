/* A table of CSV: which columns its header has, and the cells of the row in hand. */
#pragma once

#include "tuner/lists/cells.h"
#include "tuner/lists/lines.h"
#include "tuner/lists/row.h"

enum { MOST_OWN_COLUMNS = 8, NO_COLUMN = -1, NAME_HASHES = 4096 };

/* What a header says. */
struct header {
    const struct list_format *format; /* NULL for a line that is no header */
    char separator;
    size_t width;                                /* its count of cells */
    int places[COLUMN_COUNT + MOST_OWN_COLUMNS]; /* of a list's columns, then the format's own */
};

/* All zero is a valid start. */
struct sheet {
    struct header header;
    struct cells cells;
    char near_miss[256]; /* why the first line that was nearly a header was none */
    int64_t near_miss_line;
    bool knows_names, is_name[NAME_HASHES];
};

/* If the line is a header, it takes the place of the sheet's, and `found` is set. Fails on one that
 * is ambiguous. */
cktune_status sheet_try_header(struct sheet *sheet, struct reading *reading,
                               const struct line *line, bool *found);

static inline bool sheet_has(const struct sheet *sheet, int column)
{
    return sheet->header.places[column] != NO_COLUMN;
}

bool sheet_has_all(const struct sheet *sheet, int first, int last);

/* NULL if the header lacks the column. A format's own are numbered from COLUMN_COUNT. */
char *sheet_cell(const struct sheet *sheet, int column);

/* The row in hand, once it is seen to fit the header. */
cktune_status sheet_row(const struct sheet *sheet, struct reading *reading, struct row *row);
