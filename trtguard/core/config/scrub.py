"""The `[scrub]` settings."""

from trtguard.core.config.section import Section


class ScrubSettings(Section):
    pass
