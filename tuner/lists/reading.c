/* Counts problems, and words all that is said about a list. */
#include "tuner/lists/reading.h"

#include "tuner/output/escape.h"

#include <inttypes.h>
#include <stdarg.h>

cktune_status reading_add(struct reading *reading, const cktune_problem *problem, const char *name,
                          int64_t calls)
{
    struct listed_problem item;
    TRY(problem_normalize(problem, &item.problem));
    item.name = name ? name : "";
    item.calls = calls;
    item.file = reading->file;
    item.line = reading->line;
    TRY(tally_add(&reading->tally, &item));
    struct effect *effect = &reading->effect;
    if (reading->wants_places)
        effect->problems[effect->problem_count] = tally_settle(&reading->tally);
    effect->problem_count++;
    return CKTUNE_OK;
}

/* The last place takes all the remarks that find no other. */
static size_t find_remark(struct remarks *remarks, const char *text, const char *overflow)
{
    for (size_t i = 0; i < remarks->count; i++)
        if (strncmp(remarks->items[i].text, text, REMARK_BYTES - 1) == 0)
            return i;
    if (remarks->count < MOST_REMARKS) {
        struct remark *remark = &remarks->items[remarks->count++];
        (void)snprintf(remark->text, REMARK_BYTES, "%s",
                       remarks->count < MOST_REMARKS ? text : overflow);
        remark->lines = 0;
    }
    return remarks->count - 1;
}

static void count_remark(struct remark *remark, int64_t line)
{
    if (remark->lines++ == 0)
        remark->first_line = line;
}

void reading_note(struct reading *reading, const char *text)
{
    reading->effect.notes |= UINT32_C(1) << find_remark(&reading->notes, text,
                                                        "there are more notices than can be shown");
}

void reading_say(struct reading *reading, const char *format, ...)
{
    char text[FILENAME_MAX + MESSAGE_BYTES];
    int used = snprintf(text, sizeof text, "%.*s:%" PRId64 ": ", FILENAME_MAX, reading->file,
                        reading->line);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text + used, sizeof text - (size_t)used, format, arguments);
    va_end(arguments);
    (void)fprintf(reading->messages, "%s\n", make_printable(text));
}

void reading_release(struct reading *reading)
{
    if (*reading->held)
        (void)fprintf(reading->messages, "%s\n", make_printable(reading->held));
    *reading->held = '\0';
}

static void report_bad_row(struct reading *reading)
{
    reading_release(reading);
    if (reading->bad_rows++ > 0 || reading->options->skip_bad_rows)
        reading_say(reading, "%s", cktune_message());
    else
        (void)snprintf(reading->held, sizeof reading->held, "%.600s:%" PRId64 ": %.300s",
                       reading->file, reading->line, cktune_message());
}

cktune_status reading_end_line(struct reading *reading, cktune_status status)
{
    struct effect effect = reading->effect;
    reading->effect = (struct effect){0};
    if (status == CKTUNE_OK) {
        reading->good_rows += effect.problem_count > 0;
        for (; effect.notes; effect.notes &= effect.notes - 1)
            count_remark(&reading->notes.items[__builtin_ctz(effect.notes)], reading->line);
    } else if (status == CKTUNE_ERROR_ARGUMENT) {
        report_bad_row(reading);
    } else if (status == CKTUNE_ERROR_UNSUPPORTED) {
        size_t index = find_remark(&reading->others, cktune_message(), "others");
        count_remark(&reading->others.items[index], reading->line);
    } else {
        return status;
    }
    return CKTUNE_OK;
}

void reading_repeat(struct reading *reading, const struct effect *effect)
{
    reading->effect = *effect;
    for (uint32_t i = 0; i < effect->problem_count; i++)
        tally_repeat(&reading->tally, effect->problems[i], 1);
}

static void say_others(struct reading *reading)
{
    char kinds[MESSAGE_BYTES] = "";
    int64_t rows = 0;
    for (size_t i = 0; i < reading->others.count; i++) {
        const struct remark *other = &reading->others.items[i];
        size_t used = strlen(kinds);
        (void)snprintf(kinds + used, sizeof kinds - used, "%s%s (%" PRId64 ")", i ? ", " : "",
                       other->text, other->lines);
        rows += other->lines;
    }
    reading->line = reading->others.items[0].first_line;
    reading_say(reading, "note: skipped %" PRId64 " %s that cktune does not have: %s", rows,
                rows == 1 ? "row for an operation" : "rows, from here on, for operations", kinds);
}

void reading_end_file(struct reading *reading)
{
    if (reading->bad_rows > 0 && !reading->options->skip_bad_rows)
        reading->notes.count = reading->others.count = 0;
    for (size_t i = 0; i < reading->notes.count; i++) {
        const struct remark *note = &reading->notes.items[i];
        reading->line = note->first_line;
        if (note->lines == 1)
            reading_say(reading, "note: %s", note->text);
        else if (note->lines > 1)
            reading_say(reading, "note: %s (%" PRId64 " lines)", note->text, note->lines);
    }
    if (reading->others.count > 0)
        say_others(reading);
    reading->notes.count = reading->others.count = 0;
}
