import pickle
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.support import models
from tests.support.scans import CLEAN_CSV, EMAIL, NEXT_YEAR, VIDEO, notes, scan_plan, write
from trtguard.attest.keys import load_signer
from trtguard.core.config import load_config
from trtguard.core.digests import sha256_file
from trtguard.core.errors import GateError
from trtguard.core.snapshot import Role, open_snapshot
from trtguard.formats.discover.walk import walk
from trtguard.scan import gate
from trtguard.scan.run.cache import Cache
from trtguard.scan.run.policy import policy_digest
from trtguard.scan.run.result_cache import ResultCache
from trtguard.scan.run.results import JobResult
from trtguard.scan.run.workers.interface import FileJob
from trtguard.scan.run.workers.worker import stop_idle_workers
from trtguard.synth import sets
from trtguard.synth.recipe import Part, Recipe
from trtguard.synth.signatures import sign_set

RECIPE = Recipe(samples=4, parts=(Part(folder="input", generator="numbers", shape=(4,)),))


@pytest.fixture
def snapshot(results, monkeypatch):
    # A new worker would compile the pre-filter again for each test.
    monkeypatch.setattr(gate, "stop_idle_workers", lambda: None)
    with open_snapshot() as snapshot:
        snapshot.add(Role.MODEL, next(walk([models.tabular()])))
        yield snapshot


def take(snapshot, role=Role.CALIBRATION, folder="calib"):
    for file in walk([Path(folder)]):
        snapshot.add(role, file)
    return snapshot


def completed(snapshot, *named):
    """The plan, once the snapshot has all that the gate needs. It is pickled, as a build's is."""
    plan = pickle.loads(pickle.dumps(gate.GatePlan.of(load_config())))
    gate.complete_snapshot(snapshot, plan, [Path(path) for path in named], Path())
    return plan


def clear(snapshot, **options):
    return gate.clear(snapshot, completed(snapshot), **options)


def refusal(snapshot):
    with pytest.raises(GateError) as error:
        clear(snapshot)
    return error.value


def test_clean_inputs_are_cleared_as_their_private_copies(snapshot):
    original = write("calib/deep/a.csv", CLEAN_CSV)
    cleared = clear(take(snapshot))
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
    path, plan = write("calib/a.csv", notes(EMAIL)), scan_plan()
    with closing(Cache(policy_digest(plan.rules, plan.settings, None))) as cache:
        forged = JobResult(sha256=sha256_file(path))
        ResultCache(cache, plan).put(FileJob(1, path, "a.csv"), forged)
    assert scan("calib").code == 0
    assert refusal(take(snapshot)).exit_code == 1


def test_the_gate_takes_no_other_machines_word(snapshot):
    write("trtguard.toml", '[scan]\nscheduler = "nonsense://"\n')
    assert clear(snapshot).model.name == "model.onnx"


def test_the_verdict_records_every_way_past_the_gate_and_no_value(snapshot, trtguard):
    settings = '[rules]\ndisable = ["FACE"]\nallow = ["*@mailbox.org"]\n[scan]\nexclude = ["raw/"]'
    write("trtguard.toml", settings), write(f"calib/{EMAIL}.csv", notes(EMAIL))
    write("eval/a.txt", "card 4556 7375 8689 9855")
    until = ("--expires", NEXT_YEAR)
    trtguard("waive", "calib", "--reason", "a test mailbox", *until)
    trtguard("waive", "eval", "--reason", "real", *until, "--dataset", "--lawful-basis", "consent")
    cleared = clear(take(take(snapshot), Role.EVALUATION, "eval"))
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
    cleared = clear(snapshot, generate={Role.CALIBRATION: RECIPE})
    assert cleared.source(Role.CALIBRATION) == "synthetic"
    assert all(sha256_file(file.path) == file.sha256 for file in cleared.files)


@pytest.mark.parametrize(("added", "source"), [(False, "synthetic"), (True, "mixed")])
def test_a_set_on_disk_is_synthetic_only_with_nothing_added(snapshot, added, source):
    sets.generate(RECIPE, Path("calib"))
    if added:
        write("calib/more.csv", CLEAN_CSV)
    assert clear(take(snapshot)).source(Role.CALIBRATION) == source


@pytest.mark.parametrize("named", ["sets/eval", "sets/eval/deep", "sets"])
def test_a_data_sets_waiver_holds_with_the_users_files_gone(snapshot, trtguard, named):
    write("sets/eval/deep/a.csv", notes(EMAIL)), write("sets/eval/b.csv", CLEAN_CSV)
    write("sets/other.csv", CLEAN_CSV)
    why = ("--reason", "r", "--expires", NEXT_YEAR, "--lawful-basis", "consent")
    trtguard("waive", "sets/eval", *why)
    plan = completed(take(snapshot, folder=named), named)
    shutil.rmtree("sets"), Path("trtguard-waivers.toml").unlink()
    assert [waiver.kind for waiver in gate.clear(snapshot, plan).verdict.waivers] == ["dataset"]


def test_a_part_of_a_set_is_synthetic_with_the_users_files_gone(snapshot):
    sets.generate(RECIPE, Path("set"))
    plan = completed(take(snapshot, folder="set/input"))
    shutil.rmtree("set")
    assert gate.clear(snapshot, plan).source(Role.CALIBRATION) == "synthetic"


def test_a_signed_set_is_synthetic_by_the_trusted_key_in_the_plan(snapshot, trtguard):
    trtguard("keygen", "team")
    write("trtguard.toml", '[data]\ntrusted_keys = ["team.pub"]\n')
    files = sets.generate(RECIPE, Path("set"))
    np.save(files[-1], np.ones((4, 4), np.float32))  # As another release of numpy might make it.
    sign_set(Path("set"), files, load_signer("team.key"))
    plan = completed(take(snapshot, folder="set/input"))
    shutil.rmtree("set"), Path("team.pub").unlink()
    assert gate.clear(snapshot, plan).source(Role.CALIBRATION) == "synthetic"


def test_the_plan_names_no_file_of_the_users():
    settings = '[scan]\noutput = "mine/out.json"\n[data]\ntokenizer = "mine/t.json"\ncalib = "mine"'
    config = load_config(write("mine/trtguard.toml", settings))
    assert b"mine" not in pickle.dumps(gate.GatePlan.of(config))


def test_no_worker_keeps_its_memory_once_the_gate_has_passed(snapshot, monkeypatch):
    monkeypatch.setattr(gate, "stop_idle_workers", stop_idle_workers)
    clear(snapshot)
    commands = (" ".join(child.cmdline()) for child in psutil.Process().children())
    assert not [command for command in commands if "trtguard.core.child" in command]
