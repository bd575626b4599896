import pytest

from trtguard.core.config.build import BuildSettings
from trtguard.core.evidence import Measurement
from trtguard.engine.backends.plans import build_engine, choose_toolkit
from trtguard.engine.graphs import Graph


@pytest.fixture
def plan():
    """Build one plan from an ONNX file as it stands."""

    def build(path, precision="fp32", *, profile=None, ranges=None, data=None, kept=None, **more):
        settings = BuildSettings(**more)
        measured = Measurement(precision=precision, measured="graph", metrics=(), **(kept or {}))
        graph = Graph(precision, path, measured, ranges or {}, (), None)
        return build_engine(graph, choose_toolkit(settings), profile or {}, settings, data)

    return build
