"""What TensorRT says that it built: the records of `engines.json`."""

from typing import Literal

from trtguard.core.record import Precision, Record

ENGINES_FILE = "engines.json"


class LayerAccount(Record):
    """One of the model's layers, and the type that the engine multiplies its values in."""

    name: str
    precision: Precision | Literal["unknown"]


class EngineAccount(Record):
    """TensorRT's own account of one engine. With the source "unknown", its figures are None."""

    precision: Precision
    source: Literal["inspector", "builder-log", "unknown"]
    int8_share: float | None = None  # Of the model's multiply-accumulates.
    fp8_share: float | None = None
    kernels: int | None = None
    # Read and written by all kernels, at the tuned shapes. None if the listing leaves sizes open.
    activation_bytes: int | None = None
    layers: tuple[LayerAccount, ...] = ()
    warnings: tuple[str, ...] = ()  # TensorRT's.
    latency_ms: float | None = None
    speedup: float | None = None  # The FP16 engine's measured latency over this one's.
    caution: str | None = None  # A sentence, if this engine is unlikely to beat the FP16 one.


class EngineAccounts(Record):
    version: Literal[1] = 1
    engines: tuple[EngineAccount, ...]


class BuilderSettings(Record):
    """How TensorRT was asked to build one engine."""

    # What set its precisions: the graph's types and Q/DQ nodes, or TensorRT 10's flags, with its
    # own calibration or with trtguard's ranges in a calibration cache.
    built_from: Literal["graph", "flags", "calibrator", "cache"] = "graph"
    # Why TensorRT 10's engine from flags was set aside, if this one was built in its place.
    fallback_reason: str | None = None
    timing_cache_sha256: str | None = None  # Of the cache that the builder started from.
    optimization_level: int | None = None
    version_compatible: bool = False
    hardware_compatible: bool = False
