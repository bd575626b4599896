"""A table's column of paths, which says which file each of its rows belongs to."""

from collections import defaultdict
from collections.abc import Sequence

from trtguard.calib.data.columns import as_strings
from trtguard.calib.data.outlines import Outline
from trtguard.calib.data.places import DataPlace, Parts
from trtguard.calib.data.tally import Tally
from trtguard.core.errors import UsageError
from trtguard.formats.discover.list_files import file_names_by_line
from trtguard.formats.items import Column


class Manifests:
    def __init__(self) -> None:
        # For each table, the cells of each column of paths, by its position and header.
        self._paths: dict[tuple[DataPlace, int], dict[object, list[str]]] = defaultdict(dict)

    def add(self, place: DataPlace, column: Column) -> None:
        columns, key = self._paths[place, column.at.table], (column.at.column, column.context)
        if not column.first_row and file_names_by_line("\n".join(as_strings(column.values[:8]))):
            columns[key] = []
        if key in columns:
            columns[key] += as_strings(column.values)

    def order_files(self, tables: Sequence[Outline], tally: Tally) -> None:
        """Put each input's files in the order of the rows that name them, so that they pair up."""
        if not any(self._paths.values()):
            return
        for inp in tally.inputs:
            places = {piece.place for piece in tally.in_order(inp)}
            by_ending: dict[Parts, list[DataPlace]] = defaultdict(list)
            for place in places:
                for start in range(len(place.parts)):
                    by_ending[place.parts[start:]].append(place)
            listed: list[DataPlace] = []
            for table in tables:
                for cells in self._paths[table.place, table.number].values():
                    found = [_file_of(cell, by_ending) for cell in cells]
                    if any(found) and not all(found):
                        raise UsageError(
                            f"{table}: sample {found.index(None)} (counting from 0) does not name "
                            f'one file for the input "{inp.name}". Correct its path, or remove it.'
                        )
                    listed += filter(None, found)
            if listed and (len(listed) != len(places) or set(listed) != places):
                raise UsageError(
                    f'The rows of {tables[0]} do not name each file for the input "{inp.name}" '
                    "once, so they cannot be paired. Give every file one row."
                )
            tally.ranks.update(((inp.name, place), rank) for rank, place in enumerate(listed))


def _file_of(path: str, by_ending: dict[Parts, list[DataPlace]]) -> DataPlace | None:
    """The one file whose path ends most like this one."""
    parts = tuple(path.replace("\\", "/").split("/"))
    endings = (by_ending.get(parts[start:], []) for start in range(len(parts)))
    alike = next(filter(None, endings), [])
    return alike[0] if len(alike) == 1 else None
