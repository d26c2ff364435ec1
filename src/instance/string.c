/* An instance's string. A key at its default is left out, so a new key changes no old string. */
#include "src/instance/family.h"

void instance_print(const struct instance *instance, char text[CKTUNE_INSTANCE_BYTES])
{
    struct text out = {text, CKTUNE_INSTANCE_BYTES};
    text_add(&out, "family=%s", family_of(instance)->name);
    if (family_of(instance)->print) {
        family_of(instance)->print(instance, &out);
        return;
    }
    signature_print(&instance->signature, &out);
    for (const struct parameter *row = family_of(instance)->parameters; row->key; row++) {
        if (instance->value[row->index] == row->default_value && !row->always_printed &&
            !(row->printed_for & OPERATION_BIT(instance->signature.operation)))
            continue;
        text_add(&out, ":%s=", row->key);
        parameter_print(row, instance->value[row->index], &out);
    }
}

/* `seen` has a bit for each value that a key has set. */
static cktune_status parse_field(char *field, struct instance *instance, uint64_t *seen)
{
    _Static_assert(MOST_PARAMETERS <= 64, "each value needs a bit");
    char *value = strchr(field, '=');
    if (!value)
        return bad_argument("\"%.40s\" is no key=value", field);
    *value++ = '\0';
    const struct parameter *row = parameter_find(family_of(instance)->parameters, field);
    if (!row)
        return failure(CKTUNE_ERROR_UNSUPPORTED, "the family %s has no key \"%.40s\"",
                       family_of(instance)->name, field);
    uint64_t bit = UINT64_C(1) << row->index;
    if (*seen & bit)
        return bad_argument("%s is given twice", field);
    *seen |= bit;
    return parameter_read(row, value, &instance->value[row->index]);
}

/* As strsep() at a colon, but faster, since it looks for one character and not for a set. */
static char *next_field(char **rest)
{
    char *field = *rest;
    *rest = strchr(field, ':');
    if (*rest)
        *(*rest)++ = '\0';
    return field;
}

cktune_status instance_parse(const char *text, struct instance *out)
{
    static const char start[] = "family=";
    char copy[CKTUNE_INSTANCE_BYTES];
    if (strncmp(text, start, strlen(start)) != 0 || !memccpy(copy, text, '\0', sizeof copy))
        return bad_argument(
            "this is no instance: one starts with family=, and has under %d characters",
            CKTUNE_INSTANCE_BYTES);
    char *rest = copy + strlen(start);
    int32_t family;
    TRY(family_find(next_field(&rest), &family));
    if (families[family]->parse)
        return families[family]->parse(rest, out);
    char *fields[CKTUNE_INSTANCE_BYTES];
    size_t count = 0;
    while (rest)
        fields[count++] = next_field(&rest);
    struct signature signature;
    TRY(signature_parse(fields, count, &signature));
    *out = family_defaults(family, signature);

    uint64_t seen = 0;
    for (size_t i = 0; i < count; i++)
        if (fields[i])
            TRY(parse_field(fields[i], out, &seen));
    return CKTUNE_OK;
}

/* Parses only the fields that `known_text` lacks or gives another value. Returns false if the two
 * differ in any other way. */
static bool parse_differences(char *rest, const char *known_text, struct instance *instance)
{
    uint64_t seen = 0;
    while (rest) {
        char *field = next_field(&rest);
        size_t length = (size_t)(strchrnul(known_text, ':') - known_text);
        bool same = length > 0 && strncmp(field, known_text, length) == 0 && !field[length];
        if (same || strncmp(field, known_text, strcspn(field, "=") + 1) == 0)
            known_text += length + (known_text[length] == ':');
        if (!same && parse_field(field, instance, &seen) != CKTUNE_OK)
            return false;
    }
    return !*known_text;
}

cktune_status instance_parse_like(const char *text, const char *known_text,
                                  const struct instance *known, struct instance *out)
{
    char copy[CKTUNE_INSTANCE_BYTES];
    *out = *known;
    out->launch_version = family_of(known)->launch_version;
    bool done = !family_of(known)->parse && memccpy(copy, text, '\0', sizeof copy) &&
                parse_differences(copy, known_text, out);
    return done ? CKTUNE_OK : instance_parse(text, out);
}
