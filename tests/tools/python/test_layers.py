"""Recording a model's problems, and switching its layers."""

import csv
import subprocess
from copy import deepcopy

import pytest

import cktune
from cktune.files import program_path

torch = pytest.importorskip("torch")
nn = torch.nn


@pytest.fixture
def model():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, stride=2, padding=1),
        nn.Conv2d(8, 8, 3, padding=1, padding_mode="reflect"),
        nn.ConvTranspose2d(8, 8, 1),
        nn.Flatten(),
        nn.Linear(128, 10, bias=False),
    ).to(memory_format=torch.channels_last)


def step(model, batch=2):
    model.zero_grad()
    images = torch.arange(batch * 192.0).sin().view(batch, 3, 8, 8)
    output = model(images)
    output.square().sum().backward()
    return [output, *(each.grad for each in model.parameters())]


def test_a_recorded_list_has_both_passes_and_counts_calls(model, tmp_path):
    def steps():
        for _ in range(2):
            with torch.autocast("cpu", torch.bfloat16):
                step(model)

    cktune.record(model, steps, tmp_path / "list.csv")
    printed = subprocess.check_output(
        [program_path(), "problems", tmp_path / "list.csv"], text=True
    )
    rows = {" ".join(filter(None, row)) for row in list(csv.reader(printed.splitlines()))[1:]}
    assert rows == {
        "conv_fwd bf16 bf16 nhwc bias 2 3 8 8x8 3x3 2 1 2",
        "conv_bwd_weight bf16 bf16 nhwc 2 3 8 8x8 3x3 2 1 2",
        "gemm bf16 bf16 rcr 2 10 128 2",
        "gemm bf16 bf16 rrr 2 128 10 2",
        "gemm bf16 bf16 crr 10 128 2 2",
    }
    assert type(model[0]) is nn.Conv2d


def test_a_switched_model_computes_the_same_and_says_what_was_left(model):
    expected = step(deepcopy(model))
    names = list(model.state_dict())
    switched = cktune.switch(model)
    torch.testing.assert_close(step(model), expected)
    assert list(model.state_dict()) == names
    assert switched.layers == ["0", "4"]
    assert str(switched) == (
        "2 layers switched, 2 left to PyTorch (1 reflect padding, 1 ConvTranspose2d); "
        "0 calls served, 5 left to PyTorch"
    )


def test_a_call_in_a_type_with_no_kernels_is_counted_too():
    layer = nn.Linear(4, 4)
    switched = cktune.switch(layer)
    layer.double()(torch.ones(2, 4, dtype=torch.float64))
    assert str(switched).endswith("0 calls served, 1 left to PyTorch")
    assert switched.server.missed_problems() == []


def test_recording_leaves_a_switched_model_switched(model):
    switched = cktune.switch(model)
    assert len(cktune.record(model, lambda: step(model))) == 5
    assert switched.server.missed.total() == 0
    step(model)
    assert switched.server.missed.total() == 5
    switched.undo()
    step(model)
    assert switched.server.missed.total() == 5


def test_a_switched_model_compiles_for_any_batch(model):
    plain = deepcopy(model)
    switched = cktune.switch(model)
    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    for batch in (2, 5):
        torch.testing.assert_close(step(compiled, batch), step(plain, batch), rtol=1e-4, atol=1e-4)
    assert switched.server.missed.total() == 10
