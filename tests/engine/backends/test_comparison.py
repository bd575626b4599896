import pytest

from trtguard.core.engine_account import EngineAccount
from trtguard.core.errors import AccuracyError
from trtguard.core.evidence import EngineRecord, Measurement
from trtguard.engine.backends import comparison


def engine(precision, source="inspector", **figures):
    account = EngineAccount(precision=precision, source=source, **figures)
    return EngineRecord.model_construct(precision=precision, file="m.engine", account=account)


def compared(precision="int8", twin_ms=None, **figures):
    twin = engine("fp16", kernels=20, activation_bytes=100, latency_ms=twin_ms)
    first, second = comparison.compare_with_fp16([twin, engine(precision, **figures)])
    assert first is twin
    return second.account


@pytest.mark.parametrize(
    ("kernels", "moved", "evidence"),
    [
        (32, 194, "32 kernels against 20, and they move 1.9 times the bytes."),
        (18, 120, "18 kernels against 20, and they move 1.2 times the bytes."),
        (30, 70, "30 kernels against 20, and they move 0.7 times the bytes."),
        (23, None, "23 kernels against 20."),
        (22, 55, None),
        (20, None, None),
        (None, None, None),
    ],
)
def test_an_engine_that_does_more_than_its_fp16_twin_gets_a_caution(kernels, moved, evidence):
    account = compared(kernels=kernels, activation_bytes=moved)
    assert account.speedup is None
    assert evidence in account.caution if evidence else account.caution is None


def test_a_measured_latency_overrules_the_listing():
    fast = compared(twin_ms=3.0, latency_ms=2.0, kernels=40, activation_bytes=200)
    assert (fast.speedup, fast.caution) == (1.5, None)
    slow = compared("fp8", twin_ms=3.0, latency_ms=4.0, kernels=10, activation_bytes=50)
    assert slow.speedup == 0.75
    assert "FP8 engine is no faster" in slow.caution and "4 ms against 3 ms" in slow.caution
    wide = compared("fp32", twin_ms=3.0, latency_ms=6.0)
    assert (wide.speedup, wide.caution) == (0.5, None)


@pytest.mark.parametrize("precision", ["int8", "fp8"])
def test_the_engine_s_share_is_signed_and_gated_and_the_graph_s_is_kept(precision):
    share = f"{precision}_share"
    graph = Measurement(precision=precision, measured="graph", metrics=(), **{share: 0.9})
    built = engine(precision, **{"int8_share": 0.0, "fp8_share": 0.0, share: 0.25})
    signed = comparison.with_engine_shares(graph, built)
    assert (getattr(signed, share), getattr(signed, f"graph_{share}")) == (0.25, 0.9)
    comparison.require_engine_share(built, 0.25)
    with pytest.raises(AccuracyError, match=f"only 25.0% .* in {precision.upper()}, .* for 30%"):
        comparison.require_engine_share(built, 0.3)
    unknown = engine(precision, "unknown")
    assert comparison.with_engine_shares(signed, unknown) == graph
    comparison.require_engine_share(unknown, 0.3)
