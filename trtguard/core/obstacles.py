"""Why a model cannot be built as it is configured, found before any long work."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from trtguard.core.errors import TrtguardError

# A setting's place in trtguard.toml, such as ("inputs", "image", "preprocess").
SettingKey = tuple[str, ...]


@dataclass(frozen=True)
class Obstacle:
    """One fault, with the settings that would mend it if there are any.

    The settings are a best guess that builds as it stands. Each value is a string, a number, a
    boolean or a list of them, and `advice` is the comment above them: what the user must confirm.
    """

    error: TrtguardError
    settings: Mapping[SettingKey, object] = field(default_factory=dict)
    advice: str = ""
