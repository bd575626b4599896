"""What a file of records is to `scrub --drop`, and what became of a file."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from trtguard.scan.detectors.interface import Hit


class Records(ABC):
    """A file that is a series of samples, numbered from 0, any of which can be left out."""

    unit: str  # What a message calls one of them.
    count: int
    sheds_metadata = False  # Whether `select` also leaves out what the file says about itself.

    @abstractmethod
    def select(self, rows: Sequence[int]) -> bytes:
        """The file with only these records, given in order, and with all that is no record."""

    def rows_of(self, hits: Sequence[Hit]) -> set[int]:
        """The records that these hits plainly lie in. Others are found by searching again."""
        return set()

    def values(self) -> Iterable[tuple[int, Any]]:
        """Each record's number and its values, nested in lists and objects under their keys."""
        return ()

    def with_dependants(self, rows: set[int]) -> set[int]:
        """These records, and those that only describe them."""
        return rows

    def is_usable(self, rows: Sequence[int]) -> bool:
        """Whether the file would still hold samples with only these records."""
        return bool(rows)


@dataclass
class Remainder:
    """What is left of a file. It holds no value that was found."""

    data: bytes | None = field(repr=False)  # None if the whole file goes.
    reasons: set[str] = field(default_factory=set)  # The rules, or why else something went.
    dropped: Counter[str] = field(default_factory=Counter)  # How many went, by their unit.
    rows: set[int] = field(default_factory=set)  # The records that went.
    unreadable: list[str] = field(default_factory=list)  # Why parts of it could not be searched.
    is_emptied: bool = False  # Whether it goes because none of its records would be left.

    def add(self, other: "Remainder") -> None:
        """Count what went in a further step, or from a file inside this one."""
        self.reasons |= other.reasons
        self.dropped += other.dropped
        self.unreadable += other.unreadable
