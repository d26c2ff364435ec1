/* A Hugging Face model's config.json. The work is in tuner/lists/models/. */
#include "tuner/lists/format.h"
#include "tuner/lists/json.h"
#include "tuner/lists/models/rank.h"

#include <limits.h>
#include <unistd.h>

/* A log with an object on each line may mention these keys too. */
static bool takes_file(const char *head)
{
    return *head == '{' && !strstr(head, "}\n{") && !strstr(head, "}\r\n{") &&
           (strstr(head, "\"model_type\"") || strstr(head, "\"architectures\"") ||
            strstr(head, "\"hidden_size\""));
}

/* ModelOpt's checkpoints may say how they are quantized only in a file beside the config, and the
 * engines look there. `*root` stays NULL if there is none. */
static cktune_status read_modelopt_file(struct list_reader *reader, yajl_val *root)
{
    const char *list = reader->file;
    bool names_file = strcmp(basename(list), "config.json") == 0;
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%.*s%shf_quant_config.json",
                   (int)(strlen(list) - (names_file ? strlen("config.json") : 0)), list,
                   names_file ? "" : "/");
    if (access(path, F_OK) != 0)
        return CKTUNE_OK;
    struct lines *lines = NULL;
    TRY(lines_open(path, path, &lines));
    reader->file = path;
    cktune_status status = json_read_tree(reader, lines, root);
    reader->file = list;
    reader->line = 1;
    lines_close(lines);
    return status;
}

static cktune_status read_quantization(struct list_reader *reader, yajl_val root,
                                       struct quantization *out)
{
    static const char keys[] = "quantization_config compression_config";
    yajl_val config = config_member(root, keys), beside = NULL;
    if (!config)
        config = config_member(config_member(root, "text_config"), keys);
    if (!config)
        TRY(read_modelopt_file(reader, &beside));
    if (beside)
        config =
            config_has(beside, "quantization") ? config_member(beside, "quantization") : beside;
    const char *place = beside ? "hf_quant_config.json" : "quantization_config";
    cktune_status status = quantization_read(config, out);
    yajl_tree_free(beside);
    return status == CKTUNE_OK ? status : failure(status, "%s: %s", place, cktune_message());
}

/* One wrong value makes all problems wrong, so it ends the reading, and is no bad row to skip. */
static cktune_status read_config(struct list_reader *reader, struct lines *lines)
{
    yajl_val root = NULL;
    struct model model;
    struct quantization quantization = {0};
    TRY(json_read_tree(reader, lines, &root));
    reader->line = 1;
    reader->has_model = true;
    cktune_status status = model_read(reader, root, &model);
    if (status == CKTUNE_OK)
        status = read_quantization(reader, root, &quantization);
    if (status == CKTUNE_OK)
        status = rank_add_problems(reader, &model, &quantization);
    quantization_free(&quantization);
    yajl_tree_free(root);
    return status == CKTUNE_OK ? status : failure(status, "%s: %s", reader->file, cktune_message());
}

const struct list_format model_config_format = {.takes_file = takes_file, .read_file = read_config};
