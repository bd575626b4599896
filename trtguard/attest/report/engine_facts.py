"""What is known of each engine, in the words that the summary, the report and a review share.

A graph's figure is always called the graph's: only TensorRT's own account speaks for an engine.
"""

from collections.abc import Iterator

from trtguard.core.engine_account import BuilderSettings
from trtguard.core.evidence import BackendName, BuildRecord, EngineRecord, Measurement, TrialRun
from trtguard.core.record import QUANTISED, Precision
from trtguard.core.report import count

_SOURCES = {"inspector": "the engine inspector", "builder-log": "TensorRT's build log"}
_BUILT_FROM = {
    "graph": "the graph's own types and scales",
    "flags": "TensorRT 10's precision flags",
    "calibrator": "TensorRT 10's own calibration",
    "cache": "trtguard's ranges, in a calibration cache",
}


def loads_in(engine: EngineRecord) -> str:
    """The runtime and the GPUs that can load the engine."""
    settings = engine.settings or BuilderSettings()
    runtime = f"{engine.runtime} {engine.runtime_version}"
    later = " or later (version compatible)" * settings.version_compatible
    others = ", and Ampere or newer (hardware compatible)" * settings.hardware_compatible
    return f"{runtime}{later} on {', '.join(engine.gpus)}{others}"


def graph_share(measurement: Measurement) -> float:
    """The share of an INT8 or FP8 graph's work that is in that type."""
    of_graph = measurement.with_graph_shares()
    return of_graph.fp8_share if measurement.precision == "fp8" else of_graph.int8_share


def describe_share(record: BuildRecord, precision: Precision) -> Iterator[str]:
    """How much of the work is in INT8 or FP8, and who says so. Other precisions yield nothing."""
    if precision not in QUANTISED:
        return
    name, in_graph = precision.upper(), percent(graph_share(record.measurement(precision)))
    of_graph = f"{in_graph} of the graph's multiply-accumulates are in {name}"
    engine = next((each for each in record.engines if each.precision == precision), None)
    if engine is None:
        yield of_graph
    elif engine.account is None or (share := engine.quantised_share) is None:
        yield f"the engine's {name} share is unknown; {of_graph}"
    else:
        source = _SOURCES[engine.account.source]
        said = f"{percent(share)} of the multiply-accumulates are in {name} in the engine"
        yield f"{said}, by {source}" + f"; {in_graph} in the graph" * (percent(share) != in_graph)


def describe_engine(record: BuildRecord, engine: EngineRecord) -> Iterator[str]:
    """The engine's size and speed, its share, and how it was built and tried, a line each."""
    yield _size_and_speed(record, engine)
    yield from describe_share(record, engine.precision)
    if engine.settings:
        yield from _settings(engine.settings, engine.backend)
    if engine.trial and not engine.trial.skipped and not engine.trial.not_finite:
        yield _trial(engine.trial)


def engine_cautions(record: BuildRecord) -> list[str]:
    """The sentences that whoever releases these engines must not miss."""
    cautions = []
    for engine in record.engines:
        if engine.account and engine.account.caution:
            cautions.append(engine.account.caution)
        if engine.trial and engine.trial.not_finite:
            names = ", ".join(f'"{name}"' for name in engine.trial.not_finite)
            cautions.append(
                f"On made-up inputs, the {engine.precision.upper()} engine returned infinite or "
                f"NaN values in {names}. Try it on real ones before you release it."
            )
    return cautions


def not_run(record: BuildRecord) -> list[str]:
    """Which compiled engines were not run, and why."""
    reasons: dict[str, list[str]] = {}
    for engine in record.engines:
        if engine.trial and engine.trial.skipped:
            reasons.setdefault(engine.trial.skipped, []).append(engine.precision.upper())
    return [f"{', '.join(names)} not measured, as {reason}" for reason, names in reasons.items()]


def _size_and_speed(record: BuildRecord, engine: EngineRecord) -> str:
    account, parts = engine.account, []
    if account and account.kernels is not None:
        parts.append(count(account.kernels, "kernel"))
    if account and account.activation_bytes is not None:
        parts.append(f"{_size(account.activation_bytes)} of activations read and written")
    parts = parts or ["TensorRT gave no account of its kernels"]
    # The first release recorded the latency with the accuracy alone.
    timed = (m.latency_ms for m in record.accuracy.measurements if m.precision == engine.precision)
    if (latency := (account and account.latency_ms) or next(timed, None)) is not None:
        parts.append(f"{latency:.2f} ms")
    if account and account.speedup is not None and engine.precision != "fp16":
        parts.append(f"{account.speedup:.2f} times as fast as FP16")
    return ", ".join(parts)


def _settings(settings: BuilderSettings, backend: BackendName) -> Iterator[str]:
    if backend == "trt10":  # The others have only one way.
        yield f"built from {_BUILT_FROM[settings.built_from]}"
    if settings.fallback_reason:
        yield settings.fallback_reason
    if settings.optimization_level is not None:
        yield f"built at optimisation level {settings.optimization_level}"
    if settings.timing_cache_sha256:
        yield f"built with the timing cache {settings.timing_cache_sha256[:16]}"


def _trial(trial: TrialRun) -> str:
    ran = "ran on made-up inputs, with finite outputs"
    if trial.compared_with is None or trial.snr_db is None:
        return ran
    return f"{ran} at an SNR of {trial.snr_db:.1f} dB to {trial.compared_with.upper()} (not gated)"


def percent(share: float) -> str:
    """Whole percents, which never round a part up to the whole or down to nothing."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def _size(size: int) -> str:
    return f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"
