"""What readers yield. Items hold the user's data, so their fields stay out of `repr`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from trtguard.core.backports import StrEnum

if TYPE_CHECKING:
    import pyarrow as pa
    from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Location:
    """A place in a file. It may quote keys and member names: mask it before printing.

    `where` is wording for people. Code that needs to know the place uses the other fields.
    """

    where: str = field(default="", repr=False)  # Such as "column note" or "frame 2".
    line: int | None = None  # From 1; None where there are no lines.
    members: tuple[str, ...] = field(default=(), repr=False)  # Archive members, outermost first.
    column: int | None = None  # A table's column, from 1.
    table: int = 0  # Tells apart the sheets and tables of one file or member.
    # Set for the values of one column: its header, its keys as a dotted path, or else its number.
    heading: str = field(default="", repr=False, compare=False)


class TextKind(StrEnum):
    PROSE = "prose"  # A stretch of a text file, a cell, a value or a doc string.
    NAME = "name"  # A key, header, file, member, node or tensor name: words joined by _ - . /
    LOG = "log"  # Whole lines of a log.
    VOCABULARY = "vocabulary"  # A tokenizer's tokens, which the name rules leave alone.


class TensorKind(StrEnum):
    DATA = "data"
    CONSTANT = "constant"  # A model's weight or constant.
    VOLUME = "volume"  # One medical volume, whole, with its slices along the first axis.


@dataclass(frozen=True, slots=True)
class Text:
    """Text of bounded length. `at.line` is the line that it starts on."""

    text: str = field(repr=False)
    at: Location
    context: str = field(default="", repr=False)  # The key above it, as a dotted path.
    kind: TextKind = TextKind.PROSE
    # Its first `overlap` characters repeat the end of the item before, so no cut hides a value.
    overlap: int = 0
    sample: bool = True  # False for comments, metadata and repeated text: scanned but not used.


@dataclass(frozen=True, slots=True)
class Column:
    """A run of values under one header or key, spelled as in the file. It may hold nulls."""

    values: pa.Array = field(repr=False)  # Strings; numbers only where the format types them.
    at: Location
    context: str = field(default="", repr=False)  # The header, or the keys as a dotted path.
    first_row: int = 0  # How many of the table's rows came before this run.
    lines: Sequence[int] | None = field(default=None, repr=False)  # Each value's line.
    kind: TextKind = TextKind.PROSE
    sample: bool = True  # False for keys, metadata and repeated values: scanned but not used.
    # Why its rows may be meant another way, and what to do. Calibration then stops with this.
    doubt: str = ""
    repeats: bool = False  # Whether earlier items hold these cells too. A finding counts once.


@dataclass(frozen=True, slots=True)
class Labels(Column):
    """A column once more, for layouts in which a cell names those below it or to its right.

    Only the gate knows which names matter, so it is the gate that looks for them.
    """

    sample: bool = False
    repeats: bool = True
    beside: Sequence[Column] = field(default=(), repr=False)  # The same rows, further right.
    header: range = range(0)  # Which of the values are in the table's header rows.


class Meaning(StrEnum):
    """What a standard says that a field holds. Each value is the id of the rule that reports it."""

    NAME = "PERSON"
    BIRTH_DATE = "DATE_OF_BIRTH"
    RECORD_NUMBER = "RECORD_NUMBER"
    ID_NUMBER = "ID_NUMBER"
    PHONE = "PHONE_NUMBER"
    EMAIL = "EMAIL_ADDRESS"
    ADDRESS = "STREET_ADDRESS"


@dataclass(frozen=True, slots=True)
class PersonalFields(Column):
    """Values of a health record once more, which its standard says are a person's."""

    sample: bool = False
    repeats: bool = True
    meaning: Meaning = Meaning.NAME


@dataclass(frozen=True, slots=True)
class SeriesSlice:
    """Where a single-frame DICOM picture belongs in its series."""

    series: str = field(repr=False)  # The series' UID.
    position: float  # Sorting by it puts the slices in order.


@dataclass(frozen=True, slots=True)
class Picture:
    """One frame, upright: height x width, or height x width x 3 (RGB) or 4 (RGBA).

    The pixels keep their depth: uint8, uint16, or a modality's units such as Hounsfield's.
    """

    pixels: NDArray[Any] = field(repr=False)
    at: Location
    sample: bool = True  # False for a thumbnail, icon or overlay, which is scanned but not used.
    slice: SeriesSlice | None = None
    name: str = field(default="", repr=False)  # Of the column or key that holds its file.


@dataclass(frozen=True, slots=True)
class Tensor:
    """A numeric array, or a run of a large one's first axis."""

    array: NDArray[Any] = field(repr=False)
    at: Location
    name: str = field(default="", repr=False)  # Its key in the file; empty for a lone array.
    kind: TensorKind = TensorKind.DATA
    first_row: int = 0
    total_rows: int | None = None  # Set when `array` is only a run.
    sample: bool = True  # False for metadata, and for numbers that another item already gave.
    # For columns of a table that are too many to give one by one: each one's header, or "".
    headers: Sequence[str] | None = field(default=None, repr=False)
    doubt: str = ""  # As for a column.


@dataclass(frozen=True, slots=True)
class Tag:
    """A metadata field whose meaning a standard fixes."""

    scheme: str  # "exif", "gps", "xmp", "iptc", "png", "dicom", "nifti" or "document".
    key: str  # The standard's keyword, such as "Artist" or "PatientName".
    value: str = field(repr=False)
    at: Location
    code: int | None = None  # The numeric tag; in DICOM, group << 16 | element.
    vr: str | None = None  # DICOM's value representation.
    sequences: tuple[str, ...] = ()  # The keywords of the DICOM sequences that it lies in.


@dataclass(frozen=True, slots=True)
class Unreadable:
    """Something that a reader could not look inside. It fails the gate."""

    reason: str  # The cause and the next step, in our own words, with nothing from the file.
    at: Location = Location()


Item: TypeAlias = Text | Column | Picture | Tensor | Tag | Unreadable
