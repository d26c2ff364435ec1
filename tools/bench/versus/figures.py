"""Tunes each benchmark list at the default budget, and times it with tools/bench/vendor.

FOLDER gets a database and a CSV file for each benchmark. A stopped command goes on where it was,
unless the program or the card has changed: the figures of one folder are comparable. The table at
the end has geometric means. `ratio` is PyTorch's time over ours, with another kernel between the
calls for plain GEMMs and convolutions. For `gemm-invariant` it is the time of `gemm-alone` over
ours. The exit status is 1 if a row failed, and 2 for a wrong call.
"""

import csv
import hashlib
import json
import os
import subprocess
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from dataclasses import dataclass
from pathlib import Path

from cktune.environment import tuner_environment

from .report import mean_of

BENCH = Path(__file__).resolve().parents[1]
LINE = "{:<20} {:<13} {:>4} {:>6} {:>6} {:>6} {:>8}"
HEADING = LINE.format("benchmark", "name", "rows", "failed", "ratio", "least", "roofline")


@dataclass(frozen=True)
class Benchmark:
    problems: str  # a list in tools/bench/problems
    tune: str = ""  # options of `cktune tune`
    time: str = ""  # options of tools/bench/vendor
    names: str = ""  # only the rows of these names
    alone: str = ""  # times that benchmark's database, with the vendor's library hidden
    against: str = ""  # the benchmark whose times of ours take the place of PyTorch's


BETWEEN = "--between"
BENCHMARKS = {
    "gemm": Benchmark("gemm", time=BETWEEN),
    "gemm-alone": Benchmark("gemm", time=BETWEEN, alone="gemm"),
    "gemm-other": Benchmark("gemm_other", time=BETWEEN),
    "gemm-other-alone": Benchmark("gemm_other", time=BETWEEN, alone="gemm-other"),
    "variants": Benchmark("gemm_variants", time=BETWEEN),
    "variants-alone": Benchmark("gemm_variants", time=BETWEEN, alone="variants"),
    "gemm-invariant": Benchmark(
        "gemm",
        "--batch-invariant",
        f"--batch-invariant {BETWEEN}",
        names="decode middle large",
        against="gemm-alone",
    ),
    "gemm-portable": Benchmark("gemm", "--set family=portable", BETWEEN, "decode large"),
    "conv": Benchmark("conv", time=BETWEEN),
    "conv-models": Benchmark("conv_models", time=BETWEEN),
    "conv-other": Benchmark("conv_other", time=BETWEEN),
    "conv-portable": Benchmark("conv", "--set family=portable family=depthwise", BETWEEN),
    "quantized": Benchmark("quantized"),
    "quantized-other": Benchmark("quantized_other"),
    "quantized-portable": Benchmark("quantized", "--set family=weight_only", names="int4"),
    "moe": Benchmark("moe"),
    "moe-other": Benchmark("moe_other"),
    "moe-portable": Benchmark("moe", "--set family=moe", names="decode prefill"),
    "attention": Benchmark("attention"),
    "attention-other": Benchmark("attention_other"),
    "attention-portable": Benchmark("attention", "--set family=portable_attention", "--peer flash"),
}

Rows = list[dict[str, str]]


def read_csv(path: Path) -> Rows:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write_list(benchmark: Benchmark, folder: Path) -> Path:
    """The benchmark's list, or a copy in the folder that has only its rows."""
    path = BENCH / "problems" / f"{benchmark.problems}.csv"
    if not benchmark.names:
        return path
    names = benchmark.names.split()
    heading, *lines = path.read_text().splitlines(keepends=True)
    path = folder / f"{'-'.join([benchmark.problems, *names])}.list"
    path.write_text(heading + "".join(line for line in lines if line.split(",")[0] in names))
    return path


def run(command: list[str | Path], environment: dict[str, str]) -> None:
    """Status 1 is a row that failed, which the table shows."""
    finished = subprocess.run(command, env=os.environ | environment, check=False)
    if finished.returncode != 1:
        finished.check_returncode()


def measure(name: str, folder: Path, build: Path) -> None:
    benchmark, result = BENCHMARKS[name], folder / f"{name}.csv"
    if benchmark.against:
        measure(benchmark.against, folder, build)
    if result.exists():
        return
    print(f"\n== {name}", flush=True)
    problems, partial = write_list(benchmark, folder), result.with_suffix(".partial")
    database = folder / f"{benchmark.alone or name}.db"
    tune: list[str | Path] = [build / "cktune", "--require-gpu", "--problems", problems]
    tune += ["--db", database, *benchmark.tune.split()]
    run(tune, tuner_environment() | {"CKTUNE_PYTHON": ""})  # cuBLASLt must be PyTorch's build
    time: list[str | Path] = [sys.executable, BENCH / "vendor", problems, "--build", build]
    time += ["--db", database, "--csv", partial, *benchmark.time.split()]
    run(time, {"CKTUNE_VENDOR_LIBRARY": "none"} if benchmark.alone else {})
    if len(read_csv(partial)) != len(read_csv(problems)):
        raise ValueError(f"{name} ended before its last row")
    partial.rename(result)


def claim(folder: Path, build: Path) -> None:
    """Raises if the folder has the figures of another program or card."""
    program = build / "cktune"
    command: list[str | Path] = [program, "devices", "--format", "json"]
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    cards = [device["name"] for device in found if device["kind"] == "gpu"]
    if not cards:
        raise ValueError("the benchmarks need a GPU")
    origin = f"{cards[0]}\n{hashlib.sha256(program.read_bytes()).hexdigest()}\n"
    path = folder / "origin.txt"
    if path.exists() and path.read_text() != origin:
        raise ValueError(f"{folder} has the figures of another program or card; name a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text(origin)


def ratios_of(rows: Rows, others: Rows | None) -> list[float]:
    """Of the rows that did not fail. `others` has times of ours to take in place of PyTorch's."""

    def time_us(row: dict[str, str], side: str) -> float:
        return float(row[f"{side}_between_us"] or row[f"{side}_us"])

    side = "vendor" if others is None else "ours"
    theirs = {row["problem"]: time_us(row, side) for row in others or rows if not row["failure"]}
    good = [row for row in rows if not row["failure"] and row["problem"] in theirs]
    return [theirs[row["problem"]] / time_us(row, "ours") for row in good]


def summary(name: str, folder: Path) -> list[str]:
    """A line for each name of the benchmark's rows, and one for all of them."""
    against = BENCHMARKS[name].against
    others = read_csv(folder / f"{against}.csv") if against else None
    rows = read_csv(folder / f"{name}.csv")
    groups = {row["name"]: [each for each in rows if each["name"] == row["name"]] for row in rows}
    lines = []
    for title, members in (groups | {"all": rows}).items():
        ratios = ratios_of(members, others)
        roofline = mean_of(float(row["roofline"]) for row in members if not row["failure"])
        counts = len(members), len(members) - len(ratios)
        least = mean_of([min(ratios, default=0)])
        lines.append(LINE.format(name, title, *counts, mean_of(ratios), least, roofline))
    return lines


def parse_options() -> Namespace:
    parser = ArgumentParser(description=__doc__, formatter_class=RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("folder", metavar="FOLDER", type=Path, help="for the databases and the results")
    add("names", metavar="BENCHMARK", nargs="*", help=f"{', '.join(BENCHMARKS)} (default: all)")
    build = BENCH.parents[1] / "build"
    add("--build", type=Path, default=build, help="the folder of cktune and libcktune.so")
    options = parser.parse_args()
    for name in options.names:
        if name not in BENCHMARKS:
            parser.error(f"there is no benchmark {name}; --help lists them")
    return options


def main() -> int:
    options = parse_options()
    folder, names = options.folder, options.names or list(BENCHMARKS)
    try:
        claim(folder, options.build)
        for name in names:
            measure(name, folder, options.build)
    except subprocess.CalledProcessError:
        return 2  # the command has said why
    except (OSError, ValueError) as error:
        print(f"figures: {error}", file=sys.stderr)
        return 2
    print("", HEADING, *(line for name in names for line in summary(name, folder)), sep="\n")
    return int(any(row["failure"] for name in names for row in read_csv(folder / f"{name}.csv")))
