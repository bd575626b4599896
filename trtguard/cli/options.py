"""Options that several commands share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)


def with_config(command: Callable[..., None]) -> Callable[..., None]:
    """Add --config, and pass the loaded settings to the command as `config`."""

    @click.option(
        "--config",
        "config_file",
        type=PATH,
        metavar="FILE",
        help="Settings file.  [default: the nearest trtguard.toml]",
    )
    @functools.wraps(command)
    def configured(config_file: Path | None, **options: Any) -> None:
        from trtguard.core.config import load_config

        command(config=load_config(config_file), **options)

    return configured
