"""The one step between a scan's paths and texts and any output that shows them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from trtguard.core.path_text import path_text
from trtguard.scan.masking.found_values import FoundValues
from trtguard.scan.masking.paths import mask_path


@dataclass(frozen=True, repr=False)
class Masker:
    """Gives valid text that holds nothing which the scan found, in whichever file it found it."""

    found: FoundValues
    names: Mapping[str, str]  # The masked form of each name that is personal or was not checked.
    encoding: str | None  # The user's, for names that are not UTF-8.
    _paths: dict[str, list[str]] = field(default_factory=dict)  # Those that decode to each text.

    def text(self, text: str) -> str:
        """A place in a file, a reason or a message."""
        return self.found.mask(path_text(text, self.encoding))

    def path(self, path: str) -> str:
        return self.text(mask_path(path, self.names))

    def file(self, path: str) -> str:
        """A path in a list of files. Of two that differ only in encoding, one gets a number."""
        if path.isascii():
            return self.path(path)
        alike = self._paths.setdefault(path_text(path, self.encoding), [])
        if path not in alike:
            alike.append(path)
        number = alike.index(path) + 1
        return self.path(path) + (f" ({number})" if number > 1 else "")
