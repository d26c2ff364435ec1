"""vLLM's linear layers, loaded from checkpoints' tensors, beside the product in fp64."""

import engine
import pytest
import torch
from product import BOUND, K, N, Product, load
from schemes import SCHEMES, TOKENS, error
from vllm.model_executor.kernels import linear as kernels
from vllm.model_executor.layers.linear import ColumnParallelLinear, RowParallelLinear
from vllm.model_executor.layers.logits_processor import LogitsProcessor
from vllm.model_executor.layers.vocab_parallel_embedding import ParallelLMHead
from vllm.platforms import PlatformEnum


def check_before_and_after_tuning(product, plugin):
    assert product.run().isnan().all()
    assert (plugin.worker().server.served, plugin.worker().copied_bytes) == (0, 0)
    plugin.tune(TOKENS)
    assert error(product.run(), product.expected) < BOUND
    assert (plugin.worker().server.served, plugin.worker().left) == (1, 0)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_miss_log_tunes_a_kernel_that_serves_the_layer(
    scheme, plugin, nan_from_vllm, warned, tmp_path
):
    check_before_and_after_tuning(Product(tmp_path, scheme), plugin)
    copied = plugin.worker().copied_bytes
    assert ["twice their memory" in each for each in warned] == [True] * bool(copied)
    if scheme.startswith(("plain", "fp8")):
        assert copied == 0
    else:
        assert 1 < copied / (N * K / (1 if "8_bits" in scheme else 2)) < 1.2


@pytest.mark.parametrize(
    "scheme", ["plain", "fp8_static", "fp8_row_tensor", "fp8_block", "gptq", "awq", "compressed"]
)
def test_vllms_own_kernel_runs_where_nothing_is_tuned(scheme, plugin, tmp_path):
    product = Product(tmp_path, scheme, dtype="float16")  # Triton's interpreter lacks bf16
    assert error(product.run(), product.expected) < BOUND
    assert (plugin.worker().server.served, plugin.worker().left) == (0, 1)


def test_the_output_head_is_served(plugin, nan_from_vllm, tmp_path):
    product = Product(tmp_path, "plain")

    def logits():
        with engine.worker(product.config):
            head = ParallelLMHead(N, K, bias=True)
            load(head, product.tensors)
            engine.finish_loading(head, product.config)
            return LogitsProcessor(N)(head, product.x, head.bias)

    assert logits().isnan().all()
    plugin.tune(TOKENS)
    assert error(logits(), product.expected) < BOUND


def test_rocms_padded_fp8_rows_are_read_in_place(plugin, nan_from_vllm, tmp_path):
    check_before_and_after_tuning(Product(tmp_path, "fp8_block", k=512), plugin)
    assert [row["ldb"] for row in plugin.misses(TOKENS)] == ["768"]


def force(monkeypatch, kernel):
    """Has vLLM choose this kernel, whichever GPU it is for."""
    for name in "_POSSIBLE_KERNELS", "_POSSIBLE_FP8_KERNELS", "_POSSIBLE_FP8_BLOCK_KERNELS":
        monkeypatch.setitem(getattr(kernels, name), PlatformEnum.ROCM, [kernel])
    for each in kernel, *(getattr(kernel, f"{part}_type", kernel) for part in ("base", "fallback")):
        for name in "is_supported", "can_implement":
            monkeypatch.setattr(each, name, classmethod(lambda *_: (True, None)))


def fp8_kernels():
    from vllm.model_executor.kernels.linear.fp8.block_base import Fp8BlockLinearKernel

    from cktune.vllm.fp8 import LAYOUTS

    def below(kind):
        return [kind, *(each for child in kind.__subclasses__() for each in below(child))]

    known = {each.__name__: each for each in below(kernels.base.LinearKernel)}
    for name in LAYOUTS:
        by_tensor = name.startswith(("ROCm", "PerTensor", "FlashInferFp8Linear"))
        scheme = "fp8_static" if by_tensor else "fp8_row"
        in_blocks = issubclass(known[name], Fp8BlockLinearKernel)
        yield pytest.param(known[name], "fp8_block" if in_blocks else scheme, id=name)


@pytest.mark.parametrize(("kernel", "scheme"), list(fp8_kernels()))
def test_each_fp8_kernels_weights_are_read_as_it_has_laid_them_out(
    kernel, scheme, plugin, nan_from_vllm, tmp_path, monkeypatch
):
    from vllm.model_executor.layers.quantization.utils import fp8_utils

    if "DeepGemm" in kernel.__name__ and engine.ARCH == "gfx942":
        pytest.skip("DeepGEMM takes no fnuz")
    force(monkeypatch, kernel)
    # On Hopper, DeepGEMM takes a weight's scales as they are.
    monkeypatch.setattr(fp8_utils, "transform_sf_into_required_layout", lambda sf, **_: sf)
    check_before_and_after_tuning(Product(tmp_path, scheme), plugin)
    is_shuffled = "Preshuffled" in kernel.__name__ or "HipbMM" in kernel.__name__
    assert [row.get("packing") == "shuffled" for row in plugin.misses(TOKENS)] == [is_shuffled]


def test_an_fp8_kernel_with_an_unknown_layout_is_left_alone(plugin, tmp_path, monkeypatch):
    class Reversed(kernels.ChannelWiseTorchFp8LinearKernel):
        def process_weights_after_loading(self, layer):
            layer.weight.data = layer.weight.data.t().view(torch.uint8).flip(1).t()

        def apply_scaled_mm(self, B, **given):
            weight = B.t().flip(1).view(self.fp8_dtype).t()
            return super().apply_scaled_mm(B=weight, **given)

    force(monkeypatch, Reversed)
    product = Product(tmp_path, "fp8_row")
    assert error(product.run(), product.expected) < BOUND
    assert not plugin.misses(TOKENS)


@pytest.mark.parametrize("scheme", ["gptq", "awq"])
def test_the_copy_is_made_before_marlin_permutes_the_weight_and_the_bias(
    scheme, plugin, nan_from_vllm, tmp_path, monkeypatch
):
    force(monkeypatch, kernels.MarlinLinearKernel)
    monkeypatch.setattr("vllm._custom_ops.gptq_marlin_repack", lambda words, **_: ~words)
    product = Product(tmp_path, scheme)
    check_before_and_after_tuning(product, plugin)
    with engine.worker(product.config):
        assert not torch.equal(product.build().bias, product.tensors["bias"])


def test_vllm_itself_refuses_gptqs_activation_order(tmp_path):
    with pytest.raises(ValueError, match="desc_act"):
        engine.configure(tmp_path, SCHEMES["gptq"].quantization | {"desc_act": True})


@pytest.mark.parametrize("scheme", ["plain", "awq", "fp8_block"])
def test_two_ranks_parts_add_up_with_one_bias(scheme, plugin, nan_from_vllm, tmp_path):
    product = Product(tmp_path, scheme, k=2 * K, tensor_parallel_size=2)

    def part(rank):
        with engine.worker(product.config, rank):
            return product.build(RowParallelLinear)(product.x.chunk(2, 1)[rank].contiguous())[0]

    assert (part(0) + part(1)).isnan().all()
    plugin.tune(TOKENS)
    assert error(part(0).double() + part(1), product.expected) < BOUND


@pytest.mark.parametrize("mode", ["layerwise", "direct"])
def test_a_reload_updates_the_copy_in_place(mode, plugin, nan_from_vllm, tmp_path, monkeypatch):
    from vllm.model_executor.model_loader import reload

    monkeypatch.setenv("VLLM_RELOAD_MODE", mode)
    product = Product(tmp_path, "awq")
    product.run()
    plugin.tune(TOKENS)
    with engine.worker(product.config):
        layer = ColumnParallelLinear(
            K, N, quant_config=product.config.quant_config, prefix="o_proj"
        )
        layer.load_weights = lambda weights: load(layer, dict(weights))
        reload.record_metadata_for_reloading(layer)
        load(layer, product.tensors)
        engine.finish_loading(layer, product.config)
        address, old = layer.cktune.copy.weights[0].data.data_ptr(), product.expected
        product.draw()
        reload.inplace.reload_weights(product.config, layer, product.tensors.items(), None, True)
        assert error(layer(product.x)[0], product.expected) < BOUND < error(old, product.expected)
        assert layer.cktune.copy.weights[0].data.data_ptr() == address
        with pytest.raises(ValueError, match="is_checkpoint_format=True"):
            reload.inplace.reload_weights(product.config, layer, [], None, False)
