"""A folder of versions, which is one model's folder in a Triton model repository."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from trtguard.core.atomic import staged_directory, write_atomically
from trtguard.core.errors import UsageError, file_error, file_errors
from trtguard.core.evidence import PROVENANCE_FILE
from trtguard.release.bundle.contents import copy_bundle, read_statement_file
from trtguard.release.targets.interface import Commit, FileTarget, VersionTakenError, numbered


class FolderTarget(FileTarget):
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def location(self, version: str) -> str:
        return str(self._folder.resolve() / version)

    def versions(self) -> list[str]:
        with file_errors(self._folder), suppress(FileNotFoundError):
            return numbered(path.name for path in self._folder.iterdir())
        return []

    def read(self, version: str, name: str) -> bytes | None:
        file = self._folder / version / name
        with file_errors(file):
            return read_statement_file(file) if file.is_file() else None

    def write(self, version: str, name: str, data: bytes) -> None:
        write_atomically(self._folder / version / name, data)

    def fetch(self, version: str, folder: Path) -> None:
        with file_errors(self._folder / version, "copy"):
            copy_bundle(self._folder / version, folder)

    def prepare(self) -> None:
        if os.path.lexists(self._folder) and not self._folder.is_dir():
            raise UsageError(f"{self._folder} is not a folder. Name the model's folder in --to.")
        inside = self._folder.resolve()
        if any((folder / PROVENANCE_FILE).exists() for folder in (inside, *inside.parents)):
            raise UsageError(
                f"{self._folder} is in a bundle or a version. Name the model's folder in --to."
            )

    @contextmanager
    def stage(self, version: str, files: Mapping[str, Path]) -> Iterator[Commit]:
        out, is_new = self._folder / version, not self._folder.exists()
        try:
            with ExitStack() as staging:
                with _detect_taken_version(out):
                    draft = staging.enter_context(staged_directory(out))
                    _copy(files, draft)

                def commit(last: Mapping[str, Path]) -> None:
                    with _detect_taken_version(out):
                        _copy(last, draft)
                        staging.close()

                yield commit
        except BaseException:
            if is_new:
                with suppress(OSError):
                    self._folder.rmdir()
            raise


def _copy(files: Mapping[str, Path], folder: Path) -> None:
    for name, file in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / name)


@contextmanager
def _detect_taken_version(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise file_error(out, error, "write to") from None
    except UsageError:
        if os.path.lexists(out):
            raise VersionTakenError(f"Another promotion has just published {out}.") from None
        raise
