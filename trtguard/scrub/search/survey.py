"""The first of a run's two passes: what one file gives away must go from all the others too."""

import hashlib

from trtguard.formats.items import Column, Item, Labels, Text, TextKind
from trtguard.scan.detectors.interface import Hit
from trtguard.scan.detectors.text.columns import as_texts
from trtguard.scrub.search.finder import Detected
from trtguard.scrub.search.known import KnownValues
from trtguard.scrub.search.words import is_running_text

_PROSE_SAMPLE = 2_000_000  # In characters.


class RunSurvey:
    """What the detectors found in each file of a run."""

    def __init__(self) -> None:
        self._detected: dict[tuple[bytes, str], Detected] = {}
        self._prose: list[str] = []
        self._room = _PROSE_SAMPLE

    def add(self, data: bytes, name: str, detected: Detected) -> None:
        self._detected[hashlib.sha256(data).digest(), name] = detected

    def of(self, data: bytes, name: str) -> Detected | None:
        """What was found in just these bytes, under this name."""
        return self._detected.get((hashlib.sha256(data).digest(), name))

    def sample(self, item: Item) -> None:
        """Keep the item's running text, while there is room."""
        if not isinstance(item, Text | Column) or isinstance(item, Labels):
            return
        if self._room <= 0 or item.kind is not TextKind.PROSE:
            return
        if isinstance(item, Text):
            texts = [item.text]
        else:
            texts = [cell for cell in dict.fromkeys(as_texts(item.values)) if is_running_text(cell)]
        self._prose += texts
        self._room -= sum(map(len, texts))

    def known(self, in_names: list[Hit]) -> KnownValues:
        """The values in the files, and those that were found `in_names` of files and folders."""
        hits = [hit for each in self._detected.values() for hit in each.hits]
        return KnownValues([*hits, *in_names], self._prose)
