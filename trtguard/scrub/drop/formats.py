"""Which formats are series of records. Any other file is one sample, and goes whole."""

import io
import zipfile
from collections.abc import Sequence

from trtguard.formats import registry
from trtguard.formats.zip_layout import pytorch_folder
from trtguard.scan.detectors.interface import Hit
from trtguard.scrub.drop import arrays, json, lines, tables, tfrecord
from trtguard.scrub.drop.interface import Records
from trtguard.scrub.rewriters.interface import Original


def open_records(original: Original, hits: Sequence[Hit]) -> Records | None:
    """The file's records. None if it has none, or if `hits` show that it is one sample."""
    match original.format:
        case registry.CSV | registry.TEXT:
            return lines.open_lines(original, hits)
        case registry.JSON:
            # JSON Lines that does not parse still has a record on each line.
            is_by_line = original.name.lower().endswith((".jsonl", ".ndjson"))
            return json.open_json(original) or (lines.each_line(original) if is_by_line else None)
        case registry.PARQUET | registry.ARROW:
            return tables.ArrowRows(original)
        case registry.TFRECORD:
            return tfrecord.Examples(original)
        case registry.ZIP if _is_workbook(original.data):
            return tables.open_workbook(original, hits)
        case registry.ZIP if not _is_npz(original.data):
            return None
        case registry.NPY | registry.RAW | registry.ZIP | registry.HDF5 | registry.SAFETENSORS:
            return arrays.open_arrays(original, hits)
    return None


def is_archive(original: Original) -> bool:
    """Whether the file holds files of the user's. A workbook or an npz file is only zipped."""
    if original.format is not registry.ZIP:
        return original.format is registry.TAR
    with zipfile.ZipFile(io.BytesIO(original.data)) as archive:
        is_saved_object = bool(pytorch_folder(archive))
    return not (
        is_saved_object or _is_workbook(original.data) or _is_npz(original.data, original.name)
    )


def _is_workbook(data: bytes) -> bool:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return "xl/workbook.xml" in archive.namelist()


def _is_npz(data: bytes, name: str = "") -> bool:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        only_arrays = all(member.endswith(".npy") for member in archive.namelist())
    return only_arrays and not name.lower().endswith(".zip")
