"""The report for a terminal or a hook: where, what kind, and what to do, on one screen."""

import textwrap
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from trtguard.core.report import ScanReport, Status, count, printable
from trtguard.scan.reports.groups import group, rule_of

_SHOWN_FILES = 25
_SHOWN_PER_REASON = 5


def write(report: ScanReport) -> Iterator[str]:
    sections = (_findings, _unscanned, _waived_columns, _warnings, _next_steps, _summary)
    blocks = ("".join(f"{printable(line)}\n" for line in section(report)) for section in sections)
    yield "\n".join(filter(None, blocks))


def _findings(report: ScanReport) -> Iterator[str]:
    files = group(report.findings)
    shown = list(islice(files.values(), _SHOWN_FILES))
    width = max((len(found.rule) for groups in shown for found in groups), default=0)
    for groups in shown:
        yield groups[0].file
        for found in groups:
            times = f"({len(found.findings):,} times)" if len(found.findings) > 1 else ""
            detail = " ".join(filter(None, (found.places, times)))
            yield f"  {found.severity:<8}  {found.rule:<{width}}  {detail}".rstrip()
    if rest := list(files.values())[_SHOWN_FILES:]:
        rules = Counter(found.rule for groups in rest for found in groups)
        listed = ", ".join(f"{rule} in {number:,}" for rule, number in rules.most_common())
        yield f"and {count(len(rest), 'more file')}: {listed}. --format json lists them all."


def _unscanned(report: ScanReport) -> Iterator[str]:
    reasons: dict[str, list[str]] = {}
    for entry in report.unscanned:
        reasons.setdefault(entry.reason, []).append(entry.file)
    if reasons:
        yield "Not scanned"
    for reason, files in islice(reasons.items(), _SHOWN_FILES):
        yield from (f"  {file}: {reason}" for file in files[:_SHOWN_PER_REASON])
        if len(files) > _SHOWN_PER_REASON:
            yield f"  and {count(len(files) - _SHOWN_PER_REASON, 'more file')} for that reason"
    if rest := sum(map(len, list(reasons.values())[_SHOWN_FILES:])):
        yield f"  and {rest:,} more. --format json lists them all."


def _waived_columns(report: ScanReport) -> Iterator[str]:
    """Such a waiver admits values that nobody has reviewed, so every report says how many."""
    columns = Counter(
        (waived.finding.file, waived.finding.where, waived.finding.rule, waived.expires)
        for waived in report.waived
        if waived.whole_column
    )
    if columns:
        yield "Waived for a whole column"
    for (file, where, rule, expires), times in islice(columns.items(), _SHOWN_FILES):
        yield f"  {file}, {where}: {rule}, {count(times, 'finding')}, until {expires}"
    if len(columns) > _SHOWN_FILES:
        yield f"  and {len(columns) - _SHOWN_FILES:,} more. --format json lists them all."


def _warnings(report: ScanReport) -> Iterator[str]:
    for advice in report.warnings[:_SHOWN_FILES]:
        line = f", line {advice.line}" if advice.line else ""
        yield f"warning: {advice.file}{line}: {advice.message}"
    if len(report.warnings) > _SHOWN_FILES:
        yield f"and {count(len(report.warnings) - _SHOWN_FILES, 'more warning')}"


def _next_steps(report: ScanReport) -> Iterator[str]:
    if report.status is Status.CLEAN:
        return
    yield "What to do"
    for rule in map(rule_of, {finding.rule: finding for finding in report.findings}.values()):
        yield from _wrapped(f"{rule.id}: {rule.summary}. {rule.fix}")
    if report.findings:
        yield "  If a finding is wrong or accepted, have an exception reviewed:"
        yield "    trtguard waive PATH --reason TEXT --expires YYYY-MM-DD [--rule RULE]"
    if report.unscanned:
        yield from _wrapped(
            "What cannot be scanned fails the gate. Do what its reason says, or leave it out "
            "with `exclude` under [scan] in trtguard.toml."
        )


def _summary(report: ScanReport) -> Iterator[str]:
    files = count(report.files, "file")
    unscanned = len({entry.file for entry in report.unscanned})
    if report.findings:
        holding = len({finding.file for finding in report.findings})
        parts = [f"Personal data found: {count(len(report.findings), 'finding')}"]
        parts[0] += f" in {holding:,} of {files}" if holding < report.files else f" in {files}"
        parts += [f"{count(unscanned, 'file')} not scanned"] if unscanned else []
    elif unscanned:
        parts = [f"Incomplete: {unscanned:,} of {files} not scanned"]
        parts = parts if report.files else ["Incomplete: nothing was scanned"]
    else:
        parts = [f"Clean: no {'other ' if report.waived else ''}personal data found in {files}"]
    if report.waived:
        until = min(waived.expires for waived in report.waived)
        parts.append(f"{len(report.waived):,} waived (first expiry {until})")
    yield "; ".join(parts) + "."


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, 80, initial_indent="  ", subsequent_indent="    ")
