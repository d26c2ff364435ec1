"""Reorders an expert layer's parameters in memory, for kernels that read weights along k.

A parameter keeps its shape and its values, and gets new memory with other strides. Whatever still
refers to the old memory would no longer be the layer's weight, so such a layer is left as it is.
"""

from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from .calls import is_captured, layer_of, number_of_layer

TRAINED = "its weights cannot be reordered once they were trained"
IN_GRAPH = "its weights cannot be reordered in a graph"
SHARED = "its weights cannot be reordered while another tensor shares their memory"

Astray = list[tuple[Tensor, bool]]  # each parameter, and whether its last two axes change places

_pinned: WeakKeyDictionary[nn.Module, str] = WeakKeyDictionary()


def out_of_order(parameters: dict[str, Tensor], transposed: bool) -> Astray:
    astray = []
    for name, parameter in parameters.items():
        if transposed and name in ("w13", "w2"):
            _, depth, rows = parameter.shape
            if parameter.stride() != (rows * depth, 1, depth):
                astray.append((parameter, True))
        elif not parameter.is_contiguous():
            astray.append((parameter, False))
    return astray


def put_in_order(astray: Astray) -> None:
    for parameter, swaps in astray:
        with torch.inference_mode(parameter.is_inference()):
            data = parameter.data
            parameter.data = data.mT.contiguous().mT if swaps else data.contiguous()


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def note_training(identity: int) -> None:
    """An optimizer's state has the strides that its parameters had, and fused ones insist on that.
    Takes id(layer), as number_of_layer() does."""
    _pinned[layer_of(number_of_layer(identity))] = TRAINED


def _owners(tensor: Tensor) -> int:
    storage = tensor.untyped_storage()
    return int(torch._C._storage_Use_Count(storage._cdata))


def obstacle(layer: nn.Module, astray: Astray, compiled: bool) -> str | None:
    """FSDP and flat buffers update a parameter through another tensor on the same memory. A CUDA
    graph keeps the address that it has captured, and nothing tells us when it is gone."""
    if is_captured(astray[0][0]):
        _pinned.setdefault(layer, IN_GRAPH)
    if layer in _pinned or compiled:
        return _pinned.get(layer, IN_GRAPH)
    alone = _owners(torch.empty(1, device="cpu"))
    return SHARED if any(_owners(parameter) > alone for parameter, _ in astray) else None
