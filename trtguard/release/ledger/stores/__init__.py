"""Where a ledger is kept: in a file, or under an S3 prefix."""

from pathlib import Path

from trtguard.core.config.section import has_scheme
from trtguard.core.errors import UsageError
from trtguard.release.config import ReleaseFile
from trtguard.release.ledger.stores.file import FileStore
from trtguard.release.ledger.stores.interface import LedgerStore
from trtguard.release.ledger.stores.s3 import S3Store


def open_store(keeper: ReleaseFile) -> LedgerStore:
    """The store of the ledger that a settings file names."""
    if (address := keeper.ledger) is None:
        raise UsageError(
            "There is no trtguard.toml here, so there is no ledger. Run this in the project, "
            "or name its settings with --config."
        )
    if address.startswith("s3://"):
        return S3Store(address, keeper.folder)
    if has_scheme(address):
        raise UsageError(
            f'{keeper.path} sets a ledger at "{address.partition(":")[0]}:…", where trtguard '
            "cannot keep one. Name a file, or spell it s3://BUCKET/PREFIX."
        )
    return FileStore(Path(address))
