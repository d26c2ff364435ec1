/* Reads a model's sizes and the kind of each layer, as transformers' configuration classes do: a
 * key that is missing has the architecture's default, and one that is null follows from others. */
#include "tuner/lists/models/model.h"

#include "src/problem/fields.h"
#include "src/util/numbers.h"
#include "src/util/text.h"

#include <inttypes.h>

enum key_kind {
    NEEDED,   /* a size of 1 or more */
    OPTIONAL, /* a size that may be 0 or null */
    FLAG,
    UNLESS_NULL /* only whether it has a value matters */
};

static const struct {
    const char *names;
    enum key_kind kind;
} keys[KEY_COUNT] = {
    [KEY_VOCABULARY] = {"vocab_size"},
    [KEY_HIDDEN] = {"hidden_size"},
    [KEY_INTERMEDIATE] = {"intermediate_size"},
    [KEY_LAYERS] = {"num_hidden_layers"},
    [KEY_HEADS] = {"num_attention_heads"},
    [KEY_KV_HEADS] = {"num_key_value_heads", OPTIONAL},
    [KEY_HEAD_SIZE] = {"head_dim", OPTIONAL},
    [KEY_POSITIONS] = {"max_position_embeddings", OPTIONAL},
    [KEY_QKV_BIAS] = {"qkv_bias", FLAG},
    [KEY_ATTENTION_BIAS] = {"attention_bias", FLAG},
    [KEY_MLP_BIAS] = {"mlp_bias", FLAG},
    [KEY_SOFTCAP] = {"attn_logit_softcapping", UNLESS_NULL},
    [KEY_BIDIRECTIONAL] = {"use_bidirectional_attention", FLAG},
    [KEY_WINDOW] = {"sliding_window", OPTIONAL},
    [KEY_USE_WINDOW] = {"use_sliding_window", FLAG},
    [KEY_WINDOW_LAYERS] = {"max_window_layers", OPTIONAL},
    [KEY_WINDOW_PATTERN] = {"sliding_window_pattern"},
    [KEY_EXPERTS] = {"num_experts num_local_experts n_routed_experts", OPTIONAL},
    [KEY_TOP_K] = {"num_experts_per_tok"},
    [KEY_EXPERT_INTERMEDIATE] = {"moe_intermediate_size"},
    [KEY_SHARED_EXPERTS] = {"n_shared_experts", OPTIONAL},
    [KEY_SHARED_INTERMEDIATE] = {"shared_expert_intermediate_size", OPTIONAL},
    [KEY_FIRST_DENSE_LAYERS] = {"first_k_dense_replace", OPTIONAL},
    [KEY_SPARSE_STEP] = {"decoder_sparse_step"},
    [KEY_QUERY_RANK] = {"q_lora_rank", OPTIONAL},
    [KEY_KV_RANK] = {"kv_lora_rank"},
    [KEY_PLAIN_HEAD_SIZE] = {"qk_nope_head_dim"},
    [KEY_ROTARY_HEAD_SIZE] = {"qk_rope_head_dim"},
    [KEY_VALUE_SIZE] = {"v_head_dim"},
};

/* By the text model's model_type, else by its class in `architectures`, as for Kimi K2. */
static cktune_status find_architecture(yajl_val root, yajl_val text, struct model *model)
{
    struct config_items classes;
    TRY(config_items(config_member(text, "architectures") ? text : root, "architectures",
                     yajl_t_array, &classes));
    const char *class_name =
        classes.count && YAJL_IS_STRING(classes.values[0]) ? classes.values[0]->u.string : "";
    const char *type = config_text(config_member(text, "model_type") ? text : root, "model_type");
    for (const struct model_architecture *row = model_architectures; row->classes; row++)
        if (is_among(type, row->model_types) ||
            (!model->architecture && is_among(class_name, row->classes)))
            model->architecture = row;
    if (model->architecture)
        return CKTUNE_OK;
    if (!*type && !*class_name)
        return bad_argument("it names no model_type, such as \"llama\"");

    char known[MESSAGE_BYTES / 4];
    struct text names = {known, sizeof known};
    for (const struct model_architecture *row = model_architectures; row->classes; row++)
        text_add(&names, "%s%.*s", row == model_architectures ? "" : ", ",
                 (int)strcspn(row->model_types, " "), row->model_types);
    bool has_both = *type && *class_name;
    return bad_argument("the architecture %.60s%s%.60s%s is unknown; cktune knows %s", class_name,
                        has_both ? " (" : "", type, has_both ? ")" : "", known);
}

static cktune_status read_key(yajl_val text, enum model_key key, int64_t usual, int64_t *value)
{
    const char *names = keys[key].names;
    bool flag = false;
    *value = larger(usual, 0);
    if (usual == 0 || !config_has(text, names))
        return CKTUNE_OK;
    *value = config_member(text, names) != NULL;
    if (keys[key].kind == UNLESS_NULL)
        return CKTUNE_OK;
    if (keys[key].kind == FLAG) {
        TRY(config_flag(text, names, &flag));
        *value = flag;
        return CKTUNE_OK;
    }
    if (keys[key].kind == NEEDED && !*value)
        return bad_argument("%s is null, and must be a number", names);
    return config_number(text, names, keys[key].kind == NEEDED, value);
}

static void derive_sizes(struct model *model)
{
    int64_t *value = model->value;
    if (value[KEY_KV_RANK])
        value[KEY_HEAD_SIZE] = value[KEY_PLAIN_HEAD_SIZE] + value[KEY_ROTARY_HEAD_SIZE];
    if (!value[KEY_HEAD_SIZE])
        value[KEY_HEAD_SIZE] = value[KEY_HIDDEN] / value[KEY_HEADS];
    if (!value[KEY_VALUE_SIZE])
        value[KEY_VALUE_SIZE] = value[KEY_HEAD_SIZE];
    if (!value[KEY_KV_HEADS])
        value[KEY_KV_HEADS] = value[KEY_HEADS];
    if (!value[KEY_EXPERT_INTERMEDIATE])
        value[KEY_EXPERT_INTERMEDIATE] = value[KEY_INTERMEDIATE];
    if (value[KEY_SHARED_EXPERTS])
        value[KEY_SHARED_INTERMEDIATE] = value[KEY_SHARED_EXPERTS] * value[KEY_EXPERT_INTERMEDIATE];
    if (model->architecture->defaults[KEY_USE_WINDOW] && !value[KEY_USE_WINDOW])
        value[KEY_WINDOW] = 0;
}

static cktune_status check_sizes(const int64_t *value)
{
    if (value[KEY_LAYERS] > MOST_LAYERS)
        return bad_argument("num_hidden_layers is %" PRId64 ", and can be at most %d",
                            value[KEY_LAYERS], MOST_LAYERS);
    if (value[KEY_HEAD_SIZE] == 0)
        return bad_argument("num_attention_heads is more than hidden_size");
    if (value[KEY_HEADS] % value[KEY_KV_HEADS] != 0)
        return bad_argument("num_attention_heads is %" PRId64
                            ", which is no multiple of num_key_value_heads, %" PRId64,
                            value[KEY_HEADS], value[KEY_KV_HEADS]);
    if (value[KEY_EXPERTS] && value[KEY_TOP_K] > value[KEY_EXPERTS])
        return bad_argument("num_experts_per_tok is %" PRId64 ", and there are only %" PRId64
                            " experts",
                            value[KEY_TOP_K], value[KEY_EXPERTS]);
    return CKTUNE_OK;
}

static bool usually_slides(const struct model *model, int64_t layer)
{
    const int64_t *value = model->value;
    switch (model->architecture->sliding) {
    case SLIDING_BY_PATTERN:
        return (layer + 1) % (value[KEY_WINDOW_PATTERN] ? value[KEY_WINDOW_PATTERN] : 2) != 0;
    case SLIDING_LAST:
        return layer >= value[KEY_WINDOW_LAYERS];
    case SLIDING_FIRST_BY_TWOS:
        return layer % 2 == 0 && layer < value[KEY_WINDOW_LAYERS];
    default:
        return true;
    }
}

static cktune_status read_sliding_layers(yajl_val text, struct model *model)
{
    struct config_items types;
    int64_t count = model->value[KEY_LAYERS];
    TRY(config_items(text, "layer_types", yajl_t_array, &types));
    if (types.count > 0 && (int64_t)types.count < count)
        return bad_argument("layer_types has %zu items, and num_hidden_layers is %" PRId64,
                            types.count, count);
    for (int64_t i = 0; i < count; i++) {
        bool slides = usually_slides(model, i);
        if (types.count > 0) {
            const char *type = YAJL_IS_STRING(types.values[i]) ? types.values[i]->u.string : "";
            if (!is_among(type, "sliding_attention full_attention"))
                return bad_argument("layer_types has \"%.40s\", which is neither full_attention "
                                    "nor sliding_attention",
                                    type);
            slides = strcmp(type, "sliding_attention") == 0;
        }
        model->layers[i].slides = slides && model->value[KEY_WINDOW] > 0;
    }
    return CKTUNE_OK;
}

static cktune_status read_expert_layers(yajl_val text, struct model *model)
{
    const int64_t *value = model->value;
    for (int64_t i = value[KEY_FIRST_DENSE_LAYERS]; value[KEY_EXPERTS] && i < value[KEY_LAYERS];
         i++)
        model->layers[i].has_experts = (i + 1) % larger(value[KEY_SPARSE_STEP], 1) == 0;

    struct config_items dense;
    TRY(config_items(text, "mlp_only_layers", yajl_t_array, &dense));
    for (size_t i = 0; i < dense.count; i++) {
        int64_t layer = 0;
        TRY(config_item_number("an item of mlp_only_layers", dense.values[i], 0, &layer));
        if (layer < value[KEY_LAYERS])
            model->layers[layer].has_experts = false;
    }
    return CKTUNE_OK;
}

/* --dtype comes before the file's own, as an engine's option of that name does. */
static cktune_status read_dtype(struct list_reader *reader, yajl_val root, yajl_val text,
                                cktune_type *dtype)
{
    const char *option = reader->options->dtype;
    if (option && read_type("--dtype", option, dtype) == CKTUNE_OK && type_bits(*dtype) == 16) {
        reader->used_options |= UINT64_C(1) << FIELD_DTYPE;
        return CKTUNE_OK;
    }
    if (option)
        reader_note_file(reader, "--dtype is not applied to a model unless it is fp16 or bf16; the "
                                 "weights' types come from quantization_config");
    const char *names[] = {config_text(root, "dtype"), config_text(root, "torch_dtype"),
                           config_text(text, "dtype"), config_text(text, "torch_dtype")};
    const char *name = "";
    for (size_t i = 0; i < COUNT_OF(names) && !*name; i++)
        name = names[i];
    if (read_type("dtype", name, dtype) == CKTUNE_OK && type_bits(*dtype) == 16)
        return CKTUNE_OK;
    *dtype = CKTUNE_BF16;
    reader_note_file(reader, "the model's dtype is %.24s, so bf16 is taken; --dtype sets another",
                     *name ? name : "not given");
    return CKTUNE_OK;
}

static void note_other_parts(struct list_reader *reader, yajl_val root, yajl_val text)
{
    int64_t draft_layers = 0;
    if (config_member(root, "vision_config"))
        reader_note_file(reader, "the vision encoder is left out");
    if (config_member(root, "audio_config"))
        reader_note_file(reader, "the audio encoder is left out");
    if (config_number(text, "num_nextn_predict_layers", 1, &draft_layers) == CKTUNE_OK &&
        draft_layers > 0)
        reader_note_file(reader, "the layers for multi-token prediction are left out");
}

cktune_status model_read(struct list_reader *reader, yajl_val root, struct model *model)
{
    yajl_val text = config_member(root, "text_config");
    if (text && !YAJL_IS_OBJECT(text))
        return bad_argument("text_config must be an object, in { }");
    text = text ? text : root;
    *model = (struct model){.activation = config_text(text, "hidden_act"), text != root};
    TRY(find_architecture(root, text, model));
    for (enum model_key key = 0; key < KEY_COUNT; key++)
        TRY(read_key(text, key, model->architecture->defaults[key], &model->value[key]));
    derive_sizes(model);
    TRY(check_sizes(model->value));
    TRY(read_sliding_layers(text, model));
    TRY(read_expert_layers(text, model));
    note_other_parts(reader, root, text);
    return read_dtype(reader, root, text, &model->dtype);
}
