"""How fast `redact-logs` and the logging filter are, against stock Presidio and plain logging."""

import base64
import json
import logging
import os
import random
import re
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks import measure
from trtguard.runtime import RedactingFilter

MB = 1_000_000
_PREFIX = "2025-03-14 09:26:53,589 DEBUG detector: "
_NOTATIONS = ("list", "bytes", "json", "numpy", "base64", "logcat pieces", "512-value lines")
_CLASSES = ("tabby cat", "golden retriever", "espresso", "mountain bike", "traffic light")


def tensor_lines(notation: str) -> Iterator[str]:
    """Frames of 128 x 128 x 3, each among a few ordinary lines."""
    numbers, others = np.random.default_rng(0), ordinary_lines()
    spell: Callable[[np.ndarray], str] = {
        "list": lambda frame: str(frame.ravel().round(4).tolist()),
        "bytes": lambda frame: str((frame.ravel() * 255).astype(int).tolist()),
        "json": lambda frame: json.dumps({"data": frame.astype(np.float32).tolist()}),
        "numpy": lambda frame: np.array2string(frame.astype(np.float32), threshold=frame.size),
        "base64": lambda frame: base64.b64encode(frame.astype(np.float32).data).decode(),
        "logcat pieces": lambda frame: f"\n{_PREFIX}".join(
            re.findall(".{1,4000}", str(frame.ravel().round(4).tolist()))
        ),
        "128-value lines": lambda frame: f"\n{_PREFIX}embedding: ".join(
            str(row) for row in (frame - 0.5).round(6).reshape(-1, 128).tolist()
        ),
        "512-value lines": lambda frame: f"\n{_PREFIX}embedding: ".join(
            str(row) for row in (frame.astype(np.float32) - 0.5).reshape(-1, 512).tolist()
        ),
    }[notation]
    frames = [spell(numbers.random((128, 128, 3))) for _ in range(4)]
    while True:
        for frame in frames:
            yield f"{_PREFIX}Input tensor data: {frame}\n"
            yield from (next(others) for _ in range(5))


def ordinary_lines() -> Iterator[str]:
    """A service's lines in four formats. One in fifty holds personal data."""
    chance = random.Random(0)
    for count in range(10**9):
        clock = f"{9 + count // 360_000 % 12:02}:{count // 6000 % 60:02}:{count // 100 % 60:02}"
        request = uuid.UUID(int=chance.getrandbits(128))
        latency, label = chance.uniform(2, 80), chance.choice(_CLASSES)
        message = chance.choice(
            (
                f"request {request} served in {latency:.1f} ms with status 200",
                f"input shape [{chance.randint(1, 8)}, 3, 224, 224], model resnet18 v1.4.2",
                f"predicted {label} with confidence {chance.random():.2f}",
                f"GET /v2/health/ready from 10.0.{chance.randrange(256)}.{chance.randrange(256)}",
                f"queue depth {chance.randrange(64)}, GPU memory {chance.randrange(9000)} MiB",
                f"推理完成，耗时 {latency:.0f}ms",
            )
        )
        if count % 50 == 49:
            message = chance.choice(
                (
                    f"sent the result to user{count}@example.org",
                    f"loaded /storage/emulated/0/DCIM/IMG_{count}.jpg",
                    f"callback number +44 20 7946 0{count % 1000:03}",
                    f"face_box: [{count % 300}, 80, 400, 380]",
                )
            )
        millis = chance.randrange(1000)
        yield (
            f"2025-03-14 {clock},{millis:03} INFO service.api: {message}\n",
            f"03-14 {clock}.{millis:03}  4821  4853 I Classifier: {message}\n",
            f"I0314 {clock}.{millis:03}412 1 model_lifecycle.cc:472] {message}\n",
            json.dumps({"time": f"2025-03-14T{clock}Z", "level": "info", "msg": message}) + "\n",
        )[count // 500 % 4]


def prompt_lines() -> Iterator[str]:
    """vLLM's lines for requests of about 2 kB."""
    chance = random.Random(0)
    words = " ".join(
        (*_CLASSES, "please describe the picture of a and then answer in full")
    ).split()
    while True:
        prompt, request = " ".join(chance.choices(words, k=200)), chance.getrandbits(128)
        yield (
            f"INFO 03-14 09:26:53 [logger.py:39] Received request cmpl-{request:x}: prompt: "
            f"{prompt!r}, params: SamplingParams(n=1, temperature=0.7, top_p=1.0, max_tokens=256), "
            f"prompt_token_ids: {chance.choices(range(150_000), k=100)}, lora_request: None.\n"
            f"INFO 03-14 09:26:53 [async_llm.py:261] Added request cmpl-{request:x}.\n"
        )


def _write(path: Path, lines: Iterator[str], size: float) -> float:
    with path.open("wb") as file:
        while file.tell() < size:
            file.write(next(lines).encode())
        return file.tell() / MB


def _redaction(log: Path, megabytes: float) -> Iterator[tuple[object, ...]]:
    command = [*measure.TRTGUARD, "redact-logs", log]
    _write(log, ordinary_lines(), 0.1 * MB)
    measure.run(command)  # Fills the caches, as any first run does.

    def row(name: str, lines: Iterator[str], size: float) -> tuple[float, tuple[object, ...]]:
        size = _write(log, lines, size * MB)
        cost = measure.run(command)
        return size / cost.cpu, (
            name,
            f"{size:.0f}",
            f"{size / cost.cpu:.1f}",
            f"{cost.peak_mb:.0f}",
        )

    for notation in _NOTATIONS:
        yield *row(f"tensors as {notation}", tensor_lines(notation), megabytes)[1], ""
    yield *row("tensors as 128-value lines", tensor_lines("128-value lines"), megabytes / 5)[1], ""
    yield *row("tensors as list", tensor_lines("list"), megabytes * 4)[1], ""
    one_line = (_PREFIX + "tensor: [", *["0.1234, 0.5678, " * 62_500] * int(megabytes + 1))
    yield *row("one unclosed line", iter(one_line), megabytes)[1], ""
    yield *row("vLLM's requests", prompt_lines(), megabytes / 10)[1], ""
    speed, figures = row("ordinary", ordinary_lines(), megabytes / 10)
    if not measure.PEER_PYTHON.exists():
        yield *figures, "run `make peers` to compare"
        return
    size = _write(log, ordinary_lines(), 0.1 * MB)
    start = measure.run([*measure.STOCK_PRESIDIO, "start"]).cpu
    peer = size / (measure.run([*measure.STOCK_PRESIDIO, "files", log]).cpu - start)
    yield *figures, f"{speed / peer:.0f}x stock Presidio ({peer * 1000:.1f} kB/s)"


def _log_calls() -> Iterator[tuple[object, ...]]:
    ids = [str(uuid.UUID(int=random.Random(seed).getrandbits(128))) for seed in range(40_000)]
    image = np.random.default_rng(0).random((1, 3, 224, 224), np.float32)
    calls: dict[str, Callable[[logging.Logger, int], None]] = {
        "clean, fixed text": lambda log, n: log.info("The model is ready"),
        "clean, with numbers": lambda log, n: log.info("batch %d took %.1f ms", n, n / 7),
        "clean, with a shape": lambda log, n: log.info("input shape %s", (n % 8, 3, 224, 224)),
        "clean, with a new UUID": lambda log, n: log.info("request %s took %d ms", ids[n], n % 90),
        "clean, with two extras": lambda log, n: log.info("done", extra={"ms": n, "model": "net"}),
        "an e-mail address": lambda log, n: log.info("sent to user%d@example.org", n),
        "a 224 x 224 x 3 array": lambda log, n: log.info("input %s", image),
    }
    with Path(os.devnull).open("w") as sink:
        for name, call in calls.items():
            loggers = [logging.Logger("service"), logging.Logger("service")]
            for logger in loggers:
                logger.addHandler(handler := logging.StreamHandler(sink))
                handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
            handler.addFilter(RedactingFilter())
            count = 40 if "array" in name else 4000
            best = [float("inf")] * 2
            for first in range(0, 10 * count, count):
                for side, logger in enumerate(loggers):
                    started = time.process_time()
                    for number in range(first, first + count):
                        call(logger, number)
                    best[side] = min(best[side], (time.process_time() - started) / count * 1e6)
            yield name, f"{best[0]:.1f}", f"{best[1]:.1f}", f"{best[1] / best[0]:.2f}"


def main() -> None:
    parser = measure.arguments(__doc__)
    parser.add_argument("--megabytes", type=float, default=100, help="the size of a tensor log")
    megabytes = parser.parse_args().megabytes
    with tempfile.TemporaryDirectory() as folder:
        measure.print_table(
            ("Log", "MB", "MB per CPU second", "Peak MB", "Against the peer"),
            _redaction(Path(folder, "service.log"), megabytes),
        )
    print()
    measure.print_table(("Log call", "Plain, µs", "Filtered, µs", "Ratio"), _log_calls())


if __name__ == "__main__":
    main()
