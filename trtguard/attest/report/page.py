"""Renders a bundle's HTML report from its build record."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import jinja2

from trtguard.attest.public_key import spell_signer
from trtguard.attest.report import engine_facts
from trtguard.attest.report.assessment import assess
from trtguard.attest.report.headlines import headlines, not_checked
from trtguard.core.evidence import BuildRecord, Metric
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


def render_page(record: BuildRecord, figures: Figures, previous: BuildRecord | None) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    calibration = record.calibration
    verdicts = {"The build" if record.origins else "This build": record.verdict}
    if calibration and calibration.table_verdict:
        verdicts["Where the table was made"] = calibration.table_verdict
    # The model first, then real data: they are what a reader looks for.
    files = sorted(record.files, key=lambda file: (file.role != "model", file.synthetic))
    return templates.get_template("page.html").render(
        record=record,
        figures=figures,
        verdicts=verdicts,
        waivers=[waiver for verdict in verdicts.values() for waiver in verdict.waivers],
        groups=Counter((file.role, file.synthetic) for file in files),
        files=files[:_LISTED_FILES],
        topics=assess(record, previous, figures.mask),
        headlines=headlines,
        facts=engine_facts,
        spell_shape=spell_shape,
        spell_signer=spell_signer,
        not_checked=not_checked(record.accuracy),
        bar=_bar,
        axis=_LogAxis(figures.ranges),
    )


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
