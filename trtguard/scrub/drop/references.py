"""Finds where list files and label tables name a file that has been left out."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, takewhile
from pathlib import PurePosixPath

from trtguard.formats.items import Column, Item, Labels, Text
from trtguard.scan.detectors.interface import Hit
from trtguard.scan.detectors.text.columns import as_texts
from trtguard.scrub.search.finder import place_of

REASON = "an entry for a dropped file"
_SEPARATOR = re.compile(r"""[\s,;|"'=]""")
_MOST_WORDS = 64  # Of a line. A path with spaces is looked for between any two of them.
# Without its suffix, a name must not look like a label or a count.
_DISTINCT_STEM = re.compile(r"(?=.*\d)(?:0\d{2,}|\d{6,}|(?!\d+$).{4,})")


class References:
    """`names` are all the paths in a folder or an archive, and `gone` those that are left out."""

    def __init__(self, names: Collection[str], gone: Collection[str]) -> None:
        self._gone = gone
        self._paths: dict[str, list[str]] = defaultdict(list)  # By each way to name the file.
        for name in names:
            for key in _keys(name):
                self._paths[key].append(name)
        self._wanted = {key for name in gone for key in _keys(name)}

    def find(self, items: Iterable[Item], listing: str) -> list[Hit]:
        """A hit for each mention in the items of the file `listing`."""
        hits = []
        for item in items:
            if isinstance(item, Text):
                for above, line in enumerate(item.text.split("\n")):
                    at = replace(item.at, line=item.at.line and item.at.line + above)
                    hits += [Hit(REASON, 1.0, at, v) for v in self._mentions(line, listing)]
            elif isinstance(item, Column) and not isinstance(item, Labels):
                for row, cell in enumerate(as_texts(item.values)):
                    found = self._mentions(cell, listing)
                    hits += [Hit(REASON, 1.0, place_of(item, row), value) for value in found]
        return hits

    def _mentions(self, line: str, listing: str) -> Iterator[str]:
        words = _SEPARATOR.split(line, _MOST_WORDS)
        starts = list(accumulate((len(word) + 1 for word in words), initial=0))
        for index, word in enumerate(words):
            if re.split(r"[/\\]", word)[-1] in self._wanted:
                end = starts[index] + len(word)
                spellings = [line[start:end] for start in starts[: index + 1]]
                if self._is_gone(spellings, posixpath.dirname(listing)):
                    yield word

    def _is_gone(self, spellings: list[str], folder: str) -> bool:
        """Whether the file that fits best is gone. `train/1.jpg` is not `val/1.jpg`."""
        fits: dict[str, tuple[bool, int]] = {}
        for spelled in (each.replace("\\", "/") for each in spellings):
            beside = posixpath.normpath(posixpath.join(folder, spelled))
            for name in self._paths[_SEPARATOR.split(spelled.rpartition("/")[2])[-1]]:
                path = name if PurePosixPath(name).suffix in spelled else _without_suffix(name)
                pairs = zip(path.split("/")[::-1], spelled.split("/")[::-1], strict=False)
                shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
                if shared:
                    fits[name] = max(fits.get(name, (False, 0)), (path == beside, shared))
        best = max(fits.values(), default=None)
        return any(name in self._gone for name, fit in fits.items() if fit == best)


def _without_suffix(name: str) -> str:
    return name.removesuffix(PurePosixPath(name).suffix)


def _keys(name: str) -> set[str]:
    """The last word of a file's name, with its suffix and, if that is distinct, without."""
    word = _SEPARATOR.split(PurePosixPath(name).name)[-1]
    stem = _without_suffix(word)
    is_distinct = _DISTINCT_STEM.fullmatch(stem)
    return {word, stem} if is_distinct else {word} if stem != word or "/" in name else set()
