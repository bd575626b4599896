import json
import re
from pathlib import Path

import pytest

from tests.support import pictures
from trtguard.scrub.scrubber import Scrubber

ADDRESS = "marta.vogel@klinikum.de"
KEY = {"TRTGUARD_PSEUDONYM_KEY": "a key that is only for these tests"}


@pytest.fixture
def data():
    Path("data/sub").mkdir(parents=True)
    Path("data/visits.csv").write_text(f"email,dose\n{ADDRESS},1\n{ADDRESS},2\nbo@qwyx.de,3\n")
    Path(f"data/sub/{ADDRESS}.txt").write_text("stable\n")
    return Path("data")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_scrubbed_folder_passes_the_gate_and_the_original_is_untouched(trtguard, data):
    (data / "sub/me.JPG").write_bytes(pictures.photo_with_exif(pictures.portrait()))
    (data / "scan.dcm").write_bytes(pictures.dicom(PatientName="Vogel^Marta"))
    before = contents(data)
    run = trtguard("scrub", data, "--out", "clean")
    assert run.code == 0, run.output
    assert "Wrote 4 files to clean, 4 changed" in run.err
    assert contents(data) == before
    assert "vogel" not in (run.output + repr(contents("clean"))).lower()
    assert trtguard("scan-calib", "clean").code == 0


def test_pseudonyms_keep_equal_values_equal_from_run_to_run(trtguard, data):
    for out in ("a.csv", "b.csv"):
        assert trtguard("scrub", data / "visits.csv", "--out", out, env=KEY).code == 0
    first, again, other = re.findall(r"pseudonym-[a-z]{20}", Path("a.csv").read_text())
    assert first == again != other
    assert Path("a.csv").read_text() == Path("b.csv").read_text()


def test_pseudonyms_need_a_key(trtguard, data):
    run = trtguard("scrub", data, "--out", "clean", "--pseudonyms")
    assert run.code == 2
    assert "TRTGUARD_PSEUDONYM_KEY" in run.err


def test_what_cannot_be_read_is_left_out_and_reported(trtguard, data):
    (data / f"{ADDRESS}.pdf").write_bytes(b"%PDF-1.7 " + ADDRESS.encode())
    (data / "cut.png").write_bytes(pictures.encoded(pictures.portrait())[:900])
    (data / "cut.zip").write_bytes(b"PK\x03\x04" + bytes(40))
    run = trtguard("scrub", data, "--out", "clean", "--format", "json")
    reasons = [entry["reason"] for entry in json.loads(run.out)["unscanned"]]
    assert run.code == 3
    assert len(reasons) == 3 and all(
        reason.startswith("left out of the copy") for reason in reasons
    )
    assert len(contents("clean")) == 2
    assert "vogel" not in run.output


def test_what_remains_is_reported(trtguard, data, monkeypatch):
    monkeypatch.setattr(Scrubber, "scrub", lambda self, data, name: data)
    run = trtguard("scrub", data / "visits.csv", "--out", "copy.csv")
    assert run.code == 1
    assert "EMAIL_ADDRESS" in run.out


@pytest.mark.parametrize(
    ("path", "out", "cause"),
    [
        ("data/visits.csv", "data/visits.csv", "never overwrites"),
        ("data/visits.csv", "data", "never overwrites"),
        ("data", "data/clean", "lies in the folder"),
        ("data/sub", "data", "never overwrites"),
        (f"{ADDRESS}.csv", "clean", "does not exist"),
    ],
)
def test_nothing_is_overwritten_and_a_wrong_path_is_explained(trtguard, data, path, out, cause):
    before = contents(".")
    run = trtguard("scrub", path, "--out", out)
    assert (run.code, contents(".")) == (2, before)
    assert cause in run.err and "vogel" not in run.err


def test_an_interrupted_run_leaves_nothing(trtguard, data, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Scrubber, "scrub", interrupt)
    assert trtguard("scrub", data, "--out", "clean").code != 0
    assert [path.name for path in Path().iterdir()] == ["data"]


def test_scrub_and_the_gate_read_a_file_in_the_stated_encoding(trtguard):
    Path("trtguard.toml").write_text('[scan]\nencoding = "koi8-r"\n')
    Path("a.csv").write_bytes("город,почта\nКиров,m@klinik-nord.de\n".encode("koi8-r"))
    assert "column почта" in trtguard("scan-calib", "a.csv").out
    assert trtguard("scrub", "a.csv", "--out", "b.csv").code == 0
    assert Path("b.csv").read_text("utf-8") == "город,почта\nКиров,[REDACTED]\n"


def test_a_file_that_does_not_decode_is_left_out(trtguard):
    Path("a.txt").write_bytes("患者 m@klinik-nord.de\n".encode() + b"\xff\n")
    run = trtguard("scrub", "a.txt", "--out", "b.txt")
    assert run.code == 3 and "encoding in [scan]" in run.out and not Path("b.txt").exists()
