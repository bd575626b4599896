"""From the paths that a user named to the files to scan, and how to read each."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from trtguard.core.config import Config
from trtguard.core.report import Unscanned
from trtguard.core.snapshot import InputFile
from trtguard.formats.discover.walk import walk
from trtguard.scan.run import contents, remote
from trtguard.scan.run.workers.jobs import Reading

# "anything" is for waivers: data and models alike, with files named as logs read both ways.
Subject = Literal["data", "model", "logs", "anything"]

_LOG = re.compile(r"(?i)\.log(\.\d+)?(\.gz)?$")


@dataclass(frozen=True, eq=False)
class ScanTarget:
    origin: InputFile  # What it is called.
    source: Path | str | bytes = field(repr=False)  # What is read: a path, a URL or the content.
    reading: Reading = Reading.DATA
    size: int | None = None  # Where it is known already.
    sha256: str | None = None
    # Its bytes need no scan of their own: they are a model's external data, read with the model.
    covered: bool = False


def list_files(paths: Sequence[Path | str], config: Config) -> Iterator[ScanTarget | Unscanned]:
    local = [Path(path) for path in paths if not remote.is_url(path)]
    here = Path.cwd()
    for entry in walk(local, exclude=config.scan.exclude, base=config.folder) if local else ():
        yield entry if isinstance(entry, Unscanned) else ScanTarget(entry, here / entry.path)
    for url in dict.fromkeys(str(path) for path in paths if remote.is_url(path)):
        for file, size in remote.walk_url(url, config.scan.exclude):
            yield ScanTarget(file, file.name, size=size)


def find_targets(
    paths: Sequence[Path | str], config: Config, subject: Subject
) -> Iterator[ScanTarget | Unscanned]:
    entries = _with_readings(list_files(paths, config), config, subject)
    if subject == "model":
        return _as_models(entries, paths)
    return _with_weights_covered(list(entries)) if subject == "anything" else entries


def _with_readings(
    entries: Iterable[ScanTarget | Unscanned], config: Config, subject: Subject
) -> Iterator[ScanTarget | Unscanned]:
    waivers = config.waivers_file
    for entry in entries:
        if isinstance(entry, Unscanned):
            yield entry
        elif _is(entry, config.data.tokenizer):
            yield replace(entry, reading=Reading.TOKENIZER)
        elif not _is(entry, waivers):  # Its key would be found as a secret.
            if subject != "logs":
                yield entry
            if subject == "logs" or (subject == "anything" and _LOG.search(entry.origin.name)):
                yield replace(entry, reading=Reading.LOG)


def _is(target: ScanTarget, path: Path | None) -> bool:
    if not (path and isinstance(target.source, Path) and target.source.name == path.name):
        return False
    return path.exists() and target.source.samefile(path)


def _with_weights_covered(
    entries: list[ScanTarget | Unscanned],
) -> Iterator[ScanTarget | Unscanned]:
    local = [e.source for e in entries if isinstance(e, ScanTarget) and isinstance(e.source, Path)]
    models = {_plain(path) for path in local if path.suffix.lower() == ".onnx"}
    covered = {_plain(file) for model in models for file in contents.external_data(model)} - models
    for entry in entries:
        if isinstance(entry, ScanTarget) and _plain(entry.origin.path) in covered:
            yield replace(entry, covered=True)
        else:
            yield entry


def _as_models(
    entries: Iterable[ScanTarget | Unscanned], paths: Sequence[Path | str]
) -> Iterator[ScanTarget | Unscanned]:
    """A named file must be a model or its external data. A named folder must hold a model."""
    targets = []
    for entry in entries:
        if isinstance(entry, Unscanned):
            yield entry
        elif isinstance(entry.source, Path):
            targets.append(entry)
        else:
            yield replace(entry, reading=Reading.MODEL)
    named = {_plain(path) for path in paths}
    models = {_plain(t.origin.path) for t in targets if contents.is_model(t.origin.path)}
    # A hook passes only what changed, and that may be the weights without their model.
    for folder in sorted({path.parent for path in named - models if path.is_file()}):
        for model in sorted(folder.glob("*.[oO][nN][nN][xX]")):
            if model not in models and named & set(map(_plain, contents.external_data(model))):
                models.add(model)
                name = os.path.relpath(model)
                targets.append(ScanTarget(InputFile(Path(name), name, model.name), model))
    covered = {_plain(file) for model in models for file in contents.external_data(model)}
    for target in targets:
        path = _plain(target.origin.path)
        if path in covered and path not in models:
            yield replace(target, covered=True)
        elif path in models or path in named or path.suffix.lower() == ".onnx":
            yield replace(target, reading=Reading.MODEL)
        else:
            yield target
    for given in paths:
        if Path(given).is_dir() and not any(m.is_relative_to(_plain(given)) for m in models):
            yield Unscanned(str(given), "it holds no ONNX model; use scan-calib for data")


def _plain(path: Path | str) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - resolve() would follow a hub's links.
