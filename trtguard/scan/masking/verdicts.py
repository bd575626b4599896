"""Keying the digests in a verdict. A plain hash of a list of one phone number can be guessed."""

from trtguard.core.evidence import KEYED, ListRecord, Verdict
from trtguard.scan.masking.fingerprints import DigestKey


def keyed_digest(sha256: str, key: DigestKey) -> str:
    """What a record holds in place of the SHA-256 of some settings."""
    return KEYED + key.of_settings(sha256)


def with_keyed_digests(verdict: Verdict, key: DigestKey) -> Verdict:
    """The verdict with a keyed digest in place of each plain one."""
    keyed: dict[str, object] = {
        name: record.model_copy(update={"digest": keyed_digest(record.digest, key)})
        for name, record in verdict
        if isinstance(record, ListRecord) and record.digest
    }
    if (registry := verdict.presidio_registry) and registry.sha256:
        digests = {"sha256": None, "digest": keyed_digest(registry.sha256, key)}
        keyed["presidio_registry"] = registry.model_copy(update=digests)
    keyed["rules_digest"] = keyed_digest(verdict.rules_digest, key)
    return verdict.model_copy(update=keyed | {"key_id": key.id if key.lasting else None})
