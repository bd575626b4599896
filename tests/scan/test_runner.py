import gzip
import io
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support import models, pictures
from tests.support.scans import CLEAN_CSV, EMAIL, OTHER_EMAIL, VIDEO, notes, write
from trtguard.scan.run.workers.pool import Pool

FORMATS = ["text", "json", "sarif", "junit"]
KEY = {"TRTGUARD_DIGEST_KEY": "a key for tests"}


def test_clean_data_passes(scan):
    write("calib/a.csv", CLEAN_CSV)
    np.save("calib/b.npy", np.random.default_rng(0).normal(size=(4, 8)))
    report = scan("calib")
    assert (report.code, report["status"], report["files"]) == (0, "clean", 2)


def test_a_finding_says_what_and_where(scan):
    write("calib/notes.csv", notes("fine", f"write to {EMAIL}"))
    report = scan("calib")
    (finding,) = report["findings"]
    assert len(finding.pop("fingerprint")) == 32
    assert finding == {
        "rule": "EMAIL_ADDRESS",
        "severity": "high",
        "confidence": 1.0,
        "file": "calib/notes.csv",
        "line": 3,
        "where": "column note",
    }
    assert (report.code, report["status"]) == (1, "findings")


@pytest.mark.parametrize("format", FORMATS)
def test_the_format_never_changes_the_exit_code_and_findings_win(trtguard, format):
    write("a.csv", CLEAN_CSV), write("b.mp4", VIDEO), write("c.csv", notes(EMAIL))
    codes = [
        trtguard("scan-calib", *files, "--format", format).code
        for files in (["a.csv"], ["a.csv", "b.mp4"], ["b.mp4", "c.csv"])
    ]
    assert codes == [0, 3, 1]


@pytest.mark.parametrize("format", FORMATS)
def test_no_report_holds_a_value_wherever_it_stood(trtguard, format):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr(f"{EMAIL}/note.txt", OTHER_EMAIL)
        members.writestr(f"{EMAIL}.mp4", VIDEO)
    write(f"calib/{EMAIL}/a.zip", archive.getvalue())
    write(f"calib/{EMAIL}.mp4", VIDEO)
    write("calib/keys.json", f'{{"{EMAIL}": {{"mail": "{OTHER_EMAIL}"}}}}')
    write("calib/header.csv", f"id,{EMAIL}\n1,{OTHER_EMAIL}\n")
    run = trtguard("scan-calib", "calib", "--format", format)
    assert run.code == 1
    assert not [word for word in ("vogel", "brandt", "posteo") if word in run.output.lower()]


def test_names_of_files_and_folders_are_findings_and_are_masked(scan):
    write(f"calib/{EMAIL}/a.csv", CLEAN_CSV), write(f"calib/{EMAIL}.csv", CLEAN_CSV)
    assert [(f["file"], f["where"]) for f in scan("calib")["findings"]] == [
        ("calib/[REDACTED]/a.csv", "folder name"),
        ("calib/[REDACTED].csv", "file name"),
    ]


def test_a_name_that_spells_a_value_found_inside_is_masked(scan):
    write("calib/oddvar_ulstein.csv", "patient_name,age\nOddvar Ulstein,44\n")
    report = scan("calib")
    assert report.code == 1
    assert "ulstein" not in report.output.lower()


def test_a_folder_above_the_named_one_is_masked_but_is_no_finding(scan, tmp_path, monkeypatch):
    path = write(tmp_path / EMAIL / "calib/clip.mp4", VIDEO)
    monkeypatch.chdir(write("work/keep", "").parent)
    report = scan(path.parent)
    assert report.code == 3
    assert EMAIL not in report.output


def test_six_paths_give_the_same_findings_in_one_call_or_two(scan):
    paths = [write(f"calib/{n}.csv", notes("fine", EMAIL, OTHER_EMAIL)) for n in range(5)]
    paths.append(write(f"calib/{EMAIL}/clean.csv", CLEAN_CSV))
    halves = scan(*paths[:3], env=KEY)["findings"] + scan(*paths[3:], env=KEY)["findings"]
    assert len(halves) == 11
    assert scan(*paths, env=KEY)["findings"] == halves == scan("calib", env=KEY)["findings"]


def test_a_git_lfs_pointer_is_not_scanned(scan):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d' * 32}\nsize 12345\n"
    report = scan(write("calib.npz", pointer))
    assert report.code == 3
    assert "lfs" in report.reasons["calib.npz"].lower()


def test_chinese_text_gives_the_id_and_the_phone_but_not_a_wrong_checksum(scan):
    write("校准/记录.txt", "患者身份证号110105190001011231已登记，电话13800138000\n")
    write("校准/other.txt", "序列110105190001011232已登记\n")
    assert sorted(scan("校准").found) == [
        ("CN_RESIDENT_ID", "校准/记录.txt", 1),
        ("PHONE_NUMBER", "校准/记录.txt", 1),
    ]


def test_tensor_names_label_lines_and_versions_are_no_findings(scan):
    write("calib/names.txt", "P3\nC5\nversion 8.6.1.6\n")
    write("calib/labels/0001.txt", "0 0.4111111111111111 0.5 0.1 0.1\n")
    assert scan("calib")["status"] == "clean"


def test_a_face_is_found_in_a_picture_and_in_a_tensor(scan):
    write("calib/a.JPG", pictures.encoded(pictures.portrait(), "JPEG"))
    np.save("calib/b.npy", pictures.normalised(pictures.portrait())[None])
    write("calib/c.png", pictures.encoded(pictures.still_life()))
    assert scan("calib").found == [("FACE", "calib/a.JPG", None), ("FACE", "calib/b.npy", None)]


def test_token_ids_need_a_tokenizer_and_are_then_read(scan):
    tokenizer = pictures.word_pieces("tokenizer.json")
    np.savez("ids.npz", input_ids=pictures.token_ids(tokenizer, f"please write {EMAIL}", "good"))
    assert "--tokenizer" in scan("ids.npz").reasons["ids.npz"]
    assert ("EMAIL_ADDRESS", "ids.npz", None) in scan(
        "ids.npz", "--tokenizer", "tokenizer.json"
    ).found


@pytest.mark.parametrize("content", [None, "not a tokenizer"])
def test_a_missing_or_damaged_tokenizer_is_a_usage_error(trtguard, content):
    if content:
        write("tokenizer.json", content)
    run = trtguard("scan-calib", write("a.csv", CLEAN_CSV), "--tokenizer", "tokenizer.json")
    assert (run.code, "tokenizer" in run.err) == (2, True)


def test_logs_are_read_plain_or_gzipped(scan):
    line = f"INFO served {EMAIL}\n"
    write("logs/a.log", "INFO up\n" + line), write("logs/b.log.gz", gzip.compress(line.encode()))
    assert scan("logs", command="scan-logs").found == [
        ("EMAIL_ADDRESS", "logs/a.log", 2),
        ("EMAIL_ADDRESS", "logs/b.log.gz", 1),
    ]


def test_workers_that_drop_a_job_never_give_a_clean_report(trtguard, monkeypatch):
    monkeypatch.setattr(Pool, "run", lambda pool, jobs, tick: iter(()))
    assert trtguard("scan-calib", write("a.csv", notes(EMAIL)), "--no-cache").code == 70


def test_nothing_to_scan_is_not_clean(scan):
    write("calib/.DS_Store", b"\0\0\0\1Bud1")
    report = scan("calib")
    assert (report.code, report["files"]) == (3, 0)
    assert scan("calib", "--allow-empty").code == 0


def test_excluded_files_are_left_out(scan):
    write("trtguard.toml", '[scan]\nexclude = ["*.mp4", "raw/"]\n')
    write("calib/a.csv", CLEAN_CSV), write("calib/b.mp4", VIDEO), write("calib/raw/c.txt", EMAIL)
    report = scan("calib")
    assert (report.code, report["files"]) == (0, 1)


def test_a_missing_path_is_a_usage_error_that_masks_its_name(trtguard):
    run = trtguard("scan-calib", f"calib/{EMAIL}.csv")
    assert run.code == 2
    assert "calib/[REDACTED].csv: it does not exist" in run.err


def test_an_empty_path_does_not_mean_the_working_directory(trtguard):
    write("a.csv", CLEAN_CSV)
    assert trtguard("scan-calib", "").code == 2


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_report_that_does_not_fit_on_the_disk_is_an_error(trtguard):
    run = trtguard("scan-calib", write("a.csv", CLEAN_CSV), "--output", "/dev/full")
    assert (run.code, "the disk is full" in run.err) == (2, True)


def test_a_name_that_is_not_text_does_not_break_a_report(trtguard):
    write(os.fsdecode(b"calib/\xff\xfe\n\x1b[2J.csv"), notes(EMAIL))
    for format in FORMATS:
        run = trtguard("scan-calib", "calib", "--format", format)
        assert (run.code, "\x1b" in run.output) == (1, False)


@pytest.mark.parametrize("setting", ['disable = ["EMAIL_ADRESS"]', 'enable = ["SHOE_SIZE"]'])
def test_a_policy_that_names_no_rule_is_a_configuration_error(trtguard, setting):
    write("trtguard.toml", f"[rules]\n{setting}\n")
    run = trtguard("scan-calib", write("a.csv", CLEAN_CSV))
    assert (run.code, "is not a rule" in run.err) == (2, True)


def test_a_pattern_of_the_users_is_reported_with_its_severity(scan):
    rule = 'name = "BADGE"\nregex = "EMP-\\\\d{5}"\nseverity = "low"'
    write("trtguard.toml", f"[[rules.patterns]]\n{rule}\n")
    (finding,) = scan(write("a.txt", "seen: EMP-12345"))["findings"]
    assert (finding["rule"], finding["severity"]) == ("BADGE", "low")


def test_a_flag_wins_over_the_file(trtguard):
    write("trtguard.toml", '[scan]\nformat = "junit"\n'), write("a.csv", CLEAN_CSV)
    assert trtguard("scan-calib", "a.csv").out.startswith("<?xml")
    assert trtguard("scan-calib", "a.csv", "--format", "json").out.startswith("{")


def test_output_takes_the_report_and_people_still_get_a_summary(trtguard):
    write("a.csv", notes(EMAIL))
    run = trtguard("scan-calib", "a.csv", "--format", "sarif", "--output", "out/scan.sarif")
    assert (run.code, run.out) == (1, "")
    assert "Personal data found" in run.err
    assert '"version": "2.1.0"' in Path("out/scan.sarif").read_text()


def test_output_never_replaces_what_is_scanned(trtguard):
    run = trtguard("scan-calib", write("a.csv", CLEAN_CSV), "--output", "a.csv")
    assert (run.code, Path("a.csv").read_text()) == (2, CLEAN_CSV)


def test_an_fsspec_url_is_scanned_like_a_folder(scan, tmp_path):
    write("trtguard.toml", '[scan]\nexclude = ["*.mp4"]\n')
    write("calib/deep/a.csv", notes(EMAIL)), write("calib/b.mp4", VIDEO)
    write("calib/.DS_Store", b"\0\0\0\1Bud1")
    report = scan(f"file://{tmp_path}/calib")
    assert report["files"] == 1
    assert [(rule, file.rpartition("calib/")[2], line) for rule, file, line in report.found] == [
        ("EMAIL_ADDRESS", "deep/a.csv", 2)
    ]


def edited_model(edit, path="model.onnx"):
    model = onnx.load(models.tabular(path))
    edit(model)
    onnx.save(model, path)
    return path


def test_a_clean_model_passes_with_its_external_data_from_another_folder(scan):
    side = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}
    models.classifier("exported/model.onnx", **side)
    for path in ("exported/model.onnx", "exported", "exported/weights.bin"):
        assert scan(path, command="scan-model")["status"] == "clean"
    Path("exported/weights.bin").unlink()
    assert scan("exported/model.onnx", command="scan-model").code == 3


def test_a_stack_trace_on_every_node_is_one_grouped_finding(trtguard):
    def traced(home):
        net = models.Net()
        x = net.input("input", [1, 4])
        for line in range(500):
            x = net.op("Relu", x)
            net.nodes[-1].doc_string = f'File "{home}/project/net.py", line {line}, in forward'
        return net.output(x, "output", [1, 4]).save("model.onnx")

    run = trtguard("scan-model", traced("/home/mvogel"))
    assert (run.code, run.out.count(" HOME_PATH "), "mvogel" in run.output) == (1, 1, False)
    assert "500 times" in run.out
    assert [trtguard("scan-model", traced(home)).code for home in ("/home/runner", "/root")] == [
        0,
        0,
    ]


def test_a_name_in_a_models_class_list_is_found(scan):
    properties = {"names": "{0: 'Marta Vogel'}", "stride": "32", "imgsz": "[640, 640]"}
    path = edited_model(lambda model: onnx.helper.set_model_props(model, properties))
    assert scan(path, command="scan-model").found == [("PERSON", "model.onnx", None)]


def test_scan_model_does_not_pass_what_is_no_model(scan):
    whole = models.tabular().read_bytes()
    write("cut.onnx", whole[: len(whole) // 2]), write("data/a.csv", CLEAN_CSV)
    shutil.copy("data/a.csv", "text.onnx")
    for path in ("cut.onnx", "text.onnx", "data/a.csv", "data"):
        assert scan(path, command="scan-model").code == 3


def test_a_stated_encoding_is_used_and_is_not_answered_from_the_cache(scan):
    write("trtguard.toml", '[rules]\ndeny = ["Пётр"]\n'), write("a.txt", "Пётр\n".encode("koi8-r"))
    assert ("DENY_LIST", "a.txt", 1) not in scan("a.txt").found
    assert ("DENY_LIST", "a.txt", 1) in scan("a.txt", "--encoding", "koi8-r").found
