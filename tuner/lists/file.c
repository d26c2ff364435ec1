/* Decides what each line is: a comment, a header, a row under one, a tool's line, or other text.
 * Other text is normal in a log and above a header. Under a header it is a bad row. */
#include "tuner/lists/file.h"

#include "tuner/lists/format.h"

#include <inttypes.h>

struct file {
    struct reading *reading;
    struct lines *lines;
    struct sheet sheet;
    struct buffer record; /* one that takes several lines */
    bool has_header;      /* other than in a comment */
    bool has_text;
};

/* Adds lines to a record until its quotes close. */
static cktune_status finish_record(struct file *file, struct line *line)
{
    struct buffer *record = &file->record;
    struct cells *cells = &file->sheet.cells;
    record->length = 0;
    TRY(buffer_append(record, line->text, line->length));
    for (int joined = 0; cells->open_quote; joined++) {
        struct line next;
        if (lines_next(file->lines, &next) != CKTUNE_OK)
            return CKTUNE_ERROR_SYSTEM;
        if (!next.text || joined == 100 || record->length > LIST_MAX_LINE_BYTES)
            return failure(CKTUNE_ERROR_SYSTEM, "%s:%" PRId64 ": a quote opens and is never closed",
                           file->reading->file, line->number);
        TRY(buffer_append(record, "\n", 1));
        TRY(buffer_append(record, next.text, next.length + 1));
        record->length--;
        TRY(cells_split(cells, record->bytes, record->length, file->sheet.header.separator));
    }
    *line = (struct line){record->bytes, record->length, line->number};
    return CKTUNE_OK;
}

static cktune_status read_row(struct file *file, struct line *line)
{
    struct sheet *sheet = &file->sheet;
    TRY(cells_split(&sheet->cells, line->text, line->length, sheet->header.separator));
    if (sheet->cells.open_quote)
        TRY(finish_record(file, line));
    size_t filled = cells_filled(&sheet->cells);
    if (filled == 0 || (filled == 1 && *sheet->cells.items[0] == '#'))
        return CKTUNE_OK;
    return sheet->header.format->read_row(file->reading, sheet);
}

static cktune_status read_line(struct file *file, struct line *line)
{
    struct reading *reading = file->reading;
    const char *start = line->text + strspn(line->text, " \t");
    if (!*start)
        return CKTUNE_OK;
    file->has_text = true;
    cktune_status status = CKTUNE_OK;
    if (*start != '#' && file->sheet.header.format) {
        status = read_row(file, line);
        if (status != CKTUNE_ERROR_ARGUMENT)
            return reading_end_line(reading, status);
    }
    bool found = false;
    if (*start != '#' || !file->has_header)
        TRY(sheet_try_header(&file->sheet, reading, line, &found));
    file->has_header |= found && *start != '#';
    if (found)
        reading->effect = (struct effect){0};
    return found ? CKTUNE_OK : reading_end_line(reading, status);
}

static cktune_status read_lines(struct file *file)
{
    for (;;) {
        struct line line;
        TRY(lines_next(file->lines, &line));
        if (!line.text)
            return CKTUNE_OK;
        file->reading->line = line.number;
        TRY(read_line(file, &line));
    }
}

static cktune_status explain_emptiness(const struct file *file, bool has_others)
{
    const char *name = file->reading->file;
    if (has_others)
        return bad_row("%s has no problem of a kind that cktune tunes", name);
    if (file->sheet.header.format)
        return bad_row("%s has a header, and no problem under it", name);
    if (file->sheet.near_miss_line)
        return bad_row("%s:%" PRId64 ": %s", name, file->sheet.near_miss_line,
                       file->sheet.near_miss);
    if (!file->has_text)
        return bad_row("%s is empty", name);
    return bad_row(
        "%s has no problem: no header such as m,n,k, and no line of aiter, MIOpenDriver, "
        "hipblaslt-bench, rocblas-bench, TunableOp or ckProfiler",
        name);
}

cktune_status read_file(struct reading *reading, const char *path)
{
    struct file file = {reading};
    int64_t bad_rows = reading->bad_rows;
    reading->file = strcmp(path, "-") == 0 ? "<stdin>" : path;
    reading->good_rows = 0;
    cktune_status status = lines_open(path, reading->file, &file.lines);
    if (status == CKTUNE_OK)
        status = read_lines(&file);
    if (status == CKTUNE_OK && reading->good_rows == 0 && reading->bad_rows == bad_rows)
        status = explain_emptiness(&file, reading->others.count > 0);
    reading_end_file(reading);
    lines_close(file.lines);
    cells_free(&file.sheet.cells);
    free(file.record.bytes);
    return status;
}
