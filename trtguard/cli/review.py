"""`status`, `diff`, `trace` and `revoke`: what has been released, and taking it back."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from trtguard.cli.release_options import (
    format_option,
    key_option,
    print_result,
    signer_of,
    with_release_config,
)
from trtguard.core.report import count

if TYPE_CHECKING:
    from trtguard.attest.signers.interface import Signer
    from trtguard.release.config import ReleaseConfig


_NOT_DELETED = "Nothing was deleted. Take these copies out of service yourself."


@click.command()
@click.option("--env", metavar="NAME", help="Only this environment.")
@format_option
@with_release_config
def status(env: str | None, config: ReleaseConfig) -> None:
    """Say what is live where, and since when.

    It takes the promotions from the ledger, and looks whether each target still holds its last one.
    """
    from trtguard.release import results
    from trtguard.release.status import find_deployments

    found = find_deployments(config, env)
    fields = {"deployments": [asdict(each) for listed in found.values() for each in listed]}
    print_result(config, results.status_lines(found), fields)


@click.command()
@click.argument("old", metavar="BUNDLE")
@click.argument("new", metavar="BUNDLE")
@format_option
@with_release_config
def diff(old: str, new: str, config: ReleaseConfig) -> None:
    """Show what changed from one bundle to another.

    It compares model, data, options, accuracy, engines, waivers, packages and source. Either may be
    unsigned, published or remote. It checks no signature, and exits with 0 whatever differs.
    """
    from trtguard.release import results
    from trtguard.release.diff import diff_bundles

    found = diff_bundles(old, new)
    print_result(config, results.diff_lines(found), results.diff_fields(found))


@click.command()
@click.argument("bundle", required=False)
@click.option(
    "--sample",
    "samples",
    metavar="FILE",
    multiple=True,
    help="In place of BUNDLE: a file, a folder of files, or a file's SHA-256. Repeatable.",
)
@key_option("A promoter's")
@click.option(
    "--reason", required=True, metavar="TEXT", help="Why. It is kept for good, so name no person."
)
@format_option
@with_release_config
def revoke(
    bundle: str | None,
    samples: tuple[str, ...],
    key: str | None,
    reason: str,
    config: ReleaseConfig,
) -> None:
    """Make a bundle fail verification, and say where it was promoted.

    BUNDLE is a folder, a remote address, or a digest from `trace` or `ledger show`. Every bundle
    that was compiled from it fails too. --sample revokes every bundle that used a file, and every
    later one that does. A revocation cannot be undone.
    """
    if (bundle is None) != bool(samples):
        raise click.UsageError("Name either a BUNDLE, or files with --sample.")
    signer = signer_of(key, config)
    if bundle is None:
        _revoke_samples(samples, config, signer, reason)
    else:
        _revoke_bundle(bundle, config, signer, reason)


def _revoke_bundle(bundle: str, config: ReleaseConfig, signer: Signer, reason: str) -> None:
    from trtguard.release import erasure, results

    release, compiled, is_new = erasure.revoke(bundle, config, signer, reason)
    done = "Revoked" if is_new else "Already revoked"
    lines = [f"{done} {release.name}, sha256:{release.digest}", *results.release_lines(release)]
    for each in compiled:
        lines += [f"And with it {each.name}, sha256:{each.digest}", *results.release_lines(each)]
    if any(each.promotions for each in (release, *compiled)):
        lines.append(_NOT_DELETED)
    fields = {"status": "revoked", "repeated": not is_new, **asdict(release)}
    fields["compiled"] = [asdict(each) for each in compiled]
    print_result(config, lines, fields)


def _revoke_samples(
    samples: tuple[str, ...], config: ReleaseConfig, signer: Signer, reason: str
) -> None:
    from trtguard.release import erasure, results

    traces, is_new = erasure.revoke_samples(samples, config, signer, reason)
    uses = {use.digest: use for each in traces for use in each.releases}
    files, bundles = (
        count(len({each.sha256 for each in traces}), "file"),
        count(len(uses), "bundle"),
    )
    done = "Revoked" if is_new else "Already revoked"
    lines = [f"{done} {files}, used by {bundles}. Later builds that use one are refused."]
    lines += results.trace_lines(traces)
    if any(use.promotions for use in uses.values()):
        lines.append(_NOT_DELETED)
    fields = {"status": "revoked", "repeated": not is_new, "samples": [*map(asdict, traces)]}
    print_result(config, lines, fields)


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

    traces, ledger = erasure.trace(samples, config, bundles)
    fields = {"samples": [*map(asdict, traces)], "ledger": ledger.name if ledger.exists else None}
    print_result(config, results.trace_lines(traces, has_ledger=ledger.exists), fields)
