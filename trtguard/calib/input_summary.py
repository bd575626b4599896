"""The scale of each input's values, so that a build with no data can generate some like them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trtguard.calib.data.samples import Samples
from trtguard.core.config.data import InputSettings, Number
from trtguard.core.evidence import Record
from trtguard.core.signature import ShapeRange
from trtguard.model.described import AUDIO_KINDS, PICTURE_KINDS, ModelInput, without
from trtguard.model.inputs import ModelInputs
from trtguard.model.presets import states_scaling

_MOST_COLUMNS = 2048
# Generated settings hold nothing larger.
_LARGEST = 1e14
# With fewer samples, the mean of a column or a channel comes close to being one person's value.
FEWEST_FOR_MEANS = 16


class InputSummary(Record):
    low: Number
    high: Number
    # One number, or for rows of a table one for each column.
    mean: tuple[Number, ...]
    std: tuple[Number, ...]


def summarise_inputs(inputs: ModelInputs, samples: Samples) -> dict[str, InputSummary]:
    """A summary of each input whose values the settings do not describe."""
    undescribed = [inp for inp in inputs if _is_undescribed(inp)]
    tallies = {inp.name: _Tally(_columns(inp, samples.count)) for inp in undescribed}
    for batch in samples.batches(1) if undescribed else ():
        for inp in undescribed:
            tallies[inp.name].add(samples.rows(batch, inp.name)[: batch.count])
    return {name: tally.summary() for name, tally in tallies.items() if tally.count}


def for_generating_like(
    summaries: Mapping[str, InputSummary], shapes: Mapping[str, ShapeRange], inputs: ModelInputs
) -> ModelInputs:
    """The inputs, with settings under which generated data has this scale and the usual size."""
    settings = {}
    for inp in inputs:
        fields = _size(inp, shapes[inp.name]) if inp.name in shapes else {}
        if inp.name in summaries and _is_undescribed(inp):
            fields |= _values(inp, summaries[inp.name])
        given = inputs.options.for_input(inp.name).model_dump(exclude_defaults=True)
        settings[inp.name] = InputSettings.model_validate(fields | given)
    return inputs.with_settings(settings)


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

    def summary(self) -> InputSummary:
        mean, square = self._sums / self.count
        std = np.sqrt(np.maximum(square - mean**2, 0))
        return InputSummary(low=self._low, high=self._high, mean=tuple(mean), std=tuple(std))


def _is_undescribed(inp: ModelInput) -> bool:
    wanted = inp.kind in (*PICTURE_KINDS, *AUDIO_KINDS, "numbers") and inp.spec.dtype != "bool"
    return wanted and not (
        states_scaling(inp.settings) or inp.settings.range or inp.settings.vocabulary
    )


def _columns(inp: ModelInput, samples: int) -> int:
    width = inp.shape[0] if len(inp.shape) == 1 and inp.is_float else None
    tabular = isinstance(width, int) and width <= _MOST_COLUMNS and samples >= FEWEST_FOR_MEANS
    return int(width or 1) if tabular else 1


def _size(inp: ModelInput, seen: ShapeRange) -> dict[str, Any]:
    if all(isinstance(axis, int) for axis in inp.usual) and not inp.has_cache:
        return {}
    usual = without(seen.opt, inp.batch_axis)
    if inp.kind in PICTURE_KINDS:
        return {"size": [side for axis, side in enumerate(usual) if axis != inp.channel_axis]}
    if inp.kind == "text":
        return {"max_length": max(2, seen.max[-1])}
    return {"size": usual} if inp.kind in (*AUDIO_KINDS, "numbers") else {}


def _values(inp: ModelInput, summary: InputSummary) -> dict[str, Any]:
    low = summary.low
    high = max(summary.high, low + max(1e-5 * abs(low), 1e-9))
    if inp.kind in PICTURE_KINDS:  # Black becomes the lowest value, and white the highest.
        return {"intensity": "unit", "mean": -low / (high - low), "std": 1 / (high - low)}
    std = [max(deviation, 1e-9) for deviation in summary.std]
    kind = {"kind": inp.kind} if inp.kind in AUDIO_KINDS else {}
    return {"range": (low, high), "mean": summary.mean, "std": std} | kind
