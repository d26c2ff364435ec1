/* A log may have millions of these lines, and each differs from the one before in a few values. So
 * the text that followed each flag is kept, and where it follows again it is not read again. */
#include "tuner/lists/command_line.h"

const char *find_command(const char *line, const char *tool)
{
    for (const char *at = line; (at = strstr(at, tool)); at++) {
        const char *end = at + strlen(tool);
        end += strncmp(end, ".exe", 4) == 0 ? 4 : 0;
        end += *end == '"' || *end == '\'';
        size_t blanks = strspn(end, " \t");
        if (blanks > 0 && end[blanks] && !strchr(":(", end[blanks]))
            return at;
    }
    return NULL;
}

enum { IN_WORD, BLANK, QUOTE, ENDS_COMMAND };

/* A backslash ends it for the sake of logs in JSON, where a line ends in the two characters \n. */
static const unsigned char kinds[256] = {
    [' '] = BLANK,        ['\t'] = BLANK,       ['"'] = QUOTE,        ['\''] = QUOTE,
    [0] = ENDS_COMMAND,   [';'] = ENDS_COMMAND, ['|'] = ENDS_COMMAND, ['&'] = ENDS_COMMAND,
    ['>'] = ENDS_COMMAND, ['<'] = ENDS_COMMAND, ['\\'] = ENDS_COMMAND};

static int kind_of(char character)
{
    return kinds[(unsigned char)character];
}

static void take_last_or_quoted(struct words *words, char *start, char *end, bool quoted)
{
    bool closed = kind_of(*end) == QUOTE && kind_of(end[1]) == BLANK;
    bool redirection = *end == '>' && end == start + 1; /* as in 2>&1 */
    bool comment = start[0] == '#' || (start[0] == '-' && end == start + 1);
    if (end > start && !redirection && !comment && (!quoted || kind_of(*end) == QUOTE))
        words->word = start;
    words->rest = words->word && (kind_of(*end) == BLANK || closed) ? end + 1 : NULL;
    if (!words->rest && !comment)
        words->tail = *end ? end + 1 : "";
    *end = '\0';
}

static inline void advance(struct words *words)
{
    char *start = words->rest;
    words->word = NULL;
    if (!start)
        return;
    while (kind_of(*start) == BLANK)
        start++;
    bool quoted = kind_of(*start) == QUOTE;
    char *end = start += quoted;
    while (kind_of(*end) == IN_WORD)
        end++;
    words->length = (size_t)(end - start);
    if (*end == ' ' && !quoted && *start != '#' && (*start != '-' || words->length > 1)) {
        *end = '\0';
        words->word = start;
        words->rest = end + 1;
    } else {
        take_last_or_quoted(words, start, end, quoted);
    }
}

struct words words_of(char *text)
{
    struct words words = {.tail = ""};
    words.rest = text;
    advance(&words);
    return words;
}

char *words_take(struct words *words)
{
    char *word = words->word;
    advance(words);
    return word;
}

cktune_status words_finish(struct words *words, const char *tool)
{
    bool again = false;
    while (words->word)
        again |= strstr(words_take(words), tool) != NULL;
    if (again || find_command(words->tail, tool))
        return bad_row("the line has two commands of %s; give each a line of its own", tool);
    return CKTUNE_OK;
}

static bool is_flag(const char *word)
{
    return word[0] == '-' && !is_digit(word[1]) && word[1] != '.';
}

static bool is_named(const struct flag *flag, const char *word, size_t length)
{
    if (length == 2)
        return flag->letter[1] == word[1];
    if (flag->name[length] || length < 4)
        return false;
    /* In pieces of a fixed size, which need no call. */
    for (size_t at = 0; at + 4 < length; at += 4)
        if (memcmp(flag->name + at, word + at, 4) != 0)
            return false;
    return memcmp(flag->name + length - 4, word + length - 4, 4) == 0;
}

enum { UNLISTED = -1, NO_FLAG = -2 };

/* The search starts where a flag with the same hash was last found, and so mostly ends there. */
static int find_flag(struct reading *reading, const struct flags *flags, const char *word,
                     size_t length)
{
    const struct flag *table = flags->table;
    size_t count = flags->table_count;
    if (length < 2 || length >= sizeof table->name)
        return UNLISTED;
    uint32_t sample = (uint32_t)length << 24 | (uint8_t)word[length - 1] << 16 |
                      (uint8_t)word[length / 2] << 8 | (uint8_t)word[length > 2 ? 2 : 0];
    uint8_t *hint =
        &reading->flag_hints[sample * UINT32_C(0x9E3779B1) / (UINT32_MAX / FLAG_HINTS + 1)];
    for (size_t tried = 0, i = *hint; tried < count; tried++, i++) {
        i = i < count ? i : 0;
        if (is_named(&table[i], word, length))
            return *hint = (uint8_t)i;
    }
    return UNLISTED;
}

static void note_flag(struct reading *reading, const char *flag, const char *remark)
{
    char text[REMARK_BYTES];
    (void)snprintf(text, sizeof text, "%.40s %s", flag, remark);
    reading_note(reading, text);
}

static inline cktune_status keep_flag(struct reading *reading, struct flags *flags, int index,
                                      const char *value)
{
    const struct flag *flag = &flags->table[index];
    if (flag->kind == FLAG_NO_COLUMN && !is_among(value, "0 -1 false none"))
        note_flag(reading, flag->name, "is left out of the problem: cktune has no column for it");
    if (flag->kind != FLAG_READ)
        return CKTUNE_OK;
    if (flags->count == MOST_REPEATS)
        return bad_row("the line is past the limit of %d flags", MOST_REPEATS);
    flags->given[flags->count++] = (struct given_flag){index, value};
    flags->last[index] = value;
    if (!flags->first[index])
        flags->first[index] = value;
    return CKTUNE_OK;
}

/* Other text may follow a command, as a log's suffix does, but no more flags may follow that. */
static cktune_status check_suffix(struct words *words, const char *tool)
{
    const char *stray = words->word;
    if (stray && *stray == '$')
        return bad_row("%.40s is a shell variable; give the lines that the script runs", stray);
    for (; words->word && !strstr(words->word, tool); words_take(words))
        if (is_flag(words->word))
            return bad_row("\"%.40s\" stands among the flags; have two lines run together?", stray);
    return words_finish(words, tool);
}

/* Goes past the flag in hand and its value. */
static const char *take_value(struct words *words)
{
    advance(words);
    return words->word && !is_flag(words->word) && *words->word != '[' ? words_take(words) : "";
}

/* For a flag in hand that is not in the table as it stands: it has "=", or is unknown. */
static cktune_status read_unlisted(struct reading *reading, struct words *words,
                                   struct flags *flags)
{
    char *word = words->word, *equals = strchr(word, '=');
    if (equals) {
        *equals = '\0';
        advance(words);
        int index = find_flag(reading, flags, word, (size_t)(equals - word));
        if (index != UNLISTED)
            return keep_flag(reading, flags, index, equals + 1);
    } else {
        take_value(words);
    }
    note_flag(reading, word, "is not a flag that cktune knows, and is ignored");
    return CKTUNE_OK;
}

/* Its index in the table, UNLISTED, or NO_FLAG if the flags have ended. */
static int find_in_hand(struct reading *reading, const struct flags *flags,
                        const struct words *words)
{
    if (!words->word || !is_flag(words->word))
        return NO_FLAG;
    return find_flag(reading, flags, words->word, words->length);
}

/* As take_value(), and sets the sequel's `next`. Only text that ends in a space is kept, as nothing
 * behind a space bears on the words before it. */
static const char *learn_sequel(struct reading *reading, const struct flags *flags,
                                struct words *words, struct sequel *sequel)
{
    const char *start = words->rest;
    size_t copied = start ? strnlen(start, sizeof sequel->text) : 0;
    memcpy(sequel->text, start ? start : "", copied);
    const char *value = take_value(words);
    sequel->next = find_in_hand(reading, flags, words);
    sequel->table = NULL;
    size_t length = words->rest ? (size_t)(words->rest - start) : SIZE_MAX;
    if (length > copied || sequel->text[length - 1] != ' ')
        return value;
    sequel->table = flags->table;
    sequel->length = (uint8_t)length;
    sequel->word_start = (uint8_t)(words->word - start);
    sequel->value_start = (uint8_t)(*value ? (size_t)(value - start) : length - 1);
    sequel->value_end = (uint8_t)(sequel->value_start + strlen(value));
    return value;
}

/* Cuts the words as learn_sequel() did. */
static const char *repeat_sequel(struct words *words, const struct sequel *sequel)
{
    char *start = words->rest;
    words->word = start + sequel->word_start;
    words->length = (size_t)(sequel->length - 1 - sequel->word_start);
    words->rest = start + sequel->length;
    start[sequel->value_end] = start[sequel->length - 1] = '\0';
    return start + sequel->value_start;
}

cktune_status flags_read(struct reading *reading, struct words *words, const char *tool,
                         const struct flag *table, size_t table_count, struct flags *flags)
{
    memset(flags, 0, offsetof(struct flags, given));
    flags->table = table;
    flags->table_count = table_count;
    for (int index = find_in_hand(reading, flags, words); index != NO_FLAG;) {
        if (index == UNLISTED) {
            TRY(read_unlisted(reading, words, flags));
            index = find_in_hand(reading, flags, words);
            continue;
        }
        struct sequel *sequel = &reading->sequels[index];
        bool same = sequel->table == table && words->rest &&
                    strncmp(words->rest, sequel->text, sequel->length) == 0;
        const char *value =
            same ? repeat_sequel(words, sequel) : learn_sequel(reading, flags, words, sequel);
        TRY(keep_flag(reading, flags, index, value));
        index = sequel->next;
    }
    return check_suffix(words, tool);
}

const char *flag_name(const struct flags *flags, int index)
{
    const struct flag *flag = &flags->table[index];
    return *flag->letter ? flag->letter : flag->name;
}

cktune_status flag_size(const struct flags *flags, int index, int64_t *out)
{
    return flags->last[index] ? read_size(flag_name(flags, index), flags->last[index], out)
                              : CKTUNE_OK;
}

cktune_status flag_type(const struct flags *flags, int index, cktune_type *out)
{
    return flags->last[index] ? read_type(flag_name(flags, index), flags->last[index], out)
                              : CKTUNE_OK;
}
