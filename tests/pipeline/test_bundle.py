"""One real build, looked at from every side."""

import contextlib
import json
from html.parser import HTMLParser
from pathlib import Path

import onnx
import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from tests.support.models import classifier
from tests.support.reports import agreed_count, report_of
from trtguard.attest.provenance import read_record
from trtguard.calib.trt_cache import read_cache
from trtguard.core.digests import sha256_file
from trtguard.scan.detectors.models import describe

ROLES = ("calibration", "evaluation")
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def built(trtguard, tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    with contextlib.chdir(folder):
        model = onnx.load(classifier())
        model.doc_string = "An internal remark"
        model.graph.output[0].name = model.graph.node[-1].output[0] = MARKUP
        onnx.save(model, "net.onnx", save_as_external_data=True, location="net.weights")
        assert trtguard("keygen", "ci").code == 0
        options = "--synthetic --samples 24 --preprocess imagenet --max-shapes input:4x3x32x32"
        run = trtguard("build", "net.onnx", *options.split(), "--out", "out", "--key", "ci.key")
    assert run.code == 0, run.output
    return folder / "out", run


def test_it_holds_the_files_of_the_contract_and_verifies(built, trtguard):
    bundle, _ = built
    assert sorted(path.name for path in bundle.iterdir()) == [
        "accuracy.json",
        "calibration.cache",
        "engines.json",
        "net.fp16.engine",
        "net.fp16.onnx",
        "net.int8.engine",
        "net.int8.onnx",
        "provenance.sigstore.json",
        "report.html",
        "sbom.cdx.json",
        "scan.json",
    ]
    assert (bundle / "net.int8.engine").read_bytes().startswith(b"vtrt")
    assert "input" in read_cache((bundle / "calibration.cache").read_text())
    assert json.loads((bundle / "scan.json").read_text())["status"] == "clean"
    assert trtguard("verify", bundle, "--key", bundle.parent / "ci.pub").code == 0


def test_the_summary_says_what_was_measured_and_what_can_load_it(built):
    out = built[1].out
    assert "graphs against FP32" in out and "fresh synthetic samples" in out
    assert "tensorrt-rtx" in out and "sm86" in out
    assert "input from 1x3x32x32 to 4x3x32x32" in out


def test_every_count_takes_in_the_generated_files(built):
    bundle, run = built
    generated = sum(file.synthetic for file in read_record(bundle).files)
    assert generated > 24 and agreed_count(bundle, run.out) == 2 + generated
    assert f"(2 scanned, {generated} synthetic)" in run.out


def test_the_report_names_the_engines_by_digest_and_knows_of_no_commit(built):
    text = report_of(built[0])
    assert f"net.int8.engine sha256:{sha256_file(built[0] / 'net.int8.engine')}" in text
    assert read_record(built[0]).source.model_tracked is False and "No commit is known" in text


def test_the_provenance_names_every_input_and_option(built):
    bundle, _ = built
    record = read_record(bundle)
    digests = {file.name: file.sha256 for file in record.files}
    for name in ("net.onnx", "net.weights"):
        assert digests[name] == sha256_file(bundle.parent / name)
    data = {role: {f.sha256 for f in record.files if f.role == role} for role in ROLES}
    assert data["calibration"] and data["evaluation"] and not set.intersection(*data.values())
    assert (record.calibration.source, record.calibration.samples) == ("synthetic", 24)
    assert record.options["data"]["preprocess"] == "imagenet"
    assert record.options["scan"]["offline"] is False
    assert record.options["build"]["key"] == "given"
    assert "EMAIL_ADDRESS" in record.verdict.rules
    assert record.environment.checked and record.protections.no_core_dumps


def test_the_sbom_is_valid_and_lists_what_went_in(built):
    bundle, _ = built
    text = (bundle / "sbom.cdx.json").read_text()
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    sbom = json.loads(text)
    components = {component["name"]: component for component in sbom["components"]}
    engine = components["net.int8.engine"]
    assert engine["hashes"][0]["content"] == sha256_file(bundle / "net.int8.engine")
    assert engine["modelCard"]["quantitativeAnalysis"]["performanceMetrics"]
    for name in ("net.onnx", "calibration data", "numpy"):
        assert components[name]["hashes"]
    assert any(name.startswith("libtensorrt_rtx") for name in components)
    for model in describe():
        listed = [entry["license"]["name"] for entry in components[model.name]["licenses"]]
        assert listed == [model.licence, *filter(None, [model.terms])]
    assert "GPLv2" in str(components["pillow_heif"]["evidence"]["licenses"])
    known = {"bundle", *(component["bom-ref"] for component in sbom["components"])}
    assert {ref for entry in sbom["dependencies"] for ref in entry.get("dependsOn", ())} <= known


def test_nothing_in_it_names_this_machine_or_keeps_a_doc_string(built):
    bundle, _ = built
    contents = [path.read_bytes() for path in bundle.iterdir()]
    contents.append(read_record(bundle).model_dump_json().encode())
    secrets = (bundle.parent, Path(__file__).parents[2], "An internal remark", "file://")
    assert [s for s in secrets for content in contents if str(s).encode() in content] == []


def test_the_report_needs_nothing_else_and_keeps_names_as_text(built):
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((built[0] / "report.html").read_text())
    assert any(MARKUP in text for text in texts)
    assert not {"script", "iframe"} & {tag for tag, _ in tags}
    addresses = [a[key] for _, a in tags for key in ("src", "href") if key in a]
    assert all(address.startswith(("data:", "#")) for address in addresses)
    assert sum(tag == "img" for tag, _ in tags) == 12
    assert "Memorisation and differential privacy" in texts
