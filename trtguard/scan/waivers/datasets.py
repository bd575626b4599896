"""Whole data sets, known by the digest of their files' names and bytes, wherever they lie."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

from trtguard.core.digests import sha256_file
from trtguard.core.errors import UsageError
from trtguard.core.snapshot import Dataset
from trtguard.scan.masking.fingerprints import DigestKey
from trtguard.scan.run import contents, remote
from trtguard.scan.run.targets import FileLister, ScanTarget, absolute
from trtguard.scan.waivers.file import Waivers


def member_key(target: ScanTarget) -> str:
    """A file's key in `Dataset.members`."""
    return target.source if isinstance(target.source, str) else str(absolute(target.origin.path))


def content_digest(target: ScanTarget) -> str:
    if isinstance(target.source, str):
        with remote.downloaded(target.source) as copy:
            return sha256_file(copy)
    path = target.origin.path
    return contents.content_digest(path, model=contents.is_model(path))


def read_dataset(path: Path | str, lister: FileLister, key: DigestKey) -> Dataset:
    return _dataset(_members(path, lister), key, content_digest)


class DatasetFinder:
    """Looks for waived data sets among the named paths and the folders above a file."""

    def __init__(
        self,
        waivers: Waivers,
        named: Sequence[Path | str],
        lister: FileLister,
        digest_of: Callable[[ScanTarget], str] = content_digest,
    ) -> None:
        waived = [waiver for waiver in waivers.entries if waiver.kind == "dataset"]
        self._sizes = {waiver.files or 0 for waiver in waived}
        self._digests = {waiver.digest for waiver in waived}
        self._key, self._named, self._lister = waivers.key, named, lister
        self._digest_of = digest_of
        self._seen: dict[Path | str, tuple[int, Dataset | None]] = {}

    def near(self, target: ScanTarget) -> Iterator[Dataset]:
        """The waived sets that may hold this file."""
        if not self._sizes:
            return
        yield from self._named_sets
        if isinstance(target.source, str):
            return
        path = absolute(target.origin.path)
        for candidate in (path, *path.parents):
            count, dataset = self._read(candidate)
            if dataset:
                yield dataset
            if count > max(self._sizes):
                return

    @cached_property
    def _named_sets(self) -> list[Dataset]:
        return [dataset for _, dataset in map(self._read, self._named) if dataset]

    def _read(self, path: Path | str) -> tuple[int, Dataset | None]:
        """Count a path's files, and hash them only if a waived set has as many."""
        if path not in self._seen:
            most, waived = max(self._sizes) + 1, None
            try:
                members = list(islice(_members(path, self._lister), most))
                if len(members) in self._sizes:
                    dataset = _dataset(members, self._key, self._digest_of)
                    waived = dataset if dataset.digest in self._digests else None
                self._seen[path] = len(members), waived
            except (OSError, UsageError):
                self._seen[path] = most, None
        return self._seen[path]


def _members(path: Path | str, lister: FileLister) -> Iterator[ScanTarget]:
    waivers_file = str(absolute(lister.waivers_file))  # Writing a waiver must not change the set.
    files = (entry for entry in lister.files([path]) if isinstance(entry, ScanTarget))
    return (file for file in files if member_key(file) != waivers_file)


def _dataset(
    targets: Iterable[ScanTarget], key: DigestKey, digest_of: Callable[[ScanTarget], str]
) -> Dataset:
    hashed = [(target, digest_of(target)) for target in targets]
    digest = key.of_dataset((target.origin.relative, sha256) for target, sha256 in hashed)
    return Dataset(digest, {member_key(target): sha256 for target, sha256 in hashed})
