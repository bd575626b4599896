"""One model's folder in a Triton model repository."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from trtguard.core.atomic import staged_directory, write_atomically
from trtguard.core.errors import UsageError, file_error, file_errors
from trtguard.core.evidence import PROVENANCE_FILE, BuildRecord
from trtguard.core.path_text import is_text, path_text
from trtguard.core.progress import notice
from trtguard.release.bundle.contents import copy_bundle, read_statement_file
from trtguard.release.targets.interface import Commit, Target, VersionTakenError, numbered
from trtguard.release.targets.triton_config import find_conflicts, is_unedited, render_config

CONFIG_FILE = "config.pbtxt"


class TritonTarget(Target):
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._config = folder / CONFIG_FILE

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

    def fetch(self, version: str, folder: Path) -> None:
        with file_errors(self._folder / version, "copy"):
            copy_bundle(self._folder / version, folder)

    def add_approval(self, version: str, name: str, file: Path) -> None:
        write_atomically(self._folder / version / name, file.read_bytes())

    def prepare(self, record: BuildRecord) -> None:
        if os.path.lexists(self._folder) and not self._folder.is_dir():
            raise UsageError(f"{self._folder} is not a folder. Name the model's folder in --to.")
        inside = self._folder.resolve()
        if any((folder / PROVENANCE_FILE).exists() for folder in (inside, *inside.parents)):
            raise UsageError(
                f"{self._folder} is in a bundle or a version. Name the model's folder in --to."
            )
        self._config_to_write(record)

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

    def finish(self, version: str, record: BuildRecord) -> None:
        # It follows the version, so that an earlier one is never served under a later one's config.
        if version != self.versions()[-1] or (text := self._config_to_write(record)) is None:
            return
        if self._config.exists():
            notice(
                f"warning: Version {version} has other inputs, outputs or batch sizes, so "
                f"{self._config} was rewritten. Earlier versions may no longer load."
            )
        write_atomically(self._config, text)

    def _config_to_write(self, record: BuildRecord) -> str | None:
        """The new text of config.pbtxt, or None if the present file can stay."""
        name = self._folder.resolve().name
        if not is_text(name):
            raise UsageError(
                f"{path_text(str(self._folder))} has a name that is not UTF-8, which Triton cannot "
                "take as a model's name. Name another folder."
            )
        text = render_config(record, name)
        if not os.path.lexists(self._config):
            return text
        with file_errors(self._config):
            present = self._config.read_text(encoding="utf-8-sig", errors="replace")
        if is_unedited(present):
            return None if present == text else text
        if problems := find_conflicts(present, record, name):
            raise UsageError(
                f"{self._config} was edited, and does not fit this engine: {'; '.join(problems)}. "
                "Correct it, or remove it to have a new one written."
            )
        return None


def _copy(files: Mapping[str, Path], folder: Path) -> None:
    for name, file in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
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
