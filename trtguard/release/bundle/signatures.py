"""Who signed a bundle's provenance, and that of each bundle that it was compiled from."""

from pathlib import Path

from trtguard.attest.envelope import is_keyless, verify_keyless_statement, verify_statement
from trtguard.attest.provenance import PREDICATE_TYPE, BundleProvenance
from trtguard.attest.public_key import PublicKey, short_id
from trtguard.attest.signers.keyless import Identity
from trtguard.core.digests import sha256_bytes
from trtguard.core.errors import VerificationError
from trtguard.core.evidence import PROVENANCE_FILE
from trtguard.release.bundle.contents import read_statement_file
from trtguard.release.check import Check
from trtguard.release.origins import broken_links, origin_file
from trtguard.release.policy import Policy


def verify_provenance(
    data: bytes, policy: Policy, name: str = PROVENANCE_FILE
) -> tuple[BundleProvenance, PublicKey | Identity]:
    """A provenance and its trusted signer. A compiler is trusted with a compile, but no build."""
    if not (policy.builders or policy.identities):
        raise VerificationError(
            "The policy trusts no builder, and an empty policy passes nothing. List builders under "
            "[release] in trtguard.toml, or give the builder's public key to `verify` with --key "
            "or to `compile` with --trust."
        )
    signer: PublicKey | Identity
    identities = (*policy.identities, *policy.compiler_identities)
    if identities and is_keyless(data, name=name):
        statement, signer = verify_keyless_statement(
            data, identities, PREDICATE_TYPE, name=name, trust_config=policy.sigstore_trust
        )
    else:
        keys = (*policy.builders, *policy.compilers)
        statement, signer = verify_statement(data, keys, PREDICATE_TYPE, name=name)
    bundle = BundleProvenance.of(statement, name)
    if not bundle.record.origins and signer not in (*policy.builders, *policy.identities):
        raise VerificationError(
            f"{name} is that of a build, and its signer {signer} is trusted only to compile. Use "
            "a bundle that a builder signed."
        )
    return bundle, signer


def check_chain(folder: Path, bundle: BundleProvenance, policy: Policy) -> Check:
    """Follow a compiled bundle back to its build. Each link needs a trusted signature."""
    links = []
    for number in range(len(bundle.record.origins), 0, -1):
        name = origin_file(number)
        try:
            earlier, signer = verify_provenance(_signed_copy(folder, name, bundle), policy, name)
        except VerificationError as error:
            return Check("chain", False, str(error), "an earlier bundle has no trusted signature")
        if differences := list(broken_links(bundle, earlier, signer.id)):
            detail = (
                f"a compile changed what {name} signs ({', '.join(differences)}). Compile the "
                "build's own bundle again."
            )
            return Check("chain", False, detail, "a compile changed what an earlier bundle signs")
        made = "compiled" if earlier.record.origins else "built"
        links.append(f"from {short_id(earlier.digest)}, {made} by {signer}")
        bundle = earlier
    return Check("chain", True, "; ".join(links))


def _signed_copy(folder: Path, name: str, bundle: BundleProvenance) -> bytes:
    file = folder / name
    data = read_statement_file(file) if file.is_file() and not file.is_symlink() else b""
    if sha256_bytes(data) != bundle.statement.subjects.get(name):
        raise VerificationError(f"{name} is missing or changed. Fetch the bundle again.")
    return data
