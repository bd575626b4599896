"""The `[rules]` settings: what counts as personal data."""

from trtguard.core.config.section import Section


class RuleSettings(Section):
    disable: tuple[str, ...] = ()
    """Rules to turn off. The provenance records them."""
    enable: tuple[str, ...] = ()
    """Rules to turn on that are off by default."""
    allow: tuple[str, ...] = ()
    """Values that are never findings."""
    deny: tuple[str, ...] = ()
    """Words that are always findings."""
