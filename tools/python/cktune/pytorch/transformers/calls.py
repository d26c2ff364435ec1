"""What attention and the experts share: their server, their counts, and their way through
torch.compile.

Whether a kernel serves a call is known only from its sizes, so a compiled graph holds an operator
that decides when it runs. That operator needs the layer, to fall back on its code. A graph holds
only plain values, so it names the layer by a number.
"""

import ctypes
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad

from ... import native
from ...keys import fields_of
from ...library import Error
from .. import call_path
from ..call_path import Outcome
from ..operators import are_plain, learns
from ..process import REASONS, SERVED, enabled_server, python_calls
from ..server import Server, named_server

HALF_TYPES = (torch.float16, torch.bfloat16)
NO_KERNEL, WRONG_TYPE = REASONS[Outcome.NO_KERNEL], REASONS[Outcome.TYPE]

# Gradient checkpointing may run a layer with no gradient first. Its second run must do the same.
TRAINING = "the model is in training mode"

_LOOKED_UP = (Outcome.NO_KERNEL, Outcome.SLOWER, Outcome.NOT_ON_GPU, Outcome.FAILED)
_layers: list[weakref.ref[nn.Module]] = []


@cache
def _default_server() -> Server | None:
    try:
        return Server(fallback=True)
    except (Error, OSError) as error:
        warnings.warn(f"cktune leaves calls to transformers: {error}", RuntimeWarning, stacklevel=2)
        return None


def attempt(
    function: str, out: Tensor, *arguments: object, launcher: Callable[..., None] | None = None
) -> str:
    """Calls a function of call_path/operators.h. Returns SERVED, or the reason why it was not."""
    server = enabled_server() or named_server() or _default_server()
    if not server:
        return REASONS[Outcome.FAILED]
    library = call_path.load()
    deterministic = torch.are_deterministic_algorithms_enabled()
    call = getattr(library, function)
    outcome = call(server.handle, deterministic, launcher, out._cdata, *arguments)
    if not outcome:
        server.served += launcher is None
        return SERVED
    server.declined += 1
    if outcome in _LOOKED_UP:
        refusal = library.cktune_torch_refusal().contents
        if outcome == Outcome.FAILED:
            server.warn_once(refusal.message.decode(errors="replace"))
        elif refusal.status == native.ERROR_UNSUPPORTED:  # no tuning would help
            return str(refusal.message.decode(errors="replace"))
        else:
            server.missed[fields_of(refusal.problem)] += 1
    return REASONS[outcome]


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _is_exporting() -> bool:
    """If it were traced, PyTorch 2.11 would take any compilation for an export."""
    return bool(torch.compiler.is_exporting())


def reason_in_tensors(tensors: Sequence[Tensor]) -> str | None:
    """Why no kernel of ours may take their place in PyTorch's own computation."""
    if learns(tensors) or forward_ad._current_level >= 0:
        return REASONS[Outcome.GRADIENT]
    if torch.compiler.is_compiling():
        return "it is being exported" if _is_exporting() else None
    return None if are_plain(tensors) else REASONS[Outcome.NOT_ON_GPU]


def is_captured(x: Tensor) -> bool:
    """Whether a CUDA graph is recording the work on x."""
    return (
        not torch.compiler.is_compiling() and x.is_cuda and torch.cuda.is_current_stream_capturing()
    )


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def count(operator: str, reason: str) -> None:
    """Under torch.compile this counts once, as the call is traced."""
    python_calls[operator, reason] += 1


@contextmanager
def on_pytorch() -> Iterator[None]:
    """Keeps enable() from the operators of a layer's own code. Their problems would fill the miss
    log, one for each length of the cache, and never run again once the layer is tuned."""
    pauses = not torch.compiler.is_compiling() and enabled_server()
    if pauses:
        call_path.load().cktune_torch_pause(True)
    try:
        yield
    finally:
        if pauses:
            call_path.load().cktune_torch_pause(False)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def number_of_layer(identity: int) -> int:
    """Takes id(layer): torch.compile can pass no module here, and ties the graph to that id."""
    layer = weakref.ref(ctypes.cast(identity, ctypes.py_object).value)
    if layer not in _layers:
        _layers.append(layer)
    return _layers.index(layer)


def layer_of(number: int) -> nn.Module:
    return _layers[number]()
