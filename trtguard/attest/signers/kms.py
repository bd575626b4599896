"""Keys that never leave a KMS or an HSM, through securesystemslib's signers."""

import functools
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any
from urllib.parse import parse_qsl, urlparse

from trtguard.attest.public_key import parse_public_key, with_low_s
from trtguard.attest.signers.interface import PASSWORD_VARIABLE, Signer, ask_password
from trtguard.core.errors import UsageError, missing_extra, translate_errors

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


class KmsSigner(Signer):
    def __init__(self, reference: str) -> None:
        self._reference, self._scheme = reference, reference.partition(":")[0]
        if self._scheme not in _ADVICE:
            raise UsageError(
                f'There is no key file {reference}, and "{self._scheme}:" is no kind of key. Use a '
                f"file, env:NAME, sigstore: or one of {', '.join(f'{each}:' for each in _ADVICE)}."
            )
        try:
            signers = importlib.import_module("securesystemslib.signer")
        except ImportError:
            raise missing_extra("A key in a KMS or an HSM", "kms") from None

        pin = functools.cache(lambda _secret: ask_password(reference, "PIN"))
        with translate_errors(self._error):
            address, key = _look_up(signers, reference, pin)
            self._remote = signers.Signer.from_priv_key_uri(address, key, pin)
        self.public_key = parse_public_key(key.keyval["public"], reference)
        # A wrong PIN or a missing permission must show now, and not after an hour's build.
        probe = b"trtguard checks that this key can sign"
        if not self.public_key.verifies(self.sign(probe), probe):
            raise UsageError(f"{reference} signs with a key that is not its public key. Check it.")

    def sign(self, message: bytes) -> bytes:
        with translate_errors(self._error):
            return with_low_s(bytes.fromhex(self._remote.sign(message).signature))

    def _error(self, error: Exception) -> UsageError:
        cause = str(error).rstrip(".") or type(error).__name__
        return UsageError(f"Cannot sign with {self._reference}: {cause}. {_ADVICE[self._scheme]}")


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
