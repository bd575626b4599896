"""The options that the release commands share, and the printing of their results."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import click

from trtguard.cli.options import Command, combine, switch, with_config

if TYPE_CHECKING:
    from trtguard.attest.signers.interface import Signer
    from trtguard.core.config import Config
    from trtguard.release.config import ReleaseConfig


def _read_budgets(_context: object, _option: object, values: tuple[str, ...]) -> object:
    if not all("=" in value for value in values):
        raise click.BadParameter("spell it METRIC=VALUE, with a metric from accuracy.json")
    return dict(value.rsplit("=", 1) for value in values) or None


_requirement_options = combine(
    switch("--no-waivers", help="Refuse waivers, allow lists and disabled rules."),
    switch("--synthetic-only", help="Refuse real calibration data."),
    click.option(
        "--min-accuracy",
        metavar="METRIC=VALUE",
        multiple=True,
        callback=_read_budgets,
        help="The lowest value of a metric. Repeatable.",
    ),
    switch("--all-outputs-checked", help="Refuse an output that no metric gates."),
    click.option(
        "--min-int8-share",
        type=float,
        metavar="SHARE",
        help="The engine's INT8 share, from 0 to 1.",
    ),
    click.option("--min-speedup", type=float, metavar="N", help="Its measured speed-up over FP16."),
    click.option("--repository", metavar="URL", help="The repository that it must come from."),
    click.option("--branch", metavar="NAME", help="The branch that it must come from."),
    switch("--isolated", help="Refuse a build that had a network."),
    switch("--intact-environment", help="Refuse changed packages."),
    click.option("--max-age-days", type=float, metavar="N", help="Refuse an older build."),
    click.option(
        "--runtime", type=click.Choice(["tensorrt", "tensorrt-rtx"]), help="The target's runtime."
    ),
    click.option("--runtime-version", metavar="X.Y", help="Its version, such as 10.16."),
    click.option(
        "--gpu", "gpus", metavar="sm86", multiple=True, help="The target's GPU. Repeatable."
    ),
    click.option("--platform", metavar="linux-x86_64", help="The target's platform."),
)
format_option = click.option(
    "--format",
    "result_format",
    type=click.Choice(["text", "json"]),
    help="The result's format.  [default: text]",
)
env_option = click.option("--env", required=True, metavar="NAME", help="The environment.")

precision_option = click.option(
    "--precision",
    type=click.Choice(["fp32", "fp16", "bf16", "fp8", "int8"]),
    help="The engine for Triton.  [default: int8]",
)


def key_option(whose: str) -> Callable[[Command], Command]:
    text = f"{whose} private key: a file, env:NAME, or a KMS or HSM address."
    return click.option("--key", metavar="KEY", help=text)


def with_release_config(command: Command) -> Command:
    """Add --config, and pass its release settings, under any --format, as `config`."""

    @functools.wraps(command)
    def narrowed(config: Config, result_format: str | None = None, **options: Any) -> None:
        from trtguard.release.config import ReleaseConfig

        chosen = config.override(release={"format": result_format})
        command(config=ReleaseConfig.of(chosen), **options)

    return with_config(narrowed)


def with_requirements(command: Command) -> Command:
    """Add a flag for each requirement, and pass them to the command together as `flags`."""

    @functools.wraps(command)
    def gathered(**options: Any) -> None:
        from trtguard.core.config import Config
        from trtguard.core.config.release import Requirements

        given = {name: options.pop(name) for name in Requirements.model_fields}
        command(flags=Config().override(release=given).release, **options)

    return _requirement_options(gathered)


def with_identities(command: Command) -> Command:
    """Add --identity and --issuer, and pass the keyless signers to the command as `identities`."""

    @click.option(
        "--identity",
        "names",
        metavar="TEXT",
        multiple=True,
        help="A trusted keyless signer. Needs --issuer. Repeatable.",
    )
    @click.option("--issuer", metavar="URL", help="The OIDC issuer of those identities.")
    @functools.wraps(command)
    def gathered(names: tuple[str, ...], issuer: str | None, **options: Any) -> None:
        from trtguard.attest.signers.keyless import Identity

        if any(names) != bool(issuer):
            raise click.UsageError("Give --identity and --issuer together.")
        command(identities=[Identity(name, issuer) for name in names if name and issuer], **options)

    return gathered


def signer_of(key: str | None, config: ReleaseConfig) -> Signer:
    from trtguard.attest.keys import load_signer

    if (reference := config.stated("key").key if key is None else key) is None:
        raise click.UsageError("Missing option '--key'.")
    return load_signer(reference)


def print_result(config: ReleaseConfig, lines: Iterable[str], fields: Mapping[str, Any]) -> None:
    """Print the lines for a person, or the fields as JSON, as the settings say."""
    from trtguard.release.results import render

    click.echo(render(config.stated("format").format, lines, fields))
