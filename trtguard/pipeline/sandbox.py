"""The process in which every stage that touches data runs."""

from collections.abc import Iterator
from contextlib import contextmanager

from trtguard.core import progress
from trtguard.core.child import Child, ChildDiedError
from trtguard.core.config.scan import ScanSettings
from trtguard.core.errors import BuildError, UnavailableError, VerificationError
from trtguard.core.evidence import Protections
from trtguard.core.isolation import forbid_core_dumps, forbid_network
from trtguard.scan.detectors import models


def fetch_detectors(settings: ScanSettings, *, text_only: bool = False) -> None:
    """Download the detector models now, because the sandbox has no network."""
    if not settings.offline:
        try:
            models.fetch_missing(text_only=text_only)
        except UnavailableError as error:
            # Not every input needs them. The gate lists as not scanned whatever does.
            progress.notice(str(error))


@contextmanager
def open_sandbox(*, required: bool) -> Iterator[tuple[Child, Protections]]:
    """Start a process with no network and no key. The caller keeps both, for signing."""
    try:
        with Child() as child:
            blocked_by = child.call(forbid_network)
            if required and not blocked_by:
                raise VerificationError(
                    "This system does not let the build run without a network, and "
                    "require_isolation is set. Build on Linux with seccomp, or unset it."
                )
            protections = Protections(
                no_network=bool(blocked_by),
                network_blocked_by=blocked_by,
                no_core_dumps=child.call(forbid_core_dumps),
            )
            yield child, protections
    except ChildDiedError as death:
        raise BuildError(
            f"The build's process {death}. Nothing was written. Try fewer --samples, smaller "
            "shapes or a machine with more memory."
        ) from None
