"""Approvals: one signed file for each approver and environment, and which of them count."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone

from trtguard.attest.envelope import Statement, self_sign, verify_self_signed
from trtguard.attest.provenance import BundleProvenance
from trtguard.attest.public_key import PublicKey, short_id
from trtguard.attest.signers.interface import Signer
from trtguard.core.errors import VerificationError
from trtguard.core.evidence import APPROVALS_FOLDER
from trtguard.release.check import Check
from trtguard.release.policy import Policy

_PREDICATE_TYPE = "urn:trtguard:approval:v1"


@dataclass(frozen=True)
class Approval:
    file: str
    key: PublicKey
    env: str
    bundle: str
    statement: str

    def is_for(self, bundle: BundleProvenance) -> bool:
        # The provenance counts too: the same files with another build record were not approved.
        return (self.bundle, self.statement) == (bundle.digest, bundle.statement_digest)


def approval_file(env: str, key: PublicKey) -> str:
    return f"{APPROVALS_FOLDER}/{env}.{short_id(key.id)}.sigstore.json"


def is_approval_file(name: str) -> bool:
    return bool(re.fullmatch(rf"{APPROVALS_FOLDER}/[\w.-]+\.[0-9a-f]{{16}}\.sigstore\.json", name))


def sign_approval(bundle: BundleProvenance, policy: Policy, signer: Signer) -> bytes:
    subjects = {"bundle": bundle.digest, "statement": bundle.statement_digest}
    predicate = {
        "env": policy.env,
        "policy": policy.digest,
        "time": datetime.now(timezone.utc).isoformat(),
    }
    return self_sign(Statement(_PREDICATE_TYPE, subjects, predicate), signer)


def intact_approvals(statements: Mapping[str, bytes]) -> Iterator[Approval]:
    """The approvals among these files. A damaged one is left to be listed as changed or extra."""
    for name in sorted(statements):
        if name.startswith(f"{APPROVALS_FOLDER}/"):
            with suppress(VerificationError, KeyError):
                statement, key = verify_self_signed(statements[name], _PREDICATE_TYPE, name)
                subjects, env = statement.subjects, str(statement.predicate["env"])
                yield Approval(name, key, env, subjects["bundle"], subjects["statement"])


def why_key_does_not_count(key: PublicKey, signers: Sequence[str], policy: Policy) -> str | None:
    """`signers` are the ids of the bundle's builder and of each of its compilers."""
    if key.id in signers:
        role = "builder" if key.id == signers[0] else "compiler"
        return f"it is the {role}'s key, and a {role} cannot approve its own bundle"
    if key not in policy.approvers:
        return f"the key is not among the approvers of {policy.env}"
    return None


def count_approvals(
    approvals: Iterable[Approval], bundle: BundleProvenance, signers: Sequence[str], policy: Policy
) -> tuple[Check, list[PublicKey], list[str]]:
    """The check, the keys that count, and a note on each approval that does not."""
    counted, notes = set(), []
    for approval in approvals:
        if not approval.is_for(bundle):
            reason: str | None = "it is for another bundle"
        elif approval.env != policy.env:
            reason = f"it is for {approval.env}"
        elif approval.key in counted:
            reason = "its key is already counted"
        else:
            reason = why_key_does_not_count(approval.key, signers, policy)
        if reason:
            notes.append(f"{approval.file} does not count: {reason}.")
        else:
            counted.add(approval.key)
    keys = [key for key in policy.approvers if key in counted]
    detail = tally = f"{len(keys)} of {policy.approvals} for {policy.env}"
    if not (keys or policy.approvals):
        detail = f"none needed for {policy.env}"
    if keys:
        detail += f", by {', '.join(key.name for key in keys)}"
    if len(keys) < policy.approvals:
        detail += f". Have a listed approver run `trtguard approve BUNDLE --env {policy.env}`."
    return Check("approvals", len(keys) >= policy.approvals, detail, tally), keys, notes
