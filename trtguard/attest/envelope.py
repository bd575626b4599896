"""In-toto statements, signed in a DSSE envelope inside a Sigstore bundle.

A signed file has one canonical form. Verifying serialises it again from what the signature covers
and compares the bytes, so no byte of the file can change unnoticed.
"""

import base64
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from trtguard.attest.public_key import PublicKey, parse_public_key, short_id
from trtguard.attest.signers.interface import Signer
from trtguard.attest.signers.keyless import Identity, KeylessSigner, verify_keyless
from trtguard.core.digests import canonical_json
from trtguard.core.errors import UsageError, VerificationError

_STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
_PAYLOAD_TYPE = "application/vnd.in-toto+json"
_MEDIA_TYPE = "application/vnd.dev.sigstore.bundle.v0.3+json"
# in-toto wants a field that extends another's predicate to be named by a URI.
_SIGNER = "urn:trtguard:signer"
_SHA256 = re.compile(r"[0-9a-f]{64}")
# What reading JSON of an unknown shape can raise.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


@dataclass(frozen=True)
class Statement:
    predicate_type: str
    subjects: dict[str, str]  # Each name's SHA-256.
    predicate: dict[str, Any]

    def dumps(self) -> bytes:
        return canonical_json(
            {
                "_type": _STATEMENT_TYPE,
                "subject": [
                    {"name": name, "digest": {"sha256": digest}}
                    for name, digest in sorted(self.subjects.items())
                ],
                "predicateType": self.predicate_type,
                "predicate": self.predicate,
            }
        )


def sign_statement(statement: Statement, signer: Signer, *, hint: str | None = None) -> bytes:
    """Sign it into a Sigstore bundle. `hint` names the key there, by default by its id."""
    payload = statement.dumps()
    message = signed_bytes(_PAYLOAD_TYPE, payload)
    if isinstance(signer, KeylessSigner):
        return _serialize(payload, *signer.sign_and_log(message))
    return _serialize(payload, signer.sign(message), _key_material(hint or signer.public_key.id))


def verify_statement(
    data: bytes, keys: Iterable[PublicKey], predicate_type: str, *, name: str
) -> tuple[Statement, PublicKey]:
    """The statement in a Sigstore bundle, and which of the keys signed it."""
    payload, signature, hint = _parse_bundle(data, name)
    if hint is None:
        raise VerificationError(
            f"{name} has a keyless signature, and no identity is trusted. Name the one that you "
            "expect with --identity and --issuer."
        )
    message = signed_bytes(_PAYLOAD_TYPE, payload)
    keys = list(keys)
    key = next((key for key in keys if key.verifies(signature, message)), None)
    if key is None and all(key.id != hint for key in keys):
        signed_by = f"the key {short_id(hint)}" if _SHA256.fullmatch(hint) else "a key"
        trusted = ", ".join(map(str, keys)) or "none"
        raise VerificationError(
            f"{name} is signed by {signed_by} that is not trusted (trusted: {trusted}). Give the "
            "signer's public key if you trust it."
        )
    if key is None or data != _serialize(payload, signature, _key_material(key.id)):
        raise _changed(name)
    return parse_statement(payload, predicate_type, name=name), key


def verify_keyless_statement(
    data: bytes,
    identities: Sequence[Identity],
    predicate_type: str,
    *,
    name: str,
    trust_config: Path | None = None,
) -> tuple[Statement, Identity]:
    payload, signature, _ = _parse_bundle(data, name)
    message = signed_bytes(_PAYLOAD_TYPE, payload)
    identity = verify_keyless(data, message, identities, trust_config, name)
    if data != _serialize(payload, signature, json.loads(data)["verificationMaterial"]):
        raise _changed(name)
    return parse_statement(payload, predicate_type, name=name), identity


def self_sign(statement: Statement, signer: Signer) -> bytes:
    """Sign a statement with the signer's public key in it, so anyone can see that it is intact."""
    predicate = statement.predicate | {_SIGNER: signer.public_key.pem}
    return sign_statement(replace(statement, predicate=predicate), signer)


def verify_self_signed(data: bytes, predicate_type: str, name: str) -> tuple[Statement, PublicKey]:
    """The statement, checked against the key in it, and that key, which is not yet trusted."""
    claimed = read_unverified(data, predicate_type, name=name)
    try:
        key = parse_public_key(str(claimed.predicate.get(_SIGNER)), "the key")
        return verify_statement(data, [key], predicate_type, name=name)
    except (UsageError, VerificationError):
        raise VerificationError(
            f"{name} was changed after it was signed. Fetch it again."
        ) from None


def is_keyless(data: bytes, *, name: str) -> bool:
    return _parse_bundle(data, name)[2] is None


def read_unverified(data: bytes, predicate_type: str, *, name: str) -> Statement:
    """The statement in a Sigstore bundle, with no check of its signature."""
    return parse_statement(_parse_bundle(data, name)[0], predicate_type, name=name)


def parse_statement(payload: bytes, predicate_type: str, *, name: str) -> Statement:
    try:
        fields = json.loads(payload)
        subjects = {entry["name"]: entry["digest"]["sha256"] for entry in fields["subject"]}
        valid = (
            fields["_type"] == _STATEMENT_TYPE
            and isinstance(fields["predicate"], dict)
            and len(subjects) == len(fields["subject"])
            and all(isinstance(n, str) and _SHA256.fullmatch(d) for n, d in subjects.items())
        )
        statement = Statement(fields["predicateType"], subjects, fields["predicate"])
    except MALFORMED:
        valid = False
    if not valid:
        raise VerificationError(f"{name} holds no valid in-toto statement. Fetch it again.")
    if statement.predicate_type != predicate_type:
        raise VerificationError(
            f"{name} is another kind of statement: its predicate type is not {predicate_type}. "
            "Check that this is the right file."
        )
    return statement


def signed_bytes(payload_type: str, payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding, which binds a signature to the payload's type."""
    return b"DSSEv1 %d %b %d %b" % (len(payload_type), payload_type.encode(), len(payload), payload)


def _key_material(hint: str) -> dict[str, Any]:
    return {"publicKey": {"hint": hint}, "tlogEntries": []}


def _serialize(payload: bytes, signature: bytes, material: dict[str, Any]) -> bytes:
    bundle = {
        "mediaType": _MEDIA_TYPE,
        "verificationMaterial": material,
        # cosign takes one signature, with no keyid.
        "dsseEnvelope": {
            "payloadType": _PAYLOAD_TYPE,
            "payload": base64.b64encode(payload).decode(),
            "signatures": [{"sig": base64.b64encode(signature).decode()}],
        },
    }
    return canonical_json(bundle) + b"\n"


def _parse_bundle(data: bytes, name: str) -> tuple[bytes, bytes, str | None]:
    """The payload, the signature, and the key's hint unless the signature is keyless."""
    try:
        bundle = json.loads(data)
        envelope, material = bundle["dsseEnvelope"], bundle["verificationMaterial"]
        payload = base64.b64decode(envelope["payload"], validate=True)
        signature = base64.b64decode(envelope["signatures"][0]["sig"], validate=True)
        hint = None if "certificate" in material else str(material["publicKey"]["hint"])
    except MALFORMED:
        raise VerificationError(
            f"{name} is damaged, cut off or not a Sigstore bundle. Fetch it again."
        ) from None
    return payload, signature, hint


def _changed(name: str) -> VerificationError:
    return VerificationError(
        f"{name} was changed after it was signed; even reformatting counts. Fetch it again."
    )
