"""`trtguard compile`, with the real TensorRT-RTX and with the stand-in for a GPU."""

import contextlib
import json
import os
import shutil
from pathlib import Path

import onnx
import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

import trtguard as api
from tests.support import stand_in
from tests.support.bundles import engine, file_record, make_bundle, make_key, provenance
from tests.support.models import classifier
from tests.support.releases import Project, flip, tree
from trtguard.attest.provenance import read_record, write_provenance
from trtguard.core.digests import sha256_file
from trtguard.pipeline import evidence
from trtguard.pipeline.compiling import run

FIXTURES = Path(__file__).parents[1] / "fixtures"
QUICK = '[build]\ncheck_environment = "off"\n'
ABSENT = "onnx onnx_ir onnxruntime presidio_analyzer spacy hyperscan tokenizers PIL faker pyarrow"
ABSENT += " chardet cyclonedx huggingface_hub nacl regex rich yaml"
WITHOUT_THEM = f"""
import sys

class Absent:
    def find_spec(name, *_):
        if name.partition(".")[0] in {ABSENT.split()}:
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Absent)
"""


@pytest.fixture(scope="module")
def shared(trtguard, trtguard_process, tmp_path_factory):
    """A bundle of graphs, and its compile by a process that can import no detector or onnx."""
    folder = tmp_path_factory.mktemp("compile")
    with contextlib.chdir(folder):
        make_key("keys/ci"), make_key("keys/gpu")
        Path("trtguard.toml").write_text(
            QUICK + 'backend = "none"\n[quantize]\nmin_int8_share = 0.25'
        )
        options = "--synthetic --samples 16 --preprocess imagenet --out graphs --key keys/ci.key"
        built = trtguard("build", classifier("net.onnx", size=16), *options.split())
        assert built.code == 0, built.output
        Path("net.onnx").unlink()
        Path("slim").mkdir()
        Path("slim/sitecustomize.py").write_text(WITHOUT_THEM)
        paths = os.pathsep.join([str(folder / "slim"), str(Path(api.__file__).parents[1])])
        env = {"PYTHONPATH": paths, "TRTGUARD_MODELS_DIR": "models", "HF_HOME": "models"}
        options = "--trust keys/ci.pub --out compiled --key keys/gpu.key --backend rtx --gpu sm86"
        done = trtguard_process("compile", "graphs", *options.split(), env=env)
        assert done.code == 0, done.output
        assert not Path("models").exists()
    return folder, done.out


@pytest.fixture
def project(shared, trtguard, monkeypatch, _own_directory):
    for name in ("keys", "graphs", "compiled"):
        shutil.copytree(shared[0] / name, name)
    monkeypatch.setattr(evidence, "list_packages", dict)  # It takes seconds, and `shared` ran it.
    project = Project(trtguard)
    project.policy(f'compilers = ["keys/gpu.pub"]\n{QUICK}')
    return project


@pytest.fixture
def compile(project):
    def to_out(bundle, *more):
        result = project.run("compile", bundle, "--out", "out", "--key", "keys/gpu.key", *more)
        assert Path("out").exists() == (result.code == 0)
        assert not list(Path().glob(".trtguard*"))
        return result

    return to_out


def accounts(bundle):
    listed = json.loads(Path(bundle, "engines.json").read_text())["engines"]
    return {account["precision"]: account for account in listed}


def test_graphs_become_engines_with_no_data_detector_or_onnx(project):
    assert sorted(tree("compiled")) == [
        *("accuracy.json", "engines.json", "net.fp16.engine", "net.fp16.onnx", "net.int8.engine"),
        *("net.int8.onnx", "origin.1.sigstore.json", "provenance.sigstore.json", "report.html"),
        *("sbom.cdx.json", "scan.json"),
    ]
    assert Path("compiled/net.int8.engine").read_bytes().startswith(b"vtrt")
    int8 = accounts("compiled")["int8"]
    assert (int8["source"], int8["int8_share"] > 0.5) == ("builder-log", True)
    assert {layer["name"] for layer in int8["layers"]} == {"stem", "first", "second", "head"}
    assert not project.verify("compiled", "--min-int8-share", 0.5, "--gpu", "sm86")["failed"]


def test_the_new_provenance_names_the_first_bundle_and_carries_its_verdict(project):
    first, record = provenance("graphs"), read_record(Path("compiled"))
    [origin] = record.origins
    assert (origin.digest, origin.signer) == (first.digest, make_key("keys/ci").public_key.id)
    for name in ("verdict", "files", "calibration"):
        assert getattr(record, name) == getattr(first.record, name)
    assert record.measurement("int8").int8_share == accounts("compiled")["int8"]["int8_share"]
    assert record.options["compile"]["gpus"] == ["sm86"] and "onnxruntime" not in record.toolchain
    for name in ("sbom.cdx.json", "report.html"):
        assert first.digest in Path("compiled", name).read_text()


def test_with_no_gpu_it_says_that_nothing_was_measured(project, shared):
    for text in (shared[1], Path("compiled/report.html").read_text()):
        assert "FP16, INT8 not measured, as the machine that compiled had no GPU" in text
    assert all(engine.trial.skipped for engine in read_record(Path("compiled")).engines)
    assert "not timed" in project.verify("compiled", "--min-speedup", 1)["failed"]["speed-up"]


def test_a_compiled_bundle_compiles_again_in_part_and_for_fewer_shapes(project):
    settings = {"build": {"gpus": ["sm89"], "max_shapes": "input:2x3x16x16"}}
    third = api.compile("compiled", "out", key="keys/gpu.key", precision="int8", settings=settings)
    assert (third.engines, third.graphs) == ({"int8": "net.int8.engine"}, {"int8": "net.int8.onnx"})
    assert (third.record.profile["input"].max[0], len(third.record.origins)) == (2, 2)
    assert api.verify("out") == third


def test_a_first_release_bundle_compiles_with_its_layers_work_inferred(project, compile):
    trust = ("--trust", FIXTURES / "keys-v1/ci.pub")
    result = compile(FIXTURES / "bundle-v1", *trust, "--gpu", "sm86", "--model-signature")
    assert result.code == 0, result.output
    assert accounts("out")["int8"]["int8_share"] == pytest.approx(0.820513)
    assert not Path("out/calibration.cache").exists()
    sbom = Path("out/sbom.cdx.json").read_text()
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(sbom) is None
    assert not project.verify("out", "--key", trust[1], "--compiler", "keys/gpu.pub")["failed"]


def test_a_graphs_side_file_goes_with_it(project, compile):
    graph = Path("graphs/net.fp16.onnx")
    side = {"save_as_external_data": True, "location": "net.fp16.onnx.data"}
    onnx.save(onnx.load(graph), graph, **side)
    write_provenance(graph.parent, read_record(graph.parent), make_key("keys/ci"))
    assert compile("graphs", "--precision", "fp16", "--gpu", "sm86").code == 0
    assert tree("out")["net.fp16.onnx.data"] == tree("graphs")["net.fp16.onnx.data"]
    assert not project.verify("out")["failed"]


@pytest.mark.parametrize("backend", ["trt10", "trt11"])
def test_on_a_gpu_the_engines_are_run_and_timed(project, compile, monkeypatch, backend):
    noted = stand_in.install(monkeypatch, backend)
    result = compile("graphs", "--version-compatible")
    assert result.code == 0, result.output
    assert [build["strong"] for build in noted("build")] == [True, True]
    record = read_record(Path("out"))
    fp16, int8 = record.engines
    assert (int8.backend, int8.account.source) == (backend, "inspector")
    ratio = fp16.account.latency_ms / int8.account.latency_ms
    assert int8.account.speedup == pytest.approx(ratio, abs=1e-3)
    assert int8.trial.compared_with == "fp16" and 10 < int8.trial.snr_db < 120
    assert "times as fast as FP16" in result.out and "not measured" not in result.out
    assert {measurement.measured for measurement in record.accuracy.measurements} == {"graph"}
    assert not project.verify("out", "--min-speedup", 0.001, "--runtime-version", 11.9)["failed"]


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [("no-int8-kernels", 4, "asks for 25%"), ("gpu-full", 6, "cuMemAlloc")],
)
def test_an_engine_that_is_not_int8_or_does_not_run_is_not_signed(
    compile, monkeypatch, fault, code, words
):
    stand_in.install(monkeypatch, "trt11", fault)
    result = compile("graphs", "--precision", "int8")
    assert (result.code, words in result.err) == (code, True), result.output


def test_a_plugin_is_asked_for_and_a_graph_that_tensorrt_cannot_read_is_named(compile, capfd):
    plugin = file_record("libdecode.so", b"code", "plug-in")
    result = compile(make_bundle(engines=(engine("int8", libraries=(plugin,)),)))
    assert (result.code, "cannot read the graph" in result.err) == (6, True), result.output
    assert "built with libdecode.so" in result.err
    assert "share will be unknown" in capfd.readouterr().err


def test_it_builds_from_the_copy_that_it_verified(project, compile, monkeypatch):
    inspect, signed = run.inspect_installation, sha256_file(Path("graphs/net.fp16.onnx"))

    def swap_the_graph(settings):
        Path("graphs/net.fp16.onnx").write_bytes(b"other")
        return inspect(settings)

    monkeypatch.setattr(run, "inspect_installation", swap_the_graph)
    assert compile("graphs", "--precision", "fp16", "--gpu", "sm86").code == 0
    assert sha256_file(Path("out/net.fp16.onnx")) == signed


@pytest.mark.parametrize(
    ("spoil", "flags", "words"),
    [
        (lambda _: flip("graphs/net.int8.onnx"), "--precision fp16", "changed: net.int8.onnx"),
        (lambda _: Path("graphs/extra").touch(), "", "extra"),
        (lambda _: None, "--trust keys/stranger.pub", "not trusted"),
        (lambda _: Path("trtguard.toml").unlink(), "", "--trust"),
        (lambda _: None, "--env prod", "approvals"),
        (lambda project: project.revoke("graphs"), "", "revoked"),
        (lambda project: project.policy('branch = "main"'), "", "no known branch"),
        (lambda _: shutil.rmtree("graphs") or make_bundle("graphs", None), "", "unsigned"),
    ],
)
def test_a_bundle_that_does_not_verify_is_refused(project, compile, spoil, flags, words):
    spoil(project)
    result = compile("graphs", *flags.split())
    assert (result.code, words in result.err) == (5, True), result.output


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("nowhere", "does not exist"),
        ("graphs --precision fp32", "among fp16, int8"),
        ("graphs --max-shapes input:999x3x16x16", "can only narrow"),
        ("graphs --unsigned", "either --key"),
        ("graphs --backend none", "--backend"),
        ("graphs --out graphs/inside", "must not change"),
        ("graphs --out compiled", "never overwrites"),
        ("graphs --backend rtx --plugin libgone.so", "libgone.so"),
    ],
)
def test_a_wrong_option_is_named(project, compile, arguments, words):
    # What the policy asks of engines is no reason to refuse the graphs.
    project.policy(f'min_speedup = 2\nruntime = "tensorrt"\n{QUICK}')
    result = compile(*arguments.split())
    assert (result.code, words in result.err) == (2, True), result.output


def test_a_version_for_triton_has_no_graphs_to_compile(project, compile):
    assert project.promote("compiled", env="staging").code == 0
    result = compile("models/net/1")
    assert (result.code, "has no graphs" in result.err) == (2, True)
