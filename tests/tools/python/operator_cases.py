"""Each operator beside PyTorch's own, on small integers, so that every result is exact."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import torch
from torch.nn import functional

import cktune

ENDS = [5, 5, 22, 40]


@dataclass
class Case:
    ours: Callable
    theirs: Callable
    shapes: list
    dtype: torch.dtype = torch.float16
    view: Callable = lambda *tensors: tensors
    settings: dict = field(default_factory=dict)
    learns: bool = True

    def draw(self, device, dtype=None, seed=0):
        random = torch.Generator().manual_seed(seed)
        drawn = [torch.randint(-2, 3, shape, generator=random) for shape in self.shapes]
        return [each.to(device, dtype or self.dtype).requires_grad_(self.learns) for each in drawn]

    def call(self, server, *leaves):
        return self.ours(*self.view(*leaves), **self.settings, server=server)

    def results(self, function, leaves):
        """The output, and each gradient."""
        output = function(*leaves)
        if not self.learns:
            return [output]
        weights = (torch.arange(output.numel()).view(output.shape) * 7 % 5 - 2).to(output)
        return [output, *torch.autograd.grad(output, leaves, weights)]

    def expected(self, seed=0):
        leaves = self.draw("cpu", torch.float64, seed)
        return self.results(lambda *x: self.theirs(*self.view(*x), **self.settings), leaves)


def channels_last(*tensors):
    return [x.movedim(1, -1).contiguous().movedim(-1, 1) if x.dim() > 1 else x for x in tensors]


def grouped(a, b, server):
    return cktune.grouped_mm(a, b, grouped.ends[a.device.type], server=server)


grouped.ends = {
    device: torch.tensor(ENDS, dtype=torch.int32, device=device)
    for device in ["cpu"] + ["cuda"] * torch.cuda.is_available()
}


def grouped_by_rows(a, b):
    return torch.cat([a[s:e] @ each for s, e, each in zip([0, *ENDS], ENDS, b, strict=False)])


def scaled(a, b, scale_a, scale_b, *bias, server):
    a, b = (each.to(torch.float8_e4m3fn) for each in (a, b))
    scales = (each.float() for each in (scale_a, scale_b))
    return cktune.scaled_mm(a, b.mT, *scales, *bias, out_dtype=torch.float16, server=server)


def scaled_by_hand(a, b, scale_a, scale_b, bias=0):
    if scale_a.dim() == 2 and scale_a.shape[1] > 1:
        scale_a = torch.kron(scale_a, torch.ones(1, 128))
        scale_b = torch.kron(scale_b, torch.ones(128, 128))
    return (a * scale_a) @ (b.mT * scale_b) + bias


CASES = {
    "linear": Case(cktune.linear, functional.linear, [(2, 9, 40), (24, 40), (24,)]),
    "linear of one row": Case(cktune.linear, functional.linear, [(40,), (24, 40)]),
    "linear with relu": Case(
        partial(cktune.linear, activation="relu"),
        lambda *tensors: functional.linear(*tensors).relu(),
        [(18, 40), (24, 40), (24,)],
        learns=False,
    ),
    "matmul of a misaligned slice": Case(
        cktune.matmul, torch.matmul, [(17, 40), (33, 11)], view=lambda a, b: (a[:, 3:36], b)
    ),
    "matmul that broadcasts": Case(cktune.matmul, torch.matmul, [(16, 24), (3, 24, 8)]),
    "bmm in fp32": Case(
        cktune.bmm,
        torch.bmm,
        [(3, 12, 20), (3, 8, 20)],
        torch.float32,
        view=lambda a, b: (a, b.mT),
    ),
    "grouped": Case(
        grouped,
        grouped_by_rows,
        [(40, 16), (4, 24, 16)],
        torch.bfloat16,
        view=lambda a, b: (a, b.mT),
    ),
    "one scale": Case(scaled, scaled_by_hand, [(16, 64), (32, 64), (), ()], learns=False),
    "row scales": Case(
        scaled, scaled_by_hand, [(16, 64), (32, 64), (16, 1), (1, 32), (32,)], learns=False
    ),
    "block scales": Case(
        scaled, scaled_by_hand, [(16, 384), (256, 384), (16, 3), (3, 2)], learns=False
    ),
    "conv1d padded the same": Case(
        cktune.conv1d, functional.conv1d, [(2, 8, 13), (16, 8, 4)], settings={"padding": "same"}
    ),
    "conv2d channels last": Case(
        cktune.conv2d,
        functional.conv2d,
        [(2, 16, 9, 7), (32, 8, 3, 2), (32,)],
        view=channels_last,
        settings={"stride": (2, 1), "padding": (1, 0), "groups": 2},
    ),
    "conv3d of one volume": Case(
        cktune.conv3d,
        functional.conv3d,
        [(3, 5, 6, 4), (8, 3, 2, 3, 1)],
        settings={"dilation": (2, 1, 1), "padding": 1},
    ),
}
