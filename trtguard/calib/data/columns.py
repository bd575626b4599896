"""A table's columns, lined up into rows and encoded as a model takes them."""

import re
import unicodedata
import zlib
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trtguard.calib.data.store import Array
from trtguard.core.config.data import ColumnSettings
from trtguard.core.errors import UsageError

_DECIMAL_COMMA = re.compile(r"-?\d+,(?:\d{1,2}|\d{4,})")
_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, "": np.nan, "na": np.nan, "n/a": np.nan}


def find_header(name: str, headers: Collection[str]) -> str | None:
    """The header that a name means, whatever its case and the keys that it is nested under."""
    if name in headers:
        return name
    alike = [key for key in headers if f".{key.casefold()}".endswith(f".{name.casefold()}")]
    return alike[0] if len(alike) == 1 else None


def lined_up(
    runs: Iterable[tuple[str, pa.Array]], headers: Sequence[str], name: str
) -> Iterator[list[pa.Array]]:
    """Runs of single columns, as runs of whole rows."""
    held: dict[str, list[pa.Array]] = {header: [] for header in headers}
    for header, values in runs:
        if header in held:
            held[header].append(values)
        if header in held and all(held.values()):
            columns = [_joined(parts) for parts in held.values()]
            rows = min(map(len, columns))
            yield [column[:rows] for column in columns]
            rests = zip(held, columns, strict=True)
            held = {key: [column[rows:]] if len(column) > rows else [] for key, column in rests}
    if any(held.values()):
        short = next(header for header, parts in held.items() if not parts)
        raise UsageError(f'{name}: some rows have no "{short}". Give every row every column.')


def as_numbers(values: pa.Array) -> Array | None:
    """A column as float64 with NaN for what is missing, or None if it holds anything else."""
    try:
        return np.asarray(pc.cast(values, pa.float64(), safe=False).fill_null(np.nan))
    except pa.ArrowException:
        cells = [cell.lower() for cell in as_strings(values)]
    # A comma before three digits may stand between thousands, so it proves nothing.
    if any(_DECIMAL_COMMA.fullmatch(cell) for cell in cells) and "." not in "".join(cells):
        cells = [cell.replace(",", ".") for cell in cells]
    try:
        return np.array([_WORDS[cell] if cell in _WORDS else float(cell) for cell in cells])
    except ValueError:
        return None


def as_strings(values: pa.Array) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in values.to_pylist()]


def encode(values: pa.Array, column: ColumnSettings, place: str, first: int) -> Array:
    """One column's features, a row for each value. `place` names it in errors."""
    if column.categories:
        positions = {category: index for index, category in enumerate(column.categories)}
        loose = {_folded(category): index for category, index in positions.items()}
        cells = as_strings(values)
        known = {cell: positions.get(cell, loose.get(_folded(cell), -1)) for cell in set(cells)}
        found = np.array([known[cell] for cell in cells])
        if found.min() < 0:
            raise UsageError(
                f"{place}: sample {first + found.argmin()} (counting from 0) is none of its "
                "categories. Add it to them, or correct the data."
            )
        return np.eye(len(positions))[found] if column.one_hot else found[:, None]
    if column.buckets:
        hashes = [zlib.crc32(cell.encode()) % column.buckets for cell in as_strings(values)]
        return np.array(hashes)[:, None]
    if (numbers := as_numbers(values)) is None:
        row = bisect_left(
            range(len(values)), True, key=lambda n: as_numbers(values[: n + 1]) is None
        )
        raise UsageError(
            f"{place}: sample {first + row} (counting from 0) is not a plain number. Write it with "
            "no units or thousands separators, or give the column categories or buckets."
        )
    if column.standardise and column.mean is not None and column.std:
        numbers = (numbers - column.mean) / column.std
    return numbers[:, None]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _joined(parts: Sequence[pa.Array]) -> pa.Array:
    if len({part.type for part in parts}) > 1:
        parts = [part.cast(pa.string()) for part in parts]
    return pa.concat_arrays(parts)
