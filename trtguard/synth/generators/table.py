"""Rows with stated ranges, categories and correlations."""

import csv
import io
import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtguard.core.config.data import ColumnSettings
from trtguard.core.errors import UsageError
from trtguard.synth.generators.fakes import seeded_faker
from trtguard.synth.recipe import Part


def make(part: Part, random: np.random.Generator, count: int) -> bytes:
    columns = part.settings.columns
    normals = _correlated(part, random, count)
    cells = [
        _cells(column, normal, random, part)
        for column, normal in zip(columns.values(), normals, strict=True)
    ]
    if part.suffix == "jsonl":
        rows = (dict(zip(columns, map(str, row), strict=True)) for row in zip(*cells, strict=True))
        return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([list(columns), *zip(*cells, strict=True)])
    return text.getvalue().encode()


def _correlated(part: Part, random: np.random.Generator, count: int) -> NDArray[np.float64]:
    """Correlated standard normals, which are then mapped to each column's own distribution."""
    place = {name: index for index, name in enumerate(part.settings.columns)}
    matrix = np.eye(len(place))
    for correlation in part.correlations:
        first, second = (place[name] for name in correlation.columns)
        matrix[first, second] = matrix[second, first] = correlation.value
    try:
        mixing = np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        raise UsageError(
            "The correlations in [data] cannot all hold at once. Weaken them, or state those that "
            "they imply: a pair that is not listed counts as 0."
        ) from None
    return np.asarray(mixing @ random.standard_normal((len(place), count)))


def _cells(
    column: ColumnSettings, normal: NDArray[np.float64], random: np.random.Generator, part: Part
) -> Sequence[Any]:
    if column.faker:
        method = getattr(seeded_faker(part.settings.language or "en", random), column.faker)
        return [method() for _ in normal]
    uniform = np.array([(1 + math.erf(value / math.sqrt(2))) / 2 for value in normal])
    if column.categories:
        shares = np.cumsum(column.weights or np.ones(len(column.categories)))
        return [column.categories[i] for i in np.searchsorted(shares[:-1], uniform * shares[-1])]
    if column.skewed and column.mean and column.std:
        variance = math.log1p((column.std / column.mean) ** 2)
        values = column.mean * np.exp(normal * math.sqrt(variance) - variance / 2)
    elif column.range and column.mean is None and column.std is None:
        low, high = column.range
        edge = 0.499 * column.integer  # So that rounding gives the ends their full share.
        values = low - edge + uniform * (high - low + 2 * edge)
    else:
        low, high = column.range or (-3, 3)
        mean = (low + high) / 2 if column.mean is None else column.mean
        values = mean + normal * (column.std or (high - low) / 6)
    values = values.clip(*column.range) if column.range else values
    return [round(value) if column.integer else f"{value:.6g}" for value in values.tolist()]
