#!/usr/bin/env python3
"""Prints fill.csv: sizes spread evenly over what models use. Their measured winners and times let a
lookup serve sizes that nobody tuned."""

import itertools
from collections.abc import Iterator, Sequence

from derive_list import Row, convolutions, gemm, print_rows

MOST_FLOPS = 6e11
MOST_ELEMENTS = 2e8


def points(start: int) -> Iterator[list[float]]:
    """Halton's sequence, which leaves no wide gap in the unit cube."""
    for index in itertools.count(start):
        yield [
            sum(index // base**place % base / base ** (place + 1) for place in range(20))
            for base in (2, 3, 5, 7, 11, 13)
        ]


def size(share: float, least: int, most: int, grain: int) -> int:
    """On a logarithmic scale."""
    return grain * max(round(least * float((most / least) ** share) / grain), 1)


def pick(share: float, choices: Sequence[int]) -> int:
    return choices[int(share * len(choices))]


def products(least_rows: int, most_rows: int) -> Iterator[Row]:
    for rows, columns, depth, kind, *_ in points(least_rows):
        wide = kind < 0.25  # these reach from routers to vocabularies
        m = size(rows, least_rows, most_rows, 1)
        n = (
            size(columns, 64, 65536, 8 if kind < 0.06 else 64)
            if wide
            else size(columns, 384, 12288, 128)
        )
        k = (
            size(depth, 96, 24576, 8 if kind < 0.1 else 128)
            if wide
            else size(depth, 384, 12288, 256)
        )
        if 2 * m * n * k <= MOST_FLOPS and max(m, k) * n <= 2 * MOST_ELEMENTS:
            yield gemm("fill", m, n + (0.24 < kind < 0.25), k)


def narrow_products() -> Iterator[Row]:
    """Routers, and heads with an odd count of classes."""
    for rows, columns, depth, *_ in points(1):
        m = size(rows, 32, 16384, 1)
        if columns < 0.7:
            yield gemm(
                "fill", m, pick(columns / 0.7, (64, 128, 256)), size(depth, 2048, 8192, 1024)
            )
        else:
            yield gemm("fill", m, size(columns, 64, 16384, 2) + 1, size(depth, 96, 2048, 8))


def layers(taps: Sequence[int], most_channels: int) -> Iterator[Row]:
    """A point gives one direction, so that three times as many shapes are seen."""
    for turn, (area, ins, outs, images, shape, step) in enumerate(points(taps[0])):
        batch = pick(images, (1, 8, 32, 64, 64, 128, 128, 128, 256, 256, 256))
        side = pick(area, (4, 7, 7, 8, 10, 14, 14, 17, 20, 28, 28, 36, 56, 56, 75, 112))
        most = min(most_channels, 28672 // side)
        inputs, outputs = (size(share, most // 24, most, 32) for share in (ins, outs))
        if turn % 8 == 0:
            inputs, outputs = inputs - 8, outputs + 16
        layer = (inputs, outputs, side, pick(shape, taps), 2 if step < 0.15 else 1)
        pixels = batch * side * side
        if (
            2 * pixels * inputs * outputs * layer[3] ** 2 <= MOST_FLOPS / 2
            and pixels * max(inputs, outputs) <= MOST_ELEMENTS
        ):
            row = list(convolutions("fill", batch, [layer]))[turn % 3]
            if layer[3] == 7:  # as a row or as a column
                row |= (
                    {"filter": "1x7", "pad": "0x3"} if turn % 2 else {"filter": "7x1", "pad": "3x0"}
                )
            yield row


def special_layers() -> Iterator[Row]:
    """First layers, and groups: each of these takes a kernel of its own."""
    stems = [(3, 32, 224, 3, 2), (3, 64, 224, 3, 1), (3, 64, 224, 11, 4), (3, 96, 224, 4, 4)]
    yield from convolutions("fill", 64, stems)
    for stem in convolutions("fill", 64, [*stems, (3, 64, 224, 7, 2)]):
        yield stem | {"op": "conv_bwd_data"}
    thin = [(16, 64, 112), (64, 16, 112), (24, 144, 56), (144, 32, 28), (32, 192, 28), (48, 48, 56)]
    yield from convolutions("fill", 128, [(*layer, 1, 1) for layer in thin])
    for channels, side, taps, stride in (
        *((48, 56, 3, 2), (72, 28, 3, 1), (200, 14, 3, 1), (400, 7, 3, 1), (160, 28, 3, 2)),
        *((32, 112, 3, 1), (96, 112, 3, 2), (384, 14, 3, 1), (576, 14, 3, 2), (960, 7, 3, 1)),
        *((240, 28, 5, 1), (144, 56, 5, 2), (384, 14, 7, 1)),
    ):
        yield from convolutions("fill", 128, [(channels, channels, side, taps, stride)], channels)
    for (channels, side), stride in itertools.product(
        ((128, 56), (256, 56), (512, 28), (1024, 28), (1024, 14), (2048, 14)), (1, 2)
    ):
        yield from convolutions("fill", 64, [(channels, channels, side, 3, stride)], 32)
    yield from convolutions("fill", 64, [(2048, 2048, 7, 3, 1)], 32)


def main() -> None:
    parts = (
        itertools.islice(products(1, 64), 70),
        itertools.islice(products(64, 1024), 170),
        itertools.islice(products(1024, 32768), 170),
        itertools.islice(layers([1], 2048), 310),
        itertools.islice(layers([3, 3, 3, 3, 3, 5, 7, 7], 768), 260),
        itertools.islice(narrow_products(), 32),
        special_layers(),
    )
    print_rows(itertools.chain(*parts))


if __name__ == "__main__":
    main()
