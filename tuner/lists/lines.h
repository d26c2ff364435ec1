/* Streams a text file as lines, whatever its line ends, in UTF-8 or UTF-16. */
#pragma once

#include "db/status.h"

#define LINE_TOO_LONG "the line is longer than the limit of 1 MB"

struct lines;

struct line {
    char
        *text; /* without its end; the caller may change it, until the next call. NULL at the end */
    size_t length;
    int64_t number;
};

/* "-" is standard input. Messages call the file `name`, which must outlive the handle. */
cktune_status lines_open(const char *path, const char *name, struct lines **out);

/* Fails on a line longer than LIST_MAX_LINE_BYTES. A zero byte in the file comes as another control
 * character, so that the text is one string. */
cktune_status lines_next(struct lines *lines, struct line *line);

/* Takes NULL. */
void lines_close(struct lines *lines);
