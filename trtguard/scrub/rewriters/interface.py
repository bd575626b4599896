"""What a rewriter is. Each is a module of this package that `registry.RewriterName` lists."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Protocol, cast

from typing_extensions import Self

from trtguard.core.decoding import detect_encoding
from trtguard.formats.items import Item
from trtguard.formats.read import read
from trtguard.formats.recognition import recognise
from trtguard.formats.registry import Format, RewriterName
from trtguard.formats.source import UnreadableError, open_source
from trtguard.formats.text import decoding
from trtguard.scan.detectors.interface import Hit
from trtguard.scrub.search.finder import Detected
from trtguard.scrub.tools import ScrubTools


@dataclass(frozen=True)
class Original:
    """The file that a rewriter is given."""

    data: bytes = field(repr=False)
    name: str = field(repr=False)
    format: Format
    tools: ScrubTools

    @classmethod
    def of(cls, data: bytes, name: str, tools: ScrubTools) -> Self:
        """The file in the format that the gate reads it in. Raises UnreadableError if in none."""
        with open_source(io.BytesIO(data), tools.options, name) as source:
            known = recognise(source)
        if known.refusal:
            raise UnreadableError(known.refusal)
        return cls(data, name, known, tools)

    def items(self) -> Iterator[Item]:
        return read(io.BytesIO(self.data), self.tools.options, name=self.name)

    def search(self) -> Detected:
        return self.tools.detectors.search(self.items(), self.tools.survey.of(self.data, self.name))

    @cached_property
    def hits(self) -> list[Hit]:
        """What must go from the file."""
        return self.search().hits

    def exact_text(self) -> tuple[str, str]:
        """The text with its byte-order mark and line ends, and the codec that encodes it back."""
        encoding = detect_encoding(self.data, self.tools.options.encoding)
        return self.data.decode(encoding, "surrogateescape"), encoding

    def text(self) -> str:
        """The file as the gate decodes it, with `\\n` for every line end."""
        with open_source(io.BytesIO(self.data), self.tools.options) as source:
            return "".join(decoding.blocks(source, allow_binary=True))

    def encode(self, text: str) -> bytes:
        """`text` as UTF-8, with this file's line ends, and a byte-order mark if it has one."""
        if b"\r\n" in self.data or b"\r\0\n" in self.data:
            text = text.replace("\n", "\r\n")
        elif self.data.count(b"\r") > self.data.count(b"\n"):  # As HL7 ends its segments.
            text = text.replace("\n", "\r")
        marks = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        return text.encode("utf-8-sig" if self.data.startswith(marks) else "utf-8", "replace")


class Rewriter(Protocol):
    def rewrite(self, original: Original) -> bytes:
        """The file in the same format, without its personal data.

        Return `original.data` if nothing can be changed, and raise `UnreadableError` to leave the
        file out of the copy. The copy is scanned afterwards, so what is missed here is reported.
        """


def load_rewriter(name: RewriterName) -> Rewriter:
    return cast(Rewriter, import_module(f"{__package__}.{name}"))
