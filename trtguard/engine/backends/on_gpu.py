"""Measuring the engine itself, where a GPU that it targets is present."""

import functools

import numpy as np

from trtguard.calib.data.samples import Samples
from trtguard.core import progress
from trtguard.core.cleared import Cleared
from trtguard.core.errors import UsageError
from trtguard.core.evidence import Measurement
from trtguard.engine.accuracy.gate import engine_measurement, require_within_budget
from trtguard.engine.backends import worker
from trtguard.engine.backends.building import Engine, tensorrt_process
from trtguard.engine.backends.inference import Arrays, UnmeasurableError
from trtguard.engine.backends.job import TensorRtOptions
from trtguard.engine.graphs import Graph
from trtguard.engine.options import GraphOptions
from trtguard.model.profile import Profile


def measure_engine(
    cleared: Cleared,
    options: GraphOptions,
    graph: Graph,
    engine: Engine,
    tensorrt: TensorRtOptions,
    profile: Profile,
    evaluation: Samples,
) -> Measurement:
    """The engine's own measurement if it can run here, else the graph's. Raises AccuracyError."""
    toolkit = tensorrt.toolkit
    if not toolkit.can_run_engines:
        return graph.measurement
    with tensorrt_process(f"running {engine.path.name}", tensorrt) as child:
        call = functools.partial(child.call, timeout=tensorrt.timeout)
        on_gpu = functools.partial(call, worker.run, toolkit.backend, engine.path)
        try:
            measurement = engine_measurement(
                cleared, options, graph.measurement, evaluation, on_gpu
            )
            typical = _at_tuned_shapes(next(iter(evaluation.batches(1))).feeds, profile)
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
    require_within_budget(measurement)
    return measurement.model_copy(update={"latency_ms": round(latency, 4)})


def _at_tuned_shapes(feeds: Arrays, profile: Profile) -> Arrays:
    tuned = dict(feeds)
    for name, span in profile.shapes.items():
        tuned[name] = np.resize(feeds[name], span.opt)
    for name, span in profile.shape_values.items():
        tuned[name] = np.array(span.opt, feeds[name].dtype).reshape(feeds[name].shape)
    return tuned
