#!/usr/bin/env python3
"""Prints fill.csv: sizes spread evenly over what models use. Their measured winners and times let a
lookup serve sizes that nobody tuned."""

import itertools
from collections.abc import Iterator, Sequence

from derive_list import Layer, Row, convolutions, forward, gemm, print_rows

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


def small_products() -> Iterator[Row]:
    """Those of a few microseconds, where a tile that fits matters most."""
    for rows, columns, depth, kind, *_ in points(2):
        m, n = size(rows, 40, 1024, 1), size(columns, 64, 4096, 64)
        yield gemm("fill", m, n + (kind < 0.14), size(depth, 128, 2048, 128))


def laid_out(row: Row, taps: int, across: bool) -> Row:
    """With its filter as one row or as one column."""
    order = 1 if across else -1
    return row | {
        "filter": "x".join(map(str, (1, taps)[::order])),
        "pad": "x".join(map(str, (0, taps // 2)[::order])),
    }


def layers(taps: Sequence[int], most_channels: int, shift: int) -> Iterator[Row]:
    """A point gives one direction, by its turn. The turn also decides which third of the range its
    input channels lie in, so it takes all three shifts to cover a direction."""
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
            row = list(convolutions("fill", batch, [layer]))[(turn + shift) % 3]
            yield laid_out(row, 7, turn % 2 == 1) if layer[3] == 7 else row


def one_direction(share: float, batch: int, layer: Layer) -> Row:
    return list(convolutions("fill", batch, [layer]))[int(3 * share)]


def narrow_layers() -> Iterator[Row]:
    """Few channels on large images, where the taps share their input."""
    for area, ins, outs, shape, direction, axis in points(1):
        side, taps = size(area, 17, 150, 1), pick(shape, (3, 3, 3, 5, 5, 7, 7))
        most = min(256, 7680 // side)
        layer = (size(ins, 24, most, 16), size(outs, 24, most, 32), side, taps, 1)
        row = one_direction(direction, 64, layer)
        yield laid_out(row, 7, axis < 0.5) if taps == 7 else row


def strided_layers() -> Iterator[Row]:
    for area, ins, outs, images, direction, _ in points(1):
        side = size(area, 10, 112, 1)
        most = min(768, 14336 // side)
        layer = (size(ins, most // 4, most, 32), size(outs, most // 3, most, 32), side, 3, 2)
        yield one_direction(direction, pick(images, (32, 64, 128, 256)), layer)


def heads() -> Iterator[Row]:
    """A detector's count of outputs is seldom a multiple of 8."""
    for outs, area, ins, rest, direction, shape in points(1):
        outputs = size(outs, 48, 640, 8) + pick(rest, (4, 2, 4, 6, 4, 2, 7))
        taps = 1 if shape > 0.85 else 3
        layer = (size(ins, 128, 768, 128), outputs, size(area, 4, 40, 1), taps, 1)
        yield one_direction(direction, 96, layer)


def single_images() -> Iterator[Row]:
    """Inference, so only forward."""
    for stem in ((3, 64, 96, 11, 4), (3, 64, 240, 11, 4), (3, 64, 240, 7, 2), (3, 32, 240, 3, 2)):
        yield forward("fill", 1, stem)
    for area, ins, outs, shape, *_ in points(1):
        inputs, outputs = (size(share, 64, 512, 64) for share in (ins, outs))
        layer = (inputs, outputs, size(area, 3, 64, 1), pick(shape, (1, 3, 3, 3, 5)), 1)
        yield forward("fill", 1, layer)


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
        itertools.islice(products(64, 1024), 230),
        itertools.islice(products(1024, 32768), 170),
        *(
            itertools.islice(layers(taps, most_channels, shift), count)
            for taps, most_channels, counts in (
                ([1], 2048, (310, 66, 66)),
                ([3, 3, 3, 3, 3, 5, 7, 7], 768, (260, 66, 66)),
            )
            for shift, count in enumerate(counts)
        ),
        itertools.islice(narrow_products(), 32),
        itertools.islice(small_products(), 48),
        itertools.islice(narrow_layers(), 56),
        itertools.islice(strided_layers(), 30),
        itertools.islice(heads(), 36),
        itertools.islice(single_images(), 28),
        special_layers(),
    )
    print_rows(itertools.chain(*parts))


if __name__ == "__main__":
    main()
