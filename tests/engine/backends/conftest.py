import pytest

from trtguard.core.config.build import BuildSettings
from trtguard.core.evidence import Measurement
from trtguard.engine.backends.building import build_engine, choose_toolkit
from trtguard.engine.backends.job import TensorRtOptions
from trtguard.engine.graphs import Graph


@pytest.fixture
def plan():
    """Build one plan from an ONNX file as it stands."""

    def build(
        path,
        precision="fp32",
        *,
        profile=None,
        ranges=None,
        data=None,
        kept=None,
        values=None,
        **more,
    ):
        settings = BuildSettings(**more)
        measured = Measurement(precision=precision, measured="graph", metrics=(), **(kept or {}))
        graph = Graph(precision, path, measured, ranges or {}, (), {}, None)
        toolkit = choose_toolkit(settings.backend, settings.gpus)
        options = TensorRtOptions(toolkit, settings.workspace, settings.timeout)
        return build_engine(graph, options, profile or {}, data, values or {})

    return build
