"""The bundle that is compiled: verifying a private copy of it, and taking its files."""

import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from trtguard.attest.signers.keyless import Identity
from trtguard.core.config import Config
from trtguard.core.config.release import Requirements
from trtguard.core.digests import sha256_file
from trtguard.core.errors import UsageError, VerificationError, file_errors
from trtguard.core.evidence import PROVENANCE_FILE, Precision
from trtguard.release.config import ReleaseConfig
from trtguard.release.engine_requirements import ENGINE_SETTINGS
from trtguard.release.origins import carried_files, origin_file
from trtguard.release.policy import Policy, load_policy
from trtguard.release.standing import with_approvals, with_ledger
from trtguard.release.targets import open_bundle
from trtguard.release.verification import SignedFolder
from trtguard.release.verify import config_for, examine_folder


@dataclass(frozen=True)
class Trust:
    """Whose bundles may be compiled. With no key and no identity, the policy says."""

    keys: Sequence[Path] = ()
    identities: Sequence[Identity] = ()
    env: str | None = None  # An environment whose policy and approvals the bundle must meet.


@dataclass(frozen=True)
class EarlierBundle:
    folder: Path  # A private copy, which has been verified.
    signed: SignedFolder
    precisions: tuple[Precision, ...]  # Those to compile, the widest first.

    def copy_into(self, draft: Path) -> None:
        """Copy the chosen graphs, the gate's report and each provenance of the chain."""
        bundle = self.signed.bundle
        copies = {name: name for name in carried_files(bundle, self.precisions)}
        copies[PROVENANCE_FILE] = origin_file(len(bundle.record.origins) + 1)
        for name, copy in copies.items():
            with file_errors(name, "copy"):
                shutil.copyfile(self.folder / name, draft / copy)
            if sha256_file(draft / copy) != self.signed.digests[name]:
                raise VerificationError(f"{name} changed while it was copied. Compile again.")


@contextmanager
def open_earlier(address: str, config: Config, trust: Trust) -> Iterator[EarlierBundle]:
    """Raises VerificationError unless the bundle meets all that the policy asks of its graphs."""
    build = config.build
    wanted = build.precision if "precision" in build.model_fields_set else ()
    with open_bundle(address, private=True) as opened:
        release = config_for(opened.folder, ReleaseConfig.of(config))
        policy = load_policy(release, trust.env, keys=trust.keys, identities=trust.identities)
        examined = examine_folder(opened.folder, opened.location, _of_graphs(policy), only=wanted)
        signed = with_ledger(with_approvals(examined, release), release, in_order=False).require()
        yield EarlierBundle(opened.folder, signed, _choose(signed, wanted, opened.location))


def _of_graphs(policy: Policy) -> Policy:
    """The policy without what it asks of engines, which the new ones will have to meet."""
    unset = {name: Requirements.model_fields[name].default for name in ENGINE_SETTINGS}
    return replace(
        policy, requirements=tuple(each.model_copy(update=unset) for each in policy.requirements)
    )


def _choose(signed: SignedFolder, wanted: Collection[str], location: str) -> tuple[Precision, ...]:
    graphs = signed.bundle.record.graph_files
    present = [precision for precision, file in graphs.items() if file in signed.names]
    if not present:
        raise UsageError(
            f"{location} is a version for Triton, which has no graphs. Compile the whole bundle."
        )
    if lacking := [precision for precision in wanted if precision not in present]:
        raise UsageError(
            f"{location} has no {' or '.join(lacking)} graph, and making one needs data. Choose "
            f"--precision among {', '.join(present)}, or build the model again."
        )
    return tuple(precision for precision in present if not wanted or precision in wanted)
