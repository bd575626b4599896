"""A build or a calibration, from a model's path to a signed bundle or table."""

from collections.abc import Sequence
from pathlib import Path

from trtguard.attest.keys import load_public_key, load_signer
from trtguard.attest.provenance import read_record, write_provenance
from trtguard.attest.report.page import Figures
from trtguard.attest.signers.interface import Signer
from trtguard.attest.signers.keyless import KeylessSigner
from trtguard.attest.source import describe_source
from trtguard.calib.table import NO_KEY, CalibrationTable, TableRecord, write_table
from trtguard.core.atomic import require_free, staged_directory
from trtguard.core.config import Config
from trtguard.core.errors import UsageError
from trtguard.core.evidence import BuildRecord, Bundle
from trtguard.core.snapshot import Snapshot, open_snapshot
from trtguard.engine.backends.building import choose_toolkit
from trtguard.engine.backends.job import Toolkit
from trtguard.pipeline.evidence import inspect_installation, write_evidence
from trtguard.pipeline.options import check_build_options, check_calibrate_options
from trtguard.pipeline.planning import plan_build, plan_calibration
from trtguard.pipeline.sandbox import fetch_detectors, open_sandbox
from trtguard.pipeline.stages import make_engines, make_table, now


def run_build(model: Path, config: Config) -> Bundle:
    settings, must_isolate = config.build, config.build.require_isolation
    check_build_options(model, config)
    if settings.out is None:
        raise UsageError("Give --out DIR, a new or empty folder for the bundle.")
    require_free(settings.out)
    signer = load_signer(settings.key) if settings.key else None
    trusted = _table_keys(config.data.trusted_keys, signer)
    previous = read_record(settings.previous) if settings.previous else None
    toolkit = choose_toolkit(settings.backend, settings.gpus)
    installation = inspect_installation(settings)
    fetch_detectors(config.scan)

    with staged_directory(settings.out) as draft:
        with open_snapshot() as snapshot, open_sandbox(required=must_isolate) as (box, protections):
            record, figures = box.call(
                _plan_and_build, snapshot, model, config, toolkit, trusted, draft
            )
        circumstances = {
            "source": describe_source(),
            "environment": installation.environment.result().record,
            "protections": protections,
        }
        record = record.model_copy(update=circumstances)
        write_evidence(draft, record, figures, installation, previous)
        digest = write_provenance(draft, record, signer, model_signature=settings.model_signature)
    return Bundle(str(settings.out), digest, record)


def _plan_and_build(
    snapshot: Snapshot,
    model: Path,
    config: Config,
    toolkit: Toolkit,
    trusted: list[str] | None,
    out: Path,
) -> tuple[BuildRecord, Figures]:
    """The part of a build that runs in the sandbox."""
    started = now()
    plan = plan_build(snapshot, model, config, toolkit, trusted)
    return make_engines(snapshot, plan, out, started)


def _table_keys(files: Sequence[Path], signer: Signer | None) -> list[str] | None:
    """The PEM keys whose tables are trusted. An unsigned bundle claims nothing, and may use any."""
    keys = [load_public_key(path).pem for path in files]
    if signer is None:
        return keys or None
    return keys if isinstance(signer, KeylessSigner) else [*keys, signer.public_key.pem]


def run_calibration(model: Path, out: Path, config: Config) -> CalibrationTable:
    check_calibrate_options(model, config)
    require_free(out)
    settings, must_isolate = config.build, config.build.require_isolation
    signer = load_signer(settings.key) if settings.key else None
    key = signer.public_key.id if signer else NO_KEY  # A keyless signer has none, and says so.
    fetch_detectors(config.scan)
    with staged_directory(out) as draft:
        with open_snapshot() as snapshot, open_sandbox(required=must_isolate) as (box, _):
            record = box.call(_plan_and_calibrate, snapshot, model, config, draft)
        write_table(draft, record, signer)
    return CalibrationTable(str(out), record, key)


def _plan_and_calibrate(snapshot: Snapshot, model: Path, config: Config, out: Path) -> TableRecord:
    """The part of a calibration that runs in the sandbox."""
    plan = plan_calibration(snapshot, model, config)
    return make_table(snapshot, plan, config.quantize.method or "entropy", out)
