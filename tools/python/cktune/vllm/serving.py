"""A worker's databases, and the choice between our kernel and vLLM's for one call."""

import os
import sys
from collections.abc import Callable
from functools import cache
from multiprocessing.util import Finalize
from typing import TypeVar

import torch
from torch import Tensor
from vllm.logger import init_logger

from cktune_autoload import is_set

from .. import native
from ..library import Choice, Error
from ..program import Cells
from ..pytorch.server import Server, Tensors

NO_KERNEL = (native.ERROR_NOT_FOUND, native.ERROR_UNSUPPORTED, native.ERROR_SLOWER)
PROBED_TOKENS = [2**power for power in range(15)]

Result = TypeVar("Result")

logger = init_logger("vllm.cktune")


class Probe(Server):
    """Looks problems up, and logs their misses, with no tensors at hand."""

    last_found: Choice

    def finds(self, cells: Cells, like: Tensor) -> bool:
        """Whether there is a kernel on the GPU of `like`."""
        return bool(attempt(lambda: self.run(cells, {"d": like})))

    def finds_any(self, cells: Cells, tokens_column: str, like: Tensor) -> bool:
        """Whether some count of tokens has one."""
        return any(self.finds({**cells, tokens_column: each}, like) for each in PROBED_TOKENS)

    def launch(self, choice: Choice, problem: native.Problem, tensors: Tensors) -> None:
        self.last_found = choice

    def any_choice(self, problem: native.Problem, device: torch.device) -> Choice:
        """For pack_weight. Each kernel for packed weights comes with one that packs them."""
        return self.last_found


class Worker:
    """What one process has open, and its counts."""

    def __init__(self) -> None:
        self.server, self.probe = Server(never_slower=True), Probe(never_slower=True)
        # Only the user's own tuning may ask for a copy of a weight, or for another layout.
        self.copy_probe = Probe(never_slower=True, prebuilt=False)
        self.left = 0
        self.copied_bytes = 0
        Finalize(None, self._finish, exitpriority=0)  # a forked process runs no atexit handlers

    def _finish(self) -> None:
        for server in self.server, self.probe, self.copy_probe:
            server.write_misses()
        if is_set("CKTUNE_SUMMARY"):
            print(
                f"cktune: {self.server.served} calls served, {self.left} left to vLLM; "
                f"copies of weights take {self.copied_bytes / 2**20:.1f} MiB",
                file=sys.stderr,
            )


@cache
def _worker_of(pid: int) -> Worker:
    return Worker()


def worker() -> Worker:
    """A forked process cannot use its parent's databases, so it opens its own."""
    return _worker_of(os.getpid())


def warn_once(message: str) -> None:
    logger.warning_once("%s", message, scope="process")


def leave(what: str, reason: str) -> None:
    warn_once(f"cktune leaves {what} to vLLM: {reason}")


def attempt(ours: Callable[[], Result]) -> Result | None:
    """None if the call is declined. Anything but the lack of a kernel is warned of."""
    try:
        return ours()
    except (Error, ValueError) as error:
        if not isinstance(error, Error) or error.status not in NO_KERNEL:
            leave("calls", str(error))
        return None


class Layer:
    """Our side of one of vLLM's layers."""

    most_tokens = 0

    def choose(
        self, tokens: int, ours: Callable[[], Tensor | None], theirs: Callable[[], Tensor]
    ) -> Tensor:
        """vLLM sizes its workspaces and its KV cache in a first run with the most tokens, and
        cannot grow them later. So its kernel runs at each new largest count, even if ours did."""
        output = attempt(ours) if tokens else None
        is_largest, self.most_tokens = tokens > self.most_tokens, max(tokens, self.most_tokens)
        if output is None:
            worker().left += 1
            return theirs()
        if is_largest:
            theirs()
        return output
