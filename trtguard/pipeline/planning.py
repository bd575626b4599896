"""From a model that passed its check to a filled snapshot and a plan.

This is the last code that sees the `Config` or opens a user's file.
"""

from pathlib import Path
from typing import Literal

from trtguard.calib.data.samples import SampleOptions
from trtguard.calib.table import Preprocessing
from trtguard.core.config import Config
from trtguard.core.evidence import BackendName
from trtguard.core.snapshot import Role, Snapshot
from trtguard.pipeline.checking import ModelCheck, graph_options
from trtguard.pipeline.evidence import describe_options
from trtguard.pipeline.naming import plan_names
from trtguard.pipeline.plan import BuildPlan, DataPlan
from trtguard.pipeline.snapshotting import copy_data
from trtguard.scan import gate


def plan_build(check: ModelCheck) -> BuildPlan:
    config, tensorrt, plan = check.config, check.tensorrt, _plan_data(check)
    backend: BackendName | Literal["none"] = tensorrt.toolkit.backend if tensorrt else "none"
    return BuildPlan(
        data=plan,
        has_evaluation_data=config.data.eval is not None,
        graphs=graph_options(config),
        tensorrt=tensorrt,
        extra_profiles=check.extra_profiles,
        recorded_options=describe_options(config, backend, plan.gate.scan.key),
        names=plan_names(check.model, config, plan.gate),
        dpia_answers=check.dpia_answers,
    )


def plan_calibration(snapshot: Snapshot, model: Path, config: Config) -> DataPlan:
    check = ModelCheck(snapshot, model, config, for_engines=False)
    check.require_inputs()
    check.require_buildable()
    plan = _plan_data(check)
    # The table repeats these settings, and a list of categories could name people.
    file = snapshot.folder(Role.TABLE) / "preprocessing.json"
    file.write_text(Preprocessing.of(plan.inputs.options).model_dump_json(indent=1), "utf-8")
    snapshot.adopt(Role.TABLE, file, "the [inputs] settings")
    return plan


def _plan_data(check: ModelCheck) -> DataPlan:
    snapshot, config, inputs = check.snapshot, check.config, check.inputs
    assert inputs and not check.obstacles
    for role, listing in check.data.items():
        copy_data(snapshot, role, listing)
    paths = [listing.path for listing in check.data.values()]
    gate.complete_snapshot(snapshot, check.gate, named=paths, folder=config.folder)
    return DataPlan(
        check.gate.for_inputs(inputs),
        check.recipes,
        inputs,
        SampleOptions(config.data.samples, config.data.seed),
        check.table,
        tuple(dict.fromkeys(check.notices)),
        config.build.cache_version,
    )
