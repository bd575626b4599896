"""The checks on a job's options that come before any long work."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trtguard.core.config import Config
from trtguard.core.config.build import BuildSettings
from trtguard.core.config.data import DataSettings
from trtguard.core.errors import UsageError, file_errors
from trtguard.core.faults import suppress_unless_fault
from trtguard.core.record import QUANTISED

# Settings that exclude one another: a flag for one of them resets the others from the file.
_EXCLUSIVE = {"data": ("calib", "synthetic", "table"), "build": ("key", "unsigned")}


def with_options(config: Config, **sections: Mapping[str, Any]) -> Config:
    """Lay a caller's options over the file's settings."""
    for name, keys in _EXCLUSIVE.items():
        if any(sections.get(name, {}).get(key) for key in keys):
            section = getattr(config, name)
            defaults = {key: type(section).model_fields[key].default for key in keys}
            config = config.model_copy(update={name: section.model_copy(update=defaults)})
    return config.override(**sections)


def with_stand_ins(config: Config) -> tuple[Config, list[str]]:
    """The settings for a check, which needs no data and no key, and what a build will need too."""
    data, build, lacking = config.data, config.build, []
    if _quantised(config) and not _has_source(data):
        lacking.append("--synthetic (which this check assumed), --calib PATH or --table DIR")
        config = config.override(data={"synthetic": True})
    if not build.out:
        lacking.append("--out DIR")
    if not (build.key or build.unsigned):
        lacking.append("--key KEY or --unsigned")
        config = config.override(build={"unsigned": True, "model_signature": False})
    return config, [f"A build also needs {'; '.join(lacking)}."] if lacking else []


def check_build_options(model: Path, config: Config) -> None:
    _check_one_source(config.data)
    data, build = config.data, config.build
    if (name := _quantised(config)) and not _has_source(data) and _needs_calibration(model):
        raise UsageError(
            f"An {name} engine needs calibration. Give --synthetic to generate data, --calib PATH "
            "for your own, or --table DIR from `trtguard calibrate`. For FP16 alone, give "
            "--precision fp16."
        )
    check_signing_options(build)
    _require_present(model, data.calib, data.table, data.eval, data.tokenizer)
    _require_present(config.accuracy.metric, build.dpia, *build.plugins)


def check_signing_options(build: BuildSettings) -> None:
    if bool(build.key) == build.unsigned:
        raise UsageError(
            "Give either --key KEY to sign the bundle (`trtguard keygen NAME` makes one), or "
            "--unsigned for a bundle that cannot be verified or promoted."
        )
    if build.unsigned and build.model_signature:
        raise UsageError("--model-signature needs a key. Give --key KEY instead of --unsigned.")
    if build.check_environment == "off" and build.lock:
        raise UsageError('--lock needs the environment check. Set it to "record" or "require".')


def check_calibrate_options(model: Path, config: Config) -> None:
    _check_one_source(config.data)
    if not (config.data.calib or config.data.synthetic):
        raise UsageError("Give --calib PATH for your own data, or --synthetic to generate some.")
    _require_present(model, config.data.calib, config.data.tokenizer)


def _quantised(config: Config) -> str | None:
    """The name of a precision that is asked for and needs scales."""
    return next((name.upper() for name in QUANTISED if name in config.build.precision), None)


def _has_source(data: DataSettings) -> bool:
    return bool(data.calib or data.synthetic or data.table)


def _needs_calibration(model: Path) -> bool:
    """Whether there will be an INT8 or FP8 engine whose scales the model does not bring itself."""
    from trtguard.engine.graph.layers import find_layers, is_quantised
    from trtguard.engine.passes.prepare import load_prepared

    # What is wrong with the file is said once the options are right.
    with suppress_unless_fault(Exception):
        if model.is_file():
            prepared = load_prepared(model)
            return bool(find_layers(prepared)) and not is_quantised(prepared)
    return True


def _require_present(*paths: Path | None) -> None:
    for path in filter(None, paths):
        with file_errors(path):
            path.stat()


def _check_one_source(data: DataSettings) -> None:
    given = [f"--{name}" for name in _EXCLUSIVE["data"] if getattr(data, name)]
    if len(given) > 1:
        raise UsageError(f"{' and '.join(given)} are each a source of calibration. Give only one.")
