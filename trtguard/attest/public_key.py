"""Public keys, and the PEM text of any key. Every key is ECDSA P-256, which cosign verifies too."""

import re
from dataclasses import dataclass, field

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from trtguard.core.digests import sha256_bytes
from trtguard.core.errors import UsageError

_PEM = re.compile(r"-----BEGIN ((?:[A-Z]+ )*KEY)-----(.*?)-----END \1-----", re.DOTALL)
_P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
_SPKI = serialization.PublicFormat.SubjectPublicKeyInfo


@dataclass(frozen=True)
class PublicKey:
    """A named public key. Keys compare by `id`, whichever files they came from."""

    id: str  # The SHA-256 of its DER form.
    name: str = field(compare=False)
    _key: ec.EllipticCurvePublicKey = field(compare=False, repr=False)

    @classmethod
    def of(cls, key: object, name: str) -> "PublicKey":
        if not isinstance(key, ec.EllipticCurvePublicKey) or key.curve.name != "secp256r1":
            raise UsageError(
                f"{name} is not an ECDSA P-256 key, the only kind that trtguard uses. "
                "Make one with `trtguard keygen NAME`."
            )
        return cls(sha256_bytes(key.public_bytes(serialization.Encoding.DER, _SPKI)), name, key)

    @property
    def pem(self) -> str:
        return self._key.public_bytes(serialization.Encoding.PEM, _SPKI).decode()

    def verifies(self, signature: bytes, message: bytes) -> bool:
        try:
            self._key.verify(signature, message, ec.ECDSA(hashes.SHA256()))
            return signature == with_low_s(signature)
        except (InvalidSignature, ValueError):
            return False

    def __str__(self) -> str:
        return f"{self.name} ({short_id(self.id)})"


def parse_public_key(text: str, name: str) -> PublicKey:
    label, pem = find_pem(text, name)
    if "PRIVATE" in label:
        raise UsageError(f"{name} is a private key. Give its public key, the .pub file.")
    try:
        return PublicKey.of(serialization.load_pem_public_key(pem), name)
    except (ValueError, UnsupportedAlgorithm):
        raise damaged_key(name) from None


def find_pem(text: str, name: str) -> tuple[str, bytes]:
    """The key's label and PEM block, with the line breaks that secret stores mangle put back."""
    if not (match := _PEM.search(text)):
        raise damaged_key(name)
    label, body = match[1], match[2].replace("\\r", "\r").replace("\\n", "\n")
    # OpenSSL's older encrypted form has headers, which need their own lines.
    lines = map(str.strip, body.strip().splitlines()) if "Proc-Type" in body else body.split()
    return label, "\n".join([f"-----BEGIN {label}-----", *lines, f"-----END {label}-----"]).encode()


def damaged_key(name: str) -> UsageError:
    return UsageError(
        f"{name} is not a PEM key, or is damaged. Restore it, or make a key with "
        "`trtguard keygen NAME`."
    )


def short_id(digest: str) -> str:
    return digest[:16]


def spell_signer(signer: str) -> str:
    """A key's id in short, or a keyless identity whole."""
    return f"the key {short_id(signer)}" if re.fullmatch("[0-9a-f]{64}", signer) else signer


def with_low_s(signature: bytes) -> bytes:
    """The signature in its low-s form, the only one that verifies here.

    Anyone can turn a valid (r, s) into a valid (r, -s), and so change a signed file unnoticed.
    """
    r, s = utils.decode_dss_signature(signature)
    return utils.encode_dss_signature(r, min(s, _P256_ORDER - s))
