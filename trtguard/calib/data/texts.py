"""The texts in a file: its lines, or the cells of the column that holds them."""

from collections.abc import Iterator, Mapping, Sequence

from trtguard.calib.data.columns import as_numbers, as_strings, find_header, lined_up
from trtguard.calib.data.datafile import DataFile, header
from trtguard.formats.items import Column, Text

_USUAL_HEADERS = (
    ("text", "text_pair"),
    ("sentence1", "sentence2"),
    ("premise", "hypothesis"),
    *((name,) for name in ("text", "sentence", "content", "review", "query", "文本", "内容")),
)


def text_headers(columns: Mapping[str, Column]) -> list[str]:
    """The columns with the usual names, or else the one with the longest texts."""
    for names in _USUAL_HEADERS:
        if all(find_header(name, columns) is not None for name in names):
            return list(names)
    lengths = {
        key: sum(map(len, as_strings(run.values[:100])))
        for key, run in columns.items()
        if as_numbers(run.values) is None
    }
    return [max(lengths, key=lambda key: lengths[key])] if lengths else []


def cells(file: DataFile, headers: Sequence[str], *, has_prose: bool) -> Iterator[Sequence[str]]:
    """Each row's text, or pair of texts."""
    for run in lined_up(file.columns(), headers, file.name):
        yield from zip(*map(as_strings, run), strict=True)
    # A very long cell comes apart from its column, in pieces. The first fills any model.
    for item in file.items() if has_prose and len(headers) == 1 else ():
        if isinstance(item, Text) and not item.overlap and header(item) == headers[0]:
            yield [item.text]


def lines(file: DataFile) -> Iterator[Sequence[str]]:
    held = ""
    for item in file.items():
        if isinstance(item, Text):
            # With no overlap, this is the start of another text.
            joined = held + item.text[item.overlap :] if item.overlap else f"{held}\n{item.text}"
            *whole, held = joined.split("\n")
            yield from ([line.strip()] for line in whole)
    yield [held.strip()]
