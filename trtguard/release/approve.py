"""Approving a bundle for one environment."""

from collections.abc import Callable
from dataclasses import replace

from trtguard.attest.signers.interface import Signer
from trtguard.core.errors import VerificationError
from trtguard.core.scratch import private_directory
from trtguard.release.bundle.approvals import approval_file, sign_approval, why_key_does_not_count
from trtguard.release.policy import ReleaseConfig, load_policy
from trtguard.release.targets import open_bundle
from trtguard.release.verify import Verification, examine_folder, with_approvals, with_ledger


def approve(
    address: str,
    config: ReleaseConfig,
    env: str,
    signer: Signer,
    review: Callable[[Verification], None],
) -> tuple[str, bool]:
    """Verify, let `review` see the result and refuse by raising, then sign.

    Returns the approval's file, and whether it is new.
    """
    policy, key = load_policy(config, env), signer.public_key
    with open_bundle(address) as opened:
        verification = examine_folder(opened.folder, opened.location, policy)
        # The approvals so far are shown, but are not required yet.
        approvers = with_approvals(verification).approvers
        verification = with_ledger(replace(verification, approvers=approvers), config)
        signed = verification.require()
        if reason := why_key_does_not_count(key, signed.signers, policy):
            raise VerificationError(
                f"An approval by {key} would not count: {reason}. Use a listed approver's key."
            )
        review(verification)
        for given in signed.approvals:
            if given.is_for(signed.bundle) and (given.env, given.key) == (env, key):
                return given.file, False
        name = approval_file(env, key)
        with private_directory() as private:
            file = private / "approval"
            file.write_bytes(sign_approval(signed.bundle, policy, signer))
            opened.target.add_approval(opened.version, name, file)
    return name, True
