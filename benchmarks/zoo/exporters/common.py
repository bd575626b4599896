"""What the torch models share: a short training loop, and a call to each of torch's exporters."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn


def train(model: nn.Module, loss: Callable[[], Tensor], steps: int, rate: float = 3e-3) -> None:
    """Fit `model`, where `loss` draws a new batch at each call, and leave it ready for export."""
    optimiser = torch.optim.AdamW(model.train().parameters(), rate)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps, pct_start=0.1)
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 10)
        optimiser.step()
        schedule.step()
    model.eval()


@torch.no_grad()
def settle_norms(part: nn.Module, network: nn.Module, pictures: Tensor) -> None:
    """Give the batch norms in `part` the statistics of `pictures`."""
    for module in part.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.train().momentum = 1.0
    network(pictures)
    network.eval()


def export_torchscript(
    model: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    path: Path,
    axes: Mapping[str, Mapping[int, str]] | None = None,
) -> None:
    """Export by tracing. Without `axes`, the first axis of every input and output is the batch."""
    torch.onnx.export(
        model.eval(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_axes=axes or {name: {0: "batch"} for name in [*inputs, *outputs]},
        dynamo=False,
    )


def export_dynamo(
    model: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    path: Path,
    axes: Sequence[str] = ("batch",),
) -> None:
    """Export with torch's default exporter. `axes` names the first axes of every input."""
    torch.onnx.export(
        model.eval(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_shapes=tuple(dict(enumerate(axes)) for _ in inputs),
        dynamo=True,
    )
