from trtguard.core.digests import sha256_json
from trtguard.core.evidence import ListRecord, RegistryRecord, Verdict
from trtguard.release.requirements import exceptions
from trtguard.scan.masking.fingerprints import DigestKey
from trtguard.scan.masking.verdicts import with_keyed_digests

PLAIN = sha256_json(["13800138000"])
LISTS = dict.fromkeys(
    ("allow_list", "deny_list", "patterns", "exclude"), ListRecord.of(["13800138000"])
)


def verdict(key, **fields):
    plain = Verdict(status="clean", files=1, rules=(), rules_digest=PLAIN, **fields)
    return with_keyed_digests(plain, key)


def test_no_plain_digest_is_left_and_only_one_key_gives_the_same_digests():
    registry = RegistryRecord(sha256=PLAIN, recognizers=())
    first, again, other = (
        verdict(DigestKey(key), **LISTS, presidio_registry=registry) for key in "aab"
    )
    assert PLAIN not in first.model_dump_json()
    assert first == again
    assert (first.key_id, first.deny_list.entries) == (DigestKey("a").id, 1)
    assert first.deny_list.digest != other.deny_list.digest


def test_with_no_lasting_key_a_list_that_a_table_and_its_build_share_counts_once():
    table, build, bare = (
        verdict(DigestKey.random(lasting=False), **lists) for lists in (LISTS, LISTS, {})
    )
    assert table.key_id is None
    assert exceptions([table, build]) == exceptions([table, bare]) == ["the allow list has 1 value"]
