"""trtexec's options: each reaches the builder and the record, or is refused with the reason."""

from pathlib import Path

import pytest

from tests.support import stand_in
from tests.support.models import tabular
from trtguard.core import progress
from trtguard.core.config.build import BuildSettings
from trtguard.core.digests import sha256_file
from trtguard.core.errors import UsageError
from trtguard.engine.backends.building import build_from_graph, shared_tensorrt
from trtguard.engine.backends.options import open_tensorrt, save_timing_cache


@pytest.fixture(autouse=True)
def one_process():
    with shared_tensorrt():
        yield


def opened(*precisions, **settings):
    return open_tensorrt(BuildSettings(**settings), precisions, Path())


def test_the_level_and_both_compatibilities_reach_the_builder_and_the_record(monkeypatch, plan):
    noted = stand_in.install(monkeypatch, "trt11")
    options = {"optimization_level": 0, "version_compatible": True, "hardware_compatible": True}
    record = plan(tabular(batch=1), gpus=["sm86"], **options).record
    (build,) = noted("build")
    assert (build["level"], build["hardware"]) == (0, "AMPERE_PLUS")
    assert build["flags"] == ["VERSION_COMPATIBLE"]
    assert record.settings.model_dump(include=set(options)) == options
    assert (record.gpus, record.account.source) == (("sm86", "sm90"), "inspector")  # So it loads.


def test_a_missing_lean_runtime_is_named(monkeypatch, plan):
    stand_in.install(monkeypatch, "trt11", "no-lean")
    with pytest.raises(UsageError, match=r"Install tensorrt-lean 11\.4"):
        plan(tabular(batch=1), version_compatible=True)


def test_a_back_end_refuses_all_that_it_lacks():
    lacking = {"timing_cache": "t.cache", "version_compatible": True, "hardware_compatible": True}
    with pytest.raises(UsageError, match=r"no --timing-cache.*no --version-c.*no --hardware-c"):
        opened(backend="rtx", **lacking)
    assert opened(backend="rtx", optimization_level=5).optimization_level == 5
    with pytest.raises(UsageError, match="none has no --optimization-level: it builds no engine"):
        opened(backend="none", optimization_level=0)
    assert opened("fp8", backend="none", gpus=["sm75"]) is None


def test_rtx_s_default_targets_narrow_to_each_precision_and_named_ones_must_have_it():
    toolkit = opened("fp16", "fp8", backend="rtx").toolkit
    assert toolkit.targets_for("fp16")[0] == toolkit.targets_for("bf16")[0] == "sm80"
    assert toolkit.targets_for("fp8") == ("sm89", "sm120", "sm121")
    with pytest.raises(UsageError, match=r"FP8 needs a GPU of sm89 or later, .* is for sm86\."):
        opened("fp8", backend="rtx", gpus=["sm86", "sm89"])
    with pytest.raises(UsageError, match="BF16 needs a GPU of sm80"):
        opened("bf16", backend="rtx", gpus=["sm75"])


def test_a_gpu_from_before_ampere_is_refused_what_it_lacks(monkeypatch):
    stand_in.install(monkeypatch, "trt10", gpu=75)
    with pytest.raises(UsageError, match=r"BF16 needs .* is for sm75"):
        opened("bf16")
    with pytest.raises(UsageError, match="from Ampere"):
        opened(hardware_compatible=True)


def test_a_timing_cache_is_made_then_reused_and_recorded_as_it_was_found(monkeypatch, plan):
    noted, cache = stand_in.install(monkeypatch, "trt11"), Path("new/timing.cache")
    assert plan(tabular(batch=1), timing_cache=cache).record.settings.timing_cache_sha256 is None
    digest, settings = sha256_file(cache), BuildSettings(timing_cache=cache)
    options = open_tensorrt(settings, [], Path())
    cache.write_text("changed after the snapshot")
    other = tabular("other.onnx", batch=1)
    other.write_bytes(other.read_bytes().replace(b"second", b"middle"))
    records = [build_from_graph("fp32", g, {}, options, [{}]) for g in (other, Path("model.onnx"))]
    assert [record.settings.timing_cache_sha256 for record in records] == [digest] * 2
    save_timing_cache(settings, options)
    plan(other, timing_cache=cache)
    assert [build["timed"] for build in noted("build")] == [5, 1, 0, 0]


def test_a_damaged_or_foreign_timing_cache_is_neither_used_nor_overwritten(monkeypatch, plan):
    stand_in.install(monkeypatch, "trt11")
    cache = Path("timing.cache")
    for content in (b"\xff my notes", b'{"gpu": 86}', b'{"version": "10.3.0"}', b"crash"):
        cache.write_bytes(content)
        with progress.held(notices := []):
            record = plan(tabular(batch=1), timing_cache=cache).record
        assert (cache.read_bytes(), record.settings.timing_cache_sha256) == (content, None)
        assert "timing.cache is damaged, or no timing cache of this TensorRT" in notices[0]
    with pytest.raises(UsageError, match="wheels is not a file"):
        opened(timing_cache="wheels")
    with pytest.raises(UsageError, match="Put it outside --out"):
        opened(timing_cache="out/timing.cache", out="out")
