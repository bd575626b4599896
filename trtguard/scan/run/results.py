"""What a worker sends back. None of these records holds a value that was found."""

import os
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from typing_extensions import Self

from trtguard.core.errors import (
    MissingModelError,
    TrtguardError,
    UnavailableError,
    describe_bug,
    machine_fault,
)
from trtguard.core.reading import Reading
from trtguard.scan.detectors.interface import Remark


class Occurrence(NamedTuple):
    """A `Hit` with a keyed digest in the place of its value."""

    rule: str
    confidence: float
    line: int | None
    place: int  # An index into `JobResult.places`.
    digest: str | None  # None where there is no value, as for a face.
    loose_digest: str | None = None  # By which `FoundValues` masks the value in other texts.


class ColumnDigests(NamedTuple):
    """Identifies a column whose header may be masked in its place."""

    heading: str  # From `DigestKey.of_heading`.
    place: str  # From `DigestKey.of_place`.


@dataclass(frozen=True)
class Problem:
    """Why a file, or a part of it, was not scanned."""

    reason: str
    line: int | None = None
    place: int | None = None
    waivable: bool = False  # The cause is the file's own bytes, and not a failure of the scan.
    missing_model: str = ""  # The pinned file whose download would mend it.

    @classmethod
    def of_error(cls, error: Exception, component: str) -> Self:
        """Describe an error without a library's own message, which may quote the data."""
        if isinstance(error, MissingModelError):
            return cls(str(error), missing_model=error.file)
        if isinstance(error, UnavailableError):
            return cls(str(error))
        if fault := machine_fault(error):
            return cls(fault)
        if os.environ.get("TRTGUARD_DEBUG"):
            traceback.print_exception(error)
        cause = str(error) if isinstance(error, TrtguardError) else describe_bug(error)
        return cls(f"the {component} failed. {cause}")


@dataclass
class JobResult:
    occurrences: list[Occurrence] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    places: list[str] = field(default_factory=list)  # Masked. Empty if the worker did not finish.
    sha256: str = ""  # Of the bytes that were read, a model's external data included.
    reading: Reading | None = None  # The format and layout that the file was read in.
    columns: dict[int, ColumnDigests] = field(default_factory=dict)  # By index, of `places`.

    def place(self, index: int | None) -> str:
        return self.places[index] if index is not None and index < len(self.places) else ""

    @property
    def has_digests(self) -> bool:
        return bool(self.columns) or any(occurrence.digest for occurrence in self.occurrences)


# Takes the occurrences that are new since its last call, so that a later crash loses none.
Reporter: TypeAlias = Callable[[list[Occurrence]], None]
