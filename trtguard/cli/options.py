"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Command = Callable[..., None]

# click's own check of permissions would end a whole scan, and print a name that may be personal.
PATH = click.Path(path_type=Path, readable=False)
# A flag that is None when it is not given, so that the setting in trtguard.toml stands.
switch = functools.partial(click.option, is_flag=True, default=None)


def combine(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """One decorator that does what these do, written above one another in this order."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def with_config(command: Command) -> Command:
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
