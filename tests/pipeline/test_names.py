"""What a bundle and its files are called, and all that a build in a repository records."""

import contextlib
import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import tomli

import trtguard as api
from tests.support.checkouts import commit, git
from tests.support.models import tabular
from tests.support.reports import agreed_count, report_of
from trtguard.attest.provenance import read_record
from trtguard.core.config import Config, load_config
from trtguard.core.digests import sha256_file
from trtguard.core.errors import UsageError
from trtguard.core.snapshot import open_snapshot
from trtguard.pipeline import evidence
from trtguard.pipeline.naming import NamePlan, choose_names, plan_names
from trtguard.pipeline.snapshotting import copy_model
from trtguard.scan import gate

REVIEWED = ("--reason", "It is a shared one", "--expires", "2099-01-01")
DESK = "datenschutz@klinik-nord.de"
ANSWERS = f"""
training_data = '''
Yes. It was fine-tuned on about 40,000 chest X-rays from three hospitals in Bavaria, pseudonymised
before export. We trained with DP-SGD in Opacus (epsilon = 3.2, delta = 1e-6).
'''
build_data = "Nein. Zur Kalibrierung dienen ausschließlich synthetische Daten ohne Personenbezug."
purpose = '''
Zweck ist die Vorsortierung von Befunden. Rechtsgrundlage: Art. 6 Abs. 1 lit. e DSGVO i. V. m.
§ 22 Abs. 1 Nr. 1 b BDSG. Die Datenschutzbeauftragte hat am 04.11.2026 zugestimmt.
'''
output_use = '''
输出仅提供给院内工作列表系统，日志保存三十天后删除，存储于阿里云上海区域。
处理依据为《个人信息保护法》第十三条第一款，详见评估报告 PIA-2026-017。
'''
gpu_sharing = "No. The server runs on a dedicated NVIDIA L4 in its own Kubernetes node pool."
remaining_risks = "Low. The Data Protection Officer ({DESK}) reviewed it on 2026-11-04."
"""
SETTINGS = """
[data]
calib = "data"

[build]
backend = "none"
check_environment = "off"
model_signature = true
dpia = "dpia.toml"
"""


@pytest.fixture(scope="module")
def repository(trtguard, tmp_path_factory):
    """A model with its own settings and answers, built on mixed data, and then compiled."""
    top = tmp_path_factory.mktemp("repository")
    (top / "fraud").mkdir()
    with contextlib.chdir(top / "fraud"), pytest.MonkeyPatch.context() as patch:
        patch.setattr(evidence, "list_packages", dict)  # It takes seconds.
        model = onnx.load(tabular())
        onnx.save(model, "model.onnx", save_as_external_data=True, size_threshold=0, location="w")
        assert trtguard("synth", "model.onnx", "--out", "data/set", "--samples", 8).code == 0
        np.save("data/rows.npy", np.random.default_rng(0).normal(size=(64, 4)).astype(np.float32))
        Path("trtguard.toml").write_text(SETTINGS)
        Path("dpia.toml").write_text(ANSWERS, encoding="utf-8")
        waived = trtguard("waive", "dpia.toml", "--rule", "EMAIL_ADDRESS", *REVIEWED)
        assert waived.code == 0, waived.output
        commit("fraud", folder=top)
        assert trtguard("keygen", "ci").code == 0
        built = trtguard("build", "model.onnx", "--out", "../built", "--key", "ci.key")
        assert built.code == 0, built.output
        options = "../built --trust ci.pub --key ci.key --out ../compiled --precision int8"
        compiled = trtguard("compile", *options.split(), "--gpu", "sm86")
        assert compiled.code == 0, compiled.output
    return top, {"built": built.out, "compiled": compiled.out}


def test_a_plain_model_takes_in_its_folder_and_its_files_do_not(repository):
    top, _ = repository
    for folder in ("built", "compiled"):
        bundle = api.verify(top / folder, keys=top / "fraud/ci.pub")
        sbom = json.loads((top / folder / "sbom.cdx.json").read_text())
        assert bundle.record.name == sbom["metadata"]["component"]["name"] == "fraud/model"
        assert bundle.graphs["int8"] == "model.int8.onnx"
    assert bundle.engines == {"int8": "model.int8.engine"}


def test_the_source_says_that_the_commit_holds_the_model_and_names_its_settings(repository):
    top, _ = repository
    source = read_record(top / "built").source
    assert (source.model_tracked, source.settings_file) == (True, "fraud/trtguard.toml")
    assert read_record(top / "compiled").runs[0].source == source
    assert "This commit holds the model" in report_of(top / "compiled")


@pytest.mark.parametrize("folder", ["built", "compiled"])
def test_realistic_answers_pass_and_are_signed_without_a_waived_value(repository, folder):
    top, printed = repository
    record, text = read_record(top / folder), report_of(top / folder)
    given = tomli.loads(ANSWERS.replace(DESK, "[REDACTED]"))
    assert record.dpia_answers == {key: answer.strip() for key, answer in given.items()}
    assert all(f"own statement {' '.join(answer.split())}" in text for answer in given.values())
    assert "Waived: 1 waiver" in text and "Open question" not in text
    digest = sha256_file(top / "fraud/dpia.toml")
    assert [file.sha256 for file in record.files if file.role == "dpia"] == [digest]
    assert digest in text and "klinik" not in text + printed[folder] + record.model_dump_json()


@pytest.mark.parametrize("folder", ["built", "compiled"])
def test_the_counts_of_mixed_data_agree(repository, folder):
    top, printed = repository
    generated = sum(path.is_file() for path in (top / "fraud/data/set").rglob("*"))
    assert read_record(top / folder).calibration.source == "mixed"
    assert agreed_count(top / folder, printed[folder]) == 4 + generated


def test_a_given_name_names_the_files_and_uncommitted_weights_count(repository, monkeypatch):
    monkeypatch.setattr(evidence, "list_packages", dict)
    shutil.copytree(repository[0] / "fraud", "fraud")
    commit("fraud/model.onnx")
    quick = {"build": {"backend": "none", "check_environment": "off"}}
    bundle = api.build(
        "fraud/model.onnx",
        "out",
        name="反欺诈 2.1",
        unsigned=True,
        precision="fp16",
        settings=quick,
    )
    assert (bundle.record.name, bundle.graphs) == ("反欺诈 2.1", {"fp16": "反欺诈 2.1.fp16.onnx"})
    assert Path("out/反欺诈 2.1.fp16.onnx").is_file()
    assert (bundle.record.source.model_tracked, bundle.record.source.settings_file) == (False, None)


@pytest.mark.parametrize(
    "name",
    ["", "a/b", "a\\b", "..", "-x", "a.", "a:b", "a\n", "a\u202e", "\udcff", "NUL", "模" * 67],
    ids=ascii,
)
def test_a_name_must_do_for_a_file(name):
    with pytest.raises(UsageError, match='"name"'):
        Config().override(build={"name": name})


def test_a_personal_name_is_refused_and_not_repeated(trtguard, leftovers):
    options = "model.onnx --name marta_vogel --precision fp16 --backend none --unsigned --out out"
    run = trtguard("build", *options.split())
    assert (run.code, leftovers()) == (1, [])
    assert "PERSON" in run.output and "Choose another name" in run.output
    assert "vogel" not in run.output


def planned(model, settings=None):
    if settings:
        Path(settings).parent.mkdir(parents=True, exist_ok=True)
        Path(settings).touch()
    config = load_config(settings and Path(settings))
    plan = plan_names(Path(model), config, gate.GatePlan.of(config))
    return plan.folder, plan.settings_file


def test_only_a_clean_path_inside_the_project_is_recorded(monkeypatch):
    Path("project").mkdir()
    monkeypatch.chdir("project")
    assert planned("a/b/model.onnx", "a/trtguard.toml") == ("a/b", None)  # It is no repository.
    git("init", "--quiet")
    assert planned("model.onnx", "trtguard.toml") == (None, None)
    assert planned("a/net.onnx", "prod.toml") == (None, "prod.toml")
    assert planned("../a/model.onnx", "../trtguard.toml") == (None, None)
    assert planned("marta_vogel/model.onnx", "home/drew/trtguard.toml") == (None, None)
    Path("linked").symlink_to("..")
    assert planned("linked/model.onnx") == ("linked", None)
    monkeypatch.setenv("HOME", str(Path("drew").absolute()))
    assert planned("drew/a/model.onnx") == (None, None)


def test_no_name_repeats_a_waived_value(trtguard):
    model = onnx.load(tabular())
    model.doc_string = "patient_id: K4711093"
    onnx.save(model, "model.onnx")
    assert trtguard("waive", "model.onnx", *REVIEWED).code == 0
    with open_snapshot() as snapshot:
        copy_model(snapshot, Path("model.onnx"))
        cleared = gate.clear(snapshot, gate.GatePlan.of(Config()))
    names = choose_names(NamePlan(None, "k4711093", "k4711093/trtguard.toml"), cleared)
    assert (names.model, names.settings_file) == ("model", None)
    with pytest.raises(UsageError, match="Choose another name"):
        choose_names(NamePlan("net-k4711093"), cleared)
