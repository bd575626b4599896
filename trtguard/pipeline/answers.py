"""Taking the answers to the DPIA's questions into a build, through the gate."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from trtguard.core.config import read_settings
from trtguard.core.config.dpia import DpiaAnswers
from trtguard.core.errors import GateError, UsageError
from trtguard.core.report import Advice
from trtguard.core.snapshot import InputFile, Role, Snapshot

_ADVICE = (
    "the answers are signed into the bundle, so they may hold no personal data. Reword those "
    'lines with a role or a team, such as "the privacy office". If a product or a company was '
    "taken for a person, add its name to allow under [rules]"
)


def copy_answers(snapshot: Snapshot, path: Path) -> dict[str, str]:
    """Copy the file of answers into the snapshot, and read them from the copy."""
    origin = InputFile(path, str(path), path.name)
    copy = snapshot.add_named(Role.DPIA, origin, "a file from `trtguard init --dpia`").path
    if path.suffix.lower() != ".toml":  # As plain text, the gate would miss what an escape spells.
        raise UsageError(f"{path} holds the answers as TOML, so its name must end in .toml.")
    try:
        return read_settings(copy, DpiaAnswers).given
    except UsageError as error:
        raise type(error)(str(error).replace(str(copy), str(path))) from None


@contextmanager
def advising_on_answers(snapshot: Snapshot) -> Iterator[None]:
    """Add what to do to a refusal of the answers, since the gate's own advice is for data."""
    try:
        yield
    except GateError as refusal:
        names = tuple(file.origin.relative for file in snapshot.files if file.role is Role.DPIA)
        report = refusal.report
        files = {finding.file for finding in report.findings if Path(finding.file).name in names}
        advice = (Advice(file, _ADVICE) for file in sorted(files))
        raise GateError(replace(report, warnings=(*advice, *report.warnings))) from None
