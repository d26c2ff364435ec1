"""A config.json's problems against transformers' models, aiter's lists and the operators' keys."""

import json
import subprocess
from collections import Counter
from pathlib import Path

import pytest

import cktune
from cktune.files import program_path
from cktune.program import as_csv

ROOT = Path(__file__).resolve().parents[3]
MODELS = ROOT / "db/prebuilt/models"
INPUTS = ROOT.parent / "shared/inputs"

SIZES = {"hidden_size": 384, "intermediate_size": 640, "vocab_size": 1024, "num_hidden_layers": 7}
SIZES |= {"num_attention_heads": 12, "num_key_value_heads": 3}
EXPERTS = {"num_experts_per_tok": 3, "moe_intermediate_size": 96}
WINDOW = {"use_sliding_window": True, "sliding_window": 100, "max_window_layers": 4}
LATENT = {"num_key_value_heads": 12, "kv_lora_rank": 48, "qk_nope_head_dim": 40, "v_head_dim": 56}
CHANGES = [
    ("llama", {"attention_bias": True, "mlp_bias": True, "head_dim": 48}),
    ("llama", {"num_key_value_heads": None}),
    ("mistral", {"sliding_window": None}),
    ("ministral3", {"sliding_window": 64}),
    ("qwen2", WINDOW),
    ("qwen3", WINDOW | {"attention_bias": True}),
    ("gemma", {"head_dim": 64}),
    ("gemma2", {"attn_logit_softcapping": None, "sliding_window": 50}),
    ("gemma3_text", {"sliding_window_pattern": 3}),
    ("mixtral", {"num_local_experts": 5, "sliding_window": 64}),
    ("qwen2_moe", EXPERTS | WINDOW | {"shared_expert_intermediate_size": 160, "qkv_bias": False}),
    ("qwen3_moe", EXPERTS | {"num_experts": 6, "decoder_sparse_step": 2, "mlp_only_layers": [3]}),
    ("gpt_oss", {"num_local_experts": 6, "layer_types": ["sliding_attention"] * 7}),
    ("deepseek_v3", EXPERTS | LATENT | {"n_shared_experts": 2, "first_k_dense_replace": 1}),
    ("deepseek_v3", EXPERTS | LATENT | {"q_lora_rank": None, "attention_bias": True}),
]
CONFIGS = [{"model_type": name} for name in dict(CHANGES)]
CONFIGS += [{"model_type": name} | SIZES | changes for name, changes in CHANGES]
WITH_VISION = "gemma3", "qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe"
CONFIGS += [{"model_type": name, "text_config": {}} for name in WITH_VISION[1:]]
CONFIGS += [{"model_type": name, "text_config": SIZES} for name in WITH_VISION]
CONFIGS += [{"model_type": "qwen2_5_vl"} | SIZES | WINDOW]  # as Qwen ships it

FUSED = dict.fromkeys(("q_proj", "k_proj", "v_proj"), "qkv_proj")
FUSED |= dict.fromkeys(("gate_proj", "up_proj"), "gate_up_proj")
LATENT_FUSED = dict.fromkeys(("q_a_proj", "kv_a_proj_with_mqa"), "fused_qkv_a_proj")


def problems(path, *options, text=None):
    words = [program_path(), "problems", path, "--format=json", *options]
    rows = json.loads(subprocess.check_output(words, input=text, text=True))
    return [{key: value for key, value in row.items() if value not in (None, "")} for row in rows]


def listed_layers(path):
    found = Counter()
    for row in problems(path, "--tokens=8192", "--context=8192"):
        bias = row.get("epilogue") == "bias"
        if row["op"] == "gemm":
            layer = int(row["n"]), int(row["k"]), bias
        elif row["op"] == "moe":
            layer = *(int(row[x]) for x in ("experts", "hidden", "intermediate", "top_k")), bias
        else:
            heads, size = int(row["heads"]), int(row["head_size"])
            usual = {"kv_heads": heads, "value_size": size, "window": 0, "sinks": 0, "softcap": 0}
            layer = heads, size, *(int(row.get(name, value)) for name, value in usual.items())
        found[(row["op"], *layer)] += int(row["calls"])
    return found


def linear_layers(module):
    """Its own, fused. A router is a module with one matrix."""
    fused_names = LATENT_FUSED if hasattr(module, "kv_b_proj") else FUSED
    outputs = Counter()
    for name, child in module.named_children():
        weight = getattr(child, "weight", None)
        if weight is not None and weight.dim() == 2 and name != "embed_tokens":
            bias = getattr(child, "bias", None) is not None
            outputs[fused_names.get(name, name), weight.shape[1], bias] += len(weight)
    return [("gemm", n, k, bias) for (_, k, bias), n in outputs.items()]


def expert_layer(module, config):
    experts, *sizes = module.down_proj.shape
    hidden, intermediate = sizes[::-1] if module.is_transposed else sizes
    return "moe", experts, hidden, intermediate, config.num_experts_per_tok, module.has_bias


def attention_layer(module, config):
    value_size = getattr(module, "v_head_dim", None) or module.head_dim
    size = getattr(module, "qk_head_dim", value_size)
    heads = module.o_proj.in_features // value_size
    window, types = (getattr(config, name, None) for name in ("sliding_window", "layer_types"))
    if types and types[module.layer_idx] == "full_attention":
        window = None
    extras = hasattr(module, "sinks"), bool(getattr(module, "attn_logit_softcapping", None))
    kv_heads = heads // module.num_key_value_groups
    return "attention", heads, size, kv_heads, value_size, (window or 1) - 1, *extras


def built_layers(whole):
    import torch
    from transformers import AutoModelForCausalLM, AutoModelForImageTextToText

    config = whole.get_text_config()
    with torch.device("meta"):
        if "_vl" in whole.model_type:
            model = AutoModelForImageTextToText.from_config(whole)
        else:
            model = AutoModelForCausalLM.from_config(config)
    found = Counter()
    for name, module in model.named_modules():
        if ".visual" in name:
            continue
        found.update(linear_layers(module))
        if name.endswith(".experts"):
            found[expert_layer(module, config)] += 1
        if name.endswith(".self_attn"):
            found[attention_layer(module, config)] += 1
    return found


@pytest.mark.parametrize("config", CONFIGS, ids=lambda config: config["model_type"])
def test_the_layers_are_those_that_transformers_builds(config, tmp_path):
    transformers = pytest.importorskip("transformers")
    (tmp_path / "config.json").write_text(json.dumps(config))
    loaded = transformers.AutoConfig.from_pretrained(tmp_path)
    expected = built_layers(loaded)
    assert listed_layers(tmp_path) == expected
    loaded.save_pretrained(tmp_path)
    assert listed_layers(tmp_path) == expected


def shapes(rows, op, columns):
    return {tuple(str(row.get(name, "")) for name in columns) for row in rows if row["op"] == op}


def shared_list(name):
    if not (INPUTS / name).exists():
        pytest.skip(f"{INPUTS / name} is not there")
    return problems(INPUTS / name, "--dtype=bf16")


def on_ranks(config, ranks, *options):
    rows = [row for tp in ranks for row in problems(config, f"--tp={tp}", "--tokens=1", *options)]
    return [row for row in rows if row["name"] != "lm_head"]


@pytest.mark.parametrize(
    ("model", "ranks", "name", "columns"),
    [
        ("llama3_70b", (1, 4, 8), "llama70B_untuned_gemm.csv", ("n", "k")),
        ("gpt_oss_120b", (1, 2, 8), "gptoss_bf16_untuned_gemm.csv", ("n", "k", "epilogue")),
    ],
)
def test_the_products_are_those_of_aiters_list(model, ranks, name, columns):
    expected = shapes(shared_list(f"aiter/{name}"), "gemm", columns)
    assert shapes(on_ranks(MODELS / f"{model}.json", ranks), "gemm", columns) == expected


def test_deepseeks_products_are_among_aiters():
    known = shapes(shared_list("aiter/dsv3_a8w8_bpreshuffle_tuned_gemm.csv"), "gemm", "nk")
    assert (
        set() < shapes(on_ranks(MODELS / "deepseek_v3.json", (1, 2, 4, 8)), "gemm", "nk") <= known
    )


def test_qwen3s_products_and_head_are_those_of_a_hipblaslt_log():
    expected = shapes(shared_list("hipblaslt/Qwen3-32B_hipblaslt.log"), "gemm", "nk")
    assert shapes(problems(MODELS / "qwen3_32b.json", "--tp=8"), "gemm", "nk") == expected


def test_qwen3s_experts_are_those_of_aiters_list(tmp_path):
    config = {"model_type": "qwen3_moe", "hidden_size": 4096, "moe_intermediate_size": 1536}
    config["quantization_config"] = {"quant_method": "fp8", "weight_block_size": [128, 128]}
    (tmp_path / "config.json").write_text(json.dumps(config))
    columns = "hidden", "intermediate", "experts", "top_k", "weight_dtype", "quantize", "scale"
    theirs = shared_list("aiter_moe/a8w8_blockscale_tuned_fmoe_qwen3_235b.csv")
    ours = on_ranks(tmp_path, [4]) + on_ranks(tmp_path, [8], "--ep=8")
    assert shapes(ours, "moe", columns) == shapes(theirs, "moe", columns)


def call_in_16_bits(torch, x, server):
    cktune.linear(x, x.new_zeros(256, 256), server=server)
    return x.new_zeros(4, 512, 256), x.new_zeros(4, 256, 256), {}


def call_in_fp8_blocks(torch, x, server):
    def zeros(*sizes):
        return torch.zeros(sizes, dtype=torch.float8_e4m3fn)

    scales = torch.ones(3, 2), torch.ones(2, 2)
    cktune.scaled_mm(zeros(3, 256), zeros(256, 256).T, *scales, server=server)
    scales = {"w13_scales": torch.ones(4, 4, 2), "w2_scales": torch.ones(4, 2, 2)}
    return zeros(4, 512, 256), zeros(4, 256, 256), scales


def call_in_awq(torch, x, server):
    def pack(*stack, n):
        values, zero_points = (torch.ones(*stack, k, n // 8, dtype=torch.int32) for k in (256, 2))
        return cktune.pack_weight(values, x.new_ones(*stack, 2, n), zero_points, format="awq")

    cktune.quantized_linear(x, pack(n=256), server=server)
    return pack(4, n=512), pack(4, n=256), {}


@pytest.mark.parametrize(
    ("quantization", "call"),
    [
        (None, call_in_16_bits),
        ({"quant_method": "fp8", "weight_block_size": [128, 128]}, call_in_fp8_blocks),
        ({"quant_method": "awq", "bits": 4, "group_size": 128}, call_in_awq),
    ],
)
def test_the_operators_look_up_the_listed_keys(quantization, call, tmp_path):
    torch = pytest.importorskip("torch")
    from cktune.pytorch.layers import Recorder

    config = {"model_type": "mixtral", "hidden_size": 256, "intermediate_size": 256}
    config |= {"num_attention_heads": 4, "num_key_value_heads": 2, "sliding_window": 20}
    (tmp_path / "config.json").write_text(
        json.dumps(config | {"quantization_config": quantization})
    )

    server, x = Recorder(), torch.zeros(3, 256, dtype=torch.bfloat16)
    w13, w2, scales = call(torch, x, server)
    routing = torch.ones(3, 2), torch.zeros(3, 2, dtype=torch.int32)
    expert_map = torch.zeros(8, dtype=torch.int32)
    cktune.moe(x, w13, w2, *routing, **scales, expert_map=expert_map, server=server)
    q, pages, cache = x.view(3, 1, 4, 64), x.new_zeros(1, 16, 2, 64), x.new_zeros(3, 20, 2, 64)
    settings = {"causal": True, "server": server}
    cktune.attention(q, pages, pages, block_table=routing[1], window=19, **settings)
    cktune.attention(q, cache, cache, **settings)

    def keys(rows):
        return {frozenset((row | {"name": "", "calls": 0}).items()) for row in rows}

    looked_up = keys(problems("-", text=as_csv(server.missed_problems())))
    assert len(looked_up) == 4
    assert looked_up <= keys(problems(tmp_path, "--ep=2", "--tokens=3", "--context=32"))


def test_python_passes_a_list_of_tokens():
    rows = cktune.lookup(MODELS / "llama3_8b.json", arch="gfx942", tp=8, tokens=[2, 24])
    assert {int(row["m"]) for row in rows if row["name"] == "qkv_proj"} == {2, 24}
