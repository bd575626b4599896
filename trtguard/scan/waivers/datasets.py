"""Whole data sets, known by the digest of their files' names and bytes, wherever they lie."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from trtguard.core.config import Config
from trtguard.core.digests import sha256_file
from trtguard.core.errors import UsageError
from trtguard.scan.masking.fingerprints import DigestKey
from trtguard.scan.run import contents, remote
from trtguard.scan.run.targets import ScanTarget, list_files
from trtguard.scan.waivers.file import Waiver


@dataclass(frozen=True)
class Dataset:
    digest: str
    members: dict[str, str]  # Each file's place, and the SHA-256 of its content.


def read_dataset(path: Path | str, config: Config, key: DigestKey) -> Dataset:
    return _dataset(_members(path, config), key)


class DatasetFinder:
    """Finds the waived sets that hold a file: among the named paths, and the file's folders."""

    def __init__(
        self, waivers: Iterable[Waiver], named: Sequence[Path | str], config: Config, key: DigestKey
    ) -> None:
        self._waivers = [waiver for waiver in waivers if waiver.kind == "dataset"]
        self._sizes = {waiver.files or 0 for waiver in self._waivers}
        self._named, self._config, self._key = named, config, key
        self._seen: dict[Path | str, tuple[int, Dataset | None]] = {}
        self._named_sets: list[Dataset] | None = None

    def waivers_for(self, target: ScanTarget, sha256: str | None) -> list[Waiver]:
        """`sha256` is of the bytes that were scanned, and None when only the name matters."""
        if not self._waivers:
            return []
        place = _place(target)
        digests = {
            dataset.digest
            for dataset in self._candidates(target)
            if place in dataset.members and sha256 in (None, dataset.members[place])
        }
        return [waiver for waiver in self._waivers if waiver.digest in digests]

    def _candidates(self, target: ScanTarget) -> Iterator[Dataset]:
        if self._named_sets is None:
            self._named_sets = [found for path in self._named if (found := self._look(path)[1])]
        yield from self._named_sets
        if isinstance(target.source, str):
            return
        path = Path(_place(target))
        for candidate in (path, *path.parents):
            count, dataset = self._look(candidate)
            if dataset:
                yield dataset
            if count > max(self._sizes):
                return

    def _look(self, path: Path | str) -> tuple[int, Dataset | None]:
        """Counting is cheap, so only a folder with as many files as a waived set is hashed."""
        if path not in self._seen:
            most = max(self._sizes) + 1
            try:
                members = list(islice(_members(path, self._config), most))
                dataset = _dataset(members, self._key) if len(members) in self._sizes else None
                self._seen[path] = len(members), dataset
            except (OSError, UsageError):
                self._seen[path] = most, None
        return self._seen[path]


def _members(path: Path | str, config: Config) -> Iterator[ScanTarget]:
    own = {_absolute(config.waivers_file)}  # Writing the waiver must not change the set.
    entries = list_files([path], config)
    return (
        entry for entry in entries if isinstance(entry, ScanTarget) and _place(entry) not in own
    )


def _dataset(targets: Iterable[ScanTarget], key: DigestKey) -> Dataset:
    hashed = [(target, _sha256(target)) for target in targets]
    digest = key.of_dataset((target.origin.relative, sha256) for target, sha256 in hashed)
    return Dataset(digest, {_place(target): sha256 for target, sha256 in hashed})


def _sha256(target: ScanTarget) -> str:
    if isinstance(target.source, str):
        with remote.downloaded(target.source) as copy:
            return sha256_file(copy)
    path = target.origin.path
    return contents.content_digest(path, model=contents.is_model(path))


def _place(target: ScanTarget) -> str:
    return target.source if isinstance(target.source, str) else _absolute(target.origin.path)


def _absolute(path: Path) -> str:
    return os.path.abspath(path)  # noqa: PTH100 - resolve() would follow a hub's links.
