"""What a scan found, and wording that reports share. No record holds a value that was found."""

from dataclasses import dataclass
from datetime import date

from trtguard.core.backports import StrEnum
from trtguard.core.exit_code import ExitCode


class Severity(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"


class Status(StrEnum):
    CLEAN = "clean"
    FINDINGS = "findings"
    INCOMPLETE = "incomplete"


@dataclass(frozen=True, slots=True)
class Finding:
    rule: str
    severity: Severity
    confidence: float
    file: str  # As the user gave it, with any personal part masked.
    line: int | None
    where: str
    fingerprint: str  # A keyed digest of the value.


@dataclass(frozen=True, slots=True)
class Unscanned:
    file: str
    reason: str


@dataclass(frozen=True, slots=True)
class Waived:
    finding: Finding
    reason: str
    expires: date
    whole_column: bool = False  # Its waiver admits any value in its column, reviewed or not.


@dataclass(frozen=True, slots=True)
class Advice:
    """A warning that changes no exit code."""

    file: str
    message: str
    line: int | None = None


@dataclass(frozen=True)
class ScanReport:
    files: int
    findings: tuple[Finding, ...] = ()
    unscanned: tuple[Unscanned, ...] = ()
    waived: tuple[Waived, ...] = ()
    warnings: tuple[Advice, ...] = ()

    @property
    def status(self) -> Status:
        if self.findings:
            return Status.FINDINGS
        return Status.INCOMPLETE if self.unscanned else Status.CLEAN

    @property
    def exit_code(self) -> ExitCode:
        if self.findings:
            return ExitCode.FINDINGS
        return ExitCode.NOT_SCANNED if self.unscanned else ExitCode.OK


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def printable(text: str) -> str:
    """Escape the line breaks, terminal codes and stray bytes that a file name can hold."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
