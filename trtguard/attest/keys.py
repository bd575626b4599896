"""Signing keys and where they come from. Every key is ECDSA P-256, which cosign verifies too."""

import getpass
import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import (
    decode_dss_signature,
    encode_dss_signature,
)

from trtguard.attest.key_encryption import decrypt_cosign_key, encrypt_pkcs8
from trtguard.core.digests import sha256_bytes
from trtguard.core.errors import UsageError, file_error

PASSWORD_VARIABLE = "TRTGUARD_KEY_PASSWORD"
KEYLESS_SCHEME = "sigstore"

_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
_PEM = re.compile(r"-----BEGIN ((?:[A-Z]+ )*KEY)-----(.*?)-----END \1-----", re.DOTALL)
_COSIGN_LABELS = ("ENCRYPTED SIGSTORE PRIVATE KEY", "ENCRYPTED COSIGN PRIVATE KEY")
_LARGEST_KEY_FILE = 65536
_SPKI = serialization.PublicFormat.SubjectPublicKeyInfo


@dataclass(frozen=True)
class PublicKey:
    """Two keys are equal when they are the same key, whichever files they came from."""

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
            return signature == _one_spelling(signature)
        except (InvalidSignature, ValueError):
            return False

    def __str__(self) -> str:
        return f"{self.name} ({short_id(self.id)})"


class Signer(ABC):
    @property
    @abstractmethod
    def public_key(self) -> PublicKey: ...

    @abstractmethod
    def sign(self, message: bytes) -> bytes: ...

    @property
    def id(self) -> str:
        """Who signs: the key's id, or the identity of a keyless signer."""
        return self.public_key.id


class KeySigner(Signer):
    """Signs with one long-lived key, wherever its private half is."""

    def __init__(self, public_key: PublicKey, sign: Callable[[bytes], bytes]) -> None:
        self._public_key, self._sign = public_key, sign

    @property
    def public_key(self) -> PublicKey:
        return self._public_key

    def sign(self, message: bytes) -> bytes:
        return _one_spelling(self._sign(message))


def short_id(digest: str) -> str:
    return digest[:16]


def load_signer(reference: str) -> Signer:
    """Open a key file, `env:NAME`, a KMS or HSM address, or `sigstore:` for keyless signing."""
    _refuse_key_text(reference)
    if not reference:
        raise UsageError("The name of the key is empty. Give a key file, or env:NAME.")
    scheme, _, rest = reference.partition(":")
    # One letter before a colon is a Windows drive.
    if not re.match(r"[a-z][a-z0-9]+:", reference) or os.path.isfile(reference):  # noqa: PTH113
        return _open_private_key(_read_key_file(Path(reference)), reference)
    if scheme == "env":
        return _open_private_key(_read_variable(rest), reference)
    if scheme == KEYLESS_SCHEME:
        from trtguard.attest.keyless import KeylessSigner

        return KeylessSigner(Path(rest) if rest else None)
    from trtguard.attest.kms import open_remote_key

    return open_remote_key(reference)


def load_public_key(path: Path | str) -> PublicKey:
    """Read a PEM public key from a file, or from a variable as `env:NAME`."""
    name = str(path)
    _refuse_key_text(name)
    text = _read_variable(name[4:]) if name.startswith("env:") else _read_key_file(Path(path))
    return parse_public_key(text, name)


def parse_public_key(text: str, name: str) -> PublicKey:
    label, pem = _find_pem(text, name)
    if "PRIVATE" in label:
        raise UsageError(f"{name} is a private key. Give its public key, the .pub file.")
    try:
        return PublicKey.of(serialization.load_pem_public_key(pem), name)
    except (ValueError, UnsupportedAlgorithm):
        raise _damaged(name) from None


def generate_key(name: Path, password: str | None) -> PublicKey:
    """Write NAME.key and NAME.pub. Neither is ever overwritten."""
    private_file, public_file = key_files(name)
    key = ec.generate_private_key(ec.SECP256R1())
    public = PublicKey.of(key.public_key(), str(public_file))
    encoding = serialization.Encoding.DER if password else serialization.Encoding.PEM
    private = key.private_bytes(
        encoding, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    if password:
        private = encrypt_pkcs8(private, password)
    _write_new(private_file, private, 0o600)
    try:
        write_public_key(name, public)
    except BaseException:
        private_file.unlink()
        raise
    return public


def write_public_key(name: Path, key: PublicKey) -> None:
    _write_new(key_files(name)[1], key.pem.encode(), 0o644)


def key_files(name: Path) -> tuple[Path, Path]:
    """The private and the public file of the key NAME."""
    stem = name.name.removesuffix(".key").removesuffix(".pub")
    if stem in ("", ".."):
        raise UsageError(f"{name} is a folder. Give the key a name, such as {name / 'ci'}.")
    return name.with_name(f"{stem}.key"), name.with_name(f"{stem}.pub")


def require_new(path: Path) -> None:
    if os.path.lexists(path):
        raise UsageError(
            f"{path} already exists, and keygen never overwrites a key. Choose another name."
        )


def ask_password(name: str, what: str = "password") -> str:
    password = os.environ.get(PASSWORD_VARIABLE)
    if not password and sys.stdin is not None and sys.stdin.isatty():
        password = getpass.getpass(f"Enter the {what} for {name}: ")
    if not password:
        raise UsageError(f"{name} needs a {what}. Put it in {PASSWORD_VARIABLE}.")
    return password


def _refuse_key_text(reference: str) -> None:
    if "-----BEGIN" in reference:  # Never echo it: it would land in a CI log.
        raise UsageError(
            "--key was given the key itself. Give its file, or env:NAME for a variable."
        )


def _one_spelling(signature: bytes) -> bytes:
    """Anyone can turn a valid (r, s) into a valid (r, -s), so only the lower s counts."""
    r, s = decode_dss_signature(signature)
    return encode_dss_signature(r, min(s, _ORDER - s))


def _write_new(path: Path, data: bytes, mode: int) -> None:
    created = False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            created = True
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        if created:
            path.unlink()
        require_new(path)
        raise file_error(path, error, "write") from None


def _read_key_file(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_KEY_FILE)
    except FileNotFoundError:
        raise UsageError(
            f"The key {path} does not exist. Check the path, or make a key with "
            "`trtguard keygen NAME`."
        ) from None
    except OSError as error:
        raise file_error(path, error) from None
    # PEM is ASCII, so this also reads the UTF-16 that PowerShell's ">" writes.
    return data.replace(b"\0", b"").decode("ascii", "ignore")


def _read_variable(variable: str) -> str:
    variable = variable.lstrip("/")  # cosign spells it env://NAME.
    if not (text := os.environ.get(variable)):
        raise UsageError(
            f"The variable {variable} is empty or not set. Put the key's PEM text in it."
        )
    return text


def _find_pem(text: str, name: str) -> tuple[str, bytes]:
    """The key's label and PEM block, with the line breaks that secret stores mangle put back."""
    if not (match := _PEM.search(text)):
        raise _damaged(name)
    label, body = match[1], match[2].replace("\\r", "\r").replace("\\n", "\n")
    # OpenSSL's older encrypted form has headers, which need their own lines.
    lines = map(str.strip, body.strip().splitlines()) if "Proc-Type" in body else body.split()
    return label, "\n".join([f"-----BEGIN {label}-----", *lines, f"-----END {label}-----"]).encode()


def _open_private_key(text: str, name: str) -> Signer:
    label, pem = _find_pem(text, name)
    if "PUBLIC" in label:
        raise UsageError(f"{name} is a public key. Signing needs the private key, the .key file.")
    password = None
    try:
        if label in _COSIGN_LABELS:
            key = serialization.load_der_private_key(_open_cosign_key(pem, name), None)
        else:
            password = os.fsencode(ask_password(name)) if b"ENCRYPTED" in pem else None
            key = serialization.load_pem_private_key(pem, password)
    except (ValueError, TypeError, KeyError, UnsupportedAlgorithm):
        raise (_wrong_password(name) if password else _damaged(name)) from None
    public = PublicKey.of(key.public_key(), name)
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    return KeySigner(public, lambda message: key.sign(message, ec.ECDSA(hashes.SHA256())))


def _open_cosign_key(pem: bytes, name: str) -> bytes:
    # cosign encrypts even when its password is empty.
    key = decrypt_cosign_key(pem, os.environ.get("COSIGN_PASSWORD", ""))
    key = key or decrypt_cosign_key(pem, ask_password(name))
    if key is None:
        raise _wrong_password(name)
    return key


def _wrong_password(name: str) -> UsageError:
    return UsageError(
        f"The password does not open {name}, or the key is damaged. Check {PASSWORD_VARIABLE}."
    )


def _damaged(name: str) -> UsageError:
    return UsageError(
        f"{name} is not a PEM key, or is damaged. Restore it, or make a key with "
        "`trtguard keygen NAME`."
    )
