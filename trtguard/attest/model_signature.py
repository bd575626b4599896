"""An OpenSSF Model Signing signature: the same envelope, with another predicate."""

from collections.abc import Mapping

from trtguard.attest.envelope import Statement, sign_statement
from trtguard.attest.signers.interface import Signer
from trtguard.attest.signers.keyless import KeylessSigner, is_in_rekor_v1
from trtguard.core.digests import sha256_bytes
from trtguard.core.evidence import APPROVALS_FOLDER, PROVENANCE_FILE
from trtguard.core.progress import notice

MODEL_SIGNATURE_FILE = "model.sig"
_PREDICATE_TYPE = "https://model_signing/signature/v1.0"
# The build, approvers and a promotion write these later, and each carries its own signature.
_WRITTEN_LATER = (
    *(MODEL_SIGNATURE_FILE, PROVENANCE_FILE, APPROVALS_FOLDER),
    *("verification-summary.sigstore.json", "checkpoint.sigstore.json"),
)


def sign_model(name: str, digests: Mapping[str, str], signer: Signer) -> bytes:
    files = sorted(digests.items())
    root = sha256_bytes(b"".join(bytes.fromhex(digest) for _, digest in files))
    predicate = {
        "serialization": {
            "method": "files",
            "hash_type": "sha256",
            "allow_symlinks": False,
            "ignore_paths": list(_WRITTEN_LATER),
        },
        "resources": [
            {"name": file, "algorithm": "sha256", "digest": digest} for file, digest in files
        ],
    }
    statement = Statement(_PREDICATE_TYPE, {name: root}, predicate)
    if isinstance(signer, KeylessSigner):
        signed = sign_statement(statement, signer)
        if is_in_rekor_v1(signed):
            notice(
                f"model_signing will refuse {MODEL_SIGNATURE_FILE}: it needs Rekor v1 to be sent "
                "the files' names, and trtguard sends only a digest. Sign with a key, or with a "
                "Sigstore instance that runs Rekor v2."
            )
        return signed
    # model_signing names a key by the digest of its PEM text.
    return sign_statement(statement, signer, hint=sha256_bytes(signer.public_key.pem.encode()))
