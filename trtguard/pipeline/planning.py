"""From the settings and the user's paths to a filled snapshot and a plan.

This is the last code that sees the `Config` or opens a user's file.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from trtguard.calib.data.samples import SampleOptions, check_inputs
from trtguard.calib.input_summary import for_generating_like
from trtguard.calib.table import Preprocessing
from trtguard.core import progress
from trtguard.core.config import Config
from trtguard.core.errors import BuildError, GateError, UsageError
from trtguard.core.snapshot import Role, Snapshot
from trtguard.engine.backends.job import TensorRtOptions, Toolkit
from trtguard.engine.graphs import check_model
from trtguard.engine.options import GraphOptions, OutputOptions
from trtguard.model.companions import with_tokenizer_beside
from trtguard.model.completion import complete_inputs
from trtguard.model.generated import RECIPE_FILE
from trtguard.model.inputs import describe_inputs
from trtguard.model.options import InputOptions
from trtguard.pipeline.clearing import masked_messages
from trtguard.pipeline.evidence import describe_options
from trtguard.pipeline.plan import BuildPlan, DataPlan
from trtguard.pipeline.snapshotting import (
    copy_companions,
    copy_data,
    copy_metric,
    copy_model,
    copy_plugins,
    copy_table,
    copy_tokenizer,
)
from trtguard.scan import gate
from trtguard.scan.gate import GatePlan
from trtguard.scan.masking.model_names import neutral_names
from trtguard.synth.plan import GenerationOptions, plan_recipe
from trtguard.synth.recipe import Purpose, generated_inputs


def plan_build(
    snapshot: Snapshot, model: Path, config: Config, toolkit: Toolkit, trusted: Sequence[str] | None
) -> BuildPlan:
    """`trusted` is the PEM keys whose tables are accepted, or None to accept any table."""
    if config.accuracy.metric:
        copy_metric(snapshot, config.accuracy.metric)
    plugins = copy_plugins(snapshot, config.build.plugins)
    build, plan = config.build, _plan_data(snapshot, model, config, trusted, evaluates=True)
    return BuildPlan(
        data=plan,
        has_evaluation_data=config.data.eval is not None,
        graphs=GraphOptions(
            build.precision,
            OutputOptions.of(build),
            config.quantize,
            config.accuracy.model_copy(update={"metric": None}),  # It is in the snapshot.
            int8_is_optional="precision" not in build.model_fields_set,
        ),
        tensorrt=TensorRtOptions(toolkit, build.workspace, build.timeout, plugins),
        recorded_options=describe_options(config, toolkit.backend, plan.gate.scan.key),
    )


def plan_calibration(snapshot: Snapshot, model: Path, config: Config) -> DataPlan:
    plan = _plan_data(snapshot, model, config, None, evaluates=False)
    # The table repeats these settings, and a list of categories could name people.
    file = snapshot.folder(Role.TABLE) / "preprocessing.json"
    file.write_text(Preprocessing.of(plan.inputs.options).model_dump_json(indent=1), "utf-8")
    snapshot.adopt(Role.TABLE, file, "the [inputs] settings")
    return plan


def _plan_data(
    snapshot: Snapshot,
    model: Path,
    config: Config,
    trusted: Sequence[str] | None,
    *,
    evaluates: bool,
) -> DataPlan:
    data, gate_plan, notices = config.data, GatePlan.of(config), list[str]()
    model_copy, signature = copy_model(snapshot, model)
    companions = copy_companions(snapshot, model, config.scan, config.folder)
    table = copy_table(snapshot, data.table, trusted) if data.table else None
    if table and table.record.renamed:  # Until the gate has passed, names are the model's own.
        table = table.with_names(neutral_names(model_copy).inverse)
    options = table.applied_to(InputOptions.of(config)) if table else InputOptions.of(config)
    # What is wrong with the model or the settings is said before any data is copied.
    with _before_the_gate(snapshot, gate_plan, config.folder, notices):
        inputs = with_tokenizer_beside(model, describe_inputs(signature, options))
        check_model(model_copy, str(model), OutputOptions.of(config.build))

    if inputs.options.tokenizer:
        inputs = inputs.with_tokenizer(copy_tokenizer(snapshot, inputs.options.tokenizer))
    named = {Role.CALIBRATION: data.calib, Role.EVALUATION: data.eval if evaluates else None}
    for role, path in named.items():
        if path:
            copy_data(snapshot, role, path, config.scan, config.folder)
    if table:
        table.require_made_from([(file.role, file.sha256) for file in snapshot.files])

    copies = {role: [file.path for file in snapshot.files if file.role is role] for role in named}
    purposes: dict[Role, Purpose] = {Role.CALIBRATION: "calibration"} if data.synthetic else {}
    if evaluates and not data.eval and not _is_real_data(copies[Role.CALIBRATION]):
        purposes[Role.EVALUATION] = "evaluation"
    with _before_the_gate(snapshot, gate_plan, config.folder, notices):
        generated = generated_inputs(snapshot.folder(Role.CALIBRATION))
        inputs = complete_inputs(inputs, model_copy, companions, generated)
        check_inputs(inputs, copies.values())
        if table and not data.eval:
            inputs = for_generating_like(table.record.outlines, table.record.shapes, inputs)
        generation = GenerationOptions.of(data, config.accuracy)
        recipes = {role: plan_recipe(inputs, generation, use) for role, use in purposes.items()}
    paths = [path for path in named.values() if path]
    gate.complete_snapshot(snapshot, gate_plan, named=paths, folder=config.folder)
    samples = SampleOptions(data.samples, data.seed)
    gate_plan = gate_plan.for_inputs(inputs)
    return DataPlan(gate_plan, recipes, inputs, samples, table, tuple(dict.fromkeys(notices)))


def _is_real_data(files: Sequence[Path]) -> bool:
    """Whether there are files, and no recipe. Only the gate can tell if a recipe covers them."""
    return bool(files) and all(file.name != RECIPE_FILE for file in files)


@contextmanager
def _before_the_gate(
    snapshot: Snapshot, plan: GatePlan, folder: Path, notices: list[str]
) -> Iterator[None]:
    """Hold notices back, and scan the model before an error is shown. Both quote its names."""
    try:
        with progress.held(notices):
            yield
    except (UsageError, BuildError) as error:
        files = [file for file in snapshot.files if file.role in (Role.MODEL, Role.WEIGHTS)]
        model_only = Snapshot(snapshot.root, files)
        gate.complete_snapshot(model_only, plan, named=[], folder=folder)
        try:
            cleared = gate.clear(model_only, plan)
        except GateError as refusal:
            raise (refusal if refusal.report.findings or refusal.report.waived else error) from None
        with masked_messages(cleared):
            raise
