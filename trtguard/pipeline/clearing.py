"""Running the gate, and keeping what it found and a waiver admitted out of all that follows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from trtguard.core import progress
from trtguard.core.cleared import Cleared
from trtguard.core.errors import GateError, TrtguardError
from trtguard.core.renaming import Renaming
from trtguard.core.report import count
from trtguard.core.snapshot import Snapshot
from trtguard.model.described import ModelInput, folder_name
from trtguard.model.inputs import ModelInputs
from trtguard.model.options import ShapeFlags
from trtguard.pipeline.plan import BuildPlan, DataPlan
from trtguard.scan import gate


@dataclass(frozen=True)
class _RenamedInput(ModelInput):
    """An input with a new name, whose samples still lie under its old one."""

    data_name: str = field(default="", repr=False)

    @property
    def folder(self) -> str:
        return folder_name(self.data_name)


def clear(snapshot: Snapshot, plan: DataPlan) -> Cleared:
    """Run the gate, and then show the notices that had to wait for it."""
    progress.notice("Scanning for personal data")
    renamed = plan.table.record.renamed if plan.table else ()
    cleared = gate.clear(snapshot, plan.gate, generate=plan.recipes, rename=renamed)
    for message in (*plan.notices, *_renaming_notices(cleared.renaming, plan.inputs)):
        progress.notice(cleared.mask(message))
    return cleared


@contextmanager
def masked_messages(cleared: Cleared) -> Iterator[None]:
    """Mask the block's notices and errors, which quote the names of files, arrays and columns."""
    try:
        with progress.masked(cleared.mask):
            yield
    except TrtguardError as error:
        if not isinstance(error, GateError):
            error.args = (cleared.mask(str(error)),)
        raise


def renamed_data_plan(plan: DataPlan, rename: Renaming) -> DataPlan:
    """The plan, with the names that the cleared model has."""
    table = plan.table.with_names(rename) if plan.table else None
    return replace(plan, inputs=_renamed_inputs(plan.inputs, rename), table=table)


def renamed_build_plan(plan: BuildPlan, rename: Renaming) -> BuildPlan:
    accuracy = plan.graphs.accuracy
    accuracy = accuracy.model_copy(update={"outputs": rename.keys(accuracy.outputs)})
    recorded = {name: dict(section) for name, section in plan.recorded_options.items()}
    recorded["accuracy"]["outputs"] = accuracy.outputs
    build = recorded["build"]
    build["extra_profiles"] = [dict(profile) for profile in build["extra_profiles"]]
    for shapes in (build, *build["extra_profiles"]):
        for setting in ("min_shapes", "opt_shapes", "max_shapes"):
            shapes[setting] = rename.keys(shapes[setting])
    plan = replace(plan, extra_profiles=tuple(map(rename.keys, plan.extra_profiles)))
    data, graphs = renamed_data_plan(plan.data, rename), replace(plan.graphs, accuracy=accuracy)
    return replace(plan, data=data, graphs=graphs, recorded_options=recorded)


def _renamed_inputs(inputs: ModelInputs, rename: Renaming) -> ModelInputs:
    """The same inputs. They are not described again, since their old names told their kinds."""
    signature, options, flags = inputs.signature, inputs.options, inputs.options.shapes
    shapes = ShapeFlags(*map(rename.keys, (flags.min, flags.opt, flags.max)))
    return ModelInputs(
        replace(
            signature,
            inputs=tuple(map(rename.spec, signature.inputs)),
            outputs=tuple(map(rename.spec, signature.outputs)),
        ),
        replace(options, settings=rename.keys(options.settings), shapes=shapes),
        tuple(
            _RenamedInput(**vars(replace(inp, spec=rename.spec(inp.spec))), data_name=inp.name)
            for inp in inputs
        ),
    )


def _renaming_notices(rename: Renaming, inputs: ModelInputs) -> Iterator[str]:
    inner = set(rename.names)
    for kind, specs in (("input", inputs.signature.inputs), ("output", inputs.signature.outputs)):
        for position, spec in enumerate(specs, 1):
            if spec.name in rename.names:
                inner.discard(spec.name)
                yield (
                    f"warning: the name of {kind} {position} holds a waived value, so the engines "
                    f'call it "{rename(spec.name)}". To choose its name, rename it in the model. '
                    "If it is not personal, add the value to allow under [rules]."
                )
    if inner:
        yield f"Replaced {count(len(inner), 'name')} inside the model that held a waived value."
