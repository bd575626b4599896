"""The `[scan]` settings: how files are read, and how a scan runs and reports."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt

from trtguard.core.config.section import OptionalPath, Section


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


def _text_encoding(name: str) -> str:
    try:
        " ".encode(name)
    except (LookupError, ValueError):
        raise ValueError("name a text encoding, such as utf-8 or gb18030") from None
    return name


EncodingName = Annotated[str, AfterValidator(_text_encoding)]


class ScanSettings(Section):
    format: Literal["text", "json", "sarif", "junit"] = "text"
    """The report's format."""
    output: OptionalPath = None
    """Write the report here instead of to standard output."""
    jobs: PositiveInt | None = None
    """The most worker processes. By default, as many as cores and memory allow."""
    timeout: PositiveFloat | None = None
    """Seconds that one file may take. By default five minutes, and five more for each MB."""
    cache: bool = True
    """Remember the results for unchanged files. A build never uses them."""
    offline: bool = False
    """Never download a detector model. What needs a missing one is not scanned."""
    scheduler: str | None = None
    """The address of a Dask scheduler to scan on."""
    exclude: tuple[str, ...] = ()
    """Patterns of files that are neither scanned nor calibrated on."""
    encoding: EncodingName | None = None
    """The encoding of text that is not Unicode, such as "gb18030". By default it is detected."""
    limits: Limits = Field(default_factory=Limits.model_construct)
    raw: tuple[RawLayout, ...] = ()
