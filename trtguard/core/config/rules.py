"""The `[rules]` settings: what counts as personal data."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, ValidationInfo

from trtguard.core.config.section import Section
from trtguard.core.decoding import decode
from trtguard.core.digests import sha256_bytes
from trtguard.core.report import Severity

_Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def as_meant(pattern: str) -> str:
    """A regular expression without what its quotes did to it, after which it would never match.

    Double quotes turn \\b into a backspace, and a string of several lines ends in a line break.
    """
    return pattern.replace("\b", r"\b").removesuffix("\n")


class PatternSettings(Section):
    name: str = Field(pattern=r"^[A-Z][A-Z0-9_]*$")
    """The rule's name in reports and waivers, such as EMPLOYEE_BADGE."""
    regex: Annotated[str, AfterValidator(as_meant)] | None = None
    """A regular expression. If it has a group named `value`, that group is the finding."""
    context: tuple[_Words, ...] = ()
    """Words of which one must be in the header or key, or shortly before the match."""
    headers: tuple[_Words, ...] = ()
    """Headers and keys whose every value is a finding."""
    severity: Severity = Severity.HIGH
    """How serious a finding is. Every severity fails the gate."""
    description: str | None = None
    """What the rule finds, for reports."""


@dataclass(frozen=True)
class RegistryFile:
    """A Presidio registry file by its content, so that every process sees the same recognisers."""

    name: str
    sha256: str  # Of the file's bytes, with any byte-order mark.
    text: str = field(repr=False)  # Its deny lists may be personal.


def _read_registry(value: object, info: ValidationInfo) -> object:
    if not isinstance(value, str | Path):
        return value
    path = (info.context or {}).get("folder", Path()) / Path(value).expanduser()
    try:
        data = path.read_bytes()
        return RegistryFile(path.name, sha256_bytes(data), decode(data, "utf-8"))
    except OSError as error:
        raise ValueError(f"{value} cannot be read: {error.strerror}. Correct the path") from None
    except UnicodeDecodeError:
        raise ValueError(f"{value} is not UTF-8 text. Save it as UTF-8") from None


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
    presidio_registry: Annotated[
        RegistryFile | None, BeforeValidator(_read_registry, json_schema_input_type=Path | None)
    ] = None
    """A Presidio recogniser registry in YAML. Its recognisers run as rules on every text."""

    def added_to(self, repository: "RuleSettings") -> "RuleSettings":
        """The repository's rules together with these, which are a model's own.

        Raises ValueError where these would undo what the repository's file asks for.
        """
        required = {*repository.enable, *(pattern.name for pattern in repository.patterns)}
        if repository.deny:
            required.add("DENY_LIST")
        if undone := sorted(required.intersection(self.disable).difference(repository.disable)):
            raise ValueError(f'it cannot disable "{undone[0]}". Remove that from `disable`')
        registries = [
            each for each in (repository.presidio_registry, self.presidio_registry) if each
        ]
        if len({each.sha256 for each in registries}) > 1:
            raise ValueError("it cannot replace `presidio_registry`. Join the two registries")
        lists = {
            name: tuple(dict.fromkeys((*getattr(repository, name), *getattr(self, name))))
            for name in ("disable", "enable", "allow", "deny", "patterns")
        }
        lists["disable"] = tuple(name for name in lists["disable"] if name not in self.enable)
        return self.model_copy(update={**lists, "presidio_registry": next(iter(registries), None)})
