"""How many files the gate cleared, counted once for the summary and the report.

The files' own records are counted, because an older verdict leaves out what its build generated.
"""

from collections import Counter
from dataclasses import dataclass

from trtguard.core.evidence import BuildRecord, FileRecord
from trtguard.core.report import count

_ROLES = {
    "model": "The model",
    "weights": "The model's weights",
    "companion": "Settings beside the model",
    "tokenizer": "Tokenizer",
    "metric": "Your accuracy metric",
    "dpia": "Answers for the DPIA",
    "table": "Calibration table",
    "calibration": "Calibration data",
    "evaluation": "Evaluation data",
    "recipe": "Recipe of a synthetic set",
}


@dataclass(frozen=True)
class FileGroup:
    """Files that have one role and were cleared in one way."""

    label: str
    synthetic: bool
    behind_table: bool  # Whether they were cleared where the calibration table was made.
    files: int


def table_files(record: BuildRecord) -> tuple[FileRecord, ...]:
    """The files that were cleared where the calibration table was made."""
    return record.calibration.table_files if record.calibration else ()


def file_groups(record: BuildRecord) -> list[FileGroup]:
    counted = Counter(
        (_ROLES.get(file.role, file.role.capitalize()), file.synthetic, behind_table)
        for behind_table, files in ((False, record.files), (True, table_files(record)))
        for file in files
    )
    return [FileGroup(*kind, files) for kind, files in counted.items()]


def describe_files(own: tuple[FileRecord, ...], behind_table: tuple[FileRecord, ...] = ()) -> str:
    """Such as "259 files cleared (1 scanned, 258 synthetic)"."""
    total = len(own) + len(behind_table)
    synthetic = sum(file.synthetic for file in (*own, *behind_table))
    parts = [f"{total - synthetic:,} scanned, {synthetic:,} synthetic"] if synthetic else []
    if behind_table:
        parts.append(f"{len(behind_table):,} of them where the table was made")
    detail = f" ({'; '.join(parts)})" if parts else ""
    return f"{count(total, 'file')} {'cleared' if synthetic else 'scanned'}{detail}"
