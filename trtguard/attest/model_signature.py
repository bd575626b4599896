"""An OpenSSF Model Signing signature: the same envelope, with another predicate."""

from collections.abc import Mapping

from trtguard.attest.envelope import Statement, sign_statement
from trtguard.attest.signers.interface import Signer
from trtguard.attest.signers.keyless import KeylessSigner
from trtguard.core.digests import sha256_bytes
from trtguard.core.evidence import APPROVALS_FOLDER, PROVENANCE_FILE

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
        return sign_statement(statement, signer)
    # model_signing names a key by the digest of its PEM text.
    return sign_statement(statement, signer, hint=sha256_bytes(signer.public_key.pem.encode()))
