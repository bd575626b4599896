"""A table's columns: found by their headers, and encoded as a model takes them."""

import re
import unicodedata
import zlib
from collections.abc import Callable, Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trtguard.core.config.data import ColumnSettings
from trtguard.core.errors import UsageError
from trtguard.model.feeding import Array
from trtguard.model.inputs import ModelInput

_TRUTHS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_MISSING = {"", "?", "-", "--", ".", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"}
# Any way to write a number, with thousands separators or a unit sign too.
_NUMBER_LIKE = re.compile(
    r"[-+]?[$€£¥]?(?:\d{1,3}(?:[.,' ]\d{3})+(?:[.,]\d+)?|\d*[.,]?\d+\.?(?:e[-+]?\d+)?|inf) ?[%€]?"
)
# A comma before three digits may stand between thousands, so it proves nothing.
_DECIMAL_COMMA = re.compile(
    r"[-+]?(?:\d+,(?:\d{1,2}|\d{4,})|(?:0|\d{4,}|\d{1,3}(?:[.' ]\d{3})+),\d+)(?:e[-+]?\d+)?"
)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
# Separators of thousands that can mean nothing else. Points alone could be a version or an address.
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+|(?<!\.\d{3}))")
_NEGATIVE = re.compile(r"^\((\d[\d.,' ]*)\)$|^(\d[\d.,' ]*)-$")  # As accountants write it.
# As pandas, R and spreadsheets head a column of row names.
_ROW_NAMES = re.compile(r"(?i)|unnamed: \d+|__index_level_\d+__|index|row[ ._]?(?:names?|id)?")
_IDENTIFIER = re.compile(r"(?i:^(?:idx|no\.?|nr\.?|#)$|(?:^|[\W_])id$|序号|编号)|[a-z]I[Dd]$")
_FARTHEST_DEVIATIONS = 20


def fold_header(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def find_header(name: str, headers: Collection[str]) -> str | None:
    """The header that a name means, whatever its case and the keys that it is nested under."""
    if name in headers:
        return name
    folded = {key: fold_header(key) for key in headers}
    wanted = fold_header(name)
    alike = [key for key in headers if folded[key] == wanted]
    alike = alike or [key for key in headers if folded[key].endswith(f".{wanted}")]
    return alike[0] if len(alike) == 1 else None


def is_row_name(header: str, inp: ModelInput) -> bool:
    """Whether a header says that its column only tells rows apart. Integer inputs do take ids."""
    return bool(_ROW_NAMES.fullmatch(header) or (inp.is_float and _IDENTIFIER.search(header)))


def as_strings(values: pa.Array) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in values.to_pylist()]


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_number_like(cell: str) -> bool:
    """Whether a cell is meant as a number, whether or not it can be read as one."""
    cell = _fold_number(cell)
    return cell in _TRUTHS or bool(_NUMBER_LIKE.fullmatch(cell))


def has_decimal_comma(cells: Collection[str]) -> bool:
    return any("," in cell and _DECIMAL_COMMA.fullmatch(_fold_number(cell)) for cell in cells)


def encode_labels(values: pa.Array, column: ColumnSettings, place: Callable[[int], str]) -> Array:
    """The features of a column with categories or buckets. `place` names a row's cell in errors."""
    if column.categories:
        positions = {category: index for index, category in enumerate(column.categories)}
        loose = {fold_header(category): index for category, index in positions.items()}
        cells = as_strings(values)
        known = {cell: positions.get(cell, loose.get(fold_header(cell), -1)) for cell in set(cells)}
        found = np.array([known[cell] for cell in cells])
        if found.min() < 0:
            raise UsageError(
                f"{place(int(found.argmin()))} is none of its categories. Add it to them, or "
                "correct the data."
            )
        return np.eye(len(positions))[found] if column.one_hot else found
    assert column.buckets
    return np.array([zlib.crc32(cell.encode()) % column.buckets for cell in as_strings(values)])


def as_numbers(values: pa.Array, decimal_comma: bool, place: Callable[[int], str]) -> Array:
    """A column as finite float64 numbers."""
    numbers = _parsed(values, decimal_comma, place)
    if not (finite := np.isfinite(numbers)).all():
        raise UsageError(
            f"{place(int(finite.argmin()))} has a NaN, an infinity or a missing value. Remove that "
            "row, or fill it in."
        )
    return numbers


def standardised(numbers: Array, column: ColumnSettings, place: Callable[[int], str]) -> Array:
    """The numbers, scaled if the column's settings ask for that."""
    if column.standardise and column.mean is not None and column.std:
        numbers = (numbers - column.mean) / column.std
        far = np.abs(numbers) > _FARTHEST_DEVIATIONS
        if len(far) > 1 and far.mean() > 0.5:
            raise UsageError(
                f"{place(int(far.argmax()))} and most of the others lie more than "
                f"{_FARTHEST_DEVIATIONS} deviations from the column's mean. Give values that are "
                "not standardised yet, or correct its mean and std."
            )
    return numbers


def _fold_number(cell: str) -> str:
    """The cell in ASCII digits and lower case, with any minus sign in front."""
    # NFKC would also turn "10²" into 102.
    cell = cell.lower() if cell.isascii() or _has_power(cell) else fold_header(cell)
    return _NEGATIVE.sub(r"-\1\2", cell.replace("−", "-").replace("’", "'"))


def _has_power(cell: str) -> bool:
    return any(char.isnumeric() and not char.isdecimal() for char in cell)


def _parsed(values: pa.Array, decimal_comma: bool, place: Callable[[int], str]) -> Array:
    """A column as float64, with NaN for what is missing."""
    if not (decimal_comma and pa.types.is_string(values.type)):
        try:
            return np.asarray(pc.cast(values, pa.float64(), safe=False).fill_null(np.nan))
        except pa.ArrowException:
            pass
    cells = [*map(_fold_number, as_strings(values))]
    decimal_comma = decimal_comma or has_decimal_comma(cells)
    numbers = np.empty(len(cells))
    for row, cell in enumerate(cells):
        if ("." if decimal_comma else ",") in cell and _THOUSANDS.fullmatch(cell):
            raise UsageError(
                f"{place(row)} has three digits after a {'point' if decimal_comma else 'comma'}, "
                "which may mark thousands or decimals. Save the table with decimal points and no "
                "thousands separators."
            )
        try:
            known = np.nan if cell in _MISSING else _TRUTHS.get(cell)
            grouped = None if _THOUSANDS.fullmatch(cell) else _GROUPED.fullmatch(cell)
            spelled = cell.replace(grouped[1], "") if grouped else cell
            spelled = spelled.replace(",", ".") if decimal_comma else spelled
            numbers[row] = float(spelled) if known is None else known
        except ValueError:
            raise UsageError(
                f"{place(row)} is not a plain number. Write it with digits and no unit, or give "
                "the column categories or buckets."
            ) from None
    return numbers
