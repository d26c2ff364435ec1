/* Finds the files that a translation unit includes, and hashes them.
 *
 * It runs no preprocessor. It scans the source for quoted strings, takes each that names a known
 * file, and scans those files in turn. So an include through a macro is found, and one under a
 * false #if counts too. */
#include "tuner/compile/translation_unit.h"
#include "tuner/compile/custom_source.h"

#include <limits.h>
#include <stdio.h>

/* Stops at `count`, or at a zeroed row. A search gathers thousands of units to see which are in the
 * cache, so most calls of strcmp() are avoided. */
static const struct source_file *find_in(const struct source_file *files, size_t count,
                                         const char *name)
{
    for (size_t i = 0; i < count && files[i].name; i++)
        if (files[i].name[0] == name[0] && strcmp(files[i].name, name) == 0)
            return &files[i];
    return NULL;
}

static void add_file(const struct source_tree *tree, const struct compile_request *request,
                     const char *name, struct translation_unit *unit)
{
    if (unit->file_count == MAX_INCLUDED_FILES || find_in(unit->files, unit->file_count, name))
        return;
    const struct source_file *file = find_in(request->overrides, request->override_count, name);
    if (!file && request->goal == COMPILE_FOR_EMULATOR)
        file = find_in(embedded_emulator_sources, SIZE_MAX, name);
    if (!file)
        file = find_in(tree->files, SIZE_MAX, name);
    if (file)
        unit->files[unit->file_count++] = *file;
}

static void add_named_files(const struct source_tree *tree, const struct compile_request *request,
                            struct source_file file, struct translation_unit *unit)
{
    const char *slash = strrchr(file.name, '/');
    int folder_length = slash ? (int)(slash + 1 - file.name) : 0;
    for (const char *at = file.text; (at = strchr(at, '"'));) {
        char name[PATH_MAX];
        size_t length = strcspn(++at, "\"\n");
        if (at[length] != '"' || !memchr(at, '.', length))
            continue;
        /* It may lie beside the file that names it, or below the root. */
        (void)snprintf(name, sizeof name, "%.*s%.*s", folder_length, file.name, (int)length, at);
        add_file(tree, request, name, unit);
        add_file(tree, request, name + folder_length, unit);
    }
}

void unit_gather(const struct source_tree *tree, const struct compile_request *request,
                 struct translation_unit *out)
{
    out->source = request->source;
    out->file_count = 0;
    out->custom = NULL;
    add_named_files(tree, request, (struct source_file){"", request->source}, out);
    for (size_t i = 0; i < out->file_count; i++)
        add_named_files(tree, request, out->files[i], out);
    if (request->custom)
        custom_add_files(request, out);
}

uint64_t unit_files_hash(const struct translation_unit *unit)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < unit->file_count; i++) {
        hash = XXH3_64bits_withSeed(unit->files[i].name, strlen(unit->files[i].name), hash);
        hash = XXH3_64bits_withSeed(unit->files[i].text, strlen(unit->files[i].text), hash);
    }
    return hash;
}

static void absorb(XXH3_state_t *state, const char *text)
{
    XXH3_128bits_update(state, text, strlen(text) + 1);
}

XXH128_hash_t unit_key(const struct translation_unit *unit, const struct compiler *compiler)
{
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    XXH3_128bits_reset(&state);
    absorb(&state, compiler->name);
    absorb(&state, compiler->version);
    absorb(&state, compiler->flags);
    absorb(&state, unit->source);
    for (size_t i = 0; i < unit->file_count; i++) {
        absorb(&state, unit->files[i].name);
        absorb(&state, unit->files[i].text);
    }
    if (unit->custom) {
        absorb(&state, unit->custom->headers);
        for (const char *const *option = unit->custom->options; *option; option++)
            absorb(&state, *option);
    }
    return XXH3_128bits_digest(&state);
}
