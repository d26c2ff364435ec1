"""Expert layers, from the router's choices to this rank's sum.

vLLM runs them inside an operator of its own, so they need none of ours. It still routes, runs the
shared experts, and adds up the ranks' outputs. 16-bit and fp8 weights are read where they are.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import torch
from torch import Tensor
from vllm.model_executor.layers.fused_moe import RoutedExperts
from vllm.model_executor.layers.fused_moe.prepare_finalize.no_dp_ep import (
    MoEPrepareAndFinalizeNoDPEPModular,
)

from ..pytorch import moe
from ..pytorch.operators import TYPE_NAMES
from . import wrap
from .packed import Copy, Stored, holds_checkpoint
from .serving import Layer, leave, worker

# vLLM's gelu is the erf form, which we lack.
ACTIVATIONS = {
    "silu": ("silu", "halves"),
    "gelu_tanh": ("gelu", "halves"),
    "swigluoai": ("swiglu", "interleaved"),
    "silu_no_mul": ("silu", "none"),
    "gelu_tanh_no_mul": ("gelu", "none"),
    "relu2_no_mul": ("relu2", "none"),
}

# The kernels whose weights we can read in place, and whether they have shuffled them.
SHUFFLES = {
    "TritonExperts": False,
    "TritonOrDeepGemmExperts": False,
    "TritonOrCutlassExperts": False,
    "DeepGemmExperts": False,
    "CutlassExpertsFp8": False,
    "AiterUnquantizedExperts": True,
    "AiterFp8BlockExperts": True,
    "AiterFp8TensorExperts": True,
    "AiterFp8ChannelExperts": True,
}

Reader = Callable[[Any, Callable[[str], Any]], Stored]  # takes w13's or w2's tensors by suffix


def _gptq(method: Any, get: Callable[[str], Any]) -> Stored:
    return Stored("gptq", f"int{method.quant_config.weight_bits}", get("qweight"), get("scales"))


def _awq(method: Any, get: Callable[[str], Any]) -> Stored:
    zero_points = get("qzeros") if method.quant_config.zero_point else None
    return Stored("awq", "int4", get("qweight"), get("scales"), zero_points)


def _compressed_tensors(method: Any, get: Callable[[str], Any]) -> Stored:
    tensors = get("weight_packed"), get("weight_scale"), get("weight_zero_point")
    return Stored("compressed-tensors", f"int{method.num_bits}", *tensors)


def _wna16(method: Any, get: Callable[[str], Any]) -> Stored:
    """Its loader turns GPTQ and AWQ into compressed-tensors' order, in bytes in place of words."""
    config, zero_points = method.quant_config, None
    if config.has_zp:
        by_groups = get("qzeros").mT
        zero_points = by_groups.flatten().view(torch.int32).view(*by_groups.shape[:2], -1).mT
    tensors = get("qweight").view(torch.int32), get("scales"), zero_points
    return Stored("compressed-tensors", f"int{config.weight_bits}", *tensors)


def _mxfp4(method: Any, get: Callable[[str], Any]) -> Stored:
    return Stored("mxfp4", "fp4", get("weight"), get("weight_scale"))


_COMPRESSED = "quantization.compressed_tensors.compressed_tensors_moe.compressed_tensors_moe"

# Each class under vllm.model_executor.layers, and the reader of weights that we must copy.
METHODS: dict[str, Reader | None] = {
    "fused_moe.unquantized_fused_moe_method.UnquantizedFusedMoEMethod": None,
    "quantization.fp8.Fp8MoEMethod": None,
    "quantization.quark.quark_moe.QuarkW8A8Fp8MoEMethod": None,
    f"{_COMPRESSED}_w8a8_fp8.CompressedTensorsW8A8Fp8MoEMethod": None,
    f"{_COMPRESSED}_wna16.CompressedTensorsWNA16MoEMethod": _compressed_tensors,
    "quantization.auto_gptq.AutoGPTQMoEMethod": _gptq,
    "quantization.auto_awq.AutoAWQMoEMethod": _awq,
    "quantization.moe_wna16.MoeWNA16Method": _wna16,
    "quantization.mxfp4.GptOssMxfp4MoEMethod": _mxfp4,
}
_readers: dict[type, Reader | None] = {}


class Experts(Layer):
    def __init__(self, layer: Any) -> None:
        self.layer = layer
        self.copy: Copy | None = None
        activation, gate = ACTIVATIONS[layer.activation.value]
        on_input = int(layer.apply_router_weight_on_input)
        self.settings = {"activation": activation, "gate": gate, "weight_on_input": on_input}

    def cells(self, experts: int, hidden: int, intermediate: int) -> dict[str, object]:
        """The layer's problem, less its tokens and its weights' type."""
        layer = self.layer
        cells = {"op": "moe", "dtype": TYPE_NAMES[layer.moe_config.in_dtype], **self.settings}
        cells |= {"hidden": hidden, "intermediate": intermediate, "experts": experts}
        cells |= {"top_k": layer.top_k + layer.expert_map_manager.num_fused_shared_experts}
        cells |= {"global_experts": 0 if layer._expert_map is None else len(layer._expert_map)}
        return cells | {"epilogue": "none" if _biases(layer)[0] is None else "bias"}

    def copy_weights(self, stored: list[Stored]) -> None:
        hidden, intermediate, _ = stored[1].sizes()
        cells = self.cells(len(stored[1].values), hidden, intermediate)
        self.copy = Copy(stored, _biases(self.layer), cells, "tokens")

    def drop_padding(self) -> None:
        """On ROCm, vLLM pads the rows of 16-bit weights to speed its own kernel up, and ours cannot
        read those. A tuned layer loses the padding, and vLLM adds none on a reload."""
        w13, w2 = self.layer.w13_weight, self.layer.w2_weight
        if worker().copy_probe.finds_any(self.cells(*w2.shape), "tokens", w2):
            w13.data, w2.data = w13.data.contiguous(), w2.data.contiguous()

    def run(self, x: Tensor, weights: Tensor, ids: Tensor) -> Tensor | None:
        layer = self.layer
        # For aiter, layer.expert_map is a mask.
        given: dict[str, Any] = {**self.settings, "expert_map": layer._expert_map}
        if self.copy is None:
            w13, w2 = layer.w13_weight, layer.w2_weight
            if _is_padded(layer):  # so it is not tuned, and this is for the miss log
                worker().copy_probe.finds(self.cells(*w2.shape) | {"tokens": len(x)}, x)
                return None
            kernel = layer.quant_method.moe_kernel.fused_experts
            given |= {"w13_scales": kernel.w1_scale, "w2_scales": kernel.w2_scale}
            given |= {"b13": kernel.w1_bias, "b2": kernel.w2_bias}
            given |= {"shuffled": SHUFFLES[type(kernel).__name__]}
        elif self.copy.weights:
            w13, w2 = self.copy.weights
            given["b13"], given["b2"] = self.copy.biases
        else:
            self.copy.look_up(len(x), x)
            return None
        return moe(x, w13, w2, weights, ids, **given, server=worker().server)


def _tensor(layer: Any, weight: str, suffix: str) -> Tensor | None:
    return getattr(layer, f"{weight}_{suffix}", None)


def _is_padded(layer: Any) -> bool:
    return not (layer.w13_weight.is_contiguous() and layer.w2_weight.is_contiguous())


def _biases(layer: Any) -> list[Tensor | None]:
    """GPTQ's method makes biases for every model, and drops those that were not loaded."""
    used = layer.moe_config.has_bias or layer._loaded_expert_biases
    return [getattr(layer, name, None) if used else None for name in ("w13_bias", "w2_bias")]


def _obstacle(method: Any, layer: Any) -> str | None:
    """What makes the layer another computation than cktune.moe."""
    config, name = layer.moe_config, layer.activation.value
    parallel = config.moe_parallel_config
    constants = config.swiglu_limit, config.swiglu_alpha, config.swiglu_beta
    usual = (7, 1.702, 1) if name == "swigluoai" else (None, 1, 0)
    are_usual = all(own in (None, each) for own, each in zip(constants, usual, strict=True))
    if name not in ACTIVATIONS or not are_usual:
        return f"it lacks the activation {name} with their limit, alpha and beta"
    if config.in_dtype not in (torch.float16, torch.bfloat16) or config.qat_activation_key:
        return "their activations are not plain fp16 or bf16"
    if layer.apply_router_weight_on_input and _biases(layer)[0] is not None:
        return "they apply the routing weight before a bias"
    if config.is_lora_enabled:
        return "they have LoRA adapters"
    if parallel.dp_size > 1 or parallel.use_all2all_kernels:
        return "their kernel exchanges tokens between GPUs"
    if method.is_monolithic:
        return "their kernel does the routing too; choose another with --moe-backend"
    return None


def _obstacle_to_reading(method: Any, layer: Any) -> str | None:
    name = type(method.moe_kernel.fused_experts).__name__
    if name not in SHUFFLES or (SHUFFLES[name] and layer.activation.value == "swigluoai"):
        return f"it cannot read the weights of {name}; it can with --moe-backend triton"
    if _is_padded(layer) and not (layer.w2_weight.itemsize == 2 and holds_checkpoint()):
        return "their rows are padded; set VLLM_ROCM_MOE_PADDING=0"
    if method.moe_quant_config.block_shape not in (None, [128, 128]):
        return "their blocks of scales are not 128 by 128"
    return None


def _obstacle_to_copying(layer: Any, stored: Stored) -> str | None:
    if stored.weight_dtype not in ("int4", "int8", "fp4"):
        return f"it has no kernel for {stored.weight_dtype}"
    if layer.activation.value == "swigluoai" and stored.format != "mxfp4":
        return "the order of their gate's rows is unknown"
    if layer.moe_config.moe_parallel_config.enable_eplb:
        return "the load balancer would not move its copies of the weights"
    return None


def _copy(method: Any, layer: Any, read: Reader) -> str | None:
    """Returns what keeps the layer from being served."""
    if not holds_checkpoint():
        return "their weights were repacked by another process"
    stored = [read(method, partial(_tensor, layer, name)) for name in ("w13", "w2")]
    if obstacle := _obstacle_to_copying(layer, stored[0]):
        return obstacle
    if hasattr(layer, "cktune"):
        layer.cktune.copy.refresh(stored, _biases(layer))
    else:
        layer.cktune = Experts(layer)
        layer.cktune.copy_weights(stored)
    return None


def _after_loading(original: Callable[..., None], method: Any, layer: Any) -> None:
    if type(method) not in _readers or layer.quant_method is not method:
        return original(method, layer)
    read, obstacle = _readers[type(method)], _obstacle(method, layer)
    if read and not obstacle:
        obstacle = _copy(method, layer, read)
    original(method, layer)
    if not read and not obstacle:
        obstacle = _obstacle_to_reading(method, layer)
    if obstacle:
        leave("expert layers", obstacle)
    elif not hasattr(layer, "cktune"):
        layer.cktune = Experts(layer)
        if _is_padded(layer):
            layer.cktune.drop_padding()


def _forward(
    original: Callable[..., Tensor],
    layer: Any,
    x: Tensor,
    topk_weights: Tensor,
    topk_ids: Tensor,
    *shared: Any,
    **named: Any,
) -> Tensor:
    def theirs() -> Tensor:
        return original(layer, x, topk_weights, topk_ids, *shared, **named)

    served, method = getattr(layer, "cktune", None), layer.quant_method
    # After loading, LoRA replaces the method, and some models take over the sum over the choices.
    if (
        served is None
        or type(method) not in _readers
        or type(method.moe_kernel.prepare_finalize) is not MoEPrepareAndFinalizeNoDPEPModular
        or method.moe_kernel.fused_experts.post_gemm2_hook
        or layer.moe_config.use_deferred_moe_finalize
    ):
        return theirs()
    return served.choose(len(x), lambda: served.run(x, topk_weights, topk_ids), theirs)


def install() -> None:
    for path, read in METHODS.items():
        module, _, name = path.rpartition(".")
        method = getattr(import_module(f"vllm.model_executor.layers.{module}"), name)
        _readers[method] = read
        wrap(method, "process_weights_after_loading", _after_loading)
    wrap(RoutedExperts, "forward_modular", _forward)
