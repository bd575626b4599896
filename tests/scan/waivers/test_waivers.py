import shutil
from datetime import date, timedelta
from pathlib import Path

import onnx
import pytest
import tomllib

from tests.support import models, pictures
from tests.support.scans import CLEAN_CSV, EMAIL, NEXT_YEAR, OTHER_EMAIL, VIDEO, notes, write
from trtguard.scan.waivers.grant import MOST_VALUES

WAIVERS = Path("trtguard-waivers.toml")
FIXTURES = Path(__file__).parents[2] / "fixtures"
DATASET = ("--dataset", "--lawful-basis", "consent, study 17")


def entries():
    return tomllib.loads(WAIVERS.read_text())["waiver"]


def set_expiry(days):
    WAIVERS.write_text(WAIVERS.read_text().replace(NEXT_YEAR, str(date.today() + timedelta(days))))


def test_a_waived_finding_passes_and_is_still_listed(scan, waive):
    assert waive(write("a.csv", notes(EMAIL))).code == 0
    report = scan("a.csv")
    (waived,) = report["waived"]
    assert (report.code, report["findings"]) == (0, [])
    assert (waived["reason"], waived["expires"]) == ("a test mailbox", NEXT_YEAR)


def test_a_waiver_lists_each_file_and_place_that_it_applies_to(waive):
    write("calib/a.csv", notes(EMAIL, "fine", EMAIL)), write(f"calib/{EMAIL}.txt", f"to {EMAIL}")
    waive("calib")
    assert [entry["seen_in"] for entry in entries()] == [
        ["calib/a.csv, column note, lines 2, 4", "calib/[REDACTED].txt, file name, line 1"]
    ]


def test_a_waived_value_may_move_and_a_new_one_in_its_place_fails(scan, waive):
    waive(write("a.csv", notes(EMAIL)))
    report = scan(write("a.csv", notes(OTHER_EMAIL, "fine", EMAIL)))
    assert report.found == [("EMAIL_ADDRESS", "a.csv", 2)]
    assert [waived["line"] for waived in report["waived"]] == [4]


def test_waivers_hold_in_a_colleagues_checkout_and_from_a_subfolder(scan, waive, monkeypatch):
    write("mine/trtguard.toml", ""), write("mine/.git/HEAD", "")
    write("mine/calib/a.csv", notes(EMAIL))
    monkeypatch.chdir("mine/calib")
    waive("a.csv")
    shutil.copytree("..", "../../theirs")
    monkeypatch.chdir("../../theirs")
    assert WAIVERS.exists()
    assert scan(".", "--no-cache").code == 0


def test_neither_the_file_nor_the_output_holds_the_value(waive):
    run = waive(write(f"{EMAIL}.csv", notes(EMAIL)), reason=f"{EMAIL} is a test mailbox")
    assert "vogel" not in WAIVERS.read_text() + run.output
    assert entries()[0]["reason"] == "[REDACTED] is a test mailbox"


def test_an_expired_waiver_fails_and_says_so(scan, waive):
    waive(write("a.csv", notes(EMAIL)))
    set_expiry(-2)
    report = scan("a.csv")
    assert (report.code, report["waived"]) == (1, [])
    assert "expired" in report["warnings"][0]["message"]


def test_a_waiver_that_ends_soon_passes_with_a_warning(scan, waive):
    waive(write("a.csv", notes(EMAIL)))
    set_expiry(3)
    report = scan("a.csv")
    assert (report.code, "renew" in report["warnings"][0]["message"]) == (0, True)


def test_waiving_again_renews_in_place_and_keeps_comments(scan, waive):
    waive(write("a.csv", notes(EMAIL)))
    set_expiry(-2)
    commented = WAIVERS.read_text().replace("[[waiver]]", "# ticket 41\n[[waiver]]")
    WAIVERS.write_bytes(commented.rstrip().replace("\n", "\r\n").encode("utf-8-sig"))
    waive(write("a.csv", notes(EMAIL, OTHER_EMAIL)))
    assert [str(entry["expires"]) for entry in entries()] == [NEXT_YEAR] * 2
    assert "# ticket 41" in WAIVERS.read_text()
    assert scan("a.csv").code == 0


def test_rule_narrows_what_is_waived(scan, waive):
    run = waive(write("a.txt", f"{EMAIL}\ncard 4556 7375 8689 9855\n"), "--rule", "email_address")
    assert (run.code, "CREDIT_CARD" in run.out.partition("Not waived")[2]) == (0, True)
    assert scan("a.txt").found == [("CREDIT_CARD", "a.txt", 2)]


def test_a_face_is_waived_by_the_bytes_of_its_file(scan, waive):
    waive(write("a.png", pictures.encoded(pictures.portrait())))
    assert scan(Path("a.png").rename("b.png")).code == 0
    assert scan(write("b.png", pictures.encoded(pictures.portrait(250)))).code == 1


def test_very_many_values_become_one_waiver_for_the_file(scan, waive):
    many = [f"kunde{number}@posteo.de" for number in range(MOST_VALUES + 1)]
    waive(write("a.csv", notes(*many)))
    assert ([entry["kind"] for entry in entries()], scan("a.csv").code) == (["file"], 0)
    assert scan(write("a.csv", notes(*many, EMAIL))).code == 1


def test_a_value_in_the_name_of_a_file_that_is_waived_whole_gets_its_own_waiver(scan, waive):
    path = write(f"{EMAIL}.csv", notes(EMAIL, *(f"k{n}@posteo.de" for n in range(MOST_VALUES))))
    waive(path)
    assert ([entry["kind"] for entry in entries()], scan(path).code) == (["value", "file"], 0)


def test_an_unreadable_file_is_waived_only_on_request(scan, waive):
    assert (waive(write("clip.mp4", VIDEO)).code, WAIVERS.exists()) == (3, False)
    assert waive("clip.mp4", "--rule", "NOT_SCANNED").code == 0
    assert scan("clip.mp4").code == 0
    assert scan(write("clip.mp4", VIDEO + b"more")).code == 3


@pytest.mark.parametrize("arguments", [["serve.log"], ["serve.out", "--logs"]])
def test_findings_in_logs_can_be_waived(scan, waive, arguments):
    path = write(arguments[0], "INFO reading /data/scans/patient_0042/slice_17.png\n")
    assert scan(path, command="scan-logs").code == 1
    waive(*arguments)
    assert scan(path, command="scan-logs").code == 0


def test_a_finding_in_a_model_with_external_data_can_be_waived(scan, waive):
    model = onnx.load(models.tabular())
    model.doc_string = f"Questions to {EMAIL}"
    side = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}
    onnx.save(model, write("exported/model.onnx", ""), **side)
    assert waive("exported").code == scan("exported", command="scan-model").code == 0


def test_a_data_set_is_admitted_whole_wherever_it_lies(scan, waive):
    write("eval/a.csv", notes(EMAIL)), write(f"eval/deep/{OTHER_EMAIL}.csv", CLEAN_CSV)
    waive("eval", *DATASET)
    assert [(e["kind"], e["files"], e["lawful_basis"]) for e in entries()] == [
        ("dataset", 2, "consent, study 17")
    ]
    Path("eval").rename("moved")
    assert [scan(path).code for path in ("moved", "moved/a.csv", ".")] == [0, 0, 0]
    assert scan(write("elsewhere.csv", notes(EMAIL))).code == 1


@pytest.mark.parametrize("changed", ["eval/new.csv", "eval/b.csv"])
def test_any_change_to_a_data_set_ends_its_waiver(scan, waive, changed):
    write("eval/a.csv", notes(EMAIL)), write("eval/b.csv", CLEAN_CSV)
    waive("eval", *DATASET)
    write(changed, CLEAN_CSV + "3,0.1,cat\n")
    assert scan("eval").code == 1


def test_a_data_sets_waiver_does_not_admit_what_cannot_be_scanned(scan, waive):
    write("eval/a.csv", notes(EMAIL)), write("eval/clip.mp4", VIDEO)
    assert waive("eval", *DATASET).code == scan("eval").code == 3


def test_a_key_in_the_environment_stays_out_of_the_file_and_must_match(scan, waive, trtguard):
    ours, theirs = ({"TRTGUARD_DIGEST_KEY": key} for key in ("our secret", "their secret"))
    waive(write("a.csv", notes(EMAIL)), env=ours)
    assert "our secret" not in WAIVERS.read_text()
    assert scan("a.csv", env=ours).code == 0
    for env in (theirs, None):
        run = trtguard("scan-calib", "a.csv", env=env)
        assert (run.code, "TRTGUARD_DIGEST_KEY" in run.err) == (2, True)


def test_the_key_reaches_no_report(scan, waive):
    waive(write("a.csv", notes(EMAIL)))
    assert tomllib.loads(WAIVERS.read_text())["key"] not in scan(".").output


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([], {"expires": "2020-01-01"}, "has passed"),
        ([], {"expires": "01/02/2031"}, "--expires"),
        ([], {"reason": " "}, "--reason is empty"),
        (["--rule", "EMAIL_ADRESS"], {}, 'Did you mean "EMAIL_ADDRESS"'),
        (["--dataset"], {}, "--lawful-basis"),
        (["missing.csv"], {}, "does not exist"),
    ],
)
def test_a_wrong_request_writes_nothing(waive, arguments, options, message):
    run = waive(write("a.csv", notes(EMAIL)), *arguments, **options)
    assert (run.code, message in run.err, WAIVERS.exists()) == (2, True, False)


def test_clean_data_needs_no_waivers_file(waive):
    assert (waive(write("a.csv", CLEAN_CSV)).code, WAIVERS.exists()) == (0, False)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 2", "version = 3", "Upgrade trtguard"),
        ("reason =", "reson =", 'Did you mean "reason"'),
        ('digest = "', 'digest = "x', 'waiver 1 (line 8): "digest": it is not 32 hexadecimal'),
        (f"expires = {NEXT_YEAR}", 'expires = "next year"', '"expires": Input should be a valid'),
        ('kind = "value"', 'kind = "row"', "'value', 'file', 'column' or 'dataset'"),
        ("[[waiver]]", "[waiver]", "two pairs of brackets"),
        ("[[waiver]]", "<<<<<<< HEAD\n[[waiver]]", "not valid TOML"),
    ],
)
def test_a_wrong_waivers_file_is_a_configuration_error(trtguard, waive, old, new, message):
    waive(write("a.csv", notes(EMAIL)))
    edited = write(WAIVERS, WAIVERS.read_text().replace(old, new)).read_text()
    for run in (trtguard("scan-calib", "a.csv"), waive("a.csv")):
        assert (run.code, message in run.err) == (2, True)
    assert WAIVERS.read_text() == edited


def test_a_misspelt_rule_admits_nothing_and_is_pointed_out(scan, waive):
    waive(write("a.csv", notes(EMAIL)))
    write(WAIVERS, WAIVERS.read_text().replace("EMAIL_ADDRESS", "email_adress"))
    report = scan("a.csv")
    assert report.code == 1 and 'Did you mean "EMAIL_ADDRESS"' in report["warnings"][0]["message"]


def test_waivers_of_version_1_still_hold_and_do_so_beside_newer_ones(scan, waive):
    shutil.copy(FIXTURES / "waivers-v1" / WAIVERS, WAIVERS)
    write("a.csv", notes(EMAIL)), write("clip.mp4", VIDEO), write("eval/b.csv", notes(OTHER_EMAIL))
    report = scan("a.csv", "clip.mp4", "eval")
    assert (report.code, len(report["waived"])) == (0, 3)
    older = entries()
    assert waive(write("c.csv", notes("kunde1@posteo.de")), "--column", "note").code == 0
    assert (entries()[:3], tomllib.loads(WAIVERS.read_text())["version"]) == (older, 2)
    assert len(scan(".")["waived"]) == 4


def test_waivers_of_version_2_still_hold(scan):
    shutil.copy(FIXTURES / "waivers-v2" / WAIVERS, WAIVERS)
    write("a.csv", notes(EMAIL)), write("clip.mp4", VIDEO), write("eval/b.csv", notes(OTHER_EMAIL))
    write("calib/mail.csv", "id,sender\n0,kunde1@posteo.de\n")
    report = scan(".")
    assert (report.code, len(report["waived"])) == (0, 4)
