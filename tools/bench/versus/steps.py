"""Times whole models with and without cktune.enable(), after recording and tuning their problems.

Each step runs in turns on PyTorch's kernels and on ours, eagerly and then as a graph. `ratio` is
PyTorch's time over ours. `linear` is the host's time for one small F.linear. The output and each
parameter's gradient are compared by norm with a step in fp32, and a model fails if one of our
errors is more than twice PyTorch's. The exit status is 1 if a model failed, and 2 for a wrong call.
"""

import os
import sys
import traceback
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from time import perf_counter
from unittest.mock import patch

import torch

import cktune
from cktune.baselines.case import relative_error
from cktune.baselines.clock import Clock

from .report import ERROR_RATIO_LIMIT
from .workloads import WORKLOADS, Step, Workload

LINE = "{:<24} {:<6} {:>10} {:>10} {:>6}"
TURN_S = 0.01  # short turns let both sides see the same state of the host and of the card
LEAST_TURNS = 6
LINEAR_CALLS = 200  # few enough for the GPU's queue, so that the host never waits
LINEAR_WIDTH, TUNED_ROWS, UNTUNED_ROWS = 512, 16, 24

Work = Callable[[], object]


def parse_options(description: str | None, models: Sequence[str]) -> Namespace:
    parser = ArgumentParser(description=description, formatter_class=RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--model", action="append", choices=models, help="only this; may be repeated")
    add("--db", type=Path, default="cktune.db", help="what it has is not tuned again")
    add("--problems", type=Path, default="models.csv", help="the list that is recorded")
    add("--no-tune", action="store_true", help="time the database as it is")
    add("--prebuilt", action="store_true", help="tune nothing, and use no database of your own")
    add("--strategy", help="as `cktune tune` takes it, such as `stored`")
    add("--budget", help="for each problem, as `cktune tune` takes it: candidates or a time")
    add("--total-budget", help="for the whole list")
    add("--seconds", type=float, default=1.0, help="of timing for each line (default: 1)")
    options = parser.parse_args()
    if options.prebuilt:
        options.db, options.no_tune = None, True
    return options


@contextmanager
def enabled(server: cktune.Server) -> Iterator[None]:
    if not cktune.enable(server):
        raise RuntimeError("cktune could not be enabled")
    try:
        yield
    finally:
        cktune.disable()


def record(works: Iterable[Work], path: Path) -> None:
    """Through the miss log, as a user would. It lacks what the prebuilt databases hold."""
    path.unlink(missing_ok=True)
    with patch.dict(os.environ, CKTUNE_MISS_LOG=str(path)), enabled(cktune.Server(match="exact")):
        for work in works:
            work()


def tune(options: Namespace) -> None:
    if not options.no_tune:
        search = {key: getattr(options, key) for key in ("strategy", "budget", "total_budget")}
        cktune.tune(options.problems, options.db, require_gpu=True, **search)


def errors_of(step: Step, reference: Mapping[str, torch.Tensor]) -> dict[str, float]:
    results = step()
    return {name: relative_error(results[name], each.double()) for name, each in reference.items()}


def inaccurate(ours: Mapping[str, float], theirs: Mapping[str, float]) -> list[str]:
    """A small tensor's error is noisy, so PyTorch's counts as at least its median one."""
    usual = median(theirs.values())
    return [name for name in ours if not ours[name] <= ERROR_RATIO_LIMIT * max(theirs[name], usual)]


def check(name: str, workload: Workload, step: Step, server: cktune.Server) -> bool:
    with torch.backends.cudnn.flags(enabled=True, benchmark=False, allow_tf32=False):
        reference = workload.step_in_fp32()()
    their_errors = errors_of(step, reference)
    with enabled(server):
        our_errors = errors_of(step, reference)
    wrong = inaccurate(our_errors, their_errors)
    print(f"{name}: {cktune.summary()}", file=sys.stderr)
    print(
        f"{name}: error of the output {our_errors['output']:.1e} (PyTorch's "
        f"{their_errors['output']:.1e}); largest of {len(reference)} tensors "
        f"{max(our_errors.values()):.1e} ({max(their_errors.values()):.1e})",
        file=sys.stderr,
    )
    for each in wrong[:5]:
        print(f"{name}: FAILED: {each}: {our_errors[each]:.1e} ({their_errors[each]:.1e})")
    return not wrong


def wall_us(work: Work, count: int, waits: bool) -> float:
    """For one of so many calls. Unless it `waits` for the GPU, this is the host's time alone."""
    work()
    torch.cuda.synchronize()
    start = perf_counter()
    for _ in range(count):
        work()
    if waits:
        torch.cuda.synchronize()
    return 1e6 * (perf_counter() - start) / count


def medians(measures: Sequence[Callable[[], float]], seconds: float) -> list[float]:
    """Of measures that are taken in turns. The order turns around from round to round."""
    times: list[list[float]] = [[] for _ in measures]
    turns = list(zip(times, measures, strict=True))
    end = perf_counter() + seconds
    while perf_counter() < end or len(times[0]) < LEAST_TURNS:
        for own, measure in (*turns, *reversed(turns)):
            own.append(measure())
    return [median(each) for each in times]


def measured(measure: Callable[[], float], server: cktune.Server, enables: bool) -> float:
    with enabled(server):
        if not enables:  # so every side follows the same pause
            cktune.disable()
        return measure()


def in_turns(measure: Callable[[], float], server: cktune.Server, seconds: float) -> list[float]:
    """The medians without cktune and with it."""
    return medians([partial(measured, measure, server, ours) for ours in (False, True)], seconds)


def show(name: str, mode: str, their_us: float, our_us: float) -> float:
    figures = (f"{their_us:.1f}", f"{our_us:.1f}", f"{their_us / our_us:.3f}")
    print(LINE.format(name, mode, *figures), flush=True)
    return their_us / our_us


def linear(rows: int, biased: bool) -> Work:
    x, weight = (torch.randn(each, LINEAR_WIDTH).bfloat16() for each in (rows, LINEAR_WIDTH))
    return partial(torch.nn.functional.linear, x, weight, weight[0].clone() if biased else None)


def compare_linear(options: Namespace, device: str) -> None:
    server = cktune.Server(options.db, own_only=True, match="exact")
    for rows, fate in ((TUNED_ROWS, "served"), (UNTUNED_ROWS, "left")):
        for biased in (False, True):
            with torch.device(device):
                work = linear(rows, biased)
            with enabled(server):
                work()
            if bool(cktune.summary().served) != (fate == "served"):
                raise RuntimeError(f"a call that should be {fate} was not:\n{cktune.summary()}")
            times = in_turns(partial(wall_us, work, LINEAR_CALLS, False), server, options.seconds)
            show(f"linear, {'bias, ' * biased}{fate}", "host", *times)


def compare(
    name: str, step: Step, server: cktune.Server, clock: Clock, seconds: float
) -> list[float]:
    """The eager ratio, and that of the graphs."""
    count = max(1, round(1e6 * TURN_S / wall_us(step, 1, True)))
    eager = show(name, "eager", *in_turns(partial(wall_us, step, count, True), server, seconds))
    theirs = clock.capture(step)
    with enabled(server):
        ours = clock.capture(step)
    return [eager, show(name, "graph", *clock.time_us([theirs, ours], seconds))]


def main() -> int:
    options = parse_options(__doc__, ["linear", *WORKLOADS])
    if not torch.cuda.is_available():
        print("models: PyTorch sees no GPU", file=sys.stderr)
        return 2
    names = options.model or ["linear", *WORKLOADS]
    clock = Clock(0, sustained=True)
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(0)
    with torch.device(clock.device):
        workloads = {name: WORKLOADS[name]() for name in names if name != "linear"}
        linears = [linear(TUNED_ROWS, biased) for biased in (False, True) if "linear" in names]
    steps = {name: workload.step() for name, workload in workloads.items()}
    record([*linears, *steps.values()], options.problems)
    clock.release()
    tune(options)

    print(f"{clock.name}; PyTorch {torch.__version__}")
    print(LINE.format("step", "mode", "pytorch_us", "ours_us", "ratio"), flush=True)
    if linears and options.db:
        compare_linear(options, clock.device)
    server = cktune.Server(options.db, fallback=True)
    failures, ratios = 0, []
    for name, step in steps.items():
        try:
            failures += not check(name, workloads[name], step, server)
            ratios.append(compare(name, step, server, clock, options.seconds))
        except RuntimeError:
            traceback.print_exc()
            failures += 1
        clock.release()
    for mode, each in zip(("eager", "graph"), zip(*ratios, strict=True), strict=False):
        print(LINE.format("geometric mean", mode, "", "", f"{geometric_mean(each):.3f}"))
    return int(failures > 0)
