"""What the provenance says of the waivers that a build used."""

from collections.abc import Iterable, Iterator, Mapping

from trtguard.core.evidence import WaiverRecord
from trtguard.scan.masking.masker import Masker
from trtguard.scan.run.scanner import Scanner
from trtguard.scan.waivers.apply_waivers import WaiverUse, mask_reasons
from trtguard.scan.waivers.file import Waiver, Waivers

_MOST_PLACES = 10


def waiver_records(
    uses: Mapping[Waiver, WaiverUse], masker: Masker, scanner: Scanner, waivers: Waivers
) -> Iterator[WaiverRecord]:
    """The places are those that the gate saw, and not those that the waivers file claims."""
    bases = mask_reasons([w.lawful_basis for w in uses if w.lawful_basis], masker, scanner, waivers)
    for waiver, use in uses.items():
        places = (
            ", ".join(filter(None, (masker.file(target.origin.relative), where)))
            for target, where in use.places
        )
        yield WaiverRecord(
            **waiver.model_dump(include={"kind", "digest", "rule", "expires"}),
            reason=use.reason,
            lawful_basis=bases.get(waiver.lawful_basis or ""),
            findings=use.findings,
            places=first_places(places),
        )


def first_places(places: Iterable[str]) -> tuple[str, ...]:
    """As many distinct places as a reviewer will read, and then a count of the rest."""
    distinct = tuple(dict.fromkeys(places))
    rest = len(distinct) - _MOST_PLACES
    return (*distinct[:_MOST_PLACES], f"and {rest:,} more") if rest > 0 else distinct
