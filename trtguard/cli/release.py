"""`trtguard approve`, `promote`, `revoke` and `trace`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from trtguard.cli.verify import (
    fail_unless_verified,
    format_option,
    with_release_config,
    with_requirements,
)

if TYPE_CHECKING:
    from trtguard.attest.keys import Signer
    from trtguard.release.config import ReleaseConfig
    from trtguard.release.verify import Verification

_env_option = click.option("--env", required=True, metavar="NAME", help="The environment.")


def _key_option(whose: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(
        "--key",
        metavar="KEY",
        help=f"{whose} private key: a file, env:NAME, or a KMS or HSM address.",
    )


def _signer(key: str | None, config: ReleaseConfig) -> Signer:
    from trtguard.attest.keys import load_signer

    if (reference := config.settings.key if key is None else key) is None:
        raise click.UsageError("Missing option '--key'.")
    return load_signer(reference)


@click.command()
@click.argument("bundle")
@_env_option
@_key_option("An approver's")
@click.option("--yes", "-y", is_flag=True, help="On a terminal, do not ask before signing.")
@format_option
@with_release_config
def approve(bundle: str, env: str, key: str | None, yes: bool, config: ReleaseConfig) -> None:
    """Verify a bundle, show it, and approve it for one environment."""
    from trtguard.release import results
    from trtguard.release.approve import approve

    fields: dict[str, Any] = {}

    def review(verification: Verification) -> None:
        fields.update(results.verification_fields(verification))
        lines = [*results.verification_lines(verification), ""]
        lines += results.review_lines(verification.require())
        click.echo(results.render("text", lines, {}), err=config.settings.format == "json")
        if not yes and sys.stdin is not None and sys.stdin.isatty():
            click.confirm(f"Approve it for {env}?", abort=True, err=True)

    file, is_new = approve(bundle, config, env, _signer(key, config), review)
    line = f"{'Approved' if is_new else 'Already approved'} for {env}: {file}"
    fields |= {"status": "approved", "approval": file, "repeated": not is_new}
    click.echo(results.render(config.settings.format, [line], fields))


@click.command()
@click.argument("bundle")
@_env_option
@_key_option("A promoter's")
@click.option(
    "--to", metavar="TARGET", help="A model's folder in a Triton repository, oci://… or s3://…."
)
@click.option(
    "--precision",
    type=click.Choice(["fp32", "fp16", "int8"]),
    help="The engine for a Triton repository.  [default: int8]",
)
@click.option("--again", is_flag=True, help="Make it the newest version even if an older holds it.")
@format_option
@with_requirements
@with_release_config
def promote(bundle: str, env: str, key: str | None, config: ReleaseConfig, **options: Any) -> None:
    """Publish a verified and approved bundle, and record it.

    It copies the very bytes that it verified, never overwrites a version, and is safe to repeat.
    The flags for requirements add to the policy; they cannot relax it.
    """
    from trtguard.release import results
    from trtguard.release.promote import promote

    promotion = promote(bundle, config, env, _signer(key, config), **options)
    lines = [*results.verification_lines(promotion.verification)]
    if promotion.location:
        done = "Already promoted" if promotion.repeated else "Promoted"
        what = f"the {promotion.precision} engine" if promotion.precision else "the bundle"
        lines.append(f"{done} {what} to {env}: {promotion.location}")
    fields = results.verification_fields(promotion.verification) | {
        "status": "promoted" if promotion.location else "refused",
        "location": promotion.location,
        "precision": promotion.precision,
        "repeated": promotion.repeated,
    }
    click.echo(results.render(config.settings.format, lines, fields))
    fail_unless_verified(promotion.verification, " Nothing was published.")


@click.command()
@click.argument("bundle")
@_key_option("A promoter's")
@click.option(
    "--reason", required=True, metavar="TEXT", help="Why. It is kept for good, so name no person."
)
@format_option
@with_release_config
def revoke(bundle: str, key: str | None, reason: str, config: ReleaseConfig) -> None:
    """Make a bundle fail verification, and say where it was promoted.

    BUNDLE is a folder, a remote address, or a digest from `trace` or `ledger show`.
    """
    from trtguard.release import erasure, results

    release, is_new = erasure.revoke(bundle, config, _signer(key, config), reason)
    lines = [
        f"{'Revoked' if is_new else 'Already revoked'} {release.name}, sha256:{release.bundle}"
    ]
    lines += results.release_lines(release)
    if release.places:
        lines.append("Nothing was deleted. Take these copies out of service yourself.")
    fields = {"status": "revoked", "repeated": not is_new, **results.release_fields(release)}
    click.echo(results.render(config.settings.format, lines, fields))


@click.command()
@click.argument("samples", metavar="SAMPLE...", nargs=-1, required=True)
@click.option(
    "--bundle",
    "bundles",
    metavar="BUNDLE",
    multiple=True,
    help="Also search a bundle that was never promoted. Repeatable.",
)
@format_option
@with_release_config
def trace(samples: tuple[str, ...], bundles: tuple[str, ...], config: ReleaseConfig) -> None:
    """Name the releases that used a file.

    SAMPLE is a file, a folder of files, or a file's SHA-256. Files match by content, not by name.
    """
    from trtguard.release import erasure, results

    traces = erasure.trace(samples, config, bundles)
    lines, fields = results.trace_lines(traces), results.trace_fields(traces)
    click.echo(results.render(config.settings.format, lines, fields))
