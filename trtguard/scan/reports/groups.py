"""Helpers that the report formats share: grouping findings, and describing rules."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from trtguard.core.report import Finding, Severity, Waived
from trtguard.scan.detectors.interface import Rule
from trtguard.scan.rules import RULES

_SHOWN_PLACES, _SHOWN_LINES = 2, 5


@dataclass(frozen=True)
class Group:
    """The findings of one rule in one file."""

    file: str
    rule: str
    findings: list[Finding]

    @property
    def severity(self) -> Severity:
        return self.findings[0].severity

    @property
    def places(self) -> str:
        """Such as "column note, lines 2, 3, 4, 5, 6 and 12 more"."""
        wheres = dict.fromkeys(finding.where for finding in self.findings if finding.where)
        lines = dict.fromkeys(str(finding.line) for finding in self.findings if finding.line)
        where = _first_few(wheres, _SHOWN_PLACES, "; ")
        word = "line" if len(lines) == 1 else "lines"
        on = f"{word} {_first_few(lines, _SHOWN_LINES, ', ')}" if lines else ""
        return ", ".join(filter(None, (where, on)))


def group(findings: Iterable[Finding]) -> dict[str, list[Group]]:
    """Each file's groups, the most severe first."""
    files: dict[str, dict[str, list[Finding]]] = {}
    for finding in findings:
        files.setdefault(finding.file, {}).setdefault(finding.rule, []).append(finding)
    order = list(reversed(Severity))
    return {
        file: sorted(
            (Group(file, rule, found) for rule, found in rules.items()),
            key=lambda group: (order.index(group.severity), group.rule),
        )
        for file, rules in files.items()
    }


def rule_of(finding: Finding) -> Rule:
    own = Rule(finding.rule, "a match of a rule of yours", finding.severity)
    return RULES.get(finding.rule, own)


def waived_how(waived: Waived) -> str:
    """Such as "until 2099-06-30", and whether the waiver is for the finding's whole column."""
    return f"{'for the whole column ' * waived.whole_column}until {waived.expires}"


def _first_few(words: dict[str, None], most: int, separator: str) -> str:
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return separator.join(islice(words, most)) + more
