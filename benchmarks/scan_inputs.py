"""Seeded files for the speed benchmark, shaped like what users scan."""

import random
import re
import uuid
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

_START = datetime(2026, 3, 1)
_LABELS = ("cat", "dog", "truck", "traffic light", "bicycle", "boat", "bird", "bench")
_NOTES = ("", "", "blurred", "low light", "checked twice", "partly hidden", "second camera")
_NAMES = ("Marta Vogel", "Daniel Okafor", "Priya Raman", "Tom Whitfield", "Elena Rossi")


def write(path: Path, lines: Iterator[str], size: int) -> Path:
    """Whole lines, until the file has `size` bytes."""
    with path.open("w", encoding="utf-8") as file:
        for line in lines:
            size -= file.write(line + "\n")
            if size <= 0:
                break
    return path


def label_files(folder: Path, count: int) -> Path:
    """YOLO's labels: many files, and next to nothing in each."""
    draw = random.Random(0)
    folder.mkdir()
    for number in range(count):
        box = " ".join(f"{draw.random():.6f}" for _ in range(4))
        (folder / f"{number:012}.txt").write_text(f"{draw.randrange(80)} {box}\n")
    return folder


def table() -> Iterator[str]:
    """24 columns of floats, a counter, a time, and three of text, one never repeating."""
    numbers, choose = np.random.default_rng(0), random.Random(0).choice
    yield ",".join(["id", "time", "file", "label", "note", *(f"f{n}" for n in range(24))])
    floats = ",".join(["%.6f"] * 24)
    for row in range(10**9):
        time = (_START + timedelta(seconds=7 * row)).isoformat()
        values = floats % tuple(numbers.normal(size=24))
        yield f"{row},{time},frame_{row:07}.jpg,{choose(_LABELS)},{choose(_NOTES)},{values}"


def manifest() -> Iterator[str]:
    """A path and a time that never repeat, and only six columns of floats."""
    draw = random.Random(0)
    yield ",".join(["path", "time", *(f"f{n}" for n in range(6))])
    for row in range(10**9):
        time = _START + timedelta(seconds=7 * row)
        path = f"train/n{draw.randrange(1000):04}/img_{row:06}.jpg"
        yield f"{path},{time:%Y-%m-%d %H:%M:%S},{_floats(draw, 6)}"


def uploads() -> Iterator[str]:
    """Files named by UUIDs, times as a US spreadsheet writes them, and eight columns of floats."""
    draw = random.Random(0)
    yield ",".join(["file", "time", *(f"f{n}" for n in range(8))])
    for row in range(10**9):
        time = _START + timedelta(seconds=7 * row)
        name = uuid.UUID(int=draw.getrandbits(128), version=4)
        yield f"uploads/{name}.png,{time:%m/%d/%Y %I:%M:%S %p},{_floats(draw, 8)}"


def _floats(draw: random.Random, count: int) -> str:
    return ",".join(f"{draw.gauss(0, 1):.6f}" for _ in range(count))


def service_log() -> Iterator[str]:
    """An inference server's log, with ids and timings that never repeat."""
    draw = random.Random(0)
    for row in range(10**9):
        time = (_START + timedelta(milliseconds=37 * row)).isoformat(timespec="milliseconds")
        request, took = uuid.UUID(int=draw.getrandbits(128), version=4), draw.uniform(2, 90)
        client = f"10.{draw.randrange(4)}.{draw.randrange(256)}.{draw.randrange(1, 255)}"
        yield f"{time}Z " + draw.choice(
            (
                f"INFO request_id={request} model=resnet50 version=3 latency_ms={took:.2f}",
                f'INFO {client}:{draw.randrange(32768, 61000)} "POST /v2/models/resnet50/infer '
                f'HTTP/1.1" 200 {draw.randrange(300, 9000)}',
                f"DEBUG Running batch of {draw.randrange(1, 33)} on device 0, shape [8,3,224,224]",
                f"WARN Queue delay {took:.1f} ms is over budget, trace={draw.getrandbits(64):x}",
                f"INFO [TRT] [MemUsageChange] Init CUDA: CPU +{draw.randrange(400)}, GPU +0 (MiB)",
            )
        )


def prose() -> Iterator[str]:
    """Each paragraph of Python's language reference once, with a name in every fortieth."""
    paragraphs = (" ".join(p.split()) for text in topics.values() for p in text.split("\n\n"))
    sentences = (p for p in paragraphs if re.fullmatch(r"[A-Z][a-z]* .{60,}[.:]", p))
    for index, paragraph in enumerate(dict.fromkeys(sentences)):
        name = _NAMES[index // 40 % len(_NAMES)]
        yield paragraph if index % 40 else f"{paragraph} This was pointed out by {name}."
