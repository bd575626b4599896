"""The scale of each input's values, so that a build with no data can generate some like them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trtguard.calib.data.samples import Samples
from trtguard.core.config import Config
from trtguard.core.config.data import InputSettings, Number
from trtguard.core.evidence import Record
from trtguard.core.signature import ModelSignature, ShapeRange
from trtguard.model.inputs import PICTURE_KINDS, Input, describe_inputs
from trtguard.model.presets import states_scaling

_MOST_COLUMNS = 2048
# Generated settings hold nothing larger.
_LARGEST = 1e14
# With fewer, a column's mean comes close to being one person's value.
_FEWEST_FOR_COLUMNS = 16


class Outline(Record):
    low: Number
    high: Number
    # One number, or for rows of a table one for each column.
    mean: tuple[Number, ...]
    std: tuple[Number, ...]


def outline_inputs(samples: Samples, config: Config) -> dict[str, Outline]:
    """An outline of each input whose values the settings do not describe."""
    inputs = [one for one in describe_inputs(samples.signature, config) if _is_undescribed(one)]
    tallies = {one.name: _Tally(_columns(one, samples.count)) for one in inputs}
    for batch in samples.batches(1) if inputs else ():
        for one in inputs:
            feed = batch.feeds[one.name]
            tallies[one.name].add(feed[: batch.count] if one.batched else feed)
    return {name: tally.outline() for name, tally in tallies.items() if tally.count}


def generating_like(
    outlines: Mapping[str, Outline],
    shapes: Mapping[str, ShapeRange],
    signature: ModelSignature,
    config: Config,
) -> Config:
    """Settings under which generated data has the outlined scale and the usual size."""
    inputs = dict(config.inputs)
    for one in describe_inputs(signature, config):
        fields = _size(one, shapes[one.name]) if one.name in shapes else {}
        if one.name in outlines and _is_undescribed(one):
            fields |= _values(one, outlines[one.name])
        given = inputs.get(one.name, InputSettings()).model_dump(exclude_defaults=True)
        inputs[one.name] = InputSettings.model_validate(fields | given)
    return config.model_copy(update={"inputs": inputs})


class _Tally:
    def __init__(self, columns: int) -> None:
        self.count, self._low, self._high = 0, _LARGEST, -_LARGEST
        self._sums = np.zeros((2, columns))

    def add(self, feed: np.ndarray[Any, Any]) -> None:
        rows = feed.astype(np.float64).clip(-_LARGEST, _LARGEST).reshape(-1, self._sums.shape[1])
        self.count += len(rows)
        self._low, self._high = rows.min(initial=self._low), rows.max(initial=self._high)
        self._sums += rows.sum(axis=0), np.einsum("ij,ij->j", rows, rows)
        rows.fill(0)

    def outline(self) -> Outline:
        mean, square = self._sums / self.count
        std = np.sqrt(np.maximum(square - mean**2, 0))
        return Outline(low=self._low, high=self._high, mean=tuple(mean), std=tuple(std))


def _is_undescribed(one: Input) -> bool:
    wanted = one.kind in (*PICTURE_KINDS, "numbers") and one.spec.dtype != "bool"
    return wanted and not (states_scaling(one.settings) or one.settings.range)


def _columns(one: Input, samples: int) -> int:
    width = one.shape[0] if len(one.shape) == 1 and one.is_float else None
    tabular = isinstance(width, int) and width <= _MOST_COLUMNS and samples >= _FEWEST_FOR_COLUMNS
    return int(width or 1) if tabular else 1


def _size(one: Input, seen: ShapeRange) -> dict[str, Any]:
    if all(isinstance(axis, int) for axis in one.shape) or one.usual:
        return {}
    usual = seen.opt[one.batched :]
    if one.kind in PICTURE_KINDS:
        return {"size": [side for axis, side in enumerate(usual) if axis != one.channel_axis]}
    if one.kind == "text":
        return {"max_length": max(2, seen.max[-1])}
    return {"size": usual} if one.kind == "numbers" else {}


def _values(one: Input, outline: Outline) -> dict[str, Any]:
    low = outline.low
    high = max(outline.high, low + max(1e-5 * abs(low), 1e-9))
    if one.kind in PICTURE_KINDS:  # Black becomes the lowest value, and white the highest.
        return {"intensity": "unit", "mean": -low / (high - low), "std": 1 / (high - low)}
    std = [max(deviation, 1e-9) for deviation in outline.std]
    return {"range": (low, high), "mean": outline.mean, "std": std}
