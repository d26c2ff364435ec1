"""Holds AMD's main loops to bounds under one version of clang. They cannot be timed here.

Usage: main_loops.py CKTUNE VERSION [--long]

Each row of ROWS is compiled for each of its architectures, and counted by tools/bench/inner-loop.
A new kernel joins with one row. Without --long, only the quick rows are. The exit status is 77,
which CTest reports as skipped, if that clang is not installed. If $CKTUNE_REQUIRED_CLANGS lists the
version, as it does under .ci/run, that is a failure instead.
"""

import csv
import io
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

INNER_LOOP = Path(__file__).resolve().parents[2] / "tools/bench/inner-loop"
SKIPPED = 77
FIRST_CLANG = {"gfx90a": 19, "gfx942": 19, "gfx950": 20, "gfx1100": 19, "gfx1201": 19}
NEVER = ("waterfalls", "spill_bytes", "missing_waits", "hazards")


@dataclass
class Row:
    architectures: str
    instance: str
    most: dict[str, float] = field(default_factory=dict)  # by inner-loop's columns
    quick: bool = False
    pipelined: bool = True  # whether its loop has matrix instructions and loads to overlap

    def faults(self, architecture: str, figures: dict[str, str]) -> list[str]:
        least = 0.95 if architecture.startswith("gfx9") else 0.75
        found = [
            f"{column} is {figures[column]}, and may be at most {most}"
            for column, most in (dict.fromkeys(NEVER, 0) | self.most).items()
            if not float(figures[column] or "nan") <= most
        ]
        if self.pipelined and not least <= float(figures["overlap"] or "nan") < float("inf"):
            found.append(f"overlap is {figures['overlap']}, and must be at least {least}")
        return found


def portable(problem: str, tile: str, loop: str, vector: int = 8, vector_b: int = 0) -> str:
    """Words are separated by spaces here, and by colons in an instance."""
    vector_d = 4 if "fp32" in problem else 8
    vectors = f"vector_a={vector} vector_b={vector_b or vector} vector_d={vector_d}"
    return ":".join(f"family=portable {problem} tile={tile} {loop} {vectors} padding=mn".split())


def lean(mfmas: int) -> dict[str, float]:
    """As lean as aiter's, for a block whose step has so many MFMAs. inner-loop counts for 64."""
    return {"lds_reads": 160 * 64 / mfmas, "other": 200 * 64 / mfmas, "load_run": 1, "drains": 0}


BF16 = "op=gemm dtype=bf16 layout="
FP8 = "op=gemm dtype=fp8 out_dtype=bf16 layout=rcr"
FP4 = "op=gemm dtype=fp4 out_dtype=bf16 layout=rcr scale=mx"
CONV = "op=conv_fwd dtype=fp16 layout=nhwc rank=2 masks=1"
STREAM = " persistent=1 reduction=stream"
V3, V5 = "waves=2x2 pipeline=v3", "waves=2x2 pipeline=v5"
V4 = "waves=2x2 pipeline=v4 stages=2"
V6 = "waves=2x2 pipeline=v6 loads=direct stages=2"
ALTERNATING = "pipeline=v4 loads=direct scheduler=interwave"
FEW_ROWS = "family=few_rows:op=gemm:dtype=bf16:layout=rcr:tile=16x16x64:k_waves=4:stages=2"
PLANES = "dtype=fp16 layout=nchw rank=2 conv=filter1x1stride1pad0"
PHASES = "op=conv_bwd_data dtype=fp16 layout=nhwc rank=2 fold=phases repack=b masks=1"
MASKED = "op=conv_bwd_data dtype=fp16 layout=nhwc rank=2 masks=1"
STRIPS = "op=conv_bwd_weight dtype=fp16 layout=nhwc rank=2 strip=8 strip_rows=8"
FIRST_LAYER = (
    "family=portable:op=conv_bwd_weight:dtype=fp16:layout=nhwc:rank=2:fold=1:repack=b:conv=oddc:"
    "tile=64x128x128:waves=1x4:pipeline=v3:vector_a=8:vector_b=8:padding=mn:reduction=pass"
)
PROMOTED = (
    "family=portable:op=conv_bwd_weight:dtype=fp32:layout=nchw:rank=2:conv=filter1x1stride1pad0:"
    "tile=64x64x32:waves=2x2:pipeline=v1:vector_a=4:vector_b=4:promote=128:reduction=pass"
)
BY_ROWS = "family=depthwise_rows:dtype=fp16:rank=2:filter=7x7:pad_left=3:"
BY_STRIPS = (
    "family=depthwise_rows:op=conv_fwd:dtype=fp16:layout=nhwc:rank=2:filter=3x3:pad_left=1:"
    "pipeline=strip:tile=2x4x4:lanes=32:stages=2"
)
STAGED = "layout=nhwc:tile=2x7x2:lanes=16:block=4x2:vector=8"
TOEPLITZ = (
    "family=depthwise_matrix:dtype=fp16:layout=nchw:rank=2:filter=31x31:pad_left=15:vector=8:"
)
ATTENTION = "family=portable_attention:op=attention:dtype=bf16:head_size=128:"
RING = "loads=direct:stages=2:q_in=registers"
MOE = "family=moe:op=moe:dtype=bf16:"
INT4 = "b_dtype=int4:scale=group32:packing=packed_v1:"
PACKED = "family=weight_only:op=gemm:dtype=bf16:layout=rcr:vector_d=8:packing=packed_v1:"
BLOCK_SCALED = MOE + "b_dtype=fp8:quantize=fp8:scale=block:"
EXPERT_TILES = "tile=64x128x128:waves=2x2x1:stages=2:down_tile=64x128x128:down_waves=2x2x1"
WEIGHT_ONLY = PACKED + "b_dtype=int4:scale=group128:tile=16x64x256:k_waves=2:n_waves=2:stages=3"
FRAGMENTS = (
    PACKED + "b_dtype=fp4:scale=mx:tile=16x32x128:k_waves=8:n_waves=1:loads=fragments:stages=2"
)
IN_TURN = {"load_run": 0}

ROWS = [
    Row("gfx90a", portable(BF16 + "rcr", "128x64x128", V3), quick=True),
    Row("gfx90a", portable(BF16 + "crr repack=a", "96x96x32", V3)),
    Row("gfx90a gfx1201", portable(BF16 + "rrr", "96x64x64", V4, vector_b=1)),
    Row("gfx942", portable(BF16 + "rrr", "128x128x64", V3, vector_b=4)),
    Row("gfx942", portable("op=gemm dtype=fp32 layout=rrr", "32x96x64", V4, 4)),
    Row("gfx942", portable(FP8.replace("fp8", "fp8_fnuz") + " scale=block", "128x128x128", V3, 16)),
    Row("gfx950", portable(CONV, "128x128x64", V4 + " loads=direct")),
    Row("gfx950", portable(FP8 + " scale=block", "128x64x128", V4 + " loads=direct", 16)),
    Row("gfx950", portable(FP8 + " scale=mx", "128x64x128", V4 + " loads=direct", 16)),
    Row("gfx950", portable(FP4, "128x128x128", V4 + " loads=direct", 16)),
    Row(
        "gfx950",
        portable(MASKED, "256x64x64", V4.replace("2x2", "4x1") + " loads=direct"),
        {"vector_alu": 64},
    ),
    Row("gfx950", FIRST_LAYER),
    Row("gfx950", portable(STRIPS, "128x96x64", V3).replace("padding=mn", "padding=mnk")),
    Row("gfx1100 gfx1201", portable(BF16 + "rcr", "64x64x64", V3)),
    Row("gfx90a gfx942", portable(BF16 + "crr", "128x64x32", V3 + STREAM)),
    Row("gfx90a gfx942 gfx950 gfx1100 gfx1201", FEW_ROWS),
    Row("gfx90a gfx942", portable(CONV, "128x128x32", V3)),
    Row("gfx942", portable(BF16 + "rcr", "256x128x32", V3 + STREAM), quick=True),
    Row("gfx942", portable(BF16 + "crr", "256x128x32", V3 + STREAM)),
    Row("gfx950", portable(BF16 + "rcr", "256x256x64", V6), lean(512), quick=True),
    Row("gfx950", portable(FP8, "256x256x128", V6, 16), lean(256)),
    Row("gfx950", portable(FP4, "256x256x128", V6, 16), lean(512)),
    Row("gfx950", portable(BF16 + "rcr", "256x256x64", V6 + STREAM), lean(512)),
    Row(
        "gfx950", portable(BF16 + "rcr", "256x256x64", f"waves=2x4 {ALTERNATING} stages=2"), IN_TURN
    ),
    Row(
        "gfx950", portable(BF16 + "crr", "256x256x64", f"waves=2x4 {ALTERNATING} stages=2"), IN_TURN
    ),
    Row("gfx950", portable(CONV, "256x256x64", f"waves=2x4 {ALTERNATING} stages=2"), IN_TURN),
    Row(
        "gfx950",
        portable(FP8 + " scale=block", "256x128x128", f"waves=4x2 {ALTERNATING} stages=3", 16),
        IN_TURN,
    ),
    Row("gfx950", portable(FP4, "256x128x128", f"waves=4x2 {ALTERNATING} stages=3", 16), IN_TURN),
    Row(
        "gfx950",
        portable(BF16 + "rrr", "128x128x64", "waves=2x2 pipeline=v4 loads=direct stages=3"),
    ),
    Row("gfx950", f"{ATTENTION}tile=256x64:waves=8x1:matrix=32:{RING}", quick=True),
    Row("gfx950", f"{ATTENTION}page=16:tile=16x128:waves=1x4:{RING}"),
    Row("gfx950", f"{ATTENTION}kv_dtype=fp8:page=16:tile=16x128:waves=1x4:{RING}"),
    Row("gfx950", MOE + "tile=64x128x64:down_tile=64x128x64", {"drains": 0}, quick=True),
    Row("gfx950", MOE + INT4 + "tile=16x128x128:down_tile=16x128x128", {"drains": 0}),
    Row("gfx942 gfx1201", MOE + "tile=64x128x64:stages=2:down_tile=64x128x64:down_stages=2"),
    Row("gfx90a gfx942", WEIGHT_ONLY, {"vector_alu": 1300}),
    Row("gfx950", WEIGHT_ONLY + ":loads=direct", {"vector_alu": 1900}),
    Row("gfx1201", WEIGHT_ONLY, {"vector_alu": 3300}),
    Row("gfx942", FRAGMENTS, {"vector_alu": 1300, "lds_reads": 0, "drains": 0}),
    Row("gfx90a gfx942", ATTENTION + "tile=64x64:waves=4x1"),
    Row("gfx1100 gfx1201", ATTENTION + "tile=64x32:waves=4x1"),
    Row("gfx1100", portable(BF16 + "rcr", "96x64x64", V5 + STREAM), quick=True),
    Row("gfx1100", portable(BF16 + "rcr", "128x64x64", V5)),
    Row("gfx1100 gfx1201", portable(BF16 + "rcr", "128x192x32", "waves=2x4 pipeline=v1" + STREAM)),
    Row("gfx1100 gfx1201", portable(CONV, "128x64x64", V5)),
    Row("gfx1201", portable(BF16 + "rcr", "192x128x64", "waves=4x2 pipeline=v5"), quick=True),
    Row("gfx1201", portable(BF16 + "rrr", "192x128x64", "waves=4x2 pipeline=v5")),
    Row("gfx942", portable("op=conv_fwd " + PLANES, "128x64x32", V3, 4)),
    Row("gfx942", portable("op=conv_bwd_weight " + PLANES, "128x64x32", V3, 4)),
    Row("gfx1201", portable("op=conv_fwd " + PLANES, "128x64x64", V5, 4)),
    Row("gfx942", portable(PHASES, "128x32x32", V3)),
    Row("gfx942", PROMOTED),
    Row("gfx950", PROMOTED + ":totals=shared"),
    Row("gfx942", BLOCK_SCALED.replace("fp8", "fp8_fnuz") + EXPERT_TILES),
    Row("gfx950", BLOCK_SCALED + EXPERT_TILES),
    Row("gfx950", MOE + "b_dtype=fp4:quantize=fp4:scale=mx:" + EXPERT_TILES),
    Row(
        "gfx90a gfx1201",
        PACKED + "b_dtype=int4:scale=group128:tile=16x64x256:k_waves=2:n_waves=2:stages=2",
    ),
    Row("gfx942 gfx1100", PACKED + "b_dtype=fp8:scale=block:tile=64x128x128:n_waves=8:stages=2"),
    Row("gfx950", PACKED + "b_dtype=fp4:scale=mx:tile=64x128x256:n_waves=8:loads=direct:stages=3"),
    Row(
        "gfx90a gfx1201",
        BY_ROWS + "op=conv_fwd:layout=nchw:tile=7x4x1:vector=4:stages=4",
        pipelined=False,
    ),
    Row("gfx942", BY_STRIPS, pipelined=False),
    Row("gfx942 gfx1100", BY_ROWS + "op=conv_bwd_weight:filter_rows=7:" + STAGED, pipelined=False),
    Row("gfx950 gfx1100", TOEPLITZ + "op=conv_fwd:tile=64x64x1", pipelined=False),
    Row("gfx942 gfx1201", TOEPLITZ + "op=conv_bwd_weight:tile=16x64x1:halo=1", pipelined=False),
]


def find_compiler(program: str, version: int) -> dict[str, str] | None:
    """The environment in which cktune compiles with this version. hipRTC comes first, as it does
    for users. .ci/run installs into the cache what Debian lacks."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    name = f"clang-{version}"
    clangs = [name, str(cache / "cktune-ci" / name / "bin" / name)]
    choices = [{}, *({"CKTUNE_HIPRTC": "none", "CKTUNE_CLANG": clang} for clang in clangs)]
    instance = portable(BF16 + "rcr", "32x32x32", "waves=1x1")
    with tempfile.NamedTemporaryFile() as code:
        for choice in choices:
            environment = os.environ | {"CKTUNE_RUNTIME": "none"} | choice
            command = [program, "compile", "--arch", "gfx942", instance, "-o", code.name]
            subprocess.run(command, env=environment, capture_output=True, check=False)
            if f"clang version {version}.".encode() in Path(code.name).read_bytes():
                return environment
    return None


def check(program: str, environment: dict[str, str], architecture: str, rows: list[Row]) -> int:
    """Prints each row's faults, and returns how many there are."""
    command = [str(INNER_LOOP), "--program", program, "--arch", architecture]
    command += [f"--instance={row.instance}" for row in rows]
    done = subprocess.run(command, env=environment, text=True, capture_output=True, check=False)
    if done.returncode or ": warning: " in done.stderr:  # a user would see the compiler's warnings
        print("FAILED", architecture, done.stderr)
        return 1
    count = 0
    for row, figures in zip(rows, csv.DictReader(io.StringIO(done.stdout)), strict=True):
        faults = row.faults(architecture, figures)
        print(
            "FAILED" if faults else "ok",
            architecture,
            row.instance,
            *faults,
            sep="\n    " if faults else " ",
        )
        count += len(faults)
    return count


def main(program: str, version: int, long: bool) -> int:
    environment = find_compiler(program, version)
    if environment is None:
        required = str(version) in os.environ.get("CKTUNE_REQUIRED_CLANGS", "").split()
        verdict = "FAILED" if required else "skipped"
        print(f"{verdict}: clang {version} with its lld is not installed; .ci/run installs it")
        return 1 if required else SKIPPED
    faults = 0
    for architecture, first in FIRST_CLANG.items():
        rows = [row for row in ROWS if architecture in row.architectures.split()]
        if version >= first:
            faults += check(
                program, environment, architecture, [row for row in rows if long or row.quick]
            )
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2]), "--long" in sys.argv[3:]))
