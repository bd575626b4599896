"""`verify`, `approve`, `promote`, `revoke`, `trace` and `ledger`."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trtguard.cli.options import PATH, Command, combine, switch, with_config
from trtguard.core.errors import UsageError, VerificationError
from trtguard.core.progress import notice
from trtguard.core.report import count

if TYPE_CHECKING:
    from trtguard.attest.signers.interface import Signer
    from trtguard.attest.signers.keyless import Identity
    from trtguard.core.config import Config
    from trtguard.core.config.release import Requirements
    from trtguard.release.policy import ReleaseConfig
    from trtguard.release.verify import Verification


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
_format_option = click.option(
    "--format",
    "result_format",
    type=click.Choice(["text", "json"]),
    help="The result's format.  [default: text]",
)
_env_option = click.option("--env", required=True, metavar="NAME", help="The environment.")


def _key_option(whose: str) -> Callable[[Command], Command]:
    text = f"{whose} private key: a file, env:NAME, or a KMS or HSM address."
    return click.option("--key", metavar="KEY", help=text)


def _with_release_config(command: Command) -> Command:
    """Add --config, and pass its release settings, under any --format, as `config`."""

    @functools.wraps(command)
    def narrowed(config: Config, result_format: str | None = None, **options: Any) -> None:
        from trtguard.release.policy import ReleaseConfig

        settings = config.override(release={"format": result_format}).release
        command(config=ReleaseConfig(settings, config.file), **options)

    return with_config(narrowed)


def _with_requirements(command: Command) -> Command:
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


def _signer(key: str | None, config: ReleaseConfig) -> Signer:
    from trtguard.attest.keys import load_signer

    if (reference := config.settings.key if key is None else key) is None:
        raise click.UsageError("Missing option '--key'.")
    return load_signer(reference)


def _fail_unless_verified(verification: Verification, consequence: str = "") -> None:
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
@click.option(
    "--compiler",
    "compilers",
    type=PATH,
    metavar="PUB",
    multiple=True,
    help="A key that is trusted only to compile. Repeatable.",
)
@with_identities
@click.option("--env", metavar="NAME", help="Also require this environment's policy and approvals.")
@_format_option
@_with_requirements
@_with_release_config
def verify(
    bundle: str,
    keys: tuple[Path, ...],
    compilers: tuple[Path, ...],
    identities: list[Identity],
    env: str | None,
    flags: Requirements,
    config: ReleaseConfig,
) -> None:
    """Check a bundle's signature, files and release policy.

    BUNDLE is a folder, a Triton version folder, oci://… or s3://…. No engine is loaded, and a
    folder is verified offline.
    """
    from trtguard.release import results
    from trtguard.release.policy import load_policy
    from trtguard.release.verify import examine

    policy = load_policy(
        config, env, keys=keys, identities=identities, compilers=compilers, flags=flags
    )
    verification = examine(bundle, config, policy)
    lines = results.verification_lines(verification)
    fields = results.verification_fields(verification)
    click.echo(results.render(config.settings.format, lines, fields))
    _fail_unless_verified(verification)


@click.command()
@click.argument("bundle")
@_env_option
@_key_option("An approver's")
@click.option("--yes", "-y", is_flag=True, help="On a terminal, do not ask before signing.")
@_format_option
@_with_release_config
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
    type=click.Choice(["fp32", "fp16", "bf16", "fp8", "int8"]),
    help="The engine for a Triton repository.  [default: int8]",
)
@click.option("--again", is_flag=True, help="Make it the newest version even if an older holds it.")
@_format_option
@_with_requirements
@_with_release_config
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
    _fail_unless_verified(promotion.verification, " Nothing was published.")


@click.command()
@click.argument("bundle")
@_key_option("A promoter's")
@click.option(
    "--reason", required=True, metavar="TEXT", help="Why. It is kept for good, so name no person."
)
@_format_option
@_with_release_config
def revoke(bundle: str, key: str | None, reason: str, config: ReleaseConfig) -> None:
    """Make a bundle fail verification, and say where it was promoted.

    BUNDLE is a folder, a remote address, or a digest from `trace` or `ledger show`. Every bundle
    that was compiled from it fails too.
    """
    from trtguard.release import erasure, results

    release, compiled, is_new = erasure.revoke(bundle, config, _signer(key, config), reason)
    done = "Revoked" if is_new else "Already revoked"
    lines = [f"{done} {release.name}, sha256:{release.digest}", *results.release_lines(release)]
    for each in compiled:
        lines += [f"And with it {each.name}, sha256:{each.digest}", *results.release_lines(each)]
    if any(each.promotions for each in (release, *compiled)):
        lines.append("Nothing was deleted. Take these copies out of service yourself.")
    fields = {"status": "revoked", "repeated": not is_new, **asdict(release)}
    fields["compiled"] = [asdict(each) for each in compiled]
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
@_format_option
@_with_release_config
def trace(samples: tuple[str, ...], bundles: tuple[str, ...], config: ReleaseConfig) -> None:
    """Name the releases that used a file.

    SAMPLE is a file, a folder of files, or a file's SHA-256. Files match by content, not by name.
    """
    from trtguard.release import erasure, results

    traces = erasure.trace(samples, config, bundles)
    lines, fields = results.trace_lines(traces), {"samples": [asdict(each) for each in traces]}
    click.echo(results.render(config.settings.format, lines, fields))


@click.group()
@click.option("--config", "config_file", type=PATH, metavar="FILE", help="Settings file.")
@click.pass_context
def ledger(context: click.Context, config_file: Path | None) -> None:
    """Verify, show or export the record of releases."""
    if config_file:
        context.default_map = {name: {"config_file": config_file} for name in ledger.commands}


@ledger.command("verify")
@click.option(
    "--checkpoint",
    "checkpoints",
    metavar="PATH",
    multiple=True,
    help="A checkpoint, or a published version that holds one. Repeatable.",
)
@_format_option
@_with_release_config
def verify_ledger(checkpoints: tuple[str, ...], config: ReleaseConfig) -> None:
    """Find an edited, removed or reordered record.

    A checkpoint from a promotion also shows whether the end was cut off.
    """
    from trtguard.release.ledger.audit import audit_ledger
    from trtguard.release.results import render

    try:
        verified = audit_ledger(config, checkpoints)
    except VerificationError as error:
        if config.settings.format == "json":
            click.echo(render("json", [], {"status": "failed", "error": str(error)}))
        raise
    line = f"Verified {verified.file}: {count(len(verified.entries), 'record')}"
    if checkpoints:
        line += f", {count(len(checkpoints), 'checkpoint')}"
    fields = {"status": "verified", "ledger": str(verified.file), "records": len(verified.entries)}
    click.echo(render(config.settings.format, [line], fields))


@ledger.command()
@_format_option
@_with_release_config
def show(config: ReleaseConfig) -> None:
    """List the promotions, refusals and revocations."""
    from trtguard.release import results
    from trtguard.release.ledger.chain import read_ledger

    verified = read_ledger(config.require_ledger_file(), config)
    lines = results.ledger_lines(verified, config.named_keys())
    click.echo(results.render(config.settings.format, lines, results.ledger_fields(verified)))


@ledger.command()
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["csv", "json"]),
    help="The format.  [default: csv, or json for --output NAME.json]",
)
@click.option("--output", type=PATH, metavar="FILE", help="Write here, not to standard output.")
@_with_release_config
def export(output_format: str | None, output: Path | None, config: ReleaseConfig) -> None:
    """Write the record of processing for GDPR Article 30."""
    from trtguard.core.atomic import write_atomically
    from trtguard.release.ledger.chain import read_ledger
    from trtguard.release.ledger.export import as_csv, as_json, processing_rows

    file, processing = config.require_ledger_file(), config.settings.processing
    rows = processing_rows(read_ledger(file, config), processing)
    if blank := [name for name, text in processing if not text]:
        notice(f"Left blank until [release.processing] sets them: {', '.join(blank)}.")
    named_json = output is not None and output.suffix.lower() == ".json"
    is_json = output_format == "json" or (output_format is None and named_json)
    text = as_json(rows) if is_json else as_csv(rows)
    if output is None:
        click.echo(text.encode(), nl=False)
    elif output.resolve() == file.resolve():
        raise UsageError(f"{output} is the ledger itself. Name another file in --output.")
    else:
        # Without a byte-order mark, Excel garbles Chinese text.
        write_atomically(output, text.encode("utf-8" if is_json else "utf-8-sig"))
