"""The approvals that are kept beside the ledger, where every copy of their bundle finds them."""

from collections.abc import Iterable
from dataclasses import replace

from trtguard.attest.provenance import BundleProvenance
from trtguard.attest.public_key import short_id
from trtguard.core.errors import UsageError
from trtguard.core.evidence import APPROVALS_FOLDER
from trtguard.core.progress import notice
from trtguard.release.bundle.approvals import Approval, approval_file, intact_approvals
from trtguard.release.config import ReleaseFile
from trtguard.release.ledger.stores import open_store


def kept_approvals(keeper: ReleaseFile, bundle: BundleProvenance) -> list[Approval]:
    files = open_store(keeper).approvals(_folder(bundle)) if keeper.ledger else {}
    found = intact_approvals({f"{APPROVALS_FOLDER}/{name}": data for name, data in files.items()})
    # One may be copied into a published version, so its name is not taken from the store.
    return [replace(each, file=approval_file(each.env, each.key)) for each in found]


def keep_approvals(
    keeper: ReleaseFile, bundle: BundleProvenance, approvals: Iterable[Approval], *, must: bool
) -> None:
    """Keep those that are not kept yet. A failure is an error if they `must` be, else a warning."""
    store = open_store(keeper)
    try:
        kept = {(each.env, each.key) for each in kept_approvals(keeper, bundle)}
        for each in approvals:
            if (each.env, each.key) not in kept:
                name = approval_file(each.env, each.key).rpartition("/")[2]
                store.add_approval(_folder(bundle), name, each.data)
    except UsageError as error:
        message = f"Other copies of the bundle will not find its approvals. {error}"
        if must:
            raise UsageError(message) from None
        notice(f"warning: {message}")


def _folder(bundle: BundleProvenance) -> str:
    return f"{bundle.digest}/{short_id(bundle.statement_digest)}"
