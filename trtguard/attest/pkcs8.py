"""Writing a private key as PKCS #8, encrypted with PBES2 (RFC 8018) if it has a password.

cryptography's own writer is fixed at 2,048 rounds, so this gives its ASN.1 encoder the structure.
"""

import base64
import os
import textwrap

from cryptography.hazmat import asn1
from cryptography.hazmat.primitives import hashes, padding
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.kdf.pbkdf2 import PBKDF2HMAC
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509 import ObjectIdentifier

_ROUNDS = 600_000  # OWASP's figure for PBKDF2-HMAC-SHA256.
_PBES2 = ObjectIdentifier("1.2.840.113549.1.5.13")
_PBKDF2 = ObjectIdentifier("1.2.840.113549.1.5.12")
_HMAC_SHA256 = ObjectIdentifier("1.2.840.113549.2.9")
_AES_256_CBC = ObjectIdentifier("2.16.840.1.101.3.4.1.42")
_LABEL = "ENCRYPTED PRIVATE KEY"


@asn1.sequence
class _Hmac:
    identifier: ObjectIdentifier
    parameters: asn1.Null


@asn1.sequence
class _Pbkdf2Parameters:
    salt: bytes
    rounds: int
    function: _Hmac


@asn1.sequence
class _Pbkdf2:
    identifier: ObjectIdentifier
    parameters: _Pbkdf2Parameters


@asn1.sequence
class _Aes:
    identifier: ObjectIdentifier
    vector: bytes


@asn1.sequence
class _Pbes2Parameters:
    derivation: _Pbkdf2
    encryption: _Aes


@asn1.sequence
class _Pbes2:
    identifier: ObjectIdentifier
    parameters: _Pbes2Parameters


@asn1.sequence
class _EncryptedKey:
    algorithm: _Pbes2
    data: bytes


def private_pem(key: EllipticCurvePrivateKey, password: str | None) -> bytes:
    if not password:
        return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    der = _encrypt(key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, NoEncryption()), password)
    body = textwrap.fill(base64.b64encode(der).decode(), 64)
    return f"-----BEGIN {_LABEL}-----\n{body}\n-----END {_LABEL}-----\n".encode()


def _encrypt(der: bytes, password: str) -> bytes:
    salt, vector = os.urandom(16), os.urandom(16)
    secret = PBKDF2HMAC(hashes.SHA256(), 32, salt, _ROUNDS).derive(os.fsencode(password))
    padder = padding.PKCS7(algorithms.AES.block_size).padder()
    encryptor = Cipher(algorithms.AES(secret), modes.CBC(vector)).encryptor()
    data = encryptor.update(padder.update(der) + padder.finalize()) + encryptor.finalize()
    function = _Hmac(identifier=_HMAC_SHA256, parameters=asn1.Null())
    derivation = _Pbkdf2Parameters(salt=salt, rounds=_ROUNDS, function=function)
    scheme = _Pbes2Parameters(
        derivation=_Pbkdf2(identifier=_PBKDF2, parameters=derivation),
        encryption=_Aes(identifier=_AES_256_CBC, vector=vector),
    )
    algorithm = _Pbes2(identifier=_PBES2, parameters=scheme)
    return asn1.encode_der(_EncryptedKey(algorithm=algorithm, data=data))
