"""A check, a build or a calibration, from a model's path to a report, a bundle or a table.

This runs in the command's process, which loads no inference library: the functions at the end run
in the sandbox, and import what they need there.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING

from trtguard.attest.keys import load_public_key, load_signer
from trtguard.attest.signers.interface import Signer
from trtguard.attest.signers.keyless import KeylessSigner
from trtguard.core.atomic import require_free, staged_directory
from trtguard.core.config import Config
from trtguard.core.errors import TrtguardError, UsageError
from trtguard.core.evidence import NO_KEY, BuildRecord, Bundle
from trtguard.core.obstacles import CheckResult
from trtguard.core.snapshot import Role, Snapshot, open_snapshot
from trtguard.pipeline.options import check_build_options, check_calibrate_options, with_stand_ins
from trtguard.pipeline.sandbox import fetch_detectors, open_sandbox

if TYPE_CHECKING:
    from trtguard.attest.report.page import Figures
    from trtguard.calib.table import CalibrationTable, TableRecord
    from trtguard.pipeline.checking import ModelCheck

# What the sandbox keeps between a build's check and the rest of it.
_checked: ModelCheck
_until_built = ExitStack()


def run_check(model: Path, config: Config) -> CheckResult:
    """All that would stop `run_build`. Options that say nothing of the model may be left out."""
    config, lacking = with_stand_ins(config)
    check_build_options(model, config)
    settings, errors, signer = config.build, list[TrtguardError](), None
    try:
        if settings.out:
            require_free(settings.out)
    except UsageError as error:
        errors.append(error)
    try:
        signer = load_signer(settings.key) if settings.key else None
    except UsageError as error:
        errors.append(error)
    trusted = _table_keys(config.data.trusted_keys, signer)
    fetch_detectors(config.scan)
    with open_snapshot() as snapshot, open_sandbox(required=settings.require_isolation) as (box, _):
        result = box.call(_report, snapshot, model, config, trusted)
    return replace(result, errors=(*errors, *result.errors), notes=(*result.notes, *lacking))


def run_build(model: Path, config: Config) -> Bundle:
    from trtguard.attest.provenance import read_record, write_provenance

    settings, must_isolate, started = config.build, config.build.require_isolation, _now()
    check_build_options(model, config)
    if settings.out is None:
        raise UsageError("Give --out DIR, a new or empty folder for the bundle.")
    require_free(settings.out)
    signer = load_signer(settings.key) if settings.key else None
    trusted = _table_keys(config.data.trusted_keys, signer)
    previous = read_record(settings.previous) if settings.previous else None
    fetch_detectors(config.scan, text_only=True)  # A message's names are scanned before it shows.

    with staged_directory(settings.out) as draft:
        with open_snapshot() as snapshot, open_sandbox(required=must_isolate) as (box, protections):
            model_files = box.call(_check, snapshot, model, config, trusted)
            from trtguard.attest.checkout import is_committed
            from trtguard.attest.source import describe_source
            from trtguard.pipeline.evidence import inspect_installation, write_evidence

            installation = inspect_installation(settings)
            fetch_detectors(config.scan)
            record, figures = box.call(_build, draft, started)
        source = describe_source()
        of_model = {
            "model_tracked": is_committed(model_files, source.commit),
            "settings_file": record.source.settings_file,
        }
        circumstances = {
            "source": source.model_copy(update=of_model),
            "environment": installation.environment.result().record,
            "protections": protections,
        }
        record = record.model_copy(update=circumstances)
        record = write_evidence(draft, record, figures, installation, previous)
        digest = write_provenance(draft, record, signer, model_signature=settings.model_signature)
    return Bundle(str(settings.out), digest, record)


def run_calibration(model: Path, out: Path, config: Config) -> CalibrationTable:
    from trtguard.calib.table import CalibrationTable, write_table

    check_calibrate_options(model, config)
    require_free(out)
    settings, must_isolate = config.build, config.build.require_isolation
    signer = load_signer(settings.key) if settings.key else None
    key = signer.public_key.id if signer else NO_KEY  # A keyless signer has none, and says so.
    fetch_detectors(config.scan)
    with staged_directory(out) as draft:
        with open_snapshot() as snapshot, open_sandbox(required=must_isolate) as (box, _):
            record = box.call(_calibrate, snapshot, model, config, draft)
        write_table(draft, record, signer)
    return CalibrationTable(str(out), record, key)


def _table_keys(files: Sequence[Path], signer: Signer | None) -> list[str] | None:
    """The PEM keys whose tables are trusted. An unsigned bundle claims nothing, and may use any."""
    keys = [load_public_key(path).pem for path in files]
    if signer is None:
        return keys or None
    return keys if isinstance(signer, KeylessSigner) else [*keys, signer.public_key.pem]


def _now() -> datetime:
    return datetime.now(timezone.utc).replace(microsecond=0)


def _report(
    snapshot: Snapshot, model: Path, config: Config, trusted: list[str] | None
) -> CheckResult:
    from trtguard.engine.backends.building import shared_tensorrt
    from trtguard.pipeline.checking import ModelCheck

    with shared_tensorrt():
        return ModelCheck(snapshot, model, config, trusted).report()


def _check(
    snapshot: Snapshot, model: Path, config: Config, trusted: list[str] | None
) -> dict[Path, str]:
    """Return where the model and its weights came from, each with the SHA-256 of its copy."""
    from trtguard.pipeline.checking import ModelCheck

    global _checked
    _checked = ModelCheck(snapshot, model, config, trusted)
    _checked.require_inputs()
    from trtguard.engine.backends.building import shared_tensorrt

    _until_built.enter_context(shared_tensorrt())
    _checked.require_buildable()
    return {f.origin.path: f.sha256 for f in snapshot.files if f.role in (Role.MODEL, Role.WEIGHTS)}


def _build(out: Path, started: datetime) -> tuple[BuildRecord, Figures]:
    from trtguard.pipeline.planning import plan_build
    from trtguard.pipeline.stages import make_engines

    with _until_built:
        built = make_engines(_checked.snapshot, plan_build(_checked), out, started)
    _checked.save_timing_cache()
    return built


def _calibrate(snapshot: Snapshot, model: Path, config: Config, out: Path) -> TableRecord:
    from trtguard.pipeline.planning import plan_calibration
    from trtguard.pipeline.stages import make_table

    plan = plan_calibration(snapshot, model, config)
    return make_table(snapshot, plan, config.quantize.method or "entropy", out)
