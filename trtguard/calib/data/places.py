"""Cleared files as the gate read them, with each member of an archive as a file of its own.

Nothing after this module can tell a folder from its archive, so both give the same samples.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from trtguard.core.cleared import ClearedFile
from trtguard.core.errors import UsageError
from trtguard.core.path_text import natural
from trtguard.formats import registry
from trtguard.formats.items import Column, Picture, Tensor, Text, TextKind, Unreadable
from trtguard.formats.read import read_as
from trtguard.formats.source import ReadOptions
from trtguard.model.feeding import Content, named_input
from trtguard.model.inputs import ModelInput

Parts = tuple[str, ...]

# What comes with a data set without being part of it.
_DOCUMENTS = ("readme", "license", "licence", "citation", "changelog")
_DOCUMENT_SUFFIXES = ("", ".txt", ".md", ".rst", ".html", ".cff", ".bib")
_ANSWER_FOLDERS = ("labels", "labelstr", "labelsts", "masks", "annotations")
_ANSWER = r"(?:y|labels?|targets?|classes|outputs?)"
_AFTER_ANSWER = r"(?:train|test|val|valid|dev|calib|true|ids?|names?|map|\d+)"
# It ends a name or a group's name: "target_market" is no answer, but "y_train" and "trainY" are.
_ANSWER_NAME = re.compile(
    rf"(?i)(?:^|[_/.-]|(?-i:(?<=[a-z])(?=Y))){_ANSWER}(?:[_-]?{_AFTER_ANSWER})*(?:$|[./])"
)

ANSWERS = "labels or masks, going by the name"


@dataclass(frozen=True, slots=True)
class DataPlace:
    """A file, or a member of an archive."""

    file: ClearedFile = field(hash=False, compare=False)
    number: int  # The file's, which tells apart two that a list names alike.
    members: Parts = field(default=(), repr=False)

    def __str__(self) -> str:
        return ", member ".join((self.file.name, *self.members))

    @property
    def parts(self) -> Parts:
        names = (self.file.relative, *self.members)
        return tuple(part for name in names for part in PurePosixPath(name).parts)

    @property
    def order(self) -> tuple[list[str], int]:
        return [natural(part) for part in self.parts], self.number

    def why_not_data(self, inputs: Sequence[ModelInput]) -> str | None:
        """The reason, if its path says that it is a data set's documentation or its answers."""
        *folders, name = (part.lower() for part in self.parts)
        path = PurePosixPath(name)
        if name.partition(".")[0] in _DOCUMENTS and path.suffix in _DOCUMENT_SUFFIXES:
            return "documentation, going by the name"
        answers = set(_ANSWER_FOLDERS) - {inp.folder.lower() for inp in inputs}
        return None if answers.isdisjoint(folders) else ANSWERS


@dataclass(frozen=True, slots=True)
class DataItem:
    """One item that may be calibrated on, with what its path says about it."""

    item: Content
    place: DataPlace
    input: ModelInput | None  # The one that its name, its file or a folder names.
    # What holds that name, or else the file. Inputs that meet in there must have as many samples.
    group: Parts


class DataFile:
    def __init__(
        self, place: DataPlace, options: ReadOptions, inputs: Sequence[ModelInput]
    ) -> None:
        self.place, self._options, self._inputs = place, options, inputs
        self.waived_parts = 0  # How many the last reading could not read.

    def entries(self) -> Iterator[DataItem]:
        """All but the metadata. A part that cannot be read is an error, unless it is waived."""
        file, self.waived_parts = self.place.file, 0
        assert file.reading
        last: tuple[object, DataItem] | None = None
        for item in read_as(file.path, file.reading, self._options):
            if isinstance(item, Unreadable):
                if not file.has_waived_parts:
                    place = replace(self.place, members=item.at.members)
                    raise UsageError(f"{place} cannot be read for calibration: {item.reason}")
                self.waived_parts += 1
            is_name = isinstance(item, Column | Text) and item.kind is not TextKind.PROSE
            if not isinstance(item, Content) or not item.sample or is_name:
                continue
            key = item.at.members, isinstance(item, Tensor | Picture) and item.name
            if not last or last[0] != key:
                last = key, self._entry(item)
            entry = last[1]
            if isinstance(item, Tensor) and _is_npy_member(item) and not _is_in_npz(file, item):
                item = replace(item, name="")
            yield DataItem(item, entry.place, entry.input, entry.group)
            if isinstance(item, Picture) and file.reading.format == registry.JPEG.name:
                return  # The rest is metadata, which takes half as long again to read.

    def _entry(self, item: Content) -> DataItem:
        file, members = self.place.file, item.at.members
        if isinstance(item, Tensor) and _is_npy_member(item) and _is_in_npz(file, item):
            members = members[:-1]
        place = replace(self.place, members=members)
        inp, group = named_input(self._inputs, file.relative, item) or (None, place.parts)
        return DataItem(item, place, inp, group)


def is_answers(name: str) -> bool:
    """Whether the name of an array or a file says that it holds labels."""
    return bool(_ANSWER_NAME.search(name))


def _is_npy_member(tensor: Tensor) -> bool:
    return tensor.at.members[-1:] == (f"{tensor.name}.npy",)


def _is_in_npz(file: ClearedFile, tensor: Tensor) -> bool:
    """Whether a member is an array of an npz file, and not a file in an archive."""
    return ".npz" in (file.relative, *tensor.at.members)[-2].lower().rpartition("/")[2]
