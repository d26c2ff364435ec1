/* Reads the files into one tally, and hands out its problems. */
#include "tuner/lists/lists.h"

#include "tuner/lists/file.h"
#include "tuner/lists/row.h"
#include "tuner/output/escape.h"

#include <inttypes.h>

/* A message may quote a file, or name one. */
static const char *printable_message(void)
{
    char message[MESSAGE_BYTES];
    (void)snprintf(message, sizeof message, "%s", cktune_message());
    set_message("%s", make_printable(message));
    return cktune_message();
}

static cktune_status read_files(struct reading *reading, const char *const *paths, size_t count)
{
    TRY(row_check_options(reading->options));
    for (size_t i = 0; i < count; i++) {
        cktune_status status = read_file(reading, paths[i]);
        if (status == CKTUNE_ERROR_NOT_FOUND && count > 1) {
            (void)fprintf(reading->messages, "note: %s\n", printable_message());
        } else if (status != CKTUNE_OK) {
            reading_release(reading);
            return status;
        }
    }
    tally_settle(&reading->tally);
    int64_t bad_rows = reading->bad_rows;
    if (*reading->held)
        return bad_row("%s", reading->held);
    if (bad_rows > 0 && !reading->options->skip_bad_rows)
        return bad_row("%" PRId64 " bad rows; --skip-bad-rows goes on without them", bad_rows);
    if (reading->tally.count == 0)
        return bad_row("no row is good, so there is no problem to go on with");
    if (bad_rows > 0)
        (void)fprintf(reading->messages, "note: skipped %" PRId64 " bad row%s\n", bad_rows,
                      bad_rows == 1 ? "" : "s");
    row_note_idle_options(reading);
    return CKTUNE_OK;
}

static cktune_status visit_tally(const struct tally *tally, list_visitor *visit, void *context)
{
    for (size_t i = 0; i < tally->count; i++) {
        struct listed_problem item;
        TRY(tally_item(tally, i, &item));
        cktune_status status = visit(context, &item);
        problem_free(&item.problem);
        TRY(status);
    }
    return CKTUNE_OK;
}

cktune_status list_visit(const char *const *paths, size_t path_count,
                         const struct list_options *options, list_visitor *visit, void *context)
{
    struct reading reading = {options, options->messages ? options->messages : stderr};
    cktune_status status = read_files(&reading, paths, path_count);
    if (status == CKTUNE_OK)
        status = visit_tally(&reading.tally, visit, context);
    else
        printable_message();
    tally_free(&reading.tally);
    return status;
}

static cktune_status keep_item(void *context, const struct listed_problem *item)
{
    struct buffer *items = context;
    struct listed_problem copy = *item;
    TRY(buffer_reserve(items, sizeof copy));
    TRY(problem_copy(&item->problem, &copy.problem));
    copy.name = strdup(item->name);
    memcpy(items->bytes + items->length, &copy, sizeof copy);
    items->length += sizeof copy;
    return copy.name ? CKTUNE_OK : out_of_memory();
}

cktune_status list_read(const char *const *paths, size_t path_count,
                        const struct list_options *options, struct problem_list *list)
{
    struct buffer items = {0};
    cktune_status status = list_visit(paths, path_count, options, keep_item, &items);
    *list = (struct problem_list){(struct listed_problem *)items.bytes,
                                  items.length / sizeof *list->items};
    if (status != CKTUNE_OK)
        list_free(list);
    return status;
}

void list_free(struct problem_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        problem_free(&list->items[i].problem);
        free((void *)list->items[i].name);
    }
    free(list->items);
    *list = (struct problem_list){0};
}
