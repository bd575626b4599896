"""What the gate looked for, what was relaxed, and what nothing in the bundle has seen."""

from collections.abc import Iterator

from trtguard.attest.report.file_counts import table_files
from trtguard.attest.report.rule_words import (
    applied_rules,
    describe_rules,
    known_but_off,
    name_rule,
)
from trtguard.core.evidence import BuildRecord, Verdict, WaiverRecord, count_waivers
from trtguard.core.report import count

_EXAMPLES = 2
_UNREAD = "NOT_SCANNED"  # A waiver's rule, if it admits what could not be read.


def verdicts_by_place(record: BuildRecord) -> dict[str, Verdict]:
    """Each run of the gate that stands behind the bundle, by where it ran."""
    verdicts = {"in the build": record.verdict}
    if record.calibration and record.calibration.table_verdict:
        verdicts["where the table was made"] = record.calibration.table_verdict
    return verdicts


def used_waivers(record: BuildRecord) -> list[WaiverRecord]:
    return [waiver for verdict in verdicts_by_place(record).values() for waiver in verdict.waivers]


def common_rules(record: BuildRecord) -> set[str]:
    """The rules that every run of the gate applied."""
    return set.intersection(*map(applied_rules, verdicts_by_place(record).values()))


def looked_for(record: BuildRecord) -> Iterator[tuple[str, str]]:
    """The kinds of personal data that every run of the gate looked for, and then only one."""
    everywhere = common_rules(record)
    yield from describe_rules(everywhere)
    for place, verdict in verdicts_by_place(record).items():
        if only := sorted(applied_rules(verdict) - everywhere):
            yield f"Only {place}", ", ".join(map(name_rule, only))


def relaxations(record: BuildRecord) -> Iterator[tuple[str, str]]:
    """Each way in which a reviewed file made the gate less strict, under a label."""
    verdicts = verdicts_by_place(record)
    for place, verdict in verdicts.items():
        where = f" {place}" * (len(verdicts) > 1)
        if verdict.disabled_rules:
            yield f"Switched off{where}", ", ".join(map(name_rule, verdict.disabled_rules))
        if verdict.waivers:
            kinds = ", ".join(dict.fromkeys(map(waived_kind, verdict.waivers)))
            yield f"Waived{where}", f"{count_waivers(verdict.waivers)}, for {kinds}"
        if entries := verdict.allow_list.entries:
            yield f"Allowed{where}", f"what matches an allow list of {count(entries, 'value')}"


def waived_kind(waiver: WaiverRecord) -> str:
    """What a waiver admits, in words."""
    if waiver.rule == _UNREAD:
        return "parts that could not be read"
    return name_rule(waiver.rule) if waiver.rule else "findings of any rule"


def not_seen(record: BuildRecord) -> Iterator[tuple[str, str]]:
    """What a reader must not take as checked, the training data first."""
    verdicts = verdicts_by_place(record).values()
    yield (
        "The training data",
        "What the model learnt from is unknown here. It may have memorised personal data in its "
        "weights, and nothing tests for that.",
    )
    yield "The data in service", "What the model will be given, and what is logged of it."
    yield (
        "Indirect identifiers",
        "Facts that single a person out only together, and sensitive facts such as a diagnosis.",
    )
    if any(file.synthetic for file in (*record.files, *table_files(record))):
        yield "Synthetic samples", "Their recipe was scanned in their place."
    if record.calibration and record.calibration.table_key:
        yield (
            "The calibration data",
            "It was cleared elsewhere, where a table of its ranges was made. This page repeats "
            "that verdict.",
        )
    if any(waiver.rule == _UNREAD for waiver in used_waivers(record)):
        yield "Unreadable parts", "A waiver admitted files that could not be read in full."
    if any(verdict.exclude.entries for verdict in verdicts):
        yield "Excluded files", "Those that match an exclude pattern were neither scanned nor used."
    if any(lib.role == "plug-in" for engine in record.engines for lib in engine.libraries):
        yield "Plug-in libraries", "They are named by their digests, and were not scanned."
    off = known_but_off({rule for verdict in verdicts for rule in verdict.rules})
    examples = f", such as {' or '.join(off[:_EXAMPLES])}" if off else ""
    yield "Other kinds of data", f"Whatever no rule looked for{examples}."
