"""scikit-learn pipelines on the data sets that it ships, and a recommender."""

from pathlib import Path

import numpy as np
import torch
from skl2onnx import to_onnx
from sklearn.base import BaseEstimator
from sklearn.datasets import load_digits, load_wine
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy

from benchmarks.zoo.exporters.common import export_dynamo, train

_USERS, _ITEMS, _DENSE, _WIDTH = 5000, 3000, 8, 16


def _write_pipeline(
    estimator: BaseEstimator, rows: np.ndarray, target: np.ndarray, path: Path, **options: bool
) -> None:
    pipeline = make_pipeline(StandardScaler(), estimator).fit(rows, target)
    model = to_onnx(pipeline, rows[:1].astype(np.float32), options=options or None)
    path.write_bytes(model.SerializeToString())


def logistic(path: Path) -> None:
    _write_pipeline(LogisticRegression(), *load_wine(return_X_y=True), path, zipmap=False)


def logistic_with_zipmap(path: Path) -> None:
    _write_pipeline(LogisticRegression(), *load_wine(return_X_y=True), path)


def ridge(path: Path) -> None:
    _write_pipeline(Ridge(), *load_wine(return_X_y=True), path)


def perceptron(path: Path) -> None:
    classifier = MLPClassifier(random_state=0)
    _write_pipeline(classifier, *load_digits(return_X_y=True), path, zipmap=False)


class Recommender(nn.Module):
    """DLRM's shape: embeddings and dense features, their pairwise products, and a perceptron."""

    def __init__(self) -> None:
        super().__init__()
        self.users, self.items = nn.Embedding(_USERS, _WIDTH), nn.Embedding(_ITEMS, _WIDTH)
        self.bottom = nn.Sequential(nn.Linear(_DENSE, 64), nn.ReLU(), nn.Linear(64, _WIDTH))
        self.top = nn.Sequential(
            nn.Linear(3 * _WIDTH + 9, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU()
        )
        self.head = nn.Linear(64, 1)

    def forward(self, user_id: Tensor, item_id: Tensor, dense: Tensor) -> Tensor:
        parts = torch.stack([self.users(user_id), self.items(item_id), self.bottom(dense)], 1)
        products = parts @ parts.transpose(1, 2)
        features = torch.cat([parts.flatten(1), products.flatten(1)], 1)
        return self.head(self.top(features)).sigmoid().squeeze(1)


def recommender(path: Path) -> None:
    torch.manual_seed(0)
    model, keenness, appeal = Recommender(), torch.randn(_USERS), torch.randn(_ITEMS)

    def draw(count: int) -> dict[str, Tensor]:
        return {
            "user_id": torch.randint(_USERS, (count,)),
            "item_id": torch.randint(_ITEMS, (count,)),
            "dense": torch.randn(count, _DENSE),
        }

    def loss() -> Tensor:
        batch = draw(512)
        odds = keenness[batch["user_id"]] + appeal[batch["item_id"]] + batch["dense"][:, 0] - 1
        return binary_cross_entropy(model(**batch), odds.sigmoid())

    train(model, loss, steps=300, rate=1e-2)
    export_dynamo(model, draw(2), ["click_probability"], path)
