"""Keyless Sigstore: a short-lived certificate for an OIDC identity, entered in a public log.

A statement is signed as a plain message, DSSE's encoding of it, so that the log is sent only that
message's digest. sigstore's own DSSE call would send Rekor v1 the whole statement.
"""

import base64
import functools
import hashlib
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
OFFLINE_VARIABLE = "TRTGUARD_SIGSTORE_OFFLINE"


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
        self._trust = _read_trust(trust_config) if trust_config else _public_trust(offline=False)
        notice(f"Keyless signing writes the identity {identity} to a public log, for good.")

    @property
    def public_key(self) -> PublicKey:  # type: ignore[override]
        raise _key_needed()

    def sign(self, message: bytes) -> bytes:
        raise _key_needed()

    def sign_and_log(self, message: bytes) -> tuple[bytes, dict[str, Any]]:
        """The signature, and its verification material: the certificate and the log's entry."""
        from sigstore.sign import SigningContext

        # A CI token lasts minutes, so the one from before the build may have expired.
        token = _token()
        with (
            _sigstore_errors("Sigstore did not sign"),
            SigningContext.from_trust_config(self._trust).signer(token) as signer,
        ):
            bundle = signer.sign_artifact(message)
            return bundle.signature, json.loads(bundle.to_json())["verificationMaterial"]


def verify_keyless(
    data: bytes,
    message: bytes,
    identities: Sequence[Identity],
    trust_config: Path | None,
    name: str,
) -> Identity:
    """Which of the identities signed the Sigstore bundle, whose envelope encodes to `message`."""
    _require_extra()
    from sigstore.verify import Verifier, policy

    trust = _read_trust(trust_config) if trust_config else _freshest_public_trust()
    with _sigstore_errors("Sigstore's trust root cannot be used", "Fetch it again."):
        verifier = Verifier(trusted_root=trust.trusted_root)
    for identity in identities:
        wanted = policy.Identity(identity=identity.id, issuer=identity.issuer)
        try:
            _verify(verifier, json.loads(data), message, wanted)
        except Exception:  # A damaged bundle fails in any of the libraries under sigstore.
            continue
        return identity
    raise VerificationError(
        f"{name} has no valid keyless signature by a trusted identity. Check the identity and "
        "its issuer, or fetch the bundle again."
    )


def is_in_rekor_v1(data: bytes) -> bool:
    """Whether the first version of Sigstore's log holds this bundle's entry."""
    return _entry_kind(json.loads(data))["version"] == "0.0.1"


def _verify(verifier: Any, fields: dict[str, Any], message: bytes, wanted: Any) -> None:
    from sigstore.models import Bundle

    if _entry_kind(fields)["kind"] == "dsse":  # Older bundles logged the envelope itself.
        verifier.verify_dsse(Bundle.from_json(json.dumps(fields)), wanted)
        return
    digest = base64.b64encode(hashlib.sha256(message).digest()).decode()
    fields["messageSignature"] = {
        "messageDigest": {"algorithm": "SHA2_256", "digest": digest},
        "signature": fields.pop("dsseEnvelope")["signatures"][0]["sig"],
    }
    verifier.verify_artifact(message, Bundle.from_json(json.dumps(fields)), wanted)


def _entry_kind(fields: dict[str, Any]) -> dict[str, str]:
    return dict(fields["verificationMaterial"]["tlogEntries"][0]["kindVersion"])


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


@functools.cache
def _freshest_public_trust() -> Any:
    """The public instance's trust root: refreshed once a process, or else this machine's copy."""
    cause = f"{OFFLINE_VARIABLE} is set"
    if os.environ.get(OFFLINE_VARIABLE, "") in ("", "0"):
        try:
            trust = _public_trust(offline=False)
        except UsageError:
            cause = "fetching it failed"
        else:
            notice("Sigstore's trust root was refreshed.")
            return trust
    trust = _public_trust(offline=True)
    notice(
        f"Sigstore's trust root was not refreshed, because {cause}. This machine's copy is used, "
        "which may lack a new key or hold a withdrawn one."
    )
    return trust


def _public_trust(*, offline: bool) -> Any:
    from sigstore.models import ClientTrustConfig

    advice = "Check the network, and that sigstore may write its cache in the home folder."
    with _sigstore_errors("Sigstore's trust root cannot be loaded", advice):
        return ClientTrustConfig.production(offline=offline)


def _read_trust(file: Path) -> Any:
    from sigstore.models import ClientTrustConfig

    try:
        with file_errors(file):
            return ClientTrustConfig.from_json(file.read_text(encoding="utf-8-sig"))
    except ValueError:
        raise UsageError(
            f"{file} is not a Sigstore client trust configuration. Ask for your instance's."
        ) from None


def _sigstore_errors(
    what: str, advice: str = "Check the network and the OIDC token, or sign with a key."
) -> AbstractContextManager[None]:
    """Name only the type of sigstore's exceptions, because their text may quote the token."""
    return translate_errors(lambda error: UsageError(f"{what} ({type(error).__name__}). {advice}"))


def _key_needed() -> UsageError:
    return UsageError("Keyless signing is for a build's provenance only. Use a key here.")
