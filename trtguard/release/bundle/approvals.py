"""Approvals: one signed file for each approver and environment, and which of them count."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timezone

from trtguard.attest.envelope import Statement, self_sign, verify_self_signed
from trtguard.attest.provenance import BundleProvenance
from trtguard.attest.public_key import PublicKey, short_id
from trtguard.attest.signers.interface import Signer
from trtguard.core.errors import VerificationError
from trtguard.core.evidence import APPROVALS_FOLDER
from trtguard.release.check import Check
from trtguard.release.policy import Policy, Quorum

_PREDICATE_TYPE = "urn:trtguard:approval:v1"
_REMARKS = ("comment", "dpia")


@dataclass(frozen=True)
class Approval:
    file: str
    key: PublicKey
    env: str
    bundle: str
    statement: str
    remarks: dict[str, str]  # Its comment and its DPIA reference, if it has them.
    data: bytes = field(repr=False)

    def is_for(self, bundle: BundleProvenance) -> bool:
        # The provenance counts too: the same files with another build record were not approved.
        return (self.bundle, self.statement) == (bundle.digest, bundle.statement_digest)


def approval_file(env: str, key: PublicKey) -> str:
    return f"{APPROVALS_FOLDER}/{env}.{short_id(key.id)}.sigstore.json"


def is_approval_file(name: str) -> bool:
    return bool(re.fullmatch(rf"{APPROVALS_FOLDER}/[\w.-]+\.[0-9a-f]{{16}}\.sigstore\.json", name))


def sign_approval(
    bundle: BundleProvenance, policy: Policy, remarks: Mapping[str, str], signer: Signer
) -> Approval:
    subjects = {"bundle": bundle.digest, "statement": bundle.statement_digest}
    time = datetime.now(timezone.utc).isoformat()
    predicate = {"env": policy.env, "policy": policy.digest, "time": time, **remarks}
    data = self_sign(Statement(_PREDICATE_TYPE, subjects, predicate), signer)
    return _read_approval(approval_file(policy.env or "", signer.public_key), data)


def intact_approvals(statements: Mapping[str, bytes]) -> Iterator[Approval]:
    """The approvals among these files. A damaged one is left to be listed as changed or extra."""
    for name in sorted(statements):
        if name.startswith(f"{APPROVALS_FOLDER}/"):
            with suppress(VerificationError, KeyError):
                yield _read_approval(name, statements[name])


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
) -> tuple[list[Check], list[Approval], list[str]]:
    """A check for each quorum, the approvals that count, and a note on each that does not."""
    counted: dict[PublicKey, Approval] = {}
    notes = []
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
            counted[approval.key] = approval
    checks = [
        _check_quorum("model's approvals" if number else "approvals", quorum, counted, policy.env)
        for number, quorum in enumerate(policy.quorums)
    ]
    return checks, [counted[key] for key in policy.approvers if key in counted], notes


def _read_approval(name: str, data: bytes) -> Approval:
    statement, key = verify_self_signed(data, _PREDICATE_TYPE, name)
    subjects, fields = statement.subjects, statement.predicate
    remarks = {each: str(fields[each]) for each in _REMARKS if each in fields}
    env = str(fields["env"])
    return Approval(name, key, env, subjects["bundle"], subjects["statement"], remarks, data)


def _check_quorum(
    name: str, quorum: Quorum, counted: Mapping[PublicKey, Approval], env: str | None
) -> Check:
    keys = [key for key in quorum.approvers if key in counted]
    detail = tally = f"{len(keys)} of {quorum.approvals} for {env}"
    if not (keys or quorum.approvals):
        detail = f"none needed for {env}"
    if keys:
        detail += f", by {', '.join(key.name for key in keys)}"
    if len(keys) < quorum.approvals:
        detail += f". Have a listed approver run `trtguard approve BUNDLE --env {env}`."
    return Check(name, len(keys) >= quorum.approvals, detail, tally)
