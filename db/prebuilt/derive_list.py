#!/usr/bin/env python3
"""Prints list.csv: the problems of well-known models, and a spread that covers other sizes."""

import csv
import itertools
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

Row = dict[str, object]
Weight = tuple[int, int]  # n and k
Layer = tuple[int, int, int, int, int]  # channels in and out, sides of input and filter, stride

COLUMNS = (
    *("name", "op", "dtype", "layout", "m", "n", "k", "batch", "groups"),
    *("in_channels", "out_channels", "input", "filter", "stride", "pad"),
)
DECODER_TOKENS = (1, 16, 64, 256, 1024, 4096)
ENCODER_TOKENS = (128, 512, 4096)


class Transformer(NamedTuple):
    hidden: int
    intermediate: int
    heads: int
    key_value_heads: int
    head_size: int
    gated: bool = True

    def weights(self) -> list[Weight]:
        """With q, k and v fused, and gate and up, as servers run them."""
        return [
            ((self.heads + 2 * self.key_value_heads) * self.head_size, self.hidden),
            (self.hidden, self.heads * self.head_size),
            ((2 if self.gated else 1) * self.intermediate, self.hidden),
            (self.hidden, self.intermediate),
        ]


def deepseek_v3() -> list[Weight]:
    """Latent attention, and one expert."""
    hidden, heads, expert = 7168, 128, 2048
    query_rank, key_value_rank, plain, rotary, value = 1536, 512, 128, 64, 128
    return [
        (query_rank + key_value_rank + rotary, hidden),
        (heads * (plain + rotary), query_rank),
        (heads * (plain + value), key_value_rank),
        (hidden, heads * value),
        (2 * expert, hidden),
        (hidden, expert),
    ]


MODELS = {
    "llama3_8b": (Transformer(4096, 14336, 32, 8, 128).weights(), DECODER_TOKENS),
    "llama3_70b": (Transformer(8192, 28672, 64, 8, 128).weights(), DECODER_TOKENS),
    "qwen2.5_7b": (Transformer(3584, 18944, 28, 4, 128).weights(), DECODER_TOKENS),
    "qwen3_32b": (Transformer(5120, 25600, 64, 8, 128).weights(), DECODER_TOKENS),
    "deepseek_v3": (deepseek_v3(), DECODER_TOKENS),
    "bert_base": (Transformer(768, 3072, 12, 12, 64, gated=False).weights(), ENCODER_TOKENS),
    "bert_large": (Transformer(1024, 4096, 16, 16, 64, gated=False).weights(), ENCODER_TOKENS),
}


def gemm(name: str, m: int, n: int, k: int, dtype: str = "bf16", layout: str = "rcr") -> Row:
    return {"name": name, "op": "gemm", "dtype": dtype, "layout": layout, "m": m, "n": n, "k": k}


def transformers() -> Iterator[Row]:
    for name, (weights, token_counts) in MODELS.items():
        for (n, k), tokens in itertools.product(weights, token_counts):
            yield gemm(name, tokens, n, k)


def spread() -> Iterator[Row]:
    """Sizes that are no multiple of a tile, so that their winners take others too."""
    for m, (n, k) in itertools.product(
        (3, 27, 100, 420, 1500, 9000), ((128, 2880), (256, 7168), (1000, 520), (2880, 4096))
    ):
        yield gemm("spread", m, n, k)
    ragged = [(24, 88, 56, 1, 1), (328, 168, 9, 1, 1), (96, 96, 35, 3, 1), (40, 40, 75, 3, 2)]
    yield from convolutions("spread", 50, ragged)
    yield from convolutions("odd_channels", 50, [(3, 24, 150, 3, 2), (251, 251, 20, 3, 1)])
    yield from convolutions("depthwise", 50, [(120, 120, 28, 3, 1), (120, 120, 28, 3, 2)], 120)
    yield from convolutions("grouped", 50, [(512, 512, 28, 3, 1)], 32)
    for m in (27, 420, 3000):
        yield gemm("spread", m, 4096, 4096, dtype="fp16")
    for tokens in (420, 3000):
        yield gemm("input_gradient", tokens, 4096, 4096, layout="rrr")
        yield gemm("weight_gradient", 4096, 4096, tokens, layout="crr")


def resnet50_layers() -> Iterator[Layer]:
    """Version 1.5, which has the stride in the 3x3 layer."""
    yield 3, 64, 224, 7, 2
    channels, side = 64, 56
    for width, stride in ((64, 1), (128, 2), (256, 2), (512, 2)):
        yield channels, width, side, 1, 1
        yield width, width, side, 3, stride
        yield channels, 4 * width, side, 1, stride
        channels, side = 4 * width, side // stride
        yield width, channels, side, 1, 1
        yield channels, width, side, 1, 1
        yield width, width, side, 3, 1


def convolutions(name: str, batch: int, layers: Iterable[Layer], groups: int = 1) -> Iterator[Row]:
    for (inputs, outputs, side, taps, stride), op in itertools.product(
        layers, ("conv_fwd", "conv_bwd_data", "conv_bwd_weight")
    ):
        if inputs == 3 and op == "conv_bwd_data":
            continue  # the image needs no gradient
        sizes = (batch, groups, inputs, outputs, f"{side}x{side}", taps, stride, taps // 2)
        yield {"name": name, "op": op, "dtype": "fp16", "layout": "nhwc"} | dict(
            zip(COLUMNS[-len(sizes) :], sizes, strict=True)
        )


def print_rows(rows: Iterable[Row]) -> None:
    distinct: dict[tuple[object, ...], Row] = {}
    for row in rows:
        distinct.setdefault(tuple(row.get(column) for column in COLUMNS[1:]), row)
    writer = csv.DictWriter(sys.stdout, COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows(distinct.values())


def main() -> None:
    resnet50 = convolutions("resnet50", 128, resnet50_layers())
    print_rows(itertools.chain(transformers(), spread(), resnet50))


if __name__ == "__main__":
    main()
