"""Which columns of which tables go to an input. Across files they are found by name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from trtguard.calib.data.columns import find_header, is_row_name
from trtguard.calib.data.outlines import Outline
from trtguard.calib.data.places import is_answers
from trtguard.calib.data.tally import Tally
from trtguard.core.config.data import ColumnSettings
from trtguard.core.errors import UsageError
from trtguard.core.progress import notice
from trtguard.model.described import ModelInput, quoted, row_shape

_USUAL_HEADERS = (
    ("text", "text_pair"),
    ("sentence1", "sentence2"),
    ("premise", "hypothesis"),
    *((name,) for name in ("text", "sentence", "content", "review", "query", "文本", "内容")),
    ("question", "context"),
)


@dataclass(frozen=True)
class Selection:
    """The columns of one table that one input takes, in the input's order."""

    input: ModelInput
    table: Outline
    keys: Sequence[str]
    settings: Sequence[ColumnSettings]
    header_rows: int = 0  # Its first row spells the stated names, which the reader took for data.


def stated_selections(
    inp: ModelInput, tables: Sequence[Outline], tally: Tally
) -> Iterator[Selection]:
    """The tables whose columns the settings, the input's name or a usual header point out."""
    stated = {name: column for name, column in inp.settings.columns.items() if column.feed}
    if stated and tables and inp.kind != "text":
        inp.check_width()
    for table in tables:
        if stated:
            if selection := _by_settings(inp, table, stated, tally):
                yield selection
            continue
        own = [(inp.name,)] if inp.shape in ((), (1,)) else []
        for names in _USUAL_HEADERS if inp.kind == "text" else own:
            if len(keys := _found(names, table)) == len(names):
                yield _plain(inp, table, keys)
                break


def inferred_selections(
    inp: ModelInput, tables: Sequence[Outline], tally: Tally
) -> Iterator[Selection]:
    """The longest texts, or all the numbers. One table sets the columns for all the others."""
    if inp.kind != "text" and inp is not tally.lone:
        tables = [table for table in tables if table.input is inp]
    tables = [table for table in tables if not is_answers(table.place.parts[-1])] or tables
    infer = _longest_texts if inp.kind == "text" else _numbers
    fitting = {table: keys for table in tables if (keys := infer(inp, table, tally))}
    if not fitting:
        return
    if inp.kind == "text":
        model = max(fitting, key=lambda table: table.rows)
    else:
        model = next((table for table in fitting if table.has_header), next(iter(fitting)))
    wanted = fitting[model]
    if not model.place.file.synthetic:
        taken = quoted(wanted) if any(wanted) else "the values"
        notice(f'The input "{inp.name}" takes {taken} from {model}.')
    for table in tables:
        keys = _found(wanted, table) if table.has_header and model.has_header else []
        if len(keys) == len(wanted):
            yield _plain(inp, table, keys)
        elif table in fitting and not table.has_header:
            yield _plain(inp, table, fitting[table])
        elif inp.kind != "text" and (table in fitting or 2 * len(keys) >= len(wanted)):
            raise UsageError(
                f"{_lacks(inp, table, wanted)}, as {model} has. Give every file the same columns, "
                f"or list the ones to use as columns in [inputs.{inp.name}]."
            )


def _by_settings(
    inp: ModelInput, table: Outline, stated: dict[str, ColumnSettings], tally: Tally
) -> Selection | None:
    settings = list(stated.values())
    if not table.has_header:
        first_row = {column.first: key for key, column in reversed(table.columns.items())}
        spelled = [find_header(name, first_row) for name in stated]
        if None not in spelled:
            return Selection(inp, table, [first_row[cell or ""] for cell in spelled], settings, 1)
        filled = [key for key, column in table.columns.items() if column.filled]
        if len(filled) == len(stated):
            return Selection(inp, table, filled, settings)
    if len(keys := _found(list(stated), table)) == len(stated):
        return Selection(inp, table, keys, settings)
    message = (
        f"{_lacks(inp, table, list(stated))}; it has {quoted(list(table.columns))}. Rename it, or "
        f"correct [inputs.{inp.name}]."
    )
    if keys and tally.lone:
        raise UsageError(message)
    tally.missing.setdefault(inp.name, f"{table}: {table.doubt}" if table.doubt else message)
    return None


def _numbers(inp: ModelInput, table: Outline, tally: Tally) -> list[str]:
    """The columns of numbers but for those of ids, if they are as many as the input takes."""
    numeric = {
        key: column
        for key, column in table.columns.items()
        if column.is_numeric and (column.filled or column.header)
    }
    if table.has_header:
        ids = [key for key, column in numeric.items() if is_row_name(column.header, inp)]
    else:  # The only whole numbers, and they count the rows.
        ids = [key for key, column in numeric.items() if column.is_whole]
        ids = ids if len(ids) == 1 < len(numeric) and numeric[ids[0]].counts_rows else []
    keys = [key for key in numeric if key not in ids]
    for chosen in (keys, [key for key in keys if numeric[key].filled]):
        if chosen and row_shape(len(chosen), inp) is not None:
            return chosen
    besides = f" besides {quoted(ids)}, which tells rows apart" if ids else ""
    listed = f": {quoted(keys)}" if keys else ""
    if numeric or table.doubt:
        tally.missing.setdefault(
            inp.name,
            f"{table}: {table.doubt}"
            if table.doubt
            else f"{table} has {len(keys)} columns of numbers{besides}{listed}, which does not "
            f"fit {inp.spec}. List the ones to use as columns in [inputs.{inp.name}].",
        )
    return []


def _longest_texts(inp: ModelInput, table: Outline, tally: Tally) -> list[str]:
    lengths = {
        key: column.characters / column.filled
        for key, column in table.columns.items()
        if not column.is_numeric
    }
    return [max(lengths, key=lambda key: lengths[key])] if lengths else []


def _found(names: Sequence[str], table: Outline) -> list[str]:
    """The table's own spelling of those of the names that it has."""
    keys = (find_header(name, table.columns) for name in names)
    return [key for key in keys if key is not None]


def _plain(inp: ModelInput, table: Outline, keys: Sequence[str]) -> Selection:
    return Selection(inp, table, keys, [ColumnSettings()] * len(keys))


def _lacks(inp: ModelInput, table: Outline, names: Sequence[str]) -> str:
    absent = [name for name in names if find_header(name, table.columns) is None]
    return f'{table} has no column {quoted(absent)} for the input "{inp.name}"'
