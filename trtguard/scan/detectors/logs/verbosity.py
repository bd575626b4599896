"""Tells from a log that a framework's verbose logging is on, and how to turn it off."""

import re
from collections.abc import Iterator

# Each framework, how its verbose lines look, and the setting. Patterns start with a fixed text,
# which makes the search quick.
_FRAMEWORKS = (
    (
        "ONNX Runtime",
        (r"\[V:onnxruntime",),
        "Set SessionOptions.log_severity_level to 2, and call set_default_logger_severity(2).",
    ),
    (
        "TensorRT",
        (r"\[V\] \[TRT\]", r"\[TRT\] \[V\]", r"\[TensorRT\] VERBOSE"),
        "Create the logger with trt.Logger.WARNING, or drop --verbose from trtexec.",
    ),
    (
        "TensorFlow Lite",
        (r"tflite(?<=[VD][/ ]tflite)", r"VERBOSE: Replacing \d", r"Lite(?<=[VD][/ ]T[Ff]Lite)"),
        "Call tflite::LoggerOptions::SetMinimumLogSeverity(tflite::TFLITE_LOG_WARNING).",
    ),
    (
        "Triton",
        (
            r"infer_request\.cc:\d+\] [^\n]{0,200}?prepared: ",
            r"http_server\.cc:\d+\] \"?HTTP request: ",
            r"Process for ModelInferHandler",
        ),
        "Start tritonserver with --log-verbose=0.",
    ),
)


def verbose_frameworks(text: str) -> Iterator[tuple[int, str]]:
    """For each framework that is verbose in `text`: where that first shows, and the warning."""
    for name, patterns, setting in _FRAMEWORKS:
        if places := [found.start() for p in patterns if (found := re.search(p, text))]:
            yield min(places), f"{name}'s verbose logging is on. {setting}"
