"""The adapted encoder and the screen in PyTorch. trtguard runs the same two without it."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from trtguard.scan.detectors.text.tagger import tokenizer

LAYERS = 8  # Of the encoder's twelve. The last ones are tuned for whole sentences.
RANK = 32
WIDTH, HEADS, CLASSES = 384, 12, 4
SCREEN_WIDTH, SCREEN_HIDDEN, SCREEN_KERNEL = 48, 96, 5
_LINEAR = (
    *(f"attention.self.{part}" for part in ("query", "key", "value")),
    *("attention.output.dense", "intermediate.dense", "output.dense"),
)


class Features(nn.Module):
    """What a token's case and place, and its being in a header, add to its embedding."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.parts = nn.ParameterList(torch.zeros(count, width) for count in (16, 4, 2))

    def table(self) -> Tensor:
        case, place, header = self.parts
        return (header[:, None, None] + place[None, :, None] + case).flatten(0, 2)

    def forward(self, tokens: Tensor) -> Tensor:
        return functional.embedding(tokens >> tokenizer.PIECE_BITS, self.table())


class Tagger(nn.Module):
    """The frozen encoder with LoRA on each linear layer. Biases and norms are trained too."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self._frozen = weights
        trained = {"embeddings.LayerNorm.weight": None, "embeddings.LayerNorm.bias": None}
        for layer in (f"encoder.layer.{index}" for index in range(LAYERS)):
            for name in (f"{layer}.{linear}" for linear in _LINEAR):
                rows, columns = weights[f"{name}.weight"].shape
                trained[f"{name}.down"] = torch.randn(RANK, columns) / columns**0.5
                trained[f"{name}.up"] = torch.zeros(rows, RANK)
                trained[f"{name}.bias"] = None
            for norm in ("attention.output.LayerNorm", "output.LayerNorm"):
                trained |= dict.fromkeys((f"{layer}.{norm}.weight", f"{layer}.{norm}.bias"))
        trained["classifier.weight"] = torch.randn(CLASSES, WIDTH) * 0.02
        trained["classifier.bias"] = torch.zeros(CLASSES)
        self.trained = {
            name: nn.Parameter(weights[name].clone() if value is None else value)
            for name, value in trained.items()
        }
        self._registered = nn.ParameterList(self.trained.values())
        self.features = Features(WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        frozen = self._frozen
        x = frozen["embeddings.word_embeddings.weight"][tokens & tokenizer.PIECE_MASK]
        x = x + frozen["embeddings.position_embeddings.weight"][: tokens.shape[1]]
        x = x + frozen["embeddings.token_type_embeddings.weight"][0] + self.features(tokens)
        x = functional.dropout(self._norm(x, "embeddings.LayerNorm"), 0.1, self.training)
        mask = (tokens != tokenizer.PADDING)[:, None, None]
        for layer in (f"encoder.layer.{index}" for index in range(LAYERS)):
            heads = (
                self._linear(x, f"{layer}.{part}").unflatten(-1, (HEADS, -1)).transpose(1, 2)
                for part in _LINEAR[:3]
            )
            mixed = functional.scaled_dot_product_attention(*heads, mask).transpose(1, 2).flatten(2)
            x = x + self._linear(mixed, f"{layer}.attention.output.dense")
            x = self._norm(x, f"{layer}.attention.output.LayerNorm")
            wide = functional.gelu(self._linear(x, f"{layer}.intermediate.dense"))
            x = x + self._linear(wide, f"{layer}.output.dense")
            x = self._norm(x, f"{layer}.output.LayerNorm")
        weight, bias = self.trained["classifier.weight"], self.trained["classifier.bias"]
        return functional.linear(x, weight, bias)

    def _linear(self, x: Tensor, name: str) -> Tensor:
        rows = x.flatten(0, 1)
        base = functional.linear(rows, self._frozen[f"{name}.weight"], self.trained[f"{name}.bias"])
        low = functional.linear(rows, self.trained[f"{name}.down"])
        return base.addmm_(low, self.trained[f"{name}.up"].T).unflatten(0, x.shape[:2])

    def _norm(self, x: Tensor, name: str) -> Tensor:
        weight, bias = self.trained[f"{name}.weight"], self.trained[f"{name}.bias"]
        return functional.layer_norm(x, (WIDTH,), weight, bias, 1e-12)

    def exported(self) -> dict[str, np.ndarray]:
        tensors = {"features": self.features.table().detach().numpy()}
        for name, value in self.trained.items():
            is_factor = name.endswith((".up", ".down"))
            tensors |= _whole_numbers(name, value) if is_factor else {name: value.detach().numpy()}
        return tensors


class Screen(nn.Module):
    """Two convolutions over a projection of the encoder's embeddings, with the header's mean."""

    def __init__(self, embeddings: Tensor) -> None:
        super().__init__()
        self._embeddings = embeddings / embeddings.norm(dim=1, keepdim=True) * WIDTH**0.5
        self.projection = nn.Linear(WIDTH, SCREEN_WIDTH, bias=False)
        self.features = Features(SCREEN_WIDTH)
        self.header = nn.Linear(SCREEN_WIDTH, SCREEN_HIDDEN, bias=False)
        self.first = nn.Conv1d(SCREEN_WIDTH, SCREEN_HIDDEN, SCREEN_KERNEL)
        self.second = nn.Conv1d(SCREEN_HIDDEN, SCREEN_WIDTH, SCREEN_KERNEL)
        self.output = nn.Linear(SCREEN_WIDTH, 2)

    def forward(self, tokens: Tensor, headers: Tensor, header_of: Tensor) -> Tensor:
        """`tokens` are lines with padding between, and `header_of` their rows of `headers`."""
        kept = (headers != tokenizer.PADDING)[..., None]
        means = (self._projected(headers) * kept).sum(1) / kept.sum(1).clamp(min=1)
        x = self._projected(tokens) + self.features(tokens)
        edge = SCREEN_KERNEL // 2
        x = self.first(x.T).T + self.header(means)[header_of[edge:-edge]]
        return self.output(self.second(x.relu().T).T.relu())

    def _projected(self, tokens: Tensor) -> Tensor:
        pieces, where = (tokens & tokenizer.PIECE_MASK).unique(return_inverse=True)
        rows = functional.dropout(self._embeddings[pieces], 0.05, self.training)
        return functional.embedding(where, self.projection(rows))

    def exported(self) -> dict[str, np.ndarray]:
        tensors = _whole_numbers("projection", self.projection.weight)
        tensors["features"] = self.features.table().detach().numpy()
        for name, value in self.named_parameters():
            if not name.startswith(("projection", "features")):
                tensors[name] = value.detach().numpy()
        return tensors


def _whole_numbers(name: str, matrix: Tensor) -> dict[str, np.ndarray]:
    """A matrix in INT8. Products of whole numbers are the same on every machine."""
    scale = matrix.detach().abs().max().reshape(1) / 127
    levels = (matrix.detach() / scale).round().to(torch.int8)
    return {name: levels.numpy(), f"{name}.scale": scale.numpy()}
