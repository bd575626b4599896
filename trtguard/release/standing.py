"""What has been decided about a verified bundle: its approvals, promotions and revocations."""

from collections.abc import Iterable
from dataclasses import replace

from trtguard.attest.provenance import BundleProvenance
from trtguard.attest.public_key import short_id
from trtguard.core.errors import UsageError, VerificationError
from trtguard.core.report import count
from trtguard.release.bundle.approvals import Approval, count_approvals
from trtguard.release.bundle.summary import Summary
from trtguard.release.check import Check, check_of
from trtguard.release.config import ReleaseConfig
from trtguard.release.ledger.access import read_ledger
from trtguard.release.ledger.chain import Ledger
from trtguard.release.ledger.entries import BuildFacts
from trtguard.release.ledger.kept_approvals import kept_approvals
from trtguard.release.verification import Verification


def with_approvals(
    verification: Verification, config: ReleaseConfig, published: Iterable[Approval] = ()
) -> Verification:
    """Add the check of the approvals, where the policy is an environment's.

    If the bundle's own are too few, those beside the ledger count too, and then `published`.
    """
    signed, policy = verification.signed, verification.policy
    if signed is None or policy.env is None:
        return verification

    def kept() -> Iterable[Approval]:
        yield from kept_approvals(config.keeper, signed.bundle)

    approvals = list(signed.approvals)
    for elsewhere in ((), kept(), published):
        for each in elsewhere:
            keys = [
                own.key for own in approvals if own.env == each.env and own.is_for(signed.bundle)
            ]
            if each.env == policy.env and each.is_for(signed.bundle) and each.key not in keys:
                approvals.append(each)
        checks, counted, notes = count_approvals(approvals, signed.bundle, signed.signers, policy)
        if all(check.passed for check in checks):
            break
    return replace(verification.adding(*checks, notes=notes), approvals=tuple(counted))


def with_ledger(
    verification: Verification,
    config: ReleaseConfig,
    ledger: Ledger | None = None,
    *,
    in_order: bool = True,
) -> Verification:
    """Add the checks that need the ledger: who promoted this copy, and whether it is revoked.

    `in_order` adds whether it has been in the environments that come first.
    """
    signed, keeper = verification.signed, config.keeper
    if signed is None:
        return verification
    if signed.summary and keeper.ledger_keys():
        verification = verification.adding(_check_promoter(signed.summary, config))
    elif signed.summary:
        note = "Who promoted this copy was not checked: the policy lists no promoters."
        verification = verification.adding(notes=[note])
    if keeper.ledger is None:
        note = "Revocation was not checked: no trtguard.toml here names a ledger."
        return verification.adding(notes=[note])
    try:
        ledger = ledger or read_ledger(keeper)
        if signed.checkpoint and signed.checkpoint.key in keeper.ledger_keys():
            ledger.require(signed.checkpoint)
        ledgers = [ledger, *map(read_ledger, config.keepers[:-1])]
    except VerificationError as error:
        failure = Check("revocation", False, str(error), "the ledger does not verify")
        return verification.adding(failure)
    except UsageError as error:
        raise UsageError(f"Revocation was not checked. {error}") from None
    missing = [
        f"Revocation was not checked: {e.name} does not exist." for e in ledgers if not e.exists
    ]
    earlier = verification.policy.after if in_order else ()
    return verification.adding(
        _check_not_revoked(signed.bundle, [each for each in ledgers if each.exists]),
        *(_check_order(signed.bundle, verification.precisions, env, ledger) for env in earlier),
        notes=missing,
    )


def _check_promoter(summary: Summary, config: ReleaseConfig) -> Check:
    keys = config.summary_keys(summary.env)
    promoted = f"promoted to {summary.env} by"
    if summary.key in keys:
        return Check("promotion", True, f"{promoted} {keys[keys.index(summary.key)]}")
    cause = f"{promoted} the key {short_id(summary.key.id)}, which is not among its promoters"
    return Check("promotion", False, f"{cause}. Promote the bundle again.", cause)


def _check_not_revoked(bundle: BundleProvenance, ledgers: list[Ledger]) -> Check | None:
    for ledger in ledgers:
        if revocation := ledger.find_revocation(bundle.digest, BuildFacts.of(bundle)):
            cause = f"revoked on {revocation.time:%Y-%m-%d} ({revocation.reason})"
            step = "Release a new build."
            if revocation.samples:
                cause = f"built from a file that was {cause}"
                step = "Build again without it; `trtguard ledger show` lists its digest."
            elif any(origin.digest == revocation.bundle for origin in bundle.record.origins):
                cause = f"compiled from {short_id(revocation.bundle or '')}, which was {cause}"
            return check_of("revocation", [cause], "", step)
    records = count(sum(len(ledger.entries) for ledger in ledgers), "ledger record")
    return Check("revocation", True, f"none in the {records}") if ledgers else None


def _check_order(
    bundle: BundleProvenance, precisions: tuple[str, ...], env: str, ledger: Ledger
) -> Check:
    """Whether the bundle was promoted to `env`: whole, or with an engine that is released now."""
    there = [e for e in ledger.promotions if (e.bundle, e.env) == (bundle.digest, env)]
    if same := [entry for entry in there if entry.precision in (None, *precisions)]:
        return Check("order", True, f"promoted to {env} on {same[0].time:%Y-%m-%d}")
    problem = f"it was not promoted to {env}"
    if there:
        problem = f"only its {there[-1].precision} engine was promoted to {env}"
    return check_of("order", [problem], "", f"Promote it with --env {env} first.")
