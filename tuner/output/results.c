/* The columns of a list, and of a result. */
#include "tuner/output/results.h"

#include "src/problem/operation.h"
#include "src/util/numbers.h"
#include "tuner/output/escape.h"
#include "tuner/output/short_table.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

static const struct column result_columns[] = {{"model"}, {"instance"}, {"time_us", true},
                                               {"basis"}, {"verified"}, {"n_splits", true}};

static const struct column short_columns[] = {
    {"time_us", true}, {"tflops", true}, {"kernel"}, {"basis"}};

enum {
    PROBLEM_COLUMNS = 1 + LIST_FIELD_COUNT + 1, /* with name and calls */
    RESULT_COLUMNS = COUNT_OF(result_columns),
    SHORT_COLUMNS = COUNT_OF(short_columns),
    MOST_COLUMNS = 2 + FIELD_COUNT + RESULT_COLUMNS + MAX_EXTRA_COLUMNS,
    CELL_BYTES = 64 /* holds any cell but a long list of groups */
};

static struct column column_of(enum problem_field number)
{
    return (struct column){field_name(number), number != FIELD_OP && !any_field(number)->words};
}

static cktune_status open_columns(FILE *file, enum table_format format, size_t result_count,
                                  const struct column *extra, size_t extra_count,
                                  struct table **out)
{
    if (extra_count > MAX_EXTRA_COLUMNS)
        return bad_argument("a table of problems has too many columns");
    struct column columns[MOST_COLUMNS] = {{"name"}};
    size_t count = 1;
    for (enum problem_field field = 0; field < LIST_FIELD_COUNT; field++)
        columns[count++] = column_of(field);
    columns[count++] = (struct column){"calls", true};
    for (size_t i = 0; i < result_count; i++)
        columns[count++] = result_columns[i];
    for (size_t i = 0; i < extra_count; i++)
        columns[count++] = extra[i];
    for (enum problem_field field = LIST_FIELD_COUNT; field < FIELD_COUNT; field++)
        if (field_is_column(field))
            columns[count++] = column_of(field);
    return table_open(file, format, columns, count, out);
}

static cktune_status open_short(FILE *file, const struct column *first, size_t first_count,
                                const struct column *extra, size_t extra_count, struct table **out)
{
    struct column columns[MAX_EXTRA_COLUMNS];
    for (size_t i = 0; i < first_count + extra_count && i < MAX_EXTRA_COLUMNS; i++)
        columns[i] = i < first_count ? first[i] : extra[i - first_count];
    return short_table_open(file, columns, first_count + extra_count, out);
}

cktune_status result_table_open(FILE *file, enum table_format format, const struct column *extra,
                                size_t extra_count, struct table **out)
{
    if (format != FORMAT_TABLE)
        return open_columns(file, format, RESULT_COLUMNS, extra, extra_count, out);
    return open_short(file, short_columns, SHORT_COLUMNS, extra, extra_count, out);
}

cktune_status problem_table_open(FILE *file, enum table_format format, const struct column *extra,
                                 size_t extra_count, struct table **out)
{
    if (format != FORMAT_TABLE)
        return open_columns(file, format, 0, extra, extra_count, out);
    return open_short(file, &(struct column){"calls", true}, 1, extra, extra_count, out);
}

/* For each field, the count of columns from its own to the last. Counting them searches every
 * operation's fields, which is too slow to do for each row. */
static uint8_t columns_to_end[FIELD_COUNT + 1];

static void count_columns_to_end(void)
{
    for (int field = FIELD_COUNT - 1; field >= LIST_FIELD_COUNT; field--)
        columns_to_end[field] = (uint8_t)(columns_to_end[field + 1] + field_is_column(field));
}

/* A field that is not among the first columns is counted back from the last. */
static size_t column_index(const struct table *table, enum problem_field number)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (number < LIST_FIELD_COUNT)
        return 1 + number;
    pthread_once(&once, count_columns_to_end);
    return table_column_count(table) - columns_to_end[number];
}

/* Fills the problem's cells, and those from `extra` after the first `known` cells. */
static void write_row(struct table *table, const struct listed_problem *item, const char **cells,
                      size_t known, const char *const *extra)
{
    const cktune_problem *problem = &item->problem;
    char texts[FIELD_COUNT][CELL_BYTES], calls[CELL_BYTES];
    char *long_texts[FIELD_COUNT] = {0};
    cells[0] = item->name;
    cells[1 + FIELD_OP] = operation_of(problem)->name;
    for (const struct field *const *field = operation_of(problem)->fields; *field; field++) {
        enum problem_field number = (*field)->number;
        if ((*field)->unlisted)
            continue;
        const char **cell = &cells[column_index(table, number)];
        size_t length = problem_field(problem, number, texts[number], CELL_BYTES);
        *cell = texts[number];
        if ((*field)->words == type_names && (length > 0 || (*field)->list_default))
            *cell = type_names[list_type(field_value(*field, problem))];
        if (length < CELL_BYTES)
            continue;
        *cell = long_texts[number] = malloc(length + 1);
        if (long_texts[number])
            problem_field(problem, number, long_texts[number], length + 1);
        else
            table_lose_row(table);
    }
    if (item->calls != 1)
        (void)snprintf(calls, sizeof calls, "%" PRId64, item->calls);
    cells[PROBLEM_COLUMNS - 1] = item->calls == 1 ? "1" : calls;
    for (size_t i = known, end = extra ? column_index(table, LIST_FIELD_COUNT) : 0; i < end; i++)
        cells[i] = extra[i - known];
    table_row(table, cells);
    for (const struct field *const *field = operation_of(problem)->fields; *field; field++)
        free(long_texts[(*field)->number]);
}

void problem_table_row(struct table *table, const struct listed_problem *item,
                       const char *const *extra)
{
    const char *cells[MOST_COLUMNS] = {0};
    if (table_format_of(table) != FORMAT_TABLE) {
        write_row(table, item, cells, PROBLEM_COLUMNS, extra);
        return;
    }
    cells[0] = CELL("%" PRId64, item->calls);
    for (size_t i = 1; extra && i + 1 < table_column_count(table); i++)
        cells[i] = extra[i - 1];
    short_table_row(table, item, cells);
}

static const char *basis_name(cktune_basis basis)
{
    return basis == CKTUNE_MEASURED ? "measured" : "estimated";
}

static void write_short_result(struct table *table, const struct listed_problem *item,
                               const struct result_row *result, const char *const *extra)
{
    const char *cells[MAX_EXTRA_COLUMNS] = {0};
    char time[CELL_TEXT_BYTES], rate[CELL_TEXT_BYTES], kernel[CELL_TEXT_BYTES];
    struct instance instance;
    if (result && result->instance && instance_parse(result->instance, &instance) == CKTUNE_OK) {
        cells[0] = format_cell(time, "%.2f", result->time_us);
        cells[1] = format_cell(rate, "%.1f", problem_flops(&item->problem) / result->time_us / 1e6);
        cells[2] = short_kernel_name(&instance, kernel);
        cells[3] = basis_name(result->basis);
    }
    for (size_t i = SHORT_COLUMNS; extra && i + 1 < table_column_count(table); i++)
        cells[i] = extra[i - SHORT_COLUMNS];
    short_table_row(table, item, cells);
}

void result_table_row(struct table *table, const struct listed_problem *item,
                      const struct result_row *result, const char *const *extra)
{
    if (table_format_of(table) == FORMAT_TABLE) {
        write_short_result(table, item, result, extra);
        return;
    }
    const char *cells[MOST_COLUMNS] = {0};
    char time[CELL_BYTES], splits[CELL_BYTES];
    if (result && result->instance) {
        (void)snprintf(time, sizeof time, "%.3f", result->time_us);
        (void)snprintf(splits, sizeof splits, "%" PRId64, result->n_splits);
        const char *found[RESULT_COLUMNS] = {result->model,
                                             result->instance,
                                             time,
                                             basis_name(result->basis),
                                             result->verified == CKTUNE_EMULATED ? "emulated"
                                                                                 : "device",
                                             splits};
        memcpy((void *)&cells[PROBLEM_COLUMNS], (const void *)found, sizeof found);
    }
    write_row(table, item, cells, PROBLEM_COLUMNS + RESULT_COLUMNS, extra);
}

/* Adds the field, after `before`, unless it is at its default. */
static void append_field(char text[LABEL_BYTES], const cktune_problem *problem, const char *before,
                         enum problem_field field)
{
    char value[CELL_BYTES];
    size_t length = problem_field(problem, field, value, sizeof value), used = strlen(text);
    if (length > 0)
        (void)snprintf(text + used, LABEL_BYTES - used, "%s%s%s", before, value,
                       length < sizeof value ? "" : "...");
}

const char *problem_label(const struct listed_problem *item, char text[LABEL_BYTES])
{
    static const struct {
        const char *before;
        enum problem_field field;
    } parts[] = {{"", FIELD_OP},
                 {" ", FIELD_DTYPE},
                 {" by ", FIELD_B_DTYPE},
                 {">", FIELD_OUT_DTYPE},
                 {" ", FIELD_LAYOUT},
                 {" ", FIELD_M},
                 {"x", FIELD_N},
                 {"x", FIELD_K},
                 {" ", FIELD_IN_CHANNELS},
                 {">", FIELD_OUT_CHANNELS},
                 {" ", FIELD_INPUT},
                 {" filter ", FIELD_FILTER},
                 {" stride ", FIELD_STRIDE},
                 {" dilation ", FIELD_DILATION},
                 {" pad ", FIELD_PAD},
                 {" pad_right ", FIELD_PAD_RIGHT},
                 {" lda ", FIELD_LDA},
                 {" ldb ", FIELD_LDB},
                 {" ldc ", FIELD_LDC},
                 {" groups ", FIELD_GROUPS},
                 {" row_alignment ", FIELD_ROW_ALIGNMENT},
                 {" batch ", FIELD_BATCH},
                 {" stride_a ", FIELD_STRIDE_A},
                 {" stride_b ", FIELD_STRIDE_B},
                 {" stride_c ", FIELD_STRIDE_C},
                 {" scale ", FIELD_SCALE},
                 {" ", FIELD_SCALE_ORDER},
                 {" zero_points ", FIELD_ZERO_POINTS},
                 {" ", FIELD_PACKING},
                 {" ", FIELD_EPILOGUE},
                 {" kv_dtype ", FIELD_KV_DTYPE},
                 {" heads ", FIELD_HEADS},
                 {" kv_heads ", FIELD_KV_HEADS},
                 {" queries ", FIELD_QUERIES},
                 {" keys ", FIELD_KEYS},
                 {" head_size ", FIELD_HEAD_SIZE},
                 {" value_size ", FIELD_VALUE_SIZE},
                 {" ", FIELD_MASK},
                 {" window ", FIELD_WINDOW},
                 {" page ", FIELD_PAGE},
                 {" varlen ", FIELD_VARLEN},
                 {" sinks ", FIELD_SINKS},
                 {" softcap ", FIELD_SOFTCAP},
                 {" tokens ", FIELD_TOKENS},
                 {" ", FIELD_HIDDEN},
                 {"x", FIELD_INTERMEDIATE},
                 {" experts ", FIELD_EXPERTS},
                 {" of ", FIELD_GLOBAL_EXPERTS},
                 {" top_k ", FIELD_TOP_K},
                 {" ", FIELD_ACTIVATION},
                 {" gate ", FIELD_GATE},
                 {" quantize ", FIELD_QUANTIZE},
                 {" weight_on_input ", FIELD_WEIGHT_ON_INPUT}};
    enum { PATH_BYTES = 100 };
    text[0] = '\0';
    if (item->file) {
        size_t length = strlen(item->file), cut = length > PATH_BYTES ? length - PATH_BYTES : 0;
        (void)snprintf(text, LABEL_BYTES, "%s%s:%" PRId64 ": ", cut ? "..." : "", item->file + cut,
                       item->line);
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        append_field(text, &item->problem, parts[i].before, parts[i].field);
    for (enum problem_field field = FIRST_FREE_FIELD; field < FIELD_COUNT; field++) {
        char before[CELL_BYTES];
        (void)snprintf(before, sizeof before, " %s ", field_name(field) ? field_name(field) : "");
        append_field(text, &item->problem, before, field);
    }
    return make_printable(text);
}
