"""From the paths that the user names to the files that are scanned and calibrated on."""

import os
import re
import stat
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from trtguard.core.errors import UsageError, file_errors
from trtguard.core.faults import path_fault
from trtguard.core.path_text import path_text
from trtguard.core.report import Unscanned
from trtguard.core.snapshot import InputFile
from trtguard.formats.discover import listings
from trtguard.formats.discover.ignored import IGNORED_FOLDERS, is_ignored_file
from trtguard.formats.discover.list_files import ListedPath, ListFile

WalkEntry = InputFile | Unscanned

_ARCHIVE = r"(?i)\.(?:zip|tgz|tar(?:\.\w+)?)$"
_SPECIAL = "it is a pipe, socket or device, not a file. Save its data to a file."
_LEADS_OUT = "it is a link that leads out of the folder. Name it or its target as a path too."


def walk(
    paths: Sequence[Path],
    *,
    exclude: Sequence[str] = (),
    base: Path = Path(),
    encoding: str | None = None,
) -> Iterator[WalkEntry]:
    """Each file once, in a fixed order. A named path that does not exist is refused at once.

    Whatever cannot be reached is yielded as `Unscanned`, and the walk goes on.
    """
    for path in paths:
        with file_errors(path), suppress(PermissionError):
            path.stat()
    return _FileFinder(_matcher(exclude, base, encoding), encoding).start(paths)


def _matcher(
    patterns: Sequence[str], base: Path, encoding: str | None
) -> Callable[[Path, bool], bool]:
    """Patterns work as they do in a .gitignore in `base`."""
    if not patterns:
        return lambda path, is_folder: False
    from pathspec import GitIgnoreSpec

    try:
        spec = GitIgnoreSpec.from_lines(pattern.removeprefix("./") for pattern in patterns)
    except ValueError:
        raise UsageError(
            "A pattern in scan.exclude is not valid. Write it as in .gitignore."
        ) from None

    def matches(path: Path, is_folder: bool) -> bool:
        try:
            relative = Path(os.path.relpath(path, base)).as_posix()
        except ValueError:  # On another Windows drive.
            relative = path.as_posix()
        return relative != "." and spec.match_file(path_text(relative, encoding) + "/" * is_folder)

    return matches


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 - Path.is_dir raises where it may not look.


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links.


def _list_folder(path: Path) -> list[tuple[str, bool, bool]]:
    """Each entry's name, whether it is a folder, and whether it is a link."""
    with os.scandir(path) as found:
        entries = [(e.name, e.is_dir(follow_symlinks=False), e.is_symlink()) for e in found]
    if entries:
        # A folder of mode 444 gives its names and nothing else. Say so once, not for each file.
        os.stat(f"{path}{os.sep}{os.curdir}")  # noqa: PTH116 - a Path drops the dot.
    return entries


def _stem(name: str) -> str:
    name = name.rpartition("/")[2]
    return name.rpartition(".")[0] or name


def _incomplete(listing: Path, found: int, missing: int) -> Unscanned:
    return Unscanned(
        str(listing),
        f"{missing} of the {found + missing} paths that it names cannot be found. Fetch them, or "
        "correct the paths.",
    )


class _FileFinder:
    def __init__(self, excluded: Callable[[Path, bool], bool], encoding: str | None) -> None:
        self._excluded, self._encoding = excluded, encoding
        self._folders: set[Path] = set()  # Those that are walked whole, with links resolved.
        self._files: set[Path] = set()  # Those that were named or listed, outside such folders.
        self._named: Sequence[Path] = ()

    def start(self, paths: Sequence[Path]) -> Iterator[WalkEntry]:
        self._named = paths
        folders = {_real(path): path for path in reversed(paths) if _is_folder(path)}
        self._folders.update(
            real for real, path in folders.items() if not self._excluded(path, True)
        )
        for path in dict.fromkeys(paths):
            if not _is_folder(path):
                yield from self._named_file(path, path.name, named=True)
            elif folders.get(real := _real(path)) == path and not self._is_covered(real):
                yield from self._folder(path, path, "")

    def _is_covered(self, real: Path) -> bool:
        """Whether the walk of some folder above this path comes to it."""
        below = real
        for parent in real.parents:
            if below.name.lower() in IGNORED_FOLDERS:
                return False
            if parent in self._folders:
                return True
            below = parent
        return False

    def _named_file(self, path: Path, relative: str, *, named: bool) -> Iterator[WalkEntry]:
        """A file that the user or a listing names. If it is a link, it is followed."""
        place = _real(path.parent) / path.name
        is_link = os.path.islink(path)  # noqa: PTH114 - it never raises.
        if place in self._files or (self._is_covered(place) and not is_link):
            return
        self._files.add(place)
        if not self._excluded(path, False) and not is_ignored_file(path):
            yield from self._file(path, relative, named=named)

    def _file(self, path: Path, relative: str, *, named: bool) -> Iterator[WalkEntry]:
        try:
            is_regular = stat.S_ISREG(path.stat().st_mode)
        except OSError as error:
            yield Unscanned(str(path), f"it cannot be opened: {path_fault(error)}")
            return
        if not is_regular:
            yield Unscanned(str(path), _SPECIAL)
            return
        try:
            dataset = listings.read_dataset(path, self._encoding)
            listed = None if dataset else ListFile.open(path, self._encoding)
            is_list = bool(dataset or (listed and (listed.found or not listed.has_data)))
            yield InputFile(path, str(path), relative, is_list)
            if listed:
                yield from self._follow_list(listed, named=named)
            elif dataset:
                yield from self._follow_dataset(path, dataset, named=named)
        except OSError as error:
            yield Unscanned(str(path), f"its paths cannot be followed: {path_fault(error)}")

    def _folder(self, top: Path, root: Path, prefix: str) -> Iterator[WalkEntry]:
        real_root = _real(root)
        pending = [(top, prefix.rstrip("/"), True, False)]
        while pending:
            path, relative, is_folder, is_link = pending.pop()
            if self._excluded(path, is_folder) or (not is_folder and is_ignored_file(path)):
                continue
            if is_link:
                yield from self._link(path, relative, real_root)
            elif not is_folder:
                yield from self._file(path, relative, named=False)
            elif path == top or path.name.lower() not in IGNORED_FOLDERS:
                try:
                    entries = _list_folder(path)
                except OSError as error:
                    yield Unscanned(str(path), f"the folder cannot be read: {path_fault(error)}")
                    continue
                for name, is_folder, is_link in sorted(entries, reverse=True):
                    below = f"{relative}/{name}".lstrip("/")
                    pending.append((path / name, below, is_folder, is_link))

    def _link(self, path: Path, relative: str, real_root: Path) -> Iterator[WalkEntry]:
        if _real(path.parent) / path.name in self._files:
            return
        try:
            is_folder = stat.S_ISDIR(path.stat().st_mode)
        except (FileNotFoundError, NotADirectoryError):
            yield Unscanned(str(path), "it is a link to nothing. Restore its target, or remove it.")
            return
        except OSError as error:
            yield Unscanned(str(path), f"the link cannot be followed: {path_fault(error)}")
            return
        real = _real(path)
        if real != real_root and not self._is_covered(real) and real not in self._folders:
            yield Unscanned(str(path), _LEADS_OUT)
        elif not is_folder and not self._excluded(real, False):  # A folder is walked where it is.
            yield from self._file(path, relative, named=False)

    def _follow_list(self, listed: ListFile, *, named: bool) -> Iterator[WalkEntry]:
        # Bare names in a folder, or with labels, may only say what the rows of an array were.
        needs_files = listed.is_mostly_paths and (
            listed.has_folders or (named and not listed.has_labels)
        )
        if listed.is_table and not (listed.found or needs_files):
            return
        # A folder's table of labels may have millions of rows, and cover more files than are here.
        is_annotation = listed.is_table and not named
        if is_annotation and listed.found and all(self._is_covered(_real(p)) for p in listed.found):
            return
        found, missing = yield from self._follow(listed.path, listed.entries())
        is_needed = not is_annotation if found else needs_files and not self._are_elsewhere(listed)
        if missing and is_needed:
            yield _incomplete(listed.path, found, missing)

    def _follow_dataset(
        self, path: Path, settings: dict[str, Any], *, named: bool
    ) -> Iterator[WalkEntry]:
        names, folders = listings.dataset_names(settings), listings.dataset_folders(path, settings)
        entries = (ListedPath(name, listings.locate(name, folders)) for name in names)
        found, missing = yield from self._follow(path, entries)
        if missing and (found or (named and any("/" in name for name in names))):
            yield _incomplete(path, found, missing)

    def _follow(
        self, listing: Path, entries: Iterable[ListedPath]
    ) -> Generator[WalkEntry, None, tuple[int, int]]:
        """Yield the files, and return how many of the paths were found and how many were not."""
        found = missing = 0
        for name, path in entries:
            if path is None:
                missing += not self._excluded(listing.parent / name, False)
                continue
            found += 1
            for target in filter(None, (path, listings.labels_of(path))):
                yield from self._listed(target, listing)
        return found, missing

    def _are_elsewhere(self, listed: ListFile) -> bool:
        """Whether a list's files are scanned all the same, under other paths or in an archive."""
        stems, has_archive = self._named_files
        if listed.has_labels and has_archive:
            return True
        return any(_stem(entry.name) in stems for entry in listed.entries())

    @cached_property
    def _named_files(self) -> tuple[set[str], bool]:
        """The stems of the files under the user's paths, and whether one is an archive."""
        names = {path.name for path in self._named if not _is_folder(path)}
        names.update(name for path in self._named for *_, own in os.walk(path) for name in own)
        return set(map(_stem, names)), any(re.search(_ARCHIVE, name) for name in names)

    def _listed(self, path: Path, listing: Path) -> Iterator[WalkEntry]:
        relative = Path(os.path.relpath(path, listing.parent)).as_posix()
        if not _is_folder(path):
            yield from self._named_file(path, relative, named=True)
        elif (real := _real(path)) not in self._folders and not self._is_covered(real):
            earlier = set(self._folders)
            self._folders.add(real)
            for found in self._folder(path, path, "" if relative == "." else relative):
                place = Path(found.name if isinstance(found, InputFile) else found.file)
                place = _real(place.parent) / place.name
                if place not in self._files and earlier.isdisjoint(place.parents):
                    yield found
