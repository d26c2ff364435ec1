/* Reads the quantization_config of each method into rules: first the modules that are left alone,
 * then those that it names, then all others. */
#include "tuner/lists/models/quantization.h"

#include "src/util/numbers.h"

#include <inttypes.h>
#include <strings.h>

#define lacks(scheme, ...) (void)snprintf((scheme)->lacking, sizeof(scheme)->lacking, __VA_ARGS__)

static const struct scheme unquantized;

/* A tensor's type and scales, in the terms that compressed-tensors and Quark share. */
struct tensor_format {
    bool is_float, is_symmetric;
    int64_t bits;         /* 0 if it is not quantized */
    const char *strategy; /* tensor, channel, token, group or block */
    int64_t group;        /* the values along k that share a scale; a block's side */
};

static cktune_type type_of(const struct tensor_format *format)
{
    if (format->bits == 8)
        return format->is_float ? CKTUNE_FP8 : CKTUNE_INT8;
    if (format->bits == 4)
        return format->is_float ? CKTUNE_FP4 : CKTUNE_INT4;
    return CKTUNE_TYPE_NONE;
}

/* SCALE_OTHER if no kernel takes such scales. */
static enum scale scale_of(const struct tensor_format *format)
{
    bool in_groups = strcmp(format->strategy, "group") == 0;
    if (strcmp(format->strategy, "tensor") == 0)
        return SCALE_TENSOR;
    if (is_among(format->strategy, "channel token") || (in_groups && format->group <= 0))
        return SCALE_ROW;
    if (type_of(format) == CKTUNE_FP8 && format->group == 128) /* of activations, 1 by 128 */
        return SCALE_BLOCK;
    if (in_groups && format->is_float)
        return format->group == 32 ? SCALE_MX : SCALE_OTHER;
    for (int scale = SCALE_GROUP32; in_groups && scale <= SCALE_GROUP128; scale++)
        if (format->group == 32 << (scale - SCALE_GROUP32))
            return scale;
    return SCALE_OTHER;
}

/* `activations` may be NULL. */
static struct scheme scheme_of(const struct tensor_format *weights,
                               const struct tensor_format *activations)
{
    if (weights->bits == 0 || weights->bits >= 16)
        return unquantized;
    struct scheme scheme = {type_of(weights), scale_of(weights),
                            !weights->is_float && !weights->is_symmetric};
    if (!scheme.weights)
        lacks(&scheme, "weights of %" PRId64 " bits", weights->bits);
    else if (scheme.weight_scale == SCALE_OTHER ||
             (scheme.weight_scale == SCALE_BLOCK && strcmp(weights->strategy, "block") != 0))
        lacks(&scheme, "%s weights with a scale for each %.12s of %" PRId64,
              type_names[scheme.weights], weights->strategy, weights->group);
    else if (scheme.zero_points && scheme.weight_scale == SCALE_TENSOR)
        lacks(&scheme, "weights with one zero point");
    if (activations && activations->bits > 0 && activations->bits < 16) {
        bool is_usual =
            type_of(activations) && (activations->is_float || activations->is_symmetric);
        scheme.activations = is_usual ? type_of(activations) : scheme.weights;
        scheme.activation_scale = is_usual ? scale_of(activations) : SCALE_OTHER;
    }
    return scheme;
}

/* Leaves the format as it is if the config has no block. One of a single row is a group. */
static cktune_status read_block(yajl_val config, const char *keys, struct tensor_format *format)
{
    struct config_items sides;
    TRY(config_items(config, keys, yajl_t_array, &sides));
    if (sides.count == 0)
        return CKTUNE_OK;
    if (sides.count != 2)
        return bad_argument("%s must be two numbers, such as [128, 128]", keys);
    int64_t rows = 0;
    TRY(config_item_number("a side of the block", sides.values[0], 1, &rows));
    TRY(config_item_number("a side of the block", sides.values[1], 1, &format->group));
    format->strategy = rows == 1 ? "group" : rows == format->group ? "block" : "oblong block";
    return CKTUNE_OK;
}

static cktune_status add_pattern(struct quantization *out, const char *pattern,
                                 const struct scheme *scheme)
{
    bool is_regex = strncmp(pattern, "re:", 3) == 0;
    return quantization_add_rule(out, is_regex ? PATTERN_REGEX : PATTERN_NAME,
                                 pattern + (is_regex ? 3 : 0), scheme);
}

/* Takes lists of lists too, as GPTQ has them. */
static cktune_status add_items(struct quantization *out, const char *key, yajl_val item,
                               const struct scheme *scheme)
{
    if (YAJL_IS_STRING(item))
        return add_pattern(out, item->u.string, scheme);
    if (item && !YAJL_IS_ARRAY(item))
        return bad_argument("%s must be a list of the names of modules", key);
    for (size_t i = 0; item && i < item->u.array.len; i++)
        TRY(add_items(out, key, item->u.array.values[i], scheme));
    return CKTUNE_OK;
}

static cktune_status add_listed(struct quantization *out, yajl_val config, const char *key,
                                const struct scheme *scheme)
{
    return add_items(out, key, config_member(config, key), scheme);
}

static cktune_status add_all_others(struct quantization *out, struct scheme scheme)
{
    return quantization_add_rule(out, PATTERN_ANY, "", &scheme);
}

/* ---- The methods with one scheme ---- */

static cktune_status read_fp8(yajl_val config, struct quantization *out)
{
    bool is_static = strcmp(config_text(config, "activation_scheme"), "static") == 0;
    struct tensor_format weights = {true, true, 8, "tensor"}, activations = weights;
    TRY(read_block(config, "weight_block_size", &weights));
    activations.strategy = weights.group ? "group" : is_static ? "tensor" : "token";
    activations.group = weights.group;
    struct scheme scheme = scheme_of(&weights, &activations);
    scheme.by_tensor_on_amd = !weights.group;
    return add_all_others(out, scheme);
}

static cktune_status read_fbgemm_fp8(yajl_val config, struct quantization *out)
{
    (void)config;
    return add_all_others(out,
                          (struct scheme){CKTUNE_FP8, SCALE_ROW, false, CKTUNE_FP8, SCALE_ROW});
}

/* The engines keep all other layers of such a checkpoint in 16 bits. */
static cktune_status read_mxfp4(yajl_val config, struct quantization *out)
{
    (void)config;
    return add_all_others(out, (struct scheme){CKTUNE_FP4, SCALE_MX, .experts_only = true});
}

static cktune_status read_awq(yajl_val config, struct quantization *out)
{
    bool zero_points = true;
    struct tensor_format weights = {.bits = 4, "group", 128};
    TRY(config_number(config, "bits w_bit", 1, &weights.bits));
    TRY(config_number(config, "group_size q_group_size", -1, &weights.group));
    TRY(config_flag(config, "zero_point", &zero_points));
    weights.is_symmetric = !zero_points;
    return add_all_others(out, scheme_of(&weights, NULL));
}

static cktune_status read_modelopt(yajl_val config, struct quantization *out)
{
    const char *algorithm = config_text(config, "quant_algo");
    struct scheme scheme = {CKTUNE_FP8, SCALE_TENSOR, false, CKTUNE_FP8, SCALE_TENSOR};
    if (strcasecmp(algorithm, "FP8_PER_CHANNEL_PER_TOKEN") == 0)
        scheme.weight_scale = scheme.activation_scale = SCALE_ROW;
    else if (strcasecmp(algorithm, "FP8") != 0)
        lacks(&scheme, "the quant_algo \"%.40s\"", algorithm);
    out->has_fp8_cache |= strcasecmp(config_text(config, "kv_cache_quant_algo"), "FP8") == 0;
    return add_all_others(out, scheme);
}

/* ---- GPTQ ---- */

static void refuse_activation_order(struct scheme *scheme)
{
    if (scheme->weight_scale != SCALE_ROW)
        lacks(scheme, "groups in activation order (g_idx)");
}

/* `changes` holds the keys that differ for some modules, or is NULL. */
static cktune_status read_gptq_scheme(yajl_val config, yajl_val changes, struct scheme *scheme)
{
    bool reorders = false;
    struct tensor_format weights = {false, true, 4, "group", 128};
    const yajl_val sources[] = {config, changes};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        TRY(config_number(sources[i], "bits", 1, &weights.bits));
        TRY(config_number(sources[i], "group_size", -1, &weights.group));
        TRY(config_flag(sources[i], "sym", &weights.is_symmetric));
        TRY(config_flag(sources[i], "desc_act", &reorders));
    }
    *scheme = scheme_of(&weights, NULL);
    if (reorders)
        refuse_activation_order(scheme);
    return CKTUNE_OK;
}

/* A key of `dynamic` is a pattern: after "-:" for modules that are left alone, else for changes. */
static cktune_status read_gptq(yajl_val config, struct quantization *out)
{
    struct scheme scheme;
    struct config_items dynamic;
    TRY(config_items(config, "dynamic", yajl_t_object, &dynamic));
    for (size_t i = 0; i < dynamic.count; i++) {
        const char *key = dynamic.keys[i];
        bool skips = strncmp(key, "-:", 2) == 0, has_sign = skips || strncmp(key, "+:", 2) == 0;
        TRY(read_gptq_scheme(config, dynamic.values[i], &scheme));
        TRY(quantization_add_rule(out, PATTERN_REGEX, key + (has_sign ? 2 : 0),
                                  skips ? &unquantized : &scheme));
    }
    bool has_head = false;
    TRY(read_gptq_scheme(config, NULL, &scheme));
    TRY(config_flag(config, "lm_head", &has_head));
    if (has_head)
        TRY(add_pattern(out, "lm_head", &scheme));
    size_t count = out->rule_count;
    TRY(add_listed(out, config, "modules_in_block_to_quantize", &scheme));
    return out->rule_count > count ? CKTUNE_OK : add_all_others(out, scheme);
}

/* ---- compressed-tensors ---- */

static cktune_status read_compressed_format(yajl_val config, struct tensor_format *format)
{
    *format = (struct tensor_format){strcmp(config_text(config, "type"), "float") == 0, true,
                                     config ? 8 : 0, config_text(config, "strategy")};
    TRY(config_number(config, "num_bits", 1, &format->bits));
    TRY(config_number(config, "group_size", -1, &format->group));
    if (!*format->strategy)
        format->strategy = format->group ? "group" : "tensor";
    if (strcmp(format->strategy, "block") == 0)
        TRY(read_block(config, "block_structure", format));
    return config_flag(config, "symmetric", &format->is_symmetric);
}

static cktune_status read_compressed_scheme(yajl_val group, struct scheme *scheme)
{
    struct tensor_format weights, activations;
    yajl_val of_weights = config_member(group, "weights");
    if (!YAJL_IS_OBJECT(group))
        return bad_argument("each of config_groups must be an object, with targets and weights");
    TRY(read_compressed_format(of_weights, &weights));
    TRY(read_compressed_format(config_member(group, "input_activations"), &activations));
    *scheme = scheme_of(&weights, &activations);
    if (is_among(config_text(of_weights, "actorder"), "group dynamic") ||
        YAJL_IS_TRUE(config_member(of_weights, "actorder")))
        refuse_activation_order(scheme);
    return CKTUNE_OK;
}

/* A target is a module's name, or the class Linear, which counts after all names. */
static cktune_status read_compressed_tensors(yajl_val config, struct quantization *out)
{
    struct config_items groups, targets;
    struct scheme scheme, of_linear = unquantized;
    TRY(config_items(config, "config_groups", yajl_t_object, &groups));
    for (size_t i = 0; i < groups.count; i++) {
        TRY(read_compressed_scheme(groups.values[i], &scheme));
        TRY(add_listed(out, groups.values[i], "targets", &scheme));
        TRY(config_items(groups.values[i], "targets", yajl_t_array, &targets));
        for (size_t j = 0; j < targets.count; j++)
            if (YAJL_IS_STRING(targets.values[j]) &&
                strcmp(targets.values[j]->u.string, "Linear") == 0)
                of_linear = scheme;
    }
    return add_all_others(out, of_linear);
}

/* ---- Quark ---- */

/* A type is named as int4, uint4, fp8_e4m3 or bfloat16 are, and a scheme as per_tensor is. */
static cktune_status read_quark_format(yajl_val config, struct tensor_format *format)
{
    const char *type = config_text(config, "dtype"), *scheme = config_text(config, "qscheme");
    *format = (struct tensor_format){!strstr(type, "int"), *type != 'u',
                                     strtol(type + strcspn(type, "0123456789"), NULL, 10),
                                     strncmp(scheme, "per_", 4) == 0 ? scheme + 4 : scheme};
    TRY(config_number(config, "group_size", -1, &format->group));
    if (strcmp(format->strategy, "block") == 0)
        TRY(read_block(config, "block_size", format));
    return config_flag(config, "symmetric", &format->is_symmetric);
}

static cktune_status read_quark_scheme(yajl_val config, struct scheme *scheme)
{
    struct tensor_format weights, activations;
    yajl_val of_weights = config_member(config, "weight");
    TRY(read_quark_format(of_weights, &weights));
    TRY(read_quark_format(config_member(config, "input_tensors"), &activations));
    *scheme = scheme_of(&weights, &activations);
    const char *type = config_text(of_weights, "dtype");
    if (YAJL_IS_ARRAY(of_weights))
        lacks(scheme, "weights that are quantized in several steps");
    else if (of_weights && !is_among(type, "fp8_e4m3 fp4 int8 int4 uint4 float16 bfloat16"))
        lacks(scheme, "weights of the type \"%.24s\"", type);
    return CKTUNE_OK;
}

static cktune_status read_quark(yajl_val config, struct quantization *out)
{
    struct scheme scheme;
    struct config_items layers, cached;
    TRY(config_items(config, "layer_quant_config", yajl_t_object, &layers));
    for (size_t i = 0; i < layers.count; i++) {
        TRY(read_quark_scheme(layers.values[i], &scheme));
        TRY(add_pattern(out, layers.keys[i], &scheme));
    }
    TRY(config_items(config_member(config, "export"), "kv_cache_group", yajl_t_array, &cached));
    out->has_fp8_cache |= cached.count > 0;
    TRY(read_quark_scheme(config_member(config, "global_quant_config"), &scheme));
    return add_all_others(out, scheme);
}

/* ---- All methods ---- */

static const struct {
    const char *names;
    cktune_status (*read)(yajl_val config, struct quantization *out);
} methods[] = {
    {"fp8", read_fp8},     {"fbgemm_fp8", read_fbgemm_fp8},
    {"mxfp4", read_mxfp4}, {"awq", read_awq},
    {"gptq", read_gptq},   {"compressed-tensors compressed_tensors", read_compressed_tensors},
    {"quark", read_quark},
};

cktune_status quantization_read(yajl_val config, struct quantization *out)
{
    static const char *const ignore_lists[] = {"modules_to_not_convert", "ignored_layers", "ignore",
                                               "exclude", "exclude_modules"};
    *out = (struct quantization){.has_fp8_cache = config_member(config, "kv_cache_scheme") != NULL};
    if (config && !YAJL_IS_OBJECT(config))
        return bad_argument("it must be an object, in { }");
    if (!config || config->u.object.len == 0)
        return CKTUNE_OK;
    for (size_t i = 0; i < COUNT_OF(ignore_lists); i++)
        TRY(add_listed(out, config, ignore_lists[i], &unquantized));
    const char *method = config_text(config, "quant_method");
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (is_among(method, methods[i].names))
            return methods[i].read(config, out);
    if (config_member(config, "quant_algo")) /* ModelOpt often names no method */
        return read_modelopt(config, out);
    struct scheme unknown = {0};
    lacks(&unknown, "the quant_method \"%.40s\"", method);
    return add_all_others(out, unknown);
}
