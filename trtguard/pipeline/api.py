"""The Python API. Each function does what its command does, and raises where that would fail."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from trtguard.core.config import load_config
from trtguard.core.errors import missing_libraries, require_extra
from trtguard.core.evidence import Bundle, Method, Precision
from trtguard.core.report import ScanReport
from trtguard.core.scratch import private_directory
from trtguard.pipeline.options import with_options

if TYPE_CHECKING:
    from presidio_analyzer import EntityRecognizer

_Path = str | os.PathLike[str]


@missing_libraries()
def scan_files(
    paths: _Path | Iterable[_Path],
    *,
    subject: Literal["data", "model", "logs"] = "data",
    tokenizer: _Path | None = None,
    config: _Path | None = None,
) -> ScanReport:
    """Scan as `scan-calib`, `scan-model` or `scan-logs` does. Findings raise nothing."""
    require_extra("trtguard.scan_files", "scan")
    from trtguard.scan.runner import scan

    settings = load_config(_path(config)).override(data={"tokenizer": _path(tokenizer)})
    return scan([os.fspath(path) for path in _several(paths)], settings, subject=subject)


@missing_libraries()
def build(
    model: _Path,
    out: _Path,
    *,
    key: _Path | None = None,
    unsigned: bool = False,
    calibration: _Path | Iterable[Any] | None = None,
    synthetic: bool = False,
    table: _Path | None = None,
    evaluation: _Path | Iterable[Any] | None = None,
    precision: Precision | Sequence[Precision] = (),
    method: Method | None = None,
    samples: int | None = None,
    preprocess: str | None = None,
    tokenizer: _Path | None = None,
    config: _Path | None = None,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    name: str | None = None,
    dpia: _Path | None = None,
) -> Bundle:
    """Build a bundle in the folder `out`.

    `calibration` and `evaluation` are a path, or an iterable of arrays, or of mappings from input
    names to arrays. An iterable goes through the gate like any file. `settings` lays sections over
    the configuration file, as in `{"build": {"gpus": ["sm86"]}}`.
    """
    require_extra("trtguard.build", "build")
    from trtguard.pipeline.build import run_build

    base = with_options(load_config(_path(config)), **(settings or {}))
    with ExitStack() as stack:

        def on_disk(data: _Path | Iterable[Any] | None, role: str) -> Path | None:
            if data is None or isinstance(data, str | os.PathLike):
                return _path(data)
            return _spool(data, Path(model), stack.enter_context(private_directory()) / role)

        chosen = with_options(
            base,
            data={
                "calib": on_disk(calibration, "calibration"),
                "eval": on_disk(evaluation, "evaluation"),
                "synthetic": synthetic or None,
                "table": _path(table),
                "samples": samples,
                "preprocess": preprocess,
                "tokenizer": _path(tokenizer),
            },
            quantize={"method": method},
            build=_output(out, key, unsigned, precision) | {"name": name, "dpia": _path(dpia)},
        )
        return run_build(Path(model), chosen)


@missing_libraries()
def compile(
    bundle: _Path,
    out: _Path,
    *,
    trust: _Path | Iterable[_Path] = (),
    env: str | None = None,
    key: _Path | None = None,
    unsigned: bool = False,
    precision: Precision | Sequence[Precision] = (),
    config: _Path | None = None,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
) -> Bundle:
    """Verify a bundle, and build its graphs with this machine's TensorRT into the folder `out`.

    `trust` replaces the policy's builders. `settings` is as in `build`.
    """
    from trtguard.pipeline.compiling.earlier import Trust
    from trtguard.pipeline.compiling.run import run_compile

    base = with_options(load_config(_path(config)), **(settings or {}))
    chosen = with_options(base, build=_output(out, key, unsigned, precision))
    return run_compile(os.fspath(bundle), chosen, Trust([*map(Path, _several(trust))], env=env))


@missing_libraries()
def verify(
    bundle: _Path,
    *,
    keys: _Path | Iterable[_Path] = (),
    env: str | None = None,
    config: _Path | None = None,
) -> Bundle:
    """Check a bundle's signature, files and policy. `keys` replace the policy's builders."""
    from trtguard.release.verify import verify_bundle

    trusted = [Path(key) for key in _several(keys)]
    verified = verify_bundle(os.fspath(bundle), load_config(_path(config)), keys=trusted, env=env)
    return Bundle(os.fspath(bundle), verified.digest, verified.record)


@missing_libraries()
def presidio_recognizers(
    rules: Iterable[str] | None = None, *, language: str = "en", offline: bool = False
) -> "list[EntityRecognizer]":
    """trtguard's text rules as recognisers for a Presidio `AnalyzerEngine`, one for each rule.

    `rules` are rule ids, by default those that are on by default. Each id is also the entity's
    name. The `context` given to `analyze` is read as the header or key that the text stands under.
    PERSON and STREET_ADDRESS download the tagger on first use, unless `offline` is set.
    """
    require_extra("trtguard.presidio_recognizers", "scan")
    from trtguard.scan.detectors.text.presidio.recognizers import standalone_recognizers

    return standalone_recognizers(rules, language, offline)


def _output(
    out: _Path, key: _Path | None, unsigned: bool, precision: Precision | Sequence[Precision]
) -> dict[str, Any]:
    return {
        "out": Path(out),
        "key": key and os.fspath(key),
        "unsigned": unsigned or None,
        "precision": (precision,) if isinstance(precision, str) else tuple(precision),
    }


def _spool(samples: Iterable[Any], model: Path, folder: Path) -> Path:
    from trtguard.calib.data.iterable import spool
    from trtguard.model.signature import read_signature

    return spool(samples, read_signature(model, str(model)), folder)


def _path(given: _Path | None) -> Path | None:
    return None if given is None else Path(given)


def _several(given: _Path | Iterable[_Path]) -> Iterable[_Path]:
    return [given] if isinstance(given, str | os.PathLike) else given
