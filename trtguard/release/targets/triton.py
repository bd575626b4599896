"""Serving from a target with Triton: whether it can load a version, and its config.pbtxt."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath

from trtguard.core.config.release import Requirements
from trtguard.core.errors import UsageError
from trtguard.core.path_text import is_text, path_text
from trtguard.core.progress import notice
from trtguard.release.check import Check, check_of
from trtguard.release.plans import FOR_TRITON, RTX_PLAN, Plan, unserved_gpus
from trtguard.release.targets.interface import FileTarget
from trtguard.release.targets.triton_config import find_conflicts, is_unedited, render_config

CONFIG_FILE = "config.pbtxt"


def check_triton(plans: Sequence[Plan]) -> Check:
    """Triton serves the newest version, and exits at its start if it cannot load that."""
    problems = [f"this is {RTX_PLAN}"] if any(plan.is_rtx for plan in plans) else []
    return check_of("triton", problems, "standard TensorRT plans", FOR_TRITON)


def check_one_runtime(plan: Plan, live: Sequence[Plan]) -> Check | None:
    """A plain folder is served by Triton or by something else, but by one runtime."""
    others = [each.engine.runtime for each in live if each.engine.runtime != plan.engine.runtime]
    if not others:
        return None
    problem = f"the folder holds plans for {others[0]}, and this one is for {plan.engine.runtime}"
    step = (
        "Name another folder, or compile for the folder's runtime. To replace TensorRT-RTX plans "
        "for Triton, spell the target triton:FOLDER."
    )
    return check_of("runtime", [problem], "", step)


def serving_warnings(
    plans: Sequence[Plan], live: Sequence[Plan], requirements: Sequence[Requirements]
) -> Iterator[str]:
    """What may keep a server from loading these plans in place of the `live` ones."""
    if any(plan.is_rtx for plan in plans):
        yield f"This is {RTX_PLAN}. {FOR_TRITON}"
        return
    engines = [plan.engine for plan in plans]
    if any(engine.settings and engine.settings.version_compatible for engine in engines):
        yield (
            "Triton loads a version-compatible plan only with "
            "--backend-config=tensorrt,version-compatible=true."
        )
    elif not any(wanted.runtime_version for wanted in requirements):
        versions = {plan.engine.runtime_version for plan in (*live, *plans) if not plan.is_rtx}
        if len(versions) > 1:
            yield (
                f"The plans here are for TensorRT {' and '.join(sorted(versions))}, and a server "
                "loads only those of its own version. Set runtime_version to have that checked."
            )
    if plugins := {f.name for e in engines for f in e.libraries if f.role == "plug-in"}:
        yield f"Triton needs {', '.join(sorted(plugins))} in --backend-config=tensorrt,plugins=…."
    served = [gpu for plan in live if not plan.is_rtx for gpu in plan.engine.gpus]
    if dropped := unserved_gpus(plans, served):
        yield (
            f"The version before has a plan for {', '.join(dropped)}, and this one has none. Set "
            "gpus to have that refused."
        )
    if live and live[0].record.name != plans[0].record.name:
        yield f"The version before is of the model {live[0].record.name}."


def read_triton_config(target: FileTarget) -> str | None:
    data = target.read("", CONFIG_FILE)
    return None if data is None else data.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def config_to_write(target: FileTarget, plans: Sequence[Plan], present: str | None) -> str | None:
    """The text of config.pbtxt for the plans, or None if the `present` text can stay."""
    folder = target.location("")
    name = PurePath(folder).name
    if not is_text(name):
        raise UsageError(
            f"{path_text(folder)} has a name that is not UTF-8, which Triton cannot take as a "
            "model's name. Name another folder."
        )
    text = render_config(plans, name)
    if present is None or is_unedited(present):
        return None if present == text else text
    if problems := find_conflicts(present, plans, name):
        raise UsageError(
            f"The {CONFIG_FILE} for {folder} was edited, and does not fit this engine: "
            f"{'; '.join(problems)}. Correct it, or remove it to have a new one written."
        )
    return None


def update_triton_config(target: FileTarget, version: str, plans: Sequence[Plan]) -> None:
    """It follows the version, so that an earlier one is never served under a later one's config."""
    present = read_triton_config(target)
    if (
        version != target.versions()[-1]
        or (text := config_to_write(target, plans, present)) is None
    ):
        return
    if present is not None:
        notice(
            f"warning: Version {version} has other inputs, outputs, batch sizes or GPUs, so the "
            f"{CONFIG_FILE} in {target.location('')} was rewritten. Earlier versions may no longer "
            "load."
        )
    target.write("", CONFIG_FILE, text.encode())
