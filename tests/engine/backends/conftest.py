from pathlib import Path

import pytest

from trtguard.core.config.build import BuildSettings
from trtguard.engine.backends.building import build_engine, shared_tensorrt
from trtguard.engine.backends.job import EngineJob
from trtguard.engine.backends.options import open_tensorrt, save_timing_cache


@pytest.fixture
def plan(tmp_path_factory):
    """Build one plan from an ONNX file as it stands. `more` are `[build]` settings."""

    def build(path, precision="fp32", *, profiles=({},), values=None, weak=None, macs=None, **more):
        settings, path = BuildSettings(**more), Path(path)
        with shared_tensorrt():
            options = open_tensorrt(settings, [precision], tmp_path_factory.mktemp("tools"))
            plan = path.with_suffix(".engine")
            job = EngineJob(options, precision, path, plan, profiles, values or {}, weak)
            engine = build_engine(job, macs or {})
        save_timing_cache(settings, options)
        return engine

    return build
