"""The models whose steps are timed, with random weights and inputs."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial

import torch
from torch import Tensor, nn
from torch.nn import functional

LOSS_SCALE = 128  # keeps fp16 gradients clear of underflow


@dataclass
class Workload:
    model: nn.Module
    inputs: tuple[Tensor, ...]
    loss: Callable[[Tensor], Tensor] | None = None  # None for inference
    autocast: torch.dtype | None = None
    updates: bool = False

    @cached_property
    def optimizer(self) -> torch.optim.Optimizer:
        """A rate of 0 does all the work of an update, and keeps the copies' weights equal."""
        return torch.optim.SGD(self.model.parameters(), lr=0.0, momentum=0.9)

    def step(self) -> Tensor:
        self.model.zero_grad()
        kind, cast = self.inputs[0].device.type, self.autocast
        with (
            torch.set_grad_enabled(self.loss is not None),
            torch.autocast(kind, cast, enabled=cast is not None, cache_enabled=False),
        ):
            output = self.model(*self.inputs)
        if self.loss:
            self.loss(output).backward()
        if self.updates:
            self.optimizer.step()
        return output.detach()

    def results(self) -> dict[str, Tensor]:
        """The output of one step, and each parameter's gradient."""
        output = self.step()
        named = self.model.named_parameters() if self.loss else ()
        return {"output": output, **{name: each.grad for name, each in named}}

    def copy(self) -> "Workload":
        return replace(self, model=deepcopy(self.model))

    def in_fp32(self) -> "Workload":
        inputs = tuple(each.float() for each in self.inputs)
        return replace(self, model=deepcopy(self.model).float(), inputs=inputs, autocast=None)


def resnet50(batch: int = 128, pixels: int = 224) -> Workload:
    """A training step in mixed precision, channels last."""
    import torchvision

    model = torchvision.models.resnet50().to(memory_format=torch.channels_last)
    for name, parameter in model.named_parameters():
        if name.endswith("bn3.weight"):  # at 1 the gradients are chaos, and at 0 most are zero
            nn.init.constant_(parameter, 0.1)
    images = torch.randn(batch, pixels, pixels, 3).movedim(-1, 1)
    labels = torch.randint(1000, (batch,))

    def loss(scores: Tensor) -> Tensor:
        return LOSS_SCALE * functional.cross_entropy(scores.float(), labels)

    return Workload(model, (images,), loss, torch.float16, updates=True)


class DecoderLayer(nn.Module):
    """Llama 3 8B's, at the default sizes."""

    HEAD = 128

    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        linear = partial(nn.Linear, bias=False)
        self.attention_norm, self.mlp_norm = nn.RMSNorm(width, 1e-5), nn.RMSNorm(width, 1e-5)
        self.query, self.out = linear(width, width), linear(width, width)
        self.key, self.value = linear(width, width // 4), linear(width, width // 4)
        self.gate, self.up = linear(width, inner), linear(width, inner)
        self.down = linear(inner, width)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor, *cache: Tensor) -> Tensor:
        normal = self.attention_norm(x)
        query, key, value = (
            project(normal).unflatten(-1, (-1, self.HEAD)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        query, key = (each * cos + each.roll(self.HEAD // 2, -1) * sin for each in (query, key))
        if cache:
            key, value = torch.cat((cache[0], key), 2), torch.cat((cache[1], value), 2)
        mixed = functional.scaled_dot_product_attention(
            query, key, value, is_causal=not cache, enable_gqa=True
        )
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        normal = self.mlp_norm(x)
        return x + self.down(functional.silu(self.gate(normal)) * self.up(normal))


def decoder(tokens: int, backward: bool, width: int = 4096, inner: int = 14336) -> Workload:
    """In bf16. A lone token follows 1,023 cached ones."""
    head, cached = DecoderLayer.HEAD, 1023 if tokens == 1 else 0
    rates = 5e5 ** -torch.arange(0, 1, 2 / head)
    angles = torch.arange(cached, cached + tokens)[:, None] * rates
    rotation = angles.cos().repeat(1, 2), torch.cat((-angles.sin(), angles.sin()), 1)
    cache = torch.randn(2, 1, width // 4 // head, cached, head) if cached else ()
    x, direction = torch.randn(2, 1, tokens, width).bfloat16()
    inputs = tuple(each.bfloat16() for each in (x, *rotation, *cache))
    loss = (lambda output: (output * direction).sum()) if backward else None
    return Workload(DecoderLayer(width, inner).bfloat16(), inputs, loss)


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "llama-1": partial(decoder, 1, False),
    "llama-1-backward": partial(decoder, 1, True),
    "llama-2048": partial(decoder, 2048, False),
    "llama-2048-backward": partial(decoder, 2048, True),
    "resnet50": resnet50,
}
