"""The `[scan.limits]` and `[[scan.raw]]` settings: how files are read."""

from typing import Literal

from pydantic import Field, PositiveInt

from trtguard.core.config.section import Section


class Limits(Section):
    """Whatever is over a limit is reported as not scanned."""

    pixels: PositiveInt = 150_000_000
    """The most pixels in one picture."""
    nesting: PositiveInt = 8
    """The most archives and embedded files inside one another."""
    memory_mb: PositiveInt = 2048
    """The size of the largest piece that must be held whole, such as one sample or volume."""
    expansion: PositiveInt = 200
    """How many times its own size a file may unpack to, once that is over `unpacked_mb`."""
    unpacked_mb: PositiveInt = 512
    """The size that any file may unpack to, however small it is."""


class RawLayout(Section):
    """The type and shape of tensor files that have no header."""

    files: str = "*.bin"
    """A pattern for the files' names."""
    dtype: Literal[
        "float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint16"
    ] = "float32"
    """The element type, little-endian."""
    shape: tuple[PositiveInt, ...] = Field(min_length=1)
    """The shape of one sample. A file may hold several."""
