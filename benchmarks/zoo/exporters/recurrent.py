"""Recurrent networks, fitted to functions of a running average so that their state matters."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

from benchmarks.zoo.exporters.common import export_dynamo, export_torchscript, train

_FEATURES, _HIDDEN, _CLASSES = 16, 32, 5


class LastState(nn.Module):
    """Reads the final hidden state alone, so that the LSTM's sequence output is unused."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(_FEATURES, _HIDDEN, batch_first=True)
        self.head = nn.Linear(_HIDDEN, _CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        _, (hidden, _) = self.lstm(x)
        return self.head(hidden[-1])


class Streaming(LastState):
    """Takes and returns its state, so that a caller can feed a long signal in pieces."""

    def forward(self, x: Tensor, h0: Tensor, c0: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        steps, (hidden, cell) = self.lstm(x, (h0, c0))
        return self.head(steps), hidden, cell


class TimeMajorTagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gru = nn.GRU(_FEATURES, _HIDDEN, num_layers=2, bidirectional=True)
        self.head = nn.Linear(2 * _HIDDEN, _CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.gru(x)[0]).log_softmax(-1)


def _fitted(kind: type[nn.Module], loss: Callable[..., Tensor]) -> nn.Module:
    """`loss` gets the model, a batch-first signal, and the averages of its first features."""
    torch.manual_seed(0)
    model, steps = kind(), torch.arange(24)
    decay = (0.7 ** (steps[:, None] - steps).clamp(min=0)).tril()

    def batch_loss() -> Tensor:
        x = torch.randn(32, len(steps), _FEATURES)
        return loss(model, x, decay @ x[..., :_CLASSES])

    train(model, batch_loss, steps=200, rate=1e-2)
    return model


def classifier(path: Path) -> None:
    model = _fitted(LastState, lambda net, x, mean: cross_entropy(net(x), mean[:, -1].argmax(-1)))
    axes = {"x": {0: "batch", 1: "time"}, "logits": {0: "batch"}}
    export_torchscript(model, {"x": torch.zeros(1, 10, _FEATURES)}, ["logits"], path, axes)


def forecaster(path: Path) -> None:
    model = _fitted(LastState, lambda net, x, mean: mse_loss(net(x), mean[:, -1]))
    export_dynamo(model, {"x": torch.zeros(2, 24, _FEATURES)}, ["forecast"], path)


def stateful(path: Path) -> None:
    def loss(model: Streaming, x: Tensor, mean: Tensor) -> Tensor:
        return mse_loss(model(x, *torch.zeros(2, 1, len(x), _HIDDEN))[0], mean)

    inputs = {"x": torch.zeros(1, 10, _FEATURES)}
    inputs |= {name: torch.zeros(1, 1, _HIDDEN) for name in ("h0", "c0")}
    axes = {name: {0: "batch"} for name in ("x", "y")}
    axes |= {name: {1: "batch"} for name in ("h0", "c0", "hn", "cn")}
    export_torchscript(_fitted(Streaming, loss), inputs, ["y", "hn", "cn"], path, axes)


def time_major(path: Path) -> None:
    def loss(model: TimeMajorTagger, x: Tensor, mean: Tensor) -> Tensor:
        return cross_entropy(model(x.transpose(0, 1)).permute(1, 2, 0), mean.argmax(-1))

    inputs = {"x": torch.zeros(10, 1, _FEATURES)}
    axes = {name: {0: "seq_len", 1: "batch"} for name in ("x", "log_probs")}
    export_torchscript(_fitted(TimeMajorTagger, loss), inputs, ["log_probs"], path, axes)
