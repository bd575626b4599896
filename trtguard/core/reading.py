"""How a file is read. It is decided once, by the gate, and calibration takes it from there."""

from dataclasses import dataclass, field

from trtguard.core.config.scan import RawLayout


@dataclass(frozen=True)
class Reading:
    format: str  # The name of a format that has a reader, or "" for a file that has none.
    layout: RawLayout | None  # For a raw tensor.
    # The file's path, not masked. It settles the format and layout of what is packed inside.
    name: str = field(repr=False)
