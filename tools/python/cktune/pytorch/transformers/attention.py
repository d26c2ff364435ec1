"""attn_implementation="cktune". Q, K and V are [batch, heads, tokens, size]."""

from math import inf
from typing import Any

import torch
from torch import Tensor, nn

from .. import call_path
from ..call_path import Outcome
from ..operators import autocast, define_inference
from ..process import REASONS, SERVED
from . import own_attention
from .calls import (
    HALF_TYPES,
    TRAINING,
    WRONG_TYPE,
    attempt,
    count,
    layer_of,
    number_of_layer,
    reason_in_tensors,
)
from .masks import CUSTOM, Mask
from .own_attention import OwnCode, own_code
from .sequences import CAUSAL, CAUSAL_TOP_LEFT, NO_MASK, Sequences

OPERATOR = "attention"


def _reason_in_keywords(code: OwnCode, keywords: dict[str, Any]) -> str | None:
    if not code.takes_fused:
        return "the model allows only eager attention"
    if keywords.get("dropout"):
        return "it has dropout"
    if keywords.get("output_attentions"):
        return "output_attentions asks for its weights"
    for name in code.other_keywords:
        if keywords.get(name) is not None:
            return f"it has {name}"
    for name in ("scaling", "softcap"):
        value = keywords.get(name)
        if value is not None and not (isinstance(value, (float, int)) and 1e-30 < value < inf):
            return REASONS[Outcome.ARGUMENTS]
    return None


def _reason_in_mask(mask: Any, q: Tensor, k: Tensor) -> str | None:
    if isinstance(mask, Mask):
        fits = mask.sizes == (q.shape[0], 1, q.shape[2], k.shape[2])
        return mask.reason if fits else CUSTOM
    return None if mask is None else CUSTOM


def _with_no_mask(
    code: OwnCode, layer: nn.Module, q: Tensor, k: Tensor, is_causal: Any
) -> Sequences:
    """sdpa then goes by is_causal, and eager attention masks nothing."""
    is_causal = getattr(layer, "is_causal", True) if is_causal is None else is_causal
    if not (code.takes_sdpa and is_causal and q.shape[2] > 1):
        return Sequences(NO_MASK)
    return Sequences(CAUSAL if q.shape[2] == k.shape[2] else CAUSAL_TOP_LEFT)


def _row_step(tensor: Tensor) -> float:
    """The tokens from one row of the batch to the next, which may be no whole number."""
    strides = tensor.stride()
    return 1 if tensor.shape[2] == 1 else strides[0] / strides[2] if strides[2] else inf


def _in_one_row(tensor: Tensor, step: int) -> Tensor:
    """The view with a batch of 1, in which each row begins `step` tokens after the one before."""
    (batch, heads, tokens, size), (row, head, token, value) = tensor.shape, tensor.stride()
    sizes = 1, heads, (batch - 1) * step + tokens, size
    return tensor.as_strided(sizes, (0, head, row if tokens == 1 else token, value))


def _join_rows(q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor, int]:
    """Also gives K's and V's step. A cache's K and V have the same one, and are not copied."""
    if _row_step(q) != q.shape[2]:
        q = q.transpose(1, 2).contiguous().transpose(1, 2)
    step = _row_step(k)
    if step % 1 != 0 or step != _row_step(v):
        k, v = k.contiguous(), v.contiguous()
        step = k.shape[1] * k.shape[2] if k.shape[2] > 1 else 1
    step = int(step)
    return _in_one_row(q, q.shape[2]), _in_one_row(k, step), _in_one_row(v, step), step


def _described(sequences: Sequences, q: Tensor, k: Tensor, step: int) -> tuple[Any, ...]:
    """The struct for the call path, and then the tensors that it points to."""
    if sequences.table is None:
        return (call_path.Sequences(sequences.mask, sequences.window),)
    starts, rows, firsts, lengths = sequences.table.to(q.device).unbind()
    tensors = starts, firsts.add(rows, alpha=step), lengths
    bounds = len(starts) - 1, sequences.longest or q.shape[2], sequences.longest or k.shape[2]
    addresses = map(call_path.address, tensors)
    return call_path.Sequences(sequences.mask, sequences.window, *bounds, *addresses), *tensors


def _launch(
    q: Tensor, k: Tensor, v: Tensor, sequences: Sequences, shared: dict[Any, Any], keywords: Any
) -> Tensor | str:
    """The output, or the reason for none. `shared` lasts as long as the mask."""
    batch, heads, queries, _ = q.shape
    sinks = keywords.get("s_aux")
    if sinks is not None and sinks.shape != (heads,):
        return REASONS[Outcome.ARGUMENTS]
    sinks = None if sinks is None else sinks.float()
    own_q, own_k, own_v, step = (q, k, v, 0) if sequences.table is None else _join_rows(q, k, v)
    place = step, q.device
    if place not in shared:
        shared[place] = _described(sequences, q, k, step)
    out = q.new_empty((batch, queries, heads, v.shape[3]))
    reason = attempt(
        "cktune_torch_model_attention",
        out,
        own_q._cdata,
        own_k._cdata,
        own_v._cdata,
        call_path.address(sinks),
        shared[place][0],
        keywords.get("scaling") or 0,
        keywords.get("softcap") or 0,
    )
    return reason or out


def _run_in_graph(q: Tensor, k: Tensor, v: Tensor, *arguments: Any) -> Tensor:
    sinks, table, kind, window, longest, scaling, softcap, number = arguments
    mask = Mask((q.shape[0], 1, q.shape[2], k.shape[2]), q.dtype, q.device)
    mask.sequences = Sequences(kind, window, table, longest)
    keywords = {"scaling": scaling, "softcap": softcap, "s_aux": sinks}
    given = {name: value for name, value in keywords.items() if value is not None}
    with torch.no_grad():
        return forward(layer_of(number), q, k, v, mask, **given)[0].contiguous()


_in_graph = define_inference(
    "transformers_attention(Tensor q, Tensor k, Tensor v, Tensor? sinks, Tensor? table, int mask, "
    "SymInt window, SymInt longest, float? scaling, float? softcap, int layer) -> Tensor",
    lambda q, k, v, *_: q.new_empty((q.shape[0], q.shape[2], q.shape[1], v.shape[3])),
    lambda _, *arguments: _run_in_graph(*arguments),
)


def forward(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Any,
    **keywords: Any,
) -> tuple[Tensor, Tensor | None]:
    if keywords.get("block_indices") is not None:
        raise NotImplementedError(
            f"{type(module).__name__} builds its block-sparse mask only for transformers' own "
            'implementations; use attn_implementation="sdpa"'
        )
    code = own_code(type(module), type(getattr(module, "config", None)))
    mask, sinks = attention_mask, keywords.get("s_aux")
    q, k, v = query, key, value
    if torch._C._is_any_autocast_enabled():
        q, k, v = autocast(q, k, v)
    reason = (
        reason_in_tensors((q, k, v) if sinks is None else (q, k, v, sinks))
        or _reason_in_keywords(code, keywords)
        or (TRAINING if module.training else None)
        or (None if q.dtype in HALF_TYPES else WRONG_TYPE)
        or _reason_in_mask(mask, q, k)
    )
    if not reason:
        if mask is None:
            sequences = _with_no_mask(code, module, q, k, keywords.get("is_causal"))
        else:
            sequences = mask.sequences
        if torch.compiler.is_compiling():
            kind, window, table, longest = sequences
            values = keywords.get("scaling"), keywords.get("softcap"), number_of_layer(id(module))
            return _in_graph(q, k, v, sinks, table, kind, window, longest, *values), None
        found = _launch(q, k, v, sequences, {} if mask is None else mask.launches, keywords)
        if not isinstance(found, str):
            count(OPERATOR, SERVED)
            return found, None
        reason = found
    count(OPERATOR, reason)
    return own_attention.attend(code, module, query, key, value, mask, keywords)
