import json
from pathlib import Path

import pytest

from tests.support.bundles import (
    accuracy,
    file_record,
    make_bundle,
    make_key,
    standard,
    verdict,
    waiver,
)
from trtguard.attest.provenance import read_record, write_provenance
from trtguard.core.evidence import ListRecord

SECTIONS = ["model", "data", "options", "accuracy", "engines", "waivers", "packages", "source"]


def changes(project, *bundles):
    result = project.run("diff", *bundles, "--format", "json")
    assert result.code == 0, result.output
    return {
        section: listed and {each["what"]: (each["old"], each["new"]) for each in listed}
        for section, listed in json.loads(result.out)["changes"].items()
    }


def with_packages(bundle, **versions):
    listed = [{"type": "library", "name": n, "version": v} for n, v in versions.items()]
    (bundle / "sbom.cdx.json").write_text(json.dumps({"components": listed}))
    write_provenance(bundle, read_record(bundle), make_key("keys/ci"))
    return bundle


def test_a_bundle_and_its_published_copy_are_the_same(project, oci):
    project.promote(with_packages(make_bundle(), onnx="1.20"), env="staging", to=oci)
    assert changes(project, "bundle", oci) == {section: [] for section in SECTIONS}


def test_each_section_shows_its_own_change(project):
    model = file_record("net.onnx", b"retrained", "model")
    new = make_bundle(
        "new",
        files=(model, file_record("001.npy", b"more")),
        options={"precision": ["fp16", "int8"], "quantize": {"method": "max"}},
        accuracy=accuracy(fp16=1.0, int8=0.91),
        verdict=verdict(waivers=(waiver(),), rules=(), disabled_rules=("EMAIL_ADDRESS",)),
        **standard("sm90"),
    )
    old = with_packages(make_bundle("old"), onnx="1.20", six="1.17")
    found = changes(project, old, with_packages(new, onnx="1.21", six="1.17"))
    assert found["model"]["model file net.onnx"][1] == f"sha256:{model.sha256}"
    assert [(what, None in pair) for what, pair in found["data"].items()] == [
        ("calibration file 000.npy", True),
        ("calibration file 001.npy", True),
    ]
    assert found["options"] == {"quantize.method": (None, "max")}
    assert found["accuracy"] == {"int8 top1_agreement of scores": (0.95, 0.91)}
    assert found["engines"]["int8 loads in"][1] == "tensorrt 10.16.1 on sm90"
    assert found["waivers"]["rule EMAIL_ADDRESS"] == ("on", "disabled")
    assert found["packages"] == {"onnx": ("1.20", "1.21")}
    text = project.run("diff", old, new).out
    assert "+ value waiver 11111111 for EMAIL_ADDRESS: the support desk's address" in text
    assert "~ onnx: 1.20 -> 1.21" in text


@pytest.mark.parametrize("key_id", ["same", None])
def test_keyed_digests_are_compared_only_under_one_key(project, key_id):
    for name in "ab":
        listed = ListRecord(entries=1, digest=f"hmac:{name * 64}")
        make_bundle(name, verdict=verdict(allow_list=listed, key_id=key_id))
    assert bool(changes(project, "a", "b")["waivers"]) == bool(key_id)
    assert ("not be compared: allow list" in project.run("diff", "a", "b").out) == (not key_id)


def test_an_unsigned_bundle_is_compared_and_a_changed_sbom_is_not(project):
    with_packages(make_bundle(), onnx="1.20")
    Path("bundle/sbom.cdx.json").write_text('{"components": []}')
    found = changes(project, make_bundle("unsigned", key=None), "bundle")
    assert (found["model"], found["packages"]) == ([], None)


def test_thousands_of_files_are_counted_and_names_stay_on_their_line(project):
    many = tuple(file_record(f"{n}\n\x1b[2J.png", b"%d" % n) for n in range(2000))
    out = project.run("diff", make_bundle("old"), make_bundle("new", files=many)).out
    assert "2,000 added, 1 removed and 0 changed" in out
    assert len(out.splitlines()) < 40 and "\x1b" not in out


@pytest.mark.parametrize(("name", "words"), [("keys", "no bundle"), ("absent", "does not exist")])
def test_what_is_no_bundle_is_named(project, name, words):
    result = project.run("diff", make_bundle(), name)
    assert (result.code, name in result.err, words in result.err) == (2, True, True)
