/* Reads a file in blocks into one buffer, and hands out the lines in that buffer. Before each new
 * block, the unfinished line moves to the buffer's start, so memory does not depend on the file's
 * size. zlib reads the file, gzipped or not, and UTF-16 and UTF-32 are converted to UTF-8 block by
 * block. */
#include "tuner/lists/lines.h"

#include "src/util/numbers.h"
#include "tuner/lists/lists.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

enum { BLOCK_BYTES = 1 << 16, MOST_SKIPPED_BYTES = 1 << 30 };

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

struct lines {
    gzFile file;
    const char *name;
    bool converts;
    iconv_t converter;
    bool ended;
    bool has_line_feeds; /* then a lone carriage return, as in a progress bar, counts no line */
    int64_t number;      /* of the next line */
    size_t start, end;   /* of the text in the window that is not yet given out */
    size_t raw_count;
    char raw[BLOCK_BYTES]; /* read, and not yet converted */
    char window[LIST_MAX_LINE_BYTES + 2 * BLOCK_BYTES + 2];
};

#define MAGIC(bytes) bytes, sizeof(bytes) - 1
#define COMPRESSED(tool) "compressed; pipe it through " tool ", and give - as the file"

static const struct {
    const char *magic;
    size_t length;
    const char *encoding, *refusal;
} signatures[] = {
    {MAGIC("\xFF\xFE\0\0"), "UTF-32LE"},
    {MAGIC("\0\0\xFE\xFF"), "UTF-32BE"},
    {MAGIC("\xFF\xFE"), "UTF-16LE"},
    {MAGIC("\xFE\xFF"), "UTF-16BE"},
    {MAGIC("PK\3\4"), NULL, "a workbook or a zip archive; save the sheet as CSV"},
    {MAGIC("\xD0\xCF\x11\xE0"), NULL, "a workbook; save the sheet as CSV"},
    {MAGIC("\x1F\x8B"), NULL, COMPRESSED("zcat")}, /* gzipped twice */
    {MAGIC("\x28\xB5\x2F\xFD"), NULL, COMPRESSED("zstdcat")},
    {MAGIC("\3757zXZ\0"), NULL, COMPRESSED("xzcat")},
    {MAGIC("BZh"), NULL, COMPRESSED("bzcat")},
    {MAGIC("\x04\x22\x4D\x18"), NULL, COMPRESSED("lz4cat")},
    {MAGIC("7z\xBC\xAF"), NULL, "a 7-Zip archive; unpack it"},
    {MAGIC("SQLite format 3"), NULL, "a database, not a text file"},
};

static cktune_status convert_from(struct lines *lines, const char *encoding)
{
    lines->converter = iconv_open("UTF-8", encoding);
    lines->converts = (intptr_t)lines->converter != -1;
    if (!lines->converts)
        return failure(CKTUNE_ERROR_SYSTEM, "%s: this system cannot read %s; save it as UTF-8",
                       lines->name, encoding);
    return CKTUNE_OK;
}

static cktune_status recognise_encoding(struct lines *lines)
{
    const char *raw = lines->raw;
    for (size_t i = 0; i < COUNT_OF(signatures); i++) {
        if (lines->raw_count < signatures[i].length ||
            memcmp(raw, signatures[i].magic, signatures[i].length) != 0)
            continue;
        if (signatures[i].refusal)
            return failure(CKTUNE_ERROR_ARGUMENT, "%s is %s", lines->name, signatures[i].refusal);
        return convert_from(lines, signatures[i].encoding);
    }
    if (lines->raw_count >= 4 && !raw[0] == !raw[2] && !raw[1] == !raw[3] && !raw[0] != !raw[1])
        return convert_from(lines, raw[0] ? "UTF-16LE" : "UTF-16BE");
    return CKTUNE_OK;
}

/* The line in which the text that has been read so far ends. */
static int64_t last_line(const struct lines *lines, const char *more, size_t more_bytes)
{
    int64_t number = lines->number;
    for (size_t i = lines->start; i < lines->end; i++)
        number += lines->window[i] == '\n';
    for (size_t i = 0; i < more_bytes; i++)
        number += more[i] == '\n';
    return number;
}

static cktune_status read_block(struct lines *lines, char *bytes, size_t capacity, size_t *count)
{
    int error = Z_OK, got = gzread(lines->file, bytes, (unsigned)capacity);
    const char *cause = gzerror(lines->file, &error);
    if (error == Z_ERRNO)
        return failure(CKTUNE_ERROR_SYSTEM, "cannot read %s: %s", lines->name, strerror(errno));
    if (error != Z_OK)
        return failure(CKTUNE_ERROR_SYSTEM,
                       "%s:%" PRId64 ": the gzipped text is damaged or cut short%s", lines->name,
                       last_line(lines, bytes, got > 0 ? (size_t)got : 0),
                       strrchr(cause, ':') ? strrchr(cause, ':') : "");
    *count += (size_t)got;
    lines->ended = (size_t)got < capacity;
    return CKTUNE_OK;
}

/* Moves the raw bytes to the window, but for a character that the block's end has cut. */
static cktune_status convert_block(struct lines *lines)
{
    char *from = lines->raw, *to = lines->window + lines->end;
    size_t room = 2 * (size_t)BLOCK_BYTES;
    if (iconv(lines->converter, &from, &lines->raw_count, &to, &room) == (size_t)-1 &&
        (errno != EINVAL || lines->ended))
        return failure(
            CKTUNE_ERROR_ARGUMENT,
            "%s:%" PRId64
            ": the text starts as UTF-16 or UTF-32, but is cut short or goes on in another "
            "encoding; save it as UTF-8",
            lines->name,
            last_line(lines, lines->window + lines->end,
                      (size_t)(to - lines->window) - lines->end));
    memmove(lines->raw, from, lines->raw_count);
    lines->end = (size_t)(to - lines->window);
    return CKTUNE_OK;
}

/* Ends the new text with a zero, and replaces the zeros within it. */
static void finish_block(struct lines *lines, size_t first)
{
    char *end = lines->window + lines->end;
    for (char *at = memchr(lines->window + first, 0, lines->end - first); at && at < end; at++)
        *at = (char)(*at + !*at);
    *end = '\0';
    lines->has_line_feeds = lines->has_line_feeds || strchr(lines->window + first, '\n');
}

static cktune_status fill(struct lines *lines)
{
    size_t kept = lines->end - lines->start;
    memmove(lines->window, lines->window + lines->start, kept);
    lines->start = 0;
    lines->end = kept;
    if (lines->converts) {
        TRY(read_block(lines, lines->raw + lines->raw_count, BLOCK_BYTES - lines->raw_count,
                       &lines->raw_count));
        TRY(convert_block(lines));
    } else {
        TRY(read_block(lines, lines->window + kept, BLOCK_BYTES, &lines->end));
    }
    finish_block(lines, kept);
    return CKTUNE_OK;
}

cktune_status lines_open(const char *path, const char *name, struct lines **out)
{
    struct lines *lines = *out = malloc(sizeof *lines);
    if (!lines)
        return out_of_memory();
    memset(lines, 0, offsetof(struct lines, raw));
    lines->name = name;
    lines->number = 1;
    lines->file = strcmp(path, "-") == 0 ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path, "rbe");
    if (!lines->file)
        return failure(CKTUNE_ERROR_SYSTEM, "cannot read %s: %s", name, strerror(errno));
    TRY(read_block(lines, lines->raw, BLOCK_BYTES, &lines->raw_count));
    TRY(recognise_encoding(lines));
    if (lines->converts) {
        TRY(convert_block(lines));
    } else {
        memcpy(lines->window, lines->raw, lines->raw_count);
        lines->end = lines->raw_count;
    }
    finish_block(lines, 0);
    if (strncmp(lines->window, BYTE_ORDER_MARK, 3) == 0)
        lines->start = 3;
    return CKTUNE_OK;
}

const char *lines_head(const struct lines *lines)
{
    const char *text = lines->window + lines->start;
    return text + strspn(text, " \t\r\n");
}

/* Reads on until the window holds the line's end. Of a line that is too long, only that is kept. */
static cktune_status find_end(struct lines *lines, size_t *length, size_t *skipped)
{
    for (;;) {
        *length += strcspn(lines->window + lines->start + *length, "\r\n");
        if (*length > LIST_MAX_LINE_BYTES || *skipped > 0) {
            *skipped += *length;
            lines->start += *length;
            *length = 0;
        }
        if (*skipped > MOST_SKIPPED_BYTES)
            return failure(CKTUNE_ERROR_ARGUMENT,
                           "%s:%" PRId64 ": the line has no end in 1 GB, so this is no list",
                           lines->name, lines->number);
        /* One byte more tells a carriage return from the first half of a pair. */
        if (lines->ended || lines->start + *length + 1 < lines->end)
            return CKTUNE_OK;
        TRY(fill(lines));
    }
}

cktune_status lines_next(struct lines *lines, struct line *line)
{
    size_t length = 0, skipped = 0;
    TRY(find_end(lines, &length, &skipped));
    char *text = lines->window + lines->start, *end = text + length;
    *line =
        (struct line){*text || skipped ? text : NULL, length, lines->number, skipped > 0, !*end};
    bool pair = end[0] == '\r' && end[1] == '\n';
    lines->number += pair || *end == '\n' || !lines->has_line_feeds;
    lines->start += length + (*end != '\0') + pair;
    *end = '\0';

    /* Files that were joined have a byte order mark in the middle too. */
    while (line->length >= 3 && memcmp(line->text, BYTE_ORDER_MARK, 3) == 0) {
        line->text += 3;
        line->length -= 3;
    }
    return CKTUNE_OK;
}

cktune_status lines_next_block(struct lines *lines, int64_t line, const char **text, size_t *length)
{
    lines->number = line;
    while (lines->start == lines->end && !lines->ended)
        TRY(fill(lines));
    *text = lines->window + lines->start;
    *length = lines->end - lines->start;
    lines->start = lines->end;
    return CKTUNE_OK;
}

void lines_close(struct lines *lines)
{
    if (!lines)
        return;
    if (lines->converts)
        iconv_close(lines->converter);
    if (lines->file)
        (void)gzclose(lines->file);
    free(lines);
}
