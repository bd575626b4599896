"""Copying everything that a job will read into its snapshot."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from trtguard.attest.keys import PublicKey
from trtguard.calib.table import CalibrationTable, open_table
from trtguard.core import progress
from trtguard.core.config import Config
from trtguard.core.errors import UsageError
from trtguard.core.report import Unscanned
from trtguard.core.signature import ModelSignature
from trtguard.core.snapshot import InputFile, Role, Snapshot
from trtguard.formats.discover.walk import walk
from trtguard.formats.onnx.model import external_files, read_signature


def take_model(snapshot: Snapshot, model: Path) -> tuple[Path, ModelSignature]:
    """The private copy, and its inputs and outputs."""
    origin = _lone_file(model, "an ONNX model")
    _copy(snapshot, Role.MODEL, [origin])
    if snapshot.missed:
        raise UsageError(f"{model} {snapshot.missed[0].reason}. Check its permissions.")
    copy = snapshot.files[-1].path
    signature = read_signature(copy, str(model))
    _copy(snapshot, Role.WEIGHTS, external_files(origin))
    return copy, signature


def take_table(
    snapshot: Snapshot, path: Path, trusted: Sequence[PublicKey] | None
) -> CalibrationTable:
    """The table is read here and never again, so its copy keeps only what the gate must see."""
    _copy(snapshot, Role.TABLE, walk([path]))
    folder = snapshot.folder(Role.TABLE)
    table = open_table(folder, str(path), trusted)
    for name, text in table.for_the_gate(folder).items():
        (folder / name).write_text(text, encoding="utf-8")
    return table


def take_data(snapshot: Snapshot, config: Config) -> None:
    data = config.data
    if data.tokenizer:
        _copy(snapshot, Role.TOKENIZER, [_lone_file(data.tokenizer, "a tokenizer.json")])
    for role, path in ((Role.CALIBRATION, data.calib), (Role.EVALUATION, data.eval)):
        if path:
            found = list(walk([path], exclude=config.scan.exclude, base=config.folder))
            # The gate would otherwise see only the model, and pass.
            _copy(snapshot, role, found or [Unscanned(str(path), "it holds nothing to scan")])


def _lone_file(path: Path, wanted: str) -> InputFile:
    if not path.is_file():
        raise UsageError(f"{path} is not a file. Name {wanted}.")
    return InputFile(path, str(path), path.name)


def _copy(snapshot: Snapshot, role: Role, found: Iterable[InputFile | Unscanned]) -> None:
    entries = list(found)
    files = [entry for entry in entries if isinstance(entry, InputFile)]
    snapshot.missed += [entry for entry in entries if isinstance(entry, Unscanned)]
    with progress.progress(f"Copying the {role} files", len(files)) as advance:
        for file in files:
            snapshot.add(role, file)
            advance(1)
