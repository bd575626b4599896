"""What the benchmarks share: their arguments, timing a whole process, and printing a table."""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TRTGUARD = [str(Path(sys.executable).with_name("trtguard"))]
PEER_PYTHON = ROOT / ".tools/peers/bin/python"
STOCK_PRESIDIO = [str(PEER_PYTHON), str(ROOT / "benchmarks/stock_presidio.py")]


@dataclass(frozen=True)
class Cost:
    cpu: float  # Seconds, the children's included.
    wall: float
    peak_mb: float  # Of the largest process.
    code: int
    out: str
    err: str


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="the folder of labelled data")
    parser.add_argument("--photos", type=Path, help="a clone of imagenet-sample-images")
    return parser


def labelled_photos(data: Path, photos: Path) -> list[tuple[Path, int, str]]:
    """Each photo of photo-labels.tsv with its ImageNet class and its face label."""
    with (data / "photo-labels.tsv").open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return [(photos / row["file"], int(row["class"]), row["label"]) for row in rows]


def run(
    command: Sequence[object],
    *,
    cores: int | None = None,
    env: dict[str, str] | None = None,
    cwd: Path | None = None,
    stdin: Path | None = None,
    expect: Iterable[int] = (0,),
) -> Cost:
    """Run a command to its end, pinned to `cores` cores if given."""
    words = [str(word) for word in command]
    if cores:
        chosen = sorted(os.sched_getaffinity(0))[:cores]
        words = ["taskset", "-c", ",".join(map(str, chosen)), *words]
    with (
        (stdin or Path(os.devnull)).open("rb") as source,
        tempfile.TemporaryFile("w+", errors="replace") as out,
        tempfile.TemporaryFile("w+", errors="replace") as err,
        tempfile.NamedTemporaryFile("w+") as usage,
    ):
        # A child's peak memory starts at its parent's, so a small process stands in between.
        code = subprocess.call(
            [sys.executable, "-I", "-S", "-c", _ACCOUNT, usage.name, *words],
            stdin=source,
            stdout=out,
            stderr=err,
            env=os.environ | (env or {}),
            cwd=cwd,
        )
        out.seek(0)
        err.seek(0)
        cpu, wall, peak_kb = map(float, usage.read().split() or (0, 0, 0))
        cost = Cost(cpu, wall, peak_kb / 1024, code, out.read(), err.read())
    if code not in expect:
        sys.exit(f"{' '.join(words)} exited with {code}:\n{cost.out[-2000:]}{cost.err[-2000:]}")
    return cost


_ACCOUNT = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
wall = time.perf_counter() - started
with open(sys.argv[1], "w") as file:
    print(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, each row as soon as it is measured."""
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
