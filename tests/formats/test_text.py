"""Plain text, logs and what they hide."""

import base64
import gzip
import io

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.containers import GREY, picture
from tests.support.pictures import portrait
from trtguard.core.decoding import decode
from trtguard.formats.items import Picture, Tensor, Text, TextKind
from trtguard.formats.read import read, read_log
from trtguard.formats.source import ReadOptions
from trtguard.formats.text.prose import LONGEST_TEXT

ADDRESS = "marta.vogel@klinik-nord.de"
FILLER = "The part was measured twice and found to be within its tolerance.\n"


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("utf-8-sig", "Jürgen 张伟"),
        ("utf-16-le", "Jürgen 张伟"),
        ("utf-16-be", "Jürgen 张伟"),
        ("gb18030", "患者张伟，电话13800138000"),
        ("cp1252", "Jürgen Müller aus Köln"),
        ("cp1251", "Пациент Иван Петров живёт в Москве и работает на заводе"),
        ("big5", "病人陳大文住在台北市，他的電話號碼已經登記在醫院的系統裡面"),
        ("cp932", "患者の山田太郎さんは東京都に住んでいて、電話番号は登録されています"),
    ],
)
def test_text_is_decoded_from_its_encoding(contents, encoding, text):
    found = contents("a.txt", f"The first line says little.\n{text}\n".encode(encoding))
    assert found.lines_of(text) == {2}
    assert contents("a.txt", f"{text}\n".encode(encoding.removesuffix("-sig")) * 99).holding(text)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_are_counted_through_a_long_file(contents, end):
    text = FILLER * 40_000 + ADDRESS + "\n" + FILLER
    assert contents("a.txt", text.replace("\n", end)).lines_of(ADDRESS) == {40_001}


@pytest.mark.parametrize("cut", [LONGEST_TEXT, 1 << 20])
@pytest.mark.parametrize("filler", ["ab ", "中"])
def test_no_cut_hides_a_value(contents, cut, filler):
    for shift in (3, 12, 20):
        count = (cut - shift) // len(filler.encode() if cut > LONGEST_TEXT else filler)
        found = contents("a.txt", f"{filler * count}{ADDRESS}{filler * 999}")
        assert found.holding(ADDRESS)
        assert max(len(item.text) for item in found.of(Text)) < LONGEST_TEXT + 1000


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030"])
def test_another_encoding_far_down_a_file_is_decoded(contents, encoding):
    data = FILLER.encode() * 20_000 + "患者张伟已登记\n".encode(encoding)
    assert contents("a.txt", data).lines_of("张伟") == {20_001}


@given(st.text(st.characters(exclude_categories=["Cc", "Cs"], exclude_characters="\ufeff")))
@example("BMI é")
@example("+AGE-")
@example('<meta charset="cp1251">é')
def test_utf8_is_never_misread(text):
    assert decode(text.encode()) == decode(text.encode(), "gb18030") == text


def test_text_that_starts_like_a_bitmap_is_decoded(contents):
    assert contents("a.txt", "BMI,患者张伟已登记\n".encode("gb18030")).holding("张伟")


@pytest.mark.parametrize("gap", [0, 20_000])
@pytest.mark.parametrize("word", ["患者张伟", "Jürgen", "Петров"])
def test_a_file_that_mixes_utf8_with_a_code_page_is_not_scanned(contents, word, gap):
    western = "Grüße aus Köln\n".encode("cp1252") * (1 + gap // 2)
    for first, last in [(western, word.encode()), (word.encode() * (1 + gap) + b"\n", western)]:
        found = contents("a.txt", first + last + f"\n{ADDRESS}".encode())
        assert "mixes encodings" in found.reasons[0] and "encoding in [scan]" in found.reasons[0]
        assert found.holding(ADDRESS)


def test_the_line_that_does_not_decode_is_named(contents):
    data = "患者已经登记\r\n".encode() * 20_001 + b"\xff\n"
    assert contents("a.txt", data).reasons[0].startswith("line 20002 is not utf-8")


def test_a_stated_encoding_is_for_text_that_is_not_unicode(contents):
    for encoding in ("koi8-r", "utf-8", "utf-16"):
        data = "Иван Петров\n".encode(encoding)
        assert contents("a.txt", data, encoding="koi8-r").holding("Иван Петров")
    found = contents("a.txt", "Köln \xff\n".encode("cp1252"), encoding="gb18030")
    assert "is not gb18030" in found.reasons[0]


@pytest.mark.parametrize("encoding", [None, "cp1252", "utf-16"])
def test_arrays_with_no_header_do_not_pass_as_text(contents, encoding):
    random = np.random.default_rng(0)
    for array in (
        random.integers(0, 256, 5000, np.uint8),
        random.integers(1000, 30_000, 5000, np.uint16),
        random.integers(32, 30_000, 5000, np.uint32),
        portrait().astype(np.uint16) // 2 + 100,
    ):
        found = contents("a.dat", array.tobytes(), encoding=encoding)
        assert "format is not known" in found.reasons[0]


def test_binary_data_after_text_is_not_scanned(contents):
    found = contents("a.txt", (FILLER * 2000 + ADDRESS + "\n").encode() + picture("JPEG") * 4)
    assert found.holding(ADDRESS)
    assert "binary data" in found.reasons[0]


@pytest.mark.parametrize(
    "spelled",
    [
        "marta.vogel%40klinik-nord.de",
        "marta.vogel&#64;klinik-nord.de",
        r"marta.vogel\u0040klinik-nord.de",
        base64.b64encode(ADDRESS.encode()).decode(),
        ADDRESS.encode().hex(),
    ],
)
def test_escaped_and_encoded_text_is_read_as_what_it_spells(contents, spelled):
    assert contents("a.txt", f"{FILLER}to {spelled} today\n").lines_of(ADDRESS) == {2}


def test_a_wrapped_base64_picture_is_read_and_keeps_the_lines_below_it(contents):
    wrapped = base64.encodebytes(picture("PNG")).decode()
    found = contents("a.txt", f"{FILLER}\n{wrapped}\n{ADDRESS}\n")
    assert len(found.of(Picture)) == 1
    assert found.lines_of(ADDRESS) == {4 + wrapped.count("\n")}


def test_encoded_binary_data_of_no_known_format_is_not_scanned(contents):
    noise = np.random.default_rng(0).bytes(5000)
    assert "encoded binary" in contents("a.txt", base64.b64encode(noise)).reasons[0]


def test_digests_and_paths_are_not_taken_for_encoded_data(contents):
    random = np.random.default_rng(0)
    digests = "".join(f"{random.bytes(32).hex()}\n" for _ in range(300))
    assert not contents("a.txt", digests).reasons


def test_a_picture_saved_as_rows_of_numbers_is_a_tensor(contents):
    np.savetxt("a.txt", GREY)
    (tensor,) = contents("a.txt").of(Tensor)
    assert np.array_equal(tensor.array, GREY)


def test_an_empty_file_holds_nothing(contents):
    assert contents("a.txt", b"").items == []


def test_a_stream_that_cannot_seek_is_read():
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    (item,) = read(Pipe(ADDRESS.encode()), ReadOptions())
    assert item.text == ADDRESS


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_log_keeps_its_spelling_whatever_its_lines_look_like(contents, pack):
    log = '{"level": "info", "user": "a\\u0040b.de"}\n' * 2
    (item,) = contents("a.log", pack(log.encode()), reader=read_log).items
    assert (item.text, item.kind, item.at.line) == (log, TextKind.LOG, 1)


def test_a_log_with_raw_bytes_in_it_is_still_a_log(contents):
    data = FILLER.encode() + bytes(range(32)) * 9 + f"\n{ADDRESS}\n".encode()
    assert contents("a.log", data, reader=read_log).holding(ADDRESS)


def test_a_line_that_powershell_appended_in_utf16_is_not_scanned(contents):
    data = FILLER.encode() * 99 + f"{ADDRESS}\r\n".encode("utf-16-le")
    assert contents("a.txt", data).reasons
    assert "line 100 is not utf-8" in contents("a.log", data, reader=read_log).reasons[0]


def test_the_raw_pixels_of_a_bright_picture_do_not_pass_as_text(contents):
    pixels = portrait() // 2 + 100
    assert "format is not known" in contents("a.dat", pixels.tobytes()).reasons[0]


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("a.csv", "a,b\n1,{}\n"),
        ("a.json", '{{"a": "{}"}}'),
        ("a.toml", 'a = "{}"'),
        ("a.xml", "<a>{}</a>"),
        ("a.yaml", "a: {}"),
    ],
)
def test_a_document_that_does_not_decode_is_still_searched(contents, name, layout):
    data = layout.format(f"患者 ? {ADDRESS}").encode().replace(b"?", b"\xff")
    found = contents(name, data)
    assert found.holding(ADDRESS) and "mixes encodings" in found.reasons[0]


def test_an_escaped_nul_still_separates_two_values(contents):
    assert contents("a.txt", r"7\x004111111111111111").holding("7 4111111111111111")
