import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.bundles import make_key
from trtguard.attest.envelope import Statement, parse_statement, sign_statement, verify_statement
from trtguard.core.errors import VerificationError

KIND = "urn:example:kind"
STATEMENT = Statement(KIND, {"模型.engine": "a" * 64}, {"answer": 42})
JSON_VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["dsseEnvelope", "verificationMaterial", "payload", "subject"]), inner
        )
    ),
)


def verify(data, *names, kind=KIND):
    keys = [make_key(name).public_key for name in names or ["ci"]]
    return verify_statement(data, keys, kind, name="signed.json")


def test_any_of_several_trusted_keys_may_have_signed():
    statement, key = verify(sign_statement(STATEMENT, make_key("new")), "old", "new")
    assert (statement, key) == (STATEMENT, make_key("new").public_key)


def test_an_untrusted_key_is_named_by_its_id():
    stranger = make_key("stranger")
    named = stranger.public_key.id[:16]
    with pytest.raises(VerificationError, match=f"{named} that is not trusted"):
        verify(sign_statement(STATEMENT, stranger))


def test_one_kind_of_statement_cannot_pass_for_another():
    with pytest.raises(VerificationError, match="predicate type"):
        verify(sign_statement(STATEMENT, make_key("ci")), kind="urn:example:other")


def test_changing_any_bit_of_a_signed_file_fails():
    signer = make_key("ci")
    data = sign_statement(STATEMENT, signer)
    for position in range(len(data)):
        for bit in range(8):
            changed = data[:position] + bytes([data[position] ^ 1 << bit]) + data[position + 1 :]
            with pytest.raises(VerificationError):
                verify_statement(changed, [signer.public_key], KIND, name="signed.json")


def test_a_signed_file_cut_off_anywhere_fails():
    signer = make_key("ci")
    data = sign_statement(STATEMENT, signer)
    for length in range(len(data)):
        with pytest.raises(VerificationError):
            verify_statement(data[:length], [signer.public_key], KIND, name="signed.json")


def test_a_field_outside_the_signature_cannot_be_added():
    fields = json.loads(sign_statement(STATEMENT, make_key("ci"))) | {"note": "approved"}
    with pytest.raises(VerificationError, match="changed after it was signed"):
        verify(json.dumps(fields, sort_keys=True, separators=(",", ":")).encode() + b"\n")


@given(JSON_VALUES)
def test_foreign_json_is_a_verification_error(value):
    with pytest.raises(VerificationError, match=r"signed\.json"):
        verify(json.dumps(value).encode())
    with pytest.raises(VerificationError, match=r"signed\.json"):
        parse_statement(json.dumps(value).encode(), KIND, name="signed.json")


def test_a_statement_may_not_name_one_file_twice():
    fields = json.loads(STATEMENT.dumps())
    fields["subject"] *= 2
    with pytest.raises(VerificationError, match="no valid in-toto statement"):
        parse_statement(json.dumps(fields).encode(), KIND, name="signed.json")
