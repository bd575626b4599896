"""The account of a data set: the samples that each file gave, and all that was left out."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from trtguard.calib.data.places import DataPlace, Parts
from trtguard.calib.data.store import SampleStore, Spool
from trtguard.core.errors import UsageError
from trtguard.core.evidence import LeftOutRecord
from trtguard.core.path_text import natural
from trtguard.core.progress import notice
from trtguard.core.report import count
from trtguard.model.described import SIGNAL_KINDS, ModelInput, quoted

NO_SAMPLE = "no sample for this model"
ROW_NAMES = "row names or ids"
_NAMED = 3


@dataclass(slots=True, eq=False)
class Piece:
    """The samples that one array, one table or one file's pictures gave to one input."""

    input: ModelInput
    place: DataPlace
    group: Parts
    key: str  # Orders the pieces of one file.
    store: SampleStore
    # Whether the input's settings made them, or they came as an array that is ready for the model.
    is_prepared: bool = True
    token_types: SampleStore | None = None  # Of texts that were encoded here.


@dataclass(slots=True)
class _LeftOut:
    count: int = 0
    names: list[str] = field(default_factory=list)


class Tally:
    def __init__(self, inputs: Sequence[ModelInput]) -> None:
        self.inputs = [inp for inp in inputs if inp.kind != "constant"]
        # The inputs that data is looked for. The others take only what has their name.
        self.primary = [inp for inp in self.inputs if inp.kind in SIGNAL_KINDS]
        # With only one, data need not say which input it is for.
        self.lone = self.primary[0] if len(self.primary) == 1 else None
        self.spool = Spool()
        self.pieces: list[Piece] = []
        self.also_used: set[DataPlace] = set()  # Files that are parts of another file's volume.
        self.ranks: dict[tuple[str, DataPlace], int] = {}  # Where a table orders an input's files.
        self.missing: dict[str, str] = {}  # For an input, why a file gave it nothing.
        self._unused: dict[DataPlace, dict[tuple[str, str, str], int]] = {}

    def piece(self, inp: ModelInput, place: DataPlace, group: Parts, key: str = "") -> Piece:
        """A new, empty piece. It counts once it is in `pieces`."""
        return Piece(inp, place, group, key, SampleStore(self.spool))

    def expect(self, place: DataPlace, reason: str | None) -> None:
        """Note a file, which is left out for `reason` if there is one, or if it gives no sample."""
        self._unused.setdefault(place, {}).update({("file", reason, ""): 1} if reason else {})

    def leave_out(
        self, place: DataPlace, what: str, reason: str, name: str = "", n: int = 1
    ) -> None:
        """Note `n` parts of a file that are not used. Noting the same `name` again adds nothing."""
        parts = self._unused.setdefault(place, {})
        parts[what, reason, name] = n + (0 if name else parts.get((what, reason, name), 0))

    def use_columns(self, place: DataPlace, keys: Collection[str]) -> None:
        """Take back what was noted of arrays that turn out to be these columns of a table."""
        parts = self._unused.get(place, {})
        for part in [part for part in parts if part[0] == "array" and part[2] in keys]:
            del parts[part]

    def in_order(self, inp: ModelInput) -> list[Piece]:
        pieces = (piece for piece in self.pieces if piece.input is inp and piece.store.count)
        by_name = sorted(pieces, key=lambda piece: (piece.place.order, natural(piece.key)))
        return sorted(by_name, key=lambda piece: self.ranks.get((inp.name, piece.place), 0))

    def name_files(self) -> str:
        """The first of the set's files, for a message."""
        return _first_of([str(place) for place in islice(self._unused, _NAMED + 1)])

    def require_even(self) -> None:
        """Refuse files whose counts differ, even if they cancel out: wrong samples would pair."""
        groups: dict[Parts, Counter[str]] = defaultdict(Counter)
        for inp in self.inputs:
            for piece in self.in_order(inp):
                groups[piece.group][inp.name] += piece.store.count
        for group, counts in groups.items():
            if len(set(counts.values())) > 1:
                places = dict.fromkeys(str(p.place) for p in self.pieces if p.group == group)
                raise uneven(", ".join(list(places)[:_NAMED]), counts)

    def report_left_out(self, role: str) -> tuple[LeftOutRecord, ...]:
        """Print a notice for each kind of thing that was left out, and return their counts."""
        kinds: dict[tuple[str, str], _LeftOut] = defaultdict(_LeftOut)
        for what, reason, name, number in self._left_out():
            kind = kinds[what, reason]
            kind.count += number
            kind.names += [name] * (len(kind.names) <= _NAMED)
        for (what, reason), kind in kinds.items():
            shown = _first_of(kind.names)
            notice(f"Left out {count(kind.count, f'{role} {what}')} ({reason}): {shown}.")
        return tuple(
            LeftOutRecord.model_validate({"what": what, "reason": reason, "count": kind.count})
            for (what, reason), kind in kinds.items()
        )

    def _left_out(self) -> Iterator[tuple[str, str, str, int]]:
        """A file that gave nothing counts as one file, and any other by its unused parts."""
        used = {piece.place for piece in self.pieces if piece.store.count} | self.also_used
        unused = (place for place, parts in self._unused.items() if parts or place not in used)
        for place in sorted(unused, key=lambda place: place.order):
            parts = self._unused[place]
            if place.file.synthetic:
                continue
            if place not in used and all(what != "part" for what, _, _ in parts):
                reasons = {reason for _, reason, _ in parts}
                yield "file", reasons.pop() if len(reasons) == 1 else NO_SAMPLE, str(place), 1
                continue
            for (what, reason, name), number in parts.items():
                yield what, reason, f"{quoted([name])} in {place}" if name else str(place), number


def _first_of(names: Sequence[str]) -> str:
    return "; ".join(names[:_NAMED]) + " and more" * (len(names) > _NAMED)


def uneven(where: str, counts: Mapping[str, int]) -> UsageError:
    listed = ", ".join(f'{number} for "{name}"' for name, number in counts.items())
    return UsageError(
        f"{where} has different numbers of samples: {listed}. Give every input one for each "
        "sample, or a constant value in [inputs.NAME]."
    )
