"""Model files from the Hugging Face hub, pinned by commit and digest, and where they lie."""

import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from trtguard.core import progress
from trtguard.core.digests import sha256_file
from trtguard.core.errors import MissingModelError, UnavailableError
from trtguard.core.faults import resource_fault


@dataclass(frozen=True)
class PinnedFile:
    repository: str
    filename: str
    sha256: str
    size: int
    licence: str
    revision: str  # A commit, so that no later change to the repository breaks a new install.

    @property
    def name(self) -> str:
        return f"{self.repository}/{self.filename}"


def cache_directory() -> Path:
    """trtguard's cache folder, which may be missing or read-only."""
    chosen = os.environ.get("TRTGUARD_CACHE_DIR")
    # Always a folder of our own, because `purge` removes it whole.
    return Path(chosen, "trtguard") if chosen else platformdirs.user_cache_path("trtguard")


def find(pinned: PinnedFile) -> Path | None:
    """A local copy, not yet checked: in TRTGUARD_MODELS_DIR, else in the hub client's cache."""
    folder = os.environ.get("TRTGUARD_MODELS_DIR")
    if folder and (path := Path(folder, pinned.name)).is_file():
        return path
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(pinned.repository, pinned.filename, revision=pinned.revision)
    return Path(cached) if isinstance(cached, str) else None


def fetch(pinned: PinnedFile, *, offline: bool = False) -> Path:
    """The file, with its digest checked, downloaded first if it is missing or damaged."""
    local = find(pinned)
    if local and sha256_file(local) == pinned.sha256:
        return local
    if offline:
        raise MissingModelError(
            f"the model {pinned.name} is {'damaged' if local else 'missing'} and downloads are "
            "off; run `trtguard models fetch`",
            pinned.name,
        )
    path = _download(pinned, again=local is not None)
    if sha256_file(path) != pinned.sha256:
        raise UnavailableError(
            f"the download of {pinned.name} does not have its pinned digest; check any proxy or "
            "mirror, then run `trtguard models fetch`"
        )
    return path


def _download(pinned: PinnedFile, *, again: bool) -> Path:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    progress.notice(f"Downloading {pinned.name} ({pinned.size / 1e6:.1f} MB), once.")
    repository, filename, revision = pinned.repository, pinned.filename, pinned.revision
    try:
        # With no network this fails at once, where the download would retry for half a minute.
        get_hf_file_metadata(hf_hub_url(repository, filename, revision=revision))
        return Path(hf_hub_download(repository, filename, revision=revision, force_download=again))
    except Exception as error:  # The client raises its HTTP library's errors as well as its own.
        if fault := resource_fault(error):
            raise UnavailableError(
                f"the model {pinned.name} could not be downloaded: {fault}"
            ) from None
        raise UnavailableError(
            f"the model {pinned.name} could not be downloaded ({type(error).__name__}); "
            + _next_step()
        ) from None


def _next_step() -> str:
    """It never quotes the mirror's address, which may hold a login."""
    from huggingface_hub import constants

    elsewhere = "or run `trtguard models fetch --to DIR` on a machine that reaches huggingface.co"
    if not os.environ.get("HF_ENDPOINT"):
        return f"name a mirror in HF_ENDPOINT, {elsewhere}"
    if not constants.HF_HUB_DISABLE_XET:
        return f"set HF_HUB_DISABLE_XET=1, since Xet downloads go past the mirror, {elsewhere}"
    return f"check the mirror in HF_ENDPOINT, {elsewhere}"
