"""What a server does around its layers: it compiles them, forks, and keeps a miss log."""

import json
import multiprocessing
import os
import subprocess
import sys

import engine
import pytest
import torch
from product import BOUND, Product
from schemes import SCHEMES, TOKENS, activations, error
from vllm import envs
from vllm.compilation.counter import compilation_counter
from vllm.compilation.decorators import support_torch_compile
from vllm.forward_context import set_forward_context
from vllm.model_executor.layers.fused_moe import RoutedExperts
from vllm.model_executor.layers.fused_moe.modular_kernel import FusedMoEKernel
from vllm.model_executor.layers.linear import LinearBase
from vllm.model_executor.model_loader import get_model

from cktune.files import program_path


@support_torch_compile(dynamic_arg_dims={"x": 0})
class Pair(torch.nn.Module):
    """Two layers of one shape."""

    def __init__(self, *, vllm_config, layers):
        super().__init__()
        self.first, self.second = layers

    def forward(self, x):
        return self.first(x)[0] + 2 * self.second(x)[0]


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    """vLLM's, with an empty cache, and without the passes that name its kernels for GPUs."""
    with monkeypatch.context() as importing:
        importing.setattr(engine.RocmPlatform, "is_cuda_alike", lambda _: False)
        from vllm.compilation.passes.pass_manager import FixFunctionalizationPass
    monkeypatch.setattr(FixFunctionalizationPass, "__call__", lambda *_: None)
    monkeypatch.setenv("VLLM_CACHE_ROOT", str(tmp_path / "cache"))
    monkeypatch.setenv("VLLM_ROCM_USE_SKINNY_GEMM", "0")


@pytest.mark.parametrize("scheme", ["plain", "fp8_static", "fp8_block", "awq"])
def test_one_compiled_graph_chooses_by_the_tokens_and_is_reloaded_from_the_cache(
    scheme, plugin, compiler, tmp_path
):
    passes = {"fuse_norm_quant": False, "fuse_act_quant": False}
    compiled = {"custom_ops": ["none"], "cudagraph_mode": "NONE", "pass_config": passes}
    arguments = {"dtype": "float16", "enforce_eager": False, "compilation_config": compiled}
    tuned = Product(tmp_path, scheme, dtype="float16")
    tuned.x = tuned.x[:4]
    tuned.run()
    plugin.tune(4, match="exact")
    for loads_from_cache in 0, 1:
        torch._dynamo.reset()
        product, layers, expected = Product(tmp_path, scheme, **arguments), [], 0
        torch.manual_seed(loads_from_cache)
        with engine.worker(product.config), set_forward_context(None, product.config):
            for factor in 1, 2:
                product.draw()
                layers.append(product.build())
                expected += factor * product.expected
            model, server = Pair(vllm_config=product.config, layers=layers), plugin.worker().server
            with compilation_counter.expect(
                num_graphs_seen=1 - loads_from_cache, num_aot_artifacts_loaded=loads_from_cache
            ):
                for tokens, served in (5, 0), (4, 2), (1, 0), (4, 2):
                    before = server.served
                    assert error(model(product.x[:tokens]), expected[:tokens]) < BOUND
                    assert server.served - before == served


def test_the_compile_caches_key_has_the_plugin_but_not_the_databases(plugin, tmp_path, monkeypatch):
    engine.configure(tmp_path)
    factors = envs.compile_factors()
    monkeypatch.setenv("CKTUNE_DB", "another.db")
    assert "CKTUNE_ENABLE" in factors
    assert envs.compile_factors() == factors


def as_measured(exported, scheme, baseline_us):
    """The layer's winner, as if the double had timed it beside a baseline."""
    records = [line.split("\t") for line in exported.splitlines()]
    lines = [["# cktune records, format 2"], *(each for each in records if each[0][0] == "@")]
    for record in (each for each in records if each[0] == engine.ARCH and "winner" in each[9]):
        is_gemm = "op=gemm dtype=fp16" in record[3]
        if is_gemm and ("int4" in record[3]) == (scheme == "awq"):
            record[2], record[7], record[8] = "Test Double", "measured", "device"
            lines += [record, ["=baseline", *record[:4], "measured", "theirs", f"{baseline_us}"]]
    return "".join("\t".join(line) + "\n" for line in lines)


@pytest.mark.parametrize("scheme", ["plain", "awq"])
def test_a_slower_kernel_is_not_taken_and_gets_no_copy(scheme, plugin, tuned_db, tmp_path):
    product = Product(tmp_path, scheme, dtype="float16")
    product.run()
    plugin.tune(TOKENS)
    exported = subprocess.check_output([program_path(), "db", "export", tuned_db], text=True)
    for baseline_us, served in (1000, 1), (0.1, 0):
        db = tmp_path / f"{served}.db"
        (tmp_path / "records").write_text(as_measured(exported, scheme, baseline_us))
        subprocess.run([program_path(), "db", "import", db, tmp_path / "records"], check=True)
        plugin.start(db, verified="device")
        assert error(product.run(), product.expected) < BOUND
        assert (plugin.worker().server.served, plugin.worker().left) == (served, 1 - served)
        assert bool(plugin.worker().copied_bytes) == (served and scheme == "awq")


def test_a_forked_worker_opens_its_own_databases_and_counts_its_misses(
    plugin, tmp_path, monkeypatch, capfd
):
    product = Product(tmp_path, "plain")
    product.run()
    plugin.tune(TOKENS, match="exact")
    product.run()

    def work():
        torch.set_num_threads(1)  # OpenMP would wait for threads that a forked child lacks
        with engine.worker(product.config):
            layer = product.build()
            assert error(layer(product.x)[0], product.expected) < BOUND
            for _ in range(3):
                layer(product.x[:2])

    monkeypatch.setenv("CKTUNE_SUMMARY", "1")
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0
    assert "cktune: 1 calls served, 3 left to vLLM" in capfd.readouterr().err
    assert [row["calls"] for row in plugin.misses(2)] == ["3"]


def test_a_miss_log_that_cannot_be_written_costs_a_warning(plugin, warned, tmp_path, monkeypatch):
    monkeypatch.setenv("CKTUNE_MISS_LOG", str(tmp_path / "absent/misses.csv"))
    product = Product(tmp_path, "plain")
    assert error(product.run(), product.expected) < BOUND
    assert ["CKTUNE_MISS_LOG: cannot write" in each for each in warned] == [True]


NEW_PROCESS = """
import json, sys, torch
from vllm import envs, plugins
plugins.load_general_plugins()
process = sys.modules.get("cktune.pytorch.process")
print(json.dumps({
    "plugin": "CKTUNE_ENABLE" in envs.environment_variables,
    "under_pytorch": bool(process and process._enabled),
    "layers": "cktune.vllm.linear" in sys.modules,
}))
"""


@pytest.mark.parametrize(
    ("variables", "is_on", "warnings"),
    [({}, True, 0), ({"CKTUNE_ENABLE": ""}, False, 0), ({"VLLM_BATCH_INVARIANT": "1"}, False, 1)],
    ids=["enabled", "not_enabled", "batch_invariant"],
)
def test_a_new_process_finds_the_installed_plugin(variables, is_on, warnings, tmp_path):
    environment = os.environ | {"VLLM_TARGET_DEVICE": "cpu"} | variables
    words = [sys.executable, "-c", NEW_PROCESS]
    done = subprocess.run(words, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout.splitlines()[-1])
    assert found == {"plugin": is_on, "under_pytorch": False, "layers": False}
    assert done.stderr.count("RuntimeWarning: cktune") == warnings


def call_each_layer(model):
    for layer in model.modules():
        if isinstance(layer, LinearBase):
            k = getattr(layer, "input_size_per_partition", layer.input_size)
            layer(activations(TOKENS, k))
        elif isinstance(layer, RoutedExperts):
            ids = torch.zeros(TOKENS, layer.top_k, dtype=torch.int32)
            layer.forward_modular(activations(TOKENS, layer.hidden_size), ids.float(), ids)
    model.lm_head.quant_method.apply(model.lm_head, activations(TOKENS, model.config.hidden_size))


@pytest.mark.parametrize("split", ["", "--tp 2", "--tp 2 --ep 2"])
@pytest.mark.parametrize(
    "scheme", sorted(SCHEMES.keys() - {"fp8_row_tensor", "gptq_8_bits_by_row"})
)
def test_a_models_lookups_are_the_problems_of_its_config(
    scheme, split, plugin, nan_from_vllm, tmp_path, monkeypatch
):
    monkeypatch.setenv("VLLM_ROCM_FP8_PADDING", "0")
    monkeypatch.setattr(FusedMoEKernel, "apply", lambda _, hidden_states, *__, **___: hidden_states)
    ranks = {"tensor_parallel_size": 2 if split else 1, "enable_expert_parallel": "ep" in split}
    config = engine.configure(tmp_path, SCHEMES[scheme].quantization, **ranks)
    with engine.worker(config):
        call_each_layer(get_model(vllm_config=config))

    def keys(rows):
        rows = (row | {"name": "", "calls": ""} for row in rows if row["op"] != "attention")
        return {
            " ".join(f"{name}={row[name]}" for name in sorted(row) if row[name]) for row in rows
        }

    options = "--arch", engine.ARCH, "--tokens", str(TOKENS), *split.split()
    listed = plugin.problems(tmp_path / "config.json", *options)
    assert keys(plugin.misses(TOKENS, "--arch", engine.ARCH)) == keys(listed)
