"""Options that several commands share."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from trtguard.core.errors import require_extra

Command = Callable[..., None]

# click's own check of permissions would end a whole scan, and print a name that may be personal.
PATH = click.Path(path_type=Path, readable=False)
SHAPES = "NAME:1x3x224x224"
# A flag that is None when it is not given, so that the setting in trtguard.toml stands.
switch = functools.partial(click.option, is_flag=True, default=None)
# The commands that need more than the slim install has, each with the extra that brings it.
_EXTRAS = {
    **dict.fromkeys(("scan-calib", "scan-model", "scan-logs", "waive"), "scan"),
    **dict.fromkeys(("scrub", "redact-logs", "models"), "scan"),
    **dict.fromkeys(("init", "check", "synth", "calibrate", "build"), "build"),
}


def combine(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """One decorator that does what these do, written above one another in this order."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


shape_options = combine(
    click.option("--min-shapes", metavar=SHAPES, multiple=True, help="The smallest shapes."),
    click.option("--opt-shapes", metavar=SHAPES, multiple=True, help="The shapes to tune for."),
    click.option("--max-shapes", metavar=SHAPES, multiple=True, help="The largest shapes."),
)
evidence_options = combine(
    click.option(
        "--check-environment",
        type=click.Choice(["off", "record", "require"]),
        help="Check the installed packages.  [default: record]",
    ),
    click.option(
        "--lock", type=PATH, metavar="FILE", help="Requirements that the packages must match."
    ),
    switch("--model-signature", help="Add an OpenSSF Model Signing signature."),
)


def _named_bounds(_: object, __: object, given: Sequence[Sequence[str]]) -> tuple[object, ...]:
    keys = ("min_shapes", "opt_shapes", "max_shapes")
    return tuple(dict(zip(keys, shapes, strict=True)) for shapes in given)


def tensorrt_options(*more_backends: str) -> Callable[[Command], Command]:
    """The options that say how TensorRT builds, each named as its setting under `[build]`."""
    return combine(
        click.option(
            "--backend",
            type=click.Choice(["auto", "rtx", "trt10", "trt11", *more_backends]),
            help="The TensorRT library.  [default: auto]",
        ),
        click.option(
            "--plugin",
            "plugins",
            type=PATH,
            metavar="FILE",
            multiple=True,
            help="A plug-in library.",
        ),
        click.option("--gpu", "gpus", metavar="SM", multiple=True, help="A target, such as sm86."),
        click.option(
            "--workspace", type=int, metavar="MIB", help="TensorRT's scratch memory limit."
        ),
        click.option(
            "--timeout", type=int, metavar="SECONDS", help="TensorRT's time for one engine."
        ),
        click.option(
            "--extra-profile",
            "extra_profiles",
            nargs=3,
            metavar="MIN OPT MAX",
            multiple=True,
            callback=_named_bounds,
            help="The shapes of one more optimisation profile.",
        ),
        click.option(
            "--timing-cache", type=PATH, metavar="FILE", help="Reuse and keep kernel timings."
        ),
        click.option(
            "--optimization-level", type=int, metavar="N", help="TensorRT's effort, from 0 to 5."
        ),
        switch("--version-compatible", help="Build for later TensorRT releases too."),
        switch("--hardware-compatible", help="Build for every GPU from Ampere on."),
    )


def with_config(command: Command) -> Command:
    """Add --config, and pass the loaded settings to the command as `config`.

    In the slim install, a command whose extra is missing stops here and says what to install.
    """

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

        name = click.get_current_context().find_root().invoked_subcommand
        if name in _EXTRAS:
            require_extra(f"`trtguard {name}`", _EXTRAS[name])
        command(config=load_config(config_file), **options)

    return configured
