"""The log rules' ids and records, and `Run`, which each notation for dumped data implements."""

import hashlib
import ipaddress
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeAlias

from trtguard.runtime.regexes import re

TENSOR_DUMP = "TENSOR_DUMP"
EMBEDDING_DUMP = "EMBEDDING_DUMP"
BOX_COORDINATES = "BOX_COORDINATES"
IMAGE_PATH = "IMAGE_PATH"
PROMPT_LOGGING = "PROMPT_LOGGING"
USER_NAME = "USER_NAME"
IP_ADDRESS = "IP_ADDRESS"
EMAIL_ADDRESS = "EMAIL_ADDRESS"
HOME_PATH = "HOME_PATH"
PERSON = "PERSON"
DUMP_RULES = frozenset({TENSOR_DUMP, EMBEDDING_DUMP, BOX_COORDINATES})
CONTENT_RULES = DUMP_RULES | {PROMPT_LOGGING}
PEOPLE_RULES = frozenset({USER_NAME, EMAIL_ADDRESS, HOME_PATH, PERSON})  # Each names a user.

FrameSize: TypeAlias = tuple[int, int]  # Width and height, in pixels.


@dataclass(frozen=True, slots=True)
class Place:
    """Where a run starts."""

    before: str = field(repr=False)  # The last few hundred characters.
    in_string: bool  # Between double quotes, as in JSON.
    keep: bool  # Whether the caller wants the values back.


@dataclass(frozen=True, slots=True)
class Style:
    """The settings for replacements."""

    key: bytes = field(repr=False)  # It hashes embeddings, and makes pseudonyms.
    frame: FrameSize | None = None
    pseudonyms: bool = False  # Whether addresses and users get one.


@dataclass(frozen=True, slots=True)
class LogValue:
    """A value in a text, with the rule that found it."""

    rule: str
    start: int
    end: int
    value: str = field(repr=False)  # In its usual spelling, so that it has one pseudonym.


def found_in(text: str, rule: str, start: int, end: int) -> LogValue:
    """The value between these offsets, in its usual spelling."""
    value = text[start:end]
    if rule == IP_ADDRESS:
        if len(octets := re.findall(r"\d+", value)) == 4 and ":" not in value:
            value = ".".join(str(int(octet)) for octet in octets)
        with suppress(ValueError):
            value = str(ipaddress.ip_address(value))
    elif rule == EMAIL_ADDRESS:
        value = value.lower().replace("%40", "@")
    elif rule == USER_NAME:
        value = value.replace("\\\\", "\\")  # JSON doubles the backslash after a domain.
    return LogValue(rule, start, end, value)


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
