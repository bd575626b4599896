"""Measuring the engine itself, where a GPU that it targets is present."""

import functools
from pathlib import Path

import numpy as np

from trtguard.calib.data.samples import Samples
from trtguard.core.cleared import Cleared
from trtguard.core.evidence import Measurement
from trtguard.engine.accuracy.gate import engine_measurement, require_within_budget
from trtguard.engine.backends import worker
from trtguard.engine.backends.building import tensorrt_process
from trtguard.engine.backends.inference import Arrays
from trtguard.engine.backends.job import TensorRtOptions
from trtguard.engine.options import GraphOptions
from trtguard.model.profile import Profile


def measure_engine(
    cleared: Cleared,
    options: GraphOptions,
    graph: Measurement,
    plan: Path,
    tensorrt: TensorRtOptions,
    profile: Profile,
    evaluation: Samples,
) -> Measurement:
    """A plan's accuracy and its latency. Raises AccuracyError or UnmeasurableError."""
    backend = tensorrt.toolkit.backend
    with tensorrt_process(f"running {plan.name}", tensorrt) as child:
        call = functools.partial(child.call, timeout=tensorrt.timeout)
        on_gpu = functools.partial(call, worker.run, backend, plan)
        measurement = engine_measurement(cleared, options, graph, evaluation, on_gpu)
        typical = _at_tuned_shapes(next(iter(evaluation.batches(1))).feeds, profile)
        latency = call(worker.latency_ms, backend, plan, typical)
    require_within_budget(measurement)
    return measurement.model_copy(update={"latency_ms": round(latency, 4)})


def _at_tuned_shapes(feeds: Arrays, profile: Profile) -> Arrays:
    tuned = dict(feeds)
    for name, span in profile.shapes.items():
        tuned[name] = np.resize(feeds[name], span.opt)
    for name, span in profile.shape_values.items():
        tuned[name] = np.array(span.opt, feeds[name].dtype).reshape(feeds[name].shape)
    return tuned
