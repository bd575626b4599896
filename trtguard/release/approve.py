"""Approving a bundle for one environment."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from trtguard.attest.public_key import PublicKey
from trtguard.attest.signers.interface import Signer
from trtguard.core.config.section import has_scheme
from trtguard.core.errors import VerificationError
from trtguard.core.progress import notice
from trtguard.release.bundle.approvals import Approval, sign_approval, why_key_does_not_count
from trtguard.release.config import ReleaseConfig
from trtguard.release.ledger.kept_approvals import keep_approvals, kept_approvals
from trtguard.release.permanent_text import permanent_text
from trtguard.release.policy import load_policy
from trtguard.release.standing import with_approvals, with_ledger
from trtguard.release.targets import open_bundle
from trtguard.release.verification import Verification, joined
from trtguard.release.verify import config_for, examine_bundles


def approve(
    address: str,
    config: ReleaseConfig,
    env: str,
    signer: Signer,
    review: Callable[[Verification], None],
    remarks: Mapping[str, str],
) -> tuple[str, bool]:
    """Verify, let `review` see the result and refuse by raising, then sign.

    `remarks` may hold a "comment" and a "dpia". Returns the approval's file, and whether it is new.
    """
    remarks = {name: permanent_text(text, name) for name, text in remarks.items()}
    with open_bundle(address) as opened:
        config = config_for(opened.folder, config)
        policy = load_policy(config, env)
        bundles = []
        for each in examine_bundles(opened.folder, opened.location, policy):
            # The approvals so far are shown, but neither they nor an earlier environment are due.
            so_far = with_approvals(each, config).approvals
            bundles.append(with_ledger(replace(each, approvals=so_far), config, in_order=False))
        joined(bundles).require()
        earlier = [_earlier_approval(each, config, signer.public_key, remarks) for each in bundles]
        review(joined(bundles))
        for each, given in zip(bundles, earlier, strict=True):
            signed = each.require()
            approval = given or sign_approval(signed.bundle, policy, remarks, signer)
            if approval not in signed.approvals:
                name = (signed.folder / approval.file).relative_to(opened.folder).as_posix()
                opened.target.add_approval(opened.version, name, approval.data)
            # A job's own copy vanishes with the job. A file ledger may be read-only to approvers.
            is_shared = has_scheme(config.keeper.ledger or "")
            keep_approvals(config.keeper, signed.bundle, [approval], must=is_shared)
    return approval.file, None in earlier


def _earlier_approval(
    verification: Verification, config: ReleaseConfig, key: PublicKey, remarks: Mapping[str, str]
) -> Approval | None:
    """The approval that this key has already given. Raises if the key cannot give this one."""
    signed, policy = verification.require(), verification.policy
    if reason := why_key_does_not_count(key, signed.signers, policy):
        raise VerificationError(
            f"An approval by {key} would not count: {reason}. Use a listed approver's key."
        )
    for given in (*signed.approvals, *kept_approvals(config.keeper, signed.bundle)):
        if given.is_for(signed.bundle) and (given.env, given.key) == (policy.env, key):
            if not remarks.items() <= given.remarks.items():
                notice(
                    f"warning: {key} has already approved this bundle, and that signed approval "
                    "stands. This comment or DPIA reference is not recorded."
                )
            return given
    return None
