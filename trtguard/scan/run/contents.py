"""Identifying a file's content, which for a model includes its external data."""

from pathlib import Path

from trtguard.core.digests import sha256_bytes, sha256_file, sha256_json
from trtguard.core.errors import MachineError, UsageError
from trtguard.core.snapshot import InputFile
from trtguard.formats import registry


def is_model(path: Path) -> bool:
    from trtguard.formats.read import format_of

    try:
        return format_of(path) is registry.ONNX
    except OSError:  # Scanning it will say why.
        return False


def external_data(model: Path) -> list[Path]:
    """The side files of a model. Where they are missing, reading the model says so."""
    from trtguard.formats.onnx.model import external_files

    try:
        return [file.path for file in external_files(InputFile(model, model.name, model.name))]
    except UsageError as error:
        if isinstance(error, MachineError) and error.__context__:
            raise error.__context__ from None  # Callers take an OSError, which has no name to mask.
        return []


def content_digest(path: Path | bytes, *, model: bool) -> str:
    if isinstance(path, bytes):
        return sha256_bytes(path)
    own = sha256_file(path)
    others = [sha256_file(file) for file in external_data(path)] if model else []
    return sha256_json([own, *others]) if others else own


def stamp(path: Path) -> tuple[int, ...]:
    """A value that changes whenever the file is written to or replaced."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
