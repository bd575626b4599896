"""Keys that never leave a KMS or an HSM, through securesystemslib's signers."""

import functools
import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any
from urllib.parse import parse_qsl, urlparse

from trtguard.attest.keys import PASSWORD_VARIABLE, KeySigner, ask_password, parse_public_key
from trtguard.core.errors import TrtguardError, UsageError, missing_extra

# What to check when each kind of key cannot be used.
_ADVICE = {
    "hsm": f"Check PYKCS11LIB, the key's number, the label and the PIN in {PASSWORD_VARIABLE}.",
    "awskms": "Check the key's id, the region and your AWS credentials; boto3 must be installed.",
    "gcpkms": "Check the key's name and your credentials; google-cloud-kms must be installed.",
    "azurekms": (
        "Check the key's address and your credentials; azure-identity and azure-keyvault-keys "
        "must be installed."
    ),
}


def open_remote_key(reference: str) -> KeySigner:
    scheme = reference.partition(":")[0]
    if scheme not in _ADVICE:
        raise UsageError(
            f'There is no key file {reference}, and "{scheme}:" is no kind of key. Use a file, '
            f"env:NAME, sigstore: or one of {', '.join(f'{known}:' for known in _ADVICE)}."
        )
    try:
        signers = importlib.import_module("securesystemslib.signer")
    except ImportError:
        raise missing_extra("A key in a KMS or an HSM", "kms") from None

    pin = functools.cache(lambda _secret: ask_password(reference, "PIN"))
    with _explained(reference):
        address, key = _look_up(signers, reference, pin)
        remote = signers.Signer.from_priv_key_uri(address, key, pin)

    def sign(message: bytes) -> bytes:
        with _explained(reference):
            return bytes.fromhex(remote.sign(message).signature)

    signer = KeySigner(parse_public_key(key.keyval["public"], reference), sign)
    # A wrong PIN or a missing permission must show now, and not after an hour's build.
    probe = b"trtguard checks that this key can sign"
    if not signer.public_key.verifies(signer.sign(probe), probe):
        raise UsageError(f"{reference} signs with a key that is not its public key. Check it.")
    return signer


def _look_up(signers: ModuleType, reference: str, pin: Callable[[str], str]) -> tuple[str, Any]:
    """The address that securesystemslib signs by, and the public key that is stored there."""
    address = urlparse(reference)
    # cosign puts slashes after the colon, and securesystemslib does not.
    rest = reference.partition(":")[2].lstrip("/")
    if address.scheme == "hsm":
        number = int(address.path) if address.path else None
        found = signers.HSMSigner.import_(number, dict(parse_qsl(address.query)).get("label"), pin)
    elif address.scheme == "awskms":
        found = signers.AWSSigner.import_(rest)
    elif address.scheme == "gcpkms":
        found = signers.GCPSigner.import_(rest)
    else:
        vault, _, path = rest.partition("/")
        if "/" in (name := path.removeprefix("keys/")):
            raise UsageError(f"{reference} names a version. Leave it out: the newest one signs.")
        found = signers.AzureSigner.import_(vault.partition(".")[0], name)
    return found[0], found[1]


@contextmanager
def _explained(reference: str) -> Iterator[None]:
    try:
        yield
    except TrtguardError:
        raise
    except Exception as error:  # Each provider's library raises its own kinds.
        advice = _ADVICE[reference.partition(":")[0]]
        cause = str(error).rstrip(".") or type(error).__name__
        raise UsageError(f"Cannot sign with {reference}: {cause}. {advice}") from None
