"""From the paths that a user named to the files to scan, and how to read each."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from trtguard.core.config import WAIVERS_FILE
from trtguard.core.config.scan import ScanSettings
from trtguard.core.report import Unscanned
from trtguard.core.snapshot import InputFile, RecipeFile
from trtguard.formats.discover.walk import walk
from trtguard.model.generated import RECIPE_FILE
from trtguard.scan.run import contents, remote
from trtguard.scan.run.file_scanner import ReadMode

# "anything" is for waivers: data and models alike, with files named as logs read both ways.
ScanKind = Literal["data", "model", "logs", "anything"]

_LOG = re.compile(r"(?i)\.log(\.\d+)?(\.gz)?$")


@dataclass(frozen=True, eq=False)
class ScanTarget:
    origin: InputFile  # What it is called.
    source: Path | str | bytes = field(repr=False)  # What is read: a path, a URL or the content.
    mode: ReadMode = ReadMode.DATA
    size: int | None = None  # Where it is known already.
    sha256: str | None = None
    # Its bytes need no scan of their own: they are a model's external data, read with the model.
    covered: bool = False
    recipe: RecipeFile | None = None  # Of the synthetic set that it may belong to.


@dataclass(frozen=True)
class FileLister:
    """Lists the files under paths and URLs, but for those that the project excludes."""

    settings: ScanSettings
    folder: Path  # The project's. Patterns are relative to it, and the waivers file lies in it.

    @property
    def waivers_file(self) -> Path:
        return self.folder / WAIVERS_FILE

    def files(self, paths: Sequence[Path | str]) -> Iterator[ScanTarget | Unscanned]:
        local = [Path(path) for path in paths if not remote.is_url(path)]
        here, exclude, encoding = Path.cwd(), self.settings.exclude, self.settings.encoding
        for entry in walk(local, exclude=exclude, base=self.folder, encoding=encoding):
            yield entry if isinstance(entry, Unscanned) else ScanTarget(entry, here / entry.path)
        for url in dict.fromkeys(str(path) for path in paths if remote.is_url(path)):
            for file, size in remote.walk_url(url, exclude):
                yield ScanTarget(file, file.name, size=size)


class RecipeFinder:
    """Finds the recipe in the nearest folder above a file, looking only once for each folder."""

    def __init__(self) -> None:
        self._by_folder: dict[str, Path | None] = {}
        self._recipes: dict[Path, RecipeFile] = {}

    def above(self, file: Path) -> RecipeFile | None:
        folder = os.path.abspath(file).rpartition(os.sep)[0]  # noqa: PTH100 - links stay links.
        if folder not in self._by_folder:
            candidates = (parent / RECIPE_FILE for parent in absolute(file).parents)
            # Unlike Path.is_file, this passes over a folder that may not be searched.
            self._by_folder[folder] = next(filter(os.path.isfile, candidates), None)
        if not (path := self._by_folder[folder]):
            return None
        if path not in self._recipes:
            name = str(path) if file.is_absolute() else os.path.relpath(path)
            self._recipes[path] = RecipeFile(InputFile(Path(name), name, path.name), path)
        return self._recipes[path]


def find_targets(
    paths: Sequence[Path | str], lister: FileLister, kind: ScanKind, tokenizer: Path | None
) -> Iterator[ScanTarget | Unscanned]:
    entries = _with_modes(lister.files(paths), kind, tokenizer, lister.waivers_file)
    if kind == "model":
        return _as_models(entries, paths)
    return _with_weights_covered(list(entries)) if kind == "anything" else entries


def _with_modes(
    entries: Iterable[ScanTarget | Unscanned], kind: ScanKind, tokenizer: Path | None, waivers: Path
) -> Iterator[ScanTarget | Unscanned]:
    recipes = RecipeFinder()
    for entry in entries:
        if isinstance(entry, Unscanned):
            yield entry
        elif _is_file(entry, tokenizer):
            yield replace(entry, mode=ReadMode.TOKENIZER)
        elif not _is_file(entry, waivers):  # Its key would be found as a secret.
            if kind != "logs":
                recipe = isinstance(entry.source, Path) and recipes.above(entry.origin.path)
                yield replace(entry, recipe=recipe) if recipe else entry
            if kind == "logs" or (kind == "anything" and _LOG.search(entry.origin.name)):
                yield replace(entry, mode=ReadMode.LOG)


def _is_file(target: ScanTarget, path: Path | None) -> bool:
    if not (path and isinstance(target.source, Path) and target.source.name == path.name):
        return False
    try:
        return target.source.samefile(path)
    except OSError:
        return False


def _external_data(model: Path) -> list[Path]:
    try:
        return contents.external_data(model)
    except OSError:  # Scanning the model will say why.
        return []


def _with_weights_covered(
    entries: list[ScanTarget | Unscanned],
) -> Iterator[ScanTarget | Unscanned]:
    local = [e.source for e in entries if isinstance(e, ScanTarget) and isinstance(e.source, Path)]
    models = {absolute(path) for path in local if path.suffix.lower() == ".onnx"}
    covered = {absolute(file) for model in models for file in _external_data(model)} - models
    for entry in entries:
        if isinstance(entry, ScanTarget) and absolute(entry.origin.path) in covered:
            yield replace(entry, covered=True)
        else:
            yield entry


def _as_models(
    entries: Iterable[ScanTarget | Unscanned], paths: Sequence[Path | str]
) -> Iterator[ScanTarget | Unscanned]:
    """A named file must be a model or its external data. A named folder must hold a model."""
    targets, missed = [], []
    for entry in entries:
        if isinstance(entry, Unscanned):
            missed.append(absolute(entry.file))
            yield entry
        elif isinstance(entry.source, Path):
            targets.append(entry)
        else:
            yield replace(entry, mode=ReadMode.MODEL)
    named = {absolute(path) for path in paths}
    models = {absolute(t.origin.path) for t in targets if contents.is_model(t.origin.path)}
    # A hook passes only what changed, and that may be the weights without their model.
    for folder in sorted({path.parent for path in filter(os.path.isfile, named - models)}):
        for model in sorted(folder.glob("*.[oO][nN][nN][xX]")):
            if model not in models and named & set(map(absolute, _external_data(model))):
                models.add(model)
                name = os.path.relpath(model)
                targets.append(ScanTarget(InputFile(Path(name), name, model.name), model))
    covered = {absolute(file) for model in models for file in _external_data(model)}
    for target in targets:
        path = absolute(target.origin.path)
        if path in covered and path not in models:
            yield replace(target, covered=True)
        elif path in models or path in named or path.suffix.lower() == ".onnx":
            yield replace(target, mode=ReadMode.MODEL)
        else:
            yield target
    for given in filter(os.path.isdir, paths):
        # What could not be reached may well be the model.
        if not any(path.is_relative_to(absolute(given)) for path in (*models, *missed)):
            yield Unscanned(str(given), "it holds no ONNX model; use scan-calib for data")


def absolute(path: Path | str) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - resolve() would follow a hub's links.
