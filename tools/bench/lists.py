#!/usr/bin/env python3
"""Times `cktune problems` on logs and tables of a million lines, and reports its peak memory."""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

LINES = 1_000_000


def hipblaslt(shape: int) -> str:
    m, n = 128 + shape % 1000, 1 + shape // 1000
    return (
        f"hipblaslt-bench --api_method c -m {m} -n {n} -k 8192 --lda 8192 --ldb 8192 --ldc {m} "
        f"--ldd {m}  --stride_a 0 --stride_b 0 --stride_c 0 --stride_d 0  --alpha 1.000000 "
        "--beta 0.000000 --transA T --transB N --batch_count 1 --scaleA 0 --scaleB 0 "
        "--a_type bf16_r --b_type bf16_r --c_type bf16_r --d_type bf16_r --scale_type f32_r "
        "--bias_type bf16_r   --compute_type f32_r --algo_method index --solution_index 441281 "
        "--activation_type none --any_stride --rotating 0 --cold_iters 0 --iters 0"
    )


def miopen(shape: int) -> str:
    return (
        "MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver convfp16 "
        f"-n {1 + shape // 1000} -c {8 + shape % 1000} -H 56 -W 56 -k 256 -y 3 -x 3 -p 1 -q 1 "
        "-u 1 -v 1 -l 1 -j 1 -m conv -g 1 -F 1 -t 1"
    )


def server(line: int) -> str:
    if line % 100:
        return f"INFO 01-31 12:00:00 [loggers.py:123] step {line}, Running: 4 reqs, Waiting: 0 reqs"
    return (
        f"[aiter] shape is M:{1 + line % 977}, N:7168, K:2048, not found tuned config in "
        "/tmp/aiter_configs/a8w8_blockscale_tuned_gemm.csv, will use default config!"
    )


def table(line: int) -> str:
    if line == 0:
        return "name,op,dtype,layout,m,n,k"
    return f"layer,gemm,bf16,rcr,{1 + line // 1000},{8 + line % 1000},4096"


CASES: dict[str, Callable[[int], str]] = {
    "hipBLASLt log, 2,000 shapes": lambda line: hipblaslt(line % 2000),
    "MIOpen log, 2,000 shapes": lambda line: miopen(line % 2000),
    "server log, 1% aiter lines": server,
    "hipBLASLt log, all distinct": hipblaslt,
    "MIOpen log, all distinct": miopen,
    "CSV, all distinct": table,
}


def measure(program: Path, path: Path, copies: int) -> str:
    """Reads the file itself, or its copies through a pipe."""
    feeder = None
    if copies > 1:
        feeder = subprocess.Popen(["cat", *[path] * copies], stdout=subprocess.PIPE)
    start = time.perf_counter()
    reader = subprocess.Popen(
        [program, "problems", "-" if feeder else path],
        stdin=feeder.stdout if feeder else None,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(reader.pid, 0)
    seconds = time.perf_counter() - start
    reader.returncode = os.waitstatus_to_exitcode(status)
    if feeder:
        feeder.kill()
        feeder.communicate()
    if reader.returncode != 0:
        raise SystemExit(f"cktune problems ended with status {reader.returncode}")
    megabytes = path.stat().st_size * copies / 1e6
    return (
        f"{LINES * copies:>11,} {megabytes:>8.0f} {seconds:>7.2f} "
        f"{usage.ru_utime + usage.ru_stime:>7.2f} {usage.ru_maxrss * 1024 / 1e6:>8.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--program", type=Path, default=Path(__file__).resolve().parents[2] / "build" / "cktune"
    )
    program = parser.parse_args().program
    print(f"{'':28} {'lines':>11} {'file_mb':>8} {'wall_s':>7} {'cpu_s':>7} {'peak_mb':>8}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "list"
        for index, (name, make_line) in enumerate(CASES.items()):
            with path.open("w") as file:
                file.writelines(make_line(line) + "\n" for line in range(LINES))
            for copies in (1, 10) if index == 0 else (1,):
                print(f"{name:28} {measure(program, path, copies)}", flush=True)


if __name__ == "__main__":
    main()
