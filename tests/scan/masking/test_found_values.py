import pytest
from hypothesis import given
from hypothesis import strategies as st

from trtguard.scan.masking.fingerprints import DigestKey
from trtguard.scan.masking.found_values import FoundValues, loose_digest

KEY = DigestKey("key")


def found(*values):
    return FoundValues(KEY, [loose_digest(value, KEY) for value in values])


@pytest.mark.parametrize(
    ("value", "text", "masked"),
    [
        ("A8837261", "calib/A8837261/a.npy", "calib/*/a.npy"),
        ("A8837261", "scana8837261x.npy", "scan*x.npy"),
        ("A8837261", "a-883_7261", "*"),
        ("A8837261", "Ａ８８３７２６１", "*"),
        ("55120941.0", "55120941/x.pdf", "*/x.pdf"),
        ("448120", "sheet 00448120", "sheet 00*"),
        ("1984-03-04", "ct_19840304.dcm or 1984/03/04/", "ct_*.dcm or */"),
        ("+49 170 5550123", "call_491705550123.wav", "call_*.wav"),
        ("marta.vogel@posteo.de", "marta_vogel_posteo_de.json", "*.json"),
        ("José Ibáñez", "JoseIbanez.png, jose\u0301-ibáñez", "*.png, *"),
        ("王小明", "患者王小明的片子", "患者*的片子"),
        ("Ross", "drRoss2/ross.csv/crossing", "dr*2/*.csv/crossing"),
        ("4471", "id4471, 144710", "id*, 144710"),
        ("Reda Cted", "[REDACTED].csv", "*.csv"),
        ("A8837261", "A8837262", "A8837262"),
        ("7", "row 7", "row 7"),
    ],
)
def test_a_value_is_masked_however_it_is_spelled(value, text, masked):
    assert found(value).mask(text) == masked.replace("*", "[REDACTED]")


@given(st.from_regex(r"[A-Za-z0-9]{6,20}", fullmatch=True), st.text(), st.text())
def test_no_text_around_a_value_hides_it(value, before, after):
    masked = found(value).mask(before + value.swapcase() + after)
    assert value.lower() not in masked.replace("[REDACTED]", " ").lower()


def test_the_work_does_not_grow_with_the_values_and_is_none_without_any(monkeypatch):
    few, many = found("A1000000"), found(*(f"A{1000000 + n}" for n in range(5000)))
    digested, of_letters = [], DigestKey.of_letters
    monkeypatch.setattr(DigestKey, "of_letters", lambda *a: digested.append(a) or of_letters(*a))
    counts = []
    for values in (found(), few, many):
        digested.clear()
        values.mask("calib/B7654321/image_000123.npy")
        counts.append(len(digested))
    assert counts[0] == 0 < counts[1] == counts[2]
