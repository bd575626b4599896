"""The interface of `Pool` and `Cluster`, and their jobs: one file, or a batch of names."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeAlias

from trtguard.formats.items import TextKind
from trtguard.scan.run.file_scanner import FileScanner, ReadMode
from trtguard.scan.run.results import JobResult, Reporter


@dataclass(frozen=True, eq=False)
class ScanJob:
    size: int  # In bytes.

    def run(self, scanner: FileScanner, report: Reporter) -> JobResult:
        """Do the job. This is called in the worker."""
        raise NotImplementedError

    @property
    def expected_seconds(self) -> float:
        """A rough guess, good enough to tell whether another worker would pay for its start."""
        return 0.002 + self.size / 5e6


@dataclass(frozen=True, eq=False)
class FileJob(ScanJob):
    source: Path | str | bytes = field(repr=False)  # A path, an fsspec URL, or the content.
    name: str = field(repr=False)  # The path that reports show, and a hint for the readers.
    mode: ReadMode = ReadMode.DATA
    relative: str = field(default="", repr=False)  # Its path below the folder that was named.

    def run(self, scanner: FileScanner, report: Reporter) -> JobResult:
        return scanner.scan_file(self.source, self.name, self.mode, report, self.relative)

    @property
    def expected_seconds(self) -> float:
        picture = self.name.lower().endswith((".jpg", ".jpeg", ".png", ".webp", ".heic", ".dcm"))
        return super().expected_seconds + (0.05 if picture else 0.0)


@dataclass(frozen=True, eq=False)
class TextsJob(ScanJob):
    texts: tuple[str, ...] = field(repr=False)
    kind: TextKind = TextKind.NAME

    def run(self, scanner: FileScanner, report: Reporter) -> JobResult:
        return scanner.scan_texts(self.texts, self.kind)


# Called while workers are waited for, so that one long file still shows progress.
Tick: TypeAlias = Callable[[], None]
Finished: TypeAlias = tuple[ScanJob, JobResult]


class Workers(Protocol):
    def run(self, jobs: Iterable[ScanJob], tick: Tick = ...) -> Iterator[Finished]:
        """Yield every job with its result, in any order, reading only a few jobs ahead."""
