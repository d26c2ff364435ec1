"""A packed weight, against PyTorch's call on the same weight dequantized beforehand."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from ..pytorch.operators import DTYPES
from ..pytorch.packed import PackedWeight, packed_bytes
from ..rows import Row
from .case import Call, Operands
from .gemm import Gemm


class PackedGemm(Gemm):
    """The operands' `b` holds the packed bytes."""

    def __init__(self, row: Row, device: str) -> None:
        if row.op != "gemm":
            raise NotImplementedError("only a plain GEMM with a packed weight is timed")
        of_weight = ("weight_dtype", "scale", "packing", "zero_points")
        cells = {name: cell for name, cell in row.cells.items() if name not in of_weight}
        super().__init__(Row(cells), device)
        self.problem = row.problem()
        self.size = packed_bytes(self.problem)
        self.least_bytes += self.size - self.n * self.k * self.dtype.itemsize

    def weight(self, data: torch.Tensor) -> PackedWeight:
        return PackedWeight.of(self.problem, data)

    def draw(self) -> Operands:
        """The bytes are drawn in place, as packing them would need a kernel or the host's time."""
        data = torch.randint(256, (self.size,), dtype=torch.uint8, device=self.device)
        weight = self.weight(data)
        values, scales, zero_points, factors = weight.parts()
        if weight.weight_dtype in ("fp8", "bf8"):
            drawn = self.random(values.numel(), DTYPES[weight.weight_dtype])
            values.copy_(weight.interleaved(drawn.view(torch.uint8).view(values.shape)))
        if weight.scale == "mx":
            scales.view(torch.uint8).random_(120, 124)
        else:
            scales.uniform_(0.005, 0.02)
        zero_points &= (1 << weight.bits) - 1
        factors.uniform_(0.005, 0.02)
        bias = self.random(self.n, self.out_dtype) if self.problem.bias else None
        return Operands(self.operand(0, self.random), data, self.operand(2, self.poisoned), bias)

    def dequantized(self, operands: Operands, dtype: torch.dtype) -> Operands:
        return replace(operands, b=self.weight(operands.b).dequantize(dtype).mT)

    def reference(self, operands: Operands) -> torch.Tensor:
        return super().reference(self.dequantized(operands, torch.float32))

    def baselines(self, operands: Operands) -> Sequence[Call]:
        return super().baselines(self.dequantized(operands, self.dtype))
