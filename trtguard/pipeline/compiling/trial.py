"""Running and timing compiled engines on inputs that are made from the signature alone.

Such inputs are nothing like the data, so a quantised engine may differ widely from a float one on
them. What is seen is recorded, and never gated.
"""

import functools
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from trtguard.core.evidence import BuildRecord, EngineRecord, Precision, TrialRun
from trtguard.engine.backends import worker
from trtguard.engine.backends.building import tensorrt_process
from trtguard.engine.backends.comparison import with_latency
from trtguard.engine.backends.inference import Arrays
from trtguard.engine.backends.job import TensorRtOptions, Toolkit, UnmeasurableError

_SEED = 0
_MOST_SNR_DB = 120.0  # Equal outputs have an infinite one, which JSON cannot hold.


def try_engines(
    record: BuildRecord, engines: Mapping[Path, EngineRecord], options: TensorRtOptions
) -> Iterator[EngineRecord]:
    """Each plan's record with its trial and latency. The widest engine must come first."""
    widest: tuple[Precision, Arrays] | None = None
    for plan, engine in engines.items():
        try:
            outputs, latency = _run(record, plan, engine.precision, options)
        except UnmeasurableError as cause:
            yield engine.model_copy(update={"trial": TrialRun(skipped=str(cause))})
            continue
        yield with_latency(engine, latency).model_copy(update={"trial": judge(outputs, widest)})
        widest = widest or (engine.precision, outputs)


def _run(
    record: BuildRecord, plan: Path, precision: Precision, options: TensorRtOptions
) -> tuple[Arrays, float]:
    if not options.toolkit.can_run(precision):
        raise UnmeasurableError(_why_not(options.toolkit))
    arguments = (options.toolkit.backend, plan, made_up_inputs(record))
    with tensorrt_process(f"running {plan.name}", options) as child:
        call = functools.partial(child.call, timeout=options.timeout)
        return call(worker.run, *arguments), round(call(worker.latency_ms, *arguments), 4)


def made_up_inputs(record: BuildRecord) -> Arrays:
    """One batch at the tuned shapes, with values that almost any model can take."""
    random, feeds = np.random.default_rng(_SEED), {}
    for spec in record.inputs:
        span = record.profile.get(spec.name)
        shape = span.opt if span else tuple(n if isinstance(n, int) else 1 for n in spec.shape)
        if values := record.shape_values.get(spec.name):
            feeds[spec.name] = np.array(values.opt, spec.dtype).reshape(shape)
        elif "float" in spec.dtype:  # From 0 to 1, for a picture or a logarithm.
            feeds[spec.name] = random.random(shape, np.float32)
        elif spec.dtype == "uint8":
            feeds[spec.name] = random.integers(0, 256, shape, np.uint8)
        else:  # A one is a valid index, a length, and a mask that hides nothing.
            feeds[spec.name] = np.ones(shape, spec.dtype)
    return feeds


def judge(outputs: Arrays, widest: tuple[Precision, Arrays] | None) -> TrialRun:
    floats = {name: array for name, array in outputs.items() if array.dtype.kind not in "biu"}
    not_finite = tuple(name for name, array in floats.items() if not np.isfinite(array).all())
    if widest is None or not_finite:
        return TrialRun(not_finite=not_finite)
    precision, reference = widest
    ratios = []
    for name, array in floats.items():
        wanted = reference[name].astype(np.float64)
        if wanted.shape == array.shape and wanted.any() and np.isfinite(wanted).all():
            signal, noise = np.sum(wanted**2), np.sum((array.astype(np.float64) - wanted) ** 2)
            ratios.append(min(10 * np.log10(signal / noise) if noise else np.inf, _MOST_SNR_DB))
    if not ratios:
        return TrialRun()
    return TrialRun(compared_with=precision, snr_db=round(float(min(ratios)), 2))


def _why_not(toolkit: Toolkit) -> str:
    if toolkit.gpu is None:
        return "the machine that compiled had no GPU" + " that TensorRT could use" * bool(
            toolkit.gpu_fault
        )
    return f"the GPU of the machine that compiled ({toolkit.gpu.capability}) is not a target"
