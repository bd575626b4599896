from contextlib import closing
from pathlib import Path

import pytest

from tests.support import models
from tests.support.scans import CLEAN_CSV, EMAIL, NEXT_YEAR, VIDEO, notes, write
from trtguard.core.config import load_config
from trtguard.core.digests import sha256_file
from trtguard.core.errors import GateError
from trtguard.core.snapshot import Role, open_snapshot
from trtguard.formats.discover.walk import walk
from trtguard.scan import gate
from trtguard.scan.masking.fingerprints import DigestKey
from trtguard.scan.run.cache import Cache
from trtguard.scan.run.policy import policy_digest
from trtguard.scan.run.result_cache import Recall
from trtguard.scan.run.workers.jobs import Answer, FileJob, Setup
from trtguard.synth import sets
from trtguard.synth.recipe import Part, Recipe

RECIPE = Recipe(samples=4, parts=(Part(folder="input", generator="numbers", shape=(4,)),))


@pytest.fixture
def snapshot(results):
    with open_snapshot() as snapshot:
        snapshot.add(Role.MODEL, next(walk([models.tabular()])))
        yield snapshot


def take(snapshot, role=Role.CALIBRATION, folder="calib"):
    for file in walk([Path(folder)]):
        snapshot.add(role, file)
    return snapshot


def refusal(snapshot):
    with pytest.raises(GateError) as error:
        gate.clear(snapshot, gate.GatePlan.of(load_config()))
    return error.value


def test_clean_inputs_are_cleared_as_their_private_copies(snapshot):
    original = write("calib/deep/a.csv", CLEAN_CSV)
    cleared = gate.clear(take(snapshot), gate.GatePlan.of(load_config()))
    (file,) = cleared.of(Role.CALIBRATION)
    assert (file.name, file.sha256) == ("deep/a.csv", sha256_file(original))
    assert file.path.is_relative_to(snapshot.root)
    assert (cleared.source(Role.CALIBRATION), cleared.verdict.files) == ("real", 2)
    assert "EMAIL_ADDRESS" in cleared.verdict.rules


def test_the_copy_is_judged_and_not_the_original(snapshot):
    write("calib/a.csv", notes(EMAIL))
    take(snapshot), write("calib/a.csv", CLEAN_CSV)
    error = refusal(snapshot)
    assert (error.exit_code, error.report.findings[0].file) == (1, "calib/a.csv")


def test_what_cannot_be_scanned_stops_the_build(snapshot):
    write("calib/clip.mp4", VIDEO)
    assert refusal(take(snapshot)).exit_code == 3


def test_a_forged_cache_entry_fools_a_scan_but_never_the_gate(snapshot, scan):
    path, config = write("calib/a.csv", notes(EMAIL)), gate.GatePlan.of(load_config())
    with closing(Cache(policy_digest(config, None))) as cache:
        forged = Answer(sha256=sha256_file(path))
        job = FileJob(1, path, "a.csv", parts=("a.csv",))
        Recall(cache, Setup(config, DigestKey("any"))).keep(job, forged)
    assert scan("calib").code == 0
    assert refusal(take(snapshot)).exit_code == 1


def test_the_gate_takes_no_other_machines_word(snapshot):
    write("trtguard.toml", '[scan]\nscheduler = "nonsense://"\n')
    assert gate.clear(snapshot, gate.GatePlan.of(load_config())).model.name == "model.onnx"


def test_the_verdict_records_every_way_past_the_gate_and_no_value(snapshot, trtguard):
    settings = '[rules]\ndisable = ["FACE"]\nallow = ["*@mailbox.org"]\n[scan]\nexclude = ["raw/"]'
    write("trtguard.toml", settings), write(f"calib/{EMAIL}.csv", notes(EMAIL))
    write("eval/a.txt", "card 4556 7375 8689 9855")
    until = ("--expires", NEXT_YEAR)
    trtguard("waive", "calib", "--reason", "a test mailbox", *until)
    trtguard("waive", "eval", "--reason", "real", *until, "--dataset", "--lawful-basis", "consent")
    cleared = gate.clear(
        take(take(snapshot), Role.EVALUATION, "eval"), gate.GatePlan.of(load_config())
    )
    verdict = cleared.verdict
    assert [(w.kind, w.reason, w.lawful_basis) for w in verdict.waivers] == [
        ("value", "a test mailbox", None),
        ("dataset", "real", "consent"),
    ]
    assert verdict.disabled_rules == ("FACE",)
    assert (verdict.allow_list.entries, verdict.exclude.entries) == (1, 1)
    shown = verdict.model_dump_json() + "".join(file.name for file in cleared.files)
    assert not [word for word in ("vogel", "mailbox.org", "raw/") if word in shown]


def test_a_data_sets_waiver_does_not_admit_a_copy_with_other_bytes(snapshot, trtguard):
    write("calib/a.csv", notes(EMAIL))
    trtguard("waive", "calib", "--reason", "r", "--expires", NEXT_YEAR, "--lawful-basis", "consent")
    write("calib/a.csv", notes(EMAIL, EMAIL)), take(snapshot), write("calib/a.csv", notes(EMAIL))
    assert refusal(snapshot).exit_code == 1


def test_a_set_that_the_gate_generates_is_synthetic(snapshot):
    cleared = gate.clear(
        snapshot, gate.GatePlan.of(load_config()), generate={Role.CALIBRATION: RECIPE}
    )
    assert cleared.source(Role.CALIBRATION) == "synthetic"
    assert all(sha256_file(file.path) == file.sha256 for file in cleared.files)


@pytest.mark.parametrize(("added", "source"), [(False, "synthetic"), (True, "mixed")])
def test_a_set_on_disk_is_synthetic_only_with_nothing_added(snapshot, added, source):
    sets.generate(RECIPE, Path("calib"))
    if added:
        write("calib/more.csv", CLEAN_CSV)
    assert (
        gate.clear(take(snapshot), gate.GatePlan.of(load_config())).source(Role.CALIBRATION)
        == source
    )
