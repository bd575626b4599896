"""Promotion: verify a private copy of a bundle, record the decision, and publish that copy."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

from trtguard.attest.provenance import BundleProvenance
from trtguard.attest.signers.interface import Signer
from trtguard.core.config.release import Requirements
from trtguard.core.errors import UsageError, VerificationError
from trtguard.core.progress import notice
from trtguard.core.scratch import private_directory
from trtguard.release.addresses import Address
from trtguard.release.bundle.approvals import Approval, intact_approvals, is_approval_file
from trtguard.release.check import Check, check_of
from trtguard.release.config import ReleaseConfig
from trtguard.release.destinations import check_destination, choose_destination
from trtguard.release.ledger.access import LedgerWriter, write_ledger
from trtguard.release.ledger.audit import held_checkpoints, require_never_written
from trtguard.release.ledger.chain import Ledger
from trtguard.release.ledger.kept_approvals import keep_approvals
from trtguard.release.plans import Plan, check_plans, gpu_number, why_not_together
from trtguard.release.policy import Policy, load_policy
from trtguard.release.publishing import Publisher, event_about, plan_prefixes
from trtguard.release.standing import with_approvals, with_ledger
from trtguard.release.targets import open_bundle, open_target
from trtguard.release.targets.interface import FileTarget, Target
from trtguard.release.targets.published import PublishedVersion, newest_version, read_version
from trtguard.release.targets.triton import (
    check_one_runtime,
    check_triton,
    config_to_write,
    read_triton_config,
    serving_warnings,
    update_triton_config,
)
from trtguard.release.verification import Verification, joined
from trtguard.release.verify import config_for, examine_bundles


@dataclass(frozen=True)
class Promotion:
    verification: Verification
    location: str | None = None  # None: it was refused.
    precision: str | None = None
    repeated: bool = False


class _RefusedError(Exception):
    def __init__(self, verification: Verification) -> None:
        self.verification = verification


def promote(
    addresses: Sequence[str],
    config: ReleaseConfig,
    env: str,
    signer: Signer,
    *,
    to: str | None = None,
    precision: str | None = None,
    again: bool = False,
    flags: Requirements | None = None,
) -> Promotion:
    """Publish one bundle, or one for each GPU type, or record why not.

    `flags` can only add to the policy.
    """
    with ExitStack() as stack:
        opened = [stack.enter_context(open_bundle(each, private=True)) for each in addresses]
        for each in opened:
            config = config_for(each.folder, config)
        policy = load_policy(config, env, flags=flags, flags_win=False)
        address = choose_destination(config, env, to)
        if signer.public_key not in config.keeper.promoters():
            # The ledger trusts only promoters, so this refusal cannot be recorded.
            raise VerificationError(
                f"{signer.public_key} is not among the promoters of {env}. Use a key that "
                f"`promoters` lists under [release.env.{env}] in {config.keeper.path}."
            )
        if address.scheme and not address.triton:
            if precision:
                notice(f"{address} gets the whole bundle, so --precision has no effect.")
            precision = None
        else:
            precision = precision or config.precision(env)
        policy = replace(policy, plan_per_gpu=policy.plan_per_gpu or address.triton)
        only = [precision] if precision else []
        bundles = [
            v for o in opened for v in examine_bundles(o.folder, o.location, policy, only=only)
        ]
        if bundles[1:] and not address.triton:
            raise UsageError(
                "Only a Triton target takes a plan for each GPU type. Spell it triton:FOLDER or "
                "triton:s3://…, or promote the bundles one by one."
            )
        writer = stack.enter_context(write_ledger(config.keeper, signer))
        return _Promoter(config, policy, address, precision, writer, stack).run(bundles, again)


class _Promoter:
    """Decides on one promotion, from the ledger and from what the target holds."""

    def __init__(
        self,
        config: ReleaseConfig,
        policy: Policy,
        address: Address,
        precision: str | None,
        writer: LedgerWriter,
        cleanup: ExitStack,
    ) -> None:
        self._config, self._policy, self._address = config, policy, address
        self._precision, self._writer, self._cleanup = precision, writer, cleanup
        self._target = open_target(address.place)

    def run(self, bundles: Sequence[Verification], again: bool) -> Promotion:
        env, key = self._policy.env or "", self._writer.signer.public_key
        own = [check_destination(self._config, env, self._address)]
        if key not in self._policy.promoters:
            problem = f"{key} is not among the promoters of {env}"
            own.append(check_of("promoter", [problem], "", "Use another key."))
        # A job that asks for another environment's target may have no right to read it.
        may_use_target = all(check.passed for check in own if check)
        self._require_the_ledger(bundles, may_use_target)
        approved = [self._with_approvals(each, may_use_target) for each in bundles]
        verification = joined(approved).adding(*own)
        try:
            self._judge(verification, self._writer.ledger)
            return self._publish(verification, again)
        except _RefusedError as refused:
            verification = refused.verification
            causes = dict.fromkeys(f"{c.name}: {c.cause}" for c in verification.failures)
            refusal = event_about("refusal", verification, reason="; ".join(causes))
            self._writer.append(lambda _: refusal)
            return Promotion(verification)

    def _require_the_ledger(self, bundles: Sequence[Verification], may_use_target: bool) -> None:
        """Stop, with nothing recorded, if a checkpoint shows that this ledger lacks records."""
        keeper = self._config.keeper
        checkpoints = [each.signed.checkpoint for each in bundles if each.signed]
        if may_use_target:
            self._target.prepare()
            checkpoints += held_checkpoints(self._target, self._writer.ledger, keeper)
        for checkpoint in checkpoints:
            if checkpoint and checkpoint.key in keeper.ledger_keys():
                self._writer.require(checkpoint)
        require_never_written(self._writer.ledger, self._config, self._writer.require)

    def _with_approvals(self, verification: Verification, in_target: bool) -> Verification:
        signed = verification.signed
        published = (
            _published_approvals(self._target, signed.bundle) if signed and in_target else ()
        )
        return with_approvals(verification, self._config, published)

    def _judge(self, verification: Verification, ledger: Ledger) -> Verification:
        """Add the checks that need the ledger. Raises _RefusedError if any check fails."""
        each_one = (with_ledger(each, self._config, ledger) for each in verification.all)
        if (judged := joined(list(each_one))).failures:
            raise _RefusedError(judged)
        return judged

    def _publish(self, verification: Verification, again: bool) -> Promotion:
        target = self._target
        plans: list[Plan] = []
        newest = newest_version(target)
        if newest and newest.summary.env != self._policy.env:
            notice(f"warning: {newest.location} was promoted to {newest.summary.env}.")
        if newest and isinstance(target, FileTarget):
            _require_same_layout(newest, self._precision)
        if isinstance(target, FileTarget) and self._precision:
            verification, plans = self._with_plans(verification, target, newest)
        publisher = Publisher(verification, target, self._precision, self._writer, self._judge)
        judged = self._judge(verification, self._writer.ledger)
        if not self._writer.ledger.exists:
            judged = judged.adding(notes=["This promotion has started that ledger."])
        version, repeated = publisher.find_or_publish(again)
        if isinstance(target, FileTarget) and plans:
            update_triton_config(target, version, plans)
        for each in verification.all:
            if each.approvals:
                keep_approvals(
                    self._config.keeper, each.require().bundle, each.approvals, must=False
                )
        return Promotion(judged, target.location(version), self._precision, repeated)

    def _with_plans(
        self, verification: Verification, target: FileTarget, newest: PublishedVersion | None
    ) -> tuple[Verification, list[Plan]]:
        """Make up the version's plans, and check that a server could load them."""
        bundles, live = list(verification.all), newest.plans() if newest else []
        if newest and self._address.triton:
            bundles += self._kept_plans(
                newest, live, [each.plan(self._precision) for each in bundles]
            )
        bundles.sort(key=lambda each: gpu_number(each.plan(self._precision).first_gpu))
        prefixes = plan_prefixes(bundles, self._precision)
        plans = [
            each.plan(self._precision, prefix)
            for each, prefix in zip(bundles, prefixes, strict=True)
        ]
        checks: list[Check | None] = [check_one_runtime(plans[0], live)]
        if self._address.triton:
            checks = [check_triton(plans)]
        if self._policy.plan_per_gpu:
            checks.append(check_plans(plans, self._policy.requirements))
        verification = joined(bundles).adding(*checks)
        self._judge(verification, self._writer.ledger)
        config_to_write(target, plans, read_triton_config(target))
        for warning in serving_warnings(plans, live, self._policy.requirements):
            notice(f"warning: {warning}")
        return verification, plans

    def _kept_plans(
        self, newest: PublishedVersion, live: Sequence[Plan], new: Sequence[Plan]
    ) -> Iterator[Verification]:
        """The live plans of this model for other GPUs, as far as they still pass the policy."""
        fitting = [
            plan
            for plan in live
            if not plan.is_rtx and not any(any(why_not_together(plan, each)) for each in new)
        ]
        if not fitting or newest.summary.env != self._policy.env:
            return
        copy = self._cleanup.enter_context(private_directory())
        newest.target.fetch(newest.version, copy)
        for each in examine_bundles(copy, newest.location, self._policy):
            each = with_approvals(each, self._config)
            with suppress(_RefusedError):  # `serving_warnings` names the GPU that this drops.
                self._judge(each, self._writer.ledger)
                if (plan := each.plan(self._precision)).engine in [kept.engine for kept in fitting]:
                    notice(f"Keeping the plan for {plan.gpus} from version {newest.version}.")
                    yield each


def _published_approvals(target: Target, bundle: BundleProvenance) -> Iterator[Approval]:
    """The approvals that earlier promotions published with this bundle."""
    for version in (*reversed(target.versions()), *target.named_versions()):
        published = read_version(target, version)
        for prefix, summary in published.summaries().items() if published else ():
            if summary.bundle == bundle.digest:
                names = filter(is_approval_file, summary.files)
                yield from intact_approvals(
                    {n: target.read(version, prefix + n) or b"" for n in names}
                )


def _require_same_layout(newest: PublishedVersion, precision: str | None) -> None:
    """Triton would fail on a whole bundle among its versions, and `compile` on a lone plan."""
    if bool(newest.summary.precision) != bool(precision):
        holds = "a plan for Triton" if newest.summary.precision else "a whole bundle"
        spelling = "with" if newest.summary.precision else "without"
        raise UsageError(
            f"{newest.location} is {holds}, and a target holds one kind. Spell its address "
            f"{spelling} triton:, or name another."
        )
