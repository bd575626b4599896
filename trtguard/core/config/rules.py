"""The `[rules]` settings: what counts as personal data."""

from typing import Annotated

from pydantic import Field, StringConstraints

from trtguard.core.config.section import Section
from trtguard.core.report import Severity

_Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class PatternSettings(Section):
    name: str = Field(pattern=r"^[A-Z][A-Z0-9_]*$")
    """The rule's name in reports and waivers, such as EMPLOYEE_BADGE."""
    regex: str | None = None
    """A regular expression. If it has a group named `value`, that group is the finding."""
    context: tuple[_Words, ...] = ()
    """Words of which one must be in the header or key, or shortly before the match."""
    headers: tuple[_Words, ...] = ()
    """Headers and keys whose every value is a finding."""
    severity: Severity = Severity.HIGH
    """How serious a finding is. Every severity fails the gate."""
    description: str | None = None
    """What the rule finds, for reports."""


class RuleSettings(Section):
    disable: tuple[str, ...] = ()
    """Rules to turn off. The provenance records them."""
    enable: tuple[str, ...] = ()
    """Rules to turn on that are off by default."""
    allow: tuple[_Words, ...] = ()
    """Values that are never findings, in any case. `*` stands for any text: `*@example.com`."""
    deny: tuple[_Words, ...] = ()
    """Words and phrases that are always findings, in any case."""
    patterns: tuple[PatternSettings, ...] = ()
    """Rules of your own."""
