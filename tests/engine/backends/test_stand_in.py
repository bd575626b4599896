"""The stand-in may offer nothing that the real libraries lack."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import stand_in

BINDINGS = Path(__file__).parents[3] / ".tools/bindings"
HELPERS = ("Strict", "Subclassed", "calibrate", "choose_kernels", "shape_tensors")
LIST_NAMES = """
import enum, inspect, json, {0} as module
names = {{}}
for name, thing in vars(module).items():
    is_own = getattr(thing, "__module__", "").startswith(module.__name__)
    if name.startswith("_") or not is_own or name in {1}:
        continue
    members = thing.__members__ if isinstance(thing, enum.EnumMeta) else vars(thing)
    names[name] = {{
        member: list(inspect.signature(value).parameters)[1:] if inspect.isfunction(value) else []
        for member, value in members.items() if not member.startswith("_")
    }}
print(json.dumps(names))
"""


def offered(module):
    environment = os.environ | {"PYTHONPATH": str(Path(stand_in.__file__).parent)}
    command = [sys.executable, "-c", LIST_NAMES.format(module, HELPERS)]
    return json.loads(subprocess.check_output(command, env=environment))


def real_words(backend):
    """The bindings cannot be imported without the library, but their names can be read."""
    files = [p for p in (BINDINGS / backend).glob("tensorrt_bindings/*") if p.is_file()]
    if not files and not os.environ.get("CI"):
        pytest.skip("`make bindings` downloads the real bindings")
    return b"\0".join(path.read_bytes() for path in files).decode("latin-1")


@pytest.mark.parametrize("backend", stand_in.VERSIONS)
def test_every_class_method_and_argument_is_in_the_real_bindings(monkeypatch, backend):
    stand_in.install(monkeypatch, backend)
    names = offered("tensorrt")
    wanted = {w for n, ms in names.items() for m, args in ms.items() for w in (n, m, *args)}
    real = real_words(backend)
    assert len(wanted) > 70
    assert sorted(word for word in wanted if word not in real) == []
    assert ("IInt8EntropyCalibrator2" in names) == ("IInt8EntropyCalibrator2" in real)


def test_the_calibrator_keeps_to_the_real_docstrings():
    real = re.sub(r"\s+", " ", real_words("trt10"))
    for method in ("get_batch_size", "get_batch", "read_calibration_cache"):
        assert f"{method}(self" in real or f"def {method}(" in real or f"\0{method}\0" in real
    assert "device memory pointers" in real
    assert "write_calibration_cache" in real


def test_every_cuda_call_is_in_the_real_driver_bindings(monkeypatch):
    from cuda.bindings import driver

    stand_in.install(monkeypatch, "trt10")
    names = offered("cuda.bindings.driver")
    assert "cuMemAlloc" in names
    for name, members in names.items():
        assert all(hasattr(getattr(driver, name), member) for member in members)
        assert hasattr(driver, name)
