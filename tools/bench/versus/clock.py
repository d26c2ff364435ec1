"""The GPU as a stopwatch: graphs of calls, timed in turns between device events."""

from collections.abc import Callable, Sequence
from statistics import median

import torch

LEAST_ROUNDS = 4
MOST_ROUNDS = 100
AMD_LAST_LEVEL_BYTES = 256 << 20  # the Infinity Cache, which PyTorch does not report

Replay = Callable[[], object]


class Clock:
    def __init__(self, ordinal: int) -> None:
        torch.cuda.set_device(ordinal)
        properties = torch.cuda.get_device_properties(ordinal)
        self.device = f"cuda:{ordinal}"
        self.name: str = properties.name
        self.fnuz = getattr(properties, "gcnArchName", "").startswith("gfx942")
        self.cache_bytes: int = (
            AMD_LAST_LEVEL_BYTES if torch.version.hip else properties.L2_cache_size
        )
        # All work goes on one stream, which cannot be the default one if it is to be captured.
        stream = torch.cuda.Stream()
        torch.cuda.set_stream(stream)
        self.stream: int = stream.cuda_stream

    def capture(self, work: Callable[[], object]) -> Replay:
        graph = torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        graph.capture_begin()
        try:
            work()
        finally:
            graph.capture_end()
        replay: Replay = graph.replay
        return replay

    def _rounds(self, replays: Sequence[Replay], count: int) -> list[list[float]]:
        """Each replay's times in microseconds. The order turns around from round to round."""
        forth = list(range(len(replays)))
        turns = [index for round_ in range(count) for index in forth[:: -1 if round_ % 2 else 1]]
        events = [torch.cuda.Event(enable_timing=True) for _ in range(len(turns) + 1)]
        replays[-1]()  # the GPU is busy while the first is queued, as it is for the rest
        events[0].record()
        for index, event in zip(turns, events[1:], strict=True):
            replays[index]()
            event.record()
        events[-1].synchronize()
        times: list[list[float]] = [[] for _ in replays]
        for index, start, stop in zip(turns, events, events[1:], strict=False):
            times[index].append(1e3 * start.elapsed_time(stop))
        return times

    def time_us(self, replays: Sequence[Replay], seconds: float) -> list[float]:
        """The median time of each, over about this long in all, after a warm-up."""
        round_us = sum(times[-1] for times in self._rounds(replays, 2))
        count = max(LEAST_ROUNDS, min(MOST_ROUNDS, int(1e6 * seconds / round_us)))
        return [median(times) for times in self._rounds(replays, count - count % 2)]

    def release(self) -> None:
        """Gives back the memory of dead graphs. Raises if a fault has left the GPU unusable."""
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
