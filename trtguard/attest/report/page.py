"""Renders a bundle's HTML report from its build record."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import jinja2

from trtguard.attest.public_key import spell_signer
from trtguard.attest.report import coverage, engine_facts, rule_words
from trtguard.attest.report.assessment import assess
from trtguard.attest.report.file_counts import describe_files, file_groups, table_files
from trtguard.attest.report.headlines import headlines, not_checked
from trtguard.core.evidence import BuildRecord, Metric
from trtguard.core.report import count
from trtguard.core.signature import spell_shape

_LISTED_FILES = 200


@dataclass(frozen=True)
class ActivationRange:
    tensor: str
    peak: float  # The largest magnitude seen.
    clip: float  # The largest that INT8 keeps.


@dataclass(frozen=True)
class Figures:
    ranges: Sequence[ActivationRange] = ()
    contact_sheet: Mapping[str, Sequence[str]] = field(default_factory=dict)  # By input.
    # Takes what the gate found out of the names of an earlier bundle's inputs and outputs.
    mask: Callable[[str], str] = field(default=str, repr=False)


def render_page(
    record: BuildRecord, digests: Mapping[str, str], figures: Figures, previous: BuildRecord | None
) -> str:
    """`digests` has the SHA-256 of each engine, or of each graph if there is none, by its file."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    behind_table = table_files(record)
    # The model first, then real data: they are what a reader looks for.
    files = sorted((*record.files, *behind_table), key=lambda f: (f.role != "model", f.synthetic))
    return templates.get_template("page.html").render(
        record=record,
        figures=figures,
        digests=digests,
        is_signed=_is_signed(record),
        measured=_measured(record),
        looked_for=list(coverage.looked_for(record)),
        relaxations=list(coverage.relaxations(record)),
        not_seen=list(coverage.not_seen(record)),
        verdicts=coverage.verdicts_by_place(record),
        waivers=coverage.used_waivers(record),
        waived_kind=coverage.waived_kind,
        applied_rules=rule_words.applied_rules,
        countries=rule_words.countries(coverage.common_rules(record)),
        file_count=describe_files(record.files, behind_table),
        groups=file_groups(record),
        files=files[:_LISTED_FILES],
        topics=assess(record, previous, figures.mask),
        count=count,
        headlines=headlines,
        facts=engine_facts,
        spell_shape=spell_shape,
        spell_signer=spell_signer,
        not_checked=not_checked(record.accuracy),
        bar=_bar,
        axis=_LogAxis(figures.ranges),
    )


def _is_signed(record: BuildRecord) -> bool:
    options = record.options.get("compile" if record.origins else "build")
    return not (isinstance(options, dict) and options.get("unsigned"))


def _measured(record: BuildRecord) -> str:
    """What the accuracy figures are those of. Without a GPU that is no engine."""
    kinds = dict.fromkeys(measurement.measured for measurement in record.accuracy.measurements)
    return " or ".join(kinds)


def _bar(metric: Metric) -> tuple[float, float | None]:
    """The value and its minimum, as percentages of a bar's width."""
    top = 1.0 if max(metric.value, metric.minimum or 0) <= 1 else max(80.0, metric.value)

    def share(value: float) -> float:
        return round(100 * min(max(value / top, 0), 1), 1)

    return share(metric.value), None if metric.minimum is None else share(metric.minimum)


class _LogAxis:
    """A logarithmic axis of whole decades, at most eight, that holds the largest value."""

    def __init__(self, ranges: Sequence[ActivationRange]) -> None:
        values = [v for r in ranges for v in (r.peak, r.clip) if 0 < v < math.inf]
        powers = [math.log10(value) for value in values] or [0]
        self.high = math.floor(max(powers)) + 1
        self.low = max(math.ceil(min(powers)) - 1, self.high - 8)
        self.ticks = [10.0**power for power in range(self.low, self.high + 1)]

    def height(self, value: float) -> float:
        """From 0 at the bottom to 1 at the top."""
        power = math.log10(value) if value > 0 else self.low
        return min(max((power - self.low) / (self.high - self.low), 0), 1)
