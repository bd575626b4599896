"""Decides what is left of each file of a folder or an archive, and then of what goes with it."""

from collections import Counter
from collections.abc import Callable, Iterable, MutableMapping
from dataclasses import dataclass, replace
from functools import partial

from trtguard.formats import registry
from trtguard.formats.items import TextKind
from trtguard.formats.readers import compressed
from trtguard.formats.source import UnreadableError
from trtguard.scrub.dicom import dicomdir
from trtguard.scrub.drop import partners
from trtguard.scrub.drop.archives import open_archive
from trtguard.scrub.drop.formats import is_archive, open_records
from trtguard.scrub.drop.interface import Remainder
from trtguard.scrub.drop.locating import without_records
from trtguard.scrub.drop.references import References
from trtguard.scrub.faults import one_file
from trtguard.scrub.rewriters import archive
from trtguard.scrub.rewriters.interface import Original
from trtguard.scrub.tools import ScrubTools

_SAME_SAMPLE = "the same sample went from another file"
_LISTS = (
    registry.TEXT,
    registry.CSV,
    registry.JSON,
    registry.PARQUET,
    registry.ARROW,
    registry.ZIP,
)

Load = Callable[[str], bytes]
Store = MutableMapping[str, bytes]


@dataclass(frozen=True)
class Dropper:
    tools: ScrubTools
    judges_names: bool = True  # False for a single file, whose copy the user names.

    def drop_among(self, names: Iterable[str], load: Load, kept: Store) -> dict[str, Remainder]:
        """Put what is left of each file into `kept`. The results hold none of the files' bytes."""
        results = {}
        for name in names:
            try:
                with one_file():
                    results[name] = self.by_name(name) or self.drop(load(name), name)
                if (data := results[name].data) is not None:
                    kept[name], results[name].data = data, b""
            except UnreadableError as error:
                results[name] = Remainder(None, unreadable=[str(error)])
        _drop_partners(results, kept)
        self._align_arrays(results, load, kept)
        self._drop_references(results, kept)
        return results

    def by_name(self, path: str) -> Remainder | None:
        """The result for a file whose own name, or its folder's, is personal."""
        if not self.judges_names:
            return None
        finder = self.tools.detectors
        parts = [*dict.fromkeys(path.split("/")), path]
        spans = [span for own in finder.text.spans_many(parts, kind=TextKind.NAME) for span in own]
        rules = {f"{span.rule} in its path" for span in (*spans, *finder.known_in(path))}
        return Remainder(None, rules) if rules else None

    def drop(self, data: bytes, name: str, *, is_searched: bool = False) -> Remainder:
        """What is left of one file. `is_searched` says that a finding is known to be in it."""
        original = Original.of(data, name, self.tools)
        if dicomdir.is_index(data):
            return Remainder(None, {dicomdir.NOTICE})
        if is_searched and is_archive(original):
            return self._drop_members(original)
        found = original.search()
        if not (found.hits or found.unreadable):
            return Remainder(data)
        is_packed = original.format in archive.COMPRESSORS
        if (
            is_packed or is_archive(original)
        ) and self.tools.depth < self.tools.options.limits.nesting:
            left = self._drop_packed(original) if is_packed else self._drop_members(original)
            left.reasons = left.reasons or {hit.rule for hit in found.hits}
            return left
        if found.unreadable:
            raise UnreadableError(found.unreadable[0].reason)
        return without_records(original, found.hits, self.tools.detectors.find)

    @property
    def _inner(self) -> "Dropper":
        return Dropper(replace(self.tools, depth=self.tools.depth + 1))

    def _drop_packed(self, original: Original) -> Remainder:
        name = compressed.inner_name(original.name)
        left = self._inner.drop(archive.unpacked(original), name, is_searched=True)
        if left.data is not None:
            left.data = archive.COMPRESSORS[original.format](left.data)
        return left

    def _drop_members(self, original: Original) -> Remainder:
        files, pack = open_archive(original)
        kept: dict[str, bytes] = {}
        results = self._inner.drop_among(files, files.__getitem__, kept)
        left = Remainder(pack(kept) if kept else None)
        for result in results.values():
            left.add(result)
        left.dropped += Counter(member=len(files) - len(kept))
        return left

    def _align_arrays(self, results: dict[str, Remainder], load: Load, kept: Store) -> None:
        """The samples that went from one npy file go from its partners, such as its labels."""
        arrays = [
            name for name in results if name.endswith(".npy") and not results[name].unreadable
        ]
        wanted = {name: set(results[name].rows) for name in arrays if name in kept}
        for name in (name for name in arrays if results[name].rows or results[name].is_emptied):
            for other in filter(partial(partners.may_be_partners, name), wanted):
                if length := partners.shared_length(name, load(name), other, load(other)):
                    wanted[other].update(results[name].rows or range(length))
        for name, rows in wanted.items():
            if rows != results[name].rows:
                samples = open_records(Original.of(load(name), name, self.tools), ())
                rest = [n for n in range(samples.count) if n not in rows] if samples else []
                reasons = results[name].reasons | {_SAME_SAMPLE}
                if samples and rest:
                    kept[name] = samples.select(rest)
                    results[name] = Remainder(b"", reasons, Counter(sample=len(rows)), rows)
                else:
                    del kept[name]
                    results[name] = Remainder(None, reasons)

    def _drop_references(self, results: dict[str, Remainder], kept: Store) -> None:
        """Lists and tables lose their entries for the files that are gone. Documents stay."""
        gone = {name for name, result in results.items() if result.data is None}
        references = References(results, gone)
        for name in list(kept) if gone else ():
            try:
                with one_file():
                    left = self._without_entries(kept[name], name, references)
            except UnreadableError as error:
                left = Remainder(None, unreadable=[str(error)], is_emptied=True)
            if left.data is not None:
                kept[name] = left.data
                results[name].add(left)
            elif left.is_emptied:
                del kept[name]
                results[name] = left

    def _without_entries(self, data: bytes, name: str, references: References) -> Remainder:
        """The file without its entries for what is gone. It has no data if it cannot lose any."""
        original = Original.of(data, name, self.tools)
        find = partial(references.find, listing=name)
        is_list = original.format in _LISTS and not is_archive(original)
        hits = find(original.items()) if is_list else []
        return without_records(original, hits, find) if hits else Remainder(None)


def _drop_partners(results: dict[str, Remainder], kept: Store) -> None:
    """When one file of a sample goes, so do the others, such as a picture's labels."""
    for names in partners.samples_among(results):
        if any(results[name].data is None for name in names):
            for name in filter(kept.__contains__, names):
                del kept[name]
                results[name] = Remainder(None, {_SAME_SAMPLE})
