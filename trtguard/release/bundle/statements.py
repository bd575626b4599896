"""Statements that carry their signer's public key: approvals, summaries and checkpoints.

Anyone can then see that such a file is intact. Whether its signer is trusted is for the policy.
"""

from dataclasses import replace

from trtguard.attest.envelope import Statement, read_unverified, sign_statement, verify_statement
from trtguard.attest.keys import PublicKey, Signer, parse_public_key
from trtguard.core.errors import UsageError, VerificationError

# in-toto wants a field that extends another's predicate to be named by a URI.
_SIGNER = "urn:trtguard:signer"


def self_sign(statement: Statement, signer: Signer) -> bytes:
    predicate = statement.predicate | {_SIGNER: signer.public_key.pem}
    return sign_statement(replace(statement, predicate=predicate), signer)


def verify_self_signed(data: bytes, predicate_type: str, name: str) -> tuple[Statement, PublicKey]:
    """The statement, checked against the key that it carries, and that key."""
    claimed = read_unverified(data, predicate_type, name=name)
    try:
        key = parse_public_key(str(claimed.predicate.get(_SIGNER)), "the key")
        return verify_statement(data, [key], predicate_type, name=name)
    except (UsageError, VerificationError):
        raise VerificationError(
            f"{name} was changed after it was signed. Fetch it again."
        ) from None
