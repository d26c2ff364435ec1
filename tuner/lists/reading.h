/* What a reader hands its problems and its remarks to.
 *
 * A reader's status says what its line was. CKTUNE_ERROR_ARGUMENT is a bad row, and the message is
 * the cause. CKTUNE_ERROR_UNSUPPORTED is an operation that we do not have, and the message is its
 * name. Any other failure ends the reading. */
#pragma once

#include "tuner/lists/tally.h"

#define bad_row(...) failure(CKTUNE_ERROR_ARGUMENT, __VA_ARGS__)
#define other_operation(...) failure(CKTUNE_ERROR_UNSUPPORTED, __VA_ARGS__)

enum {
    MOST_REMARKS = 32,
    REMARK_BYTES = 200,
    MOST_LINE_PROBLEMS = 3,
    MESSAGE_BYTES = 1024,
    MOST_FLAGS = 64, /* of one tool */
    FLAG_HINTS = 2048
};

/* Remarks are kept until the file ends, so that each is printed once, with a count. */
struct remarks {
    size_t count;
    struct remark {
        char text[REMARK_BYTES];
        int64_t first_line, lines;
    } items[MOST_REMARKS];
};

/* All that one good line did, so that a repeat of it need not be read. */
struct effect {
    uint32_t problem_count, problems[MOST_LINE_PROBLEMS]; /* places in the tally */
    uint32_t notes;                                       /* a mask of them */
};

/* The text that last followed a flag: its value, if any, and one more word with its space. */
struct sequel {
    const struct flag *table; /* the flag's; NULL if no text is kept */
    int next;                 /* that word's index in the table, or negative */
    uint8_t length, value_start, value_end, word_start;
    char text[48];
};

struct reading {
    const struct list_options *options;
    FILE *messages;
    struct tally tally;
    int64_t bad_rows;
    char held[MESSAGE_BYTES]; /* the first bad row: if it is the only one, it is the closing line */
    uint32_t used_options;    /* a mask of the fields that an option has filled */

    uint8_t flag_hints[FLAG_HINTS];    /* where in its table a flag was last found, by its hash */
    struct sequel sequels[MOST_FLAGS]; /* by the flag's index */

    /* Of the file in hand. */
    const char *file;
    int64_t line;
    int64_t good_rows;
    struct remarks notes, others;
    struct effect effect; /* of the line in hand */
    bool wants_places;    /* in that effect; without them a problem is added faster */
};

/* Checks the problem and counts it. `name` is printable, or NULL. */
cktune_status reading_add(struct reading *reading, const cktune_problem *problem, const char *name,
                          int64_t calls);

/* Tells the user, once for each file, of something that was assumed or left out. A line that turns
 * out not to be good takes its notes back. */
void reading_note(struct reading *reading, const char *text);

/* Prints a line at once, after the place of the line in hand. */
__attribute__((format(printf, 2, 3))) void reading_say(struct reading *reading, const char *format,
                                                       ...);

/* Forgets what the line in hand has noted, as it is to be read in another way. */
static inline void reading_restart_line(struct reading *reading)
{
    reading->effect = (struct effect){0};
}

/* Ends the line in hand with its reader's status. Fails only if that ends the reading. */
cktune_status reading_end_line(struct reading *reading, cktune_status status);

/* Prints the bad row that is held back, if there is one. */
void reading_release(struct reading *reading);

/* Does again what a good line of this file did, but for ending the line. */
void reading_repeat(struct reading *reading, const struct effect *effect);

/* Prints the file's notes and its count of other operations, unless bad rows will refuse the list.
 * Forgets them either way. */
void reading_end_file(struct reading *reading);
