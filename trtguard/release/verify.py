"""Verifying a bundle where it lies. It loads no engine."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from trtguard.attest.provenance import BundleProvenance
from trtguard.core.config import Config
from trtguard.core.config.release import Requirements
from trtguard.core.digests import sha256_bytes, sha256_file
from trtguard.core.errors import TrtguardError, VerificationError, file_errors
from trtguard.core.evidence import APPROVALS_FOLDER, PROVENANCE_FILE, EngineRecord
from trtguard.core.report import count
from trtguard.release.bundle import contents
from trtguard.release.bundle.approvals import intact_approvals, is_approval_file
from trtguard.release.bundle.signatures import check_chain, verify_provenance
from trtguard.release.bundle.summary import (
    CHECKPOINT_FILE,
    PLAN_FILE,
    SUMMARY_FILE,
    published_names,
    read_summary,
)
from trtguard.release.check import Check
from trtguard.release.config import ReleaseConfig
from trtguard.release.engine_requirements import loads_on
from trtguard.release.ledger.chain import read_checkpoint
from trtguard.release.plans import Plan, check_plans
from trtguard.release.policy import Policy, load_policy
from trtguard.release.requirements import check_record
from trtguard.release.standing import with_approvals, with_ledger
from trtguard.release.targets import open_bundle
from trtguard.release.targets.published import unverified_provenance
from trtguard.release.verification import SignedFolder, Verification, joined


def verify_bundle(
    bundle: str | Path, config: Config, *, keys: Sequence[Path] = (), env: str | None = None
) -> BundleProvenance:
    """Verify a bundle, or a published copy, against the policy. `keys` replace its builders."""
    policy_of = partial(load_policy, env=env, keys=keys)
    return examine(str(bundle), ReleaseConfig.of(config), policy_of).require().bundle


def examine(
    address: str, config: ReleaseConfig, policy_of: Callable[[ReleaseConfig], Policy]
) -> Verification:
    """Run every check on the bundle at an address. A failed check raises nothing."""
    with open_bundle(address) as opened:
        config = config_for(opened.folder, config)
        return examine_version(opened.folder, opened.location, config, policy_of(config))


def config_for(folder: Path, config: ReleaseConfig) -> ReleaseConfig:
    """The settings with those of the model whose bundle is in the folder."""
    try:
        contents.require_provenance(folder)
        bundle = unverified_provenance(contents.read_statement_file(folder / PROVENANCE_FILE))
    except TrtguardError:  # Verifying it will say why.
        return config
    return config.for_build(bundle.record)


def examine_version(
    folder: Path, location: str, config: ReleaseConfig, policy: Policy
) -> Verification:
    """Run every check on a bundle, or on each bundle in a published version."""
    bundles = examine_bundles(folder, location, policy)
    verification = joined([with_ledger(with_approvals(each, config), config) for each in bundles])
    if verification.policy.plan_per_gpu and (plans := published_plans(verification)):
        return verification.adding(check_plans(plans, policy.requirements))
    return verification


def published_plans(verification: Verification) -> list[Plan]:
    """The plans of a Triton version that was verified. A whole bundle has none."""
    folders = [each.signed for each in verification.all if each.signed]
    return [
        Plan.of(each.bundle.record, each.summary.precision, f"{each.folder.name}/" * bool(number))
        for number, each in enumerate(folders)
        if each.summary and each.summary.precision
    ]


def examine_bundles(
    folder: Path, location: str, policy: Policy, *, only: Collection[str] = ()
) -> list[Verification]:
    """`examine_folder` for a folder, and for each further plan if it is a Triton version."""
    first = examine_folder(folder, location, policy, only=only)
    plans = first.signed.summary.plans if first.signed and first.signed.summary else ()
    bundles = [first]
    for name in plans:
        if not (folder / name).is_symlink():  # The first has a link among its extra files.
            bundles += examine_bundles(folder / name, f"{location}/{name}", first.policy, only=only)
    return bundles


def examine_folder(
    folder: Path, location: str, policy: Policy, *, only: Collection[str] = ()
) -> Verification:
    """Check the signatures, files and requirements; with `only`, those of these precisions."""
    try:
        with file_errors(location):
            signed = _read_folder(folder, policy)
    except VerificationError as error:
        failure = Check("signature", False, str(error), "not by a trusted builder")
        return Verification(location, policy, (failure,))
    if signed.summary and signed.summary.plans:
        policy = replace(policy, plan_per_gpu=True)
    record = signed.bundle.record
    present = [engine.precision for engine in signed.engines] or list(record.graph_files)
    precisions = [each for each in present if each in only] or present
    made = "compiled" if record.origins else "built"
    checks = [Check("signature", True, f"{made} by {signed.builder}"), _check_files(signed)]
    if record.origins:
        checks.append(check_chain(folder, signed.bundle, policy))
    for wanted in policy.requirements:
        if policy.plan_per_gpu:
            wanted = _own_share(wanted, [e for e in signed.engines if e.precision in precisions])
        checks += check_record(record, precisions, wanted, datetime.now(timezone.utc))
    return Verification(location, policy, tuple(dict.fromkeys(checks)), signed, tuple(precisions))


def _own_share(wanted: Requirements, engines: Sequence[EngineRecord]) -> Requirements:
    """The requirements with only the GPUs that these engines serve, if they serve any."""
    served = tuple(gpu for gpu in wanted.gpus if all(loads_on(each, gpu) for each in engines))
    return wanted.model_copy(update={"gpus": served or wanted.gpus})


def _read_folder(folder: Path, policy: Policy) -> SignedFolder:
    contents.require_provenance(folder)
    entries = contents.list_entries(folder)
    # Each statement is read once, so that its digest is of the bytes that were verified.
    statements = {
        name: contents.read_statement_file(folder / name)
        for name, plain in entries.items()
        if plain and _is_statement(name)
    }
    bundle, builder = verify_provenance(statements[PROVENANCE_FILE], policy)
    summary = checkpoint = None
    if SUMMARY_FILE in statements:
        summary = read_summary(statements[SUMMARY_FILE])
        if summary.bundle != bundle.digest or summary.precision not in (None, *bundle.engines):
            raise VerificationError(f"{SUMMARY_FILE} is another bundle's. Promote this one again.")
        with suppress(VerificationError):  # It is then listed as changed or missing.
            checkpoint = read_checkpoint(statements.get(CHECKPOINT_FILE, b""), CHECKPOINT_FILE)
    elif PLAN_FILE in entries and not any(e.file in entries for e in bundle.record.engines):
        raise VerificationError(f"{SUMMARY_FILE} is missing. Promote the bundle again.")

    names = published_names(bundle, summary.precision if summary else None)
    approvals = tuple(intact_approvals(statements))
    intact = [PROVENANCE_FILE, *(approval.file for approval in approvals)]
    intact += [SUMMARY_FILE] * bool(summary) + [CHECKPOINT_FILE] * bool(checkpoint)
    digests = {name: sha256_bytes(statements[name]) for name in intact}
    # A file with an approval's name is a changed approval, not a stray file.
    expected = dict.fromkeys(filter(is_approval_file, entries), "") | digests
    if summary:
        # A promoter may add statements, but never a file that the builder did not sign.
        expected |= {name: digest for name, digest in summary.files.items() if _is_statement(name)}
        for plan in summary.plans:
            # That plan is verified as a bundle of its own, and its summary names all its files.
            name = f"{plan}/{SUMMARY_FILE}"
            expected[name] = summary.files.get(name, "")
            entries = {
                n: e for n, e in entries.items() if n == name or not n.startswith(f"{plan}/")
            }
            if entries.get(name):
                digests[name] = sha256_file(folder / name)
    for name, here in names.items():
        expected[here] = bundle.statement.subjects[name]
        if entries.get(here):
            digests[here] = sha256_file(folder / here)
    differences = contents.compare(expected, {name: digests.get(name) for name in entries})
    return SignedFolder(
        folder, bundle, builder, names, digests, differences, approvals, summary, checkpoint
    )


def _is_statement(name: str) -> bool:
    own = (PROVENANCE_FILE, SUMMARY_FILE, CHECKPOINT_FILE)
    return name in own or name.rpartition("/")[0] == APPROVALS_FOLDER


def _check_files(signed: SignedFolder) -> Check:
    if not signed.differences:
        return Check("files", True, f"all {count(len(signed.names), 'signed file')} unchanged")
    kinds = vars(signed.differences).items()
    listed = "; ".join(f"{kind}: {', '.join(names)}" for kind, names in kinds if names)
    detail = f"{listed}. Fetch the bundle again, or remove what was added."
    return Check("files", False, detail, "changed, missing or extra")
