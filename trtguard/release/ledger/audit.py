"""Verifying the ledger against checkpoints that were published elsewhere."""

from collections.abc import Sequence
from pathlib import Path

from trtguard.attest.public_key import short_id
from trtguard.core.errors import UsageError, VerificationError
from trtguard.release.bundle.contents import read_statement_file
from trtguard.release.bundle.summary import CHECKPOINT_FILE
from trtguard.release.ledger.chain import Ledger, read_checkpoint, read_ledger
from trtguard.release.policy import ReleaseConfig
from trtguard.release.targets import read_published


def audit_ledger(config: ReleaseConfig, checkpoints: Sequence[str] = ()) -> Ledger:
    """Verify the ledger against checkpoints: files, or the addresses of published versions."""
    file = config.require_ledger_file()
    published = [read_checkpoint(_fetch(address), address) for address in checkpoints]
    ledger = read_ledger(file, config)
    for checkpoint in published:
        if checkpoint.key not in config.ledger_keys():
            raise VerificationError(
                f"{checkpoint.name} is signed by the key {short_id(checkpoint.key.id)}, which is "
                "no promoter's. Give a checkpoint of this ledger."
            )
        ledger.require(checkpoint)
    if not file.exists():
        raise UsageError(
            f"{file} does not exist. The first promotion writes it; if there was one, restore it."
        )
    return ledger


def _fetch(address: str) -> bytes:
    if "://" not in address and not Path(address).is_dir():
        return read_statement_file(Path(address))
    data = read_published(address.removesuffix(f"/{CHECKPOINT_FILE}"), CHECKPOINT_FILE)
    if data is None:
        raise UsageError(f"{address} holds no {CHECKPOINT_FILE}. Name a promoted version.")
    return data
