"""The `[scan.limits]` and `[[scan.raw]]` settings: how files are read."""

from pydantic import PositiveInt

from trtguard.core.config.section import Section


class Limits(Section):
    """Whatever is over a limit is reported as not scanned."""

    pixels: PositiveInt = 200_000_000
    """The most pixels in one picture."""
    nesting: PositiveInt = 8
    """The most archives inside one another."""


class RawLayout(Section):
    """The type and shape of tensor files that have no header."""

    files: str = "*.bin"
    """A pattern for the files' names."""
    dtype: str = "float32"
    """The element type, as numpy spells it."""
    shape: tuple[PositiveInt, ...]
    """The shape of one sample. A file may hold several."""
