"""Why a model cannot be built as it is configured, found before any long work."""

import json
import re
import textwrap
from collections.abc import Mapping, Sequence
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


@dataclass(frozen=True)
class CheckResult:
    """What `trtguard check` shows. Every name in it has been scanned."""

    errors: tuple[TrtguardError, ...]  # The first is the one that a build would end with.
    settings: str  # The lines to paste into trtguard.toml.
    notes: tuple[str, ...]


def settings_lines(obstacles: Sequence[Obstacle]) -> str:
    """The obstacles' settings as TOML, with each table once."""
    tables: dict[SettingKey, dict[str, list[str]]] = {}
    for obstacle in obstacles:
        for index, ((*table, key), value) in enumerate(obstacle.settings.items()):
            lines = [*toml_comment("" if index else obstacle.advice)]
            lines.append(f"{toml_key(key)} = {toml_value(value)}")
            tables.setdefault(tuple(table), {}).setdefault(key, lines)
    return "\n\n".join(
        "\n".join([f"[{'.'.join(map(toml_key, table))}]", *map("\n".join, entries.values())])
        for table, entries in tables.items()
    )


def toml_comment(text: str) -> list[str]:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return textwrap.wrap(
        printable, 96, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False
    )


def toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_value(name)


def toml_value(value: object) -> str:
    """For strings, numbers and lists of them, JSON's spelling is TOML's."""
    return json.dumps(value, ensure_ascii=False)
