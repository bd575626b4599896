"""Writing down what a build did: its record, the SBOM and the report page."""

import platform
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

from pydantic import JsonValue

from trtguard.attest.environment import Environment, check_environment, read_lock
from trtguard.attest.report.page import Figures, render_page
from trtguard.attest.sbom import Json, list_packages, make_sbom
from trtguard.core import evidence
from trtguard.core.atomic import write_atomically
from trtguard.core.cleared import ClearedFile
from trtguard.core.config import Config
from trtguard.core.config.build import BuildSettings
from trtguard.core.digests import sha256_json
from trtguard.core.evidence import BackendName, BuildRecord, FileRecord
from trtguard.core.version import VERSION
from trtguard.model.options import InputOptions

_Result = TypeVar("_Result")
_TOOLS = ("numpy", "onnx", "onnx-ir", "onnxruntime", "presidio-analyzer", "faker")
_SECTIONS = {"scan", "data", "quantize", "accuracy", "build"}
# Settings whose text is the user's own, and may be personal or secret. The verdict has the rules.
_BY_DIGEST = {"exclude", "keep_fp32", "columns", "correlations"}
_BY_PRESENCE = {"key", "scheduler", "trusted_keys"}


@dataclass(frozen=True)
class Installation:
    """What is installed. It is inspected while the engines build."""

    environment: Future[Environment]
    packages: Future[Json]


def inspect_installation(settings: BuildSettings) -> Installation:
    lock = read_lock(settings.lock) if settings.lock else None
    off = settings.check_environment == "off"
    environment = _in_background(Environment if off else lambda: check_environment(lock))
    if settings.check_environment == "require":
        environment.result().require_intact()
    return Installation(environment, _in_background(list_packages))


def write_evidence(
    folder: Path,
    record: BuildRecord,
    figures: Figures,
    installation: Installation,
    previous: BuildRecord | None,
) -> None:
    digests = installation.environment.result().digests
    sbom = make_sbom(record, folder, installation.packages.result(), digests)
    write_atomically(folder / evidence.SBOM_FILE, sbom)
    write_atomically(
        folder / evidence.ACCURACY_FILE, record.accuracy.model_dump_json(indent=1) + "\n"
    )
    write_atomically(folder / evidence.REPORT_FILE, render_page(record, figures, previous))


def file_records(files: Iterable[ClearedFile]) -> tuple[FileRecord, ...]:
    return tuple(
        FileRecord(role=f.role, name=f.name, sha256=f.sha256, size=f.size, synthetic=f.synthetic)
        for f in files
    )


def describe_options(config: Config, backend: BackendName) -> dict[str, JsonValue]:
    """A build's options as they were given. A path says only "given": the files have digests."""
    options = config.model_dump(include=_SECTIONS)
    options["build"]["backend"] = backend
    return {name: _safe(name, value) for name, value in options.items()}


def with_inputs(options: dict[str, Any], inputs: InputOptions) -> dict[str, JsonValue]:
    """The described options, with the inputs' settings as they were completed and applied."""
    settings = {name: settings.model_dump() for name, settings in inputs.settings.items()}
    data = {"preprocess": inputs.preset, "tokenizer": "given" if inputs.tokenizer else None}
    return options | {"inputs": _safe("inputs", settings), "data": options["data"] | data}


def describe_toolchain() -> dict[str, str]:
    tools = {name: metadata.version(name) for name in _TOOLS}
    return {"trtguard": VERSION, "python": platform.python_version(), **tools}


def _safe(key: str, value: Any) -> JsonValue:
    if isinstance(value, Path) or (value and key in _BY_PRESENCE):
        return "given"
    if value and key in _BY_DIGEST:
        return {"entries": len(value), "digest": sha256_json(value)}
    if isinstance(value, dict):
        return {name: _safe(name, item) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return [_safe("", item) for item in value]
    plain: JsonValue = value
    return plain


def _in_background(work: Callable[[], _Result]) -> Future[_Result]:
    """Run `work` in a daemon thread. A pool's thread would keep a failed build from ending."""
    future: Future[_Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
