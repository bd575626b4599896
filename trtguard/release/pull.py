"""Fetching a published version for a server: all of it, verified, or nothing."""

import os
import posixpath
from dataclasses import dataclass, replace
from pathlib import Path

from trtguard.core.atomic import fill_directory, own_entries
from trtguard.core.config.release import Requirements
from trtguard.core.errors import UsageError, file_errors
from trtguard.core.evidence import PROVENANCE_FILE
from trtguard.core.progress import notice
from trtguard.core.scratch import private_directory
from trtguard.release.addresses import Address
from trtguard.release.bundle.approvals import is_approval_file
from trtguard.release.bundle.summary import SUMMARY_FILE
from trtguard.release.check import Check, check_of
from trtguard.release.config import ReleaseConfig
from trtguard.release.destinations import listed_targets
from trtguard.release.plans import Plan, check_plans
from trtguard.release.policy import load_policy
from trtguard.release.targets import choose_version, open_source, open_target
from trtguard.release.targets.folder import FolderTarget
from trtguard.release.targets.interface import FileTarget, Target, numbered
from trtguard.release.targets.published import newest_version, read_version
from trtguard.release.targets.triton import (
    CONFIG_FILE,
    check_triton,
    config_to_write,
    read_triton_config,
    serving_warnings,
)
from trtguard.release.targets.triton_config import is_unedited
from trtguard.release.verification import Verification
from trtguard.release.verify import config_for, examine_version, published_plans


@dataclass(frozen=True)
class Pulled:
    verification: Verification
    folder: Path | None = None  # Where the version now lies. None: it was refused.
    for_triton: bool = False


def pull(
    address: str,
    config: ReleaseConfig,
    env: str,
    out: str,
    *,
    precision: str | None = None,
    flags: Requirements | None = None,
) -> Pulled:
    """Verify a copy of the version under the environment's policy, and then move it into `out`."""
    destination = Address.parse(out)
    target, version = _find_version(address, env)
    folder = _output_folder(destination, Address(target.location("")), config)
    # On the same file system as `out`, so that the verified bytes are moved and not copied.
    nearest = next(
        each for each in (folder.absolute(), *folder.absolute().parents) if each.exists()
    )
    with private_directory(nearest) as private:
        (copy := private / "version").mkdir()
        target.fetch(version, copy)
        config = config_for(copy, config)
        policy = load_policy(config, env, flags=flags, flags_win=False)
        verification = examine_version(copy, target.location(version), config, policy)
        verification = verification.adding(_check_promoted(verification, env))
        if verification.failures:
            return Pulled(verification)
        plans = published_plans(verification)
        if destination.triton:
            if not plans:
                plans = [_plan_in_bundle(verification, precision or config.precision(env))]
                verification = verification.adding(check_plans(plans, policy.requirements))
            verification = verification.adding(check_triton(plans))
        if verification.failures:
            return Pulled(verification)
        if not plans:
            if _edited_config(FolderTarget(folder)):
                raise UsageError(
                    f"{folder} holds an edited {CONFIG_FILE}, and {address} is a whole bundle. "
                    f"For Triton, give --out triton:{folder}."
                )
            fill_directory(folder, copy, last=PROVENANCE_FILE)
            return Pulled(verification, folder)
        for warning in serving_warnings(plans, (), policy.requirements):
            notice(f"warning: {warning}")
        number = version if numbered([version]) else "1"
        (model := private / "model").mkdir()
        copy.rename(model / number)
        with file_errors(folder, "write to"):
            (model / CONFIG_FILE).write_bytes(_triton_config(folder, target, plans).encode())
        fill_directory(folder, model, last=CONFIG_FILE)
        return Pulled(verification, folder / number, for_triton=True)


def _find_version(address: str, env: str) -> tuple[Target, str]:
    """The version that the address names, or else the newest there that went to `env`."""
    target = open_source(address)
    if target.named_version is None and target.read("", PROVENANCE_FILE) is not None:
        parent, _, name = target.location("").replace(os.sep, "/").rpartition("/")
        return (open_target(parent), name) if numbered([name]) else (target, "")
    if target.named_version is None and (newest := newest_version(target, env)):
        if newest.version != (last := target.versions()[-1]):
            notice(f"warning: Version {last} is newer, and was not promoted to {env}.")
        return target, newest.version
    return target, choose_version(target)


def _output_folder(destination: Address, source: Address, config: ReleaseConfig) -> Path:
    """Refuse a place whose contents a pull must not replace."""
    if destination.scheme:
        raise UsageError(
            f"--out takes a folder, and {destination} is none. Use `promote` for that."
        )
    folder = Path(destination.place)
    for place in (source, *(each for each in listed_targets(config.files) if not each.is_pattern)):
        if place.contains(destination) or destination.contains(place):
            raise UsageError(
                f"{folder} overlaps {place}, which holds releases. Name another folder."
            )
    with file_errors(folder, "write to"):
        if os.path.lexists(folder) and not (folder.is_dir() and _holds_only_a_pull(folder)):
            raise UsageError(
                f"{folder} holds something other than an earlier pull. Name a new or empty folder."
            )
    return folder


def _holds_only_a_pull(folder: Path) -> bool:
    """Whether each file there is one that a published version's summary lists, or an approval."""
    tops = [path for path in own_entries(folder) if path.name != CONFIG_FILE]
    version = next(iter(numbered(path.name for path in tops)), "")
    published = read_version(FolderTarget(folder), version)
    listed = {
        posixpath.join(version, prefix + name)
        for prefix, summary in (published.summaries() if published else {}).items()
        for name in (*summary.files, SUMMARY_FILE)
    }
    files = (path for top in tops for path in (top, *top.rglob("*")) if not path.is_dir())
    return all(
        file.relative_to(folder).as_posix() in listed
        or (published and is_approval_file(f"{file.parent.name}/{file.name}"))
        for file in files
    )


def _check_promoted(verification: Verification, env: str) -> Check | None:
    if verification.signed is None:
        return None
    summary = verification.signed.summary
    problems = []
    if summary is None or summary.env != env:
        problems = [f"this copy was promoted to {summary.env if summary else 'no environment'}"]
    elif not verification.policy.promoters:
        problems = [f"the policy lists no promoters of {env}, so it trusts no promotion"]
    step = f"Pull a version that `trtguard promote --env {env}` published."
    return check_of("published", problems, f"for {env}", step)


def _plan_in_bundle(verification: Verification, precision: str) -> Plan:
    """A whole bundle's engine, which Triton is given under its own name."""
    plan = verification.plan(precision)
    return replace(plan, file=plan.engine.file)


def _triton_config(folder: Path, source: Target, plans: list[Plan]) -> str:
    """A config.pbtxt that was edited here, or else at the source, or else a new one."""
    out = FolderTarget(folder)
    if edited := _edited_config(out) or _edited_config(source):
        notice(f"{CONFIG_FILE} was edited. It is not signed, and is only checked to fit the plans.")
    return config_to_write(out, plans, edited) or edited or ""


def _edited_config(target: Target) -> str | None:
    text = read_triton_config(target) if isinstance(target, FileTarget) else None
    return None if text is None or is_unedited(text) else text
