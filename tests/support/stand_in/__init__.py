"""Putting the stand-in for standard TensorRT in front of the processes that a test starts."""

import json
from pathlib import Path

VERSIONS = {"trt10": "10.16.1.11", "trt11": "11.4.0.106"}


def install(monkeypatch, backend, fault=""):
    """Returns a function that lists what the stand-in noted of one kind of event."""
    journal = Path("journal.jsonl").absolute()
    journal.touch()
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setenv("STAND_IN_VERSION", VERSIONS[backend])
    monkeypatch.setenv("STAND_IN_JOURNAL", str(journal))
    monkeypatch.setenv("STAND_IN_FAULT", fault)

    def noted(event):
        entries = map(json.loads, journal.read_text().splitlines())
        return [entry for entry in entries if entry["event"] == event]

    return noted
