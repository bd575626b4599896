"""Verifying the ledger against checkpoints that were published elsewhere."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from trtguard.attest.public_key import short_id
from trtguard.core.errors import UsageError, VerificationError
from trtguard.core.progress import notice
from trtguard.release.bundle.contents import read_statement_file
from trtguard.release.bundle.summary import CHECKPOINT_FILE
from trtguard.release.config import ReleaseConfig, ReleaseFile
from trtguard.release.destinations import listed_targets
from trtguard.release.ledger.access import read_ledger
from trtguard.release.ledger.chain import Checkpoint, Ledger, read_checkpoint
from trtguard.release.targets import choose_version, open_target
from trtguard.release.targets.interface import Target


def audit_ledger(keeper: ReleaseFile, checkpoints: Sequence[str] = ()) -> Ledger:
    """Verify the ledger against checkpoints: files, or the addresses of published versions."""
    published = [read_checkpoint(_fetch(address), address) for address in checkpoints]
    ledger = read_ledger(keeper)
    for checkpoint in published:
        if checkpoint.key not in keeper.ledger_keys():
            raise VerificationError(
                f"{checkpoint.name} is signed by the key {short_id(checkpoint.key.id)}, which is "
                "no promoter's. Give a checkpoint of this ledger."
            )
        ledger.require(checkpoint)
    ledger.require_existing("there is nothing to verify")
    return ledger


def held_checkpoints(target: Target, ledger: Ledger, keeper: ReleaseFile) -> Iterator[Checkpoint]:
    """The checkpoints at a target that could show the ledger to be behind, or another one.

    These are the newest, and those of the versions that the ledger does not know.
    """
    keys, has_newest = keeper.ledger_keys(), False
    for version in (*reversed(target.versions()), *reversed(target.named_versions())):
        location = target.location(version)
        if has_newest and ledger.last_at(location):
            continue
        if (checkpoint := held_checkpoint(target, version, location)) is None:
            continue
        if checkpoint.key in keys:
            has_newest = True
            yield checkpoint
        elif not has_newest:
            notice(
                f"warning: {location} was promoted by the key {short_id(checkpoint.key.id)}, which "
                "is no promoter's, so under a ledger whose revocations are not checked."
            )


def require_never_written(
    ledger: Ledger, config: ReleaseConfig, require: Callable[[Checkpoint], None]
) -> None:
    """Refuse to start a ledger if any target of the policy shows that there has been one.

    `require` is given each checkpoint, and raises unless another job has just started the ledger.
    """
    # A model that keeps a ledger of its own has nothing to do with the repository's targets.
    files = config.files[config.files.index(config.keeper) :]
    addresses = (each.place for each in listed_targets(files) if not each.is_pattern)
    for address in dict.fromkeys(() if ledger.exists else addresses):
        try:
            for checkpoint in held_checkpoints(open_target(address), ledger, config.keeper):
                require(checkpoint)
        except UsageError as error:  # A job for one environment may not reach another's target.
            notice(f"warning: {address} was not searched for an earlier ledger. {error}")


def held_checkpoint(target: Target, version: str, location: str) -> Checkpoint | None:
    """One version's checkpoint, if it has one that is intact. Its key may be anybody's."""
    with suppress(VerificationError):
        return read_checkpoint(target.read(version, CHECKPOINT_FILE) or b"", location)
    return None


def _fetch(address: str) -> bytes:
    if "://" not in address and Path(address).is_file():
        return read_statement_file(Path(address))
    target = open_target(address.removesuffix(f"/{CHECKPOINT_FILE}"))
    if (data := target.read(choose_version(target), CHECKPOINT_FILE)) is None:
        raise UsageError(f"{address} holds no {CHECKPOINT_FILE}. Name a promoted version.")
    return data
