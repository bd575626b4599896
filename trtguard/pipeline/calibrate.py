"""Calibration alone, from a model's path to a signed table."""

from pathlib import Path

from trtguard.attest.keys import load_signer
from trtguard.calib.table import NO_KEY, CalibrationTable, TableRecord, write_table
from trtguard.core.atomic import require_free, staged_directory
from trtguard.core.config import Config
from trtguard.core.snapshot import Snapshot, open_snapshot
from trtguard.pipeline.options import check_calibrate_options
from trtguard.pipeline.planning import plan_calibration
from trtguard.pipeline.sandbox import fetch_detectors, open_sandbox
from trtguard.pipeline.stages import make_table


def run_calibration(model: Path, out: Path, config: Config) -> CalibrationTable:
    check_calibrate_options(model, config)
    require_free(out)
    settings = config.build
    signer = load_signer(settings.key) if settings.key else None
    key = signer.public_key.id if signer else NO_KEY  # A keyless signer has none, and says so.
    fetch_detectors(config.scan)
    with staged_directory(out) as draft:
        with open_snapshot() as snapshot, open_sandbox(required=settings.require_isolation) as box:
            record = box.child.call(_plan_and_calibrate, snapshot, model, config, draft)
        write_table(draft, record, signer)
    return CalibrationTable(str(out), record, key)


def _plan_and_calibrate(snapshot: Snapshot, model: Path, config: Config, out: Path) -> TableRecord:
    """The part of a calibration that runs in the sandbox."""
    plan = plan_calibration(snapshot, model, config)
    return make_table(snapshot, plan, config.quantize.method or "entropy", out)
