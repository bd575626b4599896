import dataclasses
import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import trtguard
from tests.support.models import classifier
from tests.support.pictures import portrait

# Released programs rely on each of these. Add to them, and never remove or reorder.
POSITIONAL = {
    "scan_files": ["paths"],
    "build": ["model", "out"],
    "compile": ["bundle", "out"],
    "verify": ["bundle"],
    "presidio_recognizers": [],
}
KEYWORDS = {
    "scan_files": "subject tokenizer config",
    "build": "key unsigned calibration synthetic table evaluation precision method samples "
    "preprocess tokenizer config settings name dpia",
    "compile": "trust env key unsigned precision config settings",
    "verify": "keys env config",
    "presidio_recognizers": "language offline",
}
FIELDS = {
    "Bundle": "location digest record",
    "Finding": "rule severity confidence file line where fingerprint",
    "ScanReport": "files findings unscanned waived warnings",
    "Unscanned": "file reason",
}
EXIT_CODES = {
    "TrtguardError": 70,
    "UsageError": 2,
    "AccuracyError": 4,
    "VerificationError": 5,
    "BuildError": 6,
}


def test_the_public_names_are_pinned():
    assert sorted(trtguard.__all__) == sorted([*KEYWORDS, *FIELDS, *EXIT_CODES, "GateError"])
    for name, keywords in KEYWORDS.items():
        parameters = inspect.signature(getattr(trtguard, name)).parameters.values()
        assert [p.name for p in parameters if p.default is p.empty] == POSITIONAL[name]
        assert [p.name for p in parameters if p.kind is p.KEYWORD_ONLY] == keywords.split()
    for name, fields in FIELDS.items():
        assert [f.name for f in dataclasses.fields(getattr(trtguard, name))] == fields.split()
    assert {name: getattr(trtguard, name).exit_code for name in EXIT_CODES} == EXIT_CODES


def test_importing_the_package_loads_nothing_else():
    code = "import sys, trtguard; print([m for m in sys.modules if m.startswith('trtguard.')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_a_scan_returns_its_findings_and_prints_nothing(capfd):
    Path("notes.txt").write_text("fine\nWrite to marta.vogel@klinik-nord.de\n")
    report = trtguard.scan_files("notes.txt")
    assert ("EMAIL_ADDRESS", 2) in [(finding.rule, finding.line) for finding in report.findings]
    assert (report.status, report.exit_code, capfd.readouterr().out) == ("findings", 1, "")


def test_build_from_an_iterable_then_verify(leftovers):
    rows = (row for row in np.load("calib.npy"))
    built = trtguard.build(
        "model.onnx",
        "out",
        key=Path("ci.key"),
        calibration=rows,
        precision="int8",
        settings={"build": {"gpus": ["sm86"]}},
    )
    assert built.engines == {"int8": "model.int8.engine"}
    assert (built.record.calibration.samples, built.record.engines[0].gpus) == (96, ("sm86",))
    assert leftovers() == ["out"]
    assert trtguard.verify("out", keys="ci.pub") == built
    Path("out/model.int8.engine").write_bytes(b"other")
    with pytest.raises(trtguard.VerificationError, match=r"model\.int8\.engine"):
        trtguard.verify("out", keys=["ci.pub"])


def test_an_iterable_goes_through_the_gate(leftovers):
    face = np.asarray(Image.fromarray(portrait()).resize((224, 224)), np.float32) / 255
    with pytest.raises(trtguard.GateError) as refusal:
        trtguard.build(
            classifier(size=224), "out", unsigned=True, calibration=[face.T.swapaxes(1, 2)]
        )
    assert "FACE" in {finding.rule for finding in refusal.value.report.findings}
    assert leftovers() == []
