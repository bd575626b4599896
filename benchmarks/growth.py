"""Time and memory at ten times the data, for each kind of file, in the gate and in calibration.

The smaller file is larger than a reader's batch, so that the two runs differ only in their length.
"""

import json
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import zstandard

from benchmarks.measure import TRTGUARD, arguments, print_table, run
from tests.support.models import classifier, tabular
from tests.support.saved_tensors import example, tfrecord, torch_file
from tests.support.videos import video

_FEATURES, _SIDE = 16, 64
_NAMES = [f"level_{letter}" for letter in "abcdefghijklmnop"]
_MOST_TIME, _MOST_MEMORY = 11, 1.2


def _rows(count: int) -> Any:
    return np.random.default_rng(0).normal(size=(count, _FEATURES)).round(4)


def _text(count: int, start: str, between: str, end: str = "", width: int = 0) -> bytes:
    rows = ([f"{cell:>{width}}" for cell in row] for row in (_NAMES, *_rows(count).tolist()))
    return "".join(f"{start}{between.join(row)}{end}\n" for row in rows).encode()


def _records(count: int) -> bytes:
    rows = (dict(zip(_NAMES, row, strict=True)) for row in _rows(count).tolist())
    return "\n".join(map(json.dumps, rows)).encode()


def _clip(count: int) -> bytes:
    ramp = np.indices((_SIDE, _SIDE, 3)).sum(axis=0)
    clip: bytes = video([((ramp + frame) % 256).astype(np.uint8) for frame in range(count)])
    return clip


# By file name: how many samples the smaller file has, and what writes that many.
_FILES: dict[str, tuple[int, Callable[[int], bytes]]] = {
    "rows.csv": (50_000, lambda n: _text(n, "", ",")),
    "rows.csv.zst": (50_000, lambda n: zstandard.compress(_text(n, "", ","))),
    "aligned.txt": (50_000, lambda n: _text(n, "", "  ", width=9)),
    "rows.html": (20_000, lambda n: b"<table>\n" + _text(n, "<tr><td>", "<td>", "</tr>")),
    "rows.jsonl": (20_000, _records),
    "rows.pt": (100_000, lambda n: torch_file(_rows(n).astype(np.float32))),
    "rows.tfrecord": (30_000, lambda n: tfrecord(example(x=row) for row in _rows(n).tolist())),
    "clip.mp4": (100, _clip),
}


def _measure(folder: Path, name: str) -> Iterator[str]:
    """The cells of one file's row: the growth in time and memory of each command."""
    count, make = _FILES[name]
    model = "pictures.onnx" if make is _clip else "rows.onnx"
    scans, calibrations = [], []
    for times in (1, 10):
        (folder / name).write_bytes(make(count * times))
        scans.append(run([*TRTGUARD, "scan-calib", name, "--no-cache"], cores=1, cwd=folder))
        command = ["calibrate", model, "--calib", name, "--out", f"table-{name}-{times}"]
        command += ["--preprocess", "unit"] * (make is _clip)
        calibrations.append(run([*TRTGUARD, *command], cores=1, cwd=folder))
    yield f"`{name}`, {count * 10:,} samples"
    is_met = True
    for small, large in (scans, calibrations):
        time, memory = large.cpu / small.cpu, large.peak_mb / small.peak_mb
        is_met &= time <= _MOST_TIME and memory <= _MOST_MEMORY
        yield from (f"{large.cpu:.1f} s, {time:.1f}×", f"{large.peak_mb:.0f} MB, {memory:.2f}×")
    yield "yes" if is_met else "no"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=list(_FILES), default=list(_FILES))
    chosen = parser.parse_args().only
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tabular(folder / "rows.onnx", features=_FEATURES)
        classifier(folder / "pictures.onnx", size=_SIDE)
        run([*TRTGUARD, "scan-model", "rows.onnx"], cwd=folder)  # It prepares the pre-filter.
        header = ("File", "`scan-calib`: time", "Memory", "`calibrate`: time", "Memory", "Met")
        print_table(header, ([*_measure(folder, file)] for file in chosen))


if __name__ == "__main__":
    main()
