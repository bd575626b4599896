import json
import shutil
from pathlib import Path

import pytest

from tests.support.bundles import file_record, make_bundle, make_compiled, make_key, verdict
from tests.support.releases import flip
from trtguard.attest.provenance import read_record, write_provenance
from trtguard.core.digests import sha256_bytes
from trtguard.core.evidence import CalibrationRecord


def made_from(content, role="calibration"):
    return {"files": (file_record("0.png", content, role),)}


def trace(project, *words):
    result = project.run("trace", *words, "--format", "json")
    assert result.code == 0, result.output
    return {each["sample"]: each["releases"] for each in json.loads(result.out)["samples"]}


def test_trace_names_the_releases_that_used_a_file_after_their_bundles_are_gone(project):
    table = CalibrationRecord(
        source="real",
        samples=1,
        method="max",
        table_key="k",
        table_verdict=verdict(),
        table_files=(file_record("0.png", b"scan"),),
    )
    builds = [made_from(b"scan"), made_from(b"other"), made_from(b"scan", "eval")]
    for build in [*builds, {"calibration": table}]:
        project.promote(make_bundle(**build), env="staging")
        shutil.rmtree("bundle")
    Path("renamed.png").write_bytes(b"scan")
    releases = trace(project, "renamed.png")["renamed.png"]
    assert [(Path(r["promotions"][0]["location"]).name, r["roles"]) for r in releases] == [
        ("1", ["calibration"]),
        ("3", ["eval"]),
        ("4", ["calibration"]),
    ]
    assert "renamed.png: used by 3 bundles" in project.run("trace", "renamed.png").out


def test_trace_takes_a_folder_or_the_digest_of_an_erased_file(project):
    project.promote(project.approved(**made_from(b"scan")))
    Path("patient/old").mkdir(parents=True)
    Path("patient/old/a.png").write_bytes(b"scan")
    Path("patient/b.png").write_bytes(b"unused")
    digest = sha256_bytes(b"scan").upper()
    found = {name: len(uses) for name, uses in trace(project, "patient", digest).items()}
    assert found == {"patient/b.png": 0, "patient/old/a.png": 1, digest: 1}
    assert "Also trace any archive" in project.run("trace", "patient").err


def test_trace_searches_a_bundle_that_was_never_promoted_when_it_is_named(project):
    make_bundle(**made_from(b"scan"))
    Path("a.png").write_bytes(b"scan")
    assert "never promoted" in project.run("trace", "a.png", "--bundle", "bundle").out


@pytest.mark.parametrize(("sample", "words"), [("absent", "does not exist"), ("empty", "no files")])
def test_trace_never_calls_unused_what_it_could_not_read(project, sample, words):
    Path("empty").mkdir()
    result = project.run("trace", sample)
    assert (result.code, result.out) == (2, "")
    assert words in result.err


def test_revoking_fails_every_copy_and_says_where_they_are(project):
    project.approved(**made_from(b"scan"))
    project.promote(env="staging", to="staging/net")
    project.promote()
    result = project.revoke()
    assert result.code == 0
    for place in ("staging/net/1", "models/net/1"):
        assert str(Path(place).resolve()) in result.out
        assert "erasure request 17" in project.verify(place)["failed"]["revocation"]
    assert list(project.verify("bundle", "--key", "keys/ci.pub")["failed"]) == ["revocation"]
    assert project.promote().code == 5
    [[release]] = trace(project, sha256_bytes(b"scan")).values()
    assert release["revoked"]["reason"] == "erasure request 17"


def test_a_reason_cannot_put_an_identifier_into_the_ledger(project):
    result = project.revoke(
        make_bundle(), "DSR-2027-0042 from marta@vogel.example，电话13800138000"
    )
    kept = "DSR-2027-0042 from [REDACTED]，电话[REDACTED]"
    assert project.records()[0]["reason"] == kept
    assert kept in result.err


def test_revoking_one_bundle_leaves_the_others_alone(project):
    make_bundle("other")
    project.revoke(make_bundle())
    assert not project.verify("other")["failed"]


def test_revoking_twice_records_once(project):
    project.revoke(make_bundle())
    assert "Already revoked" in project.revoke().out
    assert project.kinds() == ["revocation"]


def test_a_bundle_is_revoked_by_the_digest_that_the_ledger_shows(project):
    project.promote(project.approved())
    digest = project.records()[0]["bundle"][:16]
    assert digest in project.run("ledger", "show").out
    assert project.revoke("0" * 16).code == 2
    assert project.revoke(digest).code == 0
    assert list(project.verify()["failed"]) == ["revocation"]


def test_a_damaged_bundle_can_still_be_revoked(project):
    shutil.copytree(make_bundle(), "damaged")
    flip("damaged/net.int8.engine")
    assert project.revoke("damaged").code == 0
    assert list(project.verify()["failed"]) == ["revocation"]


def test_packing_revoked_engines_anew_does_not_revive_them(project):
    bundle = make_bundle()
    project.revoke()
    (bundle / "report.html").write_text("another report")
    write_provenance(bundle, read_record(bundle), make_key("keys/ci"))
    assert list(project.verify()["failed"]) == ["revocation"]


@pytest.mark.parametrize(("wrong", "code"), [({"key": "privacy"}, 5), ({"reason": " "}, 2)])
def test_revoking_takes_a_promoter_and_a_reason(project, wrong, code):
    assert project.revoke(make_bundle(), **wrong).code == code
    assert project.kinds() == []


def test_trace_masks_identifiers_in_the_names_that_it_lists(project):
    project.promote(project.approved(**made_from(b"scan")))
    Path("people").mkdir()
    Path("people/zelda.quorn@hollowmail.de.png").write_bytes(b"scan")
    run = project.run("trace", "people")
    assert "used by 1 bundle" in run.out and "quorn" not in run.output


def revoke_sample(project, *samples, key="release"):
    options = [word for sample in samples for word in ("--sample", sample)]
    return project.run("revoke", *options, "--key", f"keys/{key}.key", "--reason", "request 18")


def test_revoking_a_sample_revokes_every_release_that_used_it_and_refuses_later_ones(project):
    builds = [made_from(b"scan"), made_from(b"other"), made_from(b"scan", "evaluation")]
    for number, build in enumerate(builds):
        project.promote(make_bundle(f"bundle{number}", **build), env="staging")
    Path("zelda.quorn@hollowmail.de.png").write_bytes(b"scan")
    result = revoke_sample(project, "zelda.quorn@hollowmail.de.png")
    assert result.out.startswith("Revoked 1 file, used by 2 bundles")
    assert "quorn" not in result.output + Path("ledger.jsonl").read_text()
    failed = [list(project.verify(f"models/net/{number}")["failed"]) for number in (1, 2, 3)]
    assert failed == [["revocation"], [], ["revocation"]]
    refused = project.promote(make_bundle("later", **made_from(b"scan")), env="staging")
    assert (refused.code, "built from a file that was revoked" in refused.out) == (5, True)
    assert "Already revoked" in revoke_sample(project, sha256_bytes(b"scan")).out
    assert project.kinds() == ["promotion"] * 3 + ["revocation", "refusal"]
    rows = json.loads(project.run("ledger", "export", "--format", "json").out)["records"]
    assert [row["status"] for row in rows[:3]] == ["revoked", "released", "revoked"]


def test_a_sample_that_no_release_used_yet_is_barred_from_tables_and_compiles_too(project):
    project.policy('compilers = ["keys/gpu.pub"]')
    project.run("ledger", "init")
    assert "used by 0 bundles" in revoke_sample(project, sha256_bytes(b"scan")).out
    files = (file_record("0.png", b"scan"),)
    table = CalibrationRecord(source="real", samples=1, method="max", table_files=files)
    make_bundle(calibration=table)
    assert list(project.verify(make_compiled())["failed"]) == ["revocation"]


def test_revoking_takes_a_bundle_or_samples_that_can_all_be_read(project):
    project.promote(project.approved())
    assert revoke_sample(project).code == 2
    assert revoke_sample(project, "bundle", "absent").code == 2
    assert revoke_sample(project, "bundle", key="ml").code == 5
    both = ("revoke", "bundle", "--sample", "bundle", "--key", "keys/release.key", "--reason", "x")
    assert project.run(*both).code == 2
    assert project.kinds() == ["promotion"]
