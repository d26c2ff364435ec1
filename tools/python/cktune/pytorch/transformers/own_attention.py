"""A model's own attention: sdpa where the model allows it and sdpa can do it, and else eager."""

import inspect
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from .calls import on_pytorch
from .masks import Mask, additive
from .sequences import CAUSAL, NO_MASK

Attention = Callable[..., tuple[Tensor, Tensor | None]]

_KNOWN_KEYWORDS = {"dropout", "scaling", "is_causal", "softcap", "s_aux", "output_attentions"}
_FUSED_FLAGS = ("_supports_sdpa", "_supports_flash_attn", "_supports_flex_attn")


class OwnCode(NamedTuple):
    """What transformers has for one class of attention layer."""

    eager_name: tuple[str, str] | None  # the module and the function, which a graph cannot hold
    takes_sdpa: bool = True
    takes_fused: bool = True  # the layer's arguments say all, so a fused kernel may stand in
    other_keywords: tuple[str, ...] = ()  # that its functions heed, and our kernels do not

    def eager(self) -> Attention | None:
        return self.eager_name and getattr(sys.modules[self.eager_name[0]], self.eager_name[1])


def _eager_name(layer_type: type) -> tuple[str, str] | None:
    """Of the function that the layer's forward() names as its default."""
    for each in layer_type.__mro__:
        forward = inspect.unwrap(vars(each).get("forward", object))
        home = sys.modules.get(forward.__module__)
        for name in forward.__code__.co_names if inspect.isfunction(forward) else ():
            if name.endswith("eager_attention_forward") and hasattr(home, name):
                return forward.__module__, name
    return None


def _models_beside(layer_type: type) -> list[type]:
    """The model classes of the file that has the layer, or else of the one that has its parent."""
    for each in layer_type.__mro__:
        names = (
            vars(sys.modules[each.__module__]).values() if each.__module__ in sys.modules else ()
        )
        classes = [
            one for one in names if isinstance(one, type) and one.__module__ == each.__module__
        ]
        if models := [one for one in classes if issubclass(one, PreTrainedModel)]:
            return models
    return []


def _models_of(layer_type: type, config_type: type) -> list[type]:
    """One file may have a vision encoder that allows sdpa, and a text model that does not."""
    models = _models_beside(layer_type)
    own = [one for one in models if getattr(one, "config_class", None) in config_type.__mro__]
    return own or models


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def own_code(layer_type: type, config_type: type) -> OwnCode:
    return _find_code(layer_type, config_type)


@cache
def _find_code(layer_type: type, config_type: type) -> OwnCode:
    eager_name, models = _eager_name(layer_type), _models_of(layer_type, config_type)
    eager = OwnCode(eager_name).eager()
    sdpa, *others = (any(getattr(one, flag, False) for one in models) for flag in _FUSED_FLAGS)
    keywords = {
        name
        for function in filter(None, (eager, sdpa_attention_forward))
        for name, parameter in list(inspect.signature(function).parameters.items())[5:]
        if parameter.kind is not parameter.VAR_KEYWORD
    }
    sdpa = sdpa or not eager
    return OwnCode(eager_name, sdpa, sdpa or any(others), ("indices", *keywords - _KNOWN_KEYWORDS))


def _for_sdpa(mask: Mask, query: Tensor) -> tuple[Tensor | None, bool]:
    """The mask and is_causal. The fastest of PyTorch's kernels take no mask."""
    sequences, (_, _, queries, keys) = mask.sequences, mask.sizes
    if sequences is None or sequences.table is not None or sequences.window:
        return mask.for_sdpa(query.device), False
    needs_mask = 1 < queries < keys if sequences.mask == CAUSAL else queries == 1 < keys
    if sequences.mask != NO_MASK and needs_mask:
        return mask.for_sdpa(query.device), False
    return None, sequences.mask != NO_MASK


def _with_only(indices: Tensor, mask: Tensor, keys: int) -> Tensor:
    """A sparse model such as DeepSeek-V3.2 puts each query's chosen keys into the mask only for
    transformers' own implementations. -1 chooses none."""
    hidden = indices.new_ones((*indices.shape[:2], keys + 1), dtype=torch.bool)
    hidden = hidden.scatter(-1, indices.long() % (keys + 1), False)[:, None, :, :keys]
    if mask.dtype == torch.bool:
        return mask & ~hidden
    return mask.masked_fill(hidden, torch.finfo(mask.dtype).min)


def attend(
    code: OwnCode, layer: nn.Module, q: Tensor, k: Tensor, v: Tensor, mask: Any, keywords: Any
) -> tuple[Tensor, Tensor | None]:
    if keywords.get("indices") is not None:
        mask = _with_only(keywords["indices"], mask, k.shape[2])
    eager = code.eager()
    beyond_sdpa = keywords.get("softcap") or keywords.get("s_aux") is not None
    if beyond_sdpa and not eager:
        raise NotImplementedError(
            f"cktune cannot serve this call of {type(layer).__name__}, and finds no "
            'eager_attention_forward beside it; use attn_implementation="eager"'
        )
    wants_eager = beyond_sdpa or keywords.get("output_attentions") or not code.takes_sdpa
    with on_pytorch():
        if eager and wants_eager:
            if isinstance(mask, Mask):
                mask = mask.for_eager(q.device)
            elif beyond_sdpa and mask is not None and mask.dtype == torch.bool:
                mask = additive(mask, q.dtype)  # its caller made it for sdpa
            return eager(layer, q, k, v, mask, **keywords)
        if isinstance(mask, Mask):
            mask, is_causal = _for_sdpa(mask, q)
            keywords = {**keywords, "is_causal": is_causal}
        found: tuple[Tensor, None] = sdpa_attention_forward(layer, q, k, v, mask, **keywords)
        return found
