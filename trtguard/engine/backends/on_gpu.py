"""Measuring the engine itself, where a GPU that it targets is present."""

import functools
from collections.abc import Callable, Mapping

import numpy as np

from trtguard.calib.data.samples import Samples
from trtguard.core import progress
from trtguard.core.cleared import Cleared
from trtguard.core.errors import UsageError
from trtguard.core.evidence import Measurement
from trtguard.core.signature import ShapeRange
from trtguard.engine.accuracy.gate import measure_outputs, require_within_budget
from trtguard.engine.backends import worker
from trtguard.engine.backends.building import Engine, tensorrt_process
from trtguard.engine.backends.inference import Arrays, UnmeasurableError
from trtguard.engine.backends.job import TensorRtOptions
from trtguard.engine.graphs import Graph
from trtguard.engine.options import GraphOptions


def measure_engine(
    cleared: Cleared,
    options: GraphOptions,
    graph: Graph,
    engine: Engine,
    tensorrt: TensorRtOptions,
    profile: Mapping[str, ShapeRange],
    evaluation: Samples,
) -> Measurement:
    """The engine's own measurement if it can run here, else the graph's. Raises AccuracyError."""
    toolkit = tensorrt.toolkit
    if not toolkit.can_run_engines:
        return graph.measurement
    with tensorrt_process(f"running {engine.path.name}") as child:
        call = functools.partial(child.call, timeout=tensorrt.timeout)
        on_gpu = functools.partial(call, worker.run, toolkit.backend, engine.path)
        try:
            run = functools.partial(_in_profile, on_gpu, profile=profile)
            metrics = measure_outputs(cleared, options, graph.measurement, evaluation, run)
            sample = next(iter(evaluation.batches(1))).feeds
            typical = {
                name: np.resize(array, profile[name].opt) if name in profile else array
                for name, array in sample.items()
            }
            latency = call(worker.latency_ms, toolkit.backend, engine.path, typical)
        except UnmeasurableError as cause:
            message = f"{engine.path.name} could not be measured on the GPU: {cause}."
            if graph.flagged and graph.precision != "fp32":
                raise UsageError(
                    f"{message} TensorRT 10 chooses its own precisions, so the graph is no proof "
                    "for it. Give shapes that cover the samples, or use another --backend."
                ) from None
            progress.notice(f"{message} The graph's figures stand for it.")
            return graph.measurement
    measurement = graph.measurement.model_copy(
        update={"measured": "engine", "metrics": metrics, "latency_ms": round(latency, 4)}
    )
    require_within_budget(measurement)
    return measurement


def _in_profile(
    run: Callable[[Arrays], Arrays], feeds: Arrays, profile: Mapping[str, ShapeRange]
) -> Arrays:
    """Split or fill a batch so that its size is one that the engine was built for."""
    spans = [span for span in profile.values() if span.min]
    sizes = {len(feeds[name]) for name, span in profile.items() if span.min}
    if len(sizes) != 1:
        return run(feeds)
    size = sizes.pop()
    step = min(max(size, *(span.min[0] for span in spans)), *(span.max[0] for span in spans))
    if step == size:
        return run(feeds)
    parts = [
        run({name: a[rows] if name in profile else a for name, a in feeds.items()})
        for rows in (np.arange(start, start + step) % size for start in range(0, size, step))
    ]
    if any(array.shape[:1] != (step,) for array in parts[0].values()):
        raise UnmeasurableError(
            "its outputs have no batch axis, and the batch is outside its profile"
        )
    return {name: np.concatenate([part[name] for part in parts])[:size] for name in parts[0]}
