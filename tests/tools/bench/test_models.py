"""The workloads of tools/bench/models, at small sizes."""

import pytest

import cktune

torch = pytest.importorskip("torch")

from versus.steps import errors_of, inaccurate  # noqa: E402
from versus.workloads import decoder, resnet50  # noqa: E402


def test_resnet50_has_its_layers_in_three_directions():
    pytest.importorskip("torchvision")
    workload = resnet50(batch=2, pixels=32)
    workload.autocast = None
    calls = sum(row["calls"] for row in cktune.record(workload.model, workload.step))
    assert calls == 54 * 3 - 1  # the images need no gradient


@pytest.mark.parametrize("tokens", [1, 8])
def test_a_switched_decoder_passes_and_a_wrong_one_does_not(tokens):
    torch.manual_seed(0)
    theirs = decoder(tokens, True, width=512, inner=64)
    reference = theirs.in_fp32().results()
    their_errors = errors_of(theirs, reference)
    ours = theirs.copy()
    assert len(cktune.switch(ours.model).layers) == 7
    assert inaccurate(errors_of(ours, reference), their_errors) == []
    ours.model.key.weight.register_hook(lambda gradient: 1.1 * gradient)
    assert inaccurate(errors_of(ours, reference), their_errors) == ["key.weight"]
