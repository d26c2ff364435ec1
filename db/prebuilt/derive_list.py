#!/usr/bin/env python3
"""Prints list.csv: the problems of well-known models, and a spread that covers other sizes.

The language models are those in models/, read by the `cktune` on the path. Every layer of theirs at
every count of tokens would take hours to measure. So each layer gets one count from each range, and
the next layer the next: a lookup then finds a tuned neighbour for any of them.
"""

import csv
import itertools
import json
import math
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

Row = dict[str, object]
Layer = tuple[int, int, int, int, int]  # channels in and out, sides of input and filter, stride

COLUMNS = (
    *("name", "op", "dtype", "layout", "m", "n", "k", "batch", "groups"),
    *("in_channels", "out_channels", "input", "filter", "stride", "pad"),
)
MODELS = sorted(Path(__file__).with_name("models").glob("*.json"))
RANKS = (1, 4, 8)

# Their lengths are odd, so that a model's four linear layers do not always get the same counts.
FEW, SOME, MANY = (1, 16, 4, 32, 8), (64, 256, 128), (4096, 1024, 2048)
MOST_EXPERT_WEIGHTS = 4e9  # of one layer on one rank; a model with more does not fit so few GPUs


# ---- Language models ----


def model_problems(config: Path, ranks: int, tokens: int) -> list[Row]:
    words = ["cktune", "problems", str(config), f"--tp={ranks}", f"--tokens={tokens}"]
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)
    rows = csv.DictReader(done.stdout.splitlines())
    return [{key: value for key, value in row.items() if value and key != "calls"} for row in rows]


def token_ranges(row: Row) -> Sequence[Sequence[int]]:
    """16-bit products need the fewest, as they have the most neighbours."""
    if row["op"] == "attention":
        return [MANY if row["name"] == "prefill" else FEW]
    if row["name"] == "lm_head":
        return [FEW + SOME]
    if row["op"] == "gemm" and "scale" not in row:
        return [FEW, SOME + MANY + (512,)]
    return [FEW, SOME, MANY]


def with_tokens(row: Row, tokens: int) -> Row:
    if row["op"] != "attention":
        return row | {"tokens" if row["op"] == "moe" else "m": tokens}
    return row | (
        {"queries": tokens, "keys": tokens} if row["name"] == "prefill" else {"batch": tokens}
    )


def is_too_large(row: Row) -> bool:
    sizes = (int(str(row.get(name, 0))) for name in ("experts", "hidden", "intermediate"))
    return 3 * math.prod(sizes) > MOST_EXPERT_WEIGHTS


def distinct_layers() -> Iterator[tuple[str, Row]]:
    """Each with the first model that has it."""
    seen = set()
    for config, ranks in itertools.product(MODELS, RANKS):
        if json.loads(config.read_text())["num_attention_heads"] % ranks != 0:
            continue
        prefill = [row for row in model_problems(config, ranks, 4096) if row["name"] == "prefill"]
        for row in model_problems(config, ranks, 1) + prefill:
            key = frozenset((row | {"name": ""}).items())
            if key not in seen and not is_too_large(row):
                seen.add(key)
                yield f"{config.stem}_tp{ranks}", row


def language_models() -> Iterator[Row]:
    turns: dict[object, Iterator[int]] = {}
    for name, row in distinct_layers():
        for counts in token_ranges(row):
            kind = counts, row["op"], row["dtype"], row.get("scale"), row.get("page")
            tokens = next(turns.setdefault(kind, itertools.cycle(counts)))
            yield with_tokens(row, tokens) | {"name": name}


def other_weights() -> Iterator[Row]:
    """Quantized linear layers that none of the models has."""
    packed = [
        ("bf16", "int4", "group128", 1),
        ("fp16", "int4", "group128", 0),
        ("bf16", "int4", "group64", 0),
        ("bf16", "int4", "group32", 0),
        ("fp16", "int4", "group64", 1),
        ("fp16", "int4", "group32", 0),
        ("fp16", "int8", "group128", 0),
        ("bf16", "fp8", "block", 0),  # what a chip with no fp8 instructions runs
        ("bf16", "fp8", "row", 0),
        ("bf16", "fp8", "tensor", 0),
        ("bf16", "int8", "row", 0),
        ("bf16", "fp4", "mx", 0),
    ]
    plain = [("int8", "int8", "row", 0), ("fp8", "fp8", "row_tensor", 0), ("fp4", "fp4", "mx", 0)]
    for (dtype, weights, scale, zero_points), m in itertools.product(
        packed + plain, (8, 128, 2048)
    ):
        types = {"weight_dtype": weights, "scale": scale, "zero_points": zero_points or ""}
        output = {"out_dtype": "fp16" if dtype == "fp16" else "bf16"}
        yield gemm("quantized", m, 5120, 5120, dtype) | types | output
    for (dtype, scale), m in itertools.product(
        (("fp8", "row"), ("fp8", "tensor"), ("int8", "row")), (8, 128, 2048)
    ):
        yield gemm("quantized", m, 5120, 5120, dtype) | {"scale": scale, "out_dtype": "fp16"}


def other_experts() -> Iterator[Row]:
    """Qwen3-30B-A3B's layer in other types and forms, and gpt-oss-20b's in 16 bits."""
    qwen: Row = {"dtype": "bf16", "hidden": 2048, "intermediate": 768, "experts": 128, "top_k": 8}
    gpt_oss: Row = {"hidden": 2880, "intermediate": 2880, "experts": 32, "top_k": 4}
    kinds: list[Row] = [
        {"dtype": "fp16"},
        {"weight_dtype": "fp8", "quantize": "fp8", "scale": "row"},
        {"weight_dtype": "fp8", "quantize": "fp8", "scale": "tensor"},
        {"weight_dtype": "fp4", "quantize": "fp4", "scale": "mx"},
        {"weight_dtype": "fp8", "scale": "block"},
        {"weight_dtype": "int4", "scale": "group128"},
        {"weight_dtype": "int4", "scale": "group32"},
        {"dtype": "fp16", "weight_dtype": "int4", "scale": "group128", "zero_points": 1},
        {"dtype": "fp16", "weight_dtype": "int4", "scale": "group64", "zero_points": 1},
        {"dtype": "fp16", "weight_dtype": "int4", "scale": "group128"},
        {"activation": "gelu"},
        {"activation": "relu2", "gate": "none"},
        {"weight_on_input": 1},
        {"epilogue": "bias"},
        gpt_oss | {"activation": "swiglu", "gate": "interleaved", "epilogue": "bias"},
        gpt_oss | {"activation": "swiglu", "weight_dtype": "fp4", "scale": "mx"},
    ]
    for kind, tokens in itertools.product(kinds, (16, 2048)):
        yield {"name": "experts", "op": "moe", "tokens": tokens} | qwen | kind


def other_attention() -> Iterator[Row]:
    """A kernel is compiled for its types, its head size, its page and its soft cap."""
    heads: Row = {"name": "attention", "op": "attention", "heads": 16, "kv_heads": 8}
    prefill: Row = heads | {"queries": 2048, "keys": 2048, "mask": "causal"}
    decoding: Row = prefill | {"batch": 16, "queries": 1}
    steps = prefill, decoding, decoding | {"page": 16}
    for (dtype, size, softcap), step in itertools.product(
        (("bf16", 256, ""), ("bf16", 256, 1), ("bf16", 128, 1), ("bf16", 96, ""), ("fp16", 64, "")),
        steps,
    ):
        yield step | {"dtype": dtype, "head_size": size, "softcap": softcap}
    for size, page in (*itertools.product((64, 128), (32, 64)), (128, 1), (128, 128), (128, 256)):
        yield decoding | {"dtype": "bf16", "head_size": size, "page": page}
    yield decoding | {"dtype": "fp16", "head_size": 128, "page": 32}
    for dtype, size in (("bf16", 128), ("bf16", 64), ("fp16", 128)):
        yield decoding | {"dtype": dtype, "kv_dtype": "fp8", "head_size": size, "page": 16}
    for dtype, size in itertools.product(("bf16", "fp16"), (64, 72, 80)):  # encoders and diffusion
        sizes = {"kv_heads": 16, "batch": 16, "queries": 577, "keys": 577, "head_size": size}
        yield heads | sizes | {"dtype": dtype}


# ---- Other products and convolutions ----


def gemm(name: str, m: int, n: int, k: int, dtype: str = "bf16", layout: str = "rcr") -> Row:
    return {"name": name, "op": "gemm", "dtype": dtype, "layout": layout, "m": m, "n": n, "k": k}


def bert_weights(hidden: int) -> list[tuple[int, int]]:
    """n and k, with q, k and v fused."""
    return [(3 * hidden, hidden), (hidden, hidden), (4 * hidden, hidden), (hidden, 4 * hidden)]


def encoders() -> Iterator[Row]:
    for name, hidden in (("bert_base", 768), ("bert_large", 1024)):
        for (n, k), tokens in itertools.product(bert_weights(hidden), (128, 512, 4096)):
            yield gemm(name, tokens, n, k)
            yield gemm(name, tokens, n, k, "fp16")


def other_products() -> Iterator[Row]:
    """Other types, the layouts of a linear layer's gradients, batches and groups."""
    types = [("fp16", ""), ("fp16", "fp32"), ("bf16", "fp32"), ("fp32", ""), ("int8", "int32")]
    sizes = [(3, 4096, 4096), (27, 4096, 4096), (420, 1024, 1024), (3000, 4096, 4096)]
    for (dtype, out_dtype), (m, n, k) in itertools.product(types, sizes):
        yield gemm("types", m, n, k, dtype) | {"out_dtype": out_dtype}
    for dtype, (tokens, width) in itertools.product(
        ("bf16", "fp16", "fp32"), ((420, 1024), (1024, 2048), (8192, 768), (3000, 4096))
    ):
        yield gemm("input_gradient", tokens, width, width, dtype, "rrr")
        yield gemm("weight_gradient", width, width, tokens, dtype, "crr")
    for dtype in ("bf16", "fp16"):
        for batch, length, size in ((96, 384, 64), (16, 2048, 128)):
            batched = {"op": "batched_gemm", "batch": batch}
            yield gemm("scores", length, length, size, dtype) | batched
            yield gemm("values", length, size, length, dtype, "rrr") | batched
    for rows, n, k, groups in (
        (256, 1536, 2048, 128),
        (4096, 2048, 768, 128),
        (8192, 7168, 4096, 8),
    ):
        yield gemm("groups", rows, n, k) | {"op": "grouped_gemm", "groups": groups}


def other_types_and_layouts() -> Iterator[Row]:
    """A layer of each shape that image models have. Other rows cover `common` in fp16 and nhwc."""
    dense = [
        *((3, 64, 224, 7, 2), (256, 64, 56, 1, 1), (256, 1024, 14, 1, 1), (2048, 512, 7, 1, 1)),
        *((64, 64, 56, 3, 1), (128, 128, 28, 3, 1), (512, 512, 7, 3, 1), (256, 256, 28, 3, 2)),
        *((512, 1024, 28, 1, 2), (24, 88, 35, 1, 1), (40, 40, 75, 3, 2), (32, 96, 35, 3, 1)),
    ]
    common = [
        *convolutions("types", 32, dense),
        *convolutions("depthwise", 32, [(120, 120, 28, 3, 1), (120, 120, 28, 3, 2)], 120),
        *convolutions("grouped", 32, [(512, 512, 28, 3, 1)], 32),
        forward("one_image", 1, (256, 256, 14, 3, 1)),
        forward("one_image", 1, (1024, 256, 14, 1, 1)),
    ]
    patches = convolutions("patches", 32, [(3, 768, 224, 16, 16), (3, 96, 224, 4, 4)])
    newer = [
        *(row | {"pad": 0} for row in patches),
        *convolutions("depthwise", 32, [(384, 384, 14, 7, 1)], 384),
        forward("depthwise", 8, (96, 96, 56, 7, 1), 96),
        forward("depthwise", 32, (192, 192, 28, 7, 1), 192),
        forward("depthwise", 32, (768, 768, 7, 7, 1), 768),
        forward("depthwise", 8, (240, 240, 28, 5, 1), 240),
        forward("diffusion", 2, (4, 320, 64, 3, 1)),
        forward("diffusion", 2, (320, 4, 64, 3, 1)),
    ]
    yield from newer
    for dtype, layout in (("bf16", "nhwc"), ("fp16", "nchw"), ("bf16", "nchw")):
        yield from (row | {"dtype": dtype, "layout": layout} for row in common + newer)
    for row in convolutions(
        "types", 32, [(256, 1024, 14, 1, 1), (40, 40, 75, 3, 2), (256, 256, 14, 3, 1)]
    ):
        yield row | {"dtype": "fp32", "layout": "nchw"}


def other_convolutions() -> Iterator[Row]:
    """Single images, and one axis, as in Whisper's first layers."""
    for layer in ((128, 128, 28, 3, 1), (256, 64, 56, 1, 1), (64, 64, 112, 3, 1)):
        yield forward("one_image", 1, layer)
    for dtype, layout, (inputs, stride) in itertools.product(
        ("fp16", "bf16"), ("nhwc", "nchw"), ((80, 1), (768, 2))
    ):
        row = forward("one_axis", 1, (inputs, 768, 3000, 3, stride))
        yield row | {"dtype": dtype, "layout": layout, "input": 3000}


def spread() -> Iterator[Row]:
    """Sizes that are no multiple of a tile, so that their winners take others too."""
    for m, (n, k) in itertools.product(
        (3, 27, 100, 420, 1500, 9000), ((128, 2880), (256, 7168), (1000, 520), (2880, 4096))
    ):
        yield gemm("spread", m, n, k)
        yield gemm("spread", m, n, k, "fp16")
    ragged = [(24, 88, 56, 1, 1), (328, 168, 9, 1, 1), (96, 96, 35, 3, 1), (40, 40, 75, 3, 2)]
    yield from convolutions("spread", 50, ragged)
    yield from convolutions("odd_channels", 50, [(3, 24, 150, 3, 2), (251, 251, 20, 3, 1)])
    yield from convolutions("depthwise", 50, [(120, 120, 28, 3, 1), (120, 120, 28, 3, 2)], 120)
    yield from convolutions("grouped", 50, [(512, 512, 28, 3, 1)], 32)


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


def forward(name: str, batch: int, layer: Layer, groups: int = 1) -> Row:
    return next(convolutions(name, batch, [layer], groups))


def print_rows(rows: Iterable[Row]) -> None:
    distinct: dict[frozenset[tuple[str, object]], Row] = {}
    for row in rows:
        distinct.setdefault(frozenset((row | {"name": ""}).items()), row)
    columns = dict.fromkeys(itertools.chain(COLUMNS, *distinct.values()))
    writer = csv.DictWriter(sys.stdout, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows(distinct.values())


def main() -> None:
    resnet50 = convolutions("resnet50", 128, resnet50_layers())
    of_models = language_models(), other_weights(), other_experts(), other_attention()
    others = encoders(), spread(), other_products(), resnet50, other_convolutions()
    print_rows(itertools.chain(*of_models, *others, other_types_and_layouts()))


if __name__ == "__main__":
    main()
