"""The interface of every detector, the rules that they find, and the records that they yield."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeAlias, TypeVar

from trtguard.core.report import Severity
from trtguard.formats.items import Location, Unreadable

Box: TypeAlias = tuple[int, int, int, int]  # Left, top, right and bottom, in the item's pixels.


@dataclass(slots=True)
class Rule:
    """One kind of personal data."""

    id: str
    summary: str  # What it finds, as a noun phrase.
    severity: Severity = Severity.HIGH
    fix: str = "Leave it out with `trtguard scrub --drop`, or replace it with `trtguard scrub`."
    default: bool = True  # Whether it is on without `[rules] enable`.
    docs: str = "docs/rules.md"  # The page that has its section.


@dataclass(frozen=True, slots=True)
class Span:
    """A match in a string, as offsets into that string before any normalising."""

    rule: str
    start: int
    end: int
    confidence: float


@dataclass(frozen=True, slots=True)
class Hit:
    """Personal data that a detector found. It holds the value, so it never leaves a worker."""

    rule: str
    confidence: float
    at: Location
    # What a waiver binds to. None, as for a face, binds it to the bytes of the file instead.
    value: str | None = field(default=None, repr=False)
    box: Box | None = None


class Remark(NamedTuple):
    """A warning that fails nothing. It quotes nothing from the file, so it may leave the worker."""

    message: str
    line: int | None


Outcome: TypeAlias = Hit | Remark | Unreadable

_Item = TypeVar("_Item", contravariant=True)


class Detector(Protocol[_Item]):
    """Turns one file's items into outcomes. If it raises, the file counts as not scanned."""

    def scan(self, item: _Item) -> Iterable[Outcome]:
        """Look at one item. Work may be held back, to batch it with later items."""

    def finish(self) -> Iterable[Outcome]:
        """The file has ended: yield what was held back, and forget the file."""
