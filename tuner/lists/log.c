/* A library logs a line for each call, so nearly every line is a repeat but for its prefix. What a
 * line did is remembered by a 128-bit hash of the rest, and a repeat costs only that hash.
 * A line is remembered only when it comes again, so distinct lines touch just the tags. */
#include "tuner/lists/log.h"

#include <xxhash.h>

enum { MEMORY_COUNT = 1 << 14 };

struct memories {
    uint8_t tags[MEMORY_COUNT]; /* a byte of the hash that last came to each place */
    struct memory {
        XXH128_hash_t hash;
        struct effect effect; /* with no problem where the place is free */
    } places[MEMORY_COUNT];
};

static void remove_colours(struct line *line)
{
    char *to = memchr(line->text, '\033', line->length);
    if (!to)
        return;
    for (const char *from = to; *from;) {
        size_t length =
            from[0] == '\033' && from[1] == '[' ? 2 + strspn(from + 2, "0123456789;") : 0;
        if (length > 0 && (from[length] == 'm' || from[length] == 'K'))
            from += length + 1;
        else
            *to++ = *from++;
    }
    *to = '\0';
    line->length = (size_t)(to - line->text);
}

/* A command that was copied from a web page may have no-break spaces. */
static void blank_spaces(struct line *line)
{
    for (char *at = line->text; (at = strchr(at, '\xc2')); at++)
        if (at[1] == '\xa0')
            at[0] = at[1] = ' ';
}

const struct list_format *log_find(struct log *log, struct line *line, const char **part)
{
    remove_colours(line);
    blank_spaces(line);
    if (log->latest && (*part = log->latest->find(line->text)))
        return log->latest;
    for (const struct list_format *const *format = list_formats; *format; format++)
        if ((*format)->find && *format != log->latest && (*part = (*format)->find(line->text)))
            return log->latest = *format;
    return NULL;
}

cktune_status log_read(struct log *log, struct reading *reading, const struct list_format *format,
                       char *part, size_t length)
{
    if (!log->memories && !(log->memories = calloc(1, sizeof *log->memories)))
        return out_of_memory();
    XXH128_hash_t hash = XXH3_128bits(part, length);
    struct memory *memory = &log->memories->places[hash.low64 % MEMORY_COUNT];
    uint8_t *tag = &log->memories->tags[hash.low64 % MEMORY_COUNT];
    bool seen = *tag == (uint8_t)hash.high64;
    *tag = (uint8_t)hash.high64;
    if (seen && memory->effect.problem_count > 0 && XXH128_isEqual(hash, memory->hash)) {
        reading_repeat(reading, &memory->effect);
        return reading_end_line(reading, CKTUNE_OK);
    }
    reading->wants_places = seen;
    cktune_status status = format->read_line(reading, part);
    reading->wants_places = false;
    if (seen && status == CKTUNE_OK)
        *memory = (struct memory){hash, reading->effect};
    return reading_end_line(reading, status);
}

void log_free(struct log *log)
{
    free(log->memories);
}
