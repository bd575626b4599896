"""The requirements that only an engine can meet: its INT8 share, its speed and its target."""

from collections.abc import Iterator, Sequence

from trtguard.core.config.release import Requirements
from trtguard.core.engine_account import BuilderSettings
from trtguard.core.evidence import EngineRecord
from trtguard.core.record import QUANTISED
from trtguard.release.check import Check, check_of

_TARGET_SETTINGS = ("runtime", "runtime_version", "gpus", "platform")
ENGINE_SETTINGS = ("min_int8_share", "min_speedup", *_TARGET_SETTINGS)
NO_ENGINES = "the bundle holds only graphs"
COMPILE_IT = "Make engines of it with `trtguard compile`, and release that bundle."

_AMPERE = 80
_JETSON_AND_DRIVE = ("sm87", "sm101", "sm110")  # They have no hardware compatibility.
# The only major versions of TensorRT whose version-compatible engines load in a later one.
_LOADS_IN_LATER_MAJOR = {8: 10, 10: 11}


def check_engines(engines: Sequence[EngineRecord], wanted: Requirements) -> Iterator[Check]:
    """One check for each such requirement that is set. With no engine, each of them fails."""
    checks = []
    if wanted.min_int8_share is not None:
        checks.append(_int8_share(engines, wanted.min_int8_share))
    if wanted.min_speedup is not None:
        checks.append(_speedup(engines, wanted.min_speedup))
    if any(getattr(wanted, name) for name in _TARGET_SETTINGS):
        checks.append(_target(engines, wanted))
    for check in checks:
        yield check if engines else check_of(check.name, [NO_ENGINES], "", COMPILE_IT)


def _int8_share(engines: Sequence[EngineRecord], least: float) -> Check:
    name = "INT8 share"
    engine = next((each for each in engines if each.precision == "int8"), None)
    if engine is None:
        step = "Release one, or remove min_int8_share from the policy."
        return check_of(name, ["no INT8 engine is being released"], "", step)
    if (share := engine.quantised_share) is None:
        step = (
            "The graph's share is no proof. Run `trtguard compile` on the bundle, with a TensorRT "
            "that lists the engine's layers."
        )
        return check_of(name, ["the bundle does not say how much of the engine is INT8"], "", step)
    found = f"{100 * share:.6g}% of the engine's multiply-accumulates are in INT8"
    problems = [] if share >= least else [f"{found}, below {100 * least:g}%"]
    return check_of(name, problems, found, "engines.json lists the layers that are not.")


def _speedup(engines: Sequence[EngineRecord], least: float) -> Check:
    name = "speed-up"
    speedups = {
        engine.precision: engine.account.speedup if engine.account else None
        for engine in engines
        if engine.precision in QUANTISED
    }
    if not speedups:
        step = "Release one, or remove min_speedup from the policy."
        return check_of(name, ["no INT8 or FP8 engine is being released"], "", step)
    if untimed := [precision for precision, speedup in speedups.items() if speedup is None]:
        problems = [f"{precision} was not timed against an FP16 engine" for precision in untimed]
        step = "Build or `trtguard compile` both engines on a GPU that can run them."
        return check_of(name, problems, "", step)
    found = {p: f"{p} is {speedup:.4g} times as fast as FP16" for p, speedup in speedups.items()}
    slow = [f"{found[p]}, below {least:g}" for p, s in speedups.items() if not (s or 0) >= least]
    step = "Release the FP16 engine under a policy that allows it, or try another back end."
    return check_of(name, slow, "; ".join(found.values()), step)


def _target(engines: Sequence[EngineRecord], wanted: Requirements) -> Check:
    problems = []
    for engine in engines:
        if (wanted.runtime or engine.runtime) != engine.runtime:
            problems.append(f"built for {engine.runtime}, and the target runs {wanted.runtime}")
        if wanted.runtime_version and not _loads_in_version(engine, wanted.runtime_version):
            problems.append(
                f"built for version {engine.runtime_version}, and the target runs "
                f"{wanted.runtime_version}"
            )
        if others := [gpu for gpu in wanted.gpus if not loads_on(engine, gpu)]:
            problems.append(
                f"built for {', '.join(engine.gpus)}, and the target has {', '.join(others)}"
            )
        if (wanted.platform or engine.platform) != engine.platform:
            problems.append(
                f"built on {engine.platform or 'an unknown platform'}, and the target is "
                f"{wanted.platform}"
            )
    fine = f"the runtime and {', '.join(wanted.gpus) or 'the GPUs'} can load it"
    step = "Build again for the target, or run `trtguard compile` there."
    return check_of("target", list(dict.fromkeys(problems)), fine, step)


def _loads_in_version(engine: EngineRecord, version: str) -> bool:
    """Only the parts of `version` that are given are compared."""
    target = version.split(".")
    built = engine.runtime_version.split(".")[: len(target)]
    if built == target:
        return True
    if not _compatibility(engine).version_compatible or not all(map(str.isdecimal, built)):
        return False
    old, new = [*map(int, built)], [*map(int, target)]
    return new >= old and new[0] in (old[0], _LOADS_IN_LATER_MAJOR.get(old[0]))


def loads_on(engine: EngineRecord, gpu: str) -> bool:
    if gpu in engine.gpus:
        return True
    return _compatibility(engine).hardware_compatible and all(
        int(each.removeprefix("sm")) >= _AMPERE and each not in _JETSON_AND_DRIVE
        for each in (gpu, *engine.gpus)
    )


def _compatibility(engine: EngineRecord) -> BuilderSettings:
    """The engine's settings, if it is for standard TensorRT: only there do these rules hold."""
    return (engine.settings if engine.runtime == "tensorrt" else None) or BuilderSettings()
