"""Private keys under a password: the form that keygen writes, and the one that cosign writes."""

import base64
import json
import os
import secrets

from cryptography.hazmat.primitives import hashes, padding
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.kdf.pbkdf2 import PBKDF2HMAC
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

# OWASP's figure for PBKDF2-HMAC-SHA256. cryptography's own PKCS#8 writer is fixed at 2,048.
_ITERATIONS = 600_000
# The object identifiers of RFC 8018, in DER.
_PBES2 = bytes.fromhex("06092a864886f70d01050d")
_PBKDF2 = bytes.fromhex("06092a864886f70d01050c")
_HMAC_SHA256 = bytes.fromhex("06082a864886f70d02090500")
_AES_256_CBC = bytes.fromhex("060960864801650304012a")
_INTEGER, _OCTETS, _SEQUENCE = 0x02, 0x04, 0x30
# A damaged file must not be able to ask scrypt for all the memory.
_MOST_SCRYPT_WORK = 2**23


def encrypt_pkcs8(der: bytes, password: str) -> bytes:
    """A standard ENCRYPTED PRIVATE KEY, which OpenSSL reads too."""
    salt, iv = secrets.token_bytes(16), secrets.token_bytes(16)
    secret = PBKDF2HMAC(hashes.SHA256(), 32, salt, _ITERATIONS).derive(os.fsencode(password))
    padder = padding.PKCS7(128).padder()
    encryptor = Cipher(algorithms.AES(secret), modes.CBC(iv)).encryptor()
    sealed = encryptor.update(padder.update(der) + padder.finalize()) + encryptor.finalize()

    rounds = _der(_INTEGER, _ITERATIONS.to_bytes(3))
    cost = _der(_SEQUENCE, _der(_OCTETS, salt), rounds, _der(_SEQUENCE, _HMAC_SHA256))
    cipher = _der(_SEQUENCE, _AES_256_CBC, _der(_OCTETS, iv))
    scheme = _der(_SEQUENCE, _PBES2, _der(_SEQUENCE, _der(_SEQUENCE, _PBKDF2, cost), cipher))
    text = base64.b64encode(_der(_SEQUENCE, scheme, _der(_OCTETS, sealed)))
    body = b"\n".join(text[start : start + 64] for start in range(0, len(text), 64))
    return (
        b"-----BEGIN ENCRYPTED PRIVATE KEY-----\n%b\n-----END ENCRYPTED PRIVATE KEY-----\n" % body
    )


def decrypt_cosign_key(pem: bytes, password: str) -> bytes | None:
    """The PKCS#8 key in cosign's NaCl secret box, or None for a wrong password."""
    from nacl.exceptions import CryptoError
    from nacl.secret import SecretBox

    box = json.loads(base64.b64decode(b"".join(pem.splitlines()[1:-1])))
    cost = box["kdf"]["params"]
    if not 0 < cost["N"] * cost["r"] * cost["p"] <= _MOST_SCRYPT_WORK:
        raise ValueError("The key's scrypt cost is out of range.")
    salt, nonce, sealed = map(
        base64.b64decode, (box["kdf"]["salt"], box["cipher"]["nonce"], box["ciphertext"])
    )
    secret = Scrypt(salt, 32, cost["N"], cost["r"], cost["p"]).derive(os.fsencode(password))
    try:
        return SecretBox(secret).decrypt(sealed, nonce)
    except CryptoError:
        return None


def _der(tag: int, *parts: bytes) -> bytes:
    """One DER value. An encrypted P-256 key has none of 256 bytes or more."""
    content = b"".join(parts)
    return bytes([tag, *([0x81] if len(content) > 127 else []), len(content)]) + content
