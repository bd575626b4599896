"""Building, gating and trying a compiled bundle's engines. This runs in the sandbox."""

from collections.abc import Mapping
from pathlib import Path

from trtguard.core import progress
from trtguard.core.config.build import BuildSettings
from trtguard.core.evidence import BuildRecord, EngineRecord, Precision
from trtguard.core.record import QUANTISED
from trtguard.engine.backends import comparison
from trtguard.engine.backends.building import build_from_graph, shared_tensorrt
from trtguard.engine.backends.options import open_tensorrt, save_timing_cache
from trtguard.pipeline.compiling.trial import try_engines


def compile_engines(
    record: BuildRecord,
    graphs: Mapping[Precision, Path],
    settings: BuildSettings,
    least_share: float,
    tools: Path,
) -> tuple[EngineRecord, ...]:
    """Write each graph's engine beside it. `tools` is a private folder for the plug-ins."""
    engines = {}
    with shared_tensorrt():
        options = open_tensorrt(settings, graphs, tools)
        assert options
        for precision, graph in graphs.items():
            backend = options.toolkit.backend
            progress.notice(f"Building the {precision.upper()} engine with {backend}")
            macs = _layer_work(record, precision, graph)
            engine = build_from_graph(
                precision, graph, macs, options, record.profiles, record.shape_values
            )
            comparison.require_engine_share(engine, least_share)
            engines[graph.with_name(engine.file)] = engine
        tried = list(try_engines(record, engines, options))
    save_timing_cache(settings, options)
    return comparison.compare_with_fp16(tried)


def _layer_work(record: BuildRecord, precision: Precision, graph: Path) -> Mapping[str, float]:
    if recorded := [each.macs for each in record.graphs if each.precision == precision]:
        return recorded[0]
    try:
        from trtguard.pipeline.compiling.layer_work import infer_macs
    except ImportError:
        macs, cause = {}, "onnx and onnx-ir, which could infer it, are not both installed"
    else:
        macs, cause = infer_macs(graph, record.profile), "the graph's shapes do not tell it"
    if not macs and precision in QUANTISED:
        progress.notice(
            f"warning: the bundle does not record its layers' work, and {cause}. So the engine's "
            f"{precision.upper()} share will be unknown. A new build of the model records it."
        )
    return macs
