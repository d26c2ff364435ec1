/* Our own CSV. */
#include "tuner/lists/format.h"

static bool takes_header(const struct sheet *sheet)
{
    return sheet_has_all(sheet, FIELD_M, FIELD_K) ||
           sheet_has_all(sheet, FIELD_IN_CHANNELS, FIELD_FILTER);
}

static cktune_status read_row(struct reading *reading, const struct sheet *sheet)
{
    struct row row;
    TRY(sheet_row(sheet, reading, &row));
    return row_add(reading, &row);
}

const struct list_format cktune_format = {.takes_header = takes_header, .read_row = read_row};
