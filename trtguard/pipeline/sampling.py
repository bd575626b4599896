"""The cleared data as samples, and the engine's shapes, which each depend on the other."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from trtguard.calib.data.runner import ModelRunner
from trtguard.calib.data.samples import Samples, open_samples
from trtguard.calib.data.variety import require_variety
from trtguard.calib.trials import trial
from trtguard.core.cleared import Cleared
from trtguard.core.signature import ShapeRange
from trtguard.core.snapshot import Role
from trtguard.engine.runnable import runnable_model
from trtguard.model.generated import RECIPE_FILE, GeneratedInput, for_reading_set
from trtguard.model.profile import Profile, choose_profile, with_others
from trtguard.pipeline.plan import BuildPlan, DataPlan
from trtguard.synth.recipe import generated_inputs

_EvaluationKind = Literal["eval", "calibration", "synthetic"]


@dataclass(frozen=True)
class BuildSamples:
    """A build's samples, all within its profiles."""

    calibration: Samples | None  # None where a table has the ranges.
    evaluation: Samples
    evaluation_kind: _EvaluationKind
    profile: Profile
    extra_profiles: tuple[dict[str, ShapeRange], ...] = ()


def build_samples(cleared: Cleared, plan: BuildPlan) -> BuildSamples:
    table, runner = plan.data.table, ModelRunner(runnable_model(cleared))
    calibration = samples_of(cleared, Role.CALIBRATION, plan.data)
    evaluation, kind = _evaluation(cleared, plan, calibration)
    seen = table.record.shapes if table else calibration.shapes() if calibration else {}
    source = table.record.source if table else cleared.source(Role.CALIBRATION)
    inputs = (calibration or evaluation).inputs
    seen = _spanning(seen, evaluation.shapes())
    profile = choose_profile(inputs, seen, trial(inputs, runner), widen=source == "synthetic")
    profile.announce()
    profile = with_others(profile, inputs, plan.extra_profiles)
    ready = {
        samples: _usable(cleared, samples.within(profile, runner))
        for samples in dict.fromkeys(filter(None, (calibration, evaluation)))
    }
    runner.close()
    calibration = ready[calibration] if calibration else None
    return BuildSamples(calibration, ready[evaluation], kind, profile, plan.extra_profiles)


def table_samples(cleared: Cleared, plan: DataPlan) -> tuple[Samples, dict[str, ShapeRange]]:
    """The samples to make a table from, and their shapes, from which a build takes its own."""
    samples = samples_of(cleared, Role.CALIBRATION, plan)
    assert samples
    seen, runner = samples.shapes(), ModelRunner(runnable_model(cleared))
    profile = choose_profile(samples.inputs, seen, trial(samples.inputs, runner))
    with closing(runner):
        return _usable(cleared, samples.within(profile, runner)), seen


def samples_of(cleared: Cleared, role: Role, plan: DataPlan) -> Samples | None:
    """A role's samples, or None if it has no files. A synthetic set is read as it was made."""
    if not (files := cleared.of(role)):
        return None
    generated: dict[str, GeneratedInput] = {}
    for file in files:
        if file.synthetic and file.path.name == RECIPE_FILE:
            generated |= generated_inputs(file.path.parent)
    return open_samples(cleared, role, for_reading_set(plan.inputs, generated), plan.samples)


def _evaluation(
    cleared: Cleared, plan: BuildPlan, calibration: Samples | None
) -> tuple[Samples, _EvaluationKind]:
    """The samples to measure accuracy on: --eval, else real calibration data, else fresh ones."""
    real = cleared.source(Role.CALIBRATION) in ("real", "mixed")
    if calibration and real and not plan.has_evaluation_data:
        return calibration, "calibration"
    if samples := samples_of(cleared, Role.EVALUATION, plan.data):
        return samples, "eval" if plan.has_evaluation_data else "synthetic"
    assert calibration  # A part of a synthetic set, named without its recipe.
    return calibration, "calibration"


def _spanning(
    seen: Mapping[str, ShapeRange], more: Mapping[str, ShapeRange]
) -> dict[str, ShapeRange]:
    """The ranges in `seen`, widened to take in those of `more`."""
    ranges = {**more, **seen}
    for name in seen.keys() & more.keys():
        first, second = seen[name], more[name]
        low, high = tuple(map(min, first.min, second.min)), tuple(map(max, first.max, second.max))
        ranges[name] = ShapeRange(low, first.opt, high)
    return ranges


def _usable(cleared: Cleared, samples: Samples) -> Samples:
    if cleared.source(Role(samples.record.role)) != "synthetic":
        require_variety(samples)
    return samples
