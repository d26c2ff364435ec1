/* Reads the values of options. */
#include "tuner/cli/option_values.h"

#include "tuner/util/array.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>

#define field(type, row, options) (*(type *)((char *)(options) + (row)->offset))

static cktune_status wrong(const struct option_row *row, const char *text, const char *expected)
{
    return wrong_call("%s is \"%s\", not %s", row->name, text, expected);
}

/* Returns what follows the digits, or NULL if there are none or too many. */
static const char *scan_whole(const char *text, int64_t *value)
{
    char *end = NULL;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return isdigit((unsigned char)*text) && errno == 0 ? end : NULL;
}

/* The same for a number that may have a fraction. */
static const char *scan_real(const char *text, double *value)
{
    char *end = NULL;
    *value = strtod(text, &end);
    return (isdigit((unsigned char)*text) || *text == '.') && end != text && isfinite(*value)
               ? end
               : NULL;
}

static bool scan_count(const char *text, int64_t *count)
{
    const char *rest = scan_whole(text, count);
    return rest && !*rest && *count >= 1 && *count <= INT32_MAX;
}

static bool scan_seconds(const char *text, double *seconds)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}};
    double amount = 0;
    const char *unit = scan_real(text, &amount);
    for (size_t i = 0; unit && amount > 0 && i < sizeof units / sizeof *units; i++) {
        if (strcmp(unit, units[i].name) == 0) {
            *seconds = amount * units[i].seconds;
            return true;
        }
    }
    return false;
}

/* Bytes, or with K, M or G, multiples of 1024. "B" or "iB" may follow. */
static bool scan_size(const char *text, int64_t *bytes)
{
    static const char prefixes[] = "KMG";
    const char *unit = scan_whole(text, bytes);
    const char *prefix = unit && *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    if (prefix && *bytes <= INT32_MAX) {
        *bytes <<= 10 * (prefix - prefixes + 1);
        unit += unit[1] == 'i' ? 2 : 1;
    }
    return unit && (!*unit || strcmp(unit, "B") == 0) && *bytes >= 1;
}

cktune_status read_flag(const struct option_row *row, const char *text, struct options *options)
{
    (void)text;
    field(bool, row, options) = true;
    return CKTUNE_OK;
}

cktune_status read_text(const struct option_row *row, const char *text, struct options *options)
{
    field(const char *, row, options) = text;
    return CKTUNE_OK;
}

cktune_status read_list_path(const struct option_row *row, const char *text,
                             struct options *options)
{
    (void)row;
    options->problems[options->problem_count++] = text;
    return CKTUNE_OK;
}

cktune_status read_kernel_path(const struct option_row *row, const char *text,
                               struct options *options)
{
    (void)row;
    options->kernels[options->kernel_count++] = text;
    return CKTUNE_OK;
}

cktune_status read_choice(const struct option_row *row, const char *text, struct options *options)
{
    const char *choice = row->value;
    for (int32_t index = 0; *choice; index++) {
        size_t length = strcspn(choice, "|");
        if (strlen(text) == length && strncmp(text, choice, length) == 0) {
            field(int32_t, row, options) = index;
            return CKTUNE_OK;
        }
        choice += length + (choice[length] == '|');
    }
    return wrong_call("%s is \"%s\", not one of %s", row->name, text, row->value);
}

cktune_status read_count(const struct option_row *row, const char *text, struct options *options)
{
    if (!scan_count(text, &field(int64_t, row, options)))
        return wrong(row, text, "a count of 1 or more");
    return CKTUNE_OK;
}

cktune_status read_whole_number(const struct option_row *row, const char *text,
                                struct options *options)
{
    const char *rest = scan_whole(text, &field(int64_t, row, options));
    return rest && !*rest ? CKTUNE_OK : wrong(row, text, "a whole number");
}

cktune_status read_tokens(const struct option_row *row, const char *text, struct options *options)
{
    struct model_options *model = &options->list.model;
    for (const char *at = text;; at++) {
        int64_t count = 0;
        at = scan_whole(at + strspn(at, " "), &count);
        if (!at || (*at && *at != ',') || count < 1 || count > INT32_MAX)
            return wrong(row, text, "counts of 1 or more, such as 1,16,4096");
        size_t place = 0;
        while (place < model->token_count && model->tokens[place] != count)
            place++;
        if (place == LIST_MAX_TOKEN_COUNTS)
            return wrong_call("%s takes %d counts at most", row->name, LIST_MAX_TOKEN_COUNTS);
        model->tokens[place] = count;
        model->token_count += place == model->token_count;
        if (!*at)
            return CKTUNE_OK;
    }
}

cktune_status read_bytes(const struct option_row *row, const char *text, struct options *options)
{
    if (!scan_size(text, &field(int64_t, row, options)))
        return wrong(row, text, "a whole number of bytes, or of K, M or G, such as 40M");
    return CKTUNE_OK;
}

cktune_status read_percent(const struct option_row *row, const char *text, struct options *options)
{
    const char *rest = scan_real(text, &field(double, row, options));
    if (!rest || (*rest && strcmp(rest, "%") != 0))
        return wrong(row, text, "a percentage such as 5");
    return CKTUNE_OK;
}

cktune_status read_budget(const struct option_row *row, const char *text, struct options *options)
{
    struct budget *budget = &field(struct budget, row, options);
    if (!scan_seconds(text, &budget->seconds) && !scan_count(text, &budget->count))
        return wrong(row, text, "a count such as 32 or a time such as 90s, 10m or 2h");
    return CKTUNE_OK;
}

cktune_status read_time_budget(const struct option_row *row, const char *text,
                               struct options *options)
{
    if (!scan_seconds(text, &field(struct budget, row, options).seconds))
        return wrong(row, text, "a time such as 90s, 10m or 2h");
    return CKTUNE_OK;
}

static cktune_status add_setting(struct options *options, const char *key, size_t key_length,
                                 const char *value, size_t value_length)
{
    TRY(ARRAY_MAKE_ROOM(options->settings, options->setting_count));
    struct setting *added = &options->settings[options->setting_count++];
    *added = (struct setting){strndup(key, key_length), strndup(value, value_length)};
    return added->key && added->value ? CKTUNE_OK : out_of_memory();
}

cktune_status read_settings(const struct option_row *row, const char *text, struct options *options)
{
    const char *key = NULL;
    size_t key_length = 0;
    for (const char *item = text;; item++) {
        const char *end = item + strcspn(item, ",:");
        const char *equals = memchr(item, '=', (size_t)(end - item));
        if (equals) {
            key = item;
            key_length = (size_t)(equals - item);
            item = equals + 1;
        }
        if (key_length == 0 || item == end)
            return wrong(row, text, "KEY=VALUE, such as pipeline=v3");
        TRY(add_setting(options, key, key_length, item, (size_t)(end - item)));
        if (!*end)
            return CKTUNE_OK;
        item = end;
    }
}

cktune_status read_tensor_limit(const struct option_row *row, const char *text,
                                struct options *options)
{
    static const char key[] = "max_tensor_bytes";
    const int64_t largest = INT64_C(1) << 31;

    int64_t bytes = 0;
    if (!scan_size(text, &bytes) || bytes > largest)
        return wrong(row, text, "a size of up to 2G, such as 16M");
    if (bytes == largest)
        return CKTUNE_OK;

    char value[24];
    int length = snprintf(value, sizeof value, "%" PRId64, bytes);
    return add_setting(options, key, strlen(key), value, (size_t)length);
}

cktune_status read_invariance(const struct option_row *row, const char *text,
                              struct options *options)
{
    (void)row, (void)text;
    return add_setting(options, DETERMINISM_KEY, strlen(DETERMINISM_KEY), BATCH_INVARIANT_VALUE,
                       strlen(BATCH_INVARIANT_VALUE));
}
