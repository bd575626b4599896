"""Proof that the gate passed. Calibration and engine code take this, never a user's path."""

from collections.abc import Callable
from dataclasses import InitVar, dataclass, field
from pathlib import Path
from typing import Literal

from trtguard.core.config.scan import ScanSettings
from trtguard.core.errors import GateError
from trtguard.core.evidence import Verdict
from trtguard.core.reading import Reading
from trtguard.core.renaming import Renaming
from trtguard.core.report import ScanReport, Status
from trtguard.core.seal import SEAL
from trtguard.core.snapshot import Role


@dataclass(frozen=True)
class ClearedFile:
    role: Role
    path: Path  # The private copy. A model's has the names that `Cleared.renaming` gives.
    name: str  # Relative, with any personal part masked, so it is safe in errors and evidence.
    sha256: str
    size: int
    synthetic: bool  # Regenerated from a recipe, signed as such, or the recipe itself.
    reading: Reading | None  # How the gate read it, if it is calibration or evaluation data.
    relative: str = field(repr=False)  # `name` before masking. It may say which input it is for.
    has_waived_parts: bool = False  # Whether a waiver admits parts that could not be read.
    is_list: bool = False  # Whether it is there to name other files.


@dataclass(frozen=True)
class Cleared:
    files: tuple[ClearedFile, ...]
    report: ScanReport
    verdict: Verdict
    settings: ScanSettings = field(repr=False)  # Those that the files were read under.
    seal: InitVar[object]
    # Takes what the gate found, and waivers admitted, out of a text that is to be shown or stored.
    mask: Callable[[str], str] = field(default=str, repr=False)
    renaming: Renaming = field(default_factory=Renaming)  # Of the model's names that held it.

    def __post_init__(self, seal: object) -> None:
        if seal is not SEAL:
            raise TypeError("Only the gate makes a Cleared.")
        if self.report.status is not Status.CLEAN:
            raise GateError(self.report)

    def of(self, role: Role) -> tuple[ClearedFile, ...]:
        return tuple(file for file in self.files if file.role is role)

    @property
    def model(self) -> ClearedFile:
        return self.of(Role.MODEL)[0]

    @property
    def tokenizer(self) -> ClearedFile | None:
        return next(iter(self.of(Role.TOKENIZER)), None)

    def source(self, role: Role) -> Literal["synthetic", "real", "mixed"] | None:
        """What kind of data a role holds, or None if it holds none."""
        kinds = {file.synthetic for file in self.of(role)}
        if len(kinds) == 1:
            return "synthetic" if kinds.pop() else "real"
        return "mixed" if kinds else None
