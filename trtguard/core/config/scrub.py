"""The `[scrub]` and `[logs]` settings, for `scrub` and `redact-logs`."""

from pydantic import field_validator

from trtguard.core.config.scan import EncodingName
from trtguard.core.config.section import Section


class ScrubSettings(Section):
    pseudonyms: bool | None = None
    """Write keyed pseudonyms, not [REDACTED]. By default, when TRTGUARD_PSEUDONYM_KEY is set."""
    keep_text: bool = False
    """In a cell or field of running text, replace only what is found, and not all of it."""
    lines: bool | None = None
    """Whether `--drop` takes a text file's lines for samples. By default its layout decides."""


class LogSettings(Section):
    frame_size: str | None = None
    """The frames' size in pixels, such as "640x480". By default, the last that the log states."""
    encoding: EncodingName | None = None
    """The log's encoding. By default it is found as for any text, with `[scan] encoding`."""
    pseudonyms: bool = False
    """Write keyed pseudonyms for addresses and users. The key is TRTGUARD_PSEUDONYM_KEY."""

    @field_validator("frame_size")
    @classmethod
    def _is_a_size(cls, size: str | None) -> str | None:
        sides = (size or "").lower().split("x")
        is_size = len(sides) == 2 and all(side.isdecimal() and int(side) for side in sides)
        if size is not None and not is_size:
            raise ValueError("give the width and the height in pixels, such as 640x480")
        return size

    @property
    def frame(self) -> tuple[int, int] | None:
        if not self.frame_size:
            return None
        width, height = self.frame_size.lower().split("x")
        return int(width), int(height)
