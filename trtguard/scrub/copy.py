"""Writes a de-identified copy of a file or a folder, and scans the copy."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from trtguard.core.atomic import require_free, staged_directory
from trtguard.core.config import Config
from trtguard.core.errors import UsageError, file_errors
from trtguard.core.interrupts import uninterrupted
from trtguard.core.report import Advice, ScanReport, Unscanned, printable
from trtguard.core.scratch import private_directory
from trtguard.core.snapshot import InputFile
from trtguard.formats.discover.walk import walk
from trtguard.formats.source import ReadOptions
from trtguard.formats.text.tokenizer import load_tokenizer
from trtguard.scan.run.contents import is_model
from trtguard.scan.runner import scan
from trtguard.scrub.draft import Draft
from trtguard.scrub.replacer import Replacer
from trtguard.scrub.run import ScrubRun
from trtguard.scrub.scrubber import Scrubber
from trtguard.scrub.search.finder import Finder

_SHOWN = 5


@dataclass(frozen=True)
class ScrubResult:
    path: Path
    written: int
    changed: int
    dropped: int  # Whole files.
    report: ScanReport  # What remains in the copy, and what was left out of it.


def scrub(path: Path, out: Path, config: Config, *, drop: bool = False) -> ScrubResult:
    """With `drop`, what has a finding is left out. Without it, stand-ins take its place."""
    scrubber = make_scrubber(config, drop=drop)
    shown = scrubber.replacer.shown
    with file_errors(shown(path.as_posix())):
        path.stat()
    is_folder = path.is_dir()
    files, left_out = _files_in(path, config)
    if not files and not left_out:
        raise UsageError(f"{shown(str(path))} holds no file to scrub.")
    if is_folder or not out.is_dir():
        _check_destination(path, out)
    run = ScrubRun(files, scrubber)
    run.search()
    if not is_folder and out.is_dir():
        out /= scrubber.replacer.path(path.name)
        _check_destination(path, out)
    with staged_directory(out) if is_folder else _staged_files(out) as folder:
        draft = Draft(folder, "" if is_folder else out.name)
        results = (run.drop if drop else run.replace)(draft, rename=is_folder)
        copied = [(run.files[name].name, result) for name, result in results.items()]
        notices = [Advice(shown(name), each) for name, result in copied for each in result.notices]
        if notices and not draft:
            raise _nothing_left(shown(str(path)), notices, drop=drop)
    left_out += [Unscanned(name, each) for name, result in copied for each in result.unreadable]
    listed = (Unscanned(shown(e.file), f"left out of the copy: {e.reason}") for e in left_out)
    report = _rescan(out, config) if draft else ScanReport(0)
    report = replace(
        report, unscanned=(*report.unscanned, *listed), warnings=(*notices, *report.warnings)
    )
    changed = sum(result.is_written and result.is_changed for result in results.values())
    dropped = sum(not result.is_written and bool(result.notices) for result in results.values())
    return ScrubResult(out, len(draft), changed, dropped, report)


def make_scrubber(config: Config, *, drop: bool = False) -> Scrubber:
    file = config.data.tokenizer
    tokenizer = load_tokenizer(file, str(file)) if file else None
    # A document that is dropped takes its codes with it.
    finder = Finder(config.rules, tokenizer, offline=config.scan.offline, codes=not drop)
    replacer = Replacer.of(finder, config.scrub)
    return Scrubber(finder, replacer, ReadOptions.of(config.scan), config.scrub.lines)


def _files_in(path: Path, config: Config) -> tuple[list[InputFile], list[Unscanned]]:
    """The files to copy, each with its path in the copy, and those that cannot be reached."""
    exclude, encoding = config.scan.exclude, config.scan.encoding
    found = list(walk([path], exclude=exclude, base=config.folder, encoding=encoding))
    root = path if path.is_dir() else path.parent
    # A list file may name files elsewhere, which are no part of what is being copied.
    inside = [each for each in found if isinstance(each, InputFile) and _is_in(each.path, path)]
    files = [replace(file, relative=file.path.relative_to(root).as_posix()) for file in inside]
    return files, [each for each in found if isinstance(each, Unscanned)]


def _nothing_left(path: str, notices: list[Advice], *, drop: bool) -> UsageError:
    lines = [f"Nothing is left of {path}, so no copy was written."]
    lines += [f"  {notice.file}: {notice.message}" for notice in notices[:_SHOWN]]
    if len(notices) > _SHOWN:
        lines.append(f"  and {len(notices) - _SHOWN:,} more")
    if drop:
        lines.append(
            "Remove the columns that are personal in every row, or scrub without --drop to "
            "replace the values, or calibrate with --synthetic."
        )
    return UsageError("\n".join(map(printable, lines)))


def _check_destination(path: Path, out: Path) -> None:
    if path.is_dir() and out.resolve().is_relative_to(path.resolve()):
        raise UsageError("--out lies in the folder to scrub. Name a place outside it.")
    if path.is_dir():
        with file_errors(out, "write to"):
            require_free(out)
    if not path.is_dir() and os.path.lexists(out):
        raise UsageError(f"{out} already exists, and trtguard never overwrites. Name a new file.")


def _is_in(file: Path, root: Path) -> bool:
    return file.is_relative_to(root) and ".." not in file.relative_to(root).parts


@contextmanager
def _staged_files(out: Path) -> Iterator[Path]:
    """A folder whose files move beside `out`, with `out` itself last, if the block succeeds."""
    with file_errors(out, "write"):
        out.parent.mkdir(parents=True, exist_ok=True)
        with private_directory(out.parent) as folder:
            yield folder
            drafts = sorted(folder.iterdir(), key=lambda draft: draft.name == out.name)
            for draft in drafts:
                _check_destination(draft, out.with_name(draft.name))
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())
            with uninterrupted():
                for draft in drafts:
                    draft.rename(out.with_name(draft.name))


def _rescan(out: Path, config: Config) -> ScanReport:
    # The copy may well lie in a folder that the configuration excludes.
    whole = config.model_copy(update={"scan": config.scan.model_copy(update={"exclude": ()})})
    return scan([out], whole, subject="model" if out.is_file() and is_model(out) else "data")
