"""Samples from Python, written to files so that they pass the gate like any other data."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from trtguard.core.errors import UsageError, file_errors
from trtguard.model.described import SIGNAL_KINDS, ModelInput, ModelSignature, folder_name, quoted
from trtguard.model.feeding import Array
from trtguard.model.inputs import describe_inputs
from trtguard.model.options import InputOptions, ShapeFlags

_FILE_BYTES = 16 << 20
_FILE_ROWS = 4096
_ROWS = "rows"


def spool(samples: Iterable[Any], signature: ModelSignature, folder: Path) -> Path:
    """Write the samples into `folder`, and return it.

    Each is one sample or one batch: an array, a Pillow image or a string; a mapping of those by
    input name; a tuple in the inputs' order, where extra entries such as labels are left out; or a
    table's row, as a mapping by column.
    """
    plain = InputOptions({}, None, None, ShapeFlags({}, {}, {}))
    inputs = {inp.name: inp for inp in describe_inputs(signature, plain)}
    writers: dict[str, _Writer] = {}
    for index, sample in enumerate(samples):
        for name, value in _by_input(sample, inputs, index).items():
            if name not in writers:
                writers[name] = _Writer(folder, name, inputs.get(name))
            writers[name].add(value, index)
    if not writers:
        raise UsageError("The iterable gave no samples. A generator can be used only once.")
    for writer in writers.values():
        writer.flush()
    return folder


def _by_input(sample: Any, inputs: Mapping[str, ModelInput], index: int) -> dict[str, Any]:
    names = list(inputs)
    if isinstance(sample, Mapping):
        if known := {name: sample[name] for name in names if name in sample}:
            return known
        if all(np.isscalar(value) or value is None for value in sample.values()):
            return {_ROWS: sample}
        raise UsageError(
            f"Sample {index} (counting from 0) names no input of the model. Use {quoted(names)} "
            "as its keys."
        )
    is_group = isinstance(sample, tuple | list) and len(sample) >= len(names)
    # A list of numbers, or of lists, is one array. A data loader's list of tensors is not.
    if is_group and (isinstance(sample[0], Image.Image) or np.ndim(getattr(sample[0], "shape", 0))):
        return dict(zip(names, sample, strict=False))
    if is_group and isinstance(sample, tuple) and isinstance(sample[0], str):
        return {_ROWS: {"text": sample[0]}}
    if isinstance(sample, str):
        return {_ROWS: {"text": sample}}
    signals = [name for name, inp in inputs.items() if inp.kind in SIGNAL_KINDS] or names
    if len(signals) > 1:
        raise UsageError(
            f"Sample {index} (counting from 0) is one value, and the model has the inputs "
            f"{quoted(names)}. Give a mapping from each name to its array."
        )
    return {signals[0]: sample}


class _Writer:
    """Writes one input's files. Consecutive samples of one shape and type share a file."""

    def __init__(self, folder: Path, name: str, inp: ModelInput | None) -> None:
        self._folder, self._name = folder / folder_name(name), name
        self._batch_axis = inp.batch_axis if inp else None
        self._batch_rank = len(inp.spec.shape) if inp and inp.batched else None
        self._arrays: list[Array] = []
        self._lines: list[str] = []
        self._files = self._held = 0

    def add(self, value: Any, index: int) -> None:
        if isinstance(value, str | Mapping):
            row = {"text": value} if isinstance(value, str) else dict(value)
            if self._arrays or len(self._lines) == _FILE_ROWS:
                self.flush()
            self._lines.append(json.dumps(row, default=lambda number: number.item()) + "\n")
            return
        if isinstance(value, Image.Image):
            deep = value.mode in ("L", "RGB", "I;16")
            array = np.array(value if deep else value.convert("RGB"))
            array = array.reshape(1, *array.shape[:2], -1)
        else:
            array = self._as_array(value, index)
            is_batch = array.ndim == self._batch_rank
            array = np.moveaxis(array, self._batch_axis or 0, 0) if is_batch else array[None]
            if self._batch_axis and array.ndim == self._batch_rank:
                # As batches of one, since a stack of samples would read as the model's layout.
                array = np.expand_dims(array, self._batch_axis + 1)
        last = self._arrays[-1] if self._arrays else array
        alike = (last.shape[1:], last.dtype) == (array.shape[1:], array.dtype)
        if self._lines or not alike or self._held > _FILE_BYTES:
            self.flush()
        self._arrays.append(array)
        self._held += max(array.nbytes, _FILE_BYTES // _FILE_ROWS)

    def flush(self) -> None:
        stem = self._folder / f"{self._files:06}"
        with file_errors("the samples", "keep"):
            self._folder.mkdir(parents=True, exist_ok=True)
            if self._lines:
                stem.with_suffix(".jsonl").write_text("".join(self._lines))
            elif self._arrays:
                self._arrays.append(np.concatenate(self._arrays))
                np.save(stem.with_suffix(".npy"), self._arrays[-1])
        for array in self._arrays:
            array.fill(0)
        self._arrays, self._lines, self._held = [], [], 0
        self._files += 1

    def _as_array(self, value: Any, index: int) -> Array:
        if hasattr(value, "detach"):  # A PyTorch tensor, which may be on a GPU.
            value = value.detach().cpu().numpy()
        try:
            array = np.array(value)  # A copy, since a loader may use its buffer again.
        except (ValueError, TypeError):
            array = np.array(None)
        if array.dtype.kind not in "biuf":
            raise UsageError(
                f'Sample {index} (counting from 0) gives "{self._name}" something that is not an '
                "array of numbers. Give an array, a Pillow image or a string."
            )
        return array
