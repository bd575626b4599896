"""Copying everything that a build or a calibration will read into its snapshot."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from trtguard.core import progress
from trtguard.core.config.scan import ScanSettings
from trtguard.core.errors import UsageError
from trtguard.core.report import Unscanned
from trtguard.core.snapshot import InputFile, Role, Snapshot
from trtguard.formats.discover.walk import walk
from trtguard.formats.onnx.model import external_files
from trtguard.model.companions import Companions, companion_files
from trtguard.model.generated import RECIPE_FILE
from trtguard.model.inputs import ModelSignature
from trtguard.model.signature import read_signature

if TYPE_CHECKING:
    from trtguard.calib.table import CalibrationTable

_PICTURES = (".bmp", ".dcm", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
_MANY = 32


@dataclass(frozen=True)
class DataListing:
    """The files under a path that the user named as data. None of them has been opened."""

    path: Path
    entries: Sequence[InputFile | Unscanned]  # Those that are still to be copied.
    has_recipe: bool

    @property
    def is_real(self) -> bool:
        """Whether it has no recipe. Only the gate can tell if a recipe covers the files."""
        return not self.has_recipe

    @property
    def has_many_pictures(self) -> bool:
        """Whether it has enough pictures to be slow to scan, and no recipe with their scaling."""
        return self._pictures >= _MANY

    @property
    def is_mostly_pictures(self) -> bool:
        return self.has_many_pictures or 2 * self._pictures >= len(self.entries) > 0

    @property
    def _pictures(self) -> int:
        files = (entry for entry in self.entries[: 4 * _MANY] if isinstance(entry, InputFile))
        return sum(f.path.suffix.lower() in _PICTURES for f in files) if self.is_real else 0


def copy_model(snapshot: Snapshot, model: Path) -> tuple[Path, ModelSignature]:
    """Copy the model and its external data. Return the copy, and its inputs and outputs."""
    origin = InputFile(model, str(model), model.name)
    copy = snapshot.add_named(Role.MODEL, origin, "an ONNX model").path
    signature = read_signature(copy, str(model))
    _copy(snapshot, Role.WEIGHTS, external_files(origin))
    if snapshot.missed:  # The model cannot even be checked without its weights.
        raise UsageError(f"{model} needs its external data, but {snapshot.missed[0].reason}.")
    return copy, signature


def copy_companions(
    snapshot: Snapshot, model: Path, settings: ScanSettings, base: Path
) -> Companions:
    """Copy the configuration files beside the model, to be read from the copies."""
    _copy(
        snapshot, Role.COMPANION, walk(companion_files(model), exclude=settings.exclude, base=base)
    )
    return Companions([file.path for file in snapshot.files if file.role is Role.COMPANION])


def copy_tokenizer(snapshot: Snapshot, origin: InputFile) -> InputFile:
    """Return the copy, under the name that the user knows it by."""
    return replace(origin, path=snapshot.add_named(Role.TOKENIZER, origin, "a tokenizer.json").path)


def copy_metric(snapshot: Snapshot, path: Path) -> Path:
    origin = InputFile(path, str(path), path.name)
    return snapshot.add_named(Role.METRIC, origin, "a Python file").path


def copy_table(
    snapshot: Snapshot, path: Path, trusted: Sequence[str] | None, model: Path
) -> CalibrationTable:
    """Copy, verify and read a table. The gate will scan its text, but not its ranges."""
    from trtguard.attest.public_key import parse_public_key
    from trtguard.calib.table import open_table
    from trtguard.scan.masking.model_names import neutral_names

    keys = None if trusted is None else [parse_public_key(pem, "--trust") for pem in trusted]
    _copy(snapshot, Role.TABLE, walk([path]))
    folder = snapshot.folder(Role.TABLE)
    table = open_table(folder, str(path), keys)
    for name, text in table.texts_to_scan(folder).items():
        snapshot.extracts[folder / name] = text.encode()
    # Until the gate has passed, names are the model's own.
    return table.with_names(neutral_names(model).inverse) if table.record.renamed else table


def list_data(
    snapshot: Snapshot, role: Role, path: Path, settings: ScanSettings, base: Path
) -> DataListing:
    """List the data, and copy only its recipes, which give settings to the model's inputs."""
    recipes, rest = list[InputFile](), list[InputFile | Unscanned]()
    for entry in walk([path], exclude=settings.exclude, base=base, encoding=settings.encoding):
        if isinstance(entry, InputFile) and entry.path.name == RECIPE_FILE:
            recipes.append(entry)
        else:
            rest.append(entry)
    if not (recipes or rest):  # The gate would otherwise see only the model, and pass.
        rest.append(Unscanned(str(path), "it holds nothing to scan"))
    _copy(snapshot, role, recipes)
    return DataListing(path, rest, bool(recipes))


def copy_data(snapshot: Snapshot, role: Role, listing: DataListing) -> None:
    _copy(snapshot, role, listing.entries)


def _copy(snapshot: Snapshot, role: Role, found: Iterable[InputFile | Unscanned]) -> None:
    entries = list(found)
    files = [entry for entry in entries if isinstance(entry, InputFile)]
    snapshot.missed += [entry for entry in entries if isinstance(entry, Unscanned)]
    with progress.progress(f"Copying the {role} files", len(files)) as advance:
        for file in files:
            snapshot.add(role, file)
            advance(1)
