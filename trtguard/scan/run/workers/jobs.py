"""What is sent to a worker, and what comes back. An answer never holds a value that was found."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple, Protocol

from trtguard.formats.items import TextKind

if TYPE_CHECKING:
    from pathlib import Path

    from trtguard.core.config import Config
    from trtguard.scan.masking.fingerprints import DigestKey
    from trtguard.scan.run.workers.examiner import Examiner

# The slowest honest work is finding names in dense prose, at about two minutes a megabyte.
_BASE_SECONDS, _SECONDS_PER_MEGABYTE = 300, 300


class Reading(StrEnum):
    DATA = "data"
    MODEL = "model"  # As data, but anything other than an ONNX model is a problem.
    LOG = "log"
    TOKENIZER = "tokenizer"


class Cause(StrEnum):
    CONTENT = "content"  # The file's own bytes. Only this can be waived.
    UNAVAILABLE = "unavailable"  # A detector lacks its model, which a download may mend.
    FAULT = "fault"


class Occurrence(NamedTuple):
    rule: str
    confidence: float
    line: int | None
    place: int  # An index into `Answer.places`.
    digest: str | None  # The value's keyed digest. None where there is no value, as for a face.


class Problem(NamedTuple):
    reason: str
    cause: Cause
    line: int | None = None
    place: int | None = None


class Note(NamedTuple):
    message: str
    line: int | None


@dataclass
class Answer:
    occurrences: list[Occurrence] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    places: list[str] = field(default_factory=list)  # Masked. Empty if the worker did not finish.
    sha256: str = ""  # Of the bytes that were read, a model's external data included.
    # Which of the job's `parts` spell a value that was found in the file.
    telling_parts: list[int] = field(default_factory=list)

    def place(self, index: int | None) -> str:
        return self.places[index] if index is not None and index < len(self.places) else ""

    @property
    def has_digests(self) -> bool:
        return any(occurrence.digest for occurrence in self.occurrences)


@dataclass(frozen=True)
class Setup:
    """What is the same for every job of a run."""

    config: Config = field(repr=False)  # Its lists may be personal, and Dask logs arguments.
    key: DigestKey
    tokenizer: Path | None = field(default=None, repr=False)
    trust_cache: bool = True
    run: str = field(default_factory=lambda: os.urandom(8).hex())


# A job calls this as it goes, with what it has found since. A later crash then loses none of it.
Reporter = Callable[[list[Occurrence]], None]


@dataclass(frozen=True, eq=False)
class Job:
    size: int  # In bytes.

    def run(self, examiner: Examiner, report: Reporter) -> Answer:
        raise NotImplementedError

    @property
    def expected_seconds(self) -> float:
        """A rough guess, good enough to tell whether another worker would pay for its start."""
        return 0.002 + self.size / 5e6

    def time_limit(self, config: Config) -> float:
        return config.scan.timeout or _BASE_SECONDS + _SECONDS_PER_MEGABYTE * self.size / 1e6


@dataclass(frozen=True, eq=False)
class FileJob(Job):
    source: Path | str | bytes = field(repr=False)  # A path, an fsspec URL, or the content.
    name: str = field(repr=False)  # A hint for the readers.
    reading: Reading = Reading.DATA
    parts: tuple[str, ...] = field(default=(), repr=False)  # Of the path that reports will show.

    def run(self, examiner: Examiner, report: Reporter) -> Answer:
        return examiner.examine_file(self, report)

    @property
    def expected_seconds(self) -> float:
        picture = self.name.lower().endswith((".jpg", ".jpeg", ".png", ".webp", ".heic", ".dcm"))
        return super().expected_seconds + (0.05 if picture else 0.0)


@dataclass(frozen=True, eq=False)
class TextsJob(Job):
    """Short texts that reports will show. The answer's `places` are these texts, masked."""

    texts: tuple[str, ...] = field(repr=False)
    kind: TextKind = TextKind.NAME

    def run(self, examiner: Examiner, report: Reporter) -> Answer:
        return examiner.examine_texts(self)


# Called while workers are waited for, so that one long file still shows progress.
Tick = Callable[[], None]


class Workers(Protocol):
    def run(self, jobs: Iterable[Job], tick: Tick = ...) -> Iterator[tuple[Job, Answer]]:
        """Answer every job, in any order, taking only a few of them ahead."""
