"""How many of a model's features a table's columns make."""

from trtguard.core.config.data import ColumnSettings
from trtguard.core.errors import UsageError
from trtguard.model.inputs import Input


def width(column: ColumnSettings) -> int:
    return 0 if not column.feed else len(column.categories) if column.one_hot else 1


def check_width(one: Input) -> None:
    given = sum(map(width, one.settings.columns.values()))
    taken = one.shape[0] if one.shape else 1
    if not given or (isinstance(taken, int) and taken != given):
        raise UsageError(
            f"The columns in [inputs.{one.name}] make {given} features, which does not fit "
            f"{one.spec}. List every column that the model takes, in its order."
        )
