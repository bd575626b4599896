"""Judging engines by their accounts: the share that is signed and gated, and INT8 against FP16.

Nothing here runs a model, so `build` and `compile` share it.
"""

from collections.abc import Sequence

from trtguard.core.engine_account import EngineAccount
from trtguard.core.errors import AccuracyError
from trtguard.core.evidence import EngineRecord, Measurement
from trtguard.core.record import QUANTISED

_LEAST_SPEEDUP = 1.05  # A smaller gain is within the noise of timing.
_MOST_MORE_KERNELS = 1.25


def with_engine_shares(measurement: Measurement, engine: EngineRecord) -> Measurement:
    """A measurement with the engine's INT8 and FP8 shares, and the graph's kept beside them.

    Where TensorRT gave no account the graph's shares stand, and the `graph_` fields stay unset.
    """
    measurement, shares = measurement.with_graph_shares(), dict[str, float]()
    account = engine.known_account
    for field, built in (("int8_share", account.int8_share), ("fp8_share", account.fp8_share)):
        if built is not None and (built or getattr(measurement, field)):
            shares |= {field: built, f"graph_{field}": getattr(measurement, field)}
    return measurement.model_copy(update=shares)


def require_engine_share(engine: EngineRecord, least: float) -> None:
    """Raise AccuracyError if an INT8 or FP8 engine does less than `least` of its work in that."""
    if (share := engine.quantised_share) is None or share >= max(least, 1e-9):
        return
    unknown = sum(layer.precision == "unknown" for layer in engine.known_account.layers)
    unlisted = f" It does not say how it runs {unknown} of the layers." if unknown else ""
    raise AccuracyError(
        f"By TensorRT's own account, {engine.file} does only {share:.1%} of the "
        f'multiply-accumulates in {engine.precision.upper()}, and "quantize.min_int8_share" asks '
        f"for {least:.0%}.{unlisted} Nothing was signed. Build with --precision fp16, try another "
        "--backend or GPU, or lower that setting."
    )


def with_latency(engine: EngineRecord, latency_ms: float | None) -> EngineRecord:
    """The record with the engine's measured latency in its account."""
    return _amended(engine, latency_ms=latency_ms)


def compare_with_fp16(engines: Sequence[EngineRecord]) -> tuple[EngineRecord, ...]:
    """The records with `speedup` and `caution` set, if one is FP16. Call `with_latency` first."""
    twin = next((each.account for each in engines if each.precision == "fp16"), None)
    return tuple(
        _compared(each, each.account, twin) if twin and each.account not in (None, twin) else each
        for each in engines
    )


def _compared(engine: EngineRecord, own: EngineAccount | None, twin: EngineAccount) -> EngineRecord:
    assert own
    speedup = twin.latency_ms / own.latency_ms if twin.latency_ms and own.latency_ms else None
    caution, name = None, engine.precision.upper()
    if engine.precision not in QUANTISED:
        pass
    elif speedup is None:
        if evidence := _more_work(own, twin):
            caution = (
                f"The {name} engine is unlikely to be faster than the FP16 one: {evidence}. Time "
                "both on the GPU that will serve them."
            )
    elif speedup < _LEAST_SPEEDUP:
        caution = (
            f"The {name} engine is {'hardly' if speedup > 1 else 'no'} faster than the FP16 one on "
            f"this GPU: it takes {own.latency_ms:.3g} ms against {twin.latency_ms:.3g} ms."
        )
    return _amended(engine, speedup=speedup and round(speedup, 3), caution=caution)


def _more_work(own: EngineAccount, twin: EngineAccount) -> str | None:
    """How an engine does more than its twin, if it does. Narrow types gain by moving less."""
    if not (own.kernels and twin.kernels):
        return None
    kernels = f"it has {own.kernels} kernels against {twin.kernels}"
    if not (own.activation_bytes and twin.activation_bytes):
        return kernels if own.kernels > twin.kernels else None
    ratio = own.activation_bytes / twin.activation_bytes
    if ratio >= 1 or own.kernels > _MOST_MORE_KERNELS * twin.kernels:
        return f"{kernels}, and they move {ratio:.1f} times the bytes"
    return None


def _amended(engine: EngineRecord, **fields: object) -> EngineRecord:
    account = engine.account and engine.account.model_copy(update=fields)
    return engine.model_copy(update={"account": account})
