"""Opening the keys that a user names, and generating new ones."""

import os
import re
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from trtguard.attest.public_key import PublicKey, damaged_key, parse_public_key
from trtguard.attest.signers.interface import Signer
from trtguard.attest.signers.keyless import KeylessSigner
from trtguard.attest.signers.kms import KmsSigner
from trtguard.attest.signers.local import LocalSigner
from trtguard.core.decoding import decode
from trtguard.core.errors import UsageError, file_error, file_errors, require_extra

_MAX_KEY_FILE_BYTES = 65536
_PBKDF2_ROUNDS = 600_000  # OWASP's figure for PBKDF2-HMAC-SHA256.


def load_signer(reference: str) -> Signer:
    """Open a key file, `env:NAME`, a KMS or HSM address, or `sigstore:` for keyless signing."""
    _refuse_key_text(reference)
    if not reference:
        raise UsageError("The name of the key is empty. Give a key file, or env:NAME.")
    scheme, _, rest = reference.partition(":")
    # One letter before a colon is a Windows drive.
    if not re.match(r"[a-z][a-z0-9]+:", reference) or os.path.isfile(reference):  # noqa: PTH113
        return LocalSigner(_read_key_file(Path(reference)), reference)
    if scheme == "env":
        return LocalSigner(_read_variable(rest), reference)
    if scheme == "sigstore":
        return KeylessSigner(Path(rest) if rest else None)
    return KmsSigner(reference)


def load_public_key(path: Path | str) -> PublicKey:
    """Read a PEM public key from a file, or from a variable as `env:NAME`."""
    name = str(path)
    _refuse_key_text(name)
    text = _read_variable(name[4:]) if name.startswith("env:") else _read_key_file(Path(path))
    return parse_public_key(text, name)


def generate_key(name: Path, password: str | None) -> PublicKey:
    """Write NAME.key and NAME.pub. Neither is ever overwritten."""
    private_file, public_file = key_files(name)
    key = ec.generate_private_key(ec.SECP256R1())
    public = PublicKey.of(key.public_key(), str(public_file))
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    _write_new(private_file, _encrypt(pem, password) if password else pem, 0o600)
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


def _encrypt(pem: bytes, password: str) -> bytes:
    """The key as encrypted PKCS #8. cryptography's own writer is fixed at 2,048 rounds."""
    require_extra("Writing a key with a password", "keys")
    from Crypto.PublicKey import ECC

    encrypted = ECC.import_key(pem).export_key(
        format="PEM",
        passphrase=os.fsencode(password),  # A str would be encoded as Latin-1.
        protection="PBKDF2WithHMAC-SHA256AndAES256-CBC",
        prot_params={"iteration_count": _PBKDF2_ROUNDS, "salt_size": 16},
    )
    return f"{encrypted}\n".encode()


def _refuse_key_text(reference: str) -> None:
    if "-----BEGIN" in reference:  # Never echo it: it would land in a CI log.
        raise UsageError(
            "--key was given the key itself. Give its file, or env:NAME for a variable."
        )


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
    with file_errors(path):
        try:
            with path.open("rb") as file:
                return decode(file.read(_MAX_KEY_FILE_BYTES))
        except UnicodeDecodeError:
            raise damaged_key(str(path)) from None
        except FileNotFoundError:
            raise UsageError(
                f"The key {path} does not exist. Check the path, or make a key with "
                "`trtguard keygen NAME`."
            ) from None


def _read_variable(variable: str) -> str:
    variable = variable.lstrip("/")  # cosign spells it env://NAME.
    if not (text := os.environ.get(variable)):
        raise UsageError(
            f"The variable {variable} is empty or not set. Put the key's PEM text in it."
        )
    return text
