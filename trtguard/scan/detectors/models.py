"""The detector models, taken together: which are here, and fetching the rest."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from trtguard.core import downloads
from trtguard.core.errors import UnavailableError, file_errors
from trtguard.core.evidence import DetectorModel
from trtguard.core.scratch import private_directory
from trtguard.scan.detectors.pictures import models as picture_models
from trtguard.scan.detectors.text.tagger import models as text_models

_FAMILIES = (text_models, picture_models)


def describe() -> list[DetectorModel]:
    return [model for family in _FAMILIES for model in family.describe()]


def downloaded() -> list[downloads.PinnedFile]:
    return [pinned for family in _FAMILIES for pinned in family.downloaded()]


def statuses() -> list[tuple[DetectorModel, bool]]:
    """Each model, and whether it is on this machine. One that came in a package always is."""
    return [(model, all(map(downloads.find, _files_of(model)))) for model in describe()]


def _files_of(model: DetectorModel) -> list[downloads.PinnedFile]:
    """The downloads that a model needs: those of the repository that holds its weights."""
    files = downloaded()
    homes = {file.repository for file in files if file.sha256 == model.sha256}
    return [file for file in files if file.repository in homes]


def fetch_all() -> None:
    """Check every model, and download those that are missing or damaged."""
    _fetch(_FAMILIES)


def fetch_missing(*, text_only: bool = False) -> None:
    """Download the models that are not here. The others' digests are checked when they load."""
    families = (text_models,) if text_only else _FAMILIES
    _fetch([family for family in families if not family.is_present()])


def _fetch(families: Sequence[ModuleType]) -> None:
    """The first failure is raised once all have been tried."""
    failures = []
    for family in families:
        try:
            family.fetch()
        except UnavailableError as error:
            failures.append(error)
    if failures:
        raise failures[0]


def fetch_for(file: str) -> None:
    """Download and prepare the models of the detector that needs this pinned file."""
    for family in _FAMILIES:
        if any(pinned.name == file for pinned in family.downloaded()):
            family.fetch()


def copy_to(folder: Path) -> None:
    """Fill a folder that TRTGUARD_MODELS_DIR can name on a machine with no network."""
    for pinned in downloaded():
        source, target = downloads.fetch(pinned), folder / pinned.name
        if source.resolve() == target.resolve():
            continue
        with file_errors(folder, "write to"):
            target.parent.mkdir(parents=True, exist_ok=True)
            with private_directory(target.parent) as private:
                shutil.copyfile(source, private / "draft").replace(target)
