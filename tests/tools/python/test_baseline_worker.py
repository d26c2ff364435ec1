"""The worker that times PyTorch, given the keys that the tuner sends."""

import socket
import sys

import pytest

pytest.importorskip("torch")

from cktune.baselines import __main__ as worker
from cktune.baselines.cases import make_case

SIZES = "m=8 n=128 k=256"
EXPERTS = "tokens=9 hidden=256 intermediate=128 experts=4 top_k=2"


def answer(key, monkeypatch):
    """What the worker sends back, if a problem's time is the bytes that its case reads."""
    ours, theirs = socket.socketpair()
    monkeypatch.setattr(worker, "CHANNEL", theirs.detach())
    monkeypatch.setattr(sys, "argv", ["worker", "0"])
    with ours, ours.makefile("rwb") as channel:
        worker.send(channel, key)
        ours.shutdown(socket.SHUT_WR)
        worker.serve(lambda _: ("name", lambda row: make_case(row, "cpu").least_bytes))
        assert worker.receive(channel) == ["name", ""]
        return worker.receive(channel)


@pytest.mark.parametrize(
    ("plain", "narrow"),
    [
        (f"op=gemm dtype=bf16 layout=rcr {SIZES}", "scale=group128 packing=packed_v1 b_dtype=int4"),
        (f"op=gemm dtype=fp16 layout=rcr {SIZES}", "scale=row packing=packed_v1 b_dtype=fp8"),
        (f"op=moe dtype=bf16 {EXPERTS}", "scale=mx packing=packed_v1 b_dtype=fp4"),
    ],
)
def test_a_key_with_narrow_weights_gets_a_baseline(plain, narrow, monkeypatch):
    wide_bytes, _ = answer(plain, monkeypatch)
    narrow_bytes, refusal = answer(f"{plain} {narrow}", monkeypatch)
    assert refusal == ""
    assert float(narrow_bytes) < 0.7 * float(wide_bytes)


def test_a_problem_that_pytorch_lacks_gets_the_reason(monkeypatch):
    time, refusal = answer(
        f"op=gemm dtype=fp8 out_dtype=bf16 layout=rcr scale=mx {SIZES}", monkeypatch
    )
    assert (time, refusal) == ("", "there is no baseline for fp4, mx scales or shuffled weights")
