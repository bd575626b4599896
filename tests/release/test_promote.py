import errno
import json
import os
import shutil
from pathlib import Path

import pytest

from tests.support.bundles import accuracy, engine, make_bundle, make_key
from tests.support.releases import flip, tree
from trtguard.attest.envelope import verify_statement
from trtguard.core.digests import sha256_file
from trtguard.release import promote, publishing
from trtguard.release.bundle.summary import SUMMARY_FILE

MODEL = Path("models/net")


def versions():
    return sorted(path.name for path in MODEL.iterdir() if path.is_dir())


def test_promotion_publishes_the_int8_plan_with_its_evidence(project):
    project.approved(model_signature=True)
    result = project.promote()
    assert result.code == 0
    assert (MODEL / "1/model.plan").read_bytes() == Path("bundle/net.int8.engine").read_bytes()
    assert sorted(path.name for path in (MODEL / "1").iterdir()) == [
        *("accuracy.json", "approvals", "calibration.cache", "checkpoint.sigstore.json"),
        *("model.plan", "provenance.sigstore.json", "report.html", "sbom.cdx.json", "scan.json"),
        SUMMARY_FILE,
    ]
    assert sorted(path.name for path in MODEL.iterdir()) == ["1", "config.pbtxt"]
    assert "Triton's TensorRT back end does not load" in result.err


def test_a_standard_tensorrt_plan_gets_no_warning(project):
    project.approved(engines=(engine("int8", backend="trt11", runtime="tensorrt"),))
    assert project.promote().err == ""


def test_the_summary_is_slsas_and_names_the_plan_and_the_policy(project):
    project.approved()
    report = json.loads(project.promote("bundle", "--format", "json").out)
    statement, _ = verify_statement(
        (MODEL / "1" / SUMMARY_FILE).read_bytes(),
        [make_key("keys/release").public_key],
        "https://slsa.dev/verification_summary/v1",
        name="summary",
    )
    assert (report["status"], report["location"]) == ("promoted", str((MODEL / "1").resolve()))
    assert statement.subjects["model.plan"] == sha256_file(MODEL / "1/model.plan")
    used = {e["uri"]: e["digest"]["sha256"] for e in statement.predicate["inputAttestations"]}
    attestations = [MODEL / "1/provenance.sigstore.json", *(MODEL / "1/approvals").iterdir()]
    assert used == {str(f.relative_to(MODEL / "1")): sha256_file(f) for f in attestations}
    assert statement.predicate["verificationResult"] == "PASSED"
    assert statement.predicate["policy"]["digest"]["sha256"] == report["policy"]


def test_what_is_published_verifies_where_it_lies(project):
    project.approved()
    project.promote()
    shutil.rmtree("bundle")
    assert not project.verify(MODEL / "1", "--env", "prod")["failed"]
    assert project.verify(MODEL)["bundle"] == str(MODEL / "1")
    Path("trtguard.toml").unlink()
    report = project.verify(MODEL / "1", "--key", "keys/ci.pub")
    assert not report["failed"]
    assert "Who promoted this copy was not checked" in report["notes"][0]


def test_nothing_can_be_taken_out_of_a_published_version(project):
    project.approved()
    project.promote()
    for file in [file for file in (MODEL / "1").rglob("*") if file.is_file()]:
        aside = file.rename("aside")
        assert file.name in "".join(project.verify(MODEL / "1")["failed"].values())
        aside.rename(file)


def test_the_bundles_other_engine_cannot_pass_for_the_published_one(project):
    project.approved()
    project.promote()
    shutil.copy("bundle/net.fp16.engine", MODEL / "1/model.plan")
    assert project.verify(MODEL / "1")["changed"] == ["model.plan"]


def test_a_summary_counts_only_from_a_promoter_of_its_environment(project):
    project.approved()
    project.promote()
    settings = Path("trtguard.toml")
    settings.write_text(settings.read_text().replace("keys/release.pub", "keys/ops.pub", 1))
    assert list(project.verify(MODEL / "1")["failed"]) == ["promotion"]
    assert project.promote(key="ops").code == 0
    assert not project.verify(MODEL / "2")["failed"]


def test_precision_picks_the_engine_and_only_that_one_must_meet_the_budget(project):
    project.policy("min_accuracy = {top1_agreement = 0.99}")
    make_bundle(accuracy=accuracy(fp16=1.0, int8=0.95))
    assert project.promote(env="staging").code == 5
    assert project.promote("bundle", "--precision", "fp16", env="staging").code == 0
    assert (MODEL / "1/model.plan").read_bytes() == Path("bundle/net.fp16.engine").read_bytes()


def test_a_precision_that_the_bundle_lacks_names_those_it_has(project):
    project.approved(engines=(engine("fp16"),))
    result = project.promote()
    assert result.code == 2
    assert "Choose --precision fp16" in result.err
    assert not MODEL.exists()


def test_repeating_a_promotion_changes_nothing(project):
    project.approved()
    project.promote()
    before = tree(".")
    result = project.promote()
    assert result.code == 0
    assert "Already promoted" in result.out
    assert tree(".") == before


def test_a_new_bundle_gets_the_next_number_and_again_rolls_back(project):
    (MODEL / "9").mkdir(parents=True)
    (MODEL / "9/model.plan").write_text("somebody else's")
    for name in ("first", "second"):
        project.promote(project.approved(name))
    before = tree(MODEL)
    assert "Version 11 is newer" in project.promote("first").err
    for _ in range(2):
        assert project.promote("first", "--again").code == 0
    assert versions() == ["10", "11", "12", "9"]
    assert tree(MODEL).items() >= before.items()
    assert project.verify(MODEL)["digest"] == project.verify("first")["digest"]


def test_a_damaged_version_is_left_alone_and_the_bundle_published_anew(project):
    project.approved()
    project.promote()
    flip(MODEL / "1/model.plan")
    assert "no longer verifies" in project.promote().err
    assert versions() == ["1", "2"]


def test_a_published_version_can_be_promoted_onwards(project):
    project.approved()
    project.promote(env="staging", to="staging/net")
    assert project.promote("staging/net/1").code == 0
    assert not project.verify(MODEL / "1", "--env", "prod")["failed"]


def test_the_verified_bytes_are_published_when_the_original_changes(project, monkeypatch):
    original = (project.approved() / "net.int8.engine").read_bytes()
    examine = promote.examine_bundles

    def examine_then_swap(*arguments, **options):
        verification = examine(*arguments, **options)
        Path("bundle/net.int8.engine").write_bytes(b"another engine")
        return verification

    monkeypatch.setattr(promote, "examine_bundles", examine_then_swap)
    assert project.promote().code == 0
    assert (MODEL / "1/model.plan").read_bytes() == original


@pytest.mark.parametrize("target", ['runtime_version = "1.8"', 'gpus = ["sm90"]'])
def test_an_engine_for_another_runtime_or_gpu_is_refused_and_recorded(project, target):
    project.approved()
    project.policy(prod=target)
    result = project.promote()
    assert result.code == 5
    assert "Nothing was published" in result.err
    assert not Path("models").exists()
    [record] = project.records()
    assert (record["kind"], record["reason"][:17]) == ("refusal", "target: built for")


def test_a_refusal_keeps_no_file_name_in_the_ledger(project):
    (project.approved() / "marta-vogel.jpg").write_text("")
    assert project.promote().code == 5
    assert project.kinds() == ["refusal"]
    assert "marta" not in Path("ledger.jsonl").read_text()


def test_only_a_promoter_of_that_environment_may_promote(project):
    project.policy(prod='[release.env.lab]\npromoters = ["keys/ops.pub"]')
    project.approved()
    for key in ("stranger", "ops"):
        result = project.promote(key=key)
        assert result.code == 5
        assert "not among the promoters of prod" in result.output
    assert not Path("models").exists()
    assert project.kinds() == ["refusal"]


@pytest.mark.parametrize(
    ("name", "records"), [("model.plan", []), (SUMMARY_FILE, ["promotion", "failure"])]
)
def test_a_disk_that_fills_halfway_publishes_nothing(project, monkeypatch, name, records):
    project.approved()
    copy = shutil.copyfile

    def copy_until_full(source, target):
        if target.name == name:
            raise OSError(errno.ENOSPC, "full")
        copy(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", copy_until_full)
        result = project.promote()
    assert result.code == 2
    assert "the disk is full" in result.err
    assert not MODEL.exists()
    assert project.kinds() == records
    assert project.promote().code == 0
    assert project.kinds() == [*records, "promotion"]


def test_a_number_that_another_takes_meanwhile_is_not_overwritten(project, monkeypatch):
    project.approved()
    sign = publishing.sign_summary

    def sign_while_another_publishes(*arguments, **options):
        (MODEL / "1").mkdir(exist_ok=True)
        (MODEL / "1/model.plan").write_text("theirs")
        return sign(*arguments, **options)

    monkeypatch.setattr(publishing, "sign_summary", sign_while_another_publishes)
    assert project.promote().code == 0
    assert tree(MODEL / "1") == {"model.plan": b"theirs"}
    assert not project.verify(MODEL / "2")["failed"]


@pytest.mark.parametrize("to", ["trtguard.toml", "trtguard.toml/net", "bundle", "bundle/out", ""])
def test_a_target_that_is_no_models_folder_is_a_usage_error(project, to):
    project.approved()
    assert project.promote(to=to).code == 2
    assert not project.verify()["failed"]
    assert project.kinds() == []


def test_the_target_and_precision_may_stand_in_the_policy(project):
    project.approved()
    command = ("promote", "bundle", "--env", "prod", "--key", "keys/release.key")
    assert "Say where to promote" in project.run(*command).err
    project.policy(prod='to = "models/net"\nprecision = "fp16"')
    assert "Promoted the fp16 engine" in project.run(*command).out
    assert versions() == ["1"]


def test_folders_whose_names_are_not_utf8_give_text_or_a_clear_error(project):
    project.approved()
    folder = os.fsdecode(b"donn\xe9es")
    promoted = project.promote("bundle", "--format", "json", to=f"{folder}/net")
    assert json.loads(promoted.out)["location"].endswith("données/net/1")
    assert "donn\\xe9es/net/1" in project.run("ledger", "show").out
    refused = project.promote(to=folder)
    assert (refused.code, "not UTF-8" in refused.err) == (2, True)
