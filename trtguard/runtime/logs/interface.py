"""`Run`, which each notation for dumped data implements, and the records that it is given."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TypeAlias

from trtguard.runtime.regexes import re

TENSOR_DUMP = "TENSOR_DUMP"
EMBEDDING_DUMP = "EMBEDDING_DUMP"
BOX_COORDINATES = "BOX_COORDINATES"
IMAGE_PATH = "IMAGE_PATH"
DUMP_RULES = frozenset({TENSOR_DUMP, EMBEDDING_DUMP, BOX_COORDINATES})

FrameSize: TypeAlias = tuple[int, int]  # Width and height, in pixels.


@dataclass(frozen=True, slots=True)
class Place:
    """Where a run starts."""

    before: str = field(repr=False)  # The last few hundred characters.
    in_string: bool  # Between double quotes, as in JSON.
    keep: bool  # Whether the caller wants the values back.


@dataclass(frozen=True, slots=True)
class Style:
    """The settings for replacements: the key that hashes embeddings, and the frame's size."""

    key: bytes = field(repr=False)
    frame: FrameSize | None = None


class Run(ABC):
    """Data in one notation, which may go on over lines and turn out to be a dump.

    The scanner hands it text piece by piece. A pause or an unrelated line cuts it into parts, each
    of which is replaced by itself.
    """

    # What may stand between the data and the end of its line, with any blank lines after that.
    line_end = re.compile(r"[ \t]*+\r?\n")
    needs_text = False  # Whether `replacement` needs the part's text.

    def __init__(self, text: str, start: int, place: Place) -> None:
        self._place = place
        self._hash = hashlib.sha256()
        self._is_later_part = False

    @abstractmethod
    def read(self, text: str, start: int, stop: int) -> int:
        """Read what belongs to the run, and return where that ends."""

    @abstractmethod
    def owns_line(self, gap: str, text: str, start: int, stop: int, prefix: str) -> bool:
        """Whether the run goes on at `start`, just past a new line's prefix."""

    @abstractmethod
    def rule(self) -> str | None:
        """The rule that the data so far breaks, if any."""

    @abstractmethod
    def replacement(self, rule: str, text: str, style: Style) -> str:
        """What takes the place of the current part."""

    def read_line(self, gap: str, text: str, start: int, stop: int, prefix: str) -> int:
        """Read a further line of the run. `gap` is what ended the line before."""
        return self.read(text, start, stop)

    def may_go_on(self) -> bool:
        """Whether the next line could belong to the run."""
        return True

    def digest(self) -> bytes:
        """A digest of the data, which is the same however its text was cut."""
        return self._hash.digest()

    def is_cut_short(self) -> bool:
        """Whether the rest may still follow after lines from elsewhere."""
        return False

    def start_part(self, text: str, start: int, stop: int) -> int:
        """Begin a new part on a line, and return where: what comes before that is left alone."""
        self._is_later_part = True
        return start
