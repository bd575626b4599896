"""What a reader is. Each is a module of this package that `registry.ReaderName` lists."""

from collections.abc import Iterator
from importlib import import_module
from typing import Protocol, cast

from trtguard.formats.items import Item
from trtguard.formats.registry import ReaderName
from trtguard.formats.source import Source


class Reader(Protocol):
    def read(self, source: Source) -> Iterator[Item]:
        """Yield everything that the file holds, so that no byte of it passes unread.

        A part that cannot be read is yielded as `Unreadable`. To give up on the rest, raise
        `UnreadableError` with the cause and the next step; any other exception is reported as
        damage. A file inside this one goes to `dispatch.read_source`, and bytes that the format
        does not describe go to `text.opaque_bytes`.
        """


def load_reader(name: ReaderName) -> Reader:
    return cast(Reader, import_module(f"{__package__}.{name}"))
