"""vLLM's expert layers, loaded from checkpoints' tensors, beside their definition in fp64."""

from pathlib import Path

import checkpoints
import engine
import pytest
import torch
from schemes import SCHEMES, TOKENS, activations, error
from vllm._aiter_ops import rocm_aiter_ops
from vllm.forward_context import set_forward_context
from vllm.model_executor.layers.fused_moe import FusedMoEFactory, RoutedScaleMode
from vllm.model_executor.layers.fused_moe.modular_kernel import FusedMoEKernel
from vllm.model_executor.model_loader.reload import inplace, record_metadata_for_reloading

HIDDEN, INTERMEDIATE, EXPERTS = 384, 256, 4
IDS = torch.tensor([[0, 2], [3, 2], [1, 0], [3, 1], [2, 1]], dtype=torch.int32)
BOUND = 0.012
FP8_BOUND = 0.05  # the intermediate rounds to fp8


def silu(gate, up):
    return torch.nn.functional.silu(gate) * up


class Block:
    """A checkpoint's experts, and the engine that loads them."""

    def __init__(self, folder, scheme, intermediate=INTERMEDIATE, **arguments):
        torch.manual_seed(0)
        self.config = engine.configure(folder, SCHEMES[scheme].quantization, **arguments)
        self.intermediate, self.tensors, self.weights = intermediate, [], []
        self.x, self.routing = activations(TOKENS, HIDDEN), 0.5 + torch.rand(TOKENS, 2)
        self.bound = FP8_BOUND if scheme.startswith("fp8") else BOUND
        up = intermediate, HIDDEN
        for expert in range(EXPERTS):
            self.weights.append([])
            for name, shape in ("gate_proj", up), ("up_proj", up), ("down_proj", up[::-1]):
                tensors, weight = SCHEMES[scheme].draw(shape)
                self.tensors += [(f"{expert}.{name}.{key}", each) for key, each in tensors.items()]
                self.weights[-1].append(weight.double())

    def term(self, expert, row, activate):
        gate, up, down = self.weights[expert]
        return down @ activate(gate @ row, up @ row)

    def expected(self, activate=silu):
        rows = [
            sum(weight * self.term(id, row, activate) for weight, id in zip(*choices, strict=True))
            for row, *choices in zip(self.x.double(), self.routing, IDS, strict=True)
        ]
        return torch.stack(rows)

    def reverse_experts(self):
        self.tensors = [(f"{3 - int(name[0])}{name[1:]}", each) for name, each in self.tensors]
        self.weights.reverse()

    def load(self, layer):
        list(layer.load_weights(self.tensors))

    def build(self, **settings):
        layer = FusedMoEFactory(
            *(EXPERTS, 2, HIDDEN, self.intermediate),
            quant_config=self.config.quant_config,
            prefix="mlp.experts",
            custom_routing_function=lambda **_: (self.routing, IDS),
            **settings,
        )
        record_metadata_for_reloading(layer)
        self.load(layer)
        engine.finish_loading(layer, self.config)
        return layer

    def call(self, layer):
        with set_forward_context(None, self.config):
            return layer(self.x, torch.zeros(TOKENS, EXPERTS))

    def run(self, rank=0, **settings):
        with engine.worker(self.config, rank):
            return self.call(self.build(**settings))


@pytest.fixture(autouse=True)
def vllms_calls(monkeypatch):
    """vLLM's kernels need a GPU. Here they give NaN, so a right result can only be ours."""
    calls = []

    def apply(kernel, hidden_states, *_, **__):
        calls.append(type(kernel.fused_experts).__name__)
        return torch.full_like(hidden_states, torch.nan)

    monkeypatch.setattr(FusedMoEKernel, "apply", apply)
    monkeypatch.setenv("VLLM_DISABLE_SHARED_EXPERTS_STREAM", "1")
    return calls


@pytest.fixture
def aiter(monkeypatch):
    monkeypatch.setattr(rocm_aiter_ops, "is_fused_moe_enabled", lambda: True)


def check_before_and_after_tuning(block, plugin, **settings):
    assert block.run(**settings).isnan().all()
    assert plugin.worker().copied_bytes == 0
    plugin.tune(TOKENS)
    assert error(block.run(**settings), block.expected()) < block.bound
    assert (plugin.worker().server.served, plugin.worker().left) == (1, 0)


@pytest.mark.parametrize(
    "scheme", sorted(SCHEMES.keys() - {"fp8_row_tensor", "gptq_8_bits_by_row"})
)
def test_the_miss_log_tunes_a_kernel_that_serves_the_layer(scheme, plugin, tmp_path):
    check_before_and_after_tuning(Block(tmp_path, scheme), plugin)
    assert (plugin.worker().copied_bytes == 0) == scheme.startswith(("plain", "fp8"))


@pytest.mark.parametrize("scheme", ["gptq", "awq"])
def test_the_methods_that_nvidia_takes_are_read_too(scheme, plugin, tmp_path, monkeypatch):
    """On ROCm, vLLM gives such checkpoints to its MoeWNA16Method."""
    module = f"vllm.model_executor.layers.quantization.auto_{scheme}"
    monkeypatch.setattr(f"{module}.check_moe_marlin_supports_layer", lambda *_, **__: True)
    block = Block(tmp_path, scheme)
    check_before_and_after_tuning(block, plugin)
    with engine.worker(block.config):
        assert type(block.build().routed_experts.quant_method).__module__ == module


@pytest.mark.parametrize("scheme", ["plain", "fp8_tensor", "fp8_row", "fp8_block"])
def test_aiters_weights_are_read_as_shuffled(scheme, aiter, plugin, tmp_path, vllms_calls):
    check_before_and_after_tuning(Block(tmp_path, scheme), plugin)
    assert all(name.startswith("Aiter") for name in vllms_calls)
    assert [row["packing"] for row in plugin.misses(TOKENS)] == ["shuffled"]


@pytest.mark.parametrize(
    ("split", "scheme"),
    [
        *(("tensor", scheme) for scheme in ("plain", "awq")),
        *(("expert", scheme) for scheme in ("plain", "compressed_zero_points")),
        ("expert_with_aiter", "plain"),
    ],
)
def test_two_ranks_parts_add_up(split, scheme, plugin, tmp_path, request):
    if split == "expert_with_aiter":  # which turns the map into a mask
        request.getfixturevalue("aiter")
    options = {"tensor_parallel_size": 2, "enable_expert_parallel": split != "tensor"}
    block = Block(tmp_path, scheme, **options)
    assert block.run(1).isnan().all()
    plugin.tune(TOKENS)
    assert error(block.run(0).double() + block.run(1), block.expected()) < BOUND


def test_vllm_still_adds_shared_experts_and_scales_the_routed_ones(plugin, tmp_path):
    block = Block(tmp_path, "plain")
    block.run()
    plugin.tune(TOKENS)
    output = block.run(
        shared_experts=torch.nn.Hardtanh(),
        routed_scaling_factor=0.25,
        routed_scale_mode=RoutedScaleMode.OUTPUT,
    )
    assert error(output, block.expected() / 4 + block.x.clamp(-1, 1)) < BOUND


def test_a_reload_reaches_the_copies(plugin, tmp_path):
    block = Block(tmp_path, "compressed")
    block.run()
    plugin.tune(TOKENS)
    with engine.worker(block.config):
        layer = block.build()
        block.reverse_experts()
        assert error(block.call(layer), block.expected()) > 0.5
        inplace.reload_weights(block.config, layer, block.tensors, None, True)
        assert error(block.call(layer), block.expected()) < BOUND


class Model(torch.nn.ModuleList):
    def load_weights(self, weights):
        list(self[0].load_weights(weights))


@pytest.mark.parametrize("mode", ["layerwise", "direct"])
def test_only_a_tuned_layer_loses_rocms_padding(mode, plugin, tmp_path, monkeypatch):
    monkeypatch.setenv("VLLM_RELOAD_MODE", mode)
    block = Block(tmp_path, "plain")
    for is_tuned in False, True:
        with engine.worker(block.config):
            layer = block.build()
            address = layer.routed_experts.w2_weight.data_ptr()
            block.reverse_experts()
            inplace.reload_weights(block.config, Model([layer]), block.tensors, None, True)
            weight = layer.routed_experts.w2_weight
            assert (weight.is_contiguous(), weight.data_ptr()) == (is_tuned, address)
            assert (error(block.call(layer), block.expected()) < BOUND) == is_tuned
        if not is_tuned:
            plugin.tune(TOKENS)


def test_gelu_is_the_tanh_form(plugin, tmp_path):
    block = Block(tmp_path, "plain")
    block.run(activation="gelu_tanh")
    plugin.tune(TOKENS)
    expected = block.expected(lambda g, u: torch.nn.functional.gelu(g, approximate="tanh") * u)
    assert error(block.run(activation="gelu_tanh"), expected) < BOUND


class GptOss(Block):
    def __init__(self, folder):
        model = engine.MODEL | {"quantization_config": {"quant_method": "gpt_oss_mxfp4"}}
        super().__init__(folder, "plain", model=model, moe_backend="emulation")
        shapes = (EXPERTS, 2 * INTERMEDIATE, HIDDEN), (EXPERTS, HIDDEN, INTERMEDIATE)
        self.stacks = [checkpoints.mxfp4(shape) for shape in shapes]
        self.biases = [torch.randn(shape[:2]).bfloat16() for shape in shapes]

    def load(self, layer):
        for name, stack, bias in zip(("w13", "w2"), self.stacks, self.biases, strict=True):
            values, scales = stack.tensors
            for key, each in {"weight": values.flatten(-2), "weight_scale": scales}.items():
                getattr(layer.routed_experts, f"{name}_{key}").copy_(each)
            getattr(layer.routed_experts, f"{name}_bias").copy_(bias)

    def term(self, expert, row, _):
        w13, w2 = (each.weight[expert].double() for each in self.stacks)
        sums = w13 @ row + self.biases[0][expert]
        gate, up = sums[::2].clamp(max=7), sums[1::2].clamp(-7, 7)
        return w2 @ (gate * torch.sigmoid(1.702 * gate) * (up + 1)) + self.biases[1][expert]


def test_gpt_oss_in_mxfp4(plugin, tmp_path, monkeypatch):
    emulation = "vllm.model_executor.layers.fused_moe.experts.ocp_mx_emulation_moe"
    monkeypatch.setattr(f"{emulation}.has_quark", lambda: True)  # which only its kernel uses
    check_before_and_after_tuning(GptOss(tmp_path), plugin, activation="swigluoai", has_bias=True)


def test_vllms_kernel_runs_once_more_at_each_new_largest_count(plugin, tmp_path, vllms_calls):
    """It sizes a workspace then, which it cannot grow after the first run."""
    block = Block(tmp_path, "plain")
    block.run()
    plugin.tune(TOKENS)
    with engine.worker(block.config):
        experts, counts = block.build().routed_experts, []
        for tokens in 4, 4, 3, 5, 5:
            vllms_calls.clear()
            output = experts.forward_modular(block.x[:tokens], block.routing[:tokens], IDS[:tokens])
            assert error(output, block.expected()[:tokens]) < BOUND
            counts.append(len(vllms_calls))
    assert counts == [1, 0, 0, 1, 0]


LEFT = {
    "erf": ("plain", {}, {"activation": "gelu"}, "lacks the activation gelu"),
    "limit": ("plain", {}, {"swiglu_limit": 10.0}, "lacks the activation silu"),
    "lora": ("awq", {"enable_lora": True}, {}, "LoRA"),
    "balancer": (
        "compressed",
        {"tensor_parallel_size": 2, "enable_expert_parallel": True, "enable_eplb": True},
        {"enable_eplb": True},
        "load balancer",
    ),
}


@pytest.mark.parametrize("case", LEFT)
def test_what_we_cannot_serve_is_left_with_a_warning(case, plugin, tmp_path, warned):
    scheme, arguments, settings, reason = LEFT[case]
    block = Block(tmp_path, scheme, **arguments)
    with engine.worker(block.config):
        experts = block.build(**settings).routed_experts
        assert experts.forward_modular(block.x, block.routing, IDS).isnan().all()
    assert [reason in each for each in warned] == [True]
    assert not plugin.misses(TOKENS)


def test_every_kernel_that_the_plugin_names_is_vllms():
    from vllm.model_executor.layers.fused_moe import experts

    from cktune.vllm.experts import SHUFFLES

    sources = "".join(each.read_text() for each in Path(experts.__file__).parent.glob("*.py"))
    assert [name for name in SHUFFLES if f"\nclass {name}(" not in sources] == []
