"""A scan's report in each format. None of them can show a value: a report holds none."""

import importlib
from collections.abc import Iterator
from typing import Literal

from trtguard.core.report import ScanReport

Format = Literal["text", "json", "sarif", "junit"]


def stream(report: ScanReport, format: Format) -> Iterator[str]:
    """The report in pieces, so that a million findings need not be one string."""
    pieces: Iterator[str] = importlib.import_module(f"{__name__}.{format}_report").write(report)
    return pieces


def render(report: ScanReport, format: Format) -> str:
    return "".join(stream(report, format))
