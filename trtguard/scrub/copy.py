"""Writes a de-identified copy of a file or a folder, and scans the copy."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from trtguard.core import progress
from trtguard.core.atomic import staged_directory
from trtguard.core.config import Config
from trtguard.core.errors import TrtguardError, UsageError, file_errors
from trtguard.core.faults import path_fault, resource_fault
from trtguard.core.interrupts import uninterrupted
from trtguard.core.report import ScanReport, Unscanned
from trtguard.core.scratch import private_directory
from trtguard.core.snapshot import InputFile
from trtguard.formats.discover.walk import walk
from trtguard.formats.dispatch import explain
from trtguard.formats.onnx.model import external_files
from trtguard.formats.source import MB, ReadOptions, UnreadableError, over_limit
from trtguard.formats.text.tokenizer import load_tokenizer
from trtguard.scan.detectors.dispatch import Detectors
from trtguard.scan.run.contents import is_model
from trtguard.scan.runner import scan
from trtguard.scrub.replacer import Replacer
from trtguard.scrub.rewriters.onnx import copy_with_weights
from trtguard.scrub.scrubber import Scrubber


@dataclass(frozen=True)
class ScrubResult:
    path: Path
    written: int
    changed: int
    report: ScanReport  # What remains in the copy, and what was left out of it.


def scrub(path: Path, out: Path, config: Config) -> ScrubResult:
    scrubber = make_scrubber(config)
    with file_errors(scrubber.replacer.path(path.as_posix())):
        path.stat()
    exclude, encoding = config.scan.exclude, config.scan.encoding
    found = list(walk([path], exclude=exclude, base=config.folder, encoding=encoding))
    is_folder = path.is_dir()
    if not is_folder and out.is_dir():
        out /= scrubber.replacer.path(path.name)
    _check_destination(path, out)
    # A list file may name files elsewhere, which are no part of what is being copied.
    inside = [each for each in found if isinstance(each, InputFile) and _is_in(each.path, path)]
    if not is_folder:
        inside = [replace(file, relative=out.name) for file in inside]
    else:
        inside = [replace(file, relative=file.path.relative_to(path).as_posix()) for file in inside]
    left_out = [each for each in found if isinstance(each, Unscanned)]
    if not inside and not left_out:
        raise UsageError(f"{scrubber.replacer.path(str(path))} holds no file to scrub.")
    with staged_directory(out) if is_folder else _staged_files(out) as folder:
        outcomes = list(_copy_files(inside, folder, scrubber, rename=is_folder))
    left_out += [outcome for outcome in outcomes if isinstance(outcome, Unscanned)]
    changes = [outcome for outcome in outcomes if isinstance(outcome, bool)]
    report = _rescan(out, config) if changes else ScanReport(0)
    listed = (
        Unscanned(scrubber.replacer.path(each.file), f"left out of the copy: {each.reason}")
        for each in left_out
    )
    report = replace(report, unscanned=(*report.unscanned, *listed))
    return ScrubResult(out, len(changes), sum(changes), report)


def make_scrubber(config: Config) -> Scrubber:
    file = config.data.tokenizer
    tokenizer = load_tokenizer(file, str(file)) if file else None
    detectors = Detectors(config.rules, tokenizer, offline=config.scan.offline)
    replacer = Replacer.of(detectors.text, config.scrub)
    return Scrubber(detectors, replacer, ReadOptions.of(config.scan))


def _check_destination(path: Path, out: Path) -> None:
    if path.is_dir() and out.resolve().is_relative_to(path.resolve()):
        raise UsageError("--out lies in the folder to scrub. Name a place outside it.")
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


def _copy_files(
    files: list[InputFile], folder: Path, scrubber: Scrubber, *, rename: bool
) -> Iterator[bool | Unscanned]:
    """For each file, whether it changed, or why it was left out."""
    weights = {file.path: _weight_files(file) for file in files}
    # A model's weights are written with the model.
    claimed = {path for paths in weights.values() for path in paths}
    with progress.progress("Scrubbing", len(files)) as advance:
        for file in files:
            advance(1)
            if file.path.resolve() in claimed:
                continue
            relative = scrubber.replacer.path(file.relative) if rename else file.relative
            try:
                is_changed = _copy_file(file, folder / relative, scrubber, weights[file.path])
                yield is_changed or relative != file.relative
            except UnreadableError as error:
                yield Unscanned(file.name, str(error))


def _copy_file(file: InputFile, target: Path, scrubber: Scrubber, weights: list[Path]) -> bool:
    with _reading():
        if file.path.stat().st_size > scrubber.options.limits.memory_mb * MB and not weights:
            raise over_limit("it is larger than scrub may hold in memory", "memory_mb")
        for path in weights:  # Before any of the copy is written.
            path.open("rb").close()
        data = file.path.read_bytes()
        scrubbed = b"" if weights else scrubber.scrub(data, file.relative)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if weights:
            copy_with_weights(file.path, target, scrubber)
            return True
        with target.open("xb") as copy:
            copy.write(scrubbed)
    except OSError as error:
        if error.errno == errno.ENAMETOOLONG:
            raise UnreadableError(f"it cannot be copied: {path_fault(error)}") from None
        raise
    return scrubbed != data


@contextmanager
def _reading() -> Iterator[None]:
    """Turn what concerns one file into an UnreadableError, which leaves only that file out.

    A lack of memory or disk space, a failing disk or a missing library ends the whole run.
    """
    try:
        yield
    except TrtguardError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename and not resource_fault(error):
            raise UnreadableError(f"it cannot be opened: {path_fault(error)}") from None
        if os.environ.get("TRTGUARD_DEBUG") and not isinstance(error, UnreadableError):
            raise
        raise UnreadableError(explain(error, "file")) from None


def _weight_files(file: InputFile) -> list[Path]:
    if not is_model(file.path):
        return []
    return [weights.path.resolve() for weights in external_files(file)]


def _rescan(out: Path, config: Config) -> ScanReport:
    # The copy may well lie in a folder that the configuration excludes.
    whole = config.model_copy(update={"scan": config.scan.model_copy(update={"exclude": ()})})
    return scan([out], whole, subject="model" if out.is_file() and is_model(out) else "data")
