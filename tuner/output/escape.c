/* Printable text, CSV cells and JSON strings. */
#include "tuner/output/escape.h"

#include <stdint.h>
#include <string.h>

/* The bytes of the well-formed UTF-8 sequence of two or more that starts the text, or 0. */
static size_t decode(const unsigned char *text, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0xC0 || text[0] > 0xF4)
        return 0;
    size_t length = 2 + (text[0] >= 0xE0) + (text[0] >= 0xF0);
    *code = text[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xC0) != 0x80)
            return 0;
        *code = *code << 6 | (text[i] & 0x3FU);
    }
    bool surrogate = *code >= 0xD800 && *code <= 0xDFFF;
    return *code < least[length] || *code > 0x10FFFF || surrogate ? 0 : length;
}

static bool is_control(uint32_t code)
{
    return code < 0xA0 || (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

char *make_printable(char *text)
{
    unsigned char *from = (unsigned char *)text, *to = from;
    while (*from) {
        if (*from >= ' ' && *from <= '~') {
            *to++ = *from++;
            continue;
        }
        uint32_t code = 0;
        size_t length = decode(from, &code);
        if (length > 0 && !is_control(code)) {
            memmove(to, from, length);
            to += length;
        } else {
            *to = *from == '\t' || *from == '\n' || *from == '\r' ? ' ' : '?';
            to++;
        }
        from += length > 0 ? length : 1;
    }
    *to = '\0';
    return text;
}

bool looks_like_formula(const char *text)
{
    while (*text == '\'')
        text++;
    return *text == '=' || *text == '+' || *text == '-' || *text == '@';
}

void write_csv_cell(FILE *file, const char *text)
{
    /* A spreadsheet may cut cells at semicolons too, and a row that starts with # is a comment. */
    bool quoted = *text == '#' || strpbrk(text, ",;\"");
    if (quoted)
        (void)putc_unlocked('"', file);
    if (looks_like_formula(text))
        (void)putc_unlocked('\'', file);
    for (; *text; text++) {
        if (*text == '"')
            (void)putc_unlocked('"', file);
        (void)putc_unlocked(*text, file);
    }
    if (quoted)
        (void)putc_unlocked('"', file);
}

void write_json_string(FILE *file, const char *text)
{
    (void)putc_unlocked('"', file);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            (void)putc_unlocked('\\', file);
        if (*text == '<')
            (void)fputs("\\u003c", file);
        else
            (void)putc_unlocked(*text, file);
    }
    (void)putc_unlocked('"', file);
}
