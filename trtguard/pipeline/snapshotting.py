"""Copying everything that a build or a calibration will read into its snapshot."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from trtguard.attest.public_key import parse_public_key
from trtguard.calib.table import CalibrationTable, open_table
from trtguard.core import progress
from trtguard.core.config.scan import ScanSettings
from trtguard.core.errors import UsageError, file_errors
from trtguard.core.report import Unscanned
from trtguard.core.snapshot import InputFile, Role, Snapshot
from trtguard.formats.discover.walk import walk
from trtguard.formats.onnx.model import external_files
from trtguard.model.companions import Companions, companion_files
from trtguard.model.inputs import ModelSignature
from trtguard.model.signature import read_signature


def copy_model(snapshot: Snapshot, model: Path) -> tuple[Path, ModelSignature]:
    """Copy the model and its external data. Return the copy, and its inputs and outputs."""
    origin = InputFile(model, str(model), model.name)
    copy = _copy_one(snapshot, Role.MODEL, origin, "an ONNX model")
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
    return replace(origin, path=_copy_one(snapshot, Role.TOKENIZER, origin, "a tokenizer.json"))


def copy_metric(snapshot: Snapshot, path: Path) -> None:
    _copy_one(snapshot, Role.METRIC, InputFile(path, str(path), path.name), "a Python file")


def copy_plugins(snapshot: Snapshot, paths: Sequence[Path]) -> tuple[Path, ...]:
    """Copy the plug-in libraries. Like TensorRT's own they are tools: hashed, but not scanned."""
    tools = Snapshot(snapshot.workspace("tools"))
    origins = (InputFile(path, str(path), path.name) for path in paths)
    return tuple(_copy_one(tools, Role.PLUGIN, origin, "a plug-in library") for origin in origins)


def copy_table(snapshot: Snapshot, path: Path, trusted: Sequence[str] | None) -> CalibrationTable:
    """Copy, verify and read a table. The gate will scan its text, but not its ranges."""
    keys = None if trusted is None else [parse_public_key(pem, "--trust") for pem in trusted]
    _copy(snapshot, Role.TABLE, walk([path]))
    folder = snapshot.folder(Role.TABLE)
    table = open_table(folder, str(path), keys)
    for name, text in table.texts_to_scan(folder).items():
        snapshot.extracts[folder / name] = text.encode()
    return table


def copy_data(
    snapshot: Snapshot, role: Role, path: Path, settings: ScanSettings, base: Path
) -> None:
    found = list(walk([path], exclude=settings.exclude, base=base, encoding=settings.encoding))
    # The gate would otherwise see only the model, and pass.
    _copy(snapshot, role, found or [Unscanned(str(path), "it holds nothing to scan")])


def _copy_one(snapshot: Snapshot, role: Role, origin: InputFile, wanted: str) -> Path:
    with file_errors(origin.name):
        if not origin.path.is_file():
            raise UsageError(f"{origin.name} is not a file. Name {wanted}.")
    if not (copy := snapshot.add(role, origin)):
        raise UsageError(f"{origin.name}: {snapshot.missed[-1].reason}.")
    return copy.path


def _copy(snapshot: Snapshot, role: Role, found: Iterable[InputFile | Unscanned]) -> None:
    entries = list(found)
    files = [entry for entry in entries if isinstance(entry, InputFile)]
    snapshot.missed += [entry for entry in entries if isinstance(entry, Unscanned)]
    with progress.progress(f"Copying the {role} files", len(files)) as advance:
        for file in files:
            snapshot.add(role, file)
            advance(1)
