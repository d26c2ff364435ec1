"""Packed weights: made from a checkpoint's tensors, checked on loading, and read back."""

from __future__ import annotations

import contextlib
import ctypes
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from math import prod
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from .. import native
from ..keys import call, fields_of, problem_from_fields
from ..library import Choice, Error
from .operators import DTYPES, TYPE_NAMES, require
from .server import REMEMBERED_PROBLEMS, Key, Server, number_of, server_of

Format = Literal["plain", "mxfp4", "gptq", "gptq_v2", "awq", "compressed-tensors"]

HEADER_BYTES, COLUMNS, DEPTH = 256, 16, 128  # of kernel_src/packed/arguments.h
GROUP_SIZES = {"group32": 32, "group64": 64, "group128": 128, "mx": 32, "block": 128}
E8M0 = (torch.uint8, torch.float8_e8m0fnu)
FP4_MAGNITUDES = (0, 0.5, 1, 1.5, 2, 3, 4, 6)
# Under bf16, the bit of a word that holds each bit of its first element's codes, from the lowest.
INTERLEAVED_BITS = {
    "fp4": (6, 7, 8, 15, 0, 1, 2, 9, 10, 11, 12, 19, 4, 5, 14, 13),
    "fp8": (4, 5, 6, 7, 8, 9, 10, 15, 0, 1, 2, 3, 12, 13, 14, 11),
}


def moved_bits(words: Tensor, moves: Iterable[tuple[int, int]]) -> Tensor:
    """Moves each bit `source` of an int32 to bit `target`. Those that move as far go together."""
    masks: defaultdict[int, int] = defaultdict(int)
    for source, target in moves:
        masks[target - source] |= 1 << target
    result = torch.zeros_like(words)
    for shift, mask in masks.items():
        result |= (words << shift if shift > 0 else words >> -shift) & ctypes.c_int32(mask).value
    return result


def fp4_values(codes: Tensor) -> Tensor:
    table = torch.tensor(FP4_MAGNITUDES, device=codes.device)
    return torch.cat([table, -table])[codes.int()]


class Parts(NamedTuple):
    """Views of a packed weight's bytes. All but `factors` are [..., strip, block, element]."""

    values: Tensor
    scales: Tensor
    zero_points: Tensor
    factors: Tensor


@dataclass(frozen=True)
class PackedWeight:
    """A weight [n, k] of 8 or 4 bits, or a stack of them, for activations of `dtype`.

    `data` is all that need be saved. The other fields are the columns of a problem list.
    """

    data: Tensor
    dtype: torch.dtype
    weight_dtype: str
    scale: str
    zero_points: bool
    n: int
    k: int

    @staticmethod
    def load(data: Tensor) -> PackedWeight:
        """Takes saved `data`. Raises unless this version of cktune reads it."""
        fits = data.dtype == torch.uint8 and data.dim() in (1, 2) and data.numel() > 0
        require(fits and data.shape[-1] >= HEADER_BYTES, "this is not a packed weight", data)
        headers = data[..., :HEADER_BYTES].reshape(-1, HEADER_BYTES).cpu()
        require(bool((headers == headers[0]).all()), "the stack's weights differ in kind", data)
        problem = native.Problem()
        call("packed_weight_problem", bytes(headers[0].tolist()), problem)
        weight = PackedWeight.of(problem, data.contiguous())
        size = packed_bytes(problem)
        require(data.shape[-1] == size, f"a weight with this header has {size} bytes", data)
        return weight

    @staticmethod
    def of(problem: native.Problem, data: Tensor) -> PackedWeight:
        """Takes the bytes as the problem's B, with no check."""
        scale = str(dict(fields_of(problem)).get("scale", "none"))
        dtype, weight_dtype = DTYPES[native.TYPES[problem.a.type]], native.TYPES[problem.b.type]
        zero_points = bool(problem.zero_points)
        return PackedWeight(data, dtype, weight_dtype, scale, zero_points, problem.n, problem.k)

    def to(self, device: torch.device | str) -> PackedWeight:
        return replace(self, data=self.data.to(device))

    def cells(self, m: int, groups: int = 0) -> dict[str, object]:
        """The row of a list for m rows by this weight, or by that many of them in groups."""
        cells: dict[str, object] = {"op": "grouped_gemm" if groups else "gemm", "layout": "rcr"}
        cells |= {"dtype": TYPE_NAMES[self.dtype], "weight_dtype": self.weight_dtype}
        cells |= {"packing": "packed_v1", "m": m, "n": self.n, "k": self.k}
        cells |= {"scale": self.scale, "zero_points": int(self.zero_points)}
        return cells | ({"groups": groups} if groups else {})

    @property
    def bits(self) -> int:
        return 4 if self.weight_dtype in ("int4", "fp4") else 8

    @property
    def block_groups(self) -> int:
        return DEPTH // GROUP_SIZES.get(self.scale, DEPTH)

    def parts(self) -> Parts:
        groups, strips, blocks = self.block_groups, -(-self.n // COLUMNS), -(-self.k // DEPTH)
        sizes = [
            COLUMNS * DEPTH * self.bits // 8,
            (64 if self.scale == "mx" else 32 * groups) * (self.scale in GROUP_SIZES),
            (64 if groups == 4 else 32) * self.zero_points,
        ]
        end = HEADER_BYTES + strips * blocks * sum(sizes)
        body = self.data[..., HEADER_BYTES:end].unflatten(-1, (strips, blocks, sum(sizes)))
        values, scales, zero_points = body.split(sizes, -1)
        scale_type = {"mx": torch.float8_e8m0fnu, "block": torch.float32}.get(
            self.scale, self.dtype
        )
        factors = self.n * (self.scale in ("tensor", "row"))
        return Parts(
            values,
            scales.view(scale_type)[..., : 1 if self.scale == "block" else COLUMNS * groups],
            zero_points[..., : COLUMNS * groups],
            self.data[..., end : end + 4 * factors].view(torch.float32),
        )

    def interleaved(self, values: Tensor, *, undo: bool = False) -> Tensor:
        """Bytes of whole codes with their bits as this weight stores them, or the reverse."""
        if self.dtype != torch.bfloat16 or self.weight_dtype not in INTERLEAVED_BITS:
            return values
        first = INTERLEAVED_BITS[self.weight_dtype]
        places = enumerate((*first, *(bit ^ 16 for bit in first)))
        moves = ((stored, bit) if undo else (bit, stored) for bit, stored in places)
        return moved_bits(values.view(torch.int32), moves).view(torch.uint8)

    def dequantize(self, dtype: torch.dtype | None = None) -> Tensor:
        """[..., n, k], by PyTorch's own operators."""
        parts = self.parts()

        def by_column(groups: Tensor) -> Tensor:  # to [..., strip, block, column, group, 1]
            split = groups.unflatten(-1, (8, self.block_groups, 2))
            return split.movedim(-1, -3).flatten(-3, -2)[..., None]

        elements = self.interleaved(parts.values, undo=True).view(torch.int16)
        elements = elements.unflatten(-1, (-1, COLUMNS, 8)).transpose(-3, -2).flatten(-2)
        fields = [elements >> shift & (1 << self.bits) - 1 for shift in range(0, 16, self.bits)]
        codes = torch.cat(fields, -1).to(torch.uint8).unflatten(-1, (self.block_groups, -1))
        if self.weight_dtype == "fp4":
            values = fp4_values(codes)
        elif self.weight_dtype in ("fp8", "bf8"):
            values = codes.view(DTYPES[self.weight_dtype]).float()
        else:
            zero = by_column(parts.zero_points) if self.zero_points else 1 << self.bits - 1
            values = codes.float() - zero
        if self.scale in GROUP_SIZES:
            scales = parts.scales.float()
            values *= scales[..., None, None] if self.scale == "block" else by_column(scales)
        whole = values.flatten(-2).transpose(-3, -2).flatten(-2).flatten(-3, -2)
        whole = whole[..., : self.n, : self.k]
        if self.scale in ("tensor", "row"):
            whole = whole * parts.factors[..., None]
        return whole.to(dtype or self.dtype).contiguous()


def packed_bytes(problem: native.Problem) -> int:
    size = ctypes.c_int64()
    call("packed_weight_bytes", problem, size)
    return size.value


@lru_cache(REMEMBERED_PROBLEMS)
def _bytes_of_one(cells: Key) -> int:
    return packed_bytes(problem_from_fields(dict(cells)))


def require_whole(weight: PackedWeight) -> None:
    """A kernel would read past the end of `data` that is too short for the other fields."""
    size = _bytes_of_one(tuple(weight.cells(1).items()))
    if weight.data.dtype != torch.uint8 or weight.data.shape[-1] != size:
        what = f"a packed weight of {weight.n} by {weight.k} with these types has {size} bytes"
        require(False, what, weight.data)


def _sizes(values: Tensor, format: str, weight_dtype: str) -> tuple[int, int]:
    """n and k."""
    halves = 2 if weight_dtype in ("int4", "fp4") else 1
    rows, columns = values.shape[-2:]
    if format == "plain":
        name = "fp4" if values.dtype == torch.float4_e2m1fn_x2 else TYPE_NAMES.get(values.dtype)
        fits = name == weight_dtype or values.dtype == torch.uint8
        require(fits, f"the values must be {weight_dtype}, or its bytes as uint8", values)
        return rows, halves * columns
    require(values.dtype == torch.int32, f"{format} holds its values in int32", values)
    if format == "awq":
        return 8 * columns, rows
    by_rows = format == "compressed_tensors"
    return (rows, 4 * halves * columns) if by_rows else (columns, 4 * halves * rows)


def _kinds_of_scale(scales: Tensor, shape: tuple[int, ...], weight: PackedWeight) -> list[str]:
    """Those that fit, the likeliest first. `shape` is that of one weight's scales, with its columns
    first."""
    n, k = weight.n, weight.k
    groups: dict[str, list[tuple[int, ...]]]
    groups = {f"group{size}": [(n, k // size)] for size in (32, 64, 128) if k % size == 0}
    shapes = {"row": [(n,), (n, 1)], "tensor": [(), (1,), (1, 1)]}
    shapes = groups | shapes if weight.weight_dtype == "int4" else shapes | groups
    if weight.weight_dtype == "fp8":
        shapes["block"] = [(-(-n // 128), -(-k // 128))]
    wanted = "one, one for each output, or one for 32, 64 or 128 values, which must divide k"
    if scales.itemsize == 1:
        require(scales.dtype in E8M0, "scales of one byte must be e8m0, or its bytes", scales)
        shapes, wanted = {"mx": [(n, -(-k // 32))]}, "[n, k/32] in e8m0"
    kinds = [kind for kind, fitting in shapes.items() if shape in fitting]
    require(bool(kinds), f"with n = {n} and k = {k}, the scales must be {wanted}", scales)
    return kinds


def _has_zero_points(zero_points: Tensor, format: str, weight: PackedWeight, count: int) -> bool:
    """False where they are those of a symmetric weight, which then takes less time and room."""
    bits, groups = weight.bits, weight.k // GROUP_SIZES.get(weight.scale, weight.k or 1)
    words = -(-weight.n * bits // 32)
    shapes = {"plain": (weight.n, groups), "compressed_tensors": (words, groups)}
    shape = shapes.get(format, (groups, words))
    dtype = torch.int8 if format == "plain" else torch.int32
    fits = zero_points.dtype == dtype and zero_points.shape[-2:] == shape
    fits &= zero_points.numel() == count * prod(shape)
    require(fits, f"the zero points must be {dtype} {list(shape)}", zero_points)
    if format == "plain" and bits == 4:
        fits = bool(((zero_points >= -8) & (zero_points < 8)).all())
        require(fits, "plain int4 zero points are signed, from -8 to 7", zero_points)
    code = 0 if format == "plain" else (1 << bits - 1) - (format == "gptq")
    symmetric = code | code << 8 - bits
    return bool((zero_points.flatten().contiguous().view(torch.uint8) != symmetric).any())


def _choice_that_packs(weight: PackedWeight, server: Server) -> Choice | None:
    """Each of our kernels for packed weights comes with one that packs them."""
    for groups, epilogue in product((0, len(weight.data)), ({}, {"epilogue": "bias"})):
        with contextlib.suppress(Error):
            problem = problem_from_fields(weight.cells(1, groups) | epilogue)
            choice = server.any_choice(problem, weight.data.device)
            if not choice.instance.startswith("family=custom"):
                return choice
    return None


def _pack(
    weight: PackedWeight, format: str, given: dict[str, Tensor], server: Server | None
) -> Tensor:
    """`weight.data` is [count, 0] as yet."""
    count, device = len(weight.data), weight.data.device
    problem = problem_from_fields(weight.cells(1, count))
    size = packed_bytes(problem)
    choice = None
    if device.type == "cuda":
        choice = _choice_that_packs(weight, server_of(number_of(server)))
    place = device if choice else torch.device("cpu")
    given = {name: tensor.detach().to(place).contiguous() for name, tensor in given.items()}
    scales = given.get("scales")
    scale_type = "fp32" if scales is None else TYPE_NAMES.get(scales.dtype, "type_none")
    described = native.Weight(
        format=native.WEIGHT_FORMATS.index(format),
        scale_type=native.TYPES.index("e8m0" if weight.scale == "mx" else scale_type),
        **{name: tensor.data_ptr() for name, tensor in given.items()},
    )
    data = torch.empty(count, size // count, dtype=torch.uint8, device=place)
    if choice:
        stream = torch.cuda.current_stream(device).cuda_stream
        choice.pack_weight(problem, described, data.data_ptr(), size, stream)
    else:
        call("pack_weight", problem, described, data.data_ptr(), size)
    return data.to(device)


def pack_weight(
    values: Tensor,
    scales: Tensor | None = None,
    zero_points: Tensor | None = None,
    *,
    format: Format = "plain",
    weight_dtype: Literal["int4", "int8", "fp8", "bf8", "fp4"] | None = None,
    dtype: torch.dtype | None = None,
    scale: str | None = None,
    server: Server | None = None,
) -> PackedWeight:
    """Packs a checkpoint's weight, or a stack of them, for quantized_linear and grouped_mm.

    `weight_dtype` is the values' own type unless given: int4 for words, fp4 for mxfp4. `dtype` is
    that of the activations: fp16 if the scales are, else bf16. The kind of scale follows from the
    shapes. Where several fit, as "row" and "group128" do if k is 128, `scale` picks one. The GPU
    does the work if the server has a kernel for such a weight, and else the host does.
    """
    if format == "mxfp4":
        in_blocks = scales is not None and values.dim() == scales.dim() + 1
        values, format, weight_dtype = values.flatten(-2) if in_blocks else values, "plain", "fp4"
    name = format.replace("-", "_")
    native.value_of(native.WEIGHT_FORMATS, name)
    fits = values.dim() == 2 or (values.dim() == 3 and len(values) > 0)
    require(fits, "the values must be a matrix, or a stack of them", values)
    own_types = TYPE_NAMES | {torch.float4_e2m1fn_x2: "fp4", torch.int32: "int4"}
    require(bool(weight_dtype) or values.dtype in own_types, "name a weight_dtype", values)
    kind = weight_dtype or own_types[values.dtype]
    in_fp16 = scales is not None and scales.dtype == torch.float16
    dtype = dtype or (torch.float16 if in_fp16 else torch.bfloat16)
    require(dtype in (torch.float16, torch.bfloat16), f"dtype is {dtype}, not of 16 bits", values)

    stack = values.shape[:-2]
    empty = values.new_empty((prod(stack), 0), dtype=torch.uint8)
    weight = PackedWeight(empty, dtype, kind, "none", False, *_sizes(values, name, kind))
    given, kinds = {"values": values}, ["none"]
    if scales is not None:
        require(scales.shape[: len(stack)] == stack, "each weight needs its scales", values, scales)
        shape = tuple(scales.shape[len(stack) :])
        shape = shape if name in ("plain", "compressed_tensors") else shape[::-1]
        given["scales"], kinds = scales, _kinds_of_scale(scales, shape, weight)
    what = f"scale is {scale!r}, and these shapes fit only {' or '.join(kinds)}"
    require(scale in (None, *kinds), what, values, scales)
    weight = replace(weight, scale=scale or kinds[0])
    if zero_points is not None and _has_zero_points(zero_points, name, weight, prod(stack)):
        weight = replace(weight, zero_points=True)
        given["zero_points"] = zero_points
    return replace(weight, data=_pack(weight, name, given, server).view(*stack, -1))
