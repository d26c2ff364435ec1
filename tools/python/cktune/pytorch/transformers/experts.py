"""experts_implementation="cktune".

A layer is served only if all of it is known: its gate, its activation and each of its parameters.
That is checked on every call, so a layer that was changed in the meantime is never served wrongly.
"""

import ctypes
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from transformers.integrations import finegrained_fp8, moe

from ...library import Error
from .. import call_path
from ..call_path import Outcome
from ..operators import TYPE_NAMES, define_inference, learns
from ..process import REASONS, SERVED
from ..server import REMEMBERED_PROBLEMS, problem_and_pointers
from . import strides
from .calls import (
    HALF_TYPES,
    TRAINING,
    WRONG_TYPE,
    attempt,
    count,
    is_captured,
    layer_of,
    number_of_layer,
    on_pytorch,
    reason_in_tensors,
)
from .gates import gate_of

OPERATOR = "experts"
FP8_BLOCK = 128

# Each parameter's name in cktune_expert_pointers.
POINTERS = {
    **dict.fromkeys(("gate_up_proj", "up_proj"), "w13"),
    **dict.fromkeys(("gate_up_proj_bias", "up_proj_bias"), "b13"),
    **dict.fromkeys(("gate_up_proj_scale_inv", "up_proj_scale_inv"), "w13_scales"),
    "down_proj": "w2",
    "down_proj_bias": "b2",
    "down_proj_scale_inv": "w2_scales",
}

_LAUNCH_NOTHING = call_path.Launcher(lambda *_: None)


def _parameters(layer: nn.Module) -> dict[str, Tensor] | None:
    """None if the layer has more than we know of."""
    given = {POINTERS.get(name, ""): p for name, p in layer._parameters.items() if p is not None}
    more = layer._buffers or layer._modules.keys() - {"act_fn"}
    if more or "" in given or vars(layer).get("has_post_expert_norm"):
        return None
    return given


@lru_cache(REMEMBERED_PROBLEMS)
def _problem(
    x: tuple[torch.dtype, torch.Size],
    top_k: int,
    activation: str,
    gate: str,
    transposed: bool,
    parameters: tuple[tuple[str, torch.dtype, torch.Size], ...],
) -> tuple[Any, Any] | str:
    """The problem and the places of its pointers, or the reason why there is none."""
    dtype, (tokens, hidden) = x
    found = {name: (kind, tuple(shape)) for name, kind, shape in parameters}
    if len(found.get("w2", (dtype, ()))[1]) != 3:
        return REASONS[Outcome.ARGUMENTS]
    experts, intermediate = found["w2"][1][0], found["w2"][1][1 if transposed else 2]
    rows = intermediate * (1 if gate == "none" else 2)
    biased, scaled = "b2" in found, "w2_scales" in found
    wanted = {}
    for name, n, k in (("13", rows, hidden), ("2", hidden, intermediate)):
        shape = (experts, k, n) if transposed else (experts, n, k)
        wanted[f"w{name}"] = torch.float8_e4m3fn if scaled else dtype, shape
        if biased:
            wanted[f"b{name}"] = dtype, (experts, n)  # type: ignore[assignment]
        if scaled:
            wanted[f"w{name}_scales"] = torch.float32, (experts, n / FP8_BLOCK, k / FP8_BLOCK)
    if found != wanted or dtype not in HALF_TYPES or (scaled and transposed):
        return WRONG_TYPE
    cells = {"op": "moe", "dtype": TYPE_NAMES[dtype], "activation": activation, "gate": gate}
    cells |= {"epilogue": "bias"} if biased else {}
    cells |= {"weight_dtype": "fp8", "quantize": "fp8", "scale": "block"} if scaled else {}
    sizes = {"tokens": tokens, "hidden": hidden, "intermediate": intermediate}
    names = "a", "moe.ids", "moe.weights", *(f"moe.{name}" for name in found)
    try:
        key = *cells.items(), *sizes.items(), ("experts", experts), ("top_k", top_k)
        return problem_and_pointers(key, names)
    except Error as error:
        return str(error)


def _launch(
    layer: nn.Module, x: Tensor, ids: Tensor, weights: Tensor, compiled: bool
) -> Tensor | str:
    """The output, or the reason for none."""
    given, transposed = _parameters(layer), layer.is_transposed
    if given is None:
        return "it has more than weights and biases"
    if not (gate := gate_of(layer)):
        return "no kernel has its gate or its activation"
    if x.dim() != 2 or ids.dim() != 2 or not weights.shape == ids.shape == (len(x), ids.shape[1]):
        return REASONS[Outcome.ARGUMENTS]
    kinds = tuple([(name, each.dtype, each.shape) for name, each in given.items()])
    found = _problem((x.dtype, x.shape), ids.shape[1], *gate, transposed, kinds)
    if isinstance(found, str):
        return found
    problem, pointers = found
    tensors = [
        x.contiguous(),
        ids.int().contiguous(),
        weights.float().contiguous(),
        *given.values(),
    ]
    addresses = (ctypes.c_void_p * len(tensors))(*[each._cdata for each in tensors])
    out = torch.empty_like(tensors[0])
    call = "cktune_torch_run", out, problem, len(tensors), addresses, pointers
    if astray := strides.out_of_order(given, transposed):
        reason = strides.obstacle(layer, astray, compiled)
        if reason := reason or attempt(*call, launcher=_LAUNCH_NOTHING):
            return reason
        strides.put_in_order(astray)
    return attempt(*call) or out


def _by_transformers(layer: nn.Module, x: Tensor, ids: Tensor, weights: Tensor) -> Tensor:
    """Its default. On most GPUs grouped_mm waits for the routing, so a graph gets batched_mm, as
    it would from generate()."""
    in_fp8 = isinstance(layer, finegrained_fp8.FP8Experts)
    functions = finegrained_fp8.ALL_FP8_EXPERTS_FUNCTIONS if in_fp8 else moe.ALL_EXPERTS_FUNCTIONS
    name = "auto" if "auto" in functions else "batched_mm" if is_captured(x) else "grouped_mm"
    return functions[name](layer, x, ids, weights)


def _run(layer: nn.Module, x: Tensor, ids: Tensor, weights: Tensor, compiled: bool) -> Tensor:
    found = _launch(layer, x, ids, weights, compiled)
    if not isinstance(found, str):
        count(OPERATOR, SERVED)
        return found
    count(OPERATOR, found)
    if found != REASONS[Outcome.NO_KERNEL]:
        return _by_transformers(layer, x, ids, weights)
    with on_pytorch():
        return _by_transformers(layer, x, ids, weights)


def _run_in_graph(_: Tensor, x: Tensor, ids: Tensor, weights: Tensor, *rest: Any) -> Tensor:
    with torch.no_grad():
        return _run(layer_of(rest[-1]), x, ids, weights, compiled=True).contiguous()


# It takes the parameters only so that the graph depends on them.
_in_graph = define_inference(
    "transformers_experts(Tensor x, Tensor ids, Tensor weights, Tensor[] parameters, int layer) "
    "-> Tensor",
    lambda x, *_: x.new_empty(x.shape),
    _run_in_graph,
)


def forward(
    layer: nn.Module, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor
) -> Tensor:
    inputs = hidden_states, top_k_index, top_k_weights
    parameters = [each for each in layer._parameters.values() if each is not None]
    if torch.compiler.is_compiling():  # with an adapter's, since our operator has no gradient
        parameters = list(layer.parameters())
    reason = reason_in_tensors((*inputs, *parameters)) or (TRAINING if layer.training else None)
    if reason:
        count(OPERATOR, reason)
        if layer.is_transposed and layer.training and learns(parameters):
            strides.note_training(id(layer))
        return _by_transformers(layer, *inputs)
    if torch.compiler.is_compiling():
        return _in_graph(*inputs, parameters, number_of_layer(id(layer)))
    return _run(layer, *inputs, compiled=False)
