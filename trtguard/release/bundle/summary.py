"""The SLSA verification summary that a promotion publishes beside the engine."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone

from trtguard.attest.envelope import MALFORMED, Statement, self_sign, verify_self_signed
from trtguard.attest.model_signature import MODEL_SIGNATURE_FILE
from trtguard.attest.provenance import BundleProvenance, bundle_uri
from trtguard.attest.public_key import PublicKey
from trtguard.attest.signers.interface import Signer
from trtguard.core.errors import VerificationError
from trtguard.core.evidence import PROVENANCE_FILE, with_side_file
from trtguard.core.version import VERSION
from trtguard.release.policy import Policy

SUMMARY_FILE = "verification-summary.sigstore.json"
CHECKPOINT_FILE = "checkpoint.sigstore.json"
PLAN_FILE = "model.plan"

_PREDICATE_TYPE = "https://slsa.dev/verification_summary/v1"
_PROMOTION = "urn:trtguard:promotion:v1"


@dataclass(frozen=True)
class Summary:
    key: PublicKey
    files: dict[str, str]  # Every other published file.
    bundle: str
    env: str
    precision: str | None  # Set in a Triton repository, which gets one engine.
    plans: tuple[str, ...]  # The folders of the plans for other GPUs, each with its own evidence.


def published_names(bundle: BundleProvenance, precision: str | None) -> dict[str, str]:
    """The signed files that a target gets, each with its name there."""
    names = {name: name for name in bundle.statement.subjects}
    if precision is None:
        return names
    # Triton loads one plan, and production has no use for the other engines or the graphs.
    names.pop(MODEL_SIGNATURE_FILE, None)  # It holds only for the whole bundle.
    for graph in bundle.record.graph_files.values():
        for name in with_side_file(graph):
            names.pop(name, None)
    for engine in bundle.record.engines:
        names.pop(engine.file, None)
        if engine.precision == precision:
            names[engine.file] = PLAN_FILE
    return names


def sign_summary(
    files: Mapping[str, str],
    bundle: BundleProvenance,
    policy: Policy,
    precision: str | None,
    signer: Signer,
    *,
    approvals: Sequence[str],
    plans: Sequence[str],
) -> bytes:
    """`approvals` are the files that counted. SLSA asks for every attestation that was used."""
    read = (PROVENANCE_FILE, *(origin.file for origin in bundle.record.origins), *approvals)
    promotion = {"bundle": bundle.digest, "env": policy.env, "precision": precision}
    predicate = {
        "verifier": {"id": "urn:trtguard:verifier", "version": {"trtguard": VERSION}},
        "timeVerified": datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "resourceUri": bundle_uri(bundle.digest),
        "policy": {"uri": f"urn:trtguard:policy:{policy.env}", "digest": {"sha256": policy.digest}},
        "inputAttestations": [{"uri": name, "digest": {"sha256": files[name]}} for name in read],
        "verificationResult": "PASSED",
        # Higher levels are the build platform's to claim.
        "verifiedLevels": ["SLSA_BUILD_LEVEL_1"],
        "slsaVersion": "1.0",
        _PROMOTION: promotion | ({"plans": list(plans)} if plans else {}),
    }
    return self_sign(Statement(_PREDICATE_TYPE, dict(files), predicate), signer)


def read_summary(data: bytes) -> Summary:
    statement, key = verify_self_signed(data, _PREDICATE_TYPE, SUMMARY_FILE)
    try:
        fields = statement.predicate[_PROMOTION]
        plans = tuple(fields.get("plans", ()))
        if all(re.fullmatch(r"sm\d+", folder) for folder in plans):
            bundle, env, precision = fields["bundle"], fields["env"], fields["precision"]
            return Summary(key, statement.subjects, bundle, env, precision, plans)
    except MALFORMED:
        pass
    raise VerificationError(
        f"{SUMMARY_FILE} is not from a trtguard promotion that this release can read."
    )
