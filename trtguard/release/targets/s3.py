"""A prefix in an S3 bucket.

S3 cannot rename, so a version's provenance is written last: without it, there is no bundle.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from trtguard.core.errors import UsageError
from trtguard.core.evidence import PROVENANCE_FILE, SBOM_FILE
from trtguard.release.bundle.summary import PLAN_FILE
from trtguard.release.s3_prefix import ObjectExistsError, S3Prefix
from trtguard.release.targets.interface import (
    Commit,
    FileTarget,
    VersionTakenError,
    local_file,
    next_number,
    numbered,
)


class S3Target(FileTarget):
    def __init__(self, address: str) -> None:
        self._objects = S3Prefix(address)

    def location(self, version: str) -> str:
        return self._objects.address(version)

    def versions(self) -> list[str]:
        paths = (name.partition("/") for name in self._objects.names())
        return numbered(version for version, _, name in paths if name == PROVENANCE_FILE)

    def next_version(self) -> str:
        # An unfinished upload keeps its number, because it may still be going on.
        return next_number(numbered({name.partition("/")[0] for name in self._objects.names()}))

    def read(self, version: str, name: str) -> bytes | None:
        return self._objects.read(version, name)

    def write(self, version: str, name: str, data: bytes) -> None:
        self._objects.write(_joined(version, name), data, replace=True)

    def fetch(self, version: str, folder: Path) -> None:
        names = self._objects.names(version)
        if not names:
            raise UsageError(f"There is nothing at {self.location(version)}. Check the address.")
        # A prefix with no provenance is no bundle, and may hold terabytes.
        for name in names if PROVENANCE_FILE in names else ():
            file = local_file(folder, name, self.location(version))
            self._objects.download(_joined(version, name), file)

    def prepare(self) -> None:
        if PROVENANCE_FILE in self._objects.names():
            raise UsageError(
                f"{self.location('')} is a bundle. Name the prefix that holds the versions."
            )

    @contextmanager
    def stage(self, version: str, files: Mapping[str, Path]) -> Iterator[Commit]:
        # Whoever creates the first object has claimed the number. Triton loads a version as soon
        # as it has any object, so there the plans go first, and nothing goes before the commit.
        first = PLAN_FILE if PLAN_FILE in files else SBOM_FILE
        names = sorted(files.keys() - {PROVENANCE_FILE}, key=lambda n: (not n.endswith(first), n))
        waiting = {name: files[name] for name in names}
        written = []

        def upload() -> None:
            for name in list(waiting):
                try:
                    self._objects.write(_joined(version, name), waiting.pop(name))
                except ObjectExistsError as error:
                    raise VersionTakenError(str(error)) from None
                written.append(_joined(version, name))

        def commit(last: Mapping[str, Path]) -> None:
            waiting.update({**last, PROVENANCE_FILE: files[PROVENANCE_FILE]})
            upload()

        try:
            if first != PLAN_FILE:
                upload()
            yield commit
        except BaseException:
            # A reply can be lost after the write. Then the version is whole, and must stay so.
            with suppress(Exception):
                if written and self.read(version, PROVENANCE_FILE) is None:
                    for name in reversed(written):
                        self._objects.remove(name)
            raise


def _joined(version: str, name: str) -> str:
    return f"{version}/{name}" if version else name
