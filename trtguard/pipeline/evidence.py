"""Writing down what a build did: its record, the SBOM and the report page."""

import platform
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import JsonValue

from trtguard.attest.environment import Environment, check_environment, read_lock
from trtguard.attest.packages import Json, list_packages
from trtguard.attest.report.page import Figures, render_page
from trtguard.attest.sbom import make_sbom
from trtguard.core import evidence
from trtguard.core.atomic import write_atomically
from trtguard.core.cleared import Cleared, ClearedFile
from trtguard.core.config import Config
from trtguard.core.config.build import BuildSettings
from trtguard.core.digests import sha256_file, sha256_json
from trtguard.core.engine_account import ENGINES_FILE, EngineAccounts
from trtguard.core.evidence import (
    BackendName,
    BuildRecord,
    CalibrationRecord,
    EngineRecord,
    FileRecord,
    SamplesRecord,
)
from trtguard.core.version import VERSION
from trtguard.model.options import InputOptions
from trtguard.scan.masking.fingerprints import DigestKey
from trtguard.scan.masking.verdicts import keyed_digest, with_keyed_digests

_Result = TypeVar("_Result")
_TOOLS = ("numpy", "onnx", "onnx-ir", "onnxruntime", "presidio-analyzer", "faker")
_SECTIONS = {"scan", "data", "quantize", "accuracy", "build"}
# Settings whose text is the user's own, and may be personal or secret. The verdict has the rules.
_BY_DIGEST = {"exclude", "keep_fp32", "columns", "correlations", "files"}
# The `[build]` settings that shape only the graphs and their report, and that a compile ignores.
_OF_GRAPHS = {"top_k", "grades", "grade_thresholds", "cache_version", "previous", "name", "dpia"}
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
) -> BuildRecord:
    """Write the files that the provenance will sign, and return the record that it is to hold."""
    digests = installation.environment.result().digests
    sbom = make_sbom(record, folder, installation.packages.result(), digests)
    write_atomically(folder / evidence.SBOM_FILE, sbom)
    write_atomically(
        folder / evidence.ACCURACY_FILE, record.accuracy.model_dump_json(indent=1) + "\n"
    )
    products = [engine.file for engine in record.engines] or record.graph_files.values()
    page = render_page(record, {f: sha256_file(folder / f) for f in products}, figures, previous)
    write_atomically(folder / evidence.REPORT_FILE, page)
    accounts = EngineAccounts(engines=tuple(engine.known_account for engine in record.engines))
    write_atomically(folder / ENGINES_FILE, accounts.model_dump_json(indent=1) + "\n")
    return record.model_copy(update={"engines": tuple(map(_without_layers, record.engines))})


def file_records(files: Iterable[ClearedFile]) -> tuple[FileRecord, ...]:
    return tuple(
        FileRecord(role=f.role, name=f.name, sha256=f.sha256, size=f.size, synthetic=f.synthetic)
        for f in files
    )


def samples_record(record: SamplesRecord, cleared: Cleared) -> SamplesRecord:
    """The record with its reasons masked, as they may quote the name of an array or a column."""
    parts = [p.model_copy(update={"reason": cleared.mask(p.reason)}) for p in record.left_out]
    return record.model_copy(update={"left_out": tuple(parts)})


def from_table(record: CalibrationRecord, cleared: Cleared, key: DigestKey) -> CalibrationRecord:
    """What a build repeats of a table. An older table has plain digests, and masks less."""
    verdict = record.table_verdict
    if verdict and not verdict.is_keyed:
        verdict = with_keyed_digests(verdict, key)
    files = tuple(f.model_copy(update={"name": cleared.mask(f.name)}) for f in record.table_files)
    return record.model_copy(update={"table_verdict": verdict, "table_files": files})


def describe_options(
    config: Config, backend: BackendName | Literal["none"], key: DigestKey
) -> dict[str, Any]:
    """A build's options as they were given. A path says only "given": the files have digests."""
    options = config.model_dump(include=_SECTIONS)
    options["build"]["backend"] = backend
    del options["build"]["name"]  # The record has it, once it has passed the gate.
    return {name: _safe(name, value, key) for name, value in options.items()}


def with_inputs(
    options: dict[str, Any], inputs: InputOptions, key: DigestKey
) -> dict[str, JsonValue]:
    """The described options, with the inputs' settings as they were completed and applied."""
    settings: JsonValue = {n: _safe("", s.model_dump(), key) for n, s in inputs.settings.items()}
    data = {"preprocess": inputs.preset, "tokenizer": "given" if inputs.tokenizer else None}
    return options | {"inputs": settings, "data": options["data"] | data}


def describe_compile_options(
    settings: BuildSettings, engines: Sequence[EngineRecord], least_share: float
) -> JsonValue:
    """A compile's options, with the back end and the precisions that it came to."""
    options = settings.model_dump(exclude=_OF_GRAPHS) | {
        "backend": engines[0].backend,
        "precision": [engine.precision for engine in engines],
        "min_int8_share": least_share,
    }
    return _safe("", options, DigestKey.random(lasting=False))  # None of them is digested.


def describe_toolchain(packages: Iterable[str] = _TOOLS) -> dict[str, str]:
    tools = {name: metadata.version(name) for name in packages}
    return {"trtguard": VERSION, "python": platform.python_version(), **tools}


def _without_layers(engine: EngineRecord) -> EngineRecord:
    account = engine.account and engine.account.model_copy(update={"layers": ()})
    return engine.model_copy(update={"account": account})


def _safe(setting: str, value: Any, key: DigestKey) -> JsonValue:
    if isinstance(value, Path) or (value and setting in _BY_PRESENCE):
        return "given"
    if value and setting in _BY_DIGEST:
        entries = 1 if isinstance(value, str) else len(value)
        return {"entries": entries, "digest": keyed_digest(sha256_json(value), key)}
    if isinstance(value, dict):
        return {name: _safe(name, item, key) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return [_safe("", item, key) for item in value]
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
