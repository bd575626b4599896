"""A signature over a set's files, which outlasts the libraries that could regenerate them."""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from trtguard.attest.envelope import Statement, read_unverified, sign_statement, verify_statement
from trtguard.attest.public_key import parse_public_key
from trtguard.attest.signers.interface import Signer
from trtguard.core.atomic import write_atomically
from trtguard.core.digests import sha256_bytes, sha256_file
from trtguard.core.errors import UsageError, VerificationError
from trtguard.model.generated import RECIPE_FILE, SIGNATURE_FILE
from trtguard.synth.recipe import Recipe

_PREDICATE_TYPE = "urn:trtguard:synthetic-set:v1"
_MOST_BYTES = 256 << 20


@dataclass(frozen=True)
class SetSignature:
    sha256: str
    subjects: Mapping[str, str]
    trusted: bool


def sign_set(folder: Path, files: Sequence[Path], signer: Signer) -> None:
    """Sign the files that `generate` has just written."""
    subjects = {file.relative_to(folder).as_posix(): sha256_file(file) for file in files}
    statement = _statement(subjects, signer.public_key.pem)
    write_atomically(folder / SIGNATURE_FILE, sign_statement(statement, signer))


def read_signature(
    folder: Path, recipe: Recipe, trusted_keys: Sequence[str]
) -> SetSignature | None:
    """The set's signature, if it has an intact one that was made for this recipe."""
    try:
        with (folder / SIGNATURE_FILE).open("rb") as file:
            data = file.read(_MOST_BYTES)
        claimed = read_unverified(data, _PREDICATE_TYPE, name=SIGNATURE_FILE)
        key = parse_public_key(str(claimed.predicate.get("signer")), SIGNATURE_FILE)
        verify_statement(data, [key], _PREDICATE_TYPE, name=SIGNATURE_FILE)
    except (OSError, UsageError, VerificationError):
        return None
    # The file is not scanned, so it must hold nothing but what we would have written.
    expected = base64.b64encode(_statement(claimed.subjects, key.pem).dumps()).decode()
    if json.loads(data)["dsseEnvelope"]["payload"] != expected:
        return None
    if claimed.subjects.get(RECIPE_FILE) != sha256_bytes(recipe.dumps()):
        return None
    trusted = any(parse_public_key(pem, "trusted_keys").id == key.id for pem in trusted_keys)
    return SetSignature(sha256_bytes(data), claimed.subjects, trusted)


def _statement(subjects: dict[str, str], signer: str) -> Statement:
    return Statement(_PREDICATE_TYPE, subjects, {"signer": signer})
