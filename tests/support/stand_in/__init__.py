"""Putting the stand-in for standard TensorRT in front of the processes that a test starts."""

import json
from pathlib import Path

VERSIONS = {"trt10": "10.16.1.11", "trt11": "11.4.0.106"}


def install(monkeypatch, backend, faults="", *, gpu=90, version=None, cuda=13, wheels=True):
    """Returns a function that lists what the stand-in noted of one kind of event.

    `cuda` is the major version that the library needs. Without `wheels` it is a system package.
    """
    journal = Path("journal.jsonl").absolute()
    journal.write_text("")
    monkeypatch.syspath_prepend(Path(__file__).parent)
    if wheels:
        record = Path(f"wheels/tensorrt_cu{cuda}_libs-1.dist-info").absolute()
        record.mkdir(parents=True, exist_ok=True)
        (record / "METADATA").write_text(f"Name: tensorrt_cu{cuda}_libs\nVersion: 1\n")
        monkeypatch.syspath_prepend(record.parent)
    settings = {"VERSION": version or VERSIONS[backend], "JOURNAL": journal, "FAULTS": faults}
    for name, value in (settings | {"GPU": gpu, "CUDA": cuda}).items():
        monkeypatch.setenv(f"STAND_IN_{name}", str(value))

    def noted(event):
        entries = map(json.loads, journal.read_text().splitlines())
        return [entry for entry in entries if entry["event"] == event]

    return noted
