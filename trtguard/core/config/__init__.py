"""`trtguard.toml`: finding it, reading it, and laying flags over it."""

import difflib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

import tomli
from pydantic import BaseModel, Field, PrivateAttr, ValidationError
from typing_extensions import Self

from trtguard.core.config.accuracy import AccuracySettings, QuantizeSettings
from trtguard.core.config.build import BuildSettings
from trtguard.core.config.data import DataSettings, InputSettings
from trtguard.core.config.release import ReleaseSettings
from trtguard.core.config.rules import RuleSettings
from trtguard.core.config.scan import ScanSettings
from trtguard.core.config.scrub import LogSettings, ScrubSettings
from trtguard.core.config.section import Section
from trtguard.core.decoding import decode
from trtguard.core.errors import UsageError, file_errors

CONFIG_FILE = "trtguard.toml"
WAIVERS_FILE = "trtguard-waivers.toml"

_Settings = TypeVar("_Settings", bound=Section)


class Config(Section):
    """Every setting of trtguard."""

    version: Literal[1] = 1
    """The version of this file's format."""
    # `model_construct` gives the defaults without building a validator, which slows the start-up.
    scan: ScanSettings = Field(default_factory=ScanSettings.model_construct)
    rules: RuleSettings = Field(default_factory=RuleSettings.model_construct)
    data: DataSettings = Field(default_factory=DataSettings.model_construct)
    inputs: dict[str, InputSettings] = {}
    quantize: QuantizeSettings = Field(default_factory=QuantizeSettings.model_construct)
    accuracy: AccuracySettings = Field(default_factory=AccuracySettings.model_construct)
    build: BuildSettings = Field(default_factory=BuildSettings.model_construct)
    scrub: ScrubSettings = Field(default_factory=ScrubSettings.model_construct)
    logs: LogSettings = Field(default_factory=LogSettings.model_construct)
    release: ReleaseSettings = Field(default_factory=ReleaseSettings.model_construct)

    _file: Path | None = PrivateAttr(None)
    _repository: "Config | None" = PrivateAttr(None)

    @property
    def file(self) -> Path | None:
        """The file that these settings came from, if any."""
        return self._file

    @property
    def repository(self) -> "Config | None":
        """The repository's top-level settings, if these are a model's own that add to them."""
        return self._repository

    @property
    def folder(self) -> Path:
        return self._file.parent if self._file else Path()

    @property
    def waivers_file(self) -> Path:
        return self.folder / WAIVERS_FILE

    def override(self, **sections: Mapping[str, Any]) -> Self:
        """A copy with some settings replaced. None and () stand for a flag that was not given."""
        replaced = {}
        for name, flags in sections.items():
            given = {key: flag for key, flag in flags.items() if flag is not None and flag != ()}
            section: BaseModel = getattr(self, name)
            kept = {key: getattr(section, key) for key in section.model_fields_set}
            try:
                replaced[name] = type(section).model_validate(kept | given)
            except ValidationError as error:
                raise UsageError(f"Wrong option. {explain(error, type(section))}") from None
        return self.model_copy(update=replaced)


def load_config(file: Path | None = None) -> Config:
    """Read `file`, else the nearest trtguard.toml up to the git root, else use the defaults.

    A model's own file adds its [rules] and [release] to those at the top of the repository.
    """
    file = file or _find_config()
    if file is None:
        return Config.model_construct()
    config, top = read_config(file), _repository_config(file)
    # A file beside the repository's, with builders of its own, is another policy and no addition.
    if top is None or (top.parent.samefile(file.parent) and config.release.lists_builders):
        return config
    repository = read_config(top)
    try:
        config = config.model_copy(update={"rules": config.rules.added_to(repository.rules)})
    except ValueError as error:
        raise UsageError(f"{file} adds to the [rules] of {top}, so {error}.") from None
    config._repository = repository
    return config


def read_config(file: Path) -> Config:
    """One file's settings, with nothing added."""
    config = read_settings(file, Config)
    config._file = file
    return config


def read_settings(file: Path, model: type[_Settings], newest: int = 1) -> _Settings:
    """Read and check a TOML file of a format version up to `newest`. Paths are relative to it."""
    try:
        with file_errors(file):
            settings = tomli.loads(decode(file.read_bytes(), "utf-8"))
        if isinstance(version := settings.get("version"), int) and version > newest:
            raise UsageError(f"{file} has format version {version}. Upgrade trtguard to read it.")
        return model.model_validate(settings, context={"folder": file.parent})
    except UnicodeDecodeError:
        raise UsageError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except tomli.TOMLDecodeError as error:
        raise UsageError(f"{file} is not valid TOML: {error}. Correct that line.") from None
    except ValidationError as error:
        raise UsageError(f"{file}: {explain(error, model)}") from None


def explain(error: ValidationError, model: type[BaseModel]) -> str:
    """Say which keys are wrong and why, without their values, which may be personal."""
    problems, found = [], error.errors(include_input=False)
    holders = {each["loc"][:depth] for each in found for depth in range(len(each["loc"]))}
    for problem in found:
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] == "too_short" and problem["loc"] in holders:
            continue  # The list is short only of the items that are wrong.
        if problem["type"] == "extra_forbidden":
            close = difflib.get_close_matches(key.rpartition(".")[2], _keys(model), n=1)
            step = f'Did you mean "{_keys(model)[close[0]]}"?' if close else "Remove it."
            problems.append(f'"{key}" is not a setting. {step}')
        else:
            cause = problem["msg"].removeprefix("Value error, ").rstrip(".")
            problems.append(f'"{key}": {cause}.' if key else f"{cause}.")
    return " ".join(problems)


def _keys(model: type[BaseModel], prefix: str = "") -> dict[str, str]:
    """Each key that a model or its sections take, with its dotted path."""
    keys: dict[str, str] = {}
    for name, field in model.model_fields.items():
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel) and kind is not model:
                keys = _keys(kind, f"{prefix}{name}.") | keys
    return keys | {name: prefix + name for name in model.model_fields}


def _find_config() -> Path | None:
    candidates = (folder / CONFIG_FILE for folder in _up_to_git_root(Path()))
    return next((path for path in candidates if path.is_file()), None)


def _repository_config(file: Path) -> Path | None:
    """The trtguard.toml at the top of the repository that `file` is in, if that is another file."""
    top = _up_to_git_root(file.parent)[-1] / CONFIG_FILE
    is_other = top.is_file() and top.with_name(".git").exists() and not top.samefile(file)
    return top if is_other else None


def _up_to_git_root(start: Path) -> list[Path]:
    """The folder and its parents in the repository, spelled relatively where it is."""
    here = Path(os.path.abspath(start))  # noqa: PTH100
    folders = [here, *here.parents]
    # Outside a repository no parent belongs to the project, so none may relax the gate.
    top = next((depth for depth, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    return [Path(os.path.normpath(Path(start, *[".."] * depth))) for depth in range(top + 1)]
