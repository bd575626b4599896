"""Damage a file of every format at random, and read it under a cap on time and memory."""

import argparse
import os
import random
import resource
import signal
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

from benchmarks.measure import arguments, print_table
from tests.support.containers import COLOUR, PICTURE_PLACES, TEXT_PLACES, WRAPPERS
from trtguard.core.config.scan import Limits
from trtguard.core.errors import UsageError
from trtguard.core.snapshot import InputFile
from trtguard.formats import registry
from trtguard.formats.discover.walk import walk
from trtguard.formats.items import Column, Picture, Tag, Tensor, Text, Unreadable
from trtguard.formats.onnx.model import external_files
from trtguard.formats.read import format_of, read, read_log, read_tokenizer
from trtguard.formats.source import ReadOptions
from trtguard.model.signature import read_signature

PLANTED = "marta.vogel@klinik-nord.de"
# Low limits, so that whatever gets past them stands out against the caps.
OPTIONS = ReadOptions(Limits(pixels=4_000_000, memory_mb=64, unpacked_mb=32))
CPU_SECONDS, EXTRA_MB, HARD_CAP_MB = 10, 400, 2500
LARGEST = 1 << 18
EDGES = (0, 1, 0x7F, 0x80, 0xFF, 0x7FFF, 0xFFFF, 1 << 20, 1 << 28, 0x7FFFFFFF, 0xFFFFFFFF)
SYNTAX = (
    *(bytes([c]) for c in b"\"'[]{}<>,:#\\ \n\t=-0A%&"),
    b'"""',
    b"b'\\x",
    b"<a>",
    b"1,",
    b"- ",
)
FAULTS = ("raised", "quoted the value", "missed the value", "too slow", "too large", "crashed")


def mutate(data: bytes, dice: random.Random) -> bytes:
    for _ in range(dice.choice((1, 1, 2, 4))):
        # Headers and directories lie at the two ends.
        near = min(len(data), int(dice.expovariate(1 / 100)))
        at = dice.choice((near, len(data) - near, *dice.choices(range(len(data) + 1), k=2)))
        span = dice.choice((1, 2, 4, 8, 32))
        edge = dice.choice(EDGES).to_bytes(8, "little")[: min(span, 8)]
        piece = dice.choice((data[at : at + span] or b"\0", dice.choice(SYNTAX)))
        new, replaced = dice.choice(
            (
                (dice.randbytes(1), 1),
                (dice.randbytes(span), span),
                (edge, len(edge)),
                (edge[::-1], len(edge)),
                (piece, 0),
                (piece * (dice.choice((16, 4096, LARGEST)) // len(piece)), 0),
                (b"", dice.choice((span, len(data)))),
            )
        )
        data = data[:at] + new + data[at + replaced :]
    return data[: 2 * LARGEST]


def spelled(item: Text | Column | Picture | Tensor | Tag) -> bytes:
    if isinstance(item, Picture):  # BMP stores blue first, and its last row first.
        return item.pixels.tobytes() + item.pixels[::-1, ..., ::-1].tobytes()
    if isinstance(item, Tensor):
        return item.array.tobytes()
    if isinstance(item, Column):
        return str(item.values.to_pylist()).encode()
    return (item.text if isinstance(item, Text) else item.value).encode()


def examine(path: Path) -> str | None:
    """Read a file in every way that trtguard does, and name any fault."""
    seen, reasons = False, []
    for item in read(path, OPTIONS):
        if isinstance(item, Unreadable):
            reasons.append(item.reason)
        else:
            given = spelled(item)
            # Damage can move the edge of a field into the middle of the value.
            seen = seen or PLANTED[:8].encode() in given or PLANTED[-8:].encode() in given
    list(walk([path]))
    if path.suffix in (".txt", ".json"):
        Counter(
            type(item) for reader in (read_log, read_tokenizer) for item in reader(path, OPTIONS)
        )
    if path.suffix == ".onnx":
        with suppress(UsageError):
            external_files(InputFile(path, path.name, path.name))
            read_signature(path, path.name)
    if any(PLANTED in reason for reason in reasons):
        return "quoted the value"
    return None if seen or reasons or PLANTED.encode() not in path.read_bytes() else FAULTS[2]


def examine_apart(path: Path) -> str | None:
    """The same in a process of its own, which may crash or be stopped."""
    held = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    if not (child := os.fork()):
        fault: str | None = "raised"
        try:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS + 1))
            resource.setrlimit(resource.RLIMIT_DATA, (held + (HARD_CAP_MB << 20),) * 2)
            signal.alarm(20 * CPU_SECONDS)
            fault = examine(path)
        finally:
            os._exit(FAULTS.index(fault) + 1 if fault else 0)
    _, status, usage = os.wait4(child, 0)
    code = os.waitstatus_to_exitcode(status)
    if code < 0:
        return "too slow" if -code in (signal.SIGXCPU, signal.SIGALRM) else "crashed"
    if usage.ru_maxrss - resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > EXTRA_MB << 10:
        return "too large"
    return FAULTS[code - 1] if code else None


def fuzz(options: argparse.Namespace, folder: Path) -> dict[str, Counter[str]]:
    seeds = [write(PLANTED) for write in TEXT_PLACES.values()]
    seeds += [write(COLOUR) for write in PICTURE_PLACES.values()]
    seeds += [wrap(*TEXT_PLACES["CSV cell"](PLANTED)) for wrap in WRAPPERS.values()]
    formats = []
    for name, data in seeds:  # This also imports every reader once, before the forks.
        (folder / name).write_bytes(data)
        assert examine(folder / name) is None, name
        # PyTorch's newer container is a zip file.
        known = registry.PYTORCH if name.endswith(".pt") else format_of(folder / name)
        formats.append((known.name, name, data))
    formats = [seed for seed in formats if not options.only or seed[0] in options.only]
    dice, results = random.Random(options.seed), defaultdict(Counter)
    end = time.monotonic() + options.seconds
    while time.monotonic() < end:
        format, name, data = dice.choice(formats)
        (path := folder / name).write_bytes(mutate(data, dice))
        results[format]["files"] += 1
        if fault := examine_apart(path):
            results[format][fault] += 1
            if options.keep:
                options.keep.mkdir(parents=True, exist_ok=True)
                kept = f"{fault.replace(' ', '-')}-{results[format]['files']}-{name}"
                (options.keep / kept).write_bytes(path.read_bytes())
    return results


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--seconds", type=float, default=120, help="how long to go on")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", help="the names of formats, such as JSON")
    parser.add_argument("--keep", type=Path, help="a folder for the files that show a fault")
    with tempfile.TemporaryDirectory() as folder:
        results = fuzz(parser.parse_args(), Path(folder))
    rows = {name: counts for name, counts in sorted(results.items()) if len(counts) > 1}
    rows[f"All {len(results)} formats"] = sum(results.values(), Counter())
    columns = ("files", *FAULTS)
    print_table(
        ["Format", *map(str.capitalize, columns)],
        ([name, *(counts[column] for column in columns)] for name, counts in rows.items()),
    )


if __name__ == "__main__":
    main()
