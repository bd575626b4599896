"""What every section of the configuration shares."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
    )


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path | None = (info.context or {}).get("folder")
    return folder / path.expanduser() if folder else path


def _key_beside_config(key: str, info: ValidationInfo) -> str:
    # "env:NAME" and "hsm:…" are no paths, but "C:\keys" is.
    return key if key.find(":") > 1 else str(_beside_config(Path(key), info))


# In the file, a path is relative to the file. In a flag, it is relative to the working directory.
ConfigPath = Annotated[Path, AfterValidator(_beside_config)]
KeyReference = Annotated[str, AfterValidator(_key_beside_config)]
