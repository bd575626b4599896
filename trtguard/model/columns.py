"""How many of a model's features a table's columns make."""

from trtguard.core.config.data import ColumnSettings
from trtguard.core.errors import UsageError
from trtguard.model.inputs import ModelInput


def width(column: ColumnSettings) -> int:
    return 0 if not column.feed else len(column.categories) if column.one_hot else 1


def check_width(inp: ModelInput) -> None:
    given = sum(map(width, inp.settings.columns.values()))
    taken = inp.shape[0] if inp.shape else 1
    if not given or (isinstance(taken, int) and taken != given):
        raise UsageError(
            f"The columns in [inputs.{inp.name}] make {given} features, which does not fit "
            f"{inp.spec}. List every column that the model takes, in its order."
        )
