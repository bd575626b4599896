"""Which of a data set's pictures, arrays, columns and lines go to which input of the model.

A first reading keeps the pictures and arrays, and outlines the tables. What is meant is then
decided with the whole set in view, and a second reading takes the rows and lines that were chosen.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

from trtguard.calib.data.arrays import ArrayBinder
from trtguard.calib.data.columns import find_header, is_row_name
from trtguard.calib.data.manifests import Manifests
from trtguard.calib.data.outlines import Outline
from trtguard.calib.data.pictures import PictureBinder
from trtguard.calib.data.places import ANSWERS, DataFile, DataItem, DataPlace, is_answers
from trtguard.calib.data.rows import RowBinder
from trtguard.calib.data.tables import Selection, inferred_selections, stated_selections
from trtguard.calib.data.tally import NO_SAMPLE, ROW_NAMES, Piece, Tally
from trtguard.calib.data.texts import LineBinder, TextEncoder, is_cell
from trtguard.formats.discover.list_files import file_names_by_line, last_word
from trtguard.formats.items import Column, Picture, Tensor, TensorKind, Text
from trtguard.model.described import PICTURE_KINDS, TEXT_KINDS, ModelInput

_WAIVED = "unreadable, and waived"
_LIST = "a list of files"
_SUMMARY = "statistics of other data"
_ONLY_LIST = (
    '{0} is a list of files, and none of them holds a sample for the input "{1}". To use columns '
    "of the list itself, name them as columns in [inputs.{1}]."
)


class Binder:
    def __init__(self, tally: Tally, texts: TextEncoder) -> None:
        self._tally, self._texts = tally, texts
        self._pictures = PictureBinder(tally)
        self._arrays = ArrayBinder(tally, self._pictures)
        has_text = any(inp.kind == "text" for inp in tally.primary)
        untabled = (*PICTURE_KINDS, *(TEXT_KINDS[1:] if has_text else ()))
        self._row_takers = [inp for inp in tally.inputs if inp.kind not in untabled]
        self._tables: dict[tuple[DataPlace, int], Outline] = {}
        # For each file of words, an empty piece for each input that it is for.
        self._prose: dict[DataPlace, list[Piece]] = {}
        self._manifests = Manifests()
        self._first_list: DataPlace | None = None
        self._files: dict[int, DataFile] = {}
        self._listed: dict[DataPlace, list[set[str]]] = {}  # The files that a member's lines name.

    def add(self, file: DataFile) -> None:
        """The first reading of one file."""
        tally, place = self._tally, file.place
        reason = place.why_not_data(tally.inputs)
        members: set[str] = set()
        for entry in () if reason else file.entries():
            if entry.place != place:
                members.update(map(last_word, entry.place.members[-1:]))
                place, reason = entry.place, entry.place.why_not_data(tally.inputs)
                tally.expect(place, reason)
            if not reason:
                self._add_entry(entry)
        if place is file.place:  # It is no archive, or an empty one.
            tally.expect(place, reason)
        self._leave_out_lists(members)
        if file.waived_parts:
            tally.leave_out(file.place, "part", _WAIVED, n=file.waived_parts)
        self._files[file.place.number] = file

    def finish(self) -> None:
        """Decide what each input takes, and read the rows and lines among that.

        Of one file it takes the array with its name; else the columns or lines that are plainly
        for it; else the arrays that fit; else the columns that fit.
        """
        tally = self._tally
        self._pictures.finish()
        tables = sorted(self._tables.values(), key=lambda table: (table.place.order, table.number))
        named, selections = self._arrays.named_places(), list[Selection]()
        for inp in self._row_takers:
            selections += stated_selections(inp, _open_to(inp, tables, named), tally)
        taken = {(each.input.name, each.table.place) for each in selections}
        lines = self._choose_lines(taken)
        self._arrays.finish(taken | {(piece.input.name, piece.place) for piece in lines})
        served = {(piece.input.name, piece.place) for piece in (*tally.pieces, *lines)}
        stated = {name for name, _ in taken}
        for inp in self._row_takers:
            if not (inp.name in stated or inp.settings.columns):
                selections += inferred_selections(inp, _open_to(inp, tables, served), tally)
            if self._first_list:
                tally.missing.setdefault(inp.name, _ONLY_LIST.format(self._first_list, inp.name))
        chosen = {selection.table for selection in selections}
        self._manifests.order_files([table for table in tables if table in chosen], tally)
        self._note_unused(tables, selections)
        self._read_again(selections, lines)

    def _leave_out_lists(self, members: set[str]) -> None:
        """Leave out an archive's lists of its own members, as the walk marks those of a folder."""
        while self._listed:
            place, lines = self._listed.popitem()
            if any(names & members for names in lines):
                del self._prose[place]
                self._tally.leave_out(place, "file", _LIST)
        for key, table in list(self._tables.items()) if members else ():
            paths = (last_word(column.first) for column in table.columns.values())
            is_manifest = table.place.members and not members.isdisjoint(paths)
            if is_manifest and not any(self._is_named(c.header) for c in table.columns.values()):
                del self._tables[key]
                self._leave_out_list(table.place)

    def _leave_out_list(self, place: DataPlace) -> None:
        self._tally.leave_out(place, "table", _LIST, "paths and labels")
        self._first_list = self._first_list or place

    def _add_entry(self, entry: DataItem) -> None:
        item = entry.item
        if isinstance(item, Column) and not self._tally.lone:
            self._manifests.add(entry.place, item)
        if entry.place.file.is_list and not (
            isinstance(item, Column) and self._is_named(item.context)
        ):
            self._leave_out_list(entry.place)
        elif isinstance(item, Picture) or (
            isinstance(item, Tensor) and item.kind is TensorKind.VOLUME
        ):
            self._pictures.add(entry, item)
        elif isinstance(item, Tensor):
            self._arrays.add(entry, item)
            if item.headers and any(inp.settings.columns for inp in self._row_takers):
                self._outline(entry).add_wide(item)
        elif isinstance(item, Text) and not is_cell(item):
            self._add_prose(entry, item)
        elif self._row_takers:
            self._outline(entry).add(item)
        else:
            self._tally.leave_out(entry.place, "table", NO_SAMPLE, f"table {item.at.table + 1}")

    def _is_named(self, header: str) -> bool:
        """Whether the settings name a column, or it has an input's name."""
        names = (name for inp in self._row_takers for name in inp.settings.columns or [inp.name])
        return any(find_header(name, [header]) for name in names)

    def _add_prose(self, entry: DataItem, text: Text) -> None:
        """Note a file of words. One of numbers alone holds token ids, which come as arrays."""
        if entry.place not in self._prose and any(map(str.isalpha, text.text)):
            if entry.place.members and (lines := file_names_by_line(text.text)):
                self._listed[entry.place] = lines
            takers = (i for i in self._row_takers if i.kind == "text" and entry.input in (None, i))
            self._prose[entry.place] = [
                self._tally.piece(i, entry.place, entry.group) for i in takers
            ]

    def _outline(self, entry: DataItem) -> Outline:
        key = entry.place, entry.item.at.table
        return self._tables.get(key) or self._tables.setdefault(key, Outline.of(entry))

    def _choose_lines(self, taken: Collection[tuple[str, DataPlace]]) -> list[Piece]:
        """The files whose lines are texts: not a list of labels beside others."""
        pieces = [piece for pieces in self._prose.values() for piece in pieces]
        pieces = [piece for piece in pieces if (piece.input.name, piece.place) not in taken]
        answers = {piece.place for piece in pieces if is_answers(piece.place.parts[-1])}
        texts = [piece for piece in pieces if piece.place not in answers]
        if not (texts or taken):
            return pieces
        for place in answers:
            self._tally.leave_out(place, "file", ANSWERS)
        return texts

    def _note_unused(self, tables: Sequence[Outline], selections: Sequence[Selection]) -> None:
        used: dict[Outline, set[str]] = defaultdict(set)
        for selection in selections:
            used[selection.table].update(selection.keys)
            self._tally.use_columns(selection.table.place, selection.keys)
        for table in tables:
            if table not in used:
                reason = ANSWERS if is_answers(table.place.parts[-1]) else NO_SAMPLE
                reason = _SUMMARY if table.is_summary else reason
                self._tally.leave_out(table.place, "table", reason, f"table {table.number + 1}")
                continue
            for key, column in table.columns.items():
                if key not in used[table] and (column.filled or column.header):
                    is_id = table.has_header and is_row_name(column.header, self._row_takers[0])
                    reason = ROW_NAMES if is_id else "taken by no input"
                    self._tally.leave_out(table.place, "column", reason, key or "with no header")

    def _read_again(self, selections: Sequence[Selection], lines: Sequence[Piece]) -> None:
        by_file: dict[int, list[Selection | Piece]] = defaultdict(list)
        for selection in selections:
            by_file[selection.table.place.number].append(selection)
        for piece in lines:
            by_file[piece.place.number].append(piece)
        self._tally.pieces += lines
        for number, chosen in sorted(by_file.items()):
            binders: dict[tuple[DataPlace, int], list[RowBinder | LineBinder]] = defaultdict(list)
            for each in chosen:
                if isinstance(each, Piece):
                    binders[each.place, 0].append(LineBinder(each, self._texts))
                else:
                    binder = RowBinder(each, self._tally, self._texts)
                    binders[each.table.place, each.table.number].append(binder)
            for entry in self._files[number].entries():
                if not isinstance(entry.item, Picture):
                    for taker in binders.get((entry.place, entry.item.at.table), ()):
                        taker.add(entry.item)
            for takers in binders.values():
                for taker in takers:
                    taker.finish()


def _open_to(
    inp: ModelInput, tables: Sequence[Outline], served: Collection[tuple[str, DataPlace]]
) -> list[Outline]:
    """The tables that are for no other input, in files that have not served this one yet."""
    own = (table for table in tables if table.input in (None, inp) and not table.is_summary)
    return [table for table in own if (inp.name, table.place) not in served]
