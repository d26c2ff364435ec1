"""Packing checkpoints, and multiplying by weights, types and scales of every kind."""

from dataclasses import replace
from functools import partial

import pytest

import cktune

torch = pytest.importorskip("torch")

from checkpoints import (  # noqa: E402
    FP4,
    e8m0_shuffle,
    fp8,
    integers,
    mxfp4,
    nibbles,
    shuffle_weight,
)

from cktune.pytorch.layers import Recorder  # noqa: E402

E4M3, E5M2, E2M1 = torch.float8_e4m3fn, torch.float8_e5m2, torch.float4_e2m1fn_x2
ENDS = [3, 3, 40]
CHECKPOINTS = {
    f"{format} int{bits} {group} {zero_points}": partial(integers, format, bits, group, zero_points)
    for format in ("plain", "gptq", "gptq_v2", "awq", "compressed-tensors")
    for bits, group, zero_points in [(4, 32, 1), (4, 128, 0), (4, 384, 1), (8, 64, 1), (8, 384, 0)]
    if (format, bits) != ("awq", 8)
} | {
    "a stack in fp16": partial(integers, "awq", 4, 64, 1, (3, 24, 192), torch.float16),
    "fp8 blocks": partial(fp8, (2, 3), (128, 128)),
    "fp8 rows": partial(fp8, (200, 1)),
    "bf8 with one scale": partial(fp8, (), dtype=E5M2),
    "mxfp4": mxfp4,
    "a stack of mxfp4": partial(mxfp4, (3, 24, 96)),
}


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_packed_weight_holds_its_checkpoint(name):
    checkpoint = CHECKPOINTS[name]()
    weight = checkpoint.pack()
    assert torch.equal(weight.dequantize(torch.float32), checkpoint.weight)
    assert weight.zero_points == name.endswith((" 1", "fp16"))
    assert cktune.PackedWeight.load(weight.data.clone()).cells(1) == weight.cells(1)


@pytest.mark.parametrize(
    ("kind", "depth", "code", "word"),
    [
        ("fp4", 0, 0xF, 0x000081C0),
        ("fp4", 33, 0x9, 0x02010000),
        ("fp4", 64, 0x9, 0x00080400),
        ("fp4", 96, 0x6, 0x00004020),
        ("fp8", 0, 0xC1, 0x00008410),
        ("fp8", 65, 0x93, 0x18030000),
    ],
)
def test_the_bits_of_small_floats_lie_where_the_layout_says(kind, depth, code, word):
    """Saved weights depend on it. The words follow from kernel_src/packed/arguments.h."""
    codes = torch.zeros(1, 128, dtype=torch.uint8)
    codes[0, depth] = code
    values = codes[:, ::2] | codes[:, 1::2] << 4 if kind == "fp4" else codes
    weight = cktune.pack_weight(values, torch.ones(()), weight_dtype=kind, dtype=torch.bfloat16)
    words = weight.parts().values.view(torch.int32).flatten()
    assert words[0] == word and not words[1:].any()


@pytest.mark.parametrize(("bits", "group", "symmetric"), [(4, 128, 1), (4, 32, 0), (8, None, 0)])
def test_compressed_tensors_own_checkpoints_are_read(bits, group, symmetric):
    quantization = pytest.importorskip("compressed_tensors.quantization")
    from compressed_tensors.compressors import PackedQuantizationCompressor as Compressor

    arguments = quantization.QuantizationArgs(
        num_bits=bits,
        group_size=group,
        symmetric=symmetric,
        strategy="group" if group else "channel",
    )
    scheme = quantization.QuantizationScheme(targets=["Linear"], weights=arguments)
    torch.manual_seed(0)
    weight = torch.randn(44, 256, dtype=torch.bfloat16)
    least, most = weight.unflatten(1, (-1, group or 256)).aminmax(dim=2)
    scale, zero = quantization.utils.calculate_qparams(least, most, arguments)
    layer = {"weight": weight, "weight_scale": scale, "weight_zero_point": zero}
    saved = Compressor.compress(layer, scheme)
    packed = cktune.pack_weight(
        *map(saved.get, ("weight_packed", "weight_scale", "weight_zero_point")),
        format="compressed-tensors",
        weight_dtype=f"int{bits}",
    )
    assert torch.equal(packed.dequantize(), Compressor.decompress(saved, scheme)["weight"])


def test_wrong_checkpoints_and_weights_are_refused():
    values, scales, zeros = integers("gptq", 4, 128, 1).tensors
    weight = cktune.pack_weight(values, scales, zeros, format="gptq")
    future = torch.tensor(list(bytes(weight.data.tolist()).replace(b"_v1", b"_v2"))).byte()
    pack = partial(cktune.pack_weight, format="gptq")
    plain = integers("plain", 4, 32, 1).tensors
    linear = partial(cktune.quantized_linear, torch.ones(384).bfloat16())
    for message, call in {
        "must divide k": lambda: pack(values[:40], scales),
        "zero points must be": lambda: pack(values, scales, zeros.mT),
        "'marlin' is not one of": lambda: pack(values, scales, format="marlin"),
        "hold integers": lambda: pack(values, weight_dtype="fp4"),
        "name a weight_dtype": lambda: cktune.pack_weight(values.byte()),
        "another version": lambda: cktune.PackedWeight.load(future),
        "header is missing": lambda: cktune.PackedWeight.load(weight.data[1:]),
        "with this header has": lambda: cktune.PackedWeight.load(weight.data[:-16]),
        "packed for rows of 384": lambda: cktune.quantized_linear(torch.ones(384).half(), weight),
        "fit only group128": lambda: pack(values, scales, scale="row"),
        "with these types has": lambda: linear(replace(weight, data=weight.data[:-256])),
        "of 400 by 384": lambda: linear(replace(weight, n=400)),
        "must be e8m0": lambda: pack(plain[0], plain[1].to(E4M3), format="mxfp4"),
        "from -8 to 7": lambda: cktune.pack_weight(*plain[:2], plain[2] + 8, weight_dtype="int4"),
        "must be int4": lambda: cktune.pack_weight(plain[0].view(E2M1), weight_dtype="int4"),
        "or a stack": lambda: pack(values[None][:0]),
    }.items():
        with pytest.raises((ValueError, cktune.Error), match=message):
            call()


def by_groups(rows, weights):
    spans = zip([0, *ENDS], ENDS, weights, strict=False)
    return torch.cat([rows[start:end] @ weight.mT for start, end, weight in spans])


def packed(name, device, server):
    """Our result, and what it should be."""
    checkpoint = CHECKPOINTS[name]()
    weight = checkpoint.pack(device, server=server)
    rows, bias = (torch.randn(size).to(weight.dtype) for size in ((40, weight.k), weight.n))
    if checkpoint.weight.dim() == 3:
        ends = torch.tensor(ENDS, dtype=torch.int32, device=device)
        result = cktune.grouped_mm(rows.to(device), weight, ends, server=server)
        return result, by_groups(rows.float(), checkpoint.weight)
    given = rows.to(device).view(2, 20, -1), weight, bias.to(device)
    result = cktune.quantized_linear(*given, activation="relu", server=server)
    return result.flatten(0, 1), (rows.float() @ checkpoint.weight.mT + bias).relu()


def operand(shape, dtype, block, order):
    """Along k: its values, its scales, and their product."""
    codes = torch.randint(16, shape)
    values = nibbles(codes).view(dtype) if dtype == E2M1 else FP4[codes].to(dtype)
    block = [each or size for each, size in zip(block, shape[-2:], strict=True)]
    counts = [-(-size // each) for each, size in zip(block, shape[-2:], strict=True)]
    exponents = torch.randint(124, 128, (*shape[:-2], *counts), dtype=torch.uint8)
    scales = 2.0 ** (exponents.float() - 127)
    whole = FP4[codes] * torch.kron(scales, torch.ones(block))[..., : shape[-2], :]
    if block[1] == 32:
        stored = e8m0_shuffle(exponents) if order == "shuffled" else exponents
        scales = stored.view(torch.float8_e8m0fnu)
    return values, scales, whole


def scaled(types, blocks, device, server, stack=(), order="k_inner", packing="plain"):
    if torch.version.cuda and device == "cuda" and blocks == MX:
        pytest.skip("this GPU has no mx instructions")
    torch.manual_seed(0)
    a, scale_a, whole_a = operand((40, 256), types[0], blocks[0], order)
    b, scale_b, whole_b = operand((*stack, 160, 256), types[1], blocks[1], order)
    b = (shuffle_weight(b) if packing == "shuffled" else b).to(device).mT
    scales = scale_a.to(device), (scale_b if order == "shuffled" else scale_b.mT).to(device)
    settings = {"scale_order": order, "packing": packing, "server": server}
    if not stack:
        return cktune.scaled_mm(a.to(device), b, *scales, **settings), whole_a @ whole_b.mT
    ends = torch.tensor(ENDS, dtype=torch.int32, device=device)
    result = cktune.grouped_mm(a.to(device), b, ends, scales=scales, **settings)
    return result, by_groups(whole_a, whole_b)


MX, BLOCK = ((1, 32), (1, 32)), ((1, 128), (128, 128))
PRODUCTS = {
    name: partial(packed, name)
    for name in ("gptq int4 32 1", "fp8 blocks", "mxfp4", "a stack in fp16")
} | {
    "fp8 by bf8, row by tensor": partial(scaled, (E4M3, E5M2), ((1, 0), (0, 0))),
    "groups, tensor by row": partial(scaled, (E4M3, E4M3), ((0, 0), (1, 0)), stack=(3,)),
    "groups, k outermost": partial(scaled, (E4M3, E4M3), BLOCK, stack=(3,), order="k_outer"),
    "bpreshuffle": partial(scaled, (E4M3, E4M3), BLOCK, order="k_outer", packing="shuffled"),
    "mx fp8 by fp4": partial(scaled, (E4M3, E2M1), MX),
    "a4w4": partial(scaled, (E2M1, E2M1), MX, order="shuffled", packing="shuffled"),
}


def assert_near(result, expected):
    assert (result.cpu() - expected).norm() < 0.005 * expected.norm()


@pytest.fixture(scope="module")
def tuned(tune_here, open_server, device, tmp_path_factory):
    recorder = Recorder()
    for product in PRODUCTS.values():
        product("cpu", recorder)
    on_nvidia = torch.version.cuda and device == "cuda"
    rows = [
        row
        for row in recorder.missed_problems()
        if not (on_nvidia and row["scale"] == "mx" and row["dtype"] != "bf16")
    ]
    db = tmp_path_factory.mktemp("quantized") / "db"
    tune_here(rows, db)
    return open_server(db)


@pytest.mark.parametrize("name", PRODUCTS)
def test_our_kernels_multiply(name, tuned, device):
    before = tuned.served
    assert_near(*PRODUCTS[name](device, tuned))
    assert tuned.served == before + 1


@pytest.mark.parametrize("name", PRODUCTS)
def test_pytorch_multiplies_what_no_kernel_serves(name):
    assert_near(*PRODUCTS[name]("cpu", cktune.Server(fallback=True)))


@pytest.mark.parametrize("m", [1, 2])
@pytest.mark.parametrize("kind", ["row_tensor", "tensor_row", "tensor", "row"])
def test_one_row_has_the_kind_of_scale_that_more_have(kind, m):
    a, b, recorder = torch.ones(m, 32).to(E4M3), torch.ones(32, 16).to(E4M3), Recorder()
    shapes = (m, 1) if kind.startswith("row") else (), (1, 16) if kind.endswith("row") else (1,)
    cktune.scaled_mm(a, b, *map(torch.ones, shapes), server=recorder)
    assert recorder.missed_problems()[0]["scale"] == kind


def test_transposed_shuffled_scales_are_refused():
    a, scale_a, _ = operand((40, 256), E2M1, MX[0], "shuffled")
    with pytest.raises(ValueError, match="not transposed"):
        cktune.scaled_mm(a, a.T, scale_a, scale_a.T, scale_order="shuffled", server=Recorder())


def test_rows_that_are_out_of_alignment_are_served(tuned, device):
    checkpoint = CHECKPOINTS["mxfp4"]()
    weight = checkpoint.pack(device, server=tuned)
    row, bias = (torch.randn(size, device=device).bfloat16()[1:] for size in (161, 41))
    result = cktune.quantized_linear(row, weight, bias, activation="relu", server=tuned)
    assert_near(result, (checkpoint.weight @ row.cpu().float() + bias.cpu()).relu())


def test_no_rows_dequantize_nothing(monkeypatch):
    """A rank of an expert-parallel model often gets no tokens."""
    stack = CHECKPOINTS["a stack in fp16"]().pack()
    monkeypatch.delattr(cktune.PackedWeight, "dequantize")
    rows, ends = torch.ones(0, 192).half(), torch.zeros(3, dtype=torch.int32)
    assert cktune.grouped_mm(rows, stack, ends, server=Recorder()).shape == (0, 24)


def test_a_quantized_layer_compiles_and_passes_gradients_on(tuned, device):
    checkpoint = CHECKPOINTS["gptq int4 32 1"]()
    weight = checkpoint.pack(device, server=tuned)
    rows, bias = (torch.ones(size, dtype=weight.dtype, device=device) for size in ((40, 384), 40))
    layer = partial(cktune.quantized_linear, activation="relu", server=tuned)
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    assert torch.equal(compiled(rows, weight, bias), layer(rows, weight, bias))

    server = cktune.Server(fallback=True)
    cktune.quantized_linear(rows.requires_grad_(), weight, server=server).sum().backward()
    assert_near(rows.grad[0], checkpoint.weight.sum(0))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a GPU")
@pytest.mark.parametrize("name", ["gptq int4 32 1", "fp8 blocks", "mxfp4", "a stack in fp16"])
def test_the_gpu_packs_as_the_host_does(name, tuned):
    checkpoint = CHECKPOINTS[name]()
    assert torch.equal(checkpoint.pack("cuda", server=tuned).data.cpu(), checkpoint.pack().data)
