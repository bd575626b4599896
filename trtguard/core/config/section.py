"""What every section of the configuration shares."""

import ast
import inspect
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetJsonSchemaHandler,
    ValidationInfo,
)

TRITON_PREFIX = "triton:"


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, hide_input_in_errors=True
    )

    @classmethod
    def meaning(cls, key: str) -> str:
        return inspect.cleandoc(dict(_docstrings(cls))[key])

    @classmethod
    def __get_pydantic_json_schema__(cls, core: Any, handler: GetJsonSchemaHandler) -> Any:
        """pydantic can read the settings' docstrings itself, but does so at every start-up."""
        schema = handler(core)
        properties = handler.resolve_ref_schema(schema).get("properties", {})
        for name, text in _docstrings(cls):
            properties[name]["description"] = inspect.cleandoc(text)
        return schema


def _docstrings(section: type[Section]) -> Iterator[tuple[str, str]]:
    for cls in reversed(section.__mro__[: section.__mro__.index(Section)]):
        (definition,) = ast.parse(inspect.getsource(cls)).body
        assert isinstance(definition, ast.ClassDef)
        for pair in pairwise(definition.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    yield name, text


def _unset_if_empty(text: object) -> object:
    """TOML has no null, so people write "" for a path that they leave open."""
    return None if isinstance(text, str) and not text.strip() else text


def _check_path(text: object) -> object:
    """Refuse an empty path, which would be the project's folder, and one that TOML has changed."""
    if isinstance(text, str) and not text.strip():
        raise ValueError("it is empty. Give a path, or remove the setting")
    if isinstance(text, str) and any(escape in text for escape in "\b\t\n\f\r"):
        raise ValueError("in double quotes a backslash starts an escape, so use / or single quotes")
    return text


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path | None = (info.context or {}).get("folder")
    return folder / path.expanduser() if folder else path


def _key_beside_config(key: str, info: ValidationInfo) -> str:
    # "env:NAME" and "hsm:…" are no paths, but "C:\keys" is.
    return key if key.find(":") > 1 else str(_beside_config(Path(key), info))


def has_scheme(address: str) -> bool:
    """Whether it starts as "s3:" does. A Windows drive, such as "C:", is no scheme."""
    return bool(re.match(r"[A-Za-z][A-Za-z0-9+.-]+:", address))


def _address_beside_config(address: str, info: ValidationInfo) -> str:
    place = address.removeprefix(TRITON_PREFIX)
    if has_scheme(place) or not place:
        return address
    return address.removesuffix(place) + str(_beside_config(Path(place), info))


# In the file, a path is relative to the file. In a flag, it is relative to the working directory.
ConfigPath = Annotated[Path, BeforeValidator(_check_path), AfterValidator(_beside_config)]
_Key = Annotated[str, BeforeValidator(_check_path), AfterValidator(_key_beside_config)]
AddressText = Annotated[str, BeforeValidator(_check_path), AfterValidator(_address_beside_config)]
OptionalAddress = Annotated[AddressText | None, BeforeValidator(_unset_if_empty)]
OptionalPath = Annotated[ConfigPath | None, BeforeValidator(_unset_if_empty)]
KeyReference = Annotated[_Key | None, BeforeValidator(_unset_if_empty)]
