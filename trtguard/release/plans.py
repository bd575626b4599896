"""The plans of one Triton version: one for each GPU type, each from a bundle of its own.

These decisions read no file.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from typing_extensions import Self

from trtguard.core.config.release import Requirements
from trtguard.core.evidence import BuildRecord, EngineRecord
from trtguard.release.bundle.summary import PLAN_FILE
from trtguard.release.check import Check, check_of
from trtguard.release.engine_requirements import loads_on

FOR_TRITON = "For Triton, build or compile with --backend trt10 or trt11."
RTX_PLAN = "a TensorRT-RTX plan, which Triton's TensorRT back end does not load"


@dataclass(frozen=True)
class Plan:
    record: BuildRecord
    engine: EngineRecord
    file: str  # Its path in the version's folder.

    @classmethod
    def of(cls, record: BuildRecord, precision: str | None, prefix: str = "") -> Self:
        [engine] = (each for each in record.engines if each.precision == precision)
        return cls(record, engine, prefix + PLAN_FILE)

    @property
    def gpus(self) -> str:
        return ", ".join(self.engine.gpus)

    @property
    def first_gpu(self) -> str:
        return min(self.engine.gpus, key=gpu_number, default="sm0")

    @property
    def is_rtx(self) -> bool:
        return self.engine.runtime == "tensorrt-rtx"


def gpu_number(gpu: str) -> int:
    return int(gpu.removeprefix("sm"))


def why_not_together(one: Plan, other: Plan) -> Iterator[str]:
    """Why two plans cannot be one version, which has one config.pbtxt and one plan for a GPU."""
    if shared := sorted({*one.engine.gpus} & {*other.engine.gpus}):
        yield f"two plans are for {', '.join(shared)}"
        return
    pair = f"the plans for {one.gpus} and {other.gpus}"
    if _model_digests(one.record) != _model_digests(other.record):
        yield f"{pair} are of different models"
    elif _interface(one.record) != _interface(other.record):
        yield f"{pair} have different inputs, outputs or shapes"
    if one.engine.precision != other.engine.precision:
        yield f"{pair} have different precisions"


def check_plans(plans: Sequence[Plan], requirements: Sequence[Requirements]) -> Check:
    """Whether the plans belong together, and every GPU of the policy can load one of them."""
    problems = [each for pair in combinations(plans, 2) for each in why_not_together(*pair)]
    wanted = dict.fromkeys(gpu for each in requirements for gpu in each.gpus)
    if unserved := unserved_gpus(plans, list(wanted)):
        problems.append(f"no plan loads on {', '.join(unserved)}")
    fine = "; ".join(f"{plan.file} for {plan.gpus}" for plan in plans)
    step = "Compile one build on each GPU type, and name all those bundles in one `promote`."
    return check_of("plans", problems, fine, step)


def unserved_gpus(plans: Sequence[Plan], gpus: Sequence[str]) -> list[str]:
    return [gpu for gpu in gpus if not any(loads_on(plan.engine, gpu) for plan in plans)]


def _model_digests(record: BuildRecord) -> set[str]:
    return {file.sha256 for file in record.files if file.role in ("model", "weights")}


def _interface(record: BuildRecord) -> object:
    return record.inputs, record.outputs, record.profiles, record.shape_values
