"""A bundle's provenance statement, with the build record and the digests that follow from it."""

from dataclasses import dataclass
from functools import cached_property

from trtguard.attest.envelope import Statement
from trtguard.attest.provenance import bundle_digest, record_of
from trtguard.core.digests import sha256_json
from trtguard.core.errors import VerificationError
from trtguard.core.evidence import PROVENANCE_FILE, BuildRecord


@dataclass(frozen=True)
class BundleProvenance:
    statement: Statement
    record: BuildRecord

    @classmethod
    def of(cls, statement: Statement) -> "BundleProvenance":
        record = record_of(statement, name=PROVENANCE_FILE)
        if not record.engines or any(e.file not in statement.subjects for e in record.engines):
            raise VerificationError(
                f"{PROVENANCE_FILE} does not sign the engines that it describes. Build again."
            )
        return cls(statement, record)

    @cached_property
    def digest(self) -> str:
        return bundle_digest(self.statement.subjects)

    @cached_property
    def statement_digest(self) -> str:
        return sha256_json(self.statement.predicate)

    @property
    def engines(self) -> dict[str, str]:
        """Each engine's digest, by precision."""
        return {e.precision: self.statement.subjects[e.file] for e in self.record.engines}
