"""Opening a model in onnxruntime on the CPU."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Read when onnxruntime is imported.

from onnxruntime import InferenceSession, SessionOptions

__all__ = ["InferenceSession", "open_session"]


def open_session(
    model: Path | bytes,
    *,
    threads: int | None = None,
    fixed_shapes: bool = True,
    trust_axis_names: bool = True,
    entries: Mapping[str, str] | None = None,
    disabled_optimizers: Sequence[str] = (),
) -> InferenceSession:
    """A session that logs nothing, because onnxruntime's messages can quote values.

    `threads` defaults to OMP_NUM_THREADS, which onnxruntime's wheels ignore, else to every core.
    Turn `fixed_shapes` off for inputs of many sizes, or a memory plan is kept for each size.
    Turn `trust_axis_names` off for a user's model: exporters give one name to axes of different
    sizes, and onnxruntime would share a buffer between them.
    `entries` are session configuration entries, such as "session.disable_prepacking".
    """
    limit = os.environ.get("OMP_NUM_THREADS", "")
    options = SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = threads or (int(limit) if limit.isdecimal() else 0)
    options.enable_mem_pattern = fixed_shapes
    options.enable_mem_reuse = trust_axis_names
    for key, value in {"session.intra_op.allow_spinning": "0", **(entries or {})}.items():
        options.add_session_config_entry(key, value)
    return InferenceSession(
        model, options, ["CPUExecutionProvider"], disabled_optimizers=disabled_optimizers
    )
