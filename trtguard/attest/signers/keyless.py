"""Keyless Sigstore: a short-lived certificate for an OIDC identity, entered in a public log."""

import json
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trtguard.attest.public_key import PublicKey
from trtguard.attest.signers.interface import Signer
from trtguard.core.errors import (
    UsageError,
    VerificationError,
    file_errors,
    missing_extra,
    translate_errors,
)
from trtguard.core.progress import notice

TOKEN_VARIABLE = "SIGSTORE_ID_TOKEN"


@dataclass(frozen=True)
class Identity:
    """A keyless signer: the identity in its certificate, and that identity's OIDC issuer."""

    id: str
    issuer: str

    def __str__(self) -> str:
        return f"{self.id} ({self.issuer})"


class KeylessSigner(Signer):
    def __init__(self, trust_config: Path | None) -> None:
        _require_extra()
        identity = _token().identity
        self._trust = _load_trust(trust_config, offline=False)
        notice(f"Keyless signing writes the identity {identity} to a public log, for good.")

    @property
    def public_key(self) -> PublicKey:  # type: ignore[override]
        raise _key_needed()

    def sign(self, message: bytes) -> bytes:
        raise _key_needed()

    def sign_statement(self, payload: bytes) -> dict[str, Any]:
        """The Sigstore bundle for an in-toto statement."""
        from sigstore.dsse import Statement
        from sigstore.sign import SigningContext

        # A CI token lasts minutes, so the one from before the build may have expired.
        token = _token()
        with (
            _sigstore_errors("Sigstore did not sign"),
            SigningContext.from_trust_config(self._trust).signer(token) as signer,
        ):
            bundle: dict[str, Any] = json.loads(signer.sign_dsse(Statement(payload)).to_json())
        return bundle


def verify_keyless(
    data: bytes, identities: Sequence[Identity], trust_config: Path | None, name: str
) -> Identity:
    """Which of the identities signed the Sigstore bundle. It contacts nothing."""
    _require_extra()
    from sigstore.models import Bundle
    from sigstore.verify import Verifier, policy

    verifier = Verifier(trusted_root=_load_trust(trust_config, offline=True).trusted_root)
    for identity in identities:
        wanted = policy.Identity(identity=identity.id, issuer=identity.issuer)
        try:
            verifier.verify_dsse(Bundle.from_json(data), wanted)
        except Exception:  # A damaged bundle fails in any of the libraries under sigstore.
            continue
        return identity
    raise VerificationError(
        f"{name} has no valid keyless signature by a trusted identity. Check the identity and "
        "its issuer, or fetch the bundle again."
    )


def _require_extra() -> None:
    try:
        import sigstore  # noqa: F401
    except ImportError:
        raise missing_extra("Keyless signing", "keyless") from None


def _token() -> Any:
    from sigstore.oidc import IdentityToken, detect_credential

    with _sigstore_errors("The OIDC token cannot be used"):
        if token := os.environ.get(TOKEN_VARIABLE) or detect_credential():
            return IdentityToken(token)
    raise UsageError(
        "Keyless signing found no OIDC token. Let the CI job ask for one (id-token: write on "
        f"GitHub), or put one in {TOKEN_VARIABLE}."
    )


def _load_trust(file: Path | None, *, offline: bool) -> Any:
    from sigstore.models import ClientTrustConfig

    if file is None:
        with _sigstore_errors("Sigstore's trust root cannot be loaded"):
            return ClientTrustConfig.production(offline=offline)
    try:
        with file_errors(file):
            return ClientTrustConfig.from_json(file.read_text(encoding="utf-8-sig"))
    except ValueError:
        raise UsageError(
            f"{file} is not a Sigstore client trust configuration. Ask for your instance's."
        ) from None


def _sigstore_errors(what: str) -> AbstractContextManager[None]:
    """Name only the type of sigstore's exceptions, because their text may quote the token."""
    advice = "Check the network and the OIDC token, or sign with a key."
    return translate_errors(lambda error: UsageError(f"{what} ({type(error).__name__}). {advice}"))


def _key_needed() -> UsageError:
    return UsageError("Keyless signing is for a build's provenance only. Use a key here.")
