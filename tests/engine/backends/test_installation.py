"""A GPU that cannot be used is never reported as absent, and never passed over in silence."""

import pytest

from tests.support import stand_in
from trtguard.core.errors import UsageError
from trtguard.engine.backends.building import choose_toolkit


@pytest.mark.parametrize(
    ("fault", "machine", "message"),
    [
        ("cuda-12-driver", {}, r'runs CUDA 12\.4, .* needs CUDA 13\..* "\.\[trt10-cu12\]"'),
        ("cuda-12-driver", {"wheels": False}, "cannot start: CUDA initialization failure"),
        ("no-bindings", {}, "cuda-bindings package, which does not load"),
        ("broken-driver", {}, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"),
        ("", {"version": "8.6.1.post1"}, r"8\.6\.1\.post1 is installed.*--cache-version 8\.6\.1`"),
    ],
)
def test_what_keeps_standard_tensorrt_from_the_gpu_is_named(monkeypatch, fault, machine, message):
    stand_in.install(monkeypatch, "trt10", fault, **machine)
    with pytest.raises(UsageError, match=message):
        choose_toolkit("auto", ())


def test_the_cuda_12_wheels_work_with_a_cuda_12_driver(monkeypatch):
    stand_in.install(monkeypatch, "trt10", "cuda-12-driver", cuda=12)
    assert choose_toolkit("auto", ()).can_run_engines


def test_rtx_still_builds_for_a_gpu_whose_driver_is_too_old_to_run_the_plan(monkeypatch):
    stand_in.install(monkeypatch, "trt10", "cuda-12-driver", gpu=89)
    toolkit = choose_toolkit("rtx", ("sm89",))
    assert not toolkit.can_run_engines
    assert "pip install tensorrt-rtx-cu12" in toolkit.gpu_fault


def test_the_other_major_version_is_not_called_missing(monkeypatch):
    stand_in.install(monkeypatch, "trt11")
    with pytest.raises(UsageError, match=r"TensorRT 11\.4\S* is installed\. Use --backend trt11"):
        choose_toolkit("trt10", ())
