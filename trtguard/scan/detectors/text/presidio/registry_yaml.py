"""Reads a registry file's YAML, and refuses the slips that would lose a rule with no sign."""

import difflib
from collections.abc import Iterable
from typing import Any

import yaml
from presidio_analyzer.input_validation import CustomRecognizerConfig

from trtguard.core.config.rules import RegistryFile
from trtguard.core.errors import UsageError

_MISSPELLED_FROM = 0.85  # How like one of Presidio's keys another must be.


class _Loader(yaml.SafeLoader):
    """PyYAML's own keeps the last of two equal keys, so two files joined would lose the first."""

    def __init__(self, file: RegistryFile) -> None:
        super().__init__(file.text)
        self._file_name = file.name

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise UsageError(
                        f"{self._file_name} repeats a key on line {key.start_mark.line + 1}. "
                        'Keep one, or start a new entry there with "-".'
                    )
                seen.add(key.value)
        return node


def read_document(file: RegistryFile) -> Any:
    try:
        return _Loader(file).get_single_data()
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)  # The message would quote the line.
        line = f" on line {mark.line + 1}" if mark else ""
        raise UsageError(f"{file.name} is not valid YAML{line}. Correct it.") from None


def refuse_misspelled(keys: Iterable[object]) -> None:
    """Presidio passes over a key that it does not know, such as "denylist"."""
    known = list(CustomRecognizerConfig.model_fields)
    for key in keys:
        close = difflib.get_close_matches(str(key).lower(), known, 1, _MISSPELLED_FROM)
        if close and key not in known:
            raise ValueError(f'"{close[0]}" is misspelled')
