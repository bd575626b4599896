"""The `[scan]` settings: how a scan runs and reports."""

from typing import Annotated, Literal

from pydantic import AfterValidator, PositiveFloat, PositiveInt

from trtguard.core.config.limits import Limits, RawLayout
from trtguard.core.config.section import ConfigPath, Section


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
    output: ConfigPath | None = None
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
    limits: Limits = Limits()
    raw: tuple[RawLayout, ...] = ()
