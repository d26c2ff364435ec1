"""attn_implementation="cktune" and experts_implementation="cktune", against transformers' own."""

import csv
import types

import pytest

import cktune

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from small_models import OWN_SIZES, build, counts, error, prompts  # noqa: E402
from transformers.integrations import finegrained_fp8 as fp8  # noqa: E402

from cktune.pytorch.transformers import attention, strides  # noqa: E402
from cktune.pytorch.transformers.gates import gate_of  # noqa: E402

TOLERANCE = 0.04  # bf16 through two layers. A wrong mask, sink or cap gives over 0.1
LEFT_PADDED = "11111111", "00011111", "00000001"
NO_KERNEL = "no kernel is tuned for it"

ATTENTION = {"op": "attention", "dtype": "bf16", "heads": 2, "kv_heads": 1, "head_size": 32}
ATTENTION |= {"queries": 8, "keys": 128, "mask": "causal"}
LAYER = {"op": "moe", "dtype": "bf16", "tokens": 8, "hidden": 64, "intermediate": 32}
LAYER |= {"experts": 2, "top_k": 2}
GPT_OSS_LAYER = LAYER | {"activation": "swiglu", "gate": "interleaved", "epilogue": "bias"}
FP8_LAYER = LAYER | {"weight_dtype": "fp8", "quantize": "fp8", "scale": "block"}
FP8_LAYER |= {"hidden": 128, "intermediate": 128}


@pytest.fixture(scope="module")
def model_server(tune_here, open_server, tmp_path_factory):
    db = tmp_path_factory.mktemp("transformers") / "db"
    tune_here([ATTENTION, ATTENTION | {"softcap": 1}, LAYER, GPT_OSS_LAYER, FP8_LAYER], db)
    return open_server(db)


@pytest.fixture
def pair(model_server, device):
    """Builds a model on transformers' defaults and its twin on cktune, and starts the counts."""
    assert cktune.enable(model_server)
    with torch.no_grad():
        yield lambda kind, **sizes: [build(kind, device, ours, **sizes) for ours in (False, True)]
    cktune.disable()


def generate(model, inputs, tokens=4, **options):
    found = model.generate(
        **inputs,
        max_new_tokens=tokens,
        output_logits=True,
        return_dict_in_generate=True,
        **{"disable_compile": True} | options,
    )
    return found.sequences[:, -tokens:], torch.stack(found.logits, 1)


def assert_same_tokens(found, wanted):
    """A row may part ways only at a near tie. Until then its logits agree too."""
    for tokens, logits, their_tokens, their_logits in zip(*found, *wanted, strict=True):
        same = int((tokens == their_tokens).cumprod(0).sum())
        assert error(logits[: same + 1], their_logits[: same + 1]) < TOLERANCE
        if same < len(tokens):
            step = their_logits[same]
            assert step.max() - step[tokens[same]] < 2 * TOLERANCE * step.std()


@pytest.mark.parametrize(
    ("kind", "rows", "cache"),
    [
        *((kind, LEFT_PADDED, "dynamic") for kind in OWN_SIZES),
        ("gpt_oss", ("1111", "0011"), "static"),
        ("gpt_oss", ("1111",), "static"),
        ("gpt_oss", ("1111",), "dynamic"),
    ],
)
def test_a_model_generates_the_same_tokens(pair, device, kind, rows, cache):
    theirs, ours = pair(kind)
    inputs = prompts(device, *rows)
    found = generate(ours, inputs, cache_implementation=cache)
    assert counts() == ({"attention": 8} | ({} if kind == "gemma2" else {"experts": 8}), set())
    assert_same_tokens(found, generate(theirs, inputs, cache_implementation=cache))


def test_a_beam_search_finds_beams_as_good(pair, device):
    inputs = prompts(device, "111111", "000111")
    options = {"num_beams": 2, "output_scores": True, "return_dict_in_generate": True}
    theirs, ours = (
        each.generate(**inputs, max_new_tokens=3, **options) for each in pair("gpt_oss")
    )
    assert counts() == ({"attention": 6, "experts": 6}, set())
    torch.testing.assert_close(ours.sequences_scores, theirs.sequences_scores, rtol=0.01, atol=0)


def packed_prompts(device):
    positions = torch.tensor([[0, 1, 2, *range(8)], [*range(9), 0, 0]], device=device)
    tokens = prompts(device, "1" * 11, "1" * 11)["input_ids"]
    return {"input_ids": tokens, "position_ids": positions, "use_cache": False}


@pytest.mark.parametrize(
    "make_inputs",
    [lambda device: prompts(device, "111111111", "111111110", "111000000"), packed_prompts],
    ids=["right padding", "packed"],
)
def test_every_position_is_right(pair, device, make_inputs):
    theirs, ours = pair("mixtral")
    inputs = make_inputs(device)
    assert error(ours(**inputs).logits, theirs(**inputs).logits) < TOLERANCE
    assert counts() == ({"attention": 2, "experts": 2}, set())


def test_a_padded_cache_is_read_in_place_and_no_square_mask_is_built(pair, device):
    _, ours = pair("qwen3_moe", num_hidden_layers=1)
    inputs = prompts(device, *LEFT_PADDED)
    mask = inputs["attention_mask"]
    cache = ours(inputs["input_ids"][:, :5], mask[:, :5]).past_key_values
    with torch.profiler.profile(record_shapes=True, acc_events=True) as profile:
        ours(inputs["input_ids"][:, 5:], mask, past_key_values=cache)
    uses = {(each.name, tuple(shape)) for each in profile.events() for shape in each.input_shapes}
    views = {name for name, shape in uses if shape == (3, 2, 8, 32)}
    assert views - {"aten::narrow", "aten::slice"} == {"aten::as_strided"}
    assert not [name for name, shape in uses if shape[-2:] == (3, 8) and len(shape) > 2]
    assert counts()[0]["attention"] == 2


HOLES = "its padding has holes, or is not all on one side"
UNSERVED = {
    "holes": (HOLES, {}, lambda device: prompts(device, "11111111", "11100011")),
    "both sides": (HOLES, {}, lambda device: prompts(device, "11111111", "01111110")),
    "a mask of four axes": (
        "its mask is a custom one",
        {},
        lambda device: {"attention_mask": torch.randn(3, 1, 8, 8).to(device, torch.bfloat16)},
    ),
    "fp32": ("no kernel has its types", {"dtype": torch.float32}, lambda _: {}),
    "fp16, untuned": (NO_KERNEL, {"dtype": torch.float16}, lambda _: {}),
    "a head of 20": (
        "head_size is 20; attention takes multiples of 8, up to 256",
        {"head_dim": 20},
        lambda _: {},
    ),
    "dropout": ("it has dropout", {"attention_dropout": 0.5}, lambda _: {}),
}


@pytest.mark.parametrize("kind", ["mixtral", "gpt_oss"])
@pytest.mark.parametrize(("reason", "sizes", "make_inputs"), UNSERVED.values(), ids=UNSERVED)
def test_attention_that_we_lack_has_the_models_own_bits(
    pair, device, kind, reason, sizes, make_inputs
):
    inputs, results = prompts(device, *LEFT_PADDED) | make_inputs(device), []
    for model in pair(kind, **sizes):
        model.set_experts_implementation("eager")
        torch.manual_seed(0)
        results.append(model.train("attention_dropout" in sizes)(**inputs).logits)
    assert torch.equal(*results)
    assert counts() == ({}, {("attention", reason)})


def test_a_mask_for_sdpa_still_masks_under_a_soft_cap(pair, device):
    theirs, ours = pair("gemma2", layer_types=["full_attention"] * 2)
    tokens = prompts(device, "1111")["input_ids"]
    seen = torch.ones(1, 1, 4, 4, dtype=torch.bool, device=device).tril()
    assert torch.equal(ours(tokens, seen).logits, theirs(tokens).logits)


def test_output_attentions_gives_the_weights(pair, device):
    theirs, ours = pair("qwen3_moe", num_hidden_layers=1)
    theirs.set_attn_implementation("eager")
    inputs = prompts(device, *LEFT_PADDED) | {"output_attentions": True}
    assert torch.equal(ours(**inputs).attentions[0], theirs(**inputs).attentions[0])
    assert counts()[1] == {("attention", "output_attentions asks for its weights")}


@pytest.mark.parametrize("recomputes", [False, True])
def test_training_gives_the_models_own_gradients(pair, device, recomputes):
    inputs, models = prompts(device, *LEFT_PADDED), pair("gpt_oss")
    with torch.enable_grad():
        for model in models:
            if recomputes:  # its first pass has no gradient
                model.gradient_checkpointing_enable({"use_reentrant": True})
            model.train()(**inputs).logits[:, -1].sum().backward()
    for theirs, ours in zip(*(model.parameters() for model in models), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad)
    reasons = ["it needs a gradient"] + ["the model is in training mode"] * recomputes
    assert counts() == ({}, {(name, why) for name in ("attention", "experts") for why in reasons})
    models[1].eval()(**inputs)
    assert all(each.is_contiguous() for each in models[1].parameters())  # as an optimizer expects


class Adapter(torch.nn.Module):
    def __init__(self, weight):
        super().__init__()
        self.change = torch.nn.Parameter(torch.zeros_like(weight))

    def forward(self, weight):
        return weight + self.change


def test_an_adapter_on_frozen_experts_gets_its_gradient_when_compiled(pair, device):
    layer = pair("mixtral")[1].model.layers[0].mlp.experts.requires_grad_(False)
    adapter = Adapter(layer.down_proj)
    torch.nn.utils.parametrize.register_parametrization(layer, "down_proj", adapter)
    with torch.enable_grad():
        torch.compile(layer, backend="eager")(*routed(device)).sum().backward()
    assert adapter.change.grad.any()


def test_a_model_with_attention_of_its_own_gets_a_real_mask(pair, device):
    theirs, ours = pair("bloom")
    inputs = prompts(device, *LEFT_PADDED)
    assert torch.equal(ours(**inputs).logits, theirs(**inputs).logits)


TWO_MODELS = """
from transformers import PreTrainedConfig, PreTrainedModel

class TextConfig(PreTrainedConfig): ...
class VisionConfig(PreTrainedConfig): ...

class Text(PreTrainedModel):
    config_class = TextConfig

class Vision(PreTrainedModel):
    config_class, _supports_sdpa = VisionConfig, True

def eager_attention_forward(module, q, k, v, mask, **keywords):
    return "eager", None

class Attention:
    training = False

    def forward(self):
        return eager_attention_forward
"""


def test_a_layer_goes_by_its_own_model_and_not_by_another_in_its_file(tmp_path, monkeypatch):
    (tmp_path / "two_models.py").write_text(TWO_MODELS)
    monkeypatch.syspath_prepend(tmp_path)
    import two_models

    layer, x = two_models.Attention(), torch.ones(1, 1, 2, 8)
    layer.config = two_models.TextConfig()
    assert attention.forward(layer, x, x, x, None)[0] == "eager"
    layer.config = two_models.VisionConfig()
    assert attention.forward(layer, x, x, x, None)[0].shape == (1, 2, 1, 8)


def test_a_sparse_model_keeps_its_choice_of_keys(pair, device):
    sizes = OWN_SIZES["deepseek_v3"] | {"index_topk": 2, "index_n_heads": 2, "index_head_dim": 32}
    theirs, ours = pair("deepseek_v32", **sizes)
    inputs = prompts(device, "11111111")
    assert error(ours(**inputs).logits, theirs(**inputs).logits) < TOLERANCE
    assert counts()[1] == {("attention", "it has indices")}


def test_an_encoder_takes_padding_on_both_sides(pair, device):
    theirs, ours = pair("bert")
    inputs = prompts(device, "11111111", "01111100")
    assert error(ours(**inputs).logits, theirs(**inputs).logits) < TOLERANCE
    assert counts() == ({"attention": 2}, set())


def clamped_gate(layer, sums):
    gate, up = sums.chunk(2, -1)
    return layer.act_fn(gate.clamp(max=0.1)) * up


def override_gate(layer):
    layer.__class__ = type("Clamped", (type(layer),), {"_apply_gate": clamped_gate})


GATE, MORE = "no kernel has its gate or its activation", "it has more than weights and biases"
CHANGES = {
    "a subclass's gate": ("mixtral", GATE, override_gate),
    "an instance's gate": (
        "mixtral",
        GATE,
        lambda layer: setattr(layer, "_apply_gate", types.MethodType(clamped_gate, layer)),
    ),
    "exact gelu": ("mixtral", GATE, lambda layer: setattr(layer, "act_fn", torch.nn.GELU())),
    "another limit": ("gpt_oss", GATE, lambda layer: setattr(layer, "limit", 0.5)),
    "a norm": ("mixtral", MORE, lambda layer: setattr(layer, "norm", torch.nn.LayerNorm(64))),
}


def routed(device, hidden=64):
    torch.manual_seed(0)
    weights, ids = torch.rand(5, 2, device=device).topk(2)
    return 4 * torch.randn(5, hidden, device=device).bfloat16(), ids, weights.bfloat16()


@pytest.mark.parametrize(("kind", "reason", "change"), CHANGES.values(), ids=CHANGES)
def test_experts_that_were_changed_keep_their_own_code(pair, device, kind, reason, change):
    theirs, ours = (model.model.layers[0].mlp.experts for model in pair(kind))
    inputs = routed(device)
    assert error(ours(*inputs), theirs(*inputs)) < TOLERANCE
    change(theirs)
    change(ours)
    assert torch.equal(ours(*inputs), theirs(*inputs))
    assert counts() == ({"experts": 1}, {("experts", reason)})


@pytest.mark.parametrize(
    ("name", "wanted"),
    [("swish", "silu"), ("gelu_pytorch_tanh", "gelu"), ("relu2", "relu2"), ("quick_gelu", None)],
)
def test_an_activation_is_known_by_its_values(name, wanted):
    layer = build("mixtral", "cpu", True, hidden_act=name).model.layers[0].mlp.experts
    assert gate_of(layer) == (wanted and (wanted, "halves"))
    layer.has_gate = False
    assert gate_of(layer) == (wanted and (wanted, "none"))


def test_experts_in_fp8_are_served_with_their_block_scales(pair, device):
    sizes = {"hidden_size": 128, "intermediate_size": 128, "num_hidden_layers": 1}
    theirs, ours = pair("mixtral", **sizes)
    fp8.replace_with_fp8_linear(ours, None, transformers.FineGrainedFP8Config(), True)
    theirs, ours = (model.model.layers[0].mlp.experts for model in (theirs, ours))
    ours.to_empty(device=device).eval()
    for name in ("gate_up_proj", "down_proj"):
        weight, scales = getattr(theirs, name), getattr(ours, f"{name}_scale_inv")
        spread = scales.uniform_(1e-3, 4e-3).repeat_interleave(128, 1)
        weight.copy_(getattr(ours, name).copy_(weight / spread).float() * spread)
    inputs = routed(device, 128)
    assert error(ours(*inputs), theirs(*inputs)) < 0.1  # x and the intermediate are in fp8 too
    assert counts() == ({"experts": 1}, set())


def test_transposed_weights_are_reordered_once_and_only_to_be_served(pair, device, tmp_path):
    inputs = prompts(device, "11")
    _, untuned = pair("gpt_oss", dtype=torch.float16)
    untuned(**inputs)
    assert all(each.is_contiguous() for each in untuned.parameters())

    theirs, ours = pair("gpt_oss")
    weight = ours.model.layers[0].mlp.experts.down_proj
    with torch.inference_mode():
        ours(**inputs)
    address = weight.data_ptr()
    ours(**inputs)
    assert weight.mT.is_contiguous() and weight.data_ptr() == address and not weight.is_inference()
    ours.save_pretrained(tmp_path)
    loaded = type(ours).from_pretrained(tmp_path, attn_implementation="cktune").to(device)
    torch.testing.assert_close(loaded.state_dict(), theirs.state_dict(), rtol=0, atol=0)


def test_a_write_through_shared_memory_reaches_the_weights(pair, device):
    """As FSDP's are."""
    theirs, ours = (model.model.layers[0].mlp.experts for model in pair("gpt_oss"))
    inputs, shared = routed(device), ours.down_proj.detach().view(-1)
    ours(*inputs)
    shared.neg_()
    theirs.down_proj.neg_()
    assert torch.equal(ours(*inputs), theirs(*inputs))
    del shared
    assert error(ours(*inputs), theirs(*inputs)) < TOLERANCE
    assert counts() == ({"experts": 1}, {("experts", strides.SHARED)})


@pytest.mark.parametrize("reason", [strides.IN_GRAPH, strides.TRAINED], ids=["captured", "trained"])
def test_weights_that_a_graph_has_used_stay_in_place(pair, device, reason, monkeypatch):
    layer, inputs = pair("gpt_oss")[1].model.layers[0].mlp.experts, routed(device)
    address = layer.down_proj.data_ptr()
    with monkeypatch.context() as during, torch.set_grad_enabled(reason == strides.TRAINED):
        if reason == strides.TRAINED:
            torch.compile(layer.train(), backend="eager", fullgraph=True)(*inputs)
        else:
            during.setattr(strides, "is_captured", lambda _: True)
            layer(*inputs)
    layer.eval()(*inputs)
    assert layer.down_proj.data_ptr() == address and ("experts", reason) in counts()[1]


@pytest.mark.parametrize("kind", ["qwen3_moe", "gpt_oss"])
def test_a_growing_cache_misses_few_problems(server_type, device, kind, tmp_path, monkeypatch):
    monkeypatch.setenv("CKTUNE_MISS_LOG", str(tmp_path / "misses.csv"))
    model = build(kind, device, True, num_hidden_layers=2)
    assert cktune.enable(server_type(match="exact"))
    generate(model, prompts(device, "1" * 124, "0" + "1" * 123), tokens=10)
    cktune.disable()
    assert counts() == ({}, {("attention", NO_KERNEL), ("experts", NO_KERNEL)})
    with open(tmp_path / "misses.csv") as log:
        rows = list(csv.DictReader(log))
    lengths = {(row["queries"], row["keys"]) for row in rows if row["op"] == "attention"}
    assert lengths == {("128", "128"), ("1", "128"), ("1", "256")}
    assert {row["tokens"] for row in rows if row["op"] == "moe"} == {"248", "2"}
    products = {(row["m"], row["n"]) for row in rows if row["op"] == "batched_gemm"}
    assert len(products) <= 2  # the rotary angles, of the prompt and of a step
    assert "grouped_gemm" not in {row["op"] for row in rows}


def test_a_compiled_step_is_one_graph_that_serves(pair, device):
    theirs, ours = pair("gpt_oss", num_hidden_layers=1, layer_types=["full_attention"])
    inputs, graphs = prompts(device, "1111", "0011"), []
    config = transformers.CompileConfig(
        fullgraph=True, mode=None, backend=lambda graph, _: graphs.append(graph) or graph
    )
    config._compile_all_devices = True
    options = {"cache_implementation": "static", "disable_compile": False}
    found = generate(ours, inputs, compile_config=config, **options)
    assert (len(graphs), counts()) == (1, ({"attention": 4, "experts": 4}, set()))
    assert_same_tokens(found, generate(theirs, inputs))
