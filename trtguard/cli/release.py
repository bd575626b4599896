"""`verify`, `approve`, `promote` and `pull`: the commands that judge a bundle by the policy."""

from __future__ import annotations

import functools
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trtguard.cli.options import PATH
from trtguard.cli.release_options import (
    env_option,
    format_option,
    key_option,
    precision_option,
    print_result,
    signer_of,
    with_identities,
    with_release_config,
    with_requirements,
)
from trtguard.core.errors import VerificationError

if TYPE_CHECKING:
    from trtguard.attest.signers.keyless import Identity
    from trtguard.core.config.release import Requirements
    from trtguard.release.config import ReleaseConfig
    from trtguard.release.verification import Verification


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
@format_option
@with_requirements
@with_release_config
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

    BUNDLE is a folder, a Triton version folder, oci://… or s3://…. No engine is loaded. A folder
    needs no network, unless the ledger is in S3. A keyless bundle tries to refresh its trust root.
    """
    from trtguard.release import results
    from trtguard.release.policy import load_policy
    from trtguard.release.verify import examine

    policy_of = functools.partial(
        load_policy, env=env, keys=keys, identities=identities, compilers=compilers, flags=flags
    )
    verification = examine(bundle, config, policy_of)
    lines = results.verification_lines(verification)
    fields = results.verification_fields(verification)
    print_result(config, lines, fields)
    _fail_unless_verified(verification)


@click.command()
@click.argument("bundle")
@env_option
@key_option("An approver's")
@click.option("--comment", metavar="TEXT", help="A remark to sign. It is kept, so name no person.")
@click.option(
    "--dpia", metavar="REFERENCE", help="The impact assessment that the approval rests on."
)
@click.option("--yes", "-y", is_flag=True, help="On a terminal, do not ask before signing.")
@format_option
@with_release_config
def approve(
    bundle: str, env: str, key: str | None, yes: bool, config: ReleaseConfig, **remarks: str | None
) -> None:
    """Verify a bundle, show it, and approve it for one environment."""
    from trtguard.release import results
    from trtguard.release.approve import approve

    fields: dict[str, Any] = {}

    def review(verification: Verification) -> None:
        fields.update(results.verification_fields(verification))
        lines = [*results.verification_lines(verification)]
        for each in verification.all:
            lines += ["", *results.review_lines(each.require())]
        click.echo(results.render("text", lines, {}), err=config.stated("format").format == "json")
        if not yes and sys.stdin is not None and sys.stdin.isatty():
            click.confirm(f"Approve it for {env}?", abort=True, err=True)

    given = {name: text for name, text in remarks.items() if text is not None}
    file, is_new = approve(bundle, config, env, signer_of(key, config), review, given)
    line = f"{'Approved' if is_new else 'Already approved'} for {env}: {file}"
    fields |= {"status": "approved", "approval": file, "repeated": not is_new}
    print_result(config, [line], fields)


@click.command()
@click.argument("bundles", metavar="BUNDLE...", nargs=-1, required=True)
@env_option
@key_option("A promoter's")
@click.option(
    "--to",
    metavar="TARGET",
    help="A model's folder, oci://… or s3://…. For Triton, triton:FOLDER or triton:s3://….",
)
@precision_option
@click.option("--again", is_flag=True, help="Make it the newest version even if an older holds it.")
@format_option
@with_requirements
@with_release_config
def promote(
    bundles: tuple[str, ...], env: str, key: str | None, config: ReleaseConfig, **options: Any
) -> None:
    """Publish a verified and approved bundle, and record it.

    It copies the very bytes that it verified, never overwrites a version, and is safe to repeat.
    The flags for requirements add to the policy; they cannot relax it. A triton: target takes
    several bundles of one model, one for each GPU type.
    """
    from trtguard.release import results
    from trtguard.release.promote import promote

    promotion = promote(bundles, config, env, signer_of(key, config), **options)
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
    print_result(config, lines, fields)
    _fail_unless_verified(promotion.verification, " Nothing was published.")


@click.command()
@click.argument("source")
@env_option
@click.option(
    "--out",
    required=True,
    metavar="DIR",
    help="The folder to fill. triton:DIR makes a model for Triton of a whole bundle too.",
)
@precision_option
@format_option
@with_requirements
@with_release_config
def pull(source: str, env: str, out: str, config: ReleaseConfig, **options: Any) -> None:
    """Fetch a published version, verified and ready to serve.

    SOURCE is a target, for its newest version in that environment, or one version's address. DIR
    becomes the model's folder for Triton if the source is one, and otherwise the bundle. It may be
    empty or hold an earlier pull, and stays as it was if anything fails.
    """
    from trtguard.release import results
    from trtguard.release.pull import pull

    pulled = pull(source, config, env, out, **options)
    lines = [*results.verification_lines(pulled.verification)]
    if pulled.folder:
        what = "a version for Triton" if pulled.for_triton else "the bundle"
        lines.append(f"Pulled {what}: {pulled.folder}")
    fields = results.verification_fields(pulled.verification) | {
        "status": "pulled" if pulled.folder else "refused",
        "location": pulled.folder and str(pulled.folder),
    }
    print_result(config, lines, fields)
    _fail_unless_verified(pulled.verification, f" Nothing was written to {out}.")
