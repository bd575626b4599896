"""Signing with a private key in PEM text, as keygen, OpenSSL or cosign writes it."""

import base64
import json
import os

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from trtguard.attest.public_key import PublicKey, damaged_key, find_pem, with_low_s
from trtguard.attest.signers.interface import PASSWORD_VARIABLE, Signer, ask_password
from trtguard.core.errors import UsageError, require_extra

_COSIGN_LABELS = ("ENCRYPTED SIGSTORE PRIVATE KEY", "ENCRYPTED COSIGN PRIVATE KEY")
# A damaged file must not be able to ask scrypt for all the memory.
_MAX_SCRYPT_COST = 2**23


class LocalSigner(Signer):
    def __init__(self, text: str, name: str) -> None:
        label, pem = find_pem(text, name)
        if "PUBLIC" in label:
            raise UsageError(
                f"{name} is a public key. Signing needs the private key, the .key file."
            )
        password = None
        try:
            if label in _COSIGN_LABELS:
                key = serialization.load_der_private_key(_decrypt_cosign_key(pem, name), None)
            else:
                password = os.fsencode(ask_password(name)) if b"ENCRYPTED" in pem else None
                key = serialization.load_pem_private_key(pem, password)
        except (ValueError, TypeError, KeyError, UnsupportedAlgorithm):
            raise (_wrong_password(name) if password else damaged_key(name)) from None
        self.public_key = PublicKey.of(key.public_key(), name)
        assert isinstance(key, ec.EllipticCurvePrivateKey)
        self._key = key

    def sign(self, message: bytes) -> bytes:
        return with_low_s(self._key.sign(message, ec.ECDSA(hashes.SHA256())))


def _decrypt_cosign_key(pem: bytes, name: str) -> bytes:
    """The PKCS #8 key in cosign's NaCl secret box."""
    require_extra(f"The key {name}, which cosign made,", "keys")
    from nacl.exceptions import CryptoError
    from nacl.secret import SecretBox

    box = json.loads(base64.b64decode(b"".join(pem.splitlines()[1:-1])))
    cost = box["kdf"]["params"]
    if not 0 < cost["N"] * cost["r"] * cost["p"] <= _MAX_SCRYPT_COST:
        raise damaged_key(name)
    salt, nonce, ciphertext = map(
        base64.b64decode, (box["kdf"]["salt"], box["cipher"]["nonce"], box["ciphertext"])
    )

    def decrypt(password: str) -> bytes | None:
        secret = Scrypt(salt, 32, cost["N"], cost["r"], cost["p"]).derive(os.fsencode(password))
        try:
            return SecretBox(secret).decrypt(ciphertext, nonce)
        except CryptoError:
            return None

    # cosign encrypts even when its password is empty.
    key = decrypt(os.environ.get("COSIGN_PASSWORD", "")) or decrypt(ask_password(name))
    if key is None:
        raise _wrong_password(name)
    return key


def _wrong_password(name: str) -> UsageError:
    return UsageError(
        f"The password does not open {name}, or the key is damaged. Check {PASSWORD_VARIABLE}."
    )
