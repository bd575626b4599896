"""The copy while it is being written, and what there is to say about each of its files."""

import errno
from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass, field
from pathlib import Path

from trtguard.core.faults import path_fault
from trtguard.formats.source import UnreadableError


@dataclass(frozen=True)
class Copied:
    """What became of one file. It holds no value that was found."""

    is_written: bool
    is_changed: bool = False
    notices: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)  # Why it, or a part, was left out.


class Draft(MutableMapping[str, bytes]):
    """The files of a folder, by their relative paths. With `only`, its one file has that name."""

    def __init__(self, folder: Path, only: str = "") -> None:
        self._folder, self._only = folder, only
        self._names: dict[str, None] = {}

    def path(self, name: str) -> Path:
        return self._folder / (self._only or name)

    def __setitem__(self, name: str, data: bytes) -> None:
        try:
            self.path(name).parent.mkdir(parents=True, exist_ok=True)
            with self.path(name).open("wb" if name in self._names else "xb") as file:
                file.write(data)
        except OSError as error:
            if error.errno == errno.ENAMETOOLONG:
                raise UnreadableError(f"it cannot be copied: {path_fault(error)}") from None
            raise
        self._names[name] = None

    def __getitem__(self, name: str) -> bytes:
        return self.path(name).read_bytes()

    def __delitem__(self, name: str) -> None:
        del self._names[name]
        self.path(name).unlink()
        for folder in self.path(name).parents:
            if folder == self._folder or any(folder.iterdir()):
                break
            folder.rmdir()

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
