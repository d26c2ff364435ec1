/* A model's config.json as a list. tests/tools/python/test_model_lists.py checks the sizes against
 * transformers and aiter. */
#include "tests/support/lists.h"

#include <stdlib.h>

struct model_case {
    const char *config; /* with ' for " */
    const char *options;
    const char *problems; /* parts of the list, with a line end between them; NULL for an error */
    const char *said;     /* NULL if nothing may be */
    const char *absent;   /* from the list; may be NULL */
};

static void write_config(const char *name, const char *config)
{
    char *text = strdup(config);
    for (char *at = text; (at = strchr(at, '\''));)
        *at = '"';
    write_bytes(name, text, strlen(text));
    free(text);
}

/* A problem to a line, as `column=value` for each cell that is not empty. */
static struct outcome list_problems(const char *options)
{
    return run(
        "cktune problems config.json %s >list.csv && awk -F, 'NR == 1 { split($0, names); next } "
        "{ for (i = 1; i <= NF; i++) if ($i != \"\") printf \" %%s=%%s \", names[i], $i; print "
        "\"\" "
        "}' list.csv",
        options);
}

/* Whether some line of the list has all these words. */
static bool has_problem(const char *list, const char *words)
{
    for (const char *line = list; *line; line = strchr(line, '\n') + 1) {
        bool has_all = true;
        for (const char *word = words; *word && *word != '\n' && has_all; word += *word == ' ') {
            char cell[80];
            int length = (int)strcspn(word, " \n");
            (void)snprintf(cell, sizeof cell, " %.*s ", length, word);
            const char *found = strstr(line, cell);
            has_all = found && found < strchr(line, '\n');
            word += length;
        }
        if (has_all)
            return true;
    }
    return false;
}

static void check_model(const struct model_case *model)
{
    write_config("config.json", model->config);
    struct outcome outcome = list_problems(model->options);
    bool is_good = outcome.status == (model->problems ? 0 : 2) &&
                   (model->said ? strstr(outcome.err, model->said) != NULL : !*outcome.err) &&
                   !(model->absent && has_problem(outcome.out, model->absent));
    if (!model->problems)
        is_good &= strchr(outcome.err, '\n') == strrchr(outcome.err, '\n');
    for (const char *at = model->problems; at; at = strchr(at, '\n') ? strchr(at, '\n') + 1 : NULL)
        is_good &= has_problem(outcome.out, at);
    if (!is_good) {
        (void)fprintf(stderr, "%s%s", outcome.out, outcome.err);
        fail_msg("%.600s with %s", model->config, model->options);
    }
    outcome_free(&outcome);
}

#define check_models(cases)                         \
    for (size_t at = 0; at < COUNT_OF(cases); at++) \
    check_model(&(cases)[at])

#define MODEL(type, keys) "{'model_type': '" type "', 'dtype': 'bfloat16'" keys "}"
#define LLAMA_8B(keys) \
    MODEL("llama",     \
          ", 'intermediate_size': 14336, 'num_key_value_heads': 8, 'vocab_size': 128256" keys)
#define QUANTIZED(method, keys) ", 'quantization_config': {'quant_method': '" method "'" keys "}"
#define BLOCKS QUANTIZED("fp8", ", 'weight_block_size': [128, 128]")
#define ONE "--tokens 1"

static void a_rank_has_its_share_of_each_layer(void **state)
{
    (void)state;
    static const struct model_case cases[] = {
        {LLAMA_8B(""), "--tp 4 --tokens 7,7,5000 --context 2500",
         "name=qkv_proj m=7 n=1536 k=4096 calls=32\nname=o_proj m=5000 n=4096 k=1024\n"
         "name=gate_up_proj n=7168 k=4096\nname=down_proj n=4096 k=3584\n"
         "name=lm_head n=32064 calls=1\n"
         "name=paged_decode batch=7 heads=8 kv_heads=2 queries=1 keys=2500 page=16 calls=32\n"
         "name=prefill batch=2 queries=2500 keys=2500 mask=causal"},
        {LLAMA_8B(""), "--tp 16 " ONE, "name=qkv_proj n=512\nname=decode heads=2 kv_heads=1"},
        {LLAMA_8B(""), "", "m=1\nm=8192\nname=decode keys=2048\nname=prefill queries=2048"},
        {MODEL("llama", ", 'vocab_size': 32001"), "--tp 2 " ONE, "name=lm_head n=16032"},
        {MODEL("mixtral", ""), "--tp 8 " ONE, "experts=8 intermediate=1792 top_k=2 calls=32"},
        {MODEL("mixtral", ""), "--tp 8 --ep 4 " ONE,
         "experts=2 global_experts=8 intermediate=7168\nname=router n=8"},
        {MODEL("mixtral", ""), "--ep 8 " ONE, "experts=1 intermediate=14336\nname=qkv_proj n=6144"},
        {MODEL("gpt_oss", QUANTIZED("mxfp4", "")), "--tp 8 " ONE,
         "weight_dtype=fp4 scale=mx intermediate=384 activation=swiglu gate=interleaved "
         "epilogue=bias\nname=decode keys=128 sinks=1 calls=18",
         "360 is padded to 384", "op=gemm weight_dtype=fp4"},
        {MODEL("gemma2", ""), ONE, "softcap=1 window=4095 calls=13"},
        {MODEL("outer", ", 'architectures': ['Outer'], 'text_config': {'model_type': 'inner', "
                        "'architectures': ['MixtralForCausalLM']}"),
         ONE, "op=moe experts=8"},
    };
    check_models(cases);
}

static void the_type_of_the_activations_is_the_options_or_the_files(void **state)
{
    (void)state;
    static const struct model_case cases[] = {
        {"{'model_type': 'llama', 'torch_dtype': 'float16'}", ONE, "name=lm_head dtype=fp16"},
        {"{'model_type': 'gemma3', 'text_config': {'dtype': 'float16'}}", ONE, "dtype=fp16"},
        {MODEL("llama", ""), "--dtype half " ONE, "name=decode dtype=fp16"},
        {MODEL("llama", ""), "--dtype fp8 " ONE, "dtype=bf16", "--dtype is not applied"},
        {"{'model_type': 'llama', 'dtype': 'float32'}", ONE, "dtype=bf16", "float32, so bf16"},
        {"{'architectures': ['LlamaForCausalLM']}", ONE, "dtype=bf16", "not given, so bf16"},
    };
    check_models(cases);
}

#define GROUP(targets, weights, activations) \
    "{'targets': [" targets "], 'weights': {" weights "}, 'input_activations': " activations "}"
#define COMPRESSED(weights, activations, keys) \
    QUANTIZED("compressed-tensors",            \
              ", 'config_groups': {'group_0': " GROUP("'Linear'", weights, activations) "}" keys)
#define FP8(strategy) "'num_bits': 8, 'type': 'float', 'strategy': '" strategy "'"
#define INT(bits, strategy) "'num_bits': " #bits ", 'type': 'int', 'strategy': '" strategy "'"
#define QUARK(weight, inputs, keys) \
    QUANTIZED("quark",              \
              ", 'global_quant_config': {'weight': " weight ", 'input_tensors': " inputs "}" keys)
#define QUARK_MX "{'dtype': 'fp4', 'qscheme': 'per_group', 'group_size': 32}"
#define QUARK_FP8 "{'dtype': 'fp8_e4m3', 'qscheme': 'per_tensor'}"
#define PACKED "packing=packed_v1 "

static void each_method_of_quantization_gives_its_types(void **state)
{
    (void)state;
    static const struct model_case cases[] = {
        {LLAMA_8B(QUANTIZED("fp8", ", 'activation_scheme': 'static'")), ONE,
         "name=qkv_proj dtype=fp8 out_dtype=bf16 scale=tensor\nname=lm_head dtype=bf16"},
        {LLAMA_8B(QUANTIZED("fp8", ", 'activation_scheme': 'dynamic'")), ONE, "scale=row_tensor"},
        {MODEL("qwen3_moe", BLOCKS), "--tp 4 " ONE,
         "dtype=fp8 scale=block\nquantize=fp8 scale=block intermediate=256\nname=router dtype=bf16",
         "192 is padded to 256"},
        {LLAMA_8B(QUANTIZED("fp8", ", 'activation_scheme': 'dynamic'")), "--arch gfx942 " ONE,
         "scale=tensor"},
        {MODEL("qwen2", BLOCKS), ONE, "name=qkv_proj scale=block", NULL, "epilogue=bias"},
        {MODEL("qwen3_moe", QUANTIZED("awq", "")), "--tp 4 " ONE, "intermediate=192 scale=group64"},
        {LLAMA_8B(QUANTIZED("fbgemm_fp8", "")), ONE, "dtype=fp8 scale=row"},
        {LLAMA_8B(QUANTIZED("modelopt", ", 'quant_algo': 'FP8_PER_CHANNEL_PER_TOKEN'")), ONE,
         "dtype=fp8 scale=row"},
        {LLAMA_8B(QUANTIZED("awq", ", 'bits': 4, 'group_size': 64, 'zero_point': true")), ONE,
         PACKED "weight_dtype=int4 scale=group64 zero_points=1"},
        {LLAMA_8B(QUANTIZED("gptq", ", 'bits': 4, 'group_size': 128, 'sym': true")), ONE,
         PACKED "weight_dtype=int4 scale=group128", NULL, "zero_points=1"},
        {LLAMA_8B(
             QUANTIZED("gptq", ", 'bits': 8, 'group_size': -1, 'desc_act': true, 'lm_head': true")),
         ONE, "name=lm_head weight_dtype=int8 scale=row"},
        {MODEL("mixtral", COMPRESSED(FP8("channel"), "{" FP8("token") "}",
                                     ", 'kv_cache_scheme': {" FP8("tensor") "}")),
         ONE, "dtype=fp8 scale=row\nquantize=fp8 scale=row\npage=16 kv_dtype=fp8", NULL,
         "name=decode kv_dtype=fp8"},
        {LLAMA_8B(COMPRESSED(FP8("block") ", 'block_structure': [128, 128]",
                             "{" FP8("group") ", 'group_size': 128}", "")),
         ONE, "dtype=fp8 scale=block"},
        {LLAMA_8B(COMPRESSED(FP8("channel"), "null", "")), ONE,
         PACKED "weight_dtype=fp8 scale=row"},
        {LLAMA_8B(COMPRESSED(INT(8, "channel"), "{" INT(8, "tensor") "}", "")), ONE,
         "dtype=int8 out_dtype=bf16 scale=tensor_row"},
        {MODEL("mixtral",
               COMPRESSED(INT(4, "group") ", 'group_size': 32, 'symmetric': false", "null", "")),
         ONE, "op=moe weight_dtype=int4 scale=group32 zero_points=1"},
        {MODEL("mixtral", QUARK(QUARK_MX, QUARK_MX, "")), ONE,
         "dtype=fp4 scale=mx\nquantize=fp4 weight_dtype=fp4"},
        {LLAMA_8B(QUARK(QUARK_FP8, QUARK_FP8, ", 'export': {'kv_cache_group': ['*k_proj']}")), ONE,
         "dtype=fp8 scale=tensor\nkv_dtype=fp8"},
        {LLAMA_8B(
             QUARK("{'dtype': 'uint4', 'qscheme': 'per_group', 'group_size': 128}", "null", "")),
         ONE, "weight_dtype=int4 zero_points=1"},
    };
    check_models(cases);
}

static void listed_modules_have_types_of_their_own(void **state)
{
    (void)state;
    static const struct model_case cases[] = {
        {LLAMA_8B(QUANTIZED("fbgemm_fp8", ", 'modules_to_not_convert': ['model.layers.1', "
                                          "'model.layers.*.self_attn', 'mlp.gate']")),
         ONE, "name=gate_up_proj dtype=fp8 calls=31\nname=qkv_proj dtype=bf16 calls=32"},
        {LLAMA_8B(
             COMPRESSED(FP8("channel"), "{" FP8("token") "}",
                        ", 'ignore': ['re:.*layers\\\\.\\\\d\\\\.mlp\\\\.(?:down|up)_proj$']")),
         ONE, "name=down_proj dtype=bf16 calls=10\nname=down_proj dtype=fp8 calls=22"},
        {LLAMA_8B(QUANTIZED("fp8", ", 'weight_block_size': [128.0, '128'], "
                                   "'ignored_layers': ['re:[\\\\w\\\\.]+?\\\\.[12][\\\\d]\\\\.']")),
         ONE, "name=down_proj dtype=bf16 calls=20\nname=down_proj scale=block calls=12"},
        {MODEL("mixtral", QUANTIZED("awq", ", 'modules_to_not_convert': "
                                           "['model.layers.0.block_sparse_moe.experts.0.w1']")),
         ONE, "op=moe weight_dtype=int4 calls=31"},
        {MODEL("gemma3", ", 'text_config': {}" QUANTIZED(
                             "fp8", ", 'ignored_layers': ['language_model.model.layers.0.mlp']")),
         ONE, "name=down_proj dtype=fp8 calls=25"},
        {LLAMA_8B(QUANTIZED("gptq", ", 'dynamic': {'-:.*attn.*': {}, '+:.*down': {'bits': 8}}")),
         ONE, "name=down_proj weight_dtype=int8\nname=gate_up_proj weight_dtype=int4", NULL,
         "name=qkv_proj weight_dtype=int4"},
        {LLAMA_8B(QUANTIZED("gptq", ", 'modules_in_block_to_quantize': [['mlp.down_proj']]")), ONE,
         "name=down_proj weight_dtype=int4", NULL, "name=o_proj weight_dtype=int4"},
        {LLAMA_8B(QUARK(QUARK_MX, QUARK_MX,
                        ", 'exclude': ['*o_proj'], 'layer_quant_config': {'*self_attn*': "
                        "{'weight': " QUARK_FP8 ", 'input_tensors': " QUARK_FP8 "}}")),
         ONE, "name=qkv_proj dtype=fp8\nname=o_proj dtype=bf16\nname=down_proj dtype=fp4"},
        {LLAMA_8B(
             QUANTIZED("compressed-tensors",
                       ", 'config_groups': {'a': " GROUP(
                           "'Linear'", INT(8, "channel"),
                           "null") ", 'b': " GROUP("'re:.*mlp'", INT(4, "channel"), "null") "}")),
         ONE, "name=o_proj weight_dtype=int8\nname=down_proj weight_dtype=int4"},
    };
    check_models(cases);
}

static void a_chip_without_the_instructions_gets_packed_weights(void **state)
{
    (void)state;
    static const struct model_case cases[] = {
        {MODEL("mixtral", BLOCKS), "--arch mi300x " ONE, "dtype=fp8\nquantize=fp8"},
        {MODEL("mixtral", BLOCKS), "--arch gfx90a " ONE,
         PACKED "op=gemm dtype=bf16 weight_dtype=fp8 scale=block\n" PACKED "op=moe",
         "gfx90a has no fp8 instructions", "quantize=fp8"},
        {LLAMA_8B(QUARK(QUARK_MX, QUARK_MX, "")), "--arch gfx950 " ONE, "dtype=fp4", NULL, PACKED},
        {LLAMA_8B(QUARK(QUARK_MX, QUARK_MX, "")), "--arch sm_90 " ONE, PACKED "weight_dtype=fp4",
         "sm_90 has no mxfp4 instructions"},
    };
    check_models(cases);
}

static void a_part_that_cannot_be_served_is_named(void **state)
{
    (void)state;
    static const struct model_case cases[] = {
        {MODEL("deepseek_v3", ""), "--tokens 1,512", "name=prefill head_size=192 value_size=128",
         "latent attention (MLA) is left out in decoding", "queries=1"},
        {MODEL("gemma3", ", 'vision_config': {}"), ONE, "name=lm_head", "vision encoder"},
        {MODEL("llama", ", 'head_dim': 100"), ONE, "name=lm_head", "decode is left out: head_size"},
        {MODEL("mixtral", ", 'hidden_act': 'tanh'"), ONE, "name=router", "activation is tanh"},
        {LLAMA_8B(QUANTIZED("bitsandbytes", "")), ONE, "name=lm_head\nname=decode",
         "no kernels for the quant_method \"bitsandbytes\"", "name=qkv_proj"},
        {LLAMA_8B(QUANTIZED("modelopt", ", 'quant_algo': 'NVFP4'")), ONE, "name=lm_head",
         "the quant_algo \"NVFP4\"", "name=qkv_proj"},
        {LLAMA_8B(QUANTIZED("gptq", ", 'bits': 3")), ONE, "name=lm_head", "weights of 3 bits"},
        {LLAMA_8B(QUANTIZED("gptq", ", 'desc_act': true")), ONE, "name=lm_head",
         "activation order"},
        {LLAMA_8B(COMPRESSED("'num_bits': 4, 'type': 'float', 'strategy': 'tensor_group', "
                             "'group_size': 16",
                             "null", "")),
         ONE, "name=lm_head", "fp4 weights with a scale for each tensor_group of 16"},
        {LLAMA_8B(COMPRESSED(INT(4, "channel"), "{" FP8("token") "}", "")), ONE,
         PACKED "weight_dtype=int4", "so they get 16-bit activations"},
        {MODEL("llama", QUANTIZED("awq", "")), "--tp 4 " ONE, "name=gate_up_proj",
         "down_proj is left out: the group size 128 does not divide k"},
        {MODEL("llama", ""), "--ep 2 " ONE, "name=lm_head", "the model has no experts"},
        {"m,n,k,dtype\n1,2,3,bf16\n", "--tp 2", "m=1", "no list is a model's config.json"},
    };
    check_models(cases);
}

static void a_wrong_file_or_option_gets_one_line(void **state)
{
    (void)state;
    static const struct model_case cases[] = {
        {"{'model_type': 'gpt2', 'architectures': ['GPT2LMHeadModel']}", "", NULL,
         "config.json: the architecture GPT2LMHeadModel (gpt2) is unknown; cktune knows llama, "},
        {"{'hidden_size': 64}", "", NULL, "names no model_type"},
        {LLAMA_8B(""), "--tp 3", NULL, "--tp 3 does not divide the 32 attention heads"},
        {MODEL("llama", ", 'num_attention_heads': 12, 'num_key_value_heads': 4"), "--tp 6", NULL,
         "does not divide the 4 key and value heads"},
        {MODEL("llama", ", 'intermediate_size': 100"), "--tp 8", NULL,
         "100, which cannot be split"},
        {MODEL("mixtral", ""), "--ep 16", NULL, "--ep 16 is more than the 8 experts"},
        {MODEL("mixtral", ""), "--tp 4 --ep 3", NULL, "--ep 3 does not divide --tp 4"},
        {LLAMA_8B(""), "--tokens 1,,2", NULL, "--tokens is \"1,,2\", not counts"},
        {LLAMA_8B(""), "--tokens 0", NULL, "--tokens is \"0\""},
        {LLAMA_8B(", 'hidden_size': '4O96'"), "", NULL, "hidden_size is \"4O96\""},
        {LLAMA_8B(", 'hidden_size': null"), "--skip-bad-rows", NULL, "hidden_size is null"},
        {LLAMA_8B(", 'num_attention_heads': 0"), "", NULL, "num_attention_heads is 0"},
        {MODEL("gpt_oss", ", 'layer_types': ['full_attention']"), "", NULL, "layer_types has 1"},
        {LLAMA_8B(QUANTIZED("fp8", ", 'ignored_layers': ['re:(?!x)']")), "", NULL,
         "quantization_config: the pattern \"(?!x)\""},
        {"{\n'model_type': 'llama',\n}", "", NULL, "config.json:3: the JSON is broken"},
        {"{\n'model_type': 'llama'", "", NULL, "config.json:2: the JSON is cut short\n"},
    };
    check_models(cases);
}

static void a_folder_stands_for_its_config(void **state)
{
    (void)state;
    write_config("llama.json", LLAMA_8B(""));
    assert_run("mkdir model && cktune problems model", 2, "", "directory with no config.json");
    assert_run("cp llama.json model/config.json && cktune problems llama.json >expected && "
               "cktune problems model | cmp - expected",
               0, "", "");
}

static void modelopts_file_beside_the_config_is_read(void **state)
{
    (void)state;
    write_config("hf_quant_config.json",
                 "{'quantization': {'quant_algo': 'FP8', 'kv_cache_quant_algo': 'FP8', "
                 "'exclude_modules': ['model.layers.0.mlp*']}}");
    static const struct model_case cases[] = {
        {LLAMA_8B(""), ONE, "name=down_proj dtype=fp8 scale=tensor calls=31\nkv_dtype=fp8"},
        {LLAMA_8B(QUANTIZED("awq", "")), ONE, "weight_dtype=int4", NULL, "dtype=fp8"},
    };
    check_models(cases);
    write_config("config.json", LLAMA_8B(""));
    assert_run("cp config.json other.json && cktune problems other.json | grep -c fp8", 1, "0", "");
    assert_run("echo { >hf_quant_config.json && cktune problems .", 2, "",
               "./hf_quant_config.json:2: the JSON is cut short");
    assert_run("rm hf_quant_config.json", 0, "", "");
}

/* `space` fails if a problem has no candidate. */
static void every_chip_has_kernels_for_a_quantized_model(void **state)
{
    (void)state;
    write_config("fp8.json", MODEL("qwen3_moe", BLOCKS));
    write_config("fp4.json", MODEL("gpt_oss", QUARK(QUARK_MX, QUARK_MX, "")));
    for (size_t i = 0; architecture_at(i); i++) {
        struct outcome outcome = run(
            "cktune space --arch %s --problems fp8.json --problems fp4.json --tokens 4 >/dev/null",
            architecture_at(i)->name);
        if (outcome.status != 0)
            fail_msg("%s: %s", architecture_at(i)->name, outcome.err);
        outcome_free(&outcome);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rank_has_its_share_of_each_layer),
        cmocka_unit_test(the_type_of_the_activations_is_the_options_or_the_files),
        cmocka_unit_test(each_method_of_quantization_gives_its_types),
        cmocka_unit_test(listed_modules_have_types_of_their_own),
        cmocka_unit_test(a_chip_without_the_instructions_gets_packed_weights),
        cmocka_unit_test(a_part_that_cannot_be_served_is_named),
        cmocka_unit_test(a_wrong_file_or_option_gets_one_line),
        cmocka_unit_test(a_folder_stands_for_its_config),
        cmocka_unit_test(modelopts_file_beside_the_config_is_read),
        cmocka_unit_test(every_chip_has_kernels_for_a_quantized_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
