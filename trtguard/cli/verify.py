"""`trtguard verify`, and the options that the other release commands share with it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trtguard.cli.options import PATH, with_config

if TYPE_CHECKING:
    from trtguard.core.config import Config
    from trtguard.core.config.release import Requirements
    from trtguard.release.config import ReleaseConfig
    from trtguard.release.verify import Verification

format_option = click.option(
    "--format",
    "result_format",
    type=click.Choice(["text", "json"]),
    help="The result's format.  [default: text]",
)


def _read_budgets(_context: object, _option: object, values: tuple[str, ...]) -> object:
    if not all("=" in value for value in values):
        raise click.BadParameter("spell it METRIC=VALUE, with a metric from accuracy.json")
    return dict(value.rsplit("=", 1) for value in values) or None


_SWITCH: dict[str, Any] = {"is_flag": True, "default": None}
_REQUIREMENTS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "no_waivers": ("--no-waivers", "Refuse waivers, allow lists and disabled rules.", _SWITCH),
    "synthetic_only": ("--synthetic-only", "Refuse real calibration data.", _SWITCH),
    "min_accuracy": (
        "--min-accuracy",
        "The lowest value of a metric. Repeatable.",
        {"metavar": "METRIC=VALUE", "multiple": True, "callback": _read_budgets},
    ),
    "repository": ("--repository", "The repository that it must come from.", {"metavar": "URL"}),
    "branch": ("--branch", "The branch that it must come from.", {"metavar": "NAME"}),
    "isolated": ("--isolated", "Refuse a build that had a network.", _SWITCH),
    "intact_environment": ("--intact-environment", "Refuse changed packages.", _SWITCH),
    "max_age_days": ("--max-age-days", "Refuse an older build.", {"type": float, "metavar": "N"}),
    "runtime": (
        "--runtime",
        "The target's runtime.",
        {"type": click.Choice(["tensorrt", "tensorrt-rtx"])},
    ),
    "runtime_version": ("--runtime-version", "Its version, such as 10.16.", {"metavar": "X.Y"}),
    "gpus": ("--gpu", "The target's GPU. Repeatable.", {"metavar": "sm86", "multiple": True}),
    "platform": ("--platform", "The target's platform.", {"metavar": "linux-x86_64"}),
}


def with_release_config(command: Callable[..., None]) -> Callable[..., None]:
    """Add --config, and pass its release settings, under any `format_option`, as `config`."""

    @functools.wraps(command)
    def narrowed(config: Config, result_format: str | None = None, **options: Any) -> None:
        from trtguard.release.config import ReleaseConfig

        settings = config.override(release={"format": result_format}).release
        command(config=ReleaseConfig(settings, config.file), **options)

    return with_config(narrowed)


def with_requirements(command: Callable[..., None]) -> Callable[..., None]:
    """Add a flag for each requirement, and pass them to the command together as `flags`."""

    @functools.wraps(command)
    def gathered(**options: Any) -> None:
        from trtguard.core.config import Config

        given = {name: options.pop(name) for name in _REQUIREMENTS}
        command(flags=Config().override(release=given).release, **options)

    decorated: Callable[..., None] = gathered
    for name, (flag, text, settings) in reversed(_REQUIREMENTS.items()):
        decorated = click.option(flag, name, help=text, **settings)(decorated)
    return decorated


def fail_unless_verified(verification: Verification, consequence: str = "") -> None:
    from trtguard.core.errors import VerificationError

    if failed := dict.fromkeys(check.name for check in verification.failures):
        raise VerificationError(
            f"{verification.location} failed verification ({', '.join(failed)}).{consequence}"
        )


@click.command()
@click.argument("bundle")
@click.option(
    "--key",
    "keys",
    type=PATH,
    metavar="PUB",
    multiple=True,
    help="A trusted builder's public key. Repeatable.  [default: the policy's builders]",
)
@click.option("--identity", metavar="TEXT", help="A trusted keyless signer. Needs --issuer.")
@click.option("--issuer", metavar="URL", help="The OIDC issuer of that identity.")
@click.option("--env", metavar="NAME", help="Also require this environment's policy and approvals.")
@format_option
@with_requirements
@with_release_config
def verify(
    bundle: str,
    keys: tuple[Path, ...],
    identity: str | None,
    issuer: str | None,
    env: str | None,
    flags: Requirements,
    config: ReleaseConfig,
) -> None:
    """Check a bundle's signature, files and release policy.

    BUNDLE is a folder, a Triton version folder, oci://… or s3://…. No engine is loaded, and a
    folder is verified offline.
    """
    from trtguard.attest.signers.keyless import Identity
    from trtguard.release import results
    from trtguard.release.policy import load_policy
    from trtguard.release.verify import examine

    if bool(identity) != bool(issuer):
        raise click.UsageError("Give --identity and --issuer together.")
    identities = [Identity(identity, issuer)] if identity and issuer else []
    policy = load_policy(config, env, keys=keys, identities=identities, flags=flags)
    verification = examine(bundle, config, policy)
    lines = results.verification_lines(verification)
    fields = results.verification_fields(verification)
    click.echo(results.render(config.settings.format, lines, fields))
    fail_unless_verified(verification)
