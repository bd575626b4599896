"""A prefix in an S3 bucket, through fsspec.

S3 cannot rename, so a version's provenance is written last: without it, there is no bundle.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from trtguard.core.errors import UsageError, missing_extra, translate_errors
from trtguard.core.evidence import PROVENANCE_FILE, SBOM_FILE, BuildRecord
from trtguard.release.targets.interface import (
    Commit,
    Target,
    VersionTakenError,
    local_file,
    next_number,
    numbered,
)


class S3Target(Target):
    def __init__(self, address: str) -> None:
        try:
            from s3fs import S3FileSystem
        except ImportError:
            raise missing_extra("An s3:// address", "s3") from None

        self._root = address.removeprefix("s3://").strip("/")
        if not self._root:
            raise UsageError(f"{address} names no bucket. Spell it s3://BUCKET/PREFIX.")
        self._files = S3FileSystem(
            skip_instance_cache=True,
            use_listings_cache=False,
            config_kwargs={"retries": {"total_max_attempts": 2, "mode": "standard"}},
        )
        self._files.retries = 2  # Two layers of five tries take minutes to report a dead server.

    def location(self, version: str) -> str:
        return f"s3://{self._path(version)}"

    def versions(self) -> list[str]:
        paths = (name.partition("/") for name in self._names(""))
        return numbered(version for version, _, name in paths if name == PROVENANCE_FILE)

    def next_version(self) -> str:
        # An unfinished upload keeps its number, because it may still be going on.
        return next_number(numbered({name.partition("/")[0] for name in self._names("")}))

    def read(self, version: str, name: str) -> bytes | None:
        with translate_errors(self._error), suppress(FileNotFoundError):
            return bytes(self._files.cat_file(self._path(version, name)))
        return None

    def fetch(self, version: str, folder: Path) -> None:
        names = self._names(version)
        if not names:
            raise UsageError(f"There is nothing at {self.location(version)}. Check the address.")
        # A prefix with no provenance is no bundle, and may hold terabytes.
        for name in names if PROVENANCE_FILE in names else ():
            file = local_file(folder, name, self.location(version))
            with translate_errors(self._error):
                self._files.get_file(self._path(version, name), str(file))

    def add_approval(self, version: str, name: str, file: Path) -> None:
        with translate_errors(self._error):
            self._files.put_file(str(file), self._path(version, name))

    def prepare(self, record: BuildRecord) -> None:
        if PROVENANCE_FILE in self._names(""):
            raise UsageError(
                f"{self.location('')} is a bundle. Name the prefix that holds the versions."
            )

    @contextmanager
    def stage(self, version: str, files: Mapping[str, Path]) -> Iterator[Commit]:
        written = []

        def create(batch: Mapping[str, Path]) -> None:
            for name, file in batch.items():
                with translate_errors(self._error):
                    self._files.put_file(str(file), self._path(version, name), mode="create")
                written.append(self._path(version, name))

        def commit(last: Mapping[str, Path]) -> None:
            create({**last, PROVENANCE_FILE: files[PROVENANCE_FILE]})

        try:
            # Every bundle has an SBOM, so whoever creates that first has claimed the number.
            names = sorted(files.keys() - {PROVENANCE_FILE}, key=lambda name: name != SBOM_FILE)
            create({name: files[name] for name in names})
            yield commit
        except BaseException:
            # A reply can be lost after the write. Then the version is whole, and must stay so.
            with suppress(Exception):
                if written and not self._files.exists(self._path(version, PROVENANCE_FILE)):
                    for path in reversed(written):
                        self._files.rm_file(path)
            raise

    def _path(self, *parts: str) -> str:
        return "/".join([self._root, *filter(None, parts)])

    def _names(self, version: str) -> list[str]:
        """Every object under a version, or under the whole prefix."""
        top = self._path(version)
        bucket, _, prefix = top.partition("/")
        with translate_errors(self._error):
            # find() takes a missing bucket for an empty one.
            self._files.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, MaxKeys=1)
            paths = self._files.find(top)
        # Consoles make empty objects whose names end in "/", to stand for folders.
        return [p[len(top) + 1 :] for p in paths if p.startswith(f"{top}/") and p[-1] != "/"]

    def _error(self, error: Exception) -> UsageError:
        if isinstance(error, FileExistsError):
            return VersionTakenError(f"Another promotion is writing to s3://{self._root}.")
        cause = str(error).rstrip(".") or type(error).__name__
        return UsageError(
            f"Cannot use s3://{self._root}: {cause}. Check the bucket, the credentials and "
            "AWS_ENDPOINT_URL, and try again."
        )
