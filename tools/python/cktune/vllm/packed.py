"""Second copies of 4-bit and 8-bit weights, in our packed layout.

vLLM repacks such weights for its own kernel after loading, and keeps that kernel for the calls
that we decline. So our copy is made first, from the tensors as the checkpoint has them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from vllm.model_executor.model_loader.reload import inplace
from vllm.model_executor.utils import is_weights_pre_processed

from ..program import Cells
from ..pytorch.operators import DTYPES
from ..pytorch.packed import Format, PackedWeight, pack_weight
from . import wrap
from .serving import warn_once, worker

TWICE_THE_MEMORY = (
    "cktune keeps its own copy of each tuned 4-bit or 8-bit weight, so those take twice their "
    "memory; if the model no longer fits, tune only some of its layers"
)


@dataclass
class Stored:
    """A weight, or a stack of them, as a checkpoint of this format has it."""

    format: Format
    weight_dtype: Any
    values: Tensor
    scales: Tensor
    zero_points: Tensor | None = None

    def sizes(self) -> tuple[int, int, int]:
        """n, k, and the values of k that share a scale."""
        n, groups = self.scales.shape[-2:]
        if self.format in ("gptq", "awq"):
            n, groups = groups, n
        bits = 8 if self.weight_dtype == "int8" else 4
        k = self.values.shape[-2:].numel() * self.values.itemsize * 8 // bits // n
        return n, k, k // groups


class Copy:
    """A layer's weights and biases. It stays empty unless some count of tokens has a kernel.

    `cells` is the layer's problem, less its count of tokens, whose column is `tokens_column`.
    """

    def __init__(
        self,
        stored: Sequence[Stored],
        biases: Sequence[Tensor | None],
        cells: Cells,
        tokens_column: str,
    ) -> None:
        first = stored[0]
        _, k, group = first.sizes()
        self.scale = "row" if group == k and group not in (32, 64, 128) else f"group{group}"
        self.scale = "mx" if first.format == "mxfp4" else self.scale
        self.dtype, self.tokens_column = DTYPES[str(cells["dtype"])], tokens_column
        self.cells = {**cells, "weight_dtype": first.weight_dtype, "packing": "packed_v1"}
        self.cells |= {"scale": self.scale, "zero_points": int(first.zero_points is not None)}
        self.weights: list[PackedWeight] = []
        self.biases: list[Tensor | None] = []
        if worker().copy_probe.finds_any(self.cells, tokens_column, first.values):
            warn_once(TWICE_THE_MEMORY)
            self.weights = [self._pack(each) for each in stored]
            self.biases = [b if b is None else b.to(self.dtype, copy=True) for b in biases]
            worker().copied_bytes += sum(each.data.nbytes for each in self.weights)

    def look_up(self, tokens: int, like: Tensor) -> None:
        """Puts a call of an empty copy into the miss log."""
        worker().copy_probe.finds({**self.cells, self.tokens_column: tokens}, like)

    def _pack(self, stored: Stored) -> PackedWeight:
        return pack_weight(
            stored.values,
            stored.scales,
            stored.zero_points,
            format=stored.format,
            weight_dtype=stored.weight_dtype,
            dtype=self.dtype,
            scale=self.scale,
            server=worker().copy_probe,
        )

    def refresh(self, stored: Sequence[Stored], biases: Sequence[Tensor | None]) -> None:
        """Takes reloaded weights. Captured graphs hold the addresses, so it writes in place."""
        for weight, source in zip(self.weights, stored, strict=False):
            weight.data.copy_(self._pack(source).data)
        for bias, new in zip(self.biases, biases, strict=False):
            if bias is not None:
                bias.copy_(new)


def holds_checkpoint() -> bool:
    """False while a loader hands over weights that another process has repacked already."""
    return not is_weights_pre_processed()


def _reload(
    original: Callable[..., None],
    config: object,
    model: nn.Module,
    weights: object,
    is_checkpoint_format: bool,
    **keywords: object,
) -> None:
    if not is_checkpoint_format and worker().copied_bytes:
        raise ValueError(
            "cktune cannot update its copies of the weights from vLLM's repacked ones; "
            "reload with is_checkpoint_format=True, or start without CKTUNE_ENABLE"
        )
    original(config, model, weights, is_checkpoint_format, **keywords)


def install() -> None:
    wrap(inplace, "reload_weights_from_iterator", _reload)
