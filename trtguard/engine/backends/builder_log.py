"""What TensorRT logs while it works: errors, warnings, and its list of an engine's layers."""

from dataclasses import dataclass, field
from typing import Any

NO_DRIVER = "cudaError 35"  # TensorRT-RTX reports it in passing on a machine with no GPU.
_LAYERS = "Layers:\n"  # Starts the verbose message in which TensorRT-RTX describes an engine.


@dataclass
class BuilderLog:
    errors: list[str] = field(default_factory=list)
    warnings: dict[str, None] = field(default_factory=dict)  # Each once, in order.
    layers: str | None = None

    def clear(self) -> None:
        self.errors, self.warnings, self.layers = [], {}, None

    def last_errors(self) -> str:
        return " ".join(self.errors[-3:])[:900] or "it gave no reason."


def make_logger(trt: Any, log: BuilderLog) -> Any:
    """An ILogger that fills `log`. Its class is local, as its base needs TensorRT imported."""
    warning = int(trt.ILogger.Severity.WARNING)

    class Logger(trt.ILogger):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)

        def log(self, severity: Any, message: str) -> None:
            if int(severity) > warning:
                if message.startswith(_LAYERS):
                    log.layers = message
            elif NO_DRIVER in message:
                pass
            elif int(severity) == warning:
                log.warnings[message.strip()] = None
            else:
                log.errors.append(message.strip())

    return Logger()
