/* The architectures of language models, with the defaults of transformers' configuration classes.
 * A saved config.json may leave out any key that has its default. */
#include "tuner/lists/models/model.h"

#define SIZES(vocabulary, hidden, intermediate, layers, heads, kv_heads, head_size, positions)     \
    [KEY_VOCABULARY] = (vocabulary), [KEY_HIDDEN] = (hidden), [KEY_INTERMEDIATE] = (intermediate), \
    [KEY_LAYERS] = (layers), [KEY_HEADS] = (heads), [KEY_KV_HEADS] = (kv_heads),                   \
    [KEY_HEAD_SIZE] = (head_size), [KEY_POSITIONS] = (positions)

#define QWEN_WINDOW [KEY_WINDOW] = 4096, [KEY_USE_WINDOW] = UNSET, [KEY_WINDOW_LAYERS] = 28

/* clang-format off */
const struct model_architecture model_architectures[] = {
    {"llama", "LlamaForCausalLM",
        {SIZES(32000, 4096, 11008, 32, 32, UNSET, UNSET, 2048),
         [KEY_ATTENTION_BIAS] = UNSET, [KEY_MLP_BIAS] = UNSET}},

    {"mistral ministral", "MistralForCausalLM",
        {SIZES(32000, 4096, 14336, 32, 32, 8, UNSET, 131072), [KEY_WINDOW] = 4096}},

    {"ministral3", "Ministral3ForCausalLM",
        {SIZES(131072, 4096, 14336, 34, 32, 8, 128, 262144), [KEY_WINDOW] = UNSET}},

    {"qwen2", "Qwen2ForCausalLM",
        {SIZES(151936, 4096, 22016, 32, 32, 32, UNSET, 32768), QWEN_WINDOW, [KEY_QKV_BIAS] = true},
        SLIDING_LAST},

    {"qwen2_vl qwen2_vl_text qwen2_5_vl qwen2_5_vl_text",
        "Qwen2VLForConditionalGeneration Qwen2_5_VLForConditionalGeneration",
        {SIZES(152064, 8192, 29568, 80, 64, 8, UNSET, 32768), [KEY_WINDOW] = 4096,
         [KEY_USE_WINDOW] = UNSET, [KEY_WINDOW_LAYERS] = 80, [KEY_QKV_BIAS] = true},
        SLIDING_LAST},

    {"qwen3", "Qwen3ForCausalLM",
        {SIZES(151936, 4096, 22016, 32, 32, 32, 128, 32768), QWEN_WINDOW,
         [KEY_ATTENTION_BIAS] = UNSET},
        SLIDING_LAST},

    {"qwen3_vl qwen3_vl_text", "Qwen3VLForConditionalGeneration",
        {SIZES(151936, 4096, 22016, 32, 32, 32, 128, 128000), [KEY_ATTENTION_BIAS] = UNSET}},

    {"gemma", "GemmaForCausalLM",
        {SIZES(256000, 3072, 24576, 28, 16, 16, 256, 8192),
         [KEY_ATTENTION_BIAS] = UNSET, [KEY_BIDIRECTIONAL] = UNSET}},

    {"gemma2", "Gemma2ForCausalLM",
        {SIZES(256000, 2304, 9216, 26, 8, 4, 256, 8192),
         [KEY_ATTENTION_BIAS] = UNSET, [KEY_BIDIRECTIONAL] = UNSET, [KEY_SOFTCAP] = true,
         [KEY_WINDOW] = 4096},
        SLIDING_BY_PATTERN},

    {"gemma3 gemma3_text", "Gemma3ForCausalLM Gemma3ForConditionalGeneration",
        {SIZES(262208, 2304, 9216, 26, 8, 4, 256, 131072),
         [KEY_ATTENTION_BIAS] = UNSET, [KEY_BIDIRECTIONAL] = UNSET, [KEY_SOFTCAP] = UNSET,
         [KEY_WINDOW] = 4096, [KEY_WINDOW_PATTERN] = 6},
        SLIDING_BY_PATTERN},

    {"mixtral", "MixtralForCausalLM",
        {SIZES(32000, 4096, 14336, 32, 32, 8, UNSET, 131072), [KEY_WINDOW] = UNSET,
         [KEY_EXPERTS] = 8, [KEY_TOP_K] = 2},
        .experts_module = "block_sparse_moe"},

    {"qwen2_moe", "Qwen2MoeForCausalLM",
        {SIZES(151936, 2048, 5632, 24, 16, 16, UNSET, 32768), QWEN_WINDOW, [KEY_QKV_BIAS] = true,
         [KEY_EXPERTS] = 60, [KEY_TOP_K] = 4, [KEY_EXPERT_INTERMEDIATE] = 1408,
         [KEY_SHARED_INTERMEDIATE] = 5632, [KEY_SPARSE_STEP] = 1},
        SLIDING_FIRST_BY_TWOS, .has_shared_expert_gate = true},

    {"qwen3_moe", "Qwen3MoeForCausalLM",
        {SIZES(151936, 2048, 6144, 24, 32, 4, UNSET, 32768), QWEN_WINDOW,
         [KEY_ATTENTION_BIAS] = UNSET,
         [KEY_EXPERTS] = 128, [KEY_TOP_K] = 8, [KEY_EXPERT_INTERMEDIATE] = 768,
         [KEY_SPARSE_STEP] = 1}},

    {"qwen3_vl_moe qwen3_vl_moe_text", "Qwen3VLMoeForConditionalGeneration",
        {SIZES(151936, 2048, 5632, 24, 16, 16, UNSET, 128000), [KEY_ATTENTION_BIAS] = UNSET,
         [KEY_EXPERTS] = 60, [KEY_TOP_K] = 4, [KEY_EXPERT_INTERMEDIATE] = 1408,
         [KEY_SPARSE_STEP] = 1}},

    {"gpt_oss", "GptOssForCausalLM",
        {SIZES(201088, 2880, 2880, 36, 64, 8, 64, 131072), [KEY_ATTENTION_BIAS] = true,
         [KEY_WINDOW] = 128, [KEY_EXPERTS] = 128, [KEY_TOP_K] = 4},
        SLIDING_BY_PATTERN, .is_gpt_oss = true},

    {"deepseek_v3", "DeepseekV3ForCausalLM",
        {SIZES(129280, 7168, 18432, 61, 128, 0, 0, 4096), [KEY_ATTENTION_BIAS] = UNSET,
         [KEY_EXPERTS] = 256, [KEY_TOP_K] = 8, [KEY_EXPERT_INTERMEDIATE] = 2048,
         [KEY_SHARED_EXPERTS] = 1, [KEY_FIRST_DENSE_LAYERS] = 3,
         [KEY_QUERY_RANK] = 1536, [KEY_KV_RANK] = 512, [KEY_PLAIN_HEAD_SIZE] = 128,
         [KEY_ROTARY_HEAD_SIZE] = 64, [KEY_VALUE_SIZE] = 128}},

    {0},
};
/* clang-format on */
