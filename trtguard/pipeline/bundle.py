"""What a build or a verification returns."""

from dataclasses import dataclass, field

from trtguard.core.evidence import BuildRecord


@dataclass(frozen=True)
class Bundle:
    location: str  # Its folder, or its remote address.
    digest: str  # What approvals and the ledger name it by.
    record: BuildRecord = field(repr=False)  # All that its provenance says.

    @property
    def engines(self) -> dict[str, str]:
        """Each engine's file name, by precision."""
        return {engine.precision: engine.file for engine in self.record.engines}
