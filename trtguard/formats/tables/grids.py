"""Finds groups of numbered columns, such as pixel0 to pixel783, that make up a tensor."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from trtguard.formats.tables.dialects import NUMBER

_FEWEST_COLUMNS = 16
_DATE = r"\d{1,4}([-/.])\d\d?\1\d{1,4}"
_NUMBER_OR_EMPTY = rf"(?i)^ *(?:{NUMBER}|nan?|null|[-+]?inf)? *$"


def numbered_groups(headers: Mapping[int, str]) -> dict[str, list[int]]:
    """The columns whose headers differ only in their digits, by what is left of those headers."""
    groups = defaultdict(list)
    for index, header in headers.items():
        if not re.match(_DATE, header):  # Counts for each day are no picture, and no token ids.
            groups[re.sub(r"\d+", "", header)].append(index)
    return {stem: group for stem, group in groups.items() if len(group) >= _FEWEST_COLUMNS}


def numeric_groups(
    groups: dict[str, list[int]], numeric: NDArray[np.bool_]
) -> Iterator[tuple[str, NDArray[np.intp]]]:
    """Each group's numeric columns, where there are enough of them for a tensor."""
    for stem, group in groups.items():
        kept = np.array(group)[numeric[group]]
        if not stem and _is_picture(len(kept) - 1) and not _is_picture(len(kept)):
            kept = kept[1:]  # The first column is a label, as in MNIST.
        if len(kept) >= _FEWEST_COLUMNS:
            yield stem, kept


def are_numbers(cells: pa.Array) -> NDArray[np.bool_]:
    """For each string, whether it is a number or is empty."""
    return np.asarray(pc.match_substring_regex(cells, _NUMBER_OR_EMPTY).fill_null(True))


def as_numbers(values: pa.Array) -> NDArray[Any] | None:
    """A column as numbers, with NaN for an empty cell. None if it holds anything else."""
    if pa.types.is_string(values.type):
        values = _parsed(values)
    if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        return None
    return np.asarray(values.to_numpy(zero_copy_only=False))


def _parsed(cells: pa.Array) -> pa.Array:
    for is_trimmed in (False, True):
        for kind in (pa.int64(), pa.float64()):
            with suppress(pa.ArrowInvalid):
                cells[:64].cast(kind)  # Failing on a whole column is slow.
                return cells.cast(kind)
        if not is_trimmed:
            cells = pc.ascii_trim_whitespace(cells)
            cells = pc.if_else(pc.match_substring_regex(cells, "(?i)^(?:na|null)?$"), None, cells)
    return cells


def _is_picture(count: int) -> bool:
    """Whether that many values make a square picture, grey or in colour."""
    return count >= 64 and any(math.isqrt(count // n) ** 2 * n == count for n in (1, 3))
