"""Chooses the rewriter for a file's bytes, and runs it until nothing more changes."""

import importlib
import io
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from trtguard.core.config import Config
from trtguard.formats import registry
from trtguard.formats.items import Column, Item, Location, Picture, Tag, Tensor, Text
from trtguard.formats.read import ReadOptions, open_source, read
from trtguard.formats.source import UnreadableError, over_limit
from trtguard.formats.tables.cells import read_note
from trtguard.formats.text.tokenizer import load_tokenizer
from trtguard.scan.detectors.interface import Hit, Outcome
from trtguard.scan.detectors.metadata.detector import TagDetector
from trtguard.scan.detectors.pictures.detector import PictureDetector
from trtguard.scan.detectors.tensors.detector import TensorDetector
from trtguard.scan.detectors.text.detector import TextDetector
from trtguard.scan.rules import enabled_rules
from trtguard.scrub.replacer import Replacer

# By the name of the reader: the module and the function that write what it reads.
REWRITERS = {
    "picture": "pictures.rewrite",
    "tiff": "pictures.rewrite",
    "dicom": "dicom.rewrite",
    "nifti": "tensors.rewrite_nifti",
    "npy": "tensors.rewrite_npy",
    "safetensors": "tensors.rewrite_safetensors",
    "hdf5": "tensors.rewrite_hdf5",
    "raw": "tensors.rewrite_raw",
    "onnx": "models.rewrite",
    "csv": "tables.rewrite_csv",
    "parquet": "columnar.rewrite_parquet",
    "arrow": "columnar.rewrite_arrow",
    "json": "documents.rewrite_json",
    **dict.fromkeys(("text", "yaml", "toml", "xml"), "documents.rewrite_text"),
    "zip": "archives.rewrite_zip",
    "tar": "archives.rewrite_tar",
    "compressed": "archives.rewrite_compressed",
}
# Taking out one name, or compressing a picture again, can bring a doubtful one over the line.
_PASSES = 3
_ONE_PASS = ("dicom", "zip", "tar", "compressed")


@dataclass(frozen=True)
class Scrubber:
    replacer: Replacer
    pictures: PictureDetector
    tensors: TensorDetector
    tags: TagDetector
    options: ReadOptions
    depth: int = 0

    @classmethod
    def of(cls, config: Config) -> Self:
        text, offline = TextDetector(config.rules, offline=config.scan.offline), config.scan.offline
        pictures = PictureDetector(text, enabled_rules(config.rules), offline=offline)
        file = config.data.tokenizer
        return cls(
            Replacer.of(text, config.scrub),
            pictures,
            TensorDetector(text, pictures, load_tokenizer(file, str(file)) if file else None),
            TagDetector(text, config.rules),
            ReadOptions.of(config.scan),
        )

    def scrub(self, data: bytes, name: str = "") -> bytes:
        """The file without its personal data. What cannot be rewritten is an UnreadableError."""
        with open_source(io.BytesIO(data), self.options, name) as source:
            known = registry.recognise(source)
        if known.refusal:
            raise UnreadableError(known.refusal)
        if known.reader not in REWRITERS:
            return data
        module, function = REWRITERS[known.reader].split(".")
        rewrite = getattr(importlib.import_module(f"trtguard.scrub.{module}"), function)
        for attempt in range(1 if known.reader in _ONE_PASS else _PASSES):
            original = Original(data, name, known.name, self)
            if attempt and not original.hits:
                break
            # Libraries quote the values that they dislike in their warnings.
            with warnings.catch_warnings(action="ignore"):
                data = rewrite(original)
            if data == original.data:
                break
        return data

    def scrub_inner(self, data: bytes, name: str = "") -> bytes:
        """A file inside another. One that cannot be rewritten stays, for the rescan to report."""
        try:
            return self._deeper().scrub(data, name)
        except UnreadableError:
            return data

    def find(self, items: Iterable[Item]) -> list[Hit]:
        return [outcome for outcome in self._outcomes(items) if isinstance(outcome, Hit)]

    def is_personal(self, note: str, key: str) -> bool:
        """Whether the gate finds anything in one value of metadata."""
        with open_source(io.BytesIO(), self.options) as source:
            return bool(self.find(read_note(note, source, Location(), key)))

    def _outcomes(self, items: Iterable[Item]) -> Iterator[Outcome]:
        try:
            for item in items:
                match item:
                    case Text() | Column():
                        yield from self.replacer.text.scan(item)
                    case Picture():
                        yield from self.pictures.scan(item)
                    case Tensor():
                        yield from self.tensors.scan(item)
                    case Tag():
                        yield from self.tags.scan(item)
        finally:
            held = [*self.tensors.finish(), *self.tags.finish()]
        yield from held

    def _deeper(self) -> Self:
        if self.depth >= self.options.limits.nesting:
            raise over_limit("it is nested too deep", "nesting")
        return replace(self, depth=self.depth + 1)


@dataclass(frozen=True)
class Original:
    """What a rewriter is given. It returns `data` itself if there is nothing to change."""

    data: bytes = field(repr=False)
    name: str = field(repr=False)
    format: str
    scrubber: Scrubber

    def items(self) -> Iterator[Item]:
        return read(io.BytesIO(self.data), self.scrubber.options, name=self.name)

    @cached_property
    def hits(self) -> list[Hit]:
        """What the gate finds in it."""
        return self.scrubber.find(self.items())
