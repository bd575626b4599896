"""What a published version says about itself, read without its engines and trusted in nothing."""

from contextlib import suppress
from dataclasses import dataclass

from trtguard.attest.envelope import read_unverified
from trtguard.attest.provenance import PREDICATE_TYPE, BundleProvenance
from trtguard.core.errors import VerificationError
from trtguard.core.evidence import PROVENANCE_FILE
from trtguard.release.bundle.summary import SUMMARY_FILE, Summary, read_summary
from trtguard.release.plans import Plan
from trtguard.release.targets.interface import Target


@dataclass(frozen=True)
class PublishedVersion:
    target: Target
    version: str
    summary: Summary

    @property
    def location(self) -> str:
        return self.target.location(self.version)

    def summaries(self) -> dict[str, Summary]:
        """The summary of each bundle in it, by the prefix of that bundle's files."""
        found = {"": self.summary}
        for folder in self.summary.plans:
            if summary := _summary(self.target.read(self.version, f"{folder}/{SUMMARY_FILE}")):
                found[f"{folder}/"] = summary
        return found

    def plans(self) -> list[Plan]:
        """The plans that Triton serves from it. A version that is a whole bundle has none."""
        plans = []
        for prefix, summary in self.summaries().items():
            data = self.target.read(self.version, prefix + PROVENANCE_FILE) or b""
            with suppress(VerificationError):
                bundle = unverified_provenance(data)
                if summary.precision in bundle.engines:
                    plans.append(Plan.of(bundle.record, summary.precision, prefix))
        return plans


def unverified_provenance(data: bytes) -> BundleProvenance:
    return BundleProvenance.of(read_unverified(data, PREDICATE_TYPE, name=PROVENANCE_FILE))


def read_version(target: Target, version: str) -> PublishedVersion | None:
    """The version, unless it is not there or no promotion published it."""
    summary = _summary(target.read(version, SUMMARY_FILE))
    return PublishedVersion(target, version, summary) if summary else None


def newest_version(target: Target, env: str | None = None) -> PublishedVersion | None:
    """The newest numbered version that a promotion published; with `env`, to that environment."""
    found = (read_version(target, version) for version in reversed(target.versions()))
    return next((each for each in found if each and env in (None, each.summary.env)), None)


def _summary(data: bytes | None) -> Summary | None:
    with suppress(VerificationError):
        return read_summary(data or b"")
    return None
