"""Finds the names of a text table's columns where they are not its first row."""

import re
from collections.abc import Sequence

from trtguard.formats.tables.kinds import TEXTUAL, kind_of

_ATTRIBUTE = r"""(?im)^@attribute\s+(?:'([^']*)'|"([^"]*)"|(\S+))"""
_SERIES = r"Name: (.+?), (?:Length: \d+, )?dtype: "


def names_apart(lines: Sequence[str], start: int, width: int) -> list[str]:
    """The names for rows of `width` cells from the line at `start` on, if the text states any.

    They are ARFF's attributes, a comment with other separators than the rows have, as
    `numpy.savetxt` allows, or the last line of a pandas series.
    """
    above = next(
        (line.strip() for line in reversed(lines[max(0, start - 3) : start]) if line.strip()), ""
    )
    names = []
    if above.lower() == "@data":
        names = ["".join(name) for name in re.findall(_ATTRIBUTE, "\n".join(lines[:start]))]
    elif above.startswith("#") and re.search(r"[,;\t]", above):
        names = [name.strip() for name in re.split(r"[,;\t]", above[1:])]
        names = names if all(kind_of(name) in TEXTUAL and " " not in name for name in names) else []
    elif width == 2:
        # pandas prints at most 60 rows of a series unless it is told otherwise.
        for line in lines[start : start + 64]:
            if series := re.match(_SERIES, line):
                return ["", series[1]]
            if not line.strip():
                break
    return names if len(names) == width else []
