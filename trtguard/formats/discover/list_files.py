"""List files and manifests: a path on each line, in any column, perhaps with labels."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from typing_extensions import Self

from trtguard.core import decoding
from trtguard.core.faults import suppress_unless_fault
from trtguard.formats.discover.listings import locate
from trtguard.formats.source import HEAD, ReadOptions, UnreadableError, open_source
from trtguard.formats.text.decoding import blocks, decode_head
from trtguard.formats.text.json_tokens import CLOSE, END, OPEN, Tokens

_TABLE_SUFFIXES = (".csv", ".tsv", ".psv", ".tab")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_LIST_SUFFIXES = (".txt", ".list", ".lst", ".lis", ".flist", ".files", ".manifest", ".scp")
# Code, documents, logs and settings name files that are no data.
_NEVER_LISTS = r"\.(?:py|sh|md|rst|html?|log|toml|ini|cfg|dvc|lock|onnx)"
_DATA = (
    "jpe?g|png|bmp|webp|tiff?|gif|p[pg]m|jp2|heic|avif|dcm|dicom|nii|gz|npy|npz|bin|raw|pb|h5|hdf5"
    "|safetensors|parquet|arrow|csv|tsv|xlsx|jsonl?|xml|txt|tar|zip|zst|pth?|tfrecords?|mp4|avi|mov"
    "|mkv|webm|wav"
)
# Left uncompiled, since most files have no path and are passed over without them.
_NAME_END = rf"""(?i)(?<=[^\s/\\])\.(?:{_DATA})(?=$|[\s,;|"'])"""
_CELL = r""""([^"]+)"|([^\t,;|"]+)"""
_SENTENCE = r"(?:[^\s/\\.]+ ){2}"  # It starts with two words that are no paths.
# Every letter as "a" and every separator as "/", to pass over a table of numbers at once.
_SHAPES = bytes(
    ord("a") if chr(n).isalpha() else ord("/") if n == ord("\\") else n for n in range(256)
)
_FIRST_LINES, _LONGEST_LINE = 50, 1 << 13
_MOST_TITLES = 5
_MOST_LABELS, _LONGEST_LABEL = 8, 40
_MOST_SPACES = 4  # In a path with no suffix. More make it a sentence.
_MOST_STARTS = 12  # How many spaces and commas a path is looked for with.


class ListedPath(NamedTuple):
    name: str  # As the list spells it, with forward slashes.
    path: Path | None  # None if it cannot be found.


@dataclass(frozen=True)
class ListFile:
    """A list, and what its first lines show."""

    path: Path
    encoding: str | None
    found: Sequence[Path]  # Those of the paths that exist.
    has_folders: bool  # Whether they are paths, and not bare names.
    has_labels: bool  # Whether there is anything besides them.
    has_data: bool  # Whether there is more than an id and a short label for each.
    is_mostly_paths: bool

    @classmethod
    def open(cls, path: Path, encoding: str | None) -> Self | None:
        """The list in this file, or None unless most of its lines or its values name a file."""
        suffix = path.suffix.lower()
        is_usual = suffix in (*_LIST_SUFFIXES, *_TABLE_SUFFIXES, *_JSON_SUFFIXES)
        if not is_usual and re.fullmatch(rf"{_NEVER_LISTS}|\.(?:{_DATA})", suffix):
            return None
        if not _may_hold_paths(path, encoding):
            return None
        is_json, is_table = suffix in _JSON_SUFFIXES, suffix in _TABLE_SUFFIXES
        lines = _first_values(path, encoding) if is_json else _first_lines(path, encoding)
        entries = [entry for _, own in lines for entry in own]
        if not entries:
            return None
        named = sum(len(entry.name) for entry in entries)
        rest = sum(len(_besides(line, own, keep_numbers=is_table)) for line, own in lines)
        cells = max(len(re.findall(_CELL, line)) - len(own) for line, own in lines)
        if is_json:
            cells = round(sum(not own for _, own in lines) / len(entries))
        if rest > named and (is_json or (is_table and cells > _MOST_LABELS)):
            return None  # A table of data, which says where each row came from.
        has_data = rest > _LONGEST_LABEL * len(lines) or ((is_json or is_table) and cells > 2)
        return cls(
            path,
            encoding,
            found=[entry.path for entry in entries if entry.path],
            has_folders=any("/" in entry.name for entry in entries),
            has_labels=any(_besides(line, own, keep_numbers=True) for line, own in lines),
            has_data=has_data,
            is_mostly_paths=not has_data or named > 3 * rest,
        )

    @property
    def is_table(self) -> bool:
        """Whether it may be annotations or checksums, which may cover more files than are here."""
        return self.path.suffix.lower() not in _LIST_SUFFIXES

    def entries(self) -> Iterator[ListedPath]:
        folders = _folders(self.path)
        if self.path.suffix.lower() in _JSON_SUFFIXES:
            for value in _values(self.path, self.encoding):
                yield from _in_value(value, folders)
            return
        for number, readings in enumerate(_lines(self.path, self.encoding)):
            # Among bare paths, any line but a header is one.
            is_listed = number > 0 and not self.has_labels
            yield from _entries(readings, folders, is_listed=is_listed)


def file_names_by_line(text: str) -> list[set[str]]:
    """The last word of each path on a text's first lines. Empty unless most of them have one."""
    lines = [line[:_LONGEST_LINE] for line in text.split("\n", _FIRST_LINES)[:_FIRST_LINES]]
    lines = [line for line in lines if line.strip() and not line.startswith("#")]
    ends = ([] if re.match(_SENTENCE, line) else re.finditer(_NAME_END, line) for line in lines)
    found = [{last_word(end.string[: end.end()]) for end in each} for each in ends]
    return found if 2 * sum(map(bool, found)) > len(found) else []


def last_word(path: str) -> str:
    """The end of a path, after its last folder, space or separator."""
    return re.split(r"""[\s/\\,;|"']""", path)[-1]


def _folders(path: Path) -> list[Path]:
    return list(dict.fromkeys((path.parent, Path(), path.parent.parent)))


def _besides(line: str, entries: Sequence[ListedPath], *, keep_numbers: bool) -> str:
    """What a line holds besides its paths and their separators."""
    line = line.replace("\\", "/")
    for entry in entries:
        line = line.replace(entry.name, "", 1)
    return re.sub(r"""[\s,;|"']+""" if keep_numbers else r"""[-\d.\s,;|"']+""", "", line)


def _may_hold_paths(path: Path, encoding: str | None) -> bool:
    """A quick test, which binary files and files of numbers fail."""
    head = b""  # If it cannot be opened, scanning it reports why.
    with suppress_unless_fault(OSError), path.open("rb") as file:
        head = file.read(HEAD // 4)
    suffix, shape = path.suffix.lower(), head.translate(_SHAPES, b"\0")
    if b"/" not in shape and (b"a" if suffix in ("", *_LIST_SUFFIXES) else b".a") not in shape:
        return False
    text = decode_head(head, encoding)
    is_document = text and re.match(r"""\s*(?:[{<]|\[\s*["\[{])""", text)
    return text is not None and (suffix in _JSON_SUFFIXES or not is_document)


def _first_lines(path: Path, encoding: str | None) -> list[tuple[str, list[ListedPath]]]:
    """The first lines that name files, with their paths. Empty unless most lines do."""
    lines: list[tuple[str, list[ListedPath]]] = []
    titles, folders = 0, _folders(path)
    for readings in islice(_lines(path, encoding), _FIRST_LINES):
        found = _entries(readings, folders, is_listed=False)
        if found or lines:  # Those above the first are titles and a header.
            lines.append((readings[0], found))
        elif (titles := titles + 1) > _MOST_TITLES:
            return []
    listed = [(line, found) for line, found in lines if found]
    return listed if 2 * len(listed) > len(lines) + max(0, titles - 2) else []


def _first_values(path: Path, encoding: str | None) -> list[tuple[str, list[ListedPath]]]:
    values, folders = islice(_values(path, encoding), _FIRST_LINES), _folders(path)
    return [(value, _in_value(value, folders)) for value in values]


def _values(path: Path, encoding: str | None) -> Iterator[str]:
    """A JSON file's values, and the keys that are paths. Scanning it reports any damage."""
    with open_source(path, ReadOptions(encoding=encoding)) as source, suppress(UnreadableError):
        for kind, key, value, _ in Tokens(source):
            if key and "/" in key and re.search(f"{_NAME_END}$", key):
                yield key
            if kind not in (OPEN, CLOSE, END):
                yield value


def _in_value(value: str, folders: Sequence[Path]) -> list[ListedPath]:
    """The path that a JSON value is, if it is one."""
    if len(value) > _LONGEST_LINE or not re.search(rf"{_NAME_END}$|[/\\]", value):
        return []
    found = _entries([value], folders, is_listed=False)
    return [entry for entry in found if len(entry.name) == len(value)]


def _lines(path: Path, stated: str | None) -> Iterator[Sequence[str]]:
    """Each line as text and, if that differs, as the bytes of a name that is not UTF-8."""
    for readings in _readings(path, stated):
        lines = [line.removeprefix("\ufeff").strip() for line in dict.fromkeys(readings)]
        if lines[0] and not lines[0].startswith("#"):
            yield [_as_paths(line[:_LONGEST_LINE]) for line in lines]


def _as_paths(line: str) -> str:
    """The line with a path in place of each file:// address."""
    if "file://" not in line:
        return line
    return re.sub(r"""file://(/[^\s,;|"]*)""", lambda address: unquote(address[1]), line)


def _readings(path: Path, stated: str | None) -> Iterator[Sequence[str]]:
    with open_source(path, ReadOptions(encoding=stated)) as source:
        head = source.peek(HEAD)
        if b"\0" in head or head.startswith((b"\xff\xfe", b"\xfe\xff")):
            with suppress(UnreadableError):  # Scanning the list reports any damage in it.
                for block in blocks(source, allow_binary=True):
                    yield from ([line] for line in block.split("\n"))
            return
        while data := source.stream.read(HEAD) + source.stream.readline(HEAD):
            encoding = decoding.detect_encoding(data, stated)
            for line in data.splitlines():
                as_name = line.decode(sys.getfilesystemencoding(), "surrogateescape")
                yield line.decode(encoding, "replace"), as_name


def _entries(
    readings: Sequence[str], folders: Sequence[Path], *, is_listed: bool
) -> list[ListedPath]:
    """The paths on one line. `is_listed` is true if the line is a path, whatever it looks like."""
    found = [[*_with_suffix(line, folders)] or _without_suffix(line, folders) for line in readings]
    best = max(found, key=lambda entries: sum(bool(entry.path) for entry in entries))
    if not best and is_listed:
        return [_first_found([readings[0].strip("\"'")], folders)]
    return best


def _with_suffix(line: str, folders: Sequence[Path]) -> Iterator[ListedPath]:
    """A path may hold spaces and commas, so each start is tried, the likeliest first."""
    done = 0
    for end in re.finditer(_NAME_END, line):
        before, done = line[done : end.end()], end.end()
        cell = re.split(r"""[\t,;|"]|(?<!\w)'""", before)[-1].strip()
        if "://" in cell:
            continue
        starts = [mark.end() for mark in re.finditer(r"""^|[\s,;|"'=]""", before)]
        others = (before[start:] for start in starts[-_MOST_STARTS:])
        entry = _first_found([cell, *others], folders)
        # A sentence may end in a file's name.
        is_most_of_cell = entry.path and entry.name.count(" ") + 2 >= cell.count(" ")
        if is_most_of_cell or not re.match(_SENTENCE, cell):
            yield entry


def _without_suffix(line: str, folders: Sequence[Path]) -> list[ListedPath]:
    """A path with no known suffix. Only the disk tells it from "km/h" or "Europe/Paris"."""
    cells = [(quoted or plain).strip() for quoted, plain in re.findall(_CELL, line)[:64]]
    words = [*line.split()[:2], line.rpartition(" ")[0]]
    for name in dict.fromkeys((line, *cells, *words)):
        name = name.replace("\\", "/")
        is_prose = len(name) > 1000 or name.count(" ") > _MOST_SPACES
        if is_prose or "://" in name or not re.search(r"[^\W\d]", name):
            continue
        path = locate(name, folders) if "/" in name.strip("/") or name in cells[:1] else None
        if path and ("/" in name.strip("/") or os.path.isfile(path)):  # noqa: PTH113
            return [ListedPath(name, path)]
    name = (cells or [""])[0].replace("\\", "/")
    parent = name.rpartition("/")[0]
    is_in_folder = parent.strip("./") and " " not in parent and locate(parent, folders)
    is_path = is_in_folder or re.match(r"(?:\.\.?|[A-Za-z]:)/\w", name)
    return [ListedPath(name, None)] if is_path and re.search(r"[^\W\d]", name) else []


def _first_found(names: Sequence[str], folders: Sequence[Path]) -> ListedPath:
    # In GBK and Shift JIS, the byte of a backslash may be half of a character.
    for name in dict.fromkeys(x for each in names for x in (each.replace("\\", "/"), each)):
        if name and (path := locate(name, folders)):
            return ListedPath(name, path)
    return ListedPath(names[0].replace("\\", "/"), None)
