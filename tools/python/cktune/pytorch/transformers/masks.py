"""The mask of attn_implementation="cktune", which is made once for each forward pass.

transformers describes a mask by nested functions. Those that we know become sequences, and no
tensor of queries by keys is built unless the model's own code comes to need one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only
from transformers import masking_utils as masking
from transformers.utils.import_utils import is_tracing

from .sequences import CAUSAL, CAUSAL_TOP_LEFT, NO_MASK, Sequences, leading_keys, packed, padded

CUSTOM = "its mask is a custom one"
HOLES = "its padding has holes, or is not all on one side"
UNREAD = "its mask cannot be read while a graph is made"

_ALL_OF = masking.and_masks().__code__
_WINDOW = masking.sliding_window_overlay(1).__code__
_PACKED = masking.packed_sequence_mask_function(None).__code__
_REMAP = getattr(masking, "remap_positions_for_packed_sequence", None)  # in later versions
_REMAPPED = _REMAP and _REMAP(None, None).__code__


def additive(seen: Tensor, dtype: torch.dtype) -> Tensor:
    """sdpa's mask of booleans, as eager attention adds it to the scores."""
    zero = torch.zeros((), dtype=dtype, device=seen.device)
    return torch.where(seen, zero, torch.finfo(dtype).min)


class Mask(Tensor):
    """To a model, this is the mask that eager attention adds to the scores. It has no memory, and
    any operator on it works on that mask instead. From then on it counts as a custom mask, since
    the model may have changed it.

    It has either `sequences`, or the `reason` for none and `seen`, the mask as sdpa takes it.
    """

    __torch_function__ = torch._C._disabled_torch_function_impl

    sizes: tuple[int, int, int, int]
    element_type: torch.dtype
    sequences: Sequences | None
    reason: str | None
    seen: Tensor | None
    added: Tensor | None  # once it is built
    launches: dict[Any, Any]  # attention.py keeps here what all layers share

    def __new__(cls, sizes: tuple[int, int, int, int], dtype: Any, device: Any) -> "Mask":
        mask: Mask = Tensor._make_wrapper_subclass(cls, sizes, dtype=dtype, device=device)
        mask.sizes, mask.element_type, mask.launches = sizes, dtype, {}
        mask.sequences = mask.reason = mask.seen = mask.added = None
        return mask

    @classmethod
    def __torch_dispatch__(cls, operator: Any, _: Any, arguments: Any, keywords: Any = None) -> Any:
        def hand_over(mask: Mask) -> Tensor:
            added = mask.for_eager(mask.device)
            mask.sequences, mask.seen, mask.reason = None, None, CUSTOM
            return added

        arguments, keywords = tree_map_only(Mask, hand_over, (arguments, keywords or {}))
        return operator(*arguments, **keywords)

    # torch.compile can read these two, and not the tensor's own.
    @property
    def shape(self) -> torch.Size:
        return torch.Size(self.sizes)

    @property
    def dtype(self) -> torch.dtype:
        return self.element_type

    def to(self, *arguments: Any, **keywords: Any) -> Tensor:
        """A model that is spread over several GPUs moves the mask from one to the next."""
        like = torch.empty(0, dtype=self.dtype, device=self.device).to(*arguments, **keywords)
        if self.sequences is None or like.dtype != self.dtype or keywords.get("copy"):
            return super().to(*arguments, **keywords)
        if like.device == self.device:
            return self
        moved = Mask(self.sizes, self.dtype, like.device)
        moved.sequences, moved.launches = self.sequences, self.launches
        return moved

    def for_sdpa(self, device: torch.device) -> Tensor:
        if self.seen is None and self.sequences is not None:
            batch, _, queries, keys = self.sizes
            self.seen = self.sequences.dense(batch, queries, keys, device)
        return (self.added if self.seen is None else self.seen).to(device)

    def for_eager(self, device: torch.device) -> Tensor:
        if self.added is None:
            self.added = additive(self.for_sdpa(device), self.dtype)
        return self.added.to(device)


@dataclass
class _Pattern:
    """What a mask function asks of a key, beside the padding."""

    causal: bool = False
    window: int | None = None  # with the query's own position
    sequence_numbers: Tensor | None = None
    remapped: bool = False  # positions start anew in each packed sequence

    def add(self, function: Callable[..., Any]) -> bool:
        """False for a function that we do not know."""
        if function is masking.causal_mask_function:
            self.causal = True
            return True
        code = getattr(function, "__code__", False)
        if code not in (_ALL_OF, _WINDOW, _PACKED, _REMAPPED):
            return function is masking.bidirectional_mask_function
        held = function.__closure__[0].cell_contents  # type: ignore[index]
        if code is _ALL_OF:
            return all(map(self.add, held))
        if code is _REMAPPED:
            self.remapped = True
            return self.add(held)
        if code is _WINDOW and self.window is None:
            self.window = held
            return bool(held > 1)
        if code is _PACKED and self.sequence_numbers is None:
            self.sequence_numbers = held
            return True
        return False


@dataclass
class _Request:
    """The arguments of a mask function of transformers. The offsets are positions in the text."""

    batch: int
    queries: int
    keys: int
    query_offset: Any  # a tensor in a static cache
    key_offset: int
    padding: Tensor | None
    device: torch.device
    may_skip: bool  # False in a decoding step that may be compiled, which must keep its form

    def sequences(self, function: Callable[..., Any]) -> Sequences | str:
        """Or the reason why there are none."""
        pattern = _Pattern()
        if not pattern.add(function) or (pattern.window and not pattern.causal):
            return CUSTOM
        mask = CAUSAL if pattern.causal else NO_MASK
        window = pattern.window - 1 if pattern.window and pattern.window < self.keys else 0
        if pattern.sequence_numbers is not None:
            return self._packed(pattern.sequence_numbers, mask, window)
        if pattern.remapped:
            return CUSTOM
        end = self.query_offset + (self.queries - self.key_offset) if pattern.causal else self.keys
        if self.padding is None:
            return self._unpadded(mask, window, end)
        return UNREAD if is_tracing(self.padding) else self._padded(mask, window, int(end))

    def _unpadded(self, mask: int, window: int, end: Any) -> Sequences | str:
        if not isinstance(end, Tensor):
            if mask == CAUSAL and not self.queries <= end <= self.keys:
                return CUSTOM
            if mask == NO_MASK or (self.may_skip and end == self.keys):
                return Sequences(mask, window)
            if self.may_skip and end == self.queries:
                return Sequences(CAUSAL_TOP_LEFT, window)
        return Sequences(mask, window, leading_keys(self.batch, self.queries, end, self.device))

    def _padded(self, mask: int, window: int, end: int) -> Sequences | str:
        """This waits for the device, as transformers' own masks do."""
        real = self.padding.cpu().numpy()[:, self.key_offset : self.key_offset + end]
        if real.shape != (self.batch, end) or real.dtype != bool or not 0 < end <= self.keys:
            return CUSTOM
        if real.all():
            return self._unpadded(mask, window, end)
        return padded(real, mask, window, self.queries, self.device) or HOLES

    def _packed(self, numbers: Tensor, mask: int, window: int) -> Sequences | str:
        if is_tracing(numbers):
            return UNREAD
        whole = numbers.shape == (self.batch, self.queries) == (self.batch, self.keys)
        if not whole or self.padding is not None or self.query_offset or self.key_offset:
            return CUSTOM
        return packed(numbers.cpu().numpy(), mask, window, self.device) or CUSTOM


def make_mask(
    batch_size: int,
    q_length: int,
    kv_length: int,
    q_offset: Any = 0,
    kv_offset: int = 0,
    mask_function: Callable[..., Any] = masking.causal_mask_function,
    attention_mask: Tensor | None = None,
    dtype: torch.dtype = torch.float32,
    device: Any = "cpu",
    **options: Any,
) -> Tensor | None:
    """Takes the arguments of masking_utils.eager_mask, and stands for its result."""
    place = batch_size, q_length, kv_length, q_offset, kv_offset
    if torch.compiler.is_compiling() or torch.jit.is_tracing():
        return masking.eager_mask(
            *place, mask_function, attention_mask, dtype=dtype, device=device, **options
        )
    may_skip = options.get("allow_is_causal_skip", True) or q_length > 1
    found = _Request(*place, attention_mask, device, may_skip).sequences(mask_function)
    mask = Mask((batch_size, 1, q_length, kv_length), dtype, device)
    if isinstance(found, str):
        mask.reason = found
        options["allow_is_causal_skip"] = False
        mask.seen = masking.sdpa_mask(
            *place, mask_function, attention_mask, device=device, **options
        )
        return None if mask.seen is None else mask
    if found.mask == NO_MASK and found.table is None and options.get("allow_is_bidirectional_skip"):
        return None
    mask.sequences = found
    return mask
