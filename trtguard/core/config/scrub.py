"""The `[scrub]` settings: what takes the place of personal data in a copy."""

from trtguard.core.config.section import Section


class ScrubSettings(Section):
    pseudonyms: bool | None = None
    """Write keyed pseudonyms, not [REDACTED]. By default, when TRTGUARD_PSEUDONYM_KEY is set."""
