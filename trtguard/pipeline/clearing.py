"""The first stages of a job: from the paths that a user named to inputs that the gate cleared."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from trtguard.attest.keys import parse_public_key
from trtguard.calib.data.samples import Samples, check_data_settings, open_samples
from trtguard.calib.outline import generating_like
from trtguard.calib.table import CalibrationTable, Preprocessing
from trtguard.core import progress
from trtguard.core.cleared import Cleared
from trtguard.core.config import Config
from trtguard.core.errors import BuildError, GateError, UsageError
from trtguard.core.signature import ModelSignature
from trtguard.core.snapshot import Role, Snapshot
from trtguard.engine.graphs import check_model
from trtguard.model.settings import complete_settings
from trtguard.pipeline.inputs import take_data, take_model, take_table
from trtguard.scan import gate
from trtguard.scan.run.workers.worker import dismiss
from trtguard.synth.plan import plan
from trtguard.synth.recipe import RECIPE_FILE, Recipe


@dataclass(frozen=True)
class Job:
    cleared: Cleared
    signature: ModelSignature
    config: Config  # With what the model and any table tell about the inputs filled in.
    table: CalibrationTable | None = None

    def samples(self, role: Role) -> Samples | None:
        if not self.cleared.of(role):
            return None
        return open_samples(self.cleared, role, self.signature, self.config)


def clear_for_build(
    snapshot: Snapshot, model: Path, config: Config, trusted: Sequence[str] | None
) -> Job:
    copy, signature = take_model(snapshot, model)
    table, notices = None, list[str]()
    if config.data.table:
        keys = None if trusted is None else [parse_public_key(pem, "--trust") for pem in trusted]
        table = take_table(snapshot, config.data.table, keys)
        config = table.applied_to(config)
    with _before_the_gate(snapshot, config, notices):
        config = _settle(model, copy, signature, config)
    take_data(snapshot, config)
    if table:
        table.require_made_from([(file.role, file.sha256) for file in snapshot.files])
    with _before_the_gate(snapshot, config, notices):
        if table and not config.data.eval:
            config = generating_like(table.record.outlines, table.record.shapes, signature, config)
        recipes = _calibration_recipe(signature, config)
        if not config.data.eval and not _has_real_calibration(snapshot):
            recipes[Role.EVALUATION] = plan(signature, config, purpose="evaluation")
    return Job(_clear(snapshot, config, recipes, notices), signature, config, table)


def clear_for_table(snapshot: Snapshot, model: Path, config: Config) -> Job:
    copy, signature = take_model(snapshot, model)
    notices: list[str] = []
    with _before_the_gate(snapshot, config, notices):
        config = _settle(model, copy, signature, config)
        recipes = _calibration_recipe(signature, config)
    take_data(snapshot, config)
    # The table repeats these settings, and a list of categories could name people.
    settings = snapshot.folder(Role.TABLE) / "preprocessing.json"
    settings.write_text(Preprocessing.of(config).model_dump_json(indent=1), encoding="utf-8")
    snapshot.adopt(Role.TABLE, settings, "the [inputs] settings")
    return Job(_clear(snapshot, config, recipes, notices), signature, config)


@contextmanager
def _before_the_gate(snapshot: Snapshot, config: Config, notices: list[str]) -> Iterator[None]:
    """Notices and errors quote the model's names, which must not be shown if they are personal."""
    try:
        with progress.held(notices):
            yield
    except (UsageError, BuildError):
        files = [file for file in snapshot.files if file.role in (Role.MODEL, Role.WEIGHTS)]
        try:
            gate.clear(Snapshot(snapshot.root, files), gate.GatePlan.of(config))
        except GateError as refusal:
            if refusal.report.findings:
                raise refusal from None
        raise


def _settle(model: Path, copy: Path, signature: ModelSignature, config: Config) -> Config:
    config = complete_settings(model, signature, config)
    check_data_settings(signature, config)
    check_model(copy, str(model), config)
    return config


def _calibration_recipe(signature: ModelSignature, config: Config) -> dict[Role, Recipe]:
    if not config.data.synthetic:
        return {}
    return {Role.CALIBRATION: plan(signature, config, purpose="calibration")}


def _has_real_calibration(snapshot: Snapshot) -> bool:
    """Only the gate can tell that a set with a recipe is wholly synthetic, so plan as if it is."""
    names = {file.path.name for file in snapshot.files if file.role is Role.CALIBRATION}
    return bool(names) and RECIPE_FILE not in names


def _clear(
    snapshot: Snapshot, config: Config, recipes: dict[Role, Recipe], notices: list[str]
) -> Cleared:
    progress.notice("Scanning for personal data")
    cleared = gate.clear(snapshot, gate.GatePlan.of(config), generate=recipes)
    dismiss()  # Calibration needs the memory that a resting worker's models take.
    for message in dict.fromkeys(notices):
        progress.notice(message)
    return cleared
